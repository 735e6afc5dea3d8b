"""The Euler equations of an ideal gas."""

import taichi as ti

from solvers.equations import Equations
from solvers.hll import flux_hll, outer_speeds
from solvers.hllc import flux_hllc
from solvers.types import Bool, Pair, Real, State, Static

STRONG_SHOCK = 2.0  # the pressure ratio across a cell above which faces along the shock use HLL


class Euler(Equations):
    """q is density, momentum and total energy per volume; w is density, velocity and pressure."""

    positive_fields = ("density", "pressure")
    refine_fields = ("density", "pressure")
    riemann_solvers = ("hllc", "hll")
    parameters = ("gamma", "heat_capacity")

    def __init__(self, dimensions: int, riemann: str | None = None, gamma: float = 1.4) -> None:
        super().__init__(dimensions, riemann)
        axes = "xyz"[:dimensions]
        self.resting_fields = tuple(f"velocity_{axis}" for axis in axes)
        self.primitive_fields = ("density", *self.resting_fields, "pressure")
        self.conserved_fields = ("density", *(f"momentum_{axis}" for axis in axes), "energy")
        self.last = dimensions + 1  # where pressure and energy stand
        self.gamma = gamma
        self.heat_capacity = 1 / (gamma - 1)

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
        return stiffness * ti.rsqrt(stiffness * w[0])  # cheaper on CUDA than a division and a root

    @ti.func
    def primitive(self, q: State) -> State:
        w = q * (1 / q[0])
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
    def change(self, w: State, slope: State, axis: Static) -> State:
        change = w[1 + axis] * slope
        change[0] += w[0] * slope[1 + axis]
        change[1 + axis] += slope[self.last] * (1 / w[0])
        change[self.last] += self.gamma * w[self.last] * slope[1 + axis]
        return change

    @ti.func
    def strong_shock(self, before: State, after: State, axis: Static) -> Bool:
        """A large pressure jump in converging flow. HLLC along such a shock grows stripes (Quirk 1994)."""
        p_before, p_after = before[self.last], after[self.last]
        jump = (p_before > STRONG_SHOCK * p_after) | (p_after > STRONG_SHOCK * p_before)
        return jump & (before[1 + axis] > after[1 + axis])

    @ti.func
    def face_flux(self, left: State, right: State, careful: Bool, axis: Static) -> State:
        speeds = outer_speeds(self, left, right, axis)
        flux = left
        if careful | ti.static(self.riemann == "hll"):
            flux = flux_hll(self, left, right, speeds, axis)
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
        return size
