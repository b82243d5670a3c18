import pytest

SEEDS = range(8)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_run_that_loses_a_worker_ends_as_if_it_had_not(kills, session, tmp_path, seed):
    assert kills.trial(session, seed, tmp_path / "run") == []
    assert len(list(tmp_path.glob("run-mishaps/*.struck"))) == len(kills.draw(seed)[2])


def test_those_kills_cover_every_case_and_phase_and_worker_0(kills):
    cases, _, drawn = zip(*map(kills.draw, SEEDS), strict=True)
    blows = [kill for each in drawn for kill in each]
    assert set(cases) == set(kills.CASES)
    assert {kill["phase"] for kill in blows} >= {"exchange", "evaluation", "checkpoint", "restore", "finish"}
    assert {kill["worker"] == 0 for kill in blows} == {True, False}


def test_a_restart_keeps_the_virtual_backlog_of_a_node_that_only_sends(doomed):
    rate = 1000
    link = {"rate": f"{rate}bit", "clock": "virtual"}
    run = doomed({}, overrides={"nodes": 2, "topology": "dag", "algorithm": "consensus", "link": link})
    assert len(run.finish()) == 1
    summary = run.folder.read_summary()
    assert summary["train_seconds"] >= 8 * summary["bytes_sent"] / rate


def test_lean_gossip_keeps_the_state_of_its_links_through_a_restart(doomed, kills):
    case = {
        "algorithm": {"name": "lean_gossip", "local_steps": 2},
        "train.lr": {"name": "cosine", "scale": 0.02},
        "faults": kills.FAULTS,
    }
    killed, calm = doomed({}, overrides=case), doomed(overrides=case)
    assert (len(killed.finish()), len(calm.finish(workers=1))) == (1, 0)
    assert kills.outcome(killed.folder) == kills.outcome(calm.folder)
