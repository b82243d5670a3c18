"""The HTML page, and the sections that it is made of.

It carries Vega and its figures, compressed, and its policy forbids every request.
"""

import base64
import gzip
import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import jinja2

from gossiplab.paths import cache_folder
from gossiplab.report.charts import THEME, Spec
from gossiplab.report.tables import Table
from gossiplab_node.files import write_atomically


@dataclass
class Figure:
    name: str
    """The name of its file."""
    spec: Spec


@dataclass
class View:
    """Figures that are shown together. Of several views, the reader picks one from a list."""

    name: str
    figures: Sequence[Figure]


@dataclass
class Section:
    """What the page shows under one heading, in this order."""

    title: str
    tables: Sequence[Table] = ()
    views: Sequence[View] = ()
    notes: Sequence[str] = ()


def render_page(title: str, subtitle: str, sections: Sequence[Section]) -> str:
    specs = [[[figure.spec for figure in view.figures] for view in section.views] for section in sections]
    figures = json.dumps({"theme": THEME, "specs": specs}, separators=(",", ":"), allow_nan=False)
    loader = jinja2.FileSystemLoader(Path(__file__).parent)
    templates = jinja2.Environment(
        loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True, undefined=jinja2.StrictUndefined
    )
    return templates.get_template("page.html").render(
        title=title,
        subtitle=subtitle,
        sections=sections,
        figures=base64.b64encode(gzip.compress(figures.encode(), 4, mtime=0)).decode(),
        library=base64.b64encode(packed_library()).decode() if any(specs) else "",
    )


@cache
def packed_library() -> bytes:
    """Vega, Vega-Lite and Vega-Embed. Bundling them costs more than all the rest, so the result is kept."""
    import vl_convert

    kept = cache_folder() / f"vega-{vl_convert.__version__}.js.gz"  # type: ignore[attr-defined]
    with suppress(OSError):
        return kept.read_bytes()
    packed = gzip.compress(vl_convert.javascript_bundle().encode(), mtime=0)  # type: ignore[call-arg]
    with suppress(OSError):  # a read-only home only makes reports slower
        write_atomically(kept, packed, durable=True)
    return packed
