"""Keeps compiled templates from one command to the next, since compiling them takes longer than drawing."""

from contextlib import suppress

import jinja2
from jinja2.bccache import Bucket
from platformdirs import user_cache_path

from gridq.templates import templates


class _Cache(jinja2.FileSystemBytecodeCache):
    def dump_bytecode(self, bucket: Bucket) -> None:
        with suppress(OSError):  # a full or read-only disk only makes the next command slower
            super().dump_bytecode(bucket)


def use_template_cache() -> None:
    with suppress(OSError):
        directory = user_cache_path("gridq") / f"jinja-{jinja2.__version__}"
        directory.mkdir(parents=True, exist_ok=True)
        templates.bytecode_cache = _Cache(str(directory))
