"""Evaluating formulas at many points on the device, in float64. One kernel serves every case."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import taichi as ti
from numpy.typing import NDArray

from amr.device import Buffer, Device, Kernel, Mirror, Record, Table, Traced, Worker, Workspace, array_at, record
from amr.engine.programs import squared
from amr.mesh.indexing import divide
from amr.mesh.interpreter import BINARY, UNARY
from amr.support.limits import MAX_STACK
from solvers.types import Int, Static

NAME = "sample"
CELLS = 128  # for which a worker takes each step of a program together
GAP = 24  # values between one sample of all cells and the next, so that a cell's do not share a set of a cache
STACK = MAX_STACK + 2  # and the first sample of each cell, and the sum of the others' excess over it
TERNARY = {"where": lambda a, b, c: ti.select(a == 0, c, b), "blend": lambda a, b, share: a + share * (b - a)}


BY_ARITY: tuple[dict[str, Any], ...] = UNARY, BINARY, TERNARY
OPERATIONS = [(arity, *item) for arity, some in enumerate(BY_ARITY, 1) for item in some.items()]
# Each step is a code and a number. All codes before the operations' make use of the number.
STEPS = ("x", "y", "z", "given", "constant", "look up", "store", *(name for _, name, _ in OPERATIONS))
GIVEN, CONSTANT, LOOK_UP, STORE, FIRST_OPERATION = range(3, 8)
ORDER = record("i4", "cells", "steps", "averaged", "faulty", shape=3, samples=3, lines=3)
RESULT = record("f8", "address", "floor", "offset", "scale")


@dataclass(frozen=True)
class Lattice:
    """Points in the cells of some equal boxes. The cells at one place along an axis are a line."""

    positions: Sequence[NDArray[Any]]  # by axis, as (sample, line)
    corners: NDArray[np.integer]  # the first line of each box, as (box, axis)
    shape: Sequence[int]  # of a box, in cells along x, y and z

    @property
    def samples(self) -> list[int]:
        return [len(along) for along in self.positions]

    @property
    def cells(self) -> int:
        return len(self.corners) * int(np.prod(self.shape))

    def points(self) -> list[NDArray[np.float64]]:
        """By axis, arrays that broadcast to (sample in z, y and x, box, cell in z, y and x)."""
        points, axes = [], len(self.shape)
        for axis, (along, count) in enumerate(zip(self.positions, self.shape, strict=True)):
            others = [n for n in range(2 * axes + 1) if n not in (axes - 1 - axis, axes, 2 * axes - axis)]
            points.append(np.expand_dims(along[:, self.corners[:, axis, None] + np.arange(count)], others))
        return points


@dataclass(frozen=True, eq=False)
class Values:
    """A term that the host has worked out: along an axis like the positions, or else at every point."""

    axis: int | None
    values: NDArray[np.float64]


@dataclass(frozen=True)
class Formula:
    """In postfix order. An array takes an index from the stack. Results are (value - offset) / scale."""

    program: Sequence[float | str | Values | np.ndarray]
    floor: float = -np.inf  # a value that is not above this, or not finite, is a fault
    offset: float = 0.0
    scale: float = 1.0


class Sampler:
    def __init__(self, device: Device) -> None:
        self.device, self.order = device, Mirror(device, ORDER)
        self.buffers: dict[Any, Buffer] = {}
        self.arrays: dict[int, tuple[np.ndarray, Buffer]] = {}
        if NAME not in device.kernels:
            space = Workspace(CELLS, STACK * CELLS, 3 * CELLS)
            device.kernels[NAME] = Kernel(device, lambda *given: Sampling(*given).run(), np.dtype("f8"), space, NAME)
        self.kernel: Kernel = device.kernels[NAME]
        # The most that a call should give. A CPU's stay in its caches.
        self.values_at_once = min(2**21 * min(self.kernel.workers, 64), device.free_bytes() / 32)

    def room(self, name: Any, dtype: Any, length: int) -> Buffer:
        if name not in self.buffers or self.buffers[name].length < length:
            self.buffers.pop(name, None)
            self.buffers[name] = Buffer(self.device, dtype, length)
        return self.buffers[name]

    def send(self, name: Any, values: np.ndarray) -> Buffer:
        buffer = self.room(name, values.dtype, values.size)
        buffer.write(values)
        return buffer

    def evaluate(self, lattice: Lattice, formulas: Sequence[Formula], averaged: bool) -> tuple[list[Buffer], bool]:
        """Each formula's values as (sample, cell), or their means, until the next call. Also whether any is a fault."""
        length = lattice.cells if averaged else (lattice.cells + GAP) * int(np.prod(lattice.samples))
        results = [self.room(("result", n), "f8", length) for n in range(len(formulas))]
        steps: list[tuple[int, float]] = []  # a float64 holds an address exactly
        for n, formula in enumerate(formulas):
            for item in squared(formula.program):
                steps.append(self.step(item, len(steps)))
            steps.append((STORE, n))
        ends = [(out.address, one.floor, one.offset, one.scale) for out, one in zip(results, formulas, strict=True)]
        rest = [1] * (3 - len(lattice.shape))
        self.order.update(cells=lattice.cells, steps=len(steps), averaged=averaged, faulty=0)
        self.order.update(shape=[*lattice.shape, *rest], samples=lattice.samples + rest)
        self.order.update(lines=[along.shape[1] for along in lattice.positions])
        self.order.push()
        corners = np.pad(lattice.corners.astype("i4"), ((0, 0), (0, len(rest))))
        inputs = {"steps": np.array(steps, float), "results": np.array(ends, float), "corners": corners}
        buffers = {name: self.send(name, values) for name, values in inputs.items()}
        self.kernel.launch(min(-(-lattice.cells // CELLS), 2 * self.kernel.workers), buffers | {"order": self.order})
        self.order.pull()
        return results, bool(self.order["faulty"])

    def step(self, item: Any, number: int) -> tuple[int, float]:
        if isinstance(item, Values):
            return GIVEN if item.axis is None else item.axis, self.send(number, item.values).address
        if isinstance(item, np.ndarray):
            if id(item) not in self.arrays:
                self.arrays[id(item)] = item, Buffer.around(self.device, item)
            return LOOK_UP, self.arrays[id(item)][1].address
        return (STEPS.index(item), 0) if isinstance(item, str) else (CONSTANT, item)


class Sampling(Traced):
    """The kernel. Each step is a loop over a worker's cells, which a CPU vectorises. No lane reads another's."""

    def __init__(self, worker: Worker, arrays: Any) -> None:
        self.worker, self.order, self.results = worker, Record(arrays.order, ORDER), Table(arrays.results, RESULT)
        self.steps, self.corners, self.stack, self.lines = arrays.steps, arrays.corners, worker.reals, worker.flags

    @ti.func
    def run(self) -> None:
        worker, order = self.worker, self.order
        for share in range(divide(divide(order.cells - 1, CELLS)[0] + worker.count - worker.number, worker.count)[0]):
            first = (share * worker.count + worker.number) * CELLS
            count = ti.min(order.cells - first, CELLS)
            for turn in range(worker.turns(count)):
                self.find_lines(first, worker.item(turn))
            for sample in range(order.samples[0] * order.samples[1] * order.samples[2]):
                top = CELLS  # where the last values on the stack start
                for step in range(order.steps):
                    top = self.take(ti.i32(self.steps[2 * step]), self.steps[2 * step + 1], top, first, count, sample)

    @ti.func
    def find_lines(self, first: Int, n: Int) -> None:
        box, cell = first + n, ti.Vector([0, 0, 0])
        for axis in ti.static(range(3)):
            box, cell[axis] = divide(box, self.order.shape[axis])
        for axis in ti.static(range(3)):
            self.lines[axis * CELLS + n].store(ti.Vector([self.corners[3 * box + axis] + cell[axis]]))

    @ti.func
    def take(self, code: Int, number: Int, top: Int, first: Int, count: Int, sample: Int) -> Int:
        worker, order, stack = self.worker, self.order, self.stack
        values, turns = array_at(number, "f8"), worker.turns(count)
        if code < GIVEN:
            for axis in range(code):
                sample = divide(sample, order.samples[axis])[0]
            start = divide(sample, order.samples[code])[1] * order.lines[code]
            for turn in range(turns):
                line = self.lines[code * CELLS + worker.item(turn)].load()[0]
                stack[top + CELLS + worker.item(turn)] = values[start + line]
        elif code == GIVEN:
            start = sample * order.cells + first
            for turn in range(turns):
                stack[top + CELLS + worker.item(turn)] = values[start + worker.item(turn)]
        elif code == CONSTANT:
            for turn in range(turns):
                stack[top + CELLS + worker.item(turn)] = number
        elif code == LOOK_UP:
            for turn in range(turns):
                stack[top + worker.item(turn)] = values[ti.i32(stack[top + worker.item(turn)])]
        elif code == STORE:
            self.store(self.results[ti.i32(number)], first, turns, sample)
        else:
            top = self.operate(code, top, turns)
        return top + ti.select(code < LOOK_UP, CELLS, ti.select(code == STORE, -CELLS, 0))

    def operate(self, code: Int, top: Int, turns: Int) -> Int:
        for number, (arity, _, operation) in enumerate(OPERATIONS, FIRST_OPERATION):
            top = self.apply(code == number, operation, arity, top, turns)
        return top

    @ti.func
    def apply(self, is_due: Int, operation: Static, arity: Static, top: Int, turns: Int) -> Int:
        if is_due:
            top -= (arity - 1) * CELLS
            for turn in range(turns):
                at = top + self.worker.item(turn)
                operands = [self.stack[at + n * CELLS] for n in ti.static(range(arity))]
                self.stack[at] = operation(*operands)
        return top

    @ti.func
    def store(self, result: Static, first: Int, turns: Int, sample: Int) -> None:
        """Summing differences from the first sample keeps the mean of equal samples exact."""
        order, stack, out = self.order, self.stack, array_at(result.address, "f8")
        floor, offset, per_scale, faults = result.floor, result.offset, 1 / result.scale, 0
        start = ti.select(order.averaged, 0, sample * (order.cells + GAP)) + first
        for turn in range(turns):
            n = self.worker.item(turn)
            value = stack[2 * CELLS + n]
            faults += ti.select((value > floor) & (value < np.inf), 0, 1)
            out[start + n] = (value - offset) * per_scale
        if faults:
            order.faulty = 1
        if order.averaged:
            samples = order.samples[0] * order.samples[1] * order.samples[2]
            for turn in range(turns):
                n = self.worker.item(turn)
                stack[n] = ti.select(sample, stack[n], out[start + n])
                stack[CELLS + n] = ti.select(sample, stack[CELLS + n], 0) + (out[start + n] - stack[n])
                out[start + n] = stack[n] + stack[CELLS + n] / samples
