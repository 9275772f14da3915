"""The teacher's guide, given in a browser from its own links, to three phones."""

import io
import re
from pathlib import Path

import pytest
import zxingcpp
from PIL import Image
from playwright.sync_api import expect
from tab import ROOT, start_server, wait_until

LINKS = re.findall(r"\| `/(\S*)` \|", (ROOT / "docs/how-to/teach.md").read_text("utf-8"))


@pytest.fixture
def classroom(tmp_path):
    command = "gridq", "serve", "--no-browser", "--classroom", "--address", "127.0.0.1"
    return lambda *arguments, port=None: start_server(
        *command, *arguments, port=port, env={"XDG_STATE_HOME": str(tmp_path)}
    )


@pytest.fixture
def new_phone(new_tab):
    """Its `traffic` is all that the server has sent over its websockets."""

    def create_phone(address):
        phone = new_tab(width=390, height=740, has_touch=True, is_mobile=True)
        phone.traffic = []
        phone.page.on(
            "websocket", lambda socket: socket.on("framereceived", lambda x: phone.traffic.append(x))
        )
        return phone.open_url(address)

    return create_phone


def get_teacher_url(server):
    return wait_until(lambda: re.search(r"http\S+teacher=\w+", server.log()))[0]


def scan_qr_code(teacher):
    teacher.page.get_by_role("button", name="Join at").click()
    screenshot = teacher.page.get_by_role("img", name="QR code of the room").screenshot()
    teacher.page.keyboard.press("Escape")
    return zxingcpp.read_barcode(Image.open(io.BytesIO(screenshot))).text


def expect_text(tab, selector, text):
    expect(tab.page.locator(selector)).to_contain_text(text)


def test_the_lecture_goes_as_the_guide_says(classroom, new_tab, new_phone):
    with classroom() as server:
        _, cells, corridor, error, discount, compare, lesson = (server.url + link for link in LINKS)
        secret = get_teacher_url(server)
        teacher = new_tab().open_url(secret)
        keys = teacher.page.keyboard
        assert teacher.page.url == server.url
        address = scan_qr_code(teacher)
        assert address == f"http://127.0.0.1:{server.port}/"
        phones = one, two, three = [new_phone(address) for _ in range(3)]
        expect_text(teacher, ".room", "3 here · 3 following")
        teacher.click_button("Play")
        wait_until(lambda: three.steps > 5)

        teacher.open_url(cells)
        expect_text(teacher, ".room", "3 following")
        keys.press("PageDown")
        for phone, column in zip(phones, (3, 3, 0), strict=True):
            expect_text(phone, ".ballot", "Tap the cell")
            phone.page.touchscreen.tap(*phone.get_point(0, column))
        expect_text(teacher, ".poll", "3 of 3 answered")
        keys.press("PageDown")
        expect(teacher.page.locator(".heat")).to_have_count(2)
        keys.press("PageDown")
        expect_text(one, ".ballot", "as you predicted")
        expect_text(three, ".ballot", "The answer: row 1, column 4")

        teacher.open_url(corridor)
        expect_text(teacher, ".room", "3 following")
        for step in range(1, 5):  # nobody votes on these
            keys.press("PageDown")
            expect_text(teacher, ".poll", f"at step {step}?")
            keys.press("PageDown")
            expect_text(teacher, ".poll", "✓")
        keys.press("PageDown")
        for phone, typed in (one, "0.225"), (two, "0.25"):
            expect_text(phone, ".ballot", "at step 5?")
            phone.page.get_by_label("Your answer", exact=True).fill(typed)
            phone.click_button("Send")
        expect_text(teacher, ".poll", "2 of 3 answered")
        keys.press("PageDown")
        expect_text(teacher, ".poll", "γ left out")
        assert "0.225" not in "".join(three.traffic)
        keys.press("PageDown")
        expect_text(three, ".ballot", "The answer: 0.225")

        teacher.open_url(error).click_button("Jump ahead")
        teacher.click_button("until the policy is optimal")
        expect(teacher.status).to_contain_text("the policy is optimal", timeout=90_000)
        assert any(
            text.startswith("−0.") for text in teacher.get_labels().values()
        )  # and yet the table is wrong
        wait_until(lambda: one.steps == teacher.steps)
        one.page.touchscreen.tap(*one.get_point(2, 0))
        expect_text(one, ".tip", "Row 3, column 1")
        two.click_button("Explore on my own")
        two.click_button("Reset")
        two.expect_status("Step 0")
        expect_text(teacher, ".room", "3 here · 2 following")
        teacher.click_button("Bring everyone back")
        two.expect_status(f"Step {teacher.steps}")

        far = wait_until(lambda: teacher.open_url(discount).get_labels().get((3, 0)))
        teacher.click_button("Ask the room")
        teacher.click_button("A, B, C or D?")
        three.click_button("B")
        expect_text(teacher, ".poll", "1 of 3 answered")
        teacher.enter_text("gamma:typed", "0.3")
        wait_until(lambda: teacher.get_labels().get((3, 0)) not in (None, far))
        teacher.click_button("Close the question")

        teacher.page.goto(compare)
        teacher.click_button("Classic cliff")
        teacher.page.locator("[name=many_run]").click()
        expect_text(one, ".compare", "In the last fifth")

        assert scan_qr_code(teacher.open_url(lesson)) == address
        one.click_button("One"), two.click_button("Three")
        expect_text(teacher, ".poll", "2 of 3 answered")
        assert one.find_axe_violations() == []
        for phone in phones:
            assert phone.page.evaluate("document.documentElement.scrollWidth") == 390
        keys.press("PageDown"), keys.press("PageDown")
        expect_text(two, ".ballot", "The answer: One")
        assert teacher.find_axe_violations() == []
        with teacher.page.expect_download() as saved:
            teacher.click_button("Tallies as CSV")
        assert 'scores change?",Three,1,0,' in Path(saved.value.path()).read_text("utf-8")
        teacher.page.get_by_label("Present").uncheck()
        three.click_button("Next ›")
        expect_text(three, ".lesson", "One update by hand")

        for phone in phones:
            assert secret.split("=")[1] not in "".join(phone.traffic) + phone.page.content()
        assert "Traceback" not in server.log()


def test_an_embed_waits_for_a_served_lessons_question_and_never_receives_its_text(
    classroom, new_tab, new_phone, tmp_path
):
    source = (ROOT / "app/gridq/lessons/built_in/gamma.toml").read_text("utf-8")
    (path := tmp_path / "week2.toml").write_text(source.replace("Read the cells", "SECRET"), "utf-8")
    with classroom("--lesson", str(path)) as server:
        teacher = new_tab().open_url(get_teacher_url(server))
        expect_text(teacher, ".poll", "Which move")
        embed = new_phone(f"{server.url}?view=embed&lesson=week2")
        expect_text(embed, ".ballot", "Which move")
        teacher.click_button("Close the question")
        expect(embed.page.locator(".gridq")).to_have_attribute("data-view", "embed")
        assert "SECRET" not in "".join(embed.traffic) + embed.page.content()
        assert "Traceback" not in server.log()


def test_a_restart_of_the_server_returns_to_the_same_question_with_its_answers(classroom, new_tab, new_phone):
    with classroom("--lesson", "scores") as server:
        teacher, phone = new_tab().open_url(get_teacher_url(server)), new_phone(server.url)
        phone.page.locator(".ballot").get_by_role("button", name="Three").click()
        expect_text(teacher, ".poll", "1 of 1 answered")
    expect(phone.page.locator(".offline")).to_be_visible()
    with classroom("--lesson", "scores", port=server.port):
        for tab in teacher, phone:
            expect(tab.page.locator(".offline")).to_be_hidden()
        expect_text(phone, ".ballot", "You said: Three")
        expect_text(teacher, ".poll", "1 of 1 answered")
