"""Reading the tables once, and laying out the page."""

import base64
import io
import tomllib
from collections import Counter
from collections.abc import Iterable
from html import escape
from pathlib import Path
from typing import Any

import matplotlib.style
import mplhep
import pyarrow
import pyarrow.compute
from matplotlib.figure import Figure

from .._native import Error, TableFile
from . import display
from .histograms import PLOTS, Histogram

_HEAD = """<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="generator" content="cessy report">
"""
_STYLE = """<meta name="viewport" content="width=device-width"><link rel="icon" href="data:,"><style>
body { font: 15px/1.5 system-ui, sans-serif; max-width: 76em; margin: 2em auto; padding: 0 1em;
       color: #222; background: white }
h1 { overflow-wrap: anywhere } h2 { border-bottom: 1px solid #ccc } img { max-width: 100% }
.plots { display: grid; grid-template-columns: repeat(auto-fill, minmax(min(22em, 100%), 1fr)); gap: 1em }
table { border-collapse: collapse } td, th { padding: 0.1em 1.5em 0.1em 0; text-align: left }
td:last-child, th:last-child { text-align: right } pre { overflow-x: auto } .warning { color: #b00 }
</style>"""
_SIZES: Any = {"font.size": 11, "axes.labelsize": 11, "axes.titlesize": 12, "axes.linewidth": 1} | {
    f"{axis}tick.{key}": value
    for axis in "xy"
    for key, value in [("labelsize", 10), ("major.size", 5), ("minor.size", 2.5)]
}


def is_report(path: Path) -> bool:
    """Whether an earlier report is there, which can be made again."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(len(_HEAD)) == _HEAD.encode()


class _Summary:
    """All that the page shows, in memory that does not grow with the tables."""

    def __init__(self, event: int) -> None:
        self.event = event
        self.rows: dict[str, int] = {}
        self.histograms: list[Histogram] = []
        self.errors: Counter[tuple[str, int, str]] = Counter()
        self.displayed: dict[str, dict[str, Any]] = {}

    def add(self, name: str, table: TableFile) -> None:
        batches = pyarrow.RecordBatchReader.from_stream(table)
        names = set(batches.schema.names)
        if "event" not in names:
            return
        plots = [
            plot for plot in PLOTS if plot.table == name and names >= set(plot.columns.split())
        ]
        histograms, displayed = [Histogram(plot) for plot in plots], []
        is_displayed = name in display.COLUMNS and names >= set(display.COLUMNS[name])
        self.rows[name] = 0
        for rows in batches:
            self.rows[name] += len(rows)
            for histogram in histograms:
                histogram.fill(rows)
            if is_displayed:
                displayed.append(rows.filter(pyarrow.compute.equal(rows["event"], self.event)))
            if name.endswith("_errors") and "fed" in names:
                self._count_errors(name.removesuffix("_errors"), pyarrow.table(rows))
        self.histograms += [histogram for histogram in histograms if histogram.counts.sum()]
        if is_displayed:
            rows = pyarrow.Table.from_batches(displayed, batches.schema)
            self.displayed[name] = {key: rows[key].to_numpy() for key in display.COLUMNS[name]}

    def _count_errors(self, system: str, rows: Any) -> None:
        keys = [key for key in ["fed", "code", "reason"] if key in rows.schema.names]
        for group in rows.group_by(keys).aggregate([([], "count_all")]).to_pylist():
            reason = group.get("reason") or f"code {group.get('code', 'unknown')}"
            self.errors[system, group["fed"], reason] += group["count_all"]


def _image(figure: Figure, about: str) -> str:
    picture = io.BytesIO()
    figure.savefig(picture, format="png", dpi=110, metadata={"Software": None})
    data = base64.b64encode(picture.getvalue()).decode()
    return f'<img alt="{escape(about)}" src="data:image/png;base64,{data}">'


def _table(heads: list[str], rows: Iterable[Iterable[Any]]) -> str:
    lines = [f"<tr>{''.join(f'<td>{escape(str(cell))}' for cell in row)}" for row in rows]
    return f"<table><tr>{''.join(f'<th>{head}' for head in heads)}{''.join(lines)}</table>"


def _plots(summary: _Summary, dimensions: int) -> str:
    chosen = [h for h in summary.histograms if h.counts.ndim == dimensions]
    images = [_image(histogram.draw(), histogram.plot.title) for histogram in chosen]
    return f'<div class="plots">{"".join(images)}</div>' if images else "<p>No table has these."


def _errors(summary: _Summary) -> str:
    if summary.errors:
        rows = ([*key, f"{count:,}"] for key, count in sorted(summary.errors.items()))
        return _table(["system", "FED", "reason", "count"], rows)
    names = [escape(name) for name in summary.rows if name.endswith("_errors")]
    return f"<p>None in {', '.join(names)}." if names else "<p>The folder has no errors table."


def _overview(events: Any, summary: _Summary, metadata: dict[str, str]) -> str:
    text = f"<p>{len(events):,} events"
    if "run" in events.schema.names and (runs := sorted(set(events["run"].to_pylist()) - {0})):
        text += f" of run {runs[0]}" if len(runs) == 1 else f" of runs {runs[0]} to {runs[-1]}"
    text += "."
    if "fault" in events.schema.names and (damaged := (events["fault"].to_numpy() > 0).sum()):
        text += f'<p class="warning">{damaged:,} events are damaged and were not reconstructed.'
    if reason := metadata.get("cessy.incomplete"):
        text += f'<p class="warning">The job is incomplete: {escape(reason)}'
    return text + _table(["table", "rows"], ([name, f"{n:,}"] for name, n in summary.rows.items()))


def render(title: str, tables: dict[str, TableFile], event: int | None) -> str:
    events = pyarrow.table(tables.pop("events"))
    metadata = {
        key.decode(): value.decode() for key, value in (events.schema.metadata or {}).items()
    }
    positions = events["event"].to_numpy()
    if event is not None and event not in positions:
        raise Error(f"{title} has no event {event}")
    summary = _Summary(int(positions[:1].sum()) if event is None else event)
    for name, table in tables.items():
        summary.add(name, table)

    parameters = metadata.get("cessy.parameters", "")
    field = tomllib.loads(parameters).get("tracking", {}).get("field", 3.8)
    with matplotlib.style.context([mplhep.style.ROOT, _SIZES]):
        picture = "<p>The folder has no pixel hits, tracks or vertices."
        if summary.displayed:
            picture = _image(display.draw(summary.displayed, field), "The event in x-y and r-z")
        if summary.displayed and "pixel_tracks" not in tables:
            picture += (
                "<p>Tracks and vertices appear if they are among the job's <code>--tables</code>."
            )
        sections = {
            "Overview": _overview(events, summary, metadata),
            f"Event {summary.event}": picture,
            "Occupancy": _plots(summary, 2),
            "Spectra": _plots(summary, 1),
            "Errors by FED": _errors(summary),
        }
    body = "".join(f"<h2>{heading}</h2>{content}\n" for heading, content in sections.items())
    made = f"<details><summary>Parameters</summary><pre>{escape(parameters)}</pre></details>"
    name = f"Cessy: {escape(title)}"
    return f"{_HEAD}{_STYLE}<title>{name}</title>\n<h1>{name}</h1>\n{body}{made}</html>\n"
