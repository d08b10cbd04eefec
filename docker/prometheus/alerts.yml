# Give each relay, with its standbys, a scrape job whose name contains "walpost".
# docs/runbook.md has an entry for each alert.
groups:
  - name: walpost
    rules:
      - alert: WalpostDown
        expr: up{job=~".*walpost.*"} == 0 or absent(walpost_info)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: A relay is not running, and its slot retains WAL.
      - alert: WalpostOnlyStandbys
        expr: min by (job) (walpost_state{state="standby"}) == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Every relay is standing by, so something else holds the slot.
      - alert: WalpostHalted
        expr: walpost_state{state="halted"} == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: The relay is halted on an event that cannot be sent.
      - alert: WalpostNotReady
        expr: >-
          walpost_ready == 0
          unless ignoring (state) walpost_state{state=~"halted|paused"} == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The relay cannot get events through.
      - alert: WalpostPaused
        expr: walpost_state{state="paused"} == 1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: The relay is still paused, and its slot retains WAL.
      - alert: WalpostEventsLate
        expr: walpost_oldest_undelivered_age_seconds > 60
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: An event has waited for over a minute.
      - alert: WalpostSlotRetainsWal
        expr: walpost_slot_retained_bytes > 5 * 2^30
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The slot retains over 5 GiB of WAL.
      - alert: WalpostSlotNearInvalidation
        expr: >-
          predict_linear(walpost_slot_safe_wal_bytes[15m], 2 * 3600) < 0
          and walpost_slot_retained_bytes > walpost_slot_safe_wal_bytes / 4
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: At this rate, the slot is invalidated within two hours.
      - alert: WalpostQuarantine
        expr: walpost_quarantined_events > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Events are parked in quarantine.
      - alert: WalpostRowsWithoutReceipt
        expr: walpost_rows_without_receipt > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Nothing shows that some rows of the outbox were delivered.
      - alert: WalpostReceiptsRefused
        expr: walpost_receipts_refused == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The relay cannot store receipts.
