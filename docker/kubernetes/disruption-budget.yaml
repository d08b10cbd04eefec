apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: walpost
  labels:
    app.kubernetes.io/name: walpost
spec:
  maxUnavailable: 1
  # A Kafka outage makes both pods unready, which must not block the draining of a node.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: walpost
