import pytest


@pytest.fixture
def write(tmp_path):
    """Saves a file in a folder with a space and an accent."""

    def write(content, name="experiment.yaml"):
        path = tmp_path / "my données" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write
