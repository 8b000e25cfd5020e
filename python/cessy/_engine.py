"""Reconstruction and simulation in this process."""

import logging
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, Literal, Unpack

from . import _native, _options
from ._options import Input, Options, PathName
from ._table import Table

_log = logging.getLogger("cessy")


def prepared(inputs: Input | Iterable[Input], options: Options) -> _native.Job:
    job = _options.job(inputs, options)
    for note in job.notes():
        _log.info("%s", note)
    return job


def warn_of_damage(events: int) -> None:
    if events:
        message = f"{events} damaged events were not reconstructed; see `fault` in `events`"
        warnings.warn(message, stacklevel=4)


def _by_name(tables: list[_native.Rows], damaged_events: int) -> dict[str, Table]:
    warn_of_damage(damaged_events)
    return {rows.name: Table(rows) for rows in tables}


def reconstruct(inputs: Input | Iterable[Input], **options: Unpack[Options]) -> dict[str, Table]:
    """Reconstructs all events, and gives the tables by name.

    The options are those of `cessy run`, such as `conditions`, `tables` and `backend`; see `Options`.
    If a raw file breaks off, the `IncompleteError` has the whole events as its `tables`.
    """
    tables, error = prepared(inputs, options).collect()
    if error is not None:
        error.tables = _by_name(*tables)
        raise error
    return _by_name(*tables)


def iterate(
    inputs: Input | Iterable[Input], **options: Unpack[Options]
) -> Iterator[dict[str, Table]]:
    """Like `reconstruct`, but gives one batch at a time, in bounded memory. `batch` sets its events."""
    return (_by_name(*tables) for tables in prepared(inputs, options).batches())


def simulate(
    output: PathName,
    *,
    events: int = 100,
    collisions: int = 50,
    seed: int = 1,
    run: int = 1,
    systems: str | Sequence[str] = (),
    format: Literal["bin", "frd"] = "bin",
    parameters: Mapping[str, Any] | None = None,
    overwrite: bool = False,
) -> None:
    """Writes synthetic input, matching conditions and the truth, as `cessy simulate` does."""
    if format not in ("bin", "frd"):
        raise _native.Error(f"unknown format `{format}`; expected one of: bin, frd")
    for name, value in {"events": events, "collisions": collisions, "run": run}.items():
        if not 0 <= value < 1 << 32:
            raise _native.Error(f"{name} is {value}, not between 0 and {(1 << 32) - 1}")
    options = {
        "events": events,
        "collisions": collisions,
        "seed": seed,
        "run": run,
        "is_frd": format == "frd",
        "systems": [name for names in _options.listed(systems) for name in names.split(",")],
        "settings": _options.settings(parameters),
    }
    _native.simulate(output, overwrite, options)
