"""Runs that meet a full disk, the end of memory, or a state that nothing cures."""

import errno
import itertools
import os
import resource

import pytest
from running import (
    TUBE,
    assert_same_run,
    checkpoints,
    contents,
    no_picture,  # noqa: F401
    state,
    summary,
    table,
)

import amr
from amr.device import Device
from amr.simulation.stepper import Stepper
from amr.storage import list_frames, read_frame, write_frame
from amr.storage.folder import RunFolder
from amr.storage.tables import CsvTable

pytestmark = pytest.mark.usefixtures("no_picture")

GROWING = """
name = "growing"
mesh = { lower = [0], upper = [1], cells = [32], max_level = 7 }
initial = { density = "2 + sin(2 * pi * x)", velocity_x = 1, pressure = 1 }
boundary = { default = "periodic" }
refine = { regions = [{ where = "t < 0.03", max_level = 0 }, { where = "t >= 0.03", min_level = 7 }] }
time = { end = 0.1 }
compute = { workers = 1 }
"""


@pytest.fixture(scope="module")
def grown(make_case, tmp_path_factory):
    return amr.run(make_case(GROWING), tmp_path_factory.mktemp("grown")).output


def test_a_failure_of_any_write_stops_the_run_with_its_files_whole(make_case, tmp_path, monkeypatch):
    case, fsync = make_case(TUBE, output__checkpoint_every=0.12, output__keep_checkpoints=1), os.fsync
    unbroken, saved = amr.run(case, tmp_path / "unbroken").output, False
    for good_writes in itertools.count():
        folder, calls = tmp_path / str(good_writes), itertools.count()

        def fill_up(descriptor, calls=calls, good_writes=good_writes):
            if next(calls) >= good_writes:
                raise OSError(errno.ENOSPC, "No space left on device")
            fsync(descriptor)

        with monkeypatch.context() as patch:
            patch.setattr(os, "fsync", fill_up)
            try:
                amr.run(case, folder)
                break
            except amr.RunError as error:
                message = str(error)
        assert message.startswith(f"Could not write {folder}{os.sep}")
        assert message.count("No space left on device") == 1
        assert not [name for name in contents(folder) if "partial" in name]
        for _, _, path in list_frames(folder):
            read_frame(path)
        saved |= "The last good state" in message
        assert not saved or any(str(path) in message for path in checkpoints(folder))
        amr.run(case, folder, resume=True)
        assert_same_run(folder, unbroken)
    assert saved


@pytest.mark.parametrize("lost", ["plt_cnt_0003", "chk_0000"])
def test_without_its_last_files_a_run_has_no_checkpoint_and_no_picture(make_case, tmp_path, monkeypatch, lost):
    def lose_one(path, *arguments):
        if lost in path.name:
            raise OSError(errno.ENOSPC, "No space left on device")
        write_frame(path, *arguments)

    monkeypatch.setattr("amr.runner.outputs.write_frame", lose_one)
    with pytest.raises(amr.RunError, match=rf"(?s){lost}.*No checkpoint has been written"):
        amr.run(make_case(TUBE), tmp_path)
    kept = {f"tube_hdf5_plt_cnt_000{number}.hdf" for number in range(4 if "chk" in lost else 3)}
    assert set(contents(tmp_path)) == {"case.toml", "history.csv", "gauges.csv", "summary.json", *kept}
    assert summary(tmp_path)["status"] == "failed"


def test_a_full_disk_leaves_no_half_row(tmp_path):
    folder = RunFolder(tmp_path, "tube", reuse=False)
    rows, limits = CsvTable(folder, "history.csv", ["step", "time"]), resource.getrlimit(resource.RLIMIT_FSIZE)
    rows.append([[0, 0.0]])
    resource.setrlimit(resource.RLIMIT_FSIZE, (20, limits[1]))
    try:
        with pytest.raises(OSError, match="too large"):
            rows.append([[1, 0.123456789]])
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        folder.close()
    assert rows.path.read_text() == "step,time\n0,0.0\n"


def test_an_unforeseen_error_is_recorded_and_points_to_the_checkpoint(make_case, tmp_path, monkeypatch):
    amr.run(make_case(TUBE, time__max_steps=3), tmp_path)
    monkeypatch.setattr(Stepper, "aim", lambda *_: 1 / 0)
    with pytest.raises(amr.RunError, match=r"(?s)ZeroDivisionError.*last good state is in .*chk_0000"):
        amr.run(make_case(TUBE), tmp_path, resume=True)
    assert summary(tmp_path)["status"] == "failed"


@pytest.mark.parametrize("max_level", [0, 2])
def test_a_failed_step_leaves_the_state_before_it(make_case, tmp_path, max_level):
    changes = {"boundary__x_lower": {"pressure": "where(t < 0.15, 1, -1)"}, "mesh__max_level": max_level}
    failed, stopped = tmp_path / "failed", tmp_path / "stopped"
    with pytest.raises(amr.RunError, match=r"Pressure turned negative at t = 0\.1[45]") as raised:
        amr.run(make_case(TUBE, **changes), failed)
    assert str(checkpoints(failed)[-1]) in str(raised.value)
    assert summary(failed)["status"] == "failed"
    amr.run(make_case(TUBE, **changes, time__max_steps=summary(failed)["steps"]), stopped)
    assert state(checkpoints(failed)[-1])[-1] == state(checkpoints(stopped)[-1])[-1]
    assert contents(failed)["history.csv"] == contents(stopped)["history.csv"]
    assert amr.run(make_case(TUBE, mesh__max_level=max_level), failed, resume=True).status == "finished"


def test_the_pool_grows_a_hundredfold_without_changing_the_result(make_case, grown, tmp_path, monkeypatch):
    monkeypatch.setattr("amr.engine.engine.FIRST_POOL_CELLS", 0)
    first = amr.run(make_case(GROWING, time__max_steps=0), tmp_path).summary
    last = amr.run(make_case(GROWING), tmp_path, resume=True).summary
    assert last["pool_blocks"] > 100 * first["pool_blocks"]
    assert table(tmp_path / "history.csv")["total_density"] == pytest.approx(2, rel=1e-12)
    assert_same_run(tmp_path, grown)


def test_at_the_memory_limit_the_run_stops_with_a_usable_checkpoint(make_case, grown, tmp_path):
    limit = summary(grown)["pool_bytes"] // 2
    for _ in range(2):
        with pytest.raises(amr.RunError, match=r"(?s)last good state is in .* Raise compute\.memory_limit"):
            amr.run(make_case(GROWING, compute__memory_limit=f"{limit} B"), tmp_path, resume=True)
        assert summary(tmp_path)["pool_bytes"] <= limit
        assert read_frame(checkpoints(tmp_path)[-1]).step == summary(tmp_path)["steps"] > 0
    amr.run(make_case(GROWING), tmp_path, resume=True)
    assert_same_run(tmp_path, grown)


def test_on_a_full_device_the_run_stops_with_a_usable_checkpoint(make_case, grown, tmp_path, monkeypatch):
    answers = iter([summary(grown)["pool_bytes"] // 2])
    with monkeypatch.context() as patch:
        patch.setattr(Device, "free_bytes", lambda _: next(answers, 0))
        with pytest.raises(amr.RunError, match=r"(?s)last good state is in .* more memory"):
            amr.run(make_case(GROWING), tmp_path)
    amr.run(make_case(GROWING), tmp_path, resume=True)
    assert_same_run(tmp_path, grown)
