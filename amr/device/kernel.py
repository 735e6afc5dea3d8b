"""Kernels whose body runs once per worker."""

from collections.abc import Callable, Mapping
from types import SimpleNamespace
from typing import Any

import numpy as np
import taichi as ti
from taichi.lang.util import to_taichi_type

from amr.device import intrinsics
from amr.device.memory import Buffer
from amr.device.runtime import Device
from amr.device.tracing import tracing
from amr.device.views import Run, Traced, evaluated, scalar_type
from amr.device.worker import Worker, Workspace

Addresses: Any = ti.types.ndarray(ti.i64, 1)


class Kernel(Traced):
    """Calls `body(worker, arrays)` as device code, where `arrays` has a `Run` for each buffer, by name.

    The first launch compiles it. Every launch must name the same buffers, but their sizes may change.
    """

    def __init__(self, device: Device, body: Callable[[Worker, Any], None], real: np.dtype, space: Workspace) -> None:
        self.device, self.body, self.real, self.space = device, body, real, space
        self.compiled: Callable[..., None] | None = None
        self.types: dict[str, np.dtype] = {}
        self.stand_ins: dict[str, Buffer] = {}
        self.stand_ins_serve = -1
        self.addresses: list[int] = []

    def launch(self, workers: int, buffers: Mapping[str, Buffer]) -> None:
        """Start the kernel. On CUDA this returns before it ends. With no workers it only compiles."""
        self.device.enter()
        if not self.device.card and workers > self.stand_ins_serve:
            reals, integers = self.space.host_sizes()
            self.stand_ins = {
                "worker_reals": Buffer(self.device, self.real, workers * reals),
                "worker_integers": Buffer(self.device, "i4", workers * integers),
            }
            self.stand_ins_serve = workers
        buffers = {**buffers, **self.stand_ins}
        if not self.compiled:
            self.types = {name: scalar_type(buffer.dtype) for name, buffer in buffers.items()}
            self.table = Buffer(self.device, "i8", len(buffers))
        addresses = [buffers[name].address for name in self.types]
        if addresses != self.addresses or not self.compiled:
            self.table.write(np.array(addresses))
            self.addresses = addresses
        if self.compiled:
            self.compiled(workers, self.table.array)
        else:
            kernel = self.define()
            with tracing(to_taichi_type(self.real)):
                kernel(workers, self.table.array)
            self.compiled = kernel

    def define(self) -> Any:
        threads = self.space.threads if self.device.card else 1

        def serve(workers: ti.i32, table: Addresses):  # type: ignore[no-untyped-def]  # noqa: ANN202
            ti.loop_config(block_dim=threads)
            for thread in range(workers * threads):
                self.enter(thread, workers, table)

        return ti.kernel(serve)

    def enter(self, thread: Any, workers: Any, table: Any) -> None:
        evaluated(ti.cast(intrinsics.checksum(), ti.i32))  # unused, but part of the kernel's key in the cache
        worker = Worker(self.device.card, self.space, self.real, thread, workers)
        self.body(worker, SimpleNamespace(**worker.attach(Run(table), self.types)))
