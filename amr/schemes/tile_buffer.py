"""A plane of a tile with its halo, in a worker's shared memory.

Cells are sent for while the plane before is still being solved. They arrive as conserved values, and the lane that
asked for each turns it into primitive ones.
"""

from typing import Any

import taichi as ti

from amr.device import Traced
from amr.mesh.batch import Batch
from amr.mesh.indexing import flatten
from amr.schemes.tiling import Tiling
from solvers.types import Index, Int, Static


class TileBuffer(Traced):
    def __init__(self, batch: Batch, tiling: Tiling) -> None:
        self.batch, self.tiling, self.sweeps = batch, tiling, batch.layout.dimensions == 3
        self.mesh, self.layout, self.worker = batch.mesh, batch.layout, batch.worker
        self.values = self.worker.shared(0, self.layout.fields, self.worker.space.groups * tiling.buffer_cells)

    def index(self, place: Index) -> Int:
        return self.tiling.in_buffer(place) + self.worker.group * self.tiling.buffer_cells

    def cell(self, place: Index, offset: int = 0) -> Any:
        return self.values.near(self.index(place), offset)

    def flags(self, place: Index, offset: int = 0) -> Any:
        """An integer that goes with a cell, as a vector of one."""
        return self.worker.flags.near(self.index(place), offset)

    def stored(self, tile: Any, place: Index, rise: int) -> Any:
        return self.mesh.data[self.batch.address(tile.entry, tile.cell(place, rise))]

    @ti.func
    def prime(self, tile: Static, lane: Int, place: Index) -> None:
        """Load the planes that a sweep starts from."""
        here, above = self.stored(tile, place, 0).load(), self.stored(tile, place, 1).load()
        self.cell(place).store(self.mesh.system.primitive(here))
        tile.above[place].store(self.mesh.system.primitive(above))

    @ti.func
    def send_for(self, group: Static, tile: Static) -> None:
        """Ask for the tile's cells, or in 3D for what its next plane needs. No lane may still be reading the buffer."""
        if ti.static(group.parallel):
            group.on_cells([self.request], tile, self.tiling.ring)
        else:  # the tile's own rows are plain copies
            tile.look_up(2)
            group.on_cells([self.request_inner], tile, 0)
            group.on_ring(self.request, tile, self.tiling.ring)
        group.on_outer_halo(self.request_outer, tile)

    @ti.func
    def request(self, tile: Static, lane: Int, place: Index) -> None:
        self.fetch(tile, place, self.stored(tile, place, 2))

    @ti.func
    def request_inner(self, tile: Static, lane: Int, place: Index) -> None:
        self.fetch(tile, place, self.mesh.data[tile.first + flatten(place, self.layout.block)])

    @ti.func
    def fetch(self, tile: Static, place: Index, source: Static) -> None:
        if ti.static(self.sweeps):
            tile.below[place].store(self.cell(place).load())
        self.worker.copy_in(source, self.cell(place))

    @ti.func
    def request_outer(self, tile: Static, place: Index) -> None:
        self.worker.copy_in(self.stored(tile, place, 1), self.cell(place))

    @ti.func
    def fill(self, group: Static, tile: Static) -> None:
        """Take in what was sent for. A barrier must follow."""
        self.worker.await_copies()
        group.on_cells([self.receive], tile, self.tiling.ring)
        group.on_outer_halo(self.receive_outer, tile)

    @ti.func
    def receive(self, tile: Static, lane: Int, place: Index) -> None:
        mine = self.cell(place)
        q = mine.load()
        if ti.static(self.sweeps):
            mine.store(tile.above[place].load())
            tile.above[place].store(self.mesh.system.primitive(q))
        else:
            mine.store(self.mesh.system.primitive(q))
            tile.old[place].store(q)

    @ti.func
    def receive_outer(self, tile: Static, place: Index) -> None:
        mine = self.cell(place)
        mine.store(self.mesh.system.primitive(mine.load()))

    def spread(self, lane: Int) -> Int:
        """For each lane of the ring a cell of a block's plane, evenly spaced."""
        return (lane - self.tiling.inner) * (self.layout.block**self.tiling.axes // self.tiling.ring)

    @ti.func
    def prefetch_plane(self, tile: Static, lane: Int, place: Index) -> None:
        self.worker.prefetch(
            self.mesh.data[tile.source + (tile.plane + 2) * self.layout.face_cells + self.spread(lane)]
        )

    @ti.func
    def prefetch_records(self, tile: Static, lane: Int, place: Index) -> None:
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
