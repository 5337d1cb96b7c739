"""A reinforcement learner for the classic game. It never calls the solver or sees a layout."""

from pathlib import Path

from sweep_core.solver import Policy


def load_learned_policy(path: Path | str) -> Policy:
    """Load a trained policy, or raise `InputError` if the file is unreadable or damaged.

    Args:
        path: A policy file that `sweepfarm train` wrote.
    """
    from sweep_farm.learner.policy import LearnedPolicy  # loads Numba, which a trainer can spare
    from sweep_farm.learner.policy_file import read_training

    return LearnedPolicy(read_training(Path(path)).windows)
