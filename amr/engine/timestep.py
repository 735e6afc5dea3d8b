"""The length of a root step: choosing it, fitting it to the timetable, and shortening it for a retry."""

import math

import taichi as ti

from amr.device import Table, Traced, record
from amr.engine.control import SAME_TIME
from amr.engine.state import KernelState
from solvers.types import Bool, Int, Real

GROWTH = 1.2  # dt grows by at most this factor a step
MARGIN = 0.7  # the share of the longest step that a source allows which is aimed for
SHORT = 0.01  # a step below this share of another is far shorter
CRAWL, LONGEST_CRAWL = 1e-4, 10_000  # a run stops after so many steps below that share of what the flow allows

# A row for each span of time. The first row's `start` is the number of rows, since the first span starts at 0.
TIMETABLE = record(
    "f8",
    "start",
    "jumps",  # whether something does so at the start
    "stop",  # the next time at which a step must end exactly
    "reach",  # a step that starts in this span ends no later than this
)


class TimeStep(Traced):
    def __init__(self, state: KernelState) -> None:
        mesh, self.control, self.clock = state.mesh, state.control, state.clock
        self.state = state
        self.monitor, self.alarms = state.monitor, state.monitor.record
        self.layout, self.tree, self.space, self.sweep = mesh.layout, mesh.tree, mesh.space, mesh.sweep
        self.timetable, self.watches_source = Table(state.arrays.timetable, TIMETABLE), mesh.system.replaces("source")

    def real(self, bits: Int) -> Real:
        return ti.cast(ti.bit_cast(bits, ti.f32), ti.f64)

    @ti.func
    def dt_for(self, speed: Real) -> Real:
        return self.clock.cfl * self.space.spacing[0] / speed

    @ti.func
    def source_dt(self) -> Real:
        """What the source would have allowed in place of the last attempt."""
        dt = ti.f64(math.inf)
        if ti.static(self.watches_source):
            dt = MARGIN * self.clock.dt / ti.min(self.real(self.alarms.stiffest), 1e4)
        return dt

    @ti.func
    def too_fast(self, bits: Int) -> Bool:
        """Whether a speed passes a CFL number of 1. Every level has the same dt / dx."""
        return self.clock.dt * self.real(bits) > self.space.spacing[0]

    def passes_cfl_limit(self) -> Bool:
        """Before an update."""
        return self.too_fast(self.alarms.fastest)

    @ti.func
    def was_too_long(self) -> Bool:
        """After an update. Where the flow is driven, the speeds that it left count too."""
        alarms = self.alarms
        driven = (self.clock.longest < math.inf) | self.watches_source
        long = self.too_fast(ti.select(driven, ti.max(alarms.fastest, alarms.inflow), alarms.inflow))
        if ti.static(self.watches_source):
            long |= self.real(alarms.stiffest) > 1
        return long

    def has_stalled(self) -> Bool:
        return self.control.crawl >= LONGEST_CRAWL

    @ti.func
    def forgive_stall(self) -> None:
        self.control.crawl = 0

    def dt_has_vanished(self) -> Bool:
        return (self.clock.time + self.clock.dt <= self.clock.time) & (self.control.seeding == 0)

    @ti.func
    def propose_dt(self) -> None:
        clock = self.clock
        clock.flow_dt = ti.min(self.dt_for(clock.speed), clock.longest)
        clock.trial_dt, self.control.retries = ti.min(clock.flow_dt, GROWTH * clock.free_dt), 0

    @ti.func
    def span_at(self, time: Real) -> Int:
        low, high = 0, ti.i32(self.timetable[0].start)
        while high - low > 1:
            middle = (low + high) >> 1
            begun = self.timetable[middle].start <= time
            low, high = ti.select(begun, middle, low), ti.select(begun, high, middle)
        return low

    @ti.func
    def fit_dt(self) -> None:
        """Set dt from the trial. The last two steps before a goal share what is left, so that neither is a sliver."""
        control, clock = self.control, self.clock
        span = self.timetable[self.span_at(clock.time * (1 + ti.f64(SAME_TIME)))]
        control.jumped = ti.i32((span.jumps != 0) & (clock.time - span.start <= SAME_TIME * clock.time))
        clock.goal = ti.select(clock.target - span.stop > SAME_TIME * span.stop, span.stop, clock.target)
        dt, left = ti.min(clock.trial_dt, span.reach - clock.time), clock.goal - clock.time
        control.lands = ti.i32(left <= dt)
        clock.dt = ti.select(left <= dt, left, ti.min(dt, left / 2))

    @ti.func
    def shorten_dt(self) -> None:
        alarms, clock = self.alarms, self.clock
        shorter = clock.dt * ti.select(alarms.broken > 0, 0.5, 0.875)
        fastest = self.real(ti.max(alarms.fastest, alarms.inflow, 1))
        clock.trial_dt = ti.min(shorter, self.dt_for(fastest), self.source_dt())
        self.control.retries = self.control.retries + 1

    @ti.func
    def move_clock_on(self) -> None:
        """Steps that were unusually short are counted."""
        control, clock, alarms = self.control, self.clock, self.alarms
        clock.time = ti.select(control.lands != 0, clock.goal, clock.time + clock.dt)
        clock.speed, clock.free_dt = self.real(ti.max(alarms.fastest, alarms.inflow)), clock.trial_dt
        judged = clock.flow_dt if ti.static(self.layout.diffuses) else clock.trial_dt  # diffusion's dt ranges widely
        clock.usual_dt = ti.min(ti.max(clock.usual_dt, judged), clock.longest_usual)
        clock.short_steps = clock.short_steps + ti.f64(ti.i32(judged < SHORT * clock.usual_dt))
        if ti.static(self.watches_source):
            allowed = self.source_dt()
            clock.free_dt = ti.min(clock.free_dt, allowed / GROWTH)
            held = (allowed < 2 * clock.trial_dt) | (control.retries > 0)
            clock.stiff_steps = clock.stiff_steps + ti.f64(ti.i32(held & (clock.trial_dt < SHORT * clock.flow_dt)))
            control.crawl = ti.select(clock.trial_dt < CRAWL * clock.flow_dt, control.crawl + 1, 0)
