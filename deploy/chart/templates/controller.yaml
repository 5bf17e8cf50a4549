{{- if and (gt (int .Values.replicaCount) 1) (not .Values.leaderElection.enabled) }}
{{- fail "replicaCount above 1 needs leaderElection.enabled" }}
{{- end }}
{{- $mountsSecret := and .Values.webhooks.secretName (or .Values.webhooks.sign .Values.webhooks.bearerToken) -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "lastcall.metadata" (list . "") | nindent 2 }}
spec:
  replicas: {{ .Values.replicaCount }}
  strategy:
    type: RollingUpdate
    {{- if .Values.leaderElection.enabled }}
    rollingUpdate: { maxSurge: 1, maxUnavailable: 0 }
    {{- else }}
    rollingUpdate: { maxSurge: 0, maxUnavailable: 1 }
    {{- end }}
  selector:
    matchLabels:
      {{- include "lastcall.selectorLabels" . | nindent 6 }}
      app.kubernetes.io/component: controller
  template:
    metadata:
      labels:
        {{- include "lastcall.labels" . | nindent 8 }}
        app.kubernetes.io/component: controller
      {{- with .Values.podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "lastcall.name" . }}
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: { type: RuntimeDefault }
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              {{- include "lastcall.selectorLabels" . | nindent 14 }}
              app.kubernetes.io/component: controller
      {{- range $key, $value := pick .Values "affinity" "imagePullSecrets" "nodeSelector" "priorityClassName" "tolerations" }}
      {{- if $value }}
      {{- toYaml (dict $key $value) | nindent 6 }}
      {{- end }}
      {{- end }}
      containers:
        - name: lastcall
          {{- include "lastcall.container" . | nindent 10 }}
          args:
            - run
            {{- include "lastcall.commonArgs" . | nindent 12 }}
            {{- range $name, $value := omit .Values.policy "sidecars" "failFast" }}
            {{- if ne (toString $value) "" }}
            - --{{ kebabcase $name }}={{ kindIs "string" $value | ternary $value (int $value) }}
            {{- end }}
            {{- end }}
            {{- range .Values.policy.sidecars }}
            - {{ printf "--sidecar=%s" . | quote }}
            {{- end }}
            {{- if .Values.policy.failFast }}
            - --fail-fast
            {{- end }}
            {{- if .Values.leaderElection.enabled }}
            - --leader-elect-resource-name={{ include "lastcall.name" . }}
            {{- range $name, $value := omit .Values.leaderElection "enabled" }}
            - --leader-elect-{{ kebabcase $name }}={{ $value }}
            {{- end }}
            {{- else }}
            - --no-leader-elect
            {{- end }}
            {{- with .Values.webhooks }}
            {{- if .secretName }}
            - --webhook-format={{ .format }}
            - --log-tail={{ int .logTail }}
            {{- if .failuresOnly }}
            - --webhook-failures-only
            {{- end }}
            {{- if .sign }}
            - --webhook-secret-file=/etc/lastcall/hmac-key
            {{- end }}
            {{- if .bearerToken }}
            - --webhook-token-file=/etc/lastcall/token
            {{- end }}
            {{- end }}
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          {{- if or .Values.webhooks.secretName .Values.extraEnv }}
          env:
            {{- with .Values.webhooks.secretName }}
            - name: LASTCALL_WEBHOOK_URL
              valueFrom:
                secretKeyRef: { name: {{ quote . }}, key: urls }
            {{- end }}
            {{- with .Values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          {{- end }}
          resources: {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
      {{- if $mountsSecret }}
          volumeMounts:
            - { name: webhooks, mountPath: /etc/lastcall, readOnly: true }
      volumes:
        - name: webhooks
          secret: { secretName: {{ quote .Values.webhooks.secretName }} }
      {{- end }}
{{- if and .Values.podDisruptionBudget.enabled (gt (int .Values.replicaCount) 1) }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "lastcall.metadata" (list . "") | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "lastcall.selectorLabels" . | nindent 6 }}
      app.kubernetes.io/component: controller
{{- end }}
