import pytest

SEEDS = range(8)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_run_that_loses_a_worker_ends_as_if_it_had_not(kills, lab, tmp_path, seed):
    assert kills.trial(lab, seed, tmp_path / "run") == []
    assert len(list(tmp_path.glob("run-mishaps/*.struck"))) == len(kills.draw(seed)[2])


def test_those_kills_cover_every_case_and_phase_and_worker_0(kills):
    cases, _, drawn = zip(*map(kills.draw, SEEDS), strict=True)
    blows = [kill for each in drawn for kill in each]
    assert set(cases) == set(kills.CASES)
    assert {kill["phase"] for kill in blows} >= {"exchange", "evaluation", "checkpoint", "restore", "finish"}
    assert {kill["worker"] == 0 for kill in blows} == {True, False}
