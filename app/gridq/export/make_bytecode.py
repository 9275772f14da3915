"""The script that bytecode.py runs in Pyodide: open the page, then save bytecode for each imported module."""

import importlib.util
import marshal
import sys
from importlib.machinery import ModuleSpec
from pathlib import Path
from typing import Any
from zipfile import ZipFile, ZipInfo

PACKAGES = "/packages/"
TEMPLATES = Path(PACKAGES, "gridq/export/templates")  # worker.py's Jinja bytecode cache
KEEP_DOCSTRINGS = "_pyodide", "pyodide", "gridq", "qcore"  # these read `__doc__` at run time
KEEP_SOURCE = ("qcore",)  # so that `inspect` can show a rule
UNCHECKED_HEADER = b"\1\0\0\0" + bytes(8)  # .pyc flags: hash-based, and not checked against the source


def warm_up_imports() -> None:
    sys.path.append(PACKAGES)
    TEMPLATES.mkdir()
    importlib.import_module("gridq.export.worker")
    importlib.import_module("numpy.ma")  # for np.unique; run from source, it needs numpy's docstrings
    importlib.import_module("gridq.ui.page_factory").open_page().render_frame()


def compile_module(module: ModuleSpec, origin: str) -> tuple[str, bytes]:
    """Return the module's path in bytecode.zip, and its bytecode."""
    loader: Any = module.loader
    package, is_stdlib = module.name.partition(".")[0], not origin.startswith(PACKAGES)
    name = origin.partition(".zip/")[2] if is_stdlib else origin.removeprefix(PACKAGES)
    optimize = 0 if package in KEEP_DOCSTRINGS else 2  # docstrings are half of numpy's size
    code = compile(loader.get_data(origin), name, "exec", dont_inherit=True, optimize=optimize)
    path = importlib.util.cache_from_source(name) if package in KEEP_SOURCE else f"{name}c"
    directory = "standard" if is_stdlib else "packages"
    return f"{directory}/{path}", importlib.util.MAGIC_NUMBER + UNCHECKED_HEADER + marshal.dumps(code)


if __name__ == "__main__":
    warm_up_imports()
    # An export replaces tomllib with tomli, whose source this interpreter's bytecode would override.
    modules = [module for name, module in sys.modules.items() if not name.startswith("tomllib")]
    specs = [getattr(module, "__spec__", None) for module in modules]
    compiled = dict(
        compile_module(spec, spec.origin) for spec in specs if spec and str(spec.origin).endswith(".py")
    )
    compiled |= {str(file).lstrip("/"): file.read_bytes() for file in sorted(TEMPLATES.iterdir())}
    with ZipFile(Path(PACKAGES, "bytecode.zip"), "w") as archive:
        for path, data in compiled.items():
            archive.writestr(ZipInfo(path), data)
