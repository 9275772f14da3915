"""The HTTP server, which creates one session per client."""

import errno
import gc
import os
import sys
import threading
import webbrowser
from contextlib import suppress
from functools import partial
from importlib import import_module

import panel as pn
from tornado.ioloop import IOLoop, PeriodicCallback
from tornado.process import task_id

from gridq.classroom.key import derive_key, load_secret
from gridq.classroom.room import Room
from gridq.drawing.heatmap import serialize_plot
from gridq.server.component import send_to_all
from gridq.server.document import TITLE, build_document, capacity
from gridq.server.manual import MANUAL_ROUTES
from gridq.server.network import list_local_addresses, print_invitation
from gridq.server.rate_limit import rate_limit_sockets
from gridq.server.start_config import StartConfig
from gridq.settings import MAX_CLIENTS
from gridq.ui.page_factory import open_page
from qcore import Run, World, kernels
from qcore.algorithms import DEFAULT_PAIR
from qcore.experiments import compile_rollouts
from qcore.validation import InputError

ALL_INTERFACES = "0.0.0.0"
MAX_HEADER_BYTES = 2**19  # Bokeh repeats a link twice in the request for its websocket
CLEANUP_PERIOD_MS = 1000  # interval between removals of disconnected sessions
PARENT_POLL_MS = 200  # interval at which workers check that their parent is alive
COMPILE_DELAY_SECONDS = 15  # lets the first page load before compilation starts


def run_server(
    world: World,
    *,
    address: str,
    port: int,
    open_browser: bool,
    num_procs: int,
    classroom: bool = False,
    start: StartConfig | None = None,
    max_clients: int = MAX_CLIENTS,
    url: str = "",
    new_key: bool = False,
) -> None:
    """Serve `world` until interrupted.

    With `classroom`, an `address` of `ALL_INTERFACES` advertises the local network's addresses, and `url`
    overrides the advertised one (for a proxy). Raises `InputError` if the server cannot listen.
    """
    hosts = list_local_addresses() if address == ALL_INTERFACES and classroom else [address]
    if not hosts:
        raise InputError("This computer is on no network. Join the room's Wi-Fi, or start a hotspot.")
    if num_procs > 1 and sys.platform == "win32":
        raise InputError("Windows cannot share a port among processes. Leave --num-procs out.")
    parent_pid = os.getpid()
    room: Room | None = None  # created once the port is known
    capacity.max_clients = max_clients
    if precompile := classroom or num_procs > 1:
        _compile_kernels(world)  # compiling later would slow every client
    prepare_process(world)
    try:
        server = pn.serve(
            {"/": lambda: build_document(start or StartConfig(world), room)},
            extra_patterns=[] if classroom else MANUAL_ROUTES,  # the teaching guide has answers
            address=address,
            port=port,
            num_procs=num_procs,
            num_procs_mode="shared",  # the "sticky" dispatcher prints tracebacks on SIGINT
            title=TITLE,
            location=False,
            check_unused_sessions_milliseconds=CLEANUP_PERIOD_MS,
            http_server_kwargs={"max_header_size": MAX_HEADER_BYTES},
            start=False,
            show=False,
            verbose=False,
        )
    except OSError as error:
        advice = " Choose another with --port." * (error.errno == errno.EADDRINUSE)
        raise InputError(f"Cannot listen on {address}, port {port}: {error.strerror}.{advice}") from None

    rate_limit_sockets(server._tornado)
    urls = [f"http://{f'[{host}]' if ':' in host else host}:{server.port}/" for host in hosts]
    local_url = f"http://localhost:{server.port}/" if address in (ALL_INTERFACES, "127.0.0.1") else urls[0]
    key = derive_key(load_secret(renew=new_key), server.port) if classroom and num_procs == 1 else ""
    if classroom:
        room = Room(
            url or urls[0], key, server.io_loop.call_later, send_to_all, start.lessons if start else None
        )
    if not task_id():  # only the first worker prints
        if classroom:
            print_invitation([url] if url else urls, has_room=bool(key))
        if key:
            local_url = f"{local_url}?teacher={key}"
            print(f"The teacher's page is at {local_url}  (keep it secret; Ctrl-C stops gridq)", flush=True)
        else:
            print(f"gridq is at {local_url}  (Ctrl-C stops it)", flush=True)
        if open_browser:
            threading.Thread(target=webbrowser.open, args=[local_url], daemon=True).start()
    PeriodicCallback(capacity.reclaim_memory, CLEANUP_PERIOD_MS).start()
    if num_procs > 1:
        PeriodicCallback(lambda: _stop_with_parent(parent_pid, server.io_loop), PARENT_POLL_MS).start()
    if not precompile:
        compile_kernels = partial(_compile_kernels, world)
        server.io_loop.call_later(COMPILE_DELAY_SECONDS, kernels.start_compile_thread, compile_kernels)
    server.run_until_shutdown()


def prepare_process(world: World) -> None:
    """Do the one-time work that would otherwise block a visitor's turn."""
    serialize_plot()
    open_page(world=world).render_frame()
    with suppress(ImportError, OSError):  # the first kernel to load reports the cause
        kernels.get_cache_directory()
        import_module("qcore.kernels.llvm")
    gc.set_threshold(20_000)  # reference counting frees a frame's objects, so collections can be rare
    gc.freeze()  # exclude the imported libraries from every collection


def _compile_kernels(world: World) -> None:
    """Compile the kernels of the default algorithms of the Learn and Compare tabs."""
    for algorithm in DEFAULT_PAIR:
        (run := Run(world, algorithm=algorithm)).compile()
    compile_rollouts(run)


def _stop_with_parent(parent_pid: int, loop: IOLoop) -> None:
    """Stop `loop` if the parent process has exited, so that no orphaned worker holds the port."""
    if os.getppid() != parent_pid:
        loop.stop()
