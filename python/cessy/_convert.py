"""ROOT files in and out."""

import os
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ._files import Cursor, output_tables, reading, require, whole_file
from ._native import Error, edm_to_frd
from ._options import PathName, listed, text
from ._table import by_event

_COLLECTION = "FEDRawDataCollection_"
_AUXILIARY_VERSION = 11
# A basket is written for about this much of the tables.
_STEP_BYTES = 64 << 20


def to_frd(
    inputs: PathName | Iterable[PathName],
    output: PathName,
    *,
    label: str | None = None,
    overwrite: bool = False,
) -> int:
    """Copies the raw data of EDM ROOT files into one FRD file, and gives the number of events.

    `label` is a module label or branch name, for files with several `FEDRawDataCollection`s.
    """
    require("root", "uproot")
    paths = [text(path) for path in listed(inputs)]
    if any(Path(path).resolve() == Path(output).resolve() for path in paths):
        raise Error(f"{os.fspath(output)} is input of this job; choose another output file")
    events = unframed = 0
    with whole_file(output, overwrite) as partial, partial.open("wb") as file:
        for path in paths:
            for event, is_framed in _frd_events(path, label):
                file.write(event)
                events += 1
                unframed += not is_framed
    if unframed:
        message = (
            f"{unframed} events have a fragment without its proper header or trailer; "
            "it was copied as it is, so a reader cannot find it under its FED"
        )
        warnings.warn(message, stacklevel=2)
    return events


@contextmanager
def _decoding(path: str) -> Iterator[None]:
    """A damaged ROOT file can raise almost anything."""
    try:
        yield
    except Error:
        raise
    except Exception as error:
        raise Error(f"cannot read {path}: {' '.join(str(error).split())}") from error


def _frd_events(path: str, label: str | None) -> Iterator[tuple[bytes, bool]]:
    import uproot

    # The dictionary keeps a colon in the name from being taken for an object's path.
    with _decoding(path), uproot.open({path: None}) as file:
        if "Events" not in file or "EventAuxiliary" not in file["Events"]:
            raise Error(f"{path} is no EDM file: it has no `Events` tree with `EventAuxiliary`")
        tree = file["Events"]
        auxiliary = tree["EventAuxiliary"]
        if (version := auxiliary.member("fClassVersion")) != _AUXILIARY_VERSION:
            known = f"only {_AUXILIARY_VERSION} is known"
            raise Error(f"{path}: edm::EventAuxiliary has the class version {version}, and {known}")
        entries = zip(_entries(_collection(tree, path, label)), _entries(auxiliary), strict=True)
        for number, entry in enumerate(entries):
            try:
                event = edm_to_frd(*entry)
            except Error as error:
                raise Error(f"{path}: event {number}: {error}") from None
            yield event


def _collection(tree: Any, path: str, label: str | None) -> Any:
    branches = {
        branch.name.removesuffix(".obj"): branch
        for branch in tree.itervalues()
        if branch.name.startswith(_COLLECTION) and branch.name.endswith(".obj")
    }
    chosen = [name for name in branches if label in (None, name, name.split("_")[1])]
    if len(chosen) == 1:
        return branches[chosen[0]]
    if not branches:
        raise Error(f"{path} has no FEDRawDataCollection")
    raise Error(f"{path} has {', '.join(branches)}; choose one with --label")


def _entries(branch: Any) -> Iterator[bytes]:
    """uproot cannot interpret these branches, but it does decompress them."""
    for number in range(branch.num_baskets):
        basket = branch.basket(number)
        for start, end in zip(basket.byte_offsets, basket.byte_offsets[1:], strict=False):
            yield basket.data[start:end].tobytes()


def to_nanoaod(folder: PathName, output: PathName, *, overwrite: bool = False) -> int:
    """Writes an output folder as a tree `Events` with one entry per event, and gives their number."""
    require("root", "uproot")
    import pyarrow
    import uproot

    files = output_tables(folder)
    with (
        reading(folder),
        whole_file(output, overwrite) as partial,
        uproot.recreate(partial) as file,
    ):
        events = pyarrow.table(files.pop("events"))
        tables = {name: Cursor(table) for name, table in files.items()}
        # Conditions may lie in the same folder.
        tables = {name: table for name, table in tables.items() if "event" in table.schema.names}
        branches, _ = _branches(events[:0], tables)
        types = {name: values.type.content for name, values in branches.items()}
        tree = file.mktree("Events", types, counter_name=lambda name: f"n{name}")
        start, step = 0, 1
        while start < len(events):
            branches, size = _branches(events[start : start + step], tables)
            tree.extend(branches)
            start += step
            step = max(1, min(4 * step, step * _STEP_BYTES // max(size, 1)))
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
        rows = cursor.take_until(int(positions[-1]) + 1 if len(positions) else 0)
        # The truth of a simulation has rows for events that a job has skipped.
        rows = (
            rows[rows["event"].to_numpy().searchsorted(positions[0]) :] if len(positions) else rows
        )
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
