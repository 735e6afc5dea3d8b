"""What the host works out along the domain's sides, as it lies in device memory: far fields, inlets, rating curves."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import taichi as ti

from amr.device import Segment, Traced, evaluated
from solvers.types import Index, Int, Pair, Real, State, Static

ROWS_PER_DOUBLING = 2  # of an inlet's discharge


@dataclass(frozen=True, eq=False)
class FarTable:
    """For each level, a row of values for each cell along a side, with x varying fastest."""

    levels: Sequence[np.ndarray]  # the last serves all finer ones
    finest: int  # levels past this one have no more cells than it

    def numbers(self) -> Any:
        starts = 2 + len(self.levels) + np.cumsum([0, *(level.size for level in self.levels[:-1])])
        return np.concatenate([[len(self.levels), self.finest], starts, *(level.ravel() for level in self.levels)])


@dataclass(frozen=True, eq=False)
class InletTable:
    """How a discharge is shared along a side. Each row is for a lower discharge than the last."""

    level: int
    first: int  # the cell of that level at which the rows start
    greatest: float  # the first row's discharge
    passed: np.ndarray  # (row, edge): the weights of the cells before that edge. Their mean over the inlet is 1

    def numbers(self) -> Any:
        return np.concatenate([[self.level, self.first, self.greatest, *self.passed.shape], self.passed.ravel()])


@dataclass(frozen=True, eq=False)
class RatingTable:
    """How a rating curve's discharge is shared along a side. It is linear between the rows, and goes on so above."""

    level: int
    first: int  # the cell of that level at which the rows start
    stages: np.ndarray
    passed: np.ndarray  # (stage, edge): the discharges per width of the cells before that edge

    def numbers(self) -> Any:
        return np.concatenate([[self.level, self.first, *self.passed.shape], self.stages, self.passed.ravel()])


@ti.func
def far_field(mesh: Static, block: Static, cell: Index, side: Int, axis: Static) -> State:
    """The row for a cell on the lower (-1) or upper (1) side across an axis, or zeros if that side has no table."""
    width = ti.static(mesh.layout.fields + 1)
    numbers, start, far = mesh.programs, mesh.tree.far[2 * axis + ti.i32(side > 0)], ti.Vector([0.0] * width)
    if start > 0:
        level = ti.min(block.level, ti.i32(numbers[start]) - 1)
        coarser = block.level - ti.min(level, ti.i32(numbers[start + 1]))
        extent, row = mesh.geometry.cells_across(block.level), 0
        index = mesh.geometry.inside(mesh.geometry.global_cell(block, cell), extent, -1) >> coarser
        for other in ti.static(range(cell.n - 1, -1, -1)):
            if ti.static(other != axis):
                row = row * (extent[other] >> coarser) + index[other]
        far = ti.cast(numbers.part(start + ti.i32(numbers[start + 2 + level]) + row * width, width).load(), float)
    return far


@ti.func
def cells_of(level: Int, cell: Int, stored: Int, first: Int, edges: Int) -> Pair:
    """Where a cell along a side starts in a table's row, and how many of the row's cells it covers."""
    finer = stored - level
    low, count = ti.select(finer > 0, cell << finer, cell >> -finer) - first, 1 << ti.max(finer, 0)
    return ti.math.clamp(low, 0, edges - 1 - count), count  # for the cells in a corner of the domain


@ti.func
def share_of_inlet(numbers: Static, start: Int, discharge: Real, level: Int, cell: Int) -> Real:
    """A cell's discharge per width over the inlet's mean, from the row of the next lower discharge."""
    head = numbers.part(start, 5).load()
    edges = ti.i32(head[4])
    below = ROWS_PER_DOUBLING * ti.log(head[2] / discharge) / ti.log(ti.f64(2.0))
    row = start + 5 + edges * ti.i32(ti.select(below < head[3] - 1, ti.max(ti.ceil(below - 1e-3), 0), head[3] - 1))
    low, count = cells_of(level, cell, ti.i32(head[0]), ti.i32(head[1]), edges)
    return (numbers[row + low + count] - numbers[row + low]) / count


class Rating(Traced):
    """A `RatingTable`, for one cell along its side."""

    def __init__(self, numbers: Segment, start: Int, level: Int, cell: Int) -> None:
        stored, first, self.rows, self.edges = (evaluated(ti.cast(numbers[start + n], ti.i32)) for n in range(4))
        low, self.count = cells_of(level, cell, stored, first, self.edges)
        self.stages, self.passed = numbers.part(start + 4), numbers.part(start + 4 + self.rows + low)

    @ti.func
    def flow_at(self, stage: Real) -> Real:
        """Per width, when the water stands at that level along the whole part."""
        row, end = 0, self.rows - 1
        while end - row > 1:
            middle = (row + end) >> 1
            above = self.stages[middle] <= stage
            row, end = ti.select(above, middle, row), ti.select(above, end, middle)
        below = self.passed[row * self.edges + self.count] - self.passed[row * self.edges]
        rise = self.passed[end * self.edges + self.count] - self.passed[end * self.edges] - below
        share = ti.max(stage - self.stages[row], 0) / (self.stages[end] - self.stages[row])
        return ti.cast((below + share * rise) / self.count, float)
