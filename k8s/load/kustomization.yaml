# Apart from the base, so that applying a change does not start a load test.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: sweepfarm
resources:
  - rayjob.yaml
images:
  - {name: sweepfarm, newName: sweepfarm, newTag: 0.1.0}
