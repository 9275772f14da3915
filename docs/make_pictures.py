"""Draw the manual's pictures: python docs/make_pictures.py [figures] [screenshots] [animation]

For the animation and page.png, a page is played here, by ticks and not by a clock, and a browser is given its
frames to draw, so the result is the same on a slow machine. Install the font Inter first.
"""

import io
import math
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from unittest.mock import patch

from PIL import Image
from playwright.sync_api import sync_playwright

import gridq
import qcore
from gridq.commands.worksheet import build_worksheets
from gridq.figures.formats import compile_typst
from gridq.ui.page_factory import open_page
from gridq.ui.view import Frame
from gridq.worksheets import files

DOCS_DIRECTORY = Path(__file__).parent
PICTURE_DIRECTORY = DOCS_DIRECTORY / "pictures"
sys.path.append(str(DOCS_DIRECTORY.parent / "benchmarks"))

from harness import CHROMIUM, Tab, start_server  # noqa: E402

LINK = "seed=1"
SIZE = {"width": 1120, "height": 630}
TICK_SECONDS, TICKS_PER_PICTURE = 0.04, 5  # seconds
INTRO_SECONDS, OUTRO_SECONDS = 2.0, 4.0  # seconds before Play, and after the suggestion
COLOR_COUNT = 128
MAX_BYTES = 1_500_000
SCREENSHOTS = {  # by name: the link, and the viewport's width and height
    "editor": ("tab=edit&world=key-door", 1120, 630),
    "lesson": ("lesson=scores", 1120, 630),
    "phone": ("world=book&step=2000", 360, 560),
    "predict": ("world=S..G&predict=1&seed=33140&step=5&stage=2&narrate=0", 1120, 630),
    "rule": ("view=embed&world=cliff&algorithm=expression&parts=update_expression&step=9000", 720, 420),
    "widget": ("view=embed&world=cliff&epsilon=0.1&step=9000", 720, 340),
}

# The page keeps its Screen to itself, so this catches it when the next frame arrives.
CAPTURE_SCREEN_JS = """async () => {
    const { Screen } = await importShim("gridq/live/screen.js");
    const { applyFrame } = Screen.prototype;
    Screen.prototype.applyFrame = function (frame) { window.caught = this; applyFrame.call(this, frame); };
}"""
SHOW_FRAME_JS = "frame => { caught.applyFrame(frame); return new Promise(requestAnimationFrame); }"


def generate_frames() -> Iterator[tuple[Frame, float]]:
    """Each frame and its seconds, from before Play until the narration has something to suggest."""
    page = open_page(LINK)
    page.run_slice(0.0, math.inf)
    yield page.render_frame(), INTRO_SECONDS
    page.handle_event("play", None)
    while not (frame := page.render_frame())["suggestion"].strip():
        yield frame, TICK_SECONDS * TICKS_PER_PICTURE
        for _ in range(TICKS_PER_PICTURE):
            page.run_slice(TICK_SECONDS, math.inf)
    yield frame, OUTRO_SECONDS


def train_run(world_name: str, episodes: int, **settings: object) -> qcore.Run:
    run = qcore.Run(qcore.load_world(world_name), **settings)
    run.advance(episodes=episodes)
    return run


def update_without_discount(q, state, action, reward, next_state, terminated, alpha, gamma):
    return q[state, action] + alpha * (reward + (0 if terminated else max(q[next_state])) - q[state, action])


def save_png(content: bytes, name: str) -> None:
    image = Image.open(io.BytesIO(content)).convert("RGB")
    image = image.quantize(256, Image.Quantize.MAXCOVERAGE, kmeans=2, dither=Image.Dither.NONE)
    image.save(PICTURE_DIRECTORY / f"{name}.png", optimize=True)


def draw_figures() -> None:
    guide = (DOCS_DIRECTORY / "how-to/add-algorithm.md").read_text("utf-8")
    exec(re.findall(r"```python\n(.*?)```", guide, re.DOTALL)[0], {"__name__": "example"})
    cliff = qcore.load_world("cliff")
    sweeps = {
        label: qcore.sweep(cliff, seeds=100, algorithm=label.lower(), epsilon=0.1)
        for label in ("Q-learning", "SARSA")
    }
    figures = {
        "book": (qcore.solve(qcore.load_world("book")), {"show": "all"}),
        "cliff": (train_run("cliff", 500, epsilon=0.1), {"path": True}),
        "compare": (sweeps, {}),
        "discount": (qcore.solve(qcore.load_world("discount")), {}),
        "errors": (train_run("frozen-lake", 300), {"show": "error"}),
        "homework": (train_run("maze", 30, rule=update_without_discount), {"show": "error"}),
        "hysteretic": (train_run("cliff", 200, algorithm="hysteretic-q"), {}),
        "lake": (qcore.solve(qcore.load_world("frozen-lake")), {}),
    }
    for name, (subject, options) in figures.items():
        (path := PICTURE_DIRECTORY / f"{name}.svg").unlink(missing_ok=True)
        gridq.save_figure(subject, path, **options)
    (sheet,) = build_worksheets(qcore.load_world("book"), {}, 1, None)
    with patch.object(files, "compile_typst", lambda sources, _: compile_typst(sources, "png", ppi=72)):
        save_png(files.render_pdf([sheet.questions]), "worksheet")


def draw_screenshots() -> None:
    with start_server() as server, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM)
        for name, (link, width, height) in SCREENSHOTS.items():
            page = browser.new_page(viewport={"width": width, "height": height}, reduced_motion="reduce")
            seed = "" if "seed=" in link else "&seed=1"
            Tab(page).open_url(f"{server.url}?{link}{seed}")
            page.wait_for_timeout(3000)  # for the replay and the solver
            save_png(page.screenshot(animations="disabled"), name)
            page.close()


def draw_animation() -> None:
    pictures: list[Image.Image] = []
    durations: list[float] = []
    with start_server() as server, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM)
        tab = Tab(browser.new_page(viewport=SIZE, device_scale_factor=1.5, reduced_motion="reduce"))
        tab.open_url(f"{server.url}?{LINK}").page.evaluate(CAPTURE_SCREEN_JS)
        tab.get_button("Step").dispatch_event("click")
        tab.expect_status("Step 1")
        previous: Frame = {}
        for frame, seconds in generate_frames():
            if frame == previous:
                durations[-1] += 1000 * seconds
                continue
            tab.page.evaluate(
                SHOW_FRAME_JS, frame | {"playing": False}
            )  # or it would wait for the server's frames
            if "now has a score" in frame["callout"]:
                tab.page.screenshot(path=DOCS_DIRECTORY / "page.png", animations="disabled")
            pictures.append(Image.open(io.BytesIO(tab.page.screenshot(scale="css", animations="disabled"))))
            durations.append(1000 * seconds)
            previous = frame
    save_animation(pictures, durations, DOCS_DIRECTORY / "first-minute.gif")


def save_animation(pictures: list[Image.Image], durations: list[float], path: Path) -> None:
    """With one palette and no dithering, a picture need hold only the pixels that changed."""
    samples = pictures[:: len(pictures) // 4]
    strip = Image.new("RGB", (SIZE["width"], SIZE["height"] * len(samples)))
    for index, picture in enumerate(samples):
        strip.paste(picture, (0, index * SIZE["height"]))
    palette = strip.quantize(COLOR_COUNT, Image.Quantize.MAXCOVERAGE, kmeans=2)
    first, *rest = (
        image.convert("RGB").quantize(palette=palette, dither=Image.Dither.NONE) for image in pictures
    )
    first.save(path, save_all=True, append_images=rest, duration=durations, loop=0, optimize=True)
    size = path.stat().st_size
    print(f"{path.name}: {len(pictures)} pictures, {sum(durations) / 1000:.0f} s, {size / 1e6:.2f} MB")
    if size > MAX_BYTES:
        sys.exit("That is too large for a README.")


if __name__ == "__main__":
    PICTURE_DIRECTORY.mkdir(exist_ok=True)
    steps = {"figures": draw_figures, "screenshots": draw_screenshots, "animation": draw_animation}
    for step in sys.argv[1:] or steps:
        steps[step]()
