# The dashboard: Prometheus and Grafana, on free ports of 127.0.0.1. docs/monitoring.md describes it.
# gossiplab starts a copy of this file, as one project for each user. The nodes' compose file is
# rendered from the topology for each run (`gossiplab render` writes it out).
services:
  prometheus:
    image: ${GOSSIPLAB_PROMETHEUS_IMAGE:-prom/prometheus:v3.5.0}
    command:
      - --config.file=/monitoring/prometheus.yml
      - --web.user-assets=/monitoring/served
      - --storage.tsdb.path=/tmp/data
      - --storage.tsdb.retention.size=2GB
    user: "65534:65534"
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    ports: ["127.0.0.1::9090"]
    volumes:
      - ./monitoring/prometheus:/monitoring:ro,z
      # A new volume takes the mode of the folder it covers, and every image lets `nobody` write /tmp.
      - samples:/tmp

  grafana:
    image: ${GOSSIPLAB_GRAFANA_IMAGE:-grafana/grafana:12.1.0}
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_ANONYMOUS_ORG_ROLE: Viewer
      GF_AUTH_BASIC_ENABLED: "false"
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_SECURITY_ADMIN_PASSWORD: ${GOSSIPLAB_GRAFANA_PASSWORD:?gossiplab sets a random one}
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/provisioning/dashboards/gossiplab.json
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES: "false"
      GF_PLUGINS_PREINSTALL_DISABLED: "true"
      GF_SNAPSHOTS_EXTERNAL_ENABLED: "false"
      GF_NEWS_NEWS_FEED_ENABLED: "false"
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    ports: ["127.0.0.1::3000"]
    volumes:
      - ./monitoring/grafana/datasources:/etc/grafana/provisioning/datasources:ro,z
      - ./monitoring/grafana/dashboards:/etc/grafana/provisioning/dashboards:ro,z

volumes:
  samples: {}
