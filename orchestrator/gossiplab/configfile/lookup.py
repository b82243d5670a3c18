"""Finds an experiment or a topology by its path, or by the name of a shipped file."""

import os
from pathlib import Path

from gossiplab.configfile.entry import Entry
from gossiplab.configfile.keys import clean, expand
from gossiplab.configfile.overrides import GRAPH_KEYS
from gossiplab.configfile.reader import read_file
from gossiplab.paths import SHIPPED
from gossiplab_node.config.section import spelling, suggest
from gossiplab_node.config.topology import TopologyConfig
from gossiplab_node.errors import InputError


def find_file(reference: str, folder: Path, shipped: str) -> Path:
    """The file at `reference`, from `folder`, or else the one of that name among the `shipped` files."""
    path = folder / os.path.expanduser(reference)  # noqa: PTH111 (Path's raises on ~nobody)
    if os.path.exists(path) and not path.is_dir():  # noqa: PTH110 (Path's raises on a long name)
        return path
    files = {file.stem: file for file in sorted((SHIPPED / shipped).glob("*.yaml"))}
    for name, file in files.items():
        if spelling(name) == spelling(reference):
            return file
    if os.path.isdir(path):  # noqa: PTH112
        raise InputError(f"{path} is a folder; name the YAML file")
    own = _namesake(reference, folder)
    if own:
        raise InputError(f"there is no file {path.absolute()}; did you mean `{reference}{own.suffix}`?")
    choices = suggest(Path(reference).stem, files)
    raise InputError(
        f"there is no file {path.absolute()}, nor is `{reference}` among the {shipped}; {choices}"
    )


def namesake_notices(reference: str, folder: Path, *in_use: Path | None) -> list[str]:
    """Tells a user who has edited a copy of ring.yaml that `ring` is still the shipped file."""
    own = _namesake(reference, folder)
    if not own or any(own.samefile(file) for file in in_use if file):
        return []
    return [f"`{reference}` does not mean {own.absolute()}. To use that file, write {reference}{own.suffix}."]


def _namesake(reference: str, folder: Path) -> Path | None:
    return next(filter(os.path.isfile, (folder / f"{reference}.{end}" for end in ("yaml", "yml"))), None)


def read_mapping(path: Path, example: str) -> Entry:
    document = read_file(path)
    if document.value is None:
        raise document.origin._replace(line=None).error(
            f"is empty; write at least one key, such as `{example}`"
        )
    if not document.is_mapping:
        raise document.origin.error(f"must hold keys, each with a colon and a space, such as `{example}`")
    return document


class Topologies:
    """Puts a topology file's content in the place of its name. Each file is read once."""

    def __init__(self, experiment_file: Path | None) -> None:
        self.notices: list[str] = []
        self._experiment_file = experiment_file
        self._files: dict[tuple[str, Path], Entry] = {}

    def inline(self, topology: Entry) -> Entry:
        topology = expand(topology, TopologyConfig)
        given = dict(topology.value)
        if "name" not in given or any(key in given for key in GRAPH_KEYS):
            return topology
        name = given.pop("name")
        if not isinstance(name.value, str):
            raise name.origin.error("must be one name, one path, or keys such as `edges:`", ["topology"])
        place = (name.value.strip(), name.origin.folder)
        if place not in self._files:
            try:
                path = find_file(*place, "topologies")
            except InputError as error:
                raise name.origin.error(str(error), ["topology"]) from None
            self._files[place] = _read_topology(path)
            self.notices += namesake_notices(*place, path, self._experiment_file)
        file = self._files[place]
        if file.origin.folder == SHIPPED / "topologies":  # Errors then point at the user's line, not ours.
            file = Entry.of(file.plain(), name.origin)
        return Entry(file.value | given, file.origin)


def _read_topology(path: Path) -> Entry:
    document = clean(read_mapping(path, "kind: ring"), ("topology",))
    if not any(key in document.value for key in GRAPH_KEYS):
        raise document.origin.error("a topology file needs `kind` or `edges`")
    return Entry({"name": Entry(path.stem, document.origin)} | document.value, document.origin)
