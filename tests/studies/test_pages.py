import re
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

ROOT = Path(__file__).parents[2]


def draw(root, *options):
    command = [sys.executable, "-m", "studies", "draw", *options]
    return subprocess.run(command, cwd=root, capture_output=True, text=True)


def replace(path, old, new):
    text = path.read_text("utf-8")
    assert old in text
    path.write_text(text.replace(old, new, 1), "utf-8")


@pytest.fixture
def copy(tmp_path):
    shutil.copytree(ROOT / "studies", tmp_path / "studies")
    shutil.copy(ROOT / "README.md", tmp_path)
    return tmp_path


def test_the_pages_are_what_the_stored_runs_give():
    done = draw(ROOT, "--check")
    assert done.returncode == 0, done.stderr


def test_a_page_or_figure_that_differs_from_the_stored_runs_fails_the_check_until_it_is_drawn(copy):
    edited = ["README.md", "studies/defaults/README.md", "studies/quickstart/accuracy_by_bytes.svg"]
    replace(copy / edited[0], "Alone they reach ", "Alone they reach 1")
    replace(copy / edited[1], "| 0.1 | 3 |", "| 0.1 | 4 |")
    replace(copy / edited[2], "Bytes sent<", "Bits sent<")
    replace(copy / "studies/compression/compressors.yaml", "steps: 400", "steps: 500")

    done = draw(copy, "--check")
    assert done.returncode == 1
    assert set(re.findall(r"[\w/]+\.(?:md|svg)", done.stderr)) == {*edited, "studies/compression/README.md"}
    assert "| 0.1 | 4 |" in (copy / edited[1]).read_text("utf-8")

    assert draw(copy).returncode == 0
    assert all((copy / page).read_bytes() == (ROOT / page).read_bytes() for page in edited[:2])
    assert "Bytes sent<" in (copy / edited[2]).read_text("utf-8")
    assert "No run of [compressors.yaml]" in (copy / "studies/compression/README.md").read_text("utf-8")


def test_seeds_of_two_revisions_are_not_averaged(copy):
    path = copy / "studies/quickstart/results/algorithms/runs.csv"
    runs = pd.read_csv(path, dtype={"id": str})
    runs.loc[0, "revisions.mlp"] += 1
    runs.to_csv(path, index=False)
    done = draw(copy)
    assert done.returncode == 1
    assert "differ in a revision" in done.stderr
    assert runs["id"][0] in done.stderr


def test_the_links_of_the_pages_lead_to_files():
    links = [
        page.parent / target
        for page in ROOT.glob("studies/**/README.md")
        for target in re.findall(r"\]\(([^)#]+)", page.read_text("utf-8"))
    ]
    assert links
    assert [link for link in links if not link.exists()] == []
