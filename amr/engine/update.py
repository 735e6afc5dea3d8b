"""One step of one block: MUSCL-Hancock, unsplit, with one Riemann solve per face (van Leer 1984; Toro 2009, ch. 14)."""

from typing import Any

import taichi as ti

from amr.device import LINE, Run, Traced
from amr.engine.repair import Marks
from amr.engine.tiling import Tiling
from amr.mesh.batch import BORDERS, BOUNDARIES, EXPOSED, TROUBLED, Batch
from amr.mesh.indexing import flatten, flatten_face, unit
from amr.mesh.monitor import Monitor
from solvers.types import Bool, Index, Int, Pair, Slopes, State, Static

NOTHING = -0.0  # to start a sum with: unlike 0.0, adding it is no operation at all


class Job(Traced):
    """A plane of a tile, and what each lane remembers about it between stages."""

    corner: Any
    plane: Any

    def __init__(self, update: "BlockUpdate", entry: Any, active: Any, borders: Any, repair: Any) -> None:
        self.entry, self.active, self.borders, self.repair = entry, active, borders, repair
        private, fields = update.worker.private, update.shape.fields
        self.lower = [private(fields) for _ in range(update.tiling.axes)]  # the states on a cell's lower faces
        self.net = private(fields)  # what has left the cell so far
        if update.shape.dimensions == 3:
            self.below, self.above = private(fields), private(fields)
            self.top = private(fields)  # the state on the upper face of the cell below
        else:
            self.old = private(update.shape.stored)

    def move(self, corner: Any, plane: Any) -> None:
        self.corner, self.plane = corner, plane


class BlockUpdate(Traced):
    def __init__(self, batch: Batch, monitor: Monitor, tiling: Tiling, limiter: Any, arrays: Any, ratio: Run) -> None:
        self.batch, self.monitor, self.tiling, self.limiter = batch, monitor, tiling, limiter
        self.marks, self.inflows = Marks(batch, monitor, arrays.marks), arrays.inflows
        self.mesh, self.shape, self.worker = batch.mesh, batch.shape, batch.worker
        self.equations = batch.mesh.equations
        self.ratio = ratio  # dt / dx along each axis
        self.dt, self.end = ratio[self.shape.dimensions], ratio[self.shape.dimensions + 1]
        self.sweeps = self.shape.dimensions == 3

        fields, self.teams = self.shape.fields, self.worker.space.teams
        window, faces = self.teams * tiling.window, self.teams * tiling.faces
        self.window = self.worker.shared(0, fields, window)  # primitive values
        self.careful = self.worker.notes.careful  # per cell of the window, a bit for each axis's faces
        self.faces = [  # first the state below each face, then the flux through it
            self.worker.shared(fields * (window + axis * faces), fields, faces) for axis in range(tiling.axes)
        ]

    @ti.func
    def run(self, number: Int, count: Int, repair: Int) -> None:
        block = ti.static(self.shape.block)
        entry, tiling = self.batch[ti.min(number, count - 1)], self.tiling
        needed = EXPOSED | ti.select(repair > 0, TROUBLED, 0)
        active, borders = (number < count) & (entry.flags & needed == needed), entry.flags & BORDERS
        tiles = tiling.across**tiling.axes
        if ti.static(self.teams == 1):  # with no other team to meet at the barriers, an idle one can leave
            tiles, active = ti.select(active, tiles, 0), True
        for tile in range(tiles):
            job, corner = Job(self, entry, active, borders, repair), tiling.corner(tile)
            if ti.static(self.sweeps):
                job.move(corner, -2)
                self.worker.each_lane(self.prime, job, tiling.lanes, tiling.inner)
            for plane in range(-1 * self.sweeps, block * self.sweeps + 1):
                job.move(corner, plane)
                if ti.static(self.worker.parallel):  # a CPU prefetches by itself
                    self.look_ahead(number, count, plane)
                self.worker.each_lane(self.gather, job, tiling.lanes, tiling.inner)
                self.worker.barrier()
                self.worker.each_lane(self.predict, job, tiling.lanes, tiling.inner)
                self.worker.barrier()
                if 0 <= plane < block:
                    self.worker.each_lane(self.solve, job, tiling.inner + tiling.ring // 2, tiling.inner)
                    self.worker.barrier()
                    self.worker.each_lane(self.collect, job, tiling.inner, tiling.inner)

    @ti.func
    def look_ahead(self, number: Int, count: Int, plane: Int) -> None:
        """Have lanes that are soon idle ask for the task's next block, or for a later plane of this one."""
        cells = ti.static(self.shape.block**self.tiling.axes)
        line = (self.worker.space.team_threads - 1 - self.worker.team_lane) * LINE
        if ti.static(self.sweeps):
            if (line < cells) & (plane + 3 < self.shape.block) & (number < count):
                self.mesh.store[self.batch[number].page[self.shape.centre] + (plane + 3) * cells + line].prefetch()
        elif (line < cells) & (number + self.teams < count):
            self.mesh.store[self.batch[number + self.teams].page[self.shape.centre] + line].prefetch()

    def in_window(self, place: Index) -> Int:
        return self.tiling.in_window(place) + self.worker.team * self.tiling.window

    def lower_face(self, place: Index, axis: int) -> Int:
        return self.tiling.lower_face(place, axis) + self.worker.team * self.tiling.faces

    @ti.func
    def cell(self, job: Static, place: Index, rise: Static) -> Index:
        """The block's cell at a place in the tile, so many planes above the current one."""
        cell = job.corner + place
        if ti.static(self.sweeps):
            return ti.Vector([cell[0], cell[1], job.plane + rise])
        else:
            return cell

    @ti.func
    def fetch(self, job: Static, place: Index, rise: Static) -> State:
        return self.mesh.data[self.batch.address(job.entry, self.cell(job, place, rise))].load()

    @ti.func
    def prime(self, job: Static, lane: Int) -> None:
        place = self.tiling.place(lane)
        here, above = self.fetch(job, place, 0), self.fetch(job, place, 1)
        self.window[self.in_window(place)].store(self.equations.primitive(here))
        job.above[lane].store(self.equations.primitive(above))

    @ti.func
    def gather(self, job: Static, lane: Int) -> None:
        """Fill the window. Both loads start before either is used."""
        tiling = self.tiling
        place, outer = tiling.place(lane), ti.Vector([0.0] * self.shape.fields)
        if lane < tiling.rim:
            outer = self.fetch(job, tiling.rim_place(lane), 0)
        q = self.fetch(job, place, 1)
        w, mine = self.equations.primitive(q), self.window.near(self.in_window(place), 0)
        if ti.static(self.sweeps):
            job.below[lane].store(mine.load())
            mine.store(job.above[lane].load())
            job.above[lane].store(w)
        else:
            mine.store(w)
            if ti.static(self.shape.stored == self.shape.fields):
                job.old[lane].store(q)
        if lane < tiling.rim:
            self.window.near(self.in_window(tiling.rim_place(lane)), 0).store(self.equations.primitive(outer))

    @ti.func
    def predict(self, job: Static, lane: Int) -> None:
        """Find the states on the cell's faces at the half step."""
        tiling, place = self.tiling, self.tiling.place(lane)
        at, equations = self.in_window(place), self.mesh.at(job.entry.slot, self.cell(job, place, 0), 0.5)
        if ti.static(self.shape.stored > self.shape.fields and not self.sweeps):  # noqa: SIM102
            if lane < tiling.inner:  # long before `commit` needs them
                own = flatten(self.cell(job, place, 0), self.shape.block)
                job.old[lane].store(self.mesh.store[job.entry.page[self.shape.centre] + own].load())
        half, slopes, careful = self.reconstruct(job, lane, place, equations)
        net = ti.Vector([0.0] * self.shape.fields)
        if ti.static(equations.has_source):
            half = equations.driven(half, 0.5 * self.dt)
            for axis in ti.static(range(self.shape.dimensions)):
                net += self.ratio[axis] * equations.within(half, slopes[axis, :], axis)
            net -= self.dt * equations.source(half)

        for axis in ti.static(range(tiling.axes)):
            if tiling.owns_face(lane, axis, True):
                self.faces[axis].near(self.lower_face(place, axis) + tiling.face_stride(axis), 0).store(
                    half + slopes[axis, :]
                )
            job.lower[axis][lane].store(half - slopes[axis, :])
        if ti.static(self.sweeps):
            if (job.plane >= 0) & (lane < tiling.inner):
                # The flux between two planes finishes the lower one's cell.
                beneath = self.cell(job, place, -1)
                old = self.mesh.store[
                    job.entry.page[self.shape.centre] + flatten(ti.max(beneath, 0), self.shape.block)
                ].load()
                floor = (careful | self.careful[at]) & 4 != 0
                flux = self.ratio[2] * self.flux(job, place, job.top[lane].load(), half - slopes[2, :], floor, 2)
                if job.plane > 0:
                    self.commit(job, beneath, old, job.net[lane].load() + equations.felt(flux, -1, 2))
                job.net[lane].store(net - equations.felt(flux, 1, 2))
            job.top[lane].store(half + slopes[2, :])
        elif ti.static(equations.has_source):
            job.net[lane].store(net)
        self.careful[at] = careful

    @ti.func
    def reconstruct(self, job: Static, lane: Int, place: Index, equations: Static) -> Pair:
        """A cell's value at the half step, its slopes, and a bit for each axis whose faces need the careful flux."""
        axes, tiling = self.shape.dimensions, self.tiling
        at = self.in_window(place)
        w, careful = self.window.near(at, 0).load(), 0
        slopes, change = self.flat(), ti.Vector([NOTHING] * self.shape.fields)
        for axis in ti.static(range(self.shape.dimensions)):
            before, after = w, w
            if ti.static(axis < tiling.axes):
                before = self.window.near(at, -tiling.window_stride(axis)).load()
                after = self.window.near(at, tiling.window_stride(axis)).load()
            else:
                before, after = job.below[lane].load(), job.above[lane].load()
            slopes[axis, :] = equations.slope(before, w, after, self.limiter)
            change += self.ratio[axis] * equations.change(w, slopes[axis, :], axis)
            careful |= ti.select(equations.strong_shock(before, after, axis), (1 << axes) - 1 - (1 << axis), 0)

        half, slopes = equations.confine(w, equations.half_step(w, change), slopes, self.ratio)
        good = True
        for axis in ti.static(range(self.shape.dimensions)):
            good &= equations.admissible(half + slopes[axis, :]) & equations.admissible(half - slopes[axis, :])
        if job.repair > 0:
            marked, beside = self.marks.near(job.entry, self.cell(job, place, 0), job.repair)
            good, careful = good & (not (marked | beside)), careful | ti.select(marked, (1 << axes) - 1, 0)
        if not good:
            half, slopes = w, self.flat()
        return half, slopes, careful

    @ti.func
    def flat(self) -> Slopes:
        return ti.Matrix([[0.0] * self.shape.fields] * self.shape.dimensions)

    @ti.func
    def solve(self, job: Static, lane: Int) -> None:
        tiling, place = self.tiling, self.tiling.place(lane)
        at = self.in_window(place)
        for axis in ti.static(range(tiling.axes)):
            if tiling.owns_face(lane, axis, False):
                face = self.faces[axis].near(self.lower_face(place, axis), 0)
                careful = (self.careful[at] | self.careful[at - tiling.window_stride(axis)]) & (1 << axis) != 0
                face.store(self.flux(job, place, face.load(), job.lower[axis][lane].load(), careful, axis))

    @ti.func
    def flux(self, job: Static, place: Index, left: State, right: State, careful: Bool, axis: Static) -> State:
        """The flux through a cell's lower face. It is sealed at a wall, and kept where it borders another level."""
        cell, block = self.cell(job, place, 0), self.shape.block
        equations = self.mesh.at(job.entry.slot, cell, 0.5).on_face(axis, -1)
        flux = equations.face_flux(left, right, careful, axis)
        if job.borders != 0:
            upper = ti.cast(cell[axis] == block, ti.i32)
            bits = ti.select((cell[axis] == 0) | (upper != 0), job.borders >> (2 * axis + upper), 0)
            if bits & 1 != 0:  # a redone block replaces its own share of the register
                first = self.mesh.register(job.entry.slot, self.worker.notes.substep, 2 * axis + upper)
                self.mesh.data[first + flatten_face(cell, self.shape.block, axis)].store(flux)
            if ti.static(self.batch.seals):  # noqa: SIM102
                if bits >> BOUNDARIES & 1 != 0:
                    inflow = self.inflows[self.batch.address(job.entry, cell + (upper - 1) * unit(axis, cell.n))]
                    if inflow >= 0:
                        flux = equations.sealed(flux, ti.select(upper, left, right), inflow, 2 * upper - 1, axis)
        return flux

    @ti.func
    def collect(self, job: Static, lane: Int) -> None:
        tiling, equations = self.tiling, self.equations
        place, net = tiling.place(lane), ti.Vector([NOTHING] * self.shape.fields)
        for axis in ti.static(range(tiling.axes)):
            lower = self.lower_face(place, axis)
            leaving = equations.felt(self.faces[axis].near(lower, tiling.face_stride(axis)).load(), -1, axis)
            net += self.ratio[axis] * (leaving - equations.felt(self.faces[axis].near(lower, 0).load(), 1, axis))
        if ti.static(self.sweeps or equations.has_source):
            net += job.net[lane].load()
        if ti.static(self.sweeps):
            job.net[lane].store(net)
        else:
            self.commit(job, self.cell(job, place, 0), job.old[lane].load(), net)

    @ti.func
    def commit(self, job: Static, cell: Index, old: State, net: State) -> None:
        mesh, slot, at = self.mesh, job.entry.slot, flatten(cell, self.shape.block)
        equations = mesh.at(slot, cell, 1)
        q = equations.finish(old[: self.shape.fields] - net, old, self.dt)
        mesh.store[job.entry.target + at].store(equations.track(q, old, self.end))
        good = self.monitor.accept(equations, q)
        if (not good) | equations.overshoots(q, old):
            self.marks.mark(slot, cell, equations.primitive(q), good, job.repair)
