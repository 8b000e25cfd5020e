"""A table in the engine's memory."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ._native import Rows

if TYPE_CHECKING:
    import awkward
    import numpy
    import pandas
    import pyarrow
    from numpy.typing import NDArray


class Table:
    """One table's rows for consecutive events.

    pyarrow, polars and pandas take it through the Arrow C interface, without a copy.
    """

    def __init__(self, rows: Rows) -> None:
        self._rows = rows

    @property
    def name(self) -> str:
        """Such as `pixel_rechits`."""
        return self._rows.name

    @property
    def column_names(self) -> list[str]:
        """Starting with `event`."""
        return self._rows.column_names()

    @property
    def first_event(self) -> int:
        """The position of its first event in the job's inputs."""
        return self._rows.first_event

    @property
    def counts(self) -> NDArray[numpy.int64]:
        """Each event's number of rows."""
        import numpy

        return numpy.frombuffer(self._rows.counts(), numpy.int64)

    def __len__(self) -> int:
        return len(self._rows)

    def __repr__(self) -> str:
        size = f"{len(self):,} rows in {len(self.counts):,} events"
        return f"<cessy.Table {self.name}: {size}; {', '.join(self.column_names)}>"

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self._rows.stream()

    def to_arrow(self) -> pyarrow.Table:
        """The same memory, with a chunk for each batch."""
        import pyarrow

        return pyarrow.table(self)

    def to_pandas(self) -> pandas.DataFrame:
        """A copy."""
        return self.to_arrow().to_pandas()

    def to_awkward(self) -> awkward.Array:
        """A list of records for each event, empty events included."""
        return by_event(self.to_arrow(), self.counts)


def by_event(rows: pyarrow.Table, counts: NDArray[numpy.int64]) -> awkward.Array:
    """Cuts `rows` into lists of these lengths."""
    import awkward
    import pyarrow

    # One chunk, even of no rows, keeps the columns' types.
    columns = [column.combine_chunks() for column in rows.columns]
    return awkward.unflatten(
        awkward.from_arrow(pyarrow.record_batch(columns, schema=rows.schema)), counts
    )
