"""One job on many machines, through Dask.

Each task writes its part into `_parts`. Only when all are there do they move into the tables' folders,
so that an unfinished data set does not pass as a whole one.
"""

from __future__ import annotations

import json
import os
import shutil
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Unpack

from . import _options
from ._engine import warn_of_damage
from ._files import require, whole_file
from ._native import VERSION, Error, IncompleteError
from ._options import Options, PathName, listed

if TYPE_CHECKING:
    from distributed import Client

_PLAN = "_job.json"
_PARTS = "_parts"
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
    compression: Literal["none", "snappy", "zstd"] = "none",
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
    paths, folder = [os.path.abspath(path) for path in listed(inputs)], Path(output).absolute()
    options = _for_workers(options)
    job = client.submit(_describe, paths, options, pure=False).result()
    plan = None if overwrite else _earlier_plan(folder, job)
    if plan is None:
        counts = client.gather(client.map(_count, paths, pure=False))
        threads = sum(client.nthreads().values())
        plan = _new_plan(job, counts, options, events_per_task, threads)
        _start(folder, plan, overwrite)

    tables = job["tables"]
    missing = [i for i in range(len(plan["parts"])) if not _is_made(folder, tables, i)]
    tasks = []
    for i in missing:
        part = plan["parts"][i]
        chosen: Options = {**options, "tables": tables, **part["range"]}
        target = _staging(folder, i)
        tasks.append(client.submit(_make, part["input"], target, chosen, compression, pure=False))
    try:
        damaged_events = sum(client.gather(tasks))
    finally:
        client.cancel(tasks)
    _assemble(folder, tables, len(plan["parts"]))
    warn_of_damage(damaged_events)
    if plan["faults"]:
        raise IncompleteError("\n".join(plan["faults"]))
    events = sum(part["range"]["max_events"] for part in plan["parts"])
    return Submission(events, len(plan["parts"]), len(missing))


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
    tables, conditions = job.table_names(), job.conditions_files()
    files = job.input_files() + [_options.text(path) for path in [options.get("config")] if path]
    names = ["columns", "parameters", "skip", "max_events", "first_event"]
    chosen: Any = {name: options.get(name) for name in names}
    return {
        "version": VERSION,
        "inputs": paths,
        "input files": [[f, os.stat(f).st_size, os.stat(f).st_mtime_ns] for f in files],
        "conditions": conditions,
        "tables": tables,
        "options": sorted(_options.arguments(chosen)),
    }


def _count(path: str) -> tuple[int, list[str]]:
    return _options.job(path, {}).count_events()


def _make(path: str, folder: Path, options: Options, compression: str) -> int:
    return _options.job(path, options).write(folder, compression)


def _new_plan(
    job: dict[str, Any],
    counts: list[tuple[int, list[str]]],
    options: Options,
    size: int | None,
    threads: int,
) -> dict[str, Any]:
    start, end = options.get("skip") or 0, sum(events for events, _ in counts)
    if (most := options.get("max_events")) is not None:
        end = min(end, start + most)
    if size is None:
        share = -(-(end - start) // (_TASKS_PER_THREAD * threads)) if threads else end
        size = max(1, min(share, _MOST_EVENTS_PER_TASK))
    parts, faults, first = [], [], 0
    for path, (events, own_faults) in zip(job["inputs"], counts, strict=True):
        last = min(end, first + events)
        for at in range(max(start, first), last, size):
            position = first + (options.get("first_event") or 0)
            chosen = {
                "first_event": position,
                "skip": at - first,
                "max_events": min(size, last - at),
            }
            parts.append({"input": path, "range": chosen})
        first += events
        faults += own_faults if start <= first and (most is None or first < start + most) else []
    nothing = {"input": job["inputs"][0], "range": {"skip": 0, "max_events": 0}}
    return {"job": job, "parts": parts or [nothing], "faults": faults}


def _earlier_plan(folder: Path, job: dict[str, Any]) -> Any:
    if not (folder / _PLAN).exists():
        return None
    plan = json.loads((folder / _PLAN).read_text())
    if changed := [key for key in job if plan["job"].get(key) != job[key]]:
        cause = f"{folder} holds a job with other {' and '.join(changed)}"
        raise Error(f"{cause}; pass overwrite=True to replace it")
    return plan


def _start(folder: Path, plan: dict[str, Any], overwrite: bool) -> None:
    """Removes an earlier data set, and nothing else."""
    is_earlier = (folder / _PLAN).exists()
    earlier = json.loads((folder / _PLAN).read_text())["job"]["tables"] if is_earlier else []
    for table in plan["job"]["tables"]:
        if table not in earlier and (path := folder / f"{table}.parquet").exists():
            raise Error(f"{path} already exists, and is not from `submit`; choose another folder")
    names = [f"{table}.parquet" for table in sorted(earlier, key="events".__ne__)] + [_PARTS]
    old = [(folder / name).resolve() for name in names if is_earlier and (folder / name).exists()]
    for file, *_ in plan["job"]["input files"]:
        if any(Path(file).resolve().is_relative_to(path) for path in old):
            raise Error(f"{file} is input of this job; choose another output folder")
    for path in old:
        shutil.rmtree(path)
    with whole_file(folder / _PLAN, overwrite) as partial:
        partial.write_text(json.dumps(plan, indent=1))


def _staging(folder: Path, part: int) -> Path:
    return folder / _PARTS / str(part)


def _places(folder: Path, table: str, part: int) -> tuple[Path, Path]:
    """Where a task leaves a table's part, and where that ends up."""
    name = f"{table}.parquet"
    return _staging(folder, part) / name, folder / name / f"part-{part:08}.parquet"


def _is_made(folder: Path, tables: list[str], part: int) -> bool:
    return all(any(path.exists() for path in _places(folder, table, part)) for table in tables)


def _assemble(folder: Path, tables: list[str], parts: int) -> None:
    for table in sorted(tables, key="events".__eq__):
        for part in range(parts):
            staged, final = _places(folder, table, part)
            if staged.exists() and not final.exists():
                final.parent.mkdir(exist_ok=True)
                staged.replace(final)
    shutil.rmtree(folder / _PARTS, ignore_errors=True)
