"""Training in rounds: Ray workers practise from the same windows, and their lessons are merged.

A worker keeps nothing between rounds, so Ray can replay a lost one's share anywhere.
Import this inside `ray_session`.
"""

from collections.abc import Callable
from time import monotonic

import ray

from sweep_core.errors import SweepfarmError
from sweep_core.game.geometry import Shape
from sweep_farm.learner.memory import Lesson, Windows, merge
from sweep_farm.learner.policy_file import Milestone, Training

# Rounds lengthen as training goes on: at first there is much to share, and later little.
SHORTEST_ROUND_S, LONGEST_ROUND_S = 0.02, 1.0
ROUND_SHARE_OF_PAST = 0.1
# Past the first, a milestone covers at least this share of all before it, so history stays short.
MILESTONE_SHARE_OF_PAST = 0.01
GRACE_S = 2.0  # how late a round may run before a wish to stop abandons it
REMIND_EVERY_S = 15


class Abandoned(Exception):
    """The caller would not wait for the workers."""


class Trainer:
    """Updates `training` in place. Without `workers`, each round uses every CPU of Ray's."""

    def __init__(
        self,
        training: Training,
        workers: int | None,
        give_up: Callable[[], bool],
        say: Callable[[str], None],
    ) -> None:
        self._training, self._workers, self._give_up, self._say = training, workers, give_up, say

    @property
    def workers(self) -> int:
        return self._workers or max(int(ray.cluster_resources().get("CPU", 0)), 1)

    def warm_up(self) -> None:
        """Start the workers and compile their kernels, with no game played."""
        self._lessons(0, learns=True)

    def train(self, at_most_s: float) -> None:
        """One round."""
        training, started = self._training, monotonic()
        history, past = training.history, training.history[-1]
        length_s = min(max(past.seconds * ROUND_SHARE_OF_PAST, SHORTEST_ROUND_S), LONGEST_ROUND_S)
        lessons = self._lessons(min(length_s, at_most_s), learns=True)
        training.windows = merge(training.windows, [lesson.changes for lesson in lessons])
        if len(history) > 1 and past.games < history[-2].games * (1 + MILESTONE_SHARE_OF_PAST):
            history.pop()
        history.append(
            Milestone(
                past.seconds + monotonic() - started,
                past.games + sum(lesson.games for lesson in lessons),
                past.earnest_games + sum(lesson.earnest_games for lesson in lessons),
                past.earnest_wins + sum(lesson.earnest_wins for lesson in lessons),
                len(training.windows),
            )
        )

    def test(self, seconds: float) -> tuple[int, int]:
        """Wins and games on fresh layouts, with nothing explored or learned."""
        lessons = self._lessons(seconds, learns=False)
        return sum(each.earnest_wins for each in lessons), sum(each.games for each in lessons)

    def _lessons(self, seconds: float, learns: bool) -> list[Lesson]:
        windows, shape = ray.put(self._training.windows), self._training.shape
        shares = [_practise.remote(windows, shape, seconds, learns) for _ in range(self.workers)]
        reminded = monotonic()
        while late := ray.wait(shares, num_returns=len(shares), timeout=seconds + GRACE_S)[1]:
            if self._give_up():
                raise Abandoned
            if monotonic() - reminded > REMIND_EVERY_S:
                cpus, reminded = ray.cluster_resources().get("CPU", 0), monotonic()
                self._say(f"Waiting for {len(late)} of {len(shares)} workers; Ray's CPUs: {cpus:g}")
        try:
            return ray.get(shares)
        except ray.exceptions.RayError as error:
            raise SweepfarmError(f"a worker failed: {error}") from None


@ray.remote(num_cpus=1)
def _practise(windows: Windows, shape: Shape, seconds: float, learns: bool) -> Lesson:
    from sweep_farm.learner.practice import practise  # only workers need Numba in memory

    return practise(windows, shape, seconds, learns)
