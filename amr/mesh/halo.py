"""Making up the cells that no block holds: halos at level edges and boundaries, and the cells of a new block."""

import taichi as ti

from amr.device import Traced
from amr.mesh.batch import Batch
from amr.mesh.boundary import Boundaries
from amr.mesh.indexing import divide, flatten, side_of, unflatten
from amr.mesh.layout import COARSER, OUTSIDE
from amr.mesh.monitor import Monitor
from amr.mesh.terrain import Terrain
from amr.mesh.transfer import Transfer
from solvers.types import Bool, Index, Int, Pair, Static


class Filler(Traced):
    """Works in pairs of cells: a halo is one pair deep, and a pair is one cell of the coarser level."""

    def __init__(self, batch: Batch, monitor: Monitor, boundaries: Boundaries, terrain: Terrain) -> None:
        self.batch, self.monitor, self.boundaries, self.terrain = batch, monitor, boundaries, terrain
        self.mesh, self.shape, self.worker = batch.mesh, batch.shape, batch.worker
        self.transfer = Transfer(batch.mesh)
        self.pairs = self.shape.block // 2
        self.slab = (self.pairs + 2) ** (self.shape.dimensions - 1)
        self.slabs = 2 * self.shape.dimensions * self.slab

    @ti.func
    def prolong(self, count: Int, interior: Bool, stepping: Int, substep: Int) -> None:
        """Fill the task's halos that lie on a coarser level, or the interiors of its new blocks.

        The level above `stepping` has already taken its step, so that level's halos are interpolated in time.
        """
        items = ti.select(interior, self.pairs**self.shape.dimensions, self.slabs)
        for turn in range(self.worker.turns(count * items)):
            number, n = divide(self.worker.item(turn), items)
            entry = self.batch[number]
            pair, wanted = unflatten(n, self.pairs, self.shape.dimensions), interior
            if not interior:
                pair, wanted = self.halo_pair(n)
            if wanted & (self.link(entry, pair) == COARSER):
                late = self.mesh.newest(entry.level - 1)
                early = late
                if (entry.level == stepping) & (not interior):
                    early = 1 - late
                    late = ti.select(substep == 0, early, late)
                self.prolong_pair(entry, pair, interior, (early, late))

    @ti.func
    def extend(self, count: Int) -> None:
        """Fill the task's halos that lie outside the domain, from cells that are all in place by now."""
        for turn in range(self.worker.turns(count * self.slabs)):
            number, n = divide(self.worker.item(turn), self.slabs)
            entry = self.batch[number]
            pair, wanted = self.halo_pair(n)
            if wanted & (self.link(entry, pair) == OUTSIDE):
                for child in range(self.shape.family):
                    self.boundaries.fill(entry, 2 * pair + unflatten(child, 2, self.shape.dimensions))

    @ti.func
    def link(self, entry: Static, pair: Index) -> Int:
        return entry.link[flatten(side_of(pair, self.pairs), 3)]

    @ti.func
    def halo_pair(self, n: Int) -> Pair:
        """Pair `n` of the slabs around a block, and whether this is the one slab that fills it."""
        axes = ti.static(self.shape.dimensions)
        face, rest = divide(n, self.slab)
        pair, first = ti.Vector([0] * axes), True
        for axis in ti.static(range(axes)):
            if axis == face >> 1:
                pair[axis] = ti.select(face & 1, self.pairs, -1)
            else:
                rest, along = divide(rest, self.pairs + 2)
                pair[axis] = along - 1
                first &= (axis > face >> 1) | (0 < along <= self.pairs)
        return pair, first

    @ti.func
    def prolong_pair(self, entry: Static, pair: Index, interior: Bool, pages: Pair) -> None:
        mesh = self.mesh
        axes, family = ti.static(self.shape.dimensions, self.shape.family)
        centre, around = self.transfer.stencil(entry.slot, pair, pages)
        heights = [self.terrain.height(entry.slot, 2 * pair + unflatten(n, 2, axes)) for n in ti.static(range(family))]
        plan = mesh.equations.plan_children(centre, around, ti.Vector(heights), not interior)
        first, total = self.batch.address(entry, 2 * pair), 0.0
        for child in range(family):
            corner, height = unflatten(child, 2, axes), 0.0
            for n in ti.static(range(family)):
                height = ti.select(child == n, heights[n], height)
            q = mesh.equations.child(plan, child, height)
            mesh.store[first + flatten(corner, self.shape.block)].store(q)
            total += q[0]
            if interior:
                self.monitor.accept(mesh.at(entry.slot, 2 * pair + corner), q)
        if interior:
            self.monitor.account(centre[0], total / family, entry.level - 1)
