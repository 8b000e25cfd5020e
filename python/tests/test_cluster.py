import os
import signal
import struct
import time
from concurrent.futures import ThreadPoolExecutor

import pyarrow.parquet as pq
import pytest
from distributed import Client

import cessy

TABLES = "pixel_rechits,pixel_tracks"


@pytest.fixture(scope="module")
def client():
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": "127.0.0.1:0"}
    with Client(host="127.0.0.1", **options) as client:
        yield client


def test_a_killed_worker_changes_nothing(client, data, command, tmp_path):
    inputs, out = [data / "simulated.raw"] * 40, tmp_path / "out"
    victim = next(iter(client.run(os.getpid).values()))
    with ThreadPoolExecutor() as pool:
        running = pool.submit(cessy.submit, client, inputs, out, tables=TABLES, events_per_task=4)
        while not (running.done() or any(out.glob("_parts/*/events.parquet"))):
            time.sleep(0.002)
        assert not running.done() and not (out / "events.parquet").exists()
        os.kill(victim, signal.SIGKILL)
        assert running.result() == cessy.Submission(events=240, parts=80, computed_parts=80)
    command("run", *inputs, "--output", tmp_path / "single", "--tables", TABLES)
    assert command("compare", out, tmp_path / "single").count("matches") == 3
    found, expected = (
        pq.read_table(f / "pixel_tracks.parquet") for f in [out, tmp_path / "single"]
    )
    assert found.equals(expected)


def test_a_rerun_makes_only_the_missing_parts(client, data, command, tmp_path):
    def submit(**options):
        return cessy.submit(client, [data, data], tmp_path / "out", skip=3, max_events=8, **options)

    assert submit(events_per_task=2) == cessy.Submission(8, 5, 5)
    parts = sorted((tmp_path / "out/hgcal_rechits.parquet").iterdir())
    times = [part.stat().st_mtime_ns for part in parts]
    parts[0].unlink()
    assert "only 4 of its 5 parts" in command("inspect", tmp_path / "out", code=2)
    assert (submit().computed_parts, submit().computed_parts) == (1, 0)
    parts[0].write_bytes(b"")
    assert submit().computed_parts == 1
    with pytest.raises(cessy.Error, match="unknown compression"):
        submit(compression="gzip")
    (tmp_path / "late/run=7").mkdir(parents=True)
    (tmp_path / "late/run=7/hgcal.toml").write_text("broken")
    with pytest.raises(cessy.Error, match="hgcal.toml"):
        submit(conditions=[data, tmp_path / "late"], tables="hgcal_rechits", overwrite=True)
    assert [part.stat().st_mtime_ns for part in parts[1:]] == times[1:]
    command("run", data, data, "--output", tmp_path / "single", "--skip", 3, "--max-events", 8)
    command("compare", tmp_path / "out", tmp_path / "single")

    with pytest.raises(cessy.Error, match="with other parameters"):
        submit(parameters={"pixel.charge_cut": 1})
    submit(tables="pixel_errors", overwrite=True)
    names = sorted(path.name for path in (tmp_path / "out").iterdir())
    assert names == ["_job.json", "events.parquet", "pixel_errors.parquet"]
    with pytest.raises(cessy.Error, match="is not from `submit`"):
        cessy.submit(client, data, tmp_path / "single", overwrite=True)


def test_a_file_without_a_whole_event_marks_the_data_set(client, data, command, tmp_path):
    (tmp_path / "cut.raw").write_bytes((data / "simulated.raw").read_bytes()[:100])
    inputs = [data / "simulated.raw", tmp_path / "cut.raw"]
    with pytest.raises(cessy.IncompleteError, match="cut.raw: event 0"):
        cessy.submit(client, inputs, tmp_path / "out", conditions=data, tables=TABLES)
    assert "6 rows, incomplete" in command("inspect", tmp_path / "out")


def test_wrong_conditions_are_noticed_in_small_tasks(client, data, tmp_path):
    (tmp_path / "fedIds.bin").write_bytes(struct.pack("<II", 1, 1200))
    options = {"conditions": [data, tmp_path], "tables": TABLES, "events_per_task": 1}
    with pytest.raises(cessy.Error, match="uncabled"):
        cessy.submit(client, [data] * 4, tmp_path / "out", **options)


def test_a_local_cluster_keeps_the_whole_events_of_a_cut_file(data, command, tmp_path):
    (tmp_path / "cut.raw").write_bytes((data / "simulated.raw").read_bytes()[:-1])
    with pytest.raises(cessy.IncompleteError, match="cut.raw: event 5"):
        cessy.submit(None, tmp_path / "cut.raw", tmp_path / "out", conditions=data, tables=TABLES)
    assert pq.read_table(tmp_path / "out/events.parquet")["event"].to_pylist() == [0, 1, 2, 3, 4]
    assert "rows, incomplete" in command("inspect", tmp_path / "out")
    assert "incomplete" in command("convert", tmp_path / "out", "-o", tmp_path / "nano.root")
