import numpy as np
import pytest

from qcore import InputError, validation


@pytest.mark.parametrize(
    ("value", "expected"), [(" Auto ", "auto"), ("10", 10), (10.0, 10), (np.int64(1), 1), ("", "")]
)
def test_parse_choice_returns_the_choice_itself(value, expected):
    actual = validation.parse_choice("speed", value, "auto", 1, 10, "")
    assert (actual, type(actual)) == (expected, type(expected))


@pytest.mark.parametrize(
    "value", [None, [1], {}, np.ones(2), float("nan"), 1.5, pytest.param(10**5000, id="huge")]
)
def test_parse_choice_rejects_other_values_of_any_type(value):
    with pytest.raises(InputError, match="speed must be one of none, 1; got"):
        validation.parse_choice("speed", value, "none", 1)


def test_choice_error_suggests_the_nearest_name():
    message = validation.format_choice_error("unit", "episod", ["step", "episode"])
    assert message == "unit must be one of step, episode; got 'episod'. Did you mean 'episode'?"


def test_messages_list_at_most_eight_choices():
    choices = [f"name{index}" for index in range(45)]
    for message in (
        validation.format_choice_error("x", "?", choices),
        validation.format_suggestion("?", choices),
    ):
        assert message.count("name") == 8
        assert "37 more" in message


@pytest.mark.parametrize(("value", "expected"), [(True, True), (np.False_, False), (" ON", True), (0, False)])
def test_parse_boolean_accepts_link_spellings(value, expected):
    assert validation.parse_boolean("play", value) is expected


@pytest.mark.parametrize("value", [1, "true", None])
def test_validate_boolean_accepts_only_bools(value):
    with pytest.raises(InputError, match="replay must be true or false"):
        validation.validate_boolean("replay", value)


@pytest.mark.parametrize(
    ("value", "expected"), [("0,5", 0.5), (" −2 ", -2), ("0,125", 0.125), ("1,000", "1,000"), ("x", "x")]
)
def test_coerce_number_converts_only_unambiguous_text(value, expected):
    assert validation.coerce_number(value) == expected


def test_nested_error_prefixes_form_one_location():
    with (
        pytest.raises(InputError, match=r"^In scene 2, run 1: steps must"),
        validation.prefix_errors("scene 2"),
        validation.prefix_errors("run 1"),
    ):
        validation.validate_integer("steps", -1)
