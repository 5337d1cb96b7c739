"""`sweepfarm solve`, and the files it opens."""

import gzip
import json
from pathlib import Path

import pytest
from click.testing import CliRunner

from sweep_core.errors import InputError
from sweep_core.game.geometry import Shape
from sweep_core.game.position import COVERED, Position
from sweep_core.solver import analyse
from sweep_lab.classic import files
from sweep_lab.classic.text import advice, percent
from sweep_lab.cli.solve import command
from tests.support import sweepfarm, sweepfarm_json


def test_a_board_is_drawn_with_its_risks_and_best_move(tmp_path):
    (tmp_path / "[b]old.txt").write_text("\ufeff0 1 # #\r\n0 1 # F\r\n0 1 # #\r\n")
    done = sweepfarm("solve", "[b]old.txt", "--mines", 2, "--picture", "risks.svg")
    assert done.returncode == 0, done.stderr
    assert done.stdout.splitlines()[:6] == [
        "[b]old.txt: 4x3/2, exact risks; proven safe: 2, proven mines: 1",
        "",
        "y\\x    0   1   2   3",
        "  0    .   1 >ok 33%",
        "  1    .   1   *F33%",
        "  2    .   1  ok 33%",
    ]
    assert "Best move: (2, 0), which is safe." in done.stdout
    assert "<svg" in (tmp_path / "risks.svg").read_text()


@pytest.mark.parametrize("name", ["risks.png", "risks.SVG", "risks.pdf"])
def test_a_picture_replaces_an_earlier_one_and_nothing_else(name):
    def solve():
        return CliRunner().invoke(command, ["-", "--picture", name], input="2x2x1\n1#\n##")

    assert [solve().exit_code, solve().exit_code] == [0, 0]
    Path(name).write_bytes(theirs := Path(name).read_bytes().replace(b"Sweepfarm", b"the owner"))
    assert "exists and is no picture of Sweepfarm's" in solve().output
    assert Path(name).read_bytes() == theirs


def test_every_position_gets_a_line_even_after_an_impossible_one(tmp_path):
    rows = [["1#", "1#"], ["2#", "0#"], ["1#"]]
    lines = "\n".join(json.dumps({"mines": 1, "rows": each}) for each in rows)
    (tmp_path / "three.jsonl.gz").write_bytes(gzip.compress(lines.encode()))
    done = sweepfarm("solve", "three.jsonl.gz", "--json", "--solver", "CPSAT")
    guess, impossible, finished = map(json.loads, done.stdout.splitlines())
    assert (guess["p"], guess["best"][0], guess["risk"]) == ([[0, 0.5], [0, 0.5]], 1, 0.5)
    assert impossible["conflict"] == [[0, 0], [0, 1]]
    assert (finished["best"], finished["mines"]) == (None, [[1, 0]])
    assert done.returncode == 2
    assert "position 2: impossible position: no layout fits the 2 at (0, 0) and" in done.stderr


def test_flags_count_when_they_are_trusted(tmp_path):
    (tmp_path / "flag.mine").write_text("2x2x1\n1F\nHH\n")
    assert sweepfarm_json("solve", "flag.mine", "--trust-flags")["p"] == [[0, 1], [0, 0]]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("wide.txt", "2x1x1\n1#".encode("utf-16"), "not UTF-8"),
        ("plain.gz", b"2x1x1\n1#", "Not a gzipped file"),
        ("cut.gz", gzip.compress(b"2x1x1\n1#", mtime=0)[:-9], "ended before"),
        ("bomb.gz", gzip.compress(bytes(2**21), mtime=0), "over the limit of 1 MB"),
        ("board.MBF", bytes([9, 9, 0, 0]), "bench --layout"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_cannot_be_read_is_named(name, content, cause, monkeypatch):
    monkeypatch.setattr(files, "MAX_MEGABYTES", 1)
    Path(name).write_bytes(content)
    with pytest.raises(InputError, match=f"^{name}: .*{cause}"):
        files.read_positions(Path(name), None)


def test_a_risk_is_never_rounded_to_a_certainty():
    assert [percent(p) for p in (1e-9, 0.005001, 0.5, 0.9999)] == ["<1%", "1%", "50%", "99%"]


def test_a_guess_that_could_be_safe_is_never_called_certain():
    position = Position(Shape(100, 100, 9999), bytes([COVERED]) * 10_000)
    assert advice(position, analyse(position), 0).endswith("a risk of over 99.9%.")
