# Ray's ports are open only among our own pods, and its head and workers can reach nothing else but DNS.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: facequorum-ray
spec:
  podSelector: &ours
    matchLabels: {app.kubernetes.io/name: facequorum}
  policyTypes: [Ingress, Egress]
  ingress:
    - from: [{podSelector: *ours}]
  egress:
    - to: [{podSelector: *ours}]
    - ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
---
# Gateways also take calls and Prometheus's visits, and reach PostgreSQL and the model hub.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: facequorum-gateway
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: facequorum, app.kubernetes.io/component: gateway}
  policyTypes: [Ingress, Egress]
  ingress:
    - ports: [{port: 50551}]
    - from: [{namespaceSelector: {}}]
      ports: [{port: 50590}]
  egress:
    - ports: [{port: 5432}, {port: 443}]
