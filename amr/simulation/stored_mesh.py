"""The mesh that a run from `initial.file` starts on: as fine as the file's, where the case allows that."""

import numpy as np

from amr.analysis.remap import level_to_hold, overlapping_leaves
from amr.case import Case
from amr.simulation.cell_values import blocks_of, centres_of
from amr.storage import Grid, Tree
from amr.storage.tree import Integers

CELLS_AT_ONCE = 2**21


def children_of(index: Integers) -> Integers:
    axes = index.shape[1]
    return (2 * index[:, None] + np.indices((2,) * axes).reshape(axes, -1).T).reshape(-1, axes)


def allowed(case: Case, grid: Grid, level: int, index: Integers) -> Integers:
    """The blocks that the regions let split. One that tests fields waits for the first regrid."""
    regions, kept = [region for region in case.refine.regions if not region.tests_fields], []
    if all(region.max_level is None for region in regions):
        return index
    for some in np.array_split(index, 1 + len(index) * grid.block**grid.dimensions // CELLS_AT_ONCE):
        centres, may = centres_of(grid, level, some), np.array(True)
        for region in regions:
            free = region.max_level is None or level < region.max_level
            may = np.where(region.where.evaluate(t=0.0, **centres) != 0, free, may)
        kept.append(some[may.any(axis=tuple(range(1, may.ndim)))])
    return np.concatenate(kept)


def neighbourhood(grid: Grid, level: int, index: Integers) -> Integers:
    """The blocks, and all in the domain that touch them."""
    near = (index[:, None] + np.indices((3,) * grid.dimensions).reshape(grid.dimensions, -1).T - 1).reshape(
        -1, grid.dimensions
    )
    counts = -(-(np.array(grid.cells) << level) // grid.block)
    return np.where(grid.periodic, near % counts, near.clip(0, counts - 1))


def tree_to_hold(case: Case, grid: Grid, stored: Tree) -> Tree:
    index, parents = blocks_of(grid, 0), list[Integers]()
    for level in range(case.mesh.max_level):
        numbers, rows = overlapping_leaves(stored, grid, level, index)
        wanted = np.unique(numbers[level_to_hold(grid, stored, stored.level[rows]) > level])
        parents.append(allowed(case, grid, level, index[wanted]))
        if not len(index := children_of(parents[-1])):
            break
    for level in range(len(parents) - 1, 0, -1):  # a block with children needs all its neighbours
        needed = neighbourhood(grid, level, parents[level]) >> 1
        parents[level - 1] = np.unique(np.concatenate([parents[level - 1], needed]), axis=0)
    levels = [blocks_of(grid, 0), *map(children_of, parents)]
    return Tree.sort(grid, np.repeat(np.arange(len(levels)), list(map(len, levels))), np.concatenate(levels))[0]
