from collections import Counter


def test_nodes_with_unequal_shards_make_equal_numbers_of_steps(run):
    data = {"name": "digits", "partition": {"name": "dirichlet", "alpha": 0.05}}
    config = {"nodes": 8, "model": "softmax", "data": data, "algorithm": "dpsgd", "train": {"epochs": 2}}
    finished, samples = run(config, workers=2), Counter()
    for row in finished.table("classes"):
        samples[row["node"]] += row["samples"]
    assert max(samples.values()) > 2 * min(samples.values())
    assert [row["rounds"] for row in finished.table("metrics")] == [finished.summary["steps"]] * 8
