"""`gossiplab check` and `gossiplab schema`, which help to write an experiment file."""

from typing import Annotated

import typer

from gossiplab.cli import options

_MOST_RUNS_SHOWN = 50


def check(config: options.Config, overrides: options.Overrides = None) -> None:
    """Validate an experiment or a sweep, and print what would run."""
    from gossiplab.configfile import dump_experiment, load_sweep

    points = load_sweep(config, overrides or ())
    is_sweep = any(point.keys for point in points)
    if is_sweep:
        typer.echo("# The first run:")
    typer.echo(dump_experiment(points[0].loaded.experiment))
    for point in points[:_MOST_RUNS_SHOWN] if is_sweep else ():
        typer.echo("# " + " ".join(f"{key}={value}" for key, value in point.keys.items()))
    if len(points) > _MOST_RUNS_SHOWN:
        typer.echo(f"# and {len(points) - _MOST_RUNS_SHOWN:,} more")
    for notice in dict.fromkeys(notice for point in points for notice in point.loaded.notices):
        typer.echo(f"# Note: {notice}")
    runs = "1 run" if len(points) == 1 else f"{len(points):,} runs"
    typer.echo(f"# {points[0].loaded.name} is valid: {runs}.")


def schema(
    topology: Annotated[bool, typer.Option("--topology", help="The schema of a topology file.")] = False,
) -> None:
    """Print the JSON Schema of an experiment file, for an editor's completion."""
    from gossiplab.configfile.schema import experiment_schema, schema_text, topology_schema

    typer.echo(schema_text(topology_schema() if topology else experiment_schema()), nl=False)
