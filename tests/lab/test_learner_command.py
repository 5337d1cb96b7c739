import fcntl
import json
import signal
import subprocess
from pathlib import Path

import pytest

from sweep_core.errors import ExitCode, InputError
from sweep_core.game.geometry import EXPERT, Shape
from sweep_farm.classic import load_policy
from sweep_farm.hunter.agents import AgentConfig, play_here
from sweep_farm.learner.policy_file import Milestone, Training, read_training, write_training
from sweep_lab.learner.curve import learning_curve
from sweep_lab.learner.training import train
from tests.hunter_support import hosting
from tests.support import SWEEPFARM, wait_until

BOARD = Shape(6, 6, 4)


def test_training_resumes_saves_as_it_goes_and_survives_ctrl_c():
    path, earlier = Path("my.policy"), Milestone(1.0, 7, 2, 1, 0)
    write_training(path, Training(BOARD, history=[Milestone(), earlier]))
    command = [*SWEEPFARM, "train", "--out", path, "--duration", "1h", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as trainer:
        try:
            wait_until(lambda: read_training(path).history[-1].games > 2000, timeout=200)
        finally:
            trainer.send_signal(signal.SIGINT)
        result = json.loads(trainer.communicate()[0])
    assert (trainer.returncode, result["interrupted"]) == (ExitCode.INTERRUPTED, True)
    training = read_training(path)
    assert training.history[1] == earlier
    assert result["total_games"] == result["games"] + 7 == training.history[-1].games
    assert (result["board"], result["windows"]) == ("6x6/4", len(training.windows))
    assert Path(result["chart"]).read_bytes().startswith(b"\x89PNG")
    assert sorted(file.name for file in Path().iterdir()) == ["my.policy", "my.policy.png"]

    with hosting(BOARD, seed=0) as (port, _):
        *_, stats = play_here(AgentConfig("127.0.0.1", port, load_policy("my.policy"), 200))
    assert stats.wins > 100


def test_a_file_that_is_not_this_training_is_left_alone():
    notes, other = Path("notes.txt"), Path("other.policy")
    notes.write_text("mine")
    write_training(other, Training(BOARD))
    with pytest.raises(InputError, match="not a file from `train`"):
        train(notes, None, 1, None, None)
    with pytest.raises(InputError, match="takes a file"):
        train(Path(), None, 1, None, None)
    with pytest.raises(InputError, match="trained on 6x6/4, not 30x16/99"):
        train(other, EXPERT, 1, None, None)
    with Path(".other.policy.lock").open("w") as lock, pytest.raises(InputError, match="already"):
        fcntl.flock(lock, fcntl.LOCK_EX)
        train(other, None, 1, None, None)
    assert notes.read_text() == "mine"


def test_the_chart_shows_each_stretch_and_not_the_running_total():
    history = [Milestone(), Milestone(1, 100, 20, 2, 50), Milestone(2, 400, 120, 82, 70)]
    above, below = learning_curve(Training(BOARD, history=history)).axes
    assert above.lines[0].get_xydata().tolist() == [[100, 0.1], [400, 0.8]]
    assert below.lines[0].get_xydata().tolist() == [[100, 50], [400, 70]]
    assert not learning_curve(Training(BOARD)).axes[0].lines
