import re

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import cessy


def test_the_page_has_every_picture_and_needs_no_other_file(output, command, tmp_path):
    command("report", output, "--output", tmp_path / "page.html", "--event", 2)
    page = (tmp_path / "page.html").read_text()
    assert len(re.findall('<img alt="[^"]+" src="data:image/png;base64,iVBOR', page)) == 15
    assert not re.search('(src|href)="(?!data:)', page)
    assert "<h2>Event 2</h2>" in page and "&lt;b&gt;out" in page and "<b>" not in page


def test_errors_are_counted_and_missing_columns_are_no_fault(data, command, tmp_path):
    command("run", data, "--output", tmp_path, "--tables", "pixel_rechits", "--columns", "x")
    errors = {"event": [0, 0, 1], "fed": [50, 51, 50], "code": [1] * 3, "reason": ["<i>"] * 3}
    pq.write_table(pa.table(errors), tmp_path / "strip_errors.parquet")
    for _ in range(2):
        page = cessy.report(tmp_path).read_text()
        assert "<td>strip<td>50<td>&lt;i&gt;<td>2" in page and "<img" not in page


def test_refusals_name_their_cause_and_spare_other_files(data, output, tmp_path):
    (tmp_path / "mine.html").write_text("mine")
    with pytest.raises(cessy.Error, match="already exists"):
        cessy.report(output, tmp_path / "mine.html")
    with pytest.raises(cessy.Error, match="has no event 99"):
        cessy.report(output, tmp_path / "mine.html", event=99, overwrite=True)
    with pytest.raises(cessy.Error, match="no `events` table"):
        cessy.report(data)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
