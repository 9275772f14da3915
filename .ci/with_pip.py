"""Run pip with the given arguments, even on a Python that has none, and change nothing in that Python."""

import subprocess
import sys
import tempfile
import venv
from importlib.util import find_spec
from pathlib import Path
from urllib.request import urlretrieve

ZIPAPP = "https://bootstrap.pypa.io/pip/pip.pyz"


def pip(scratch: Path) -> list[str]:
    if find_spec("pip"):
        return [sys.executable, "-m", "pip"]
    if find_spec("ensurepip"):
        venv.create(scratch, symlinks=True, with_pip=True)
        return [str(scratch / "bin/python"), "-m", "pip"]
    try:  # Debian's python3 comes with neither
        return [sys.executable, urlretrieve(ZIPAPP, str(scratch / "pip.pyz"))[0]]
    except OSError as error:
        sys.exit(f"This Python has no pip, and {ZIPAPP} could not be fetched ({error}). Install pip or uv.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(subprocess.call([*pip(Path(scratch)), *sys.argv[1:]]))
