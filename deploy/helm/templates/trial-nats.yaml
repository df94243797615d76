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
    authorization {user: services, password: $NATS_PASSWORD}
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
          ports:
            - {name: nats, containerPort: 4222}
            - {name: monitor, containerPort: 8222}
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
