{{- if .Values.trial.enabled }}
{{- $name := include "draftgate.name" . }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "draftgate.metadata" (list $ "postgres") | nindent 2 }}
data:
  postgres.conf: |
    {{- .Files.Get "files/postgres.conf" | nindent 4 }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "draftgate.metadata" (list $ "postgres") | nindent 2 }}
spec:
  clusterIP: None
  selector:
    {{- include "draftgate.selector" (list $ "postgres") | nindent 4 }}
  ports:
    - {name: postgres, port: 5432}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  {{- include "draftgate.metadata" (list $ "postgres") | nindent 2 }}
spec:
  serviceName: {{ $name }}-postgres
  selector:
    matchLabels:
      {{- include "draftgate.selector" (list $ "postgres") | nindent 6 }}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .Values.trial.storageClass }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests: {storage: {{ quote .Values.trial.postgres.storage }}}
  template:
    metadata:
      labels:
        {{- include "draftgate.selector" (list $ "postgres") | nindent 8 }}
    spec:
      {{- include "draftgate.podSecurity" 999 | nindent 6 }}
      {{- include "draftgate.pullSecrets" . | nindent 6 }}
      containers:
        - name: postgres
          image: {{ quote .Values.trial.postgres.image }}
          {{- include "draftgate.containerSecurity" . | nindent 10 }}
          resources:
            {{- toYaml .Values.trial.postgres.resources | nindent 12 }}
          # A trial's volume is too small for the WAL that the file allows.
          args: [-c, config_file=/etc/postgresql/postgres.conf, -c, "listen_addresses=*", -c, max_wal_size=1GB]
          env:
            - {name: POSTGRES_USER, value: draftgate}
            - name: POSTGRES_PASSWORD
              valueFrom:
                secretKeyRef: {name: {{ $name }}-trial, key: postgres-password}
          ports:
            - {name: postgres, containerPort: 5432}
          readinessProbe:
            exec:
              command: [pg_isready, --host, 127.0.0.1, --port, "5432", --username, draftgate]
            periodSeconds: 5
            timeoutSeconds: 5
          volumeMounts:
            - {name: data, mountPath: /var/lib/postgresql}
            - {name: config, mountPath: /etc/postgresql, readOnly: true}
            - {name: socket, mountPath: /var/run/postgresql}
            - {name: scratch, mountPath: /tmp}
      volumes:
        - name: config
          configMap: {name: {{ $name }}-postgres}
        - {name: socket, emptyDir: {}}
        - {name: scratch, emptyDir: {}}
{{- end }}
