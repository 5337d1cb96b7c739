apiVersion: v1
kind: Service
metadata:
  name: prometheus
spec:
  selector: {app: prometheus}
  ports:
    - {name: web, port: 9090}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: prometheus
spec:
  replicas: 1
  strategy: {type: Recreate}  # two cannot share the volume
  selector:
    matchLabels: {app: prometheus}
  template:
    metadata:
      labels: {app: prometheus}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65534
        runAsGroup: 65534
        fsGroup: 65534
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: prometheus
          image: prom/prometheus:v3.5.0
          command: [prometheus]
          args:
            - --config.file=/etc/sweepfarm/containers.yml
            - --storage.tsdb.path=/prometheus
            - --storage.tsdb.retention.size=4GB
          ports:
            - {name: web, containerPort: 9090}
          readinessProbe:
            httpGet: {path: /-/ready, port: web}
            periodSeconds: 5
          livenessProbe:
            httpGet: {path: /-/healthy, port: web}
            periodSeconds: 20
            timeoutSeconds: 10
          volumeMounts:
            - {name: config, mountPath: /etc/sweepfarm, readOnly: true}
            - {name: metrics, mountPath: /prometheus}
          resources:
            requests: {cpu: 250m, memory: 512Mi}
            limits: {memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
      volumes:
        - name: config
          configMap: {name: prometheus}
        - name: metrics
          persistentVolumeClaim: {claimName: metrics}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: metrics
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 6Gi}
