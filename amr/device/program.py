"""Taichi's program, of which a process has one. It is started only when there is something to compile."""

import atexit
import ctypes
import io
import os
import threading
from contextlib import redirect_stdout, suppress
from types import SimpleNamespace
from typing import Any

import taichi as ti
from taichi.lang import impl, misc

from amr.device.arithmetic import solver_arithmetic
from amr.device.cache import cache_folder
from amr.support.cores import usable_cores
from solvers.environment import taichi_environment

LOCK = threading.RLock()  # Taichi serves one thread at a time
NOWHERE = "/proc"  # even with its cache off, Taichi fails unless it can find or make a folder for it


class Program:
    """Making one ends the one before it."""

    latest: "Program | None" = None

    def __init__(self, on_gpu: bool) -> None:
        """Raises RuntimeError if Taichi cannot start on the device."""
        from unittest.mock import patch  # which is slow to import

        cache = cache_folder()
        # `ti.init` goes back to the directory that it began in, which would undo another thread's move.
        stay_put = patch.object(misc, "os", SimpleNamespace(**vars(os) | {"getcwd": str, "chdir": str}))
        # Taichi announces itself, and turns on flushing in the thread that starts it.
        with taichi_environment(), redirect_stdout(io.StringIO()), solver_arithmetic(), stay_put:
            finalize()
            ti.init(
                arch=ti.cuda if on_gpu else ti.cpu,
                enable_fallback=False,
                default_fp=ti.f64,
                fast_math=False,  # it assumes that no NaN occurs
                advanced_optimization=False,  # these two reuse loads across barriers and atomics
                cache_loop_invariant_global_vars=False,
                make_cpu_multithreading_loop=False,  # it gives a loop of under 512 turns one thread
                cpu_max_num_threads=max(usable_cores(), 8),
                offline_cache=cache is not None,
                offline_cache_file_path=str(cache or NOWHERE),
                offline_cache_max_size_of_files=2**30,
                unrolling_limit=0,  # it warns of a loop over more than 32 fields
                log_level="error",
                verbose=False,
            )
        self.on_gpu, self.runtime, self.inherited = on_gpu, impl.get_runtime(), False
        Program.latest = self
        immortalise(self.runtime.prog)  # its destructor crashes if the cache could not be written

    @property
    def is_running(self) -> bool:
        """It ends with a fork, and with any call of `ti.init` or `ti.reset`."""
        return self.runtime.prog is not None and not self.inherited


def running_program(on_gpu: bool) -> Program:
    latest = Program.latest
    return latest if latest and latest.is_running and latest.on_gpu == on_gpu else Program(on_gpu)


def immortalise(value: object) -> None:
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(value))


def finalize() -> None:
    """Have Taichi free its arrays and write its cache, which may fail."""
    runtime: Any = impl.get_runtime()
    if runtime.prog:
        with suppress(RuntimeError, ValueError):
            runtime.prog.finalize()
        runtime.clear()


@atexit.register
def finalize_ours() -> None:
    if Program.latest and Program.latest.is_running:
        finalize()


def disown() -> None:
    """A forked child has the parent's program without its threads, and cannot use CUDA if the parent did."""
    runtime, ours = impl.get_runtime(), Program.latest
    if runtime.prog:
        immortalise(runtime.prog)  # its destructor would wait for those threads
    if ours and ours.is_running:
        ours.inherited = True
        if ours.on_gpu:
            runtime.prog = None  # or ending it would call the driver
    LOCK.release()


os.register_at_fork(before=LOCK.acquire, after_in_parent=LOCK.release, after_in_child=disown)
