"""Carrying fields onto the blocks of any other mesh, conservatively.

Each leaf cell is taken as linear, and is integrated exactly over its overlap with each new cell. Arrays here are
indexed [block, x, y, z, field]. Means are by true volumes, and over the fluid where there is a solid.
"""

import math
from collections.abc import Callable, Sequence
from typing import Protocol

import numpy as np

from amr.analysis.blocks import BATCH_CELLS, Blocks, Source, spread
from amr.analysis.filling import filled
from amr.analysis.globe import offset, own_points
from amr.storage import volumes
from amr.storage.tree import Grid, Integers, Reals, Tree

TRACE = 2.0**-200  # the weight of a solid cell: what it is filled with counts only where no fluid does


class Profile(Protocol):
    """What leaves hold, for new cells that are as `fine` as theirs or not."""

    levered: Sequence[int]  # the fields of which the moment about the axis is kept, rather than the sum

    def means(self, blocks: Blocks, fine: bool) -> Reals: ...

    def slopes(self, blocks: Blocks, fine: bool) -> list[Reals]:
        """The rise across each cell, by axis."""


def faces_in(tree: Tree, level: int, grid: Grid, own_level: int, faces: Integers) -> Reals:
    """Faces of another grid's level, with the axes last, in cells of a tree's level and within both domains."""
    faces = np.minimum(faces, np.array(grid.cells) << own_level)
    position = tree.grid.position(grid.lower + offset(tree.grid, grid) + faces * grid.spacing(own_level), level)
    return position.clip(0, np.array(tree.grid.cells) << level)


def overlapping_leaves(tree: Tree, grid: Grid, level: int, index: Integers) -> tuple[Integers, Integers]:
    """Pairs of the number of one of a grid's blocks and the row of a leaf, sorted by row."""
    corners = np.stack([index, index + 1]) * grid.block
    low, high = faces_in(tree, 0, grid, level, corners) / tree.grid.block
    first, numbers = np.floor(low).astype(np.int64), np.arange(len(index))
    counts, roots = np.ceil(high).astype(np.int64) - first, first
    for axis in range(grid.dimensions):
        each = counts[numbers, axis]
        numbers, roots = numbers.repeat(each), roots.repeat(each, axis=0)
        roots[:, axis] += np.arange(len(numbers)) - (each.cumsum() - each).repeat(each)
    rows, found = tree.roots[tuple(roots.T)], []
    for depth in range(tree.finest + 1):
        low, high = faces_in(tree, depth, grid, level, corners[:, numbers]) / tree.grid.block
        meets = ((low < tree.index[rows] + 1) & (high > tree.index[rows]) & (low < high)).all(axis=1)
        leaf, parent = meets & tree.leaf[rows], meets & ~tree.leaf[rows]
        found.append((numbers[leaf], rows[leaf]))
        numbers, rows = numbers[parent].repeat(tree.children.shape[1]), tree.children[rows[parent]].ravel()
    numbers, rows = np.concatenate(found, axis=1)
    order = np.argsort(rows, kind="stable")
    return numbers[order], rows[order]


def overlaps(grid: Grid, level: int, axis: int, first: Integers, faces: Reals, levered: bool) -> tuple[Reals, Reals]:
    """The share of each new cell that each old one fills, and that times the offset of their overlap in the old one.

    The new cells' `faces` are counted from the `first` cell of each old block, which lies on this grid and level.
    """
    old, starts, stops = np.arange(grid.block), faces[:, :-1, None], faces[:, 1:, None]
    low, high = np.maximum(starts, old), np.minimum(stops, old + 1)
    parts, wholes, offsets = np.maximum(high - low, 0), stops - starts, (low + high) / 2 - old - 0.5
    if axis in volumes.weighted_axes(grid):

        def places(*ends: Reals | Integers) -> tuple[Reals, Reals]:
            start, stop = (grid.lower[axis] + (first[:, None, None] + end) * grid.spacing(level)[axis] for end in ends)
            return start, stop

        parts = parts * volumes.weight(grid, axis, *places(low, high), levered=levered)
        wholes = wholes * volumes.weight(grid, axis, *places(starts, stops), levered=levered)
        within = low - old + (high - low) * volumes.centroid(grid, axis, *places(low, high), levered=levered)
        offsets = from_centroid(within, volumes.centroid(grid, axis, *places(old, old + 1), levered=levered))
    shares = parts / np.where(wholes > 0, wholes, 1)
    return shares, shares * offsets


def from_centroid(within: Reals, centroid: Reals) -> Reals:
    """Offsets of places in a cell, shrunk so that neither face is further off than the half that slopes allow for."""
    return (within - centroid) * (0.5 / np.maximum(centroid, 1 - centroid))


def applied(matrices: Reals, values: Reals, axis: int) -> Reals:
    rows = np.moveaxis(values, 1 + axis, 1)
    product = matrices @ rows.reshape(*rows.shape[:2], -1)
    return np.moveaxis(product.reshape(len(rows), -1, *rows.shape[2:]), 1, 1 + axis)


def remap(source: Source, profile: Profile, grid: Grid, level: int, index: Integers) -> Reals:
    """Means over the cells of some blocks of one level. A cell outside the domain gets the nearest inside's."""
    if not grid.is_padded:
        return _means(source, profile, grid, level, index)
    last = (np.array(grid.cells) << level) - 1
    inside = np.minimum(index, last // grid.block)
    cells = np.minimum(index[..., None] * grid.block + np.arange(grid.block), last[:, None]) % grid.block
    numbers = np.arange(len(index)).reshape(-1, *[1] * grid.dimensions)
    return _means(source, profile, grid, level, inside)[(numbers, *spread(list(cells.swapaxes(0, 1))))]


def _means(source: Source, profile: Profile, grid: Grid, level: int, index: Integers) -> Reals:
    tree, result = source.tree, np.zeros(0)
    numbers, rows = overlapping_leaves(tree, grid, level, index)
    size = max(1, BATCH_CELLS // max(grid.block, tree.grid.block) ** max(2, grid.dimensions))
    starts = np.union1d(np.arange(0, len(rows), size), np.flatnonzero(np.diff(tree.level[rows])) + 1)
    for some, leaves in zip(np.split(numbers, starts[1:]), np.split(rows, starts[1:]), strict=True):
        parts = _parts(source, profile, grid, level, index[some], leaves)
        result = result if result.size else np.zeros((len(index), *parts.shape[1:]))
        while len(some):  # a block may have several parts
            distinct, first = np.unique(some, return_index=True)
            result[distinct] += parts[first]
            some, parts = np.delete(some, first), np.delete(parts, first, axis=0)
    if not tree.grid.has_solid:
        return result
    totals, fluid = result[..., :-1], result[..., -1:]
    return totals / np.where(fluid == 0, 1, fluid)


def _parts(source: Source, profile: Profile, grid: Grid, level: int, index: Integers, rows: Integers) -> Reals:
    """What each leaf of one level gives the block that it is paired with.

    With a solid these are the fields times the fluid's share, and then that share.
    """
    tree, (distinct, place) = source.tree, np.unique(rows, return_inverse=True)
    blocks, cells = Blocks(source, distinct, int(tree.level[rows[0]])), np.arange(grid.block + 1)[:, None]
    faces = faces_in(tree, blocks.level, grid, level, index[:, None] * grid.block + cells)
    faces -= tree.index[rows, None] * tree.grid.block
    fine = bool((grid.spacing(level) < 1.01 * blocks.spacing).all())
    values, slopes = _pieces(profile, blocks, fine, sloped=bool((faces % 1).any()))
    if tree.grid.has_solid:
        fluid = np.maximum(blocks.fluid, TRACE)[..., None]
        values = np.concatenate([values * fluid, fluid], axis=-1)
        slopes = [np.concatenate([slope * fluid, 0 * fluid], axis=-1) for slope in slopes]
    if grid.block == tree.grid.block and (faces == cells).all():
        return values[place]

    def carried(fields: slice | list[int], levered: bool) -> Reals:
        means, rises = values[..., fields][place], [slope[..., fields][place] for slope in slopes]
        for axis, first in enumerate(tree.index[rows].T * tree.grid.block):
            shares, moments = overlaps(tree.grid, blocks.level, axis, first, faces[..., axis], levered)
            means = applied(shares, means, axis)
            if rises:
                means += applied(moments, rises.pop(0), axis)
                rises = [applied(shares, rise, axis) for rise in rises]
        return means

    parts = carried(slice(None), False)
    if levered := list(profile.levered):
        parts[..., levered] = carried(levered, True)
    return parts


def _pieces(profile: Profile, blocks: Blocks, fine: bool, sloped: bool) -> tuple[Reals, list[Reals]]:
    """The means in each cell, and the slopes if they are wanted. A cell without fluid is level."""
    if not blocks.source.tree.grid.has_voids:
        return profile.means(blocks, fine), profile.slopes(blocks, fine) if sloped else []
    with np.errstate(invalid="ignore", divide="ignore"):
        slopes = profile.slopes(blocks, fine) if sloped else []
        means = filled(blocks, lambda some: profile.means(some, fine))
    return means, [np.where(blocks.has_fluid[..., None], slope, 0.0) for slope in slopes]


def level_to_hold(grid: Grid, tree: Tree, level: Integers | int) -> Integers:
    """The first level of a grid whose cells are as small as those on a tree's."""
    return np.ceil(math.log2((grid.spacing(0) / tree.grid.spacing(0)).max()) + np.asarray(level) - 0.01).astype(int)


def beside(blocks: Blocks, values_of: Callable[[Blocks], Reals], axes: Sequence[int] = ()) -> list[tuple[Reals, Reals]]:
    """By axis, the values in the cells below and above. Where the level ends, the last two differences go on."""
    grid = blocks.source.tree.grid
    if grid.has_voids:
        return [_beside_voids(blocks, values_of, axis) for axis in axes or range(grid.dimensions)]
    values, pairs = values_of(blocks), []
    for axis in axes or range(grid.dimensions):
        rows, ends = np.moveaxis(values, 1 + axis, 1), []
        for side, inward in ((-1, rows), (1, rows[:, ::-1])):
            last, second = inward[:, 0] - inward[:, 1], inward[:, 1] - inward[:, 2]
            end = inward[:, 0] + np.clip(last, np.minimum(second, 0), np.maximum(second, 0))
            found, others = blocks.neighbours(axis, side)
            if found.any():
                end[found] = values_of(others).take(-(side < 0), 1 + axis)
            ends.append(end[:, None])
        padded = np.concatenate([ends[0], rows, ends[1]], axis=1)
        pairs.append((np.moveaxis(padded[:, :-2], 1, 1 + axis), np.moveaxis(padded[:, 2:], 1, 1 + axis)))
    return pairs


def _beside_voids(blocks: Blocks, values_of: Callable[[Blocks], Reals], axis: int) -> tuple[Reals, Reals]:
    """The differences go on where the fluid ends, too. With too few cells for them, the value does."""
    values, known = blocks.extended(values_of, axis, 2)
    known, sides = known.reshape(known.shape + (1,) * (values.ndim - known.ndim)), []
    for side in (-1, 1):
        spans = [slice(2 + side * step, values.shape[1] - 2 + side * step) for step in (1, 0, -1, -2)]
        (beyond, own, inner, innermost), has = [values[:, span] for span in spans], [known[:, span] for span in spans]
        last, second = own - inner, inner - innermost
        onward = np.where(has[1] & has[2] & has[3], np.clip(last, np.minimum(second, 0), np.maximum(second, 0)), 0)
        sides.append(np.moveaxis(np.where(has[0] & has[1], beyond, own + onward), 1, 1 + axis))
    return sides[0], sides[1]


def limited(values: Reals, around: list[tuple[Reals, Reals]]) -> list[Reals]:
    """Van Leer's monotonised central slopes."""
    slopes: list[Reals] = []
    for below, above in around:
        down, up = 2 * (values - below), 2 * (above - values)
        lowest, highest = np.minimum(np.maximum(down, up), 0), np.maximum(np.minimum(down, up), 0)
        slopes.append(np.clip((above - below) / 2, lowest, highest))
    return slopes


def confined(values: Reals, slopes: list[Reals], low: Reals | float, high: Reals | float) -> list[Reals]:
    """Slopes that are shrunk until no corner of a cell leaves a range."""
    reach, room = sum(map(abs, slopes)) / 2, np.maximum(np.minimum(values - low, high - values), 0)
    share = np.divide(room, reach, out=np.ones_like(values), where=reach > room)
    return [share * slope for slope in slopes]


class Bounded:
    """Fields that are carried over each by itself, and stay within the range that they have."""

    levered: Sequence[int] = ()

    def __init__(self, ranges: dict[str, tuple[float, float]]) -> None:
        self.names, (self.low, self.high) = list(ranges), np.transpose(list(ranges.values()))

    def means(self, blocks: Blocks, fine: bool = False) -> Reals:
        return np.stack([blocks[name] for name in self.names], axis=-1)

    def slopes(self, blocks: Blocks, fine: bool = False) -> list[Reals]:
        values = self.means(blocks)
        return confined(values, limited(values, beside(blocks, self.means)), self.low, self.high)


def sample_linear(source: Source, profile: Profile, points: Reals) -> Reals:
    """A profile at some points, as (point, field). Any beyond the domain are taken on its edge."""
    tree, grid, result = source.tree, source.tree.grid, np.zeros(0)
    points = own_points(grid, points)
    rows = tree.find(tree.finest, grid.cell_at(points, tree.finest) // grid.block)
    order = np.argsort(rows)
    rows = rows[order]
    for blocks in source.batches(np.unique(rows)):
        batch = slice(*np.searchsorted(rows, [blocks.rows[0], blocks.rows[-1] + 1]))
        cells = grid.cell_at(points[order[batch]], blocks.level)
        offsets = (grid.position(points[order[batch]], blocks.level) - cells - 0.5).clip(-0.5, 0.5)
        for axis in volumes.weighted_axes(grid):
            centroids = volumes.centroid(grid, axis, *volumes.cell_ends(grid, blocks.level, axis, cells[:, axis]))
            offsets[:, axis] = from_centroid(offsets[:, axis] + 0.5, centroids)
        place = np.searchsorted(blocks.rows, rows[batch]), *(cells % grid.block).T
        means, slopes = _pieces(profile, blocks, True, sloped=True)
        values = means[place]
        for axis, slope in enumerate(slopes):
            values += offsets[:, axis, None] * slope[place]
        result = result if result.size else np.empty((len(points), values.shape[1]))
        result[order[batch]] = values
    return result
