"""Conversion between map text (plain or CSV) and rows of labels. `World` validates the labels."""

import csv
import re
import textwrap
from collections.abc import Collection, Iterable, Sequence
from itertools import chain, islice

from qcore.env.cells import FLOOR, FLOOR_ALIASES, NUMBER, WALL
from qcore.env.limits import WorldError, check_cell_count

Rows = list[list[str]]

TYPOGRAPHY = str.maketrans({"−": "-", "–": "-", "‑": "-", "…": "..."})  # word processors' substitutions

_BLANK = ' \t,;"'  # the characters in an empty CSV row
_MAX_TITLE_LINES = 5
_CELL_LETTERS = set("sfghx")
_CELL_WORDS = {"start", "goal", "wall", "floor", "pit", "hole", "nan", "inf", "infinity"}
_LEGEND = re.compile(r"[ \t]\(\S: [^()\n]*+\)[ \t]*+$", re.MULTILINE)  # "SFFF  (S: starting point)"
GROUPED_NUMBER = re.compile(r"[-+]?[1-9][0-9]{0,2}([.,])[0-9]{3}")  # 1,000 or 1.000: depends on the locale


def read_map(text: str, keys: Collection[str] = ()) -> Rows:
    """Parse `text` into rows, with "" for a blank cell. Custom labels in `keys` are not normalized."""
    lines = text.splitlines()
    check_cell_count(sum(map(bool, map(str.strip, lines))))
    delimiter = _detect_map_delimiter(lines, keys)
    rows = _parse_csv_rows(lines, delimiter) if delimiter else _parse_plain_rows(lines, keys)
    check_cell_count(sum(map(len, rows)))
    return [
        [
            cell if cell in (FLOOR, WALL) or cell in keys else _parse_label(cell, delimiter, row, column)
            for column, cell in enumerate(cells, 1)
        ]
        for row, cells in enumerate(rows, 1)
    ]


def detect_delimiter(lines: Iterable[str], excluded: str = "") -> str:
    """Return the first of semicolon, tab and comma that is inside a line and not `excluded`, or ""."""
    content = "\n".join(map(str.strip, lines))
    return next((char for char in ";\t," if char in content and char not in excluded), "")


def is_sequential(cells: list[str], firsts: Iterable[int] = (0, 1)) -> bool:
    """Return whether `cells` are two or more consecutive integers that start at one of `firsts`."""
    return len(cells) > 1 and any(cells == [str(first + i) for i in range(len(cells))] for first in firsts)


def fill_blank_cells(rows: Rows) -> Rows:
    return [[cell or FLOOR for cell in row] for row in rows]


def _parse_plain_rows(lines: list[str], keys: Collection[str]) -> Rows:
    """Split lines at whitespace if they have any, and otherwise into characters."""
    rows = [words for line in lines if (words := line.split())]
    words = list(chain(*rows))
    check_cell_count(len(words))
    if len(words) == len(rows):
        if _is_one_column(words, keys):
            return rows
        return [list(word if "…" in keys else word.replace("…", "...")) for word in words]
    has_runs_of_wall = any(WALL in word and word != WALL and word not in keys for word in words)
    has_floor_or_numbers = re.search("[0-9._…Ff]", "".join(words))
    if has_runs_of_wall and len(rows) > 1 and not has_floor_or_numbers:  # then the spaces are the floor
        spaced = (re.sub(r"\s", " ", line) for line in lines if line.strip())
        dedented = textwrap.dedent("\n".join(spaced)).split("\n")
        width = max(len(line.rstrip()) for line in dedented)
        check_cell_count(width * len(dedented))
        return [[cell.strip() for cell in line[:width]] for line in dedented]
    return rows


def _is_one_column(words: list[str], keys: Collection[str]) -> bool:
    """Return whether each word is one cell, as in -3, S and 7, which cannot be rows of characters."""
    normalized = [word.translate(TYPOGRAPHY) for word in words if len(word) > 1]
    has_signs = bool(set("".join(normalized)) & set("+-") - set(keys))
    is_uneven = len(normalized) < len(words)
    return bool(normalized) and all(map(NUMBER.fullmatch, normalized)) and (has_signs or is_uneven)


def format_map(rows: Sequence[Sequence[str]]) -> str:
    """Format `rows` without separators if all labels are single characters, or else in aligned columns."""
    width = max(map(len, chain(*rows)))
    separator = " " if width > 1 else ""
    return "".join(separator.join(label.rjust(width) for label in row) + "\n" for row in rows)


def strip_title(text: str) -> str:
    """Remove up to `_MAX_TITLE_LINES` lines of prose above a bare map, and a legend beside its rows."""
    text = _LEGEND.sub("", text)
    lines = text.splitlines()
    first = next((index for index, line in enumerate(lines) if line.strip(_BLANK)), 0)
    nonblank = (index for index in range(first, len(lines)) if lines[index].strip(_BLANK))
    top = next((i for i in islice(nonblank, _MAX_TITLE_LINES + 1) if not _is_title(lines[i])), first)
    if top == first:
        return text
    title = lines[first].strip()
    word = title.split()[0]
    is_like_row = (title.isalnum() and not title.istitle()) or set(word) <= set("SFGHX.#")
    if is_like_row and len(word) == len(lines[top].strip()):
        return text  # it fits as a row, with or without a note
    for index in range(first, top):
        is_empty_row = lines[index].strip(" ") and not lines[index].strip(_BLANK)
        if is_empty_row and not _has_explicit_floor(lines[top:]):
            raise WorldError(
                f"The empty row {index + 1} could be a gap under the title, or floor. Delete the title, "
                "and that row too if it is a gap."
            )
    return "\n".join(lines[top:])


def _is_title(line: str) -> bool:
    """Return whether `line` is certainly prose. A row with a typo must raise an error, not be dropped."""
    line = line.lower().strip(_BLANK).removeprefix("# ")
    line = re.sub("[\udc80-\udcff]", "é", line)  # a byte that is not UTF-8 is most likely an accented letter
    words = {word.strip('":,') for word in line.split()}
    is_one_field = not re.search(r"[\t;]|,(?! )", line)
    has_prose = any(
        word.replace("-", "").isalnum() and len(set(filter(str.isalpha, word)) - _CELL_LETTERS) >= 3
        for word in words - _CELL_WORDS
    )
    return is_one_field and has_prose and not words & set(".#sfgh")  # x may be the one in "4 x 3 world"


def _has_explicit_floor(lines: list[str]) -> bool:
    """Return whether a CSV map has a floor label, rather than empty fields."""
    return any(cell.strip(' "') in FLOOR_ALIASES for line in lines for cell in re.split("[\t,;]", line))


def _detect_map_delimiter(lines: list[str], keys: Collection[str]) -> str:
    """Return the delimiter of a CSV map, or "" for a plain one."""
    nonblank = [line for line in lines if line.strip()]
    content = "\n".join(map(str.strip, nonblank))
    if delimiter := detect_delimiter(nonblank, excluded="".join(keys).replace("\t", "")):
        has_only_decimals = " " in content and not re.search("(?<![0-9]),|,(?![0-9])", content)
        return "" if delimiter == "," and has_only_decimals else delimiter
    # Tabs only around the rows are indentation, unless they place lone cells in different columns.
    indents = {line[: -len(line.lstrip())].count("\t") for line in nonblank}
    cells = content.split("\n")
    is_one_per_line = all(len(cell) == 1 or NUMBER.fullmatch(cell.translate(TYPOGRAPHY)) for cell in cells)
    return "\t" if is_one_per_line and len(indents) > 1 else ""


def _parse_csv_rows(lines: list[str], delimiter: str) -> Rows:
    row_indices = [index for index, line in enumerate(lines) if line.strip() or delimiter in line]
    # Editors trim the tabs that end a line, and with them the floor of a sheet that leaves it empty.
    is_ragged = len({lines[index].count("\t") for index in row_indices}) > 1
    trimmed = delimiter == "\t" and is_ragged and not _has_explicit_floor(lines)
    kept = range(row_indices[0], row_indices[-1] + 1) if trimmed else row_indices
    lines = [lines[index] or " " for index in kept]
    check_cell_count(len(lines))
    try:
        reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
        rows = [[cell.strip() for cell in row] for row in reader]
    except csv.Error as error:
        raise WorldError(f"The map's row {reader.line_num} cannot be read: {error}.") from None
    if not rows[0][0] and is_sequential(rows[0][1:]) and is_sequential([row[0] for row in rows[1:]]):
        raise WorldError("Row 1 and column 1 look like headings, but numbers are rewards. Delete them both.")
    if trimmed:
        width = max(map(len, rows))
        check_cell_count(width * len(rows))
        return [row + [""] * (width - len(row)) for row in rows]
    if _has_explicit_floor(lines) and all(chain(*(cropped := _strip_margins(rows)))):
        return cropped
    return rows


def _strip_margins(rows: Rows) -> Rows:
    """Crop `rows` to the bounding box of the non-empty cells."""
    nonblank = [(row, column) for row, cells in enumerate(rows) for column, cell in enumerate(cells) if cell]
    if not nonblank:
        return rows
    row_indices, column_indices = zip(*nonblank, strict=True)
    left, right = min(column_indices), max(column_indices)
    return [row[left : right + 1] for row in rows[row_indices[0] : row_indices[-1] + 1]]


def _parse_label(cell: str, delimiter: str, row: int, column: int) -> str:
    normalized = cell.translate(TYPOGRAPHY)
    if (grouped := GROUPED_NUMBER.fullmatch(normalized)) and (grouped[1] == "," or delimiter == ";"):
        hint = f"Write {normalized.replace(grouped[1], '')} or {normalized}0."
        raise WorldError(f"The number {cell} at row {row}, column {column} is ambiguous. {hint}")
    number = normalized.replace(",", ".")
    return number if NUMBER.fullmatch(number) else normalized
