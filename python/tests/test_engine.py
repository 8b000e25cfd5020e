import _thread
import re
import runpy
import shutil
import struct
import threading
from pathlib import Path

import awkward as ak
import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import cessy

EMPTY_EVENT = struct.pack("<6I", 6, 7, 1, 1, 0, 0)


@pytest.fixture
def raw(data):
    return (data / "simulated.raw").read_bytes()


def test_tables_are_those_of_the_command(data, output):
    names = [path.stem for path in output.glob("*.parquet")]
    tables = cessy.reconstruct(data, tables=names)
    assert sorted(tables) == sorted(names)
    for name, table in tables.items():
        assert pa.table(table).equals(pq.read_table(output / f"{name}.parquet"))
        assert len(pl.DataFrame(table)) == len(table.to_pandas()) == len(table)
        assert ak.num(table.to_awkward()).tolist() == table.counts.tolist()


def test_tables_cross_without_a_copy_and_outlive_their_job(data):
    hits = cessy.reconstruct(data, tables="pixel_rechits")["pixel_rechits"]
    first, second = (pa.table(hits)["x"].chunk(0) for _ in range(2))
    assert first.buffers()[1].address == second.buffers()[1].address
    values = first.to_pylist()
    del hits
    cessy.reconstruct(data, tables="pixel_rechits", skip=1)
    cessy.clear_cache()
    assert first.to_pylist() == values


def test_empty_events_have_their_list(data, raw):
    inputs = [EMPTY_EVENT, raw, EMPTY_EVENT]
    tables = cessy.reconstruct(inputs, conditions=data, tables=["pixel_rechits", "pixel_errors"])
    hits = tables["pixel_rechits"].to_awkward()
    assert (ak.num(hits) > 0).tolist() == [False] + [True] * 6 + [False]
    assert str(hits.x.type) == "8 * var * float32"
    assert tables["pixel_errors"].to_awkward().fed.tolist() == [[]] * 8
    nothing = cessy.reconstruct(data, max_events=0)
    assert [len(table.to_awkward()) for table in nothing.values()] == [0] * len(nothing)


def test_batches_join_up_and_can_be_left(data):
    options = {"tables": "strip_clusters", "skip": 1}
    batches = [tables["strip_clusters"] for tables in cessy.iterate(data, batch=2, **options)]
    assert [(b.first_event, len(b.counts)) for b in batches] == [(1, 2), (3, 2), (5, 1)]
    whole = cessy.reconstruct(data, **options)["strip_clusters"]
    assert pa.concat_tables(map(pa.table, batches)).equals(pa.table(whole))
    assert len(next(cessy.iterate([data] * 100, batch=1, **options))["events"]) == 1


def test_tables_in_memory_are_input(data):
    first = cessy.reconstruct(data, tables=["ecal_digis", "ecal_rechits"])
    shuffled = first["ecal_digis"].to_pandas().astype("int64").sample(frac=1, random_state=1)
    for digis in [first["ecal_digis"], shuffled, pl.DataFrame(first["ecal_digis"])]:
        again = cessy.reconstruct({**first, "ecal_digis": digis}, conditions=data)
        assert pa.table(again["ecal_rechits"]).equals(pa.table(first["ecal_rechits"]))
    with pytest.raises(cessy.Error, match="<input 0>/ecal_digis.*`det_id` is missing"):
        cessy.reconstruct({"ecal_digis": shuffled.drop(columns="det_id")}, conditions=data)
    with pytest.raises(TypeError, match="tables by name"):
        cessy.reconstruct(shuffled, conditions=data)


def test_changed_conditions_and_parameters_take_effect(data, raw, tmp_path):
    def hits(**options):
        tables = cessy.reconstruct(
            raw, conditions=[data, tmp_path], tables="pixel_rechits", **options
        )
        return pa.table(tables["pixel_rechits"])

    shutil.copy(data / "beamspot.bin", tmp_path)
    before = hits()
    assert len(hits(parameters={"pixel": {"charge_cut": np.int64(30000)}})) < len(before)
    (tmp_path / "beamspot.bin").write_bytes(np.ones(11, "<f4").tobytes())
    assert np.allclose(before["x"].to_numpy() - hits()["x"].to_numpy(), 1, atol=1e-4)


def test_errors_have_the_messages_of_the_command(data, command):
    for options, arguments in [
        ({"tables": "hits"}, ["--tables", "hits"]),
        ({"conditions": "-nowhere"}, ["--conditions=-nowhere"]),
        ({"parameters": {"pixel.cut": 1}}, ["--set", "pixel.cut=1"]),
        ({"threads": 0}, ["--threads", "0"]),
    ]:
        with pytest.raises(cessy.Error) as raised:
            cessy.reconstruct(data, **options)
        assert f"error: {raised.value}" in command("bench", data, *arguments, code=2)
    with pytest.raises(TypeError, match="unknown option `table`"):
        cessy.reconstruct(data, table="events")


def test_damage_is_told_and_the_rest_is_kept(data, raw):
    options = {"conditions": data, "tables": "pixel_rechits"}
    with pytest.warns(UserWarning, match="1 damaged events"):
        cessy.reconstruct(raw[:-1] + b"x", **options)
    with pytest.raises(cessy.IncompleteError, match="event 5, which starts at byte") as raised:
        cessy.reconstruct(raw[:-1], **options)
    assert len(raised.value.tables["events"]) == 5
    batches = cessy.iterate(raw[:-1], batch=5, **options)
    assert len(next(batches)["events"]) == 5
    with pytest.raises(cessy.IncompleteError):
        next(batches)


def test_another_thread_can_interrupt_a_job_that_would_take_an_hour(data, raw):
    threading.Timer(0.5, _thread.interrupt_main).start()
    with pytest.raises(KeyboardInterrupt):
        cessy.reconstruct(
            [raw] * 20_000, conditions=data, tables="pixel_vertices", backend="emulator", batch=1
        )


def test_the_tutorial_ends_in_a_plot(tmp_path, monkeypatch, capsys):
    page = (Path(__file__).parents[2] / "docs/tutorial.md").read_text()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")
    Path("tutorial.py").write_text("".join(re.findall("```python\n(.*?)```", page, re.DOTALL)))
    names = runpy.run_path("tutorial.py")
    assert f"hits: {len(names['tables']['pixel_rechits'])}" in capsys.readouterr().out
    assert (tmp_path / "pt.png").read_bytes().startswith(b"\x89PNG")


def test_the_command_runs_the_demo(command):
    assert "true hits found" in command("demo", "--collisions", 1, "--systems", "pixel")
