"""Converts the LaTeX between dollar signs in a lesson's text to MathML."""

import html
import re
from functools import lru_cache
from typing import Self
from xml.etree.ElementTree import Element

from qcore.validation import InputError, format_value

# As in Pandoc, an opening $ precedes a non-space, and a closing $ follows a non-space and does not precede
# a digit. So "$5 or $10" contains no formula.
_MATH_PATTERN = re.compile(
    r"\\\$|\$\$(?P<block>.+?)\$\$|\$(?! )(?P<inline>(?:[^$\\]|\\.)+?)(?<! )\$(?!\d)", re.DOTALL
)
_ALLOWED_ATTRIBUTES = re.compile(  # layout only; other attributes could create links or restyle the page
    "display(style)?|mathvariant|stretchy|fence|form|accent(under)?|movablelimits|largeop|linethickness"
    "|scriptlevel|columnalign|[lr]space|m(in|ax)size|width"
)
_TOML_ESCAPES = re.compile(r"[\b\t\f\r]|\n(?=(u|e|eq|abla)\b)")  # from \beta, \times, \frac or \nu


class MathText(str):
    """A string that templates render with its formulas as MathML and all other text escaped."""

    __slots__ = ()

    @classmethod
    def parse_text(cls, text: str) -> Self:
        """Return `text` as `MathText`, or raise `InputError` if it contains an invalid formula."""
        cls(text).__html__()
        return cls(text)

    @property
    def paragraphs(self) -> list[MathText]:
        return [MathText(paragraph) for paragraph in self.split("\n\n")]

    def __html__(self) -> str:
        return "\n\n".join(map(_render_paragraph, self.paragraphs))


@lru_cache(maxsize=512)
def _render_paragraph(text: str) -> str:
    parts, offset = [], 0
    for match in _MATH_PATTERN.finditer(text):
        formula = _render_formula(match[match.lastgroup], match.lastgroup) if match.lastgroup else "$"
        parts += [html.escape(text[offset : match.start()]), formula]
        offset = match.end()
    return "".join(parts) + html.escape(text[offset:])


def _render_formula(latex: str, display: str) -> str:
    from latex2mathml.converter import convert_to_element  # deferred: it loads a large symbol table

    formula = f"The formula {format_value(latex)}"
    if _TOML_ESCAPES.search(latex):
        raise InputError(f"{formula} has a TOML escape for a backslash. Put the text between single quotes.")
    if re.search(r"\\(def|(re)?newcommand|newenvironment|DeclareMathOperator)", latex):
        raise InputError(f"{formula} defines a command, which is not supported. Write it out in full.")
    try:
        math = convert_to_element(latex, display=display)
        markup = _serialize_element(math)
    except Exception:  # latex2mathml's exceptions have no common base class
        raise InputError(f"{formula} cannot be parsed. Check its braces, ^ and _.") from None
    if unknown := next((node.text for node in math.iter() if re.match(r"\\\w", node.text or "")), None):
        raise InputError(f"{formula} has an unknown command, {unknown}.")
    return markup


def _serialize_element(element: Element) -> str:
    """Serialize `element` with escaping; latex2mathml's serializer leaves < and & in \\text{…} unescaped."""
    allowed = filter(_ALLOWED_ATTRIBUTES.fullmatch, element.attrib)
    attributes = "".join(f' {name}="{html.escape(element.attrib[name])}"' for name in allowed)
    text = html.escape(html.unescape(element.text or ""))
    return f"<{element.tag}{attributes}>{text}{''.join(map(_serialize_element, element))}</{element.tag}>"
