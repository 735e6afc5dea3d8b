"""One step of one block: MUSCL-Hancock, unsplit, with one Riemann solve per face (van Leer 1984; Toro 2009, ch. 14)."""

from typing import Any

import taichi as ti

from amr.device import Run, Traced
from amr.engine.design import Design
from amr.engine.faces import CAREFUL, CAREFUL_FLOOR, Faces
from amr.engine.repair import Marks
from amr.engine.team import Job, Team
from amr.engine.window import Window
from amr.mesh.batch import Batch
from amr.mesh.indexing import divide, flatten
from amr.mesh.monitor import Monitor
from solvers.limiters import QUICKER
from solvers.types import NOTHING, Index, Int, Pair, Slopes, State, Static

MARKED, BESIDE_MARK = 16, 32  # a cell's flags, from a repair's marks until the cell is predicted


class BlockUpdate(Traced):
    def __init__(self, design: Design, batch: Batch, monitor: Monitor, arrays: Any, ratio: Run) -> None:
        self.batch, self.monitor, self.tiling = batch, monitor, design.tiling
        self.mesh, self.shape, self.worker = batch.mesh, batch.shape, batch.worker
        self.marks, self.window = Marks(batch, monitor, arrays.marks), Window(batch, design.tiling)
        self.faces, self.equations = Faces(self.window, arrays.inflows), batch.mesh.equations
        self.limiter = QUICKER.get((design.limiter, self.worker.unit), design.limiter)
        self.ratio = ratio  # dt / dx along each axis, which is the same on every level
        self.sweeps, self.has_records = self.shape.dimensions == 3, self.shape.stored > self.shape.fields

    @ti.func
    def run(self, blocks: Static, repair: Int, halfway: Int) -> None:
        """Step a list of the batch's blocks. Those on the level `halfway` take their second substep."""
        batch, tiling, window = self.batch, self.tiling, self.window
        teams = ti.static(self.worker.space.teams)
        team, number = Team(self.worker, tiling, forgetful=self.sweeps or self.has_records), self.entry_in(blocks, 0)
        if ti.static(not self.sweeps):
            window.send_for(team, Job(batch, tiling, 0, number))
        for turn in range(divide(blocks.length + teams - 1, teams)[0] * tiling.tiles):
            job = Job(batch, tiling, turn, number)
            job.start(repair, halfway)
            number = self.entry_in(blocks, turn + 1)
            if ti.static(self.sweeps):
                self.sweep(team, job)
            else:
                self.predict_plane(team, job)
                self.worker.barrier()
                window.send_for(team, Job(batch, tiling, turn + 1, number))
                if ti.static(self.has_records):
                    team.on_ring(window.prefetch_records, job, tiling.ring)
                team.on_cells([self.faces.solve], job, tiling.ring // 2)
                if ti.static(self.has_records):
                    team.on_cells([self.recall], job, 0)
                self.worker.barrier()
                team.on_cells([self.collect], job, 0)
                self.faces.keep_edges(team, job)

    @ti.func
    def entry_in(self, blocks: Static, turn: Int) -> Int:
        """This team's entry in a turn, or -1."""
        row = divide(turn, self.tiling.tiles)[0] * self.worker.space.teams + self.worker.team
        return ti.select(row < blocks.length, blocks.items[ti.min(row, self.batch.size - 1)], -1)

    @ti.func
    def sweep(self, team: Static, job: Static) -> None:
        """Sending for a plane takes the last one into registers, so here it waits until the faces are solved."""
        block, tiling, window = self.shape.block, self.tiling, self.window
        job.move(-2)
        team.on_cells([window.prime], job, tiling.ring)
        window.send_for(team, job)
        for plane in range(-1, block + 1):
            job.move(plane)
            self.predict_plane(team, job)
            if plane >= 0:
                team.on_cells([self.cross_floor, self.faces.keep_floor, self.leave_plane], job, 0)
            self.worker.barrier()
            if plane + 2 < block:
                team.on_ring(window.prefetch_plane, job, tiling.ring)
            if 0 <= plane < block:
                team.on_cells([self.faces.solve], job, tiling.ring // 2)
                self.worker.barrier()
                window.send_for(team, job)
                team.on_cells([self.collect], job, 0)
                self.faces.keep_edges(team, job)
            elif plane < 0:
                window.send_for(team, job)

    @ti.func
    def predict_plane(self, team: Static, job: Static) -> None:
        if job.repair > 0:
            team.on_cells([self.heed_marks], job, self.tiling.ring)
        self.window.fill(team, job)
        self.worker.barrier()
        team.on_cells([self.predict], job, self.tiling.ring)

    @ti.func
    def heed_marks(self, job: Static, lane: Int, place: Index) -> None:
        cell = job.cell(self.tiling.place(self.worker.afresh(lane)), 0)
        marked, beside = self.marks.near(job.entry, cell, job.repair)
        flags = self.window.flags(place)
        flags.store(flags.load() & CAREFUL | ti.select(marked, MARKED, 0) | ti.select(beside, BESIDE_MARK, 0))

    @ti.func
    def predict(self, job: Static, lane: Int, place: Index) -> None:
        """Find the states on the cell's faces at the half step."""
        equations, flags = self.mesh.at(job.entry, job.cell(place, 0), 0.5), self.window.flags(place)
        earlier = flags.load()[0]
        half, slopes, careful = self.reconstruct(job, place, equations, ti.select(job.repair > 0, earlier, 0))
        if ti.static(equations.has_source):
            half = equations.driven(half, 0.5 * job.dt)
            job.within[place].store(equations.loss_within(half, slopes, self.ratio, job.dt))
        for axis in ti.static(range(self.shape.dimensions)):
            if ti.static(axis == 2):
                job.beneath[place].store(job.top[place].load())
                job.top[place].store(half + slopes[axis, :])
                careful |= ti.select((careful | earlier) & (1 << axis), CAREFUL_FLOOR, 0)
            elif self.tiling.owns_face(lane, axis, True):
                self.faces.lower(place, axis, 1).store(half + slopes[axis, :])
            job.lower[axis][place].store(half - slopes[axis, :])
        flags.store(ti.Vector([careful]))

    @ti.func
    def reconstruct(self, job: Static, place: Index, equations: Static, flags: Int) -> Pair:
        """A cell's value at the half step, its slopes, and a bit for each axis whose faces need the careful flux."""
        every_axis, tiling = (1 << self.shape.dimensions) - 1, self.tiling
        w, careful = self.window.cell(place).load(), ti.select(flags & MARKED, every_axis, 0)
        slopes, change = self.flat(), ti.Vector([NOTHING] * self.shape.fields)
        for axis in ti.static(range(self.shape.dimensions)):
            before, after = w, w
            if ti.static(axis < tiling.axes):
                before = self.window.cell(place, -tiling.window_stride(axis)).load()
                after = self.window.cell(place, tiling.window_stride(axis)).load()
            else:
                before, after = job.below[place].load(), job.above[place].load()
            slopes[axis, :] = equations.slope(before, w, after, self.limiter)
            change += self.ratio[axis] * equations.change(w, slopes[axis, :], axis)
            careful |= ti.select(equations.strong_shock(before, after, axis), every_axis - (1 << axis), 0)

        half, slopes = equations.confine(w, equations.half_step(w, change), slopes, self.ratio)
        good = flags & (MARKED | BESIDE_MARK) == 0
        for axis in ti.static(range(self.shape.dimensions)):
            good &= equations.admissible_faces(half, slopes[axis, :])
        if not good:
            half, slopes = w, self.flat()
        return half, slopes, careful

    @ti.func
    def flat(self) -> Slopes:
        return ti.Matrix([[0.0] * self.shape.fields] * self.shape.dimensions)

    @ti.func
    def recall(self, job: Static, lane: Int, place: Index) -> None:
        """Load the cell's records, which then arrive while the lanes wait for one another."""
        job.records[place].store(self.mesh.records[job.source + flatten(job.cell(place, 0), self.shape.block)].load())

    @ti.func
    def cross_floor(self, job: Static, lane: Int, place: Index) -> None:
        """The cell below is loaded first, so that it arrives while the face is solved."""
        below = flatten(job.cell(place, 0), self.shape.block) - ti.select(job.plane > 0, self.shape.face_cells, 0)
        job.old[place].store(self.mesh.data[job.source + below].load())
        if ti.static(self.has_records):
            job.records[place].store(self.mesh.records[job.source + below].load())
        self.faces.solve_floor(job, lane, place)

    @ti.func
    def leave_plane(self, job: Static, lane: Int, place: Index) -> None:
        """The flux between two planes finishes the lower one's cell."""
        flux, net = self.ratio[2] * job.lower[2][place].load(), ti.Vector([NOTHING] * self.shape.fields)
        if job.plane > 0:
            self.commit(job, place, job.cell(place, -1), job.net[place].load() + self.equations.felt(flux, -1, 2))
        if ti.static(self.equations.has_source):
            net = job.within[place].load()
        job.net[place].store(net - self.equations.felt(flux, 1, 2))

    @ti.func
    def collect(self, job: Static, lane: Int, place: Index) -> None:
        equations, net = self.equations, ti.Vector([NOTHING] * self.shape.fields)
        for axis in ti.static(range(self.tiling.axes)):
            lower = self.faces.lower(place, axis) if ti.static(self.sweeps) else job.lower[axis][place]
            leaving = equations.felt(self.faces.lower(place, axis, 1).load(), -1, axis)
            net += self.ratio[axis] * (leaving - equations.felt(lower.load(), 1, axis))
        if ti.static(self.sweeps or equations.has_source):
            net += job.net[place].load()
        if ti.static(self.sweeps):
            job.net[place].store(net)
        else:
            self.commit(job, place, job.cell(place, 0), net)

    @ti.func
    def commit(self, job: Static, place: Index, cell: Index, net: State) -> None:
        fields = ti.static(self.shape.fields)
        equations, at = self.mesh.at(job.entry, cell, 1), flatten(cell, self.shape.block)
        old = ti.Vector([0.0] * self.shape.stored)
        old[:fields] = job.old[place].load()
        if ti.static(self.has_records):
            old[fields:] = job.records[place].load()
        if ti.static(equations.has_terrain):  # spelt out, so that no sums are compiled for it
            net[ti.static(equations.fields.index(equations.terrain_field))] = 0.0
        q = equations.finish(old[:fields] - net, old, job.dt)
        self.mesh.store[job.target + at].store(equations.track(q, old, job.end))
        good = self.monitor.accept(equations, q)
        if (not good) | equations.overshoots(q, old):
            self.marks.mark(job.entry, self.worker.afresh(at), equations.primitive(q), good, job.repair)
