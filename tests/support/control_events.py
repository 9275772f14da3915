"""Lists the controls of a page from its markup, so that tests cover new ones by themselves."""

import re


def list_events(driver):
    """Return one event for each control and key that the idle page handles, and pointer events."""
    frame, events = driver.wait_idle().frame, {}
    markup = driver.page.html + "".join(value for value in frame.values() if isinstance(value, str))
    for tag in re.findall(r"<(?:input|select|button|textarea)[^>]*>", markup):
        attributes = dict(re.findall(r' (name|value|type)="([^"]*)"', tag))
        if (name := attributes.get("name", "")) != "stop" and driver.page.get_handler(name):
            events.setdefault(name, attributes.get("value", "1"))
    tap = {"kind": "tap", "row": 1, "column": 0, "shift": False}
    return [*events.items(), *(("key", key) for key in frame["keys"]), ("board", tap)]
