"""What `fast` and `auto` do: list the likely strategies, and rank them in the simulator."""

from collections.abc import Sequence
from dataclasses import replace
from math import ceil, sqrt
from time import thread_time
from typing import NamedTuple

from sweep_core.game.geometry import Shape
from sweep_core.settings import Settings
from sweep_farm.policy import RequestPolicy
from sweep_farm.simulator.hardware import TYPICAL, Cluster
from sweep_farm.simulator.sample import Sampler, SampleStats
from sweep_farm.simulator.state import CPU_LIMITS, HANDLER_LIMIT
from sweep_farm.strategies.configs import BlindConfig, FastConfig, PerfectConfig, StrategyConfig
from sweep_farm.strategies.heuristics import budget_for, fast_configs_for, useful_boards

# CPU seconds for the search.
_FAST_EFFORT_S, _AUTO_EFFORT_S = 1.0, 2.5
# It goes on for up to this long while the leader may yet prove worse than another by that share.
_MOST_EFFORT_S, _COSTLY_MISTAKE = 4.0, 0.1
_FEW_BOARDS_A_CORE = 15
# The simulator charges a reply's CPU as its request leaves, which overstates the delay of one
# large burst. So flagging everything wins a tie.
_BURST_ALLOWANCE = 0.02
# A larger board is simulated as several of this size.
_MOST_CELLS = 600
_CELLS_IN_PLAY = 1500
# At a server that fails nearly everything, no simulated board would finish.
_HIGHEST_ERROR_SHARE = 0.5
_CELLS_A_ROUND = 2000
# A candidate drops out when it trails by this many standard errors.
_DROP_OUT_ERRORS = 2.0
# A small sample's own standard error cannot be trusted: assume at least this spread by board.
_LEAST_SPREAD = 0.1

# The config, the boards to keep outstanding, and why.
Choice = tuple[StrategyConfig, int, str]


class Candidate(NamedTuple):
    config: StrategyConfig
    boards: int


class RankedCandidate(NamedTuple):
    candidate: Candidate
    stats: SampleStats


def choose_fast(settings: Settings, cluster: Cluster, policy: RequestPolicy) -> Choice:
    """Pick the best of the guessing variants, `perfect` and `blind`, by simulation."""
    boards, cores, usual = cluster.boards, min(cluster.workers, cluster.shards), Settings()
    is_usual = (settings.shape, settings.latency) == (usual.shape, usual.latency)
    if is_usual and not settings.handlers and boards / cores <= _FEW_BOARDS_A_CORE:
        return FastConfig(), boards, f"Plays by {FastConfig()}, as fitted to these settings."
    configs: list[StrategyConfig] = [*fast_configs_for(settings, boards, cores)]
    configs += [PerfectConfig(budget_for(settings, boards, cores)), BlindConfig()]
    candidates = [Candidate(config, boards) for config in configs]
    return _explain_winner(_rank(candidates, settings, cluster, policy, _FAST_EFFORT_S), boards)


def choose_auto(
    settings: Settings, cluster: Cluster, policy: RequestPolicy, cpsat_only: bool
) -> Choice:
    """Pick as `choose_fast` does, from more variants and for longer, and choose the boards too."""
    boards, workers, cores = cluster.boards, cluster.workers, min(cluster.workers, cluster.shards)
    asking = min(boards, useful_boards(settings, workers, asks=True))
    guessing = min(boards, useful_boards(settings, workers, asks=False))
    budgets = [budget_for(settings, ceil(asking * by), cores, cpsat_only) for by in (1, 0.4, 2.5)]
    if budgets[0].value_spacing == 1:
        budgets.append(replace(budgets[0], copies=2))
    candidates = [Candidate(PerfectConfig(budget, cpsat_only), asking) for budget in budgets]
    if not cpsat_only:
        variants = fast_configs_for(settings, guessing, cores)
        candidates += [Candidate(config, guessing) for config in variants]
        candidates.append(Candidate(BlindConfig(), guessing))
    return _explain_winner(_rank(candidates, settings, cluster, policy, _AUTO_EFFORT_S), boards)


def _explain_winner(ranking: list[RankedCandidate], cap: int) -> Choice:
    tie = (1 - _BURST_ALLOWANCE) * ranking[0].stats.points_per_second

    def wins_a_tie(each: RankedCandidate) -> bool:
        is_tied = each.stats.points_per_second >= tie
        return is_tied and isinstance(each.candidate.config, BlindConfig)

    ((config, boards), best), *others = sorted(ranking, key=wins_a_tie, reverse=True)
    if best.limited_by == HANDLER_LIMIT:
        limit = "Handlers are the limit, so what counts is points for each second of their time"
    elif best.limited_by in CPU_LIMITS:
        limit = "CPU is the limit, so what counts is points a request"
    else:
        limit = "Board slots are the limit, so what counts is points a second on each board"
    reason = f"Chose {config}. {limit}."
    if boards < cap:
        reason += f" More than {boards:,} boards would only queue."
    if others and best.points_per_second > 0:
        runners_up: dict[type, str] = {}
        for (other, _), stats in others:
            share = stats.points_per_second / best.points_per_second
            runners_up.setdefault(type(other), f"{share:.0%} of that by {other}")
        reason += f" In the simulator, the best others scored {'; '.join(runners_up.values())}."
    return config, boards, reason


def _rank(
    candidates: Sequence[Candidate],
    settings: Settings,
    cluster: Cluster,
    policy: RequestPolicy,
    effort_s: float,
) -> list[RankedCandidate]:
    """Simulate the candidates on the same layouts, and return them best first.

    Rounds grow longer until one candidate is left or `effort_s` of CPU is spent. Where boards vary
    much, as under a long tail, that is too few boards to tell, and the search takes longer.
    """
    shape = _cropped(settings.shape)
    errors = {
        each: min(share, _HIGHEST_ERROR_SHARE) for each, share in settings.error_share.items()
    }
    # Without its limit a queue ranks them alike, and spares the simulator endless retries.
    cropped = replace(settings, shape=shape, own_error_share=errors, queue_limit=None, schedule=())
    crops = settings.shape.cells / shape.cells
    samplers = {
        candidate: Sampler(
            candidate.config.load(cropped),
            cropped,
            replace(cluster, boards=round(candidate.boards * crops)),
            TYPICAL,
            cells_in_play=_CELLS_IN_PLAY,
            policy=policy,
        )
        for candidate in candidates
    }
    started, batch = thread_time(), min(max(_CELLS_A_ROUND // shape.cells, 4), 40)
    running, dropped = list(samplers), list[RankedCandidate]()
    while True:
        round_started = thread_time()
        ranking = [RankedCandidate(each, samplers[each].play(batch)) for each in running]
        ranking.sort(key=lambda each: -each.stats.points_per_second)
        leader = ranking[0].stats
        close = [each for each in ranking if _possible_lead(each.stats, leader) >= 0]
        dropped[:0] = [each for each in ranking if each not in close]
        board_s = (thread_time() - round_started) / batch / len(running) + 1e-9
        running = [each.candidate for each in close]
        costly = _COSTLY_MISTAKE * abs(leader.points_per_second)
        is_open = any(_possible_lead(each.stats, leader) > costly for each in close[1:])
        left_s = started + (_MOST_EFFORT_S if is_open else effort_s) - thread_time()
        batch = min(int(left_s / board_s / len(running)), len(leader.boards))
        if len(running) == 1 or batch < 2:
            return close + dropped


def _possible_lead(stats: SampleStats, leader: SampleStats) -> float:
    """The most points a second by which a candidate may in truth be ahead of the leader."""

    def variance(each: SampleStats) -> float:
        least = (_LEAST_SPREAD * each.points_per_second) ** 2 / len(each.boards)
        return max(each.standard_error**2, least)

    gap = leader.points_per_second - stats.points_per_second
    return _DROP_OUT_ERRORS * sqrt(variance(stats) + variance(leader)) - gap


def _cropped(shape: Shape) -> Shape:
    if shape.cells <= _MOST_CELLS:
        return shape
    width = min(shape.width, max(int(sqrt(_MOST_CELLS)), _MOST_CELLS // shape.height))
    height = min(shape.height, _MOST_CELLS // width)
    return Shape(width, height, round(shape.mines * width * height / shape.cells))
