"""A contest's last few seconds as a contest of their own, to tell what limits it now."""

from collections import defaultdict, deque
from dataclasses import replace
from itertools import zip_longest

from sweep_farm.driver.state import RunState
from sweep_farm.worker.stats import PlayStats

SHORTEST_S, LONGEST_S = 5, 60
# Where boards are slow, the window grows until this many have ended in it.
FEWEST_BOARDS = 5


class RecentPlay:
    """Keeps a contest's latest seconds, back to its last step in settings or options."""

    def __init__(self) -> None:
        self._states = deque[RunState](maxlen=LONGEST_S + 1)

    def add(self, state: RunState) -> None:
        # The driver changes its state in place, but makes each field anew, except these sums.
        self._states.append(replace(state, injected_s=state.injected_s.copy()))
        step_s = max((each.time_s for each in state.changes if not each.over_s), default=0)
        while len(self._states) > 2 and self._states[0].elapsed_s < step_s:
            self._states.popleft()

    def as_state(self) -> RunState:
        """A state whose totals cover only the window."""
        last, total, first = self._states[-1], PlayStats(), self._states[0]
        for seconds, state in enumerate(reversed(self._states)):
            if state is first or (seconds >= SHORTEST_S and total.timed_boards >= FEWEST_BOARDS):
                first = state
                break
            total.add(state.recent)
        cpu_s = zip_longest(last.worker_cpu_s, first.worker_cpu_s, fillvalue=0)
        injected_s = {name: s - first.injected_s[name] for name, s in last.injected_s.items()}
        return replace(
            last,
            elapsed_s=last.elapsed_s - first.elapsed_s,
            total=total,
            shards=[
                replace(new, cpu_s=new.cpu_s - old.cpu_s, queued_s=new.queued_s - old.queued_s)
                for new, old in zip(last.shards, first.shards, strict=True)
            ],
            peak_workers=last.workers_alive,
            worker_cpu_s=[new - old for new, old in cpu_s],
            node_busy_s=last.node_busy_s - first.node_busy_s,
            injected_s=defaultdict(float, injected_s),
            outages=[
                each | {"from_s": max(each["from_s"], first.elapsed_s)}
                for each in last.outages
                if each["to_s"] > first.elapsed_s
            ],
            overrun_s=0,
            changes=[],
        )
