"""How every benchmark prints a figure."""


def show(
    what: str,
    value: float,
    unit: str = "",
    *,
    at_least: float | None = None,
    at_most: float | None = None,
) -> None:
    """One line: the figure and, where it has a target, the target and whether it is met."""
    figure = f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"
    verdict = ""
    if at_least is not None:
        verdict += f"target >= {at_least:,g}: {'met' if value >= at_least else 'MISSED'} "
    if at_most is not None:
        verdict += f"target <= {at_most:,g}: {'met' if value <= at_most else 'MISSED'}"
    print(f"{what:<60}{figure:>12} {unit:<12}{verdict}".rstrip(), flush=True)
