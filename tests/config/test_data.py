import pytest
from pydantic import ValidationError

from gossiplab_node.config.data import DataConfig


def test_names_as_people_type_them():
    config = DataConfig(name="CIFAR-10", partition="IID", validation="10%")
    assert (config.name, config.partition.name, config.validation) == ("cifar10", "iid", 0.1)


@pytest.mark.parametrize(
    ("name", "augment", "expected"),
    [("cifar100", "auto", True), ("mnist", "Auto", False), ("cifar10", False, False), ("mnist", True, True)],
)
def test_augment(name, augment, expected):
    assert DataConfig(name=name, augment=augment).augments is expected


def test_a_path_starts_at_the_file_and_a_worker_need_not_see_it(tmp_path):
    (tmp_path / "my data.npz").touch()
    config = DataConfig.model_validate("my data.npz", context={"folder": tmp_path})
    assert config.name == str(tmp_path / "my data.npz")
    (tmp_path / "my data.npz").unlink()
    assert DataConfig.model_validate_json(config.model_dump_json()) == config


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ("minst", "did you mean `mnist`"),
        ("", "is unknown"),
        ("lost.npz", "there is no file or folder"),
        ("table.csv", "cannot be read as a data set"),
        ({"partition": {"alpha": 0.1}}, "`alpha` is for the dirichlet partition"),
        ({"partition": {"name": "dirichlet", "alpha": 0}}, "greater than 0"),
        ({"validation": 1}, "less than 1"),
        ({"augment": "flip"}, "auto, true, false"),
    ],
)
def test_mistakes_are_named(tmp_path, given, message):
    (tmp_path / "table.csv").touch()
    with pytest.raises(ValidationError, match=message):
        DataConfig.model_validate(given, context={"folder": tmp_path})
