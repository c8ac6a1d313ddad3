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

      # The pauses are summed over a service's processes, so they are divided among them.
      - alert: NodeTimeInGC
        expr: |
          sum without (kind) (rate(nodejs_gc_duration_seconds_sum[5m]))
            / count without (pid) (nodeprof_target_up == 1) > 0.15
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.service }} spends over 15% of its time collecting garbage."
          next: "sudo nodeprof -p PID -e alloc"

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
