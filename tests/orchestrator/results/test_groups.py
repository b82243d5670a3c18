from gossiplab.results import load

from .conftest import write_index


def names(results):
    return {group.name: len(group.runs) for group in results.groups}


def test_a_name_holds_only_what_sets_its_group_apart(make_run):
    results = load(
        make_run("a", algorithm={"consensus_step": 0.1}),
        make_run("b", algorithm={"consensus_step": 0.1}, seed=1),
        make_run("c", algorithm={"consensus_step": 0.2}),
        make_run("d", algorithm="dpsgd"),
        make_run("e", algorithm="dpsgd", topology="star"),
    )
    assert names(results) == {
        "sparq, consensus_step=0.1": 2,
        "sparq, consensus_step=0.2": 1,
        "dpsgd, ring": 1,
        "dpsgd, star": 1,
    }


def test_a_difference_that_no_name_shows_is_still_a_key(make_run):
    results = load(make_run("a", link={"rate": "1Mbit"}), make_run("b", algorithm="dpsgd", train={"lr": 0.5}))
    assert {"link.rate", "train.lr.scale"} <= set(results.keys)
    assert "algorithm.trigger.silent" not in results.keys


def test_the_same_seed_twice_is_not_two_samples(make_run):
    assert names(load(make_run("a"), make_run("b"))) == {"sparq, source=a": 1, "sparq, source=b": 1}
    runs = [
        make_run(f"{runtime}{seed}", seed=seed, summary={"runtime": runtime})
        for runtime in ("local", "docker")
        for seed in (0, 1)
    ]
    assert names(load(*runs)) == {"sparq, runtime=local": 2, "sparq, runtime=docker": 2}


def test_a_sweep_and_a_single_run_can_share_a_group(make_run, tmp_path):
    make_run("s/a", algorithm="choco")
    make_run("s/b", algorithm="dpsgd")
    sweep = write_index(tmp_path / "s", {"a": {"algorithm.name": "choco"}, "b": {"label": "Dense"}})
    assert names(load(sweep, make_run("c", algorithm="choco", seed=1))) == {"choco": 2, "Dense": 1}
