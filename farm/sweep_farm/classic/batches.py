"""Splitting games into batches, and playing those here or as Ray tasks."""

from collections.abc import Callable, Iterator, Sequence
from time import monotonic

from sweep_core.errors import SweepfarmError, UnreachableError
from sweep_core.game.geometry import Shape
from sweep_core.solver import Policy
from sweep_farm.classic.games import Dealer, play_batch
from sweep_farm.classic.scores import Scores

# About half a second of play: Ray's cost is then slight, and progress and Ctrl-C are prompt.
_CELLS_PER_BATCH = 60_000
# Long enough for an autoscaler to bring up a node.
WAIT_FOR_CPUS_S = 300


def effort(shape: Shape) -> int:
    """Estimate a game's cost, in cells. The floor is the cost of dealing."""
    return max(shape.cells, 60)


def batches(dealer: Dealer, games: int, workers: int = 1) -> Iterator[range]:
    size = max(min(_CELLS_PER_BATCH // effort(dealer.shape), games // workers), 1)
    return (range(start, min(start + size, games)) for start in range(0, games, size))


def play_here(
    dealer: Dealer, policies: Sequence[Policy], games: int, stopping: Callable[[], bool]
) -> Iterator[Scores]:
    for numbers in batches(dealer, games):
        if stopping():
            return
        yield play_batch(dealer, policies, numbers)


def play_on_ray(
    dealer: Dealer,
    policies: Sequence[Policy],
    games: int,
    stopping: Callable[[], bool],
    workers: int | None = None,
) -> Iterator[Scores]:
    """Yield each batch's scores as it ends, and empty ones while waiting. Ray must be running.

    A batch asks for one CPU, and Ray plays it again elsewhere if its worker dies. Without
    `workers`, every CPU is used, those that join later too. Batches already begun are finished
    after `stopping`: dropping them would favour short games, which are mostly lost.
    """
    import ray

    def cpus() -> int:
        return int(ray.cluster_resources().get("CPU", 0))

    task = ray.remote(num_cpus=1)(play_batch)
    shared_dealer, shared_policies = ray.put(dealer), ray.put(policies)
    waiting = batches(dealer, games, workers or cpus() or 1)
    running: list[ray.ObjectRef[Scores]] = []
    last_had_cpus = monotonic()
    while True:
        if available := cpus():
            last_had_cpus = monotonic()
        elif stopping():
            return
        elif monotonic() - last_had_cpus > WAIT_FOR_CPUS_S:
            raise UnreachableError(f"the Ray cluster has had no CPUs for {WAIT_FOR_CPUS_S} s")
        # One batch more than there are CPUs hides the gap between tasks, and shows demand.
        while not stopping() and len(running) < (workers or available + 1):
            if (numbers := next(waiting, None)) is None:
                break
            running.append(task.remote(shared_dealer, shared_policies, numbers))
        if not running:
            return
        done, running = ray.wait(running, timeout=1)
        try:
            yield ray.get(done[0]) if done else Scores(len(policies))
        except ray.exceptions.RayError as error:
            if isinstance(cause := getattr(error, "cause", None), SweepfarmError):
                raise cause from None
            raise SweepfarmError(f"a worker failed: {error}") from None
