{{- if and (gt (int .Values.replicaCount) 1) (not .Values.leaderElection.enabled) }}
{{- fail "replicaCount above 1 needs leaderElection.enabled" }}
{{- end }}
{{- if and (include "lastcall.needs" . | fromYaml).agent (not .Values.agent.enabled) }}
{{- fail "finishBy: signal needs agent.enabled, as the agent sends the signals" }}
{{- end }}
{{- if hasPrefix "service://" .Values.prometheus.url }}
{{- fail "prometheus.url: the controller needs no proxy, so give it http://NAME.NAMESPACE.svc:PORT" }}
{{- end }}
{{- $admission := include "lastcall.admission" . | fromYaml }}
{{- $prometheus := and .Values.prometheus.url .Values.prometheus | default dict }}
{{- $mountsSecret := and .Values.webhooks.secretName (or .Values.webhooks.sign .Values.webhooks.bearerToken) -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "lastcall.metadata" (list . "") | nindent 2 }}
spec:
  replicas: {{ .Values.replicaCount }}
  strategy:
    type: RollingUpdate
    {{- /* On the host's network, a surge could find the ports taken on every node. */}}
    {{- if and .Values.leaderElection.enabled (not .Values.hostNetwork) }}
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
        {{- include "lastcall.podLabels" (list . "controller") | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "lastcall.account" (list . "") }}
      {{- include "lastcall.podSpec" . | nindent 6 }}
      {{- if .Values.hostNetwork }}
      hostNetwork: true
      dnsPolicy: ClusterFirstWithHostNet
      {{- end }}
      topologySpreadConstraints:
        {{- $ours := merge (dict "app.kubernetes.io/component" "controller") (include "lastcall.selectorLabels" . | fromYaml) }}
        {{- range .Values.topologySpreadConstraints }}
        - {{ toJson (hasKey . "labelSelector" | ternary . (merge (dict "labelSelector" (dict "matchLabels" $ours)) .)) }}
        {{- else }}
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              {{- toYaml $ours | nindent 14 }}
        {{- end }}
      containers:
        - name: lastcall
          {{- include "lastcall.container" (list . .Values.ports) | nindent 10 }}
          {{- if $admission.served }}
            - { name: admission, containerPort: {{ .Values.ports.admission }} }
          {{- end }}
          args:
            - run
            {{- include "lastcall.commonArgs" . | nindent 12 }}
            - --metrics-bind-address=:{{ .Values.ports.metrics }}
            - --health-probe-bind-address=:{{ .Values.ports.probes }}
            {{- if .Values.allowUngated }}
            - --allow-ungated
            {{- end }}
            {{- if $admission.served }}
            - --admission-cert-dir=/etc/lastcall-tls
            - --admission-bind-address=:{{ .Values.ports.admission }}
            {{- if not $admission.gate }}
            - --no-admission-gate
            {{- end }}
            {{- end }}
            - --leader-elect-resource-name={{ include "lastcall.name" . }}
            {{- if .Values.leaderElection.enabled }}
            {{- range $name, $value := omit .Values.leaderElection "enabled" }}
            - --leader-elect-{{ kebabcase $name }}={{ $value }}
            {{- end }}
            {{- else }}
            - --no-leader-elect
            {{- end }}
            {{- if include "lastcall.history" . }}
            - --history
            - --history-retention={{ .Values.history.retention }}
            - --history-limit={{ int .Values.history.limit }}
            - --history-namespace-limit={{ int .Values.history.namespaceLimit }}
            {{- end }}
            {{- with .Values.clusterName }}
            - {{ printf "--cluster-name=%s" . | quote }}
            {{- end }}
            {{- with .Values.webhooks }}
            {{- if .secretName }}
            - --webhook-format={{ .format }}
            - --log-tail={{ int .logTail }}
            {{- if .failuresOnly }}
            - --webhook-failures-only
            {{- end }}
            {{- if .stuck }}
            - --webhook-stuck
            {{- end }}
            {{- if .workloads }}
            - --webhook-workloads
            {{- end }}
            {{- if .sign }}
            - --webhook-secret-file=/etc/lastcall/hmac-key
            {{- end }}
            {{- if .caConfigMap }}
            - --webhook-ca-file=/etc/lastcall-ca/ca.crt
            {{- end }}
            {{- if .bearerToken }}
            - --webhook-token-file=/etc/lastcall/token
            {{- end }}
            {{- end }}
            {{- end }}
            {{- with $prometheus }}
            - {{ printf "--prometheus-url=%s" .url | quote }}
            {{- with .matcher }}
            - {{ printf "--prometheus-matcher=%s" . | quote }}
            {{- end }}
            {{- range $name, $value := .headers }}
            - {{ printf "--prometheus-header=%s=%v" $name $value | quote }}
            {{- end }}
            {{- if .tokenSecret }}
            - --prometheus-token-file=/etc/lastcall-prometheus/token
            {{- end }}
            {{- if .caConfigMap }}
            - --prometheus-ca-file=/etc/lastcall-prometheus-ca/ca.crt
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
          {{- include "lastcall.restricted" . | nindent 10 }}
      {{- if or $mountsSecret $admission.served .Values.policyFile .Values.webhooks.caConfigMap $prometheus.tokenSecret $prometheus.caConfigMap .Values.extraVolumes }}
          volumeMounts:
            {{- with .Values.extraVolumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
            {{- if .Values.webhooks.caConfigMap }}
            - { name: webhook-ca, mountPath: /etc/lastcall-ca, readOnly: true }
            {{- end }}
            {{- if $prometheus.tokenSecret }}
            - { name: prometheus, mountPath: /etc/lastcall-prometheus, readOnly: true }
            {{- end }}
            {{- if $prometheus.caConfigMap }}
            - { name: prometheus-ca, mountPath: /etc/lastcall-prometheus-ca, readOnly: true }
            {{- end }}
            {{- if .Values.policyFile }}
            {{- include "lastcall.policyMount" . | nindent 12 }}
            {{- end }}
            {{- if $mountsSecret }}
            - { name: webhooks, mountPath: /etc/lastcall, readOnly: true }
            {{- end }}
            {{- if $admission.served }}
            - { name: tls, mountPath: /etc/lastcall-tls, readOnly: true }
            {{- end }}
      volumes:
        {{- with .Values.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
        {{- with .Values.webhooks.caConfigMap }}
        - { name: webhook-ca, configMap: { name: {{ quote . }} } }
        {{- end }}
        {{- with $prometheus.tokenSecret }}
        - { name: prometheus, secret: { secretName: {{ quote . }} } }
        {{- end }}
        {{- with $prometheus.caConfigMap }}
        - { name: prometheus-ca, configMap: { name: {{ quote . }} } }
        {{- end }}
        {{- if .Values.policyFile }}
        {{- include "lastcall.policyVolume" . | nindent 8 }}
        {{- end }}
        {{- if $mountsSecret }}
        - name: webhooks
          secret: { secretName: {{ quote .Values.webhooks.secretName }} }
        {{- end }}
        {{- if $admission.served }}
        # With the keys named, the pod does not start until the Secret has them.
        - name: tls
          secret:
            secretName: {{ quote $admission.secret }}
            items: [{ key: tls.crt, path: tls.crt }, { key: tls.key, path: tls.key }]
        {{- end }}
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
