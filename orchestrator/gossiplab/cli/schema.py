"""`gossiplab schema`."""

from typing import Annotated

import typer


def schema(
    topology: Annotated[bool, typer.Option("--topology", help="The schema of a topology file.")] = False,
) -> None:
    """Print the JSON Schema of an experiment file, for an editor's completion."""
    from gossiplab.configfile.schema import experiment_schema, schema_text, topology_schema

    typer.echo(schema_text(topology_schema() if topology else experiment_schema()), nl=False)
