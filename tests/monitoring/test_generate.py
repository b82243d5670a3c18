import json
import runpy

import pytest
import yaml

from gossiplab.dashboard.compose import OFFICIAL_GRAFANA, OFFICIAL_PROMETHEUS
from gossiplab.paths import SHIPPED

MONITORING = SHIPPED / "monitoring"


@pytest.mark.filterwarnings("ignore:Prefer using dashboardv2")  # provisioned files use the first schema
def test_the_committed_files_are_what_the_generator_writes():
    generated = runpy.run_path(str(MONITORING / "generate.py"))["generated"]()

    assert len(generated) == 2
    for path, text in generated.items():
        assert path.read_text() == text, "run: python monitoring/generate.py"


def test_every_query_uses_the_provisioned_source_and_the_chosen_runs():
    (source,) = yaml.safe_load((MONITORING / "grafana/datasources/prometheus.yml").read_text())["datasources"]
    board = json.loads((MONITORING / "grafana/dashboards/gossiplab.json").read_text())
    targets = [target for panel in board["panels"] for target in panel.get("targets", ())]

    assert {target["datasource"]["uid"] for target in targets} == {source["uid"]}
    assert all(target["expr"].count("{") == target["expr"].count('{run=~"$run"') > 0 for target in targets)
    assert len({panel["id"] for panel in board["panels"]}) == len(board["panels"])


def test_every_panel_lies_within_the_24_columns():
    board = json.loads((MONITORING / "grafana/dashboards/gossiplab.json").read_text())

    assert max(panel["gridPos"]["x"] + panel["gridPos"]["w"] for panel in board["panels"]) == 24


def test_the_compose_file_defaults_to_the_images_that_are_pulled():
    services = yaml.safe_load((SHIPPED / "docker-compose.yml").read_text())["services"]

    assert services["prometheus"]["image"].endswith(f":-{OFFICIAL_PROMETHEUS}}}")
    assert services["grafana"]["image"].endswith(f":-{OFFICIAL_GRAFANA}}}")
