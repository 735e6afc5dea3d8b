"""Stops and resumes within one process."""

import json
import os
import shutil
import threading

import numpy as np
import pytest
from running import (
    TUBE,
    Listener,
    assert_same_run,
    checkpoints,
    command,
    contents,
    no_picture,  # noqa: F401
    run_arguments,
    snapshots,
    summary,
    table,
)

import amr
from amr.runner import Run

pytestmark = pytest.mark.usefixtures("no_picture")


@pytest.fixture(scope="module")
def unbroken(make_case, tmp_path_factory):
    return amr.run(make_case(TUBE), tmp_path_factory.mktemp("unbroken")).output


def resume(case, folder):
    """What the run said."""
    listener = Listener()
    Run(case, folder, resume=True, observer=listener).execute()
    return listener.heard


def test_a_stop_after_every_step_changes_nothing(make_case, unbroken, tmp_path):
    """That includes step 0, and the steps that were shortened for a snapshot."""
    history = table(unbroken / "history.csv")
    for step, time in enumerate(history["time"][:-1]):
        result = amr.run(make_case(TUBE, time__max_steps=step), tmp_path, resume=True)
        assert (result.status, result.steps, result.summary["reason"]) == ("stopped", step, "time.max_steps")
        assert len(snapshots(tmp_path)) == sum(time >= due for due in (0, 0.1, 0.2))
    result = amr.run(make_case(TUBE, time__max_steps=int(history["step"][-1])), tmp_path, resume=True)
    assert result.status == "finished"
    assert_same_run(tmp_path, unbroken)


def test_a_run_whose_minutes_are_always_up_still_gets_to_the_end(make_case, unbroken, tmp_path):
    steps = 0
    while (result := amr.run(make_case(TUBE, time__max_minutes=1e-9), tmp_path, resume=True)).status == "stopped":
        assert result.summary["reason"] == "time.max_minutes"
        assert result.steps > steps
        steps = result.steps
    assert steps > 0
    assert_same_run(tmp_path, unbroken)


def test_one_checkpoint_can_be_resumed_twice(make_case, unbroken, tmp_path):
    amr.run(make_case(TUBE, time__max_steps=7), tmp_path)
    for _ in range(2):
        assert "after step 7" in resume(make_case(TUBE), tmp_path)
        assert_same_run(tmp_path, unbroken)
        checkpoints(tmp_path)[-1].unlink()


def test_a_resume_drops_what_came_after_its_checkpoint(make_case, tmp_path):
    case, stopped, rewound = make_case(TUBE, time__max_steps=7), tmp_path / "stopped", tmp_path / "rewound"
    amr.run(case, stopped)
    amr.run(make_case(TUBE), shutil.copytree(stopped, rewound), resume=True)
    checkpoints(rewound)[-1].unlink()
    amr.run(case, rewound, resume=True)
    assert_same_run(rewound, stopped)


@pytest.mark.parametrize("start", ["afresh", "overwriting", "resuming"])
def test_a_kill_between_any_two_changes_to_the_folder_is_resumed(make_case, unbroken, tmp_path, monkeypatch, start):
    folder, case, images = tmp_path / "run", make_case(TUBE, output__checkpoint_every=0.12), []
    if start != "afresh":
        amr.run(make_case(TUBE, time__max_steps=30), folder)

    one_at_a_time = threading.Lock()

    def after_an_image(change):
        def changed(*arguments, **options):
            with one_at_a_time:
                if (image := contents(folder)) not in images:
                    images.append(image)
                return change(*arguments, **options)

        return changed

    with monkeypatch.context() as patch:
        for name in ("fsync", "replace", "unlink"):
            patch.setattr(os, name, after_an_image(getattr(os, name)))
        amr.run(case, folder, overwrite=start == "overwriting", resume=start == "resuming")
    assert len(images) > 10
    for number, image in enumerate(images):
        killed = tmp_path / str(number)
        killed.mkdir()
        for name, data in image.items():
            (killed / name).write_bytes(data)
        amr.run(case, killed, resume=True)
        assert_same_run(killed, unbroken)


def test_resuming_a_finished_run_says_so_and_changes_no_file(make_case, unbroken, tmp_path):
    folder = shutil.copytree(unbroken, tmp_path / "run")
    assert "already finished" in resume(make_case(TUBE), folder)
    assert contents(folder) == contents(unbroken)


def test_a_later_end_carries_a_finished_run_on(make_case, unbroken, tmp_path):
    amr.run(make_case(TUBE, time__end=0.2), tmp_path)
    amr.run(make_case(TUBE), tmp_path, resume=True)
    assert_same_run(tmp_path, unbroken)


def test_an_end_moved_to_the_checkpoint_gets_its_snapshot(make_case, tmp_path):
    stop = amr.run(make_case(TUBE, time__max_steps=3), tmp_path)
    result = amr.run(make_case(TUBE, time__end=stop.time), tmp_path, resume=True)
    assert (result.status, result.steps) == ("finished", 3)
    assert [state.time for state in amr.snapshots(tmp_path)] == [0, stop.time]


def test_seconds_add_up_over_a_stop_and_outlast_an_idle_resume(make_case, tmp_path):
    stop = make_case(TUBE, time__max_steps=7)
    first = amr.run(stop, tmp_path).summary | {"loop_seconds": 1e6, "device_name": "another"}
    (tmp_path / "summary.json").write_text(json.dumps(first))
    assert amr.run(stop, tmp_path, resume=True).summary == first
    whole = amr.run(make_case(TUBE), tmp_path, resume=True).summary
    assert whole["loop_seconds"] > 1e6
    assert whole["cells_per_second"] == whole["leaf_cell_updates"] / whole["loop_seconds"]


@pytest.mark.parametrize(
    ("earlier", "setup", "wall"),
    [
        ({"setup_seconds": 1e6, "wall_seconds": 5e6}, 1e6, 5e6),
        ({"compile_seconds": 1e6, "loop_seconds_with_files": 2e6}, 1e6, 3e6),
        ({"setup_seconds": 1e6, "wall_seconds": "long"}, 0, 0),
    ],
    ids=["timed", "earlier version", "spoilt"],
)
def test_the_commands_times_add_up_over_a_stop(make_case, tmp_path, earlier, setup, wall):
    first = amr.run(make_case(TUBE, time__max_steps=7), tmp_path).summary
    del first["setup_seconds"], first["wall_seconds"]
    (tmp_path / "summary.json").write_text(json.dumps(first | earlier))
    last = amr.run(make_case(TUBE), tmp_path, resume=True).summary
    assert 0 < last["setup_seconds"] - setup < last["wall_seconds"] - wall < 1e6


@pytest.mark.parametrize("text", ["", "[]", '{"steps": 7}'])
def test_without_the_earlier_seconds_the_rate_counts_only_timed_updates(make_case, tmp_path, text):
    first = amr.run(make_case(TUBE, time__max_steps=7), tmp_path).summary
    (tmp_path / "summary.json").write_text(text)
    last = amr.run(make_case(TUBE), tmp_path, resume=True).summary
    assert last["timed_cell_updates"] == last["leaf_cell_updates"] - first["leaf_cell_updates"]
    assert last["cells_per_second"] == last["timed_cell_updates"] / last["loop_seconds"]


def flip(place):
    def damage(data):
        data[int(place * len(data))] ^= 4
        return data

    return damage


DAMAGE = {
    "emptied": lambda data: b"",
    "truncated": lambda data: data[: len(data) // 2],
    "zeroed": lambda data: bytes(len(data)),
    "signature": flip(0),
    "field": lambda data: flip(data.rindex(np.float64(0.125).tobytes()) / len(data))(data),
}


@pytest.mark.parametrize("kind", DAMAGE)
def test_a_damaged_checkpoint_is_named_and_skipped(make_case, unbroken, tmp_path, kind):
    for step in (3, 7):
        amr.run(make_case(TUBE, time__max_steps=step), tmp_path, resume=True)
    newest = checkpoints(tmp_path)[-1]
    newest.write_bytes(DAMAGE[kind](bytearray(newest.read_bytes())))
    said = resume(make_case(TUBE), tmp_path)
    assert newest.name in said
    assert "after step 3" in said
    assert_same_run(tmp_path, unbroken)


@pytest.mark.parametrize("loss", [os.unlink, lambda path: path.write_bytes(path.read_bytes()[:100] + bytes(10**5))])
def test_a_run_that_has_lost_its_checkpoints_is_not_started_again_unasked(make_case, unbroken, tmp_path, loss):
    folder = shutil.copytree(unbroken, tmp_path / "run")
    loss(*checkpoints(folder))
    before = contents(folder)
    with pytest.raises(amr.InputError, match="--overwrite"):
        amr.run(make_case(TUBE), folder, resume=True)
    assert contents(folder) == before


@pytest.mark.parametrize(
    ("key", "value"),
    [("mesh.upper", [2]), ("equations.gamma", 1.5), ("mesh.max_level", 1), ("time.end", 0.01), ("name", "pipe")],
)
def test_a_change_that_cannot_apply_is_refused_by_name(make_case, unbroken, tmp_path, key, value):
    folder = shutil.copytree(unbroken, tmp_path / "run")
    with pytest.raises(amr.InputError, match=key):
        amr.run(make_case(TUBE, **{key: value}), folder, resume=True)
    assert contents(folder) == contents(unbroken)


def test_the_tables_take_new_levels_and_gauges_and_keep_the_old(make_case, tmp_path):
    amr.run(make_case(TUBE, time__max_steps=3), tmp_path)
    other = TUBE.replace("near = [0.6]", "far = [0.9]")
    amr.run(make_case(other, mesh__max_level=3, time__max_steps=7), tmp_path, resume=True)
    history, gauges = table(tmp_path / "history.csv"), table(tmp_path / "gauges.csv")
    assert history["step"].tolist() == list(range(8))
    assert history["blocks_3"][3] == 0 < history["blocks_3"][-1]
    assert history["total_density"] == pytest.approx(0.5625, rel=1e-12)
    assert np.isnan(gauges["far.density"]).tolist() == [True] * 4 + [False] * 4
    assert np.isnan(gauges["near.density"]).tolist() == [False] * 4 + [True] * 4


def test_lost_rows_of_the_history_are_reported(make_case, tmp_path):
    amr.run(make_case(TUBE, time__max_steps=3), tmp_path)
    (tmp_path / "history.csv").unlink()
    assert "history.csv has lost rows up to step 3" in resume(make_case(TUBE), tmp_path)
    assert table(tmp_path / "history.csv")["step"][0] == 4


@pytest.mark.parametrize("kept", [None, 0, 3, 8, 30, 100, -1])
def test_lost_rows_of_the_gauges_are_reported(make_case, unbroken, tmp_path, kept):
    """The file is removed, or cut short within its header, its first row or its last."""
    amr.run(make_case(TUBE, time__max_steps=3), tmp_path)
    path = tmp_path / "gauges.csv"
    path.unlink() if kept is None else path.write_bytes(path.read_bytes()[:kept])
    assert "gauges.csv has lost rows up to t = " in resume(make_case(TUBE), tmp_path)
    found, whole = table(path), table(unbroken / "gauges.csv")
    assert list(found) == list(whole)
    assert found["time"][found["time"] >= whole["time"][3]].tolist() == whole["time"][4:].tolist()


@pytest.mark.parametrize("first", [TUBE, TUBE.replace("gauges = { near = [0.6] }", "")], ids=["whole", "new"])
def test_gauges_that_have_lost_nothing_get_no_warning(make_case, tmp_path, first):
    amr.run(make_case(first, time__max_steps=3), tmp_path)
    assert "lost rows" not in resume(make_case(TUBE), tmp_path)


def test_a_checkpoint_moves_between_the_gpu_and_the_cpu(make_case, device, unbroken, tmp_path):
    if device != "cuda":
        pytest.skip("needs --device cuda")
    folder = tmp_path / "run"
    amr.run(make_case(TUBE, time__max_steps=7), folder)
    on_cpu = make_case(TUBE, time__max_steps=30, compute__device="cpu")
    done = command(*run_arguments(on_cpu, folder, "--resume"))
    assert "after step 7" in done.stdout, done.stderr
    assert (summary(folder)["device"], summary(folder)["steps"]) == ("cpu", 30)
    assert "after step 30" in resume(make_case(TUBE), folder)
    moved, stayed = (amr.open(path).uniform("density", level=2) for path in (folder, unbroken))
    assert moved == pytest.approx(stayed, rel=1e-10)
