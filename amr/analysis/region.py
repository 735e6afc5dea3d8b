"""A box of cells on one level, and conservative resampling of the leaves onto it."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from operator import itemgetter

import numpy as np

from amr.analysis.blocks import Blocks, Formula, Source, spread
from amr.analysis.globe import turns
from amr.errors import InputError
from amr.storage import volumes
from amr.storage.tree import Grid, Integers, Reals, Tree
from amr.support.host import free_host_bytes
from amr.support.wording import readable_size

Window = Mapping[str, tuple[float, float]]  # {"x": (from, to)}; an axis left out is whole
Slice = Mapping[str, float]  # {"z": position}

_DEEPEST_LEVEL = 32
_NOTHING: dict[np.ufunc, float] = {np.add: 0.0, np.maximum: -math.inf, np.minimum: math.inf}


@dataclass(frozen=True)
class CellRegion:
    """Cells `first` to `stop` along each of `axes`. The other axes are cut at fixed positions, or looked through."""

    grid: Grid
    level: int
    axes: tuple[int, ...]
    first: tuple[int, ...]
    stop: tuple[int, ...]
    cut: Mapping[int, float]
    through: Mapping[int, tuple[float, float]]  # the axis of a projection, and from where to where

    @classmethod
    def covering(
        cls, grid: Grid, level: int, window: Window | None = None, cut: Slice | None = None, along: str | None = None
    ) -> "CellRegion":
        """The fewest whole cells of a level that cover a window. `along` an axis, its ends stay where they are."""
        if not isinstance(level, Integral) or not 0 <= level <= _DEEPEST_LEVEL:
            raise InputError(f"The level must be a whole number from 0 to {_DEEPEST_LEVEL}, not {level}.")
        positions = cut_positions(grid, cut or {})
        lower, upper = window_corners(grid, window)
        through = {axis: (float(lower[axis]), float(upper[axis])) for axis in _projected(grid, along, positions)}
        axes = tuple(axis for axis in range(grid.dimensions) if axis not in (*positions, *through))
        first = grid.cell_at(lower, level)
        stop = np.maximum(np.ceil(grid.position(upper, level)).astype(np.int64), first + 1)
        ends = tuple(int(first[axis]) for axis in axes), tuple(int(stop[axis]) for axis in axes)
        return cls(grid, level, axes, *ends, positions, through)

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(stop - first for first, stop in zip(self.first, self.stop, strict=True))

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def require_memory(self, arrays: int) -> None:
        """Raise InputError unless there is room for this many float64 arrays over it, and one more to work in."""
        needed, available = 8 * self.size * (arrays + 1), free_host_bytes()
        if needed > available:
            raise InputError(
                f"Level {self.level} has {' x '.join(map(str, self.shape))} cells here, which need "
                f"{readable_size(needed)} of memory; {readable_size(available)} is available. "
                "Choose a lower level or a smaller window."
            )

    def on(self, level: int) -> "CellRegion":
        """The cells of another level that cover these. Levels below 0 merge root cells."""
        up, down = max(level - self.level, 0), max(self.level - level, 0)
        first = tuple(n << up >> down for n in self.first)
        return replace(self, level=level, first=first, stop=tuple(-(-n << up >> down) for n in self.stop))

    def edges(self) -> list[Reals]:
        spacing = self.grid.spacing(self.level)
        spans = zip(self.axes, self.first, self.stop, strict=True)
        return [self.grid.lower[axis] + np.arange(first, stop + 1) * spacing[axis] for axis, first, stop in spans]

    def centres(self) -> dict[str, Reals]:
        spans = zip(self.axes, self.edges(), strict=True)
        return {self.grid.axes[axis]: (edges[:-1] + edges[1:]) / 2 for axis, edges in spans}

    def cut_cells(self, level: int) -> dict[int, int]:
        """The layer of a level's cells that each cut passes through."""
        cell = self.grid.cell_at([self.cut.get(axis, lower) for axis, lower in enumerate(self.grid.lower)], level)
        return {axis: int(cell[axis]) for axis in self.cut}

    def through_cells(self, level: int) -> dict[int, Reals]:
        """Where a projection starts and ends, in units of a level's cells."""
        return {
            axis: self.grid.position(np.array(ends)[:, None], level)[:, axis] for axis, ends in self.through.items()
        }

    def blocks(self, tree: Tree, level: int) -> Integers:
        """The rows of a level's blocks, parents included, that reach into the region."""
        here, rows, block = self.on(level), tree.level_rows()[level], self.grid.block
        index = tree.index[rows][:, self.axes]
        inside = (((index + 1) * block > here.first) & (index * block < here.stop)).all(axis=1)
        for axis, cell in self.cut_cells(level).items():
            inside &= tree.index[rows, axis] == cell // block
        for axis, (start, end) in self.through_cells(level).items():
            inside &= ((tree.index[rows, axis] + 1) * block > start) & (tree.index[rows, axis] * block < end)
        return rows.start + np.flatnonzero(inside)


def field_means(source: Source, field: str, region: CellRegion, void: float = 0.0) -> Reals:
    """As `resample`, but over the fluid in each cell. One without any gets `void`.

    A patchy field is averaged over the part of each cell where it has a value, if there is any.
    """
    of_fluid = source.is_of_fluid(field)
    if field in source.patchy:
        formulas = [lambda q: np.isfinite(q[field]) * q.fluid, lambda q: np.nan_to_num(q[field]) * q.fluid]
    elif of_fluid:
        formulas = [lambda q: q.fluid, lambda q: q[field] * q.fluid]
    else:
        return resample(source, itemgetter(field), region)
    share, total = resample_each(source, formulas, region)
    with np.errstate(invalid="ignore"):
        np.divide(total, share, out=total)
    if of_fluid:
        total[(fluid_share(source, region) if field in source.patchy else share) == 0] = void
    return total


def fluid_share(source: Source, region: CellRegion) -> Reals:
    """Of each cell, or of the column behind it. It is exactly 0 where all of that is solid."""
    share = resample(source, lambda q: q.fluid, region)
    return np.divide(share, math.prod(high - low for low, high in region.through.values()), out=share)


def resample(source: Source, formula: Formula, region: CellRegion) -> Reals:
    """Volume means over the region's cells, indexed [x, y, z]. Coarser leaves are repeated, and finer ones averaged.

    Parents are not used: their velocity or pressure is not the mean of their children's.
    """
    return resample_each(source, [formula], region)[0]


def resample_each(
    source: Source, formulas: Sequence[Formula], region: CellRegion, combine: np.ufunc = np.add
) -> list[Reals]:
    """As `resample`, for several formulas in one pass over the blocks. An axis that is looked through is integrated.

    With np.maximum or np.minimum to `combine` them, a cell gets that extreme of the leaves in it and behind it.
    """
    tree = source.tree
    held = region.on(min(0, region.level))
    means: list[Reals] = [np.full(held.shape, _NOTHING[combine]) for _ in formulas]
    for level in range(max(tree.finest, region.level) + 1):
        if held.level < level <= region.level:
            finer = region.on(level)
            spans = zip(finer.first, finer.stop, held.first, strict=True)
            coarser = np.ix_(*(np.arange(first, stop) // 2 - start for first, stop, start in spans))
            means, held = [mean[coarser] for mean in means], finer
        if level <= tree.finest:
            rows = region.blocks(tree, level)
            for blocks in source.batches(rows[tree.leaf[rows]]):
                for mean, formula in zip(means, formulas, strict=True):
                    _deposit(mean, held, blocks, formula(blocks), combine)
    return means


def _deposit(means: Reals, region: CellRegion, blocks: Blocks, values: Reals, combine: np.ufunc) -> None:
    """Add each cell's share to the cell of the region that holds it."""
    if region.grid.is_padded:
        values = np.where(blocks.inside, values, _NOTHING[combine])
    if combine is np.add and region.grid.is_curved and blocks.level > region.level:
        values = _weighted(values, region, blocks)
    layers = {axis: cell % region.grid.block for axis, cell in region.cut_cells(blocks.level).items()}
    values = values[(slice(None), *(layers.get(axis, slice(None)) for axis in range(region.grid.dimensions)))]
    for axis, ends in region.through_cells(blocks.level).items():
        values = _collapsed(values, blocks, axis, ends, combine)
    half = 0.5 if combine is np.add else 1.0
    shift, cells = blocks.level - region.level, [blocks.cells(axis) for axis in region.axes]
    # Merging pairs first is quicker, and keeps a constant exact.
    while shift and values.shape[1] % 2 == 0:
        for axis in range(1, values.ndim):
            pairs = values.swapaxes(0, axis)
            values = (combine(pairs[::2], pairs[1::2]) * half).swapaxes(0, axis)
        shift, cells = shift - 1, [cell[:, ::2] >> 1 for cell in cells]
    cells = spread([(cell >> shift) - first for cell, first in zip(cells, region.first, strict=True)])
    place, inside = np.zeros((), np.int64), np.ones((), bool)
    for cell, count in zip(cells, region.shape, strict=True):
        place, inside = place * count + cell, inside & (cell >= 0) & (cell < count)
    with np.errstate(invalid="ignore"):  # of a NaN in a maximum
        combine.at(means.reshape(-1), place[inside], values[inside] * half ** (shift * len(region.axes)))


def _weighted(values: Reals, region: CellRegion, blocks: Blocks) -> Reals:
    """Scaled so that plain means over the region's cells are those by volume."""
    grid = region.grid
    cells = spread([blocks.cells(axis) for axis in range(grid.dimensions)])
    for axis in set(region.axes).intersection(volumes.weighted_axes(grid)):
        whole = volumes.cell_weights(grid, region.level, axis, cells[axis] >> (blocks.level - region.level))
        values = values * (volumes.cell_weights(grid, blocks.level, axis, cells[axis]) / whole)
    return values


def _collapsed(values: Reals, blocks: Blocks, axis: int, ends: Reals, combine: np.ufunc) -> Reals:
    """Each block's integral or extreme along an axis. A cell counts by the part of it that lies between the ends."""
    cells = blocks.cells(axis)[:, None, None]
    lengths = ((cells + 1).clip(*ends) - cells.clip(*ends)) * blocks.spacing[axis]
    values = np.where(lengths > 0, np.moveaxis(values, 1 + axis, -1), _NOTHING[combine])
    return combine.reduce(values * lengths if combine is np.add else values, axis=-1)


def window_corners(grid: Grid, window: Window | None) -> tuple[Reals, Reals]:
    """The lower and upper corner of the part of a window that lies in the domain."""
    lower, upper = np.array(grid.lower, float), np.array(grid.upper, float)
    for name, (start, end) in (window or {}).items():
        axis = _axis(grid, name)
        if axis == 0 and (west := start + turns(grid, start)) < (east := end + turns(grid, end)):
            start, end = float(west), float(east)
        if not start < end:
            raise InputError(f"The window {name} = {start:.10g} to {end:.10g} is empty. Give the lower end first.")
        if start >= upper[axis] or end <= lower[axis]:
            raise InputError(f"The window {name} = {start:.10g} to {end:.10g} misses the domain, {extent(grid)}.")
        lower[axis], upper[axis] = max(start, lower[axis]), min(end, upper[axis])
    return lower, upper


def cut_positions(grid: Grid, cut: Slice) -> dict[int, float]:
    positions = {_axis(grid, name): float(position) for name, position in cut.items()}
    if 0 in positions:
        positions[0] += float(turns(grid, positions[0]))
    for axis, position in positions.items():
        if not grid.lower[axis] <= position <= grid.upper[axis]:
            raise InputError(f"The slice {grid.axes[axis]} = {position:.10g} misses the domain, {extent(grid)}.")
    if len(positions) == grid.dimensions:
        raise InputError(f"A slice must leave an axis free, and this mesh has only {', '.join(grid.axes)}.")
    return positions


def extent(grid: Grid) -> str:
    spans = zip(grid.axes, grid.lower, grid.upper, strict=True)
    return ", ".join(f"{axis} = {lower:.10g} to {upper:.10g}" for axis, lower, upper in spans)


def _projected(grid: Grid, along: str | None, cut: Mapping[int, float]) -> list[int]:
    if along is not None and grid.dimensions < 3:
        raise InputError(f"A projection needs a 3D mesh, and this one has only {', '.join(grid.axes)}.")
    if along is not None and cut:
        raise InputError("Give a slice or a projection, not both. A window along its axis limits a projection.")
    return [] if along is None else [_axis(grid, along)]


def _axis(grid: Grid, name: str) -> int:
    if name in grid.axis_labels:
        return grid.axis_labels.index(name)
    if name not in tuple(grid.axes):
        raise InputError(f"There is no axis {name!r}: this mesh has {', '.join(grid.axes)}.")
    return grid.axes.index(name)
