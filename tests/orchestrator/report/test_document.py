import json
from xml.etree import ElementTree

import numpy as np
import vl_convert

from gossiplab.report import write_report
from gossiplab.report.document import Report
from gossiplab_node.contract.objective import ACCURACY
from gossiplab_node.contract.runfolder import RunFolder
from gossiplab_node.coordinator.records import Records

from .conftest import write_index


def specs(*folders):
    return {figure.name: figure.spec for figure in Report(folders).figures()}


def curves(spec):
    return {
        row["name"]: row for layer in spec["layer"] if "transform" in layer for row in layer["data"]["values"]
    }


def test_bands_are_over_seeds_or_else_say_that_they_are_over_nodes(make_run):
    first, second = make_run("a", [0.5, 0.8]), make_run("b", [0.5, 0.82], seed=1)
    alone, both = specs(first)["accuracy-nodes-steps"], specs(first, second)["accuracy-nodes-steps"]
    assert alone["title"]["subtitle"] == "Bands: spread over nodes"
    np.testing.assert_allclose(curves(alone)["sparq"]["high"], [50.7304, 80.7304], atol=1e-3)
    assert "over seeds" in both["title"]["subtitle"]
    np.testing.assert_allclose(curves(both)["sparq"]["high"], [50, 81 + 12.706], atol=1e-3)


def test_influence_is_shown_only_where_it_is_uneven(make_run):
    shares = specs(make_run("a", topology="dag"))["influence"]["layer"][0]["data"]["values"][0]["share"]
    assert shares == [100, 0, 0, 0]
    assert "influence" not in specs(make_run("b", topology="exponential"))
    assert "influence" not in specs(make_run("c", topology="dag", algorithm="local"))


def test_the_chart_of_classes_shows_their_names(make_run):
    folder, names = make_run("a"), ["NA", "007", "é'] + \\", "owl, barn"]
    Records(RunFolder(folder), ACCURACY).write_classes(np.ones((4, 4)), names)
    drawn = vl_convert.vegalite_to_svg(specs(folder)["classes"])
    labels = [text.text for text in ElementTree.fromstring(drawn).findall(".//{*}text")]
    assert [label for label in labels if label in names] == names


def test_silence_is_a_share_of_the_rounds_between_evaluations(make_run):
    rows = specs(make_run("a"))["silence"]["data"]["values"]
    assert [row["value"] for row in rows[:2]] == [[20] * 3, [0] * 3]
    assert (rows[0]["x"], rows[0]["x2"]) == ([0, 10, 20], [10, 20, 30])


def test_faults_are_shaded_and_named(make_run):
    faults = [
        {"name": "leave", "node": 1, "start": 5, "end": 15},
        {"name": "cut", "link": [2, 3], "start": 20},
    ]
    spec = specs(make_run("a", faults=faults))["accuracy-nodes-steps"]
    assert [(row["start"], row["end"]) for row in spec["layer"][0]["data"]["values"]] == [(5, 15), (20, 30)]
    drawn = vl_convert.vegalite_to_svg(spec)
    assert ">node 1 away<" in drawn and ">link 2–3 cut<" in drawn


def test_odd_runs_are_drawn_whole(make_run):
    one_node = make_run("a", [0.9], nodes=1, sent=0, algorithm="local", average=False)
    crowd = make_run("b", nodes=1000)
    for folder, least in ((one_node, 5), (crowd, 12)):
        figures = specs(folder)
        assert len(figures) == least
        for spec in figures.values():
            assert "NaN" not in vl_convert.vegalite_to_svg(json.dumps(spec, allow_nan=False))


def test_a_run_that_failed_gets_a_report_that_says_why(make_run):
    path = make_run("a", status="failed", summary={"error": "it diverged\nlog lines"})
    write_report([path], path / "report.html")
    assert ">it diverged<" in (path / "report.html").read_text()


def test_many_groups_are_all_drawn_in_panels_of_eight(make_run, tmp_path):
    random, points = np.random.default_rng(0), {}
    for steps in range(60):
        algorithm = {"local_steps": steps} if steps else "local"
        make_run(f"s/{steps}", random.uniform(size=20).tolist(), algorithm=algorithm)
        points[str(steps)] = {"label": f"H {steps}"}
    report = Report([write_index(tmp_path / "s", points)])
    panels = [curves(figure.spec) for figure in report.figures() if figure.name.startswith("loss-nodes")]
    assert all(len(panel) <= 8 and "H 0" in panel for panel in panels)
    assert len(set().union(*panels)) == 60
    names = [figure.name for figure in report.figures()]
    assert len(set(names)) == len(names)
    report.write_page(page := tmp_path / "report.html")
    assert page.stat().st_size < 1_000_000
