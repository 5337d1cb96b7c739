"""The PromQL that several panels share."""

from sweep_core.stats.requests import ANSWERED, Outcome
from sweep_core.wire import MOVES

WINDOW = "[$__rate_interval]"
OF_SHARD = 'instance=~"$shard"'
OF_STRATEGY = 'strategy=~"$strategy"'
OF_MOVES = f'endpoint=~"{"|".join(sorted(MOVES))}"'
OF_SERVED = f'outcome=~"{"|".join(ANSWERED)}"'
OF_FAILED = f'outcome="{Outcome.FAILED}"'

_CONTEST = "on (instance, strategy)"


def server(name: str, *filters: str) -> str:
    return f"sweepfarm_server_{name}{{{', '.join([OF_SHARD, *filters])}}}"


def farm(name: str, *filters: str) -> str:
    return f"sweepfarm_farm_{name}{{{', '.join([OF_STRATEGY, *filters])}}}"


def load(name: str, *filters: str) -> str:
    return f"sweepfarm_load_{name}{{{', '.join(filters)}}}".removesuffix("{}")


def total(expr: str, by: str = "") -> str:
    return f"sum by ({by}) ({expr})" if by else f"sum({expr})"


def rate(series: str, by: str = "") -> str:
    return total(f"rate({series}{WINDOW})", by)


def farm_rate(series: str, by: str = "") -> str:
    """A rate by the contest's clock: its figures move once a second, out of step with scrapes."""
    clock = farm("elapsed_seconds_total")
    while_playing = f"(rate({clock}{WINDOW}) > 0 and {clock})"
    return total(f"rate({series}{WINDOW}) / {_CONTEST} group_left () {while_playing}", by)


def ratio(part: str, whole: str) -> str:
    """A quotient that is absent, not NaN, while `whole` is zero."""
    return f"{part} / ({whole} > 0)"


def mean(histogram: str, by: str = "") -> str:
    return ratio(rate(_part(histogram, "sum"), by), rate(_part(histogram, "count"), by))


def buckets(histogram: str) -> str:
    return total(f"increase({_part(histogram, 'bucket')}{WINDOW})", "le")


def quantile(q: float, histogram: str, by: str = "") -> str:
    rates = rate(_part(histogram, "bucket"), f"le, {by}" if by else "le")
    return f"histogram_quantile({q}, {rates}) >= 0"  # NaN is not >= 0


def latest(series: str) -> str:
    """The last value in the newest contest of the time range, running or ended."""
    newest = f"topk(1, last_over_time({farm('start_time_seconds')}[$__range]))"
    return total(f"last_over_time({series}[$__range]) and {_CONTEST} {newest}")


def _part(histogram: str, suffix: str) -> str:
    name, brace, filters = histogram.partition("{")
    return f"{name}_{suffix}{brace}{filters}"
