apiVersion: v1
kind: Service
metadata:
  name: grafana
spec:
  selector: {app: grafana}
  ports:
    - {name: web, port: 3000}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: grafana
spec:
  replicas: 1
  selector:
    matchLabels: {app: grafana}
  template:
    metadata:
      labels: {app: grafana}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 472
        runAsGroup: 472
        fsGroup: 472
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: grafana
          image: grafana/grafana:12.4.4
          env:
            - {name: GF_PATHS_CONFIG, value: /etc/sweepfarm/grafana.ini}
            - {name: GF_PATHS_PROVISIONING, value: /etc/sweepfarm/provisioning}
            - {name: SWEEPFARM_DASHBOARDS, value: /etc/sweepfarm/dashboards}
            - {name: SWEEPFARM_PROMETHEUS, value: "http://prometheus:9090"}
          ports:
            - {name: web, containerPort: 3000}
          readinessProbe:
            httpGet: {path: /api/health, port: web}
            periodSeconds: 5
          livenessProbe:
            httpGet: {path: /api/health, port: web}
            initialDelaySeconds: 60
            periodSeconds: 20
            timeoutSeconds: 10
          volumeMounts:
            - {name: config, mountPath: /etc/sweepfarm, readOnly: true}
            - {name: data, mountPath: /var/lib/grafana}
            - {name: tmp, mountPath: /tmp}
          resources:
            requests: {cpu: 100m, memory: 256Mi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
      volumes:
        - name: config
          configMap:
            name: grafana
            items:
              - {key: grafana.ini, path: grafana.ini}
              - {key: datasources.yml, path: provisioning/datasources/prometheus.yml}
              - {key: providers.yml, path: provisioning/dashboards/sweepfarm.yml}
              - {key: score.json, path: dashboards/score.json}
              - {key: server.json, path: dashboards/server.json}
              - {key: farm.json, path: dashboards/farm.json}
        - {name: data, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
