"""Algorithms × parts × widths × fonts, in one page that is driven from case to case."""

from pathlib import Path

from gridq.settings import PARTS
from qcore.algorithms import ALGORITHMS

LAYOUT_CHECK_SCRIPT = Path(__file__).with_name("misfits.js").read_text("utf-8")
WIDTHS = [320, 374, 560, 620, 700, 900, 1400]
FONTS = ["", "font-family: Verdana, 'DejaVu Sans'; letter-spacing: 0.015em"]
LAYOUTS = [
    {"view": "page", "more": 0},
    {"view": "page", "more": 1},
    {"view": "embed", "parts": "buttons,status,sliders"},
    {"view": "embed", "parts": ",".join(PARTS)},
]
# A button can send any name. Each case ends on a Step, so the status changes once Python has heard it all.
SEND_SCRIPT = """(root, values) => new Promise(drawn => {
    const status = root.querySelector("[data-html=status]");
    const counts = () => [...status.querySelectorAll("b")].map(it => it.textContent).join();
    const before = counts();
    new MutationObserver(() => counts() !== before && drawn()).observe(status, { childList: true });
    for (const [name, value] of Object.entries({ ...values, step: "" })) {
        const button = root.appendChild(Object.assign(document.createElement("button"), { name, value }));
        button.click();
        button.remove();
    }
})"""


def send_controls(tab, /, **values):
    tab.page.locator(".gridq").evaluate(SEND_SCRIPT, values)


def find_layout_errors(tab, widths=WIDTHS):
    return tab.page.locator(".gridq").evaluate(
        LAYOUT_CHECK_SCRIPT, {"widths": widths, "fonts": FONTS, "smallestCell": 20}
    )


def test_every_algorithm_fits_in_every_layout(visit):
    tab, found = visit("?seed=1", width=1400, height=800), {}
    for algorithm in ALGORITHMS:
        send_controls(tab, algorithm=algorithm)
        for layout in LAYOUTS:
            send_controls(tab, **layout)
            for fault in find_layout_errors(tab):
                found.setdefault(fault, f"{algorithm}, {layout}")
    assert not found, "\n".join(map(str, found.items()))


def test_each_part_and_tab_fits_late_in_a_run_and_in_a_low_frame(visit):
    tab, found = visit("?seed=1&step=123456&view=embed&epsilon_decay=0.999", width=1400, height=520), {}
    tab.expect_status("Step 123456")
    sets = [*PARTS, "buttons,episode,status", "card,curve", "narration,buttons,sliders", ",".join(PARTS)]
    for layout in [*({"parts": parts} for parts in sets), {"tab": "edit"}]:
        send_controls(tab, **layout)
        found |= dict.fromkeys(find_layout_errors(tab), layout)
    tab.page.set_viewport_size({"width": 1400, "height": 800})
    for name in "learn", "edit", "lessons":
        for more in 0, 1:
            send_controls(tab, view="page", tab=name, more=more)
            found |= dict.fromkeys(find_layout_errors(tab), (name, more))
    assert not found, "\n".join(map(str, found.items()))


def test_the_check_sees_each_kind_of_fault(visit):
    tab = visit()
    style = (
        "[name=reset] { margin-left: -3em } .hint { white-space: pre; font-size: 3em } .board { height: 2em }"
    )
    tab.page.locator(".gridq").evaluate(
        "(root, css) => root.before(Object.assign(document.createElement('style'), { textContent: css }))",
        style,
    )
    found = " ".join(find_layout_errors(tab, [390]))
    assert all(fault in found for fault in ("“reset” overlaps “step”", "is cut off", "the grid is squashed"))
