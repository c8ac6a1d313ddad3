# One nodeprof on each node. Push the image from `make image` to your registry, and name it below.
# Its series carry the namespace, workload, pod and container of each Node.js process, so scrape it
# with honor_labels: true (honorLabels in a PodMonitor), or they are renamed exported_*.
apiVersion: v1
kind: Namespace
metadata:
  name: nodeprof
  labels:
    pod-security.kubernetes.io/enforce: privileged
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: nodeprof
  namespace: nodeprof
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: nodeprof
  template:
    metadata:
      labels:
        app.kubernetes.io/name: nodeprof
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "19464"
    spec:
      hostPID: true
      automountServiceAccountToken: false
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
        - operator: Exists
      containers:
        - name: nodeprof
          image: nodeprof:0.1.0
          # For one token across the fleet, mount a Secret and add --token-file.
          args: [serve, "--listen=:19464", --pod-logs=/var/log/containers]
          ports:
            - {name: http, containerPort: 19464}
          readinessProbe:
            httpGet: {path: /healthz, port: http}
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            initialDelaySeconds: 60
            timeoutSeconds: 5
          resources:
            requests: {cpu: 20m, memory: 192Mi}
            limits: {memory: 1Gi}
          securityContext:
            readOnlyRootFilesystem: true
            # The runtime's defaults forbid reading other containers' processes, and bpf().
            appArmorProfile: {type: Unconfined}
            seccompProfile: {type: Unconfined}
            capabilities:
              drop: [ALL]
              add: [BPF, PERFMON, SYS_ADMIN, SYS_PTRACE, DAC_READ_SEARCH, SETUID, SETGID, SETPCAP, KILL]
          volumeMounts:
            - {name: state, mountPath: /var/lib/nodeprof}
            # Only the links' names are read. The logs that they point to are not mounted.
            - {name: pod-logs, mountPath: /var/log/containers, readOnly: true}
      volumes:
        - name: state
          hostPath: {path: /var/lib/nodeprof, type: DirectoryOrCreate}
        - name: pod-logs
          hostPath: {path: /var/log/containers}
