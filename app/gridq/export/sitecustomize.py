"""Startup optimizations. An export adds this module to Pyodide's standard library."""

import gc
import zipimport


def get_filename(self: zipimport.zipimporter, fullname: str) -> str:
    """Replace zipimport's method, which compiles the module to find its name and doubles the import time."""
    ending = "/__init__.py" if self.is_package(fullname) else ".py"
    return f"{self.archive}/{self.prefix}{fullname.rpartition('.')[2]}{ending}"


zipimport.zipimporter.get_filename = get_filename  # type: ignore[method-assign]
gc.set_threshold(100_000)  # importing makes many objects, and little garbage
