"""A strategy given as a class, sent between real processes."""

import os
import pickle
import shutil
import subprocess
import sys
from pathlib import Path
from threading import Lock

import cloudpickle
import pytest

from sweep_core.errors import InputError
from sweep_core.settings import Settings
from sweep_farm.simulator.forecast import Question, forecast
from sweep_farm.simulator.hardware import FREE
from sweep_farm.strategy import Strategy, hit
from sweep_farm.tuning import UserClass, check_strategy, choose_strategy

SEND = """
import pickle, sys
from sweep_farm.tuning import UserClass
sys.stdout.buffer.write(pickle.dumps(UserClass.of(Mine)))
"""
PLAY = """
import pickle, sys, traceback
try:
    print(pickle.load(sys.stdin.buffer).load(None)(None).play((), 0))
except Exception:
    traceback.print_exc(file=sys.stdout)
"""
MINE = """
import dataclasses, enum, functools, typing
import numpy as np
from sweep_farm.strategy import Strategy

T = typing.TypeVar("T")
NAMES = {"a", "bb", "ccc", "dddd"}
OFFSETS = np.array([1, 2])

class Side(enum.Enum):
    LEFT = 10

@dataclasses.dataclass
class Move(typing.Generic[T]):
    cell: int

@functools.cache
def triangle(n):
    return n and n + triangle(n - 1)

class Mine(Strategy):
    bonus = 100

    def play(self, replies, elapsed_s, scale=1):
        cell = triangle(len(NAMES)) + int(np.sum(OFFSETS)) + Side.LEFT.value + self.bonus
        return Move(cell * scale * ("x" in {"x", "y", "z"})).cell
"""
CELL = 0


class Corner(Strategy):
    def play(self, replies, elapsed_s):
        return [] if replies else [hit(CELL)]


def python(*arguments, **options):
    done = subprocess.run([sys.executable, *arguments], capture_output=True, **options)
    assert done.returncode == 0, done.stderr.decode()
    return done.stdout


def sent(script, files=None, folder="own", hash_seed=0):
    """What `script` makes of its class `Mine`. Its files are gone afterwards."""
    for name, text in {"main.py": script + SEND, **(files or {})}.items():
        Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
        Path(folder, name).write_text(text)
    pickled = python(f"{folder}/main.py", env=os.environ | {"PYTHONHASHSEED": str(hash_seed)})
    shutil.rmtree(folder)
    return pickle.loads(pickled)


def played_elsewhere(user_class):
    return python("-c", PLAY, input=pickle.dumps(user_class)).decode().strip()


def test_a_scripts_class_plays_in_another_process_with_its_globals_and_helpers():
    assert played_elsewhere(sent(MINE)) == "123"


def test_a_class_from_a_module_takes_the_users_other_modules_along():
    files = {
        "bots/__init__.py": "",
        "bots/mine.py": (
            "import helpers, spaces.far\nfrom sweep_farm.strategy import Strategy\n"
            "class Mine(Strategy):\n"
            "    def play(self, *_): return helpers.double(spaces.far.CELL)"
        ),
        "helpers.py": "import circle\ndef double(n): return circle.TWO * n",
        "circle.py": "import helpers\nTWO = 2",
        "spaces/far.py": "CELL = 21",
    }
    Path("elsewhere").mkdir()
    os.chdir("elsewhere")
    first, again = (sent("from bots.mine import Mine", files, f"../{each}") for each in "ab")
    assert played_elsewhere(first) == "42"
    assert first == again != sent("from bots.mine import Mine", files | {"circle.py": "TWO = 3"})


def test_a_traceback_in_another_process_shows_the_users_lines():
    script = MINE.replace("return Move(", "helpers.fail()  # my call\n        return Move(")
    helpers = {"helpers.py": "def fail():\n    1 / 0  # my mistake"}
    traceback = played_elsewhere(sent("import helpers" + script, helpers))
    assert "# my call" in traceback
    assert "# my mistake" in traceback


def test_a_notebook_cells_class_keeps_its_lines_and_its_digest_across_restarts():
    cell = MINE.replace("return Move(", "1 / 0  # my mistake\n        return Move(")
    shell = "from IPython import InteractiveShell\nrun = InteractiveShell.instance().run_cell\n"
    env = os.environ | {"IPYTHONDIR": str(Path.cwd())}
    first, again = (
        pickle.loads(python("-c", f"{shell}{before}run({cell!r}, True)\nrun({SEND!r})", env=env))
        for before in ("", "run('unused = 1', True)\n")
    )
    assert "# my mistake" in played_elsewhere(first)
    assert first.digest == again.digest


def test_the_digest_ignores_the_process_the_folder_and_the_lines():
    used = "Mine(None).play((), 0); Mine.__annotations__; import copy; copy.copy(Move(1))\n"
    assert sent(MINE) == sent("# moved down\n" + MINE + used, folder="other", hash_seed=1)


def test_the_digest_follows_the_code_and_the_values_that_it_uses():
    changes = [
        ("", ""),
        ('"dddd"', '"eeee"'),
        ("[1, 2]", "[1, 3]"),
        ("LEFT = 10", "LEFT = 11"),
        ("n + triangle", "n * triangle"),
        ("bonus = 100", "bonus = 101"),
        ("scale=1", "scale=2"),
        ('"z"', '"w"'),
    ]
    assert len({sent(MINE.replace(*change)).digest for change in changes}) == len(changes)


def test_loading_leaves_the_users_class_and_cloudpickle_as_they_were(monkeypatch):
    before = UserClass.of(Corner)
    copy = before.load(Settings())
    monkeypatch.setitem(globals(), "CELL", 5)
    assert (copy(None).play((), 0), Corner(None).play((), 0)) == ([hit(0)], [hit(5)])
    assert len({before, UserClass.of(Corner), UserClass.of(Corner)}) == 2
    assert not cloudpickle.list_registry_pickle_by_value()


def test_a_class_is_chosen_and_forecast_by_its_name():
    class Fast(Corner):
        """Named as a built-in is."""

    spec = UserClass.of(Fast)
    check_strategy(spec, "cpsat")
    choice = choose_strategy(spec, Settings(), workers=1, shards=1, boards=3)
    assert pickle.loads(pickle.dumps(choice)) == choice
    assert (str(spec), choice.name, choice.boards) == ("Fast", "Fast", 3)
    answer = forecast(Settings(), Question(spec), FREE, effort_s=0.01)
    assert (answer["strategy"], answer["tracebacks"]) == ("Fast", [])
    with pytest.raises(InputError, match="not a solver"):
        check_strategy(spec, "z3")


class Awaits(Strategy):
    async def play(self, replies, elapsed_s): ...


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (Corner(None), "the class Corner, not an instance"),
        (dict, "dict is not a subclass of sweep_farm.strategy.Strategy"),
        (3, "3 is not a subclass"),
        (Strategy, "Strategy needs a play"),
        (Awaits, "Awaits.play must not be async"),
        (type("Locks", (Corner,), {"lock": Lock()}), r"Locks uses .* '_thread\.lock'"),
    ],
)
def test_what_cannot_play_is_refused_with_the_cause(given, message):
    with pytest.raises(InputError, match=message):
        UserClass.of(given)
    assert not cloudpickle.list_registry_pickle_by_value()


def test_a_package_that_is_missing_where_the_class_is_loaded_is_named():
    script = "import sys; sys.path.append('own/site-packages'); import rare" + MINE
    script = script.replace("bonus = 100", "bonus = rare.bonus")
    user_class = sent(script, {"site-packages/rare.py": "def bonus(): ..."})
    with pytest.raises(InputError, match=r"Mine does not load: .* No module named 'rare'"):
        user_class.load(Settings())
