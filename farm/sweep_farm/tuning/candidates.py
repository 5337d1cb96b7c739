"""Who enters the race for `fast` and for `auto`, and the account of its result."""

from dataclasses import replace

from sweep_core.settings import Settings
from sweep_farm.simulator.outcome import LATENCY
from sweep_farm.strategies.fast.tuning import Tuning
from sweep_farm.strategies.recipes import FlagAll, NeverGuess, Recipe
from sweep_farm.strategies.sizing import appetite_for, tunings_for, useful_boards
from sweep_farm.tuning.race import Entrant, Placing, race

# CPU seconds for the race.
_FAST_EFFORT_S, _AUTO_EFFORT_S = 1.0, 2.5
_FEW_BOARDS_A_CORE = 15
# The simulator charges a reply's CPU as its request leaves, which overstates the delay of one
# large burst. So flagging everything wins a dead heat.
_BURST_ALLOWANCE = 0.02

# The recipe, the boards to keep outstanding, and why.
Choice = tuple[Recipe, int, str]


def choose_fast(settings: Settings, workers: int, shards: int, boards: int) -> Choice:
    """Guessing has two limits, never guessing and never looking, and either may be the quickest."""
    crowd, usual = boards / min(workers, shards), Settings()
    if (settings.shape, settings.latency) == (usual.shape, usual.latency) and (
        crowd <= _FEW_BOARDS_A_CORE
    ):
        return Tuning(), boards, f"Plays by {Tuning()}, as fitted to these settings."
    limits: list[Recipe] = [NeverGuess(appetite_for(settings, crowd)), FlagAll()]
    recipes: list[Recipe] = [*tunings_for(settings, crowd), *limits]
    entrants = [Entrant(recipe, boards) for recipe in recipes]
    return _verdict(race(entrants, settings, workers, shards, _FAST_EFFORT_S), boards)


def choose_auto(
    settings: Settings, workers: int, shards: int, boards: int, cpsat_only: bool
) -> Choice:
    """As `choose_fast`, with more variants and more time. It chooses the number of boards too."""
    cores = min(workers, shards)
    asking = min(boards, useful_boards(settings, workers, asks=True))
    guessing = min(boards, useful_boards(settings, workers, asks=False))
    appetites = [appetite_for(settings, asking / cores * scale) for scale in (1, 0.4, 2.5)]
    if appetites[0].value_spacing == 1:
        appetites.append(replace(appetites[0], copies=2))
    entrants = [Entrant(NeverGuess(appetite, cpsat_only), asking) for appetite in appetites]
    if not cpsat_only:
        recipes: list[Recipe] = [*tunings_for(settings, guessing / cores), FlagAll()]
        entrants += [Entrant(recipe, guessing) for recipe in recipes]
    return _verdict(race(entrants, settings, workers, shards, _AUTO_EFFORT_S), boards)


def _verdict(placings: list[Placing], cap: int) -> Choice:
    dead_heat = (1 - _BURST_ALLOWANCE) * placings[0].outcome.points_per_second

    def wins_a_dead_heat(placing: Placing) -> bool:
        is_level = placing.outcome.points_per_second >= dead_heat
        return is_level and isinstance(placing.entrant.recipe, FlagAll)

    ((recipe, boards), best), *others = sorted(placings, key=wins_a_dead_heat, reverse=True)
    if best.limited_by != LATENCY:
        limit = "CPU is the limit, so what counts is points a request"
    else:
        limit = "Board slots are the limit, so what counts is points a second on each board"
    reason = f"Chose {recipe}. {limit}."
    if boards < cap:
        reason += f" More than {boards:,} boards would only queue."
    if others and best.points_per_second > 0:
        rivals: dict[type, str] = {}
        for (rival, _), outcome in others:
            share = outcome.points_per_second / best.points_per_second
            rivals.setdefault(type(rival), f"{share:.0%} of that by {rival}")
        reason += f" In the simulator, the best others scored {'; '.join(rivals.values())}."
    return recipe, boards, reason
