"""Where a layer shows: at points, and surely or possibly in boxes, whose corners are (D, n)."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from amr.expressions.expression import as_array, spread
from amr.expressions.operations import AXES, Array
from amr.inputs.mask import RasterMask
from amr.inputs.raster import SLACK, Raster

Mask: TypeAlias = NDArray[np.bool_]


def named(points: Sequence[Array] | Array) -> dict[str, Array]:
    return dict(zip(AXES, points, strict=False))


def ranges_of(low: Array, high: Array) -> dict[str, tuple[Array, Array]]:
    return dict(zip(AXES, zip(low, high, strict=True), strict=False))


def corners_of(ranges: dict[str, tuple[ArrayLike, ArrayLike]], axes: int) -> tuple[Array, Array, tuple[int, ...]]:
    """The lower and upper corners of the boxes that `bounds` is given, and the shape of its result."""
    names = [*AXES[:axes], *(name for name in ranges if name not in AXES[:axes])]
    ends = np.broadcast_arrays(*(as_array(end) for name in names for end in ranges[name]))
    low, high = (np.array([end.ravel() for end in ends[side : 2 * axes : 2]]) for side in (0, 1))
    return low, high, ends[0].shape


def shape_covers(shape: Any, low: Array, high: Array) -> tuple[Mask, Mask]:
    """Whether a shape is surely not 0 throughout each box, and whether it may not be somewhere in it."""
    least, most = shape.bounds(**ranges_of(low, high))
    return (least > 0) | (most < 0), (least != 0) | (most != 0)


class RasterCover:
    """The cells of a raster that hold data."""

    def __init__(self, raster: Raster) -> None:
        slack = SLACK * np.array(raster.spacing)
        self.lower, self.upper = raster.lower - slack, raster.upper + slack
        self.gaps = None if raster.gaps is None else RasterMask(replace(raster, values=raster.gaps))  # type: ignore[arg-type]

    def shows(self, points: Sequence[Array]) -> Mask:
        within = np.array(True)
        for along, low, high in zip(points, self.lower, self.upper, strict=True):
            within = within & (along >= low) & (along <= high)
        return within & (self.gaps.evaluate(**named(points)) == 0) if self.gaps else within

    def covers(self, low: Array, high: Array) -> tuple[Mask, Mask]:
        lower, upper = self.lower[:, None], self.upper[:, None]
        surely, possibly = ((low >= lower) & (high <= upper)).all(0), ((high >= lower) & (low <= upper)).all(0)
        if self.gaps:
            all_gaps, any_gap = shape_covers(self.gaps, low, high)
            return surely & ~any_gap, possibly & ~all_gaps
        return surely, possibly


@dataclass(frozen=True)
class Outside:
    """A shape that is 1 where none of some rasters has data, and 0 elsewhere. It is level beyond the domain."""

    rasters: tuple[Raster, ...]
    lower: tuple[float, ...]
    upper: tuple[float, ...]
    kind: str  # "wall" or "outlet"

    variables = frozenset("xy")

    @cached_property
    def parts(self) -> list[RasterCover]:
        return [RasterCover(raster) for raster in self.rasters]

    def clipped(self, points: Sequence[Array] | Array) -> list[Array]:
        return [np.clip(along, low, high) for along, low, high in zip(points, self.lower, self.upper, strict=True)]

    def evaluate(self, **arrays: ArrayLike) -> Array:
        points, outside = self.clipped([as_array(arrays[axis]) for axis in AXES[: len(self.lower)]]), np.array(True)
        for part in self.parts:
            outside = outside & ~part.shows(points)
        return spread(as_array(outside), list(map(as_array, arrays.values())))

    def bounds(self, **ranges: tuple[ArrayLike, ArrayLike]) -> tuple[Array, Array]:
        low, high, shape = corners_of(ranges, len(self.lower))
        low, high = np.array(self.clipped(low)), np.array(self.clipped(high))
        surely, possibly = np.any([part.covers(low, high) for part in self.parts], axis=0)
        return as_array(~possibly).reshape(shape), as_array(~surely).reshape(shape)

    def touches(self, points: Array, reach: ArrayLike) -> Mask:
        """Whether any of it may lie within some distance, along each axis, of points (D, n)."""
        reach = np.reshape(reach, (-1, 1))
        return self.bounds(**ranges_of(points - reach, points + reach))[1] > 0

    def detail(self, lower: ArrayLike, upper: ArrayLike) -> Array:
        """For boxes with corners (n, D): 0 where its edge may cross one, and infinity elsewhere."""
        least, most = self.bounds(**ranges_of(as_array(lower).T, as_array(upper).T))
        return np.where(least == most, np.inf, 0.0)


def outside_of(rasters: Sequence[Raster], lower: tuple[float, ...], upper: tuple[float, ...]) -> Outside | None:
    """What a bed's rasters leave uncovered, if one of them has the option `outside` and there may be any."""
    for raster in rasters:
        if kind := dict(raster.options).get("outside"):
            outside = Outside(tuple(rasters), lower, upper, kind)
            return outside if outside.bounds(**ranges_of(as_array(lower), as_array(upper)))[1] else None
    return None
