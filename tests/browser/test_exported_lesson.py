from exported import fill_runtime_cache
from playwright.sync_api import expect
from tab import serve_directory

from gridq.cli import main
from gridq.export import folder

STARTUP_TIMEOUT = 180_000  # ms for Python to start, on a busy machine
LESSON = r"""
format = 2
title = "Week two"
settings = {  # this table and the world's are valid only in TOML 1.1
  alpha = 0.25,
}
world = '''
map = "S.C"
cells = { C = { reward = 1, ends = true, }, }
'''
[[scene]]
title = "The discount"
ask = 'What is $\gamma^2$?'
explain = "Less than γ."
"""


def test_an_export_opens_its_toml_1_1_lesson_with_mathml(new_tab, tmp_path, monkeypatch):
    fill_runtime_cache()
    monkeypatch.setattr(folder, "BUILT_IN", [])
    (lesson := tmp_path / "week2.toml").write_text(LESSON, "utf-8")
    assert main(["export", str(tmp_path / "site"), "--lesson", str(lesson)]) == 0
    with serve_directory(tmp_path / "site") as url:
        tab = new_tab()
        tab.page.goto(url)
        expect(tab.page.locator(".lesson math")).to_have_text("γ2", timeout=STARTUP_TIMEOUT)
        assert tab.page.url == url + "?lesson=week2"
        tab.click_button("Reveal ›")
        expect(tab.page.locator(".lesson")).to_contain_text("Less than γ.")
