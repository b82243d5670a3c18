import pytest

from gossiplab.configfile import load_experiment
from gossiplab_node.topology import build_graph
from gossiplab_node.transport.shaping import Shaper


def shaper(link, topology="ring", seed=0):
    experiment = load_experiment({"link": link, "topology": topology}).experiment
    return Shaper(0, build_graph(experiment.topology, 8, 0), experiment.link, seed)


def test_messages_queue_on_their_own_link_only():
    links = shaper({"rate": "8kbit", "delay": "50ms"})
    assert links.arrival(1, 1000, 10) == pytest.approx(11.05)
    assert links.arrival(1, 500, 10.2) == pytest.approx(11.55)
    assert links.arrival(7, 500, 10.2) == pytest.approx(10.75)
    assert links.arrival(1, 100, 20) == pytest.approx(20.15)


def test_all_links_share_the_uplink():
    links = shaper({"uplink": "8kbit"})
    assert [links.arrival(peer, 1000, 0) for peer in (1, 7)] == pytest.approx([1, 2])


def test_one_link_can_differ():
    links = shaper({"rate": "8kbit"}, {"kind": "ring", "links": [{"between": [0, 7], "rate": "800bit"}]})
    assert [links.arrival(peer, 1000, 0) for peer in (1, 7)] == pytest.approx([1, 10])


def test_jitter_is_seeded_bounded_and_keeps_order():
    def arrivals(seed, gap):
        links = shaper({"delay": "100ms", "jitter": "40ms"}, seed=seed)
        return [links.arrival(1, 10, round * gap, round) for round in range(300)]

    delays = [arrival - round for round, arrival in enumerate(arrivals(0, 1))]
    assert 0.06 <= min(delays) < 0.065
    assert 0.135 < max(delays) <= 0.14
    assert arrivals(0, 1) == arrivals(0, 1) != arrivals(1, 1)
    assert arrivals(0, 0.001) == sorted(arrivals(0, 0.001))


def test_an_unshaped_link_takes_no_time():
    assert shaper({}).arrival(1, 10**9, 3.0) == 3.0
