"""Kernels whose body runs once per worker."""

import linecache
from collections.abc import Callable, Mapping
from types import SimpleNamespace
from typing import Any

import numpy as np
import taichi as ti
from taichi.lang.util import to_taichi_type

from amr.device.memory import Buffer
from amr.device.runtime import Device
from amr.device.tracing import tracing
from amr.device.views import Run
from amr.device.worker import Worker, Workspace

# Taichi finds a kernel's arguments in its source text, and the number of arrays depends on the equations.
SOURCE = """\
def {name}(workers: ti.i32, {declarations}):
    ti.loop_config(block_dim={threads})
    for thread in range(workers * {threads}):
        enter(thread, workers, {arrays})
"""


class Kernel:
    """Calls `body(worker, arrays)` as device code, where `arrays` has a `Run` for each buffer, by name.

    The first launch compiles it. Every launch must name the same buffers, but their sizes may change. Those
    named `field_0`, `field_1`... are reached through `worker.fields`.
    """

    def __init__(
        self, device: Device, name: str, body: Callable[[Worker, Any], None], real: np.dtype, space: Workspace
    ) -> None:
        self.device, self.name, self.body, self.real, self.space = device, name, body, real, space
        self.compiled: Callable[..., None] | None = None
        self.names: list[str] = []
        self.stand_ins: dict[str, Buffer] = {}
        self.stand_ins_serve = -1
        self.starts = Buffer(device, "i8", 0)

    def launch(self, workers: int, buffers: Mapping[str, Buffer]) -> None:
        """Start the kernel. On CUDA this returns before it ends. With no workers it only compiles."""
        self.device.enter()
        if not self.device.card and workers > self.stand_ins_serve:
            reals, notes = self.space.host_sizes()
            self.stand_ins = {
                "worker_reals": Buffer(self.device, self.real, workers * reals),
                "worker_notes": Buffer(self.device, "i4", workers * notes),
            }
            self.stand_ins_serve = workers
        buffers = {**buffers, **self.stand_ins}
        direct = [buffers.pop(name) for name in list(buffers) if name.startswith("field_")]
        starts = np.array([buffer.address for buffer in (*direct, *list(self.stand_ins.values())[:1])])
        if self.starts.length != len(starts):
            self.starts = Buffer(self.device, "i8", len(starts))
        self.starts.write(starts)
        buffers["starts"] = self.starts
        if self.compiled:
            self.compiled(workers, *(buffers[name].array for name in self.names))
        else:
            self.names = list(buffers)
            kernel = self.define()
            with tracing(to_taichi_type(self.real)):
                kernel(workers, *(buffer.array for buffer in buffers.values()))
            self.compiled = kernel

    def define(self) -> Any:
        source = SOURCE.format(
            name=self.name,
            declarations=", ".join(f"{name}: ti.types.ndarray(ndim=1)" for name in self.names),
            arrays=", ".join(self.names),
            threads=self.space.threads if self.device.card else 1,
        )
        file = f"<kernel {self.name} {id(self)}>"
        linecache.cache[file] = (len(source), None, source.splitlines(keepends=True), file)
        scope: dict[str, Any] = {"ti": ti, "enter": self.enter}
        exec(compile(source, file, "exec"), scope)
        return ti.kernel(scope[self.name])

    def enter(self, thread: Any, workers: Any, *arrays: Any) -> None:
        runs = SimpleNamespace(**{name: Run(array) for name, array in zip(self.names, arrays, strict=True)})
        runs.starts.length = self.starts.length
        self.body(Worker(self.space, to_taichi_type(self.real), thread, workers, runs), runs)
