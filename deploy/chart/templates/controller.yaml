{{- if and (gt (int .Values.replicaCount) 1) (not .Values.leaderElection.enabled) }}
{{- fail "replicaCount above 1 needs leaderElection.enabled" }}
{{- end }}
{{- $admission := include "lastcall.admission" . | fromYaml }}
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
      {{- include "lastcall.podSpec" . | nindent 6 }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              {{- include "lastcall.selectorLabels" . | nindent 14 }}
              app.kubernetes.io/component: controller
      containers:
        - name: lastcall
          {{- include "lastcall.container" . | nindent 10 }}
          {{- if $admission.served }}
            - { name: admission, containerPort: 9443 }
          {{- end }}
          args:
            - run
            {{- include "lastcall.commonArgs" . | nindent 12 }}
            {{- if $admission.served }}
            - --admission-cert-dir=/etc/lastcall-tls
            {{- if not $admission.gate }}
            - --no-admission-gate
            {{- end }}
            {{- end }}
            {{- if .Values.leaderElection.enabled }}
            - --leader-elect-resource-name={{ include "lastcall.name" . }}
            {{- range $name, $value := omit .Values.leaderElection "enabled" }}
            - --leader-elect-{{ kebabcase $name }}={{ $value }}
            {{- end }}
            {{- else }}
            - --no-leader-elect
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
          {{- include "lastcall.restricted" . | nindent 10 }}
      {{- if or $mountsSecret $admission.served .Values.policyFile }}
          volumeMounts:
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
