{{- define "sortie.storeIdentities" -}}
{{- $all := list -}}
{{- range list "engine" "tasks" -}}
{{- $key := dict "accessKey" . "secretKey" (include "sortie.secret" (list $ (printf "store %s" .))) -}}
{{- $all = append $all (dict "name" . "credentials" (list $key) "actions" (list "Read:sortie" "Write:sortie" "List:sortie")) -}}
{{- end -}}
{{- dict "identities" $all | toJson -}}
{{- end }}

{{- if include "sortie.hasStore" . }}
{{- /* SeaweedFS can limit a key to a prefix, but 4.18 does not hold to that limit, so no such promise is made. */}}
{{- if and (gt (len (uniq .Values.namespaces)) 1) (not .Values.store.shared) }}
{{- fail "the bundled store cannot keep namespaces from each other's data; set store.shared=true if they trust each other, or name a bucket in config.store" }}
{{- end }}
{{- $part := list . "store" }}
{{- $name := printf "%s-store" (include "sortie.name" .) }}
apiVersion: v1
kind: Secret
metadata: {{- include "sortie.metadata" $part | nindent 2 }}
data:
  identities.json: {{ include "sortie.storeIdentities" . | b64enc | quote }}
  signingKey: {{ include "sortie.secret" (list . "store signing") | b64enc | quote }}
{{- range uniq .Values.namespaces }}
---
apiVersion: v1
kind: Secret
metadata:
  name: {{ include "sortie.sharedName" $ }}.store
  namespace: {{ quote . }}
  labels: {{- include "sortie.labels" $part | nindent 4 }}
data:
  AWS_ACCESS_KEY_ID: {{ b64enc "tasks" | quote }}
  AWS_SECRET_ACCESS_KEY: {{ include "sortie.secret" (list $ "store tasks") | b64enc | quote }}
{{- end }}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {{- include "sortie.metadata" $part | nindent 2 }}
spec:
  replicas: 1
  serviceName: {{ $name }}
  selector:
    matchLabels: {{- include "sortie.selector" $part | nindent 6 }}
  template:
    metadata:
      labels: {{- include "sortie.selector" $part | nindent 8 }}
      annotations:
        checksum/settings: {{ include "sortie.storeIdentities" . | sha256sum | quote }}
    spec:
      {{- include "sortie.podSpec" $part | nindent 6 }}
      automountServiceAccountToken: false
      containers:
        - name: store
          image: {{ quote .Values.store.image }}
          command: [weed, -logtostderr, server]
          args:
            - -dir=/data
            # Its inner parts ask for no credentials, so they listen on loopback.
            - -ip=127.0.0.1
            - -master.telemetry=false
            - -master.volumeSizeLimitMB=256
            - -volume.max=0
            - -volume.preStopSeconds=0
            - -s3
            - -s3.ip.bind=0.0.0.0
            - -s3.config=/etc/store/identities.json
            - -s3.iam=false
            - -s3.port.iceberg=0
          workingDir: /data
          env:
            # Guards the gRPC port that opens beside the S3 one.
            - name: WEED_JWT_FILER_SIGNING_KEY
              valueFrom: { secretKeyRef: { name: {{ $name }}, key: signingKey } }
          lifecycle:
            postStart:
              exec:
                command:
                  - sh
                  - -c
                  - |
                    ask() { echo "$1" | timeout 20 weed shell -master=127.0.0.1:9333; }
                    for try in $(seq 60); do
                      ask "fs.configure -locationPrefix=/buckets/sortie/ -fsync -apply" | grep -q '"fsync": *true' &&
                        ask "s3.bucket.list" | grep -qw sortie && exit 0
                      ask "fs.mkdir /buckets/sortie"
                      sleep 1
                    done
                    exit 1
          ports:
            - { name: s3, containerPort: 8333 }
          readinessProbe: { httpGet: { path: /healthz, port: s3 }, timeoutSeconds: 5 }
          livenessProbe: { httpGet: { path: /healthz, port: s3 }, timeoutSeconds: 10, failureThreshold: 12 }
          resources: {{ toJson .Values.store.resources }}
          securityContext: {{ include "sortie.containerSecurity" . }}
          volumeMounts:
            - { name: config, mountPath: /etc/store, readOnly: true }
            - { name: data, mountPath: /data }
            - { name: tmp, mountPath: /tmp }
      volumes:
        - { name: config, secret: { secretName: {{ $name }} } }
        - { name: tmp, emptyDir: {} }
  volumeClaimTemplates:
    - {{ include "sortie.claim" .Values.store | indent 6 | trim }}
---
apiVersion: v1
kind: Service
metadata: {{- include "sortie.metadata" $part | nindent 2 }}
spec:
  selector: {{- include "sortie.selector" $part | nindent 4 }}
  ports:
    - { name: s3, port: 8333, targetPort: s3 }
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
    - ports: [{ port: 8333 }]
{{- end }}
{{- end }}
