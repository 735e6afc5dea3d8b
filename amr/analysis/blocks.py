"""The values of any field, stored or derived, on a batch of blocks."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from operator import itemgetter

import numpy as np
from numpy.typing import NDArray

from amr.storage.tree import Integers, Reals, Tree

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


@dataclass(frozen=True)
class Blocks:
    """Blocks of one level. `blocks[name]` is a field in float64, indexed [block, x, y, z] on the real axes."""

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
        return self._known[name]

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

    def derivative(self, quantity: str | Formula, axis: int) -> Reals:
        """Central differences, across block faces too; one-sided at a coarser neighbour and the domain's edge."""
        width = self.spacing[axis]
        formula = itemgetter(quantity) if isinstance(quantity, str) else quantity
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
