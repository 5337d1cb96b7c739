apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: contest
spec:
  clusterSelector:
    ray.io/cluster: sweepfarm
  # The driver runs on the head. Play begins with one worker; the rest join as their pods start.
  entrypoint: >-
    sweepfarm run --ray-address auto --server http://server:8000
    --workers 8 --min-workers 1 --strategy perfect --duration 10m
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
