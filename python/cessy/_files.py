"""What the converters, the report and the cluster share."""

import importlib
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ._native import Error, TableFile, list_tables
from ._options import PathName


def require(extra: str, *modules: str) -> None:
    """Names the extra that is missing."""
    for module in modules:
        try:
            importlib.import_module(module)
        except ModuleNotFoundError as error:
            raise Error(f"this needs {module}; install Cessy with its extra `{extra}`") from error


@contextmanager
def whole_file(output: PathName, overwrite: bool) -> Iterator[Path]:
    """A path to write to, which only becomes `output` if all goes well."""
    path = Path(output)
    if os.path.lexists(path) and not overwrite:
        raise Error(f"{path} already exists; pass --overwrite to replace it")
    partial = path.with_name(f".cessy-partial-{secrets.token_hex(4)}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield partial
        partial.replace(path)
    except OSError as error:
        raise Error(f"cannot write {path}: {error.strerror or error}") from error
    finally:
        if partial.exists():
            partial.unlink()


def output_tables(folder: PathName) -> dict[str, TableFile]:
    tables = list_tables(folder)
    if "events" not in tables:
        raise Error(
            f"{os.fspath(folder)} has no `events` table, so it is no finished output folder"
        )
    return tables


def check_not_a_table(folder: PathName, output: PathName) -> None:
    """Fails if writing `output` would replace a table of `folder`, or pass as one."""
    path, folder = Path(output).resolve(), Path(folder).resolve()
    if path.is_relative_to(folder) and path.suffix.lower() in (".parquet", ".arrow"):
        raise Error(f"{os.fspath(output)} is named as input of this job; choose another file")


@contextmanager
def reading(folder: PathName) -> Iterator[None]:
    """Names the folder if one of its tables turns out to be damaged."""
    import pyarrow

    try:
        yield
    except pyarrow.ArrowException as error:
        raise Error(f"cannot read {os.fspath(folder)}: {error}") from error
