"""Serves the manual's Markdown as HTML, so that the page can link to it without a public site."""

import re
from functools import cache

from markdown_it import MarkdownIt
from tornado.web import HTTPError, RequestHandler, StaticFileHandler

from gridq.templates import STATIC, templates

MANUAL = STATIC.with_name("docs")  # beside static/, in a wheel and in a checkout
SITE_REPLACEMENTS = {  # for what only the MkDocs site has: generated text, and an export at assets/gridq/
    r"^::: (\S+)(\n .*)*": r"Run `python -m pydoc \1` to read this part.",
    r"^<!-- commands -->": "Run `gridq COMMAND --help` to read this part.",
    r"(?<=\.\./)assets/gridq/(?=\?)": "",
}


@cache
def load_pages() -> dict[str, str]:
    """Return each page's Markdown by relative path. The home page is omitted: it needs the site's scripts."""
    files = sorted(set(MANUAL.rglob("*.md")) - {MANUAL / "index.md"})
    return {file.relative_to(MANUAL).as_posix(): file.read_text("utf-8") for file in files}


@cache
def render_page(path: str) -> str:
    """Return the page at `path`, or the table of contents for index.md."""
    text = load_pages().get(path, "# The gridq manual")
    for pattern, replacement in SITE_REPLACEMENTS.items():
        text = re.sub(pattern, replacement, text, flags=re.MULTILINE)
    body = re.sub(r"<(h[1-4])>(.*)(?=</\1>)", _add_anchor, MarkdownIt("gfm-like").render(text))
    return templates.get_template("server/manual.html").render(path=path, body=body, pages=load_pages())


def _add_anchor(heading: re.Match[str]) -> str:
    words = re.sub(r"<.*?>|&\w+;|[^\w\s-]", "", heading[2].lower(), flags=re.ASCII).replace("-", " ")
    return f'<{heading[1]} id="{"-".join(words.split())}">{heading[2]}'


class ManualHandler(RequestHandler):
    def get(self, path: str) -> None:
        if path != "index.md" and path not in load_pages():
            raise HTTPError(404)
        self.write(render_page(path))


MANUAL_ROUTES = [
    (r"/manual/(.+\.md)", ManualHandler),
    (r"/manual/(.+\.(?:png|svg|gif|ipynb|py))", StaticFileHandler, {"path": str(MANUAL)}),
]
