"""The Sphinx extension, `extensions = ["gridq.sphinx"]`. It makes each `<gridq-widget>` in the site live."""

from pathlib import Path

from docutils import nodes
from sphinx.application import Sphinx
from sphinx.builders.html import StandaloneHTMLBuilder
from sphinx.errors import ExtensionError
from sphinx.util.docutils import SphinxDirective
from sphinx.util.typing import ExtensionMetadata

from gridq.export.article import TAG, export_site
from qcore import InputError


class WidgetDirective(SphinxDirective):
    """`.. gridq-widget:: world="cliff" epsilon="0.1"`, whose argument is the element's attributes."""

    optional_arguments, final_argument_whitespace = 1, True

    def run(self) -> list[nodes.Node]:
        return [nodes.raw("", f"<{TAG} {''.join(self.arguments)}></{TAG}>", format="html")]


def export_widgets(app: Sphinx, exception: Exception | None) -> None:
    builder = app.builder
    if exception or not isinstance(builder, StandaloneHTMLBuilder) or builder.embedded:  # as for EPUB
        return
    names = {
        Path(builder.get_output_path(name)): str(app.env.doc2path(name, False)) for name in app.env.found_docs
    }
    try:
        export_site(Path(app.outdir), Path(app.outdir, "_static/gridq"), names)
    except (InputError, OSError) as error:
        raise ExtensionError(str(error)) from None


def setup(app: Sphinx) -> ExtensionMetadata:
    app.add_directive(TAG, WidgetDirective)
    app.connect("build-finished", export_widgets)
    return {"parallel_read_safe": True, "parallel_write_safe": True}
