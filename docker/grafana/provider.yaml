# For the compose stack.
apiVersion: 1
providers:
  - name: walpost
    type: file
    options:
      path: /etc/grafana/walpost
