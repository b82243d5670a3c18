import pytest
from typer.testing import CliRunner

from gossiplab.cli.app import app
from gossiplab_node.errors import InputError


@pytest.mark.parametrize("command", ["run", "sweep", "render"])
@pytest.mark.parametrize("out", ["notes.txt", "notes.txt/below"])
def test_a_file_in_the_way_of_out_is_bad_input(tmp_path, command, out):
    (tmp_path / "notes.txt").write_text("mine")
    runtime = ["--image", "none"] if command == "render" else ["--runtime", "local"]
    result = CliRunner().invoke(app, [command, "quickstart", *runtime, "--out", str(tmp_path / out)])
    assert isinstance(result.exception, InputError)
    assert "notes.txt is not a folder" in str(result.exception)
    assert (tmp_path / "notes.txt").read_text() == "mine"


def test_a_tilde_that_the_shell_left_is_the_home_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    output = CliRunner().invoke(app, ["sweep", "quickstart", "--dry-run", "--out=~/study"]).output
    assert output.endswith(f"in {tmp_path / 'study'}\n")
