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
      - {series: 'nodeprof_gc_pause_seconds_total{service="bad",pid="7",thread="main"}', values: 0+12x20}
      - {series: 'nodeprof_gc_pause_seconds_total{service="good",pid="8",thread="main"}', values: 0+6x20}
      - {series: 'nodeprof_gc_pause_seconds_total{service="good",pid="8",thread="worker-1"}', values: 0+6x20}
      - {series: 'nodeprof_process_exits_total{service="bad",reason="error"}', values: 0+1x20}
      - {series: 'nodeprof_process_exits_total{service="good",reason="terminated"}', values: 0+1x20}
      - {series: 'nodeprof_process_restarts_total{service="bad"}', values: 0+1x20}
      - {series: 'nodeprof_process_restarts_total{service="never-up"}', values: 0+1x20}
      - {series: 'nodeprof_process_restarts_total{service="good"}', values: 0x15 2x5}
      - {series: 'http_server_request_duration_seconds_count{service="bad",http_route="/pay",http_response_status_code="500"}', values: 0+5x20}
      - {series: 'http_server_request_duration_seconds_count{service="bad",http_route="/",http_response_status_code="200"}', values: 0+9000x20}
      - {series: 'http_server_request_duration_seconds_count{service="good",http_route="/pay",http_response_status_code="500"}', values: 0+1x20}
      - {series: 'http_server_request_duration_seconds_count{service="good",http_route="/pay",http_response_status_code="200"}', values: 0+900x20}
      - {series: 'rpc_server_call_duration_seconds_count{service="bad",rpc_method="a.B/C",rpc_status_code="INTERNAL"}', values: 0+5x20}
      - {series: 'rpc_server_call_duration_seconds_count{service="good",rpc_method="a.B/C",rpc_status_code="NOT_FOUND"}', values: 0+5x20}
      - {series: 'nodeprof_http_server_requests_total{service="bad"}', values: 0+100x20}
      - {series: 'nodeprof_http_server_requests_total{service="good"}', values: 0+100x20}
      - {series: 'nodeprof_http_server_unanswered_total{service="bad",http_route="/pay"}', values: 0+10x20}
      - {series: 'nodeprof_http_server_unanswered_total{service="good",http_route="/pay"}', values: 0+1x20}
      - {series: 'nodeprof_http_server_unanswered_total{service="good",http_route="/poll",held="true"}', values: 0+50x20}
      - {series: 'nodeprof_http_server_longest_wait_seconds{service="bad",pid="7",http_route="/pay"}', values: 0+60x20}
      - {series: 'nodeprof_http_server_longest_wait_seconds{service="good",pid="8",http_route="/pay"}', values: 3+0x20}
      - {series: 'nodeprof_client_failures_total{service="bad",server_address="db"}', values: 0+30x20}
      - {series: 'nodeprof_client_failures_total{service="good",server_address="db"}', values: 0+1x20}
      - {series: 'nodeprof_cpu_periods_total{service="bad",pid="7"}', values: 0+600x20}
      - {series: 'nodeprof_cpu_throttled_periods_total{service="bad",pid="7"}', values: 0+300x20}
      - {series: 'process_max_fds{service="bad",pid="7"}', values: 1024+0x20}
      - {series: 'process_open_fds{service="bad",pid="7"}', values: 1000+0x20}
      - {series: 'nodeprof_output_full_seconds_total{service="bad",pid="7",stream="stdout"}', values: 0+40x20}
      - {series: 'nodeprof_cpu_periods_total{service="good",pid="8"}', values: 0+600x20}
      - {series: 'nodeprof_cpu_throttled_periods_total{service="good",pid="8"}', values: 0+6x20}
      - {series: 'process_max_fds{service="good",pid="8"}', values: 1024+0x20}
      - {series: 'process_open_fds{service="good",pid="8"}', values: 100+0x20}
      - {series: 'nodeprof_output_full_seconds_total{service="good",pid="8",stream="stdout"}', values: 0+1x20}
      - {series: 'nodeprof_target_up{service="bad",pid="7"}', values: 1+0x20}
      - {series: 'nodeprof_target_up{service="good",pid="8"}', values: 1+0x20}
      - {series: 'nodeprof_target_up{service="good",pid="9"}', values: 1+0x20}
      - {series: 'up{job="nodeprof",instance="bad"}', values: 0+0x20}
      - {series: 'up{job="nodeprof",instance="good"}', values: 1+0x20}
      - {series: 'nodeprof_probe_up{service="bad",event="gc"}', values: 0+0x20}
      - {series: 'nodeprof_probe_up{service="good",event="gc"}', values: 1+0x20}
      - {series: 'nodeprof_heap_live_bytes{service="bad",pid="7",thread="main"}', values: 500+10x20}
      - {series: 'nodeprof_heap_old_limit_bytes{service="bad",pid="7",thread="main"}', values: 1000+0x20}
      - {series: 'nodeprof_heap_live_bytes{service="good",pid="8",thread="main"}', values: 700+0x20}
      - {series: 'nodeprof_heap_old_limit_bytes{service="good",pid="8",thread="main"}', values: 1000+0x20}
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
          - {value: 1, labels: 'ALERTS{alertstate="firing",alertname="NodeTimeInGC",severity="warning",service="bad",pid="7",thread="main"}'}
          - {value: 1, labels: 'ALERTS{alertstate="firing",alertname="NodeHeapFills",severity="warning",service="bad",pid="7",thread="main"}'}
          - {value: 1, labels: 'ALERTS{alertstate="firing",alertname="NodeProcessFailed",severity="warning",service="bad",reason="error"}'}
          - {value: 1, labels: 'ALERTS{alertstate="firing",alertname="NodeCrashLoop",severity="critical",service="bad"}'}
          - {value: 1, labels: 'ALERTS{alertstate="firing",alertname="NodeCrashLoop",severity="critical",service="never-up"}'}
          - {value: 1, labels: 'ALERTS{alertstate="firing",alertname="NodeRouteFails",severity="warning",service="bad",http_route="/pay"}'}
          - {value: 1, labels: 'ALERTS{alertstate="firing",alertname="NodeGrpcMethodFails",severity="warning",service="bad",rpc_method="a.B/C"}'}
          - {value: 1, labels: 'ALERTS{alertstate="firing",alertname="NodeRequestsUnanswered",severity="warning",service="bad"}'}
          - {value: 1, labels: 'ALERTS{alertstate="firing",alertname="NodeRequestsHang",severity="warning",service="bad",pid="7",http_route="/pay"}'}
          - {value: 1, labels: 'ALERTS{alertstate="firing",alertname="NodeCallsFail",severity="warning",service="bad",server_address="db"}'}
          - {value: 1, labels: 'ALERTS{alertstate="firing",alertname="NodeCpuThrottled",severity="warning",service="bad",pid="7"}'}
          - {value: 1, labels: 'ALERTS{alertstate="firing",alertname="NodeDescriptorsRunOut",severity="warning",service="bad",pid="7"}'}
          - {value: 1, labels: 'ALERTS{alertstate="firing",alertname="NodeOutputBacksUp",severity="warning",service="bad",pid="7",stream="stdout"}'}
          - {value: 1, labels: 'ALERTS{alertstate="firing",alertname="NodeprofDown",severity="warning",job="nodeprof",instance="bad"}'}
          - {value: 1, labels: 'ALERTS{alertstate="firing",alertname="NodeprofProbeDown",severity="info",service="bad",event="gc"}'}
          - {value: 1, labels: 'ALERTS{alertstate="firing",alertname="NodeprofLosesSamples",severity="info",service="bad"}'}
          - {value: 1, labels: 'ALERTS{alertstate="firing",alertname="NodeprofLosesHistory",severity="warning",instance="bad",reason="history_segment"}'}
