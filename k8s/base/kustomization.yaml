apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: sweepfarm
resources:
  - ../../dashboards
  - namespace.yaml
  - server.yaml
  - ray.yaml
  - locust.yaml
  - prometheus.yaml
  - grafana.yaml
  - network-policies.yaml
images:
  - {name: sweepfarm, newName: sweepfarm, newTag: 0.1.0}
configMapGenerator:
  # Its name gets a hash of its content, so a change restarts the server's pods.
  - name: settings
    literals:
      - LATENCY__BOARD=20,50
      - LATENCY__HIT=20,50
      - LATENCY__FLAG=20,50
      - LATENCY__CHECK=20,50
      - LATENCY__SCORE=0
      - LATENCY__IS_SPACE_BLANK=200,300
      - LATENCY__GET_SPACE_VALUE=600,900
      - LATENCY__IS_SPACE_A_MINE=6000,9000
      - LATENCY__SCALE=1
      - BOARD__LENGTH=9
      - BOARD__HEIGHT=9
      - BOARD__MINES=10
      - APP__MAX_BOARDS=40  # over all shards; five for each of the contest's workers
