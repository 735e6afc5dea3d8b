"""Initial fields that come as the values of cells, and so are never sampled: what they share, and arrays."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from amr.analysis.blocks import Source, spread
from amr.analysis.remap import Bounded, remap
from amr.case import Case, Raster
from amr.mesh.pool import Listing
from amr.storage import Grid, Tree
from amr.storage.tree import Integers, Reals
from amr.storage.volumes import cell_volumes

Fields = dict[str, Reals]  # indexed [block, x, y, z]


def cells_of(grid: Grid, level: int, index: Integers) -> list[Integers]:
    """By axis, the numbers of some blocks' cells, in shapes that broadcast. Past the domain, the last one repeats."""
    cells = spread([along[:, None] * grid.block + np.arange(grid.block) for along in index.T])
    return [np.minimum(along, (count << level) - 1) for along, count in zip(cells, grid.cells, strict=True)]


def integral_of(grid: Grid, level: int, index: Integers, values: Reals) -> float:
    """Over those of some blocks' cells that lie in the domain, by their true volumes."""
    for inside in spread([np.arange(grid.block) < count[:, None] for count in grid.cells_inside(level, index).T]):
        values = values if inside.all() else np.where(inside, values, 0)
    return float((values * cell_volumes(grid, level, cells_of(grid, level, index))).sum(dtype=float))


def centres_of(grid: Grid, level: int, index: Integers) -> dict[str, Reals]:
    spans = zip(grid.axes, grid.lower, grid.spacing(level), cells_of(grid, level, index), strict=True)
    return {axis: low + (cells + 0.5) * step for axis, low, step, cells in spans}


def blocks_of(grid: Grid, level: int) -> Integers:
    return np.indices(tuple(grid.root_blocks << level)).reshape(grid.dimensions, -1).T


def as_in_files(values: Reals) -> Reals:
    """With x varying fastest."""
    return values.transpose(0, *range(values.ndim - 1, 0, -1))


def by_level(blocks: Listing, fields_on: Callable[[int, Integers], Fields]) -> Fields:
    fields: Fields = {}
    for level in np.unique(blocks.level).tolist():
        rows = np.flatnonzero(blocks.level == level)
        for name, values in fields_on(level, blocks.index[rows].astype(np.int64)).items():
            fields.setdefault(name, np.empty((len(blocks), *values.shape[1:])))[rows] = values
    return fields


class ExactArray:
    """An array with the shape of one of the mesh's levels."""

    def __init__(self, raster: Raster, grid: Grid) -> None:
        own = replace(grid, cells=raster.values.shape, has_solid=False)
        index = blocks_of(own, 0)
        tree, shape = Tree.sort(own, np.zeros(len(index), int), index)[0], (-1, *own.block_shape)

        def read(name: str, rows: Integers) -> Reals:
            return as_in_files(raster.values[tuple(cells_of(own, 0, tree.index[rows]))]).reshape(shape)

        self.grid, self.source = grid, Source(tree, read, {})
        self.profile = Bounded({"array": (float(raster.values.min()), float(raster.values.max()))})

    def means(self, level: int, index: Integers) -> Reals:
        return remap(self.source, self.profile, self.grid, level, index)[..., 0]


def exact_arrays(case: Case, sources: Mapping[str, Any], grid: Grid) -> dict[str, ExactArray]:
    """Where a bed is interpolated onto finer levels, so is a depth that comes with it."""
    shapes = [tuple(count << level for count in grid.cells) for level in range(case.mesh.max_level + 1)]
    bed = case.initial.get("bed") if case.physics().has_terrain else None
    return {
        name: ExactArray(source, grid)
        for name, source in sources.items()
        if isinstance(source, Raster) and source.tiles
        if source.values.shape in shapes[-1 if name == "depth" and isinstance(bed, Raster) else 0 :]
    }
