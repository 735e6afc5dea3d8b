"""The geometry of a mesh: the root grid, and the forest of blocks over it."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray

Integers = NDArray[np.int64]
Reals = NDArray[np.floating]

GEOGRAPHIC = "geographic"  # x is the longitude and y the latitude, in degrees
# The power of x to which a face's area is proportional.
CURVATURES = {"cartesian": 0, "cylindrical": 1, "spherical": 2, GEOGRAPHIC: 0}
SOLID = "solid"  # the field of a grid that `has_solid`


@dataclass(frozen=True)
class Grid:
    """The domain and its root level. Tuples have one entry per axis, in x, y, z order."""

    lower: tuple[float, ...]
    upper: tuple[float, ...]
    cells: tuple[int, ...]
    block: int
    periodic: tuple[bool, ...]
    crs: str | None = None
    coordinates: str = "cartesian"
    has_solid: bool = False  # whether the field `solid` holds the share of each cell that a body takes
    radius: float = 0.0  # of the globe, in geographic coordinates

    @property
    def dimensions(self) -> int:
        return len(self.cells)

    @property
    def axes(self) -> str:
        return "xyz"[: self.dimensions]

    @property
    def width(self) -> Reals:
        return np.subtract(self.upper, self.lower, dtype=float)

    @property
    def root_blocks(self) -> Integers:
        return -(-np.array(self.cells, np.int64) // self.block)

    @property
    def is_padded(self) -> bool:
        """Whether the last blocks along an axis reach past the domain. Their cells there hold zeros."""
        return any(count % self.block for count in self.cells)

    @property
    def has_voids(self) -> bool:
        """Whether some of the blocks' cells may hold no fluid, since they are solid or lie outside the domain."""
        return self.has_solid or self.is_padded

    @property
    def axis_labels(self) -> tuple[str, ...]:
        """What a picture calls the axes."""
        if self.is_geographic:
            return ("longitude", "latitude")
        return tuple("rz"[: self.dimensions] if self.curvature else self.axes)

    @property
    def curvature(self) -> int:
        return CURVATURES[self.coordinates]

    @property
    def is_geographic(self) -> bool:
        return self.coordinates == GEOGRAPHIC

    @property
    def is_curved(self) -> bool:
        """Whether whole cells of one level differ in volume."""
        return self.coordinates != "cartesian"

    @property
    def unit_length(self) -> float:
        """Of one unit of a coordinate. On the globe it is that of a degree of latitude."""
        return math.radians(self.radius) if self.is_geographic else 1.0

    @property
    def block_shape(self) -> tuple[int, ...]:
        """The (z, y, x) shape of one block's values."""
        return (1,) * (3 - self.dimensions) + (self.block,) * self.dimensions

    def spacing(self, level: ArrayLike) -> Reals:
        """Cell widths on a level, with the axes last."""
        return self.width / self.cells / 2.0 ** np.asarray(level)[..., None]

    def cells_inside(self, level: ArrayLike, index: Integers) -> Integers:
        """How many cells of each block lie in the domain, (n, D). They are its first along each axis."""
        return ((np.array(self.cells, np.int64) << np.asarray(level)[..., None]) - index * self.block).clip(
            0, self.block
        )

    def position(self, points: ArrayLike, level: int) -> Reals:
        """Points in units of a level's cells. One within rounding of a face is put on it, as 0.57 is meant to be."""
        spacing = self.spacing(level)
        position = (np.asarray(points, float) - self.lower) / spacing
        rounding = 4 * np.finfo(float).eps * np.maximum(np.abs(self.lower), np.abs(self.upper)) / spacing
        face = np.rint(position)
        return np.where(abs(position - face) <= rounding, face, position)

    def cell_at(self, points: ArrayLike, level: int) -> Integers:
        """The cells of a level that hold the points: the upper one on a face, the last on the upper edge."""
        last = (np.array(self.cells, np.int64) << level) - 1
        return np.clip(np.floor(self.position(points, level)).astype(np.int64), 0, last)


@dataclass(frozen=True, eq=False)
class Tree:
    """All blocks, parents included, sorted by level, then leaves first, then by x, y and z."""

    grid: Grid
    level: Integers  # (n,), from 0
    index: Integers  # (n, D): block coordinates on the block's own level
    children: Integers  # (n, 2**D): rows, or -1. Child c has offset (c >> axis) & 1 along an axis

    @classmethod
    def sort(cls, grid: Grid, level: ArrayLike, index: ArrayLike) -> tuple["Tree", Integers]:
        """The tree of blocks given in any order, and for each of its rows the position in the input."""
        levels = np.asarray(level, np.int64)
        indices = np.asarray(index, np.int64).reshape(len(levels), grid.dimensions)
        by_place = np.lexsort((*indices.T[::-1], levels))
        children = _find_children(grid, levels[by_place], indices[by_place])
        leaves_first = np.argsort(2 * levels[by_place] + (children[:, 0] >= 0), kind="stable")
        row = np.full(len(levels) + 1, -1)  # the spare entry maps -1 to -1
        row[leaves_first] = np.arange(len(levels))
        order = by_place[leaves_first]
        return cls(grid, levels[order], indices[order], row[children[leaves_first]]), order

    def __len__(self) -> int:
        return len(self.level)

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Tree)
            and self.grid == other.grid
            and np.array_equal(self.level, other.level)
            and np.array_equal(self.index, other.index)
        )

    @cached_property
    def leaf(self) -> NDArray[np.bool_]:
        return self.children[:, 0] < 0

    @property
    def finest(self) -> int:
        return int(self.level[-1])

    @cached_property
    def roots(self) -> Integers:
        """The rows of level 0, indexed [x, y, z]."""
        rows = np.flatnonzero(self.level == 0)
        table = np.empty(self.grid.root_blocks, np.int64)
        table[tuple(self.index[rows].T)] = rows
        return table

    def level_rows(self) -> list[slice]:
        """The rows of each level."""
        starts = np.searchsorted(self.level, np.arange(self.finest + 2)).tolist()
        return list(map(slice, starts, starts[1:]))

    def bounds(self) -> tuple[Reals, Reals]:
        """The lower and upper corner of every block, each (n, D)."""
        size = self.grid.block * self.grid.spacing(self.level)
        return self.grid.lower + self.index * size, self.grid.lower + (self.index + 1) * size

    def find(self, level: int, index: Integers) -> Integers:
        """The rows of the blocks at these coordinates of a level, or of the coarser leaves that cover them."""
        rows = self.roots[tuple(index.T >> level)]
        for shift in reversed(range(level)):
            child = sum((index[:, axis] >> shift & 1) << axis for axis in range(self.grid.dimensions))
            below = self.children[rows, child]
            rows = np.where(below < 0, rows, below)
        return rows


def _find_children(grid: Grid, level: Integers, index: Integers) -> Integers:
    """The children of blocks that are sorted by level, x, y and z. Raises ValueError unless they form a forest."""
    count, siblings, roots = len(level), 2**grid.dimensions, grid.root_blocks.prod()
    keys = np.column_stack([level, index])
    root_keys = np.indices((1, *grid.root_blocks)).reshape(grid.dimensions + 1, -1).T
    if not np.array_equal(keys[level <= 0], root_keys) or (keys[1:] == keys[:-1]).all(axis=1).any():
        raise ValueError("the blocks do not cover the root level, or one is listed twice")

    parent_keys = np.column_stack([level - 1, index >> 1])
    child = (index & 1) @ (1 << np.arange(grid.dimensions))
    by_family = roots + np.lexsort((child[roots:], *parent_keys[roots:].T[::-1]))
    if len(by_family) % siblings:
        raise ValueError("a block lacks some of its children")
    families = by_family.reshape(-1, siblings)

    # Sorted in among the blocks, a family's key comes straight after its parent's.
    merged = np.lexsort(np.concatenate([keys, parent_keys[families[:, 0]]]).T[::-1])
    parents = np.flatnonzero(merged >= count) - np.arange(len(families)) - 1
    if (parent_keys[families] != keys[parents, None]).any():
        raise ValueError("a block lacks its parent or some of its children")
    children = np.full((count, siblings), -1)
    children[parents] = families
    return children
