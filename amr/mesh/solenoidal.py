"""A magnetic field without divergence on the faces of a cell's children, and of a parent from its children.

Along each of the mesh's axes a cell holds the mean of its two faces and their slope. Both cells at a face therefore
hold it, and agree to round-off since each change comes from the edges that they share.
"""

from collections.abc import Sequence
from typing import Any

import taichi as ti

from amr.device import Segment, Traced, evaluated
from solvers.limiters import monotonised_central
from solvers.types import Real, State


def mean(values: Sequence[Any]) -> Any:
    return evaluated(sum(values[1:], values[0]) * (1 / len(values)))


def side_of(child: int, axis: int) -> int:
    return 2 * (child >> axis & 1) - 1


@ti.func
def on_face(pair: State, side: Real) -> Real:
    """From a cell's field and its slope."""
    return pair[0] + side * pair[1]


def restricted(pairs: Sequence[State], axis: int) -> State:
    """A parent's field and slope along an axis, from its children's."""
    lower, upper = (
        mean([on_face(pair, side) for child, pair in enumerate(pairs) if side_of(child, axis) == side])
        for side in (-1, 1)
    )
    return ti.Vector([0.5 * (upper + lower), 0.5 * (upper - lower)])


class Children(Traced):
    """Lists have a value for each child, and `around` has one for each of the parent's neighbours."""

    def __init__(self, aspect: Segment) -> None:
        self.aspect, self.axes, self.family = aspect, range(aspect.length), range(1 << aspect.length)

    def offsets(self, centre: Real, around: Sequence[Real], but: int | None = None) -> list[Real]:
        """From a limited slope along each axis but one."""
        rises = {
            axis: evaluated(0.5 * monotonised_central(centre - around[2 * axis], around[2 * axis + 1] - centre))
            for axis in self.axes
            if axis != but
        }
        return [evaluated(sum((side_of(n, axis) * rises[axis] for axis in rises), centre)) for n in self.family]

    def inner_faces(self, outer: Sequence[Sequence[Real]]) -> list[list[Real]]:
        """By axis, from each child's face on the parent's surface (Toth and Roe 2002).

        Each starts midway between the two that it parts. That leaves the children some divergence, which is passed
        between them through the inner faces, with the least change.
        """
        halves = [
            [evaluated(0.5 * (faces[n | 1 << axis] - faces[n & ~(1 << axis)])) for n in self.family]
            for axis, faces in enumerate(outer)
        ]
        left = [evaluated(sum(self.aspect[axis] * halves[axis][n] for axis in self.axes)) for n in self.family]
        inner = []
        for axis, faces in enumerate(outer):
            uneven = [evaluated(0.5 * (left[n | 1 << axis] - left[n & ~(1 << axis)])) for n in self.family]
            usual, share = mean([uneven[n] for n in self.family if not n >> axis & 1]), 0.5 / self.aspect[axis]
            middles = [0.5 * (faces[n | 1 << axis] + faces[n & ~(1 << axis)]) for n in self.family]
            inner.append([evaluated(middles[n] + share * (uneven[n] + usual)) for n in self.family])
        return inner
