import re
import shutil
import subprocess

import pytest

from gossiplab.report.document import Report

from .conftest import write_index

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
LABEL = "</script><img src=x.png>'\"&"
CHOOSE_LOCAL = """<script>new MutationObserver(() => {
  const choice = document.querySelector("select");
  choice.selectedIndex = 1;
  choice.dispatchEvent(new Event("change"));
}).observe(document.body, {attributes: true})</script>"""


def open_page(page):
    """The page after its scripts ran, and what it told the console."""
    options = [
        *("--headless", "--no-sandbox", "--disable-gpu", "--no-first-run", f"--user-data-dir={page}-profile"),
        *("--disable-background-networking", "--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND"),
        *("--enable-logging=stderr", "--virtual-time-budget=60000", "--dump-dom"),
    ]
    done = subprocess.run([CHROMIUM, *options, page.as_uri()], capture_output=True, text=True, check=True)
    return done.stdout, [line for line in done.stderr.splitlines() if ":CONSOLE" in line]


@pytest.mark.skipif(not CHROMIUM, reason="Chromium is not installed")
def test_the_page_draws_every_figure_offline_and_keeps_text_as_text(make_run, tmp_path):
    faults = [{"name": "leave", "node": 1, "start": 5, "end": 15}]
    make_run("s/a", faults=faults)
    make_run("s/b", faults=faults, seed=1, sent=120)
    make_run("s/c", algorithm="local", sent=0)
    report = Report([write_index(tmp_path / "s", {"a": {"label": LABEL}, "b": {"label": LABEL}, "c": {}})])
    report.write_page(page := tmp_path / "report.html")

    # The page's policy stops any request, and tells the console. One for a file beside it shows that it does.
    with page.open("a") as file:
        file.write('<img src="control.png">' + CHOOSE_LOCAL)
    shown, console = open_page(page)
    assert console
    assert all("control.png" in line and "Content Security Policy" in line for line in console), console
    assert 'data-drawn="yes"' in shown
    figures = re.findall(r"<figure.*?</figure>", shown, re.S)
    assert len(figures) == sum(len(section.views[-1].figures) for section in report.sections if section.views)
    assert all("<path" in figure for figure in figures)
    assert "nothing was sent" in shown and ">Samples<" in shown
    for tag in ("td", "option", "text"):
        assert re.search(f"<{tag}[^>]*>&lt;/script&gt;&lt;img", shown)
