"""A tile with its halo, in a worker's shared memory: three or five of its planes in 3D, and else the tile and the next.

A GPU sends for cells while others are being solved. They arrive as conserved values, and the lane that asked for each
turns it into primitive ones. A new plane takes the place of the lowest, so on a GPU the places rotate. A CPU
moves the planes down instead: its loops are vectorised only if their addresses are fixed.
"""

from typing import Any

import taichi as ti

from amr.device import Traced, evaluated
from amr.device.lanes import ignoring_lane
from amr.mesh.batch import Batch
from amr.mesh.indexing import flatten, locate
from amr.schemes.tiling import Tiling
from solvers.types import Index, Int, Static


class TileBuffer(Traced):
    def __init__(self, batch: Batch, tiling: Tiling) -> None:
        self.batch, self.tiling, self.sweeps = batch, tiling, batch.layout.dimensions == 3
        self.mesh, self.layout, self.worker = batch.mesh, batch.layout, batch.worker
        self.lead = tiling.lead
        self.plane_cells = self.worker.space.groups * tiling.buffer_cells
        self.values = self.worker.shared(0, self.layout.fields, tiling.planes * self.plane_cells)

    def index(self, place: Index) -> Int:
        return self.tiling.in_buffer(place) + self.worker.group * self.tiling.buffer_cells

    def cell(self, tile: Any, place: Index, offset: int = 0, rise: int = 0) -> Any:
        """In the tile's plane, or so many above it."""
        if self.sweeps and self.worker.parallel:
            return self.values.near(
                self.index(place) + tile.layers[rise % self.tiling.planes] * self.plane_cells, offset
            )
        return self.values.near(self.index(place), offset + rise % self.tiling.planes * self.plane_cells)

    def near(self, tile: Any, place: Index, step: tuple[int, ...]) -> Any:
        """The primitive values at an offset from a cell."""
        return self.cell(tile, place, self.offset(step), sum(step[2:])).load()

    def offset(self, step: tuple[int, ...]) -> int:
        return sum(step[axis] * self.tiling.buffer_stride(axis) for axis in range(self.tiling.axes))

    def arrival(self, tile: Any, place: Index, rise: int) -> Any:
        """Where a cell comes to lie before it is converted."""
        return self.cell(tile, place, rise=rise if self.sweeps and self.worker.parallel else -self.lead)

    def flags(self, place: Index, offset: int = 0) -> Any:
        """An integer that goes with a cell, as a vector of one."""
        return self.worker.flags.near(self.index(place), offset)

    def stored(self, tile: Any, place: Index, rise: int) -> Any:
        return self.mesh.data[self.batch.address(tile.entry, tile.cell(place, rise))]

    def rest(self, tile: Any, place: Index, step: Index) -> Any:
        """The equilibrium at an offset from a cell. It is read in place."""
        return self.mesh.records[self.batch.address(tile.entry, tile.cell(place, 0) + step)].load()

    def send_for(self, group: Any, tile: Any) -> None:
        """Ask for the tile's cells, or for its plane after next. No other lane may still be reading their place."""
        if group.parallel:
            group.on_buffer(self.request, tile)

    def fill(self, group: Any, tile: Any) -> None:
        """Take in the tile's cells, or its next plane. Other lanes can read them after a barrier."""
        if group.parallel:
            self.worker.await_copies()
        else:
            tile.look_up(self.lead)
            group.on_cells([self.copy_inner], tile, 0)  # the tile's own rows are plain copies
            group.on_ring(ignoring_lane(self.copy), tile, self.tiling.rim)
            group.on_outer_halo(self.copy, tile)
        group.on_buffer(self.receive, tile)

    def locate_column(self, tile: Any, place: Index) -> None:
        """Note which neighbour in x and y holds the cells above and below a place, and where."""
        direction, at = locate(evaluated(tile.corner + place), self.layout.block)
        self.flags(place, self.plane_cells).store(ti.Vector([at << 4 | direction]))

    @ti.func
    def request(self, tile: Static, place: Index) -> None:
        if ti.static(self.sweeps):
            column = self.flags(place, self.plane_cells).load()[0]
            side, plane = locate(ti.Vector([tile.plane + (self.lead + 1)]), self.layout.block)
            at = tile.entry.page[9 * side + (column & 15)] + (column >> 4) + plane * self.layout.face_cells
            self.worker.copy_in(self.mesh.data[at], self.arrival(tile, place, self.lead + 1))
        else:
            self.worker.copy_in(self.stored(tile, place, 0), self.arrival(tile, place, 0))

    def copy(self, tile: Any, place: Index) -> None:
        self.arrival(tile, place, 1).store(self.stored(tile, place, self.lead).load())

    def copy_inner(self, tile: Any, lane: Int, place: Index) -> None:
        self.arrival(tile, place, 1).store(self.mesh.data[tile.first + flatten(place, self.layout.block)].load())

    @ti.func
    def receive(self, tile: Static, place: Index) -> None:
        q = self.arrival(tile, place, self.lead).load()
        for rise in ti.static(range(-self.lead, self.lead) if self.sweeps and not self.worker.parallel else ()):
            self.cell(tile, place, 0, rise).store(self.cell(tile, place, 0, rise + 1).load())
        self.cell(tile, place, 0, ti.static(self.lead * self.sweeps)).store(self.mesh.system.primitive(q))

    def spread(self, lane: Int) -> Int:
        """For each lane of the ring a cell of a block's plane, evenly spaced."""
        return (lane - self.tiling.inner) * (self.layout.block**self.tiling.axes // self.tiling.ring)

    def prefetch_records(self, tile: Any, lane: Int, place: Index) -> None:
        self.worker.prefetch(self.mesh.records[tile.source + self.spread(lane)])

    @ti.func
    def prefetch_on_host(self, tile: Static, lane: Int) -> None:
        """A CPU's loop over the ring waits on arithmetic, so it fetches what this plane writes and the next reads."""
        mesh, layout = self.mesh, self.layout
        at = self.spread(lane) + ti.max(tile.plane - 1, 0) * layout.face_cells
        self.worker.prefetch(mesh.store[tile.target + at])
        if ti.static(layout.stored > layout.fields):
            self.worker.prefetch(mesh.records[tile.source + at])
        if ti.static(self.sweeps):
            self.worker.prefetch(mesh.data[tile.source + 4 * layout.face_cells + at])
        else:  # the next block is most likely the neighbour along x, whose own such neighbour is in the next slot
            self.worker.prefetch(mesh.data[tile.entry.page[layout.centre + 1] + mesh.tree.slot_size + at])
