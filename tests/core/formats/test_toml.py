import pytest
import tomli

from qcore import Cell, WorldError, parse_world
from qcore.formats import read_toml

TOML_1_1 = 'name = "caf\\xe9"\nmap = "S.C"\ncells = {\n  C = { reward = 2, },  # a comment\n}\n'


def test_a_world_may_use_toml_1_1():
    world = parse_world(TOML_1_1)
    assert (world.name, world.cells) == ("café", {"C": Cell((2.0,))})


def test_the_reader_that_exports_ship_gives_the_same_table():
    assert tomli.loads(TOML_1_1) == read_toml(TOML_1_1)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a = 1\nb = True\n", "line 2, column 5: .* in 'b = True'.*lower case"),
        ('a = """x', "end of document"),
    ],
)
def test_a_syntax_error_names_its_location(text, expected):
    with pytest.raises(WorldError, match=expected):
        read_toml(text)
