"""gridq serve: run the web server."""

import re
from argparse import ArgumentParser, Namespace
from pathlib import Path

from gridq.commands.options import add_world, make_int_parser
from gridq.server.start_config import StartConfig
from gridq.settings import MAX_CLIENTS
from gridq.sharing.scene import Scene
from qcore import World, load_world
from qcore.validation import InputError
lazy from gridq.lessons.lookup import resolve_lesson
lazy from gridq.server.server import run_server

MAX_ROOM_CLIENTS = 600  # a follower costs far less than a run


def add_arguments(parser: ArgumentParser) -> None:
    add_world(parser, optional=True)
    add = parser.add_argument
    add("--port", type=make_int_parser(0, 65535), default=5006, metavar="N", help="(default: %(default)s)")
    add("--address", metavar="A", help="where to listen (default: 127.0.0.1, this machine only)")
    help_text = "let the local network in, to follow you and answer your questions"
    add("--classroom", action="store_true", help=help_text)
    add("--url", metavar="URL", help="with --classroom, the address to hand out, if a proxy stands in front")
    add("--new-key", action="store_true", help="with --classroom, replace the teacher's key")
    add_start = parser.add_mutually_exclusive_group().add_argument
    add_start("--scene", type=Path, metavar="FILE", help="start every visitor from this scene file")
    help_text = "start every visitor in this lesson, built in or your own"
    add_start("--lesson", metavar="NAME|FILE", help=help_text)
    help_text = f"per process; any more must wait (default: {MAX_CLIENTS}, or {MAX_ROOM_CLIENTS} in a room)"
    add("--max-visitors", type=make_int_parser(1, 10_000), metavar="N", help=help_text)
    add("--no-browser", action="store_true", help="do not open a browser")
    help_text = "processes that share the visitors (default: %(default)s)"
    add("--num-procs", type=make_int_parser(1, 256), default=1, metavar="N", help=help_text)


def run_command(arguments: Namespace) -> None:
    world = load_world(arguments.world)
    if (
        arguments.address is not None and not arguments.address.strip()
    ):  # an empty address binds every interface
        raise InputError("The address is empty. Name one, such as 127.0.0.1.")
    if (arguments.url or arguments.new_key) and not arguments.classroom:
        raise InputError("--url and --new-key are for a room. Add --classroom.")
    if arguments.url and not re.fullmatch(r"https?://[^\s/?#]+[^\s?#]{0,200}", arguments.url):
        raise InputError("--url must be an address with no query, such as https://example.edu/gridq/.")
    has_room = arguments.classroom and arguments.num_procs == 1
    start = _build_start(world, arguments)

    run_server(
        world,
        address=arguments.address or ("0.0.0.0" if arguments.classroom else "127.0.0.1"),
        port=arguments.port,
        open_browser=not arguments.no_browser,
        num_procs=arguments.num_procs,
        classroom=arguments.classroom,
        start=start,
        max_clients=arguments.max_visitors or (MAX_ROOM_CLIENTS if has_room else MAX_CLIENTS),
        url=arguments.url or "",
        new_key=arguments.new_key,
    )


def _build_start(world: World, arguments: Namespace) -> StartConfig:
    """Load and validate --scene or --lesson before the server starts."""
    if arguments.scene:
        return StartConfig.from_scene(world, Scene.from_file(arguments.scene))
    if arguments.lesson:
        name, lessons = resolve_lesson(arguments.lesson)
        return StartConfig(world, lesson=name, lessons=lessons)
    return StartConfig(world)
