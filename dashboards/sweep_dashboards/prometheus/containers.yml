# For Compose and Kubernetes. In both, a service's name resolves to each of its containers,
# so Prometheus needs no access to an API.
global:
  scrape_interval: 1s
  evaluation_interval: 5s
rule_files: [rules.yml]
scrape_configs:
  - job_name: server
    dns_sd_configs:
      - {names: [server], type: A, port: 8000, refresh_interval: 5s}
  - job_name: farm
    dns_sd_configs:
      - {names: [farm], type: A, port: 9464, refresh_interval: 5s}
  - job_name: load
    dns_sd_configs:
      - {names: [locust], type: A, port: 9646, refresh_interval: 5s}
