"""`gossiplab data`."""

from typing import Annotated

import typer


def data(
    names: Annotated[
        list[str] | None,
        typer.Argument(
            help="Built-in sets, .npz files, image folders or my_data.py:load.", show_default=False
        ),
    ] = None,
) -> None:
    """List the built-in data sets, or download and prepare the named ones."""
    if names:
        _prepare(names)
    else:
        _list()


def _list() -> None:
    from gossiplab.datasets.folders import data_folders
    from gossiplab.datasets.prepare import find_prepared
    from gossiplab.datasets.published import PUBLISHED

    roots = data_folders()
    for name, published in PUBLISHED.items():
        state = (
            "ready" if find_prepared(name) else "on disk" if published.is_present(roots) else "to download"
        )
        typer.echo(f"{name:<15}{state:<13}{published.summary}")
    typer.echo(f"\nData folder (GOSSIPLAB_DATA): {roots[0]}")
    if len(roots) > 1:
        typer.echo(f"It is read-only, so new files go in {roots[-1]}")


def _prepare(names: list[str]) -> None:
    from pydantic import ValidationError

    from gossiplab.datasets import prepare_data
    from gossiplab_node.config.data import DataConfig
    from gossiplab_node.contract.class_names import CLASS_NAMES
    from gossiplab_node.contract.prepared import Description
    from gossiplab_node.errors import InputError

    try:
        configs = [DataConfig.model_validate(name, context={"folder": "."}) for name in names]
    except ValidationError as error:
        raise InputError(error.errors()[0]["msg"].removeprefix("Value error, ")) from None
    for config in configs:
        folder = prepare_data(config)
        held = Description.read(folder)
        sizes = [size for size in (held.train_size, held.validation_size, held.test_size) if size]
        typer.echo(
            f"{config.name}: {' + '.join(f'{size:,}' for size in sizes)} samples of "
            f"{'x'.join(map(str, held.input_shape))}, {held.classes} classes, in {folder}"
        )
        class_names = CLASS_NAMES.get(config.name, held.class_names)
        if class_names:
            typer.echo(f"Classes: {', '.join(class_names)}")
