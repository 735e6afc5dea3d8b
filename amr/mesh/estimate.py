"""Finding the cells that need a finer level, and telling the blocks around and above them."""

from typing import Any

import taichi as ti

from amr.device import Table, Traced
from amr.mesh.batch import Batch
from amr.mesh.cell_formulas import REGION, CellFormulas, named
from amr.mesh.criteria import Criteria
from amr.mesh.indexing import directions_met, divide, unflatten
from amr.mesh.interpreter import Interpreter
from amr.mesh.solid import CLEAR
from amr.mesh.stencil import Stencil
from solvers.levels import corner_offset
from solvers.types import Bool, Index, Int, Pair, Point, State, Static

KEEP = 0.5  # children stay until the error falls below this share of the tolerance, so that the mesh settles
KEEP_JEANS = 0.8  # likewise for the Jeans length


class Estimator(Traced):
    """Each block is judged on its own cells, whether or not it has children, so the finest level is never read."""

    def __init__(self, batch: Batch, interpreter: Interpreter, criteria: Criteria, jeans: Any) -> None:
        """With self-gravity, `jeans.excess(level, w)` is above 1 in a cell that is too wide."""
        self.jeans = jeans
        self.batch, self.interpreter, self.criteria = batch, interpreter, criteria
        self.tests = [[name] for name in named(batch.mesh.forms, REGION)]
        self.mesh, self.layout, self.worker = batch.mesh, batch.layout, batch.worker
        self.stencil = Stencil(batch.mesh)

    @ti.func
    def run(self, count: Int, base: Int) -> None:
        """Estimate the task's blocks for a regrid that may change the levels finer than `base`."""
        axes, pairs = ti.static(self.layout.dimensions, self.layout.block // 2)
        for turn in range(self.worker.turns(count * pairs**axes)):
            number, n = divide(self.worker.item(turn), pairs**axes)
            if self.holds_fluid(self.batch[number], 2 * unflatten(n, pairs, axes)):
                self.flag_pair(self.batch[number], 2 * unflatten(n, pairs, axes))
        self.worker.barrier()
        for turn in range(self.worker.turns(count * self.layout.directions)):
            number, direction = divide(self.worker.item(turn), self.layout.directions)
            entry = self.batch[number]
            if direction == self.layout.centre:
                self.publish(entry)
            self.tell_ancestors(entry, direction, base)

    @ti.func
    def holds_fluid(self, entry: Static, first: Index) -> Bool:
        """Whether a pair does. One beyond the domain's upper sides does not."""
        some = self.mesh.volumes.holds_fluid(entry, first)
        if ti.static(self.layout.domain.solid):
            for child in range(1, self.layout.family):
                some |= self.mesh.volumes.holds_fluid(entry, first + unflatten(child, 2, first.n))
        return some

    @ti.func
    def flag_pair(self, entry: Static, first: Index) -> None:
        """Compare cells with what the next coarser level predicts for them (Harten 1995).

        The prediction is c -+ (above - below) / 8, from the means c of pairs.
        Its slopes are not limited: limited ones miss a jump that lies on a coarse face.
        """
        axes = ti.static(self.layout.dimensions)
        mesh = self.mesh
        centre = self.coarsened(entry, first)
        slopes, around = ti.Matrix([[0.0] * self.layout.fields] * axes), [centre] * (2 * axes)
        clear = True
        if ti.static(self.layout.domain.solid):
            clear = self.is_fluid(entry, first, True)
        for n in range(axes):  # unrolled, its loads would all start at once and spill
            step = ti.select(ti.Vector(list(range(axes))) == n, 2, 0)
            below, above = self.coarsened(entry, first - step), self.coarsened(entry, first + step)
            if ti.static(self.layout.domain.solid):  # noqa: SIM102
                if entry.outline[0] != CLEAR:  # where a solid hides one neighbour, the line through the other goes on
                    under, over = self.is_fluid(entry, first - step, False), self.is_fluid(entry, first + step, False)
                    below = ti.select(under, below, ti.select(over, 2 * centre - above, centre))
                    above = ti.select(over, above, 2 * centre - below)
                    clear &= self.is_fluid(entry, first - step, True) & self.is_fluid(entry, first + step, True)
            for axis in ti.static(range(axes)):
                if n == axis:
                    slopes[axis, :], around[2 * axis], around[2 * axis + 1] = 0.125 * (above - below), below, above
        size = mesh.at(entry, first).magnitude(centre)
        bound = ti.cast(mesh.space.tolerance.load(), self.worker.real) * size
        derived = ti.f64(0.0)
        if ti.static(self.criteria.active):
            derived = self.criteria.error(entry, first, clear)

        for child in range(self.layout.family):
            cell = first + unflatten(child, 2, axes)
            if ti.static(self.layout.copies):  # noqa: SIM102
                if not mesh.volumes.holds_fluid(entry, cell):
                    continue
            q = mesh.store[self.batch.address(entry, cell)].load()
            detail = mesh.system.transfer.detail(
                mesh.system.primitive(q), centre + corner_offset(slopes, child), centre, around
            )
            least, most, follows = self.level_limits(entry, cell, q)
            if ti.static(self.layout.domain.solid):  # noqa: SIM102
                if mesh.volumes.solid.outline(entry).pinned != 0:  # this level would let the flow through the body
                    least, most = ti.max(least, entry.level + 1), ti.max(most, entry.level + 1)
            kept, rough = (detail > KEEP * bound).any(), (detail > bound).any()
            if ti.static(self.criteria.active or bool(self.tests)):  # a region that follows a field needs a buffer too
                rough |= (derived > 1) | (follows & (entry.level < least))
                kept |= (derived > KEEP) | rough
            if ti.static(self.layout.gravitates):
                excess = self.jeans.excess(entry.level, mesh.system.primitive(q))
                kept, rough = kept | (excess > KEEP_JEANS), rough | (excess > 1)
            if entry.level < least:
                entry.pinned = 1
            if entry.level < most:
                entry.allowed = 1
                if mesh.system.transfer.keeps_children(q):
                    ti.atomic_or(entry.keep_mask, 1 << self.layout.centre)
                if kept:
                    reach = self.touched(cell - mesh.tree.buffer, cell + mesh.tree.buffer)
                    ti.atomic_or(entry.keep_mask, reach)
                    if rough:
                        ti.atomic_or(entry.refine_mask, reach)
                        for axis in ti.static(range(axes)):
                            ti.atomic_min(entry.low[axis], cell[axis])
                            ti.atomic_max(entry.high[axis], cell[axis])

    @ti.func
    def coarsened(self, entry: Static, first: Index) -> State:
        """The cells that hold fluid count alike."""
        if ti.static(self.layout.domain.solid):
            cells = self.stencil.children(self.batch.address(entry, first))
            if entry.outline[0] != CLEAR:
                for n, cell in ti.static(enumerate(self.stencil.of_fluid(cells, self.volumes_in(entry, first)))):
                    cells[n] = cell
            return self.mesh.system.primitive(self.mesh.system.transfer.restrict(cells))
        else:
            return self.mesh.system.primitive(self.stencil.restricted(self.batch.address(entry, first)))

    @ti.func
    def volumes_in(self, entry: Static, first: Index) -> Point:
        volumes = ti.Vector([0.0] * self.layout.family)
        for child in range(self.layout.family):
            volume = self.mesh.volumes.solid.volume(entry, first + unflatten(child, 2, first.n))
            volumes = ti.select(ti.Vector(list(range(volumes.n))) == child, volume, volumes)
        return volumes

    @ti.func
    def is_fluid(self, entry: Static, first: Index, wholly: Static) -> Bool:
        """Whether any or all of a pair's cells hold some."""
        holds = ti.Vector([True] * self.layout.family)
        if entry.outline[0] != CLEAR:
            holds = self.volumes_in(entry, first) > 0
        return holds.all() if ti.static(wholly) else holds.any()

    @ti.func
    def level_limits(self, entry: Static, cell: Index, q: State) -> Pair:
        """The least and greatest level that the last region over a cell's centre allows, and if that tests fields.

        A region that is narrower than the cell, and lies in it, is tested at its own middle instead.
        """
        mesh = self.mesh
        least, most, follows = 0, mesh.tree.max_level, False
        if ti.static(self.interpreter.compiled):
            regions = Table(mesh.programs.part(mesh.tree.region_table), self.layout.region_record)
            centre, spacing = mesh.geometry.centre_of(entry, cell), mesh.geometry.spacings(entry.level)
            for n in range(mesh.tree.regions):
                region = regions[n]
                middle, extent = region.middle.load(), region.extent.load()
                point = ti.select((extent < spacing) & (2 * abs(middle - centre) <= spacing), middle, centre)
                if (2 * abs(point - middle) <= extent).all():  # noqa: SIM102
                    if self.holds(ti.i32(region.where), entry, cell, q, point):
                        least, most, follows = ti.i32(region.min_level), ti.i32(region.max_level), region.where < 0
        return least, most, follows

    @ti.func
    def holds(self, where: Int, entry: Static, cell: Index, q: State, point: Point) -> Bool:
        value, now = ti.f64(0.0), self.mesh.space.now
        if (where > 0) | ti.static(len(self.tests) == 0):
            value = self.interpreter.evaluate(where, point, now)
        for n in ti.static(range(len(self.tests))):
            if where == -1 - n:
                value = CellFormulas(self.batch).values(self.tests[n], entry, cell, q, now, point)[0]
        return value != 0

    def touched(self, low: Index, high: Index) -> Int:
        return directions_met(low, high, self.layout.block)

    @ti.func
    def publish(self, entry: Static) -> None:
        block, tree = self.mesh.blocks[entry.slot], self.mesh.tree
        block.refine_mask, block.keep_mask = entry.refine_mask | (entry.pinned << self.layout.centre), entry.keep_mask
        block.allowed = entry.allowed
        if (entry.refine_mask != 0) | (tree.regions > 0) | (entry.pinned != 0):
            self.mesh.sweep.changed = 1

    @ti.func
    def tell_ancestors(self, entry: Static, direction: Int, base: Int) -> None:
        """Ask each coarser level for the blocks that this one's children need, through the link in one direction.

        A block with children needs all its neighbours, so a box of cells that is to be refined grows by one block of
        each level on the way up. A box of large errors also grows by the buffer of the level that is asked, since
        that level regrids less often. Bits are only ever set, so the order in which workers set them cannot matter.
        """
        size = ti.static(self.layout.block)
        mesh = self.mesh
        shift = (unflatten(direction, 3, self.layout.dimensions) - 1) * size
        keep, rough = (entry.children > 0) | (entry.pinned != 0), entry.refine_mask != 0
        slot, index = entry.slot, entry.index.load()
        for up in range(1, ti.select(keep | rough, entry.level - base + 1, 0)):
            slot = mesh.blocks[slot].parent
            corner = (index & ((1 << up) - 1)) * size  # in this block's cells, from the ancestor's corner
            nest, bits = (size << up) - size, 0
            if keep:
                bits = self.touched(((corner - nest) >> up) - shift, ((corner + nest) >> up) - shift)
            if rough:
                low = ((corner + entry.low.load() - nest) >> up) - mesh.tree.buffer
                high = ((corner + entry.high.load() + nest) >> up) + mesh.tree.buffer
                bits |= self.touched(low - shift, high - shift)
            other = mesh.blocks[slot].link[direction]
            if (other >= 0) & (bits != 0):
                ti.atomic_or(mesh.blocks[other].nesting_mask, bits)
