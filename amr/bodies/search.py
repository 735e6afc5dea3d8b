"""Finds the cells that a shape's surface may cross, by halving the boxes that its bounds leave undecided."""

import math
from dataclasses import dataclass

import numpy as np

from amr.bodies.lattice import MIXED, Integers, Lattice, Shape, classify, find, offsets
from amr.errors import InputError
from amr.storage import Grid
from amr.support.limits import MAX_CUT_CELLS, MAX_SOLID_GRID_CELLS
from amr.support.wording import place

BOXES_AT_ONCE = 2**15


@dataclass(frozen=True)
class Search:
    """For each level, the children of the undecided cells of the level above, and what the bounds say of them."""

    grid: Grid
    keys: dict[int, Integers]
    states: dict[int, Integers]

    def undecided(self, level: int) -> Integers:
        return self.keys[level][self.states[level] == MIXED]

    def state(self, level: int, cells: Integers) -> Integers:
        """That of each cell, or of the ancestor that was decided."""
        states, waiting = np.empty(len(cells), np.int64), np.arange(len(cells))
        while len(waiting):
            rows = find(self.keys[level], Lattice.of(self.grid, level).keys(cells))
            missing = rows < 0
            states[waiting[~missing]] = self.states[level][rows[~missing]]
            waiting, cells, level = waiting[missing], cells[missing] >> 1, level - 1
        return states


def search(shape: Shape, grid: Grid, max_level: int) -> Search:
    if math.prod(count << max_level for count in grid.cells) > MAX_SOLID_GRID_CELLS:
        raise InputError(
            f"mesh.solid needs a finest level of at most {MAX_SOLID_GRID_CELLS:.3g} cells. Lower mesh.max_level."
        )
    found = Search(grid, {}, {})
    cells = np.zeros((1, grid.dimensions), np.int64)
    for level in range(-max(grid.cells).bit_length(), max_level + 1):
        lattice = Lattice.of(grid, level)
        keys = np.sort(lattice.keys(cells[lattice.holds(cells)]))
        states, count = np.empty(len(keys), np.int64), 0
        for start in range(0, len(keys), BOXES_AT_ONCE):
            part = slice(start, start + BOXES_AT_ONCE)
            states[part] = _states(shape, grid, level, lattice.places(keys[part]))
            count += int(np.count_nonzero(states[part] == MIXED))
            if count > MAX_CUT_CELLS:
                raise _too_many(grid, level, lattice.places(keys[part][states[part] == MIXED])[0])
        found.keys[level], found.states[level] = keys, states
        if level < max_level:
            parents = lattice.places(found.undecided(level))
            cells = (2 * parents[:, None] + offsets(2, grid.dimensions)).reshape(-1, grid.dimensions)
    return found


def _states(shape: Shape, grid: Grid, level: int, cells: Integers) -> Integers:
    """A cell on a periodic side is decided only if the opposite side agrees with it."""
    spacing, counts = grid.spacing(level), Lattice.of(grid, level).counts
    low, high = grid.lower + cells * spacing, np.minimum(grid.lower + (cells + 1) * spacing, grid.upper)
    states = classify(shape, low, high)
    for axis in np.flatnonzero(grid.periodic):
        for end, opposite in (0, grid.upper[axis]), (counts[axis] - 1, grid.lower[axis]):
            rows = np.flatnonzero(cells[:, axis] == end)
            face = low[rows], high[rows]
            face[0][:, axis] = face[1][:, axis] = opposite
            states[rows[classify(shape, *face) != states[rows]]] = MIXED
    return states


def _too_many(grid: Grid, level: int, cell: Integers) -> InputError:
    return InputError(
        f"The surface of mesh.solid may cross more than {MAX_CUT_CELLS:,} cells of level {max(level, 0)}, such as "
        f"the one at {place(grid.lower + (cell + 0.5) * grid.spacing(level))}. Lower mesh.max_level or simplify the "
        "shape. If no surface is near that place, keep the formula defined there, as in sqrt(max(x, 0))."
    )
