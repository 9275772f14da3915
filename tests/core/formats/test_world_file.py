from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from strategies import deterministic, generate_worlds

from qcore import (
    BUILT_IN,
    MAX_BYTES,
    Cell,
    World,
    WorldError,
    load_world,
    parse_world,
    read_world,
    solve,
    write_world,
)
from qcore.formats import strip_code_fence

LETTERS = "S...\n.#.X\n...G\n"
WORDS = "S . . 0.5\n. # . -1\n. . . G\n"
CSV = WORDS.replace(" ", ",")
BLANK_CSV = "S,,,0.5\n,#,,-1\n,,,G\n"
TOML = f'step_reward = -0.5\nmap = """\n{WORDS}"""\n\n[cells]\nG = {{ reward = [-1, 2], ends = true }}\n'

ENCODING_VARIANTS = {
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "CR": lambda text: text.replace("\n", "\r").encode(),
    "BOM": lambda text: text.encode("utf-8-sig"),
    "UTF-16 LE": lambda text: ("\ufeff" + text).encode("utf-16-le"),
    "UTF-16 BE": lambda text: ("\ufeff" + text).encode("utf-16-be"),
    "indented": lambda text: "".join("   " + line for line in text.splitlines(True)).encode(),
    "indented by tab": lambda text: "".join("\t" + line for line in text.splitlines(True)).encode(),
    "trailing blanks": lambda text: text.replace("\n", " \t \n").encode(),
    "blank lines": lambda text: ("\n" + text.replace("\n", "\n\n")).encode(),
    "no last newline": lambda text: text.strip().encode(),
    "lower case": lambda text: text.lower().encode().replace(b"g", b"G" if "=" in text else b"g"),
    "minus sign": lambda text: text.replace("-", "−").encode(),
    "en dash": lambda text: text.replace("-", "–").encode(),
    "ellipsis": lambda text: text.replace("...", "…").encode(),
    "no-break space": lambda text: text.replace(" ", "\xa0").encode(),
    "Markdown fence": lambda text: f"```text\n{text}```\n".encode(),
}


@pytest.mark.parametrize("habit", ENCODING_VARIANTS)
@pytest.mark.parametrize("text", [LETTERS, WORDS, CSV, BLANK_CSV, TOML], ids=range(5))
def test_file_encodings_and_line_endings(text, habit):
    assert read_world(ENCODING_VARIANTS[habit](text)) == parse_world(text)


@pytest.mark.parametrize(
    "text",
    [
        WORDS,
        CSV,
        BLANK_CSV,
        WORDS.replace("0.5", "0,5"),
        CSV.replace(",", ", "),
        CSV.replace("0.5", '"0,5"'),
        CSV.replace("\n", ",\n") + ",,,,\n",
        ",,,,\n" + "".join("," + line for line in CSV.splitlines(True)),
        "sep=;\n" + CSV.replace(",", ";"),
        BLANK_CSV.replace(",", ";").replace("0.5", "0,5"),
        BLANK_CSV.replace(",", "\t").replace("0.5", "0,5"),
        '"S","","","+0.50"\n"","#","","-1"\n"","","","G"',
        "My maze,,,\n" + BLANK_CSV,
        '"Maze, week 3",,,\nExported on Monday,,,\n,,,\n' + CSV,
        "Übung 3;;;\n" + BLANK_CSV.replace(",", ";"),
        "4 x 3 world\n\n" + WORDS,
        "# A small maze\n" + WORDS,
        f'map = """\n{BLANK_CSV}"""',
        'map = ["S . . 0.5", ". # . -1", ". . . G"]',
    ],
)
def test_one_map_written_many_ways(text):
    assert parse_world(text) == World((("S", ".", ".", "0.5"), (".", "#", ".", "-1"), (".", ".", ".", "G")))


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("S\t\t\n\t\t\n\t\tG\n", "S../.../..G"),
        ("S\n\n\t#\tG\n", "S../.../.#G"),
        (",,\nS,G,\n,,\n", ".../SG./..."),
        ("S,.,\n,,\n.,.,G", "S../.../..G"),
        ("\tS\n\tG", "S/G"),
        ("Maze\nS..G", "S..G"),
        ("SFFH\nFFFG", "S..H/...G"),
    ],
)
def test_empty_cells_are_floor_and_indentation_is_not(text, rows):
    assert parse_world(text).map == tuple(map(tuple, rows.split("/")))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (" \n", "empty"),
        ("S..\n.?G", "'\\?' at row 2, column 2"),
        ("S..Q\n...G", "'Q' at row 1, column 4"),
        ("SABCG\n.....", "'A' at row 1, column 2"),
        ("S lava G\n. . .", "'lava' at row 1, column 2"),
        ("Start,,\n,,G", "'Start' at row 1, column 1"),
        ("A,B,C\nS,,G", "'A' at row 1, column 1"),
        (",0,1\n0,S,.\n1,.,G", "headings"),
        ("Maze,,\n,,\nS,,G", "empty row 2"),
        ("S..\n....\n..G", "row 2, column 4"),
        ("S,,\n,,0,5\n,,G", "row 2, column 4"),
        ("S.-1", "column 3.*spaces"),
        ("S.. \n. .G", "spaces between all the cells"),
        ("S;1,000", "column 2 is ambiguous"),
        ("S;1.000", "column 2 is ambiguous"),
        ("S . inf", "column 3. A reward must be"),
        ("S . 1e10", "column 3. A reward must be"),
        ('gama = 1\nmap = "SG"', "Did you mean 'gamma'"),
        ('Step-Reward = 1\nmap = "SG"', "Did you mean 'step_reward'"),
        ('map = "SC"\n[cells]\nC = { rewrad = 1 }', "in cell 'C'. Did you mean 'reward'"),
        ('map = "SG"\n[cells]\ngamma = 1', "Move gamma above"),
        ("gamma = 1", "no map"),
        ('map = "SG"\ngamma = nan', "gamma must be"),
        ('map = "SG"\ngamma = 0,9', "line 2, column 10.*with a point"),
        ("map = “SG”", "straight quotes"),
        ('map = "SG"\npay = leave', "in quotes"),
        ("gamma = 1\nS..G", "line 2.*the map goes between"),
        ("PK\x03\x04\0", "CSV UTF-8"),
    ],
)
def test_an_error_names_the_cause(text, message):
    with pytest.raises(WorldError, match=message):
        parse_world(text)


def test_bytes_that_are_not_utf8_are_refused_not_garbled():
    with pytest.raises(WorldError, match="UTF-8"):
        read_world('name = "Café"\nmap = "SG"'.encode("cp1252"))


def test_text_in_quotes_keeps_its_typography():
    assert parse_world('name = "−1 – 2…" # it\'s\nstep_reward = −1\nmap = "SG"').name == "−1 – 2…"


def test_limits_are_inclusive():
    assert parse_world(("." * 100 + "\n") * 100).shape == (100, 100)
    assert read_world(b"SG".ljust(MAX_BYTES)).shape == (1, 2)
    with pytest.raises(WorldError, match="10,000 cells"):
        parse_world("." * 10_001)
    with pytest.raises(WorldError, match="1 MB"):
        parse_world("é" * (MAX_BYTES // 2 + 1))


@pytest.mark.parametrize("start", ["", "a = 1\n", "map = ", "Title\n", "S,"])
@pytest.mark.parametrize(
    "unit", [".", "a.", '"a".', "[", "1", '"""', "'", "\\", ",", ".\n", "a ", "\t", "```\n", "## ", "[1,"]
)
def test_a_large_invalid_file_is_refused(start, unit):
    """Each would take minutes in a reader that is quadratic."""
    with pytest.raises(WorldError) as error:
        parse_world(start + unit * (200_000 // len(unit)) + "?")
    assert len(str(error.value)) < 400


FRAGMENTS = [
    *"S.#GXg1-−,;\t \n\"'=[]{}\\\x1b",
    "map = ",
    '"""',
    "[cells]\n",
    "wind",
    "jump",
    "Title",
    "nan",
    "1e9",
]


@settings(deterministic, max_examples=1000)
@given(
    st.text() | st.lists(st.sampled_from(FRAGMENTS)).map("".join), st.integers(0, len(TOML)), st.booleans()
)
@pytest.mark.slow
def test_any_text_gives_a_world_or_a_printable_error(text, at, inside):
    try:
        world = parse_world(TOML[:at] + text + TOML[at + 1 :] if inside else text)
    except WorldError as error:
        assert str(error).isprintable()
    else:
        assert parse_world(write_world(world)) == world


@deterministic
@given(st.binary())
def test_any_bytes_give_a_world_or_an_error(data):
    with suppress(WorldError):
        assert isinstance(read_world(data), World)


unusual_keys = st.text("\"'\\,;=#[]`−…-.01eFfsé🙂", min_size=1, max_size=3).filter(
    lambda key: key not in ("#", ".")
)
unusual_texts = st.text() | st.lists(st.sampled_from([*FRAGMENTS, "\r", "\0", "\x7f", "\u2028", "```"])).map(
    "".join
)


@settings(deterministic, max_examples=300)
@given(generate_worlds(3, st.floats(-1e9, 1e9), unusual_keys, unusual_texts))
@pytest.mark.slow
def test_writing_and_reading_back_gives_the_same_world(world):
    text = write_world(world)
    assert read_world(text.encode()) == world
    assert text.replace("\n", "").isprintable()


@pytest.mark.parametrize("name", BUILT_IN)
def test_built_in_worlds_read_back(name):
    assert parse_world(write_world(load_world(name))) == load_world(name)


def test_one_column_of_numbers_reads_back():
    world = World((("10",), ("25",)), pay="leave")
    assert parse_world(write_world(world)) == world


def test_write_world_output_format():
    world = World([["S", "C"], ["-10", "."]], {"C": Cell((-100,), jump="S")}, name="Ledge", gamma=1)
    assert write_world(world) == (
        'name = "Ledge"\ngamma = 1\nmap = """\n  S   C\n-10   .\n"""\n'
        '\n[cells]\nC = { reward = -100, jump = "S" }\n'
    )


@pytest.mark.parametrize(
    ("data", "value"),
    [
        (b"######\n#s   #\n# ## #\n#   g#\n######\n", 0.6561),
        (b'    "SFFH",\n    "HFFF",\n    "FFHG",\n', 0.6561),
        (b"desc = ['SFFH', 'HFFF',\n  'FFHG']", 0.6561),
        (b"grid = np.array([['S', '.', 2]])", 1.8),
        (b"map = [[' ', ' ', 5],\n       ['S', '#', -5]]\n", 4.05),
        (b"_ _ 4\nS # -4\n", 3.24),
        (b"-3\nS\n7\n", 7),
        (b"10\nS\n1\n", 10),
        ("Übung 1;;\r\nS;;1,5\r\n;#;-1\r\n".encode("cp1252"), 1.35),
        (b"Here's the map:\n```\nS..#\n...G\n```\nS is the start and G is the goal.\n", 0.729),
        (b"S . 1 10", 0.9),
        (b"10 S 1", 10),
        (b"1,S,1", 1),
        (b"-1 -1 -1 -1\n-1 S . 10\n-1 -1 -1 -1", 9),
        (b'map = """\nS 0 1\n1 0 G\n"""', 1),
    ],
)
def test_pasted_map_formats(data, value):
    assert solve(read_world(data)).start_value == pytest.approx(value)


NUMBERS_AS_TERRAIN = [
    "S 0 1 0\n1 0 1 0\n0 0 0 G",
    "S010\n1010\n000G",
    "S 0\n1 G",
    "-0.04,-0.04,1\n-0.04,,-1\n-0.04,-0.04,-0.04",
    "-0.04,-0.04,1\n-0.04,,-1\nS,-0.04,-0.04",
]
HEADINGS = ["0,1,2\nS,.,.\n.,.,G", "0,S,.\n1,.,G", "1 2 3\nS . G"]


@pytest.mark.parametrize("text", NUMBERS_AS_TERRAIN + HEADINGS)
def test_numbers_that_are_not_rewards_are_refused_except_in_links(text):
    with pytest.raises(
        WorldError, match="headings" if text in HEADINGS else "ends the episode.*# for a wall"
    ):
        parse_world(text)
    assert parse_world(text, strict=False) == parse_world(f'map = """\n{text}\n"""')


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("2,0,1,0\n0,0,1,0\n1,0,0,3", "ends the episode.*# for a wall"),
        ("[[0, 1, 0], [0, 0, 0]]", "ends the episode.*# for a wall"),
        ("map = [['S', 0, 0], [1, 0, 'G']]", "ends the episode.*# for a wall"),
        ("[['S', None, 1]]", "got None. Walls are '#'"),
        ("slip: 0.2\nS..G", "write slip = 0.2"),
        ("Step reward -1\nS..G", "write step_reward = -1"),
        ("WWWWW\nWS.GW\nWWWWW", "Walls are #"),
        ("#####\n#P G#\n#####", "'P' at row 2, column 2"),
        ("```\nS.G\n```\nor\n```\nSG\n```", "more than one block"),
        ("```\nS.G\n```\ngamma = 1", "outside the ``` marks: 'gamma ='"),
        ('{"format": 1, "world": "cliff", "settings": {}, "changes": [], "step": 0}', "a scene, not a world"),
        ('format = 1\ntitle = "Mine"\n[[scene]]\ntext = "Look"', "a lesson, not a world"),
        pytest.param(
            'map = "SG"\n[cells]\n' + "".join(f"k{n}={{}}\n" for n in range(95_000)),
            "too many keys",
            id="keys",
        ),
        pytest.param('map = "SG"\nwind = [' + "1," * 490_000 + "]", "too many keys", id="wind"),
    ],
)
def test_what_is_not_a_world_is_named(text, message):
    with pytest.raises(WorldError, match=message):
        parse_world(text)


def test_a_fence_inside_a_string_is_text():
    text = 'description = """\n```\nS.\n```\n"""\nmap = "SG"\n'
    assert parse_world(text).description == "```\nS.\n```\n"
    assert strip_code_fence(f"Here it is:\n```toml\n{text}```\nEnjoy").strip() == text.strip()


@pytest.mark.parametrize("make", [parse_world, World])
@pytest.mark.parametrize(
    "rows", [["SF", "HG"], [["S", "F"], ["H", "G"]], np.asarray(["SF", "HG"], dtype="c")]
)
def test_lists_and_gymnasiums_arrays_are_maps(make, rows):
    assert make(rows).map == (("S", "."), ("H", "G"))


def test_a_path_is_not_text():
    with pytest.raises(TypeError, match="load_world takes a path"):
        parse_world(Path("room.txt"))


def test_a_numbered_title_is_no_setting():
    assert parse_world("Map 1\nS.G") == parse_world("S.G")
