"""Diffusion that is too strong for the update: half a root step of it on all levels at once, before and after the flow.

Each half is one step of RKL2 (Meyer, Balsara and Aslam 2014), whose s stages reach (s^2 + s - 2) / 4 explicit steps:

    Y[j] = Y[0] + mu (Y[j-1] - Y[0]) + nu (Y[j-2] - Y[0]) + weight h M(Y[j-1]) + again (Y[1] - Y[0])

Levels are restricted and refluxed after every stage, so each stage is conservative, and stable across their edges.
"""

from functools import partial
from types import SimpleNamespace

import taichi as ti

from amr.device import Record, Traced, evaluated, record
from amr.mesh.batch import BOUNDARIES, Batch
from amr.mesh.indexing import divide, flatten, flatten_face, unflatten
from amr.schemes.cell_diffusion import CellDiffusion
from amr.schemes.reflux import Synchroniser
from solvers.diffusion import Diffusion
from solvers.types import Index, Int, Pair, Real, State, Static

# The stage's coefficients. `share` is the part that its fluxes have in the whole step, and `tail` a sum of 1 / j.
STAGE = record("f8", "mu", "nu", "weight", "again", "share", "tail", "progress")
MEASURES = CHANGE, BEND, SPREAD = range(3)  # of a step, by which its error is judged


@ti.func
def reach_of(stages: Int) -> Real:
    return 0.25 * ti.f64(stages * stages + stages - 2)


@ti.func
def stages_for(reach: Real) -> Int:
    """An odd number, which damps the shortest waves best."""
    return ti.max(ti.i32(ti.ceil(0.5 * (ti.sqrt(9 + 16 * ti.min(reach, 1e9)) - 1))), 3) | 1


@ti.func
def b(j: Int) -> Real:
    j = ti.max(j, 2)
    return ti.f64(j * j + j - 2) / ti.f64(2 * j * (j + 1))


@ti.func
def weight_of(j: Int, stages: Int) -> Real:
    return ti.select(j == 1, b(1), ti.f64(2 * j - 1) / j * b(j) / b(j - 1)) / reach_of(stages)


@ti.func
def set_stage(stage: Static, j: Int, stages: Int) -> None:
    """What enters at stage j has grown by j (1/j + ... + 1/s) b(s) / b(j) at the end. The first also has the rest."""
    stage.weight, stage.mu, stage.nu, stage.again, stage.progress = weight_of(j, stages), 0.0, 0.0, 0.0, 0.0
    if j == 1:
        share, tail = ti.f64(1.0), ti.f64(0.0)
        for n in range(stages - 1):
            later = stages - n
            tail += 1 / ti.f64(later)
            share -= later * tail * b(stages) / b(later) * weight_of(later, stages)
        stage.share, stage.tail = share, tail
    else:
        stage.mu, stage.nu = stage.weight * reach_of(stages), -ti.f64(j - 1) / j * b(j) / b(j - 2)
        stage.again = (b(j - 1) - 1) * stage.weight / weight_of(1, stages)
        stage.share, stage.tail = j * stage.tail * b(stages) / b(j) * stage.weight, stage.tail - 1 / ti.f64(j)
        stage.progress = ti.select(j == 2, b(1), reach_of(j - 1)) / reach_of(stages)


class Stage(Traced):
    """Its fluxes go in the registers of the first substep. Those of the second add up what crosses the sides."""

    def __init__(self, batch: Batch, cells: CellDiffusion, stage: Record, number: Int) -> None:
        self.batch, self.cells, self.stage, self.number = batch, cells, stage, number
        self.mesh, self.layout, self.worker = batch.mesh, batch.layout, batch.worker

    def state(self, entry: Record, cell: Index, step: tuple[int, ...]) -> State:
        q = self.mesh.data[self.batch.address(entry, cell + ti.Vector(step))].load()
        return evaluated(Diffusion(self.mesh.system).variables(self.mesh.system.primitive(q)))

    def loss(self, number: Int, cell: Index) -> Pair:
        entry = self.batch[number]
        per_spacing = evaluated(self.worker.reciprocal(self.mesh.geometry.spacing(entry.level, 0)))
        at = SimpleNamespace(entry=entry, number=number, flags=entry.flags, per_spacing=per_spacing)
        at.registers, at._data_oriented = partial(self.mesh.register, entry.slot, 0, 0), True
        read = self.cells.stencil(lambda step: self.state(entry, cell, step))
        loss, stiffness = self.cells.loss(read, at, cell, 0, lambda *given: self.keep(entry, *given))
        self.cells.watch(entry, cell, stiffness, read((0,) * self.layout.dimensions))
        return loss

    @ti.func
    def keep(self, entry: Static, cell: Index, flux: State, axis: Static) -> None:
        mesh, face = self.mesh, 2 * axis + ti.i32(cell[axis] > 0)
        at = mesh.register(entry.slot, 0, face) + flatten_face(cell, self.layout.block, axis)
        flux = mesh.volumes.through(entry, cell, flux, axis)
        mesh.data[at].store(flux)
        if entry.flags >> (BOUNDARIES + face) & 1:
            total = mesh.data[at + self.layout.surface]
            total.store(ti.select(self.number > 1, total.load(), 0.0) + ti.cast(0.5 * self.stage.share, float) * flux)

    @ti.func
    def run(self, leaves: Static) -> None:
        """Stage 0 changes nothing, and only finds how stiff the diffusion is."""
        mesh = self.mesh
        fields = ti.static(self.layout.fields)
        for turn in range(self.worker.turns(leaves.length * self.layout.cells)):
            row, at = divide(self.worker.item(turn), self.layout.cells)
            number = leaves.items[row]
            entry = self.batch[number]
            loss = self.loss(number, unflatten(at, self.layout.block, self.layout.dimensions))
            whole = mesh.store[entry.page[self.layout.centre] + at].load()
            whole[:fields] = self.advanced(mesh.data, entry, at, whole[:fields], loss[:fields])
            if ti.static(loss.n > fields):
                slopes = ti.static(self.layout.first_slope)
                whole[slopes:] = self.advanced(mesh.slopes, entry, at, whole[slopes:], loss[fields:])
            mesh.store[entry.target + at].store(whole)

    @ti.func
    def advanced(self, view: Static, entry: Static, at: Int, q: State, loss: State) -> State:
        """Some of a cell's fields after this stage."""
        stage, origin = self.stage, q
        start, first = [view[self.mesh.stage_page(entry.slot, n) + at] for n in ti.static(range(2))]
        change = -ti.cast(0.5 * stage.weight * (1 << entry.level), float) * loss
        if self.number <= 1:
            start.store(q)
        else:
            if self.number == 2:
                first.store(q)
            origin = start.load()
            change += ti.cast(stage.mu, float) * (q - origin)
            change += ti.cast(stage.nu, float) * (view[entry.target + at].load() - origin)
            change += ti.cast(stage.again, float) * (first.load() - origin)
        return origin + change

    @ti.func
    def first_stage(self, entry: Static, at: Int) -> State:
        return self.mesh.data[self.mesh.stage_page(entry.slot, 1) + at].load()

    @ti.func
    def measure(self, entry: Static, at: Int, which: Int, means: State, stages: Int) -> State:
        """How far a cell has come, how far that is from Euler's step, or how far it is from the mean gas."""
        mesh, monitor = self.mesh, self.cells.monitor
        q = mesh.data[entry.page[self.layout.centre] + at].load()
        start = mesh.data[mesh.stage_page(entry.slot, 0) + at].load()
        found = abs(q - start)
        if which == CHANGE:
            cell = unflatten(at, self.layout.block, self.layout.dimensions)
            system = mesh.at(entry, cell)
            if (not monitor.accept(system, q)) | system.bounds.overshoots(q, start):
                monitor.give_up(entry, cell, system.primitive(q))
        elif which == BEND:
            straight = (self.first_stage(entry, at) - start) / ti.cast(weight_of(1, stages), float)
            found = ti.min(abs(q - start - straight), found)
        else:
            found = abs(q - q[0] * means)
            for field in ti.static(self.layout.magnetic_places):
                found[field] = abs(q[field] - means[field])
        return found


class StageSynchroniser(Synchroniser):
    """Both levels have taken the same step, whose length is in `stage`. Its states need not be admissible."""

    stage: Record
    refunds = False

    def substep(self, number: Int) -> Int:
        return 0

    @property
    def has_edges(self) -> bool:
        return super().has_edges and "resistivity" in self.mesh.system.terms.diffusion

    def length(self, entry: Static) -> Real:
        return ti.cast(0.5 * self.stage.weight * (1 << entry.level), float)

    @ti.func
    def correct(self, entry: Static, cell: Index, correction: State) -> None:
        here = self.mesh.data[entry.page[self.layout.centre] + flatten(cell, self.layout.block)]
        here.store(here.load() + self.length(entry) * correction)
