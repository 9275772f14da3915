import re

import pytest
from lesson_driver import LessonDriver

from gridq.lessons.format import parse_lesson
from qcore import InputError

pytestmark = pytest.mark.usefixtures("clock")


def build_lesson(text, format=2):
    question = "ask = 'Is $x^2$ more?'\nchoices = ['$1$', 'no']\nanswer = '$1$'"
    scene = f"title = 'S'\ntext = {text}\n{question}\nexplain = 'E'"
    return f"format = {format}\ntitle = 'T'\nworld = 'maze'\n[[scene]]\n{scene}"


def render_card(text, format=2):
    return LessonDriver().upload_lesson(build_lesson(text, format)).frame["lesson_card"]


def test_maths_is_typeset_in_text_questions_and_choices():
    markup = render_card("'''First $\\gamma \\max_a Q$.\n\n$$\\frac{1}{2}$$'''")
    assert "<mi>γ</mi>" in markup and '<p><math display="block"><mrow><mfrac>' in markup
    assert "<msup><mi>x</mi><mn>2</mn></msup>" in markup
    assert re.search(r"<button[^>]*><math[^>]*><mrow><mn>1<", markup)


def test_format_1_keeps_its_dollar_signs():
    markup = render_card(r"'$\alpha$ and \$'", format=1)
    assert r"$\alpha$ and \$" in markup and "<math" not in markup


@pytest.mark.parametrize(("text", "markup"), [("$5 or $10", "$5 or $10"), (r"\$x\$ & y", "$x$ &amp; y")])
def test_currency_amounts_are_not_formulas(text, markup):
    assert f"<p>{markup}</p>" in render_card(f"'{text}'")


@pytest.mark.parametrize(
    "text",
    ["<img> $x$", r"$\text{<img>}$", r"$\href{javascript:x}{y}$", r"$\style{position:fixed}{y}$", "$a<b$"],
)
def test_markup_in_text_and_formulas_is_escaped(text):
    assert not re.search(r"<img|href=|style=\"pos|<b</", render_card(f"'{text}'"))
    assert "<math" in render_card(f"'{text}'").split('class="ask"')[0]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("'$x^$'", "cannot be parsed"),
        (r"'$\alpah$'", r"unknown command, \alpah"),
        (r'"$\beta$"', "single quotes"),
        (r"'$\def\a{\a\a}\a$'", "defines a command"),
    ],
)
def test_formula_error_names_its_scene(text, message):
    with pytest.raises(InputError, match=f"In scene 1: .*{re.escape(message)}"):
        parse_lesson(build_lesson(text))
