import pickle
import shutil
from pathlib import Path
from random import Random

import pytest

from sweep_core.errors import InputError
from sweep_core.settings import Settings
from sweep_farm.runner import StrategyRunner
from sweep_farm.simulator.forecast import Question, forecast
from sweep_farm.simulator.hardware import FREE, Cluster
from sweep_farm.simulator.sample import Sampler
from sweep_farm.strategies.user_file import UserFile
from sweep_farm.strategy import Ledger, Reply, Table, Wake, hit
from sweep_farm.tuning import check_strategy, choose_strategy

EXAMPLE = Path(__file__).parents[3] / "examples" / "cautious.py"
HEADER = "from sweep_farm.strategy import *\nclass Mine(Strategy):\n"
IDLE = HEADER + "    def play(self, replies, elapsed_s):\n        return []\n"
RAISES = HEADER + (
    "    def play(self, replies, elapsed_s):\n"
    "        return [flag(0)] if not replies else 1 / 0  # the user's own line\n"
)


def test_the_example_outscores_flagging_everything():
    answer, blind = (
        forecast(Settings(), Question(each), FREE, precision=0.02)
        for each in (f"{EXAMPLE}:Cautious", "blind")
    )
    assert answer["points_per_second"] > blind["points_per_second"]
    assert not answer["tracebacks"]


def test_a_strategy_travels_without_its_file_and_its_traceback_shows_its_lines():
    Path("mine.py").write_text(RAISES)
    sent = pickle.dumps(choose_strategy("mine.py:Mine", Settings(), workers=1, shards=1, boards=1))
    Path("mine.py").unlink()

    stats = Sampler(pickle.loads(sent).load(Settings()), Settings(), Cluster(1), FREE).play(3)

    [(traceback, boards)] = stats.failures.items()
    assert "the user's own line" in traceback
    assert "ZeroDivisionError" in traceback
    assert boards == 3
    assert stats.requests_per_board == 3  # dealt, flagged, and still checked in


@pytest.mark.parametrize("spec", ["my file.py::Mine", " my file.py : Mine ", "my file.py"])
def test_a_file_is_read_as_people_save_and_name_it(spec):
    Path("my file.py").write_bytes(b"\xef\xbb\xbf" + IDLE.replace("\n", "\r\n").encode())
    check_strategy(spec)


@pytest.mark.parametrize(
    ("source", "spec", "message"),
    [
        (IDLE, "absent.py:Mine", "cannot read absent.py: No such file"),
        (IDLE, "~mine.py", "cannot read ~mine.py: No such file"),
        (IDLE, "./:Mine", "cannot read .: Is a directory"),
        (IDLE, "mine.py:Other", "Strategy called Other; it defines Mine"),
        ("class Mine: ...", "mine.py", "no subclass of sweep_farm.strategy.Strategy$"),
        (IDLE + "class Two(Mine): ...", "mine.py", "defines Mine, Two; add one, as in :Mine"),
        (IDLE.replace("def ", "async def "), "mine.py", "must not be async"),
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
        ("hit(80 / 2)", "the integer y * width + x, not 40.0"),
        ("hit((1, 2))", "the integer y * width + x, not (1, 2)"),
        ("Request('hit', 0)", "not the Endpoint of a move"),
        ("Wake(float('inf'))", "needs a number of seconds"),
        ("Wake('1')", "needs a number of seconds"),
        ("Check", "or Check()"),
        ("'flag'", "not a request"),
        ("Think(lambda: 1 / 0)", "ZeroDivisionError"),
    ],
)
def test_an_order_that_cannot_be_carried_out_is_reported(order, message):
    Path("mine.py").write_text(IDLE.replace("return []", f"yield {order}"))
    [traceback] = forecast(Settings(), Question("mine.py"), FREE, effort_s=0.01)["tracebacks"]
    assert message in traceback
    assert f"yield {order}" in traceback


def runner_of(spec):
    settings = Settings()
    factory = choose_strategy(spec, settings, workers=1, shards=1, boards=1).load(settings)
    return StrategyRunner(factory, Table(settings.shape, settings.latency, Random(0), Ledger()))


@pytest.mark.parametrize("orders", ["hit(3)", "{hit(3)}", "map(hit, numpy.array([3]))"])
def test_orders_may_come_alone_or_in_any_iterable(orders):
    Path("mine.py").write_text("import numpy\n" + IDLE.replace("[]", orders))
    [(endpoint, cell)] = runner_of("mine.py").step((), 0)
    assert (endpoint, cell, type(cell)) == ("hit", 3, int)


def test_a_timer_that_fires_early_never_shows_an_early_time():
    Path("mine.py").write_text(IDLE.replace("[]", "Wake(0.5) if elapsed_s < 0.5 else hit(3)"))
    runner = runner_of("mine.py")
    assert runner.step((), 0) == [Wake(0.5)]
    assert runner.step((), 0.499, wakeups=1) == [hit(3)]
    assert runner.step([Reply(*hit(3), 0)], 0.4995) == [hit(3)]


def test_files_beside_a_strategy_travel_with_it_and_are_its_own():
    files = {
        "mine.py": IDLE.replace("return []", "from helpers import first; return hit(first.cell)"),
        "helpers.py": (
            "from __future__ import annotations\nimport dataclasses, spot\n"
            "@dataclasses.dataclass\nclass Move:\n    cell: int\nfirst = Move(spot.CELL)"
        ),
        "dataclasses.py": "raise SystemExit('the standard library comes first')",
    }
    sent = []
    for cell in 1, 2:
        Path("own").mkdir()
        for name, text in {**files, "spot.py": f"import helpers\nCELL = {cell}"}.items():
            Path("own", name).write_text(text)
        sent.append(pickle.dumps(UserFile.read("own/mine.py")))
        shutil.rmtree("own")
    arrived = list(map(pickle.loads, sent))
    assert [each.find_class()(None).play((), 0) for each in arrived] == [hit(1), hit(2)]
    assert arrived[0].source != arrived[1].source


def test_a_fault_in_a_file_beside_the_strategy_names_that_file():
    Path("mine.py").write_text("import helpers\n" + IDLE)
    Path("helpers.py").write_text("\n\n1 / 0")
    with pytest.raises(InputError, match=r"helpers\.py, line 3 does not load: ZeroDivisionError"):
        check_strategy("mine.py")
