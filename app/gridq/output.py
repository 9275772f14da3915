"""Atomic output of files and directories, which never overwrites a file that gridq did not write.

Call `check_files` or `check_directory` before computing the output, to fail early. Writing checks again.

Output is recognized by a content digest, so an edited file counts as the user's. The digest is stored in a
comment if the format has comments, in a directory's manifest, or else in the user's state directory.
"""

import os
import re
import shutil
import signal
import struct
import sys
import threading
import zlib
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

from platformdirs import user_state_path

from qcore.validation import InputError

MANIFEST = "gridq-export.txt"
MANIFEST_HEADER = b"The files that gridq export wrote, and may replace:"
ENTRY_PAGE = "index.html"
SIGNATURE = re.compile(rb"gridq output [0-9a-f]{32}")
SIGNATURE_BYTES = 80  # the most that signing adds to a file
MAX_BYTES = 2**32  # gridq writes nothing this large, so a larger file need not be read


class CommentFormat(NamedTuple):
    wrap: Callable[[bytes], bytes]
    before: bytes = b""  # the comment precedes the last occurrence of this; empty means end of file


def _encode_png_comment(text: bytes) -> bytes:
    chunk = b"tEXtComment\0" + text
    return struct.pack("!I", len(chunk) - 4) + chunk + struct.pack("!I", zlib.crc32(chunk))


COMMENT_FORMATS = {
    **dict.fromkeys((".html", ".htm", ".svg"), CommentFormat(lambda text: b"\n<!-- " + text + b" -->\n")),
    ".tex": CommentFormat(lambda text: b"% " + text + b"\n"),
    ".pdf": CommentFormat(lambda text: b"% " + text + b"\n", before=b"startxref"),
    ".png": CommentFormat(_encode_png_comment, before=b"\0\0\0\0IEND"),
    ".gif": CommentFormat(lambda text: b"!\xfe" + bytes([len(text)]) + text + b"\0", before=b";"),
}


def check_suffix(path: Path, suffixes: Collection[str]) -> None:
    """Raise InputError if `path` has a suffix that is not in `suffixes`."""
    if path.suffix and path.suffix.lower() not in suffixes:
        raise InputError(f"{path} would not be a {path.suffix} file. Use {' or '.join(suffixes)}.")


def check_files(*paths: Path) -> None:
    """Raise InputError unless all `paths` are distinct and can be written."""
    resolved_paths = [os.path.normcase(path.resolve()) for path in paths]
    for path, resolved in zip(paths, resolved_paths, strict=True):
        if resolved_paths.count(resolved) > 1:
            raise InputError(f"Two outputs would be written to {path}. Give each a name of its own.")
        if _is_stream(path):
            continue
        if path.is_dir():
            raise InputError(f"{path} is a directory. Name a file.")
        if not path.resolve().parent.is_dir():
            raise InputError(f"There is no directory {path.parent}. Create it, or choose another path.")
        with _wrap_os_errors(path), _open_temp_directory(path.resolve().parent):
            if path.exists() and not _is_gridq_output(path):
                raise _make_overwrite_error(path)
        if path.exists() and not os.access(path, os.W_OK):
            raise InputError(f"Cannot write {path}: it is read-only.")


def write_files(files: Mapping[Path, bytes]) -> None:
    """Write `files`, replacing no existing file until every draft is complete."""
    check_files(*files)
    with ExitStack() as stack:
        temp_paths = {}
        # Streams are written first: one may block, and SIGTERM is deferred while a draft exists.
        for path, data in sorted(files.items(), key=lambda file: not _is_stream(file[0])):
            with _wrap_os_errors(path):
                if _is_stream(path):
                    path.write_bytes(data)
                    continue
                temp_paths[path] = stack.enter_context(_open_temp_directory(path.resolve().parent)) / "draft"
                _write_synced(temp_paths[path], _sign_data(path, data))
        for path, temp_path in temp_paths.items():
            with _wrap_os_errors(path):
                _move_file(temp_path, path.resolve())


def check_directory(directory: Path, names: Collection[str] = (ENTRY_PAGE,)) -> None:
    """Raise InputError unless the files `names` can be written in `directory`, which need not exist."""
    ancestor = next(path for path in (directory, *directory.absolute().parents) if path.exists())
    if not ancestor.is_dir():
        raise InputError(f"{ancestor} is a file. Name a directory.")
    with _wrap_os_errors(directory), _open_temp_directory(ancestor):
        entries = _read_manifest(directory)
    for name in MANIFEST, *names:
        if os.path.lexists(directory / name) and name not in entries:
            raise _make_overwrite_error(directory / name)


def write_directory(directory: Path, files: Mapping[str, bytes]) -> None:
    """Replace the previous export in `directory` with `files`. Unlisted and edited files are preserved."""
    check_directory(directory, files)
    previous = {name: line for name, line in _read_manifest(directory).items() if name != MANIFEST}
    lines = [_format_entry(name, data) for name, data in files.items()]
    ancestor = next(path for path in (directory, *directory.absolute().parents) if path.exists())
    with _wrap_os_errors(directory), _open_temp_directory(ancestor) as temp_directory:
        for index, data in enumerate(files.values()):
            _write_synced(temp_directory / str(index), data)
        _write_synced(temp_directory / "both", b"\n".join([MANIFEST_HEADER, *previous.values(), *lines, b""]))
        _write_synced(temp_directory / "final", b"\n".join([MANIFEST_HEADER, *lines, b""]))

        # After any interruption, the manifest lists every file written and the entry page's assets exist.
        _move_file(temp_directory / "both", directory / MANIFEST)
        for index, name in sorted(enumerate(files), key=lambda file: file[1] == ENTRY_PAGE):
            _move_file(temp_directory / str(index), directory / name)
        for name in previous.keys() - files.keys():
            (directory / name).unlink()
        _move_file(temp_directory / "final", directory / MANIFEST)


def _sign_data(path: Path, data: bytes) -> bytes:
    if comment := COMMENT_FORMATS.get(path.suffix.lower()):
        offset = data.rindex(comment.before)
        return data[:offset] + comment.wrap(_compute_signature(data)) + data[offset:]
    with suppress(OSError):  # without the record, the file counts as the user's
        _get_marker_path(data).parent.mkdir(parents=True, exist_ok=True)
        _get_marker_path(data).touch()
    return data


def _is_gridq_output(path: Path) -> bool:
    """Return whether `path` is unedited gridq output, or an empty file."""
    if not path.is_file() or path.stat().st_size > MAX_BYTES:
        return False
    data, comment = path.read_bytes(), COMMENT_FORMATS.get(path.suffix.lower())
    if comment and (signatures := SIGNATURE.findall(data)):
        unsigned = data.replace(comment.wrap(signatures[-1]), b"")
        normalized = data.replace(b"\r\n", b"\n").replace(comment.wrap(signatures[-1]), b"")  # git autocrlf
        return signatures[-1] in (_compute_signature(unsigned), _compute_signature(normalized))
    return not data or os.path.isfile(_get_marker_path(data))  # noqa: PTH113


def _compute_signature(data: bytes) -> bytes:
    return b"gridq output " + sha256(data).hexdigest()[:32].encode()


def _get_marker_path(data: bytes) -> Path:
    return user_state_path("gridq") / "written" / sha256(data).hexdigest()


def _read_manifest(directory: Path) -> dict[str, bytes]:
    """Return the manifest line of each file in `directory` whose digest still matches, by name."""
    manifest = directory / MANIFEST
    header, *lines = manifest.read_bytes().splitlines() or [b""] if manifest.is_file() else [b""]
    if header != MANIFEST_HEADER:
        return {}
    entries = {MANIFEST: header}
    for line in lines:
        path = directory / (name := line.partition(b"  ")[2].decode(errors="replace"))
        is_inside = path.is_file() and path.resolve().is_relative_to(directory.resolve())
        if is_inside and _format_entry(name, path.read_bytes()) == line:
            entries[name] = line
    return entries


def _format_entry(name: str, data: bytes) -> bytes:
    return f"{sha256(data).hexdigest()}  {name}".encode()


def _make_overwrite_error(path: Path) -> InputError:
    return InputError(
        f"{path} is there already, and gridq did not write it, or it has changed since. "
        "Move it away, or choose another name."
    )


def _is_stream(path: Path) -> bool:
    """Return whether `path` is a pipe or a device, such as /dev/stdout."""
    return path.is_fifo() or path.is_char_device()


@contextmanager
def _open_temp_directory(parent: Path) -> Iterator[Path]:
    """Create a directory for drafts in `parent`, so that moving one to its destination is atomic."""
    directory = parent / f".gridq-{os.urandom(8).hex()}"
    with _defer_sigterm():
        # On Windows, mode 0o700 (which `tempfile` uses) sets an owner-only ACL that moved files retain.
        directory.mkdir(0o777 if sys.platform == "win32" else 0o700)
        try:
            yield directory
        finally:
            shutil.rmtree(directory)


@contextmanager
def _defer_sigterm() -> Iterator[None]:
    """Postpone SIGTERM's default action, which skips `finally` blocks, until the block exits."""
    with ExitStack() as stack:
        is_main_thread = threading.current_thread() is threading.main_thread()
        if is_main_thread and signal.getsignal(signal.SIGTERM) is signal.SIG_DFL:
            pending = stack.enter_context(ExitStack())
            stack.callback(signal.signal, signal.SIGTERM, signal.SIG_DFL)
            signal.signal(signal.SIGTERM, lambda number, _: pending.callback(signal.raise_signal, number))
        yield


@contextmanager
def _wrap_os_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from error


def _write_synced(temp_path: Path, data: bytes) -> None:
    with temp_path.open("wb") as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())  # some file systems report ENOSPC only here


def _move_file(temp_path: Path, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.exists():
        shutil.copymode(path, temp_path)
    temp_path.replace(path)
