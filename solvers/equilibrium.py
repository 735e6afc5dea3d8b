"""A gas near a given atmosphere, which stays at rest to round-off (Berberich, Chandrashekar and Klingenberg 2021).

Each cell keeps the atmosphere's density and pressure as records. They are restricted as the gas is, so that the two
agree on every level. The scheme reconstructs the gas's ratio to them, takes the atmosphere's pressure out of each flux,
and takes its weight out of gravity's pull. Nothing is then left to move a gas that equals it.
"""

import taichi as ti

from solvers.arithmetic import copied
from solvers.gas_parts import GasBoundaries, GasTransfer
from solvers.gravity import GRAVITY, GasPart
from solvers.levels import SHRINKS, listed, mean_of
from solvers.magnetism import Magnetism
from solvers.records import Records
from solvers.types import Bool, Index, Int, Pair, Real, State, Static

RECORDS = ("equilibrium_density", "equilibrium_pressure")  # an isothermal gas has the first alone


class Atmosphere(GasPart):
    """`rest` is a vector of a cell's records, of which the last gives the pressure."""

    def __init__(self, gas: Static) -> None:
        super().__init__(gas)
        self.fields, self.last = len(gas.fields), int(not self.isothermal)

    @ti.func
    def given(self) -> State:
        """At the site."""
        return ti.Vector([self.gas.site.coefficient(name) for name in ti.static(RECORDS[: self.last + 1])])

    @ti.func
    def on_face(self, rest: State, beside: State) -> State:
        """The harmonic mean, which is never more than twice either."""
        return (rest + beside) * (2 * (rest / (rest + beside)) * (beside / (rest + beside)))

    @ti.func
    def factors(self, ratio: State) -> State:
        """For each primitive field. HLLC holds any contact at rest, so with it the density is left to the limiter."""
        factors = ti.Vector([1.0] * self.fields)
        if ti.static(self.gas.riemann == "hll"):
            factors[0] = ratio[0]
        factors[self.pressure] = ratio[self.last]
        return factors

    @ti.func
    def scaled(self, q: State, ratio: State) -> State:
        """The same flow and field, with its density and its pressure times these."""
        new = q[: self.fields] * ratio[0]
        if ti.static(not self.isothermal):
            heat = self.gas.primitive(q)[self.pressure] * self.gas.heat_capacity
            new[self.energy] += (ratio[1] - ratio[0]) * heat
        if ti.static(self.magnetic):
            field = Magnetism(self.gas).field(q)
            new[self.magnetic : self.magnetic + 3] = field
            if ti.static(not self.isothermal):
                new[self.energy] += (1 - ratio[0]) * Magnetism(self.gas).energy_of(q)
        return new

    @ti.func
    def pressure_of(self, rest: State) -> Real:
        return self.as_pressure(rest[self.last])

    @ti.func
    def fall(self, dt: Real) -> State:
        """The velocity that gravity gives in a time."""
        gain = ti.Vector([0.0] * self.fields)
        for axis in ti.static(self.gravity_axes):
            gain[1 + axis] = dt * self.gas.coefficient(GRAVITY[axis])
        return gain

    @ti.func
    def weight(self, rest: State, support: State, density: Real, dt: Real) -> State:
        """The momentum to take out of gravity's pull, which leaves the excess of density its share of `support`.

        With gravity's own value, a gas far thinner than the atmosphere would be driven by the difference of the two.
        """
        return density * self.fall(dt) - (density - rest[0]) / rest[0] * support


class AtmosphereRecords(Atmosphere, Records):
    @ti.func
    def track(self, q: State, old: State, time: Real) -> State:
        old[: self.fields] = q
        return old


class AtmosphereTransfer(Atmosphere, GasTransfer):
    @ti.func
    def plan_children(self, centre: State, around: Static, terrain: Index, halo: Bool) -> Pair:
        """Slopes from the neighbours as they would be in this cell's atmosphere, and each child's share of that."""
        fields, family = ti.static(self.fields, 1 << self.dimensions)
        rest, shares = centre[fields:], [copied(centre[fields:]) for _ in ti.static(range(family))]
        for child in range(family):
            corner = ti.Vector([child >> axis & 1 for axis in ti.static(range(self.dimensions))])
            value = Atmosphere(self.gas.varied(site=self.gas.site.beside(corner))).given()
            for n in ti.static(range(family)):
                shares[n] = ti.select(child == n, value, shares[n])
        mean = mean_of([self.weighted(share, n) for n, share in ti.static(enumerate(shares))])
        ratios = ti.Matrix.rows([share / mean for share in ti.static(shares)])
        others = [self.scaled(cell, rest / cell[fields:]) for cell in ti.static(around)]
        slopes = self.limited_slopes(centre[:fields], others)
        for shrink in range(SHRINKS + 1):
            good = True
            for child in range(family):
                q = self.prolong((centre, slopes, ratios), child, 0.0)
                good &= self.gas.admissible(self.gas.primitive(q)) & (not self.gas.bounds.overshoots(q, centre))
            if good:
                break
            slopes *= ti.select(shrink < SHRINKS, 0.5, 0.0)
        return centre, slopes, ratios

    @ti.func
    def prolong(self, plan: Static, child: Int, terrain: Real) -> State:
        centre, ratio = plan[0], plan[2][0, :]
        for n in ti.static(range(1, plan[2].n)):
            ratio = ti.select(child == n, plan[2][n, :], ratio)
        q, rest = self.scaled(centre, ratio), centre[self.fields :] * ratio
        if ti.static(self.swirl):
            q[self.swirl] /= self.gas.shares.levers.dot(plan[2][:, 0])
        q += self.offset(plan[1], child)
        return ti.Vector(listed(*[q[n] for n in ti.static(range(q.n))], *[rest[n] for n in ti.static(range(rest.n))]))


class AtmosphereBoundaries(Atmosphere, GasBoundaries):
    @ti.func
    def continued(self, q: State, last: State, second: State, offset: Int, step: Real, axis: Static) -> State:
        """The records are copied or mirrored with the gas, which keeps its ratio to them."""
        return q


PARTS = {"records": AtmosphereRecords, "transfer": AtmosphereTransfer, "boundaries": AtmosphereBoundaries}
