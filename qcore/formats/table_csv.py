"""Split the text of a Q-table into a header and rows."""

import csv
import re
from collections.abc import Sequence
from itertools import islice

from qcore.env.world import World
from qcore.formats.map_text import detect_delimiter, is_sequential
from qcore.formats.table_labels import Row, Sheet, find_named_action, is_known_label
from qcore.job import Job
from qcore.validation import InputError

BATCH_SIZE = 500  # lines or values between two yields of a job
MAX_LINE_LENGTH = 10_000
MAX_HEAD_LINES = 50  # nonblank lines in which the values must begin
_NUMERIC = re.compile(r"[-+−]?([.,]?\d[-+\d.,e]*|nan|inf)", re.IGNORECASE)


def parse_csv(world: World, lines: list[str]) -> Job[Sheet]:
    """Return a job that parses `lines`. It drops titles, and numbers the columns if there is no header."""
    if max(map(len, lines)) > MAX_LINE_LENGTH:
        raise InputError(f"That file is not a table: a line has more than {MAX_LINE_LENGTH:,} characters.")
    sample = list(islice((line for line in lines if line.strip(" \t,;")), MAX_HEAD_LINES))[-2:]
    delimiter = detect_delimiter(sample) or " "
    stripped = (line.strip(" " if delimiter == "\t" else None) for line in lines)
    reader = csv.reader(stripped, delimiter=delimiter, skipinitialspace=True)
    rows: list[Row] = []
    try:
        for raw_fields in reader:
            if len(raw_fields) > 1 or any(raw_fields):
                rows.append((f"line {reader.line_num:,}", tuple(map(str.strip, raw_fields))))
            if reader.line_num % BATCH_SIZE == 0:
                yield
    except csv.Error as error:
        raise InputError(f"In line {reader.line_num:,}: {error}.") from None

    sheet = _split_header(world, rows)
    width = len(sheet.header)
    for index, (location, fields) in enumerate(sheet.rows):
        is_short = any(fields) and len(fields) < width and delimiter != "\t"  # editors trim trailing tabs
        if is_short or any(fields[width:]):
            raise InputError(f"In {location}: {delimiter.join(fields)!r:.60} does not have {width} columns.")
        sheet.rows[index] = location, (*fields, *[""] * width)[:width]
        if index % BATCH_SIZE == 0:
            yield
    return sheet


def _split_header(world: World, rows: list[Row]) -> Sheet:
    head = list(islice((index for index, (_, fields) in enumerate(rows) if any(fields)), MAX_HEAD_LINES))
    if not (body := [index for index in head if _has_values(rows[index][1])]):
        raise InputError("That file is not a table: it does not begin with a header and lines of numbers.")
    location, first = rows[body[0]]
    widths = [len(_trim_fields(rows[index][1])) for index in body]
    width = max(widths, key=widths.count)
    margin = min(next(column for column, field in enumerate(rows[index][1]) if field) for index in body)
    numbers = [str(action) for action in range(world.moves)]

    labels = _trim_fields(first)
    is_surplus = len(rows) - body[0] > world.state_space.state_count
    if sorted(labels[-world.moves :]) == numbers and (is_surplus or not _NUMERIC.fullmatch(labels[margin])):
        headers = [(body[0], labels)]
    else:
        candidates = [(index, _split_labels(rows[index][1])) for index in head if index < body[0]]
        headers = [header for header in candidates if sum(map(is_known_label, header[1])) >= 3]
        # A header that is not understood must be rejected, so it is told from a title by its width.
        headers = headers or [header for header in candidates[-1:] if width - len(header[1]) in (0, 1)]
    if headers:
        index, labels = headers[-1]
        return Sheet(rows[index][0], [""] * (width - len(labels)) + labels, rows[index + 1 :])
    first_column = [rows[index][1][margin] for index in body]
    has_index = width - margin == world.moves + 1 or is_sequential(first_column)
    labels = [*[""] * margin, *["state"] * has_index, *numbers][: max(width, margin + world.moves)]
    return Sheet(location, labels, rows[max((index + 1 for index in head if index < body[0]), default=0) :])


def _has_values(fields: Sequence[str]) -> bool:
    filled = [field for field in fields if field]
    number_count = sum(bool(_NUMERIC.fullmatch(field)) for field in filled)
    action_count = sum(find_named_action(field) is not None for field in filled)
    return 2 * number_count > len(filled) or (number_count > 0 and action_count == 1)


def _split_labels(fields: Sequence[str]) -> list[str]:
    """Return the labels of a header. `np.savetxt` writes "#" first, and may use another delimiter."""
    labels = _trim_fields(fields)
    is_comment = labels[0].startswith("#") or len(labels) == 1
    return re.findall(r"[^\s,;#]+", " ".join(labels)) if is_comment else labels


def _trim_fields(fields: Sequence[str]) -> list[str]:
    return list(fields[: max(column for column, field in enumerate(fields, 1) if field)])
