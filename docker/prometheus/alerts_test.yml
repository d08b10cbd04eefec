# promtool test rules alerts_test.yml. Each case lists every alert that fires.
rule_files: [alerts.yml]
tests:
  - name: a healthy relay and its standby
    interval: 1m
    input_series:
      - {series: 'walpost_info{job="walpost", instance="a"}', values: '1x60'}
      - {series: 'up{job="walpost", instance="a"}', values: '1x60'}
      - {series: 'walpost_ready{job="walpost", instance="a"}', values: '1 0 1x60'}
      - {series: 'walpost_state{job="walpost", instance="a", state="standby"}', values: '0x60'}
      - {series: 'walpost_state{job="walpost", instance="b", state="standby"}', values: '1x60'}
      - {series: 'walpost_oldest_undelivered_age_seconds{job="walpost", instance="a"}', values: '0 90 0x60'}
      - {series: 'walpost_slot_retained_bytes{job="walpost", instance="a"}', values: '1e8x60'}
      - {series: 'walpost_slot_safe_wal_bytes{job="walpost", instance="a"}', values: '5e10x60'}
      - {series: 'walpost_quarantined_events{job="walpost", instance="a"}', values: '0x60'}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 2m
        exp_samples: []
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 40m
        exp_samples: []
  - name: the process is gone
    interval: 1m
    input_series:
      - {series: 'walpost_info{job="walpost", instance="a"}', values: '1x60'}
      - {series: 'up{job="walpost", instance="a"}', values: '1 1 0x10'}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 3m
        exp_samples: []
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 5m
        exp_samples:
          - {labels: '{alertname="WalpostDown"}', value: 1}
  - name: nothing is scraped
    interval: 1m
    input_series:
      - {series: 'up{job="walpost", instance="a"}', values: '1x10'}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 5m
        exp_samples:
          - {labels: '{alertname="WalpostDown"}', value: 1}
  - name: something else holds the slot
    interval: 1m
    input_series:
      - {series: 'walpost_info{job="walpost", instance="a"}', values: '1x60'}
      - {series: 'walpost_state{job="walpost", instance="a", state="standby"}', values: '1x10'}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 5m
        exp_samples:
          - {labels: '{alertname="WalpostOnlyStandbys"}', value: 1}
  - name: a halt pages once
    interval: 1m
    input_series:
      - {series: 'walpost_info{job="walpost", instance="a"}', values: '1x60'}
      - {series: 'walpost_state{job="walpost", instance="a", state="halted"}', values: '1x10'}
      - {series: 'walpost_state{job="walpost", instance="a", state="paused"}', values: '0x10'}
      - {series: 'walpost_ready{job="walpost", instance="a"}', values: '0x10'}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 5m
        exp_samples:
          - {labels: '{alertname="WalpostHalted"}', value: 1}
  - name: an outage
    interval: 1m
    input_series:
      - {series: 'walpost_info{job="walpost", instance="a"}', values: '1x60'}
      - {series: 'walpost_state{job="walpost", instance="a", state="halted"}', values: '0x10'}
      - {series: 'walpost_ready{job="walpost", instance="a"}', values: '0x10'}
      - {series: 'walpost_oldest_undelivered_age_seconds{job="walpost", instance="a"}', values: '0+60x10'}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 3m
        exp_samples:
          - {labels: '{alertname="WalpostNotReady"}', value: 1}
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 9m
        exp_samples:
          - {labels: '{alertname="WalpostNotReady"}', value: 1}
          - {labels: '{alertname="WalpostEventsLate"}', value: 1}
  - name: a forgotten pause
    interval: 1m
    input_series:
      - {series: 'walpost_info{job="walpost", instance="a"}', values: '1x60'}
      - {series: 'walpost_state{job="walpost", instance="a", state="paused"}', values: '1x60'}
      - {series: 'walpost_ready{job="walpost", instance="a"}', values: '0x60'}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples: []
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 40m
        exp_samples:
          - {labels: '{alertname="WalpostPaused"}', value: 1}
  - name: the slot fills
    interval: 1m
    input_series:
      - {series: 'walpost_info{job="walpost", instance="a"}', values: '1x60'}
      - {series: 'walpost_slot_retained_bytes{job="walpost", instance="a"}', values: '0+500000000x60'}
      - {series: 'walpost_slot_safe_wal_bytes{job="walpost", instance="a"}', values: '50000000000-500000000x60'}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 15m
        exp_samples: []
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 40m
        exp_samples:
          - {labels: '{alertname="WalpostSlotRetainsWal"}', value: 1}
          - {labels: '{alertname="WalpostSlotNearInvalidation"}', value: 1}
  - name: an event is parked
    interval: 1m
    input_series:
      - {series: 'walpost_info{job="walpost", instance="a"}', values: '1x60'}
      - {series: 'walpost_quarantined_events{job="walpost", instance="a"}', values: '0 3x10'}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 9m
        exp_samples:
          - {labels: '{alertname="WalpostQuarantine"}', value: 1}
  - name: receipts are refused, and then rows lack them
    interval: 1m
    input_series:
      - {series: 'walpost_info{job="walpost", instance="a"}', values: '1x60'}
      - {series: 'walpost_receipts_refused{job="walpost", instance="a"}', values: '1x20 0x20'}
      - {series: 'walpost_rows_without_receipt{job="walpost", instance="a"}', values: '0x20 7x20'}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 18m
        exp_samples:
          - {labels: '{alertname="WalpostReceiptsRefused"}', value: 1}
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="WalpostRowsWithoutReceipt"}', value: 1}
