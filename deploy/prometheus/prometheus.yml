# The rules and the dashboard use classic buckets. Where native histograms are enabled, also set
# always_scrape_classic_histograms (scrape_classic_histograms before Prometheus 3).
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: nodeprof
    static_configs:
      - targets: ["127.0.0.1:19464"]
