"""One step of one block with a magnetic field: the gas's update, and constrained transport of the field on its faces.

    predict   as for a gas. The field across each face is predicted from the mean of v x B around its edges
    solve     every face within the tile's rim, since each edge needs the four around it
    edges     their electric field: see `amr.schemes.edges`
    finish    the gas by its fluxes, and the field by the edges

A barrier lies between each two of them.
"""

from functools import partial
from typing import Any

import taichi as ti

from amr.device import Segment
from amr.mesh.batch import KEPT_FACES
from amr.mesh.indexing import flatten
from amr.schemes.block_update import BlockUpdate
from amr.schemes.circulation import Circulation
from amr.schemes.edges import Edges, MagneticFaces
from amr.schemes.faces import SIDES
from amr.schemes.tile import LaneLocal, Tile
from solvers.magnetism import Magnetism
from solvers.types import NOTHING, Index, Int, Pair, State, Static


class MagneticUpdate(BlockUpdate):
    finishes_late = True

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.axes, self.physics = self.layout.dimensions, Magnetism(self.system)
        self.circulation = Circulation(self.batch, self.faces.inflows, self.dt_over_dx)
        self.edges, self.resists = Edges(self.faces, self.circulation), "resistivity" in self.system.terms.diffusion
        self.gives_sides = self.axes > 1 and arguments[-1].interpreter.compiled

    def make_faces(self, inflows: Segment) -> Any:
        return MagneticFaces(self.buffer, inflows, self.dt_over_dx)

    def start(self, tile: Any, repair: Int) -> None:
        tile.start(repair)
        kept = partial(LaneLocal, self.worker, self.tiling)
        tile.held, tile.across = kept(self.layout.fields), kept(self.axes)
        if self.sweeps:
            tile.finished_gain, tile.edge_below, tile.face_below = kept(self.layout.fields), kept(1), [kept(2), kept(2)]
        elif self.layout.diffuses:
            tile.diffused = kept(self.diffusion.cells.width)

    @ti.func
    def step(self, group: Static, tile: Static, following: Static) -> None:
        self.forget(tile)
        self.buffer.send_for(group, following)
        self.predict_plane(group, tile)
        if following.active:
            group.on_cells([self.send_for_slopes], following, self.tiling.rim)
        self.worker.barrier()
        self.faces.solve_plane(group, tile)
        if ti.static(self.layout.diffuses):
            group.on_cells([self.diffuse], tile, 0)
        if following.active:
            self.buffer.fill(group, following)
        self.worker.barrier()
        group.on_cells([self.recall, self.collect], tile, 0)
        self.faces.keep_edges(group, tile)
        self.solve_edges(group, tile)
        self.finish_plane(group, tile)

    @ti.func
    def step_plane(self, group: Static, tile: Static) -> None:
        block, plane = self.layout.block, tile.plane
        self.forget(tile)
        self.buffer.fill(group, tile)
        self.predict_plane(group, tile)
        if plane < block:
            self.buffer.send_for(group, tile)
            group.on_cells([self.send_for_slopes], tile, self.tiling.rim)
        if plane >= 0:
            group.on_cells([self.faces.solve_floor, self.edges.note_floor], tile, self.tiling.rim)
            group.on_cells([self.faces.keep_floor, self.leave_plane], tile, 0)
        self.worker.barrier()
        self.faces.solve_plane(group, tile)
        self.worker.barrier()
        if plane > 0:
            group.on_cells([self.recall], tile, 0)
        if 0 <= plane < block:
            group.on_cells([self.collect], tile, 0)
            self.faces.keep_edges(group, tile)
        self.solve_edges(group, tile)
        if plane > 0:
            self.finish_plane(group, tile)
        if ti.static(self.layout.diffuses):
            self.worker.barrier()

    def forget(self, tile: Any) -> None:
        late = [tile.beneath, tile.finished_gain] if self.sweeps else []
        for kept in (*tile.lower, tile.held, tile.old, tile.records, tile.across, *late):
            kept.abandon()

    @ti.func
    def solve_edges(self, group: Static, tile: Static) -> None:
        if ti.static(self.axes > 1):
            group.on_cells([self.edges.solve], tile, self.tiling.rim)
            if ti.static(self.batch.needs_wall_flux):  # noqa: SIM102
                if tile.flags & SIDES != 0:
                    group.on_cells([self.edges.close_walls], tile, self.tiling.rim)
        self.worker.barrier()

    @ti.func
    def finish_plane(self, group: Static, tile: Static) -> None:
        if ti.static(self.axes > 1):  # noqa: SIM102
            if tile.flags & KEPT_FACES != 0:
                group.on_cells([self.keep_circulation], tile, 0)
        group.on_cells([self.finish], tile, 0)
        self.new_cells.write_out(group, tile)

    def begin(self, group: Any, tile: Tile) -> None:
        if self.sweeps:
            tile.move(-2)
        group.on_cells([self.send_for_slopes], tile, self.tiling.rim)

    def send_for_slopes(self, tile: Static, lane: Int, place: Index) -> None:
        """Of a tile's cell, or of that in a sweep's next plane. They are there after the buffer's next `fill`."""
        self.worker.copy_in(
            self.mesh.slopes[self.batch.address(tile.entry, tile.cell(place, 1))], self.edges.slopes(place)
        )

    @ti.func
    def first_gain(self, tile: Static, place: Index) -> State:
        """Also predict the field across the cell's faces.

        With unlimited differences, the mean of that from a face's two cells is a curl, and so has no divergence.
        """
        fields, first = ti.static(self.layout.fields, self.layout.magnetic)
        gain = BlockUpdate.first_gain(self, tile, place)
        across = self.reconstruction.near(tile, place)[first : first + self.axes]
        for axis in ti.static(range(self.axes)):
            before, after = self.reconstruction.beside(tile, place, axis)
            span = 0.25
            if ti.static(self.gives_sides):
                before, after, span = self.outside(tile, place, before, after, axis)
            for other in ti.static(range(self.axes)):
                if ti.static(other != axis):
                    rise = self.physics.induction(after, axis, other) - self.physics.induction(before, axis, other)
                    across[other] -= (span * self.dt_over_dx[axis]) * rise
        if ti.static(self.resists):
            across += gain[first : first + self.axes]
            self.edges.slopes(place).store(self.edges.slopes(place).load() + gain[fields:])
        tile.across[place].store(across)
        return gain[:fields]

    @ti.func
    def outside(self, tile: Static, place: Index, before: State, after: State, axis: Static) -> Pair:
        """A cell just beyond a side takes its difference outwards, so that a given electric field holds on the side."""
        near, cell, span = self.batch.near_sides(tile.flags) >> 2 * axis, tile.cell(place, 0)[axis], 0.25
        if (near & 1 != 0) & (cell == -1):
            after, span = self.reconstruction.near(tile, place), 0.5
        elif (near & 2 != 0) & (cell == self.batch.side_at(tile.entry, axis)):
            before, span = self.reconstruction.near(tile, place), 0.5
        return before, after, span

    def note_half(self, tile: Static, place: Index, half: State) -> None:
        super().note_half(tile, place, half)
        if self.axes > 1:
            self.edges.note_centre(place, half)

    @ti.func
    def on_face(self, tile: Static, place: Index, w: State, axis: Static, side: Static) -> State:
        w = BlockUpdate.on_face(self, tile, place, w, axis, side)
        w[self.layout.magnetic + axis] = tile.across[place].load()[axis] + side * self.edges.slopes(place).load()[axis]
        return w

    @ti.func
    def recall(self, tile: Static, lane: Int, place: Index) -> None:
        """Load the cell that is about to be finished, which then arrives while the lanes wait for one another."""
        stored = self.mesh.store[tile.source + flatten(tile.cell(place, -1), self.layout.block)].load()
        tile.old[place].store(stored)
        tile.records[place].store(stored[self.layout.fields :])

    @ti.func
    def diffuse(self, tile: Static, lane: Int, place: Index) -> None:
        tile.diffused[place].store(self.diffusion.loss(tile, lane, place))

    def collect(self, tile: Static, lane: Int, place: Index) -> None:
        (tile.net if self.sweeps else tile.held)[place].store(self.net_loss(tile, place))

    @ti.func
    def keep_circulation(self, tile: Static, lane: Int, place: Index) -> None:
        """Diffusion's part comes second in a sweep, and else first."""
        adding = (self.mesh.space.explicit != 0) & (self.resists and not self.sweeps)
        cell, edges = tile.cell(place, -1), self.edges.of_cell(place)
        self.circulation.keep(tile.entry, tile.flags, tile.entry.registers, cell, edges, adding)

    @ti.func
    def finish(self, tile: Static, lane: Int, place: Index) -> None:
        fields, first = ti.static(self.layout.fields, self.layout.magnetic)
        net, slopes = tile.held[place].load(), ti.Vector([NOTHING] * self.axes)
        net[first] = 0.0
        if ti.static(self.axes > 1):
            net[first : first + self.axes], slopes = self.circulation.losses(self.edges.of_cell(place))
        if ti.static(self.layout.diffuses):
            loss = self.diffused(tile, lane, place)
            net += loss[:fields]
            if ti.static(self.resists):
                slopes += loss[fields:]
        records = tile.records[place].load()
        records[records.n - self.axes :] -= slopes
        tile.records[place].store(records)
        self.new_cells.commit(tile, place, net)

    def diffused(self, tile: Any, lane: Int, place: Index) -> State:
        return self.diffusion.loss(tile, lane, place) if self.sweeps else tile.diffused[place].load()
