"""What every report is made of, and how it becomes HTML."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.figure import Figure

from sweep_lab.display.wording import number
from sweep_lab.reports.charts import inline_svg
from sweep_lab.results import writing


@dataclass(frozen=True)
class Table:
    """The first `labels` columns are words, and the rest are figures."""

    headings: Sequence[str]
    rows: Sequence[Sequence[object]]
    labels: int = 1


@dataclass(frozen=True)
class Section:
    title: str
    text: str = ""
    figures: Sequence[Figure] = ()
    table: Table | None = None
    findings: Sequence[str] = ()

    @property
    def is_empty(self) -> bool:
        return not (self.figures or self.findings or (self.table and self.table.rows))


@dataclass(frozen=True)
class Page:
    """`warnings` are reasons to distrust the figures, so they come before any."""

    title: str
    subtitle: str
    warnings: Sequence[str] = ()
    tiles: Mapping[str, object] = field(default_factory=dict)
    findings: Sequence[str] = ()
    sections: Sequence[Section] = ()


def table_of(
    records: Iterable[Mapping[str, object]], headings: Mapping[str, str], labels: int = 1
) -> Table:
    """`headings` is by key."""
    rows = [[record.get(key) for key in headings] for record in records]
    return Table(list(headings.values()), rows, labels)


def settings_section(settings: Mapping[str, object], text: str = "") -> Section:
    rows = [(name, str(value)) for name, value in settings.items() if value not in (None, "")]
    return Section("Settings", text, table=Table(("name", "value"), rows, labels=2))


def save_page(page: Page, path: Path) -> Path:
    templates = Environment(
        loader=PackageLoader(__package__, ""),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {"svg": inline_svg, "cell": _cell}
    with writing():
        path.write_text(templates.get_template("page.html").render(page=page), encoding="utf-8")
    return path


def save_pictures(page: Page, folder: Path) -> None:
    figures = (figure for section in page.sections for figure in section.figures)
    with writing():
        folder.mkdir(exist_ok=True)
        for place, figure in enumerate(figures, 1):
            words = re.findall(r"[a-z0-9]+", figure.axes[0].get_title("left").lower())
            figure.savefig(folder / f"{place}-{'-'.join(words)}.png")


def _cell(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return number(value) if value is None or isinstance(value, int | float) else str(value)
