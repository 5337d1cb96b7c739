# A board lives on the shard that dealt it, so nothing balances load: the name lists the shards.
apiVersion: v1
kind: Service
metadata:
  name: server
spec:
  clusterIP: None
  publishNotReadyAddresses: true  # a sick shard must fail a run, not shrink it unnoticed
  selector: {app: server}
  ports:
    - {name: http, port: 8000}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: server
spec:
  serviceName: server
  replicas: 2  # the same as --shards
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app: server}
  template:
    metadata:
      labels: {app: server}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      terminationGracePeriodSeconds: 30  # longer than the longest injected wait
      containers:
        - name: server
          image: sweepfarm
          command: [sweepfarm, serve]
          args: [--host=0.0.0.0, --port=8000, --shards=2, --shard=$(POD_NAME)]
          envFrom:
            - configMapRef: {name: settings}
          env:
            - name: POD_NAME
              valueFrom:
                fieldRef: {fieldPath: metadata.name}
          ports:
            - {name: http, containerPort: 8000}
          readinessProbe:
            httpGet: {path: /health, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          livenessProbe:  # patient, since overload is what a load test is for
            httpGet: {path: /health, port: http}
            periodSeconds: 20
            timeoutSeconds: 15
            failureThreshold: 6
          resources:  # no CPU limit, here or elsewhere: throttling would be measured as latency
            requests: {cpu: "1", memory: 256Mi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
