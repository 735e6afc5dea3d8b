"""The values of any field, stored or derived, on a batch of blocks."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from operator import itemgetter

import numpy as np
from numpy.typing import NDArray

from amr.analysis.globe import parallel_scale
from amr.storage import volumes
from amr.storage.tree import SOLID, Integers, Reals, Tree

BATCH_CELLS = 1 << 19  # enough to hide Python's overhead, and few enough that memory does not grow with the mesh

Formula = Callable[["Blocks"], Reals]


@dataclass(frozen=True)
class Source:
    """Where values come from: `read` gives rows of a stored field, and `formulas` give all others."""

    tree: Tree
    read: Callable[[str, Integers], Reals]
    formulas: Mapping[str, Formula]
    patchy: tuple[str, ...] = ()  # fields that have no value in some cells, and are NaN there

    def batches(self, rows: Integers) -> Iterator["Blocks"]:
        """Ascending rows, in batches that each lie on one level."""
        size = max(1, BATCH_CELLS // self.tree.grid.block**self.tree.grid.dimensions)
        for on_level in np.split(rows, np.flatnonzero(np.diff(self.tree.level[rows])) + 1):
            for first in range(0, len(on_level), size):
                batch = on_level[first : first + size]
                yield Blocks(self, batch, int(self.tree.level[batch[0]]))

    def leaves(self) -> Iterator["Blocks"]:
        return self.batches(np.flatnonzero(self.tree.leaf))

    def is_of_fluid(self, name: str) -> bool:
        """Whether a field is a mean over the part of a cell that a solid leaves, rather than over the whole."""
        return self.tree.grid.has_solid and name != SOLID and not (name == "level" and name in self.formulas)

    @cached_property
    def fluid_leaves(self) -> Integers:
        """The rows of those that hold any fluid."""
        return np.concatenate([q.rows[q.has_fluid.reshape(len(q.rows), -1).any(axis=1)] for q in self.leaves()])


@dataclass(frozen=True)
class Blocks:
    """Blocks of one level. `blocks[name]` is a field in float64, indexed [block, x, y, z] on the real axes.

    It is 0 in the cells that it does not cover: those outside the domain, and for most fields the wholly solid ones.
    """

    source: Source
    rows: Integers
    level: int
    _known: dict[str, Reals] = field(default_factory=dict)

    def __getitem__(self, name: str) -> Reals:
        if name not in self._known:
            if name in self.source.formulas:
                with np.errstate(all="ignore"):
                    self._known[name] = self.source.formulas[name](self)
            else:
                values = self.source.read(name, self.rows).astype(float, copy=False)
                if name in self.source.patchy:
                    values = np.where(np.isfinite(values), values, np.nan)
                self._known[name] = values.transpose(0, 3, 2, 1).reshape(self.shape)
            if self.source.tree.grid.has_voids:
                self._known[name] = np.where(self.covered_by(name), self._known[name], 0.0)
        return self._known[name]

    @cached_property
    def inside(self) -> NDArray[np.bool_]:
        """Which cells lie in the domain."""
        grid, inside = self.source.tree.grid, np.ones((), bool)
        counts = grid.cells_inside(self.level, self.source.tree.index[self.rows])
        if (counts < grid.block).any():
            for along in spread([np.arange(grid.block) < count[:, None] for count in counts.T]):
                inside = inside & along
        return np.broadcast_to(inside, self.shape)

    @cached_property
    def fluid(self) -> Reals:
        """The share of each cell that holds fluid."""
        return self.inside * (1 - self[SOLID] if self.source.tree.grid.has_solid else 1.0)

    @cached_property
    def has_fluid(self) -> NDArray[np.bool_]:
        """True where the share is NaN, so that this shows."""
        return self.inside & ~(self[SOLID] >= 1) if self.source.tree.grid.has_solid else self.inside

    def covered_by(self, name: str) -> NDArray[np.bool_]:
        return self.has_fluid if self.source.is_of_fluid(name) else self.inside

    @property
    def volumes(self) -> Reals:
        """The true volumes of whole cells, in a shape that broadcasts."""
        grid = self.source.tree.grid
        return volumes.cell_volumes(grid, self.level, spread([self.cells(axis) for axis in range(grid.dimensions)]))

    @property
    def shape(self) -> tuple[int, ...]:
        grid = self.source.tree.grid
        return (len(self.rows), *[grid.block] * grid.dimensions)

    @property
    def spacing(self) -> Reals:
        return self.source.tree.grid.spacing(self.level)

    def cells(self, axis: int) -> Integers:
        """Cell coordinates on this level along an axis, (block, cell)."""
        tree = self.source.tree
        return tree.index[self.rows, axis, None] * tree.grid.block + np.arange(tree.grid.block)

    def centres(self) -> dict[str, Reals]:
        """By axis, in shapes that broadcast."""
        grid = self.source.tree.grid
        cells = spread([self.cells(axis) for axis in range(grid.dimensions)])
        return {name: grid.lower[n] + (cells[n] + 0.5) * self.spacing[n] for n, name in enumerate(grid.axes)}

    def neighbours(self, axis: int, side: int) -> tuple[NDArray[np.bool_], "Blocks"]:
        """Which of these have a block of their own level beside them, below (-1) or above (1), and those blocks."""
        tree = self.source.tree
        index, count = tree.index[self.rows], tree.grid.root_blocks[axis] << self.level
        index[:, axis] += side
        inside = tree.grid.periodic[axis] | ((index[:, axis] >= 0) & (index[:, axis] < count))
        index[:, axis] %= count
        rows = tree.find(self.level, index)
        found = inside & (tree.level[rows] == self.level)
        return found, Blocks(self.source, rows[found], self.level)

    def extended(self, formula: Formula, axis: int, width: int) -> tuple[Reals, NDArray[np.bool_]]:
        """Values with the axis second and `width` more cells at either end of it, and which of them are a fluid's."""
        own, has_fluid = np.moveaxis(formula(self), 1 + axis, 1), np.moveaxis(self.has_fluid, 1 + axis, 1)
        margins = [(0, 0), (width, width), *[(0, 0)] * (own.ndim - 2)]
        values, known = np.pad(own, margins), np.pad(has_fluid, margins[: has_fluid.ndim])
        first, last = slice(width), slice(-width, None)
        for side, end, facing in ((-1, first, last), (1, last, first)):
            found, others = self.neighbours(axis, side)
            if found.any():
                values[found, end] = np.moveaxis(formula(others), 1 + axis, 1)[:, facing]
                known[found, end] = np.moveaxis(others.has_fluid, 1 + axis, 1)[:, facing]
        return values, known

    def per_length(self, rate: Reals, axis: int) -> Reals:
        """A rate of change with a coordinate, as one with distance. They differ on the globe."""
        grid = self.source.tree.grid
        if not grid.is_geographic:
            return rate
        return rate / (grid.unit_length * (parallel_scale(grid, self.centres()["y"]) if axis == 0 else 1))

    def derivative(self, quantity: str | Formula, axis: int) -> Reals:
        """Central differences, across block faces too; one-sided at a coarser neighbour, a solid and the edge."""
        return self.per_length(self._differences(quantity, axis), axis)

    def _differences(self, quantity: str | Formula, axis: int) -> Reals:
        width = self.spacing[axis]
        formula = itemgetter(quantity) if isinstance(quantity, str) else quantity
        if self.source.tree.grid.has_voids:
            values, known = self.extended(formula, axis, 1)
            down, up = known[:, :-2] & known[:, 1:-1], known[:, 2:] & known[:, 1:-1]
            rise = np.where(up, values[:, 2:], values[:, 1:-1]) - np.where(down, values[:, :-2], values[:, 1:-1])
            return np.moveaxis(rise / np.where(down & up, 2 * width, width), 1, 1 + axis)
        values = np.moveaxis(formula(self), 1 + axis, 1)
        slope = np.gradient(values, width, axis=1)
        for side, edge, inner, facing in ((-1, 0, 1, -1), (1, -1, -2, 0)):
            found, others = self.neighbours(axis, side)
            beyond = formula(others).take(facing, 1 + axis)
            slope[found, edge] = side * (beyond - values[found, inner]) / (2 * width)
        return np.moveaxis(slope, 1, 1 + axis)


def spread(along: list[NDArray]) -> list[NDArray]:
    """Arrays of (block, cell), one per axis, shaped to broadcast to [block, x, y, z]."""
    axes = range(len(along))
    return [np.expand_dims(along[axis], [1 + other for other in axes if other != axis]) for axis in axes]
