# promtool test rules: each alert fires on its fault, and none on a healthy deployment.
rule_files: [../../deploy/prometheus/rules.yml]
tests:
  - interval: 1m
    input_series:
      - {series: 'ferrule_ready{program="vulnd"}', values: 0x20}
    promql_expr_test:
      - expr: count(ALERTS{alertname="FerruleServiceNotReady",alertstate="firing",program="vulnd"})
        eval_time: 18m
        exp_samples: [{value: 1}]
  - interval: 1m
    input_series:
      - {series: 'ferrule_ready{program="malxd"}', values: 1 stale}
    promql_expr_test:
      - expr: count(ALERTS{alertname="FerruleServiceGone",alertstate="firing",program="malxd"})
        eval_time: 18m
        exp_samples: [{value: 1}]
  - interval: 1m
    input_series:
      - {series: 'ferrule_ready{program="keyd"}', values: 0x20}
    promql_expr_test:
      - expr: count(ALERTS{alertname="FerruleKeydDown",alertstate="firing"})
        eval_time: 18m
        exp_samples: [{value: 1}]
  - interval: 1m
    input_series:
      - {series: 'ferrule_keyd_deferrals_total', values: 0+50x20}
    promql_expr_test:
      - expr: count(ALERTS{alertname="FerruleJoinsDeferred",alertstate="firing"})
        eval_time: 18m
        exp_samples: [{value: 1}]
  - interval: 1m
    input_series:
      - {series: 'ferrule_keyd_denials_total', values: 0+5x20}
    promql_expr_test:
      - expr: count(ALERTS{alertname="FerruleJoinsDenied",alertstate="firing"})
        eval_time: 18m
        exp_samples: [{value: 1}]
  - interval: 1m
    input_series:
      - {series: 'ferrule_bridge_connected{broker="main"}', values: 0x20}
    promql_expr_test:
      - expr: count(ALERTS{alertname="FerruleBrokerLost",alertstate="firing",broker="main"})
        eval_time: 18m
        exp_samples: [{value: 1}]
  - interval: 1m
    input_series:
      - {series: 'ferrule_spool_waiting_bytes{spool="main"}', values: 5000000x20}
    promql_expr_test:
      - expr: count(ALERTS{alertname="FerruleSpoolBacklog",alertstate="firing",spool="main"})
        eval_time: 18m
        exp_samples: [{value: 1}]
  - interval: 1m
    input_series:
      - {series: 'ferrule_spool_damaged_bytes_total{spool="main"}', values: 0x20}
      - {series: 'ferrule_spool_dropped_total{spool="main"}', values: 0+1x20}
    promql_expr_test:
      - expr: count(ALERTS{alertname="FerruleSpoolLoss",alertstate="firing",spool="main"})
        eval_time: 18m
        exp_samples: [{value: 1}]
  - interval: 1m
    input_series:
      - {series: 'ferrule_anomalyd_missed_total', values: 0+20x20}
    promql_expr_test:
      - expr: count(ALERTS{alertname="FerruleFramesLost",alertstate="firing"})
        eval_time: 18m
        exp_samples: [{value: 1}]
  - interval: 1m
    input_series:
      - {series: 'ferrule_anomalyd_backlog_batches', values: 5000x20}
    promql_expr_test:
      - expr: count(ALERTS{alertname="FerruleDetectorBehind",alertstate="firing"})
        eval_time: 18m
        exp_samples: [{value: 1}]
  - interval: 1m
    input_series:
      - {series: 'ferrule_anomalyd_readings_over_limit', values: 0+9x20}
    promql_expr_test:
      - expr: count(ALERTS{alertname="FerruleSeriesLimit",alertstate="firing"})
        eval_time: 18m
        exp_samples: [{value: 1}]
  - interval: 1m
    input_series:
      - {series: 'ferrule_anomalyd_traffic_watching', values: 0x20}
    promql_expr_test:
      - expr: count(ALERTS{alertname="FerruleTrafficUnwatched",alertstate="firing"})
        eval_time: 18m
        exp_samples: [{value: 1}]
  - interval: 1m
    input_series:
      - {series: 'ferrule_anomalyd_refused_total{reason="forged"}', values: 0+1x20}
    promql_expr_test:
      - expr: count(ALERTS{alertname="FerruleForgedFrames",alertstate="firing",reason="forged"})
        eval_time: 18m
        exp_samples: [{value: 1}]
  - interval: 1m
    input_series:
      - {series: 'ferrule_anomalyd_traffic_incidents_total{kind="flood"}', values: 0+1x20}
    promql_expr_test:
      - expr: count(ALERTS{alertname="FerruleTrafficIncident",alertstate="firing",kind="flood"})
        eval_time: 18m
        exp_samples: [{value: 1}]
  - interval: 1m
    input_series:
      - {series: 'ferrule_jobs_queued{program="vulnd"}', values: 90x20}
    promql_expr_test:
      - expr: count(ALERTS{alertname="FerruleJobsBacklog",alertstate="firing",program="vulnd"})
        eval_time: 18m
        exp_samples: [{value: 1}]
  - interval: 1m
    input_series:
      - {series: 'ferrule_jobs_total{kind="malware",outcome="retried"}', values: 0+1x20}
    promql_expr_test:
      - expr: count(ALERTS{alertname="FerruleJobsCrashing",alertstate="firing",kind="malware"})
        eval_time: 18m
        exp_samples: [{value: 1}]
  - interval: 1m
    input_series:
      - {series: 'ferrule_ready{program="vulnd"}', values: 1x20}
      - {series: 'ferrule_ready{program="malxd"}', values: 1x20}
      - {series: 'ferrule_ready{program="keyd"}', values: 1x20}
      - {series: 'ferrule_keyd_deferrals_total', values: 7x20}
      - {series: 'ferrule_keyd_denials_total', values: 7x20}
      - {series: 'ferrule_bridge_connected{broker="main"}', values: 1x20}
      - {series: 'ferrule_spool_waiting_bytes{spool="main"}', values: 7x20}
      - {series: 'ferrule_spool_damaged_bytes_total{spool="main"}', values: 7x20}
      - {series: 'ferrule_spool_dropped_total{spool="main"}', values: 7x20}
      - {series: 'ferrule_anomalyd_missed_total', values: 7x20}
      - {series: 'ferrule_anomalyd_backlog_batches', values: 7x20}
      - {series: 'ferrule_anomalyd_readings_over_limit', values: 7x20}
      - {series: 'ferrule_anomalyd_traffic_watching', values: 1x20}
      - {series: 'ferrule_anomalyd_refused_total{reason="forged"}', values: 7x20}
      - {series: 'ferrule_anomalyd_traffic_incidents_total{kind="flood"}', values: 7x20}
      - {series: 'ferrule_jobs_queued{program="vulnd"}', values: 7x20}
      - {series: 'ferrule_jobs_total{kind="malware",outcome="retried"}', values: 7x20}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 18m, exp_samples: []}
