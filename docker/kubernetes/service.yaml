# Lets Prometheus find each pod. An unready pod's metrics are the ones most needed.
apiVersion: v1
kind: Service
metadata:
  name: walpost
  labels:
    app.kubernetes.io/name: walpost
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    app.kubernetes.io/name: walpost
  ports:
    - name: http
      port: 9464
      targetPort: http
