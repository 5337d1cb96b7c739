# Nothing comes in but what the policies below admit, and nothing leaves the namespace but DNS.
# Probes and `kubectl port-forward` come from the node, which policies do not stop.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: default
spec:
  podSelector: {}
  policyTypes: [Ingress, Egress]
  egress:
    - to:
        - podSelector: {}
    - ports:
        - {protocol: UDP, port: 53}
        - {protocol: TCP, port: 53}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: server
spec:
  podSelector:
    matchLabels: {app: server}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchExpressions:
              - key: app
                operator: In
                values: [ray-head, ray-worker, locust-master, locust-worker, prometheus]
      ports:
        - port: 8000
---
# Ray's nodes talk to each other on ports of their own choosing.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: ray
spec:
  podSelector:
    matchExpressions:
      - {key: app, operator: In, values: [ray-head, ray-worker]}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchExpressions:
              - {key: app, operator: In, values: [ray-head, ray-worker]}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: ray-head
spec:
  podSelector:
    matchLabels: {app: ray-head}
  policyTypes: [Ingress, Egress]
  ingress:
    - from:
        - podSelector:
            matchLabels: {app: submitter}
        - namespaceSelector: {}
          podSelector:
            matchLabels: {app.kubernetes.io/component: kuberay-operator}
      ports:
        - port: 8265
    - from:
        - podSelector:
            matchLabels: {app: prometheus}
      ports:
        - port: 9464
  egress:
    - ports:  # the autoscaler calls the Kubernetes API, whose address differs by cluster
        - port: 443
        - port: 6443
        - port: 8443
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: locust-master
spec:
  podSelector:
    matchLabels: {app: locust-master}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels: {app: locust-worker}
      ports:
        - port: 5557
    - from:
        - podSelector:
            matchLabels: {app: prometheus}
      ports:
        - port: 9646
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: prometheus
spec:
  podSelector:
    matchLabels: {app: prometheus}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels: {app: grafana}
      ports:
        - port: 9090
