"""Training in rounds: Ray workers play from the same weights, and their changes are merged.

A worker keeps nothing between rounds, so Ray can replay a lost one's share anywhere.
Import this inside `ray_session`.
"""

from collections.abc import Callable
from time import monotonic

import ray

from sweep_core.errors import SweepfarmError
from sweep_core.game.geometry import Shape
from sweep_farm.learner.policy_file import Milestone, Training
from sweep_farm.learner.weights import Rollout, Windows, merge
from sweep_farm.waiting import poll_until_done

# Rounds lengthen as training goes on: at first there is much to share, and later little.
SHORTEST_ROUND_S, LONGEST_ROUND_S = 0.02, 1.0
ROUND_SHARE_OF_PAST = 0.1
# Past the first, a milestone covers at least this share of all before it, so history stays short.
MILESTONE_SHARE_OF_PAST = 0.01
GRACE_S = 2.0  # how late a round may run before a stop request abandons it


class RoundAbandoned(Exception):
    """A stop was requested while a round's workers were late."""


class Trainer:
    """Runs rounds that update `training` in place. Without `workers`, each uses every CPU."""

    def __init__(
        self,
        training: Training,
        workers: int | None,
        stopping: Callable[[], bool],
        notify: Callable[[str], None],
    ) -> None:
        self._training, self._workers = training, workers
        self._stopping, self._notify = stopping, notify

    @property
    def workers(self) -> int:
        return self._workers or max(int(ray.cluster_resources().get("CPU", 0)), 1)

    def warm_up(self) -> None:
        """Start the workers and compile their kernels, with no game played."""
        self._rollouts(0, learns=True)

    def train(self, at_most_s: float) -> None:
        """Run one round, and add it to the history."""
        training, started = self._training, monotonic()
        history, past = training.history, training.history[-1]
        length_s = min(max(past.seconds * ROUND_SHARE_OF_PAST, SHORTEST_ROUND_S), LONGEST_ROUND_S)
        rollouts = self._rollouts(min(length_s, at_most_s), learns=True)
        training.windows = merge(training.windows, [rollout.changes for rollout in rollouts])
        if len(history) > 1 and past.games < history[-2].games * (1 + MILESTONE_SHARE_OF_PAST):
            history.pop()
        history.append(
            Milestone(
                past.seconds + monotonic() - started,
                past.games + sum(rollout.games for rollout in rollouts),
                past.greedy_games + sum(rollout.greedy_games for rollout in rollouts),
                past.greedy_wins + sum(rollout.greedy_wins for rollout in rollouts),
                len(training.windows),
            )
        )

    def test(self, seconds: float) -> tuple[int, int]:
        """Return the wins and games of play on fresh layouts, with nothing explored or learned."""
        rollouts = self._rollouts(seconds, learns=False)
        return sum(each.greedy_wins for each in rollouts), sum(each.games for each in rollouts)

    def _rollouts(self, seconds: float, learns: bool) -> list[Rollout]:
        windows, shape = ray.put(self._training.windows), self._training.shape
        tasks = [_run_rollout.remote(windows, shape, seconds, learns) for _ in range(self.workers)]

        def remind(pending: int) -> None:
            cpus = ray.cluster_resources().get("CPU", 0)
            self._notify(f"Waiting for {pending} of {len(tasks)} workers; Ray's CPUs: {cpus:g}")

        for _ in poll_until_done(tasks, seconds + GRACE_S, remind):
            if self._stopping():
                raise RoundAbandoned
        try:
            return ray.get(tasks)
        except ray.exceptions.RayError as error:
            raise SweepfarmError(f"a worker failed: {error}") from None


@ray.remote(num_cpus=1)
def _run_rollout(windows: Windows, shape: Shape, seconds: float, learns: bool) -> Rollout:
    from sweep_farm.learner.rollout import run_rollout  # only workers need Numba in memory

    return run_rollout(windows, shape, seconds, learns)
