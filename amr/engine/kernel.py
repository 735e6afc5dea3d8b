"""The persistent kernel: every worker serves tickets until the schedule ends the launch."""

from typing import Any

import taichi as ti

from amr.device import Traced, Worker
from amr.engine.config import KernelConfig
from amr.engine.control import Status, halfway
from amr.engine.partition import Partition, even_share
from amr.engine.phase import Reads
from amr.engine.profile import clock_phase
from amr.engine.queue import Queue
from amr.engine.root_step import RootStep
from amr.engine.sequencer import Sequencer
from amr.engine.state import KernelState
from amr.mesh.halo import HaloFill
from amr.mesh.magnetic_halo import MagneticHaloFill
from solvers.types import Bool, Int, Static


class PersistentKernel(Traced):
    def __init__(self, config: KernelConfig, worker: Worker, arrays: Any) -> None:
        self.config, self.worker, self.given = config, worker, arrays.constants
        self.state = state = KernelState(config, worker, arrays)
        self.control, self.clock, self.batch, self.alarms = (
            state.control,
            state.clock,
            state.batch,
            state.monitor.record,
        )
        self.queue = Queue(worker, arrays, self.control, self.alarms)
        self.partition = Partition(worker.count, worker.abreast, config.batch)
        scheme = config.scheme
        halos = MagneticHaloFill if config.layout.magnetic else HaloFill
        self.halos = halos(state.batch, state.monitor, state.boundaries, scheme.halo, scheme.reconstruction.curved)

        phases = [phase(state, number) for number, phase in enumerate(config.schedule.phases)]
        self.listed = [phase for phase in phases if phase.reads is Reads.LIST]
        self.batched = [phase for phase in phases if phase.reads is not Reads.LIST]
        self.filling = [phase for phase in phases if phase.reads in (Reads.HALO, Reads.PARENT)]
        self.prolonging = [phase for phase in phases if phase.reads is Reads.PARENT]
        self.overlapping = [phase for phase in phases if phase.overlaps]
        self.sequencer = Sequencer(config.schedule, phases, RootStep(state))

    def is_among(self, phases: list[Any]) -> Bool:
        """Whether the present phase is."""
        return sum(1 << phase.number for phase in phases) >> self.control.phase & 1 != 0

    @ti.func
    def serve(self) -> None:
        worker, notes, state = self.worker, self.worker.notes, self.state
        for turn in range(worker.turns(state.dt_over_dx.start)):
            state.constants[worker.item(turn)] = self.given[worker.item(turn)]
        state.cache.fetch()  # for the host's orders, which no phase changes
        if worker.lane == 0:
            notes.ticket = -1
        worker.barrier()
        while True:
            if worker.lane == 0:
                ticket = self.queue.draw(notes.ticket)
                notes.stale = ti.i32(not self.queue.is_in_phase(notes.ticket, ticket))
                notes.ticket, notes.fastest, notes.stiffest = ticket, 0, 0
                if ti.static(self.config.layout.diffuses):
                    notes.diffusion, notes.stiffest_diffusion = 0, 0
            worker.barrier()
            if notes.ticket < 0:
                break
            if notes.stale != 0:
                state.cache.fetch()
            self.batch.clear()
            worker.barrier()
            if self.control.waking == 0:
                self.work(notes.ticket - self.control.first_ticket)
            worker.barrier()
            self.hand_on()

    @ti.func
    def work(self, task: Int) -> None:
        control = self.control
        if self.is_among(self.batched):
            share = self.partition.share(control.first, control.count, task, control.tasks)
            self.prepare(share)
            self.run(self.batched, share)
        else:
            self.run(self.listed, even_share(control.first, control.count, task, control.tasks))

    @ti.func
    def run(self, phases: Static, share: Static) -> None:
        for phase in ti.static(phases):
            if phase.is_due():
                phase.run(share)

    @ti.func
    def prepare(self, share: Static) -> None:
        """Make ready what the phase reads. All phases share this code, since each call would be compiled anew."""
        control, worker, batch, wanted = self.control, self.worker, self.batch, 0
        for phase in ti.static(self.batched):
            wanted = ti.select(phase.is_current(), phase.wanted(), wanted)
        batch.gather(share, control.fresh != 0, control.repair_pass, halfway(control))
        if worker.lane == worker.threads - 1:
            self.state.dt_over_dx.store(self.state.mesh.geometry.over_root_spacing(self.clock.dt))
        worker.barrier()
        for phase in ti.static(self.batched):
            if phase.is_current():
                phase.sift(share.count)
        # Filling halos waits on memory. Blocks that need none go first, so that workers come to it at different times.
        some_early = self.is_among(self.overlapping) & (batch.size > 1)
        batch.choose(share.count, wanted, some_early, self.is_among(self.overlapping))
        worker.barrier()
        for late in range(ti.i32(not some_early), ti.select(self.is_among(self.filling), 2, 0)):
            if late:
                self.fill(share.count, self.is_among(self.prolonging))
            for phase in ti.static(self.overlapping):
                if phase.is_current():
                    phase.visit(batch.notes.chosen[1 - late])

    @ti.func
    def fill(self, count: Int, interior: Bool) -> None:
        if interior | (self.batch.notes.coarser != 0):
            self.halos.prolong(count, interior, halfway(self.control))
            self.worker.barrier()
        if ti.static(self.config.layout.copies):  # noqa: SIM102
            if (not interior) & (self.batch.notes.copied[0].length > 0):
                self.halos.copies.make()
        if ti.static(self.config.has_sides):  # noqa: SIM102
            if (not interior) & (self.batch.notes.outside != 0):
                self.halos.extend()
                if ti.static(bool(self.state.walls) and self.config.interprets):
                    self.state.walls.fill(count)
                self.worker.barrier()

    @ti.func
    def hand_on(self) -> None:
        """Report the task done, and if it was the last of its phase, publish the next."""
        worker, notes = self.worker, self.worker.notes
        if worker.lane == 0:
            if notes.fastest > 0:
                ti.atomic_max(self.alarms.fastest, notes.fastest)
            if ti.static(self.sequencer.subject.watches_source):
                ti.atomic_max(self.alarms.stiffest, notes.stiffest)
            if ti.static(self.config.layout.diffuses):
                ti.atomic_max(self.alarms.diffusion, notes.diffusion)
                ti.atomic_max(self.alarms.stiffest_diffusion, notes.stiffest_diffusion)
            notes.leads = ti.i32(self.queue.finish())
            if notes.leads != 0:
                self.choose_next_phase()
        worker.barrier()
        if notes.leads != 0:
            self.state.cache.post()
            worker.barrier()
            if worker.lane == 0:
                self.queue.publish()

    @ti.func
    def choose_next_phase(self) -> None:
        """And cut it into tasks. Once the launch has spent its budget, that phase is left for the next."""
        control, clock, workers = self.control, self.clock, self.worker.count
        if ti.static(self.worker.parallel):  # noqa: SIM102
            if control.timed != 0:
                clock_phase(self.state)
        if ti.static(self.config.layout.shared):
            self.leave_to_host()
        else:
            if control.pending == 0:
                self.sequencer.advance()
            control.waking, control.pending = 0, 0
            if (control.status == Status.RUNNING) & (clock.work > clock.budget):
                control.status, control.pending = Status.PAUSED, 1
        if control.status == Status.RUNNING:
            count = control.count
            clock.work = clock.work + ti.cast(count + workers, ti.f64)
            control.first_ticket = control.first_ticket + control.tasks
            control.tasks = ti.select(self.is_among(self.batched), self.partition.tasks(count), ti.min(count, workers))

    @ti.func
    def leave_to_host(self) -> None:
        """Among ranks, a launch runs the phase that the host has made ready, and stops before the next."""
        control = self.control
        if control.pending != 0:
            control.pending = 0
        elif control.holds != 0:
            control.status = Status.PAUSED
        else:
            self.sequencer.advance()
            if control.status == Status.RUNNING:
                control.status, control.pending = Status.PAUSED, 1
        control.waking = 0
