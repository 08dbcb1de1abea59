{{- $part := list . "engine" }}
{{- $name := include "sortie.name" . }}
{{- $external := .Values.nats.external }}
{{- $files := dict "CREDS" $external.credsKey "CA" $external.caKey "CERT" $external.certKey "KEY" $external.keyKey }}
{{- $hasKeys := values $files | concat (list $external.urlKey) | compact }}
{{- if and $hasKeys (not $external.secret) }}{{ fail "set nats.external.secret to the Secret that has those keys" }}{{ end }}
apiVersion: v1
kind: ConfigMap
metadata: {{- include "sortie.metadata" $part | nindent 2 }}
data:
  config.json: {{ include "sortie.config" . | quote }}
---
apiVersion: v1
kind: Secret
metadata: {{- include "sortie.metadata" $part | nindent 2 }}
data:
  seed: {{ include "sortie.seed" . | b64enc | quote }}
  httpToken: {{ include "sortie.secret" (list . "http") | b64enc | quote }}
  {{- if include "sortie.hasNats" . }}
  {{- $password := include "sortie.secret" (list . "nats") }}
  natsPassword: {{ b64enc $password | quote }}
  natsUrl: {{ printf "nats://sortie:%s@%s-nats.%s.svc:4222" $password $name .Release.Namespace | b64enc | quote }}
  {{- else if not $external.urlKey }}
  natsUrl: {{ b64enc $external.url | quote }}
  {{- end }}
  {{- if include "sortie.hasStore" . }}
  storeKey: {{ include "sortie.secret" (list . "store engine") | b64enc | quote }}
  {{- end }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "sortie.metadata" $part | nindent 2 }}
spec:
  replicas: {{ int .Values.engine.replicas }}
  strategy:
    rollingUpdate: { maxUnavailable: 0, maxSurge: 1 }
  selector:
    matchLabels: {{- include "sortie.selector" $part | nindent 6 }}
  template:
    metadata:
      labels: {{- include "sortie.labels" $part | nindent 8 }}
      annotations:
        checksum/settings: {{ print (include "sortie.config" .) (include "sortie.seed" .) $external.url | sha256sum | quote }}
        {{- with .Values.engine.podAnnotations }}{{ toYaml . | nindent 8 }}{{ end }}
    spec:
      {{- include "sortie.podSpec" $part | nindent 6 }}
      serviceAccountName: {{ $name }}
      containers:
        - name: engine
          image: {{ include "sortie.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args: [serve, --backend, kubernetes, --config, /etc/sortie/config.json, --host, 0.0.0.0, --port, "8080"]
          env:
            - name: SORTIE_HTTP_TOKEN
              valueFrom: { secretKeyRef: { name: {{ $name }}, key: httpToken } }
            {{- $service := printf "%s.%s" $name .Release.Namespace }}
            {{- $hosts := list $name $service (printf "%s.svc" $service) (printf "%s.svc.cluster.local" $service) }}
            - { name: SORTIE_HTTP_HOSTS, value: {{ concat $hosts .Values.engine.hosts | join "," | quote }} }
            - name: SORTIE_NATS_URL
              {{- if $external.urlKey }}
              valueFrom: { secretKeyRef: { name: {{ quote $external.secret }}, key: {{ quote $external.urlKey }} } }
              {{- else }}
              valueFrom: { secretKeyRef: { name: {{ $name }}, key: natsUrl } }
              {{- end }}
            {{- range $variable, $key := $files }}
            {{- if $key }}
            - { name: SORTIE_NATS_{{ $variable }}, value: {{ printf "/etc/nats/%s" $key | quote }} }
            {{- end }}
            {{- end }}
            {{- if include "sortie.hasStore" . }}
            - { name: AWS_ACCESS_KEY_ID, value: engine }
            - name: AWS_SECRET_ACCESS_KEY
              valueFrom: { secretKeyRef: { name: {{ $name }}, key: storeKey } }
            {{- end }}
            {{- with .Values.engine.env }}{{ toYaml . | nindent 12 }}{{ end }}
          envFrom: {{ toJson .Values.engine.envFrom }}
          ports:
            - { name: http, containerPort: 8080 }
          startupProbe: { httpGet: { path: /healthz, port: http }, periodSeconds: 2, failureThreshold: 90 }
          # A leader that is replaying long logs may be slow to answer, and a restart would only repeat that.
          livenessProbe: { httpGet: { path: /healthz, port: http }, timeoutSeconds: 10, failureThreshold: 6 }
          readinessProbe: { httpGet: { path: /readyz, port: http }, timeoutSeconds: 5, periodSeconds: 5 }
          resources: {{ toJson .Values.engine.resources }}
          securityContext: {{ include "sortie.containerSecurity" . }}
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - { name: config, mountPath: /etc/sortie, readOnly: true }
            - { name: tmp, mountPath: /tmp }
            {{- if $external.secret }}
            - { name: nats, mountPath: /etc/nats, readOnly: true }
            {{- end }}
            {{- with .Values.engine.volumeMounts }}{{ toYaml . | nindent 12 }}{{ end }}
      volumes:
        - { name: config, configMap: { name: {{ $name }} } }
        - { name: tmp, emptyDir: {} }
        {{- if $external.secret }}
        - { name: nats, secret: { secretName: {{ quote $external.secret }} } }
        {{- end }}
        {{- with .Values.engine.volumes }}{{ toYaml . | nindent 8 }}{{ end }}
---
apiVersion: v1
kind: Service
metadata: {{- include "sortie.metadata" $part | nindent 2 }}
spec:
  selector: {{- include "sortie.selector" $part | nindent 4 }}
  ports:
    - { name: http, port: 8080, targetPort: http }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "sortie.metadata" $part | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "sortie.selector" $part | nindent 6 }}
