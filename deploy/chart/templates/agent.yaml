{{- define "lastcall.agentSecurityContext" }}
# An added capability takes effect only for root.
runAsUser: 0
allowPrivilegeEscalation: false
readOnlyRootFilesystem: true
capabilities: { drop: [ALL], add: [KILL{{ if .Values.agent.stacks }}, SYS_PTRACE{{ end }}] }
seccompProfile: { type: RuntimeDefault }
{{- end -}}

{{- define "lastcall.agentRules" }}
- { apiGroups: [""], resources: [pods], verbs: [list, watch] }
{{- if (include "lastcall.needs" . | fromYaml).namespaces }}
- { apiGroups: [""], resources: [namespaces], verbs: [list, watch] }
{{- end }}
{{- if and .Values.agent.detectHangs (or (not .Values.dryRun) .Values.agent.stateHangs) }}
- { apiGroups: [""], resources: [pods/status], verbs: [patch] }
{{- end }}
{{- end -}}

{{- if and .Values.agent.detectHangs (not .Values.agent.enabled) }}
{{- fail "agent.detectHangs needs agent.enabled" }}
{{- end }}
{{- if and (or .Values.agent.stacks .Values.agent.stateHangs) (not .Values.agent.detectHangs) }}
{{- fail "agent.stacks and agent.stateHangs need agent.detectHangs" }}
{{- end }}
{{- if .Values.agent.enabled -}}
{{- include "lastcall.serviceAccount" (list . "-agent" .Values.agent.serviceAccount) }}
{{- include "lastcall.grant" (list . "-agent" (include "lastcall.agentRules" .) .Values.namespaces) }}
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
        {{- include "lastcall.podLabels" (list . "agent") | nindent 8 }}
    spec:
      serviceAccountName: {{ include "lastcall.account" (list . "-agent") }}
      hostPID: true
      enableServiceLinks: false
      {{- range $key, $value := merge (pick .Values.agent "nodeSelector" "priorityClassName" "tolerations") (pick .Values "imagePullSecrets" "priorityClassName") }}
      {{- if $value }}
      {{- toYaml (dict $key $value) | nindent 6 }}
      {{- end }}
      {{- end }}
      containers:
        - name: agent
          {{- include "lastcall.container" (list . (dict "metrics" 8080 "probes" 8081)) | nindent 10 }}
          args:
            - agent
            {{- include "lastcall.commonArgs" . | nindent 12 }}
            {{- if .Values.agent.detectHangs }}
            - --detect-hangs
            - --cgroup-root=/host/sys/fs/cgroup
            {{- end }}
            {{- if .Values.agent.stacks }}
            - --stacks
            {{- end }}
            {{- if .Values.agent.stateHangs }}
            - --state-hangs
            {{- end }}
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
      {{- if or .Values.policyFile .Values.agent.detectHangs .Values.agent.extraVolumes }}
          volumeMounts:
            {{- with .Values.agent.extraVolumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
            {{- if .Values.policyFile }}
            {{- include "lastcall.policyMount" . | nindent 12 }}
            {{- end }}
            {{- if .Values.agent.detectHangs }}
            - { name: pod-logs, mountPath: /var/log/pods, readOnly: true }
            - { name: cgroups, mountPath: /host/sys/fs/cgroup, readOnly: true }
            {{- end }}
      volumes:
        {{- with .Values.agent.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
        {{- if .Values.policyFile }}
        {{- include "lastcall.policyVolume" . | nindent 8 }}
        {{- end }}
        {{- if .Values.agent.detectHangs }}
        - { name: pod-logs, hostPath: { path: {{ quote .Values.agent.podLogsRoot }} } }
        - { name: cgroups, hostPath: { path: /sys/fs/cgroup } }
        {{- end }}
      {{- end }}
{{- end }}
