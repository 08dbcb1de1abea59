{{- define "sortie.natsConfig" -}}
{{- $name := printf "%s-nats" (include "sortie.name" .) -}}
{{- $password := include "sortie.secret" (list . "nats routes") -}}
server_name: $POD_NAME
listen: "0.0.0.0:4222"
http: "0.0.0.0:8222"
jetstream {
  store_dir: "/data"
  # Below the volume's size, so that a full store refuses writes before the disk does.
  max_file_store: {{ mul (int .Values.nats.storageGi) 850 }}MB
  sync_interval: always
}
{{- $subjects := list "sortie.submit.%s" "sortie.control.%s.*" "sortie.get.%s.*" "sortie.api.%s.*" }}
accounts {
  SORTIE {
    # The engine sees this limit, and refuses new work in good time. It counts each of a stream's replicas.
    jetstream { max_file: {{ mul (int .Values.nats.storageGi) 800 (min 3 (int .Values.nats.replicas)) }}MB }
    users: {{ prepend .Values.nats.users (dict "user" "sortie" "password" (include "sortie.secret" (list . "nats"))) | toRawJson }}
    exports: [
      {{- range $subjects }}
      { service: {{ printf . "*" | quote }}, account_token_position: 3 }
      {{- end }}
      { stream: "sortie.events.*.*", account_token_position: 3 }
    ]
  }
  {{- range $namespace, $users := .Values.nats.teams }}
  {{- if not (has $namespace $.Values.namespaces) }}{{ fail (printf "nats.teams has %s, which is not in namespaces" $namespace) }}{{ end }}
  {{ quote $namespace }}: {
    users: {{ toRawJson $users }}
    imports: [
      {{- range $subjects }}
      { service: { account: SORTIE, subject: {{ printf . $namespace | quote }} } }
      {{- end }}
      { stream: { account: SORTIE, subject: "sortie.events.{{ $namespace }}.*" } }
    ]
  }
  {{- end }}
}
{{- if gt (int .Values.nats.replicas) 1 }}
cluster {
  name: {{ quote $name }}
  listen: "0.0.0.0:6222"
  # Clients come back through the Service, or through a forwarded port.
  no_advertise: true
  authorization { user: "route", password: {{ quote $password }} }
  routes: [
    {{- range until (int .Values.nats.replicas) }}
    "nats://route:{{ $password }}@{{ $name }}-{{ . }}.{{ $name }}-routes.{{ $.Release.Namespace }}.svc:6222"
    {{- end }}
  ]
}
{{- end }}
{{ end }}

{{- if include "sortie.hasNats" . }}
{{- $part := list . "nats" }}
{{- $name := printf "%s-nats" (include "sortie.name" .) }}
apiVersion: v1
kind: Secret
metadata: {{- include "sortie.metadata" $part | nindent 2 }}
data:
  nats.conf: {{ include "sortie.natsConfig" . | b64enc | quote }}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {{- include "sortie.metadata" $part | nindent 2 }}
spec:
  replicas: {{ int .Values.nats.replicas }}
  serviceName: {{ $name }}-routes
  # None is ready until a majority has started.
  podManagementPolicy: Parallel
  selector:
    matchLabels: {{- include "sortie.selector" $part | nindent 6 }}
  template:
    metadata:
      labels: {{- include "sortie.selector" $part | nindent 8 }}
      annotations:
        checksum/settings: {{ include "sortie.natsConfig" . | sha256sum | quote }}
    spec:
      {{- include "sortie.podSpec" $part | nindent 6 }}
      automountServiceAccountToken: false
      containers:
        - name: nats
          image: {{ quote .Values.nats.image }}
          args: [--config, /etc/nats/nats.conf]
          env:
            - { name: POD_NAME, valueFrom: { fieldRef: { fieldPath: metadata.name } } }
          ports:
            - { name: client, containerPort: 4222 }
            - { name: routes, containerPort: 6222 }
            - { name: monitor, containerPort: 8222 }
          # It passes once every stream has caught up, which holds a rolling update back until then.
          startupProbe: { httpGet: { path: /healthz, port: monitor }, periodSeconds: 5, timeoutSeconds: 5, failureThreshold: 360 }
          readinessProbe: { httpGet: { path: "/healthz?js-server-only=true", port: monitor }, timeoutSeconds: 5 }
          livenessProbe: { httpGet: { path: "/healthz?js-enabled-only=true", port: monitor }, timeoutSeconds: 10, failureThreshold: 6 }
          resources: {{ toJson .Values.nats.resources }}
          securityContext: {{ include "sortie.containerSecurity" . }}
          volumeMounts:
            - { name: config, mountPath: /etc/nats, readOnly: true }
            - { name: data, mountPath: /data }
      volumes:
        - { name: config, secret: { secretName: {{ $name }} } }
  volumeClaimTemplates:
    - {{ include "sortie.claim" .Values.nats | indent 6 | trim }}
---
apiVersion: v1
kind: Service
metadata: {{- include "sortie.metadata" $part | nindent 2 }}
spec:
  selector: {{- include "sortie.selector" $part | nindent 4 }}
  ports:
    - { name: client, port: 4222, targetPort: client, appProtocol: tcp }
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}-routes
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "sortie.labels" $part | nindent 4 }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {{- include "sortie.selector" $part | nindent 4 }}
  ports:
    - { name: routes, port: 6222, targetPort: routes, appProtocol: tcp }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "sortie.metadata" $part | nindent 2 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {{- include "sortie.selector" $part | nindent 6 }}
{{- if .Values.networkPolicy }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "sortie.metadata" $part | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "sortie.selector" $part | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{ port: 4222 }]
    - ports: [{ port: 6222 }]
      from:
        - podSelector:
            matchLabels: {{- include "sortie.selector" $part | nindent 14 }}
{{- end }}
{{- end }}
