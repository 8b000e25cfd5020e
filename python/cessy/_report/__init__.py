"""An output folder as one HTML page."""

from pathlib import Path

from .._files import check_not_a_table, output_tables, reading, require, whole_file
from .._options import PathName


def report(
    folder: PathName,
    output: PathName | None = None,
    *,
    event: int | None = None,
    overwrite: bool = False,
) -> Path:
    """Draws an event, occupancies, spectra and errors into one self-contained page, and gives its path.

    That is `report.html` in `folder` by default. `event` is the position of the event to display.
    """
    require("report", "hist", "matplotlib", "mplhep")
    from .page import is_report, render

    tables = output_tables(folder)
    path = Path(folder) / "report.html" if output is None else Path(output)
    check_not_a_table(folder, path)
    with reading(folder), whole_file(path, overwrite or is_report(path)) as partial:
        partial.write_text(render(str(folder), tables, event), "utf-8", errors="replace")
    return path
