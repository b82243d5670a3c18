import re

import pytest

from gossiplab.configfile import load_sweep
from gossiplab.sweeps.folder import SweepFolder, folder_name


@pytest.mark.parametrize(
    ("keys", "name"),
    [
        ({"algorithm.name": "sparq", "train.lr": 0.1, "seed": 2}, "algorithm-sparq_lr-0.1_seed-2"),
        ({"label": "../Réseau $(x) 1%"}, "réseau-x-1"),
        ({"label": "/"}, "run"),
        ({"label": "語" * 200}, "語" * 33),
        ({}, "run"),
    ],
)
def test_names_are_readable_and_safe(keys, name):
    assert folder_name(keys) == name


def test_a_label_stands_for_its_keys_and_twins_get_a_folder_each(tmp_path):
    cases = [{"label": "A b", "algorithm": "dpsgd"}, {"label": "a-B", "algorithm": "dpsgd"}]
    points = load_sweep({"sweep": {"grid": {"nodes": [3, 4]}, "cases": cases}})
    sweep = SweepFolder(tmp_path)
    sweep.adopt("twins", places := sweep.assign_folders(points))
    names = [re.sub(r"_[0-9a-f]{6}", "", place.folder.path.name) for place in places]
    assert names == ["a-b_nodes-3", "a-b_nodes-4", "a-b_nodes-3-2", "a-b_nodes-4-2"]
    assert sweep.assign_folders(points) == places
    assert sweep.runs() == [(place.keys, place.folder) for place in places]
