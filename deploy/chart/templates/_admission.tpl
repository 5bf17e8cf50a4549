{{/* What is served, and where its certificate comes from. `helm upgrade --reuse-values` can leave `admission` out. */}}
{{- define "lastcall.admission" -}}
{{- $values := .Values.admission | default dict }}
{{- $possible := and (not .Values.namespaces) (not .Values.dryRun) }}
{{- $wantsConversion := or (include "lastcall.needs" . | fromYaml).nativeSidecars $values.conversion }}
{{- $gate := and $possible (dig "gate" true $values) }}
{{- $conversion := and $possible $wantsConversion }}
{{- $ownSecret := dig "tls" "secretName" "" $values }}
{{- $certManager := dig "tls" "certManager" false $values }}
{{- if and $wantsConversion .Values.namespaces }}
{{- fail "conversion to native sidecars is a webhook, and so needs a cluster-wide install" }}
{{- end }}
{{- if and $ownSecret $certManager }}
{{- fail "set either admission.tls.secretName or admission.tls.certManager" }}
{{- end }}
{{- if ne (empty $ownSecret) (empty (dig "tls" "caBundle" "" $values)) }}
{{- fail "admission.tls.secretName and admission.tls.caBundle go together" }}
{{- end }}
gate: {{ not (not $gate) }}
conversion: {{ not (not $conversion) }}
served: {{ not (not (or $gate $conversion)) }}
certManager: {{ $certManager }}
job: {{ not (or $ownSecret $certManager) }}
secret: {{ $ownSecret | default (print (include "lastcall.name" .) "-tls") | quote }}
caBundle: {{ dig "tls" "caBundle" "" $values | b64enc | quote }}
service: {{ include "lastcall.name" . }}-webhook
validating: {{ include "lastcall.globalName" . }}
{{- /* Mutating webhooks run in the order of their names. The last sees what every injector has done. */}}
mutating: zzzzzz.{{ include "lastcall.globalName" . }}
{{- end }}

{{/* The metadata of a webhook configuration. Takes (list ROOT ADMISSION NAME). */}}
{{- define "lastcall.webhookMetadata" -}}
{{- $root := index . 0 -}}
name: {{ index . 2 }}
labels:
  {{- include "lastcall.labels" $root | nindent 2 }}
{{- if (index . 1).certManager }}
annotations:
  cert-manager.io/inject-ca-from: {{ $root.Release.Namespace }}/{{ include "lastcall.name" $root }}
{{- end }}
{{- end }}

{{/* What the webhooks share. Takes (list ROOT ADMISSION PATH BYPASSED_NAMESPACES). */}}
{{- define "lastcall.webhook" -}}
{{- $root := index . 0 }}{{ $admission := index . 1 -}}
admissionReviewVersions: [v1]
sideEffects: None
failurePolicy: Ignore
clientConfig:
  service: { namespace: {{ quote $root.Release.Namespace }}, name: {{ $admission.service }}, path: {{ index . 2 }} }
  {{- with $admission.caBundle }}
  caBundle: {{ . }}
  {{- end }}
namespaceSelector:
  matchExpressions:
    - { key: kubernetes.io/metadata.name, operator: NotIn, values: {{ index . 3 | uniq | toJson }} }
{{- end }}
