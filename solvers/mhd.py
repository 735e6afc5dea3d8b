"""Ideal magnetohydrodynamics, in units in which the magnetic pressure is B^2 / 2.

The velocity and the field have three components in any number of dimensions. Along the mesh's own axes, a cell's field
is the mean of that on its two faces, and a record holds the slope from the one to the other.
"""

from typing import Any

import taichi as ti

from solvers.arithmetic import inverse_root, reciprocal, tiny
from solvers.euler import Euler
from solvers.hll import flux_hll, outer_speeds
from solvers.hlld import flux_hlld
from solvers.isothermal import Isothermal
from solvers.magnetism import Magnetism
from solvers.mhd_parts import (
    MagneticBoundaries,
    MagneticBounds,
    MagneticPredictor,
    MagneticRecords,
    MagneticScales,
    MagneticSources,
)
from solvers.system import MAGNETIC, MAGNETISED, SLOPES, System
from solvers.types import Bool, Pair, Real, State, Static

POTENTIAL = ("vector_potential_x", "vector_potential_y", "vector_potential_z")
DIVERGENCE = "div_b"
FAINT = 0.1  # the share of the strongest first field against which errors are judged where there is none
COLD = 0.01  # and the share of the magnetic pressure, for errors in the gas's


def magnetism(mhd: "MHD") -> Magnetism:
    return Magnetism(System(mhd))


class MHD(
    Euler,
    predictor=MagneticPredictor,
    sources=MagneticSources,
    bounds=MagneticBounds,
    boundaries=MagneticBoundaries,
    records=MagneticRecords,
    scales=MagneticScales,
):
    """q is density, momentum, total energy and field; w is density, velocity, pressure and field. Tracers follow."""

    refine_fields: tuple[str, ...] = ("density", "pressure", *MAGNETIC)
    resting_fields = MAGNETIC
    riemann_solvers = ("hlld", "hll")

    def __init__(self, dimensions: int, *arguments: Any, **settings: Any) -> None:
        self.record_fields = SLOPES[:dimensions]
        super().__init__(dimensions, *arguments, **settings)

    @ti.func
    def speed_squared(self, w: State) -> Real:
        return w[1:4].norm_sqr()

    @ti.func
    def energy(self, w: State) -> Real:
        return Euler.energy(self, w) + magnetism(self).energy_of(w)

    @ti.func
    def primitive(self, q: State) -> State:
        """A pressure that is not positive reads as the least that is, which is not admissible but does no harm."""
        parts = magnetism(self)
        first = ti.static(parts.magnetic)
        w = q[: ti.static(len(self.fields))] * reciprocal(q[0])
        w[0], w[first : first + 3] = q[0], parts.field(q)
        if ti.static(not parts.isothermal):
            pressure = (self.gamma - 1) * (q[parts.energy] - 0.5 * q[0] * self.speed_squared(w) - parts.energy_of(q))
            w[parts.pressure] = ti.select(pressure < tiny(), tiny(), pressure)
        return w

    @ti.func
    def conserved(self, w: State) -> State:
        parts = magnetism(self)
        first = ti.static(parts.magnetic)
        q = w * w[0]
        q[0], q[first : first + 3] = w[0], parts.field(w)
        if ti.static(not parts.isothermal):
            q[parts.energy] = self.energy(w)
        return q

    @ti.func
    def admissible(self, w: State) -> Bool:
        return (w[0] > 0) & (w[magnetism(self).pressure] > tiny())

    @ti.func
    def flux(self, w: State, axis: Static) -> State:
        parts = magnetism(self)
        first = ti.static(parts.magnetic)
        velocity, field, pressure = w[1:4], parts.field(w), parts.total_pressure(w)
        flux = self.conserved(w) * velocity[axis]
        flux[1:4] -= field[axis] * field
        flux[1 + axis] += pressure
        flux[first : first + 3] -= field[axis] * velocity
        flux[first + axis] = 0.0
        if ti.static(not parts.isothermal):
            flux[parts.energy] += pressure * velocity[axis] - field[axis] * velocity.dot(field)
        return flux

    @ti.func
    def wave_speeds(self, w: State, axis: Static) -> Pair:
        """The fast waves: 2 rho c^2 = K + B^2 + sqrt((K - B^2)^2 + 4 K B_across^2), where K is rho times sound's."""
        parts = magnetism(self)
        field, stiffness = parts.field(w), parts.stiffness(w)
        across = field[(axis + 1) % 3] ** 2 + field[(axis + 2) % 3] ** 2
        square = across + field[axis] ** 2
        split = (stiffness - square) ** 2 + 4 * stiffness * across
        fast = 0.5 * (stiffness + square + split * inverse_root(split + tiny()))
        fast *= inverse_root(fast * w[0])
        return w[1 + axis] - fast, w[1 + axis] + fast

    @ti.func
    def face_flux(self, left: State, right: State, careful: Bool, axis: Static) -> State:
        """Both states must have the same field across the face."""
        speeds, flux = outer_speeds(self, left, right, axis), left
        if careful | ti.static(self.riemann == "hll"):
            flux = flux_hll(self, left, right, speeds, axis)
            for field in ti.static(range(magnetism(self).first_tracer, left.n)):
                flux[field] = flux[0] * ti.select(flux[0] > 0, left[field], right[field])
        else:
            flux = flux_hlld(magnetism(self), left, right, speeds, axis)
        return flux

    @ti.func
    def magnitude(self, w: State) -> State:
        """A field is judged against itself, however weak beside the gas, and a cold gas against the field."""
        parts, size = magnetism(self), Euler.magnitude(self, w)
        first = ti.static(parts.magnetic)
        strength = parts.field(w).norm()
        size[1:4] = abs(w[1:4]) + ti.sqrt((parts.stiffness(w) + strength**2) / w[0])
        size[first : first + 3] = ti.Vector([strength + FAINT * parts.usual_field()] * 3)
        if ti.static(not parts.isothermal):
            size[parts.pressure] += COLD * parts.energy_of(w)
        return size


class IsothermalMHD(MHD, Isothermal):
    """The same without the energy and the pressure."""

    refine_fields = ("density", *MAGNETIC)


setattr(MHD, MAGNETISED, True)
