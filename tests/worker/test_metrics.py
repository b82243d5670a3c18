import math
import sys
import threading
from collections import Counter
from http.client import HTTPConnection

import psutil
import pytest
import torch
from prometheus_client.parser import text_string_to_metric_families

from gossiplab_node.training.counters import Counters
from gossiplab_node.worker.metrics import LINKS_PER_NODE, Metrics

CPU = torch.device("cpu")


def values(text, name, *labels):
    return {
        tuple(sample.labels[label] for label in labels): sample.value
        for family in text_string_to_metric_families(text.decode())
        for sample in family.samples
        if sample.name == f"gossiplab_{name}"
    }


def test_every_counter_of_a_tally_is_exported_exactly():
    counters = Counters(
        step=50,
        rounds=10,
        link_rounds=20,
        silent_rounds=3,
        sent=Counter({4: 2**40 + 1, 6: 7}),
        received=Counter({4: 11, 6: 13}),
        payload_bytes=90,
        compute_seconds=1.5,
        encode_seconds=0.25,
        wait_seconds=2,
        latest={"accuracy": 1 / 3, "loss": 0.7},
    )
    text = Metrics("ring", 2, {5: counters}, 400, CPU).render()

    assert values(text, "step", "run", "worker", "node") == {("ring", "2", "5"): 50}
    expected = {
        "away": 0,
        "rounds_total": 10,
        "silent_rounds_total": 3,
        "sent_bytes_total": 2**40 + 8,
        "received_bytes_total": 24,
        "payload_bytes_total": 90,
        "dense_bytes_total": 10 * 2 * 400,
    }
    assert {name: values(text, name)[()] for name in expected} == expected
    assert values(text, "link_bytes_total", "peer") == {("4",): 2**40 + 1, ("6",): 7}
    assert values(text, "phase_seconds_total", "phase") == {
        ("compute",): 1.5,
        ("encode",): 0.25,
        ("wait",): 2,
    }
    assert values(text, "evaluation", "figure") == {("accuracy",): 1 / 3, ("loss",): 0.7}
    assert values(text, "memory_bytes")[()] == pytest.approx(psutil.Process().memory_info().rss, rel=0.2)
    assert b"gpu" not in text


def test_a_users_text_stays_text():
    name = 'é "a\\b"} 1\ngossiplab_step{node="9"} 7'
    text = Metrics(name, 0, {0: Counters(latest={name: math.nan})}, 4, CPU).render()

    assert values(text, "step", "run", "node") == {(name, "0"): 0}
    assert math.isnan(values(text, "evaluation", "figure")[(name,)])


def test_a_hub_exports_some_links_and_counts_all():
    hub = Counters(sent=Counter(dict.fromkeys(range(1, 1000), 2)))
    text = Metrics("star", 0, {0: hub}, 4, CPU).render()

    assert len(values(text, "link_bytes_total", "peer")) == LINKS_PER_NODE
    assert values(text, "sent_bytes_total") == {(): 1998}


def test_a_scrape_sees_the_present_tally_on_the_given_interface_alone():
    counters = Counters()
    port = Metrics("ring", 0, {0: counters}, 4, CPU).serve("127.0.0.1", 0)
    counters.step = 7
    connection = HTTPConnection("127.0.0.1", port)
    connection.request("GET", "/metrics")

    assert values(connection.getresponse().read(), "step") == {(): 7}
    listening = [c.laddr for c in psutil.Process().net_connections() if c.status == psutil.CONN_LISTEN]
    assert [address.ip for address in listening if address.port == port] == ["127.0.0.1"]


def test_rendering_is_safe_while_training_adds_keys():
    counters, done = Counters(), threading.Event()
    metrics = Metrics("ring", 0, {0: counters}, 4, CPU)

    def train():
        while not done.is_set():
            counters.step += 1
            if counters.step % 50 == 0:
                counters.sent.clear()
                counters.latest.clear()
            counters.sent[counters.step] = counters.latest[str(counters.step)] = 1

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    thread = threading.Thread(target=train)
    thread.start()
    steps = set()
    try:
        while len(steps) < 100 and thread.is_alive():
            steps.add(values(metrics.render(), "step")[()])
    finally:
        done.set()
        thread.join()
        sys.setswitchinterval(interval)
    assert len(steps) == 100


def test_a_missing_nvml_costs_only_the_gpus_use(monkeypatch):
    def missing(device):
        raise ModuleNotFoundError("pynvml")

    monkeypatch.setattr(torch.cuda, "memory_reserved", lambda device: 512)
    metrics = Metrics("ring", 0, {}, 4, torch.device("cuda"))

    monkeypatch.setattr(torch.cuda, "utilization", lambda device: 40)
    assert values(metrics.render(), "gpu_utilization_ratio") == {(): 0.4}
    monkeypatch.setattr(torch.cuda, "utilization", missing)
    assert values(metrics.render(), "gpu_utilization_ratio") == {}
    assert values(metrics.render(), "gpu_memory_bytes") == {(): 512}
