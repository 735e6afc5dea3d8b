"""Making up the cells that no block holds: halos at level edges and boundaries, and the cells of a new block."""

import taichi as ti

from amr.device import Traced
from amr.mesh.batch import Batch
from amr.mesh.boundary import BoundaryFill
from amr.mesh.copies import Copies
from amr.mesh.indexing import divide, flatten, unflatten
from amr.mesh.layout import COARSER, OUTSIDE
from amr.mesh.monitor import Monitor
from amr.mesh.stencil import Stencil
from solvers.types import Bool, Index, Int, Pair, Static


class HaloFill(Traced):
    """Works in pairs of cells along each axis, since a pair is one cell of the coarser level."""

    def __init__(self, batch: Batch, monitor: Monitor, boundaries: BoundaryFill, halo: int, curved: bool) -> None:
        self.batch, self.monitor, self.boundaries = batch, monitor, boundaries
        self.mesh, self.layout, self.worker = batch.mesh, batch.layout, batch.worker
        self.stencil, self.curved = Stencil(batch.mesh), curved and batch.mesh.system.transfer.can_curve
        self.pairs, self.depth = self.layout.block // 2, -(-halo // 2)  # across a block, and across its halo
        assert 2 * self.depth <= self.pairs  # the strips on opposite sides share a page of scratch
        self.copies = Copies(batch, 2 * self.depth)
        self.per_face = self.depth * self.pairs ** (self.layout.dimensions - 1)
        self.per_edge = max(1, self.depth * self.per_face // self.pairs)

    @ti.func
    def prolong(self, count: Int, interior: Bool, halfway: Int) -> None:
        """Fill the task's halos that lie on a coarser level, or the interiors of its `count` new blocks.

        The level `halfway` is midway through its parents' step, so its halos are interpolated in time.
        """
        axes = ti.static(self.layout.dimensions)
        for turn in range(self.worker.turns(ti.select(interior, count * self.pairs**axes, self.gaps()))):
            number, n = divide(self.worker.item(turn), self.pairs**axes)
            pair, wanted = unflatten(n, self.pairs, axes), interior
            if not interior:
                number, pair, wanted = self.gap(self.worker.item(turn), COARSER)
            if ti.static(self.layout.copies):  # noqa: SIM102
                if wanted:
                    wanted = self.holds_fluid(self.batch[number], pair)
            if wanted:
                entry = self.batch[number]
                self.prolong_pair(entry, pair, interior, entry.level == halfway)

    @ti.func
    def holds_fluid(self, entry: Static, pair: Index) -> Bool:
        return self.mesh.volumes.holds_fluid(self.stencil.parent(entry), self.stencil.over(entry, pair))

    @ti.func
    def extend(self) -> None:
        """Fill the task's halos that lie outside the domain, from cells that are all in place by now."""
        usual = self.gaps() * self.layout.family
        for turn in range(self.worker.turns(usual + self.copies.cells() if ti.static(self.layout.copies) else usual)):
            number, cell, wanted = 0, ti.Vector([0] * self.layout.dimensions), False
            if ti.static(not self.layout.copies) or self.worker.item(turn) < usual:
                n, child = divide(self.worker.item(turn), self.layout.family)
                number, pair, wanted = self.gap(n, OUTSIDE)
                cell = 2 * pair + unflatten(child, 2, self.layout.dimensions)
            elif ti.static(self.layout.copies):
                number, cell, wanted = self.copies.beyond(self.worker.item(turn) - usual)
            if wanted:
                self.boundaries.fill(self.batch[number], cell)

    @ti.func
    def gaps(self) -> Int:
        """How many pairs the task's halos lack. A corner of a cube counts as much as an edge."""
        return self.batch.faces.length * self.per_face + self.batch.edges.length * self.per_edge

    @ti.func
    def gap(self, n: Int, link: Static) -> Pair:
        """The entry and the place of pair `n` of those, and whether it is one, beyond that kind of link."""
        batch, item, rest = self.batch, 0, 0
        on_edges = n - batch.faces.length * self.per_face
        if on_edges < 0:
            row, rest = divide(n, self.per_face)
            item = batch.faces.items[row]
        else:
            row, rest = divide(on_edges, self.per_edge)
            item = batch.edges.items[row]
        number, direction = divide(item, self.layout.directions)
        side = unflatten(direction, 3, self.layout.dimensions)
        pair = ti.select(side == 0, -1, self.pairs)
        for axis in ti.static(range(self.layout.dimensions)):
            if side[axis] == 1:
                rest, pair[axis] = divide(rest, self.pairs)
            elif ti.static(self.depth > 1):
                rest, further = divide(rest, self.depth)
                pair[axis] += (side[axis] - 1) * further
        return number, pair, (rest == 0) & (batch[number].link[direction] == link)

    @ti.func
    def prolong_pair(self, entry: Static, pair: Index, interior: Bool, halfway: Bool) -> None:
        mesh = self.mesh
        axes, family = ti.static(self.layout.dimensions, self.layout.family)
        centre, around = self.stencil.around(entry, pair, halfway)
        samples = [mesh.auxiliary.value(entry, 2 * pair + unflatten(n, 2, axes)) for n in ti.static(range(family))]
        system = mesh.at(entry, 2 * pair) if ti.static(mesh.system.terms.equilibrium) else mesh.system
        transfer, heights = self.stencil.transfer_in(entry, 2 * pair, system), ti.Vector(samples)
        if ti.static(self.layout.domain.solid and self.layout.has_auxiliary):
            heights = ti.Vector(self.stencil.of_fluid(samples, transfer.system.shares.volumes))
        plan = transfer.plan_children(centre, around, heights, not interior)
        if ti.static(self.curved):
            plan[1][:, :] = transfer.curved_slopes(plan, *self.stencil.curved_slopes(entry, pair, halfway))
        first, total = self.batch.address(entry, 2 * pair), 0.0
        for child in range(family):
            corner, sample = unflatten(child, 2, axes), 0.0
            for n in ti.static(range(family)):
                sample = ti.select(child == n, heights[n], sample)
            q = transfer.prolong(plan, child, sample)
            mesh.store[first + flatten(corner, self.layout.block)].store(q)
            total += transfer.weighted(q[0], child)
            if interior & mesh.volumes.holds_fluid(entry, 2 * pair + corner):
                self.monitor.accept(mesh.at(entry, 2 * pair + corner), q)
        if interior:
            parent, cell = self.stencil.parent(entry), self.stencil.over(entry, pair)
            self.monitor.account(centre[0], total * mesh.geometry.child_volume, parent, cell)
