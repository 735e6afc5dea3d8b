"""One step of one block: unsplit, with one Riemann solve per face (Toro 2009, ch. 14).

    predict   the states on the faces at the half step: see `amr.schemes.reconstruction`
    solve     f = face_flux(the states on the two sides of a face)
    collect   q(new) = q - sum over axes of dt/dx (f above - f below) + dt source(w(1/2))

A barrier lies on each side of `solve`, and there is no other: a lane collects only from faces that it alone writes
next. In 3D a tile is swept upwards, so that a cell's floor is solved with its own plane, and the cell is finished with
the next.
"""

from typing import Any

import taichi as ti

from amr.device import LaneGroup, Segment, Traced
from amr.mesh.batch import Batch
from amr.mesh.fields import Role
from amr.mesh.indexing import divide, flatten
from amr.schemes.diffusion import TileDiffusion
from amr.schemes.faces import CAREFUL, CAREFUL_FLOOR, Faces
from amr.schemes.new_cells import NewCells
from amr.schemes.reconstruction import BESIDE_MARK, MARKED, Linear
from amr.schemes.repair import Marks
from amr.schemes.resistivity import cell_diffusion
from amr.schemes.tile import Tile
from amr.schemes.tile_buffer import TileBuffer
from amr.schemes.tiling import Tiling
from solvers.equilibrium import Atmosphere
from solvers.gravity import Gravity
from solvers.sources import integrate_source
from solvers.types import NOTHING, Index, Int, Point, State, Static


class BlockUpdate(Traced):
    is_pushed = False  # whether cells have a `push` on them besides: see `note_push`
    is_cut = False

    def __init__(self, kind: type[Linear], limiter: Any, tiling: Tiling, batch: Batch, state: Any) -> None:
        """`state` has the kernel's `monitor`, `arrays`, `walls` and `dt_over_dx`."""
        monitor, arrays, dt_over_dx = state.monitor, state.arrays, state.dt_over_dx
        self.dt_over_dx = dt_over_dx  # dt / dx along each axis, which is the same on every level
        self.batch, self.monitor, self.tiling = batch, monitor, tiling
        self.mesh, self.layout, self.worker = batch.mesh, batch.layout, batch.worker
        self.marks, self.buffer = Marks(batch, monitor, arrays.marks), TileBuffer(batch, tiling)
        self.faces, self.system = self.make_faces(arrays.inflows), batch.mesh.system
        self.new_cells = NewCells(self.marks, self.is_cut)
        self.reconstruction = self.make_reconstruction(kind, limiter, self.buffer, dt_over_dx)
        if self.layout.diffuses:
            self.diffusion = TileDiffusion(
                self.faces, cell_diffusion(batch, state, self.is_cut, batch.layout.dimensions == 3)
            )
        self.sweeps, self.has_records = self.layout.dimensions == 3, bool(self.layout.places(Role.RECORD))
        self.gravity_axes = self.system.sources.gravity_axes
        if self.gravity_axes:
            self.gravity = Gravity(self.system)

    def make_faces(self, inflows: Segment) -> Any:
        return Faces(self.buffer, inflows)

    def make_reconstruction(self, kind: type[Linear], *arguments: Any) -> Linear:
        return kind(*arguments)

    def note_push(self, tile: Static, lane: Int, place: Index) -> None:
        """Keep what a cell loses to surfaces that are no faces, while its faces still hold its predicted states."""

    def felt(self, tile: Static, place: Index, flux: State, axis: Static, side: Static, rise: Static) -> State:
        """The flux through the lower (-1) or upper (1) face of a cell, times that face's weight over the cell's."""
        return flux

    def start(self, tile: Tile, repair: Int) -> None:
        tile.start(repair)

    def begin(self, group: LaneGroup, tile: Tile) -> None:
        """Send for whatever else the first tile needs, or a sweep's first plane."""

    def system_in(self, tile: Any, place: Index) -> Any:
        """The equations in a cell at the middle of the step, with the pull of the gas's own gravity."""
        pull = None
        if self.layout.gravitates:
            pull = self.mesh.pull(self.batch.address(tile.entry, tile.cell(place, 0))).load()
        return self.mesh.at(tile.entry, tile.cell(place, 0), 0.5, pull)

    def first_gain(self, tile: Static, place: Index) -> State:
        """What diffusion brings a cell in half a step."""
        return self.diffusion.first_gain(tile, place) if self.layout.diffuses else ti.Vector([0.0] * self.layout.fields)

    def note_half(self, tile: Static, place: Index, half: State) -> None:
        """A cell's state at the middle of the step."""
        if self.layout.diffuses:
            self.diffusion.note(tile, place, half)

    @property
    def finishes_late(self) -> bool:
        """Whether a cell's losses are held across a barrier, beyond which more come."""
        return self.layout.diffuses

    @ti.func
    def run(self, blocks: Static, repair: Int) -> None:
        """Step a list of the batch's blocks."""
        batch, tiling, buffer = self.batch, self.tiling, self.buffer
        groups = ti.static(self.worker.space.groups)
        group = LaneGroup(self.worker, tiling, forgetful=self.sweeps or self.has_records)
        number = self.entry_in(blocks, 0)
        if ti.static(not self.sweeps):
            first = Tile(batch, tiling, 0, number)
            buffer.send_for(group, first)
            self.begin(group, first)
            buffer.fill(group, first)
            self.worker.barrier()
        for turn in range(divide(blocks.length + groups - 1, groups)[0] * tiling.tiles):
            tile = Tile(batch, tiling, turn, number)
            self.start(tile, repair)
            number = self.entry_in(blocks, turn + 1)
            if ti.static(self.sweeps):
                self.sweep(group, tile)
            else:
                self.step(group, tile, Tile(batch, tiling, turn + 1, number))

    @ti.func
    def step(self, group: Static, tile: Static, following: Static) -> None:
        """Of a tile that is in the buffer, which then gets the following one."""
        buffer = self.buffer
        if ti.static(self.has_records and group.parallel):
            group.on_ring(buffer.prefetch_records, tile, self.tiling.ring)
        group.on_cells([self.keep_old], tile, 0)
        buffer.send_for(group, following)
        self.predict_plane(group, tile)
        self.worker.barrier()
        self.faces.solve_plane(group, tile)
        if ti.static(self.layout.diffuses):
            group.on_cells([self.diffuse], tile, 0)
        if ti.static(self.has_records):
            group.on_cells([self.recall], tile, 0)
        if following.active:
            buffer.fill(group, following)
        self.worker.barrier()
        group.on_cells([self.collect], tile, 0)
        self.new_cells.write_out(group, tile)
        self.faces.keep_edges(group, tile)

    @ti.func
    def entry_in(self, blocks: Static, turn: Int) -> Int:
        """This group's entry in a turn, or -1."""
        row = divide(turn, self.tiling.tiles)[0] * self.worker.space.groups + self.worker.group
        return ti.select(row < blocks.length, blocks.items[ti.min(row, self.batch.size - 1)], -1)

    @ti.func
    def sweep(self, group: Static, tile: Static) -> None:
        """The plane below the block is predicted too, from the one below it."""
        block, buffer = self.layout.block, self.buffer
        if ti.static(group.parallel):
            group.on_buffer(buffer.locate_column, tile)
        for plane in range(-2 - 2 * buffer.lead, -1):
            tile.move(plane)
            buffer.send_for(group, tile)
        self.begin(group, tile)
        for plane in range(-1 - 2 * buffer.lead, -1):
            tile.move(plane)
            buffer.fill(group, tile)
        self.worker.barrier()
        for plane in range(-1, block + 1):
            tile.move(plane)
            self.step_plane(group.anew(plane + 1), tile)

    @ti.func
    def step_plane(self, group: Static, tile: Static) -> None:
        block, buffer, plane = self.layout.block, self.buffer, tile.plane
        tile.forget()
        buffer.fill(group, tile)
        self.predict_plane(group, tile)
        if plane < block:
            buffer.send_for(group, tile)
        if plane >= 0:
            group.on_cells([self.cross_floor, self.faces.keep_floor, self.leave_plane], tile, 0)
        if ti.static(self.layout.diffuses):
            self.worker.barrier()
            if plane > 0:
                group.on_cells([self.diffuse], tile, 0)
                self.new_cells.write_out(group, tile)
        else:
            if plane > 0:
                self.new_cells.write_out(group, tile)
            self.worker.barrier()
        if 0 <= plane < block:
            self.faces.solve_plane(group, tile)
            self.worker.barrier()
            group.on_cells([self.collect], tile, 0)
            self.faces.keep_edges(group, tile)

    @ti.func
    def predict_plane(self, group: Static, tile: Static) -> None:
        if tile.repair > 0:
            group.on_cells([self.heed_marks], tile, self.tiling.rim)
        group.on_cells([self.predict], tile, self.tiling.rim)
        if ti.static(self.is_pushed):
            group.on_cells([self.note_push], tile, 0)

    @ti.func
    def heed_marks(self, tile: Static, lane: Int, place: Index) -> None:
        cell = tile.cell(self.tiling.place(self.worker.afresh(lane)), 0)
        marked, beside = self.marks.near(tile.entry, cell, tile.repair)
        flags = self.buffer.flags(place)
        flags.store(flags.load() & CAREFUL | ti.select(marked, MARKED, 0) | ti.select(beside, BESIDE_MARK, 0))

    @ti.func
    def predict(self, tile: Static, lane: Int, place: Index) -> None:
        """Find the states on the cell's faces at the half step."""
        system, flags = self.system_in(tile, place), self.buffer.flags(place)
        earlier = flags.load()[0]
        marks = ti.select(tile.repair > 0, earlier, 0)
        gain = self.first_gain(tile, place)
        w, half, slopes, bulges, careful, pull = self.reconstruction.predict(tile, place, system, marks, gain)
        half, down, up = self.reconstruction.fall_back(system, w, half, slopes, marks & (MARKED | BESIDE_MARK) == 0)
        if ti.static(system.sources.active):
            slopes, down, up = up * slopes, -1.0, 1.0
            weight = ti.Vector([0.0] * half.n)
            if ti.static(system.terms.equilibrium):  # gravity then acts on the excess of density alone
                rest, support = self.reconstruction.rest(tile, place), self.reconstruction.support(tile, place)
                weight = Atmosphere(system).weight(rest, support, half[0], tile.dt)
                half -= 0.5 * Atmosphere(system).fall(tile.dt)  # the prediction has it already
            steps = self.reconstruction.steps(tile, place)
            half, slopes, loss, stiffness = integrate_source(system, half, slopes, steps, tile.dt)
            if ti.static(self.reconstruction.curved):
                loss += system.sources.bulge_increment(slopes, bulges, steps)
            if ti.static(system.replaces("source")):
                self.monitor.note_stiffness(ti.select(lane < self.tiling.inner, stiffness, 0.0))
            if ti.static(system.terms.equilibrium):
                loss += weight
            for axis in ti.static(self.gravity_axes):  # this much of gravity's work comes from the faces instead
                loss += 2 * self.gravity.work(pull[axis], half * half[1 + axis])
            if ti.static(self.layout.tides):  # noqa: SIM102
                if marks & MARKED != 0:
                    loss -= Gravity(system).cushion(half, tile.dt)
            tile.source_loss[place].store(loss)
        if ti.static(2 in self.gravity_axes):
            tile.pull_below[place].store(tile.pull[place].load())
        if ti.static(self.gravity_axes):
            tile.pull[place].store(self.with_tides(tile, place, system, pull))
        self.note_half(tile, place, half)
        for axis in ti.static(range(self.layout.dimensions)):
            middle = half + bulges[axis, :] if ti.static(self.reconstruction.curved) else half
            if ti.static(axis == 2):
                if self.tiling.has_floor(lane):
                    tile.beneath[place].store(tile.top[place].load())
                    tile.top[place].store(self.on_face(tile, place, middle + up * slopes[axis, :], axis, 1))
                careful |= ti.select((careful | earlier) & (1 << axis), CAREFUL_FLOOR, 0)
            elif self.tiling.owns_face(lane, place, axis, True):
                upper = self.on_face(tile, place, middle + up * slopes[axis, :], axis, 1)
                self.faces.lower(place, axis, 1).store(upper)
            tile.lower[axis][place].store(self.on_face(tile, place, middle + down * slopes[axis, :], axis, -1))
        flags.store(ti.Vector([careful]))
        if ti.static(not self.worker.parallel):  # noqa: SIM102
            if lane >= self.tiling.inner:
                self.buffer.prefetch_on_host(tile, lane)

    @ti.func
    def with_tides(self, tile: Static, place: Index, system: Static, pull: Point) -> State:
        """The gas's own gravity works with its value on each face, or a jump in density would lose energy."""
        if ti.static(self.layout.tides):
            axes = ti.static(self.layout.dimensions)
            tide = self.mesh.tide(self.batch.address(tile.entry, tile.cell(place, 0))).load()
            whole = ti.Vector([Gravity(system).along(axis) for axis in ti.static(range(axes))])
            tide *= ti.select(whole == 0, 0.5 * tile.dt, pull / whole)
            return ti.Vector([pull[n] for n in ti.static(range(axes))] + [tide[n] for n in ti.static(range(axes))])
        else:
            return pull

    @ti.func
    def work_on(self, pull: State, flux: State, axis: Static, side: Static) -> State:
        """Gravity's, on what passes a cell's lower (-1) or upper (1) face."""
        if ti.static(self.layout.tides):
            pull[axis] += side * pull[self.layout.dimensions + axis]
        return self.gravity.work(pull[axis], flux)

    @ti.func
    def on_face(self, tile: Static, place: Index, w: State, axis: Static, side: Static) -> State:
        if ti.static(self.system.terms.equilibrium):
            w *= self.reconstruction.face_factors(tile, place, axis, side)
        return w

    def keep_old(self, tile: Static, lane: Int, place: Index) -> None:
        tile.old[place].store(self.buffer.arrival(tile, place, 0).load())

    @ti.func
    def recall(self, tile: Static, lane: Int, place: Index) -> None:
        """Load the cell's records, which then arrive while the lanes wait for one another."""
        at = tile.source + flatten(tile.cell(place, 0), self.layout.block)
        tile.records[place].store(self.mesh.records[at].load())

    @ti.func
    def cross_floor(self, tile: Static, lane: Int, place: Index) -> None:
        """Load the cell below, and solve the face above it."""
        below = flatten(tile.cell(place, 0), self.layout.block) - ti.select(tile.plane > 0, self.layout.face_cells, 0)
        tile.old[place].store(self.mesh.data[tile.source + below].load())
        if ti.static(self.has_records):
            tile.records[place].store(self.mesh.records[tile.source + below].load())
        self.faces.solve_floor(tile, lane, place)

    @ti.func
    def leave_plane(self, tile: Static, lane: Int, place: Index) -> None:
        """The flux between two planes finishes the lower one's cell."""
        floor, net = tile.lower[2][place].load(), ti.Vector([NOTHING] * self.layout.fields)
        flux, ceiling = self.dt_over_dx[2] * floor, floor
        if tile.plane > 0:
            if ti.static(self.is_cut):
                ceiling = self.felt(tile, place, floor, 2, 1, -1)
                flux = self.dt_over_dx[2] * ceiling
            below = tile.net[place].load() + self.system.sources.one_sided_flux(flux, -1, 2)
            if ti.static(2 in self.gravity_axes):
                below -= self.book(tile, place, self.work_on(tile.pull_below[place].load(), ceiling, 2, 1))
            if ti.static(self.finishes_late):
                tile.held[place].store(below)
                if ti.static(self.system.sources.active):
                    tile.finished_gain[place].store(tile.source_gain[place].load())
            else:
                self.new_cells.commit(tile, place, below)
        if ti.static(self.is_cut):  # noqa: SIM102
            if tile.plane < self.layout.block:
                floor = self.felt(tile, place, floor, 2, -1, 0)
                flux = self.dt_over_dx[2] * floor
        if ti.static(self.system.sources.active):
            net = tile.source_loss[place].load()
            tile.source_gain[place].store(-net)
        if ti.static(2 in self.gravity_axes):
            net -= self.book(tile, place, self.work_on(tile.pull[place].load(), floor, 2, -1))
        tile.net[place].store(net - self.system.sources.one_sided_flux(flux, 1, 2))

    @ti.func
    def diffuse(self, tile: Static, lane: Int, place: Index) -> None:
        loss = self.diffusion.loss(tile, lane, place)
        if ti.static(self.sweeps):
            self.new_cells.commit(tile, place, tile.held[place].load() + loss)
        else:
            tile.held[place].store(loss)

    @ti.func
    def book(self, tile: Static, place: Index, gain: State) -> State:
        tile.source_gain[place].store(tile.source_gain[place].load() + gain)
        return gain

    @ti.func
    def net_loss(self, tile: Static, place: Index) -> State:
        """Of a cell so far, with that through its faces across the tile's axes."""
        system, net = self.system, ti.Vector([NOTHING] * self.layout.fields)
        if ti.static(system.sources.active and not self.sweeps):
            tile.source_gain[place].store(-tile.source_loss[place].load())
        for axis in ti.static(range(self.tiling.axes)):
            above, below = self.faces.lower(place, axis, 1).load(), tile.lower[axis][place].load()
            if ti.static(self.layout.domain.padded):
                self.faces.keep_side(tile, place, above, axis)
            above, below = self.felt(tile, place, above, axis, 1, 0), self.felt(tile, place, below, axis, -1, 0)
            net += self.dt_over_dx[axis] * (
                system.sources.one_sided_flux(above, -1, axis) - system.sources.one_sided_flux(below, 1, axis)
            )
            if ti.static(self.layout.tides):
                pull = tile.pull[place].load()
                net -= self.book(tile, place, self.work_on(pull, above, axis, 1) + self.work_on(pull, below, axis, -1))
            elif ti.static(axis in self.gravity_axes):
                net -= self.book(tile, place, self.gravity.work(tile.pull[place].load()[axis], above + below))
        if ti.static(self.is_pushed):
            net += tile.push[place].load()
        if ti.static(self.sweeps or system.sources.active):
            net += tile.net[place].load()
        return net

    @ti.func
    def collect(self, tile: Static, lane: Int, place: Index) -> None:
        net = self.net_loss(tile, place)
        if ti.static(self.sweeps):
            tile.net[place].store(net)
        elif ti.static(self.layout.diffuses):
            self.new_cells.commit(tile, place, net + tile.held[place].load())
        else:
            self.new_cells.commit(tile, place, net)
