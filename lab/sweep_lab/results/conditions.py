"""What a server's settings and their changes add to the conditions of a measurement."""

from collections.abc import Mapping, Sequence

from sweep_core.settings import Change, Settings

CHANGES = "changes"
# A schedule counts from the first request, which two tests send at slightly different moments.
_ALIKE_WITHIN_S = 0.75


def server_conditions(
    settings: Mapping[str, str] | None, changes: Sequence[Change]
) -> dict[str, object]:
    """The reported settings, with the unused features that they leave out, and the changes."""
    defaults = {name: each for name, each in Settings().variables().items() if name != "APP__SEED"}
    return {**({**defaults, **settings} if settings else {}), CHANGES: _text(changes)}


def are_alike(changes: Sequence[Change], others: Sequence[Change]) -> bool:
    """Whether two tests had the same changes at about the same times."""
    return len(changes) == len(others) and all(
        one.variables == other.variables
        and max(abs(one.time_s - other.time_s), abs(one.over_s - other.over_s)) < _ALIKE_WITHIN_S
        for one, other in zip(changes, others, strict=True)
    )


def _text(changes: Sequence[Change]) -> str:
    return "; ".join(
        ", ".join(f"{name}={value}" for name, value in each.variables.items())
        + f" at {each.time_s:.0f} s"
        + f" over {each.over_s:.0f} s" * bool(each.over_s)
        for each in changes
    )
