"""Tells whether a run's copy of the user's code is still the code on the disk, or differs only in the metrics."""

import ast
import re
from collections.abc import Iterable, Mapping
from typing import Any

from gossiplab_node.config.experiment import Experiment
from gossiplab_node.contract.usercode import Code
from gossiplab_node.plugins import split_plugin


def failed_in_metric(summary: Mapping[str, Any]) -> bool:
    """Whether the run failed in a metric, now or before an attempt at mending it that failed in another way."""
    has_failed = summary.get("metric_failed") or "train.metrics:" in (summary.get("error") or "")
    return summary["status"] == "failed" and bool(has_failed)


def is_unchanged(kept: Code, present: Code) -> bool:
    """Whether every module that Python has imported for either is the same in both."""
    keys = kept.imported | present.imported
    is_same = all(_text(kept, key) == _present_text(kept, present, key) for key in keys)
    return is_same and not kept.mended


def trains_alike(kept: Code, present: Code, experiment: Experiment) -> bool:
    """Whether the two differ in nothing but functions and modules that only the metrics use."""
    keys = (kept.imported - kept.for_metrics) | (present.imported - present.for_metrics)
    before = _without_metrics([_text(kept, key) for key in sorted(keys)], experiment)
    after = _without_metrics([_present_text(kept, present, key) for key in sorted(keys)], experiment)
    return before is not None and before == after


def _text(code: Code, key: str) -> bytes | None:
    return code.modules[key].text if key in code.modules else None


def _present_text(kept: Code, present: Code, key: str) -> bytes | None:
    """Returns the module as it is now. If only a worker imported it, `present` lacks it, and the disk is read."""
    if key in present.modules:
        return present.modules[key].text
    file = kept.modules[key].file
    if file.is_file():
        return file.read_bytes()
    return b"" if file.name == "__init__.py" and file.parent.is_dir() else None


def _without_metrics(texts: list[bytes | None], experiment: Experiment) -> list[list[str]] | None:
    """Each module's statements, less the functions and imports to which the metrics lead and nothing else does."""
    try:
        modules = [ast.parse(text).body for text in texts if text is not None]
    except SyntaxError:
        return None
    statements = [statement for module in modules for statement in module]
    metrics = {split_plugin(metric)[1] for metric in experiment.train.metrics}
    of_metrics = _reached(metrics, statements)
    others = [statement for statement in statements if statement not in of_metrics]
    settings = experiment.model_dump_json(exclude={"train": {"metrics"}})
    of_training = _reached(set(re.findall(r"\w+", settings)) | _names_in(others), statements)
    left_out = of_metrics - of_training
    return [[ast.dump(statement) for statement in module if statement not in left_out] for module in modules]


def _reached(names: set[str], statements: list[ast.stmt]) -> set[ast.stmt]:
    """The functions and imports that define these names, and those that they use in turn."""
    found: set[ast.stmt] = set()
    while True:
        more = {statement for statement in statements if _defined_by(statement) & names} - found
        if not more:
            return found
        found |= more
        names = names | _names_in(more)


def _defined_by(statement: ast.stmt) -> set[str]:
    if isinstance(statement, ast.Import | ast.ImportFrom):
        return {(alias.asname or alias.name).partition(".")[0] for alias in statement.names}
    return {statement.name} if isinstance(statement, ast.FunctionDef) else set()


def _names_in(statements: Iterable[ast.stmt]) -> set[str]:
    """Variables, attributes, imported names and strings: all that could name a function."""
    nodes = [node for statement in statements for node in ast.walk(statement)]
    values = (getattr(node, field, None) for node in nodes for field in ("id", "attr", "name", "value"))
    return {value for value in values if isinstance(value, str)}
