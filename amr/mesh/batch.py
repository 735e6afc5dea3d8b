"""The blocks of one task, with their links copied to the worker's shared memory."""

from typing import Any

import numpy as np
import taichi as ti

from amr.device import Record, Traced, record
from amr.mesh.indexing import divide, locate, unit
from amr.mesh.layout import COARSER, OUTSIDE, SIDE_ACCOUNTS, BlockLayout
from amr.mesh.solid import CLEAR, WHOLLY_SOLID
from amr.mesh.view import Mesh
from solvers.types import Bool, Index, Int, Static

# An entry's flags. The lowest six bits are a leaf's faces whose fluxes are kept: lower x, upper x, lower y...
# They border another level, or the domain's boundary. The next six are any block's faces on that boundary.
KEPT_FACES, BOUNDARIES = 63, 6
BORDERING = 1 << 12  # a leaf that borders another level
EXPOSED = 1 << 13  # it or a neighbour across a face is a leaf. Restriction overwrites any other block unread
TROUBLED = 1 << 14  # it or a neighbour has a cell that the last pass marked for repair
GAPPED = 1 << 15  # one of its links leads to no block
RESTING = 1 << 16  # it is left as it is in this step
NEWLY = 1 << 17  # and was not in the last
LEAF = 1 << 20  # set only where there is diffusion
NEAR_SIDES = 21  # with padding, six more bits: as those for the boundary, and if it lies one cell past the block
VOID = 1 << 27  # it holds no fluid
COPIED = 1 << 28  # some of it or of its halo holds none: see `amr.mesh.copies`
CUT = 1 << 29  # because of a solid
REACH = 4  # of any stencil, in cells from a block


def batch_record(layout: BlockLayout, size: int) -> np.dtype:
    """Its lists are in no particular order."""

    def listing(room: int, count: int = 1) -> tuple[np.dtype, int]:
        return record("i4", "length", items=room), count

    faces = 2 * layout.dimensions
    return record(
        "i4",
        "coarser",  # whether any link is COARSER
        "outside",
        entries=(layout.entry_record, size),
        chosen=listing(size, 2),  # the entries that the phase works on: those for later, and those that can go first
        parents=listing(size),
        calm=listing(size * layout.rests),  # those that may be at rest
        copied=listing(size, int(layout.copies)),
        cut=listing(size, int(layout.domain.solid)),  # chosen entries that are set apart
        faces=listing(size * faces),  # links across faces that lead to no block, as entry * directions + direction
        edges=listing(size * (layout.directions - faces)),  # and the other such links
    )


class Batch(Traced):
    def __init__(self, mesh: Mesh, size: int, needs_wall_flux: bool) -> None:
        """Room for `size` blocks. With `needs_wall_flux`, the update looks at each face on the domain's sides."""
        self.needs_wall_flux = needs_wall_flux
        self.mesh, self.layout, self.worker, self.size = mesh, mesh.layout, mesh.worker, size
        self.notes = notes = mesh.worker.notes.batch[0]
        self.chosen, self.early, self.parents = notes.chosen[0], notes.chosen[1], notes.parents[0]
        self.faces, self.edges, self.calm = notes.faces[0], notes.edges[0], notes.calm[0]

    def __getitem__(self, number: Any) -> Record:
        return self.notes.entries[number]

    @ti.func
    def clear(self) -> None:
        """Forget the last task. A barrier must follow."""
        for turn in range(self.worker.turns(self.size)):
            entry = self[self.worker.item(turn)]
            entry.flags, entry.refine_mask, entry.keep_mask, entry.allowed, entry.pinned = 0, 0, 0, 0, 0
            for axis in ti.static(range(self.layout.dimensions)):
                entry.low[axis], entry.high[axis] = self.layout.block, -1
            if ti.static(self.layout.stiff):
                entry.leaves[0] = 0
        if self.worker.lane == 0:
            self.notes.coarser, self.notes.outside = 0, 0
            for listing in ti.static((self.chosen, self.early, self.parents, self.faces, self.edges, self.calm)):
                listing.length = 0
            if ti.static(self.layout.copies):
                self.notes.copied[0].length = 0
            if ti.static(self.layout.domain.solid):
                self.notes.cut[0].length = 0

    @ti.func
    def append(self, listing: Static, item: Int) -> None:
        listing.items[ti.atomic_add(listing.length, 1)] = item

    @ti.func
    def gather(self, share: Static, fresh: Bool, repair: Int, halfway: Int) -> None:
        """Note a share of the list of all blocks, or of fresh ones. A barrier must follow.

        Few loads stand in branches, so that they overlap.
        """
        mesh = self.mesh
        for turn in range(self.worker.turns(share.count * self.layout.directions)):
            number, direction = divide(self.worker.item(turn), self.layout.directions)
            slot = self.slot_in(share.first + number * share.stride, fresh)
            block = mesh.blocks[slot]
            level, children, index, other = block.level, block.children, block.index.load(), block.link[direction]
            neighbour, parent = mesh.blocks[ti.max(other, 0)], mesh.blocks[block.parent]
            finer, troubled, coarser = neighbour.children, neighbour.troubled[repair & 1], parent.link[direction]

            entry, newest = self[number], mesh.newest(level)
            page = ti.select(other >= 0, mesh.page(other, newest), self.scratch(number, direction))
            if direction == self.layout.centre:
                page, entry.target = mesh.page(slot, newest), mesh.page(slot, 1 - newest)
                entry.slot, entry.level, entry.children = slot, level, children
                entry.index.store(index)
                own = mesh.register(slot, ti.i32(level == halfway), 0)
                entry.registers = ti.select(mesh.tree.max_level > 0, own, self.past_halos(number))
            entry.link[direction], entry.page[direction] = other, page
            entry.finer[direction], entry.coarser[direction] = finer, coarser

            face_bit, flags, kind = 0, 0, 0
            if ti.static(self.layout.copies):
                kind = self.kind_of(block)
                if direction == self.layout.centre:
                    self.note_shape(number, block, kind)
            for face in ti.static(range(2 * self.layout.dimensions)):
                face_bit |= ti.select(direction == self.toward(face), 1 << face, 0)
            if other >= 0:
                flags = ti.select(troubled == repair, TROUBLED, 0)
                if (finer == 0) & ((face_bit != 0) | (direction == self.layout.centre)):
                    flags |= EXPOSED
                if ti.static(self.layout.diffuses):
                    flags |= ti.select(children == 0, LEAF, 0)
                if ti.static(self.layout.stiff):
                    ti.atomic_or(entry.leaves[0], ti.select(finer == 0, 1 << direction, 0))
            elif direction != self.layout.centre:
                flags = GAPPED
                if ti.static(not self.layout.copies) or (kind == 0) | ((kind != VOID) & (other == COARSER)):
                    self.note_gap(self.worker.item(turn), other, face_bit != 0)
            if (face_bit != 0) & (children == 0) & ti.select(other >= 0, finer > 0, other == COARSER):
                flags |= face_bit | BORDERING
            if ti.static(self.layout.magnetic):  # noqa: SIM102
                if (children == 0) & (other >= 0) & (finer > 0):  # an edge is refluxed too
                    flags |= self.faces_toward(direction) | BORDERING
            if other == OUTSIDE:
                flags |= face_bit << BOUNDARIES | ti.select(children == 0, face_bit, 0)
            if ti.static(self.layout.copies):
                flags |= (flags >> BOUNDARIES & KEPT_FACES) << NEAR_SIDES
                flags &= ti.select(kind == VOID, EXPOSED, -1)
                if (kind & COPIED != 0) & (other == OUTSIDE):
                    self.notes.outside = 1
            if flags != 0:
                ti.atomic_or(entry.flags, flags)

    def slot_in(self, row: Int, fresh: Bool) -> Int:
        if self.layout.shared:
            return self.mesh.listed(row)
        lists = self.mesh.blocks[row]
        return ti.select(fresh, lists.fresh, lists.listed)

    @ti.func
    def faces_toward(self, direction: Int) -> Int:
        """A bit for each face that meets the neighbour in a direction."""
        bits = 0
        for axis in ti.static(range(self.layout.dimensions)):
            direction, side = divide(direction, 3)
            bits |= ti.select(side == 1, 0, 1 << 2 * axis + (side >> 1))
        return bits

    @ti.func
    def kind_of(self, block: Static) -> Int:
        """Its flags for cells without fluid."""
        kind, void = 0, False
        if ti.static(self.layout.domain.padded):
            past = block.extent.load() - self.layout.block
            kind, void = ti.select(((past != 0) & (past < REACH)).any(), COPIED, 0), (past <= -self.layout.block).any()
        if ti.static(self.layout.domain.solid):
            kind |= ti.select(block.outline[0] == CLEAR, 0, COPIED | CUT)
            void |= block.outline[0] == WHOLLY_SOLID
        return ti.select(void, VOID, kind)

    @ti.func
    def note_shape(self, number: Int, block: Static, kind: Int) -> None:
        entry = self[number]
        if ti.static(self.layout.domain.solid):
            entry.outline[0] = block.outline[0]
        if kind & COPIED != 0:
            self.append(self.notes.copied[0], number)
            kind |= GAPPED
        if ti.static(self.layout.domain.padded):
            entry.extent.store(block.extent.load())
            for axis in ti.static(range(self.layout.dimensions)):
                if (kind != VOID) & (0 < block.extent[axis] - self.layout.block < REACH):
                    kind |= ti.select(block.extent[axis] == self.layout.block + 1, 2 << NEAR_SIDES + 2 * axis, 0)
                    self.notes.outside = 1
        ti.atomic_or(entry.flags, kind)

    def near_sides(self, flags: Int) -> Int:
        """A bit for each of the domain's sides that a block or the ring of cells around it lies against."""
        return flags >> (NEAR_SIDES if self.layout.domain.padded else BOUNDARIES)

    def side_at(self, entry: Record, axis: int) -> Int:
        """The cell whose lower face is the domain's upper side, if that is near."""
        return entry.extent[axis] if self.layout.domain.padded else self.layout.block

    def end(self, entry: Record, axis: int) -> Int:
        """The cell whose lower face is the block's upper one, or the domain's if that comes first."""
        return ti.min(entry.extent[axis], self.layout.block) if self.layout.domain.padded else self.layout.block

    @ti.func
    def within(self, entry: Static, cell: Index) -> Index:
        """The nearest cell in the domain."""
        for axis in ti.static(range(cell.n)):
            if entry.link[self.toward(2 * axis)] == OUTSIDE:
                cell[axis] = ti.max(cell[axis], 0)
            if ti.static(self.layout.domain.padded) or entry.link[self.toward(2 * axis + 1)] == OUTSIDE:
                cell[axis] = ti.min(cell[axis], self.side_at(entry, axis) - 1)
        return cell

    @ti.func
    def behind_side(self, entry: Static, cell: Index, axis: Static) -> Int:
        """The address of a cell beyond a side. Past that side's end, of the last one along it."""
        return self.address(entry, ti.select(unit(axis, cell.n), cell, self.within(entry, cell)))

    @ti.func
    def choose(self, count: Int, wanted: Int, some_early: Bool, cut_apart: Bool) -> None:
        """List the parents, and the blocks with all the `wanted` flags. Those without gaps may be listed as early.

        A barrier must follow.
        """
        for turn in range(self.worker.turns(count)):
            number = self.worker.item(turn)
            flags = self[number].flags
            if self[number].children > 0:
                self.append(self.parents, number)
            if flags & (wanted | RESTING * self.layout.rests | VOID * self.layout.copies) == wanted:
                if ti.static(self.layout.domain.solid):  # noqa: SIM102
                    if cut_apart & (flags & CUT != 0):
                        self.append(self.notes.cut[0], number)
                        continue
                self.append(self.notes.chosen[ti.i32(some_early & (flags & GAPPED == 0))], number)

    @ti.func
    def note_gap(self, item: Int, link: Int, across_face: Bool) -> None:
        if link == COARSER:
            self.notes.coarser = 1
        else:
            self.notes.outside = 1
        if across_face:
            self.append(self.faces, item)
        else:
            self.append(self.edges, item)

    def toward(self, face: int) -> int:
        """The direction of a face."""
        return int(self.layout.centre + (2 * (face % 2) - 1) * 3 ** (face // 2))

    @ti.func
    def scratch(self, number: Int, direction: Int) -> Int:
        """The page that stands in for a missing neighbour."""
        off_centre = 0
        for axis in ti.static(range(self.layout.dimensions)):
            direction, side = divide(direction, 3)
            off_centre |= ti.select(side != 1, 1 << axis, 0)
        return self.past_halos(number) - self.layout.halo_scratch + (off_centre - 1) * self.layout.cells

    def past_halos(self, number: Int) -> Int:
        """Where the rest of an entry's scratch starts."""
        return (self.worker.number * self.size + number) * self.layout.scratch_per_block + self.layout.halo_scratch

    def account_page(self, number: Int, account: Int) -> Int:
        """The scratch for what each of an entry's cells gains in a step."""
        return self.past_halos(number) + self.layout.surface + (account - SIDE_ACCOUNTS) * self.layout.cells

    def copy_page(self, number: Int) -> Int:
        return self.account_page(number, self.layout.cell_accounts)

    @ti.func
    def address(self, entry: Static, cell: Index) -> Int:
        """Where a cell of a block or of its halo is. No ghost cells are stored."""
        direction, at = locate(cell, self.layout.block)
        return entry.page[direction] + at
