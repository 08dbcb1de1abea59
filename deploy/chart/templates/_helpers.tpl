{{- define "sortie.name" -}}
{{- ternary .Release.Name (printf "%s-sortie" .Release.Name) (contains "sortie" .Release.Name) | trunc 45 | trimSuffix "-" -}}
{{- end }}

{{/* It is also used in other namespaces, where releases of one name may meet. */}}
{{- define "sortie.sharedName" -}}
{{- include "sortie.name" . }}.{{ .Release.Namespace -}}
{{- end }}

{{- define "sortie.image" -}}
{{- $cure := "set image.repository to where you pushed the image that deploy/Dockerfile builds" -}}
{{- required $cure .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion -}}
{{- end }}

{{/* This and the next three take the root and a component's name. */}}
{{- define "sortie.selector" -}}
app.kubernetes.io/name: sortie
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{- define "sortie.labels" -}}
{{ include "sortie.selector" . }}
app.kubernetes.io/version: {{ (first .).Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ (first .).Release.Service }}
{{- end }}

{{- define "sortie.metadata" -}}
name: {{ include "sortie.name" (first .) }}{{ if ne (last .) "engine" }}-{{ last . }}{{ end }}
namespace: {{ (first .).Release.Namespace | quote }}
labels: {{- include "sortie.labels" . | nindent 2 }}
{{- end }}

{{- define "sortie.podSpec" -}}
{{- $values := (first .).Values -}}
enableServiceLinks: false
imagePullSecrets: {{ toJson $values.imagePullSecrets }}
nodeSelector: {{ toJson $values.nodeSelector }}
tolerations: {{ toJson $values.tolerations }}
priorityClassName: {{ quote $values.priorityClassName }}
securityContext:
  runAsNonRoot: true
  seccompProfile: { type: RuntimeDefault }
  fsGroupChangePolicy: OnRootMismatch
  {{- with $values.podSecurityContext }}{{ toYaml . | nindent 2 }}{{ end }}
affinity:
  podAntiAffinity:
    preferredDuringSchedulingIgnoredDuringExecution:
      {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
      - weight: 50
        podAffinityTerm:
          topologyKey: {{ . }}
          labelSelector:
            matchLabels: {{- include "sortie.selector" $ | nindent 14 }}
      {{- end }}
{{- end }}

{{- define "sortie.containerSecurity" -}}
{ allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: { drop: [ALL] } }
{{- end }}

{{/* Takes a bundled server's values. */}}
{{- define "sortie.claim" -}}
metadata: { name: data }
spec:
  accessModes: [ReadWriteOnce]
  resources: { requests: { storage: {{ int .storageGi }}Gi } }
  {{- with .storageClass }}
  storageClassName: {{ quote . }}
  {{- end }}
{{- end }}

{{/* A generated seed is noted in the values, so that every template of one rendering gets the same. */}}
{{- define "sortie.seed" -}}
{{- if not .Values.secretSeed -}}
{{- $kept := lookup "v1" "Secret" .Release.Namespace (include "sortie.name" .) | dig "data" "seed" "" | b64dec -}}
{{- $_ := set .Values "secretSeed" ($kept | default (randAlphaNum 48)) -}}
{{- end -}}
{{- .Values.secretSeed -}}
{{- end }}

{{/* Takes the root and a purpose. It is cut short, so that one secret tells nothing of another. */}}
{{- define "sortie.secret" -}}
{{- printf "%s %s" (include "sortie.seed" (first .)) (last .) | sha256sum | trunc 40 -}}
{{- end }}

{{- define "sortie.hasNats" -}}
{{- if not (or .Values.nats.external.url .Values.nats.external.urlKey) }}true{{ end -}}
{{- end }}

{{- define "sortie.hasStore" -}}
{{- if and .Values.store.enabled (not .Values.config.store) }}true{{ end -}}
{{- end }}

{{- define "sortie.config" -}}
{{- if hasKey .Values.config "namespaces" }}{{ fail "set namespaces, not config.namespaces, so that the engine gets its rights there" }}{{ end -}}
{{- if has .Release.Namespace .Values.namespaces -}}
{{- fail (printf "namespaces has %s, where a task could take the engine's secrets and rights; install into another, with --namespace sortie --create-namespace" .Release.Namespace) -}}
{{- end -}}
{{- $config := dict "namespaces" .Values.namespaces "helperImage" (include "sortie.image" .) -}}
{{- if include "sortie.hasStore" . -}}
{{- $endpoint := printf "http://%s-store.%s.svc:8333" (include "sortie.name" .) .Release.Namespace -}}
{{- $secret := printf "%s.store" (include "sortie.sharedName" .) -}}
{{- $_ := set $config "store" (dict "s3" (dict "bucket" "sortie" "region" "us-east-1" "endpoint" $endpoint "podSecret" $secret)) -}}
{{- end -}}
{{- mergeOverwrite $config .Values.config | toPrettyJson -}}
{{- end }}
