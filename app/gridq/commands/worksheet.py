"""gridq worksheet: updates to work out by hand, and the answer key."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from gridq import output
from gridq.commands.options import add_settings, add_world, get_settings, make_int_parser
from gridq.commands.terminal import sanitize_text
from qcore import load_world
from qcore.algorithms import ALGORITHMS
from qcore.formats import read_text
from qcore.validation import MAX_BYTES, InputError
lazy from gridq.figures.template_cache import use_template_cache
lazy from gridq.worksheets import build_worksheets
lazy from gridq.worksheets.files import render_latex, render_pdf

MAX_VARIANTS = 500


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE.pdf|tex", type=Path, help="the key goes beside it, as FILE-key")
    add_world(parser, optional=True)
    help_text = "this many sheets in the one file, each with other numbers"
    parser.add_argument(
        "--variants", type=make_int_parser(1, MAX_VARIANTS), default=1, metavar="N", help=help_text
    )
    help_text = "learn from these in place of a run's own moves: one on each line, as in (1,2) right -1 (1,3)"
    parser.add_argument("--transitions", type=Path, metavar="FILE", help=help_text)
    add_settings(parser, hidden=ALGORITHMS["dqn"].settings)  # DQN has no worksheet


def run_command(arguments: Namespace) -> None:
    use_template_cache()
    file: Path = arguments.file
    if not (render := {".pdf": render_pdf, ".tex": render_latex}.get(file.suffix.lower())):
        raise InputError(f"A worksheet's name must end in .pdf or .tex, and {file} does not.")
    key_file = file.with_stem(f"{file.stem}-key")
    output.check_files(file, key_file)
    world, text = load_world(arguments.world), None
    if arguments.transitions:
        with arguments.transitions.open("rb") as source:
            text = read_text(source.read(MAX_BYTES), f"{arguments.transitions} is not UTF-8 text.")
    sheets = build_worksheets(world, get_settings(arguments), arguments.variants, text)
    questions, key = render([sheet.questions for sheet in sheets]), render([sheet.key for sheet in sheets])
    output.write_files({file: questions, key_file: key})
    print(sanitize_text(f"Wrote {file}, and its answers in {key_file}."))
