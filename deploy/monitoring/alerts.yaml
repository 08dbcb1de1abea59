# Prometheus rules. Each installation needs a `job` of its own.
groups:
  - name: sortie
    rules:
      - alert: SortieNoLeader
        expr: sum by (job) (sortie_leader) < 1 or absent(sortie_leader)
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: No engine leads, so no work moves.
          description: Run `sortie doctor`, and read the engines' logs.
      - alert: SortieNatsUnreachable
        expr: max by (job) (sortie_nats_up) == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: No engine reaches JetStream.
          description: Bring back a majority of the NATS servers. Running pods go on, and keep their results.
      - alert: SortieStoreFull
        expr: max by (job) (sortie_nats_full) == 1
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: NATS is nearly full, and new work is refused.
          description: Give NATS more storage, shorten `retention`, or `sortie delete` large runs.
      - alert: SortieStoreFilling
        expr: max by (job) (sortie_nats_storage_bytes / sortie_nats_storage_limit_bytes) > 0.7
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: NATS has used {{ $value | humanizePercentage }} of its limit.
          description: Give NATS more storage, or shorten `retention`. New work is refused at 85%.
      - alert: SortieNatsReplicaDown
        expr: min by (job) (sortie_nats_replicas{state="current"}) < max by (job) (sortie_nats_replicas{state="wanted"})
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: A replica of the log is offline or far behind.
          description: Bring that NATS server back before another fails.
      - alert: SortieLeaderFlapping
        expr: sum by (job) (increase(sortie_leader_terms_total[15m])) > 3
        for: 1m
        labels: { severity: warning }
        annotations:
          summary: The lead keeps changing hands.
          description: Look for slow commits, and for an engine that is short of CPU.
      - alert: SortieInboxStuck
        expr: max by (job) (sortie_queue_age_seconds{queue="inbox"}) > 120
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: A submission or a command has waited for {{ $value | humanizeDuration }}.
          description: Read the leader's log for messages that cannot be applied.
      - alert: SortieWatchStale
        expr: max by (job) (sortie_watch_age_seconds) > 180
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: A watch on the cluster has been silent for {{ $value | humanizeDuration }}.
          description: Check the API server, and the engine's permissions with `sortie doctor`.
      - alert: SortieCommitsSlow
        expr: histogram_quantile(0.99, sum by (job, le) (rate(sortie_commit_seconds_bucket[5m]))) > 0.5
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: Commits to the log are slow.
          description: Check the NATS servers' disks and the network between them.
      - alert: SortieApiFailing
        expr: sum by (job) (rate(sortie_api_errors_total{kind!="refused"}[5m])) / sum by (job) (rate(sortie_api_seconds_count[5m])) > 0.1
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: Many calls to the API server fail or are throttled.
          description: Check the API server, its admission webhooks and its flow control.
      - alert: SortieRunsParked
        expr: max by (job) (sortie_live_runs{phase="Parked"}) > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: Some runs are parked, with their pods untouched.
          description: Find them with `sortie list -A`. `sortie why` gives the reason.
      - alert: SortieUnknownResources
        expr: sum by (job) (increase(sortie_stray_resources_total{action="reported"}[1h])) > 0
        for: 1m
        labels: { severity: warning }
        annotations:
          summary: The cluster has resources with Sortie's labels that the log does not know.
          description: This follows a restore. Let them end, and then run `sortie cleanup`.
      - alert: SortieRetentionFailing
        expr: sum by (job) (increase(sortie_retention_errors_total[15m])) > 0
        for: 1h
        labels: { severity: warning }
        annotations:
          summary: Old runs or their data cannot be removed.
          description: Read the leader's log. The engine must be able to list and delete in the data store.
