apiVersion: v1
kind: Namespace
metadata:
  name: sweepfarm
  labels:
    pod-security.kubernetes.io/enforce: restricted
