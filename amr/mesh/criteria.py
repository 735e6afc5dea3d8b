"""Refining on derived fields. Each gives an error, as a multiple of what the tolerance allows it.

| Kind     | The error                             | Against                                                |
|----------|---------------------------------------|--------------------------------------------------------|
| positive | Harten's, as of any primitive field   | its value there                                        |
| signed   | the same                              | its range over the mesh                                |
| rotation | the vorticity times the cell's width  | half the range of the velocity (after Popinet 2003)    |
| gradient | its size times the cell's width       | the magnitude of the field that it is the gradient of  |

None counts if rounding could have made it.
"""

import math
from typing import Any

import taichi as ti

from amr.device import Segment, Traced
from amr.mesh.batch import Batch
from amr.mesh.cell_formulas import RANGED, CellFormulas, named
from amr.mesh.indexing import divide, flatten, unflatten
from amr.mesh.stencil import Stencil
from solvers.arithmetic import epsilon
from solvers.types import Bool, Index, Int, Real, Static

POSITIVE, SIGNED, ROTATION, GRADIENT = KINDS = "positive", "signed", "rotation", "gradient"
TOLERANCE = "tolerance of derived fields"  # the name of a form
LOWEST = -(2**31)


def rounding() -> float:
    """The share of a primitive field's magnitude that may be noise."""
    return 1e-10 if epsilon() < 1e-10 else 4e-6


@ti.func
def rounded_up(value: Real) -> Int:
    """The upper half of a float64, as an integer that rises with it, so that atomics can find the greatest."""
    high = ti.i32(ti.bit_cast(value, ti.i64) >> 32)
    return ti.select(abs(value) < math.inf, ti.select(high < 0, -(high & 0x7FFFFFFF), high + 1), LOWEST)


@ti.func
def value_of(key: Int) -> Real:
    size = ti.bit_cast(ti.i64(abs(key)) << 32, ti.f64)
    return ti.select(key < 0, -size, size)


class Ranges(Traced):
    """Of the signed fields and then of the velocity, over the leaves as they were when the root step began."""

    def __init__(self, batch: Batch, ends: Segment) -> None:
        self.batch, self.ends, self.layout = batch, ends, batch.layout
        self.names = named(batch.mesh.forms, RANGED)

    @ti.func
    def forget(self) -> None:
        for n in range(2 * len(self.names)):
            self.ends[n] = LOWEST

    @ti.func
    def widen(self, count: Int, time: Real) -> None:
        worker, ends = self.batch.worker, ti.Vector([LOWEST] * (2 * len(self.names)))
        for turn in range(worker.turns(count * self.layout.cells)):
            number, at = divide(worker.item(turn), self.layout.cells)
            entry, cell = self.batch[number], unflatten(at, self.layout.block, self.layout.dimensions)
            if (entry.children == 0) & self.batch.mesh.volumes.holds_fluid(entry, cell):
                q = self.batch.mesh.store[entry.page[self.layout.centre] + at].load()
                values = CellFormulas(self.batch).values(self.names, entry, cell, q, time)
                for n in ti.static(range(ends.n)):
                    ends[n] = ti.max(ends[n], rounded_up((1 - 2 * (n % 2)) * values[n // 2]))
        for n in ti.static(range(ends.n)):
            if ends[n] > self.ends[n]:
                ti.atomic_max(self.ends[n], ends[n])

    def of(self, number: int) -> Real:
        return value_of(self.ends[2 * number]) + value_of(self.ends[2 * number + 1])


class Criteria(Traced):
    def __init__(self, batch: Batch, ranges: Any) -> None:
        self.batch, self.mesh, self.layout, self.ranges = batch, batch.mesh, batch.layout, ranges
        self.formulas, self.stencil = CellFormulas(batch), Stencil(batch.mesh)
        self.positive, self.signed, self.rotations, self.gradients = (named(self.mesh.forms, kind) for kind in KINDS)
        self.pointwise, self.sloped = self.positive + self.signed, self.rotations + self.gradients
        self.active = bool(self.pointwise or self.sloped)

    @ti.func
    def error(self, entry: Static, first: Index, clear: Bool) -> Real:
        """The greatest in a pair of cells along each axis. Only slopes count unless it is `clear` of any solid."""
        error, tolerance = ti.f64(0.0), self.mesh.at(entry, first).site.value(TOLERANCE)
        if ti.static(self.pointwise):  # noqa: SIM102
            if clear:
                error = self.detail(entry, first, tolerance)
        if ti.static(self.sloped):
            for child in range(self.layout.family):
                cell = first + unflatten(child, 2, first.n)
                if self.mesh.volumes.holds_fluid(entry, cell):
                    error = ti.max(error, self.change(entry, cell, tolerance))
        return error

    @ti.func
    def detail(self, entry: Static, first: Index, tolerance: Real) -> Real:
        """The formulas are taken in one loop: at the pair's mean, that mean nudged, its neighbours, and its cells."""
        mesh = self.mesh
        axes, count = ti.static(self.layout.dimensions, len(self.pointwise))
        centre, bound = ti.Vector([ti.f64(0.0)] * count), ti.Vector([ti.f64(0.0)] * count)
        slopes, error = ti.Matrix([[ti.f64(0.0)] * count] * axes), ti.f64(0.0)
        for n in range(2 + 2 * axes + self.layout.family):
            child, side = n - 2 - 2 * axes, 2 * (n & 1) - 1
            along = ti.cast(ti.Vector(list(range(axes))) == (n >> 1) - 1, ti.i32)
            cell = first + ti.select(child < 0, 2 * side * along, unflatten(ti.max(child, 0), 2, axes))
            q, system = mesh.store[self.batch.address(entry, cell)].load(), mesh.at(entry, cell)
            if child < 0:
                q = self.stencil.restricted(self.batch.address(entry, cell))
            if n == 1:
                w = system.primitive(q)
                q[: w.n] = system.conserved(w + rounding() * system.magnitude(w))
            point = mesh.geometry.point(entry.level, 2 * mesh.geometry.global_cell(entry, cell) + 1 + ti.i32(child < 0))
            values = self.formulas.values(self.pointwise, entry, cell, q, mesh.space.now, point)
            if n == 0:
                centre = values
            elif n == 1:
                bound = ti.max(tolerance * self.sizes(centre), abs(values - centre))
            elif child < 0:
                slopes += along.outer_product(0.125 * side * values)
            else:
                excess = abs(values - centre - (2 * (cell - first) - 1) @ slopes) / bound
                error = ti.max(error, ti.select(excess < math.inf, excess, 0.0).max())
        return error

    @ti.func
    def sizes(self, values: Static) -> Real:
        sizes = abs(values)
        for n in ti.static(range(len(self.signed))):
            sizes[len(self.positive) + n] = self.ranges.of(n)
        return sizes

    @ti.func
    def change(self, entry: Static, cell: Index, tolerance: Real) -> Real:
        mesh, system = self.mesh, self.mesh.at(entry, cell)
        q = mesh.store[entry.page[self.layout.centre] + flatten(cell, self.layout.block)].load()
        values, size = (
            self.formulas.values(self.sloped, entry, cell, q, mesh.space.now),
            system.magnitude(system.primitive(q)),
        )
        changes, error = abs(values) * mesh.geometry.lengths(entry, cell).max(), ti.f64(0.0)
        for n in ti.static(range(len(self.sloped))):
            bound = ti.f64(size[self.field_in(n)]) * tolerance
            if ti.static(n < len(self.rotations)):
                bound = ti.f64(size[self.field_in(n)]) * rounding()
                for component in ti.static(range(len(self.signed), len(self.ranges.names))):
                    bound = ti.max(bound, 0.5 * tolerance * self.ranges.of(component))
            error = ti.select(changes[n] > error * bound, changes[n] / bound, error)
        return error

    def field_in(self, number: int) -> int:
        """A primitive field whose slope one of the sloped forms takes."""
        form = self.mesh.forms[self.sloped[number]]
        return next(int(item.split()[2]) for item in map(str, form) if item.startswith("slope "))
