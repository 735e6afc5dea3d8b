"""The uplift of the ground by slip on rectangular faults in an elastic half-space (Okada 1985, equations 25 to 30)."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from amr.expressions.expression import Opaque, as_array, spread
from amr.expressions.operations import Array

RIGIDITY = 0.5  # mu / (lambda + mu), for a Poisson's ratio of a quarter
GROWTH = 1.05  # of the lattice's spacing, away from the faults
PER_DEPTH = 16  # nodes in a distance equal to the depth of a fault's top, which is the width of the sharpest feature
MOST_NODES = 600  # across one fault


@dataclass(frozen=True)
class Fault:
    """Its place is that of the middle of its top edge. It dips to the right of its strike; angles are in degrees."""

    x: float
    y: float
    depth: float
    length: float
    width: float
    strike: float  # clockwise from north, or from y
    dip: float
    rake: float  # 90 is a thrust
    slip: float

    def written(self) -> dict[str, float]:
        return asdict(self)

    def uplift(self, east: Array, north: Array) -> Array:
        """At distances from its place."""
        strike, dip, rake = map(math.radians, (self.strike, self.dip, self.rake))
        sin, cos = math.sin(dip), math.cos(dip)
        x = east * math.sin(strike) + north * math.cos(strike) + self.length / 2
        y = north * math.sin(strike) - east * math.cos(strike) + self.width * cos
        bottom, tiny = max(self.depth, 1e-6 * self.width) + self.width * sin, 1e-12 * self.width
        p, q = y * cos + bottom * sin, y * sin - bottom * cos
        q, total = np.where(q == 0, tiny, q), np.zeros(np.shape(x))
        for xi, eta, sign in (
            (x, p, 1),
            (x, p - self.width, -1),
            (x - self.length, p, -1),
            (x - self.length, p - self.width, 1),
        ):
            along, down = corner_terms(np.where(xi == 0, tiny, xi), eta, q, sin, cos)
            total -= sign * (math.cos(rake) * along + math.sin(rake) * down)
        return self.slip / (2 * math.pi) * total

    def corners(self) -> Array:
        """Of its outline on the map, east and north of its place, as (axis, corner)."""
        strike, across = math.radians(self.strike), self.width * math.cos(math.radians(self.dip))
        along, right = np.array([[-0.5, 0.5, -0.5, 0.5]]) * self.length, np.array([[0, 0, 1, 1]]) * across
        sin, cos = math.sin(strike), math.cos(strike)
        return np.vstack([along * sin + right * cos, along * cos - right * sin])


def corner_terms(xi: Array, eta: Array, q: Array, sin: float, cos: float) -> tuple[Array, Array]:
    """For slip along the strike, and up the dip. R + xi and R + eta are written so that they lose no digits."""
    depth, r, across = eta * sin - q * cos, np.sqrt(xi * xi + eta * eta + q * q), np.hypot(xi, q)
    r_xi = np.where(xi < 0, (eta * eta + q * q) / (r + abs(xi)), r + xi)
    r_eta = np.where(eta < 0, across * across / (r + abs(eta)), r + eta)
    if cos < 1e-6:
        i4, i5_cos = -RIGIDITY * q / (r + depth), 0 * r
    else:
        i4 = RIGIDITY / cos * (np.log(r + depth) - sin * np.log(r_eta))
        rise = eta * (across + q * cos) + across * (r + across) * sin
        i5_cos = 2 * RIGIDITY * np.arctan(rise / (xi * (r + across) * cos))
    along = depth * q / (r * r_eta) + q * sin / r_eta + i4 * sin
    return along, depth * q / (r * r_xi) + sin * (np.arctan(xi * eta / (q * r)) - i5_cos)


def offsets(fault: Fault, x: Array, y: Array, radius: float | None) -> tuple[Array, Array]:
    """East and north of a fault. On a globe they keep the true distance and bearing from it."""
    if not radius:
        return x - fault.x + 0 * y, y - fault.y + 0 * x
    turn, latitude, origin = np.radians(x - fault.x), np.radians(y), math.radians(fault.y)
    east, outwards = np.cos(latitude) * np.sin(turn), np.cos(latitude) * np.cos(turn)
    north = np.sin(latitude) * math.cos(origin) - outwards * math.sin(origin)
    angle = np.arctan2(np.hypot(east, north), np.sin(latitude) * math.sin(origin) + outwards * math.cos(origin))
    stretch = radius / np.sinc(np.minimum(angle / math.pi, 0.999))
    return stretch * east, stretch * north


def nodes(low: float, high: float, step: float, first: float, last: float) -> Array:
    """Even from `low` to `high`, and ever wider from there to beyond `first` and `last`."""
    even = np.linspace(low, high, max(2, math.ceil((high - low) / step) + 1))
    reaches = (max(distance, 0) / step * (GROWTH - 1) for distance in (low - first, last - high))
    below, above = (
        step * np.cumsum(GROWTH ** np.arange(1 + math.ceil(math.log1p(reach) / math.log(GROWTH)))) for reach in reaches
    )
    return np.concatenate([low - below[::-1], even, high + above])


def between(known: Array, wanted: Array) -> tuple[Any, Array]:
    """The node below each place, and the share of the next."""
    below = np.clip(np.searchsorted(known, wanted) - 1, 0, len(known) - 2)
    return below, np.clip((wanted - known[below]) / (known[below + 1] - known[below]), 0, 1)


def resampled(values: Array, known: Array, wanted: Array) -> Array:
    """Along the first axis."""
    below, share = between(known, wanted)
    return values[below] + share[:, None] * np.diff(values, axis=0)[below]


class Uplift(Opaque):
    """That of some faults over a domain: bilinear on a lattice that is finest over them."""

    variables = frozenset("xy")

    def __init__(
        self, faults: Sequence[Fault], lower: Sequence[float], upper: Sequence[float], radius: float | None
    ) -> None:
        most = max(48, MOST_NODES / math.sqrt(len(faults)))
        boxes, steps = np.empty((len(faults), 2, 2)), np.empty((len(faults), 2))
        for fault, box, step in zip(faults, boxes, steps, strict=True):
            unit = math.radians(radius) * np.array([math.cos(math.radians(fault.y)), 1]) if radius else np.ones(2)
            outline, margin = fault.corners(), fault.depth + 0.1 * fault.width
            box[:] = [fault.x, fault.y] + np.array([outline.min(axis=1) - margin, outline.max(axis=1) + margin]) / unit
            step[:] = np.maximum(fault.depth / PER_DEPTH / unit, (box[1] - box[0]) / most)
        low, high = boxes[:, 0].min(axis=0), boxes[:, 1].max(axis=0)
        finest = np.maximum(steps.min(axis=0), (high - low) / MOST_NODES)
        self.nodes = list(map(nodes, low, high, finest, lower, upper))
        self.values = np.zeros([len(along) for along in self.nodes])
        for fault, box, step in zip(faults, boxes, steps, strict=True):
            x, y = map(nodes, *box, step, lower, upper)
            own = fault.uplift(*offsets(fault, x[:, None], y, radius))
            self.values += resampled(resampled(own.T, y, self.nodes[1]).T, x, self.nodes[0])

    def evaluate(self, **arrays: ArrayLike) -> Array:
        (i, u), (j, v) = (between(known, as_array(arrays[axis])) for known, axis in zip(self.nodes, "xy", strict=True))
        south, north = (self.values[i, row] + u * (self.values[i + 1, row] - self.values[i, row]) for row in (j, j + 1))
        return spread(as_array(south + v * (north - south)), [as_array(array) for array in arrays.values()])
