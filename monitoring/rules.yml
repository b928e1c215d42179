# Prometheus alert rules for Fairweather. They expect the scrape job of docs/monitoring.md, and leave out sandboxes.
groups:
  - name: fairweather-server
    rules:
      - alert: FairweatherDown
        expr: up{job="fairweather"} == 0 or absent(up{job="fairweather"})
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Fairweather cannot be scraped, so none of its other alerts can fire.
          description: Ask /healthz for the cause. If that says ok, check the scrape's token.
      - alert: FairweatherRoundsStopped
        expr: fairweather_rounds_running == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: Fairweather's rounds have stopped.
          description: Ask /healthz for the cause.

  # One failed poll or round starts the first two. The rest need no `for`: Fairweather has waited, where that helps.
  - name: fairweather-alerts
    rules:
      - alert: FairweatherStaleData
        expr: >-
          fairweather_alerts{kind="stale_data"} > 0
          and on (job, instance, cluster) fairweather_cluster_info{mode!="sandbox"}
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "The data of {{ $labels.cluster }} is stale."
          description: Check Nimbus, Storm's UI and the workers of the polls queue.
      - alert: FairweatherFallback
        expr: >-
          fairweather_alerts{kind="fallback"} > 0
          and on (job, instance, cluster) fairweather_cluster_info{mode!="sandbox"}
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "Nimbus is scheduling {{ $labels.cluster }} itself."
          description: Settings → Nimbus has the cause.
      - alert: FairweatherBrakeTripped
        expr: >-
          fairweather_alerts{kind="brake_tripped"} > 0
          and on (job, instance, cluster) fairweather_cluster_info{mode!="sandbox"}
        labels: {severity: critical}
        annotations:
          summary: "The brake has put {{ $labels.cluster }} on hold."
          description: Review the plan, and lift the hold or undo the change.
      - alert: FairweatherGuaranteeUnmet
        expr: >-
          fairweather_alerts{kind="guarantee_unmet"} > 0
          and on (job, instance, cluster) fairweather_cluster_info{mode!="sandbox"}
        labels: {severity: critical}
        annotations:
          summary: "Tenants of {{ $labels.cluster }} with an unmet guarantee: {{ $value }}."
          description: The overview says who waits, and why.
      - alert: FairweatherHostLost
        expr: >-
          fairweather_alerts{kind="host_lost"} > 0
          and on (job, instance, cluster) fairweather_cluster_info{mode!="sandbox"}
        labels: {severity: critical}
        annotations:
          summary: "Lost hosts in {{ $labels.cluster }}: {{ $value }}."
          description: Reports › Alerts names them.
      - alert: FairweatherTopologyPending
        expr: >-
          fairweather_alerts{kind="topology_pending"} > 0
          and on (job, instance, cluster) fairweather_cluster_info{mode!="sandbox"}
        labels: {severity: warning}
        annotations:
          summary: "Topologies of {{ $labels.cluster }} that have been pending for too long: {{ $value }}."
          description: Each one's page has the reason and remedies.
      - alert: FairweatherEviction
        expr: >-
          fairweather_alerts{kind="eviction"} > 0
          and on (job, instance, cluster) fairweather_cluster_info{mode!="sandbox"}
        labels: {severity: warning}
        annotations:
          summary: "Evicted topologies in {{ $labels.cluster }}: {{ $value }}."
          description: The rounds say which change led to each.
      - alert: FairweatherWorkerOverdue
        expr: >-
          fairweather_alerts{kind="worker_overdue"} > 0
          and on (job, instance, cluster) fairweather_cluster_info{mode!="sandbox"}
        labels: {severity: warning}
        annotations:
          summary: "Moves in {{ $labels.cluster }} are paused, as a moved worker has not come up."
          description: Reports › Alerts names it.
      - alert: FairweatherWorkerRestarting
        expr: >-
          fairweather_alerts{kind="worker_restarting"} > 0
          and on (job, instance, cluster) fairweather_cluster_info{mode!="sandbox"}
        labels: {severity: warning}
        annotations:
          summary: "Topologies of {{ $labels.cluster }} with a worker that keeps restarting: {{ $value }}."
          description: Reports › Alerts names them.
      - alert: FairweatherDrainStuck
        expr: >-
          fairweather_alerts{kind="drain_stuck"} > 0
          and on (job, instance, cluster) fairweather_cluster_info{mode!="sandbox"}
        labels: {severity: warning}
        annotations:
          summary: "Hosts of {{ $labels.cluster }} whose drain is stuck: {{ $value }}."
          description: Reports › Alerts says which workers cannot leave.
      - alert: FairweatherMaintenanceStopped
        expr: >-
          fairweather_alerts{kind="maintenance_stopped"} > 0
          and on (job, instance, cluster) fairweather_cluster_info{mode!="sandbox"}
        labels: {severity: warning}
        annotations:
          summary: "A maintenance of {{ $labels.cluster }} has stopped."
          description: Its page has the cause.
      - alert: FairweatherTopologyUnreadable
        expr: >-
          fairweather_alerts{kind="topology_unreadable"} > 0
          and on (job, instance, cluster) fairweather_cluster_info{mode!="sandbox"}
        labels: {severity: warning}
        annotations:
          summary: "Topologies of {{ $labels.cluster }} that cannot be read or planned: {{ $value }}."
          description: Reports › Alerts has the cause.

  # The small margins are for rounding: 1.1 + 2.2 is a little more than 3.3.
  - name: fairweather-capacity
    rules:
      - alert: FairweatherCpuOversold
        expr: >-
          sum without (tenant) (fairweather_tenant_guarantee_cpu_cores) > fairweather_cluster_capacity_cpu_cores + 0.001
          and on (job, instance, cluster) fairweather_cluster_info{mode!="sandbox"}
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The guarantees of {{ $labels.cluster }} add up to more CPU than it has."
          description: It cannot keep them all at once. Add hosts, or lower a guarantee.
      - alert: FairweatherMemoryOversold
        expr: >-
          sum without (tenant) (fairweather_tenant_guarantee_memory_bytes) > fairweather_cluster_capacity_memory_bytes + 1024
          and on (job, instance, cluster) fairweather_cluster_info{mode!="sandbox"}
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The guarantees of {{ $labels.cluster }} add up to more memory than it has."
          description: It cannot keep them all at once. Add hosts, or lower a guarantee.
      - alert: FairweatherHostOverloaded
        expr: >-
          fairweather_host_overloaded == 1
          and on (job, instance, cluster) fairweather_cluster_info{mode!="sandbox"}
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.host }} in {{ $labels.cluster }} is nearly out of {{ $labels.resource }}, though it has room on paper."
          description: Its workers use more than they ask for.
      - alert: FairweatherRoundsSlow
        expr: >-
          rate(fairweather_round_duration_seconds_sum[10m]) / rate(fairweather_round_duration_seconds_count[10m]) > 2
          and on (job, instance, cluster) fairweather_cluster_info{mode!="sandbox"}
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Rounds of {{ $labels.cluster }} take {{ $value | humanizeDuration }} on average."
          description: If a managed cluster's plan comes too late, Nimbus falls back.
