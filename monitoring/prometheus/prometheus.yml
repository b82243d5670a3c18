# gossiplab writes the target files, into its copy of this folder.
#
# Both jobs drop `job` and `instance` from what they scrape. A worker's final values therefore continue the
# series that it began, and no query counts a node twice. Only `up` keeps the two jobs apart.
scrape_configs:
  # The workers of runs in progress.
  - job_name: live
    scrape_interval: 2s
    honor_labels: true
    file_sd_configs:
      - files: [targets/live-*.json]
    metric_relabel_configs:
      - action: labeldrop
        regex: job|instance

  # The values with which workers ended: files that Prometheus serves to itself, from --web.user-assets.
  - job_name: final
    scrape_interval: 5s
    honor_labels: true
    file_sd_configs:
      - files: [targets/final-*.json]
    metric_relabel_configs:
      - action: labeldrop
        regex: job|instance
