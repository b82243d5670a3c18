import pytest

from gossiplab.loading import load_experiment
from gossiplab_node.runfolder import RunFolder
from gossiplab_node.service.cells import CellBook


@pytest.mark.parametrize(("save", "nodes"), [("first", [0]), ("all", [0, 1, 2]), ("none", [])])
def test_only_finetuned_models_are_saved(tmp_path, save, nodes):
    pruning = {"strategies": "gup", "percents": 50, "recovery": "finetune", "finetune": {"save": save}}
    book = CellBook(RunFolder(tmp_path), load_experiment({"nodes": 3, "pruning": pruning}).experiment)
    saved = {cell.name: list(book.saved_nodes(cell)) for cell in book.cells}
    assert saved == {"none-0-none": [], "none-0-finetune": nodes, "gup-50-finetune": nodes}
