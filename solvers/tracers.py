"""The Euler equations' passive tracers. Each is a mass fraction Y, conserved as density times Y."""

import copy
from collections.abc import Mapping, Sequence
from itertools import chain
from typing import Any

import numpy as np
import taichi as ti

from solvers.arithmetic import epsilon, reciprocal
from solvers.bounds import Bounds, clipped, safe_share_of_parabolas
from solvers.gravity import GasPart
from solvers.scales import Ranges, Scales
from solvers.subclassing import built_in, replaces
from solvers.system import System
from solvers.types import NOTHING, Bool, Pair, Real, Slopes, State, Static

ROUNDING = 16  # an overshoot in one step of fewer rounding errors than this is not repaired
STRAYED = 1e-6  # a tracer further out of its range than this share of it has been put there by a source
UNBOUNDED = 1e20


class TracerScales(Scales):
    """Each tracer's range in the initial state and on the boundaries."""

    @property
    def has_sizes(self) -> bool:
        return bool(self.system.sources.is_stiff)

    @property
    def measured(self) -> tuple[str, ...]:
        return (*self.ends(), *(self.sizes if self.has_sizes else ()))

    def ends(self) -> list[str]:
        return [f"{end}_{n}" for n in range(len(self.system.tracers)) for end in ("lowest", "highest")]

    def defaults(self) -> dict[str, float]:
        return super().defaults() | dict.fromkeys(self.ends(), 0.0)

    def calibrate(self, state: Mapping[str, np.ndarray], boundaries: Ranges) -> None:
        """One that reacts may take any value of a mass fraction."""
        reacting = [self.system.fields[field] for field in self.system.sources.stiff_fields]
        if reacting or self.has_sizes:
            super().calibrate(state, boundaries)
        for n, tracer in enumerate(self.system.tracers):
            given = *boundaries.get(tracer, ()), *(0, 1) * (tracer in reacting)
            ends = np.clip([state[tracer].min(), state[tracer].max(), *given], -1e30, 1e30)
            self.update(**{f"lowest_{n}": float(ends.min()), f"highest_{n}": float(ends.max())})


class TracerBounds(GasPart, Bounds):
    @property
    def ranges(self) -> list[tuple[int, Any, Any]]:
        """Each tracer's place in a state, and its bounds."""
        ends = [getattr(self.gas.scales, name) for name in self.gas.scales.ends()]
        return [(self.first_tracer + n, ends[2 * n], ends[2 * n + 1]) for n in range(len(self.gas.tracers))]

    @property
    def limits(self) -> bool:
        return bool(self.gas.tracers) or replaces(self, "limit_to_bounds")

    @property
    def may_stray(self) -> bool:
        """Whether a source can take a tracer out of its range."""
        return bool(self.gas.replaces("source") or self.gas.sources.is_stiff)

    @property
    def passive(self) -> int:
        """A user's class may let its tracers act on the gas, or on one another."""
        return len(self.gas.tracers) * (type(self.gas.equations) is built_in(self.gas.equations))

    def with_tracers(self, ranges: Sequence[tuple[Any, Any]]) -> System:
        """The same gas with fewer tracers, which have these bounds."""
        gas, spare = self.gas.varied(values=copy.copy(self.gas.values)), len(self.gas.tracers) - len(ranges)
        for names in ("tracers", "fields", "primitive_fields", "shown_fields"):
            setattr(gas.equations, names, getattr(gas, names)[:-spare])
        gas.scales.update(**dict(zip(gas.scales.ends(), chain(*ranges), strict=True)))
        return gas

    @ti.func
    def room_for(self, value: Real, lowest: Real, highest: Real) -> Pair:
        """How far a tracer may fall and rise. One that a source took out of its range has only its sign to keep."""
        room = ti.Vector([value - lowest, highest - value])
        if ti.static(self.may_stray):  # noqa: SIM102
            if (room.min() < -STRAYED * (highest - lowest)) | (lowest == highest):
                room = ti.Vector([ti.select(value < 0, UNBOUNDED, value), UNBOUNDED])
        return room

    @ti.func
    def limit_to_bounds(self, w: State, half: State, slopes: Slopes, dt_over_dx: Static) -> Pair:
        half, slopes, _ = self.shrink(w, half, slopes, ti.Matrix([[NOTHING] * w.n] * slopes.n), dt_over_dx, False)
        return half, slopes

    @ti.func
    def limit_parabolas(self, w: State, half: State, slopes: Slopes, bulges: Slopes, dt_over_dx: Static) -> Pair:
        if ti.static(replaces(self, "limit_to_bounds")):
            return Bounds.limit_parabolas(self, w, half, slopes, bulges, dt_over_dx)
        else:
            return self.shrink(w, half, slopes, bulges, dt_over_dx, True)

    @ti.func
    def shrink(self, w: State, half: State, slopes: Slopes, bulges: Slopes, dt_over_dx: Static, curved: Static) -> Pair:
        """The outflow is not known yet, so it is overestimated. The repair pass catches what that misses."""
        if ti.static(self.gas.tracers):
            varies, spans = False, abs(slopes) + abs(bulges) if ti.static(curved) else slopes
            for field in ti.static(range(self.first_tracer, w.n)):
                varies |= self.reach(w, half, spans, field) > 0
            if varies:
                below, above = self.outflow(w, half, spans, dt_over_dx)
                leaves = (below + above).sum()
                stays = 1 - leaves
                for field, lowest, highest in ti.static(self.ranges):
                    room, reach = self.room_for(w[field], lowest, highest), self.reach(w, half, spans, field)
                    # Far from its bounds a tracer keeps all of its prediction, and needs no closer look.
                    near = (stays <= 0) | (reach * ti.select(leaves > stays, leaves, stays) >= stays * room).any()
                    if (reach > 0) & near:
                        drifts = half[field] - w[field] + bulges[:, field]
                        kept = safe_share_of_parabolas(room, drifts, slopes[:, field], below, above)
                        half[field] = w[field] + kept * (half[field] - w[field])
                        slopes[:, field], bulges[:, field] = kept * slopes[:, field], kept * bulges[:, field]
                        if ti.static(curved):
                            slope, bulge = clipped(room, half[field] - w[field], slopes[:, field], bulges[:, field])
                            slopes[:, field], bulges[:, field] = slope, bulge
        return half, slopes, bulges

    @ti.func
    def reach(self, w: State, half: State, slopes: Slopes, field: Static) -> Real:
        """No face's value is further from the cell's than this."""
        return abs(half[field] - w[field]) + abs(slopes[:, field]).sum()

    @ti.func
    def outflow(self, w: State, half: State, slopes: Slopes, dt_over_dx: Static) -> Pair:
        """The most of a cell's mass that leaves through its lower and its upper faces, as shares."""
        below, above = ti.Vector([0.0] * self.dimensions), ti.Vector([0.0] * self.dimensions)
        sound, per_density = self.gas.sound_speed(w), reciprocal(w[0])
        per_impedance = per_density * reciprocal(sound)
        for axis in ti.static(range(self.dimensions)):
            pushed = self.as_pressure(abs(slopes[axis, self.pressure])) * per_impedance
            doubt = 0.05 * sound + 2 * (abs(slopes[axis, 1 + axis]) + pushed)
            weight = 0.5 * dt_over_dx[axis] * (half[0] + abs(slopes[axis, 0])) * per_density
            down, up = doubt - half[1 + axis], doubt + half[1 + axis]
            below[axis], above[axis] = weight * (down + abs(down)), weight * (up + abs(up))  # maxima with zero
        return below, above

    @ti.func
    def overshoots(self, q: State, old: State) -> Bool:
        out, doubtful = False, self.may_stray
        for field, lowest, highest in ti.static(self.ranges):
            slack = 0.25 * ROUNDING * epsilon() * (abs(lowest) + abs(highest))
            doubtful |= (q[field] < (lowest - slack) * q[0]) | (q[field] > (highest + slack) * q[0])
        if doubtful:
            for field, lowest, highest in ti.static(self.ranges):
                value, before = q[field] * reciprocal(q[0]), old[field] * reciprocal(old[0])
                shrinkage = ti.max(old[0] * reciprocal(q[0]), 1.0)
                slack = ROUNDING * epsilon() * ti.max(abs(lowest), abs(highest)) * shrinkage
                below, above = ti.min(lowest, before), ti.max(highest, before)
                if ti.static(self.may_stray):
                    room = ti.max(self.room_for(before, lowest, highest), 0.0)
                    below, above = before - room[0], before + room[1]
                out |= (value < below - slack) | (value > above + slack)
        return out

    @ti.func
    def redistribute(self, q: State, coarse: State, fine: State, is_coarse: Static) -> State:
        """If only a tracer is out of bounds, the gas is left as it is."""
        new = Bounds.redistribute(self, q, coarse, fine, is_coarse)
        if ti.static(self.gas.tracers):  # noqa: SIM102
            if self.gas.admissible(self.gas.primitive(coarse)):
                new = q
                for field in ti.static(range(self.first_tracer, len(self.gas.fields))):
                    new[field] = q[0] * ((coarse[field] + fine[field]) / (coarse[0] + fine[0]))
        for record in ti.static(range(len(self.gas.fields), q.n) if self.gas.terms.follow_fields else ()):
            new[record] = q[record]
        return new
