"""What a user gets from `pip install`: the wheel and its declared dependencies, outside the checkout."""

import asyncio
import json
import re
import shutil
import subprocess
import sys
import venv
from importlib.metadata import distributions
from pathlib import Path
from zipfile import ZipFile

import pytest
from client import Client
from tab import ROOT, start_server
from uv import find_uv_bin

PACKAGES = {"qcore": "qcore", "app/gridq": "gridq", "static": "gridq/static", "docs": "gridq/docs"}
EXCLUDED_PATTERNS = ("__pycache__", ".*", "*.d.ts", "*.yml")
OPTIONAL_MODULES = ("gridq.docs", "gridq.mkdocs", "gridq.sphinx", "qcore.gym")  # these need other packages

pytestmark = pytest.mark.slow


def run_command(*command, cwd):
    result = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """A clean copy, since what an earlier build left in the checkout could hide a missing file."""
    copy = tmp_path_factory.mktemp("source")
    for directory in ("app", "docs", "qcore", "static"):
        shutil.copytree(ROOT / directory, copy / directory, ignore=shutil.ignore_patterns(*EXCLUDED_PATTERNS))
    for file in (ROOT / "pyproject.toml", ROOT / "README.md", *ROOT.glob("LICENSE*")):
        shutil.copy(file, copy)
    return copy


@pytest.fixture(scope="module")
def wheel(source):
    """Built by way of the source distribution, so that a file missing from either shows."""
    run_command(
        find_uv_bin(), "build", "--offline", "--no-build-isolation", "--python", sys.executable, cwd=source
    )
    return next(source.glob("dist/*.whl"))


def create_environment(home, *install):
    """It has links to the packages that `make run` would install, and whatever else is to be installed."""
    venv.create(home, symlinks=True)
    site = next(home.glob("lib/*/site-packages"))
    locked = re.findall(r"^([\w-]+)==", (ROOT / ".ci/locks/run.txt").read_text(), re.MULTILINE)
    backend = ["setuptools"] * any(str(argument).startswith(("--editable", "git+")) for argument in install)
    for package in (package for name in locked + backend for package in distributions(name=name)):
        for entry in {file.parts[0] for file in package.files} - {"..", "__pycache__"}:
            if not (site / entry).exists():
                (site / entry).symlink_to(package.locate_file(entry))
    if install:
        options = "--no-index", "--no-cache", "--no-deps", "--no-build-isolation", "--python", home
        run_command(find_uv_bin(), "pip", "install", *options, *install, cwd=home)
    return home


@pytest.fixture(scope="module")
def home(wheel, tmp_path_factory):
    return create_environment(tmp_path_factory.mktemp("a new home"), wheel)


def test_the_wheel_holds_every_source_world_lesson_and_static_file(source, wheel):
    expected = {
        f"{package}/{file.relative_to(source / directory).as_posix()}"
        for directory, package in PACKAGES.items()
        for file in (source / directory).rglob("*")
        if file.is_file()
    }
    assert {"qcore/worlds/maze.toml", "gridq/cli.py", "gridq/static/server/component.js"} <= expected
    assert {name for name in ZipFile(wheel).namelist() if ".dist-info/" not in name} == expected


def test_every_module_imports_from_the_wheel(wheel, home):
    files = [Path(name) for name in ZipFile(wheel).namelist() if name.endswith(".py")]
    modules = {".".join(file.with_suffix("").parts).removesuffix(".__init__") for file in files}
    modules = {name for name in modules if not name.startswith(OPTIONAL_MODULES)}
    code = "import importlib, sys\nfor name in sys.argv[1:]: print(importlib.import_module(name).__file__)"
    module_paths = run_command(home / "bin/python", "-c", code, *sorted(modules), cwd=home).splitlines()
    assert {Path(file).is_relative_to(home) for file in module_paths} == {True}


def test_the_command_solves_a_built_in_world(home):
    solution = json.loads(
        run_command(home / "bin/gridq", "solve", "cliff", "--gamma", "1", "--json", cwd=home)
    )
    assert solution["values"][3][0] == -13


async def can_play_run(url):
    client = await Client().open_session(url, play=1, speed=100)
    while client.steps < 20:
        await asyncio.sleep(0.05)
    client.close_session()
    return True


def test_the_command_serves_the_page(home, run_async):
    with start_server(home / "bin/gridq", "--no-browser", cwd=home) as server:
        assert run_async(asyncio.wait_for(can_play_run(server.url), 60))
        assert "Traceback" not in server.log()


def test_an_installation_from_a_git_url_plays(source, tmp_path, run_async):
    """The repository has the project's .gitignore, so a required file that git ignores fails this test."""
    repository = shutil.copytree(source, tmp_path / "repository")
    shutil.copy(ROOT / ".gitignore", repository)
    identity = "-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false"
    for arguments in ["init"], ["add", "."], ["commit", "-m", "Release"]:
        run_command("git", *identity, *arguments, cwd=repository)
    home = create_environment(tmp_path / "home", f"git+{repository.as_uri()}")
    # Only the entry script is copied, so the packages must come from the installation.
    shutil.copytree(source / "app", home / "app", ignore=shutil.ignore_patterns("gridq"))
    shutil.rmtree(repository)
    commands = {
        "": (home / "bin/gridq", "serve", "--no-browser"),
        "app": (home / "bin/python", "-P", "-m", "panel", "serve", "app", "--address", "127.0.0.1"),
    }
    for path, command in commands.items():
        with start_server(*command, cwd=home) as server:
            assert run_async(asyncio.wait_for(can_play_run(server.url + path), 60))
            assert "Traceback" not in server.log()


@pytest.mark.parametrize("install", ["editable", "normal", "only the dependencies"])
def test_panel_serve_app_plays(source, wheel, tmp_path, run_async, install):
    checkout = shutil.copytree(source, tmp_path / "checkout")
    install_arguments = {"editable": ("--editable", checkout), "normal": (wheel,)}.get(install, ())
    python = create_environment(tmp_path / "home", *install_arguments) / "bin/python"
    # -P keeps the working directory off the path, as the `panel` command does.
    with start_server(python, "-P", "-m", "panel", "serve", "app", cwd=checkout) as server:
        assert run_async(asyncio.wait_for(can_play_run(server.url + "app"), 60))
        assert "Traceback" not in server.log()


@pytest.mark.parametrize("option", ["--dev", "--warm"])
def test_panel_serve_app_starts_without_errors_when_it_warms_up(option, run_async):
    with start_server("panel", "serve", "app", option, "--address", "127.0.0.1") as server:
        assert run_async(asyncio.wait_for(can_play_run(server.url + "app"), 60))
        assert "Traceback" not in server.log()
