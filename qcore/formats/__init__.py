"""Readers and writers of world files, maps, TOML and Q-tables."""

from qcore.formats.pasted_text import strip_code_fence
from qcore.formats.table_reader import get_max_table_bytes
from qcore.formats.toml import read_toml
from qcore.formats.transition_text import MAX_TEXT_LENGTH
from qcore.formats.world_file import parse_world, read_text, read_world, write_world

__all__ = [
    "MAX_TEXT_LENGTH",
    "get_max_table_bytes",
    "parse_world",
    "read_text",
    "read_toml",
    "read_world",
    "strip_code_fence",
    "write_world",
]
