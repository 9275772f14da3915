import gzip
import re
import signal
from urllib.parse import urljoin
from urllib.request import Request, urlopen

import psutil
import pytest
from tab import start_server, wait_until

pytestmark = pytest.mark.slow


def is_alive(process):
    return process.is_running() and process.status() != psutil.STATUS_ZOMBIE


@pytest.mark.parametrize("method_name", ["terminate", "kill"])
def test_workers_exit_with_their_parent(method_name):
    with start_server("gridq", "serve", "--no-browser", "--num-procs", "2") as server:
        parent = psutil.Process(server.process.pid)
        wait_until(lambda: len(parent.children()) == 2 and "gridq is at" in server.log())
        workers = parent.children()
        try:
            getattr(parent, method_name)()
            wait_until(lambda: not any(map(is_alive, workers)))
        finally:
            for worker in filter(is_alive, workers):
                worker.kill()


def test_ctrl_c_stops_all_workers_without_a_traceback():
    with start_server("gridq", "serve", "--no-browser", "--num-procs", "2") as server:
        parent = psutil.Process(server.process.pid)
        wait_until(lambda: len(parent.children()) == 2 and "gridq is at" in server.log())
        urlopen(server.url).close()
        workers = parent.children()
        for process in parent, *workers:  # a terminal signals the whole process group
            process.send_signal(signal.SIGINT)
        server.process.wait(20)
        wait_until(lambda: not any(map(is_alive, workers)))
        assert set(server.log().splitlines()[1:]) <= {"", "Interrupted, shutting down"}


def test_scripts_are_served_compressed_and_cacheable():
    with start_server() as server, urlopen(server.url) as page:
        paths = re.findall(r'<script[^>]* src="([^":]+)"', page.read().decode())
        assert {"bokeh.min.js", "panel.min.js"} <= {path.split("?")[0].split("/")[-1] for path in paths}
        for path in paths:
            with urlopen(Request(urljoin(server.url, path), headers={"Accept-Encoding": "gzip"})) as script:
                assert "es-module-shims" in path or "max-age" in script.headers["Cache-Control"]
                assert gzip.decompress(script.read())
