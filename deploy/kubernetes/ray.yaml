# Ray's head and workers, for the KubeRay operator. See docs/guides/deployment.md for the secrets and the operator's setting.
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: facequorum
  annotations:
    # KubeRay's own `ray start` would run the dashboard, which asks the clouds' metadata addresses where it is.
    ray.io/overwrite-container-cmd: "true"
spec:
  headGroupSpec:
    rayStartParams: {}
    template:
      metadata: &labelled
        labels: {app.kubernetes.io/name: facequorum}
      spec:
        <<: &pod
          automountServiceAccountToken: false
          enableServiceLinks: false
          shareProcessNamespace: true # so that the pod's first process reaps the others
          securityContext: {runAsNonRoot: true, runAsUser: 10001, fsGroup: 10001, seccompProfile: {type: RuntimeDefault}}
          volumes:
            - {name: ray-secrets, secret: {secretName: facequorum-ray, defaultMode: 0440}}
            - {name: tmp, emptyDir: {medium: Memory}}
        containers:
          - <<: &node
              image: facequorum-server
              command: [facequorum]
              env:
                - {name: POD_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
                - {name: FACEQUORUM_RAY_SECRETS, value: /etc/facequorum/ray}
                - {name: FACEQUORUM_MONITOR_LISTEN, value: "0.0.0.0:50590"}
                - {name: RAY_USAGE_STATS_ENABLED, value: "0"}
              # KubeRay's own probes need the dashboard.
              readinessProbe: {httpGet: {path: /readyz, port: 50590}, periodSeconds: 5}
              livenessProbe: {httpGet: {path: /healthz, port: 50590}, initialDelaySeconds: 30, timeoutSeconds: 5}
              securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
              volumeMounts:
                - {name: ray-secrets, mountPath: /etc/facequorum/ray, readOnly: true}
                - {name: tmp, mountPath: /tmp}
            name: head
            args: [node, --head, "$(POD_IP):6379", --cores, "0"]
            ports: [{name: gcs, containerPort: 6379}]
            resources:
              requests: {cpu: 250m, memory: 1Gi}
              limits: {memory: 2Gi}
  workerGroupSpecs:
    - groupName: experts
      replicas: 2
      minReplicas: 1
      maxReplicas: 100
      rayStartParams: {}
      template:
        metadata: *labelled
        spec:
          <<: *pod
          containers:
            - <<: *node
              name: worker
              args: [node, --join, "facequorum-head:6379", --cores, "4"]
              resources:
                requests: {cpu: "4", memory: 4Gi}
                limits: {memory: 8Gi}
---
# Headless, so that the name gives the address in the head's certificate.
apiVersion: v1
kind: Service
metadata:
  name: facequorum-head
spec:
  clusterIP: None
  selector: {ray.io/cluster: facequorum, ray.io/node-type: head}
  ports: [{name: gcs, port: 6379}]
