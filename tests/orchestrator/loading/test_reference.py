import jsonschema
import pytest

from gossiplab.loading import load_experiment
from gossiplab.loading.reader import read_file
from gossiplab.loading.reference import generated_files
from gossiplab.loading.schema import experiment_schema, topology_schema
from gossiplab.shipped import SHIPPED


def test_the_committed_reference_and_schemas_are_current():
    for path, content in generated_files(SHIPPED).items():
        assert path.read_text(encoding="utf-8") == content, "run: python -m gossiplab.loading.reference"


@pytest.mark.parametrize(
    ("folder", "schema"), [("configs", experiment_schema), ("topologies", topology_schema)]
)
def test_the_shipped_files_fit_their_schema(folder, schema):
    validator = jsonschema.Draft202012Validator(schema())
    for file in (SHIPPED / folder).glob("*.yaml"):
        validator.validate(read_file(file).plain())


def test_the_schema_takes_short_forms_and_dumps_but_no_mistakes():
    validator = jsonschema.Draft202012Validator(experiment_schema())
    short = {"topology": "consensus", "model": "cnn", "train": {"lr": 0.5}, "link": {"rate": "1Mbit"}}
    validator.validate(short)
    validator.validate(load_experiment(short).experiment.dump())
    for mistake in ({"node": 8}, {"nodes": 0}, {"model": "cnm"}, {"link": {"rate": 100}}):
        assert not validator.is_valid(mistake)
