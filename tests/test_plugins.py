import inspect
import sys
import textwrap

import pytest

from gossiplab_node.plugins import load_plugin


@pytest.fixture(autouse=True)
def own_path(monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path])


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(textwrap.dedent(text))


@pytest.mark.parametrize(
    "body",
    [
        "import settings\ndef value(): return settings.VALUE",
        "def value():\n    import settings\n    return settings.VALUE",
        "def value():\n    from utils import deep\n    return deep.value()",
        "def value():\n    import loose.part\n    return loose.part.VALUE",
        "import importlib\ndef value(): return importlib.import_module('settings').VALUE",
        "import os, sys\nsys.path.insert(0, os.path.dirname(__file__) + '/lib')\n"
        "def value():\n    import inner\n    return inner.VALUE",
        "import importlib.util as u, os\ndef value():\n"
        "    spec = u.spec_from_file_location('inner', os.path.dirname(__file__) + '/lib/inner.py')\n"
        "    spec.loader.exec_module(module := u.module_from_spec(spec))\n    return module.VALUE",
    ],
    ids=["at the top", "in a function", "package", "no __init__", "import_module", "sys.path", "by path"],
)
def test_each_folder_gets_its_own_modules(tmp_path, body):
    for name in "ab":
        files = dict.fromkeys(
            ["settings.py", "utils/last.py", "loose/part.py", "lib/inner.py"], f"VALUE = {name!r}"
        )
        files["utils/__init__.py"] = ""
        files["utils/deep.py"] = "def value():\n    from .last import VALUE\n    return VALUE"
        write(tmp_path / name, files | {"my.py": body})
    first, second = (load_plugin(f"{tmp_path / name}/my.py:value") for name in "ab")
    assert [first(), second(), first(), second()] == ["a", "b", "a", "b"]


def test_a_file_that_two_folders_import_is_one_module(tmp_path):
    body = "import os, sys\nsys.path.append(os.path.dirname(__file__) + '/..')\nfrom above import notes"
    write(tmp_path, {"above.py": "notes = []", "a/my.py": body, "b/my.py": body})
    assert load_plugin(f"{tmp_path}/a/my.py:notes") is load_plugin(f"{tmp_path}/b/my.py:notes")


def test_a_later_load_sees_an_edit_to_an_imported_module(tmp_path):
    write(
        tmp_path, {"my.py": "from settings import VALUE, value", "settings.py": "VALUE = 1\ndef value(): 1"}
    )
    before = load_plugin(f"{tmp_path}/my.py:value")
    write(tmp_path, {"settings.py": "VALUE = 2\ndef value(): 2"})
    assert inspect.getsource(before).strip() == "def value(): 1"
    assert load_plugin(f"{tmp_path}/my.py:VALUE") == 2


def test_a_fresh_load_shares_no_module_of_the_users(tmp_path):
    body = "import json\ndef parts():\n    import held\n    return held.items, json"
    write(tmp_path, {"my.py": body, "held.py": "items = []"})
    reference = f"{tmp_path}/my.py:parts"
    usual, fresh = load_plugin(reference), load_plugin(reference, fresh=True)
    assert usual()[0] is not fresh()[0]
    assert usual()[1] is fresh()[1]
    assert fresh()[0] is fresh()[0]
    assert load_plugin(reference) is usual


def test_a_file_that_failed_is_run_again(tmp_path):
    write(tmp_path, {"my.py": "from absent_so_far import VALUE"})
    with pytest.raises(ModuleNotFoundError):
        load_plugin(f"{tmp_path}/my.py:VALUE")
    write(tmp_path, {"absent_so_far.py": "VALUE = 3"})
    assert load_plugin(f"{tmp_path}/my.py:VALUE") == 3
