"""The docs site's opening page, whose text drives a widget. The export has no Python."""

from urllib.parse import parse_qsl

import pytest
from mkdocs.commands.build import build
from mkdocs.config import load_config
from playwright.sync_api import expect
from tab import ROOT, serve_directory

from gridq.export import bundle, folder

SCROLL_JS = "(heading, top) => scrollBy(0, heading.getBoundingClientRect().top - top)"


@pytest.fixture(scope="module")
def site_url(tmp_path_factory):
    directory = tmp_path_factory.mktemp("site")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(bundle, "build_runtime", lambda: ({}, b""))
        patch.setattr(folder, "BUILT_IN", [])
        build(load_config(str(ROOT / "docs/website/mkdocs.yml"), site_dir=str(directory)))
    with serve_directory(directory) as url:
        yield url


@pytest.mark.parametrize(("width", "scheme", "heading_top"), [(360, "dark", 400), (1280, "light", 200)])
def test_scrolling_and_every_button_drive_the_widget_without_python(
    new_tab, site_url, width, scheme, heading_top
):
    tab = new_tab(width, color_scheme=scheme, reduced_motion="reduce")
    page, urls = tab.page, []
    page.on("request", lambda request: urls.append(request.url))
    tab.open_url(site_url)
    widget = page.locator("gridq-widget")
    for section in page.locator(".explorable > section:has(h2)").all():
        section.locator("h2").evaluate(SCROLL_JS, heading_top)
        scene = dict(parse_qsl(section.locator(".scene").get_attribute("data-gridq-set")))
        expect(section).to_have_attribute("aria-current", "step")
        assert widget.evaluate("(it) => it.pausePlayback()")["steps"] == int(scene["step"])
        expect(tab.grid).to_be_in_viewport(ratio=0.99)
        for button in section.locator("button").all():
            button.dispatch_event("click")
            settings = widget.evaluate("(it) => it.pausePlayback()")["settings"]
            expected = dict(parse_qsl(button.get_attribute("data-gridq-set")))
            assert all(
                settings[name] == type(settings[name])(expected[name]) for name in expected.keys() & settings
            )
    assert [url for url in urls if "/gridq/worker" in url] == []
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert [it for it in tab.find_axe_violations() if any("md-" not in html for html in it[1])] == []
