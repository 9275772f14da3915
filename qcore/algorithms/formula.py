"""The display form of an update, and the formulas that several families share."""

from string import Formatter
from typing import NamedTuple


class Formula(NamedTuple):
    """An update in symbols and words. The terms `q`, `r` and `next` are separate, for colouring.

    `detail` and `effect` are sentence templates, omitted when one of their fields is empty. The fields are
    `old`, `new`, `updated` (the updated action and cell), `reward_count`, `update_count` (empty for 0),
    `weight` (a name), `probability_change` (empty for none) and `table_value` (empty if equal to `new`).
    """

    next: str  # the estimate of the next state
    q: str = "Q"  # the updated estimate
    template: str = "{q} ← {q} + α [{r} + γ {next} − {q}]"
    next_words: str = "the best value in the next cell"
    q_words: str = "the value of the move"
    r: str = "r"
    r_words: str = "the reward"
    second_line: str = ""  # a second update, or a symbol's definition
    extra_words: tuple[tuple[str, str], ...] = ()  # (symbol, words) for symbols other than the three terms
    detail: str = ""  # shown with the transition
    effect: str = ""  # shown with the result
    waiting_note: str = "Nothing changes until the episode ends."  # shown for `UpdateKind.WAITING`

    @property
    def pieces(self) -> tuple[tuple[str, str], ...]:
        """(text, term) pairs, where `term` is "q", "r", "next", or "" for the text between terms."""
        pieces = []
        for text, term, _, _ in Formatter().parse(self.template):
            pieces += [(text, "")] + ([(getattr(self, term), term)] if term else [])
        return tuple(piece for piece in pieces if piece[0])

    @property
    def words(self) -> dict[str, str]:
        """A plain description of each symbol."""
        terms = {text: getattr(self, f"{term}_words") for text, term in self.pieces if term}
        rates = {"α": "the learning rate", "γ": "the discount"}
        used = {symbol: words for symbol, words in rates.items() if symbol in self.template}
        return terms | used | dict(self.extra_words)

    def __str__(self) -> str:
        return "".join(text for text, _ in self.pieces)


MAX_Q = Formula("max Q′")
NEXT_Q = Formula("Q(s′, a′)", next_words="the value of the move that it will make next")
RETURN_Q = Formula("G", "Q", "{q} ← {q} + α [{next} − {q}]", "the return: all the reward that followed")
NEXT_V = Formula("V′", "V", next_words="the value of the next cell", q_words="the value of the cell")
RETURN_V = RETURN_Q._replace(q="V", q_words=NEXT_V.q_words)
