import re
from pathlib import Path

import networkx as nx
import numpy as np
import pytest
import yaml

from gossiplab.configfile import dump_experiment, load_experiment, load_graph, load_sweep
from gossiplab.configfile.keys import all_keys
from gossiplab.paths import SHIPPED
from gossiplab_node.errors import InputError


def load(config, overrides=()):
    return load_experiment(config, overrides).experiment


def test_loose_spellings_give_the_clean_experiment(write):
    typed = """
Topology: Ring
model: ResNet-18
data: {name: CIFAR-10, validation: 20%}
train: {Batch-Size: 5e1, lr: {name: Piecewise, scale: 1e-3, milestones: 200}, nesterov: no}
algorithm.compressor: Sign TopK
link: {rate: 100 Kbps}
checkpoint:
"""
    lr = {"name": "piecewise", "scale": 0.001, "milestones": [200]}
    clean = {
        "model": "resnet18",
        "data": {"name": "cifar10", "validation": 0.2},
        "train": {"batch_size": np.int64(50), "lr": lr},
        "algorithm": "sparq",
        "link": {"rate": "100kbit"},
    }
    assert load(write(typed)) == load(clean)


@pytest.mark.parametrize(
    ("typed", "message"),
    [
        ("train:\n  stpes: 5", "line 2: train.stpes: unknown key; did you mean `steps`"),
        ("batch_size: 5", "line 1: batch_size: unknown key here; did you mean `train.batch_size`"),
        ("seed: 1\nSeed: 2", "line 2: seed: is given twice"),
        ("train: {steps: 1}\ntrain.steps: 2", "line 2: train.steps: is given twice"),
        ("seed: 1\nalgorithm: spark", "line 2: algorithm: `spark` is unknown; did you mean `sparq`"),
        ("topology: rnig", "line 1: topology: .*did you mean `ring`"),
        ("data:\n  name:", "line 2: data.name: has no value"),
        ("nodes: yes", "line 1: nodes: must be a number, not true or false"),
        ("train: {lr: {milestones: [true]}}", "line 1: train.lr.milestones: must be a number"),
        ("nodes: 2.5", "line 1: nodes: must be a whole number, not `2.5`"),
        ("nodes: [4, 8]", "line 1: nodes: .*`sweep: grid:`"),
        ("nodes: 1e9", "line 1: nodes: must be at most 100000"),
        ("train:\n  lr: 0,1", r"line 2: train.lr: `0,1` is not one number.*0\.1"),
        ("link: {delay: 20}", "line 1: link.delay: `20` has no unit"),
        ("topology:\n  edges:\n  - [0, 1]\n  - [1]", r"line 4: topology.edges\[1\]: .*not a pair"),
        ("topology: {edges: [[0, 1000000000]]}", "line 1: .*the limit is 100,000"),
        ("topology: consensus\nnodes: 5", "line 1: consensus has graphs for 4, 8, 12 nodes, not for 5"),
        ("topology: dag\nalgorithm: sparq", "line 1: sparq cannot run on the topology dag"),
        ("sweep:\n  grid: {sead: [1]}", "line 2: sead: unknown key; did you mean `seed`"),
        ("nodes=8", "line 1: must hold keys"),
    ],
)
def test_a_mistake_gets_the_file_the_line_the_key_and_the_cause(write, typed, message):
    with pytest.raises(InputError, match=f"experiment.yaml, {message}"):
        load(write(typed))


@pytest.mark.parametrize("value", ["-1", "true", "x", "''", "[[x], {a: 1}]", "{a: []}", "1e999", "~x/" * 200])
def test_no_value_at_any_key_ends_in_a_traceback(value):
    refused = 0
    for key in all_keys():
        try:
            load_sweep({}, [f"{'.'.join(key)}={value}"])
        except InputError:
            refused += 1
    assert refused > len(list(all_keys())) / 2


def test_overrides_reach_into_bare_values_and_replace_rivals():
    file = {"algorithm": "sparq", "topology": "expander", "train": {"steps": 5, "lr": 0.3}}
    experiment = load(
        file, ["algorithm.local_steps=2", "train.epochs=2", "train.lr.warmup=4", "topology.degree=3"]
    )
    assert (experiment.algorithm.name, experiment.algorithm.local_steps) == ("sparq", 2)
    assert (experiment.train.steps, experiment.train.epochs) == (None, 2)
    assert (experiment.train.lr.scale, experiment.train.lr.warmup) == (0.3, 4)
    assert (experiment.topology.kind, experiment.topology.degree) == ("expander", 3)
    assert load(file, ["topology.kind=star"]).topology == load(file, ["topology=star"]).topology
    assert load(file, {"train": {"momentum": 0.5}}).train.steps == 5
    assert load(file, ["train.steps=null"]).train.steps is None


def test_a_silent_share_chooses_the_adaptive_trigger_as_it_does_in_a_file():
    file = {"algorithm": {"name": "sparq", "trigger": 0}}
    for override in "algorithm.trigger={silent: 50%}", "algorithm.trigger.silent=50%":
        trigger = load(file, [override]).algorithm.trigger
        assert (trigger.name, trigger.silent) == ("adaptive", 0.5)
    named = load_experiment(file, ["algorithm.trigger=2", "algorithm.trigger.silent=50%"])
    assert named.experiment.algorithm.trigger.name == "constant"
    assert named.notices == ["The constant trigger does not read algorithm.trigger.silent."]


def test_what_an_override_drops_is_told():
    file = {"algorithm": {"name": "sparq", "local_steps": 3, "trigger": 0}}
    renamed, replaced = (load_experiment(file, [f"{key}=dpsgd"]) for key in ("algorithm.name", "algorithm"))
    assert renamed.experiment.algorithm.local_steps == 3
    assert renamed.notices == ["dpsgd does not read algorithm.trigger."]
    assert replaced.experiment.algorithm.local_steps == 1
    assert "with its local_steps, trigger" in replaced.notices[0]


@pytest.mark.parametrize(("override", "message"), [("seed", "key=value"), ("seed=[0, 1]", "takes one value")])
def test_a_bad_override_is_named(override, message):
    with pytest.raises(InputError, match=f"override `{re.escape(override)}`.*{message}"):
        load({}, [override])


def test_paths_start_where_they_were_written(write, monkeypatch):
    beside, here = write("", "my.py"), write("", "elsewhere/my.py")
    write("edges: [[0, 1], [1, 2]]", "line.yaml")
    monkeypatch.chdir(here.parent)
    loaded = load_experiment(write("model: my.py:f\ntopology: line.yaml"), ["train.loss=my.py:f"])
    experiment = loaded.experiment
    assert (experiment.model.name, experiment.train.loss.name) == (f"{beside}:f", f"{here}:f")
    assert (loaded.name, experiment.topology.name, experiment.nodes) == ("experiment", "line", 3)


@pytest.mark.parametrize("name", ["1e3", "no", "010", "null", "1:30", "“é”", "a\xa0b", "a: #b\n\tc"])
def test_a_dump_loads_to_an_equal_experiment(write, name):
    experiment = load(
        {
            "topology": {"name": name, "edges": [[0, 1]], "resources": {"memory": "1.5GB", "uplink": "3bps"}},
            "model": {"options": {name: [name, 1e-7, None, False]}},
            "link": {"rate": "12.5kB/s", "delay": "70ms", "jitter": 0},
        }
    )
    dump = dump_experiment(experiment)
    assert load(write(dump)) == experiment
    assert yaml.safe_load(dump) == experiment.dump()


def test_a_topology_named_no_keeps_its_name(write):
    assert load(write("topology: {name: no, kind: ring}")).topology.name == "no"


@pytest.mark.parametrize("file", sorted((SHIPPED / "topologies").glob("*.yaml")), ids=lambda file: file.stem)
def test_every_shipped_topology_runs_on_defaults(write, file):
    experiment = load({"topology": file.stem})
    assert experiment.topology.name == file.stem
    assert load(write(dump_experiment(experiment))) == experiment


def test_every_shipped_config_is_valid():
    for file in (SHIPPED / "configs").glob("*.yaml"):
        assert load_sweep(file.stem)[0].loaded.name == file.stem


@pytest.mark.parametrize(
    ("predecessors", "successors"),
    [
        ([1, 2, 1, 1], [1, 1, 1, 2]),
        ([0, 2, 1, 3, 1, 2, 1, 2], [4, 2, 2, 3, 2, 1, 1, 2]),
        ([0, 1, 1, 1, 2, 3, 2, 3, 1, 4, 4, 6], [5, 6, 7, 5, 3, 2, 3, 2, 2, 1, 1, 0]),
    ],
)
def test_consensus_has_the_degrees_of_the_thesis(predecessors, successors):
    graph = nx.DiGraph(load_graph("consensus", nodes := len(predecessors)).links())
    assert [graph.in_degree(node) for node in range(nodes)] == predecessors
    assert {successors[node] - graph.out_degree(node) for node in range(nodes)} <= {0, 1}
    assert nx.is_weakly_connected(graph)
    assert nx.is_directed_acyclic_graph(graph) == (nodes > 4)


def test_the_examples_in_the_docs_load(write):
    def examples(page):
        return re.findall(r"```yaml\n(.*?)```", Path(SHIPPED, "docs", page).read_text("utf-8"), re.S)

    assert len(load_sweep(write(examples("configuration.md")[0] + examples("sweeps.md")[0]))) == 27
    assert load_graph(write(examples("network.md")[0])).limits(2) == (0.5, 2**31)


def test_a_file_that_a_shipped_name_passes_over_is_pointed_out(write, monkeypatch):
    experiment = write("topology: ring", "ring.yaml")
    assert load_experiment(experiment).notices == []
    write("kind: star", "torus.yaml")
    [notice] = load_experiment(write("topology: torus", "quickstart.yaml")).notices
    assert "write torus.yaml" in notice

    monkeypatch.chdir(experiment.parent)
    assert "write quickstart.yaml" in load_experiment("quickstart").notices[0]
    with pytest.raises(InputError, match=r"did you mean `ring\.yaml`"):
        load("ring")


def test_a_runs_config_takes_epochs_in_place_of_its_steps(write):
    stored = write(dump_experiment(load({"algorithm": "dpsgd", "pruning": {"finetune": {"steps": 5}}})))
    again = load(stored, ["algorithm.local_epochs=1", "pruning.finetune.epochs=2"])
    assert (again.algorithm.local_steps, again.algorithm.local_epochs) == (None, 1)
    assert (again.pruning.finetune.steps, again.pruning.finetune.epochs) == (None, 2)


@pytest.mark.parametrize(
    ("topology", "algorithm"), [("random_peers", "dpsgd"), ("one_peer_exponential", "consensus")]
)
def test_a_varying_topology_gets_an_algorithm_that_can_run_on_it(topology, algorithm):
    assert load({"topology": topology}).algorithm.name == algorithm
