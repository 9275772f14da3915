"""A MkDocs hook: the line `<!-- widget: world=cliff -->` in a page becomes a live widget with that link."""

import re
from html import escape
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.pages import Page
from mkdocs.utils import get_relative_url

from gridq.export.folder import write_folder
from qcore.catalog import DEFAULT_WORLD, built_in

FOLDER = "widget"
WIDGET = re.compile(r"<!-- widget:?\s*(\S*)\s*-->")
IFRAME = """<iframe src="{}" title="Q-learning in a gridworld"
style="width: 100%; height: 520px; border: 0" loading="lazy"></iframe>"""
FIT = """<script>
addEventListener("message", ({ source, data }) => {
  for (const frame of document.querySelectorAll("iframe"))
    if (frame.contentWindow === source && data?.gridq === "height") frame.style.height = `${data.height}px`;
});
</script>"""

links: set[str] = set()


def on_page_content(html: str, page: Page, **_: object) -> str:
    def iframe(found: re.Match[str]) -> str:
        links.add(query := f"view=embed&{found[1]}".rstrip("&"))
        return IFRAME.format(escape(f"{get_relative_url(f'{FOLDER}/', page.url)}?{query}"))

    html, count = WIDGET.subn(iframe, html)
    return FIT + html if count else html


def on_post_build(config: MkDocsConfig) -> None:
    """Each link gets a recording, so a mistake in one stops the build."""
    write_folder(Path(config.site_dir, FOLDER), built_in(DEFAULT_WORLD), {}, sorted(links))
