import pytest
from playwright.sync_api import expect
from tab import wait_until

VISIBLE_CONTROLS = ".gridq :is(button, select, input, textarea, summary, a):not(.table-opener):visible"


def run_small_sweep(tab):
    tab.click_button("Compare")
    tab.choose_option("both_world", "cliff")
    tab.enter_text("many_seeds", "3")
    tab.enter_text("many_episodes", "20")
    tab.click_button("Run")
    expect(tab.page.get_by_text("Means of 3 seeds")).to_be_visible()
    return tab


def test_compare_opens_with_a_sentence_few_controls_and_large_grids(visit):
    tab = visit("?tab=compare")
    expect(tab.page.locator(".compare .choice > b")).to_have_text(["Q-learning", "SARSA", "Maze"])
    assert tab.page.locator(VISIBLE_CONTROLS).count() <= 25
    grids = tab.page.locator(".learner .grid").all()
    assert [grid.bounding_box()["height"] >= 280 for grid in grids] == [True, True]

    tab.choose_option("b_algorithm", "q-learning")
    tab.click_button("More")
    tab.enter_text("b_alpha:typed", "0.25")
    tab.click_button("More")
    expect(tab.page.locator(".learner-heading .hint").last).to_be_visible()
    expect(tab.page.locator(".learner-heading").last).to_have_text("B Q-learning α 0.25 · γ 0.95 · ε 0.2")


def test_two_grids_and_the_means_fit_the_window(visit):
    tab = run_small_sweep(visit())
    tab.click_button("Step")
    expect(tab.page.locator(".learner .status")).to_contain_text(["Step 1 ", "Step 1 "])
    for grid in tab.page.locator(".learner .grid").all():
        expect(grid.locator("canvas").first).to_be_visible()
        assert grid.bounding_box()["width"] > 500
    for band in tab.page.locator(".figures .band").all():
        assert band.bounding_box()["width"] > 200
    expect(tab.page.locator(".figures .band")).to_have_count(4)
    assert tab.page.locator(VISIBLE_CONTROLS).count() <= 25
    main = tab.page.locator(".compare")
    assert main.evaluate("main => main.scrollHeight <= main.clientHeight")
    assert tab.page.evaluate("document.documentElement.scrollHeight <= innerHeight")
    assert tab.find_axe_violations() == []


def test_on_a_phone_the_means_download_and_a_seed_opens(visit):
    tab = run_small_sweep(visit(width=320, height=640, color_scheme="dark"))
    assert tab.page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    assert tab.find_axe_violations() == []
    tab.page.get_by_text("Plot options and data").click()
    with tab.page.expect_download() as download:
        tab.click_button("Download CSV")
    assert len(download.value.path().read_text().splitlines()) == 1 + 2 * 20
    tab.click_button("Open a seed")
    tab.choose_option("many_variant", "1")
    tab.enter_text("many_seed", "2")
    tab.click_button("Open in Learn")
    tab.expect_status("Episode 20 ")
    expect(tab.page.locator("select[name=algorithm]")).to_have_value("sarsa")
    wait_until(lambda: tab.get_shape() == [4, 12])


@pytest.mark.parametrize(("width", "height"), [(1280, 720), (360, 740)])
def test_a_figure_leads_with_its_chart_which_downloads(visit, width, height):
    tab = visit("?tab=compare", width=width, height=height)
    tab.page.locator(".compare [name=figure]").select_option("8.2")
    expect(tab.page.get_by_text("Means of 30 seeds")).to_be_visible()
    expect(tab.page.locator(".compare .caption")).to_contain_text("Figure 8.2")
    chart = tab.page.locator(".figures .chart").bounding_box()
    assert chart["y"] + chart["height"] < min(height, tab.grid.bounding_box()["y"])
    colors = tab.page.locator(".figures figcaption b").evaluate_all(
        "labels => labels.map(label => getComputedStyle(label).color)"
    )
    assert len(set(colors)) == 3
    with tab.page.expect_download() as download:
        tab.click_button("SVG")
    assert "planning steps 50" in download.value.path().read_text()
    assert tab.find_axe_violations() == []
