"""The licence of each component that an exported directory bundles."""

import re
from collections.abc import Iterator
from importlib import metadata
from zipfile import ZipFile

from gridq.export.bundle import LIBRARIES
from gridq.export.runtime import PYODIDE, fetch_numpy_wheel
from gridq.templates import list_assets, read_asset, templates

NOTICE = re.compile(r"\.dist-info/(.+/)?[^/]*(LICEN[CS]E|COPYING|NOTICE)[^/]*$")
NOTICE_IN_SCRIPT = re.compile(r"/\*!(.*?)\*/", re.DOTALL)  # as minified scripts carry theirs


def render_licenses() -> bytes:
    template = templates.get_template("export/licenses.html")
    return template.render(pyodide=PYODIDE.partition("@")[2], notices=_collect_notices()).encode()


def _collect_notices() -> Iterator[tuple[str, str]]:
    """Yield (source name, licence text) pairs."""
    with ZipFile(fetch_numpy_wheel()) as wheel:
        yield from ((name, wheel.read(name).decode()) for name in wheel.namelist() if NOTICE.search(name))
    for library in ("bokeh", "tomli", *LIBRARIES):
        license_files = [file for file in metadata.files(library) or [] if NOTICE.search(file.as_posix())]
        yield from ((file.as_posix(), file.read_text("utf-8")) for file in license_files)
        if not license_files:
            yield library, str(metadata.metadata(library))  # which names its licence and its authors
    for name in list_assets(".js"):
        if "/vendor/" in name and (comment := NOTICE_IN_SCRIPT.search(read_asset(name))):
            yield name, comment[1]
