"""The schedule's questions and bookkeeping, in its order. One lane runs these, while every other waits."""

import taichi as ti

from amr.engine.multigrid import Multigrid
from amr.engine.phases.totals import GROUP
from amr.engine.probes import Reading
from amr.engine.timestep import TimeStep
from amr.mesh.indexing import divide
from amr.mesh.monitor import DIGITS
from solvers.types import Bool, Int, Real

MAX_RETRIES = 12
MAX_REPAIRS = 100  # passes; a cell's mark is one byte


class RootStep(Multigrid):
    def has_reached_aim(self) -> Bool:
        control, clock = self.control, self.clock
        return (control.step >= control.stop_step) | (clock.time >= clock.pause) | (control.rows >= control.row_limit)

    @ti.func
    def begin_attempt(self) -> None:
        control, clock, tree, alarms = self.control, self.clock, self.tree, self.alarms
        self.fit_dt()
        clock.trial_updates, clock.trial_fallbacks = 0.0, 0.0
        alarms.fastest, alarms.inflow, alarms.stiffest, alarms.marked, alarms.broken = 0, 0, 0, 0, 0
        control.saved_newest, control.level, control.turn[0] = tree.newest, 0, 0
        if ti.static(self.layout.stiff or self.layout.gravitates):
            alarms.unsolved, alarms.unresolved = 0, 0
        if ti.static(self.layout.gravitates):  # a retry may follow a finer level's solve
            self.solve.base = 0
        if ti.static(self.layout.diffuses):
            self.choose_diffusion()
        for digit in range(DIGITS):
            self.monitor.regrid_volume[digit] = 0
        for level in range(tree.max_level + 2):
            control.saved_start[level] = tree.start[level]
        dt, self.space.middle = clock.dt, clock.time + 0.5 * clock.dt
        for level in range(tree.max_level + 1):
            self.space.dt[level], dt = dt, 0.5 * dt

    @ti.func
    def begin_substep(self) -> None:
        """Each level regrids after every `tree.buffer` of its steps since t = 0, and so serves the finer ones too."""
        control, tree, level = self.control, self.tree, self.control.level
        self.space.now = self.time_after(level, control.turn[level])
        beat, base = (divide(control.step, tree.buffer)[1] << level) + control.turn[level], tree.max_level
        for finer in range(level, tree.max_level):
            beat = divide(beat, tree.buffer)[1]
            if ((beat == 0) | ((finer == 0) & (control.jumped != 0))) & (self.blocks_on(finer) > 0):
                base = ti.min(base, finer)
            control.turn[finer + 1], beat = 2 * control.turn[finer], 2 * beat
        control.stepping, control.base, control.sweeps, control.repair_pass = level, base, 0, 0

    def time_after(self, level: Int, steps: Int) -> Real:
        return self.clock.time + self.space.dt[level] * ti.cast(steps, ti.f64)

    def blocks_on(self, level: Int) -> Int:
        return self.tree.start[level + 1] - self.tree.start[level]

    def regrid_is_due(self) -> Bool:
        return self.control.base < self.tree.max_level

    def wants_sweep(self) -> Bool:
        return (self.control.sweeps == 0) | (self.sweep.changed != 0)

    @ti.func
    def begin_sweep(self) -> None:
        control, sweep = self.control, self.sweep
        sweep.tail, sweep.born, control.filled, control.level = self.tree.start[control.base + 1], 0, 0, control.base

    def sweep_goes_on(self) -> Bool:
        return (self.control.level < self.tree.max_level) & (self.sweep.full == 0)

    @ti.func
    def sweep_finer(self) -> None:
        level = self.control.level + 1
        self.tree.start[level + 1], self.control.level = self.sweep.tail, level

    @ti.func
    def note_prolonged(self) -> None:
        """New blocks of the finest level are left out, since they need no estimate."""
        if self.control.level < self.tree.max_level:
            self.control.filled = self.sweep.born

    def pool_is_full(self) -> Bool:
        return self.sweep.full != 0

    def is_seeding(self) -> Bool:
        return self.control.seeding != 0

    @ti.func
    def end_sweep(self) -> None:
        self.sweep.changed, self.control.sweeps = 0, self.control.sweeps + 1

    @ti.func
    def first_half(self) -> None:
        self.control.half = 0

    @ti.func
    def second_half(self) -> None:
        self.control.half = 1

    def is_unsolved(self) -> Bool:
        return self.alarms.unsolved != 0

    def has_marked_cells(self) -> Bool:
        return self.alarms.marked > 0

    @ti.func
    def count_marked_cells(self) -> None:
        self.clock.trial_fallbacks, self.alarms.marked = self.clock.trial_fallbacks + ti.f64(self.alarms.marked), 0

    @ti.func
    def next_repair_pass(self) -> None:
        self.count_marked_cells()
        if self.control.repair_pass == MAX_REPAIRS:
            self.alarms.broken = self.alarms.broken + 1
        self.control.repair_pass = self.control.repair_pass + 1

    def is_sound(self) -> Bool:
        return (self.alarms.broken == 0) & (self.diffused_stably() if self.layout.diffuses else True)

    def is_broken(self) -> Bool:
        return self.alarms.broken > 0

    def was_repaired(self) -> Bool:
        return self.control.repair_pass > 0

    def update_failed(self) -> Bool:
        return ti.select(self.is_sound(), self.was_too_long(), True)

    @ti.func
    def end_substep(self) -> None:
        """Count the leaves that stepped, turn their levels' pages, and go on with the finest that has blocks."""
        tree, level, end = self.tree, self.control.stepping, self.tree.max_level + 1
        blocks = tree.start[end] - tree.start[level]
        leaves = blocks - divide(blocks - self.blocks_on(level), self.layout.family)[0]
        self.clock.trial_updates = self.clock.trial_updates + ti.f64(leaves) * self.layout.cells
        tree.newest = tree.newest ^ ((1 << end) - (1 << level))
        while self.blocks_on(end - 1) == 0:
            end -= 1
        self.control.level, self.control.stepping = end - 1, 0
        self.space.now = self.time_after(end - 1, self.control.turn[end - 1] + 1)

    def is_finer_than_root(self) -> Bool:
        return self.control.level > 0

    def has_second_substep(self) -> Bool:
        return self.control.turn[self.control.level] & 1 == 0

    @ti.func
    def next_turn(self) -> None:
        self.control.turn[self.control.level] = self.control.turn[self.control.level] + 1

    @ti.func
    def go_coarser(self) -> None:
        self.control.level = self.control.level - 1

    @ti.func
    def begin_redistribution(self) -> None:
        self.count_marked_cells()
        self.control.face = 0

    def has_faces_left(self) -> Bool:
        """One more pass follows the last face."""
        return self.control.face <= 2 * self.layout.dimensions

    @ti.func
    def next_face(self) -> None:
        self.control.face = self.control.face + 1

    @ti.func
    def accept(self) -> None:
        control, clock = self.control, self.clock
        if ti.static(self.layout.gravitates):
            self.note_jeans()
        self.move_clock_on()
        if ti.static(self.layout.diffuses):
            self.learn_from_diffusion()
        clock.regrid_volume = clock.regrid_volume + self.monitor.accounted()
        clock.updates = clock.updates + clock.trial_updates
        clock.fallbacks = clock.fallbacks + clock.trial_fallbacks
        clock.retries = clock.retries + ti.cast(control.retries, ti.f64)
        control.step = control.step + 1

    def lacks_room_for_samples(self) -> Bool:
        return self.state.probes.lacks_room()

    @ti.func
    def keep_samples(self) -> None:
        self.state.probes.record.done = self.state.probes.record.due

    @ti.func
    def read_now(self) -> None:
        self.state.probes.record.reading = Reading.NOW

    @ti.func
    def read_before(self) -> None:
        self.state.probes.record.reading = Reading.BEFORE

    @ti.func
    def read_after(self) -> None:
        self.state.probes.record.reading = Reading.AFTER

    @ti.func
    def read_before_all(self) -> None:
        self.state.probes.record.reading = Reading.BEFORE_ALL

    @ti.func
    def read_after_all(self) -> None:
        self.state.probes.record.reading = Reading.AFTER_ALL

    @ti.func
    def begin_sums(self) -> None:
        """From just below the finest level that is summed. On a uniform mesh the update has done that."""
        control, max_level = self.control, self.tree.max_level
        finest = 0 if ti.static(self.monitor.mesh.system.transfer.averages) else max_level
        done = (max_level == 0) & (control.seeding == 0) & ti.static(not self.layout.splits)
        if ti.static(self.layout.magnetic):  # unless floors have followed
            done &= not self.was_repaired()
        control.level, control.stride = ti.select(done, 0, finest + 1), 1

    def has_sums_left(self) -> Bool:
        return self.control.count > 1

    @ti.func
    def widen_stride(self) -> None:
        self.control.stride = self.control.stride * GROUP

    @ti.func
    def count_row(self) -> None:
        self.control.rows = self.control.rows + 1

    @ti.func
    def put_levels_back(self) -> None:
        self.tree.newest = self.control.saved_newest
        for level in range(self.tree.max_level + 2):
            self.tree.start[level] = self.control.saved_start[level]

    @ti.func
    def forget_full_pool(self) -> None:
        self.sweep.full = 0

    @ti.func
    def propose_dt(self) -> None:
        TimeStep.propose_dt(self)
        if ti.static(self.layout.diffuses):
            self.clock.trial_dt = ti.min(self.clock.trial_dt, self.diffusion_dt())

    @ti.func
    def shorten_dt(self) -> None:
        TimeStep.shorten_dt(self)
        if ti.static(self.layout.diffuses):
            self.shorten_for_diffusion()

    def has_no_retries_left(self) -> Bool:
        return self.control.retries == MAX_RETRIES
