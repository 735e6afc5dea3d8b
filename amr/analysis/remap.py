"""Carrying fields onto the blocks of any other mesh, conservatively.

Each leaf cell is taken as linear, and is integrated exactly over its overlap with each new cell. Arrays here are
indexed [block, x, y, z, field].
"""

import math
from collections.abc import Callable, Sequence
from typing import Protocol

import numpy as np

from amr.analysis.blocks import BATCH_CELLS, Blocks, Source
from amr.storage.tree import Grid, Integers, Reals, Tree


class Profile(Protocol):
    """What leaves hold, for new cells that are as `fine` as theirs or not."""

    def means(self, blocks: Blocks, fine: bool) -> Reals: ...

    def slopes(self, blocks: Blocks, fine: bool) -> list[Reals]:
        """The rise across each cell, by axis."""


def faces_in(tree: Tree, level: int, grid: Grid, own_level: int, faces: Integers) -> Reals:
    """Faces of another grid's level, with the axes last, in cells of a tree's level."""
    position = tree.grid.position(grid.lower + faces * grid.spacing(own_level), level)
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
        meets = ((low < tree.index[rows] + 1) & (high > tree.index[rows])).all(axis=1)
        leaf, parent = meets & tree.leaf[rows], meets & ~tree.leaf[rows]
        found.append((numbers[leaf], rows[leaf]))
        numbers, rows = numbers[parent].repeat(tree.children.shape[1]), tree.children[rows[parent]].ravel()
    numbers, rows = np.concatenate(found, axis=1)
    order = np.argsort(rows, kind="stable")
    return numbers[order], rows[order]


def overlaps(faces: Reals, cells: int) -> tuple[Reals, Reals]:
    """The share of each new cell that each old one fills, and that times the offset of their overlap in the old one."""
    old = np.arange(cells)
    low, high = np.maximum(faces[:, :-1, None], old), np.minimum(faces[:, 1:, None], old + 1)
    shares = np.maximum(high - low, 0) / np.diff(faces)[..., None]
    return shares, shares * ((low + high) / 2 - old - 0.5)


def applied(matrices: Reals, values: Reals, axis: int) -> Reals:
    rows = np.moveaxis(values, 1 + axis, 1)
    product = matrices @ rows.reshape(*rows.shape[:2], -1)
    return np.moveaxis(product.reshape(len(rows), -1, *rows.shape[2:]), 1, 1 + axis)


def remap(source: Source, profile: Profile, grid: Grid, level: int, index: Integers) -> Reals:
    """Means over the cells of some blocks of one level."""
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
    return result


def _parts(source: Source, profile: Profile, grid: Grid, level: int, index: Integers, rows: Integers) -> Reals:
    """What each leaf of one level gives the block that it is paired with."""
    tree, (distinct, place) = source.tree, np.unique(rows, return_inverse=True)
    blocks, cells = Blocks(source, distinct, int(tree.level[rows[0]])), np.arange(grid.block + 1)[:, None]
    faces = faces_in(tree, blocks.level, grid, level, index[:, None] * grid.block + cells)
    faces -= tree.index[rows, None] * tree.grid.block
    fine = bool((grid.spacing(level) < 1.01 * blocks.spacing).all())
    values = profile.means(blocks, fine)[place]
    if grid.block == tree.grid.block and (faces == cells).all():
        return values
    weights = [overlaps(faces[..., axis], tree.grid.block) for axis in range(grid.dimensions)]
    slopes = [slope[place] for slope in profile.slopes(blocks, fine)] if (faces % 1).any() else []
    for axis, (shares, moments) in enumerate(weights):
        values = applied(shares, values, axis)
        if slopes:
            values += applied(moments, slopes.pop(0), axis)
            slopes = [applied(shares, slope, axis) for slope in slopes]
    return values


def level_to_hold(grid: Grid, tree: Tree, level: Integers | int) -> Integers:
    """The first level of a grid whose cells are as small as those on a tree's."""
    return np.ceil(math.log2((grid.spacing(0) / tree.grid.spacing(0)).max()) + np.asarray(level) - 0.01).astype(int)


def beside(blocks: Blocks, values_of: Callable[[Blocks], Reals], axes: Sequence[int] = ()) -> list[tuple[Reals, Reals]]:
    """By axis, the values in the cells below and above. Where the level ends, the last two differences go on."""
    values, pairs = values_of(blocks), []
    for axis in axes or range(blocks.source.tree.grid.dimensions):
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
    rows = tree.find(tree.finest, grid.cell_at(points, tree.finest) // grid.block)
    order = np.argsort(rows)
    rows = rows[order]
    for blocks in source.batches(np.unique(rows)):
        batch = slice(*np.searchsorted(rows, [blocks.rows[0], blocks.rows[-1] + 1]))
        cells = grid.cell_at(points[order[batch]], blocks.level)
        offsets = (grid.position(points[order[batch]], blocks.level) - cells - 0.5).clip(-0.5, 0.5)
        place = np.searchsorted(blocks.rows, rows[batch]), *(cells % grid.block).T
        values = profile.means(blocks, True)[place]
        for axis, slope in enumerate(profile.slopes(blocks, True)):
            values += offsets[:, axis, None] * slope[place]
        result = result if result.size else np.empty((len(points), values.shape[1]))
        result[order[batch]] = values
    return result
