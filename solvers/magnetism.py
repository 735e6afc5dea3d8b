"""What a magnetic field adds to a gas's state: its energy, its pressure and its flux."""

import taichi as ti

from solvers.arithmetic import epsilon
from solvers.gravity import GasPart
from solvers.types import Point, Real, State, Static


def least_heat() -> float:
    """The share of its kinetic and magnetic energy to which a floor raises a cell's thermal energy."""
    return max(1e-8, 128 * epsilon())


class Magnetism(GasPart):
    """The field has the same place in `q` and in `w`."""

    @ti.func
    def field(self, state: State) -> Point:
        return state[self.magnetic : self.magnetic + 3]

    @ti.func
    def energy_of(self, state: State) -> Real:
        """The magnetic energy, which is the magnetic pressure too."""
        return 0.5 * self.field(state).norm_sqr()

    @ti.func
    def total_pressure(self, w: State) -> Real:
        return self.as_pressure(w[self.pressure]) + self.energy_of(w)

    @ti.func
    def stiffness(self, w: State) -> Real:
        """The density times the square of the speed of sound."""
        return self.gas.gamma * self.as_pressure(w[self.pressure])

    @ti.func
    def heat(self, q: State) -> Real:
        """The thermal energy, of either sign."""
        return q[self.energy] - 0.5 * q[1:4].norm_sqr() / q[0] - self.energy_of(q)

    @ti.func
    def induction(self, w: State, axis: Static, component: Static) -> Real:
        """The flux of one of the field's components along an axis. It is a component of v x B."""
        return w[1 + axis] * w[self.magnetic + component] - w[1 + component] * w[self.magnetic + axis]

    @ti.func
    def with_field(self, q: State, field: Point) -> State:
        """The same gas, at the same pressure, in another field."""
        if ti.static(not self.isothermal):
            q[self.energy] += 0.5 * field.norm_sqr() - self.energy_of(q)
        q[self.magnetic : self.magnetic + 3] = field
        return q

    @ti.func
    def without_field(self, q: State) -> State:
        return self.with_field(q, ti.Vector([0.0] * 3))

    @ti.func
    def usual_field(self) -> Real:
        """The greatest of any component, at first or on the boundaries."""
        return ti.Vector([self.gas.scales.size_of(self.magnetic + n) for n in ti.static(range(3))]).max()
