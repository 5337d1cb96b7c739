"""What every report is made of, and how it becomes HTML."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.figure import Figure

from sweep_core.files import writing
from sweep_lab.display.wording import number, setting_text
from sweep_lab.reports.charts import chart_style, inline_svg
from sweep_lab.reports.pictures import save_picture
from sweep_lab.reports.signatures import check_replaceable

# From the head of page.html. A notebook that shows a report has the style, but not the title.
_SIGNATURE = " · Sweepfarm</title>\n<style>\n  .sweepfarm"


@dataclass(frozen=True)
class DataTable:
    """A table whose first `labels` columns are words, and the rest figures."""

    headings: Sequence[str]
    rows: Sequence[Sequence[object]]
    labels: int = 1


@dataclass(frozen=True)
class Section:
    """A part of a report. `listings` are shown as they are, line breaks and all."""

    title: str
    text: str = ""
    figures: Sequence[Figure] = ()
    table: DataTable | None = None
    findings: Sequence[str] = ()
    listings: Sequence[str] = ()

    @property
    def is_empty(self) -> bool:
        has_rows = self.table and self.table.rows
        return not (self.figures or self.findings or self.listings or has_rows)


@dataclass(frozen=True)
class Page:
    """A report's content. `warnings` are reasons to distrust its figures, so they come first."""

    title: str
    subtitle: str
    warnings: Sequence[str] = ()
    tiles: Mapping[str, object] = field(default_factory=dict)
    findings: Sequence[str] = ()
    sections: Sequence[Section] = ()


def table_of(
    records: Iterable[Mapping[str, object]], headings: Mapping[str, str], labels: int = 1
) -> DataTable:
    """A table with a row for each record, and a column for each key of `headings`."""
    rows = [[record.get(key) for key in headings] for record in records]
    return DataTable(list(headings.values()), rows, labels)


def settings_section(settings: Mapping[str, object], text: str = "") -> Section:
    rows = [(n, setting_text(n, value)) for n, value in settings.items() if value not in (None, "")]
    return Section("Settings", text, table=DataTable(("name", "value"), rows, labels=2))


@chart_style()
def render(draw: Callable[[], Page], *, is_fragment: bool = False) -> str:
    """Draw a page as HTML: a whole document, or a fragment for a notebook."""
    templates = Environment(
        loader=PackageLoader(__package__, ""),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {"svg": inline_svg, "cell": cell_text}
    return templates.get_template("page.html").render(page=draw(), is_fragment=is_fragment)


def save_page(draw: Callable[[], Page], path: Path) -> None:
    check_replaceable(path, _SIGNATURE, "report")
    with writing():
        path.write_text(render(draw), encoding="utf-8", errors="replace")


@chart_style()
def save_pictures(draw: Callable[[], Page], folder: Path) -> None:
    figures = (figure for section in draw().sections for figure in section.figures)
    with writing():
        folder.mkdir(exist_ok=True)
        for place, figure in enumerate(figures, 1):
            words = re.findall(r"[a-z0-9]+", figure.axes[0].get_title("left").lower())
            path = folder / f"{place}-{'-'.join(words)}.png"
            save_picture(lambda: figure, path)  # noqa: B023 (it is called at once)


def cell_text(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return number(value) if value is None or isinstance(value, int | float) else str(value)
