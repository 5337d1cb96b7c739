# These files as ConfigMaps, for k8s/base.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
configMapGenerator:
  - name: prometheus
    files:
      - sweep_dashboards/prometheus/containers.yml
      - sweep_dashboards/prometheus/rules.yml
  - name: grafana
    files:
      - sweep_dashboards/grafana/grafana.ini
      - datasources.yml=sweep_dashboards/grafana/provisioning/datasources/prometheus.yml
      - providers.yml=sweep_dashboards/grafana/provisioning/dashboards/sweepfarm.yml
      - sweep_dashboards/grafana/dashboards/score.json
      - sweep_dashboards/grafana/dashboards/server.json
      - sweep_dashboards/grafana/dashboards/farm.json
