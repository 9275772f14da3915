"""The widget in JupyterLab, Notebook 7 and marimo."""

import json
import shutil
from contextlib import contextmanager

import nbformat
from playwright.sync_api import expect
from tab import Tab, start_server, wait_until

BOOK = "import gridq\nwidget = gridq.Widget('book', speed=100, parts='buttons,status,sliders')\nwidget"
STATIC_IMAGE_NOTICE = "This is a picture of the run"


@contextmanager
def start_jupyter(program, directory, *sources, without=()):
    """A server, with these cells in try.ipynb. It goes without Panel's extension, and any others named."""
    kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
    cells = [nbformat.v4.new_code_cell(source) for source in sources]
    nbformat.write(nbformat.v4.new_notebook(cells=cells, metadata=kernel), directory / "try.ipynb")
    disabled = dict.fromkeys(
        ["@pyviz/jupyterlab_pyviz", "@jupyterlab/apputils-extension:announcements"], True
    )
    (config := directory / ".jupyter" / "labconfig").mkdir(parents=True)
    (config / "page_config.json").write_text(
        json.dumps({"disabledExtensions": disabled | dict.fromkeys(without, True)})
    )
    options = ["--no-browser", "--allow-root", "--IdentityProvider.token=test", "--ServerApp.port_retries=0"]
    options += ["--LabApp.expose_app_in_browser=True", "--JupyterNotebookApp.expose_app_in_browser=True"]
    options += ["--LabApp.news_url=None", "--LabApp.extension_manager=readonly"]
    options += ["--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate"]
    env = {"HOME": str(directory), "JUPYTER_PREFER_ENV_PATH": "0"}
    with start_server(program, *options, cwd=directory, env=env) as server:
        yield server


@contextmanager
def open_notebook(new_tab, url):
    tab = new_tab(width=900, height=1500)
    tab.page.context.set_default_timeout(90_000)
    tab.page.goto(url)
    yield tab
    assert {origin for origin in tab.origins if origin} == {url.split("/")[2]}  # so it works offline
    tab.page.close()
    tab.console.clear()  # the notebook's own


def run_cell(tab, index):
    wait_until(
        lambda: tab.page.evaluate("window.jupyterapp?.shell.currentWidget?.sessionContext?.isReady"), 90
    )
    tab.page.locator(".jp-Notebook .cm-content").nth(index).press("Control+Enter")


def run_command(tab, name, **arguments):
    tab.page.evaluate("call => jupyterapp.commands.execute(...call).then(() => {})", [name, arguments])


def wait_for_widget(tab, index=0):
    widget = Tab(tab.page, tab.page.locator(".gridq").nth(index))
    widget.root.locator(".plot canvas").first.wait_for()
    return widget


def play_and_pause(widget):
    """Until it has learned something that is drawn, and then pause. Returns the step."""
    before = widget.get_color(0, 2)
    widget.click_button("Play")
    wait_until(lambda: widget.steps > 200 and widget.get_color(0, 2) != before)
    widget.click_button("Pause")
    expect(widget.get_button("Play")).to_be_visible()
    return widget.steps


def test_jupyterlab(new_tab, tmp_path):
    cells = BOOK, "widget", "print('at', widget.steps)\nwidget.world = 'cliff'"
    with (
        start_jupyter("jupyter-lab", tmp_path, *cells) as server,
        open_notebook(new_tab, server.url + "lab/tree/try.ipynb?token=test") as tab,
    ):
        run_cell(tab, 0)
        one = wait_for_widget(tab)
        expect(tab.page.get_by_text(STATIC_IMAGE_NOTICE)).to_be_hidden()
        run_cell(tab, 1)
        other = wait_for_widget(tab, 1)
        steps = play_and_pause(one)
        other.expect_status(f"Step {steps}")
        other.enter_text("alpha:typed", "0.25")
        expect(one.get_slider("learning rate")).to_have_value("0.25")
        assert tab.page.evaluate("[gridqScripts.size, typeof Bokeh]") == [1, "undefined"]

        tab.page.locator(".jp-Notebook .cm-content").nth(1).click()
        run_command(tab, "notebook:clear-cell-output")
        expect(tab.page.locator(".gridq")).to_have_count(1)
        one.click_button("Step")
        one.expect_status(f"Step {steps + 1}")

        def is_saved():
            run_command(tab, "docmanager:save")
            return f"step {steps + 1:,}" in (tmp_path / "try.ipynb").read_text()

        wait_until(is_saved)
        assert (tmp_path / "try.ipynb").stat().st_size < 300_000
        run_cell(tab, 2)
        expect(tab.page.get_by_text(f"at {steps + 1}")).to_be_visible()
        wait_until(lambda: one.get_shape() == [4, 12])

        shutil.copy(tmp_path / "try.ipynb", tmp_path / "saved.ipynb")
        run_command(tab, "docmanager:open", path="saved.ipynb", kernelPreference={"shouldStart": False})
        image = tab.page.get_by_role("img", name="The grid, with what has been learned")
        expect(image).to_be_visible()
        assert image.evaluate("image => image.naturalWidth") > 0

        run_command(tab, "docmanager:open", path="try.ipynb")
        expect(image).to_be_hidden()
        tab.page.evaluate("jupyterapp.shell.currentWidget.sessionContext.restartKernel()")
        expect(image).to_be_visible()


def test_jupyterlab_without_anywidget_shows_a_picture_and_what_to_install(new_tab, tmp_path):
    with (
        start_jupyter("jupyter-lab", tmp_path, BOOK, without=["anywidget"]) as server,
        open_notebook(new_tab, server.url + "lab/tree/try.ipynb?token=test") as tab,
    ):
        run_cell(tab, 0)
        tab.page.get_by_text("Click to show javascript error").wait_for()
        expect(tab.page.get_by_text("pip install anywidget")).to_be_visible()


def test_notebook_7(new_tab, tmp_path):
    with (
        start_jupyter("jupyter-notebook", tmp_path, BOOK, "print('at', widget.steps)") as server,
        open_notebook(new_tab, server.url + "notebooks/try.ipynb?token=test") as tab,
    ):
        run_cell(tab, 0)
        steps = play_and_pause(wait_for_widget(tab))
        run_cell(tab, 1)
        expect(tab.page.get_by_text(f"at {steps}")).to_be_visible()


def test_marimo(new_tab, tmp_path):
    body = BOOK.replace("\n", "\n    ")
    (tmp_path / "try.py").write_text(
        f"import marimo\napp = marimo.App()\n\n@app.cell\ndef _():\n    {body}\n"
    )
    (tmp_path / ".marimo.toml").write_text("[runtime]\nauto_instantiate = true\n")
    options = "--headless", "--no-token", "--skip-update-check"
    with (
        start_server(
            "marimo", "edit", "try.py", *options, cwd=tmp_path, env={"HOME": str(tmp_path)}
        ) as server,
        open_notebook(new_tab, server.url) as tab,
    ):
        widget = wait_for_widget(tab)
        expect(tab.page.get_by_text(STATIC_IMAGE_NOTICE)).to_be_hidden()
        steps = play_and_pause(widget)
        tab.page.reload()
        wait_for_widget(tab).expect_status(f"Step {steps}")
