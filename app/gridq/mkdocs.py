"""The MkDocs plugin, `plugins: [gridq]`. It makes each `<gridq-widget>` in the site live."""

from pathlib import Path

from markdown import Extension, Markdown
from mkdocs.config.defaults import MkDocsConfig
from mkdocs.exceptions import PluginError
from mkdocs.plugins import BasePlugin
from mkdocs.structure.files import Files

from gridq.export.article import TAG, export_site
from qcore import InputError


class BlockElementExtension(Extension):
    """Keeps Markdown from parsing the widget as inline text, which would corrupt `policy=">>v"`."""

    def extendMarkdown(self, md: Markdown) -> None:
        md.block_level_elements.append(TAG)


class GridqPlugin(BasePlugin):  # type: ignore[no-untyped-call, type-arg]
    def on_config(self, config: MkDocsConfig) -> None:
        config.markdown_extensions.append(BlockElementExtension())  # type: ignore[arg-type, no-untyped-call]

    def on_files(self, files: Files, /, *, config: MkDocsConfig) -> None:
        self._source_names = {Path(file.abs_dest_path): file.src_uri for file in files}

    def on_post_build(self, *, config: MkDocsConfig) -> None:
        try:
            export_site(Path(config.site_dir), Path(config.site_dir, "assets/gridq"), self._source_names)
        except (InputError, OSError) as error:
            raise PluginError(str(error)) from None
