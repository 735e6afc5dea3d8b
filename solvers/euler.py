"""The Euler equations of an ideal gas."""

from collections.abc import Sequence

import taichi as ti

from solvers.hll import flux_hll, outer_speeds
from solvers.hllc import flux_hllc
from solvers.tracers import TracerRules
from solvers.types import Bool, Pair, Real, State, Static

STRONG_SHOCK = 2.0  # the pressure ratio across a cell above which faces along the shock use HLL
CLOSING = 1e-4  # about the squared Mach number at which flow counts as converging, so that rounding cannot decide


class Euler(TracerRules):
    """q is density, momentum and total energy per volume; w is density, velocity and pressure. Tracers follow."""

    positive_fields = ("density", "pressure")
    refine_fields = ("density", "pressure")
    riemann_solvers = ("hllc", "hll")
    parameters = ("gamma", "heat_capacity")
    speeds_see_all = True
    gamma: float
    heat_capacity: float

    def __init__(
        self,
        dimensions: int,
        riemann: str | None = None,
        coefficients: Sequence[str] = (),
        gamma: float = 1.4,
        tracers: Sequence[str] = (),
    ) -> None:
        axes, self.tracers = "xyz"[:dimensions], tuple(tracers)
        velocity = [f"velocity_{axis}" for axis in axes]
        self.fields = ("density", *(f"momentum_{axis}" for axis in axes), "energy", *tracers)
        self.primitive_fields = ("density", *velocity, "pressure", *tracers)
        self.resting_fields = (*velocity, *tracers)
        self.coefficient_names = tuple(f"gravity_{axis}" for axis in axes)
        self.autonomous = not coefficients
        self.last = dimensions + 1  # where pressure and energy stand
        super().__init__(dimensions, riemann, coefficients, gamma=gamma, heat_capacity=1 / (gamma - 1))
        vars(self).update(dict.fromkeys(self.measured, 0.0))

    @property
    def has_source(self) -> bool:
        return bool(self.coefficients)

    @ti.func
    def speed_squared(self, w: State) -> Real:
        total = w[1] * w[1]
        for axis in ti.static(range(1, self.dimensions)):
            total += w[1 + axis] * w[1 + axis]
        return total

    @ti.func
    def energy(self, w: State) -> Real:
        return w[self.last] * self.heat_capacity + 0.5 * w[0] * self.speed_squared(w)

    @ti.func
    def sound_speed(self, w: State) -> Real:
        stiffness = self.gamma * w[self.last]
        return stiffness * self.inverse_root(stiffness * w[0])  # cheaper on CUDA than a division and a root

    @ti.func
    def primitive(self, q: State) -> State:
        w = q * self.reciprocal(q[0])
        w[0] = q[0]
        w[self.last] = (self.gamma - 1) * (q[self.last] - 0.5 * q[0] * self.speed_squared(w))
        return w

    @ti.func
    def conserved(self, w: State) -> State:
        q = w * w[0]
        q[0] = w[0]
        q[self.last] = self.energy(w)
        return q

    @ti.func
    def flux(self, w: State, axis: Static) -> State:
        flux = self.conserved(w) * w[1 + axis]
        flux[1 + axis] += w[self.last]
        flux[self.last] += w[self.last] * w[1 + axis]
        return flux

    @ti.func
    def wave_speeds(self, w: State, axis: Static) -> Pair:
        sound = self.sound_speed(w)
        return w[1 + axis] - sound, w[1 + axis] + sound

    @ti.func
    def source(self, w: State) -> State:
        source = 0.0 * w
        for axis in ti.static(range(self.dimensions)):
            source[1 + axis] = w[0] * self.coefficient(self.coefficient_names[axis])
            source[self.last] += source[1 + axis] * w[1 + axis]
        return source

    @ti.func
    def driven(self, w: State, dt: Real) -> State:
        for axis in ti.static(range(self.dimensions)):
            w[1 + axis] += dt * self.coefficient(self.coefficient_names[axis])
        return w

    @ti.func
    def half_step(self, w: State, change: State) -> State:
        return w - change

    @ti.func
    def change(self, w: State, slope: State, axis: Static) -> State:
        change = w[1 + axis] * slope
        change[0] += w[0] * slope[1 + axis]
        change[1 + axis] += slope[self.last] * self.reciprocal(w[0])
        change[self.last] += self.gamma * w[self.last] * slope[1 + axis]
        return change

    @ti.func
    def strong_shock(self, before: State, after: State, axis: Static) -> Bool:
        """A large pressure jump in converging flow. HLLC along such a shock grows stripes (Quirk 1994)."""
        p_before, p_after = before[self.last], after[self.last]
        found = False
        if (p_before > STRONG_SHOCK * p_after) | (p_after > STRONG_SHOCK * p_before):
            closing = before[1 + axis] - after[1 + axis]
            found = closing * abs(closing) * (before[0] + after[0]) > CLOSING * (p_before + p_after)
        return found

    @ti.func
    def face_flux(self, left: State, right: State, careful: Bool, axis: Static) -> State:
        speeds = outer_speeds(self, left, right, axis)
        flux = left
        if careful | ti.static(self.riemann == "hll"):
            flux = flux_hll(self, left, right, speeds, axis)
            for field in ti.static(range(self.last + 1, left.n)):  # tracers ride on the mass (Larrouturou 1991)
                flux[field] = flux[0] * ti.select(flux[0] > 0, left[field], right[field])
        else:
            flux = flux_hllc(self, left, right, speeds, axis)
        return flux

    @ti.func
    def reflect(self, q: State, axis: Static) -> State:
        image = q
        image[1 + axis] = -q[1 + axis]
        return image

    @ti.func
    def magnitude(self, w: State) -> State:
        size = abs(w)
        for axis in ti.static(range(self.dimensions)):
            size[1 + axis] += self.sound_speed(w)
        for field, lowest, highest in ti.static(self.bounded):
            size[field] = ti.select(highest > lowest, ti.min(highest - lowest, 1 + abs(w[field])), 1.0)
        return size
