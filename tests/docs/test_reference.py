"""The reference is complete: public docstrings name their parameters, and the manual names every setting."""

import inspect
import re
import runpy
from enum import Enum
from pathlib import Path

import gridq
import qcore
from gridq.commands import COMMANDS
from qcore.algorithms import ALGORITHMS
from qcore.settings import Settings

DOCS = Path(__file__).parents[2] / "docs"
RESULT_TYPES = qcore.Solution, qcore.Sweep, qcore.Update  # users do not call their constructors


def is_method(member):
    return inspect.isfunction(member) or inspect.ismethod(member)


def iter_public_callables():
    """Yield (name, object) for each exported class and function, and each public method defined here."""
    for package in qcore, gridq:
        for name in package.__all__:
            if callable(exported := getattr(package, name)):
                yield name, exported
            if inspect.isclass(exported):
                for method_name, method in inspect.getmembers(exported, is_method):
                    if method.__module__.startswith(("qcore", "gridq")) and not method_name.startswith("_"):
                        yield f"{name}.{method_name}", method


def find_undocumented(target):
    """Return the parameters that the docstring of `target` does not name, or ["docstring"] if it has none."""
    docstring = target.__doc__
    if not docstring or docstring.startswith(f"{target.__name__}("):  # generated for a record class
        return ["docstring"]
    if inspect.isclass(target) and issubclass(target, (Enum, Exception, *RESULT_TYPES)):
        return []
    names = [name for name in inspect.signature(target).parameters if name not in ("self", "cls")]
    return [name for name in names if not re.search(rf"\b{name}\b", docstring)]


def test_public_docstrings_name_every_parameter():
    missing = {name: find_undocumented(target) for name, target in iter_public_callables()}
    assert {"Run", "Run.advance", "Run.backup", "Widget"} <= missing.keys()
    assert {name: parameters for name, parameters in missing.items() if parameters} == {}


def test_every_algorithm_and_setting_is_described():
    manual = "".join(page.read_text("utf-8") for page in DOCS.glob("**/algorithms.md"))
    assert [name for name in (*ALGORITHMS, *Settings._fields[1:]) if f"`{name}`" not in manual] == []


def test_the_api_page_lists_every_public_class_and_function():
    listed = set(re.findall(r"\w+", (DOCS / "reference/api.md").read_text("utf-8")))
    exported = {name for name, target in iter_public_callables() if "." not in name}
    assert exported - listed == set()


def test_the_command_line_page_gets_the_help_of_every_command():
    hook = runpy.run_path(str(DOCS / "website/reference.py"))["on_page_markdown"]
    page = hook((DOCS / "reference/command-line.md").read_text("utf-8"))
    assert re.findall(r"^usage: gridq (\w+)", page, re.M) == list(COMMANDS)
    assert "--planning-steps N" in page
