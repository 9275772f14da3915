import re

import pytest
from playwright.sync_api import expect


@pytest.mark.parametrize("options", [{}, {"width": 360, "height": 740, "has_touch": True, "is_mobile": True}])
def test_a_rule_is_typed_and_corrected_by_keyboard(visit, options):
    tab = visit("?world=S..G&play=0", **options)
    tab.get_button("Edit this rule").press("Enter")
    expect(box := tab.page.get_by_role("textbox", name="New Q")).to_be_visible()
    tab.page.keyboard.press("Tab")
    expect(box).to_be_focused()

    box.fill("7 + alpah")
    box.press("Enter")
    expect(box).to_have_accessible_description(re.compile("character 5.*alpha"))
    tab.click_button("Step")
    tab.expect_status("Step 1")
    expect(box).to_have_value("7 + alpah")
    assert tab.find_axe_violations() == []

    box.fill("7 + α")
    box.press("Enter")
    expect(box).to_have_attribute("aria-invalid", "false")
    expect(box).to_be_focused()
    tab.click_button("Step")
    expect(tab.page.locator(".working .numbers").first).to_have_text("7.500")
    assert tab.page.evaluate("document.documentElement.scrollWidth <= innerWidth")
