import runpy

import jsonschema
import pytest

from gossiplab.configfile import load_experiment
from gossiplab.configfile.reader import read_file
from gossiplab.configfile.schema import experiment_schema, topology_schema
from gossiplab.paths import SHIPPED


def test_the_committed_reference_and_schemas_are_current():
    generated = runpy.run_path(str(SHIPPED / "tools/reference.py"))["generated_files"](SHIPPED)
    assert {SHIPPED / "docs/configuration.md", *SHIPPED.glob("schemas/*.json")} <= generated.keys()
    for path, content in generated.items():
        assert path.read_text(encoding="utf-8") == content, "run: python tools/reference.py"


@pytest.mark.parametrize(
    ("folder", "known", "schema"),
    [("configs", "quickstart", experiment_schema), ("topologies", "ring", topology_schema)],
)
def test_the_shipped_files_fit_their_schema(folder, known, schema):
    validator = jsonschema.Draft202012Validator(schema())
    files = list((SHIPPED / folder).glob("*.yaml"))
    assert known in [file.stem for file in files]
    for file in files:
        validator.validate(read_file(file).plain())


def test_the_schema_takes_short_forms_and_dumps_but_no_mistakes():
    validator = jsonschema.Draft202012Validator(experiment_schema())
    short = {"topology": "consensus", "model": "cnn", "train": {"lr": 0.5}, "link": {"rate": "1Mbit"}}
    validator.validate(short)
    validator.validate(load_experiment(short).experiment.dump())
    for mistake in ({"node": 8}, {"nodes": 0}, {"model": "cnm"}, {"link": {"rate": 100}}):
        assert not validator.is_valid(mistake)
