image:
  # -- Where you pushed the image. The project publishes none.
  repository: lastcall
  # -- Empty means the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# -- More than 1 needs leaderElection.enabled.
replicaCount: 2
leaderElection:
  enabled: true
  leaseDuration: 15s
  renewDeadline: 10s
  retryPeriod: 2s

# -- Log and count only. The service account then gets no right to write.
dryRun: false
# -- Naming any makes a namespaced install: Roles only, and no admission policy.
namespaces: []
# -- Applies to a cluster-wide install.
excludeNamespaces: [kube-system]
# -- Empty means every pod.
selector: lastcall/enabled=true

policy:
  sidecars: []
  failFast: false
  # -- Empty means 15s, or 3s if only sidecars known by name are left.
  drain: ""
  imagePullGrace: 5m
  startGrace: 5m
  unschedulableGrace: "off"
  pendingGrace: "off"
  # -- phase, or signal with agent.enabled.
  finishBy: phase
  maxTerminationGrace: 5m
  maxFailuresPerMinute: 20

admissionPolicy:
  # -- Holds the phase of finished pods. Left out where the cluster lacks the API (before 1.30).
  enabled: true

webhooks:
  # -- A Secret with the key `urls` (separated by white space), and `hmac-key` or `token` if used.
  secretName: ""
  # -- cloudevents or slack.
  format: cloudevents
  failuresOnly: false
  # -- Sign with the Secret's `hmac-key`.
  sign: false
  # -- Send the Secret's `token`.
  bearerToken: false
  # -- Lines of the failing container's log. Above 0, this grants get on pods/log.
  logTail: 0

logFormat: text
# -- More flags for `lastcall run`.
extraArgs: []
extraEnv: []
resources:
  requests: { cpu: 50m, memory: 128Mi }
  limits: { memory: 512Mi }
podDisruptionBudget:
  enabled: true
podAnnotations: {}
priorityClassName: ""
nodeSelector:
  kubernetes.io/os: linux
tolerations: []
affinity: {}

agent:
  # -- A DaemonSet with hostPID and CAP_KILL. Its namespace must allow the `privileged` profile.
  enabled: false
  extraArgs: []
  # -- Merged over the container's own, for AppArmor or SELinux settings.
  securityContext: {}
  resources:
    requests: { cpu: 10m, memory: 96Mi }
    limits: { memory: 192Mi }
  nodeSelector:
    kubernetes.io/os: linux
  tolerations:
    - operator: Exists

monitoring:
  # -- Needs the Prometheus operator.
  serviceMonitor: false
  # -- A PrometheusRule. Needs the Prometheus operator.
  alerts: false
  # -- A ConfigMap for Grafana's dashboard sidecar.
  dashboard: false
  # -- Added to all three, for the selectors of Prometheus and Grafana.
  labels: {}
