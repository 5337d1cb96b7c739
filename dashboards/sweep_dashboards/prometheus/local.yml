# For `sweepfarm monitor`, which writes relay.json beside a copy of this file.
global:
  scrape_interval: 1s
  evaluation_interval: 5s
rule_files: [rules.yml]
scrape_configs:
  - job_name: relay
    honor_labels: true  # each sample names its own job and instance
    file_sd_configs:
      - files: [relay.json]
