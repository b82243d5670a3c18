"""Writes Grafana's dashboard, and the page that stands in for it: `python monitoring/generate.py`."""

import html
import json
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote, urlencode

from grafana_foundation_sdk.builders import common, dashboard, prometheus, statetimeline, table, timeseries
from grafana_foundation_sdk.cog.encoder import JSONEncoder
from grafana_foundation_sdk.models.common import DataSourceRef, LegendDisplayMode, LegendPlacement
from grafana_foundation_sdk.models.dashboard import (
    DashboardCursorSync,
    DataTransformerConfig,
    DynamicConfigValue,
    FieldColorModeId,
    ValueMap,
    ValueMappingResult,
    VariableOption,
    VariableRefresh,
    VariableSort,
)
from grafana_foundation_sdk.models.prometheus import PromQueryFormat

SOURCE = DataSourceRef(type_val="prometheus", uid="gossiplab-prometheus")
RUN = 'run=~"$run"'
ALL_RUNS = "(?s).+"
DEFAULT_LINES = "64"


def series(name: str) -> str:
    return f"gossiplab_{name}{{{RUN}}}"


def figure(name: str) -> str:
    return f'gossiplab_evaluation{{{RUN}, figure="{name}"}}'


def total(name: str) -> str:
    return f"sum by (run) ({series(name)})"


def extreme(selector: str, rank: str = "topk") -> str:
    """Selects the `$lines` series that end highest, or lowest. A bare topk would choose anew at every instant."""
    return f"{selector} and {rank}($lines, last_over_time({selector}[$__range] @ end()))"


MEAN_ACCURACY = f"avg by (run) ({figure('accuracy')})"
ACCURACY_OF_AVERAGE = f"max by (run) ({figure('accuracy_of_average')})"
STEP = f"min by (run) ({series('step')})"
COMPRESSION = f"{total('dense_bytes_total')} / ({total('sent_bytes_total')} > 0)"
TRIGGER_RATE = f"1 - {total('silent_rounds_total')} / ({total('rounds_total')} > 0)"

# A worker that has finished is silent until its final values are scraped, hence the 10 s of grace.
_UP = f'up{{{RUN}, job="live"}}'
HEALTH = (
    f"1 + 2 * {series('worker_finished')} or 2 * max by (run, worker) (max_over_time({_UP}[10s]) and {_UP})"
)
STATES = [("Not answering", "red"), ("Stopped early", "orange"), ("Running", "green"), ("Finished", "blue")]

COLUMNS = [
    ("Nodes", "none", f"count by (run) ({series('step')})"),
    ("Step", "none", STEP),
    ("Accuracy, mean", "percentunit", MEAN_ACCURACY),
    ("Accuracy of average", "percentunit", ACCURACY_OF_AVERAGE),
    ("Bytes sent", "decbytes", total("sent_bytes_total")),
    ("Payload bytes", "decbytes", total("payload_bytes_total")),
    ("Compression ratio", "suffix:×", COMPRESSION),
    ("Trigger rate", "percentunit", TRIGGER_RATE),
    ("Workers lost", "none", f"sum by (run) (({HEALTH}) < bool 2)"),
]


@dataclass(frozen=True)
class Chart:
    title: str
    unit: str
    description: str
    queries: dict[str, str]
    """The query of each line, under its text in the legend."""


NODE = "{{run}} node {{node}}"
WORKER = "{{run}} worker {{worker}}"
_OTHER_FIGURES = f'gossiplab_evaluation{{{RUN}, figure!~"accuracy|accuracy_of_average|loss|disagreement"}}'

ROWS = {
    "Learning": [
        Chart(
            "Accuracy",
            "percentunit",
            "On the test set: the mean over the nodes' own models, and the model that averages them.",
            {"{{run}} mean": MEAN_ACCURACY, "{{run}} averaged model": ACCURACY_OF_AVERAGE},
        ),
        Chart(
            "Accuracy of each node",
            "percentunit",
            "Where there are more nodes than lines, the least accurate.",
            {NODE: extreme(figure("accuracy"), "bottomk")},
        ),
        Chart("Loss", "none", "The mean over nodes.", {"{{run}}": f"avg by (run) ({figure('loss')})"}),
        Chart(
            "Loss of each node",
            "none",
            "Where there are more nodes than lines, those with the highest loss.",
            {NODE: extreme(figure("loss"))},
        ),
        Chart(
            "Disagreement between neighbours",
            "sci",
            "RMS distance from a node's weights to its neighbours'.",
            {
                "{{run}} mean": f"avg by (run) ({figure('disagreement')})",
                "{{run}} largest": f"max by (run) ({figure('disagreement')})",
            },
        ),
        Chart(
            "Other metrics",
            "none",
            "Validation accuracy, another task's objective and your own metrics: the mean over nodes.",
            {"{{run}} {{figure}}": f"avg by (run, figure) ({_OTHER_FIGURES})"},
        ),
    ],
    "Communication": [
        Chart(
            "Bytes sent",
            "decbytes",
            "Every serialized message on every link, and the compressed updates alone.",
            {"{{run}}": total("sent_bytes_total"), "{{run}} payload": total("payload_bytes_total")},
        ),
        Chart(
            "Bytes on each link",
            "decbytes",
            "Where there are more links than lines, the busiest.",
            {"{{run}} {{node}} → {{peer}}": extreme(series("link_bytes_total"))},
        ),
        Chart(
            "Compression ratio",
            "suffix:×",
            "A float32 model on each link in each round, over the bytes sent. Silence counts as a saving.",
            {"{{run}}": COMPRESSION},
        ),
        Chart(
            "Trigger rate",
            "percentunit",
            "The share of rounds so far in which a node sent an update.",
            {"{{run}}": TRIGGER_RATE},
        ),
    ],
    "Resources": [
        Chart(
            "Time in compute, encode and wait",
            "s",
            "So far, the mean over nodes. Wait includes the turns of other nodes on the same worker.",
            {"{{run}} {{phase}}": f"avg by (run, phase) ({series('phase_seconds_total')})"},
        ),
        Chart("Step", "none", "The slowest node's.", {"{{run}}": STEP}),
        Chart("Nodes away", "none", "Taken out by planned faults.", {"{{run}}": total("away")}),
        Chart(
            "Memory",
            "bytes",
            "Of each worker; where there are more workers than lines, the largest.",
            {
                WORKER: extreme(series("memory_bytes")),
                f"{WORKER} GPU": extreme(series("gpu_memory_bytes")),
            },
        ),
        Chart(
            "GPU use",
            "percentunit",
            "The busy share of each running worker's card, whoever uses it. Empty on a CPU.",
            {
                WORKER: f"{extreme(series('gpu_utilization_ratio'))} "
                f"unless on (run, worker) {series('worker_finished')}"
            },
        ),
    ],
}

WITHOUT_GRAFANA = [
    ("Accuracy of each node", extreme(figure("accuracy"), "bottomk")),
    ("Loss of each node", extreme(figure("loss"))),
    ("Bytes on each link", extreme(series("link_bytes_total"))),
    ("Compression ratio", COMPRESSION),
    ("Trigger rate", TRIGGER_RATE),
    ("Disagreement between neighbours", f"avg by (run) ({figure('disagreement')})"),
    ("Health: " + ", ".join(f"{code} {name.lower()}" for code, (name, _) in enumerate(STATES)), HEALTH),
]


def query(expression: str, index: int = 0) -> prometheus.Dataquery:
    return prometheus.Dataquery().datasource(SOURCE).ref_id(chr(ord("A") + index)).expr(expression)


def runs_panel() -> table.Panel:
    panel = (
        table.Panel()
        .title("Runs")
        .description("The latest values of a run in progress, and the final values of one that has finished.")
        .datasource(SOURCE)
        .span(24)
        .height(6)
        .with_transformation(DataTransformerConfig(id_val="merge", options={}))
        .with_transformation(
            DataTransformerConfig(id_val="organize", options={"excludeByName": {"Time": True}})
        )
    )
    for index, (name, unit, expression) in enumerate(COLUMNS):
        target = query(expression, index).instant().format(PromQueryFormat.TABLE)
        settings = [DynamicConfigValue("displayName", name), DynamicConfigValue("unit", unit)]
        panel.with_target(target).override_by_name(f"Value #{target.build().ref_id}", settings)
    return panel


def health_panel() -> statetimeline.Panel:
    names = {str(code): ValueMappingResult(name, colour) for code, (name, colour) in enumerate(STATES)}
    return (
        statetimeline.Panel()
        .title("Node health")
        .description("A row for each worker, whose nodes live and die with it.")
        .datasource(SOURCE)
        .span(12)
        .height(8)
        .per_page(16)
        .merge_values(True)
        .color_scheme(dashboard.FieldColor().mode(FieldColorModeId.FIXED))  # thresholds would hide the names
        .mappings([ValueMap(names)])
        .with_target(query(HEALTH).range().legend_format(WORKER))
    )


def chart_panel(chart: Chart) -> timeseries.Panel:
    legend = common.VizLegendOptions().display_mode(LegendDisplayMode.LIST).placement(LegendPlacement.BOTTOM)
    panel = (
        timeseries.Panel()
        .title(chart.title)
        .description(chart.description)
        .datasource(SOURCE)
        .unit(chart.unit)
        .span(12)
        .height(8)
        .max_data_points(450)
        .legend(legend.show_legend(True))
    )
    for index, (name, expression) in enumerate(chart.queries.items()):
        panel.with_target(query(expression, index).range().legend_format(name))
    return panel


def grafana_dashboard() -> str:
    runs = (
        dashboard.QueryVariable("run")
        .label("Runs")
        .datasource(SOURCE)
        .query("label_values(up, run)")
        .refresh(VariableRefresh.ON_TIME_RANGE_CHANGED)
        .sort(VariableSort.ALPHABETICAL_ASC)
        .multi(True)
        .include_all(True)
        .all_value(ALL_RUNS)
        .current(VariableOption(text="All", value="$__all"))
    )
    lines = (
        dashboard.CustomVariable("lines")
        .label("Most lines in a panel")
        .values(f"8,{DEFAULT_LINES},256,1024")
        .current(VariableOption(text=DEFAULT_LINES, value=DEFAULT_LINES))
    )
    board = (
        dashboard.Dashboard("gossiplab")
        .uid("gossiplab")
        .readonly()
        .time("now-15m", "now")
        .refresh("5s")
        .tooltip(DashboardCursorSync.CROSSHAIR)
        .with_variable(runs)
        .with_variable(lines)
        .with_panel(runs_panel())
    )
    for title, charts in ROWS.items():
        board.with_row(dashboard.Row(title))
        for chart in charts:
            board.with_panel(chart_panel(chart))
    board.with_panel(health_panel())
    model = board.build()
    for number, panel in enumerate(model.panels or (), start=1):
        panel.id_val = number
    return json.dumps(model, cls=JSONEncoder, indent=1, sort_keys=True) + "\n"


def prometheus_page() -> str:
    """Leads to Prometheus's own graphs, whose address is too long to print."""
    parameters: dict[str, str] = {}
    for index, (title, expression) in enumerate(WITHOUT_GRAFANA):
        for variable, value in {"$run": ALL_RUNS, "$lines": DEFAULT_LINES, "$__range": "15m"}.items():
            expression = expression.replace(variable, value)
        graph = {"expr": f"# {title}\n{expression}", "tab": "0", "range_input": "15m"}
        parameters |= {f"g{index}.{key}": value for key, value in graph.items()}
    link = html.escape(f"/graph?{urlencode(parameters, quote_via=quote)}")
    return f'<!doctype html>\n<title>gossiplab</title>\n<meta http-equiv="refresh" content="0; url={link}">\n'


def generated() -> dict[Path, str]:
    here = Path(__file__).parent
    return {
        here / "grafana" / "dashboards" / "gossiplab.json": grafana_dashboard(),
        here / "prometheus" / "served" / "index.html": prometheus_page(),
    }


if __name__ == "__main__":
    for path, text in generated().items():
        path.write_text(text)
