"""The live view of runs: a Prometheus for each user, with Grafana under Docker. See docs/monitoring.md."""

from gossiplab.dashboard.dashboard import Dashboard, running_dashboards, stop_dashboards

__all__ = ["Dashboard", "running_dashboards", "stop_dashboards"]
