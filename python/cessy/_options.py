"""From Python's arguments to the command line's, so that they are checked in one place."""

import json
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, TypeAlias, TypedDict

from . import _native

PathName: TypeAlias = str | os.PathLike[str]
Input: TypeAlias = PathName | bytes | bytearray | memoryview | Mapping[str, Any]
"""A file or folder, the bytes of a raw file, or Arrow tables by name with any bytes as `raw`."""


class Options(TypedDict, total=False):
    """Each is the option of `cessy run` with that name. `None` leaves the default."""

    conditions: PathName | Sequence[PathName] | None
    tables: str | Sequence[str] | None
    columns: str | Sequence[str] | None
    parameters: Mapping[str, Any] | None
    """As `--set`: `{"pixel.charge_cut": 3000}` or `{"pixel": {"charge_cut": 3000}}`."""
    config: PathName | None
    backend: Literal["auto", "cpu", "cuda", "emulator"] | None
    devices: int | Sequence[int] | None
    gpu_memory: int | None
    threads: int | None
    batch: int | None
    simd: str | None
    skip: int | None
    max_events: int | None
    shard: str | None
    first_event: int | None


def listed(value: Any) -> list[Any]:
    """One value or several, as a list."""
    is_one = isinstance(value, str | bytes | bytearray | memoryview | Mapping)
    is_one = is_one or any(hasattr(value, name) for name in ["__arrow_c_stream__", "read"])
    is_one = is_one or not isinstance(value, Iterable)
    return [value] if is_one else list(value)


def text(value: Any) -> str:
    return os.fsdecode(value) if isinstance(value, os.PathLike) else str(value)


def settings(parameters: Mapping[str, Any] | None, prefix: str = "") -> list[str]:
    """As `system.key=value`. These values look the same in JSON and in TOML."""
    found = []
    for key, value in (parameters or {}).items():
        if isinstance(value, Mapping):
            found += settings(value, f"{prefix}{key}.")
        else:
            found.append(f"{prefix}{key}={json.dumps(value, default=_plain)}")
    return found


def _plain(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else list(value)


def arguments(options: Options) -> list[str]:
    found = []
    for name, value in options.items():
        if name not in Options.__annotations__:
            known = ", ".join(Options.__annotations__)
            raise TypeError(f"unknown option `{name}`; expected one of: {known}")
        if name == "parameters":
            found += [f"--set={setting}" for setting in settings(options["parameters"])]
        elif value is not None:
            found += [f"--{name.replace('_', '-')}={text(item)}" for item in listed(value)]
    return found


def _contents(source: Any) -> tuple[bytes | None, dict[str, Any]]:
    if isinstance(source, bytes | bytearray | memoryview):
        return bytes(source), {}
    if not isinstance(source, Mapping):
        raise TypeError(
            "an input is a path, raw bytes, or tables by name such as {'ecal_digis': table}, "
            f"not {type(source).__name__}"
        )
    tables = {name: table for name, table in source.items() if name != "raw"}
    for name, table in tables.items():
        if not hasattr(table, "__arrow_c_stream__"):
            raise TypeError(f"`{name}` is {type(table).__name__}, not an Arrow table or data frame")
    if not isinstance(source.get("raw", b""), bytes | bytearray | memoryview):
        raise TypeError(f"`raw` is {type(source['raw']).__name__}, not bytes")
    return bytes(source["raw"]) if "raw" in source else None, tables


def job(inputs: Input | Iterable[Input], options: Options) -> _native.Job:
    paths, in_memory = [], {}
    for number, source in enumerate(listed(inputs)):
        if isinstance(source, str | os.PathLike):
            paths.append(text(source))
        else:
            paths.append(f"<input {number}>")
            in_memory[paths[-1]] = _contents(source)
    return _native.Job([*arguments(options), "--", *paths], in_memory)
