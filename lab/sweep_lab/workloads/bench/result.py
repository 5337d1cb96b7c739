"""The result of a bench: win rates and their differences, in words and as a chart."""

from dataclasses import dataclass, field
from math import sqrt
from typing import TYPE_CHECKING, Any

from sweep_core.errors import ExitCode
from sweep_farm.nodes import NodeUse, WorkerLoad
from sweep_lab.display.nodes import NODE_HEADINGS, node_row
from sweep_lab.display.terminal import text_table, wrapped
from sweep_lab.display.wording import counted, number, sentence
from sweep_lab.results.metrics import GAME_CPU, GAME_RATE, WIN_RATE, Metric
from sweep_lab.results.result import Measurement, Row

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from sweep_lab.reports.page import Page

_HEADINGS = "policy", "wins", "win rate", "95% interval", "CPU ms/game", ""
_BAR_WIDTH = 10


@dataclass(kw_only=True)
class BenchResult(Measurement):
    """What `bench` measured. Its `rows` are its `policies`; its own figures are the first's."""

    board: str
    layout: str | None
    first_click: str
    seed: int
    interrupted: bool
    policy: str
    games: int
    wins: int
    win_rate: float
    interval: tuple[float, float]
    cpu_ms_per_game: float
    guesses_per_game: float
    policies: list[dict[str, Any]]
    differences: list[dict[str, Any]]
    duration_s: float
    # Results from 0.1.0 have none of the rest, and their duration includes starting the workers.
    games_per_second: float | None = None
    solver: str = "auto"
    workers: int | None = None
    workers_lost: int = 0
    batches: int | None = None
    worker_cpu_s: float | None = None
    driver_cpu_s: float | None = None
    nodes: list[NodeUse] = field(default_factory=list)
    limited_by: str | None = None
    limit_reason: str = ""

    kind = "bench"

    @property
    def rows(self) -> list[dict[str, Any]]:
        return self.policies

    @property
    def metrics(self) -> list[Metric]:
        return [WIN_RATE, GAME_CPU, GAME_RATE]

    @property
    def problems(self) -> list[str]:
        return ["the bench was interrupted"] if self.interrupted else []

    @property
    def exit_code(self) -> ExitCode:
        return ExitCode.INTERRUPTED if self.interrupted else ExitCode.DONE

    @property
    def conditions(self) -> dict[str, object]:
        names = "board", "layout", "first_click", "policy", "games", "solver", "workers"
        return {name: getattr(self, name) for name in names}

    @property
    def item_conditions(self) -> dict[str, object]:
        return {n: value for n, value in self.conditions.items() if n not in ("games", "workers")}

    def problems_for(self, metric: Metric) -> list[str]:
        return self.problems + ["a worker was lost"] * (self.figure(metric.key) is None)

    def figure(self, key: str) -> float | None:
        # The wins outlast a worker's death, but the rate is then not that of so many workers.
        return None if key == GAME_RATE.key and self.workers_lost else super().figure(key)

    def standard_error(self, key: str) -> float:
        return sqrt(self.win_rate * (1 - self.win_rate) / self.games) if key == WIN_RATE.key else 0

    def describe(self) -> str:
        title = self._title() + ", then interrupted" * self.interrupted
        table = text_table(_HEADINGS, map(_row, self.policies), range(1, 5)).rstrip()
        return f"{title}\n{table}\n{wrapped(self._findings())}".rstrip()

    def page(self) -> "Page":
        from sweep_lab.reports.page import DataTable, Page, Section

        table = DataTable(_HEADINGS[:-1], [_row(each)[:-1] for each in self.policies])
        nodes = list(map(node_row, self.nodes))
        return Page(
            title=f"Bench: {self.policy} won {self.win_rate:.2%}",
            subtitle=self._title(),
            warnings=list(map(sentence, self.problems)),
            findings=self._findings(),
            sections=[
                Section("Win rates", figures=[self.chart()], table=table),
                Section("Use by node", table=DataTable(NODE_HEADINGS, nodes)),
            ],
        )

    def chart(self) -> "Figure":
        """The win rates as bars."""
        from sweep_lab.reports.drawing import share_bars

        bars = {each["policy"]: (each["win_rate"], *each["interval"]) for each in self.policies}
        return share_bars(self._title(), "games won, with 95% intervals", bars)

    def _findings(self) -> list[str]:
        found = list(map(_difference, self.differences))
        if not self.nodes:
            return found
        each = " for each policy" * (len(self.policies) > 1)
        found.append(
            f"{number(self.games_per_second)} games a second{each}, over "
            f"{number(self.duration_s)} s on {counted(self.workers or 0, 'worker')}. "
            f"Limit: {self.limited_by}. {self.limit_reason}"
        )
        if not self.workers_lost and (load := WorkerLoad.on(self.nodes)).outnumbers_cores:
            found.append(f"The workers outnumber their cores: {load.workers} on {load.cores:g}.")
        return found

    def _title(self) -> str:
        played = counted(self.games, "game") + ", proved by CP-SAT" * (self.solver == "cpsat")
        return f"{self.layout or self.board}, first click {self.first_click}: {played}"


def _row(policy: Row) -> list[str]:
    return [
        policy["policy"],
        f"{policy['wins']:,}",
        f"{policy['win_rate']:.2%}",
        "{:.2%} to {:.2%}".format(*policy["interval"]),
        f"{policy['cpu_ms_per_game']:,.2f}",
        "#" * round(_BAR_WIDTH * policy["win_rate"]),
    ]


def _difference(pair: Row) -> str:
    low, high = (100 * bound for bound in pair["interval"])
    verdict = "too close to call" if low <= 0 <= high else "better" if low > 0 else "worse"
    return (
        f"{pair['policy']} against {pair['against']}: {100 * pair['difference']:+.2f} points "
        f"({low:+.2f} to {high:+.2f}), {verdict}"
    )
