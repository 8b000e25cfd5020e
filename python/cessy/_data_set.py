"""The output folder of `submit`.

Each task writes its part into `_parts`. Only when all are there do they move into the tables' folders,
so an unfinished data set neither passes as a whole one nor costs an earlier one.
"""

import json
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeAlias

from ._files import whole_file
from ._native import Error

Plan: TypeAlias = dict[str, Any]
"""The `job`, and its `parts`, `events` and `faults`."""

_PLAN = "_job.json"


class DataSet:
    def __init__(
        self, folder: Path, job: dict[str, Any], new_plan: Callable[[], Plan], overwrite: bool
    ) -> None:
        """Takes up what the folder holds of `job`."""
        self._folder, self._parts, self._tables = folder, folder / "_parts", job["tables"]
        finished, started = _read_plan(folder), _read_plan(self._parts)
        if not overwrite and (changes := _changes(finished or started, job)):
            cause = f"{folder} holds a job with other {' and '.join(changes)}"
            raise Error(f"{cause}; pass overwrite=True to replace it")
        self._continues = finished is not None and not overwrite
        own = finished["job"]["tables"] if finished else []
        self._replaced = [] if self._continues else own
        self._check_nothing_is_lost(own, job, is_started=started is not None)

        known = finished if self._continues else started
        self.plan = known if known and not _changes(known, job) else new_plan()
        if self.plan != started:
            if started:
                self._clear_parts()
            _write_plan(self._parts, self.plan)

    def _check_nothing_is_lost(self, own: list[str], job: dict[str, Any], is_started: bool) -> None:
        others = [self._path(table) for table in self._tables if table not in own]
        others += [] if is_started else [*self._parts.glob("[!.]*")]
        for path in filter(Path.exists, others):
            raise Error(f"{path} already exists, and is not from `submit`; choose another folder")
        for path in map(self._path, self._replaced):
            if path.is_symlink() or path.is_file():
                raise Error(f"{path} is no longer a folder of parts; choose another folder")
        removed = [path.resolve() for path in [*map(self._path, self._replaced), self._parts]]
        for file, *_ in job["input files"]:
            if any(Path(file).resolve().is_relative_to(path) for path in removed):
                raise Error(f"{file} is input of this job; choose another output folder")

    def _path(self, table: str) -> Path:
        return self._folder / f"{table}.parquet"

    def staging(self, part: int) -> Path:
        """Where a task leaves its tables."""
        return self._parts / str(part)

    def _places(self, table: str, part: int) -> tuple[Path, Path]:
        """That file, and where it ends up. The name lets a reader notice a missing part."""
        path, name = self._path(table), f"part-{part:08}-of-{len(self.plan['parts']):08}.parquet"
        return self.staging(part) / path.name, path / name

    def missing_parts(self) -> list[int]:
        def is_made(table: str, part: int) -> bool:
            staged, final = self._places(table, part)
            return _is_whole(staged) or (self._continues and _is_whole(final))

        parts = range(len(self.plan["parts"]))
        return [part for part in parts if not all(is_made(table, part) for table in self._tables)]

    def assemble(self) -> None:
        """`events` goes first and comes last, so that a folder that has it holds one result."""
        for path in map(self._path, sorted(self._replaced, key="events".__ne__)):
            if path.exists():
                shutil.rmtree(path)
        _write_plan(self._folder, self.plan)
        for table in sorted(self._tables, key="events".__eq__):
            self._path(table).mkdir(exist_ok=True)
            for part in range(len(self.plan["parts"])):
                staged, final = self._places(table, part)
                if staged.exists() and not _is_whole(final):
                    staged.replace(final)
        self._clear_parts()

    def _clear_parts(self) -> None:
        """The plan goes last, since it shows that the others are ours."""
        for folder in filter(Path.is_dir, self._parts.iterdir()):
            shutil.rmtree(folder, ignore_errors=True)
        shutil.rmtree(self._parts, ignore_errors=True)

    def damaged_events(self) -> int:
        import pyarrow.dataset

        events = pyarrow.dataset.dataset(self._path("events"))
        is_damaged = pyarrow.dataset.field("fault") != 0
        return int(events.count_rows(filter=is_damaged)) if "fault" in events.schema.names else 0


def _is_whole(path: Path) -> bool:
    import pyarrow.parquet

    try:
        pyarrow.parquet.read_metadata(path)
    except (FileNotFoundError, pyarrow.ArrowInvalid):
        return False
    return True


def _changes(plan: Plan | None, job: dict[str, Any]) -> list[str]:
    return [key for key in job if plan and plan["job"].get(key) != job[key]]


def _read_plan(folder: Path) -> Plan | None:
    return json.loads((folder / _PLAN).read_text()) if (folder / _PLAN).exists() else None


def _write_plan(folder: Path, plan: Plan) -> None:
    with whole_file(folder / _PLAN, overwrite=True) as partial:
        partial.write_text(json.dumps(plan, indent=1))
