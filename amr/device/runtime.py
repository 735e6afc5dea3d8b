"""Choosing a device, and timing what runs on it."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from amr.device import cuda
from amr.device.program import LOCK
from amr.errors import InputError, RunError
from amr.support.cores import usable_cores
from amr.support.host import free_host_bytes

SPAWN = 'Start processes with multiprocessing.get_context("spawn").'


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
        self.kind, self.has_own_memory = "cuda" if card else "cpu", card is not None
        self.runs_beside_host = card is not None
        self.patience = 26 if card else 36  # a wait is in vain after 2 to this power turns of a spin loop
        self.name = card.name if card else f"{usable_cores()} CPU core{'s' * (usable_cores() > 1)}"
        self.kernels: dict[Any, Any] = {}  # what has been compiled, so that runs in one process share it
        self.why_no_card = ""  # if one was looked for
        self.process = os.getpid()
        if card:
            card.enter()
            self.origin, self.began, self.ended = cuda.Event(), cuda.Event(), cuda.Event()
            self.origin.record()
            self.origin.wait()
            self.origin_time = time.perf_counter()

    def free_bytes(self) -> float:
        return self.card.free_bytes() if self.card else free_host_bytes()

    def enter(self) -> None:
        """Make sure that the calling thread may use this device."""
        if self.process != os.getpid():
            raise RunError(
                f"This simulation belongs to the process that this one was forked from. Make a new one.\n{SPAWN}"
            )
        if self.card:
            self.card.enter()

    def finish(self) -> None:
        """Wait for the kernels that have been launched, but not for copies beside them."""
        if self.card:
            cuda.call("cuStreamSynchronize", 0)

    def span(self, began: cuda.Event, ended: cuda.Event) -> Span:
        start = self.origin_time + began.seconds_since(self.origin)
        return Span(start, start + ended.seconds_since(began))

    @contextmanager
    def timed(self) -> Iterator[Span]:
        """Wait for the kernels launched in the body, and say when they ran. On CUDA, events measure that."""
        with LOCK:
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


started: dict[str, Device] = {}  # by kind


def start(choice: str) -> Device:
    """The device for "auto", "cuda" or "cpu"."""
    with LOCK:
        if any(device.process != os.getpid() for device in started.values()):
            if "cuda" in started:
                raise RunError(f"This process was forked from one that uses a GPU, so no solver can run in it. {SPAWN}")
            started.clear()
        found = "" if choice == "cpu" else started.get("cuda") or start_gpu()
        if isinstance(found, Device):
            device = found
        elif choice == "cuda":
            raise InputError(f"The device 'cuda' was asked for, but there is no usable GPU. {found}. Use --device cpu.")
        else:
            device = started.get("cpu") or Device(None)
            device.why_no_card = found
        started[device.kind] = device
        device.enter()
        return device


def start_gpu() -> Device | str:
    """The first visible GPU, or the reason why it cannot be used."""
    card = cuda.find_card()
    if isinstance(card, str):
        return card
    try:
        return Device(card)
    except (RunError, MemoryError) as error:
        return f"The {card.name} could not be started: {cuda.reason(error)}"
