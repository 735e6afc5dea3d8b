"""A quantity carried by a given velocity, in conservation form: dq/dt + div(q u) = 0."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import taichi as ti

from solvers.arithmetic import epsilon
from solvers.bounds import Bounds, safe_share_of_parabolas, share
from solvers.equations import Equations
from solvers.levels import Transfer
from solvers.scales import Ranges, Scales
from solvers.subclassing import replaces, set_names
from solvers.system import System
from solvers.tracers import ROUNDING
from solvers.types import Bool, Pair, Point, Real, Slopes, State, Static


class AdvectionScales(Scales):
    measured = ("lowest", "highest")

    def defaults(self) -> dict[str, float]:
        return super().defaults() | {"lowest": 0.0, "highest": 0.0}

    def calibrate(self, state: Mapping[str, np.ndarray], boundaries: Ranges) -> None:
        ends = [state["value"].min(), state["value"].max(), *filter(np.isfinite, boundaries.get("value", ()))]
        self.update(lowest=float(min(ends)), highest=float(max(ends)))


class AdvectionBounds(Bounds):
    @property
    def knows_range(self) -> bool:
        return not (self.system.replaces("source", "flux") or self.system.sources.is_stiff)

    @ti.func
    def limit_to_bounds(self, w: State, half: State, slopes: Slopes, dt_over_dx: Static) -> Pair:
        if ti.static(not self.knows_range):
            return half, slopes
        else:
            kept = self.kept_share(w, ti.Vector([half[0] - w[0]] * slopes.n), slopes, dt_over_dx)
            return w + kept * (half - w), kept * slopes

    @ti.func
    def limit_parabolas(self, w: State, half: State, slopes: Slopes, bulges: Slopes, dt_over_dx: Static) -> Pair:
        if ti.static(replaces(self, "limit_to_bounds") or not self.knows_range):
            return Bounds.limit_parabolas(self, w, half, slopes, bulges, dt_over_dx)
        else:
            kept = self.kept_share(w, half[0] - w[0] + bulges[:, 0], slopes, dt_over_dx)
            return w + kept * (half - w), kept * slopes, kept * bulges

    @ti.func
    def overshoots(self, q: State, old: State) -> Bool:
        """The prediction's bounds are those of whole cells in a box. In others, a repair keeps the sign."""
        out, scales = False, self.system.scales
        if ti.static(self.knows_range and (self.system.domain.solid or self.system.domain.curvature)):
            slack = ROUNDING * epsilon() * (scales.highest - scales.lowest)
            out = (scales.lowest >= 0) & (q[0] < ti.min(old[0], 0.0) - slack)
            out |= (scales.highest <= 0) & (q[0] > ti.max(old[0], 0.0) + slack)
        return out

    @ti.func
    def kept_share(self, w: State, drifts: Point, slopes: Slopes, dt_over_dx: Static) -> Real:
        """Flow without divergence keeps the initial range. Any other keeps only the sign."""
        below, above = ti.Vector([0.0] * self.dimensions), ti.Vector([0.0] * self.dimensions)
        for axis in ti.static(range(self.dimensions)):
            below[axis] = dt_over_dx[axis] * self.system.on_face(axis, -1).velocity(axis)
            above[axis] = dt_over_dx[axis] * self.system.on_face(axis, 1).velocity(axis)
        lowest, highest = self.system.scales.lowest, self.system.scales.highest
        room = ti.Vector([w[0] - lowest, highest - w[0]])
        squeezed = abs((above - below).sum()) > 0.05 * abs(above - below).sum()
        if squeezed | (room.min() < -0.01 * (highest - lowest)):
            room = ti.Vector([ti.select(lowest < 0, 1e30, w[0]), ti.select(highest > 0, 1e30, -w[0])])
        return safe_share_of_parabolas(room, drifts, slopes[:, 0], ti.max(-below, 0.0), ti.max(above, 0.0))


class AdvectionTransfer(Transfer):
    @ti.func
    def limited_slopes(self, centre: State, around: Static) -> Slopes:
        """In 3D, three limited slopes can add up to more than any neighbour's value."""
        slopes, others = Transfer.limited_slopes(self, centre, around), ti.Vector([q[0] for q in ti.static(around)])
        return slopes * share(ti.min(centre[0] - others.min(), others.max() - centre[0]), abs(slopes).sum())

    @ti.func
    def limit_curved(self, centre: State, slopes: Slopes) -> Slopes:
        """A value that has left the initial range has only its sign to keep."""
        room = ti.min(centre[0] - self.system.scales.lowest, self.system.scales.highest - centre[0])
        return self.limit_children(centre, slopes * share(ti.select(room < 0, abs(centre[0]), room), abs(slopes).sum()))


class Advection(Equations, bounds=AdvectionBounds, transfer=AdvectionTransfer, scales=AdvectionScales):
    fields = ("value",)
    riemann_solvers = ("upwind",)

    def __init__(
        self, dimensions: int, riemann: str | None = None, coefficients: Sequence[str] = (), **settings: Any
    ) -> None:
        set_names(self, coefficient_names=tuple(f"velocity_{axis}" for axis in "xyz"[:dimensions]))
        super().__init__(dimensions, riemann, coefficients, **settings)

    @ti.func
    def velocity(self, axis: Static) -> Real:
        return self.coefficient(self.coefficient_names[axis])

    @ti.func
    def flux(self, w: State, axis: Static) -> State:
        return self.velocity(axis) * w

    @ti.func
    def wave_speeds(self, w: State, axis: Static) -> Pair:
        velocity = self.velocity(axis)
        return velocity, velocity

    @ti.func
    def face_flux(self, left: State, right: State, careful: Bool, axis: Static) -> State:
        if ti.static(replaces(self, "flux")):
            return Equations.face_flux(self, left, right, careful, axis)
        else:
            velocity = self.velocity(axis)
            return velocity * ti.select(velocity > 0, left, right)

    @ti.func
    def magnitude(self, w: State) -> State:
        scales = System(self).scales
        return ti.select(scales.highest > scales.lowest, scales.highest - scales.lowest, abs(w))
