import math
from types import ModuleType

import numpy as np
import pytest

from qcore.kernels.fingerprint import compute_fingerprints

HELPERS = '''
LIMIT = 3
def helper(x, bonus=1.0):
    """Its docstring."""
    return min(x, LIMIT) + bonus
def unused():
    return "unused"
'''
RULE = """
from typing import NamedTuple
TABLE = np.array([1, 2, 3])
class Pair(NamedTuple):
    first: float
    second: float = 0.5
def make(moves):
    def rule(x):
        return math.exp(helpers.helper(x)) * TABLE[0] * moves + Pair(x).second - 2.0
    return rule
rule = make(4)
"""


def fingerprint_source(old="", new=""):
    assert old in HELPERS + RULE
    helpers = ModuleType("helpers")
    exec(HELPERS.replace(old, new), vars(helpers))
    exec(RULE.replace(old, new), names := {"np": np, "math": math, "helpers": helpers})
    return compute_fingerprints(names["rule"], {helpers.helper, helpers.unused})[names["rule"]]


@pytest.mark.parametrize(
    "edit",
    [
        ("- 2.0", "+ 2.0"),
        ("2.0", "2"),
        ("math.exp", "math.log"),
        ("min(", "max("),
        ("LIMIT = 3", "LIMIT = 4"),
        ("bonus=1.0", "bonus=2.0"),
        ("[1, 2, 3]", "[1, 2, 4]"),
        ("= 0.5", "= 0.25"),
        ("make(4)", "make(8)"),
    ],
)
def test_every_edit_that_reaches_the_code_changes_it(edit):
    assert fingerprint_source(*edit) != fingerprint_source()


@pytest.mark.parametrize(
    "edit", [("Its docstring", "Other words"), ("LIMIT = 3", "# a comment\n\nLIMIT = 3"), ('"unused"', "0")]
)
def test_other_edits_do_not(edit):
    assert fingerprint_source(*edit) == fingerprint_source()
