# Start from the file that `walpost init` wrote, and keep its name.
name: app.walpost
postgres:
  url: postgresql://walpost@postgres:5432/app
  # Read at each connect, so the Secret can change without a restart.
  password: ${file:/run/secrets/walpost/postgres-password}
kafka:
  brokers: [kafka:9092]
log:
  format: json
