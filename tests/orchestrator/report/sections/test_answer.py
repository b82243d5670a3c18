from gossiplab.report.document import Report
from gossiplab_node.contract.runfolder import RunFolder


def test_costs_are_means_over_seeds_with_students_interval(make_run, answer):
    runs = [make_run(f"s{seed}", seed=seed, sent=sent) for seed, sent in enumerate((1000, 2000, 3000))]
    cells, _ = answer([*runs, make_run("d", algorithm="dpsgd", sent=50_000)], [0.8])
    assert cells["sparq"]["Bytes to 80%"] == "16.0 ± 19.9 kB"  # 8, 16 and 24 kB: 4.303 × 8 / √3
    assert cells["sparq"]["Spread over nodes"] == "± 0.73"
    assert (cells["dpsgd"]["Bytes to 80%"], cells["dpsgd"]["Ratio at 80%"]) == ("400 kB", "25.0")


def test_seeds_that_reach_the_target_do_not_stand_for_those_that_miss(make_run, answer):
    runs = [make_run("a"), make_run("b", seed=1), make_run("c", (0.5, 0.9, 0.7), seed=2)]
    cells, _ = answer(runs, [0.8, 0.95])
    assert (cells["sparq"]["Bytes to 80%"], cells["sparq"]["Time to 95%"]) == ("2 of 3 seeds", "never")
    details = Report(runs, [0.8]).tables[1]
    assert details.numbers.loc[0, ["reached", "first_steps"]].tolist() == [2, 20]
    assert details.numbers.bytes.isna().all()


def test_unfinished_seeds_are_in_no_mean_and_a_failed_one_misses_the_target(make_run, answer):
    done = make_run("a")
    for status, cost in {"failed": "1 of 2 seeds", "interrupted": "800 B"}.items():
        row = answer([done, make_run(status, [0.1], seed=1, status=status)], [0.8])[0]["sparq"]
        assert (row["Seeds"], row["Nodes' own accuracy (%)"], row["Bytes to 80%"]) == (
            "1 of 2",
            "90.00",
            cost,
        )


def test_doubtful_costs_are_marked(make_run, answer):
    cells, notes = answer([make_run("a"), make_run("b", [0.78], algorithm="local", sent=0)], [0.4, 0.8, 0.81])
    costs = [cells["sparq"][f"Bytes to {target}%"] for target in (40, 80, 81)]
    assert costs == ["≤ 400 B †", "800 B †", "1.20 kB"]
    assert "first evaluation" in notes and "3 points above local" in notes


def test_the_clock_is_named(make_run, answer):
    virtual = make_run("a", link={"clock": "virtual"})
    assert "on the virtual clock" in answer([virtual])[1]
    assert [row["Clock"] for row in answer([virtual, make_run("b")])[0].values()] == ["virtual", "real"]


def test_validation_accuracy_is_shown_if_there_is_any(make_run, answer):
    assert answer([make_run("a", summary={"val_accuracy": 0.7})])[0]["sparq"]["Validation (%)"] == "70.00"


def test_a_ratio_of_costs_that_are_bounds_is_a_bound(make_run, answer):
    def ratio(cheap, dear):
        runs = [
            make_run(f"a{cheap}{dear}", cheap),
            make_run(f"b{cheap}{dear}", dear, algorithm="dpsgd", sent=800),
        ]
        cells, _ = answer(runs, [0.8])
        assert cells["sparq"]["Ratio at 80%"] == "1.00"
        return cells["dpsgd"]["Ratio at 80%"]

    early, late = (0.9, 0.9), (0.5, 0.9)
    assert [ratio(late, early), ratio(early, late), ratio(early, early)] == ["≤ 4.00", "≥ 16.0", "–"]


def test_times_from_unlike_numbers_of_workers_get_a_note(make_run, answer):
    runs = [make_run("a"), make_run("b", seed=1)]
    assert "changes their times" not in answer(runs)[1]
    RunFolder(runs[1]).update_summary(workers=2)
    assert "changes their times" in answer(runs)[1]
