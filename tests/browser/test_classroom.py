"""Serving a class: joining, several processes, and replicas behind nginx. All of it stays on loopback."""

import os
import re
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from urllib.request import urlopen

import psutil
import pytest
from patches import build_patched_command, count_pages
from playwright.sync_api import expect
from tab import ROOT, find_free_port, is_listening, start_process, start_server, wait_until

from gridq.lessons.catalog import LESSONS
from gridq.sharing.scene import Scene
from qcore import Run, load_world


def test_it_listens_on_loopback_unless_told(server):
    sockets = psutil.Process(server.process.pid).net_connections()
    assert {socket.laddr.ip for socket in sockets if socket.status == "LISTEN"} == {"127.0.0.1"}


def test_the_large_scripts_arrive_compressed(visit):
    fetched = visit().page.evaluate("performance.getEntriesByType('resource').map(entry => entry.toJSON())")
    large = [entry for entry in fetched if entry["decodedBodySize"] > 100_000]
    assert len(large) >= 3
    assert all(entry["encodedBodySize"] < entry["decodedBodySize"] / 3 for entry in large)


def test_memory_is_given_back_once_a_visitor_has_left(new_tab):
    with start_server(*build_patched_command(count_pages)) as server:
        tab = new_tab().open_url(server.url + "?play=1")
        wait_until(lambda: tab.steps)
        assert "pages are left" not in server.log()
        tab.close_context()
        wait_until(lambda: "0 pages are left" in server.log())


def test_students_join_the_teachers_scene_or_lesson(new_tab, tmp_path):
    run = Run(load_world("cliff"))
    run.advance(steps=250)
    (scene := tmp_path / "scene.json").write_text(Scene.from_run(run).to_json())
    options = "--classroom", "--address", "127.0.0.1", "--scene", str(scene)
    with start_server(
        "gridq", "serve", "--no-browser", *options, env={"XDG_STATE_HOME": str(tmp_path)}
    ) as server:
        teacher, address = new_tab().open_url(server.url), f"127.0.0.1:{server.port}"
        assert f"Students join at http://{address}/" in server.log()
        assert "█" in server.log()
        new_tab().open_url(f"http://{address}/").expect_status("Step 250")

        teacher.open_url(server.url + f"?lesson={next(iter(LESSONS))}").click_button("Share")
        expect(teacher.page.get_by_role("img", name="QR code of the link")).to_be_visible()
        link = teacher.page.get_by_label("Link", exact=True).input_value()
        assert link.startswith(f"http://{address}/?")
        student = new_tab(width=360).open_url(link)
        expect(student.page.locator(".lesson")).to_have_text(teacher.page.locator(".lesson").text_content())


def test_several_processes_share_a_port_and_say_that_they_have_no_room(new_tab):
    options = "--num-procs", "2", "--classroom", "--address", "127.0.0.1"
    with start_server("gridq", "serve", "--no-browser", *options) as server:
        wait_until(lambda: len(psutil.Process(server.process.pid).children()) == 2)
        wait_until(lambda: "Presenting, following and questions are off" in server.log())
        assert "teacher=" not in server.log()
        for step in 10, 20, 30:
            tab = new_tab().open_url(server.url + f"?step={step}")
            tab.expect_status(f"Step {step}")
            tab.click_button("Step")
            tab.expect_status(f"Step {step + 1}")
            tab.page.close()


needs_nginx = pytest.mark.skipif(not shutil.which("nginx") and not os.environ.get("CI"), reason="no nginx")
NGINX_CONFIG = re.search(r"```nginx\n(.*?)```", (ROOT / "docs/how-to/serve.md").read_text(), re.DOTALL)[1]


@contextmanager
def start_proxy(config, directory, first, second):
    """nginx in front of these two servers. It gives the page's address."""
    port = find_free_port()
    replacements = {"5006": first.port, "5007": second.port, "listen 80": f"listen 127.0.0.1:{port}"}
    config = re.sub("|".join(replacements), lambda match: str(replacements[match[0]]), config)
    kinds = "client_body", "proxy", "fastcgi", "uwsgi", "scgi"
    temp_paths = "".join(f"{kind}_temp_path {kind};" for kind in kinds)
    settings = "daemon off; master_process off; pid nginx.pid; events {}"
    (directory / "nginx.conf").write_text(f"{settings} http {{ access_log off; {temp_paths} {config} }}")
    with start_process("nginx", "-p", directory, "-c", "nginx.conf", "-e", "error.log") as nginx:
        wait_until(lambda: is_listening(nginx, port))
        yield f"http://localhost:{port}/gridq/"


@needs_nginx
def test_the_documented_nginx_recipe_with_a_sub_path(new_tab, tmp_path):
    with (
        start_server() as one,
        start_server() as other,
        start_proxy(NGINX_CONFIG, tmp_path, one, other) as url,
    ):
        for _ in range(3):
            tab = new_tab().open_url(url + "?world=book")
            tab.click_button("Step")
            tab.expect_status("Step 1")
        tab.click_button("Share")
        expect(tab.page.get_by_label("Link", exact=True)).to_have_value(re.compile(re.escape(url + "?")))
        for replica in one, other:
            sockets = psutil.Process(replica.process.pid).net_connections()
            assert any(socket.status == "ESTABLISHED" for socket in sockets)


@needs_nginx
def test_behind_a_proxy_that_rewrites_host_the_page_says_so_and_its_remedy_works(new_tab, tmp_path):
    careless = NGINX_CONFIG.replace("proxy_set_header Host $http_host;", "")
    with start_server() as server, start_proxy(careless, tmp_path, server, server) as url:
        tab = new_tab()
        tab.page.goto(url)
        advice = tab.page.get_by_text("BOKEH_ALLOW_WS_ORIGIN=")
        expect(advice).to_be_visible()
        name, value = advice.text_content().split("=")
        tab.close_context()
        tab.console.clear()
        server.process.kill()
        server.process.wait()
        with start_server(port=server.port, env={name: value}):
            new_tab().open_url(url).expect_status("Step 0")


def test_a_burst_of_arrivals_fills_exactly_the_places():
    with (
        start_server("gridq", "serve", "--no-browser", "--max-visitors", "15") as server,
        ThreadPoolExecutor(20) as pool,
    ):
        pages = list(pool.map(lambda _: urlopen(server.url, timeout=60).read().decode(), range(20)))
        assert sum("the room is full" in page for page in pages) == 5
        assert "Traceback" not in server.log()
