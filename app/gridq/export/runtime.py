"""Download Pyodide and its numpy wheel, verify their hashes and cache them.

Downloads use Panel's npm CDN and pip's index, so their mirror settings apply.
"""

import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pooch
lazy from panel.config import config

CACHE_ENV_VAR = "GRIDQ_CACHE"  # overrides the cache directory
TIMEOUT_SECONDS = 20.0  # socket inactivity timeout

# The wheel must be built for this Pyodide's Python and ABI, so the two move together.
PYODIDE = "pyodide@314.0.8"
PYODIDE_HASHES = {
    "pyodide.mjs": "1bb8cc14f9405aaa7cd4e00c12edd0a8539de9cc026618d6ee5a9663f367dc70",
    "pyodide.asm.mjs": "22514b8be6980e28a02c8b1d6387ce8dfe666fc4edf8d547cff5dce29ff4d972",
    "pyodide.asm.wasm": "e14d49ceca9b4a0e274ea918f3a898de2d3880b6e5573a6cfe1a2267ecc70329",
    "python_stdlib.zip": "2bd3394a145bfbbe5bbc9d9d6ab9136abbb986c6fef6c142b3a2962227aa5c28",
    "pyodide-lock.json": "5dc2fc119108bc148c7457dc86e7675b5c87e1cafd420b9c34c1eaef7b36c010",
}
NUMPY = "numpy-2.6.0-cp314-cp314-pyemscripten_2026_0_wasm32.whl"
NUMPY_HASH = "25d2d483a1f15de63ea4a840f2ba0995bcf6e752a51394d67d3460632022a7fc"


def get_cache_directory() -> Path:
    return Path(os.environ.get(CACHE_ENV_VAR) or pooch.os_cache("gridq"))


def fetch_pyodide_file(name: str) -> Path:
    return _fetch_file(f"{PYODIDE}/{name}", PYODIDE_HASHES[name], _download_from_npm, "PANEL_NPM_CDN")


def fetch_numpy_wheel() -> Path:
    return _fetch_file(NUMPY, NUMPY_HASH, _download_with_pip, "PIP_INDEX_URL")


def _fetch_file(name: str, sha256: str, downloader: Any, mirror_env_var: str) -> Path:
    """Return the cached path of `name`, downloading it unless the cached copy matches `sha256`."""
    try:
        return Path(pooch.retrieve(name, sha256, name, get_cache_directory(), downloader=downloader))
    except (OSError, ValueError) as error:
        raise OSError(
            f"Could not fetch {name}, which runs the widget in the browser. Try again, "
            f"put the file in {get_cache_directory()}, or name a mirror in {mirror_env_var}. Cause: {error}"
        ) from error


def _download_from_npm(name: str, target: str, _: object) -> None:
    pooch.HTTPDownloader(timeout=TIMEOUT_SECONDS)(f"{config.npm_cdn}/{name}", target, None)


def _download_with_pip(name: str, target: str, _: object) -> None:
    package, version, python, _, platform = name.removesuffix(".whl").split("-")
    wheel = f"{package}=={version}", "--no-deps", "--python-version", python[2:], "--platform", platform
    with TemporaryDirectory() as directory:
        command = [sys.executable, "-P", "-m", "pip", "download", *wheel, "--dest", directory]
        command += ["--timeout", str(TIMEOUT_SECONDS), "--retries", "1"]
        command += ["--no-input", "--disable-pip-version-check"]
        if (process := subprocess.run(command, capture_output=True, text=True)).returncode:
            # After a network error, pip's last line only reports a missing version, so add the last retry.
            lines = process.stderr.strip().splitlines()
            raise OSError(" ".join([line for line in lines if "Retrying" in line][-1:] + lines[-1:]))
        Path(target).write_bytes(Path(directory, name).read_bytes())
