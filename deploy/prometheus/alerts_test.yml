# promtool test rules alerts_test.yml. Each alert fires for "bad" and stays quiet for "good".
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - interval: 1m
    input_series:
      - {series: 'nodeprof_eventloop_blocked_seconds{service="bad",pid="7",thread="main"}', values: 0+60x20}
      - {series: 'nodeprof_eventloop_blocked_seconds{service="good",pid="8",thread="main"}', values: 0.2+0x20}
      - {series: 'nodeprof_eventloop_stalls_total{service="bad",thread="main",cause="cpu"}', values: 0+4x20}
      - {series: 'nodeprof_eventloop_stalls_total{service="bad",thread="main",cause="gc"}', values: 0+4x20}
      - {series: 'nodeprof_eventloop_stalls_total{service="good",thread="main",cause="cpu"}', values: 0+4x20}
      - {series: 'nodejs_gc_duration_seconds_sum{service="bad",kind="major"}', values: 0+12x20}
      - {series: 'nodejs_gc_duration_seconds_sum{service="good",kind="major"}', values: 0+12x20}
      - {series: 'nodeprof_target_up{service="bad",pid="7"}', values: 1+0x20}
      - {series: 'nodeprof_target_up{service="good",pid="8"}', values: 1+0x20}
      - {series: 'nodeprof_target_up{service="good",pid="9"}', values: 1+0x20}
      - {series: 'up{job="nodeprof",instance="bad"}', values: 0+0x20}
      - {series: 'up{job="nodeprof",instance="good"}', values: 1+0x20}
      - {series: 'nodeprof_probe_up{service="bad",event="gc"}', values: 0+0x20}
      - {series: 'nodeprof_probe_up{service="good",event="gc"}', values: 1+0x20}
      - {series: 'nodeprof_samples_total{service="bad"}', values: 0+1000x20}
      - {series: 'nodeprof_lost_samples_total{service="bad"}', values: 0+100x20}
      - {series: 'nodeprof_samples_total{service="good"}', values: 0+1000x20}
      - {series: 'nodeprof_lost_samples_total{service="good"}', values: 0+1x20}
      - {series: 'nodeprof_dropped_total{instance="bad",reason="history_segment"}', values: 0+7x20}
      - {series: 'nodeprof_dropped_total{instance="good",reason="slow_client"}', values: 0+7x20}
    promql_expr_test:
      - expr: ALERTS{alertstate="firing"}
        eval_time: 20m
        exp_samples:
          - {value: 1, labels: 'ALERTS{alertstate="firing",alertname="NodeEventLoopStuck",severity="critical",service="bad",pid="7",thread="main"}'}
          - {value: 1, labels: 'ALERTS{alertstate="firing",alertname="NodeEventLoopStalls",severity="warning",service="bad",thread="main"}'}
          - {value: 1, labels: 'ALERTS{alertstate="firing",alertname="NodeTimeInGC",severity="warning",service="bad"}'}
          - {value: 1, labels: 'ALERTS{alertstate="firing",alertname="NodeprofDown",severity="warning",job="nodeprof",instance="bad"}'}
          - {value: 1, labels: 'ALERTS{alertstate="firing",alertname="NodeprofProbeDown",severity="info",service="bad",event="gc"}'}
          - {value: 1, labels: 'ALERTS{alertstate="firing",alertname="NodeprofLosesSamples",severity="info",service="bad"}'}
          - {value: 1, labels: 'ALERTS{alertstate="firing",alertname="NodeprofLosesHistory",severity="warning",instance="bad",reason="history_segment"}'}
