import pickle
from pathlib import Path

import pytest

from sweep_core.errors import InputError
from sweep_core.settings import Settings
from sweep_farm.simulator.forecast import Question, forecast
from sweep_farm.simulator.hardware import FREE, Cluster
from sweep_farm.simulator.sample import Sampler
from sweep_farm.strategies import check_strategy, pick_strategy

EXAMPLE = Path(__file__).parents[2] / "examples" / "cautious.py"
HEADER = "from sweep_farm.strategy import *\nclass Mine(Strategy):\n"
IDLE = HEADER + "    def play(self, replies, elapsed_s):\n        return []\n"
RAISES = HEADER + (
    "    def play(self, replies, elapsed_s):\n"
    "        return [flag(0)] if not replies else 1 / 0  # the user's own line\n"
)


def test_the_example_scores_more_a_board_than_flagging_everything():
    answer = forecast(Settings(), Question(f"{EXAMPLE}:Cautious"), FREE, precision=0.05)
    assert answer["points_per_board"] > 100
    assert not answer["tracebacks"]


def test_a_strategy_travels_without_its_file_and_its_traceback_shows_its_lines():
    Path("mine.py").write_text(RAISES)
    sent = pickle.dumps(pick_strategy("mine.py:Mine", Settings(), workers=1, shards=1, boards=1))
    Path("mine.py").unlink()

    outcome = Sampler(pickle.loads(sent).load(Settings()), Settings(), Cluster(1), FREE).play(3)

    [(traceback, boards)] = outcome.failures.items()
    assert "the user's own line" in traceback
    assert "ZeroDivisionError" in traceback
    assert boards == 3
    assert outcome.requests_per_board == 3  # dealt, flagged, and still checked in


@pytest.mark.parametrize("spec", ["my file.py:Mine", " my file.py : Mine ", "my file.py"])
def test_a_file_is_read_as_people_save_and_name_it(spec):
    Path("my file.py").write_bytes(b"\xef\xbb\xbf" + IDLE.replace("\n", "\r\n").encode())
    check_strategy(spec)


@pytest.mark.parametrize(
    ("source", "spec", "message"),
    [
        (IDLE, "absent.py:Mine", "cannot read the strategy absent.py"),
        (IDLE, "./:Mine", "cannot read the strategy"),
        (IDLE, "mine.py:Other", "no Strategy subclass called Other; it defines Mine"),
        ("x = 1", "mine.py", "it defines none"),
        (HEADER + "    pass", "mine.py:Mine", "needs a play"),
        ("def broken(:", "mine.py:Mine", "SyntaxError"),
        ("\nimport absent_module", "mine.py:Mine", "line 2 does not load: ModuleNotFoundError"),
        ("raise SystemExit(3)", "mine.py:Mine", "SystemExit"),
        ("x = '\udcff'", "mine.py:Mine", "not Python source"),
    ],
)
def test_a_file_that_cannot_play_is_refused_with_the_cause(source, spec, message):
    Path("mine.py").write_text(source, errors="surrogateescape")
    with pytest.raises(InputError, match=message):
        check_strategy(spec)


@pytest.mark.parametrize(
    ("order", "message"),
    [
        ("hit(81)", "not on a 9x9/10 board"),
        ("Wake(float('inf'))", "needs a number of seconds"),
        ("'flag'", "not a request"),
        ("Think(lambda: 1 / 0)", "ZeroDivisionError"),
    ],
)
def test_an_order_that_cannot_be_carried_out_is_reported(order, message):
    Path("mine.py").write_text(IDLE.replace("[]", f"[{order}]"))
    [traceback] = forecast(Settings(), Question("mine.py"), FREE, effort_s=0.01)["tracebacks"]
    assert message in traceback
