"""A run as a guest in someone's process: forks, threads, the environment and the floating-point mode."""

import ctypes
import multiprocessing
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import pytest
import taichi as ti
from running import PATIENCE, TUBE, assert_same_run, no_picture  # noqa: F401

import amr
from amr.device.cache import cache_folder
from amr.device.program import running_program
from amr.runner.signals import Signals

pytestmark = pytest.mark.usefixtures("no_picture")

# Its velocity falls through the subnormal numbers, where the mode of the thread that samples it would show.
FAINT = {"initial__velocity_x": "exp(-640 - 128 * x)", "time__max_steps": 3}
UPWARD = 0x800  # C's FE_UPWARD

GUEST = """
import os, sys
import numpy as np
before = dict(os.environ)

import solvers, taichi as ti
from amr.device import Buffer, Kernel, Workspace, start

@ti.func
def halve(data: ti.template()):
    data[0] = data[0] / 2

device = start(sys.argv[1])
data = Buffer.holding(device, np.array([3.0]))
Kernel(device, lambda _, arrays: halve(arrays.data), data.dtype, Workspace()).launch(1, {"data": data})
assert data.read()[0] == 1.5
assert ti.cfg.arch == getattr(ti, sys.argv[1]) and ti.cfg.opt_level == 1 and not (ti.cfg.debug or ti.cfg.fast_math)
assert ti.lang.impl.get_runtime().default_ip == ti.i32
assert dict(os.environ) == before
assert sys.float_info.min / len(sys.argv) > 0
if not os.fork():
    sys.exit()
assert os.wait()[1] == 0
"""


def subnormals_are_kept():
    return np.float64(sys.float_info.min) / 4 > 0


@contextmanager
def forked(function):
    """A child that runs a function, and what it returns or raises."""
    fork = multiprocessing.get_context("fork")
    ours, theirs = fork.Pipe()

    def serve():
        try:
            theirs.send(function())
        except amr.AmrError as error:
            theirs.send(error)
        signal.pause()

    child = fork.Process(target=serve)
    child.start()
    try:
        assert ours.poll(PATIENCE)
        yield child, ours.recv()
    finally:
        child.kill()
        child.join()


def test_a_forked_child_runs_on_the_cpu_and_names_spawn_after_a_gpu(make_case, device, tmp_path):
    amr.run(make_case(TUBE), tmp_path / "parent")
    with forked(lambda: amr.run(make_case(TUBE), tmp_path / "child")) as (_, answer):
        if device == "cuda":
            assert "spawn" in str(answer)
            assert not (tmp_path / "child").exists()
        else:
            assert_same_run(answer.output, tmp_path / "parent")


def test_a_simulation_stays_with_the_parent_of_a_fork(make_case):
    simulation = amr.Simulation(make_case(TUBE))
    for method in (simulation.advance, simulation.snapshot):
        with forked(method) as (_, answer):
            assert isinstance(answer, amr.RunError)
            assert "spawn" in str(answer)
    simulation.advance(steps=2)
    assert simulation.step == 2


def test_a_child_forked_during_a_run_can_be_terminated():
    with Signals(), forked(lambda: None) as (child, _):
        child.terminate()
        child.join(PATIENCE)
        assert child.exitcode == -signal.SIGTERM


def test_the_caller_keeps_its_subnormal_numbers(make_case, tmp_path):
    simulation = amr.Simulation(make_case(TUBE))
    for use in (lambda: None, simulation.advance, simulation.snapshot, lambda: amr.run(make_case(TUBE), tmp_path)):
        use()
        assert subnormals_are_kept()
    with pytest.raises(amr.InputError):
        amr.Simulation(make_case(TUBE, initial__pressure=lambda x: x - 0.5))
    assert subnormals_are_kept()


def test_the_bits_of_a_run_do_not_depend_on_the_thread_or_its_mode(make_case, device):
    case, libm = make_case(TUBE, **FAINT), ctypes.CDLL(None)

    def velocities(rounding=0):
        libm.fesetround(rounding)
        simulation = amr.Simulation(case)
        assert libm.fegetround() == rounding
        libm.fesetround(0)
        first = simulation.snapshot().leaf_cells()["velocity_x"]
        simulation.advance()
        return first, simulation.snapshot().leaf_cells()["velocity_x"]

    first, last = velocities()
    assert 0 < first[first > 0].min() < 1e-300
    assert first[first > 0].min() >= sys.float_info.min or device == "cuda"  # which keeps subnormals
    with ThreadPoolExecutor(3) as threads:
        for found in threads.map(velocities, [0, UPWARD, 0]):
            assert [values.tobytes() for values in found] == [first.tobytes(), last.tobytes()]


@pytest.mark.parametrize(
    "variables",
    [
        {"TI_ARCH": "vulkan", "TI_DEBUG": "1", "TI_OPT_LEVEL": "0", "TI_DEFAULT_IP": "64", "TI_LOG_LEVEL": "loud"},
        {"HOME": os.path.join(os.devnull, "home"), "TI_ENABLE_CUDA": "0", "TI_VISIBLE_DEVICE": "9"},
        {"TI_OFFLINE_CACHE_FILE_PATH": "/proc"},
        {"TI_OFFLINE_CACHE_FILE_PATH": "cache"},
    ],
    ids=["no home", "no cache folder", "unwritable cache", "cache"],
)
def test_a_kernel_runs_as_asked_in_any_environment_and_leaves_it_alone(device, tmp_path, variables):
    (tmp_path / "guest.py").write_text(GUEST)
    usual = {name: value for name, value in os.environ.items() if not name.startswith(("HOME", "XDG_", "TI_"))}
    line = [sys.executable, "-W", "ignore:This process", "guest.py", device]  # Python warns of the fork
    done = subprocess.run(line, cwd=tmp_path, env=usual | variables, capture_output=True, text=True, timeout=PATIENCE)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
    assert bool(list(tmp_path.glob("cache/*.tic"))) == ("cache" in variables.values())


def test_the_cache_can_be_turned_off(monkeypatch):
    monkeypatch.setenv("TI_OFFLINE_CACHE", "0")
    assert cache_folder() is None
    monkeypatch.setenv("TI_OFFLINE_CACHE", "no")
    with pytest.raises(amr.InputError, match="TI_OFFLINE_CACHE is 'no'"):
        cache_folder()


def test_the_callers_own_start_of_taichi_neither_ends_a_simulation_nor_sets_ours(make_case, device):
    if device == "cuda":
        pytest.skip("needs a fork, to spare the other tests' kernels")

    def restart():
        os.environ["TI_SKIP_VERSION_CHECK"] = "ON"
        simulation, ours = amr.Simulation(make_case(TUBE)), running_program(on_gpu=False)
        ti.init(ti.cpu, fast_math=True, offline_cache=False)
        simulation.advance(steps=2)
        return simulation.step == 2 and running_program(on_gpu=False) is not ours and not ti.cfg.fast_math

    with forked(restart) as (_, answer):
        assert answer is True
