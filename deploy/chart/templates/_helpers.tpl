{{- define "lastcall.name" -}}
{{- ternary .Release.Name (printf "%s-lastcall" .Release.Name) (contains "lastcall" .Release.Name) | trunc 54 | trimSuffix "-" -}}
{{- end }}

{{/* For objects outside the release's namespace, where two releases of one name could collide. */}}
{{- define "lastcall.globalName" -}}
{{ .Release.Namespace }}.{{ include "lastcall.name" . }}
{{- end }}

{{- define "lastcall.selectorLabels" -}}
app.kubernetes.io/name: lastcall
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "lastcall.labels" -}}
{{ include "lastcall.selectorLabels" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
{{- end }}

{{/* The metadata of an object in the release's namespace. Takes (list ROOT SUFFIX). */}}
{{- define "lastcall.metadata" -}}
{{- $root := first . -}}
name: {{ include "lastcall.name" $root }}{{ last . }}
namespace: {{ $root.Release.Namespace | quote }}
labels:
  {{- include "lastcall.labels" $root | nindent 2 }}
{{- end }}

{{- define "lastcall.image" -}}
image: "{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}"
imagePullPolicy: {{ .Values.image.pullPolicy }}
terminationMessagePolicy: FallbackToLogsOnError
{{- end }}

{{/* What the controller's pods and the certificate's Job share. */}}
{{- define "lastcall.podSpec" -}}
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  seccompProfile: { type: RuntimeDefault }
{{- range $key, $value := pick .Values "affinity" "imagePullSecrets" "nodeSelector" "priorityClassName" "tolerations" }}
{{- if $value }}
{{ toYaml (dict $key $value) }}
{{- end }}
{{- end }}
{{- end }}

{{- define "lastcall.restricted" -}}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: { drop: [ALL] }
{{- end }}

{{/* What the controller's and the agent's containers share. It ends in the list of ports. */}}
{{- define "lastcall.container" -}}
{{ include "lastcall.image" . }}
startupProbe:
  httpGet: { path: /healthz, port: probes }
  periodSeconds: 1
  failureThreshold: 120
livenessProbe:
  httpGet: { path: /healthz, port: probes }
  timeoutSeconds: 5
readinessProbe:
  httpGet: { path: /readyz, port: probes }
  periodSeconds: 5
  timeoutSeconds: 5
ports:
  - { name: metrics, containerPort: 8080 }
  - { name: probes, containerPort: 8081 }
{{- end }}

{{- define "lastcall.commonArgs" -}}
- {{ printf "--selector=%s" .Values.selector | quote }}
{{- with .Values.namespaceSelector }}
- {{ printf "--namespace-selector=%s" . | quote }}
{{- end }}
- --logging-format={{ .Values.logFormat }}
- --log-level={{ .Values.logLevel | default "info" }}
{{- range .Values.namespaces }}
- --namespace={{ . }}
{{- else }}
{{- range .Values.excludeNamespaces | default (list "") }}
- --exclude-namespace={{ . }}
{{- end }}
{{- end }}
{{- if .Values.dryRun }}
- --dry-run
{{- end }}
{{- include "lastcall.policyArgs" . }}
{{- end }}

{{/* Grants rules over the watched pods: cluster-wide, or in each named namespace. Takes (list ROOT SUFFIX RULES). */}}
{{- define "lastcall.grant" -}}
{{- $root := index . 0 }}{{ $suffix := index . 1 }}{{ $rules := index . 2 }}
{{- $name := print (include "lastcall.globalName" $root) $suffix }}
{{- range $namespace := $root.Values.namespaces | default (list "") }}
{{- $kind := ternary "ClusterRole" "Role" (empty $namespace) }}
{{- range $binding := list "" "Binding" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}{{ $binding }}
metadata:
  name: {{ $name }}
  {{- with $namespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels:
    {{- include "lastcall.labels" $root | nindent 4 }}
{{- if $binding }}
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ $name }} }
subjects:
  - { kind: ServiceAccount, name: {{ include "lastcall.name" $root }}{{ $suffix }}, namespace: {{ quote $root.Release.Namespace }} }
{{- else }}
rules:
  {{- $rules | trim | nindent 2 }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}
