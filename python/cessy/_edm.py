"""The raw data of EDM ROOT files, as FRD."""

import os
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ._files import require, whole_file
from ._native import Error, edm_to_frd
from ._options import PathName, listed, text

_COLLECTION = "FEDRawDataCollection_"
_AUXILIARY_VERSION = 11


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
    if Path(output).suffix.lower() == ".root":
        raise Error(f"{os.fspath(output)} would hold FRD, not ROOT; end its name in .raw")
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
