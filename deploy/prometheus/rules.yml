groups:
  - name: ferrule
    rules:
      - alert: FerruleServiceNotReady
        expr: min by (program) (ferrule_ready) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A replica of {{ $labels.program }} is not ready.
          action: Run `ferrule status` for the reason, and `ferrule doctor` for the fix.
      - alert: FerruleServiceGone
        expr: max by (program) (max_over_time(ferrule_ready[1d])) unless max by (program) (ferrule_ready)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No replica of {{ $labels.program }} answers Prometheus.
          action: Start it, and read its log for why it ended. If it was removed on purpose, this clears in a day.
      - alert: FerruleKeydDown
        expr: absent(ferrule_ready{program="keyd"} == 1)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No keyd is ready, so nobody can join or be revoked.
          action: Check NATS, then keyd's log. Devices work on the keys they hold; slotted groups stop when their lease runs out.
      - alert: FerruleJoinsDeferred
        expr: sum(rate(ferrule_keyd_deferrals_total[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: keyd has been putting joins off for ten minutes.
          action: Look for a device that reconnects in a loop, or add a replica of keyd.
      - alert: FerruleJoinsDenied
        expr: sum(increase(ferrule_keyd_denials_total[10m])) > 20
        labels: {severity: warning}
        annotations:
          summary: keyd has denied over 20 requests in ten minutes.
          action: Run `ferrule audit list --last 20`. A revoked device that still asks should be found and removed.
      - alert: FerruleBrokerLost
        expr: min by (broker) (ferrule_bridge_connected) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The bridge has lost the broker {{ $labels.broker }}.
          action: Check the broker, and the bridge's login and certificate authority for it. Messages wait in the broker's queue meanwhile.
      - alert: FerruleSpoolBacklog
        expr: min_over_time(ferrule_spool_waiting_bytes[5m]) > 1024 * 1024
        labels: {severity: warning}
        annotations:
          summary: The spool {{ $labels.spool }} is not draining.
          action: Check NATS and its disk. When the spool is full the relay stops taking messages.
      - alert: FerruleSpoolLoss
        expr: increase(ferrule_spool_damaged_bytes_total[1h]) > 0 or increase(ferrule_spool_dropped_total[1h]) > 0
        labels: {severity: critical}
        annotations:
          summary: The spool {{ $labels.spool }} has lost messages.
          action: Read the relay's log. Damage points to its disk; a drop to an adaptor that lacks a right.
      - alert: FerruleFramesLost
        expr: sum(increase(ferrule_anomalyd_missed_total[15m])) > 100
        labels: {severity: warning}
        annotations:
          summary: Over 100 frames did not arrive in 15 minutes.
          action: Run `ferrule doctor --probe` to test the broker's queue, and check that devices publish at QoS 1.
      - alert: FerruleDetectorBehind
        expr: sum(ferrule_anomalyd_backlog_batches) > 1000
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: anomalyd is falling behind the telemetry.
          action: Add replicas, up to one for each partition.
      - alert: FerruleSeriesLimit
        expr: sum(delta(ferrule_anomalyd_readings_over_limit[15m])) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: anomalyd is turning new series away.
          action: Look for a device that invents topics; otherwise raise max_series.
      - alert: FerruleTrafficUnwatched
        expr: sum(ferrule_anomalyd_traffic_watching) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: No replica of anomalyd is watching for floods and covert channels.
          action: Read anomalyd's log, and check that traffic.enabled is true.
      - alert: FerruleForgedFrames
        expr: sum by (reason) (increase(ferrule_anomalyd_refused_total{reason=~"forged|bad_signature|revoked_sender"}[10m])) > 0
        labels: {severity: critical}
        annotations:
          summary: Frames are being refused as {{ $labels.reason }}.
          action: Run `ferrule alerts` for the topics, and find who publishes there in the broker's log.
      - alert: FerruleTrafficIncident
        expr: sum by (kind) (increase(ferrule_anomalyd_traffic_incidents_total[10m])) > 0
        labels: {severity: critical}
        annotations:
          summary: anomalyd has opened an incident of the kind {{ $labels.kind }}.
          action: Run `ferrule alerts --open` for its topics and senders, and `ferrule member revoke` on a sender that is compromised.
      - alert: FerruleJobsBacklog
        expr: max by (program) (min_over_time(ferrule_jobs_queued[15m])) > 50
        labels: {severity: warning}
        annotations:
          summary: Jobs are piling up at {{ $labels.program }}.
          action: Add replicas, or raise jobs.workers.
      - alert: FerruleJobsCrashing
        expr: sum by (kind) (increase(ferrule_jobs_total{outcome="retried"}[30m])) > 2
        labels: {severity: warning}
        annotations:
          summary: Jobs of the kind {{ $labels.kind }} are being tried again.
          action: The log names each job and the cause. Raise jobs.memory_megabytes, or treat the file as hostile.
