"""The persistent kernel: every worker serves tickets until the schedule ends the launch."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import taichi as ti

from amr.device import Record, Traced, Worker, Workspace, record
from amr.engine import tally
from amr.engine.control import CLOCK, CONTROL, Phase
from amr.engine.queue import Queue
from amr.engine.reflux import Synchroniser
from amr.engine.schedule import Schedule
from amr.engine.tiling import Tiling
from amr.engine.transaction import Transaction
from amr.engine.update import BlockUpdate
from amr.errors import InputError
from amr.mesh.batch import Batch
from amr.mesh.boundary import Boundaries
from amr.mesh.estimate import Estimator
from amr.mesh.halo import Filler
from amr.mesh.indexing import divide
from amr.mesh.interpreter import Interpreter
from amr.mesh.layout import Shape
from amr.mesh.monitor import Monitor
from amr.mesh.subdivide import Subdivider
from amr.mesh.terrain import Terrain
from amr.mesh.view import Mesh, Model
from solvers.limiters import WITH_MIN_MAX
from solvers.types import Int


@dataclass(frozen=True)
class Design:
    """Everything that is compiled into the kernel. All else about a case is data."""

    model: Model
    limiter: Any
    interprets: bool  # whether the kernel can run expressions
    threads: int  # the most for a worker

    def key(self) -> tuple[Any, ...]:
        return self.model.key(), self.limiter, self.interprets

    @property
    def shape(self) -> Shape:
        return self.model.shape

    @property
    def constants(self) -> int:
        """The cells' aspect, the equations' parameters, and the step: dt / dx, dt and the time at its end."""
        return 2 * self.shape.dimensions + 2 + len(self.model.parameters)

    def workspace(self, tiling: Tiling, teams: int = 1) -> Workspace:
        entries = (self.shape.entry_record, self.shape.batch)
        notes = record(
            "i4", "ticket", "fastest", "coarser", "outside", "substep", entries=entries, careful=teams * tiling.window
        )
        reals = max(teams * tiling.shared_reals, tally.shared_reals(self.shape))
        return Workspace(tiling.lanes, reals, notes, tiling.private_reals, teams)

    @cached_property
    def tiling(self) -> Tiling:
        """The largest tiles that fit in a GPU's shared memory."""
        tiling = Tiling.coarsest(self.shape)
        while not self.workspace(tiling).fits(self.model.real):
            if tiling.edge <= 2:
                raise InputError(f"The equations have {self.shape.fields} fields, too many for a GPU's shared memory.")
            tiling = Tiling(self.shape, tiling.across + 1)
        return tiling

    @cached_property
    def space(self) -> Workspace:
        """Small blocks are stepped several abreast, or too few threads would be resident to hide their waits."""
        spaces = (self.workspace(self.tiling, teams) for teams in (8, 4, 3, 2) if teams <= self.shape.batch)
        fitting = (space for space in spaces if space.threads <= self.threads and space.fits(self.model.real))
        return next(fitting, self.workspace(self.tiling))


class Solver(Traced):
    def __init__(self, design: Design, worker: Worker, arrays: Any) -> None:
        shape = design.shape
        self.design, self.worker, self.given = design, worker, arrays.constants
        self.constants = worker.near_at_hand(worker.real, design.constants)
        self.ratio = self.constants.part(design.constants - shape.dimensions - 2)
        self.control, self.clock = Record(arrays.control, CONTROL), Record(arrays.clock, CLOCK)

        self.mesh = mesh = Mesh(worker, arrays, design.model, self.constants)
        self.batch = batch = Batch(mesh)
        self.monitor = monitor = Monitor(mesh, arrays)
        interpreter = Interpreter(arrays.programs, design.interprets)
        self.queue = Queue(worker, arrays, self.control)
        self.schedule = Schedule(monitor, self.queue, self.clock)
        self.transaction = Transaction(mesh, arrays)
        self.subdivider = Subdivider(monitor)
        boundaries = Boundaries(batch, monitor, interpreter, arrays.inflows)
        self.filler = Filler(batch, monitor, boundaries, Terrain(mesh, arrays.terrain))
        self.estimator = Estimator(batch, interpreter)
        limiter = WITH_MIN_MAX.get(design.limiter, design.limiter) if worker.has_min_max else design.limiter
        self.update = BlockUpdate(batch, monitor, design.tiling, limiter, arrays, self.ratio)
        self.synchroniser = Synchroniser(batch, monitor, self.ratio)
        self.tally = tally.Tally(batch, arrays, self.control, self.clock)

    @ti.func
    def serve(self) -> None:
        worker, notes = self.worker, self.worker.notes
        for turn in range(worker.turns(self.design.constants - self.mesh.shape.dimensions - 2)):
            self.constants[worker.item(turn)] = self.given[worker.item(turn)]
        if worker.lane == 0:
            notes.ticket = -1
        while True:
            self.batch.clear()
            if worker.lane == 0:
                notes.ticket = self.queue.draw(notes.ticket)
            worker.barrier()
            if notes.ticket < 0:
                break
            if self.control.waking == 0:
                self.work(notes.ticket - self.control.first_ticket)
            worker.barrier()
            if worker.lane == 0:
                if notes.fastest > 0:
                    ti.atomic_max(self.monitor.record.fastest, notes.fastest)
                if self.queue.finish():
                    self.schedule.carry_on()

    @ti.func
    def work(self, task: Int) -> None:
        """Do a task: an even share of the phase's blocks."""
        control, phase = self.control, self.control.phase
        share, extra = divide(control.count, control.tasks)
        first, count = control.first + task * share + ti.min(task, extra), share + ti.cast(task < extra, ti.i32)
        if phase >= Phase.RESTRICT:
            self.work_on_batch(phase, first, count)
        elif phase == Phase.SUBDIVIDE:
            may_merge = (control.sweeps == 0) & (control.seeding == 0)
            self.subdivider.run(first, count, control.level, control.base, may_merge)
        elif phase == Phase.FORGET:
            self.subdivider.forget(first, count)
        elif phase == Phase.REDUCE:
            self.tally.reduce(first, count, control.repeat)
        elif phase == Phase.RECORD:
            self.tally.record()
        else:
            self.transaction.copy(first, count, phase == Phase.SAVE)

    @ti.func
    def work_on_batch(self, phase: Int, first: Int, count: Int) -> None:
        control, worker = self.control, self.worker
        repair = ti.select(phase == Phase.UPDATE, control.repeat, ti.cast(phase == Phase.CLEAN, ti.i32))
        self.batch.gather(first, count, control.fresh != 0, repair)
        if worker.lane == worker.threads - 1:
            worker.notes.substep = control.turn[control.level] & 1
            ratio = ti.cast(self.clock.dt / self.mesh.space.spacing.load(), worker.real)
            self.ratio.part(0, self.mesh.shape.dimensions).store(ratio)
            step = ti.Vector([self.mesh.space.dt, self.mesh.space.now + self.mesh.space.dt])
            self.ratio.part(self.mesh.shape.dimensions, 2).store(ti.cast(step, worker.real))
        worker.barrier()
        if (phase >= Phase.FILL) & (worker.notes.coarser != 0):
            self.filler.prolong(count, phase == Phase.FILL, control.level, worker.notes.substep)
            worker.barrier()
        if (phase > Phase.FILL) & (worker.notes.outside != 0):
            self.filler.extend(count)
            worker.barrier()

        if phase == Phase.UPDATE:
            for turn in range(divide(count + worker.space.teams - 1, worker.space.teams)[0]):
                self.update.run(turn * worker.space.teams + worker.team, count, repair)
        elif phase == Phase.ESTIMATE:
            self.estimator.run(count, control.base)
        elif (phase == Phase.SYNCHRONISE) | (phase == Phase.RESTRICT):
            self.synchroniser.run(count, phase == Phase.SYNCHRONISE)
        elif phase == Phase.TALLY:
            self.tally.sum_blocks(count)
        elif phase == Phase.MEND:
            self.synchroniser.mend(count, control.repeat)
        elif phase == Phase.CLEAN:
            self.update.marks.clean(count)
