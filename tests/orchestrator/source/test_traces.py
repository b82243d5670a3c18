import pytest

from gossiplab.configfile import load_experiment
from gossiplab.runs.folder import prepare
from gossiplab.source import traces
from gossiplab_node.errors import InputError

SPEC = """
import pydantic, sizes
class Spec(pydantic.BaseModel):
    steps: int = sizes.STEPS
class Own:
    spec = Spec()
class Bare: ...
"""


def test_a_spec_is_read_once_for_each_content(tmp_path, monkeypatch):
    (tmp_path / "my.py").write_text(SPEC)
    (tmp_path / "sizes.py").write_text("STEPS = 1")
    assert traces.algorithm_spec(f"{tmp_path}/my.py:Bare") is None
    assert traces.algorithm_spec(f"{tmp_path}/my.py:Own") == {"steps": 1}
    with monkeypatch.context() as patch:
        patch.setattr(traces, "_tracer", None)
        assert traces.algorithm_spec(f"{tmp_path}/my.py:Own") == {"steps": 1}
    (tmp_path / "sizes.py").write_text("STEPS = 2")
    assert traces.algorithm_spec(f"{tmp_path}/my.py:Own") == {"steps": 2}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\nimport absent", "my.py:Own failed at line 2: ModuleNotFoundError"),
        ("", "defines no `Own`"),
        ("import os; os._exit(3)", "ended the process"),
    ],
)
def test_a_file_that_does_not_load_is_bad_input(tmp_path, text, message):
    (tmp_path / "my.py").write_text(text)
    with pytest.raises(InputError, match=message):
        traces.algorithm_spec(f"{tmp_path}/my.py:Own")


def test_the_code_holds_what_is_imported_and_what_may_be_and_no_more(tmp_path):
    files = {
        "my.py": "import torch, first\ndef loss(outputs, labels):\n    return outputs.sum()\n"
        "def never():\n    from blocks.deep import x\n",
        "first.py": "",
        "blocks/deep.py": "import third",
        "blocks/other.py": "",
        "third.py": "",
        "unrelated.py": "",
        "torch/notes.txt": "",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    experiment = load_experiment({"train": {"loss": f"{tmp_path}/my.py:loss"}}).experiment
    code = traces.present_code(experiment, prepare(experiment))
    assert code.imported == {"0/my.py", "0/imports/first.py"}
    spare = {f"0/imports/{name}.py" for name in ("blocks", "blocks.deep", "third")}
    assert code.modules.keys() - code.imported == spare


def test_the_code_holds_a_task_and_what_it_imports(tmp_path):
    (tmp_path / "my.py").write_text("from base import Own")
    (tmp_path / "base.py").write_text("from gossiplab_node.tasks import Classification as Own")
    experiment = load_experiment({"task": f"{tmp_path}/my.py:Own"}).experiment
    code = traces.present_code(experiment, prepare(experiment))
    assert code.imported == {"0/my.py", "0/imports/base.py"}
