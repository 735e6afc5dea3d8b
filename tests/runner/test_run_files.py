"""What a run writes, and what it leaves alone."""

import errno
import json
import re
import shutil
import threading
import time
from contextlib import closing, suppress
from pathlib import Path

import numpy as np
import pytest
from running import (
    PATIENCE,
    TUBE,
    Listener,
    assert_same_run,
    checkpoints,
    contents,
    no_picture,  # noqa: F401
    snapshots,
    state,
    summary,
    table,
)

import amr
from amr.device import Span
from amr.runner import Run, timeline
from amr.simulation.stepper import Stepper
from amr.storage import read_frame, write_frame
from amr.storage.folder import RunFolder

pytestmark = pytest.mark.usefixtures("no_picture")
NO_GAUGES = TUBE.replace("gauges = { near = [0.6] }", "")


@pytest.fixture(scope="module")
def plain(make_case, tmp_path_factory):
    return amr.run(make_case(TUBE), tmp_path_factory.mktemp("plain")).output


def test_snapshots_every_tenth_up_to_three_tenths_are_four_files(plain):
    assert [path.name for path in snapshots(plain)] == [f"tube_hdf5_plt_cnt_000{n}.hdf" for n in range(4)]
    assert [snapshot.time for snapshot in amr.snapshots(plain)] == [0, 0.1, 0.2, 0.3]


def test_no_step_is_a_sliver(make_case, plain, tmp_path):
    just_past_a_step = float(table(plain / "history.csv")["time"][5]) + 1e-9
    amr.run(make_case(TUBE, output__snapshot_every=just_past_a_step), tmp_path)
    history = table(tmp_path / "history.csv")
    assert history["dt"][1:].min() > 0.3 * np.median(history["dt"])


@pytest.mark.parametrize(
    ("text", "changes", "options"),
    [
        (TUBE, {"output__checkpoint_every": 0.013}, {}),
        (TUBE, {"output__checkpoint_minutes": 1e-9}, {}),
        (NO_GAUGES, {}, {}),
        (TUBE, {}, {"trace": True}),
        (TUBE, {}, {"overlap": False}),
    ],
    ids=["checkpoint_every", "checkpoint_minutes", "no gauges", "trace", "no overlap"],
)
def test_checkpoints_gauges_and_traces_never_change_the_solution(make_case, plain, tmp_path, text, changes, options):
    Run(make_case(text, **changes), tmp_path, **options).execute()
    assert list(map(state, snapshots(tmp_path))) == list(map(state, snapshots(plain)))
    assert contents(tmp_path)["history.csv"] == contents(plain)["history.csv"]
    assert len(checkpoints(tmp_path)) == (2 if changes else 1)


def test_a_checkpoint_follows_each_step_that_passes_its_time(make_case, tmp_path):
    amr.run(make_case(TUBE, output__checkpoint_every=0.05, output__keep_checkpoints=99), tmp_path)
    times = table(tmp_path / "history.csv")["time"]
    expected = [times[times >= due][0] for due in (0.05, 0.1, 0.15, 0.2, 0.25, 0.3)]
    assert [read_frame(path).time for path in checkpoints(tmp_path)] == expected


def test_the_written_case_repeats_the_run(plain, tmp_path):
    amr.run(amr.load_case(plain / "case.toml"), tmp_path)
    assert_same_run(tmp_path, plain)
    assert contents(tmp_path)["case.toml"] == contents(plain)["case.toml"]


@pytest.mark.parametrize(("overlap", "most"), [(True, 2), (False, 1)])
def test_a_slow_disk_holds_the_solver_back(make_case, tmp_path, monkeypatch, overlap, most):
    capture, written, waiting = Stepper.capture, [], []

    def write_slowly(path, *arguments):
        time.sleep(0.02)
        write_frame(path, *arguments)
        written.append(path)

    def count_and_capture(*arguments, **options):
        captured = capture(*arguments, **options)
        waiting.append(len(waiting) + 1 - len(written))
        return captured

    monkeypatch.setattr("amr.runner.outputs.write_frame", write_slowly)
    monkeypatch.setattr(Stepper, "capture", count_and_capture)
    Run(make_case(TUBE, output__snapshot_every=0.02), tmp_path, overlap=overlap).execute()
    assert len(written) == 17
    assert max(waiting) <= most


def test_the_last_files_and_the_picture_are_made_side_by_side_and_appear_in_order(make_case, tmp_path, monkeypatch):
    names = ["tube_hdf5_plt_cnt_0003.hdf", "tube_hdf5_chk_0000.hdf", "mesh.png", "summary.json"]
    replace, appeared, drawn, checkpoint_written = Path.replace, [], threading.Event(), threading.Event()

    def write_the_last_snapshot_last(path, frame, await_turn, team):
        if path.name == names[0]:
            assert drawn.wait(PATIENCE) and checkpoint_written.wait(PATIENCE)
        write_frame(path, frame, lambda: (path.name == names[1] and checkpoint_written.set(), await_turn()), team)

    monkeypatch.setattr("amr.runner.outputs.write_frame", write_the_last_snapshot_last)
    monkeypatch.setattr("amr.analysis.save_mesh_picture", lambda _, path: (path.touch(), drawn.set()))
    monkeypatch.setattr(Path, "replace", lambda old, new: (replace(old, new), appeared.append(new.name)))
    amr.run(make_case(TUBE), tmp_path)
    assert appeared[-4:] == names


def test_a_trace_shows_launches_writes_and_phases(make_case, device, tmp_path):
    result = amr.run(make_case(TUBE, time__max_steps=5), tmp_path, trace=True)
    spans = [event for event in json.loads(contents(tmp_path)["trace.json"])["traceEvents"] if event["ph"] == "X"]
    assert {span["cat"] for span in spans} == {"solver", "file writes", *["copy to host"] * (device == "cuda")}
    written = {span["name"] for span in spans if span["cat"] == "file writes"}
    assert written == {path.name for path in tmp_path.glob("*.hdf")}
    assert "update" in result.summary["seconds_by_phase"]
    if device == "cuda":  # the phases lie within the launches, and every kind of work has some
        launched = sum(span["dur"] for span in spans if span["cat"] == "solver") / 1e6
        by_phase = result.summary["seconds_by_phase"].values()
        assert min(by_phase) > 0 and sum(by_phase) < launched
    manual = (Path(__file__).parents[2] / "docs/long-runs.md").read_text(encoding="utf-8")
    assert set(summary(tmp_path)) <= set(re.findall(r"`(\w+)`", manual))


@pytest.mark.parametrize("pressure", ["1", "where(t < 0.15, 1, -1)"], ids=["finished", "failed"])
def test_the_wall_time_spans_the_call_from_setting_up_to_the_picture(make_case, tmp_path, monkeypatch, pressure):
    clock, skipped = time.perf_counter, []
    monkeypatch.setattr(time, "perf_counter", lambda: clock() + sum(skipped))
    monkeypatch.setattr(Stepper, "prepare_captures", lambda _: skipped.append(1e6))
    monkeypatch.setattr("amr.analysis.save_mesh_picture", lambda _, path: (skipped.append(2e6), path.touch()))
    case = make_case(TUBE, boundary__x_lower={"pressure": pressure})
    skipped.append(4e6)
    with suppress(amr.RunError):
        amr.run(case, tmp_path)
    found = summary(tmp_path)
    assert found["status"] == ("finished" if pressure == "1" else "failed")
    assert (found["setup_seconds"] // 1e6, found["wall_seconds"] // 1e6) == (1, 3)


def test_a_long_trace_stays_small_and_loses_no_time(monkeypatch):
    monkeypatch.setattr(timeline, "MOST_EVENTS", 10)
    trace = timeline.Timeline(enabled=True)
    for second in range(1001):
        trace.add(timeline.SOLVER, "launch", Span(second, second + 0.5), step=second)
    spans = [event["args"] for event in json.loads(trace.to_json())["traceEvents"] if event["ph"] == "X"]
    assert 5 <= len(spans) <= 10
    assert [sum(span[key] for span in spans) for key in ("count", "busy_seconds")] == [1001, 500.5]
    assert spans[-1]["step"] == 1000


def test_a_folder_that_holds_a_run_is_not_touched_unasked(make_case, plain):
    before = contents(plain)
    for options in ({}, {"resume": True, "overwrite": True}):
        with pytest.raises(amr.InputError, match=r"--resume.*--overwrite"):
            amr.run(make_case(TUBE), plain, **options)
    assert contents(plain) == before


def test_overwriting_removes_all_that_a_run_wrote(make_case, tmp_path):
    amr.run(make_case(TUBE, time__max_steps=3), tmp_path, trace=True)
    for name in ("tube_hdf5_chk_0001.hdf.damaged", "tube_hdf5_chk_0002.hdf.partial", ".partial.trace.json"):
        (tmp_path / name).touch()
    amr.run(make_case(NO_GAUGES, name="pipe", time__max_steps=0), tmp_path, overwrite=True)
    frames = {"pipe_hdf5_chk_0000.hdf", "pipe_hdf5_plt_cnt_0000.hdf"}
    assert set(contents(tmp_path)) == {"case.toml", "history.csv", "mesh.png", "summary.json", *frames}


def test_no_run_removes_a_file_that_is_not_its_own(make_case, tmp_path, monkeypatch):
    names = ["notes.txt", "gauges.csv", "trace.json", "best_hdf5_chk_0001.hdf", "tube_hdf5_chk_0000.hdf.bak"]
    own = dict.fromkeys(names, b"time,depth\n9,1\n")
    for name, data in own.items():
        (tmp_path / name).write_bytes(data)
    monkeypatch.chdir(tmp_path)
    for options in ({}, {"resume": True}, {"overwrite": True}):
        amr.run(make_case(NO_GAUGES, time__max_steps=3), ".", **options)
        assert own.items() <= contents(tmp_path).items()
    with pytest.raises(amr.InputError, match=r"gauges\.csv belongs to no run"):
        amr.run(make_case(TUBE), ".", overwrite=True)


@pytest.mark.parametrize("name", ["case.toml", "history.csv", "gauges.csv", "summary.json", "mesh.png", "trace.json"])
def test_a_file_that_a_run_would_replace_is_refused_by_name(make_case, plain, tmp_path, name):
    data = contents(plain)[name] + b"# my changes\n" if name == "case.toml" else b"mine\n"
    (tmp_path / name).write_bytes(data)
    for options in ({}, {"resume": True}, {"overwrite": True}):
        with pytest.raises(amr.InputError, match=f"{name} belongs to no run"):
            amr.run(make_case(TUBE), tmp_path, trace=True, **options)
        assert contents(tmp_path) == {name: data}


def test_a_refused_case_leaves_no_folder_and_spares_an_earlier_run(make_case, plain, tmp_path):
    earlier = shutil.copytree(plain, tmp_path / "earlier")
    for folder in (tmp_path / "new" / "run", earlier):
        with pytest.raises(amr.InputError, match="pressure"):
            amr.run(make_case(TUBE, initial__pressure="x - 0.5"), folder, overwrite=True)
    assert list(tmp_path.iterdir()) == [earlier]
    assert contents(earlier) == contents(plain)


def test_a_run_whose_folder_was_removed_keeps_out_of_its_successor(make_case, tmp_path):
    folder = tmp_path / "run"

    class Usurper(Listener):
        def progress(self, stepper):
            shutil.rmtree(folder)
            self.successor = RunFolder(folder, "tube", reuse=False)
            self.progress = lambda _: None

    amr.run(make_case(TUBE, time__max_steps=3), folder)
    usurper = Usurper()
    with pytest.raises(amr.RunError, match="Another run has taken over"):
        Run(make_case(TUBE), folder, resume=True, observer=usurper).execute()
    with closing(usurper.successor):
        assert contents(folder) == {"history.csv": b""}


def test_a_file_system_without_locks_takes_runs_with_a_warning(make_case, plain, tmp_path, monkeypatch):
    def no_locks(*_):
        raise OSError(errno.ENOSYS, "Function not implemented")

    monkeypatch.setattr("fcntl.flock", no_locks)
    listener = Listener()
    Run(make_case(TUBE), tmp_path, observer=listener).execute()
    assert "has no locks" in listener.heard
    assert_same_run(tmp_path, plain)
