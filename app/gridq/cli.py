"""Watch Q-learning learn in a gridworld, with the exact answer beside it."""

import argparse
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import Any, NoReturn
lazy from importlib.metadata import version

from gridq.commands import COMMANDS
from gridq.commands.terminal import configure_streams, sanitize_text
lazy from qcore.algorithms import load_plugins
lazy from qcore.validation import InputError, format_nearest

EXIT_BAD_INPUT, EXIT_INTERRUPTED, EXIT_BROKEN_PIPE = 2, 130, 141


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}. See {self.prog} --help.")

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        """Reject unknown arguments in the subcommand's parser, which knows the flags to suggest."""
        namespace, unknown = super().parse_known_args(args, namespace)
        if flags := [word.partition("=")[0] for word in unknown if word.startswith("--")]:
            nearest = format_nearest(flags[0][2:], [flag.lstrip("-") for flag in self._option_string_actions])
            hint = nearest.replace("'", "'--", 1) or f"See {self.prog} --help."
            raise InputError(f"{self.prog} has no option {flags[0]}. {hint}")
        return namespace, unknown


def make_parser(command_name: str) -> Parser:
    """Build the parser, importing only the module of `command_name` so that startup is fast."""
    parser = Parser(prog="gridq", description=__doc__, epilog="With no command, gridq serves the page.")
    parser.add_argument("--version", action="store_true", help="show the version and exit")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND")
    for name, help_text in COMMANDS.items():
        command = commands.add_parser(name, help=help_text, description=help_text)
        if name == command_name:
            module = import_module(f"gridq.commands.{name}")
            module.add_arguments(command)
            command.set_defaults(run=module.run_command)
            positionals = [action for action in command._actions if not action.option_strings]
            metavars = [f"[{each.metavar}]" if each.nargs == "?" else each.metavar for each in positionals]
            command.usage = " ".join(["%(prog)s", *map(str, metavars), "[options]"])
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    # The solver's matrices are too small to benefit from BLAS threads.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    configure_streams()
    try:
        try:
            _dispatch_command(list(sys.argv[1:] if argv is None else argv))
        finally:
            print(end="", flush=True)  # raises BrokenPipeError here instead of at interpreter exit
    except SystemExit:  # from --help; evaluating `InputError` below would import numpy
        raise
    except KeyboardInterrupt:
        return EXIT_INTERRUPTED
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return EXIT_BROKEN_PIPE
    except (InputError, OSError) as error:
        print(f"gridq: {sanitize_text(str(error))}", file=sys.stderr)
        return EXIT_BAD_INPUT
    return 0


def _dispatch_command(argv: list[str]) -> None:
    if not argv or (argv[0].startswith("-") and argv[0] not in ("-h", "--help", "--version")):
        argv.insert(0, "serve")
    if argv[0] in COMMANDS and any(word.startswith(("--alg", "--help", "-h")) for word in argv):
        load_plugins()  # they add flags, which only matter beside --algorithm
    arguments = make_parser(argv[0]).parse_args(argv)
    if arguments.version:
        print("gridq", version("gridq"))
    else:
        arguments.run(arguments)
