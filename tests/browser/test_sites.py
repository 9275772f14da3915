"""The recipes of docs/how-to/sites.md, each built by its real generator. The exports have no Python."""

import io
import os
import re
import shutil
import subprocess
import sys
from importlib.resources import files

import pytest
from mkdocs.commands.build import build
from mkdocs.config import load_config
from PIL import Image
from sphinx.cmd.build import build_main
from tab import ROOT, serve_directory, wait_until

from gridq.cli import main
from gridq.export import bundle, folder

RECIPES = re.findall(r"```\w+\n(.*?)```", (ROOT / "docs/how-to/sites.md").read_text("utf-8"), re.DOTALL)
MKDOCS_CONFIG, ELEMENT, DIRECTIVE, QUARTO_CONFIG, SLIDE, DECK_COMMAND = RECIPES
MATERIAL_THEME = """theme:
  name: material
  font: false
  palette:
    - {scheme: default, toggle: {icon: material/weather-night, name: Dark}}
    - {scheme: slate, toggle: {icon: material/weather-sunny, name: Light}}
"""
DECK = """<!doctype html><meta charset="utf-8"><link rel="icon" href="data:,">
<link rel="stylesheet" href="dist/reveal.css"><link rel="stylesheet" href="dist/theme/white.css">
<div class="reveal"><div class="slides">{}</div></div>
<script src="dist/reveal.js"></script><script>Reveal.initialize({{ transition: "none" }})</script>"""
# The command that Quarto runs, with the same patches as this process.
GRIDQ_SCRIPT = f"""#!{sys.executable}
from gridq.cli import main
from gridq.export import bundle, folder
bundle.build_runtime, folder.BUILT_IN = lambda: ({{}}, b""), []
raise SystemExit(main())
"""


@pytest.fixture(autouse=True)
def omit_runtime(monkeypatch, tmp_path):
    monkeypatch.setattr(bundle, "build_runtime", lambda: ({}, b""))
    monkeypatch.setattr(folder, "BUILT_IN", [])
    monkeypatch.chdir(tmp_path)


def require_tool(is_installed, name):
    if not is_installed:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is missing; .ci/run installs it.")


def write_files(directory, sources):
    for name, text in sources.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_text(text, "utf-8")


def build_mkdocs(directory):
    config = f"site_name: Test\n{MKDOCS_CONFIG}{MATERIAL_THEME}"
    write_files(directory, {"mkdocs.yml": config, "docs/week.md": f"{ELEMENT}\nText"})
    build(load_config("mkdocs.yml"))
    return "site/week/", "document.querySelector('label[title=Dark]').click()"


def build_sphinx(directory):
    sources = {"conf.py": 'extensions = ["gridq.sphinx"]', "index.rst": f"Title\n=====\n\n{DIRECTIVE}\nText"}
    write_files(directory, sources)
    for _ in range(2):  # the second build is incremental
        assert build_main(["-q", "-W", ".", "html"]) == 0
    # The default theme has no dark mode.
    return "html/", "document.querySelector('div.body').style.cssText = 'color: #eee; background: #111'"


def build_quarto(directory):
    require_tool(shutil.which("quarto"), "quarto")
    theme = (
        "format:\n  html:\n    theme: {light: default, dark: dark.scss}\n"  # Bootswatch themes fetch fonts
    )
    sources = {
        "_quarto.yml": QUARTO_CONFIG + theme,
        "index.qmd": f"{ELEMENT}\nText",
        "bin/gridq": GRIDQ_SCRIPT,
    }
    write_files(
        directory, sources | {"dark.scss": "/*-- scss:defaults --*/\n$body-bg: #111;\n$body-color: #eee;"}
    )
    (directory / "bin/gridq").chmod(0o755)
    environment = os.environ | {"PATH": f"{directory / 'bin'}{os.pathsep}{os.environ['PATH']}"}
    subprocess.run(["quarto", "render"], env=environment, check=True)
    return "_site/", "document.querySelector('.quarto-color-scheme-toggle').click()"


def build_reveal(directory):
    require_tool((package := ROOT / ".ci/node_modules/reveal.js/dist").exists(), "reveal.js")
    shutil.copytree(package, directory / "deck/dist", ignore=shutil.ignore_patterns("plugin"))
    write_files(directory, {"deck/index.html": DECK.format(SLIDE)})
    assert main(DECK_COMMAND.split()[1:]) == 0
    return "deck/", "document.querySelector('[href$=\"white.css\"]').href = 'dist/theme/black.css'"


def is_cell_dark(page, box):
    """Return whether the top left cell of the grid in `box` is drawn dark."""
    clip = {"x": box["x"] + box["width"] / 60, "y": box["y"] + box["height"] / 20, "width": 1, "height": 1}
    return Image.open(io.BytesIO(page.screenshot(clip=clip))).convert("L").getpixel((0, 0)) < 128


@pytest.mark.parametrize(
    ("build_site", "width"),
    [(build_mkdocs, 360), (build_sphinx, 1280), (build_quarto, 1280), (build_reveal, 1280)],
)
def test_the_widget_replaces_its_picture_in_place_and_follows_the_theme(new_tab, tmp_path, build_site, width):
    path, toggle_script = build_site(tmp_path)
    (tmp_path / "favicon.ico").touch()
    with serve_directory(tmp_path) as url:
        static_page = new_tab(width).page
        static_page.route("**/gridq.js", lambda route: route.fulfill(content_type="text/javascript", body=""))
        static_page.route(
            "**/bokeh.min.js", lambda route: route.fulfill(content_type="text/javascript", body="")
        )
        static_page.goto(url + path)
        picture = static_page.locator("gridq-widget svg")
        picture_box, element_box = picture.bounding_box(), static_page.locator("gridq-widget").bounding_box()
        assert not is_cell_dark(static_page, picture_box)
        static_page.evaluate(toggle_script)
        wait_until(lambda: is_cell_dark(static_page, picture.bounding_box()))
        static_page.close()

        tab = new_tab(width, reduced_motion="reduce").open_url(url + path)
        element = tab.page.locator("gridq-widget")
        state = element.evaluate("(widget) => widget.advanceSteps(0)")
        assert (state["settings"]["epsilon"], len(state["values"][0])) == (0.1, 12)
        assert element.bounding_box() == pytest.approx(element_box, abs=0.5)
        assert tab.grid.bounding_box() == pytest.approx(picture_box, abs=12)  # live cells are whole pixels
        assert not is_cell_dark(tab.page, tab.grid.bounding_box())
        tab.page.evaluate(toggle_script)
        wait_until(lambda: is_cell_dark(tab.page, tab.grid.bounding_box()))
        tab.click_button("Step")
        tab.expect_status("Step 1")
        tab.page.emulate_media(media="print")
        assert element.locator(".gridq-picture").is_visible() and not tab.grid.is_visible()
        assert tab.origins <= {url.split("/")[2], ""}


def test_a_host_can_load_its_own_bokeh_after_the_widget(new_tab, tmp_path):
    write_files(tmp_path, {"index.html": f'<!doctype html><link rel="icon" href="data:,">{ELEMENT}'})
    assert main(["export", "gridq", "--scan", ".", "--insert"]) == 0
    with serve_directory(tmp_path) as url:
        tab = new_tab(reduced_motion="reduce").open_url(url)
        tab.page.add_script_tag(path=files("bokeh") / "server/static/js/bokeh.min.js")
        assert tab.page.evaluate(
            "[Bokeh, Bokeh[Bokeh.version]].every((it) => 'Scatter' in it.require('base').Models)"
        )
        tab.page.locator("gridq-widget").evaluate("(widget) => widget.advanceSteps(20000)")
        wait_until(
            lambda: tab.get_color(2, 0)[0] > tab.get_color(2, 0)[2] + 50
        )  # orange, for a negative value
