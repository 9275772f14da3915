"""Build the browser's Python runtime: Pyodide's files and one archive of the packages."""

import gzip
import inspect
import io
import json
import re
import sys
from collections.abc import Iterator
from functools import partial
from importlib.resources import files
from importlib.resources.abc import Traversable
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

from tqdm import tqdm  # type: ignore[import-untyped]

from gridq.export import bytecode
from gridq.export.bytecode import Files
from gridq.export.runtime import fetch_numpy_wheel, fetch_pyodide_file
from gridq.templates import STATIC
from qcore import precompile
from qcore.algorithms import EXPORTED_LIST, load_plugins

# Copied from this environment. None requires its C extension.
LIBRARIES = ("jinja2", "latex2mathml", "markupsafe", "param", "segno", "webencodings")
PROJECT_PACKAGES = ("qcore", "gridq")
STARTUP_MODULE = "sitecustomize.py"
UNUSED = re.compile(
    r"(^|/)(tests|__pycache__)/|\.(pyi|pyc|pxd|pyd|c|h|a|js|typed)$|(?<!emscripten)\.so$|_tests\.cpython"
    r"|^numpy/(f2py|_pyinstaller|testing|random/_examples|polynomial|fft|core|doc)/|lapack_lite|\.dist-info/"
    # These never run in the browser. `per-file-target-version` in pyproject.toml lists the same modules.
    r"|^gridq/(classroom|commands|docs|figures|notebook|server|worksheets|static/(article|export))/"
    r"|^gridq/(cli|mkdocs|output|sphinx|widget|export/(?!__init__|make_bytecode|sitecustomize|worker)\w+)\.py"
)
UNUSED_STDLIB = re.compile(
    r"(_pyrepl|multiprocessing|unittest|xmlrpc|wsgiref|sqlite3|ctypes/macholib)/"
    r"|importlib/metadata/|concurrent/interpreters/|logging/(config|handlers)|http/(server|cookie)|email/mime/"
    r"|encodings/(cp(?!437|1252)|mac_|koi8|iso8859_(?!1\.)|hp_|kz|palmos|ptcp|tis)"
    r"|(pdb|bdb|doctest|pydoc|trace|pickletools|optparse|plistlib|tarfile|_pyio|_pydatetime"
    r"|imaplib|smtplib|ftplib|poplib|mailbox|socketserver|pstats|profile|pyclbr|modulefinder|wave|argparse)\.py"
)
# Some hosts do not know that .mjs is JavaScript.
PYODIDE_FILES = {
    "pyodide.mjs": "pyodide.js",
    "pyodide.asm.mjs": "pyodide.asm.js",
    "pyodide.asm.wasm": "pyodide.asm.wasm",
}


def build_runtime(extras: Files | None = None) -> tuple[Files, bytes]:
    """Return Pyodide's files and the package archive, which also contains `extras`."""
    lock = json.loads(fetch_pyodide_file("pyodide-lock.json").read_bytes()) | {"packages": {}}
    runtime_files = {new: fetch_pyodide_file(old).read_bytes() for old, new in PYODIDE_FILES.items()}
    stdlib, packages = bytecode.add_bytecode(_collect_stdlib(), _collect_packages())
    runtime_files |= {"pyodide-lock.json": json.dumps(lock).encode(), "python_stdlib.zip": _build_zip(stdlib)}
    return runtime_files, _build_archive(packages | (extras or {}))


def _collect_stdlib() -> Files:
    with ZipFile(fetch_pyodide_file("python_stdlib.zip")) as archive:
        modules = {name: archive.read(name) for name in archive.namelist() if not UNUSED_STDLIB.match(name)}
    modules.update(iter_shipped_files(files("tomli"), "tomllib"))  # Python 3.14's reads only TOML 1.0
    return modules | {STARTUP_MODULE: (files("gridq.export") / STARTUP_MODULE).read_bytes()}


def _build_zip(contents: Files) -> bytes:
    with ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, data in contents.items():  # undated, so that equal code gives equal bytes
            archive.writestr(ZipInfo(name), data, ZIP_DEFLATED)
    return buffer.getvalue()


def _collect_packages() -> Files:
    """Return the files of every package that the page imports, by path."""
    with ZipFile(fetch_numpy_wheel()) as wheel:
        names = [name for name in wheel.namelist() if not (UNUSED.search(name) or name.endswith("/"))]
        contents = {name: wheel.read(name) for name in names}
    for package in (*LIBRARIES, *PROJECT_PACKAGES):
        contents.update(iter_shipped_files(files(package), package))
    contents["latex2mathml/__init__.py"] = b""  # it only looks up its version, in metadata that is left out
    contents |= _collect_plugins()
    contents.update(iter_shipped_files(STATIC, "gridq/static"))
    bar = partial(tqdm, desc="Compiling for the browser, once", unit="kernel", leave=False, disable=None)
    return dict(sorted((contents | precompile.build_export_files(bar)).items()))


def _collect_plugins() -> Files:
    """Return the top-level package or module of each working plugin, and the list that names them."""
    references = list(load_plugins().values())
    contents = {f"qcore/algorithms/{EXPORTED_LIST.name}": json.dumps(references).encode()}
    for name in {re.split("[.:]", reference)[0] for reference in references}:
        if hasattr(module := sys.modules[name], "__path__"):
            contents.update(iter_shipped_files(files(name), name))
        else:
            contents[f"{name}.py"] = inspect.getsource(module).encode()
    return contents


def _build_archive(contents: Files) -> bytes:
    """Gzip a JSON line of file sizes, followed by the files.

    Unlike a zip file, JavaScript can unpack this while Python is still starting.
    """
    sizes = json.dumps({name: len(data) for name, data in contents.items()})
    return gzip.compress(b"".join([sizes.encode(), b"\n", *contents.values()]), 6, mtime=0)


def iter_shipped_files(directory: Traversable, path: str) -> Iterator[tuple[str, bytes]]:
    for entry in directory.iterdir():
        name = f"{path}/{entry.name}"
        if entry.is_dir():
            yield from iter_shipped_files(entry, name)
        elif not UNUSED.search(name):
            yield name, entry.read_bytes()
