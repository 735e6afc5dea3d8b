"""Cell means in tiles, on levels that are too fine to be stored whole. Tiles are kept only where there is detail."""

import math
import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from amr.expressions.expression import Expression
from amr.inputs import Layers, Raster
from amr.mesh.pyramid import TILE, WIDE
from amr.ranks import ALONE, Team
from amr.ranks.homes import Cut, Slabs, tell
from amr.simulation.nesting import pooled, refined
from amr.storage import Grid
from amr.storage.tree import Integers, Reals
from amr.support.progress import report

MOST_VALUES = 2**27  # in all tiles
SAMPLES, MOST_SAMPLES = 4, 16  # along each axis of a cell: of a formula or an edge, and of a raster
SAMPLES_AT_ONCE = 2**21
ROUGH_TILES = 2048  # on each level, for what has no resolution of its own
SMOOTHING = 4  # a raster's own cells are worth so many finer ones

Weights = Callable[[int, list[Integers]], Reals]  # the fluid in a level's cells, whose numbers broadcast


def cells_in(index: Integers, margin: int) -> list[Integers]:
    """The numbers of tiles' cells along each axis, in shapes that broadcast to (tile, x, y)."""
    axes, within = index.shape[1], np.arange(-margin, TILE + margin)
    shapes = [[len(index), *(len(within) if other == axis else 1 for other in range(axes))] for axis in range(axes)]
    return [np.add.outer(index[:, axis] * TILE, within).reshape(shape) for axis, shape in enumerate(shapes)]


def all_tiles(grid: Grid, level: int) -> Integers:
    return np.indices([-(-(count << level) // TILE) for count in grid.cells]).reshape(grid.dimensions, -1).T


def as_tiles(values: Reals, size: int) -> Reals:
    """An array in squares of a size, as (square, x, y), in the order of `all_tiles`."""
    values = np.pad(values, [(0, -count % size) for count in values.shape], "edge")
    split = values.reshape([part for count in values.shape for part in (count // size, size)])
    return split.transpose(*range(0, split.ndim, 2), *range(1, split.ndim, 2)).reshape(-1, *[size] * values.ndim)


def squares_in(values: Reals) -> list[int]:
    """How many of a level's squares, each over one tile of the next, an array has along each axis."""
    return [-(-count // (TILE // 2)) for count in values.shape]


def as_array(tiles: Reals, shape: Sequence[int]) -> Reals:
    """The reverse."""
    axes, size = len(shape), tiles.shape[1]
    counts = [-(-count // size) for count in shape]
    split = tiles.reshape(*counts, *tiles.shape[1:]).transpose(
        [n + axes * inner for n in range(axes) for inner in (0, 1)]
    )
    return split.reshape([count * size for count in counts])[tuple(map(slice, shape))]


def roughness(squares: Reals) -> Reals:
    """The greatest second difference in each."""
    bends = (abs(np.diff(squares, 2, axis)) for axis in range(1, squares.ndim))
    return np.maximum.reduce([bend.max(axis=tuple(range(1, bend.ndim))) for bend in bends])


class TileSampler:
    """The means of a source over a level's cells, from as many samples as its detail there calls for."""

    def __init__(self, source: Any, grid: Grid, evaluate: Callable[[list[Reals]], Reals] | None = None) -> None:
        self.grid, self.source, self.data = grid, source, source
        self.evaluate = evaluate or (lambda points: source.evaluate(**dict(zip(grid.axes, points, strict=True))))
        if isinstance(source, Layers):  # a formula has no resolution to store it at
            zero = Expression.parse("0")
            plain = (
                replace(each, value=zero) if isinstance(each.value, Expression) else each for each in source.layers
            )
            self.data = replace(source, layers=tuple(plain))

    def detail(self, source: Any, level: int, index: Integers) -> Reals:
        """In each tile, over the width of that level's cells."""
        spacing = self.grid.spacing(level)
        if isinstance(source, Raster):
            return np.full(len(index), min(source.spacing) / spacing.min())
        if not hasattr(source, "detail"):
            return np.full(len(index), 0.0 if source.variables else math.inf)
        return source.detail(*(self.grid.lower + (index + n) * TILE * spacing for n in (0, 1))) / spacing.min()

    def resolution(self, level: int, index: Integers) -> Reals:
        """The same for rasters and edges alone."""
        known = isinstance(self.data, Raster) or hasattr(self.data, "detail")
        return self.detail(self.data, level, index) if known else np.full(len(index), math.inf)

    def means(self, level: int, index: Integers, margin: int, most: int = MOST_SAMPLES) -> Reals:
        """Indexed [tile, x, y]. Cells beyond the domain have the values on its sides."""
        means = np.empty((len(index), *[TILE + 2 * margin] * self.grid.dimensions))
        if not len(index):
            return means
        grid, detail = self.grid, self.detail(self.source, level, index)
        with np.errstate(divide="ignore"):
            counts = np.where(detail > 0, np.ceil(1 / detail - 0.01).clip(1, most), SAMPLES).astype(int)
        for count in np.unique(counts).tolist():
            rows = np.flatnonzero(counts == count)
            for some in np.array_split(rows, -(-len(rows) * means[0].size * count**grid.dimensions // SAMPLES_AT_ONCE)):
                report(f"Sampling level {level}: {some[0]} of {len(index)} tiles")
                points = []
                for axis, cells in enumerate(cells_in(index[some], margin)):
                    within = (np.arange(cells.shape[1 + axis] * count) % count + 0.5) / count
                    along = cells.repeat(count, 1 + axis) + within.reshape(-1, *[1] * (grid.dimensions - 1 - axis))
                    place = grid.lower[axis] + along * grid.spacing(level)[axis]
                    points.append(place.clip(grid.lower[axis], grid.upper[axis]))
                values = self.evaluate(points)
                first = values[(slice(None), *[slice(None, None, count)] * grid.dimensions)]
                excess = pooled(values, count, first_axis=1) - pooled(refined(first, count, 1), count, first_axis=1)
                means[some] = first + excess / count**grid.dimensions  # that of equal values is exact
        return means

    def band(self, level: int, rows: slice) -> Reals:
        """Some whole rows of a level, indexed [x, y]."""
        index, first = all_tiles(self.grid, level), rows.start // TILE * TILE
        index = index[(first <= index[:, -1] * TILE) & (index[:, -1] * TILE < rows.stop)]
        shape = [*(count << level for count in self.grid.cells[:-1]), rows.stop - first]
        return as_array(self.means(level, index, 0), shape)[..., rows.start - first :]


@dataclass
class TileLevel:
    index: Integers  # (tile, D)
    parent: Integers  # its row on the level above, if that has tiles
    cut: Cut  # of the rows, among the ranks
    means: Reals  # (tile, x, y) of this rank's, with a margin of one cell


class Tiles:
    """Those below a level that is stored whole. Where one has children, its cells are the means of theirs.

    Every rank knows where all lie. The whole level must be cut between the squares that tiles would lie under.
    """

    def __init__(self, grid: Grid, top: int, team: Team = ALONE) -> None:
        self.grid, self.top, self.team, self.levels = grid, top, team, list[TileLevel]()
        self.corners = np.indices([2] * grid.dimensions).reshape(grid.dimensions, -1).T[:, ::-1]  # x varies fastest
        self.inside = (slice(1, -1),) * grid.dimensions

    def grow(self, sampler: TileSampler, whole: Reals, finest: int, needs: Callable[[int, Integers], Any]) -> None:
        """Add tiles over all data that are finer than the cells above, and over the roughest of the rest.

        Raises ValueError if that is too many. `needs` says which tiles of a level must be there in any case.
        """
        index, team = all_tiles(self.grid, self.top + 1), self.team
        own = roughness(as_tiles(whole, TILE // 2)).reshape(squares_in(whole))
        rough = np.concatenate(team.allgather(own), axis=-1).ravel()
        parent, noise, total = np.arange(len(index)), 1e-10 * max(team.allgather(float(abs(whole).max(initial=0)))), 0
        for level in range(self.top + 1, finest + 1):
            within = (index * TILE < np.array(self.grid.cells) << level).all(axis=1)
            resolution = sampler.resolution(level, index)
            kept = (resolution < 2 / 1.01) | needs(level, index)
            unresolved = np.where(np.isinf(resolution), sampler.detail(sampler.source, level, index), resolution)
            rough = np.where(~kept & within & (unresolved < SMOOTHING * 1.01), rough, 0)
            kept = within & (kept | (rough > max(noise, np.sort(np.append(rough, 0))[-ROUGH_TILES - 1 :][0])))
            if not kept.any():
                break
            if (total := total + kept.sum() * WIDE**self.grid.dimensions) > MOST_VALUES:
                raise ValueError(f"has detail in over {MOST_VALUES:,} cells by level {level}. Lower mesh.max_level.")
            cut = Cut.even(team, int(kept.sum()))
            means = sampler.means(level, index[kept][cut.own], 1, MOST_SAMPLES if level == finest else SAMPLES)
            self.levels.append(TileLevel(index[kept], parent[kept], cut, means))
            index = (2 * index[kept][:, None] + self.corners).reshape(-1, self.grid.dimensions)
            parent = np.arange(kept.sum()).repeat(len(self.corners))
            own = np.stack([roughness(means[(slice(None), *self.quarter(corner, 1))]) for corner in self.corners], 1)
            rough = np.concatenate(team.allgather(own)).ravel()

    def quarter(self, corner: Integers, margin: int = 0) -> tuple[slice, ...]:
        """The cells of a tile over one of its children."""
        return tuple(slice(1 + n * TILE // 2 - margin, 1 + (n + 1) * TILE // 2 + margin) for n in corner.tolist())

    def restrict(self, whole: Slabs, weights: Weights) -> Reals:
        """From the finest level up. Returns this rank's band of the whole level, with the means of its tiles."""
        for number, tiles in reversed(list(enumerate(self.levels))):
            values, index = tiles.means[(slice(None), *self.inside)], tiles.index[tiles.cut.own]
            fluid = np.broadcast_to(weights(self.top + 1 + number, cells_in(index, 0)), values.shape)
            means, total = pooled(values, first_axis=1) / len(self.corners), pooled(fluid, first_axis=1)
            moments = pooled(fluid * (values - refined(means, first_axis=1)), first_axis=1)
            means += np.divide(moments, total, out=np.zeros_like(means), where=total > 0)
            if number == 0:
                firsts, means = tell(self.team, whole.cut.homes(index[:, -1] * TILE // 2), index * TILE // 2, means)
                squares, places = as_tiles(whole.own, TILE // 2), [n // (TILE // 2) for n in whole.within(firsts)]
                squares[np.ravel_multi_index(places, squares_in(whole.own))] = means
                return as_array(squares, whole.own.shape)
            above, parent = self.levels[number - 1], tiles.parent[tiles.cut.own]
            parent, index, means = tell(self.team, above.cut.homes(parent), parent, index, means)
            for corner in self.corners:
                rows = (index & 1 == corner).all(axis=1)
                above.means[(parent[rows] - above.cut.own.start, *self.quarter(corner))] = means[rows]
        return whole.own

    def checksum(self) -> int:
        """Of where they lie."""
        return zlib.crc32(b"".join(tiles.index.astype("<i8").tobytes() for tiles in self.levels))

    def at(self, level: int, cell: Integers) -> float:
        """The mean of a cell that a tile holds."""
        tiles = self.levels[level - self.top - 1]
        row = np.flatnonzero((tiles.index == cell // TILE).all(axis=1))
        return float(Slabs(tiles.means, tiles.cut, 0).take([row, *(cell % TILE + 1)])[0])

    def numbers(self, convert: Callable[[Reals], Reals]) -> Iterator[Reals]:
        """This rank's part of the directory and of each level's tiles, as `amr.mesh.pyramid` has them."""
        directory = np.zeros([-(-(count << self.top + 1) // TILE) for count in self.grid.cells])
        firsts = 1 + np.cumsum([0, *(len(tiles.index) for tiles in self.levels)])
        for tiles in self.levels[:1]:
            directory[tuple(tiles.index.T)] = 1 + np.arange(len(tiles.index))
        yield directory.ravel("F")[Cut.even(self.team, directory.size).own]
        for number, tiles in enumerate(self.levels):
            children = np.zeros((len(tiles.index), len(self.corners)))
            for finer in self.levels[number + 1 : number + 2]:
                child = (finer.index & 1) @ (1 << np.arange(self.grid.dimensions))
                children[finer.parent, child] = firsts[number + 1] + np.arange(len(child))
            cells = convert(tiles.means).transpose(0, *range(self.grid.dimensions, 0, -1))
            yield np.hstack([children[tiles.cut.own], cells.reshape(-1, WIDE**self.grid.dimensions)]).ravel()
