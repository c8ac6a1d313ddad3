groups:
  - name: nodejs
    rules:
      - alert: NodeEventLoopStuck
        expr: nodeprof_eventloop_blocked_seconds{thread="main"} > 10
        labels: {severity: critical}
        annotations:
          summary: "The event loop of {{ $labels.service }} ({{ $labels.pid }}) is stuck."
          next: "journalctl -u nodeprof -g stall"

      - alert: NodeEventLoopStalls
        expr: sum without (cause) (increase(nodeprof_eventloop_stalls_total{thread="main"}[5m])) > 30
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The event loop of {{ $labels.service }} keeps stalling."
          next: "sudo nodeprof report --last 10m --service {{ $labels.service }}"

      - alert: NodeTimeInGC
        expr: rate(nodeprof_gc_pause_seconds_total[5m]) > 0.15
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.thread }} of {{ $labels.service }} ({{ $labels.pid }}) spends over 15% of its time collecting garbage."
          next: "sudo nodeprof -p {{ $labels.pid }} -e alloc"

      - alert: NodeHeapFills
        expr: |
          predict_linear(nodeprof_heap_live_bytes[1h], 3600) > nodeprof_heap_old_limit_bytes
            and nodeprof_heap_live_bytes > nodeprof_heap_old_limit_bytes / 2
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The heap of {{ $labels.service }} ({{ $labels.pid }}) will be full within an hour."
          next: "sudo nodeprof report --last 1h --service {{ $labels.service }}"

      - alert: NodeProcessFailed
        expr: increase(nodeprof_process_exits_total{reason=~"error|signal|out_of_memory"}[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "A process of {{ $labels.service }} failed ({{ $labels.reason }})."
          next: "sudo nodeprof report --last 15m --service {{ $labels.service }}"

      # A deployment restarts each process once, so this asks for more restarts than processes.
      - alert: NodeCrashLoop
        expr: |
          increase(nodeprof_process_restarts_total[10m])
            > 2 * (count without (pid) (nodeprof_target_up == 1) or 0 * nodeprof_process_restarts_total + 1)
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.service }} keeps being restarted."
          next: "journalctl -u nodeprof -g 'exit|restart'"

      - alert: NodeRouteFails
        expr: |
          sum without (http_response_status_code, url_scheme)
              (rate(http_server_request_duration_seconds_count{http_response_status_code=~"5..", held=""}[5m]))
            / sum without (http_response_status_code, url_scheme)
              (rate(http_server_request_duration_seconds_count{held=""}[5m])) > 0.05
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Over 5% of {{ $labels.http_route }} in {{ $labels.service }} fail."
          next: "sudo nodeprof report --last 10m --service {{ $labels.service }}"

      - alert: NodeGrpcMethodFails
        expr: |
          sum without (rpc_status_code)
              (rate(rpc_server_call_duration_seconds_count{rpc_status_code=~"UNKNOWN|INTERNAL|UNAVAILABLE|DATA_LOSS|DEADLINE_EXCEEDED", held=""}[5m]))
            / sum without (rpc_status_code) (rate(rpc_server_call_duration_seconds_count{held=""}[5m])) > 0.05
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Over 5% of {{ $labels.rpc_method }} in {{ $labels.service }} fail."
          next: "sudo nodeprof report --last 10m --service {{ $labels.service }}"

      - alert: NodeRequestsUnanswered
        expr: |
          sum without (http_request_method, http_route) (rate(nodeprof_http_server_unanswered_total{held=""}[5m]))
            / rate(nodeprof_http_server_requests_total[5m]) > 0.05
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Over 5% of the requests to {{ $labels.service }} are never answered."
          next: "sudo nodeprof report --last 10m --service {{ $labels.service }}"

      - alert: NodeRequestsHang
        expr: nodeprof_http_server_longest_wait_seconds > 60
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "Requests for {{ $labels.http_route }} hang in {{ $labels.service }} ({{ $labels.pid }})."
          next: "sudo nodeprof dump -p {{ $labels.pid }}"

      - alert: NodeCallsFail
        expr: rate(nodeprof_client_failures_total[5m]) > 0.1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Calls from {{ $labels.service }} to {{ $labels.server_address }} keep failing with {{ $labels.error_type }}."
          next: "sudo nodeprof report --last 10m --service {{ $labels.service }}"

      - alert: NodeStatementFails
        expr: |
          sum without (error_type)
              (rate(db_client_operation_duration_seconds_count{error_type!~"|MOVED|ASK|NOSCRIPT|BUSYGROUP", db_operation_name!~"CLIENT|HELLO", held=""}[5m]))
            / sum without (error_type) (rate(db_client_operation_duration_seconds_count{held=""}[5m])) > 0.05
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Over 5% of {{ $labels.db_query_summary }} in {{ $labels.service }} fail."
          next: "sudo nodeprof report --last 10m --service {{ $labels.service }}"

      - alert: NodeStatementSlow
        expr: |
          sum without (error_type) (rate(db_client_operation_duration_seconds_sum{held=""}[5m]))
            / sum without (error_type) (rate(db_client_operation_duration_seconds_count{held=""}[5m])) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.db_query_summary }} in {{ $labels.service }} takes over a second on average."
          next: "sudo nodeprof report --last 10m --service {{ $labels.service }}"

      - alert: NodeCpuThrottled
        expr: rate(nodeprof_cpu_throttled_periods_total[5m]) / rate(nodeprof_cpu_periods_total[5m]) > 0.25
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.service }} ({{ $labels.pid }}) is held back by its CPU quota."
          next: "sudo nodeprof report --last 10m --service {{ $labels.service }}"

      - alert: NodeDescriptorsRunOut
        expr: process_open_fds / process_max_fds > 0.8 and nodeprof_target_up == 1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.service }} ({{ $labels.pid }}) has used over 80% of its file descriptors."
          next: "sudo ls -l /proc/{{ $labels.pid }}/fd"

      - alert: NodeOutputBacksUp
        expr: rate(nodeprof_output_full_seconds_total[5m]) > 0.25
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The {{ $labels.stream }} of {{ $labels.service }} ({{ $labels.pid }}) is not read fast enough."
          next: "Look at the program that reads it."

  - name: nodeprof
    rules:
      - alert: NodeprofDown
        expr: up{job="nodeprof"} == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "nodeprof on {{ $labels.instance }} does not answer."
          next: "systemctl status nodeprof"

      - alert: NodeprofProbeDown
        expr: nodeprof_probe_up == 0
        for: 15m
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.event }} is not measured for {{ $labels.service }}."
          next: "sudo nodeprof doctor -p PID"

      - alert: NodeprofLosesSamples
        expr: rate(nodeprof_lost_samples_total[5m]) / rate(nodeprof_samples_total[5m]) > 0.05
        for: 10m
        labels: {severity: info}
        annotations:
          summary: "Over 5% of the samples of {{ $labels.service }} are lost."
          next: "Lower `frequency` in /etc/nodeprof/nodeprof.conf."

      - alert: NodeprofLosesHistory
        expr: rate(nodeprof_dropped_total{reason="history_segment"}[5m]) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "nodeprof on {{ $labels.instance }} cannot write its history."
          next: "df /var/lib/nodeprof"
