{{- with include "lastcall.policyText" . -}}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "lastcall.metadata" (list $ "-policy") | nindent 2 }}
data:
  {{- toYaml (dict "policy.yaml" .) | nindent 2 }}
{{- end }}
