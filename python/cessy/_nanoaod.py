"""An output folder as a NanoAOD-style ROOT file."""

import warnings
from pathlib import Path
from typing import Any

from ._files import check_not_a_table, output_tables, reading, require, whole_file
from ._native import Error, TableFile
from ._options import PathName
from ._table import by_event

# A basket is written for about this much of the tables.
_STEP_BYTES = 64 << 20


class Cursor:
    """A place in a table."""

    def __init__(self, table: TableFile, path: Path) -> None:
        import pyarrow

        self._batches, self._path = pyarrow.RecordBatchReader.from_stream(table), path
        self.schema = self._batches.schema
        self._rest = self.schema.empty_table()

    def take(self, events: Any) -> Any:
        """The rows of these events, which follow those of the last call."""
        import numpy
        import pyarrow

        end = int(events[-1]) + 1 if len(events) else 0
        while not len(self._rest) or self._rest["event"][-1].as_py() < end:
            batch = next(self._batches, None)
            if batch is None:
                break
            self._rest = pyarrow.concat_tables([self._rest, pyarrow.table(batch)])
        numbers = self._rest["event"].to_numpy()
        # Sorting it would not do: tracks name their hits and vertices by their rows.
        if not numpy.all(numbers[:-1] <= numbers[1:]):
            raise Error(f"{self._path}: its rows are not in the order of `event`")
        count = numbers.searchsorted(end)
        rows, self._rest = self._rest[:count], self._rest[count:]
        is_listed = numpy.isin(numbers[:count], events)
        return _plain(rows if is_listed.all() else rows.filter(is_listed), self._path)

    def check_rest(self) -> None:
        """Rows that are out of order may lie beyond the last event's."""
        while len(self._rest):
            self.take([self._rest["event"][-1].as_py()])


def _plain(rows: Any, path: Path) -> Any:
    """With our own types, whatever has saved it since."""
    import pyarrow

    fields, columns = [], []
    for name, column in zip(rows.schema.names, rows.columns, strict=True):
        kind = column.type
        if pyarrow.types.is_floating(kind):
            column = column.fill_null(float("nan"))
        elif pyarrow.types.is_large_binary(kind) or pyarrow.types.is_binary_view(kind):
            column = column.cast(pyarrow.binary())
        elif pyarrow.types.is_large_list(kind):
            column = column.cast(pyarrow.list_(kind.value_type))
        is_list = pyarrow.types.is_list(column.type) or pyarrow.types.is_binary(column.type)
        if not (is_list or pyarrow.types.is_primitive(kind)):
            continue
        if column.null_count:
            raise Error(f"{path}: column `{name}` has missing values")
        fields.append(pyarrow.field(name, column.type, nullable=False))
        columns.append(column)
    return pyarrow.table(columns, schema=pyarrow.schema(fields))


def to_nanoaod(folder: PathName, output: PathName, *, overwrite: bool = False) -> int:
    """Writes an output folder as a tree `Events` with one entry per event, and gives their number."""
    require("root", "uproot")
    import pyarrow
    import uproot

    files = output_tables(folder)
    check_not_a_table(folder, output)
    with (
        reading(folder),
        whole_file(output, overwrite) as partial,
        uproot.recreate(partial) as file,
    ):
        events = pyarrow.table(files.pop("events"))
        if reason := (events.schema.metadata or {}).get(b"cessy.incomplete"):
            warnings.warn(f"the job is incomplete: {reason.decode()}", stacklevel=2)
        events = _plain(events, Path(folder, "events")).sort_by("event")
        if len(events["event"].unique()) < len(events):
            raise Error(f"{Path(folder, 'events')}: an event occurs twice")
        tables = {name: Cursor(table, Path(folder, name)) for name, table in files.items()}
        # Conditions may lie in the same folder.
        tables = {name: table for name, table in tables.items() if "event" in table.schema.names}
        if odd := [name for name in tables if not name.isidentifier()]:
            raise Error(f"{Path(folder, odd[0])}: its name cannot be that of a branch")
        branches, _ = _branches(events[:0], tables)
        types = {name: values.type.content for name, values in branches.items()}
        tree = file.mktree("Events", types, counter_name=lambda name: f"n{name}")
        start, step = 0, 1
        while start < len(events):
            branches, size = _branches(events[start : start + step], tables)
            tree.extend(branches)
            start += step
            step = max(1, min(4 * step, step * _STEP_BYTES // max(size, 1)))
        for table in tables.values():
            table.check_rest()
    return len(events)


def _branches(events: Any, tables: dict[str, Cursor]) -> tuple[dict[str, Any], int]:
    """The branches for these events, and the size of their rows."""
    import awkward
    import numpy
    import pyarrow

    columns = {name: events[name].to_numpy() for name in _numbers(events)}
    positions = columns["eventIndex"] = columns.pop("event")
    for ours, theirs in [("lumi", "luminosityBlock"), ("event_number", "event")]:
        if ours in columns:
            columns[theirs] = columns.pop(ours)
    branches = {name: awkward.Array(values) for name, values in columns.items()}

    size = 0
    for name, cursor in tables.items():
        rows = cursor.take(positions)
        size += rows.nbytes
        starts = numpy.append(0, rows["event"].to_numpy().searchsorted(positions, side="right"))
        collection = _collection_name(name)
        if names := _numbers(rows.drop_columns("event")):
            branches[collection] = by_event(rows.select(names), numpy.diff(starts))
        for field in rows.schema:
            if (flat := _flatten(rows[field.name].combine_chunks())) is not None:
                values, offsets = flat
                schema = pyarrow.schema([pyarrow.field("value", values.type, nullable=False)])
                items = by_event(
                    pyarrow.table([values], schema=schema), numpy.diff(offsets[starts])
                )
                branches[collection + _collection_name(field.name)] = items
    return branches, size


def _numbers(rows: Any) -> list[str]:
    import pyarrow

    return [field.name for field in rows.schema if pyarrow.types.is_primitive(field.type)]


def _flatten(column: Any) -> tuple[Any, Any] | None:
    """The items of a list or binary column, and where each row's start."""
    import numpy
    import pyarrow

    if pyarrow.types.is_binary(column.type):
        items = pyarrow.Array.from_buffers(
            pyarrow.uint8(), column.buffers()[2].size, [None, column.buffers()[2]]
        )
        column = pyarrow.Array.from_buffers(
            pyarrow.list_(pyarrow.uint8()),
            len(column),
            column.buffers()[:2],
            offset=column.offset,
            children=[items],
        )
    if not pyarrow.types.is_list(column.type):
        return None
    return column.flatten(), numpy.append(0, column.value_lengths().to_numpy().cumsum())


def _collection_name(table: str) -> str:
    """NanoAOD's names are singular, and have no underscore before the field's."""
    return table.replace("vertices", "vertex").removesuffix("s").title().replace("_", "")
