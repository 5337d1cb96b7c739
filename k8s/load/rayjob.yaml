apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: load
spec:
  clusterSelector:
    ray.io/cluster: sweepfarm
  # The driver runs on the head. The test begins once every generator has a pod.
  entrypoint: >-
    sweepfarm load --ray-address auto --server http://server:8000
    --processes 4 --profile flood --rate 40000 --warmup 10s --duration 5m
    --metrics-host 0.0.0.0 --metrics-port 9464 --out /results
  submitterPodTemplate:
    metadata:
      labels: {app: submitter}
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: submitter  # the operator supplies the command and the token
          image: sweepfarm
          resources:
            requests: {cpu: 100m, memory: 256Mi}
            limits: {memory: 512Mi}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
