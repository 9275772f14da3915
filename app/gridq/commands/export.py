"""gridq export: a figure, a recorded run in one file, or the widget for a static host."""

import mimetypes
from argparse import ArgumentParser, Namespace
from dataclasses import replace
from pathlib import Path

from gridq import output
from gridq.commands.figure_options import (
    FIGURE_OPTIONS,
    SCENE_OPTIONS,
    add_figure_options,
    build_run,
    get_options,
    resolve_scene,
    resolve_world,
)
from gridq.commands.options import add_settings, add_world, get_settings
from gridq.commands.terminal import sanitize_text
from gridq.figures import SUFFIXES
from qcore import Run
from qcore.validation import InputError
lazy from gridq.export.article import insert_pictures, scan_site
lazy from gridq.export.folder import write_folder
lazy from gridq.export.single_file import write_live_file, write_scene
lazy from gridq.figures.save import save_figure, validate_figure
lazy from gridq.figures.template_cache import use_template_cache
lazy from gridq.settings import read_display

# These suffixes denote a file. Any other, as in "week.2" or "me.github.io", may name a directory.
OTHER_SUFFIXES = ".docx", ".gz", ".ipynb", ".md", ".pptx", ".toml", ".webp", ".xlsx"
DIRECTORY_OPTIONS = "record", "lesson", "scan", "insert"
TARGET_HINT = f"Name a folder, or a file that ends in .html, {', '.join(SUFFIXES[:-1])} or {SUFFIXES[-1]}."


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    help_text = f"a folder for the live widget, .html for a recording, or {' '.join(SUFFIXES)} for a figure"
    add("target", metavar="FOLDER|FILE", help=help_text)
    add_world(parser, optional=True)
    parser.set_defaults(world=None)  # distinguishes an omitted world from the default
    help_text = "a link, such as 'world=cliff&alpha=0.1', to prepare in the folder, to run without Python"
    add("--record", action="append", metavar="QUERY", help=help_text)
    add("--scan", type=Path, metavar="SITE", help="prepare each <gridq-widget> in the HTML files under SITE")
    help_text = "with --scan, also write the script and a picture of the grid into each widget in those files"
    add("--insert", action="store_true", default=None, help=help_text)
    add("--live", action="store_true", default=None, help="make the .html file a widget whose sliders work")
    add("--lesson", metavar="NAME|FILE", help="the lesson that the folder opens in, built in or your own")
    add_figure_options(parser)
    add_settings(parser)


def run_command(arguments: Namespace) -> None:
    if not arguments.target.strip():
        raise InputError(f"The target is empty. {TARGET_HINT}")
    target = Path(arguments.target)
    suffix = target.suffix.lower()
    if Path(arguments.world or "").suffix.lower() in (".html", ".htm", *SUFFIXES):
        raise InputError(f"The file comes first: gridq export {arguments.world} {arguments.target}")
    if suffix in (".html", ".htm"):
        (_export_live_file if arguments.live else _export_recording)(target, arguments)
    elif suffix in SUFFIXES:
        _export_figure(target, arguments)
    elif suffix in (*mimetypes.types_map, *OTHER_SUFFIXES) and not target.is_dir():
        raise InputError(f"gridq cannot export a {target.suffix} file. {TARGET_HINT}")
    else:
        _export_directory(target, arguments)


def _export_figure(target: Path, arguments: Namespace) -> None:
    use_template_cache()
    _reject_options(arguments, DIRECTORY_OPTIONS, "a folder")
    _reject_options(arguments, ("live",), "an .html file")
    options = get_options(arguments, FIGURE_OPTIONS)
    validate_figure(target, arguments.show, **get_options(arguments, ("blank", "measure", "pick")))
    source = build_run(arguments) if arguments.scene is None else resolve_scene(arguments)
    save_figure(source, target, arguments.show, **options)
    step = source.steps if isinstance(source, Run) else source.step
    print(sanitize_text(f"Wrote {target}" + (f", at step {step:,}." if step else ".")))


def _export_recording(target: Path, arguments: Namespace) -> None:
    _reject_options(arguments, DIRECTORY_OPTIONS, "a folder")
    _reject_options(arguments, FIGURE_OPTIONS, "a figure")
    scene = resolve_scene(arguments)
    if arguments.show is not None:
        scene = replace(scene, page=scene.page | {"show": read_display("show", arguments.show)})
    recording = write_scene(target, scene)
    contents = f"{recording[-1].step:,} steps in {len(recording)} frames"
    print(sanitize_text(f"Wrote {target}: {contents}, {target.stat().st_size / 1e6:.1f} MB."))


def _export_live_file(target: Path, arguments: Namespace) -> None:
    _reject_options(arguments, DIRECTORY_OPTIONS, "a folder")
    _reject_options(arguments, (*FIGURE_OPTIONS, "show"), "a figure")
    write_live_file(target, resolve_scene(arguments))
    print(sanitize_text(f"Wrote {target}: {target.stat().st_size / 1e6:.1f} MB."))


def _export_directory(target: Path, arguments: Namespace) -> None:
    _reject_options(arguments, ("live",), "an .html file. A folder is always live")
    _reject_options(arguments, SCENE_OPTIONS, "a file. In a folder, each link says what it shows")
    _reject_options(arguments, FIGURE_OPTIONS, "a figure")
    world, settings = resolve_world(arguments), get_settings(arguments)
    Run(world, **settings)  # validates the settings before any download
    output.check_directory(target)
    if not arguments.scan:
        _reject_options(arguments, ("insert",), "use with --scan")
    links, paths = scan_site(arguments.scan) if arguments.scan else ([], [])

    write_folder(target, world, settings, [*(arguments.record or []), *links], arguments.lesson)
    for path in paths if arguments.insert else ():
        insert_pictures(path, target, world, settings)
    print(sanitize_text(f"Wrote {target}. Put it on any static host, or run `python -m http.server` in it."))


def _reject_options(arguments: Namespace, names: tuple[str, ...], purpose: str) -> None:
    for name in get_options(arguments, names):
        raise InputError(f"--{name} is for {purpose}.")
