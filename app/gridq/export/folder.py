"""Export a directory for a static host: the page, `<gridq-widget>`, prepared widgets and Python."""

import re
from collections.abc import Iterable
from functools import partial
from hashlib import sha256
from pathlib import Path
from typing import Any

from gridq import output
from gridq.export import bundle
from gridq.export.document import read_bokeh_script, read_module, render_document
from gridq.export.licenses import render_licenses
from gridq.export.prepare import prepare_links
from gridq.lessons.lookup import resolve_lesson
from gridq.templates import read_asset
from gridq.ui.page_factory import open_page
from qcore import BUILT_IN, World, write_world
from qcore.settings import Settings
from qcore.validation import InputError

# The strictest Content-Security-Policy that works. Bokeh injects styles, and PNGs use data URLs.
POLICY = (
    "default-src 'self'; script-src 'self' 'wasm-unsafe-eval'; "
    "style-src 'self' 'unsafe-inline'; img-src 'self' data:"
)
IMPORT_SPECIFIER = re.compile(r'\b(from|import) "gridq/(.+?)"')
INLINE_SCRIPT = re.compile(r"<script>(.*?)</script>", re.DOTALL)


def write_folder(
    output_directory: Path,
    world: World,
    settings: dict[str, Any],
    links: Iterable[str] = (),
    lesson: str | None = None,
) -> None:
    """Write the live widget to `output_directory`, replacing a previous export.

    Args:
        output_directory: The destination, which is created if necessary.
        world: The default world. A link may override it, as it may `settings` and `lesson`.
        settings: The default settings, by name.
        links: Query strings to prepare, so that they run without Python. The built-in worlds always are.
        lesson: The name or path of the lesson to open.

    Raises:
        InputError: A link or `lesson` is invalid, or `output_directory` cannot be written.
        OSError: The runtime could not be downloaded.
    """
    first_lesson, lessons = ("", {}) if lesson is None else resolve_lesson(lesson)
    sources = {name: each.source for name, each in lessons.items()}
    settings, links = {"seed": Settings().seed} | settings, ["", *links]  # a prepared run is of one seed
    for link in links:
        if error := open_page(link, world=world, settings=settings, lessons=lessons).session.notice:
            raise InputError(f"In the link {link!r:.80}: {error}")

    files, packages = bundle.build_runtime()
    files |= {"bokeh.min.js": read_bokeh_script().encode(), "licenses.html": render_licenses()}
    add_file = partial(_add_hashed_file, files)
    links += [f"world={name}" for name in BUILT_IN]
    data = prepare_links(links, world, settings, partial(add_file, "prepared-*.bin")) | {
        "bokeh": "bokeh.min.js",
        "worker": add_file("worker-*.js", read_asset("export/worker.js").encode()),
        "archive": add_file("packages-*.bin", packages),
        "defaults": {"world": write_world(world), "settings": settings, "lessons": sources},
        "lesson": first_lesson,
        "link": "",
    }
    # Importing every module from the entry point saves a round trip for each level of imports.
    element_modules = _add_modules(files, "export/element.js", data).values()
    files["gridq.js"] = "".join(f'import "./{name}";\n' for name in element_modules).encode()
    index = render_document(
        "export/folder.html",
        title=world.name,
        edition=sha256(repr(data["defaults"]).encode()).hexdigest()[:10],  # new defaults discard stored runs
        policy=POLICY,
        bokeh=data["bokeh"],
        start_script=add_file("start-*.js", read_asset("export/start.js").encode()),
        modules=_add_modules(files, "export/folder.js", data),
    )
    index = INLINE_SCRIPT.sub(
        lambda match: f'<script src="{add_file("inline-*.js", match[1].encode())}"></script>', index
    )
    output.write_directory(output_directory, files | {"index.html": index.encode()})


def _add_hashed_file(files: dict[str, bytes], pattern: str, data: bytes) -> str:
    """Add `data` to `files` and return its name: `pattern` with a content hash, to avoid stale caches."""
    files[name := pattern.replace("*", sha256(data).hexdigest()[:10])] = data
    return name


def _add_modules(files: dict[str, bytes], entry_module: str, data: dict[str, Any]) -> dict[str, str]:
    """Add `entry_module` and its transitive imports to `files`, and return their file names by path.

    Imports are rewritten to relative URLs, because an import map is an inline script, which `POLICY` forbids.
    """
    file_names: dict[str, str] = {}

    def add_module(path: str) -> str:
        if path not in file_names:
            text = IMPORT_SPECIFIER.sub(
                lambda match: f'{match[1]} "./{add_module(match[2])}"', read_module(path, data)
            )
            file_names[path] = _add_hashed_file(files, f"{Path(path).stem}-*.js", text.encode())
        return file_names[path]

    add_module(entry_module)
    return file_names
