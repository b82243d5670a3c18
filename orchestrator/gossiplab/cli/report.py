"""`gossiplab report`."""

from pathlib import Path
from typing import Annotated

import typer

_FORMATS = ("pdf", "svg", "png")


def report(
    folders: Annotated[list[Path], typer.Argument(metavar="DIR...", help="Run folders and sweep folders.")],
    out: Annotated[
        Path | None,
        typer.Option(
            help="An .html file or a folder. By default report.html: in DIR, or here if there are several."
        ),
    ] = None,
    target: Annotated[
        list[str] | None,
        typer.Option(
            help="An accuracy, or another objective, to measure costs to, such as 88%. Can be repeated."
        ),
    ] = None,
    figures: Annotated[
        list[str] | None, typer.Option(metavar="pdf|svg|png", help="Also write each figure. Can be repeated.")
    ] = None,
    tables: Annotated[bool, typer.Option("--tables", help="Also write each table as CSV and LaTeX.")] = False,
) -> None:
    """Compare runs and sweeps in one page that opens offline."""
    from gossiplab.paths import expanded
    from gossiplab.report import PAGE
    from gossiplab.report.document import Report
    from gossiplab.report.tables import to_text
    from gossiplab_node.errors import InputError

    formats = dict.fromkeys(name.lower().lstrip(".") for name in figures or ())
    for format in formats:
        if format not in _FORMATS:
            raise InputError(f"--figures {format}: choose one of {', '.join(_FORMATS)}")
    for folder in folders:
        if folder.name.endswith("%") and not folder.exists():
            raise InputError(f"{folder} is not a folder; for another target, write --target {folder}")
    page = expanded(out or (folders[0] if len(folders) == 1 else Path()))
    if page.is_dir() or not page.suffix or not out:
        page /= PAGE
    elif page.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"--out {out}: name an .html file or a folder; for figures as files, use --figures")

    document = Report(folders, target or ())
    first = document.tables[0]
    others = [table for table in document.tables[1:] if table.name == "unfinished"]
    for table in (first, *others):
        typer.echo("\n".join([to_text(table), "", *table.notes, ""]))
    try:
        document.write_page(page)
        typer.echo(f"Report: {page}")
        for format in formats:
            folder = page.with_name(f"{page.stem}-figures")
            document.write_figures(folder, format)
            typer.echo(f"Figures: {folder / f'*.{format}'}")
        if tables:
            folder = page.with_name(f"{page.stem}-tables")
            document.write_tables(folder)
            typer.echo(f"Tables: {folder}")
    except BrokenPipeError:
        raise
    except OSError as error:
        raise InputError(f"cannot write beside {page}: {error.strerror}; choose another --out") from None
