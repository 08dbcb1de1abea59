{{- /* Whoever may already create pods in a namespace, or look at them, may do the same with Sortie's kinds. */}}
{{- if dig "enabled" true (.Values.config.kubectl | default dict) }}
{{- range $role, $verbs := dict "view" "[get, list, watch]" "edit" "[create, update, patch, delete, deletecollection]" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "sortie.sharedName" $ }}.{{ $role }}
  labels:
    {{- include "sortie.labels" (list $ "engine") | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-{{ $role }}: "true"
rules:
  - { apiGroups: [sortie.dev], resources: [tasks, workflows, pipelines, schedules, definitions], verbs: {{ $verbs }} }
{{- end }}
{{- end }}
