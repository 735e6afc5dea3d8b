"""Kernels whose body runs once per worker."""

from collections.abc import Callable, Mapping
from contextvars import copy_context
from types import SimpleNamespace
from typing import Any

import numpy as np
import taichi as ti
from taichi.lang.util import to_taichi_type

from amr.device import cache, cuda, intrinsics, ptx
from amr.device.arrays import Array
from amr.device.fingerprint import SOURCE
from amr.device.memory import Buffer
from amr.device.occupancy import Occupancy
from amr.device.program import LOCK, Program, running_program
from amr.device.runtime import Device
from amr.device.tracing import tracing
from amr.device.views import Segment, Traced, evaluated, scalar_type
from amr.device.worker import Worker, Workspace
from amr.errors import RunError
from amr.support.cores import usable_cores
from amr.support.progress import report
from solvers.arithmetic import TARGET

COMPILING = "Compiling kernels that later runs will reuse, which can take a minute"


class Kernel(Traced):
    """Calls `body(worker, arrays)` as device code, where `arrays` has a `Segment` for each buffer, by name.

    The first launch compiles it. Every launch must name the same buffers, but their sizes may change.
    """

    def __init__(
        self, device: Device, body: Callable[[Worker, Any], None], real: np.dtype, space: Workspace, key: Any = None
    ) -> None:
        """With a `key`, which tells the body from any other, the kernel is kept on disk and runs without Taichi."""
        self.device, self.body, self.real, self.space, self.key = device, body, real, space, key
        self.direct = key is not None
        self.residents = Occupancy(device.card, real, self.direct).residents(space)
        self.threads = space.threads if device.card else 1
        self.compiled: Any = None
        self.program: Program | None = None  # that traced it
        self.types: dict[str, np.dtype] = {}
        self.stand_ins: dict[str, Buffer] = {}
        self.stand_ins_serve = -1
        self.arguments: list[int] = []

    @property
    def workers(self) -> int:
        """How many are meant to run at once."""
        card = self.device.card
        return card.multiprocessors * self.residents if card else usable_cores()

    def sure_workers(self) -> int:
        """How many of a compiled kernel's are sure to run at once."""
        card = self.device.card
        if not card:
            return self.workers
        return card.multiprocessors * (self.compiled.residents() if self.direct else min(2, self.residents))

    def launch(self, workers: int, buffers: Mapping[str, Buffer]) -> None:
        """Start the kernel. On CUDA this returns before it ends. With no workers it only compiles."""
        with LOCK:
            self.device.enter()
            if not self.device.card and workers > self.stand_ins_serve:
                reals, integers = self.space.host_sizes()
                self.stand_ins = {
                    "worker_reals": Buffer(self.device, self.real, workers * reals),
                    "worker_integers": Buffer(self.device, "i4", workers * integers),
                }
                self.stand_ins_serve = workers
            buffers = {**buffers, **self.stand_ins}
            if not (self.compiled and (self.direct or (self.program and self.program.is_running))):
                self.types = {name: scalar_type(buffer.dtype) for name, buffer in buffers.items()}
                self.table = Buffer(self.device, "i8", 2 + len(buffers))  # two arguments, and what the second points to
                self.compiled = self.compile()
            arguments = [workers, self.table.address + 16, *(buffers[name].address for name in self.types)]
            if arguments != self.arguments:
                self.table.write(np.array(arguments))
                self.arguments = arguments
            if self.direct:
                self.compiled.launch(workers, self.table.address)
            else:
                self.compiled(*arguments[:2])

    def compile(self) -> Any:
        if not self.direct:
            return self.trace()
        card, key = (
            self.device.card,
            (SOURCE, ti.__version__, self.key, self.real, self.space, self.residents, self.types),
        )
        if card:
            code = cache.compiled((key, card.name, card.generation), lambda: ptx.ptx_of(self.trace(), self.residents))
            return ptx.Module(code, self.threads, self.space.dynamic_bytes(self.real))
        from amr.device import native  # LLVM is slow to load, and a GPU has no use for it

        return native.Module(cache.compiled((key, native.host()), lambda: native.machine_code_of(self.trace())))

    def trace(self) -> Any:
        """Have Taichi trace the body, and return its kernel."""
        if self.direct:
            report(COMPILING)
        try:
            self.program = running_program(on_gpu=bool(self.device.card))
        except RuntimeError as error:
            raise RunError(f"Taichi could not be started on the {self.device.name}: {cuda.reason(error)}.") from error

        def serve(workers: ti.i64, table: ti.i64):  # type: ignore[no-untyped-def]  # noqa: ANN202
            ti.loop_config(block_dim=self.threads)
            for thread in range(ti.i32(workers) * self.threads):
                self.enter(thread, workers, table)

        def serve_directly(workers: ti.i64, table: ti.i64):  # type: ignore[no-untyped-def]  # noqa: ANN202
            """A loop with fixed bounds needs nothing of Taichi's at run time. Each thread takes one turn of it."""
            ti.loop_config(block_dim=self.threads)
            for thread in range(2**30):
                if workers > 0:
                    self.enter(thread, workers, table)
                intrinsics.call("exit")

        kernel = ti.kernel(serve_directly if self.direct and self.device.card else serve)
        with tracing(to_taichi_type(self.real)):
            copy_context().run(kernel._primal.ensure_compiled, 0, 0)  # `TARGET` is set for this trace alone
        return kernel

    def enter(self, thread: Any, workers: Any, table: Any) -> None:
        evaluated(ti.cast(intrinsics.checksum(), ti.i32))  # unused, but part of the kernel's key in Taichi's cache
        worker = Worker(self.device.card, self.space, self.real, thread, evaluated(ti.cast(workers, ti.i32)))
        TARGET.set(worker)
        arrays = worker.attach(Segment(Array(table, np.dtype("i8"))), self.types)
        self.body(worker, SimpleNamespace(_data_oriented=True, **arrays))
