"""Values at points, and along lines."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from amr.analysis.blocks import Source
from amr.analysis.globe import own_points
from amr.analysis.region import extent
from amr.errors import InputError
from amr.storage.tree import SOLID, Grid, Integers, Reals


@dataclass(frozen=True)
class Lineout:
    """The leaf cells that a line passes through. `edges` run from 0 at its start to 1 at its end."""

    edges: Reals
    values: Reals
    levels: Reals


def sample(source: Source, field: str, points: ArrayLike) -> Reals:
    """The value of the leaf cell that holds each point, reading only the blocks that hold any."""
    tree, grid = source.tree, source.tree.grid
    inside = checked_points(grid, points)
    cells = grid.cell_at(inside.reshape(-1, grid.dimensions), tree.finest)
    rows = tree.find(tree.finest, cells // grid.block)
    by_row = np.argsort(rows)
    rows = rows[by_row]
    values = np.empty(len(rows))
    for blocks in source.batches(rows[np.diff(rows, prepend=-1) > 0]):
        batch = slice(*np.searchsorted(rows, [blocks.rows[0], blocks.rows[-1] + 1]))
        within = (cells[by_row[batch]] >> (tree.finest - blocks.level)) % grid.block
        values[by_row[batch]] = blocks[field][(np.searchsorted(blocks.rows, rows[batch]), *within.T)]
    return values.reshape(inside.shape[:-1])


def profile(source: Source, field: str, line: ArrayLike) -> Lineout:
    """Wholly solid cells are NaN."""
    cells = _crossed(source, field, line)
    if source.is_of_fluid(field):
        return replace(cells, values=np.where(_crossed(source, SOLID, line).values >= 1, np.nan, cells.values))
    return cells


def _crossed(source: Source, field: str, line: ArrayLike) -> Lineout:
    tree, grid = source.tree, source.tree.grid
    ends = checked_line(grid, line)
    start, step = ends[0], ends[1] - ends[0]
    moving = step != 0

    lower, upper = (corner[tree.leaf] for corner in tree.bounds())
    layer = grid.cell_at(start, tree.finest) // grid.block >> (tree.finest - tree.level[tree.leaf, None])
    in_plane = (tree.index[tree.leaf] == layer)[:, ~moving].all(axis=1)
    near, far = ((corner[in_plane] - start)[:, moving] / step[moving] for corner in (lower, upper))
    enter, leave = np.minimum(near, far).max(axis=1).clip(0, 1), np.maximum(near, far).min(axis=1).clip(0, 1)
    crossed = enter < leave
    # Neighbours compute the face between them with different rounding.
    sliver = 1e-3 * min(1.0, abs(grid.spacing(tree.finest)[moving] / step[moving]).min())
    if moving.sum() == 1:
        rows = np.flatnonzero(tree.leaf)[in_plane][crossed]
        return _along_axis(source, field, ends, rows, np.sort(np.hstack([near, far])[crossed]), sliver)

    faces = np.linspace(near[crossed], far[crossed], grid.block + 1)
    edges = np.unique(faces.clip(enter[crossed, None], leave[crossed, None]))
    edges = edges[np.diff(edges, prepend=-1) > sliver]
    middles = start + step * (edges[:-1, None] + edges[1:, None]) / 2
    return Lineout(edges, sample(source, field, middles), sample(source, "level", middles))


def _along_axis(source: Source, field: str, ends: Reals, rows: Integers, spans: Reals, sliver: float) -> Lineout:
    """Such a line can cross every cell of the mesh, so it takes a whole row of cells from each block, with no search.

    `spans` says where the line, if it were endless, would enter and leave each of the blocks in `rows`.
    """
    tree, grid = source.tree, source.tree.grid
    order, step = np.argsort(spans[:, 0]), ends[1] - ends[0]
    places, values = np.argsort(order), np.empty((len(rows), grid.block))
    for blocks in source.batches(rows):
        within = zip(grid.cell_at(ends[0], blocks.level) % grid.block, np.sign(step).astype(int), strict=True)
        row = (slice(None, None, direction) if direction else cell for cell, direction in within)
        values[places[np.searchsorted(rows, blocks.rows)]] = blocks[field][(slice(None), *row)]
    starts = np.linspace(spans[order, 0], spans[order, 1], grid.block, endpoint=False, axis=1).ravel()
    first, stop = np.searchsorted(starts, [sliver, 1 - sliver], "right").clip(1)
    edges = np.concatenate([[0], starts[first:stop], [1]])
    levels = np.repeat(tree.level[rows[order]].astype(float), grid.block)
    return Lineout(edges, values.ravel()[first - 1 : stop], levels[first - 1 : stop])


def checked_line(grid: Grid, line: ArrayLike) -> Reals:
    ends = checked_points(grid, line)
    if ends.shape != (2, grid.dimensions) or (ends[0] == ends[1]).all():
        raise InputError("A line needs two different points, its start and its end.")
    if grid.is_geographic and np.ptp(np.asarray(line, float)[:, 0]) < 180 < np.ptp(ends[:, 0]):
        raise InputError(f"The line crosses the edge of the domain, {extent(grid)}. Draw it in two parts.")
    return ends


def checked_points(grid: Grid, points: ArrayLike) -> Reals:
    """Points with their coordinates last. In 1D, plain numbers will do."""
    array = np.asarray(points, float)
    if array.size == 0:
        return array.reshape(0, grid.dimensions)
    if grid.dimensions == 1 and array.ndim < 2:
        array = array[..., None]
    if array.shape[-1:] != (grid.dimensions,):
        raise InputError(f"Each point needs the coordinates {', '.join(grid.axes)}; got the shape {array.shape}.")
    with np.errstate(invalid="ignore"):
        own = own_points(grid, array)
        position = grid.position(own, 0)
    outside = ~((position >= 0) & (position <= grid.cells)).all(axis=-1)
    if outside.any():
        point = ", ".join(f"{x:.10g}" for x in array[outside][0])
        raise InputError(f"The point ({point}) lies outside the domain, {extent(grid)}.")
    return own
