# The same stack, with hits and flags ten times as slow.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: sweepfarm
resources:
  - ../../base
configMapGenerator:
  - name: settings
    behavior: merge
    literals:
      - LATENCY__HIT=200,500
      - LATENCY__FLAG=200,500
