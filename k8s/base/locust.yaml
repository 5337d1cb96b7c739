apiVersion: v1
kind: Service
metadata:
  name: locust
spec:
  clusterIP: None
  selector: {app: locust-master}
  ports:
    - {name: web, port: 8089}
    - {name: workers, port: 5557}
    - {name: metrics, port: 9646}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: locust-master
spec:
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels: {app: locust-master}
  template:
    metadata:
      labels: {app: locust-master}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: locust
          image: sweepfarm
          command: [python, -m, sweep_loadtest]
          args:
            - --master
            - --master-bind-host=0.0.0.0
            - --web-host=0.0.0.0
            - --metrics-host=0.0.0.0
            - --metrics-port=9646
            - --host=http://server:8000
          ports:
            - {name: web, containerPort: 8089}
            - {name: workers, containerPort: 5557}
            - {name: metrics, containerPort: 9646}
          readinessProbe:
            httpGet: {path: /, port: web}
            periodSeconds: 5
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /, port: web}
            periodSeconds: 20
            timeoutSeconds: 15
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
          resources:
            requests: {cpu: 250m, memory: 256Mi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
      volumes:
        - {name: tmp, emptyDir: {}}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: locust-worker
spec:
  replicas: 2
  selector:
    matchLabels: {app: locust-worker}
  template:
    metadata:
      labels: {app: locust-worker}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: locust  # no port to probe: a worker that loses its master exits, and is restarted
          image: sweepfarm
          command: [python, -m, sweep_loadtest]
          args: [--worker, --master-host=locust]
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
          resources:
            requests: {cpu: "1", memory: 256Mi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
      volumes:
        - {name: tmp, emptyDir: {}}
