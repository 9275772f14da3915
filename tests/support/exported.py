"""Runs a test script on an exported directory's Python, in any browser."""

import shutil
import subprocess
import tempfile
from pathlib import Path

from gridq.export import bundle, runtime

# Replaces the module that the worker imports, and replies with the result of the script's `main()`.
WORKER_STUB = """
import json, warnings, script

def WorkerPage(opening, send):
    warnings.simplefilter("error")
    send(json.dumps(script.main(*json.loads(opening))))
"""
PAGE = """<!doctype html><link rel=icon href="data:,"><script>
const worker = new Worker("script.js", { type: "module" });
worker.postMessage({ files: { folder: new URL(".", location).href, archive: "script.bin" } });
window.main = (...given) => new Promise((resolve, reject) => {
  worker.onmessage = ({ data }) => {
    if (data.frame) resolve(JSON.parse(data.frame));
    if (data.failed) reject(Error(data.failed));
  };
  worker.postMessage({ opening: given });
});
</script>"""


def fill_runtime_cache():
    """Download Pyodide into the cache with npm, if installed, which honours a configured mirror."""
    cache = runtime.get_cache_directory() / runtime.PYODIDE
    missing_names = [name for name in runtime.PYODIDE_HASHES if not (cache / name).exists()]
    if missing_names and (npm := shutil.which("npm")):
        cache.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=cache) as temp_directory:
            subprocess.run([npm, "pack", runtime.PYODIDE], cwd=temp_directory, check=True)
            shutil.unpack_archive(next(Path(temp_directory).glob("*.tgz")), temp_directory, filter="data")
            for name in missing_names:  # an atomic rename, since xdist workers share the cache
                Path(temp_directory, "package", name).replace(cache / name)


def add_script(directory, source):
    """Adds `script.html` to an export, where JavaScript's `main(…)` promises what the script's returns."""
    extras = {"stand_in.py": WORKER_STUB.encode(), "script.py": source.encode()}
    (directory / "script.bin").write_bytes(bundle.build_runtime(extras)[1])
    worker = next(directory.glob("worker-*.js")).read_text("utf-8")
    (directory / "script.js").write_text(worker.replace('"gridq.export.worker"', '"stand_in"'), "utf-8")
    (directory / "script.html").write_text(PAGE)
