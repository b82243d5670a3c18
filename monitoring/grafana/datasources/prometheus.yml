apiVersion: 1
datasources:
  - name: Prometheus
    uid: gossiplab-prometheus
    type: prometheus
    access: proxy
    url: http://prometheus:9090
    isDefault: true
    editable: false
    jsonData:
      timeInterval: 2s
      prometheusType: Prometheus
      # From this version on, Grafana asks for a label's values without listing every series.
      prometheusVersion: 2.40.0
