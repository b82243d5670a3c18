"""What a run folder keeps of how its run began: the settings, the data, the user's code and our revisions."""

import itertools
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import yaml
from pydantic import Field, ValidationError

from gossiplab.configfile import dump_experiment, load_experiment
from gossiplab.datasets import prepare_data
from gossiplab.datasets.folders import private_folder
from gossiplab.source.mending import failed_in_metric, is_unchanged, trains_alike
from gossiplab.source.traces import present_code
from gossiplab.source.version import exact_version
from gossiplab.stored.fingerprints import fingerprint, with_code
from gossiplab.stored.first_release import release_digest, release_revisions, release_steps
from gossiplab.stored.revisions import continued
from gossiplab_node.config.experiment import Experiment
from gossiplab_node.contract.runfolder import RunFolder
from gossiplab_node.contract.split import Split
from gossiplab_node.contract.usercode import MENDED, Code, moved_along, worker_plugins
from gossiplab_node.errors import InputError
from gossiplab_node.files import write_atomically
from gossiplab_node.plugins import is_plugin, split_plugin


class _WithData(Experiment):
    """A stored experiment on the user's own data, whose source may have changed or gone since."""

    prepared: Path = Field(exclude=True)

    @classmethod
    def of(cls, experiment: Experiment, prepared: Path) -> Experiment:
        return cls.model_construct(**dict(experiment), prepared=prepared)


class _Found(NamedTuple):
    experiment: Experiment
    began_in: Path
    """Where the run folder was when the paths in its config.yaml were right."""


def data_of(experiment: Experiment) -> Path:
    """The prepared data. For a stored experiment it is the data that the run began with."""
    return _prepared(experiment) or prepare_data(experiment.data)


def steps_per_epoch(experiment: Experiment, data: Path) -> float:
    split = Split.make(data, experiment.data, experiment.nodes, experiment.seed)
    return split.steps_per_epoch(experiment.train.batch_size)


def read_plain_config(folder: RunFolder) -> dict[str, Any]:
    try:
        config = yaml.load(folder.config.read_bytes(), getattr(yaml, "CSafeLoader", yaml.SafeLoader))
    except FileNotFoundError:
        raise InputError(f"{folder.path} has no config.yaml") from None
    except yaml.YAMLError as error:
        raise InputError(f"{folder.config} is damaged: {error}") from None
    if not isinstance(config, dict) or not config.keys() >= {"seed", "nodes", "topology", "algorithm"}:
        raise InputError(f"{folder.config} is damaged: it holds no whole experiment")
    return config


def read_config(folder: RunFolder) -> Experiment:
    """Returns config.yaml as it stands. No default is filled in anew, and the files that it names need not exist."""
    try:
        return Experiment.model_validate(read_plain_config(folder))
    except ValidationError as error:
        problem = error.errors()[0]
        key = ".".join(map(str, problem["loc"]))
        raise InputError(f"{folder.config} is damaged: {key}: {problem['msg']}") from None


def stored_experiment(folder: RunFolder) -> Experiment:
    """The folder's experiment, if it is still what the run began with. Its paths follow a project that has moved."""
    return _find(folder).experiment


def stored_code(folder: RunFolder, experiment: Experiment) -> Code:
    """Returns the run's copy of the code. A run of version 0.1.0 has none, and gets the files on the disk."""
    code = Code.open(folder.code, experiment)
    if code is None and worker_plugins(experiment) and "origin" in folder.read_summary():
        raise InputError(f"the run's copy of your code, {folder.code}, is gone")
    return code or present_code(experiment, data_of(experiment))


def _find(folder: RunFolder) -> _Found:
    summary, written = folder.read_summary(), read_config(folder)
    origin, started_with = summary.get("origin"), summary.get("fingerprint")
    if origin:
        began_in = Path(origin.get("folder", folder.path))
        for experiment in _with_data(_moved(written, began_in, folder.path), origin["data"]):
            if fingerprint(experiment, _prepared(experiment)) == origin["settings"]:
                return _Found(experiment, began_in)
    else:
        for moved, began_in in _possible_moves(written, folder):
            for experiment in _with_data(moved, None):
                if started_with in (None, fingerprint(experiment, _prepared(experiment), release_digest)):
                    return _Found(experiment, began_in)
    raise InputError(
        f"{folder.config}, or a file that it names, has changed or gone since the run began. "
        "Undo the change, or start a new run"
    )


def _prepared(experiment: Experiment) -> Path | None:
    return experiment.prepared if isinstance(experiment, _WithData) else None


def _with_data(experiment: Experiment, name: str | None) -> Iterator[Experiment]:
    """The experiment with each prepared data set that may be the run's. `name` is that set's, if it is known."""
    if experiment.data.is_built_in:
        yield experiment
        return
    if name and (private_folder() / name).is_dir():
        yield _WithData.of(experiment, private_folder() / name)
        return
    with suppress(InputError):
        if _file_in(experiment.data.name).exists():
            yield _WithData.of(experiment, prepare_data(experiment.data))
    for description in private_folder().glob("[!.]*/description.json"):
        yield _WithData.of(experiment, description.parent)


def _file_in(reference: str) -> Path:
    return split_plugin(reference)[0] if is_plugin(reference) else Path(reference)


def _own_references(experiment: Experiment) -> list[str]:
    data = [] if experiment.data.is_built_in else [experiment.data.name]
    return [*worker_plugins(experiment), *data]


def _with_references(experiment: Experiment, replacements: Mapping[str, str]) -> dict[str, Any]:
    """The experiment as plain data, with other references to the user's files."""

    def replace(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: item if key == "options" else replace(item) for key, item in value.items()}
        if isinstance(value, list):
            return [replace(item) for item in value]
        return replacements.get(value, value)

    plain: dict[str, Any] = replace(experiment.dump())
    return plain


def _moved(experiment: Experiment, then: Path, now: Path) -> Experiment:
    moves = {}
    for reference in _own_references(experiment):
        file = _file_in(reference)
        moves[reference] = reference.replace(str(file), str(moved_along(file, then, now.resolve())), 1)
    return Experiment.model_validate(_with_references(experiment, moves)) if moves else experiment


def _possible_moves(written: Experiment, folder: RunFolder) -> Iterator[tuple[Experiment, Path]]:
    """Version 0.1.0 did not record where a run was. Any folder above it may be the project, under a new name."""
    here = folder.path.resolve()
    files = [_file_in(reference) for reference in _own_references(written)]
    projects = dict.fromkeys(parent for file in files for parent in file.parents)
    places = [then / here.relative_to(now) for now, then in itertools.product(here.parents, projects)]
    tried = []
    for began_in in [here, *places]:
        found = [moved_along(file, began_in, here) for file in files]
        if found in tried or not all(map(Path.exists, found)):
            continue
        tried.append(found)
        # Another user's file of the same name, as in /tmp, is never run.
        if all(file in files or file.stat().st_uid in (os.getuid(), here.stat().st_uid) for file in found):
            yield _moved(written, began_in, here), began_in
    if all(_file_in(plugin).exists() for plugin in worker_plugins(written)):
        yield written, here  # the data's source may be gone, and its prepared form still there


def with_overrides(stored: Experiment, overrides: Sequence[str]) -> Experiment:
    """A stored experiment with the keys that the overrides change, and with all others as they stand."""
    if not overrides:
        return stored
    # The loader wants files that exist. It is given stand-ins, of which nothing reaches the result.
    stand_ins = {plugin: f"{__file__}:{split_plugin(plugin)[1]}" for plugin in worker_plugins(stored)}
    if is_plugin(str(stored.algorithm.name)):
        stand_ins[str(stored.algorithm.name)] = "local"
    if not stored.data.is_built_in and not _file_in(stored.data.name).exists():
        stand_ins[stored.data.name] = f"{__file__}:load"
    plain = _with_references(stored, stand_ins)
    before, after = (load_experiment(plain, given).experiment.dump() for given in ((), overrides))
    experiment = Experiment.model_validate(_with_changes(stored.dump(), before, after))
    has_same_data = (experiment.data.name, experiment.data.options) == (stored.data.name, stored.data.options)
    if isinstance(stored, _WithData) and has_same_data:
        return _WithData.of(experiment, stored.prepared)
    return experiment


def _with_changes(plain: Any, before: Any, after: Any) -> Any:
    """`plain`, changed as `before` was changed into `after`."""
    if before == after:
        return plain
    if not all(isinstance(value, dict) for value in (plain, before, after)):
        return after
    changed = {
        key: _with_changes(plain.get(key), before.get(key), value)
        for key, value in after.items()
        if value != before.get(key)
    }
    return {key: value for key, value in plain.items() if key in after or key not in before} | changed


def describe_origin(experiment: Experiment, began_in: Path, code: Code) -> dict[str, Any]:
    """What summary.json says of the run's settings, data and code."""
    own_data = None if experiment.data.is_built_in else data_of(experiment)
    origin = {"settings": fingerprint(experiment, own_data), "data": own_data.name if own_data else None}
    if _own_references(experiment):
        origin["folder"] = str(began_in)
    digests = code.digests()
    return {"fingerprint": with_code(str(origin["settings"]), digests), "origin": origin, "code": digests}


def rewrite_config(folder: RunFolder, experiment: Experiment) -> None:
    """Gives the run another form of its experiment, such as one with the present paths. The caller holds the lock."""
    summary = _upgraded(folder, experiment, folder.path)
    origin = describe_origin(experiment, folder.path, Code([], {}))["origin"]
    config = dump_experiment(experiment).encode()
    if folder.config.read_bytes() != config:
        write_atomically(folder.config, config, durable=True)
    if summary["origin"] != origin:
        folder.update_summary(origin=origin)


def _upgraded(folder: RunFolder, experiment: Experiment, began_in: Path | None) -> dict[str, Any]:
    """The summary, after a folder of version 0.1.0 has been given what later ones have from their start."""
    summary = folder.read_summary()
    if "origin" not in summary:
        data = data_of(experiment)
        code = present_code(experiment, data)
        code.write(folder.code)
        entries = describe_origin(experiment, began_in or _find(folder).began_in, code)
        revisions = release_revisions(experiment, summary, steps_per_epoch(experiment, data))
        folder.update_summary(origin=entries["origin"], code=entries["code"], revisions=revisions)
    return folder.read_summary()


def take_up(
    folder: RunFolder, experiment: Experiment, data: Path, notify: Callable[[str], object]
) -> Experiment:
    """Readies the folder for an attempt, and returns the experiment for its workers. The caller holds the lock."""
    summary = _upgraded(folder, experiment, None)
    has_checkpoint = any(folder.checkpoints.glob("*/manifest.json"))
    has_training = has_checkpoint or folder.is_trained()
    if failed_in_metric(summary):
        folder.update_summary(metric_failed=True)
    if failed_in_metric(summary) or (summary["status"] == "failed" and not has_training):
        _mend(folder, experiment, data, has_training, notify)
    if not folder.is_trained():
        revisions = continued(summary["revisions"], has_checkpoint)
        if has_checkpoint and revisions != summary["revisions"]:
            notify(
                "Note: a fix that touches this run came after its start, so it is never pooled with others."
            )
        folder.update_summary(revisions=revisions)
    stored_code(folder, experiment)
    if exact_version() != summary.get("gossiplab"):
        folder.update_summary(continued_with=exact_version())
    if summary["revisions"].get("length") == 0:
        length = {"steps": release_steps(experiment, steps_per_epoch(experiment, data)), "epochs": None}
        return experiment.model_copy(update={"train": experiment.train.model_copy(update=length)})
    return experiment


def _mend(
    folder: RunFolder,
    experiment: Experiment,
    data: Path,
    has_training: bool,
    notify: Callable[[str], object],
) -> None:
    """A failed run takes the code on the disk: all of it if no training is saved, and otherwise the metrics."""
    plugins = worker_plugins(experiment)
    if not plugins or not all(_file_in(plugin).is_file() for plugin in plugins):
        return
    kept, present = Code.open(folder.code, experiment), present_code(experiment, data)
    if kept and is_unchanged(kept, present):
        return
    if not has_training:
        notify("Your code has changed, and no training was saved, so the run starts again with the new code.")
        present.write(folder.code)
    elif kept and trains_alike(kept, present, experiment):
        notify("The run goes on with the mended metrics.")
        present.write(folder.code)
    elif kept:
        notify("The run goes on with the mended metrics, and for all else with the code that it began with.")
        present.write(folder.code / MENDED)
    digests = stored_code(folder, experiment).digests()
    mark = with_code(folder.read_summary()["origin"]["settings"], digests)
    folder.update_summary(fingerprint=mark, code=digests)
