"""What changed between two results beyond noise, and whether that is a regression."""

import re
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from sweep_core.errors import InputError
from sweep_lab.comparison.result import Comparison
from sweep_lab.comparison.sides import Group, ResultSet, read_side
from sweep_lab.comparison.verdicts import ERROR_RATE, FigureChange, Verdict, judge, judge_errors
from sweep_lab.display.wording import counted, setting_text, some_of
from sweep_lab.experiments.estimates import CONFIDENCE
from sweep_lab.experiments.service_table import SERVICE
from sweep_lab.results.files import SCHEDULE, well_formed
from sweep_lab.results.metrics import SERVED, THROUGHPUT, Metric
from sweep_lab.results.result import saving

Pair = tuple[Group, Group]

_OBSTACLES = {
    Verdict.SUSPECT: "Much worse, but too noisy to be sure",
    Verdict.UNKNOWN: "Too little was measured to tell its noise",
}


def parse_tolerance(text: str) -> float:
    """Read a percentage. A bare 0.05 could mean either 5% or 0.05%, so the sign is required."""
    if not (match := re.fullmatch(r"([0-9]{1,4}(?:\.[0-9]+)?)\s*%|0", text.strip())):
        raise InputError(f"{text!r} is not a percentage; write it like 5%")
    return float(match[1] or 0) / 100


def compare(
    baseline: Path,
    candidate: Path,
    tolerance: float,
    gates: Collection[str] = (),
    strict: bool = False,
    html: Path | None = None,
) -> Comparison:
    """Compare two results; `sweepfarm.compare` describes the arguments."""
    before, after = read_side(baseline), read_side(candidate)
    if before.command != after.command:
        raise InputError(f"{baseline} is of {before.command}, but {candidate} of {after.command}")
    with well_formed(Path(f"{baseline} or {candidate}")):
        pairs = _pairs(before, after)
        metrics = _metrics(before, after)
        gates = _gates(gates, metrics)
        changes = list(_changes(pairs, metrics, gates, tolerance))
        gated = [change for change in changes if change.gated]
        result = Comparison(
            baseline=str(baseline),
            candidate=str(candidate),
            tolerance=tolerance,
            regressions=sum(change.verdict is Verdict.WORSE for change in gated),
            unclear=sum(change.verdict is Verdict.UNCLEAR for change in gated),
            obstacles=list(_obstacles(before, after, pairs, gated)),
            notes=list(_notes(before, after, pairs)),
            changes=changes,
        )
    result.is_strict = strict
    if html:
        from sweep_lab.reports.page import save_page

        with saving(result):
            save_page(result.page, html)
    return result


def _pairs(before: ResultSet, after: ResultSet) -> list[Pair]:
    if len(before.groups) == len(after.groups) == 1:
        return [(before.groups[0], after.groups[0])]
    candidates = {group.key: group for group in after.groups}
    if pairs := [(g, candidates[g.key]) for g in before.groups if g.key in candidates]:
        return pairs
    raise InputError(f"{before.path} and {after.path} have no setting in common")


def _metrics(before: ResultSet, after: ResultSet) -> Sequence[Metric]:
    for old, new in ((before, after), (after, before)):
        if SERVED in new.metrics and THROUGHPUT in old.metrics:  # a load test of release 0.1.0
            return new.metrics
    if before.metrics and after.metrics and before.metrics != after.metrics:
        mains = (each.metrics[0].name.lower() for each in (before, after))
        raise InputError("one result measured {}, and the other {}".format(*mains))
    return before.metrics or after.metrics


def _gates(typed: Collection[str], metrics: Sequence[Metric]) -> set[str]:
    """The keys of the figures that can fail the comparison."""
    known = [*(metric.key for metric in metrics), ERROR_RATE]
    gates = {name.strip().lower().replace("-", "_") for name in typed}
    if SERVED in metrics:
        gates = {SERVED.key if name == THROUGHPUT.key else name for name in gates}
    if unknown := gates - set(known):
        raise InputError(f"--gate is one of {', '.join(known)}, not {min(unknown)!r}")
    return gates or {*(metric.key for metric in metrics if metric.is_gated), ERROR_RATE}


def _changes(
    pairs: list[Pair], metrics: Sequence[Metric], gates: set[str], tolerance: float
) -> Iterator[FigureChange]:
    # Bonferroni's: the more figures can fail the comparison, the surer each must be.
    tests = len(pairs) * max(sum(metric.key in gates for metric in metrics), 1)
    confidence = 1 - (1 - CONFIDENCE) / tests
    for before, after in pairs:
        if before.sound and after.sound:
            for metric in metrics:
                yield judge(before, after, metric, confidence, tolerance, metric.key in gates)
            yield from judge_errors(before, after, ERROR_RATE in gates)


def _obstacles(
    before: ResultSet, after: ResultSet, pairs: list[Pair], gated: list[FigureChange]
) -> Iterator[str]:
    """Reasons why the candidate cannot pass, though no figure may be worse."""
    for index, name in enumerate(("baseline", "candidate")):
        if any(result.steered for pair in pairs for result in pair[index].sound):
            yield (
                f"The {name} was steered by hand, so its figures mix several settings. Compare "
                f"results that repeat its changes with --schedule {SCHEDULE}."
            )
    if after.missing:
        yield f"The candidate is unfinished: {counted(after.missing, 'trial')} did not run."
    if problems := [problem for _, group in pairs for problem in group.problems]:
        yield f"The candidate ended badly: {some_of(problems)}."
    if failed := [each for pair in pairs for each in _newly_failed(*pair)]:
        yield f"The candidate failed thresholds that the baseline did not: {some_of(failed)}."
    if empty := [group for group, _ in pairs if not group.sound]:
        causes = [cause for group in empty for cause in group.problems or [group.label]]
        yield f"The baseline has no sound result to compare with: {some_of(causes)}."
    for verdict, obstacle in _OBSTACLES.items():
        if figures := [f"{c.setting} {c.metric}".strip() for c in gated if c.verdict is verdict]:
            yield f"{obstacle}: {some_of(figures)}. Run for longer, or with more repeats."


def _newly_failed(before: Group, after: Group) -> list[str]:
    """Thresholds that only the candidate failed. A server that refuses its load looks quick."""
    return list(map(after.labelled, sorted(after.failed_thresholds - before.failed_thresholds)))


def _shared_settings(old: dict[str, str], new: dict[str, str]) -> Iterator[tuple[str, str, str]]:
    """Those of both sides, and a service's variables, which are unset on a side that lacks them."""
    for name in old | new:
        if (name in old and name in new) or (name.isupper() and SERVICE in old and SERVICE in new):
            yield name, old.get(name, ""), new.get(name, "")


def _notes(before: ResultSet, after: ResultSet, pairs: list[Pair]) -> Iterator[str]:
    differences = {
        f"{name} from {setting_text(name, old)} to {setting_text(name, new)}": None
        for a, b in pairs
        for name, old, new in _shared_settings(a.settings, b.settings)
        if new != old
    }
    if differences:
        yield f"Settings that differ: {some_of(list(differences), 12)}."
    for index, (name, side) in enumerate((("baseline", before), ("candidate", after))):
        paired = {pair[index].key for pair in pairs}
        if alone := [group.label for group in side.groups if group.key not in paired]:
            yield f"Only in the {name}, and so not compared: {some_of(alone)}."
    if problems := [problem for group, _ in pairs if group.sound for problem in group.problems]:
        yield f"Left out of the baseline, for ending badly: {some_of(problems)}."
    if failed := [g.labelled(each) for g, _ in pairs for each in sorted(g.failed_thresholds)]:
        yield f"The baseline itself failed thresholds, so it is easy to match: {some_of(failed)}."
    results = (result for pair in pairs for group in pair for result in group.sound)
    if any(result.limited_by == "generator" for result in results):
        yield "The generator ended a search, so that capacity is only a floor for the server's."
    if any(len(group.sound) == 1 for pair in pairs for group in pair):
        yield (
            "A single run shows its noise from second to second, but not from run to run, so its "
            "intervals include an allowance. Repeats would tell smaller changes."
        )
