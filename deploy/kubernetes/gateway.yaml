# Two gateways on one PostgreSQL. Each joins Ray as a node that offers no cores.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: facequorum
spec:
  replicas: 2
  selector:
    matchLabels: &gateway {app.kubernetes.io/name: facequorum, app.kubernetes.io/component: gateway}
  template:
    metadata:
      labels: *gateway
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      shareProcessNamespace: true
      terminationGracePeriodSeconds: 45
      securityContext: {runAsNonRoot: true, runAsUser: 10001, fsGroup: 10001, seccompProfile: {type: RuntimeDefault}}
      containers:
        - name: gateway
          image: facequorum-server
          command: [facequorum]
          args: [serve, --ray, "facequorum-head:6379", --web-listen, "off"]
          env:
            - {name: FACEQUORUM_DATABASE, valueFrom: {secretKeyRef: {name: facequorum, key: database}}}
            - {name: FACEQUORUM_TOKEN, valueFrom: {secretKeyRef: {name: facequorum, key: token}}}
            - {name: FACEQUORUM_RAY_SECRETS, value: /etc/facequorum/ray}
            - {name: FACEQUORUM_MONITOR_LISTEN, value: "0.0.0.0:50590"}
            - {name: RAY_USAGE_STATS_ENABLED, value: "0"}
          ports:
            - {name: grpc, containerPort: 50551}
            - {name: monitor, containerPort: 50590}
          startupProbe: {httpGet: {path: /healthz, port: monitor}, periodSeconds: 2, failureThreshold: 60}
          readinessProbe: {httpGet: {path: /readyz, port: monitor}, periodSeconds: 2, timeoutSeconds: 2}
          livenessProbe: {httpGet: {path: /healthz, port: monitor}, timeoutSeconds: 5}
          lifecycle:
            preStop: {exec: {command: [sleep, "5"]}} # until the Service has stopped sending calls here
          resources:
            requests: {cpu: "2", memory: 2Gi}
            limits: {memory: 6Gi}
          securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
          volumeMounts:
            - {name: ray-secrets, mountPath: /etc/facequorum/ray, readOnly: true}
            - {name: tls, mountPath: /etc/facequorum/tls, readOnly: true}
            - {name: home, mountPath: /var/lib/facequorum}
            - {name: tmp, mountPath: /tmp}
            - {name: shm, mountPath: /dev/shm}
      volumes:
        - {name: ray-secrets, secret: {secretName: facequorum-ray, defaultMode: 0440}}
        - {name: tls, secret: {secretName: facequorum-tls, defaultMode: 0440}}
        - {name: home, emptyDir: {}}
        - {name: tmp, emptyDir: {medium: Memory}}
        - {name: shm, emptyDir: {medium: Memory}}
---
apiVersion: v1
kind: Service
metadata:
  name: facequorum
spec:
  selector: {app.kubernetes.io/name: facequorum, app.kubernetes.io/component: gateway}
  ports: [{name: grpc, port: 50551}]
