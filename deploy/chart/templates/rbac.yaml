{{- $part := list . "engine" }}
{{- $manage := "[create, get, list, watch, patch, delete]" }}
{{- $kubectl := .Values.config.kubectl | default dict }}
{{- $kinds := ternary .Values.config.resourceKinds (list (dict "group" "batch" "kind" "Job")) (hasKey .Values.config "resourceKinds") }}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "sortie.metadata" $part | nindent 2 }}
  annotations: {{ toJson .Values.engine.serviceAccountAnnotations }}
{{- range $namespace := uniq .Values.namespaces }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ include "sortie.sharedName" $ }}
  namespace: {{ quote $namespace }}
  labels: {{- include "sortie.labels" $part | nindent 4 }}
rules:
  - { apiGroups: [""], resources: [pods], verbs: {{ $manage }} }
  - { apiGroups: [""], resources: [pods/log, podtemplates], verbs: [get] }
  - { apiGroups: [""], resources: [events], verbs: [list] }
  - { apiGroups: [apps], resources: [deployments], verbs: [create, get, list, watch, update, patch, delete] }
  {{- range $kinds }}
  - apiGroups: [{{ .group | default "" | quote }}]
    resources: [{{ .plural | default (printf "%ss" (lower .kind)) | quote }}]
    verbs: {{ $manage }}
  {{- end }}
  {{- if dig "enabled" true $kubectl }}
  - apiGroups: [sortie.dev]
    resources: [tasks, workflows, pipelines, schedules, definitions]
    verbs: [get, list, watch, patch]
  - apiGroups: [sortie.dev]
    resources: [tasks/status, workflows/status, pipelines/status, schedules/status, definitions/status]
    verbs: [patch]
  {{- if $kubectl.events }}
  - { apiGroups: [""], resources: [events], verbs: [create] }
  {{- end }}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ include "sortie.sharedName" $ }}
  namespace: {{ quote $namespace }}
  labels: {{- include "sortie.labels" $part | nindent 4 }}
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ include "sortie.sharedName" $ }} }
subjects:
  - { kind: ServiceAccount, name: {{ include "sortie.name" $ }}, namespace: {{ quote $.Release.Namespace }} }
{{- end }}
