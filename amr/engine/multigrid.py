"""The schedule's dealings with self-gravity: when the potential is solved for, and the order of a cycle's grids."""

from typing import Any

import taichi as ti

from amr.engine.super_steps import SuperSteps
from amr.gravity.bottom import iterations_for
from amr.gravity.correction import STAGES
from amr.gravity.settings import MIRROR
from amr.schemes.new_cells import SOURCE
from solvers.types import Bool

MOST_CYCLES = 100
ALONE = 2048  # cells of a grid on which one worker is quicker than a phase for each stage
FIRST_TOLERANCE = 1e-9  # of the solve at t = 0, which has no guess and is done once
FIRST_STEP = 1 / 8  # of the usual one, since the potential has no rate yet
SLIVER = 0.4  # a step shorter than this share of the usual one tells too little of the rate to be trusted fully
NO_POTENTIAL = 2  # as the monitor's `unsolved`


class Multigrid(SuperSteps):
    @property
    def solve(self) -> Any:
        return self.state.gravity.solve

    @property
    def gravity(self) -> Any:
        return self.state.gravity.settings

    def is_halfway(self) -> Bool:
        return self.control.stepping > 0

    @ti.func
    def after_step(self) -> None:
        """What the guess has missed, it has missed over the coarsest level's step, which gave the others their edges.

        Laid on a finer level's last step alone, it would grow wherever that level reaches a side.
        """
        self.gravity.haste = 1 / ti.max(self.clock.dt, SLIVER * self.clock.trial_dt)
        self.begin_solve()

    @ti.func
    def at_same_time(self) -> None:
        """A periodic potential's mean has been taken away already."""
        self.gravity.haste, self.gravity.mean_potential = 0.0, 0.0
        self.begin_solve()

    @ti.func
    def at_start(self) -> None:
        self.gravity.haste = 0.0
        self.begin_solve()

    @ti.func
    def begin_solve(self) -> None:
        """A finer level's region has no longer a wave than a ball of its volume, or of twice its size at a mirror."""
        solve, tree, base, top = self.solve, self.tree, self.control.stepping, self.tree.max_level
        while tree.start[top + 1] == tree.start[top]:
            top -= 1
        blocks = ti.f64(tree.start[base + 1] - tree.start[base])
        width = blocks ** (1 / self.layout.dimensions) * ti.select((self.gravity.sides.load() == MIRROR).any(), 2, 1)
        self.gravity.reach = ti.max(ti.select(base > 0, 2 / ti.math.pi * width, self.gravity.root_reach), 1.5)
        solve.base, solve.top, solve.cycles, solve.converged = base, top, 0, 0
        solve.iterations = iterations_for(self.gravity.reach)

    def wants_cycle(self) -> Bool:
        return (self.solve.converged == 0) & (self.alarms.unsolved == 0)

    @ti.func
    def begin_cycle(self) -> None:
        self.solve.level, self.solve.depth = self.solve.top + 1, self.layout.depth + 1
        self.alarms.defect.store(ti.Vector([0, 0]))

    def has_coarser_level(self) -> Bool:
        return self.solve.level > self.solve.base

    @ti.func
    def go_down(self) -> None:
        self.solve.level = self.solve.level - 1

    @ti.func
    def judge_defect(self) -> None:
        """There is one cycle at least, or a slow change far from the densest gas would go unseen."""
        solve, tolerance = self.solve, self.gravity.tolerance
        tolerance = ti.select(self.control.seeding != 0, ti.min(tolerance, FIRST_TOLERANCE), tolerance)
        small = self.real(self.alarms.defect[0]) <= tolerance * self.real(self.alarms.defect[1])
        solve.converged = ti.i32(small & (solve.cycles > 0) & (self.real(self.alarms.defect[0]) < ti.math.inf))
        if (solve.converged == 0) & (solve.cycles == MOST_CYCLES):
            self.alarms.unsolved = NO_POTENTIAL
        if (solve.converged != 0) & (self.control.seeding == 0):
            self.clock.solves, self.clock.cycles = self.clock.solves + 1, self.clock.cycles + solve.cycles

    def has_finer_grid(self) -> Bool:
        return (self.solve.depth > 0) | (self.solve.level < self.solve.top)

    @ti.func
    def go_up(self) -> None:
        """To the bottom grid at first."""
        solve, layout = self.solve, self.layout
        solve.level, solve.depth = solve.level + ti.i32(solve.depth == 0), ti.max(solve.depth - 1, 0)
        blocks, is_bottom = self.tree.start[solve.level + 1] - self.tree.start[solve.level], solve.depth == layout.depth
        solve.stage, solve.stages = 0, ti.select(is_bottom, solve.iterations, STAGES)
        solve.alone = ti.i32(blocks <= ALONE >> layout.dimensions * (layout.depth - solve.depth))
        if ti.static(layout.shared):  # ranks exchange values between the stages
            solve.alone = 0

    def has_multigrid_stages_left(self) -> Bool:
        return self.solve.stage < self.solve.stages

    @ti.func
    def next_multigrid_stage(self) -> None:
        self.solve.stage = ti.select(self.solve.alone != 0, self.solve.stages, self.solve.stage + 1)

    @ti.func
    def count_cycle(self) -> None:
        self.solve.cycles = self.solve.cycles + 1

    @ti.func
    def note_jeans(self) -> None:
        """Of a root step that stands."""
        clock, excess = self.clock, self.real(self.alarms.unresolved)
        if (excess > 1) & (clock.jeans_excess == 0):
            clock.jeans_time = clock.time
        clock.jeans_excess = ti.max(clock.jeans_excess, excess)

    @ti.func
    def find_recoil(self) -> None:
        """From the books. Truncation errors let a gas pull itself along, and the next root step takes that back."""
        impulse = self.state.ledger.running.sums.part(SOURCE * self.layout.booked + 1, self.layout.dimensions).load()
        self.gravity.recoil.store(self.gravity.balanced.load() * impulse / self.state.arrays.sums[0])

    @ti.func
    def begin_gravity(self) -> None:
        """At t = 0 or on a resume."""
        self.control.stepping, self.alarms.fastest, self.alarms.unsolved, self.space.now = 0, 0, 0, self.clock.time
        for level in range(self.tree.max_level + 1):
            self.space.dt[level] = 0.0

    def is_resumed(self) -> Bool:
        return self.control.step > 0

    @ti.func
    def limit_first_step(self) -> None:
        clock = self.clock
        clock.speed = ti.max(clock.speed, self.real(self.alarms.fastest))
        clock.free_dt = ti.min(clock.free_dt, FIRST_STEP * self.dt_for(clock.speed))
