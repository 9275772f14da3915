"""gridq worlds: the built-in worlds, by source."""

import shutil
import textwrap
from argparse import ArgumentParser, Namespace
from itertools import groupby

from qcore.catalog import BUILT_IN, built_in


def add_arguments(parser: ArgumentParser) -> None:
    """This command has no arguments."""


def run_command(arguments: Namespace) -> None:
    indent = " " * (max(map(len, BUILT_IN)) + 4)
    width = min(max(shutil.get_terminal_size().columns, 60), 110)
    groups = []
    for source, names in groupby(BUILT_IN, BUILT_IN.get):
        lines = [source]
        for name in names:
            world, prefix = built_in(name), f"  {name}".ljust(len(indent))
            summary = f"{world.name}. {world.description}"
            lines.append(textwrap.fill(summary, width, initial_indent=prefix, subsequent_indent=indent))
        groups.append("\n".join(map(str, lines)))
    print("\n\n".join(groups))
