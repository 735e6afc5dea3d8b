"""Gathers the cells of a level into pages, and gives an outline to each block near the surface."""

from dataclasses import dataclass

import numpy as np

from amr.bodies.body import outline_record
from amr.bodies.lattice import CLEAR, SOLID, Integers, Lattice, find, offsets, union
from amr.bodies.levels import SHARED, Level

REACH = 4  # a block with any other than a clear cell within so many cells has an outline of its own
CELLS_AT_ONCE = 2**18


@dataclass(frozen=True, eq=False)
class Blocks:
    """The blocks of one level that have outlines of their own, which are numbered from `first`."""

    level: Level
    lattice: Lattice
    keys: Integers
    first: int
    outlines: np.ndarray

    def numbers(self, blocks: Integers) -> Integers:
        """The outline of any block."""
        numbers, inside = np.full(len(blocks), SOLID), self.lattice.holds(blocks)
        rows = find(self.keys, self.lattice.keys(blocks[inside]))
        numbers[inside] = np.where(rows < 0, _plain(self.level, blocks[inside]), self.first + rows)
        return numbers


def outline_level(
    level: Level, numbers: Integers, parted: Integers, finer: Blocks | None, first_page: int
) -> tuple[Blocks, np.ndarray]:
    """The outlines and new pages of a level, given the record of each of its rows and its cells of parted fluid."""
    grid = level.search.grid
    lattice, directions = level.lattice.grouped(grid.block), offsets(3, grid.dimensions) - 1
    marked = level.cells[numbers[SHARED:] >= SHARED]
    cut = union(lattice.keys(marked // grid.block))
    near = _within_reach(level.lattice, marked, grid.block)
    keys = union(cut, near[_plain(level, lattice.places(near)) == CLEAR])
    pinned = lattice.keys(parted // grid.block)
    if finer is not None:
        parents = lattice.keys(finer.lattice.places(finer.keys) >> 1)
        keys, pinned = union(keys, parents), union(pinned, parents[finer.outlines["pinned"] != 0])
    blocks = lattice.places(keys)

    seen = lattice.around(keys, directions)
    places = lattice.places(seen)
    page_of = _plain(level, places)
    padded = ~level.lattice.holds((places + 1) * grid.block - 1)
    paged = (find(cut, seen) >= 0) | (padded & (page_of == SOLID))
    page_of[paged] = first_page + np.arange(np.count_nonzero(paged))
    donor_of = np.zeros(len(seen), np.int64)
    pages, donor_of[paged] = _pages(level, numbers, places[paged])

    outlines = np.zeros(len(keys), outline_record(grid.dimensions))
    outlines["donor"] = donor_of[find(seen, keys)]
    outlines["pinned"] = find(union(pinned), keys) >= 0
    for direction, step in enumerate(directions):
        neighbours, inside = lattice.moved(blocks, step)
        outlines["page"][:, direction] = np.where(inside, page_of[find(seen, lattice.keys(neighbours))], CLEAR)
    if finer is None:
        return Blocks(level, lattice, keys, SHARED, outlines), pages
    for child, corner in enumerate(offsets(2, grid.dimensions)):
        outlines["children"][:, child] = finer.numbers(2 * blocks + corner)
    return Blocks(level, lattice, keys, finer.first + len(finer.keys), outlines), pages


def _plain(level: Level, blocks: Integers) -> Integers:
    """CLEAR or SOLID for blocks with no record of their own. No clear cell touches a solid one, so one cell tells."""
    return np.where(level.volume[level.rows(blocks * level.search.grid.block)] > 0, CLEAR, SOLID)


def _within_reach(lattice: Lattice, cells: Integers, block: int) -> Integers:
    """The set of blocks within reach of the cells, found one axis at a time."""
    keys = lattice.keys(cells)
    for unit in np.eye(cells.shape[1], dtype=np.int64):
        size = 1 + (block - 1) * unit
        reached = lattice.places(lattice.around(keys, np.outer([*range(-REACH, REACH, block), REACH], unit)))
        lattice = lattice.grouped(size)
        keys = union(lattice.keys(reached // size))
    return keys


def _pages(level: Level, numbers: Integers, blocks: Integers) -> tuple[np.ndarray, Integers]:
    """The page and the donor of each block."""
    grid = level.search.grid
    within = offsets(grid.block, grid.dimensions)
    pages, donors = np.empty((len(blocks), len(within)), np.int32), np.empty(len(blocks), np.int64)
    at_once = max(1, CELLS_AT_ONCE // len(within))
    for start in range(0, len(blocks), at_once):
        part = slice(start, start + at_once)
        cells = blocks[part, None] * grid.block + within
        inside = level.lattice.holds(cells)
        rows = np.full(inside.shape, CLEAR)
        rows[inside] = level.rows(cells[inside])
        pages[part], donors[part] = numbers[rows], np.where(inside, level.volume[rows], -1).argmax(axis=1)
    return pages, donors
