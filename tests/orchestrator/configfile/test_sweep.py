import pytest

from gossiplab.configfile import load_experiment, load_sweep
from gossiplab_node.errors import InputError

FILE = {
    "algorithm": {"name": "sparq", "local_steps": 3},
    "sweep": {
        "grid": {"seed": [0, 1]},
        "cases": [
            {"Topology": "Star", "algorithm.name": "FedAvg"},
            {"label": "tuned", "grid": {"algorithm.consensus-step": ["0.1", 0.2]}},
        ],
    },
}


def keys(sweep, overrides=()):
    return [point.keys for point in load_sweep({"sweep": sweep}, overrides)]


def test_every_case_meets_every_combination():
    points = load_sweep(FILE)
    assert [point.keys for point in points] == [
        *({"seed": seed, "topology": "star", "algorithm.name": "fedavg"} for seed in (0, 1)),
        *({"label": "tuned", "seed": s, "algorithm.consensus_step": g} for s in (0, 1) for g in (0.1, 0.2)),
    ]
    assert (
        points[-1].loaded.experiment
        == load_experiment(FILE, ["seed=1", "algorithm.consensus_step=0.2"]).experiment
    )
    assert points[0].loaded.experiment.algorithm.local_steps == 3


@pytest.mark.parametrize(
    ("override", "seeds"),
    [("seed=7", [7]), ("seed=[7, 8]", [7, 8]), ("sweep.grid.seed=[4, 5]", [4, 5]), ("sweep=null", [None])],
)
def test_an_override_replaces_the_axis(override, seeds):
    assert [point.get("seed") for point in keys({"grid": {"seed": [0, 1, 2]}}, [override])] == seeds


def test_keys_are_clean_and_fit_a_table_cell():
    grid = {
        "train": {"lr": 0.5},
        "link.rate": "100 Kbps",
        "data.partition": ["IID", {"name": "Dirichlet", "alpha": "1e-1"}],
    }
    shared = {"train.lr": 0.5, "link.rate": "100kbit"}
    assert keys({"grid": grid}) == [
        shared | {"data.partition": "iid"},
        shared | {"data.partition": "{name: dirichlet, alpha: 0.1}"},
    ]


def test_the_grid_reaches_into_a_cases_section_unless_the_case_sets_that_key():
    cases = [
        {"algorithm": "dpsgd"},
        {"algorithm": {"name": "choco", "local_steps": 9}},
        {"algorithm": "local"},
    ]
    points = keys({"grid": {"algorithm.local_steps": [1, 2, 2]}, "cases": cases})
    assert [point.get("algorithm.local_steps") for point in points] == [1, 2, 9, None]


def test_a_file_without_a_sweep_is_one_run():
    assert [point.keys for point in load_sweep({"nodes": 3})] == [{}]


@pytest.mark.parametrize(
    ("sweep", "message"),
    [
        ({"grid": {"topology": ["consensus"], "nodes": [4, 5]}}, "run with topology=consensus nodes=5"),
        ({"grid": {"seed": range(200), "nodes": range(1, 201)}}, "40,000 runs; the limit is 10,000"),
        ({"grid": {"seed": []}}, "no values"),
        ({"grid": {"train.lr": [1], "train": {"lr": [2]}}}, "twice"),
        ({"gird": {}}, "did you mean `grid`"),
        ({"cases": ["dpsgd"]}, "must hold keys"),
    ],
)
def test_a_bad_sweep_is_refused_whole(sweep, message):
    with pytest.raises(InputError, match=message):
        keys(sweep)


def test_two_runs_cannot_share_their_keys(write):
    files = [write(f"kind: {kind}", f"{kind}/net.yaml") for kind in ("ring", "star")]
    with pytest.raises(InputError, match="two different runs"):
        keys({"grid": {"topology": files}})


def test_cases_that_an_override_makes_equal_run_once():
    cases = [{"label": "A", "algorithm": "dpsgd"}, {"label": "A", "algorithm": "dpsgd", "train.steps": 30}]
    assert len(load_sweep({"sweep": {"cases": cases}})) == 2
    assert len(load_sweep({"sweep": {"cases": cases}}, ["train.steps=50"])) == 1


@pytest.mark.parametrize("data", ["mnist", {"name": "mnist", "validation": "2%"}])
def test_a_case_that_drops_the_files_partition_says_so(data):
    file = {"data": {"partition": "dirichlet"}, "sweep": {"cases": [{"data": data}, {"data.name": "digits"}]}}
    replaced, kept = (point.loaded for point in load_sweep(file))
    assert replaced.experiment.data.partition.name == "iid"
    assert "data=mnist replaces the whole section, with its partition." in replaced.notices[0]
    assert (kept.experiment.data.partition.name, kept.notices) == ("dirichlet", [])
