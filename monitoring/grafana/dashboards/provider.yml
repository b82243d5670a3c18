apiVersion: 1
providers:
  - name: gossiplab
    type: file
    disableDeletion: true
    allowUiUpdates: false
    options:
      path: /etc/grafana/provisioning/dashboards
