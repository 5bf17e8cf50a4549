{{- if and .Values.agent.detectHangs .Values.agent.confine (or (not .Values.dryRun) .Values.agent.stateHangs) }}
{{- if semverCompare "<1.30.0-0" .Capabilities.KubeVersion.Version }}
{{- fail "it takes Kubernetes 1.30 to confine the right that agent.detectHangs grants; set agent.confine=false to grant it all the same" }}
{{- end }}
{{- $name := print (include "lastcall.globalName" .) "-agent" -}}
# RBAC cannot narrow patch on pods/status. This leaves the agent its two conditions, on the pods of its own node.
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
      expression: variables.both.map(pod, pod.status.?conditions.orValue([]).filter(it, !(it.type in ['lastcall/Hung', 'lastcall/HangDetails'])))
  validations:
    - expression: >-
        request.userInfo.?extra[?'authentication.kubernetes.io/node-name'].orValue([]) == [oldObject.spec.?nodeName.orValue('')]
      message: the agent may write only to the pods of its own node
    {{- range $part, $free := dict "metadata" "managedFields" "status" "conditions" }}
    - expression: >-
        {{- include "lastcall.unchanged" (list $part (list $free)) | nindent 8 }}
      message: the agent may write only the conditions lastcall/Hung and lastcall/HangDetails
    {{- end }}
    - expression: variables.otherConditions[0] == variables.otherConditions[1]
      message: the agent may write only the conditions lastcall/Hung and lastcall/HangDetails
{{ include "lastcall.policyBinding" (list . $name list) }}
{{- end }}
