"""Signals and kills, sent to real processes."""

import os
import random
import re
import signal
import time

import pytest
from running import (
    ENDLESS,
    PATIENCE,
    TUBE,
    assert_same_run,
    checkpoints,
    last_step,
    no_picture,  # noqa: F401
    run_arguments,
    started,
    summary,
    wait_until,
)

import amr
from amr.runner.signals import Signals
from amr.storage import list_frames, read_frame

pytestmark = pytest.mark.usefixtures("no_picture")


def assert_resumes_to_the_unbroken_run(make_case, folder):
    case = make_case(TUBE, **ENDLESS, time__max_steps=max(last_step(folder), 0) + 30)
    amr.run(case, folder, resume=True)
    assert_same_run(folder, amr.run(case, folder.with_name("unbroken")).output)


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGUSR1"])
def test_a_signal_is_answered_with_a_checkpoint(make_case, tmp_path, name):
    folder, number = tmp_path / "run", signal.Signals[name]
    with started(*run_arguments(make_case(TUBE, **ENDLESS), folder)) as process:
        wait_until(lambda: last_step(folder) > 0, process)
        process.send_signal(number)
        said, errors = process.communicate(timeout=PATIENCE)
    assert (process.returncode, errors) == (128 + number, "")
    assert f"Stopped by {name}" in said
    assert (summary(folder)["status"], summary(folder)["reason"]) == ("stopped", name)
    assert read_frame(checkpoints(folder)[-1]).step == last_step(folder)
    assert_resumes_to_the_unbroken_run(make_case, folder)


def test_a_signal_does_not_wait_for_the_next_snapshot_or_need_a_terminal(make_case, tmp_path):
    folder, case = tmp_path / "run", make_case(TUBE, time__end=1e9, output__snapshot_every=1e9)
    (screen, terminal), xterm = os.openpty(), {"TERM": "xterm", "COLUMNS": "80"}
    with started(*run_arguments(case, folder), stdout=terminal, env=os.environ | xterm) as process:
        os.close(terminal)
        shown = b""
        while not re.search(rb"cells/s .* left.*\s+.*blocks 4/", shown):
            assert len(shown) < 10**5
            shown += os.read(screen, 1000)
        os.close(screen)
        process.send_signal(signal.SIGHUP if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN else signal.SIGTERM)
        _, errors = process.communicate(timeout=PATIENCE)
    assert (process.returncode, errors) == (128 + signal.Signals[summary(folder)["reason"]], "")
    assert read_frame(checkpoints(folder)[-1]).step == last_step(folder) > 0


def test_a_second_signal_ends_the_run_at_once(make_case, tmp_path):
    folder = tmp_path / "run"
    with started(*run_arguments(make_case(TUBE, **ENDLESS), folder)) as process:
        wait_until(lambda: last_step(folder) > 0, process)
        os.mkfifo(folder / "tube_hdf5_chk_0000.hdf.partial")  # a disk that never answers
        process.send_signal(signal.SIGINT)
        assert any("Another signal" in line for line in process.stdout)
        process.send_signal(signal.SIGINT)
        assert process.wait(PATIENCE) == -signal.SIGINT
    assert_resumes_to_the_unbroken_run(make_case, folder)


def test_a_signal_that_is_delivered_twice_counts_once(monkeypatch):
    monkeypatch.setattr("amr.runner.signals.time.sleep", lambda _: signal.raise_signal(signal.SIGTERM))
    with Signals() as signals:
        signal.raise_signal(signal.SIGTERM)
    assert signals.caught == signal.SIGTERM


def test_in_python_a_signal_takes_its_course_after_the_checkpoint(make_case, tmp_path, monkeypatch):
    monkeypatch.setattr("amr.runner.observer.Observer.compiling", lambda *_: signal.raise_signal(signal.SIGINT))
    former = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            amr.run(make_case(TUBE), tmp_path)
    finally:
        signal.signal(signal.SIGINT, former)
    assert read_frame(*checkpoints(tmp_path)).step == summary(tmp_path)["steps"] == 0


def freeze_in_mid_write(process, folder):
    if not any(folder.glob("*.partial")):
        return False
    process.send_signal(signal.SIGSTOP)
    os.waitpid(process.pid, os.WUNTRACED)
    if any(folder.glob("*.partial")):
        return True
    process.send_signal(signal.SIGCONT)
    return False


def test_kills_at_random_moments_and_in_mid_write_lose_nothing(make_case, tmp_path):
    folder, chance = tmp_path / "run", random.Random(3)
    arguments = run_arguments(make_case(TUBE, **ENDLESS, output__checkpoint_every=0.07), folder, "--resume")
    for kill in range(4):
        reached = max(last_step(folder), 0)
        with started(*arguments) as process:
            wait_until(lambda reached=reached: last_step(folder) > reached, process)
            time.sleep(chance.uniform(0, 0.2))
            if kill % 2:
                wait_until(lambda process=process: freeze_in_mid_write(process, folder), process)
        assert process.returncode == -signal.SIGKILL
        for _, _, path in list_frames(folder):
            read_frame(path)
    assert_resumes_to_the_unbroken_run(make_case, folder)


def test_a_folder_in_use_can_be_read_but_not_written(make_case, tmp_path):
    output = {"output__checkpoint_every": 0.03, "output__keep_checkpoints": 1000}  # none goes while it is being read
    folder, case = tmp_path / "run", make_case(TUBE, **ENDLESS, **output)
    with started(*run_arguments(case, folder)) as process:
        wait_until(lambda: checkpoints(folder), process)
        for options in ({}, {"resume": True}, {"overwrite": True}):
            with pytest.raises(amr.InputError, match="Another run is writing"):
                amr.run(case, folder, **options)
        times = set()

        def read():
            latest = amr.open(folder)
            times.add(latest.time)
            assert latest.integral("density") == pytest.approx(0.5625, rel=1e-12)
            return len(times) > 30

        wait_until(read, process)
