"""Viscosity, conduction and the diffusion of tracers, as fluxes through the faces of a cell.

    stress = viscosity (grad u + its transpose - 2/3 div u)
    heat flux = -conductivity grad T
    a tracer's flux = -density diffusivity grad Y

They act on a vector `v`, which is `w` with p / rho in the pressure's place. The conductivity is given for that.
"""

from typing import Any

import taichi as ti

from solvers.arithmetic import element, reciprocal
from solvers.gravity import GasPart
from solvers.magnetism import Magnetism
from solvers.types import NOTHING, Pair, Point, Real, Slopes, State, Static


class Diffusion(GasPart):
    def __init__(self, gas: Any) -> None:
        super().__init__(gas)
        terms = gas.terms.diffusion
        self.viscous, self.conducts = "viscosity" in terms, "conductivity" in terms
        self.resists = "resistivity" in terms
        self.mixes = "diffusivity" in terms and bool(gas.tracers)

    @ti.func
    def variables(self, w: State) -> State:
        if ti.static(not self.isothermal):
            w[self.pressure] *= reciprocal(w[0])
        return w

    def state_of(self, density: Real, v: State) -> dict[str, Real]:
        """What the coefficients may depend on."""
        return {"w 0": density, "p / rho": self.as_pressure(1.0) if self.isothermal else element(v, self.pressure)}

    @ti.func
    def viscosity(self, v: State) -> Real:
        return self.gas.site.coefficient("viscosity", self.state_of(v[0], v))

    @ti.func
    def resistivity(self, v: State) -> Real:
        return self.gas.site.coefficient("resistivity", self.state_of(v[0], v))

    @ti.func
    def flux(self, below: State, above: State, across: Slopes, aspect: Point, bend: Real, axis: Static) -> Pair:
        """The flux through a face times the spacing along x, and the largest of the coefficients that diffuse.

        `across` has the velocity's differences along the face, by axis and then by component. `aspect` is the spacing
        along x over that along each axis, and `bend` over the radius. The face has the harmonic mean of the densities,
        so that a light cell beside a dense one is not drained in an instant.
        """
        axes = ti.static(self.dimensions)
        v = 0.5 * (below + above)
        density, rise = below[0] * above[0] * reciprocal(v[0]), aspect[axis] * (above - below)
        state, flux, largest = self.state_of(density, v), ti.Vector([NOTHING] * v.n), 0.0
        if ti.static(self.viscous):
            viscosity, stretch = self.gas.site.coefficient("viscosity", state), 2 * rise[1 + axis]
            for other in ti.static(range(axes)):
                if ti.static(other != axis):
                    flux[1 + other] = -viscosity * (rise[1 + other] + aspect[other] * across[other, axis])
                    stretch -= aspect[other] * across[other, other]
            for other in ti.static(range(axes, self.components)):
                flux[1 + other] = -viscosity * rise[1 + other]
            if ti.static(self.gas.domain.curvature):
                stretch -= self.gas.domain.curvature * bend * v[1]
            flux[1 + axis], largest = -2 / 3 * viscosity * stretch, 4 / 3 * usable(viscosity)
            if ti.static(not self.isothermal):
                flux[self.energy] = flux[1 : self.energy].dot(v[1 : self.energy])
            if ti.static(self.swirl):
                flux[self.swirl] = -viscosity * (rise[self.swirl] - (axis == 0) * bend * v[self.swirl])
                if ti.static(not self.isothermal):
                    flux[self.energy] += flux[self.swirl] * v[self.swirl]
        if ti.static(self.conducts):
            conductivity = self.gas.site.coefficient("conductivity", state)
            flux[self.energy] -= conductivity * rise[self.pressure]
            largest = ti.max(largest, usable(conductivity) * (self.gas.gamma - 1))
        if ti.static(self.mixes):
            mixing = density * self.gas.site.coefficient("diffusivity", state)
            for field in ti.static(range(self.first_tracer, v.n)):
                flux[field] = -mixing * rise[field]
            largest = ti.max(largest, usable(mixing))
        return flux, largest

    @ti.func
    def changed(self, half: State, w: State, gain: State) -> State:
        """A prediction, with what a small gain in the conserved fields does to `w`."""
        if ti.static(self.gas.predictor.by_flux):
            return half + (self.gas.primitive(self.gas.conserved(w) + gain) - w)
        else:
            change = gain * reciprocal(w[0])
            if ti.static(self.resists):
                change[self.magnetic : self.magnetic + 3] = gain[self.magnetic : self.magnetic + 3]
            if ti.static(not self.isothermal):
                work = w[1 : self.energy].dot(gain[1 : self.energy])
                if ti.static(self.resists):
                    work += Magnetism(self.gas).field(w).dot(Magnetism(self.gas).field(gain))
                if ti.static(self.swirl):
                    work += w[self.swirl] * gain[self.swirl]
                change[self.pressure] = (self.gas.gamma - 1) * (gain[self.energy] - work)
            return half + change


@ti.func
def usable(coefficient: Real) -> Real:
    """One that is negative, or no number, counts as infinite: no step is then short enough."""
    return ti.select(coefficient >= 0, coefficient, float("inf"))
