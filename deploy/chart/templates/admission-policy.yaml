{{- /* By version, as `helm template` has no cluster to ask for its APIs. */}}
{{- $available := semverCompare ">=1.30.0-0" .Capabilities.KubeVersion.Version }}
{{- if and .Values.admissionPolicy.enabled $available (not .Values.namespaces) (not .Values.dryRun) -}}
# A kubelet write that is already under way can put Running back over the phase that lastcall wrote.
# This refuses it, even while no leader is there to write the phase again.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ include "lastcall.globalName" . }}
  labels:
    {{- include "lastcall.labels" . | nindent 4 }}
spec:
  failurePolicy: Ignore
  matchConstraints:
    resourceRules:
      - { apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [pods/status] }
  matchConditions:
    - name: terminal
      expression: "oldObject.status.phase in ['Succeeded', 'Failed']"
    - name: finished-by-lastcall
      expression: >-
        has(oldObject.status.conditions) &&
        oldObject.status.conditions.exists(c, c.type == 'lastcall/Finished' && c.status == 'True')
    # The kubelet completes a deletion only after its last status write has been accepted.
    - name: not-being-deleted
      expression: "!has(oldObject.metadata.deletionTimestamp)"
  validations:
    - expression: has(object.status.phase) && object.status.phase == oldObject.status.phase
      message: lastcall has finished this pod, so its phase is final
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ include "lastcall.globalName" . }}
  labels:
    {{- include "lastcall.labels" . | nindent 4 }}
spec:
  policyName: {{ include "lastcall.globalName" . }}
  validationActions: [Deny]
{{- end }}
