{{- if .Values.trial.enabled }}
{{- $name := include "draftgate.name" . }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "draftgate.metadata" (list $ "nats") | nindent 2 }}
data:
  nats.conf: |
    max_payload: 8MB
    jetstream {store_dir: "/data", sync_interval: always}
    {{- if .Values.trial.consumer }}
    # The account CONSUMER is that of deploy/nats.conf, which explains it.
    accounts {
      DRAFTGATE {
        jetstream: enabled
        users: [{user: services, password: $NATS_PASSWORD}]
        exports: [
          {service: "draftgate.commands.sent.*"}
          {service: "draftgate.commands.failed.*"}
          {service: "$JS.API.CONSUMER.INFO.DRAFTGATE_SENDS.*"}
          {service: "$JS.API.CONSUMER.MSG.NEXT.DRAFTGATE_SENDS.*", response_type: stream}
          {service: "$JS.ACK.DRAFTGATE_SENDS.>"}
        ]
      }
      CONSUMER {
        users: [{user: consumer, password: $NATS_CONSUMER_PASSWORD}]
        imports: [
          {{- range list "draftgate.commands.sent.*" "draftgate.commands.failed.*" "$JS.ACK.DRAFTGATE_SENDS.>" }}
          {service: {account: DRAFTGATE, subject: "{{ . }}"}}
          {{- end }}
          {{- range list "CONSUMER.INFO.DRAFTGATE_SENDS.*" "CONSUMER.MSG.NEXT.DRAFTGATE_SENDS.*" }}
          {service: {account: DRAFTGATE, subject: "$JS.API.{{ . }}"}, to: "DRAFTGATE.API.{{ . }}"}
          {{- end }}
        ]
      }
    }
    {{- else }}
    authorization {user: services, password: $NATS_PASSWORD}
    {{- end }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "draftgate.metadata" (list $ "nats") | nindent 2 }}
spec:
  clusterIP: None
  selector:
    {{- include "draftgate.selector" (list $ "nats") | nindent 4 }}
  ports:
    - {name: nats, port: 4222}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  {{- include "draftgate.metadata" (list $ "nats") | nindent 2 }}
spec:
  serviceName: {{ $name }}-nats
  selector:
    matchLabels:
      {{- include "draftgate.selector" (list $ "nats") | nindent 6 }}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .Values.trial.storageClass }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests: {storage: {{ quote .Values.trial.nats.storage }}}
  template:
    metadata:
      labels:
        {{- include "draftgate.selector" (list $ "nats") | nindent 8 }}
    spec:
      {{- include "draftgate.podSecurity" 65532 | nindent 6 }}
      {{- include "draftgate.pullSecrets" . | nindent 6 }}
      containers:
        - name: nats
          image: {{ quote .Values.trial.nats.image }}
          {{- include "draftgate.containerSecurity" . | nindent 10 }}
          resources:
            {{- toYaml .Values.trial.nats.resources | nindent 12 }}
          args: [--config, /etc/nats/nats.conf, --port, "4222", --http_port, "8222"]
          env:
            - name: NATS_PASSWORD
              valueFrom:
                secretKeyRef: {name: {{ $name }}-trial, key: nats-password}
            {{- if .Values.trial.consumer }}
            - name: NATS_CONSUMER_PASSWORD
              valueFrom:
                secretKeyRef: {name: {{ $name }}-trial, key: consumer-password}
            {{- end }}
          ports:
            - {name: nats, containerPort: 4222}
            - {name: monitor, containerPort: 8222}
          # Once its disk has been full, NATS stores nothing more until it is restarted.
          livenessProbe:
            httpGet: {path: /healthz, port: monitor}
          startupProbe:
            httpGet: {path: /healthz, port: monitor}
            periodSeconds: 5
            failureThreshold: 120
          readinessProbe:
            httpGet: {path: /healthz, port: monitor}
            periodSeconds: 5
          volumeMounts:
            - {name: config, mountPath: /etc/nats, readOnly: true}
            - {name: data, mountPath: /data}
      volumes:
        - name: config
          configMap: {name: {{ $name }}-nats}
{{- end }}
