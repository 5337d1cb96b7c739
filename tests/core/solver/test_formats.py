"""Positions and layouts, as programs save them and as people type them."""

import json
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sweep_core.errors import InputError
from sweep_core.game.geometry import Shape
from sweep_core.solver.formats import parse_layout, parse_position, parse_positions
from tests.core.solver.brute_force import small_position

ROWS = ["01#", "01F"]
RECORD = {"width": 3, "height": 2, "mines": 1, "rows": ROWS}


@pytest.mark.parametrize(
    "text",
    [
        "3x2x1\n01H\n01F\n",
        "3x2x1\r\n01?\r\n01F\r\nMSG:saved by another program\r\n",
        "\n 3 X 2 / 1 \n\n 01h \n\n01f",
        "3x2x1\r01M\r01F",
        "3x2x1\n01h\n01M\nGame created by Minesweeper Explorer vsn 1.04\n",
        "3x2x1\r\n01m\r\n01M\r\nGame created by Minesweeper Coach\r\nSeed = 42\r\n12345\r\n",
        "Mines: 1\n0 1 #\n0 1 F",
        "0\t1\tx\n0\t1\tF\n1 mine",
        "3x2x1,,\n0,1,-\n,,\n0, 1, F,",
        "mines = 1\n| . | 1 | # |\n| . | 1 | F |",
        "mines 1\n01.\n01F",
        '"mines: 1","",""\n"0","1","#"\n"0","1","F"',
        "```text\n3x2x1\n01#\n01F\n```",
        json.dumps(RECORD),
        json.dumps([RECORD]),
        "\n" + json.dumps({**RECORD, "p": [], "note": "other keys are ignored"}, indent=2),
        '{"Rows": ["01#", "01f"], "MINES": "1"}\r\n\r\n',
    ],
)
def test_every_spelling_is_the_same_position(text):
    (position,) = parse_positions(text)
    assert (position.shape, position.rows()) == (Shape(3, 2, 1), ROWS)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no rows"),
        ("[]", "Expected `object`"),
        ("01#\n01#", "number of mines is missing"),
        ("3x2x1\n01#\n\n01", "line 4 has 2 cells, but the board is 3 wide"),
        ("3x2x1\n01#", "1 rows, but the board is 2 high"),
        ("3x2x1\n01#\n01#\nA remark\n01#", "3 rows, but the board is 2 high"),
        ("3x2x1\n01#\nGame created by", "line 3: 'G' is not a cell"),
        ("3x2x1\n01#\n01#\n2x1x1\n1#", "line 4 has 5 cells"),
        ("3x2x7\n01#\n01#", "0 to 6 mines"),
        ("3x2x1\n01#\n09#", "line 3: '9' is not a cell"),
        ("mines 1\n1 1#\n1 1#", "line 2: separate all of its cells or none"),
        ("mines 1\n1,,#\n1,,#", "write a blank one as 0"),
        ("mines 1\n01#\n.1#", "could be a zero or a covered cell"),
        ("mines 1\n" + "#" * 256, "1 to 255 cells"),
        pytest.param("mines 1\n" + "#\n" * 999, "line 257 is past the 255 rows", id="tall"),
        pytest.param(json.dumps({"rows": ["#"] * 999}), "row 255 is past", id="tall JSON"),
        pytest.param("# " * 9999, "line 1 is too long", id="wide"),
        (json.dumps(RECORD) + "\n\n{oops}", "line 3 is not JSON"),
        (json.dumps(RECORD) + '\n{"mines": 1}', "line 2: .* `rows`"),
        (json.dumps({**RECORD, "mines": 1.5}), "line 1: .*mines"),
        (json.dumps({**RECORD, "width": 4}), "line 1: row 0 has 3 cells"),
        pytest.param('{"a":' * 100_000, "line 1: .*recursion", id="deep nesting"),
    ],
)
def test_a_refusal_names_its_cause(text, cause):
    with pytest.raises(InputError, match=cause):
        parse_positions(text)


def test_a_total_given_apart_fills_a_gap_but_never_overrules_the_file():
    assert parse_position("1#", mines=1).shape == Shape(2, 1, 1)
    with pytest.raises(InputError, match="has 1 mines, not the 2"):
        parse_position("2x1x1\n1#", mines=2)


def test_written_positions_read_back():
    positions = [small_position(seed) for seed in range(100)]
    lines = [json.dumps({"mines": each.shape.mines, "rows": each.rows()}) for each in positions]
    assert parse_positions("\n".join(lines)) == positions
    for each in positions:
        assert parse_position("\n".join([str(each.shape), *each.rows()])) == each


_PIECES = ["2x2x1", "mines", "\n", "1#", "0", ".", " ", ",", "|", "9" * 5000, "\u0663", "\u00df"]
_JSON_PIECES = ['{"rows":', '["1#"]', '[""]', "[]", ',"mines":', "1", "-1", "1e999", "null", "}"]


@given(
    st.lists(st.sampled_from(_PIECES), max_size=10).map("".join)
    | st.lists(st.sampled_from(_JSON_PIECES), max_size=6).map(
        lambda rest: '{"rows":' + "".join(rest)
    )
    | st.text(max_size=30)
)
def test_any_text_is_a_whole_position_or_is_refused(text):
    with suppress(InputError):
        assert all(len(each.cells) == each.shape.cells for each in parse_positions(text, 1))


def test_a_layout_is_read_as_columns_and_rows():
    layout = parse_layout(bytes.fromhex("09 05 00 02 08 01 00 00"))
    assert (layout.shape, layout.mines) == (Shape(9, 5, 2), [0, 17])


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ("09 09 00", "at least 4 bytes"),
        ("09 09 00 02 00 00", "has 8 bytes, not 6"),
        ("09 05 00 01 00 05", r"\(0, 5\) is off"),
        ("09 09 00 02 01 01 01 01", "1 distinct mines"),
        ("00 09 00 00", "1 to 255"),
    ],
)
def test_a_broken_layout_is_refused(data, cause):
    with pytest.raises(InputError, match=cause):
        parse_layout(bytes.fromhex(data))


@given(st.lists(st.integers(0, 3), max_size=10).map(bytes))
def test_any_bytes_are_a_layout_or_are_refused(data):
    with suppress(InputError):
        assert len(parse_layout(data).mines) == data[3]
