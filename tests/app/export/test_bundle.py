"""The modules that an export ships to Pyodide."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

from gridq.export.bundle import iter_shipped_files

ROOT = Path(__file__).parents[3]
PACKAGES = {"qcore": ROOT / "qcore", "gridq": ROOT / "app/gridq"}


def test_ruff_rejects_python_315_syntax_in_exactly_the_shipped_modules(tmp_path):
    shutil.copy(ROOT / "pyproject.toml", tmp_path)
    expected = set()
    for package, directory in PACKAGES.items():
        shipped = dict(iter_shipped_files(directory, package))
        for source in directory.rglob("*.py"):
            (probe := tmp_path / source.relative_to(ROOT)).parent.mkdir(parents=True, exist_ok=True)
            probe.write_text("lazy import os\n")
            if source.relative_to(directory.parent).as_posix() in shipped:
                expected.add(probe)
    command = [sys.executable, "-m", "ruff", "check", "--output-format", "json"]
    errors = json.loads(subprocess.run(command, cwd=tmp_path, capture_output=True).stdout)
    assert {Path(error["filename"]) for error in errors if error["code"] == "invalid-syntax"} == expected
    assert tmp_path / "app/gridq/export/worker.py" in expected
    assert tmp_path / "app/gridq/cli.py" not in expected
