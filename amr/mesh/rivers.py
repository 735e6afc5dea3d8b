"""The sides at which a river enters or leaves: its level and discharge, a supercritical inlet, and a rating curve.

`across` is true for the axis that a side lies across, and `cell` lies beyond it.
"""

import taichi as ti

from amr.device import Segment, Traced
from amr.mesh.batch import Batch
from amr.mesh.side_tables import Rating
from solvers.types import Bool, Index, Int, Pair, Real, State, Static


class RiverSides(Traced):
    def __init__(self, batch: Batch, inflows: Segment) -> None:
        self.batch, self.mesh, self.layout, self.inflows = batch, batch.mesh, batch.layout, inflows

    @ti.func
    def inside(self, entry: Static, cell: Index, across: Index) -> Pair:
        """The last cell's primitive fields, their gradual rise, its bound, and how many cells away it is."""
        mesh, place = self.mesh, self.batch.within(entry, cell)
        system = mesh.at(entry, place)
        inner = self.batch.within(entry, place - ti.math.clamp(cell - place, -1, 1) * across)
        inner = ti.select(mesh.volumes.holds_fluid(entry, inner), inner, place)
        last, second = [
            system.primitive(mesh.data[self.batch.address(entry, one)].load()) for one in ti.static((place, inner))
        ]
        spacing = ti.cast(ti.select(across, mesh.geometry.lengths(entry, place), 0).sum(), float)
        rise, most = system.boundaries.river_slope(
            last, second, ti.select(across, last[1 : 1 + cell.n], 0.0).sum(), spacing
        )
        return last, rise, most, ti.select(across, abs(cell - place), 0).sum()

    @ti.func
    def follow(
        self, entry: Static, cell: Index, across: Index, w: State, given: State, present: Index, fed: Bool
    ) -> State:
        """The state beyond a side that is `fed` a discharge, or else has the level that is given."""
        sides = self.mesh.system.boundaries
        surface = ti.static(self.layout.fields - 1)
        last, rise, most, distance = self.inside(entry, cell, across)
        if fed:
            deeper = distance * ti.math.clamp(rise[0], -0.1 * last[0], 0.1 * last[0])
            w[0], w[surface] = w[0] + deeper, w[surface] + deeper
        else:
            w = sides.impose(w, sides.level_beyond(given, last, rise, distance), present)
        return sides.carrying(w, last, across & (fed | (not present[1 : 1 + cell.n])), distance * most)

    def hold(self, entry: Static, cell: Index, outflow: Real, depth: Real) -> None:
        """Keep them beside the inflow of a cell beyond a side."""
        for n, value in enumerate((outflow, depth), 1):
            self.inflows[n * self.mesh.tree.first_page + self.batch.address(entry, cell)] = value

    @ti.func
    def shoot(self, entry: Static, cell: Index, across: Index, w: State, inflow: Real, depth: Real) -> State:
        """The state of a supercritical inlet. One that is given too deep for that runs at critical depth."""
        bed = ti.static(self.layout.fields - 1)
        critical = (inflow * inflow / self.mesh.system.gravity) ** (1 / 3)
        depth = ti.select(depth > 0, ti.min(depth, critical), critical)
        self.hold(entry, cell, -inflow, depth)
        w[1:bed] = ti.select(across, ti.select(cell < 0, inflow, -inflow) / depth, 0.0)
        w[0], w[bed] = depth, w[bed] - w[0] + depth
        return w

    @ti.func
    def rate(self, entry: Static, cell: Index, across: Index, table: Int, beyond: State) -> None:
        """Hold a face to a rating curve. Its bed lies halfway to that of the cell beyond."""
        mesh = self.mesh
        bed = ti.static(self.layout.fields - 1)
        last = mesh.data[self.batch.address(entry, self.batch.within(entry, cell))].load()
        outwards = ti.select(across, ti.select(cell < 0, -1.0, 1.0), 0.0)
        place = ti.select(across, 0, mesh.geometry.global_cell(entry, cell)).sum()
        outflow, depth = mesh.system.boundaries.rated(
            last[0],
            outwards.dot(mesh.system.primitive(last)[1:bed]),
            0.5 * (last[bed] + beyond[bed]),
            Rating(mesh.programs, table, entry.level, place),
        )
        self.hold(entry, cell, outflow, depth)
