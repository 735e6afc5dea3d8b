"""What pushes on shallow water besides its bed: the Earth's rotation, the wind and the pressure of the air.

A case's formulas for these, and for `solvers.hydrology`, come from the site. Their names hold a space, so that a class
may have coefficients of its own that are called the same.
"""

import taichi as ti

from solvers.hydrostatic import WaterPart
from solvers.types import Point, Real, State

CORIOLIS = "water coriolis"  # the parameter f
WIND = "water wind"
WINDS = ("water wind x", "water wind y")  # its velocity, 10 m up
WIND_DRAG = "water wind_drag"  # a case's own coefficient
AIR_DENSITY = "water air_density"  # over that of the water
AIR_PRESSURE = "water air_pressure"  # over the water's density

STEEPEST = 0.01  # the wind pushes a film no harder than this slope would, or it would fling it about


class Forcing(WaterPart):
    def has(self, name: str) -> bool:
        return name in self.water.terms.forcing

    @property
    def pushes(self) -> bool:
        return self.has(WIND) or self.has(AIR_PRESSURE)

    @ti.func
    def wind_stress(self) -> Point:
        """Over the water's density. The drag coefficient is Garratt's (1977), held at 0.0035, unless it is given."""
        site = self.water.site
        wind = ti.Vector([site.coefficient(name) for name in ti.static(WINDS[: self.dimensions])])
        speed = wind.norm()
        drag = ti.min(0.75e-3 + 0.067e-3 * speed, 3.5e-3)
        if ti.static(self.has(WIND_DRAG)):
            drag = site.coefficient(WIND_DRAG)
        return site.coefficient(AIR_DENSITY) * drag * speed * wind

    @ti.func
    def acceleration(self, depth: Real) -> Point:
        push = ti.Vector([0.0] * self.dimensions)
        if ti.static(self.has(WIND)):
            stress = self.wind_stress()
            push += stress / ti.max(depth, stress.norm() / (STEEPEST * self.gravity))
        for axis in ti.static(range(self.dimensions * self.has(AIR_PRESSURE))):
            push[axis] -= self.water.site.gradient(AIR_PRESSURE, axis)
        return ti.select(depth > self.dry_depth, push, 0.0)

    @ti.func
    def accelerated(self, w: State, dt: Real) -> State:
        """The turn is a backward Euler step, so that the midpoint rule which it serves keeps the speed exactly."""
        if ti.static(self.pushes):
            w[1 : self.surface] += dt * self.acceleration(w[0])
        if ti.static(self.has(CORIOLIS)):
            angle = dt * self.water.site.coefficient(CORIOLIS)
            w[1:3] = ti.Vector([w[1] + angle * w[2], w[2] - angle * w[1]]) / (1 + angle * angle)
        return w

    @ti.func
    def force(self, w: State) -> Point:
        """The rate at which the momentum grows."""
        push = ti.Vector([0.0] * self.dimensions)
        if ti.static(self.pushes):
            push = self.acceleration(w[0])
        if ti.static(self.has(CORIOLIS)):
            push += self.water.site.coefficient(CORIOLIS) * ti.Vector([w[2], -w[1]])
        return w[0] * push
