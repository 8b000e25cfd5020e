"""Reconstruction for CERN's CMS detector, on CPUs and NVIDIA GPUs."""

from ._cluster import Submission, submit
from ._edm import to_frd
from ._engine import iterate, reconstruct, simulate
from ._nanoaod import to_nanoaod
from ._native import VERSION, Error, IncompleteError, clear_cache
from ._options import Input, Options
from ._report import report
from ._table import Table

__version__ = VERSION
__all__ = [
    "Error",
    "IncompleteError",
    "Input",
    "Options",
    "Submission",
    "Table",
    "clear_cache",
    "iterate",
    "reconstruct",
    "report",
    "simulate",
    "submit",
    "to_frd",
    "to_nanoaod",
]
