import pytest

from gossiplab.configfile.reader import MAX_FILE_BYTES, read_file
from gossiplab_node.errors import InputError

CLEAN = "train:\n  lr: 0.001\n  steps: 10\nmodel: mlp\n"


@pytest.mark.parametrize(
    "typed",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("  ", "\t"),
        CLEAN.replace(" ", "\xa0"),
        CLEAN.replace("0.001", "1e-3").replace("steps: 10", "steps:\t010\n\t"),
        CLEAN.replace("mlp", "“mlp”"),
        f"---\n{CLEAN}---\n",
        "train:\n  <<: &base {lr: 0.001, steps: 5}\n  steps: 10\nmodel: mlp",
        '{"train": {"lr": 1e-3, "steps": 10}, "model": "mlp"}',
    ],
)
def test_a_file_as_saved_equals_the_clean_one(write, typed):
    assert read_file(write(typed)).plain() == {"train": {"lr": 0.001, "steps": 10}, "model": "mlp"}


def test_scalars_and_tight_lists(write):
    values = read_file(write("[1:30, 10_000, '1e3', no, none, [0,1], [0.1,0.05], [20,40,60]]")).plain()
    assert values == ["1:30", 10_000, "1e3", False, "none", [0, 1], [0.1, 0.05], [20, 40, 60]]


LAUGHS = "a0: &a0 [x, x]\n" + "".join(f"a{i + 1}: &a{i + 1} [{f'*a{i}, ' * 9}]\n" for i in range(12))
TOWER = "a0: &a0 [x]\n" + "".join(f"a{i + 1}: &a{i + 1} [*a{i}]\n" for i in range(100))
REFUSED = {
    r"line 3: `seed` is given twice \(first on line 1\)": "seed: 1\nnodes: 2\nseed: 3",
    "line 3: .*tabs and spaces": "train:\n  lr: 1\n\tsteps: 2",
    "line 1: .*closing bracket": "edges: [[0, 1]\nnodes: 2",
    "single quotes": 'data: "C:\\Users\\me"',
    r"alpha: `0,5` is not one number.*0\.5": "partition: {alpha: 0,5}",
    "`0,1` could be one number or two": "lr: [0,1, 0,2]",
    "`0,05` could be one number or two": "lr: [0,05]",
    "second document": "seed: 1\n---\nseed: 2",
    "tags such as": "seed: !!python/name:builtins.int",
    "line 2: is not UTF-8": "seed: 1\nname: café".encode("cp1252"),
    "not text": "seed: \0",
    "no finished": "a: &a [*a]",
    "aliases repeat": LAUGHS,
    "line 32: nested more": TOWER,
    "line 1: .*nested more": "[" * 100_000,
    "longer than": "seed: " + "1" * 5000,
    "larger than": "#" * (MAX_FILE_BYTES + 1),
}


@pytest.mark.parametrize("message", REFUSED)
def test_a_broken_file_is_refused_with_the_cause(write, message):
    with pytest.raises(InputError, match=f"experiment.yaml.*{message}"):
        read_file(write(REFUSED[message]))
