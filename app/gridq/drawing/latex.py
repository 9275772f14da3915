"""Any text as LaTeX that prints it, under pdfLaTeX, XeLaTeX or LuaLaTeX, with no package."""

import unicodedata

_SPECIAL = {char: "\\" + char for char in "#$%&_{}"} | {
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",
    "`": r"\textasciigrave{}",
    "-": "-{}",  # or two would make a dash
    "[": "{[}",  # or it could start an optional argument
    "]": "{]}",
    "*": "{*}",
}
_MATH_SYMBOLS = {
    **{"−": "-", "×": r"\times", "·": r"\cdot", "≈": r"\approx", "∞": r"\infty", "′": "{}'", "±": r"\pm"},
    **{"↑": r"\uparrow", "→": r"\rightarrow", "↓": r"\downarrow", "←": r"\leftarrow"},
    **{"↗": r"\nearrow", "↘": r"\searrow", "↙": r"\swarrow", "↖": r"\nwarrow", "↷": r"\hookrightarrow"},
    **{"★": r"\star", "✕": r"\times", "○": r"\circ", "●": r"\bullet", "≤": r"\leq", "≥": r"\geq"},
    **{"α": r"\alpha", "γ": r"\gamma", "δ": r"\delta", "ε": r"\varepsilon", "λ": r"\lambda", "π": r"\pi"},
    **{"κ": r"\kappa", "τ": r"\tau", "θ": r"\theta", "β": r"\beta", "Σ": r"\Sigma", "Δ": r"\Delta"},
    **{"²": "{}^2", "ⁿ": "{}^n", "ₖ": "{}_k", "ₕ": "{}_h", "…": r"\ldots"},
    **{digit: f"{{}}_{value}" for value, digit in enumerate("₀₁₂₃₄₅₆₇₈₉")},
}

# pdfLaTeX stops at a letter that its fonts lack. This prints a question mark for it, and the others print it.
LETTER_MACRO = r"""\def\gridqletter#1{\ifdefined\Umathcode#1\else\begingroup
  \expandafter\def\csname TextSymbolUnavailable\endcsname##1{?}%
  \ifcsname u8:\detokenize{#1}\endcsname#1\else?\fi\endgroup\fi}%"""


def escape_latex(text: str) -> str:
    """Return LaTeX that prints `text`. The document must define LETTER_MACRO."""
    return "".join(map(_escape_char, unicodedata.normalize("NFC", text)))


def _escape_char(char: str) -> str:
    if char in _MATH_SYMBOLS:
        return f"${{{_MATH_SYMBOLS[char]}}}$"
    if char.isspace() or not char.isprintable():
        return " "
    return _SPECIAL.get(char, char) if char.isascii() else rf"\gridqletter{{{char}}}"
