"""How a server's limits are divided among its shards, and added up again."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from msgspec import structs

from sweep_core.errors import InputError
from sweep_core.settings import Change, Settings

# The variables that shards divide: what each counts, and the least that a shard can do with.
_DIVIDED = {
    "APP__MAX_BOARDS": ("boards", 1),
    "APP__HANDLERS": ("handlers", 1),
    "APP__QUEUE": ("places", 0),
}
# Odd and far from any small number, so that no shard of one seed repeats a shard of the next.
_SEED_STRIDE = 0x9E3779B97F4A7C15


def shard_settings(settings: Settings, shards: int) -> list[Settings]:
    """Divide settings among shards: each gets its share of the limits, and a seed of its own."""
    limits = _limits(settings.variables())
    return [
        replace(
            settings.changed(share_of(limits, shard, shards)),
            seed=None if settings.seed is None else (settings.seed + shard * _SEED_STRIDE) % 2**64,
            schedule=tuple(_share_of_change(each, shard, shards) for each in settings.schedule),
        )
        for shard in range(shards)
    ]


def join_shards(shards: Sequence[Settings]) -> Settings:
    """The first shard's settings, with the limits of all."""

    def total(limits: list[int | None]) -> int | None:
        return None if None in limits else sum(filter(None, limits))

    return replace(
        shards[0],
        max_boards=sum(each.max_boards for each in shards),
        handlers=total([each.handlers for each in shards]),
        queue_limit=total([each.queue_limit for each in shards]),
    )


def join_variables(shards: Sequence[Mapping[str, str]]) -> dict[str, str]:
    """The first shard's variables, with each limit that all of them set added up."""
    values = {name: [each.get(name, "") for each in shards] for name in _limits(shards[0])}
    totals = {name: str(sum(map(int, each))) for name, each in values.items() if all(each)}
    return {**shards[0], **totals}


def _limits(variables: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in variables.items() if name in _DIVIDED and value}


def _share_of_change(change: Change, shard: int, shards: int) -> Change:
    try:
        return structs.replace(change, variables=share_of(change.variables, shard, shards))
    except InputError as error:
        raise InputError(f"the schedule's change at {change.time_s:g} s: {error}") from None


def share_of(variables: Mapping[str, str], shard: int, shards: int) -> dict[str, str]:
    """These variables for one shard, with its share of each limit."""
    shares = dict(variables)
    for name, value in _limits(variables).items():
        (share, spare), (things, least) = divmod(int(value), shards), _DIVIDED[name]
        if share < least:
            raise InputError(f"{shards} shards cannot share {value} {things}; raise {name}")
        shares[name] = str(share + (shard < spare))
    return shares
