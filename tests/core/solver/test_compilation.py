"""Kernels are compiled once, by `warm_up`, and kept where this user can write."""

import os
import subprocess
import sys

import pytest

from sweep_core.solver import warm_up
from sweep_core.solver.kernels.compiler import cache_folder

PLAY_AFTER_WARMING_UP = """
import sys
import sweep_core.solver.propagation
from sweep_core.solver import POLICY_NAMES, Decision, Policy
assert not {"numba", "ortools"} & sys.modules.keys()

from numba.core.dispatcher import Dispatcher
from sweep_core.game.geometry import EXPERT
from sweep_core.solver import policy_named, warm_up
from sweep_farm.classic.games import Dealer, play_batch

def loaded():
    modules = [module for name, module in sys.modules.items() if ".solver.kernels." in name]
    kernels = [each for m in modules for each in vars(m).values() if isinstance(each, Dispatcher)]
    assert not any(each.stats.cache_misses for each in kernels)
    return sum(len(each.signatures) for each in kernels)

warm_up()
before = loaded()
play_batch(Dealer(EXPERT), list(map(policy_named, POLICY_NAMES)), range(60))
assert loaded() == before > 0
"""


def test_a_second_process_compiles_nothing_and_warming_up_loads_all_that_play_needs():
    warm_up()
    done = subprocess.run([sys.executable, "-c", PLAY_AFTER_WARMING_UP], capture_output=True)
    assert (done.returncode, done.stderr.decode()) == (0, "")


def test_the_first_compilation_is_announced(tmp_path):
    script = "from sweep_core.solver.kernels.sweep import mask_for; print(mask_for(9))"
    env = {**os.environ, "NUMBA_CACHE_DIR": str(tmp_path)}
    done = subprocess.run([sys.executable, "-c", script], env=env, capture_output=True, text=True)
    assert done.stdout == "15\n"
    assert done.stderr.count("Compiling with Numba") == 1
    assert list(tmp_path.glob("sweepfarm/kernels-*/**/*mask_for*.nbc"))


@pytest.fixture
def homeless(tmp_path, monkeypatch):
    """No cache folder can be made at home, and temporary files go to `tmp_path`."""
    (tmp_path / "file").touch()
    monkeypatch.delenv("NUMBA_CACHE_DIR", raising=False)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "file" / "cache"))
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))


@pytest.mark.usefixtures("homeless")
def test_without_a_home_the_cache_is_a_private_temporary_folder(tmp_path):
    folder = cache_folder.__wrapped__()
    assert folder.parent == tmp_path / f"sweepfarm-{os.getuid()}"
    assert folder.parent.stat().st_mode & 0o077 == 0


@pytest.mark.usefixtures("homeless")
def test_with_nowhere_to_write_nothing_is_cached(tmp_path):
    (tmp_path / f"sweepfarm-{os.getuid()}").touch()
    assert cache_folder.__wrapped__() is None
