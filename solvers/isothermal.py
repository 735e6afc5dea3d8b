"""The Euler equations of a gas whose temperature is fixed, so that its pressure is c^2 times its density."""

from collections.abc import Sequence

import taichi as ti

from solvers.arithmetic import reciprocal
from solvers.equations import Equations
from solvers.euler import Euler, evolved, name_fields
from solvers.gravity import GRAVITY
from solvers.hll import flux_hll, outer_speeds
from solvers.types import Bool, Real, State, Static


class Isothermal(Euler):
    """q is density and momentum; w is density and velocity. Tracers follow."""

    positive_fields: tuple[str, ...] = ("density",)
    refine_fields: tuple[str, ...] = ("density",)
    parameters = ("speed_of_sound",)
    speeds_see_all = False
    speed_of_sound, gamma = 1.0, 1.0

    def __init__(
        self,
        dimensions: int,
        riemann: str | None = None,
        coefficients: Sequence[str] = (),
        tracers: Sequence[str] = (),
        **settings: float,
    ) -> None:
        self.tracers, self.autonomous = tuple(tracers), not coefficients
        name_fields(self, dimensions, (), ())
        Equations.__init__(self, dimensions, riemann, coefficients, **settings)

    @ti.func
    def sound_speed(self, w: State) -> Real:
        return self.speed_of_sound

    @ti.func
    def primitive(self, q: State) -> State:
        w = evolved(self, q) * reciprocal(q[0])
        w[0] = q[0]
        return w

    @ti.func
    def conserved(self, w: State) -> State:
        q = w * w[0]
        q[0] = w[0]
        return q

    @ti.func
    def flux(self, w: State, axis: Static) -> State:
        flux = self.conserved(w) * w[1 + axis]
        flux[1 + axis] += self.speed_of_sound * self.speed_of_sound * w[0]
        return flux

    @ti.func
    def source(self, w: State) -> State:
        source = 0.0 * w
        for axis in ti.static(range(self.dimensions)):
            source[1 + axis] = w[0] * self.coefficient(GRAVITY[axis])
        return source

    @ti.func
    def face_flux(self, left: State, right: State, careful: Bool, axis: Static) -> State:
        """HLL. Tracers ride on the mass, and so does the flow along the face, which restores the shear wave."""
        flux = flux_hll(self, left, right, outer_speeds(self, left, right, axis), axis)
        carried = flux[0] * ti.select(flux[0] > 0, left, right)
        for field in ti.static(range(1, left.n)):
            if ti.static(field > self.dimensions):
                flux[field] = carried[field]
            elif ti.static(field != 1 + axis and self.riemann != "hll"):
                flux[field] = ti.select(careful, flux[field], carried[field])
        return flux
