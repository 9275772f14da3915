"""The disk cache of compiled code. A read error is a cache miss, and a write error is ignored."""

import os
import re
import stat
import sys
import zlib
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

MAX_BYTES = 50_000_000  # all kernels total about 2 MB; each edit of a rule adds stale entries
_KEY_PATTERN = re.compile(r"[0-9a-f]{32}\.")


def get_cache_directory() -> Path:
    from platformdirs import user_cache_dir

    return Path(os.environ.get("GRIDQ_CACHE") or user_cache_dir("gridq"), "kernels")


def read_cache(key: str) -> bytes | None:
    """Return the data under `key`, or None if it is missing, corrupt or writable by another user."""
    with suppress(OSError):
        if _is_trusted(get_cache_directory().stat()):
            with (get_cache_directory() / key).open("rb") as file:
                checksum, data = file.read(32), file.read()
                if _is_trusted(os.fstat(file.fileno())) and checksum == _compute_checksum(key, data):
                    return zlib.decompress(data)
    return None


def write_cache(key: str, data: bytes) -> None:
    """Store `data` atomically under `key`, which is 32 hex digits and a suffix."""
    data, directory = zlib.compress(data), get_cache_directory()
    temp_path = directory / f"{key}.{os.urandom(8).hex()}"
    with suppress(OSError):
        directory.mkdir(0o755, parents=True, exist_ok=True)
        if not _is_trusted(directory.stat()):
            return
        try:
            temp_path.touch(0o644, exist_ok=False)
            temp_path.write_bytes(_compute_checksum(key, data) + data)
            temp_path.replace(directory / key)
        finally:
            temp_path.unlink(missing_ok=True)
        _evict_oldest(directory)


def _evict_oldest(directory: Path) -> None:
    total = 0
    for file in sorted(directory.iterdir(), key=os.path.getmtime, reverse=True):
        if _KEY_PATTERN.match(file.name) and (total := total + file.stat().st_size) > MAX_BYTES:
            file.unlink()


def _compute_checksum(key: str, data: bytes) -> bytes:
    """Hash `key` with `data`, so that a renamed file fails validation."""
    return sha256(key.encode() + data).digest()


def _is_trusted(status: os.stat_result) -> bool:
    """Return whether only the current user or root can write to the file with this `status`."""
    if sys.platform == "win32":  # file modes do not describe Windows ACLs
        return get_cache_directory().resolve().is_relative_to(Path.home().resolve())
    return status.st_uid in (0, os.geteuid()) and not status.st_mode & (stat.S_IWGRP | stat.S_IWOTH)
