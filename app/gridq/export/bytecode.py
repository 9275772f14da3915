"""Precompile bytecode for the browser's Python, whose startup is otherwise dominated by compilation.

Bytecode is specific to the interpreter version, so Pyodide generates it, under Node.js if that is installed.
"""

import json
import shutil
import subprocess
import warnings
from hashlib import sha256
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory
from zipfile import ZipFile

from gridq.export.runtime import PYODIDE, fetch_pyodide_file
from qcore.kernels import read_cache, write_cache

Files = dict[str, bytes]

RUN_PYODIDE = """
const [script, directory] = %s;
const pyodide = await (await import(script)).loadPyodide({ env: { PYTHONNODEBUGRANGES: "1" } }); // smaller
pyodide.mountNodeFS("/packages", directory);
pyodide.runPython(pyodide.FS.readFile("/packages/gridq/export/make_bytecode.py", { encoding: "utf8" }));
"""


def add_bytecode(stdlib: Files, packages: Files) -> tuple[Files, Files]:
    """Return `stdlib` and `packages`, with bytecode for each module that the page imports at startup."""
    digests = [(name, sha256(data).digest()) for name, data in packages.items()]
    key = f"{sha256(repr([PYODIDE, digests]).encode()).hexdigest()[:32]}.bytecode"
    bytecode = read_cache(key) or _compile_bytecode(key, packages)
    if not bytecode:
        return stdlib, packages
    with ZipFile(BytesIO(bytecode)) as archive:
        return _merge_bytecode(stdlib, archive, "standard/"), _merge_bytecode(packages, archive, "packages/")


def _compile_bytecode(key: str, packages: Files) -> bytes | None:
    if not (node := shutil.which("node")):
        return None
    with TemporaryDirectory() as directory:
        for name, data in packages.items():
            Path(directory, name).parent.mkdir(parents=True, exist_ok=True)
            Path(directory, name).write_bytes(data)
        paths = json.dumps([fetch_pyodide_file("pyodide.mjs").resolve().as_uri(), directory])
        script = RUN_PYODIDE % paths
        process = subprocess.run([node, "--input-type=module"], input=script.encode(), capture_output=True)
        if process.returncode:
            cause = process.stderr.decode(errors="replace")[-1000:]
            warnings.warn(f"Node.js failed, so this export will start more slowly: {cause}", stacklevel=2)
            return None
        write_cache(key, bytecode := Path(directory, "bytecode.zip").read_bytes())
    return bytecode


def _merge_bytecode(sources: Files, archive: ZipFile, prefix: str) -> Files:
    """A `.pyc` beside its source replaces that; one in `__pycache__` goes with it."""
    names = [name for name in archive.namelist() if name.startswith(prefix)]
    bytecode = {name.removeprefix(prefix): archive.read(name) for name in names}
    retained = {name: data for name, data in sources.items() if f"{name}c" not in bytecode}
    return dict(sorted((retained | bytecode).items()))
