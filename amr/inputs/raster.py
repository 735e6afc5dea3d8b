"""Values on an even lattice, and linear interpolation between them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from amr.expressions.expression import Opaque, as_array, spread
from amr.expressions.operations import AXES, Array
from amr.inputs.labels import Labels
from amr.support.limits import MAX_SAMPLES

SLACK = 0.01  # of a cell, by which a domain may pass the outer edges: people round the numbers that they copy
NEAREST = "nearest"  # as a fill
POINTS_AT_ONCE = 2**15


@dataclass(frozen=True, eq=False)
class Raster(Opaque):
    """Each sample stands at the centre of a cell, so the outer edges lie half a cell beyond the outer samples."""

    values: Array  # indexed [x, y, z]; NaN is no-data, and a valid case has none
    origin: tuple[float, ...]  # of the first sample
    spacing: tuple[float, ...]
    crs: str | None = None
    path: Path = Path()
    sha256: str = ""
    options: tuple[tuple[str, Any], ...] = ()  # what the case gives beside the file's name
    floor: float = -math.inf  # which extrapolation does not go below
    labels: Labels = field(default_factory=Labels)
    side_cars: str = ""  # a SHA-256 of the place and the values, if files beside this one change them
    tiles: bool = False  # whether it is an array, whose cells tile the domain
    gaps: NDArray[np.bool_] | None = None  # where `values` only stand in for no-data: in a layer, or outside the model

    def __eq__(self, other: object) -> bool:
        names = ("sha256", "side_cars", "options", "origin", "spacing")
        return isinstance(other, Raster) and all(getattr(self, name) == getattr(other, name) for name in names)

    def __hash__(self) -> int:
        return hash(self.sha256)

    @property
    def axes(self) -> tuple[str, ...]:
        return AXES[: self.values.ndim]

    @property
    def variables(self) -> frozenset[str]:
        return frozenset(self.axes)

    @property
    def lower(self) -> tuple[float, ...]:
        return tuple(first - step / 2 for first, step in zip(self.origin, self.spacing, strict=True))

    @property
    def upper(self) -> tuple[float, ...]:
        return tuple(low + n * step for low, n, step in zip(self.lower, self.values.shape, self.spacing, strict=True))

    def position(self, index: Sequence[Any]) -> str:
        """Where a sample stands, for a message."""
        parts = zip(self.axes, self.origin, index, self.spacing, strict=True)
        return ", ".join(f"{axis} = {first + at * step:.12g}" for axis, first, at, step in parts)

    def evaluate(self, **arrays: ArrayLike) -> Array:
        """Linear along each axis out to the edges, and level beyond them. The result may be a read-only view."""
        inputs = {name: as_array(array) for name, array in arrays.items()}
        points = [inputs[axis] for axis in self.axes]
        result = np.empty(np.broadcast_shapes(*(along.shape for along in points)))
        self.interpolate([along.reshape((1,) * (result.ndim - along.ndim) + along.shape) for along in points], result)
        return spread(result, list(inputs.values()))

    def interpolate(self, points: list[Array], result: Array) -> None:
        """Halve the work until its temporaries fit in a cache."""
        if result.size > POINTS_AT_ONCE:
            axis = next(axis for axis, count in enumerate(result.shape) if count > 1)
            middle = result.shape[axis] // 2
            for half in (slice(middle), slice(middle, None)):
                part = (slice(None),) * axis + (half,)
                self.interpolate([along[part] if along.shape[axis] > 1 else along for along in points], result[part])
            return
        corner: Any = 0
        steps = []
        for axis, along in enumerate(points):
            below, stride, share = self.between(axis, along)
            corner = corner + below
            steps.append((stride, share))
        result[...] = np.maximum(blend(self.values.reshape(-1), corner, steps), self.floor)

    def between(self, axis: int, along: Array) -> tuple[NDArray[np.intp], int, Array]:
        """For places on an axis: the flat index of the sample below, the step to the next, and their share of it."""
        count, stride = self.values.shape[axis], math.prod(self.values.shape[axis + 1 :])
        at = np.clip((along - self.origin[axis]) / self.spacing[axis], -0.5 - SLACK, count - 0.5 + SLACK)
        below = np.clip(np.floor(at), 0, max(count - 2, 0))
        return below.astype(np.intp) * stride, stride * (count > 1), at - below

    def overlap(self, lower: Sequence[float], upper: Sequence[float]) -> tuple[slice, ...]:
        """The cells that a domain overlaps, or else the nearest."""
        cells = []
        for (first, last), count in zip(self.places(lower, upper), self.values.shape, strict=False):
            start = min(max(math.floor(first), 0), count - 1)
            cells.append(slice(start, max(min(math.ceil(last), count), start + 1)))
        return tuple(cells)

    def places(self, lower: Sequence[float], upper: Sequence[float]) -> list[tuple[float, float]]:
        """The ends of a domain along each axis, in cells from the lower edge and less the slack."""
        axes = zip(lower, upper, self.lower, self.spacing, strict=False)
        return [((low - edge) / step + SLACK, (high - edge) / step - SLACK) for low, high, edge, step in axes]

    def window(self, lower: Sequence[float], upper: Sequence[float]) -> tuple[slice, ...]:
        """The cells that a domain overlaps. Raises `ValueError` if it reaches beyond them."""
        for (first, last), count in zip(self.places(lower, upper), self.values.shape, strict=False):
            if first < 0 or last > count:
                raise ValueError(
                    f"covers {self.labels.covered or extent(self.lower, self.upper)}, but the domain is "
                    f"{extent(lower, upper)}. "
                    "Move mesh.lower and mesh.upper inside it, or leave them out to take all of it."
                )
        return self.overlap(lower, upper)


def blend(flat: Array, corner: NDArray[np.intp], steps: list[tuple[int, Array]]) -> Array:
    """Interpolate from the samples at `corner` along each axis, given as its stride and the weight of the next."""
    if not steps:
        return flat.take(corner, mode="clip")
    (stride, weight), *others = steps
    below, above = blend(flat, corner, others), blend(flat[stride:], corner, others)
    above -= below
    above *= weight
    above += below
    return above


def scaled(values: Array, scale: float) -> Array:
    try:
        with np.errstate(over="raise"):
            return values * scale
    except FloatingPointError:
        raise ValueError(f"has values too large for float64 once they are scaled by {scale:g}.") from None


def extent(lower: Sequence[float], upper: Sequence[float]) -> str:
    return ", ".join(f"{axis} {low:.12g} to {high:.12g}" for axis, low, high in zip(AXES, lower, upper, strict=False))


def check_size(shape: Sequence[int]) -> None:
    if math.prod(shape) > MAX_SAMPLES:
        raise ValueError(f"has {' x '.join(map(str, shape))} samples, and the limit is {MAX_SAMPLES}. Crop or thin it.")
