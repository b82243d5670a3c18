"""Draws the marked parts of the studies' pages and of the README.

The text between `<!-- draw NAME.FUNCTION -->` and `<!-- end -->` is replaced by what that function of
studies/NAME/tables.py returns: Markdown, or a Vega-Lite chart, which is saved as studies/NAME/FUNCTION.svg.
"""

import hashlib
import json
import os
import re
import runpy
from pathlib import Path
from typing import Any

from studies.sweeps import StudyError

STUDIES = Path(__file__).parent
OPENING, CLOSING = "<!-- draw ", "<!-- end -->"
BLOCK = re.compile(r"^<!-- draw ([\w-]+)\.(\w+) -->\n.*?^<!-- end -->$", re.MULTILINE | re.DOTALL)


def draw(*, check: bool) -> None:
    """Writes each page and figure that differs from what the stored runs give. With `check`, it only names them."""
    files: dict[Path, str] = {}
    for page in [STUDIES.parent / "README.md", *sorted(STUDIES.glob("*/README.md"))]:
        files |= _draw_page(page)
    changed = [path for path, text in files.items() if _read(path) != text]
    names = ", ".join(str(path.relative_to(STUDIES.parent)) for path in changed)
    if check and changed:
        raise StudyError(f"the stored runs give something else for {names}; run `make studies`")
    for path in changed:
        path.write_text(files[path], encoding="utf-8")
    print(f"Drew {names}" if changed else "Every page agrees with the stored runs")


def _draw_page(page: Path) -> dict[Path, str]:
    """Returns the text of the page and of its figures."""
    files = {}

    def draw_block(block: re.Match[str]) -> str:
        study, name = block.groups()
        source = STUDIES / study / "tables.py"
        functions = runpy.run_path(str(source)) if source.exists() else {}
        if name not in functions:
            raise StudyError(f"{page} asks for `{name}`, which {source} does not define")
        drawn = functions[name]()
        if isinstance(drawn, dict):
            figure = STUDIES / study / f"{name}.svg"
            files[figure] = _render(drawn, _read(figure))
            drawn = f"![{drawn['description']}]({os.path.relpath(figure, page.parent)})"
        return f"{OPENING}{study}.{name} -->\n{drawn}\n{CLOSING}"

    text = _read(page)
    if len(BLOCK.findall(text)) != text.count(OPENING):
        raise StudyError(f"{page}: each line `{OPENING}NAME.FUNCTION -->` needs its own line `{CLOSING}`")
    files[page] = BLOCK.sub(draw_block, text)
    return files


def _render(chart: dict[str, Any], present: str) -> str:
    """Returns the chart as SVG, which ends with a hash of the chart and the picture.

    The picture depends on the fonts and on Vega's version. So the present one is kept while its hash holds.
    """
    picture = present.rpartition("\n<!--")[0]
    if present == _with_hash(picture, chart):
        return present

    import vl_convert

    return _with_hash(vl_convert.vegalite_to_svg(chart), chart)


def _with_hash(picture: str, chart: dict[str, Any]) -> str:
    digest = hashlib.sha256(json.dumps([chart, picture], sort_keys=True).encode()).hexdigest()
    return f"{picture}\n<!-- {digest} -->\n"


def _read(path: Path) -> str:
    return path.read_text(encoding="utf-8") if path.exists() else ""
