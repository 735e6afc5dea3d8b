"""Sparse sets of cells or blocks of one level, and the questions that a shape answers about them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike, NDArray

from amr.errors import InputError
from amr.storage import Grid
from amr.support.wording import place

Integers = NDArray[np.int64]
Reals = NDArray[np.floating]
Mask = NDArray[np.bool_]

CLEAR, SOLID, MIXED = 0, 1, 2  # the first two also number the records, pages and outlines that stand for them


class Shape(Protocol):
    """Solid where it is not zero. Its bounds hold over closed boxes, and may be too wide."""

    def evaluate(self, **arrays: ArrayLike) -> Reals: ...

    def bounds(self, **ranges: tuple[ArrayLike, ArrayLike]) -> tuple[Reals, Reals]: ...


@runtime_checkable
class Guide(Protocol):
    """A shape may also say how far from some points along an axis its surface probably lies, or NaN."""

    def crossing(self, axis: int, start: Sequence[NDArray[np.float64]], length: float) -> Reals: ...


@dataclass(frozen=True, eq=False)
class Lattice:
    """Numbers the places of a box with keys, x varying fastest. A set of places is a sorted array of keys."""

    counts: Integers
    periodic: tuple[bool, ...]

    @classmethod
    def of(cls, grid: Grid, level: int) -> "Lattice":
        """The cells of a level. Those of a negative level are groups of root cells."""
        cells = np.array(grid.cells, np.int64)
        return cls(cells << level if level >= 0 else -(-cells >> -level), grid.periodic)

    def grouped(self, size: ArrayLike) -> "Lattice":
        return Lattice(-(-self.counts // np.asarray(size)), self.periodic)

    def keys(self, places: Integers) -> Integers:
        return places @ np.cumprod([1, *self.counts[:-1]])

    def places(self, keys: Integers) -> Integers:
        return np.stack(np.unravel_index(keys, tuple(self.counts), order="F"), axis=-1)

    def holds(self, places: Integers) -> Mask:
        return np.all([(places[..., a] >= 0) & (places[..., a] < n) for a, n in enumerate(self.counts)], axis=0)

    def moved(self, places: Integers, offset: ArrayLike) -> tuple[Integers, Mask]:
        """The places an offset away, wrapped or else held at the sides, and which of them were not held."""
        moved, inside = places + np.asarray(offset), np.ones(len(places), bool)
        for axis in np.flatnonzero(offset):
            along, count = moved[:, axis], self.counts[axis]
            if not self.periodic[axis]:
                inside &= (along >= 0) & (along < count)
            moved[:, axis] = along % count if self.periodic[axis] else np.clip(along, 0, count - 1)
        return moved, inside

    def around(self, keys: Integers, steps: Integers) -> Integers:
        """The set of the places that lie any of these steps from the given ones."""
        places = self.places(keys)
        return union(*(self.keys(self.moved(places, step)[0]) for step in steps))


def union(*keys: Integers) -> Integers:
    joined = np.sort(np.concatenate(keys), kind="stable")  # which merges sorted runs
    return joined[np.diff(joined, prepend=-1) != 0]


def find(members: Integers, keys: Integers) -> Integers:
    """The position of each key in a set, or -1."""
    if not len(members):
        return np.full(keys.shape, -1)
    rows = np.minimum(np.searchsorted(members, keys), len(members) - 1)
    return np.where(members[rows] == keys, rows, -1)


def offsets(size: int, dimensions: int) -> Integers:
    """All places of a cube, x varying fastest."""
    return np.indices((size,) * dimensions).reshape(dimensions, -1)[::-1].T


def face_steps(dimensions: int) -> Integers:
    """The step across each face: lower x, upper x, lower y and so on."""
    return np.kron(np.eye(dimensions, dtype=np.int64), [[-1], [1]])


def is_solid(shape: Shape, coordinates: list[Reals]) -> Mask:
    """At the points to which the coordinates broadcast."""
    values = shape.evaluate(**dict(zip("xyz", coordinates, strict=False)))
    if (undefined := np.isnan(values)).any():
        point = [np.broadcast_to(along, values.shape)[undefined][0] for along in coordinates]
        raise InputError(f"mesh.solid is not a number at {place(point)}. Give a condition that is true or false there.")
    return values != 0


def classify(shape: Shape, low: Reals, high: Reals) -> Integers:
    """CLEAR, SOLID or MIXED for boxes with these corners, each (n, D)."""
    least, most = shape.bounds(**dict(zip("xyz", zip(low.T, high.T, strict=True), strict=False)))
    return np.select([(least > 0) | (most < 0), (least == 0) & (most == 0)], [SOLID, CLEAR], MIXED)
