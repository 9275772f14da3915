"""Fetching Python for the browser, from a mirror on loopback that also fails and hangs."""

import io
import os
import re
import threading
from hashlib import sha256
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from zipfile import ZipFile

import pytest

from gridq.cli import main
from gridq.export import runtime


def build_wheel():
    with ZipFile(file := io.BytesIO(), "w") as archive:
        version = runtime.NUMPY.split("-")[1]
        info = f"numpy-{version}.dist-info"
        archive.writestr(f"{info}/METADATA", f"Metadata-Version: 2.1\nName: numpy\nVersion: {version}\n")
        archive.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\n")
    return file.getvalue()


VALID_WHEEL = build_wheel()


class MirrorHandler(BaseHTTPRequestHandler):
    """It answers for npm and for PyPI, with VALID_WHEEL for any file."""

    def do_GET(self):
        fault, is_index = self.server.fault, self.path.endswith("/")
        if fault == "hangs":
            self.server.closing.wait()
        elif fault.isdigit():
            self.send_error(int(fault))
        else:
            body = f'<a href="{runtime.NUMPY}">numpy</a>'.encode() if is_index else VALID_WHEEL
            body += b"!" * (fault == "tampers")
            self.send_response(200)
            self.send_header("Content-Type", "text/html" if is_index else "application/octet-stream")
            self.send_header("Content-Length", str(len(body) + 99 * (fault in ("breaks off", "stalls"))))
            self.end_headers()
            self.wfile.write(body)
            if fault == "stalls":
                self.server.closing.wait()

    def log_message(self, *_):
        pass


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    """The only source that there is, with an empty cache."""
    with ThreadingHTTPServer(("127.0.0.1", 0), MirrorHandler) as server:
        server.fault, server.closing = "", threading.Event()
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        for name in [name for name in os.environ if name.startswith("PIP_")]:
            monkeypatch.delenv(name)
        url = f"http://127.0.0.1:{server.server_port}"
        sources = {"PANEL_NPM_CDN": url, "PIP_INDEX_URL": url, "PIP_CONFIG_FILE": os.devnull, "no_proxy": "*"}
        for name, value in (sources | {runtime.CACHE_ENV_VAR: str(tmp_path / "cache")}).items():
            monkeypatch.setenv(name, value)
        monkeypatch.setitem(runtime.PYODIDE_HASHES, "pyodide.mjs", sha256(VALID_WHEEL).hexdigest())
        monkeypatch.setattr(runtime, "NUMPY_HASH", sha256(VALID_WHEEL).hexdigest())
        yield server
        server.closing.set()
        server.shutdown()


def fetch_pyodide():
    return runtime.fetch_pyodide_file("pyodide.mjs")


@pytest.mark.parametrize(
    ("fetch", "fault", "cause"),
    [
        (fetch_pyodide, "404", "PANEL_NPM_CDN.*404"),
        (fetch_pyodide, "503", "503"),
        (fetch_pyodide, "tampers", "hash"),
        (fetch_pyodide, "breaks off", "Connection broken"),
        (fetch_pyodide, "hangs", "timed out"),
        (fetch_pyodide, "stalls", "timed out"),
        (runtime.fetch_numpy_wheel, "404", "PIP_INDEX_URL.*No matching distribution"),
        (runtime.fetch_numpy_wheel, "hangs", "timed out"),
    ],
)
@pytest.mark.slow
def test_a_failure_is_named_and_keeps_nothing_and_a_success_is_kept(mirror, monkeypatch, fetch, fault, cause):
    mirror.fault = fault
    with monkeypatch.context() as patch, pytest.raises(OSError, match=f"Could not fetch .*{cause}"):
        if cause == "timed out":
            patch.setattr(runtime, "TIMEOUT_SECONDS", 0.2)
        fetch()
    assert [path for path in runtime.get_cache_directory().rglob("*") if path.is_file()] == []
    for mirror.fault in "", "404":
        assert fetch().read_bytes() == VALID_WHEEL


def test_a_pip_py_in_the_working_folder_is_not_run(mirror, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "pip.py").write_text("raise SystemExit('a file of the user was run')")
    assert runtime.fetch_numpy_wheel().read_bytes() == VALID_WHEEL


def test_a_failed_download_says_what_to_do_and_writes_nothing(mirror, tmp_path, capsys):
    mirror.fault = "404"
    assert main(["export", str(tmp_path / "out")]) == 2
    assert re.search(r"gridq: Could not fetch .*name a mirror", capsys.readouterr().err)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["out", "--alpha", "2"], "alpha"),
        (["out", "clif"], "cliff"),
        (["out", "--record", "world=clif"], "cliff"),
        (["run.html", "--record", "world=cliff"], "is for a folder"),
        (["nowhere/run.html"], "no directory nowhere"),
        ([""], "empty"),
    ],
)
def test_bad_input_is_reported_before_any_download(mirror, tmp_path, monkeypatch, capsys, arguments, cause):
    monkeypatch.chdir(tmp_path)
    assert main(["export", *arguments]) == 2
    assert cause in capsys.readouterr().err
    assert list(tmp_path.iterdir()) == []
