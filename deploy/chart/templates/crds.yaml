{{- $reference := "type: object\nproperties: { apiVersion: { type: string }, kind: { type: string }, name: { type: string }, uid: { type: string } }" }}
{{- $amounts := "type: object\nadditionalProperties: { type: number, minimum: 0 }" }}
{{- $name := "incidents.history.lastcall" }}
{{- if and (include "lastcall.history" .) .Values.history.installDefinition }}
{{- if include "lastcall.mayOwn" (list . "apiextensions.k8s.io/v1" "CustomResourceDefinition" $name) }}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: {{ $name }}
  {{- include "lastcall.kept" . | nindent 2 }}
spec:
  group: history.lastcall
  scope: Namespaced
  names: { kind: Incident, plural: incidents, singular: incident }
  versions:
    - name: v1
      served: true
      storage: true
      additionalPrinterColumns:
        - { name: Kind, type: string, jsonPath: .spec.workload.kind }
        - { name: Workload, type: string, jsonPath: .spec.workload.name }
        - { name: Finding, type: string, jsonPath: .spec.finding }
        - { name: Ending, type: string, jsonPath: .spec.ending }
        - { name: Pods, type: integer, jsonPath: .spec.podCount }
        - { name: Since, type: date, jsonPath: .spec.since }
        - { name: Until, type: date, jsonPath: .spec.until }
        - { name: Reason, type: string, jsonPath: .spec.verdict.reason, priority: 1 }
        - { name: Message, type: string, jsonPath: .spec.message, priority: 1 }
      schema:
        openAPIV3Schema:
          description: One time that a workload was stuck, or was failed by lastcall.
          type: object
          required: [spec]
          properties:
            dropped:
              description: How many other incidents of this namespace were not kept, by the day (UTC) on which they began.
              type: object
              x-kubernetes-map-type: atomic
              additionalProperties: { type: integer, format: int32, minimum: 0 }
            spec:
              description: What happened. Amounts are requests, in cores, bytes and counts.
              type: object
              x-kubernetes-map-type: atomic
              required: [workload, finding, since, ending]
              properties:
                workload:
                  description: The topmost owner that is known, or the pod.
                  {{- $reference | nindent 18 }}
                run:
                  description: The topmost owner that ends, such as a CronJob's Job.
                  {{- $reference | nindent 18 }}
                owners:
                  description: Any others that its pods were under.
                  type: array
                  items:
                    {{- $reference | nindent 20 }}
                stalled:
                  description: The owner that has the finding, if no pod does.
                  {{- $reference | nindent 18 }}
                labels: { description: Those of its owners., type: object, additionalProperties: { type: string } }
                podLabels: { description: Those that all its pods have., type: object, additionalProperties: { type: string } }
                finding: { description: Why the work was not moving., type: string }
                message: { description: The evidence., type: string }
                hint: { description: What would mend it or end it., type: string }
                pods:
                  description: The first of its pods.
                  type: array
                  items: { type: object, properties: { name: { type: string }, uid: { type: string } } }
                podCount: { type: integer, format: int32, minimum: 0 }
                culprits: { description: The members of a gang that kept the others waiting., type: array, items: { type: string } }
                since: { description: When the finding began., type: string, format: date-time }
                stuckAt: { description: When it was old enough to count as stuck., type: string, format: date-time }
                seenAt: { description: The last time at which it is known to have gone on., type: string, format: date-time }
                until: { description: When it was over., type: string, format: date-time }
                overBy: { description: Set if no leader saw its end. That was between until and this., type: string, format: date-time }
                ending: { type: string, enum: [open, recovered, ended, wouldEnd, deleted] }
                afterwards: { description: How it came out after a dry run would have ended it., type: string, enum: [recovered, ended, deleted] }
                outcome: { description: That of the whole run., type: string, enum: [succeeded, failed, deleted] }
                verdict:
                  description: Of the last pod that was ended, or of the first that a dry run would have ended.
                  type: object
                  properties:
                    pod: { type: string }
                    at: { type: string, format: date-time }
                    succeeded: { type: boolean }
                    reason: { type: string }
                    message: { type: string }
                    container: { type: string }
                    exitCode: { type: integer, format: int32 }
                    retryable: { type: boolean }
                    byLastcall: { type: boolean }
                    dryRun: { type: boolean }
                held:
                  description: The most that its pods held at once.
                  {{- $amounts | nindent 18 }}
                freed:
                  description: What lastcall's endings gave back.
                  {{- $amounts | nindent 18 }}
                usage:
                  description: By node. The empty name stands for all that there is no room to name.
                  type: array
                  items:
                    type: object
                    properties:
                      node: { type: string }
                      seconds:
                        description: Each amount times the seconds for which it was held, up to seenAt.
                        {{- $amounts | nindent 24 }}
                      holding:
                        description: What was still held at seenAt.
                        {{- $amounts | nindent 24 }}
                installation: { description: The one that wrote it., type: string }
                dryRun: { description: That whole installation was a dry run., type: boolean }
                expires: { description: When another installation may delete it., type: string, format: date-time }
{{- end }}
{{- if and .Values.rbac.create (include "lastcall.mayOwn" (list . "rbac.authorization.k8s.io/v1" "ClusterRole" "lastcall-history-reader")) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: lastcall-history-reader
  {{- include "lastcall.kept" . | nindent 2 }}
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - { apiGroups: [history.lastcall], resources: [incidents], verbs: [get, list, watch] }
{{- end }}
{{- end }}
