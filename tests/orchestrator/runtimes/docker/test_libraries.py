import ast
import sys
from importlib.metadata import packages_distributions, version
from pathlib import Path

import pytest
from packaging.utils import canonicalize_name

import gossiplab_node
from gossiplab.runtimes.docker.libraries import Libraries
from gossiplab_node.errors import InputError


def test_the_image_has_all_that_the_node_package_imports():
    imported = set()
    for file in Path(gossiplab_node.__file__).parent.rglob("*.py"):
        for statement in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(statement, ast.Import):
                imported |= {alias.name.partition(".")[0] for alias in statement.names}
            elif isinstance(statement, ast.ImportFrom) and not statement.level:
                imported.add(statement.module.partition(".")[0])
    providers = packages_distributions()
    in_image = set(Libraries(gpu=False).versions)

    libraries = imported - sys.stdlib_module_names - {"gossiplab_node"}

    assert "torch" in libraries
    assert {
        name for name in libraries if in_image.isdisjoint(map(canonicalize_name, providers[name]))
    } == set()


def test_versions_are_this_environments_and_leave_out_the_orchestrators_libraries():
    libraries = Libraries(gpu=False)
    assert libraries.versions["pydantic-core"] == version("pydantic-core")
    assert f"numpy=={version('numpy')}\n" in libraries.requirements
    assert {"pandas", "docker", "triton"}.isdisjoint(libraries.versions)


def test_a_user_adds_packages_with_their_dependencies(monkeypatch):
    monkeypatch.setenv("GOSSIPLAB_IMAGE_PACKAGES", "Scikit_Learn, pandas")
    assert {"scikit-learn", "joblib", "pandas"} <= set(Libraries(gpu=False).versions)


@pytest.mark.parametrize(("names", "message"), [("not-installed-here", "not installed"), ("a/b", "names")])
def test_a_wrong_package_is_refused(monkeypatch, names, message):
    monkeypatch.setenv("GOSSIPLAB_IMAGE_PACKAGES", names)
    with pytest.raises(InputError, match=message):
        Libraries(gpu=False)
