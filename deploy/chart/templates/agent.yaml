{{- define "lastcall.agentSecurityContext" }}
# An added capability takes effect only for root.
runAsUser: 0
allowPrivilegeEscalation: false
readOnlyRootFilesystem: true
capabilities: { drop: [ALL], add: [KILL] }
seccompProfile: { type: RuntimeDefault }
{{- end -}}

{{- define "lastcall.agentRules" }}
- { apiGroups: [""], resources: [pods], verbs: [list, watch] }
{{- if (include "lastcall.needs" . | fromYaml).namespaces }}
- { apiGroups: [""], resources: [namespaces], verbs: [list, watch] }
{{- end }}
{{- end -}}

{{- if .Values.agent.enabled -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "lastcall.metadata" (list . "-agent") | nindent 2 }}
{{- include "lastcall.grant" (list . "-agent" (include "lastcall.agentRules" .)) }}
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  {{- include "lastcall.metadata" (list . "-agent") | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "lastcall.selectorLabels" . | nindent 6 }}
      app.kubernetes.io/component: agent
  template:
    metadata:
      labels:
        {{- include "lastcall.labels" . | nindent 8 }}
        app.kubernetes.io/component: agent
    spec:
      serviceAccountName: {{ include "lastcall.name" . }}-agent
      hostPID: true
      enableServiceLinks: false
      {{- range $key, $value := merge (pick .Values.agent "nodeSelector" "tolerations") (pick .Values "imagePullSecrets" "priorityClassName") }}
      {{- if $value }}
      {{- toYaml (dict $key $value) | nindent 6 }}
      {{- end }}
      {{- end }}
      containers:
        - name: agent
          {{- include "lastcall.container" . | nindent 10 }}
          args:
            - agent
            {{- include "lastcall.commonArgs" . | nindent 12 }}
            {{- range .Values.agent.extraArgs }}
            - {{ quote . }}
            {{- end }}
          env:
            - name: LASTCALL_NODE_NAME
              valueFrom:
                fieldRef: { fieldPath: spec.nodeName }
          resources: {{- toYaml .Values.agent.resources | nindent 12 }}
          securityContext:
            {{- mergeOverwrite (include "lastcall.agentSecurityContext" . | fromYaml) .Values.agent.securityContext | toYaml | nindent 12 }}
      {{- if .Values.policyFile }}
          volumeMounts:
            {{- include "lastcall.policyMount" . | nindent 12 }}
      volumes:
        {{- include "lastcall.policyVolume" . | nindent 8 }}
      {{- end }}
{{- end }}
