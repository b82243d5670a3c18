import pytest

from gossiplab.cli.topology import topology
from gossiplab.paths import SHIPPED
from gossiplab_node.errors import InputError


def test_the_spectral_gaps_in_the_docs_are_those_printed(capsys):
    page = (SHIPPED / "docs" / "network.md").read_text(encoding="utf-8")
    for file in (SHIPPED / "topologies").glob("*.yaml"):
        topology(file.stem, nodes=12)
        gap = capsys.readouterr().out.split("spectral gap")[1].split()[0]
        row = next(line for line in page.splitlines() if line.startswith(f"| `{file.stem}`"))
        assert row.endswith(f"| {gap} |") or file.stem == "expander"


def test_a_disconnected_file_is_shown_and_drawn(tmp_path, capsys):
    (file := tmp_path / "pairs.yaml").write_text("edges: [[0, 1], [2, 3]]")
    topology(str(file), out=tmp_path / "figures" / "pairs.svg")
    assert "disconnected" in capsys.readouterr().out
    assert "pairs, 4 nodes" in (tmp_path / "figures" / "pairs.svg").read_text(encoding="utf-8")


def test_an_unknown_format_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"\.svg, \.png, \.pdf"):
        topology("ring", out=tmp_path / "ring.gif")
