"""Measures finest cells from the corners of their sub-cells, and from where the surface crosses the edges."""

from dataclasses import dataclass
from functools import cache
from itertools import product

import numpy as np

from amr.bodies.lattice import Guide, Integers, Mask, Reals, Shape, is_solid, offsets
from amr.expressions.expression import as_array
from amr.storage import Grid

SUB_CELLS = {2: 4, 3: 2}  # to an axis. Either way a cell has 64 corners of sub-cells: a bit each
NUDGE = 1e-7  # of a sub-cell's width
BISECTIONS = 25
EMPTY, WHOLE = 1e-4, 1 - 1e-6
CELLS_AT_ONCE = 2**11

Part = tuple[int | None, ...]  # a corner, edge, face or the whole of a box: 0 or 1 on an axis, or None along it


@dataclass(frozen=True)
class Samples:
    """What each cell finds by itself."""

    volume: Reals
    aperture: Reals
    fluid_parted: Mask
    solid_parted: Mask


def sample(shape: Shape, grid: Grid, level: int, cells: Integers) -> Samples:
    count = len(cells)
    volume, aperture, bits = np.empty(count), np.empty((count, 2 * grid.dimensions)), np.empty(count, np.uint64)
    for start in range(0, count, CELLS_AT_ONCE):
        part = slice(start, start + CELLS_AT_ONCE)
        volume[part], aperture[part], bits[part] = _measure(shape, grid, level, cells[part])
    return Samples(_snap(volume), _snap(aperture), _parted(bits, grid.dimensions), _parted(~bits, grid.dimensions))


def _snap(shares: Reals) -> Reals:
    return np.select([shares < EMPTY, shares > WHOLE], [0.0, 1.0], shares)


def _measure(shape: Shape, grid: Grid, level: int, cells: Integers) -> tuple[Reals, Reals, np.ndarray]:
    """Volumes, apertures, and a bit for each sample that is fluid."""
    dimensions, count, subs = grid.dimensions, len(cells), SUB_CELLS[grid.dimensions]
    width = grid.spacing(level) / subs
    rounding = 8 * np.spacing(np.maximum(np.abs(grid.lower), np.abs(grid.upper))) / width
    nudge = np.clip(rounding, NUDGE, 0.01)
    coordinates = []
    for axis in range(dimensions):
        within = np.add.outer(np.arange(subs), [nudge[axis], 1 - nudge[axis]]).reshape(-1, 1)
        along = grid.lower[axis] + (cells[:, axis] * subs + within) * width[axis]
        coordinates.append(along.reshape(*(-1 if other == axis else 1 for other in range(dimensions)), count))
    fluid = ~is_solid(shape, coordinates)
    bits = np.packbits(fluid.reshape(64, count).T.copy(), axis=1, bitorder="little").view("<u8")[:, 0]

    split = fluid.reshape(*(subs, 2) * dimensions, count)
    order = (*range(1, 2 * dimensions, 2), *range(0, 2 * dimensions, 2), 2 * dimensions)
    corners = split.transpose(order).reshape(2**dimensions, -1)
    whole = corners.all(axis=0)
    cut = np.flatnonzero(corners.any(axis=0) & ~whole)
    *sub, cell = np.unravel_index(cut, (*(subs,) * dimensions, count))
    origin = np.array(grid.lower)[:, None] + (cells[cell].T * subs + sub) * width[:, None]
    cut_corners = corners[:, cut].reshape(*(2,) * dimensions, -1)
    shares = np.tile(whole.astype(float), (1 + 2 * dimensions, 1))
    shares[:, cut] = _shares(cut_corners, _crossings(shape, cut_corners, origin, width, nudge))

    volume, *faces = shares.reshape(-1, *(subs,) * dimensions, count)
    outer = [face.take(-(number % 2), number // 2) for number, face in enumerate(faces)]
    means = [part.reshape(-1, count).mean(axis=0) for part in (volume, *outer)]
    return means[0], np.stack(means[1:], axis=1), bits


def _ends(part: Part, axis: int) -> tuple[Part, Part]:
    return (*part[:axis], 0, *part[axis + 1 :]), (*part[:axis], 1, *part[axis + 1 :])


def _crossings(shape: Shape, fluid: Mask, origin: Reals, width: Reals, nudge: Reals) -> dict[Part, tuple[Mask, Reals]]:
    """For each edge of the sub-cells, whether the surface crosses it, and where from its middle."""
    found: dict[Part, tuple[Mask, Reals]] = {}
    for edge in product((0, 1, None), repeat=len(origin)):
        if edge.count(None) != 1:
            continue
        axis = edge.index(None)
        first, last = (fluid[end] for end in _ends(edge, axis))
        crossed = first != last
        point = list(origin[:, crossed] + (np.abs([end or 0 for end in edge] - nudge) * width)[:, None])
        point[axis] = origin[axis, crossed]
        position = np.zeros(len(crossed))
        position[crossed] = _crossing(shape, point, axis, width[axis], last[crossed]) - 0.5
        found[edge] = crossed, position
    return found


def _crossing(shape: Shape, start: list[Reals], axis: int, length: float, starts_solid: Mask) -> Reals:
    """The share of each edge that lies before the surface: the shape's guess if it holds, or else by bisection.

    It is the even end of the last interval, so that a wall on a point of the bisection is exact from either side.
    """

    def before(point: list[Reals], share: Reals, solid: Mask) -> Mask:
        return is_solid(shape, [*point[:axis], point[axis] + share * length, *point[axis + 1 :]]) == solid

    least, shares = 0.5**BISECTIONS, np.full(len(starts_solid), np.nan)
    if (
        isinstance(shape, Guide)
        and np.isfinite(guess := shape.crossing(axis, list(map(as_array, start)), length)).any()
    ):
        guess = np.rint(np.nan_to_num(guess) / length / (2 * least)) * 2 * least
        holds = before(start, guess - least, starts_solid) & ~before(start, guess + least, starts_solid)
        shares[holds] = guess[holds]
    if (rest := np.isnan(shares)).any():
        point, solid = [along[rest] for along in start], starts_solid[rest]
        reached = np.zeros(len(solid))
        for step in 0.5 ** np.arange(1, BISECTIONS + 1):
            reached += step * before(point, reached + step, solid)
        shares[rest] = np.ceil(reached / (2 * least)) * 2 * least
    return shares


def _shares(fluid: Mask, crossings: dict[Part, tuple[Mask, Reals]]) -> list[Reals]:
    """The fluid share of each sub-cell and then of its faces, by the divergence theorem."""

    @cache
    def share(part: Part) -> Reals:
        free = [axis for axis, end in enumerate(part) if end is None]
        if not free:
            return fluid[part].astype(float)
        edges = {
            edge: found
            for edge, found in crossings.items()
            if all(p in (None, e) for p, e in zip(part, edge, strict=True))
        }
        count = np.maximum(sum(crossed for crossed, _ in edges.values()), 1)
        total = np.zeros(fluid.shape[-1])
        for axis in free:
            lower, upper = map(share, _ends(part, axis))
            moment = sum(
                position if (end := edge[axis]) is None else crossed * (end - 0.5)
                for edge, (crossed, position) in edges.items()
            )
            total += (lower + upper) / 2 + (lower - upper) * moment / count
        return np.clip(total / len(free), 0, 1)

    box = (None,) * (fluid.ndim - 1)
    shares = [share(box), *(share(face) for axis in range(len(box)) for face in _ends(box, axis))]
    share.cache_clear()
    return shares


def _parted(bits: np.ndarray, dimensions: int) -> Mask:
    """Whether the set samples of each cell fall into several parts: a flood from the lowest misses some."""
    side = 2 * SUB_CELLS[dimensions]
    moves = [
        (np.uint64(side**axis), np.packbits(along > 0, bitorder="little").view("<u8")[0])
        for axis, along in enumerate(offsets(side, dimensions).T)
    ]
    reached = bits & (~bits + np.uint64(1))
    growing = np.arange(len(bits))
    while len(growing):
        before = after = reached[growing]
        allowed = bits[growing]
        for shift, not_first in moves:
            after = (after | (after << shift) & not_first | (after & not_first) >> shift) & allowed
        reached[growing] = after
        growing = growing[after != before]
    return reached != bits
