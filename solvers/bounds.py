"""Keeping states within bounds. The unsplit scheme alone overshoots a carried quantity by about 2% in oblique flow."""

from typing import Any

import taichi as ti

from solvers.subclassing import replaces
from solvers.system import Part
from solvers.types import Bool, Pair, Point, Real, Slopes, State, Static


class Bounds(Part):
    @property
    def passive(self) -> int:
        """The tracers at the end of a state that nothing else feels, and that `with_tracers` can leave out."""
        return 0

    @property
    def limits(self) -> bool:
        """Whether `limit_to_bounds` does anything."""
        return type(self).limit_to_bounds is not Bounds.limit_to_bounds

    @property
    def has_floor(self) -> bool:
        return replaces(self, "floor")

    @property
    def floored_field(self) -> int:
        """The place of the field whose gain from `floor` is booked."""
        return 0

    def floor_unit(self) -> Any:
        """A usual value of that field, if it may be far from 1."""
        return 1.0

    def can_floor(self, w: State) -> Bool:
        """Whether a cell that its repair has not cured is left to `floor`, and not retried with a shorter step."""
        return False

    def defies_repairs(self, w: State) -> Bool:
        """Whether it is left so after the first pass of repairs, even if that has only just spoilt it."""
        return False

    @ti.func
    def limit_to_bounds(self, w: State, half: State, slopes: Slopes, dt_over_dx: Static) -> Pair:
        """Shrink the prediction, `half` and its slopes, where a field has bounds to keep."""
        return half, slopes

    @ti.func
    def limit_parabolas(self, w: State, half: State, slopes: Slopes, bulges: Slopes, dt_over_dx: Static) -> Pair:
        """The same for faces that hold half + bulge -+ slope. The line through each face's value is judged in turn."""
        for side in ti.static((-1, 1)):
            line = slopes + side * bulges
            half, kept = self.limit_to_bounds(w, half, line, dt_over_dx)
            shares = ti.select(kept == line, 1.0, kept / line)
            slopes, bulges = shares * slopes, shares * bulges
        return half, slopes, bulges

    @ti.func
    def overshoots(self, q: State, old: State) -> Bool:
        """Whether an admissible state has left bounds that a repair should restore if it can."""
        return False

    @ti.func
    def redistribute(self, q: State, coarse: State, fine: State, is_coarse: Static) -> State:
        """Cure a coarse cell that refluxing has spoilt, from the finer cells beside it, whose mean is `fine`.

        This gives the new value of `q`, which is the coarse cell or one of those, and must conserve their sum.
        """
        mean = 0.5 * (coarse + fine)
        return ti.select(self.system.admissible(self.system.primitive(mean)), mean, q)

    @ti.func
    def floor(self, q: State) -> State:
        """The last resort for a cell that redistribution did not cure. What it adds to `floored_field` is booked."""
        return q


@ti.func
def share(room: Real, wanted: Real) -> Real:
    return ti.select(wanted > ti.max(room, 0.0), ti.max(room, 0.0) / wanted, 1.0)


@ti.func
def safe_share(room: Pair, drift: Real, slopes: Point, out_below: Point, out_above: Point) -> Real:
    """For straight lines, which have one drift along every axis."""
    return safe_share_of_parabolas(room, ti.Vector([drift] * slopes.n), slopes, out_below, out_above)


@ti.func
def safe_share_of_parabolas(room: Pair, drifts: Point, slopes: Point, out_below: Point, out_above: Point) -> Real:
    """The share of a cell's predicted face values that keeps both what leaves and what stays within bounds.

    `room` is the cell's distance from its lower and upper bound. A face's value lies its axis's drift plus or minus a
    slope from the cell's, and at most the share `out_below` or `out_above` of the cell leaves through that face. The
    new value is then a convex mean of values within bounds, as in Zhang and Shu (2010).
    """
    most, least, excess, deficit, stays = 0.0, 0.0, 0.0, 0.0, 1.0
    for axis in ti.static(range(slopes.n)):
        for side in ti.static((-1, 1)):
            leaves = out_above[axis] if ti.static(side > 0) else out_below[axis]
            offset = ti.select(leaves > 0, drifts[axis] + side * slopes[axis], 0.0)
            most, least = ti.max(most, offset), ti.min(least, offset)
            excess += leaves * ti.max(offset, 0.0)
            deficit -= leaves * ti.min(offset, 0.0)
            stays -= leaves
    stays = ti.max(stays, 0.0)
    leaving = ti.min(share(room[1], most), share(room[0], -least))
    return ti.min(leaving, share(stays * room[0], excess), share(stays * room[1], deficit))


@ti.func
def clipped(room: Pair, drift: Real, slopes: Point, bulges: Point) -> Pair:
    """Parabolas with every face within bounds: a trickle can leave by one that was expected to let in."""
    least, most = -ti.max(room[0], 0.0), ti.max(room[1], 0.0)
    lower, upper = drift + bulges - slopes, drift + bulges + slopes
    below, above = ti.math.clamp(lower, least, most) - lower, ti.math.clamp(upper, least, most) - upper
    return slopes + 0.5 * (above - below), bulges + 0.5 * (above + below)
