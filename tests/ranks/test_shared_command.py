"""`mpiexec amr ...`: what it says, and how it ends when one rank cannot go on."""

import json
import os
import signal
import sys

import psutil
import pytest
from launching import AMR, launch, launched
from running import ENDLESS, TUBE, assert_same_run, checkpoints, command, last_step, run_arguments, summary, wait_until

import amr


def with_prelude(code):
    """`amr`, after some code."""
    return [sys.executable, "-c", f"{code}\nfrom amr.cli import main; main()"]


def assert_one_message(done, status, words):
    assert (done.returncode, done.stderr.count(words)) == (status, 1), done.stderr
    assert "Traceback" not in done.stderr
    assert "BAD TERMINATION" not in done.stdout


def test_a_run_speaks_once_and_shows_its_waits(make_case, tmp_path):
    folder = tmp_path / "shared"
    done = launch((3, *AMR, *run_arguments(make_case(TUBE), folder, "--trace")))
    assert (done.returncode, done.stderr, done.stdout.count("Finished at t = 0.3")) == (0, "", 1)
    assert "The 3 ranks each spent" in done.stdout
    amr.run(make_case(TUBE), tmp_path / "alone", trace=True)
    assert_same_run(folder, tmp_path / "alone")
    assert (folder / "mesh.png").read_bytes() == (tmp_path / "alone" / "mesh.png").read_bytes()
    found, events = summary(folder), json.loads((folder / "trace.json").read_text())["traceEvents"]
    waits = sum(event["dur"] for event in events if event.get("cat") == "waiting for other ranks")
    assert (found["ranks"], summary(tmp_path / "alone")["ranks"]) == (3, 1)
    assert 0 < waits / 1e6 <= 1.001 * found["sharing"]["waiting_seconds"]


def test_bad_initial_data_that_only_the_last_rank_meets(make_case, tmp_path):
    case = make_case(TUBE, initial__pressure="where(abs(x - 0.9) < 0.001, -1, 1 + (x > 0.9))")
    assert_one_message(launch((3, *AMR, *run_arguments(case, tmp_path / "run"))), 2, "initial.pressure is -1")
    assert not (tmp_path / "run").exists()


def test_a_folder_that_is_taken(make_case, tmp_path):
    amr.run(case := make_case(TUBE, time__max_steps=1), tmp_path / "run")
    assert_one_message(launch((2, *AMR, *run_arguments(case, tmp_path / "run"))), 2, "already holds a run")


def test_running_out_of_memory_saves_the_last_state(make_case, tmp_path):
    growing = {"mesh__max_level": 6, "refine__tolerance": 1e-6, "mesh__block": 16, "time__end": 3}
    arguments = run_arguments(make_case(TUBE, **growing), folder := tmp_path / "run")
    stingy = with_prelude("from amr.mesh.pool import Pool; Pool.most_slots = lambda _: (70, 'its memory')")
    done = launch((1, *AMR, *arguments), (1, *stingy, *arguments))
    assert_one_message(done, 1, "more do not fit in its memory")
    assert str(checkpoints(folder)[-1]) in done.stderr
    amr.run(make_case(TUBE, **growing, time__max_steps=summary(folder)["steps"]), tmp_path / "alone")
    ours, theirs = (amr.open(checkpoints(one)[-1]) for one in (folder, tmp_path / "alone"))
    assert (ours.uniform("density") == theirs.uniform("density")).all()


FULL_DISK = """
import errno, os
def pwrite(descriptor, *rest, real=os.pwrite):
    if "plt_cnt_0002" in os.readlink(f"/proc/self/fd/{descriptor}"):
        raise OSError(errno.ENOSPC, "No space left on device")
    return real(descriptor, *rest)
os.pwrite = pwrite
"""
BUG = """
from amr.runner.loop import Loop
Loop.snapshot = lambda loop, real=Loop.snapshot: 1 / 0 if loop.outputs.snapshots == 2 else real(loop)
"""


@pytest.mark.parametrize(
    ("fault", "place", "words"),
    [(FULL_DISK, 0, "No space left"), (FULL_DISK, 2, "No space left"), (BUG, 1, "ZeroDivisionError")],
    ids=["a full disk on the first", "a full disk on the last", "a bug"],
)
def test_a_fault_on_one_rank_ends_all_and_loses_no_checkpoint(make_case, tmp_path, fault, place, words):
    case, folder = make_case(TUBE, output__checkpoint_every=0.03), tmp_path / "run"
    arguments = run_arguments(case, folder)
    done = launch(*((1, *(with_prelude(fault) if rank == place else AMR), *arguments) for rank in range(3)))
    assert_one_message(done, 1, words)
    assert f"The last good state is in {checkpoints(folder)[-1]}" in done.stderr
    assert summary(folder)["status"] == "failed"
    assert not list(folder.glob("*.partial"))
    amr.run(case, folder, resume=True)
    amr.run(case, tmp_path / "alone")
    assert_same_run(folder, tmp_path / "alone")


def last_rank(process):
    ranks = [one for one in psutil.Process(process.pid).children(recursive=True) if "PMI_RANK" in one.environ()]
    return max(ranks, key=lambda one: one.environ()["PMI_RANK"])


@pytest.mark.parametrize("number", [signal.SIGUSR1, signal.SIGKILL], ids=lambda number: number.name)
def test_a_signal_to_one_rank(make_case, tmp_path, number):
    case, folder = make_case(TUBE, **ENDLESS, output__checkpoint_every=0.1), tmp_path / "run"
    with launched((3, *AMR, *run_arguments(case, folder))) as process:
        wait_until(lambda: last_step(folder) > 30 and checkpoints(folder), process)
        last_rank(process).send_signal(number)
        said, _ = process.communicate(timeout=60)
    if number == signal.SIGUSR1:
        assert (process.returncode, said.count("Stopped by SIGUSR1")) == (128 + number, 1)
        assert amr.open(checkpoints(folder)[-1]).step == summary(folder)["steps"]
    assert process.returncode != 0
    case = case.with_overrides({"time.max_steps": last_step(folder) + 5})
    amr.run(case, folder, resume=True)
    amr.run(case, tmp_path / "alone")
    assert_same_run(folder, tmp_path / "alone")


def test_copies_without_the_extra_say_so(make_case, tmp_path):
    bare = with_prelude("import sys; sys.modules['mpi4py'] = None")
    done = launch((2, *bare, *run_arguments(make_case(TUBE), tmp_path / "run")))
    assert done.returncode == 2
    assert "A launcher has started 2 copies" in done.stderr
    assert "pip install 'taichi-amr[mpi]'" in done.stderr
    assert not (tmp_path / "run").exists()


def test_a_launcher_of_another_mpi_is_noticed(make_case, tmp_path):
    arguments, foreign = run_arguments(make_case(TUBE), tmp_path / "run"), os.environ | {"OMPI_COMM_WORLD_SIZE": "4"}
    done = command(*arguments, env=foreign)
    assert (done.returncode, "each is alone in its MPI" in done.stderr) == (2, True)
    assert command(*arguments, env=foreign | {"AMR_MPI": "0"}).returncode == 0


def test_ranks_with_folders_of_their_own_run_apart(make_case, tmp_path):
    cases = {name: make_case(TUBE, time__max_steps=steps) for name, steps in (("a", 2), ("b", 3))}
    done = launch(*((1, *AMR, *run_arguments(case, tmp_path / name)) for name, case in cases.items()))
    assert done.returncode == 0, done.stderr
    assert [[summary(tmp_path / name)[key] for key in ("ranks", "steps")] for name in cases] == [[1, 2], [1, 3]]


def test_ranks_with_different_cases_are_refused(make_case, tmp_path):
    arguments = run_arguments(make_case(TUBE), tmp_path / "run")
    done = launch((1, *AMR, *arguments), (1, *AMR, *arguments, "--set", "time.cfl=0.5"))
    assert_one_message(done, 2, "Ranks 0 and 1 have different cases")


def test_a_bad_option_on_one_rank_ends_all(make_case, tmp_path):
    arguments = run_arguments(make_case(TUBE), tmp_path / "run")
    assert_one_message(launch((1, *AMR, *arguments), (1, *AMR, *arguments, "--bogus")), 2, "Rank 1 was given options")


CALLBACK = """
import sys, amr
from mpi4py import MPI

def callback(snapshot):
    if MPI.COMM_WORLD.rank == 1 and snapshot.time > 0:
        raise KeyError(snapshot.range("density"))

try:
    amr.run(amr.load_case(sys.argv[1]), sys.argv[2], callback=callback, comm=MPI.COMM_WORLD)
except Exception as error:
    print(f"{MPI.COMM_WORLD.rank}:{type(error).__name__} ", end="")
"""


def test_a_callbacks_error_comes_back_on_its_own_rank(make_case, tmp_path):
    _, source, _, folder, *_ = run_arguments(make_case(TUBE), tmp_path / "run")
    done = launch((2, sys.executable, "-c", CALLBACK, source, folder))
    assert sorted(done.stdout.split()) == ["0:RunError", "1:KeyError"], done.stderr
    assert (summary(folder)["reason"], summary(folder)["time"]) == ("callback", 0.1)


MEASURING = """
import solvers

class Measuring(solvers.Euler):
    def calibrate(self, state, boundaries):
        pass
"""


def test_a_class_that_reads_the_whole_state_is_refused(make_case, tmp_path):
    (tmp_path / "own.py").write_text(MEASURING)
    case = make_case(TUBE, equations__kind=f"{tmp_path / 'own.py'}:Measuring")
    assert_one_message(launch((2, *AMR, *run_arguments(case, tmp_path / "run"))), 2, "its own `calibrate`")


def test_a_study_is_refused():
    done = command("study", "sod", env=os.environ | {"PMI_SIZE": "2"})
    assert (done.returncode, "cannot be shared among ranks" in done.stderr) == (2, True)


@pytest.mark.exhaustive
def test_a_benchmark_shows_its_waits(device):
    small = ["--set", "mesh.cells=[32,32]", "--set", "mesh.max_level=2", "--device", device]
    done = launch((2, *AMR, "bench", "blast2d", "--repeats", "1", "--json", *small))
    figures = json.loads(done.stdout)["blast2d"]
    assert (figures["ranks"], figures["accurate"]) == (2, True)
    assert 0 < figures["sharing"]["waiting_seconds"] < figures["loop_seconds"]


MAPPED = """
import numpy as np
from mpi4py import MPI
from amr.ranks.mpi import joined

with joined(MPI.COMM_WORLD) as team:
    inputs = {"by": team.rank, "odd": np.ones(2**20 + 1, "u1"), "large": np.arange(2e6).reshape(1000, -1).T}
    built = team.once_per_node(lambda: inputs)
    assert built["by"] == 0 and built["large"][3, 2] == 4003 and built["odd"].sum() == 2**20 + 1
    assert "/dev/shm/amr-" in open("/proc/self/maps").read()
"""


def test_a_node_holds_large_inputs_once():
    done = launch((3, sys.executable, "-c", MAPPED))
    assert done.returncode == 0, done.stderr
