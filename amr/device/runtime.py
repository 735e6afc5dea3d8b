"""Choosing a device and starting Taichi on it."""

import io
import math
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import taichi as ti

from amr.device import cuda
from amr.errors import InputError, RunError


@dataclass
class Span:
    """When something ran, in seconds on the clock of `time.perf_counter`."""

    start: float = 0.0
    end: float = 0.0

    @property
    def seconds(self) -> float:
        return self.end - self.start


class Device:
    """The CPU, or one CUDA card."""

    def __init__(self, card: cuda.Card | None) -> None:
        self.card = card
        self.kind = "cuda" if card else "cpu"
        self.name = card.name if card else f"{usable_cores()} CPU core{'s' * (usable_cores() > 1)}"
        self.kernels: dict[Any, Any] = {}  # what has been compiled, so that runs in one process share it
        with redirect_stdout(io.StringIO()):  # it announces itself
            ti.init(
                arch=ti.cuda if card else ti.cpu,
                enable_fallback=False,
                default_fp=ti.f64,
                fast_math=False,  # it assumes that no NaN occurs
                advanced_optimization=False,  # these two reuse loads across barriers and atomics
                cache_loop_invariant_global_vars=False,
                make_cpu_multithreading_loop=False,  # it gives a loop of under 512 turns one thread
                cpu_max_num_threads=max(usable_cores(), 8),
                offline_cache_max_size_of_files=2**30,
                log_level="error",
                verbose=False,
            )
        if card:
            card.enter()
            self.origin, self.began, self.ended = cuda.Event(), cuda.Event(), cuda.Event()
            self.sampler = cuda.Sampler()
            self.origin.record()
            self.origin.wait()
            self.origin_time = time.perf_counter()

    def most_threads(self) -> int:
        """The most that a worker should have. Two share a multiprocessor, so more would lose registers."""
        return 320 if self.card else 1

    def free_bytes(self) -> float:
        return self.card.free_bytes() if self.card else free_host_bytes()

    def enter(self) -> None:
        """Make sure that the calling thread may use this device."""
        if self is not running:
            raise RunError(f"This simulation was on {self.kind}, and ended when another started on a different device.")
        if self.card:
            self.card.enter()

    def span(self, began: cuda.Event, ended: cuda.Event) -> Span:
        start = self.origin_time + began.seconds_since(self.origin)
        return Span(start, start + ended.seconds_since(began))

    @contextmanager
    def timed(self) -> Iterator[Span]:
        """Wait for the kernels launched in the body, and say when they ran. On CUDA, events measure that."""
        span = Span(time.perf_counter())
        if self.card:
            self.began.record()
        yield span
        if self.card:
            self.ended.record()
            self.ended.wait()
            vars(span).update(vars(self.span(self.began, self.ended)))
        else:
            span.end = time.perf_counter()


running: Device | None = None


def start(choice: str) -> Device:
    """The device for "auto", "cuda" or "cpu". Taichi serves one at a time, so a change ends the other's work."""
    global running
    card = None
    if choice != "cpu":
        found = running.card if running and running.card else cuda.find_card()
        if isinstance(found, cuda.Card):
            card = found
        elif choice == "cuda":
            raise InputError(f"The device 'cuda' was asked for, but there is no usable GPU. {found}. Use --device cpu.")
    if running is None or running.card is not card:
        running = Device(card)
    running.enter()
    return running


def usable_cores() -> int:
    """The cores that this process may keep busy. Spinning workers are many times slower when they share one."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    for files in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):
        with suppress(OSError, ValueError):
            quota, period = map(int, " ".join(Path("/sys/fs/cgroup", name).read_text() for name in files).split())
            if quota > 0:
                cores = min(cores, max(1, quota // period))
    return cores


def free_host_bytes() -> float:
    """What Linux thinks can be had without swapping; elsewhere, no bound."""
    with suppress(OSError, IndexError, ValueError):
        return 1024 * int(Path("/proc/meminfo").read_text().split("MemAvailable:")[1].split()[0])
    return math.inf
