import os
import struct
from pathlib import Path

import awkward as ak
import polars
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import uproot

import cessy
from cessy._native import edm_to_frd


def streamed(version, members):
    return struct.pack(">IH", 1 << 30 | len(members) + 2, version) + members


def collection(fragments, version=11):
    slots = [fragments.get(fed, b"") for fed in range(4097)]
    data = streamed(9, b"".join(struct.pack(">I", len(slot)) + slot for slot in slots))
    return streamed(
        version, streamed(10, b"") + streamed(0x4009, struct.pack(">HI", 10, 4097) + data)
    )


def auxiliary(run, lumi, event):
    identity = streamed(12, struct.pack(">IIQ", run, lumi, event))
    return (
        streamed(11, bytes(23))
        + identity
        + streamed(9, bytes(17))
        + streamed(10, bytes(8))
        + bytes(21)
    )


def test_an_entry_gives_the_hits_of_its_fragments(tmp_path):
    cessy.simulate(tmp_path, events=1, collisions=3, systems="pixel")
    rest, fragments = (tmp_path / "raw.bin").read_bytes()[4:], {}
    while rest:
        fed, size = struct.unpack_from("<II", rest)
        fragments[fed], rest = rest[8 : 8 + size], rest[8 + size :]
    del fragments[1024]
    event, is_framed = edm_to_frd(collection(fragments), auxiliary(383631, 5, 4_000_000_000))
    found, expected = cessy.reconstruct(event, conditions=tmp_path), cessy.reconstruct(tmp_path)
    assert is_framed and pa.table(found["pixel_rechits"]).equals(
        pa.table(expected["pixel_rechits"])
    )
    [row] = pa.table(found["events"]).to_pylist()
    assert (row["run"], row["lumi"], row["event_number"]) == (383631, 5, 4_000_000_000)


def test_what_is_not_understood_is_refused():
    for entry, cause in [
        ((collection({}, 10), auxiliary(1, 1, 1)), "FEDRawDataCollection has the class version 10"),
        ((collection({})[:-1], auxiliary(1, 1, 1)), "damaged"),
        ((collection({}), auxiliary(1, 1, 1 << 32)), "does not fit"),
    ]:
        with pytest.raises(cessy.Error, match=cause):
            edm_to_frd(*entry)


@pytest.mark.skipif("CESSY_TEST_DATA" not in os.environ, reason="needs CESSY_TEST_DATA")
def test_the_files_of_cmssw_are_converted(command, tmp_path):
    files = sorted(Path(os.environ["CESSY_TEST_DATA"], "daq").glob("*.root"))
    said = command("convert", *files, "--output", tmp_path / "a.raw")
    assert "Wrote 2 events" in said and "warning: 2 events have a fragment without" in said
    for event in struct.iter_unpack("<HH5I16s", (tmp_path / "a.raw").read_bytes()):
        assert event[:6] + event[7:] == (6, 1, 1, 1, 1, 16, bytes([*range(8), *range(100, 108)]))
    assert "already exists" in command("convert", files[0], "-o", tmp_path / "a.raw", code=2)
    assert "choose one" in command(
        "convert", files[0], "-o", tmp_path / "b", "--label", "x", code=2
    )
    (tmp_path / "cut.root").write_bytes(files[0].read_bytes()[:9000])
    assert "cut.root" in command("convert", tmp_path / "cut.root", "-o", tmp_path / "b", code=2)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.raw", "cut.root"]


def test_nanoaod_has_an_entry_for_each_event(data, output, command, tmp_path):
    command("convert", output, "--output", tmp_path / "nano.root")
    events = uproot.open(tmp_path / "nano.root")["Events"].arrays()
    assert (events.run.tolist(), events.event.tolist()) == ([7] * 6, [1, 2, 3, 4, 5, 6])
    tables = cessy.reconstruct(data, tables=["pixel_tracks", "pixel_vertices", "hgcal_rechits"])
    tracks = tables["pixel_tracks"].to_awkward()
    assert events.PixelTrack_pt.tolist() == tracks.pt.tolist()
    assert events.PixelTrackHit_value.tolist() == ak.flatten(tracks.hits, axis=2).tolist()
    assert events.nPixelVertex.tolist() == tables["pixel_vertices"].counts.tolist()
    assert events.nHgcalRechit.tolist() == tables["hgcal_rechits"].counts.tolist()
    assert events.nPixelError.tolist() == [0] * 6
    amplitudes = pq.read_table(output / "strip_clusters.parquet")["amplitudes"].to_pylist()
    assert ak.flatten(events.StripClusterAmplitude_value).to_numpy().tobytes() == b"".join(
        amplitudes
    )
    assert "no EDM file" in command("convert", tmp_path / "nano.root", "-o", tmp_path / "a", code=2)


@pytest.mark.parametrize("options", [["--skip", 4, "--format", "arrow"], ["--skip", 6]])
def test_nanoaod_of_a_part(data, command, tmp_path, options):
    command("run", data, "--output", tmp_path, *options)
    cessy.to_nanoaod(tmp_path, tmp_path / "nano.root")
    events = uproot.open(tmp_path / "nano.root")["Events"].arrays(["eventIndex", "nStripCluster"])
    assert events.eventIndex.tolist() == list(range(options[1], 6))
    assert ak.all(events.nStripCluster > 0)


def test_nanoaod_of_tables_that_were_saved_again(output, command, tmp_path):
    def read(name):
        return polars.read_parquet(output / f"{name}.parquet")

    read("events")[[4, 0, 2]].write_parquet(tmp_path / "events.parquet")
    for name in ["pixel_tracks", "strip_clusters"]:
        read(name).write_parquet(tmp_path / f"{name}.parquet")
    cessy.to_nanoaod(tmp_path, tmp_path / "some.root")
    cessy.to_nanoaod(output, tmp_path / "all.root")
    found, whole = (uproot.open(tmp_path / f)["Events"].arrays() for f in ["some.root", "all.root"])
    assert "StripClusterAmplitude_value" in found.fields and "PixelTrackHit_value" in found.fields
    assert found.tolist() == whole[found.fields][::2].tolist()

    tracks = tmp_path / "pixel_tracks.parquet"
    assert "named as input" in command("convert", tmp_path, "-o", tracks, "--overwrite", code=2)
    read("pixel_tracks").sort("pt").write_parquet(tracks)
    assert "order of `event`" in command("convert", tmp_path, "-o", tmp_path / "a.root", code=2)
