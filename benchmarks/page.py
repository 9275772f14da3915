"""Time the page in Chromium, beside a blank page and Panel's usual style: python benchmarks/page.py"""

import time
from statistics import median
from urllib.parse import urlencode

from harness import (
    CHROMIUM,
    COUNT_FRAMES_JS,
    LATENCY_JS,
    Tab,
    make_open_world,
    start_baseline_server,
    start_server,
    wait_until,
)
from playwright.sync_api import sync_playwright

SECONDS = 2  # of each rate
AGING_FRAMES = 300  # played before Pause is timed again

FRAME_RATE_JS = """() => new Promise((done) => {
    let frames = 0;
    requestAnimationFrame(function count() { frames++; requestAnimationFrame(count); });
    setTimeout(() => done(frames / 2), 2000);
})"""
THROTTLE_JS = """() => requestAnimationFrame(function hog(began) {
    while (performance.now() - began < 5000 / 60);
    requestAnimationFrame(hog);
})"""
# Moves the slider in every frame, and counts the frames that show other, non-empty numbers on the grid.
DRAG_SLIP_JS = """(root, seconds) => new Promise((done) => {
    const [slider, startTime] = [root.querySelector("[name=slip]"), performance.now()];
    const plot = Bokeh.index.roots.find((view) => root.querySelector(".grid").contains(view.el));
    const numbers = plot.model.document.get_model_by_name("numbers");
    let [frameCount, updateCount, previous] = [0, 0, ""];
    requestAnimationFrame(function moveSlider(now) {
        const text = numbers.data.text.join("");
        updateCount += text !== "" && text !== previous;
        previous = text || previous;
        slider.value = (++frameCount % 80) / 100;
        slider.dispatchEvent(new Event("input", { bubbles: true, composed: true }));
        if (now - startTime < 1000 * seconds) requestAnimationFrame(moveSlider);
        else done(updateCount / seconds);
    });
})"""


def print_result(name, result):
    print(f"{name:58}{result}", flush=True)


def time_page_load(browser, url):
    """Each time with an empty cache. The first is the server's first visitor."""
    times = []
    for _ in range(3):
        page = browser.new_page()
        start_time = time.perf_counter()
        page.goto(url, wait_until="commit")
        page.locator("canvas").first.wait_for()
        times.append(time.perf_counter() - start_time)
        page.close()
    return f"{median(times):.2f} s (the first {times[0]:.2f} s)"


def measure_rates(browser, url, **link):
    tab = Tab(browser.new_page()).open_url(f"{url}?{urlencode(link | {'play': 1, 'seed': 1})}")
    wait_until(lambda: tab.steps > link.get("step", 0) and "checking" not in tab.status.text_content(), 60)
    time.sleep(0.5)
    start_step, start_time = tab.steps, time.perf_counter()
    counts = tab.page.locator(".gridq").evaluate(COUNT_FRAMES_JS, SECONDS)
    steps = (tab.steps - start_step) / (time.perf_counter() - start_time)
    tab.page.close()
    return "{frames:.0f} frames/s, {moves:.0f} with a move, {updates:.0f} updates/s".format(**counts) + (
        f", {steps:,.0f} steps/s"
    )


def measure_slip_drag(browser, url):
    query = urlencode({"world": make_open_world(10, 10), "show": "exact"})
    tab = Tab(browser.new_page()).open_url(f"{url}?{query}")
    wait_until(tab.get_labels)
    rate = tab.page.locator(".gridq").evaluate(DRAG_SLIP_JS, SECONDS)
    tab.page.close()
    return f"{rate:.0f} updates/s (target 30)"


def bench_pause_latency(browser, url):
    """How soon Pause shows: at first, after `AGING_FRAMES`, and at a fifth of the frame rate."""
    tab = Tab(browser.new_page()).open_url(f"{url}?speed=1000&seed=1")
    root = tab.page.locator(".gridq")

    def time_pause():
        times = []
        for _ in range(5):
            root.evaluate(LATENCY_JS, ["play", None, "[name=play]", "Pause"])
            time.sleep(0.3)
            times.append(root.evaluate(LATENCY_JS, ["play", None, "[name=play]", "Play"]))
        return f"median {median(times):.0f} ms, slowest {max(times):.0f} ms"

    print_result("Pause", time_pause())
    tab.click_button("Play")
    frames = 0
    while frames < AGING_FRAMES:
        frames += SECONDS * root.evaluate(COUNT_FRAMES_JS, SECONDS)["updates"]
    tab.click_button("Pause")
    print_result(f"Pause, after {frames:,.0f} frames", time_pause())
    tab.page.evaluate(THROTTLE_JS)
    print_result("Pause, at a fifth of the frame rate", time_pause())


def main():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM)
        blank = browser.new_page()
        print_result("A blank page", f"{blank.evaluate(FRAME_RATE_JS):.0f} frames/s")
        blank.close()
        with start_baseline_server() as server:
            print_result(
                "Opening, in Panel's usual style", time_page_load(browser, server.url + "plain_panel")
            )
        with start_server() as server:
            url, large = server.url, make_open_world(100, 100)
            print_result("Opening", time_page_load(browser, url))
            print_result(
                "maze, 50 steps/s, learned", measure_rates(browser, url, speed=50, step=20_000, epsilon=0)
            )
            print_result(
                "four-rooms, all Q-values",
                measure_rates(browser, url, world="four-rooms", show="all", speed=1000),
            )
            for shape in (30, 30), (100, 100), (2, 1000):
                world = make_open_world(*shape)
                print_result(
                    "{}×{}, 10,000 steps/s".format(*shape),
                    measure_rates(browser, url, world=world, speed=10_000),
                )
            print_result(
                "100×100, all Q-values", measure_rates(browser, url, world=large, show="all", speed=10_000)
            )
            print_result("maze, flat out", measure_rates(browser, url, speed="flat out"))
            print_result("10×10, exact values, dragging slip", measure_slip_drag(browser, url))
            bench_pause_latency(browser, url)


if __name__ == "__main__":
    main()
