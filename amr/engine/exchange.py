"""Two small kernels that move cells between the pool and flat arrays, a field to each, in the order of a list."""

from typing import Any

import numpy as np
import taichi as ti

from amr.device import Fields, Record, Traced, Worker, record
from amr.mesh.indexing import unflatten
from amr.mesh.layout import Shape
from amr.mesh.monitor import Monitor
from amr.mesh.view import Mesh
from solvers import Equations
from solvers.types import Int, State

ORDER = record(
    "i4",
    "count",  # of slots
    "primitive",  # whether the flat arrays hold primitive values
    "samples",  # loading: values to average for each cell, or 0 for one value that fills a block
)


class Exchange(Traced):
    def __init__(self, shape: Shape, equations: Equations, flat: np.dtype, worker: Worker, arrays: Any) -> None:
        self.shape, self.worker, self.flat_type = shape, worker, ti.f32 if flat.itemsize == 4 else ti.f64
        self.mesh = Mesh(worker, arrays, shape, equations, arrays.constants)
        self.monitor = Monitor(self.mesh, arrays)
        self.order, self.slots = Record(arrays.order, ORDER), arrays.slots
        self.flat = Fields([getattr(arrays, f"flat_{n}") for n in range(shape.fields)])

    @ti.func
    def rows(self) -> Int:
        """How many slots fall to this worker."""
        return (self.order.count - self.worker.number + self.worker.count - 1) // self.worker.count

    @ti.func
    def page(self, slot: Int) -> Int:
        return self.mesh.page(slot, self.mesh.newest(self.mesh.blocks[slot].level))

    @ti.func
    def pack(self) -> None:
        for n in range(self.rows()):
            row = n * self.worker.count + self.worker.number
            page = self.page(self.slots[row])
            for turn in range(self.worker.turns(self.shape.cells)):
                q = self.mesh.data[page + self.worker.item(turn)].load()
                if self.order.primitive:
                    q = self.mesh.equations.primitive(q)
                self.flat[row * self.shape.cells + self.worker.item(turn)].store(ti.cast(q, self.flat_type))

    @ti.func
    def load(self) -> None:
        fastest = 0
        for n in range(self.rows()):
            row = n * self.worker.count + self.worker.number
            slot, samples = self.slots[row], self.order.samples
            for turn in range(self.worker.turns(self.shape.cells)):
                cell = self.worker.item(turn)
                q = self.mean(
                    ti.select(samples == 0, row, (row * self.shape.cells + cell) * samples), ti.max(samples, 1)
                )
                self.mesh.data[self.page(slot) + cell].store(q)
                w = self.mesh.equations.primitive(q)
                good, speed = self.monitor.judge(w)
                fastest = ti.max(fastest, speed)
                if not good:
                    self.monitor.give_up(slot, unflatten(cell, self.shape.block, self.shape.dimensions), w)
        ti.atomic_max(self.monitor.record.fastest, fastest)

    @ti.func
    def mean(self, start: Int, samples: Int) -> State:
        """Summing differences from the first sample keeps the mean of equal samples exact."""
        first, excess = ti.Vector([0.0] * self.shape.fields), ti.Vector([0.0] * self.shape.fields)
        for n in range(samples):
            q = self.flat[start + n].load()
            if self.order.primitive:
                q = self.mesh.equations.conserved(q)
            first = ti.select(n == 0, q, first)
            excess += q - first
        return first + excess / ti.cast(samples, self.worker.real)
