import time

import pytest

from gossiplab.runs.display import Display
from gossiplab.runs.supervisor import Progress
from gossiplab_node.contract.objective import ACCURACY, Objective


@pytest.mark.parametrize(
    ("objective", "figures"),
    [
        (None, ""),
        (ACCURACY, "loss 2.000  accuracy 12.3%  "),
        (Objective(column="test_rmse", higher_is_better=False), "loss 2.000  test_rmse 0.1234  "),
    ],
)
def test_a_progress_line_shows_the_objective_in_its_own_format(capsys, objective, figures):
    Display().progress(Progress(5, 10, 2000, objective, loss=2, score=0.12341, metrics_ports={}))
    assert capsys.readouterr().out == f"step 5/10  {figures}sent 2.0 kB\n"


def test_without_a_terminal_an_hour_is_a_few_plain_lines(capsys, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    second = 0
    monkeypatch.setattr(time, "monotonic", lambda: second)
    with Display() as display:
        for second in range(3600):
            display.show(f"[b]{second}", second, 3600)
    lines = capsys.readouterr().out.splitlines()
    assert lines[:3] == ["[b]0", "[b]5", "[b]10"]
    assert len(lines) < 60
