"""`export`, as read by DuckDB and by Perfetto's published schema."""

import csv
import sys
from collections import defaultdict

import pytest
from harness import PROGRAMS, need_module


def exported(vramtrace, trace, kind):
    file = vramtrace.folder / f"export.{kind}"
    result = vramtrace("export", trace, "--to", kind, "--output", file)
    assert (result.returncode, result.stderr) == (0, "")
    return file


@pytest.fixture
def query(vramtrace):
    duckdb = need_module("duckdb")

    def query(trace, columns, rest=""):
        file = exported(vramtrace, trace, "csv")
        return duckdb.sql(f"select {columns} from '{file}' {rest}").fetchall()

    return query


def test_duckdb_finds_our_totals(story, query):
    assert query(story.trace, "count(made_ns), count(freed_ns), sum(bytes)") == [
        (41, 20, 5000 + 210 * 1001)
    ]
    leaks = "where verdict = 'leak' group by all"
    assert query(story.trace, "function, line, sum(bytes), count(distinct run_id)", leaks) == [
        ("leak", 7, 210, 20)
    ]
    lived = "where lifetime_ns = freed_ns - made_ns and lifetime_ns > 0 and bytes = 1000 * run_id"
    assert query(story.trace, "count(*)", lived) == [(20,)]


def test_the_peak_can_be_worked_out_from_the_rows(vramtrace, query):
    outcome = vramtrace.run(PROGRAMS / "api_cases", "iterates_unmarked", 10)
    rows = query(outcome.trace, "made_ns, freed_ns, bytes", "where kind = 'device'")
    live_at = [
        sum(size for made, freed, size in rows if made <= time < (freed or 2**63))
        for time, *_ in rows
    ]
    assert max(live_at) == max(run["peak_bytes"] for run in outcome.report["runs"])
    assert query(outcome.trace, "count(made_ns), count(freed_ns)") == [outcome.counts]


@pytest.mark.parametrize("separator", [",", ";"])
def test_no_cell_starts_a_formula(vramtrace, story, separator):
    text = exported(vramtrace, story.trace, "csv").read_text()
    rows = list(csv.reader(text.splitlines(), delimiter=separator))
    assert len(rows) == 1 + 41
    assert not [cell for row in rows for cell in row if cell.lstrip(' "')[:1] in tuple("=+-@")]
    assert "\x1b" not in text


def perfetto_tracks(file):
    """Each track's descriptor and events. A field that the schema lacks is a failure."""
    schema = need_module("perfetto.protos.perfetto.trace.perfetto_trace_pb2")
    trace = schema.Trace.FromString(file.read_bytes())
    size = trace.ByteSize()
    trace.DiscardUnknownFields()
    assert trace.ByteSize() == size
    tracks, events = {}, defaultdict(list)
    for packet in trace.packet:
        assert packet.trusted_packet_sequence_id != 0
        if packet.HasField("track_descriptor"):
            assert packet.track_descriptor.parent_uuid in (0, *tracks)
            tracks[packet.track_descriptor.uuid] = packet.track_descriptor
        else:
            assert packet.track_event.track_uuid in tracks
            events[packet.track_event.track_uuid].append((packet.timestamp, packet.track_event))
    return [(track, events[uuid]) for uuid, track in tracks.items()]


def slices(events):
    open_slices = []
    assert [time for time, _ in events] == sorted(time for time, _ in events)
    for time, event in events:
        if event.type == event.TYPE_SLICE_BEGIN:
            open_slices.append((time, event))
        else:
            assert event.type == event.TYPE_SLICE_END
            start, begin = open_slices.pop()
            yield {each.name: each.uint_value for each in begin.debug_annotations} | {
                "name": begin.name,
                "seconds": (time - start) / 1e9,
            }
    assert open_slices == []


def test_perfetto_gets_a_counter_and_the_runs(vramtrace, story):
    tracks = perfetto_tracks(exported(vramtrace, story.trace, "perfetto"))
    (process, _), (memory, counts), (_, runs) = tracks
    assert process.process.pid == story.report["processes"][0]["pid"]
    assert (memory.name, memory.counter.unit) == ("GPU 0 in use", memory.counter.UNIT_SIZE_BYTES)
    values = [event.counter_value for _, event in counts if event.type == event.TYPE_COUNTER]
    assert (len(values), max(values), values[-1]) == (41 + 20, 25_210, 5210)
    found = list(slices(runs))
    assert found[0]["name"] == "test_1"
    for field in "id", "seconds", "peak_bytes", "live_bytes_at_end":
        assert [each[field] for each in found] == [run[field] for run in story.report["runs"]]


@pytest.mark.usefixtures("gpu_module")
def test_runs_that_overlap_keep_their_own_lengths(vramtrace):
    script = """
        import threading, vramtrace
        from gpu import Block
        begun, ended = threading.Event(), threading.Event()
        def second():
            with vramtrace.run("second"):
                begun.set(), ended.wait()
        with vramtrace.run("first"):
            Block(4), threading.Thread(target=second).start(), begun.wait()
        ended.set()
    """
    outcome = vramtrace.run(sys.executable, vramtrace.write("overlap.py", script))
    tracks = perfetto_tracks(exported(vramtrace, outcome.trace, "perfetto"))
    found = [each for track, events in tracks if track.name == "Runs" for each in slices(events)]
    assert [(each["name"], each["seconds"]) for each in found] == [
        (run["name"], run["seconds"]) for run in outcome.report["runs"]
    ]


def test_a_gap_is_told_and_a_failure_keeps_the_old_file(vramtrace, story):
    [file] = story.trace.glob("*.vtrace")
    file.write_bytes(file.read_bytes()[:-20])
    assert "the trace has a gap" in vramtrace("export", story.trace, "--to=csv").stderr
    old = vramtrace.write("old.csv", "kept")
    assert vramtrace("export", "story.py", "--to=csv", "--output", old).returncode == 2
    assert old.read_text() == "kept"
