"""Keeps the links between the Markdown pages whole, and the manual short."""

import re

import pytest

from gossiplab.paths import SHIPPED

MANUAL = sorted(SHIPPED.glob("docs/*.md"))
PAGES = [SHIPPED / "README.md", SHIPPED / "CHANGELOG.md", *MANUAL, *sorted(SHIPPED.glob("studies/**/*.md"))]
MOST_WORDS = 15_000


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(encoding="utf-8"), flags=re.S)


def relative_links(page):
    return [link for link in re.findall(r"\]\(([^)\s]+)\)", prose(page)) if "://" not in link]


def anchors(page):
    """GitHub's anchor for each heading: in lower case, without punctuation, and with hyphens for spaces."""
    headings = re.findall(r"^#+ (.*)", prose(page), flags=re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def broken_links(page):
    broken = []
    for link in relative_links(page):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(link)
    return broken


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(SHIPPED)))
def test_every_relative_link_resolves(page):
    assert broken_links(page) == []


def test_a_missing_file_and_a_missing_heading_are_both_found(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("## A `.npz` file\n[a](#a-npz-file) [b](page.md#gone) ![c](gone.png)", encoding="utf-8")
    assert broken_links(page) == ["page.md#gone", "gone.png"]


def test_the_readme_leads_to_every_page_of_the_manual():
    assert {f"docs/{page.name}" for page in MANUAL} <= set(relative_links(SHIPPED / "README.md"))


def test_the_manual_is_within_its_limit_beside_the_generated_reference():
    written = [
        page.read_text(encoding="utf-8").partition("<!-- All below is written by")[0] for page in MANUAL
    ]
    assert sum(len(text.split()) for text in written) <= MOST_WORDS
