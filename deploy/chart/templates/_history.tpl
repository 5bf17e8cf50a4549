{{/* Not empty if incidents are kept. */}}
{{- define "lastcall.history" -}}
{{- $enabled := toString .Values.history.enabled }}
{{- if or (eq $enabled "true") (and (eq $enabled "auto") (not .Values.namespaces) (not .Values.dryRun)) }}true{{ end }}
{{- end }}

{{/* Not empty unless another release has made this object, or somebody by hand. Takes (list ROOT VERSION KIND NAME). */}}
{{- define "lastcall.mayOwn" -}}
{{- $release := (first .).Release }}
{{- $existing := lookup (index . 1) (index . 2) "" (index . 3) }}
{{- $owner := pick (dig "metadata" "annotations" dict $existing) "meta.helm.sh/release-name" "meta.helm.sh/release-namespace" }}
{{- $ours := dict "meta.helm.sh/release-name" $release.Name "meta.helm.sh/release-namespace" $release.Namespace }}
{{- if or (not $existing) (deepEqual $owner $ours) }}true{{ end }}
{{- end }}

{{/* The metadata of an object that outlives the release. It ends in the labels. */}}
{{- define "lastcall.kept" -}}
annotations:
  helm.sh/resource-policy: keep
  argocd.argoproj.io/sync-options: Prune=false,Delete=false
  kustomize.toolkit.fluxcd.io/prune: disabled
labels:
  {{- toYaml (merge (dict "app.kubernetes.io/part-of" "lastcall") .Values.commonLabels) | nindent 2 }}
{{- end }}
