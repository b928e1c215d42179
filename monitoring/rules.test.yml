# promtool test rules monitoring/rules.test.yml
rule_files: [rules.yml]

tests:
  - name: One failed scrape is no alert, and several are
    interval: 1m
    input_series:
      - {series: 'up{job="fairweather"}', values: 1 0 1 0 0 0}
    alert_rule_test:
      - {eval_time: 2m, alertname: FairweatherDown}
      - eval_time: 5m
        alertname: FairweatherDown
        exp_alerts: &down
          - exp_labels: {job: fairweather, severity: critical}
            exp_annotations:
              summary: Fairweather cannot be scraped, so none of its other alerts can fire.
              description: Ask /healthz for the cause. If that says ok, check the scrape's token.

  - name: A missing scrape job is an alert
    interval: 1m
    alert_rule_test:
      - {eval_time: 5m, alertname: FairweatherDown, exp_alerts: *down}

  - name: Rounds that stay stopped are an alert
    interval: 1m
    input_series:
      - {series: fairweather_rounds_running, values: 1 0 1 0 0}
    alert_rule_test:
      - {eval_time: 1m, alertname: FairweatherRoundsStopped}
      - eval_time: 4m
        alertname: FairweatherRoundsStopped
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: Fairweather's rounds have stopped., description: Ask /healthz for the cause.}

  - name: One failed poll or round is no alert
    interval: 1m
    input_series:
      - {series: 'fairweather_cluster_info{cluster="east", mode="managed"}', values: 1x5}
      - {series: 'fairweather_alerts{cluster="east", kind="stale_data"}', values: 0 1 0 1 1}
      - {series: 'fairweather_alerts{cluster="east", kind="fallback"}', values: 0 1 0}
    alert_rule_test:
      - {eval_time: 1m, alertname: FairweatherStaleData}
      - {eval_time: 1m, alertname: FairweatherFallback}
      - eval_time: 4m
        alertname: FairweatherStaleData
        exp_alerts:
          - exp_labels: {cluster: east, kind: stale_data, severity: critical}
            exp_annotations:
              summary: The data of east is stale.
              description: Check Nimbus, Storm's UI and the workers of the polls queue.

  - name: A lost rack is one alert, and a sandbox has none
    interval: 1m
    input_series:
      - {series: 'fairweather_cluster_info{cluster="east", mode="managed"}', values: 1x5}
      - {series: 'fairweather_cluster_info{cluster="copy", mode="sandbox"}', values: 1x5}
      - {series: 'fairweather_alerts{cluster="east", kind="host_lost"}', values: 0 80 80 0}
      - {series: 'fairweather_alerts{cluster="copy", kind="eviction"}', values: 1x5}
    alert_rule_test:
      - {eval_time: 0m, alertname: FairweatherHostLost}
      - eval_time: 1m
        alertname: FairweatherHostLost
        exp_alerts:
          - exp_labels: {cluster: east, kind: host_lost, severity: critical}
            exp_annotations: {summary: "Lost hosts in east: 80.", description: Reports › Alerts names them.}
      - {eval_time: 3m, alertname: FairweatherHostLost}
      - {eval_time: 3m, alertname: FairweatherEviction}

  - name: Guarantees may add up to the capacity, and no more
    interval: 1m
    input_series:
      - {series: 'fairweather_cluster_info{cluster="east", mode="observed"}', values: 1x40}
      - {series: 'fairweather_cluster_capacity_cpu_cores{cluster="east"}', values: 3.3x19 3.29x20}
      - {series: 'fairweather_tenant_guarantee_cpu_cores{cluster="east", tenant="ana"}', values: 1.1x40}
      - {series: 'fairweather_tenant_guarantee_cpu_cores{cluster="east", tenant="bo"}', values: 2.2x40}
    alert_rule_test:
      - {eval_time: 34m, alertname: FairweatherCpuOversold}
      - eval_time: 35m
        alertname: FairweatherCpuOversold
        exp_alerts:
          - exp_labels: {cluster: east, severity: warning}
            exp_annotations:
              summary: The guarantees of east add up to more CPU than it has.
              description: It cannot keep them all at once. Add hosts, or lower a guarantee.

  - name: Slow rounds are an alert, and quick ones are not
    interval: 1m
    input_series:
      - {series: 'fairweather_cluster_info{cluster="east", mode="managed"}', values: 1x30}
      - {series: 'fairweather_cluster_info{cluster="west", mode="managed"}', values: 1x30}
      - {series: 'fairweather_round_duration_seconds_count{cluster="east"}', values: 0+6x30}
      - {series: 'fairweather_round_duration_seconds_count{cluster="west"}', values: 0+6x30}
      - {series: 'fairweather_round_duration_seconds_sum{cluster="east"}', values: 0+18x30}
      - {series: 'fairweather_round_duration_seconds_sum{cluster="west"}', values: 0+6x30}
    alert_rule_test:
      - eval_time: 30m
        alertname: FairweatherRoundsSlow
        exp_alerts:
          - exp_labels: {cluster: east, severity: warning}
            exp_annotations:
              summary: Rounds of east take 3s on average.
              description: If a managed cluster's plan comes too late, Nimbus falls back.
