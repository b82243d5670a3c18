import pytest

from gossiplab.report.document import Report

from ..results.conftest import make_run, write_index, write_run  # noqa: F401


@pytest.fixture
def answer():
    """The first table's cells, by group, and its notes."""

    def read(folders, targets=()):
        table = Report(folders, targets).tables[0]
        return table.cells.set_index("Group").to_dict("index"), " ".join(table.notes)

    return read
