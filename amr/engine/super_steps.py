"""The schedule's dealings with diffusion: whether the update can take it, and else the stages of its super-steps."""

import math

import taichi as ti

from amr.engine.phases.super_step import UNIT
from amr.engine.timestep import TimeStep
from amr.mesh.walls import components
from amr.physics.super_step import BEND, CHANGE, MEASURES, SPREAD, reach_of, set_stage, stages_for
from solvers.arithmetic import epsilon
from solvers.types import Bool, Int, Real

SPARE = 1.15  # stages are chosen for diffusion that is so much stiffer than the last that was seen
STAGE_COST = 2.0  # in updates
WORTHWHILE = 1.5  # super-steps are taken where they promise to be so many times quicker
HOPE = 1.02  # by which each explicit step raises the dt that super-steps are thought to allow
NOISE = 100  # rounding errors, below which no error counts
FADED = 1e-3  # a spread counts as no less than this share of its greatest, so that a dying flow sets no dt


def most_stages() -> int:
    """Rounding errors grow with their square."""
    return 255 if epsilon() < 1e-10 else 31


class SuperSteps(TimeStep):
    def is_first(self) -> Bool:
        return self.control.step == 0

    @ti.func
    def begin_measuring(self) -> None:
        self.control.stage, self.control.stepping, self.alarms.diffusion, self.alarms.stiffest_diffusion = 0, 0, 0, 0
        self.clock.dt, self.space.now = self.dt_for(self.clock.speed), self.clock.time

    @ti.func
    def end_measuring(self) -> None:
        """Steps grow from the explicit one, since the initial data may be rough."""
        clock = self.clock
        self.take_rates(False)
        clock.super_dt, clock.free_dt = math.inf, ti.min(clock.free_dt, self.explicit_dt())

    @ti.func
    def take_rates(self, only_higher: Bool) -> None:
        """A coefficient that is not usable leaves them as they were."""
        clock, alarms = self.clock, self.alarms
        explicit, stiffest = self.real(alarms.diffusion) / clock.dt, self.real(alarms.stiffest_diffusion) / clock.dt
        if stiffest < math.inf:
            clock.explicit_rate = ti.max(explicit, ti.select(only_higher, clock.explicit_rate, 0.0))
            clock.stiffest_rate = ti.max(stiffest, ti.select(only_higher, clock.stiffest_rate, 0.0))

    def explicit_dt(self) -> Real:
        """The flow and diffusion share the Courant number."""
        return self.dt_for(self.clock.speed + self.clock.explicit_rate * self.space.spacing[0])

    @ti.func
    def diffusion_dt(self) -> Real:
        """The explicit dt, or a longer one if that makes up for the stages."""
        clock, tree, explicit = self.clock, self.tree, self.explicit_dt()
        dt = ti.min(clock.flow_dt, clock.super_dt, 2 * reach_of(most_stages() - 2) / (SPARE * clock.stiffest_rate))
        updates = ti.f64(0.0)
        for level in range(tree.max_level + 1):
            updates += ti.f64(tree.start[level + 1] - tree.start[level]) * (1 << level)
        stages = 2 * (self.stages_wanted(dt * clock.stiffest_rate) + 1) * ti.f64(tree.start[tree.max_level + 1])
        return ti.select(dt > WORTHWHILE * (1 + STAGE_COST * stages / updates) * explicit, dt, explicit)

    def stages_wanted(self, stiffness: Real) -> Int:
        """For half of a root step that is so many explicit steps long."""
        return stages_for(0.5 * SPARE * stiffness)

    @ti.func
    def choose_diffusion(self) -> None:
        control, alarms = self.control, self.alarms
        explicit = (self.clock.dt <= self.explicit_dt()) | (control.seeding != 0)
        control.stages, control.late, control.stepping = ti.i32(not explicit), 0, 0
        self.space.explicit, self.clock.super_error = ti.f64(ti.i32(explicit)), 0.0
        alarms.diffusion, alarms.stiffest_diffusion = 0, 0

    def diffused_stably(self) -> Bool:
        return (self.control.stages > 0) | (self.real(self.alarms.diffusion) <= 1)

    def takes_super_steps(self) -> Bool:
        return self.control.stages > 0

    def is_late(self) -> Bool:
        return self.control.late != 0

    @ti.func
    def turn_late(self) -> None:
        self.control.late = 1

    @ti.func
    def choose_stages(self) -> None:
        stiffness = ti.max(self.clock.dt * self.clock.stiffest_rate, self.real(self.alarms.stiffest_diffusion))
        self.control.stages, self.control.stage = ti.min(self.stages_wanted(stiffness), most_stages()), 0
        for n in range(len(MEASURES) * self.layout.fields):
            self.state.arrays.measures[n] = 0

    @ti.func
    def begin_stage(self) -> None:
        control, clock = self.control, self.clock
        control.stage = control.stage + 1
        set_stage(self.state.stage, control.stage, control.stages)
        self.space.now = clock.time + 0.5 * clock.dt * (control.late + self.state.stage.progress)

    def has_too_few_stages(self) -> Bool:
        return 0.5 * self.real(self.alarms.stiffest_diffusion) > reach_of(self.control.stages)

    def can_add_stages(self) -> Bool:
        """The first has changed nothing yet."""
        return (self.control.stage == 1) & (self.control.stages < most_stages())

    @ti.func
    def end_stage(self) -> None:
        self.tree.newest = self.tree.newest ^ ((2 << self.tree.max_level) - 1)
        self.below_finest()
        self.control.level = self.control.level - 1

    @ti.func
    def below_finest(self) -> None:
        end = self.tree.max_level + 1
        while self.tree.start[end] == self.tree.start[end - 1]:
            end -= 1
        self.control.level = end

    def has_stages_left(self) -> Bool:
        return self.control.stage < self.control.stages

    @ti.func
    def judge_super_step(self) -> None:
        """A wave that falls by exp(-z) changes by z, bends by z^2 / 2 from Euler's step, and is out by z^3 / 18.

        That error is held to a share of the field's spread about its mean. The momenta count as one field, whose
        spread serves for the energy too, since sound turns the one into the other. So do a magnetic field's
        components, on their own.
        """
        fields, axes, magnetic = ti.static(self.layout.fields, components(self.layout), self.layout.magnetic)
        clock, motion, sound = self.clock, ti.f64(0.0), ti.f64(ti.i32(self.alarms.broken == 0))
        for field in range(axes, fields):
            sums = ti.Vector([ti.f64(0.0)] * len(MEASURES))
            first = ti.select(field == axes, 1, field)
            if ti.static(magnetic):  # noqa: SIM102
                if magnetic <= field < magnetic + 3:
                    first = ti.select(field == magnetic + 2, magnetic, field + 1)
            for part in range(first, field + 1):
                sums += ti.Vector([self.state.arrays.measures[n * fields + part] for n in ti.static(MEASURES)]) / UNIT
            spread = sums[SPREAD]
            if field == axes:
                clock.most_motion = ti.max(clock.most_motion, sound * spread)
                spread, motion = ti.max(spread, FADED * clock.most_motion), spread
            elif (field == axes + 1) & ti.static("energy" in self.state.mesh.system.fields):
                clock.most_heat = ti.max(clock.most_heat, sound * spread)
                spread = ti.max(spread, FADED * clock.most_heat, motion)
            allowed = self.space.diffusion_tolerance * spread + NOISE * epsilon()
            error = ti.select(sums[CHANGE] > 0, 2 / 9 * sums[BEND] ** 2 / sums[CHANGE] / allowed, 0.0)
            clock.super_error = ti.max(clock.super_error, error)

    def super_step_failed(self) -> Bool:
        """Steps aim for the tolerance, and may pass it a little."""
        return (self.alarms.broken > 0) | (self.clock.super_error > 2)

    @ti.func
    def accurate_dt(self) -> Real:
        return self.clock.dt * ti.math.clamp(0.9 * self.clock.super_error ** (-1 / 3), 0.1, 1e6)

    @ti.func
    def learn_from_diffusion(self) -> None:
        """Super-steps that were given up are tried again after a while, at once with a dt that makes them pay."""
        clock = self.clock
        self.take_rates(False)
        if self.takes_super_steps():
            clock.super_dt = self.accurate_dt()
        elif clock.super_dt < math.inf:
            clock.super_dt = ti.min(HOPE * clock.super_dt, clock.flow_dt)
            clock.free_dt = ti.max(clock.free_dt, ti.select(self.control.retries == 0, clock.super_dt, 0.0))

    @ti.func
    def shorten_for_diffusion(self) -> None:
        clock = self.clock
        self.take_rates(True)
        if self.takes_super_steps():
            clock.trial_dt = ti.min(clock.trial_dt, self.accurate_dt())
            clock.super_dt = clock.trial_dt
        clock.trial_dt = ti.min(clock.trial_dt, self.diffusion_dt())
        if self.takes_super_steps():  # if they no longer pay, the next try is a long way off
            clock.super_dt = clock.trial_dt
