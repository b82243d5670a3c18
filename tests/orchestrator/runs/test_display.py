import time

from gossiplab.runs.display import Display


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
