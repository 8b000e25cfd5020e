"""One job on many machines, through Dask."""

from __future__ import annotations

import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, Unpack, get_args

from . import _options
from ._data_set import DataSet, Plan
from ._engine import warn_of_damage
from ._files import require
from ._native import VERSION, Error, IncompleteError
from ._options import Options, PathName, listed

if TYPE_CHECKING:
    from distributed import Client

Compression: TypeAlias = Literal["none", "snappy", "zstd"]

_MOST_EVENTS_PER_TASK = 2000
_TASKS_PER_THREAD = 4


@dataclass(frozen=True)
class Submission:
    """What `submit` did."""

    events: int
    """In the data set."""
    parts: int
    """In each of its tables."""
    computed_parts: int
    """Those that were missing."""


def submit(
    client: Client | None,
    inputs: PathName | Iterable[PathName],
    output: PathName,
    *,
    events_per_task: int | None = None,
    compression: Compression = "none",
    overwrite: bool = False,
    **options: Unpack[Options],
) -> Submission:
    """Reconstructs on a Dask cluster, or with `None` on a local one, and waits for the end.

    Each table becomes a folder `output/<table>.parquet` of parts. The same call again makes only those
    that are missing. Workers must see the same paths. The options are those of `reconstruct`, but
    `threads` is for each task, and 1 by default.
    """
    require("dask", "distributed")
    import distributed

    if client is None:
        # Even without a dashboard the scheduler serves HTTP, so keep that on this machine.
        with distributed.Client(dashboard_address="127.0.0.1:0") as local:
            return submit(
                local,
                inputs,
                output,
                events_per_task=events_per_task,
                compression=compression,
                overwrite=overwrite,
                **options,
            )
    if events_per_task is not None and events_per_task < 1:
        raise Error("events_per_task must be at least 1")
    if compression not in get_args(Compression):
        known = ", ".join(get_args(Compression))
        raise Error(f"unknown compression `{compression}`; expected one of: {known}")
    given = listed(inputs)
    if not all(isinstance(path, str | os.PathLike) for path in given):
        raise TypeError("the inputs of `submit` are paths, which the workers must see")
    paths, options = [os.path.abspath(path) for path in given], _for_workers(options)
    job = client.submit(_describe, paths, options, pure=False).result()
    job["compression"] = compression

    def new_plan() -> Plan:
        counts = client.gather(client.map(_count, paths, pure=False))
        return _new_plan(job, counts, events_per_task, sum(client.nthreads().values()))

    data_set = DataSet(Path(output).absolute(), job, new_plan, overwrite)
    plan, tasks = data_set.plan, []
    for number in data_set.missing_parts():
        part, target = plan["parts"][number], data_set.staging(number)
        chosen: Options = {**options, "tables": job["tables"], **part["range"]}
        arguments = part["input"], target, chosen, compression, plan["faults"]
        tasks.append(client.submit(_make, *arguments, pure=False))
    try:
        client.gather(tasks)
    finally:
        client.cancel(tasks)
    data_set.assemble()
    warn_of_damage(data_set.damaged_events())
    if plan["faults"]:
        raise IncompleteError("\n".join(plan["faults"]))
    return Submission(plan["events"], len(plan["parts"]), len(tasks))


def _for_workers(options: Options) -> Options:
    """They have another working directory, and their threads are tasks already."""
    if options.get("shard") is not None:
        raise Error("`submit` makes its own shards")
    options = {**options, "threads": options.get("threads") or 1}
    if (conditions := options.get("conditions")) is not None:
        options["conditions"] = [os.path.abspath(folder) for folder in listed(conditions)]
    if (config := options.get("config")) is not None:
        options["config"] = os.path.abspath(config)
    return options


def _describe(paths: list[str], options: Options) -> dict[str, Any]:
    """All that the result depends on."""
    job = _options.job(paths, options)
    # A task by itself may be too small to show it.
    job.check_cabling()
    files = job.input_files() + [_options.text(path) for path in [options.get("config")] if path]
    return {
        "version": VERSION,
        "inputs": paths,
        "input files": [[f, os.stat(f).st_size, os.stat(f).st_mtime_ns] for f in files],
        "conditions": job.conditions_files(),
        "tables": sorted(job.table_names()),
        "columns": sorted(_options.arguments({"columns": options.get("columns")})),
        "parameters": sorted(_options.settings(options.get("parameters"))),
        "skip": int(options.get("skip") or 0),
        "max_events": None if (most := options.get("max_events")) is None else int(most),
        "first_event": job.first_event(),
    }


def _count(path: str) -> tuple[int, list[str]]:
    return _options.job(path, {}).count_events()


def _make(path: str, folder: Path, options: Options, compression: str, faults: list[str]) -> None:
    _options.job(path, options).write(folder, compression, faults)


def _new_plan(
    job: dict[str, Any], counts: list[tuple[int, list[str]]], size: int | None, threads: int
) -> Plan:
    start, most, end = job["skip"], job["max_events"], sum(events for events, _ in counts)
    if most is not None:
        end = min(end, start + most)
    if size is None:
        share = -(-(end - start) // (_TASKS_PER_THREAD * threads)) if threads else end
        size = max(1, min(share, _MOST_EVENTS_PER_TASK))
    parts, faults, first = [], [], 0
    for path, (events, own_faults) in zip(job["inputs"], counts, strict=True):
        last, position = min(end, first + events), first + job["first_event"]
        reaches_end = start <= first + events and (most is None or first + events < start + most)
        for at in range(max(start, first), last, size):
            chosen = {
                "first_event": position,
                "skip": at - first,
                "max_events": min(size, last - at),
            }
            parts.append({"input": path, "range": chosen})
        first += events
        faults += own_faults if reaches_end else []
    nothing = {"input": job["inputs"][0], "range": {"skip": 0, "max_events": 0}}
    return {
        "job": job,
        "events": max(end - start, 0),
        "parts": parts or [nothing],
        "faults": faults,
    }
