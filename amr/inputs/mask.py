"""A raster as a shape."""

from itertools import product

import numpy as np
from numpy.typing import ArrayLike, NDArray

from amr.expressions.expression import as_array, spread
from amr.expressions.operations import Array
from amr.inputs.raster import Raster


class RasterMask:
    """1 where the nearest sample is 0.5 or more, and 0 elsewhere. A map is the same at every z."""

    def __init__(self, raster: Raster) -> None:
        self.raster, self.mask = raster, raster.values >= 0.5
        self.sums = np.pad(self.mask, (1, 0)).astype(np.int32)  # of the samples before each corner
        for axis in range(self.mask.ndim):
            np.cumsum(self.sums, axis, np.int32, out=self.sums)

    def nearest(self, axis: int, along: ArrayLike) -> NDArray[np.intp]:
        at = (as_array(along) - self.raster.lower[axis]) / self.raster.spacing[axis]
        return np.clip(at, 0, self.mask.shape[axis] - 1).astype(np.intp)

    def evaluate(self, **arrays: ArrayLike) -> Array:
        index = tuple(self.nearest(axis, arrays[name]) for axis, name in enumerate(self.raster.axes))
        return spread(as_array(self.mask[index]), list(map(as_array, arrays.values())))

    def bounds(self, **ranges: tuple[ArrayLike, ArrayLike]) -> tuple[Array, Array]:
        spans = [
            [self.nearest(axis, end) + past for past, end in enumerate(ranges[name])]
            for axis, name in enumerate(self.raster.axes)
        ]
        count, size = as_array(0), as_array(1)
        for corner in product((0, 1), repeat=len(spans)):
            index = tuple(span[end] for span, end in zip(spans, corner, strict=True))
            count = count + (-1) ** corner.count(0) * self.sums[index]
        for first, past in spans:
            size = size * (past - first)
        ends = [as_array(end) for pair in ranges.values() for end in pair]
        return spread(as_array(count == size), ends), spread(as_array(count > 0), ends)
