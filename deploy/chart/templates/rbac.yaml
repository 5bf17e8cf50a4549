{{- define "lastcall.rules" }}
{{- $needs := include "lastcall.needs" . | fromYaml }}
{{- $admission := include "lastcall.admission" . | fromYaml }}
- { apiGroups: [""], resources: [pods], verbs: [list, watch] }
- { apiGroups: [events.k8s.io], resources: [events], verbs: [list, watch] }
- { apiGroups: [batch], resources: [jobs, cronjobs], verbs: [list, watch] }
{{- if .Values.rbac.engines }}
{{- range $group, $resources := .Files.Get "files/engines.yaml" | fromYaml }}
- { apiGroups: [{{ $group }}], resources: [{{ join ", " $resources }}], verbs: [list, watch] }
{{- end }}
{{- end }}
{{- if not .Values.namespaces }}
- { apiGroups: [""], resources: [nodes], verbs: [{{ if $admission.gate }}get, {{ end }}list, watch] }
{{- end }}
{{- if $needs.namespaces }}
- { apiGroups: [""], resources: [namespaces], verbs: [list, watch] }
{{- end }}
{{- if $needs.failJob }}
- { apiGroups: [batch], resources: [jobs], verbs: [get] }
{{- end }}
{{- if include "lastcall.history" . }}
- { apiGroups: [history.lastcall], resources: [incidents], verbs: [list, create, patch, delete] }
{{- end }}
{{- if not .Values.dryRun }}
{{- if $needs.failJob }}
- { apiGroups: [batch], resources: [jobs/status], verbs: [patch] }
{{- end }}
- { apiGroups: [""], resources: [pods/status], verbs: [patch] }
{{- if $admission.policy }}
- { apiGroups: [""], resources: [pods], verbs: [patch] }
{{- end }}
{{- if and $admission.gate $admission.policy }}
- { apiGroups: [""], resources: [pods/binding], resourceNames: [lastcall-probe], verbs: [create] }
{{- end }}
- { apiGroups: [events.k8s.io], resources: [events], verbs: [create] }
{{- if and .Values.webhooks.secretName .Values.webhooks.logTail }}
- { apiGroups: [""], resources: [pods/log], verbs: [get] }
{{- end }}
{{- end }}
{{- end -}}

{{- $name := include "lastcall.name" . -}}
{{- include "lastcall.serviceAccount" (list . "" .Values.serviceAccount) }}
{{- include "lastcall.grant" (list . "" (include "lastcall.rules" .) .Values.namespaces) }}
{{- if and .Values.rbac.create .Values.leaderElection.enabled (or (not .Values.dryRun) (include "lastcall.history" .)) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "lastcall.metadata" (list . "-lease") | nindent 2 }}
rules:
  - { apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [{{ $name }}{{ if .Values.dryRun }}-dry-run{{ end }}], verbs: [get, watch, update] }
  # RBAC cannot narrow create to one name.
  - { apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create] }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "lastcall.metadata" (list . "-lease") | nindent 2 }}
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}-lease }
subjects:
  - { kind: ServiceAccount, name: {{ include "lastcall.account" (list . "") }}, namespace: {{ quote .Release.Namespace }} }
{{- end }}
