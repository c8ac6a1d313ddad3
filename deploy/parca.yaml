# Parca pulls a CPU profile of each host. Copy /var/lib/nodeprof/token to the credentials_file.
object_storage:
  bucket:
    type: FILESYSTEM
    config:
      directory: ./data

scrape_configs:
  - job_name: nodeprof
    scrape_interval: 10s
    authorization:
      credentials_file: /etc/parca/nodeprof-token
    static_configs:
      - targets: ["127.0.0.1:19464"]
    # params: {service: [shop]}  # for one service alone
    profiling_config:
      pprof_config:
        # Naming a profile replaces its defaults, and only `delta` makes Parca send ?seconds=.
        process_cpu: {enabled: true, delta: true, path: /debug/pprof/profile}
        memory: {enabled: false}
        block: {enabled: false}
        goroutine: {enabled: false}
        mutex: {enabled: false}
