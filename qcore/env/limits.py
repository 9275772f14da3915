"""Size limits of a world, and `WorldError`."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from qcore.validation import MAX_CELLS, InputError, parse_integer

MAX_LABEL_LENGTH = 40  # characters
MAX_PICKUPS = 3
MAX_VALUES = 60_000  # keys, tables and list items in one file: a key for every cell takes 50,000


class WorldError(InputError):
    """A world that cannot be parsed or is invalid. The message names the cause."""


@contextmanager
def as_world_error() -> Iterator[None]:
    """Convert an `InputError` raised in the block or decorated function to a `WorldError`."""
    try:
        yield
    except InputError as error:
        raise WorldError(str(error)) from None


@as_world_error()
def validate_shape(rows: Any, columns: Any) -> tuple[int, int]:
    rows = parse_integer("The number of rows", rows, 1, MAX_CELLS)
    columns = parse_integer("The number of columns", columns, 1, MAX_CELLS)
    check_cell_count(rows * columns)
    return rows, columns


def check_cell_count(count: int) -> None:
    if count > MAX_CELLS:
        raise WorldError(f"The map is too large: the limit is {MAX_CELLS:,} cells, such as 100 × 100.")
