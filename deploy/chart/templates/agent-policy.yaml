{{- if and .Values.agent.detectHangs (dig "confine" true .Values.agent) (not .Values.dryRun) }}
{{- if or .Values.namespaces (semverCompare "<1.30.0-0" .Capabilities.KubeVersion.Version) }}
{{- fail "only a cluster-wide install on Kubernetes 1.30 can confine the right that agent.detectHangs grants; set agent.confine=false to grant it all the same" }}
{{- end }}
{{- $name := print (include "lastcall.globalName" .) "-agent" -}}
# RBAC cannot narrow patch on pods/status. This leaves the agent one condition, on the pods of its own node.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}
  labels:
    {{- include "lastcall.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - { apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [pods/status] }
  matchConditions:
    - name: from-the-agent
      expression: request.userInfo.username == 'system:serviceaccount:{{ .Release.Namespace }}:{{ include "lastcall.account" (list . "-agent") }}'
  variables:
    - name: both
      expression: "[dyn(oldObject), dyn(object)]"
    - name: otherConditions
      expression: variables.both.map(pod, pod.status.?conditions.orValue([]).filter(it, it.type != 'lastcall/Hung'))
  validations:
    - expression: >-
        request.userInfo.?extra[?'authentication.kubernetes.io/node-name'].orValue([]) == [oldObject.spec.?nodeName.orValue('')]
      message: the agent may write only to the pods of its own node
    # Field by field, so that those of later versions of Kubernetes are covered too.
    {{- range $part, $free := dict "metadata" "managedFields" "status" "conditions" }}
    - expression: >-
        variables.both.all(pod, pod.{{ $part }}.all(key, key == '{{ $free }}' ||
          variables.both.all(other, key in other.{{ $part }} && other.{{ $part }}[key] == pod.{{ $part }}[key])))
      message: the agent may write only the condition lastcall/Hung
    {{- end }}
    - expression: variables.otherConditions[0] == variables.otherConditions[1]
      message: the agent may write only the condition lastcall/Hung
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}
  labels:
    {{- include "lastcall.labels" . | nindent 4 }}
spec:
  policyName: {{ $name }}
  validationActions: [Deny]
{{- end }}
