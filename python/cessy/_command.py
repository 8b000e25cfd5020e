"""The `cessy` command: the engine's own, with `convert` and `report` added."""

import argparse
import signal
import sys
import warnings
from pathlib import Path

from . import _native
from ._edm import to_frd
from ._nanoaod import to_nanoaod
from ._report import report


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("cessy")
    commands = parser.add_subparsers(dest="command", required=True)
    about = "Turn EDM ROOT files into FRD, or an output folder into a NanoAOD-style ROOT file"
    convert = commands.add_parser("convert", description=about)
    convert.add_argument("inputs", nargs="+", metavar="INPUT", help="ROOT files, or one folder")
    convert.add_argument("-o", "--output", required=True, metavar="FILE", help="the file to write")
    convert.add_argument("--label", help="which FEDRawDataCollection, if there are several")
    page = commands.add_parser("report", description="Draw an output folder as one HTML page")
    page.add_argument("folder", metavar="OUTPUT_DIR")
    page.add_argument("-o", "--output", metavar="FILE", help="default: report.html in that folder")
    page.add_argument(
        "--event", type=int, metavar="N", help="the one to display; default: the first"
    )
    for command in (convert, page):
        command.add_argument("--overwrite", action="store_true", help="replace the file")
    return parser


def _execute(given: argparse.Namespace) -> str:
    if given.command == "report":
        page = report(given.folder, given.output, event=given.event, overwrite=given.overwrite)
        return f"Wrote {page}"
    if len(given.inputs) == 1 and Path(given.inputs[0]).is_dir():
        events = to_nanoaod(given.inputs[0], given.output, overwrite=given.overwrite)
    else:
        events = to_frd(given.inputs, given.output, label=given.label, overwrite=given.overwrite)
    return f"Wrote {events:,} events to {given.output}"


def main() -> int:
    if sys.argv[1:2] not in (["convert"], ["report"]):
        # Python's handler would only act once the engine has returned.
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        return _native.main(["cessy", *sys.argv[1:]])
    warnings.formatwarning = lambda message, *_, **__: f"warning: {message}\n"
    try:
        print(_execute(_parser().parse_args()))
    except _native.Error as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    return 0
