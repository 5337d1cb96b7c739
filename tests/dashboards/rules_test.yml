rule_files: [../../dashboards/sweep_dashboards/prometheus/rules.yml]
evaluation_interval: 1s
tests:
  # Two trials. In the first, the scrape at 4 s comes just before the driver's tick. The second
  # loses points, which a counter's rate would take for resets, and then the farm falls idle.
  - interval: 1s
    input_series:
      - series: sweepfarm_farm_start_time_seconds{instance="f"}
        values: 100x7 108x19
      - series: sweepfarm_farm_elapsed_seconds_total{instance="f"}
        values: 0 1 2 3 3 5 6 7 0+1x9 9x9
      - series: sweepfarm_farm_score{instance="f"}
        values: 0 256 512 768 768 1280 1536 1792 0-64x9 -576x9
      - series: sweepfarm_farm_latency_seconds_count{instance="f", endpoint="hit"}
        values: 0 8 16 24 24 40 48 56 0+2x9 18x9
      - series: sweepfarm_farm_latency_seconds_sum{instance="f", endpoint="hit"}
        values: 0 1 2 3 3 5 6 7 0+1x9 9x9
      - series: sweepfarm_farm_latency_seconds_count{instance="f", endpoint="get_space_value"}
        values: 0+1x27
      - series: sweepfarm_farm_latency_seconds_sum{instance="f", endpoint="get_space_value"}
        values: 0+9x27
    promql_expr_test:
      - expr: '{__name__=~"contest:.*(rate|mean)5s"}'
        eval_time: 4s
        exp_samples:
          - {labels: 'contest:sweepfarm_farm_points:rate5s{instance="f"}', value: 256}
          - {labels: 'contest:sweepfarm_farm_move_latency_seconds:mean5s{instance="f"}', value: 0.125}
      - expr: '{__name__=~"contest:.*(rate|mean)5s"}'
        eval_time: 7s
        exp_samples:
          - {labels: 'contest:sweepfarm_farm_points:rate5s{instance="f"}', value: 256}
          - {labels: 'contest:sweepfarm_farm_move_latency_seconds:mean5s{instance="f"}', value: 0.125}
      - expr: '{__name__=~"contest:.*(rate|mean)5s"}'
        eval_time: 10s
        exp_samples: []
      - expr: '{__name__=~"contest:.*(rate|mean)5s"}'
        eval_time: 14s
        exp_samples:
          - {labels: 'contest:sweepfarm_farm_points:rate5s{instance="f"}', value: -64}
          - {labels: 'contest:sweepfarm_farm_move_latency_seconds:mean5s{instance="f"}', value: 0.5}
      - expr: '{__name__=~"contest:.*(rate|mean)5s"}'
        eval_time: 25s
        exp_samples: []

  # A shard goes down after a minute. No contest running is no cause for alarm.
  - interval: 10s
    input_series:
      - series: up{job="server", instance="a"}
        values: 1x5 0x12
      - series: up{job="farm", instance="f"}
        values: 0x18
    alert_rule_test:
      - {alertname: ShardDown, eval_time: 80s}
      - alertname: ShardDown
        eval_time: 100s
        exp_alerts:
          - exp_labels: {severity: critical, job: server, instance: a}
            exp_annotations: {summary: "Shard a does not answer."}

  # Half a core for two minutes, then all of it; connections pile up and a board is dropped.
  - interval: 10s
    input_series:
      - series: sweepfarm_server_process_cpu_seconds_total{instance="a"}
        values: 0+5x12 70+10x18
      - series: sweepfarm_server_process_open_fds{instance="a"}
        values: 500x12 950x18
      - series: sweepfarm_server_process_max_fds{instance="a"}
        values: 1000x31
      - series: sweepfarm_server_boards_dropped_total{instance="a"}
        values: 3x12 4x18
    alert_rule_test:
      - {alertname: ShardSaturated, eval_time: 2m}
      - alertname: ShardSaturated
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: "Shard a uses a whole core; add shards."}
      - {alertname: ShardShortOfFiles, eval_time: 2m}
      - alertname: ShardShortOfFiles
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: "Shard a is near its limit on connections."}
      - {alertname: BoardsDropped, eval_time: 2m}
      - alertname: BoardsDropped
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: "Shard a dropped boards that a client had abandoned."}

  # After two minutes a fifth of the replies of one shard are late, and the timers of another.
  - interval: 10s
    input_series:
      - series: sweepfarm_server_overhead_seconds_bucket{instance="a", endpoint="hit", le="0.01"}
        values: 0+100x12 1280+80x18
      - series: sweepfarm_server_overhead_seconds_bucket{instance="a", endpoint="hit", le="0.1"}
        values: 0+100x31
      - series: sweepfarm_server_overhead_seconds_bucket{instance="a", endpoint="hit", le="+Inf"}
        values: 0+100x31
      - series: sweepfarm_server_event_loop_lag_seconds_bucket{instance="b", le="0.01"}
        values: 0+100x12 1280+80x18
      - series: sweepfarm_server_event_loop_lag_seconds_bucket{instance="b", le="0.1"}
        values: 0+100x31
      - series: sweepfarm_server_event_loop_lag_seconds_bucket{instance="b", le="+Inf"}
        values: 0+100x31
    alert_rule_test:
      - {alertname: ShardLate, eval_time: 2m}
      - alertname: ShardLate
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: "Shard a adds over 25 ms to the injected waits at p99."}
          - exp_labels: {severity: warning, instance: b}
            exp_annotations: {summary: "Shard b adds over 25 ms to the injected waits at p99."}

  # The game's 503s and injected 500s never count. A fault does, until it is five minutes old.
  - interval: 10s
    input_series:
      - series: sweepfarm_server_requests_total{instance="a", endpoint="is_space_a_mine", status="503"}
        values: 0+9x48
      - series: sweepfarm_server_requests_total{instance="a", endpoint="hit", status="500"}
        values: 0+5x48
      - series: sweepfarm_server_unexpected_errors_total{instance="a"}
        values: 0x11 1x36
    alert_rule_test:
      - {alertname: ShardErrors, eval_time: 100s}
      - alertname: ShardErrors
        eval_time: 130s
        exp_alerts:
          - exp_labels: {severity: critical, instance: a}
            exp_annotations: {summary: "Shard a answered with a server error."}
      - {alertname: ShardErrors, eval_time: 8m}

  # Failures rise from 0.5% to 5% after two minutes, and Locust falls behind.
  - interval: 10s
    input_series:
      - series: sweepfarm_farm_requests_total{job="farm", instance="f", outcome="ok"}
        values: 0+500x31
      - series: sweepfarm_farm_requests_total{job="farm", instance="f", outcome="unavailable"}
        values: 0+500x31
      - series: sweepfarm_farm_requests_total{job="farm", instance="f", outcome="failed"}
        values: 0+5x12 110+50x18
      - series: sweepfarm_load_requests_total{job="load", instance="l", outcome="ok"}
        values: 0+500x31
      - series: sweepfarm_load_requests_total{job="load", instance="l", outcome="unavailable"}
        values: 0+500x31
      - series: sweepfarm_load_requests_total{job="load", instance="l", outcome="failed"}
        values: 0+5x12 110+50x18
      - series: sweepfarm_load_unsent_total{instance="l"}
        values: 0x12 5+5x18
    alert_rule_test:
      - {alertname: RequestsFailing, eval_time: 2m}
      - alertname: RequestsFailing
        eval_time: 4m
        exp_alerts:
          - exp_labels: {severity: critical, job: farm, instance: f}
            exp_annotations: {summary: "Over 1% of the requests of farm f fail."}
          - exp_labels: {severity: critical, job: load, instance: l}
            exp_annotations: {summary: "Over 1% of the requests of load l fail."}
      - {alertname: LoadUnsent, eval_time: 2m}
      - alertname: LoadUnsent
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: warning, instance: l}
            exp_annotations: {summary: "Load test l cannot keep to its rate; add Locust workers."}

  # The first board takes a minute. After two, a worker is lost and no more are checked.
  - interval: 10s
    input_series:
      - series: sweepfarm_farm_elapsed_seconds_total{instance="f"}
        values: 0+10x48
      - series: sweepfarm_farm_boards_checked_total{instance="f"}
        values: 0x6 1+1x5 6x35
      - series: sweepfarm_farm_faults_total{instance="f", fault="workers_lost"}
        values: 0x12 1x35
      - series: sweepfarm_farm_workers_alive{instance="f"}
        values: 1x6 4x5 3x35
      - series: sweepfarm_farm_workers_wanted{instance="f"}
        values: 4x48
    alert_rule_test:
      - {alertname: FarmStalled, eval_time: 1m}
      - alertname: FarmStalled
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: critical, instance: f}
            exp_annotations: {summary: "Farm f has checked no board for two minutes."}
      - {alertname: WorkerLost, eval_time: 2m}
      - alertname: WorkerLost
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: warning, instance: f, fault: workers_lost}
            exp_annotations: {summary: "A worker of farm f died or fell silent."}
      - {alertname: WorkersMissing, eval_time: 6m}
      - alertname: WorkersMissing
        eval_time: 8m
        exp_alerts:
          - exp_labels: {severity: warning, instance: f}
            exp_annotations: {summary: "Farm f has fewer workers than it asked for."}
