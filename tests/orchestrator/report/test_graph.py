import re

import pytest

from gossiplab.configfile import load_graph
from gossiplab.report.graph import MAX_DRAWN_LINKS, graph_spec, graph_text, layout
from gossiplab_node.config.topology import KINDS


@pytest.mark.parametrize("kind", KINDS)
def test_every_node_has_its_own_place_and_label(kind):
    for nodes in (1, 2, 4, 12):
        graph = load_graph(kind, nodes)
        assert max(map(abs, layout(graph))) <= 1 + 1e-9
        assert sorted(map(int, re.findall(r"\d+", graph_text(graph)))) == list(range(nodes))


def test_each_link_carries_its_traffic():
    traffic = {(0, 1): 5, (1, 0): 7}
    rows = graph_spec(load_graph("ring", 2), traffic)["layer"][0]["data"]["values"]
    assert {(row["sender"], row["receiver"]): row["traffic"] for row in rows} == traffic


def test_a_dense_graph_is_sampled_and_says_so():
    spec = graph_spec(load_graph("complete", 110))
    assert len(spec["layer"][0]["data"]["values"]) <= MAX_DRAWN_LINKS
    assert spec["title"]["subtitle"] == ["2,998 of 5,995 links"]
