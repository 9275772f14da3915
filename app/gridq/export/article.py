"""Find each `<gridq-widget>` in a built site, validate it, and insert its script and its picture."""

import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from html.parser import HTMLParser
from pathlib import Path
from typing import Any
from urllib.parse import quote

from gridq.drawing.display_list import Group
from gridq.drawing.grid import build_grid
from gridq.drawing.grid_figure import build_grid_figure
from gridq.drawing.svg import render_adaptive_shapes
from gridq.export.folder import write_folder
from gridq.export.prepare import build_links, parse_link
from gridq.figures.sessions import create_session, wait_for_solution
from gridq.sharing.link import parse_query
from gridq.templates import render_macro
from gridq.ui.learn.controls import OTHER_SETTINGS, PRIMARY_SETTINGS
from qcore import World
from qcore.catalog import DEFAULT_WORLD, built_in
from qcore.validation import InputError

TAG = "gridq-widget"
INSERTED_HTML = re.compile("<!--gridq-->.*?<!--/gridq-->", re.DOTALL)  # see static/article/picture.html


@dataclass
class Element:
    attributes: dict[str, str]
    content_offset: int  # in the document, just after the start tag
    is_closed: bool = False


class ArticleParser(HTMLParser):
    """Collects the widgets of one document, and the `data-gridq-set` queries with their target ids."""

    def __init__(self, html: str) -> None:
        super().__init__()
        self.elements: list[Element] = []
        self._queries: list[tuple[str, str]] = []
        self._ancestors = [("", "")]  # the tag and the inherited `data-gridq-for` of each open element
        self._line_offsets = [0, *(match.end() for match in re.finditer("\n", html))]
        self.feed(html)

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        attributes = {name: value or "" for name, value in attrs}
        self._ancestors.append((tag, target_id := attributes.get("data-gridq-for", self._ancestors[-1][1])))
        if "data-gridq-set" in attributes:
            self._queries.append((target_id, attributes["data-gridq-set"]))
        if tag == TAG:
            line, column = self.getpos()
            offset = self._line_offsets[line - 1] + column + len(self.get_starttag_text() or "")
            self.elements.append(Element(attributes, offset))

    def handle_startendtag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self.handle_starttag(tag, attrs)  # a browser ignores the slash

    def handle_endtag(self, tag: str) -> None:
        if indices := [index for index, (name, _) in enumerate(self._ancestors) if name == tag]:
            del self._ancestors[indices[-1] :]
        if tag == TAG and self.elements:
            self.elements[-1].is_closed = True

    def iter_links(self, element: Element) -> Iterator[str]:
        """Yield the links of `element`, as written and after each `data-gridq-set` that targets it."""
        if not element.is_closed:
            raise InputError(f"<{TAG}> needs the end tag </{TAG}>.")
        yield from build_links(element.attributes)
        for target_id, query in self._queries:
            if target_id == element.attributes.get("id") if target_id else element is self.elements[0]:
                yield from build_links(element.attributes | parse_query(query))


def scan_site(
    site_directory: Path, source_names: Mapping[Path, str] | None = None
) -> tuple[list[str], list[Path]]:
    """Return the links to prepare for the HTML files under `site_directory`, and the files with a widget.

    Raises InputError at a mistake, naming the file as in `source_names`, or else by its path.
    """
    if not site_directory.is_dir():
        raise InputError(f"The site must be a directory of HTML files; got {site_directory}.")
    links, paths = [], []
    for path in sorted(site_directory.rglob("*.htm*", case_sensitive=False)):
        if path.suffix.lower() in (".html", ".htm") and path.is_file() and TAG in (html := _read_html(path)):
            parser = ArticleParser(html)
            try:
                links += [link for element in parser.elements for link in parser.iter_links(element)]
            except InputError as error:
                raise InputError(f"{(source_names or {}).get(path, path)}: {error}") from None
            paths += [path] if parser.elements else []
    return list(dict.fromkeys(links)), paths


def insert_pictures(path: Path, export_directory: Path, world: World, settings: dict[str, Any]) -> None:
    """Rewrite `path` so that each widget loads the export, and shows a picture unless it has content."""
    html = _read_html(path)
    url = quote(Path(os.path.relpath(export_directory, path.parent)).as_posix())
    for element in reversed(ArticleParser(html).elements):
        head, tail = html[: element.content_offset], html[element.content_offset :]
        is_empty = tail.lstrip().lower().startswith(f"</{TAG}")
        links = build_links(element.attributes) if is_empty else []
        inserted = render_macro("article/picture.content", url, _describe_pictures(links, world, settings))
        html = head + inserted.encode("ascii", "xmlcharrefreplace").decode() + tail
    path.write_bytes(html.encode("utf-8", "surrogateescape"))


def export_site(site_directory: Path, export_directory: Path, source_names: Mapping[Path, str]) -> None:
    """Make the widgets of a built site live, for the plugins. Without widgets, nothing is written."""
    links, paths = scan_site(site_directory, source_names)
    if paths:
        write_folder(export_directory, built_in(DEFAULT_WORLD), {}, links)
    for path in paths:
        insert_pictures(path, export_directory, built_in(DEFAULT_WORLD), {})


def _read_html(path: Path) -> str:
    """Return the text of `path` without earlier insertions. Invalid UTF-8 and line endings round-trip."""
    return INSERTED_HTML.sub("", path.read_bytes().decode("utf-8", "surrogateescape"))


def _describe_pictures(links: list[str], world: World, settings: dict[str, Any]) -> list[dict[str, Any]]:
    """Return the template's context for each link, or none if the widget is a whole page or a lesson."""
    pictures = []
    for link in links:
        scene = parse_link(link, world, {"seed": 0} | settings)
        if scene.page.get("view") == "page" or scene.page.keys() & {"lesson", "figure"}:
            return []
        wait_for_solution(session := create_session(scene))
        run, display = session.run, session.display
        grid = build_grid(run, session.evaluator.solution, display.show, path=display.path, layer=run.layer)
        figure = build_grid_figure(grid, agent=run.state if run.facts.has_agent else None)
        board = next(shape for shape in figure.shapes if isinstance(shape, Group))
        names = [*PRIMARY_SETTINGS, *run.facts.settings] if "sliders" in display.parts else []
        parts = {
            *display.parts,
            *(name for name in names if run.facts.uses(name) and name not in OTHER_SETTINGS),
        }
        pictures.append({"world": run.world, "shapes": render_adaptive_shapes(board.shapes), "parts": parts})
    return pictures
