apiVersion: apps/v1
kind: Deployment
metadata:
  name: walpost
  labels:
    app.kubernetes.io/name: walpost
spec:
  # One pod holds the slot. The other waits for it, and counts as ready while it does.
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: walpost
  template:
    metadata:
      labels:
        app.kubernetes.io/name: walpost
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9464"
    spec:
      # Longer than delivery.shutdown_timeout.
      terminationGracePeriodSeconds: 35
      automountServiceAccountToken: false
      # They would add variables such as WALPOST_PORT, which look like settings.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile:
          type: RuntimeDefault
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: walpost
      containers:
        - name: walpost
          image: walpost
          args: [run]
          env:
            - name: WALPOST_HTTP_LISTEN
              value: 0.0.0.0:9464
          ports:
            - name: http
              containerPort: 9464
          # Stays 200 while a server is down: a restart would not help.
          livenessProbe:
            httpGet:
              path: /healthz
              port: http
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet:
              path: /readyz
              port: http
            periodSeconds: 5
            timeoutSeconds: 3
          # No CPU limit, since throttling would only prolong a backlog.
          resources:
            requests:
              cpu: 100m
              memory: 128Mi
            limits:
              memory: 256Mi
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - name: config
              mountPath: /etc/walpost
              readOnly: true
            - name: secrets
              mountPath: /run/secrets/walpost
              readOnly: true
      volumes:
        - name: config
          configMap:
            name: walpost
        - name: secrets
          secret:
            secretName: walpost
            defaultMode: 0440
