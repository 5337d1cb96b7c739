apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: sweepfarm
spec:
  rayVersion: 2.61.0  # as in constraints.txt
  authOptions: {mode: token}  # the operator makes a random one, in the Secret "sweepfarm"
  enableInTreeAutoscaling: true
  autoscalerOptions:
    version: v2
    idleTimeoutSeconds: 120
    resources:
      requests: {cpu: 100m, memory: 512Mi}
      limits: {memory: 512Mi}
    securityContext:
      allowPrivilegeEscalation: false
      capabilities: {drop: [ALL]}
  headGroupSpec:
    serviceType: ClusterIP
    rayStartParams:
      num-cpus: "0"  # keeps workers off the head
      object-store-memory: "134217728"
    template:
      metadata:
        labels: {app: ray-head}
      spec:
        enableServiceLinks: false
        securityContext:
          runAsNonRoot: true
          runAsUser: 10001
          runAsGroup: 10001
          fsGroup: 10001
          seccompProfile: {type: RuntimeDefault}
        containers:
          - name: ray-head
            image: sweepfarm
            ports:
              - {name: gcs, containerPort: 6379}
              - {name: dashboard, containerPort: 8265}
              - {name: farm, containerPort: 9464}
            volumeMounts:
              - {name: results, mountPath: /results}
            resources:
              requests: {cpu: "1", memory: 3Gi}
              limits: {memory: 3Gi}
            readinessProbe:
              httpGet: {path: /api/healthz, port: 52365}
              periodSeconds: 5
              timeoutSeconds: 5
              failureThreshold: 10
            livenessProbe:
              httpGet: {path: /api/healthz, port: 52365}
              initialDelaySeconds: 30
              timeoutSeconds: 5
              failureThreshold: 30
            securityContext:
              allowPrivilegeEscalation: false
              capabilities: {drop: [ALL]}
        volumes:
          - name: results
            persistentVolumeClaim: {claimName: results}
  workerGroupSpecs:
    - groupName: solvers
      replicas: 1
      minReplicas: 1
      maxReplicas: 32
      rayStartParams:
        num-cpus: "1"  # one worker a pod
        object-store-memory: "134217728"
      template:
        metadata:
          labels: {app: ray-worker}
        spec:
          automountServiceAccountToken: false
          enableServiceLinks: false
          securityContext:
            runAsNonRoot: true
            runAsUser: 10001
            runAsGroup: 10001
            seccompProfile: {type: RuntimeDefault}
          containers:
            - name: ray-worker
              image: sweepfarm
              resources:
                requests: {cpu: "1", memory: 1536Mi}
                limits: {memory: 1536Mi}
              readinessProbe:
                httpGet: {path: /api/healthz, port: 52365}
                periodSeconds: 5
                timeoutSeconds: 5
                failureThreshold: 10
              livenessProbe:
                httpGet: {path: /api/healthz, port: 52365}
                initialDelaySeconds: 30
                timeoutSeconds: 5
                failureThreshold: 30
              securityContext:
                allowPrivilegeEscalation: false
                capabilities: {drop: [ALL]}
---
# Where Prometheus finds the driver of a run or an experiment.
apiVersion: v1
kind: Service
metadata:
  name: farm
spec:
  clusterIP: None
  selector: {app: ray-head}
  ports:
    - {name: metrics, port: 9464}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: results
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 1Gi}
