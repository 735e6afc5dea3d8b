"""Linking, splitting and merging the blocks of one level. A regrid sweeps the levels with this, coarse to fine."""

import taichi as ti

from amr.device import Traced
from amr.mesh.indexing import divide, flatten, unflatten
from amr.mesh.layout import COARSER, OUTSIDE
from amr.mesh.monitor import Monitor
from amr.mesh.solid import WHOLLY_SOLID
from amr.mesh.stencil import Stencil
from solvers.types import Bool, Index, Int, Static


class Subdivider(Traced):
    def __init__(self, monitor: Monitor) -> None:
        self.monitor, self.stencil = monitor, Stencil(monitor.mesh)
        self.mesh, self.layout, self.worker = monitor.mesh, monitor.mesh.layout, monitor.mesh.worker

    @ti.func
    def run(self, first: Int, count: Int, level: Int, base: Int, may_merge: Bool) -> None:
        blocks = self.mesh.blocks
        for turn in range(self.worker.turns(ti.select(level > base, count * self.layout.directions, 0))):
            number, direction = divide(self.worker.item(turn), self.layout.directions)
            self.link(blocks[first + number].listed, direction)
        self.worker.barrier()
        deciding = ti.select(level < self.mesh.tree.max_level, count, 0)
        for turn in range(self.worker.turns(deciding)):
            self.decide(blocks[first + self.worker.item(turn)].listed, may_merge)
        if ti.static(not self.layout.shared):
            self.merge(first, deciding, level)

    @ti.func
    def merge(self, first: Int, count: Int, level: Int) -> None:
        """See to the cells of the blocks whose children have just been dropped."""
        blocks = self.mesh.blocks
        if ti.static(self.layout.has_auxiliary):
            self.worker.barrier()
            for number in range(count):
                self.account(self.mesh.listed(first + number), level)
        elif ti.static(self.layout.magnetic and self.mesh.system.bounds.has_floor):  # a parent may have no pressure
            self.worker.barrier()
            for number in range(count):
                slot = self.mesh.listed(first + number)
                page = self.mesh.page(slot, self.mesh.newest(level))
                self.monitor.settle_block(blocks[slot], page, blocks[slot].dropped > 0)

    @ti.func
    def account(self, slot: Int, level: Int) -> None:
        """Over an auxiliary field, a parent need not hold what its children did. Their pages are still whole."""
        mesh, children = self.mesh, self.mesh.blocks[slot].dropped
        for turn in range(self.worker.turns(ti.select(children > 0, self.layout.cells, 0))):
            cell = unflatten(self.worker.item(turn), self.layout.block, self.layout.dimensions)
            if mesh.volumes.holds_fluid(mesh.blocks[slot], cell):
                transfer, cells = self.stencil.under(
                    mesh.blocks[slot], cell, self.stencil.covering(children, level, cell)
                )
                after = mesh.data[mesh.page(slot, mesh.newest(level)) + self.worker.item(turn)].load()
                self.monitor.account(transfer.mean(cells)[0], after[0], mesh.blocks[slot], cell)

    @ti.func
    def link(self, slot: Int, direction: Int) -> None:
        """A neighbour is a child of the parent, or of one of the parent's neighbours."""
        blocks = self.mesh.blocks
        block = blocks[slot]
        place = (block.index.load() & 1) + unflatten(direction, 3, self.layout.dimensions) - 1
        other = blocks[block.parent].link[flatten((place >> 1) + 1, 3)]
        if other >= 0:
            children = blocks[other].children
            other = ti.select(children > 0, children + flatten(place & 1, 2), COARSER)
        if ti.static(self.layout.domain.padded):
            upper = unflatten(direction, 3, self.layout.dimensions) == 2
            other = ti.select((upper & (block.extent.load() <= self.layout.block)).any(), OUTSIDE, other)
        block.link[direction] = other

    @ti.func
    def decide(self, slot: Int, may_merge: Bool) -> None:
        """Read the tags that point at a block, which no task of this phase changes, and list its children."""
        blocks, sweep = self.mesh.blocks, self.mesh.sweep
        block = blocks[slot]
        allowed, children = block.allowed != 0, block.children
        wanted, held, surrounded = False, False, True
        for direction in range(self.layout.directions):
            other = block.link[direction]
            surrounded &= other != COARSER
            neighbour = blocks[ti.max(other, 0)]  # no branch, so that the loads overlap
            back = ti.select(other >= 0, 1 << (self.layout.directions - 1 - direction), 0)
            wanted |= ((neighbour.nesting_mask | ti.select(allowed, neighbour.refine_mask, 0)) & back) != 0
            held |= allowed & ((neighbour.keep_mask & back) != 0)

        if ti.static(self.layout.domain.padded):
            wanted &= (block.extent.load() > 0).all()
        if children == 0:
            # Without all its neighbours a split would break the 2:1 balance. It waits for a coarser level's regrid.
            if wanted & surrounded:
                children = self.split(slot)
        elif may_merge & (not wanted) & (not held):
            blocks[children].taken = 0  # the parent holds their mean already
            children = 0
        block.dropped, block.children = ti.select(children == 0, block.children, 0), children
        if children > 0:
            at = ti.atomic_add(sweep.tail, self.layout.family)
            for child in range(self.layout.family):
                blocks[at + child].listed = children + child

    @ti.func
    def split(self, slot: Int) -> Int:
        """Make a block's children, and return the first, or 0 if the pool is full."""
        blocks, tree = self.mesh.blocks, self.mesh.tree
        children = self.allocate()
        if children > 0:
            parent, at = blocks[slot], ti.atomic_add(self.mesh.sweep.born, self.layout.family)
            for n in range(self.layout.family):
                child = blocks[children + n]
                child.level, child.parent, child.children = parent.level + 1, slot, 0
                child.index.store(2 * parent.index.load() + unflatten(n, 2, self.layout.dimensions))
                child.refine_mask, child.keep_mask, child.nesting_mask = 0, 0, 0
                if ti.static(self.layout.rests):
                    child.rested.store(ti.Vector([0, 0]))
                child.allowed = ti.cast(tree.regions == 0, ti.i32)  # or else its own estimate will tell
                if ti.static(self.layout.copies):
                    self.hand_down(parent, child, unflatten(n, 2, self.layout.dimensions))
                child.link[self.layout.centre] = COARSER  # which is where its cells come from
                blocks[at + n].fresh = children + n
        return children

    @ti.func
    def hand_down(self, parent: Static, child: Static, corner: Index) -> None:
        """A child's part of the domain and of the solid."""
        if ti.static(self.layout.domain.padded):
            child.extent.store(self.mesh.geometry.child_extent(parent, corner))
        if ti.static(self.layout.domain.solid):
            child.outline[0] = self.mesh.volumes.solid.outline(parent).children[flatten(corner, 2)]
            child.allowed = ti.select(child.outline[0] == WHOLLY_SOLID, 0, child.allowed)

    @ti.func
    def allocate(self) -> Int:
        tree, sweep, found = self.mesh.tree, self.mesh.sweep, 0
        for _ in range(tree.families):
            family = divide(ti.atomic_add(sweep.cursor, 1), tree.families)[1]
            first = tree.roots + family * self.layout.family
            if ti.atomic_max(self.mesh.blocks[first].taken, 1) == 0:
                found = first
            if (found > 0) | (self.worker.peek(sweep.full) != 0):
                break
        if found == 0:
            sweep.full = 1
        return found
