"""The HTML page. It carries Vega and its figures, compressed, and its policy forbids every request."""

import base64
import gzip
import json
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

import jinja2

from gossiplab.paths import cache_folder
from gossiplab.report.charts import THEME
from gossiplab.report.parts import Section
from gossiplab_node.files import write_atomically


def render_page(title: str, subtitle: str, sections: Sequence[Section]) -> str:
    specs = [[[figure.spec for figure in view.figures] for view in section.views] for section in sections]
    figures = json.dumps({"theme": THEME, "specs": specs}, separators=(",", ":"), allow_nan=False)
    return _template().render(
        title=title,
        subtitle=subtitle,
        sections=sections,
        figures=base64.b64encode(gzip.compress(figures.encode(), 4, mtime=0)).decode(),
        library=base64.b64encode(packed_library()).decode() if any(specs) else "",
    )


@cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    return environment.get_template("page.html")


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
