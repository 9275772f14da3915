"""Reloads, dropped connections, dead servers, slow and hidden tabs, and a full room."""

import psutil
import pytest
from patches import build_patched_command, fail_at_alpha_13, print_scheduler_state, shorten_period
from playwright.sync_api import expect
from tab import find_free_port, start_server, wait_until

from gridq.live.connection import MAX_UNACKED_FRAMES


def train_and_edit(tab):
    """Learn a little, move a slider and paint a wall."""
    tab.click_button("Episode")
    tab.expect_status("Episode 1")
    tab.enter_text("alpha:typed", "0.8")
    tab.click_button("Edit world")
    expect(tab.page.locator(".editor")).to_be_visible()
    tab.page.mouse.click(*tab.get_point(0, 5))
    wait_until(lambda: max(tab.get_color(0, 5)) < 90)
    tab.click_button("Learn")
    tab.click_button("Episode")
    tab.expect_status("Episode 2")
    return tab.steps


def expect_restored_run(tab, steps):
    """After a reload. The step after shows that the page is alive, and no mere picture."""
    expect(tab.page.locator(".offline")).to_be_hidden(timeout=60_000)
    tab.wait_ready().expect_status(f"Step {steps} ")
    expect(tab.get_slider("learning rate")).to_have_value("0.8")
    wait_until(lambda: max(tab.get_color(0, 5)) < 90)
    tab.click_button("Step")
    tab.expect_status(f"Step {steps + 1} ")
    tab.console.clear()  # the browser itself reports each request that failed


def test_a_reload_brings_back_the_world_the_settings_and_the_step(visit):
    tab = visit("?seed=1&more=1")
    steps = train_and_edit(tab)
    tab.page.reload()
    expect_restored_run(tab, steps)


def test_a_server_that_is_killed_and_started_again(new_tab):
    port = find_free_port()
    with start_server(port=port) as server:
        tab = new_tab().open_url(server.url + "?seed=1&more=1")
        steps = train_and_edit(tab)
    expect(tab.page.locator(".offline")).to_be_visible()
    with start_server(port=port):
        expect_restored_run(tab, steps)


@pytest.mark.parametrize("closes", [True, False], ids=["dropped", "silent as after sleep"])
def test_a_lost_connection(new_tab, server, closes):
    tab, sockets = new_tab(), []
    tab.page.route_web_socket("**/ws*", lambda socket: sockets.append((socket, socket.connect_to_server())))
    steps = train_and_edit(tab.open_url(server.url + "?seed=1&more=1"))
    tab.page.route("**/bokeh.min.js*", lambda route: route.abort())
    if closes:
        sockets[0][0].close()
    else:
        sockets[0][0].on_message(lambda _: None)
        tab.click_button("Step")
    expect(tab.page.locator(".offline")).to_be_visible()
    tab.page.unroute("**/bokeh.min.js*")
    expect_restored_run(tab, steps)


def test_ten_reloads_while_playing_leave_a_clean_log(visit):
    tab = visit("?speed=100&play=1")
    for _ in range(10):
        reached = wait_until(lambda: tab.steps)
        tab.page.reload()
        wait_until(lambda reached=reached: tab.wait_ready().steps > reached)


def test_a_hidden_or_closed_tab_stops_its_run(new_tab):
    with start_server(*build_patched_command(print_scheduler_state)) as server:
        tab = new_tab().open_url(server.url + "?speed=1000&play=1")
        wait_until(lambda: tab.steps)
        # A headless tab is never hidden, so this does what hiding does: it holds animation frames back.
        tab.page.evaluate("""() => {
            const [held, request] = [[], requestAnimationFrame];
            window.requestAnimationFrame = (callback) => held.push(callback);
            window.unhide = () => held.forEach(window.requestAnimationFrame = request.bind(window));
            Object.defineProperty(document, "hidden", { get: () => !window.shown });
        }""")
        wait_until(lambda: server.log().endswith("idle\n"))
        steps = tab.steps
        tab.page.evaluate("() => { window.shown = true; unhide(); }")
        wait_until(lambda: tab.steps > steps + 500)
        tab.page.close()
        wait_until(lambda: server.log().endswith("idle\n"))


def test_a_slow_browser_has_no_backlog_to_pause_behind(visit):
    tab = visit("?speed=100")
    tab.page.evaluate("""() => {
        const request = requestAnimationFrame;
        window.requestAnimationFrame = (callback) => setTimeout(() => request(callback), 150);
    }""")
    tab.click_button("Play")
    wait_until(lambda: tab.steps > 300)
    tab.get_button("Pause").evaluate("""button => {
        window.frames_since = 0;
        const status = button.getRootNode().querySelector(".status");
        new MutationObserver(() => window.frames_since++).observe(status, { childList: true });
        button.click();
    }""")
    expect(tab.get_button("Play")).to_be_visible()
    assert tab.page.evaluate("frames_since") <= MAX_UNACKED_FRAMES + 2


def test_playing_adds_nothing_to_the_page(visit):
    tab = visit("?world=book&speed=1000&play=1")
    count = "root => root.querySelectorAll('*').length + root.getAnimations({ subtree: true }).length"
    wait_until(lambda: tab.steps > 1000)
    early = tab.page.locator(".gridq").evaluate(count)
    wait_until(lambda: tab.steps > 6000, 60)
    assert tab.page.locator(".gridq").evaluate(count) < early + 30


def test_two_thousand_frames_leave_memory_flat_on_both_sides(new_tab):
    with start_server(
        *build_patched_command(shorten_period), "--classroom", "--address", "127.0.0.1"
    ) as server:
        tab, process = (
            new_tab().open_url(server.url + "?speed=10000&play=1"),
            psutil.Process(server.process.pid),
        )
        devtools = tab.page.context.new_cdp_session(tab.page)
        devtools.send("Performance.enable")
        tab.status.evaluate("""status => {
            window.frames_shown = 0;
            new MutationObserver(() => window.frames_shown++).observe(status, { childList: true });
        }""")

        def usage_after(frames):
            wait_until(lambda: tab.page.evaluate("frames_shown") > frames, 300)
            tab.click_button("Pause")
            expect(tab.get_button("Play")).to_be_visible()
            devtools.send("HeapProfiler.collectGarbage")
            found = {
                each["name"]: each["value"] for each in devtools.send("Performance.getMetrics")["metrics"]
            }
            tab.click_button("Play")
            return found | {"server": process.memory_info().rss}

        early, late = usage_after(500), usage_after(2500)
        for name, tolerance in {
            "Nodes": 100,
            "JSEventListeners": 10,
            "JSHeapUsedSize": 1.5e6,
            "server": 3e6,
        }.items():
            assert late[name] < early[name] + tolerance, name


def test_an_error_in_a_tick_pauses_that_visitor_and_no_other(new_tab):
    with start_server(*build_patched_command(fail_at_alpha_13)) as server:
        unlucky, other = (new_tab().open_url(server.url + "?speed=100&play=1") for _ in range(2))
        wait_until(lambda: unlucky.steps)
        unlucky.enter_text("alpha:typed", "0.13")
        expect(unlucky.page.get_by_role("alert").first).to_contain_text("the run is paused")
        expect(unlucky.get_button("Play")).to_be_visible()
        steps, later = unlucky.steps, other.steps + 100
        wait_until(lambda: other.steps > later)
        expect(other.page.get_by_role("alert").first).to_be_empty()
        unlucky.click_button("Step")
        unlucky.expect_status(f"Step {steps + 1} ")


def test_wild_values_sent_straight_over_the_socket_never_reach_the_loop(visit):
    tab = visit("?world=S.G&algorithm=dyna-q&more=1")
    tab.page.evaluate("""() => {
        const component = Bokeh.index.roots.find(view => view.model_proxy).model_proxy;
        const wild = { planning_steps: 1e9, alpha: [1], gamma: "NaN", epsilon: 9 };
        for (const [name, value] of Object.entries(wild))
            component.send_msg(JSON.stringify({ name, value, number: 0 }));
        component.send_msg({ name: "alpha" });
    }""")
    expect(tab.page.get_by_role("alert").first).to_contain_text("epsilon must be a number from 0 to 1")
    tab.grid.press("ArrowRight")
    expect(tab.page.locator(".equation [title='the discount'] .numbers")).to_have_text("0.9")


def test_a_full_room_turns_a_newcomer_away_until_someone_leaves(new_tab):
    with start_server("gridq", "serve", "--no-browser", "--max-visitors", "1") as server:
        inside, outside = new_tab().open_url(server.url), new_tab()
        outside.page.goto(server.url)
        expect(outside.page.get_by_role("heading")).to_contain_text("the room is full")
        inside.click_button("Step")
        inside.expect_status("Step 1")
        inside.page.close()
        wait_until(lambda: "room is full" not in outside.page.reload().text())
        outside.wait_ready().expect_status("Step 0")
