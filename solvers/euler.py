"""The Euler equations of an ideal gas."""

from collections.abc import Sequence
from typing import Any

import taichi as ti

from solvers.arithmetic import inverse_root, reciprocal
from solvers.equations import Equations
from solvers.gas_parts import CLOSING, STATE_METHODS, STRONG_SHOCK, GasBoundaries, GasPredictor, GasSources, GasTransfer
from solvers.gravity import GRAVITY
from solvers.hll import flux_hll, outer_speeds
from solvers.hllc import flux_hllc
from solvers.subclassing import declared, joined, replaces, set_names
from solvers.system import MAGNETIC, System, after_velocity, is_magnetic
from solvers.tracers import TracerBounds, TracerScales
from solvers.types import Bool, Pair, Real, State, Static

__all__ = ["CLOSING", "STRONG_SHOCK", "Euler", "is_ideal_gas"]

SWIRL, ANGULAR_MOMENTUM = ("velocity_phi", "momentum_phi"), "angular_momentum"

pressure = energy = after_velocity  # their places in w and in q


def swirl(gas: "Euler") -> int:
    return int(System(gas).domain.swirl)


@ti.func
def evolved(gas: Static, q: State) -> State:
    """A stored state without the equilibrium or the potential that follows it."""
    if ti.static(System(gas).terms.follow_fields):
        return q[: ti.static(len(gas.fields))]
    else:
        return q


def name_fields(gas: "Euler", dimensions: int, conserved: tuple[str, ...], primitive: tuple[str, ...]) -> None:
    """With those that follow the velocity."""
    gas.dimensions = dimensions
    axes, field = "xyz"[: after_velocity(gas) - 1], MAGNETIC * is_magnetic(gas)
    velocity = [f"velocity_{axis}" for axis in axes]
    set_names(
        gas,
        fields=("density", *(f"momentum_{axis}" for axis in axes), *conserved, *field, *gas.tracers),
        primitive_fields=("density", *velocity, *primitive, *field, *gas.tracers),
        resting_fields=(*velocity, *gas.tracers),
        coefficient_names=GRAVITY[:dimensions],
    )


def add_swirl(gas: "Euler") -> int:
    """Give a gas a velocity about the axis, just before its tracers, and return its place."""
    place = len(gas.fields) - len(gas.tracers)
    gas.fields = (*gas.fields[:place], SWIRL[1], *gas.tracers)
    gas.primitive_fields = gas.shown_fields = (*gas.primitive_fields[:place], SWIRL[0], *gas.tracers)
    gas.resting_fields = (*gas.resting_fields, SWIRL[0])
    vars(System(gas).values).update(System(gas).scales.defaults())
    return place


class Euler(
    Equations,
    predictor=GasPredictor,
    sources=GasSources,
    bounds=TracerBounds,
    transfer=GasTransfer,
    boundaries=GasBoundaries,
    scales=TracerScales,
):
    """q is density, momentum and total energy per volume; w is density, velocity and pressure. Tracers follow."""

    positive_fields: tuple[str, ...] = ("density", "pressure")
    refine_fields: tuple[str, ...] = ("density", "pressure")
    riemann_solvers = ("hllc", "hll")
    parameters: tuple[str, ...] = ("gamma", "heat_capacity")
    speeds_see_all = True
    gamma: float = 1.4
    heat_capacity: float
    tracers: tuple[str, ...] = ()

    def __init__(
        self,
        dimensions: int,
        riemann: str | None = None,
        coefficients: Sequence[str] = (),
        gamma: float | None = None,
        tracers: Sequence[str] | None = None,
        **settings: Any,
    ) -> None:
        """`gamma` and `tracers` are by default the class's."""
        gamma, self.tracers = self.gamma if gamma is None else gamma, joined(self.tracers, tuple(tracers or ()))
        name_fields(self, dimensions, ("energy",), ("pressure",))
        self.autonomous = not coefficients and declared(self, "autonomous", True)
        self.speeds_see_all = self.speeds_see_all and not replaces(self, "source", "wave_speeds", "sound_speed")
        if replaces(self, "flux") and not replaces(self, "face_flux"):
            vars(self)["riemann_solvers"] = ("hll",)  # HLLC has the built-in flux written into it
        super().__init__(dimensions, riemann, coefficients, gamma=gamma, heat_capacity=1 / (gamma - 1), **settings)

    @ti.func
    def speed_squared(self, w: State) -> Real:
        total = w[1] * w[1]
        for axis in ti.static(range(1, self.dimensions)):
            total += w[1 + axis] * w[1 + axis]
        if ti.static(swirl(self)):
            total += w[swirl(self)] * w[swirl(self)]
        return total

    @ti.func
    def energy(self, w: State) -> Real:
        return w[pressure(self)] * self.heat_capacity + 0.5 * w[0] * self.speed_squared(w)

    @ti.func
    def sound_speed(self, w: State) -> Real:
        stiffness = self.gamma * w[pressure(self)]
        return stiffness * inverse_root(stiffness * w[0])  # cheaper on CUDA than a division and a root

    @ti.func
    def primitive(self, q: State) -> State:
        w = evolved(self, q) * reciprocal(q[0])
        w[0] = q[0]
        w[pressure(self)] = (self.gamma - 1) * (q[energy(self)] - 0.5 * q[0] * self.speed_squared(w))
        return w

    @ti.func
    def conserved(self, w: State) -> State:
        q = w * w[0]
        q[0] = w[0]
        q[energy(self)] = self.energy(w)
        return q

    @ti.func
    def flux(self, w: State, axis: Static) -> State:
        flux = self.conserved(w) * w[1 + axis]
        flux[1 + axis] += w[pressure(self)]
        flux[energy(self)] += w[pressure(self)] * w[1 + axis]
        return flux

    @ti.func
    def wave_speeds(self, w: State, axis: Static) -> Pair:
        sound = self.sound_speed(w)
        return w[1 + axis] - sound, w[1 + axis] + sound

    @ti.func
    def source(self, w: State) -> State:
        source = 0.0 * w
        for axis in ti.static(range(self.dimensions)):
            source[1 + axis] = w[0] * self.coefficient(GRAVITY[axis])
            source[energy(self)] += source[1 + axis] * w[1 + axis]
        return source

    @ti.func
    def face_flux(self, left: State, right: State, careful: Bool, axis: Static) -> State:
        speeds = outer_speeds(self, left, right, axis)
        flux = left
        if careful | ti.static(self.riemann == "hll"):
            flux = flux_hll(self, left, right, speeds, axis)
            # Tracers ride on the mass (Larrouturou 1991).
            for field in ti.static(range(max(energy(self), swirl(self)) + 1, left.n)):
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
        if ti.static(swirl(self)):
            size[swirl(self)] += self.sound_speed(w)
        for field, lowest, highest in ti.static(System(self).bounds.ranges):
            size[field] = ti.select(highest > lowest, ti.min(highest - lowest, 1 + abs(w[field])), 1.0)
            if ti.static(field in System(self).sources.stiff_fields):
                usual = System(self).scales.size_of(field)
                size[field] = ti.select(usual > 0, ti.max(usual, abs(w[field])), 1.0)
        return size


def is_ideal_gas(equations: Equations) -> bool:
    return isinstance(equations, Euler) and not replaces(equations, *STATE_METHODS)
