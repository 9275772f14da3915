"""The manual's structure: links resolve, the navigation is complete, and each guide has a picture."""

import re
from pathlib import Path
from urllib.parse import urlsplit

import markdown
import pytest

ROOT = Path(__file__).parents[2]
DOCS = ROOT / "docs"
PAGES = sorted(DOCS.glob("**/*.md"))
SECTIONS = {"tutorials", "how-to", "reference", "explanation"}
EXPORT_PATH = "../../assets/gridq/"  # written by the build; relative to a built page in a section


def render_page(page):
    return markdown.markdown(page.read_text("utf-8"), extensions=["toc", "tables", "pymdownx.superfences"])


def find_broken_links(page):
    broken = []
    for link in re.findall(r'<(?:a|img)\b[^>]* (?:href|src)="([^"]+)"', render_page(page)):
        url = urlsplit(link)
        if url.scheme or url.path == EXPORT_PATH:
            continue
        target = page.parent / url.path if url.path else page
        if not target.exists() or (url.fragment and f'id="{url.fragment}"' not in render_page(target)):
            broken.append(link)
    return broken


@pytest.mark.slow
def test_every_link_resolves():
    broken = {page: find_broken_links(page) for page in (ROOT / "README.md", *PAGES)}
    assert {page: links for page, links in broken.items() if links} == {}


def test_a_missing_file_picture_or_heading_is_found(tmp_path):
    page = tmp_path / "a.md"
    page.write_text("# Top\n\n[a](#top) [b](a.md#end) [c](b.md) ![d](d.png) `[e](e.md)`")
    assert find_broken_links(page) == ["a.md#end", "b.md", "d.png"]


def test_the_navigation_lists_every_page():
    listed = re.findall(r"[\w/-]+\.md", (DOCS / "website/mkdocs.yml").read_text("utf-8"))
    assert sorted(listed) == sorted(page.relative_to(DOCS).as_posix() for page in PAGES)


def test_all_but_four_pages_are_in_a_section():
    assert len([page for page in PAGES if page.parent.name not in SECTIONS]) <= 4


def test_each_guide_starts_with_its_task_and_a_picture():
    guides = {page.name: page.read_text("utf-8").split("\n\n") for page in DOCS.glob("how-to/*.md")}
    assert guides
    assert [name for name, paragraphs in guides.items() if not paragraphs[2].startswith("![")] == []
