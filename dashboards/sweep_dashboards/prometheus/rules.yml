groups:
  # The farm's figures move once a second, out of step with scrapes, so they are divided by the
  # contest's own clock. Windows that span two trials are left out.
  - name: sweepfarm-score
    interval: 1s
    rules:
      - record: contest:sweepfarm_farm_elapsed_seconds:delta5s
        expr: |
          delta(sweepfarm_farm_elapsed_seconds_total[5s]) > 0
            and sweepfarm_farm_elapsed_seconds_total
            unless changes(sweepfarm_farm_start_time_seconds[5s]) > 0
      - record: contest:sweepfarm_farm_points:rate5s
        expr: delta(sweepfarm_farm_score[5s]) / contest:sweepfarm_farm_elapsed_seconds:delta5s
      - record: contest:sweepfarm_farm_move_latency_seconds:mean5s
        expr: |
          sum without (endpoint) (delta(sweepfarm_farm_latency_seconds_sum{endpoint=~"hit|flag"}[5s]))
            / (sum without (endpoint) (delta(sweepfarm_farm_latency_seconds_count{endpoint=~"hit|flag"}[5s])) > 0)
            and contest:sweepfarm_farm_elapsed_seconds:delta5s

  - name: sweepfarm-server
    rules:
      - record: instance:sweepfarm_server_cpu:rate1m
        expr: rate(sweepfarm_server_process_cpu_seconds_total[1m])
      - record: instance:sweepfarm_server_overhead_seconds:p99_1m
        expr: histogram_quantile(0.99, sum without (endpoint) (rate(sweepfarm_server_overhead_seconds_bucket[1m]))) >= 0
      - record: instance:sweepfarm_server_event_loop_lag_seconds:p99_1m
        expr: histogram_quantile(0.99, rate(sweepfarm_server_event_loop_lag_seconds_bucket[1m])) >= 0
      - alert: ShardDown
        expr: up{job="server"} == 0
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: "Shard {{ $labels.instance }} does not answer."
      - alert: ShardSaturated
        expr: instance:sweepfarm_server_cpu:rate1m > 0.9
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "Shard {{ $labels.instance }} uses a whole core; add shards."
      - alert: ShardLate
        expr: |
          instance:sweepfarm_server_overhead_seconds:p99_1m > 0.025
            or instance:sweepfarm_server_event_loop_lag_seconds:p99_1m > 0.025
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "Shard {{ $labels.instance }} adds over 25 ms to the injected waits at p99."
      - alert: ShardErrors
        # Injected 500s and the game's 503s are on purpose.
        expr: increase(sweepfarm_server_unexpected_errors_total[5m]) > 0
        labels: {severity: critical}
        annotations:
          summary: "Shard {{ $labels.instance }} answered with a server error."
      - alert: ShardShortOfFiles
        expr: sweepfarm_server_process_open_fds / sweepfarm_server_process_max_fds > 0.9
        for: 30s
        labels: {severity: warning}
        annotations:
          summary: "Shard {{ $labels.instance }} is near its limit on connections."
      - alert: BoardsDropped
        expr: increase(sweepfarm_server_boards_dropped_total[5m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "Shard {{ $labels.instance }} dropped boards that a client had abandoned."

  - name: sweepfarm-clients
    rules:
      - record: contest:sweepfarm_farm_failed_requests:ratio1m
        expr: |
          sum without (endpoint, outcome) (rate(sweepfarm_farm_requests_total{outcome="failed"}[1m]))
            / (sum without (endpoint, outcome) (rate(sweepfarm_farm_requests_total[1m])) > 0)
      - record: instance:sweepfarm_load_failed_requests:ratio1m
        expr: |
          sum without (endpoint, outcome) (rate(sweepfarm_load_requests_total{outcome="failed"}[1m]))
            / (sum without (endpoint, outcome) (rate(sweepfarm_load_requests_total[1m])) > 0)
      - alert: RequestsFailing
        expr: |
          contest:sweepfarm_farm_failed_requests:ratio1m > 0.01
            or instance:sweepfarm_load_failed_requests:ratio1m > 0.01
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: "Over 1% of the requests of {{ $labels.job }} {{ $labels.instance }} fail."
      - alert: FarmStalled
        expr: |
          increase(sweepfarm_farm_boards_checked_total[2m]) == 0
            and sweepfarm_farm_elapsed_seconds_total > 120
        labels: {severity: critical}
        annotations:
          summary: "Farm {{ $labels.instance }} has checked no board for two minutes."
      - alert: WorkerLost
        expr: increase(sweepfarm_farm_faults_total{fault="workers_lost"}[5m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "A worker of farm {{ $labels.instance }} died or fell silent."
      - alert: WorkersMissing
        expr: sweepfarm_farm_workers_alive < sweepfarm_farm_workers_wanted
        for: 5m  # time for an autoscaler to add nodes
        labels: {severity: warning}
        annotations:
          summary: "Farm {{ $labels.instance }} has fewer workers than it asked for."
      - alert: LoadUnsent
        expr: increase(sweepfarm_load_unsent_total[1m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "Load test {{ $labels.instance }} cannot keep to its rate; add Locust workers."
