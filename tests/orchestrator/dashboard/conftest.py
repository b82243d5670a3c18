import json
import shutil
import time
from contextlib import closing
from urllib.parse import urlencode
from urllib.request import ProxyHandler, build_opener

import pytest

from gossiplab.dashboard import stop_dashboards
from gossiplab.dashboard.compose import OFFLINE_PROMETHEUS
from gossiplab.paths import SHIPPED
from gossiplab.runtimes.docker.engine import OFFLINE_BASE, engine, image_id
from gossiplab_node.errors import RunError

ALL_RUNS = "(?s).+"


@pytest.fixture(autouse=True)
def state_home(tmp_path, monkeypatch):
    """Keeps each test's stack apart from the user's, and removes it."""
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "état $of mine"))
    yield tmp_path / "état $of mine"
    stop_dashboards()


@pytest.fixture
def program():
    if not shutil.which("prometheus"):
        pytest.skip("prometheus is not on PATH")


@pytest.fixture
def client():
    try:
        client = engine()
    except RunError as error:
        pytest.skip(str(error))
    with closing(client):
        if not (image_id(client, OFFLINE_PROMETHEUS) and image_id(client, OFFLINE_BASE)):
            pytest.skip("the offline images are missing: make offline-images")
        yield client


class View:
    """Runs the committed dashboard's queries as Grafana would."""

    def __init__(self, dashboard):
        self.base = dashboard.prometheus
        board = json.loads((SHIPPED / "monitoring/grafana/dashboards/gossiplab.json").read_text())
        self.targets = {panel["title"]: panel["targets"] for panel in board["panels"] if "targets" in panel}
        overrides = board["panels"][0]["fieldConfig"]["overrides"]
        self.columns = [override["properties"][0]["value"] for override in overrides]

    def get(self, path, **parameters):
        with build_opener(ProxyHandler({})).open(f"{self.base}{path}?{urlencode(parameters)}") as response:
            return response.read().decode()

    def query(self, expression, run=ALL_RUNS, *, over_time=False):
        """The last value of each series, by its labels' values in the order of their names."""
        for variable, value in {"$run": run, "$lines": "64", "$__range": "15m"}.items():
            expression = expression.replace(variable, value)
        if over_time:
            now = time.time()
            answer = self.get("/api/v1/query_range", query=expression, start=now - 900, end=now, step=2)
        else:
            answer = self.get("/api/v1/query", query=expression)
        return {
            tuple(value for name, value in sorted(row["metric"].items()) if name != "__name__"): float(
                (row["values"][-1] if over_time else row["value"])[1]
            )
            for row in json.loads(answer)["data"]["result"]
        }

    def panel(self, title, run=ALL_RUNS):
        """What each of the panel's queries draws."""
        return [self.query(target["expr"], run, over_time=target["range"]) for target in self.targets[title]]

    def row(self, run):
        """The run's row in the table."""
        return {name: cells.get((run,)) for name, cells in zip(self.columns, self.panel("Runs"), strict=True)}

    def health(self):
        names = ["not answering", "stopped early", "running", "finished"]
        states = self.query(self.targets["Node health"][0]["expr"])
        return {worker: names[int(code)] for worker, code in states.items()}

    @staticmethod
    def wait(read, expected, seconds=200):
        deadline = time.monotonic() + seconds
        while (found := read()) != expected and time.monotonic() < deadline:
            time.sleep(0.2)
        assert found == expected


@pytest.fixture
def view_of():
    return View
