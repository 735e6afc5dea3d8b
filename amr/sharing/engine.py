"""A rank's handle on the solver. The kernel stops before each phase, and the host brings what that needs."""

import time
from dataclasses import replace
from typing import Any

import numpy as np

from amr.device import Buffer, Device, Span
from amr.engine.control import Status
from amr.engine.engine import LAUNCH_SECONDS, Engine
from amr.engine.phase import Phase, Reads
from amr.engine.phases.regrid import Estimate, Merge
from amr.engine.phases.transaction import Rewind, SaveTree
from amr.engine.problem import Problem
from amr.engine.profile import PhaseProfile
from amr.engine.schedule import REJECT
from amr.errors import InputError
from amr.mesh.pool import Integers
from amr.ranks.mpi import MpiTeam
from amr.sharing.alarms import Tally
from amr.sharing.costs import Costs
from amr.sharing.forest import NONE, Forest
from amr.sharing.mover import Columns
from amr.sharing.pool import SharedPool
from amr.sharing.post import Post
from amr.sharing.relations import whole
from amr.sharing.routes import Route, Routes, SharedMemoryError
from amr.sharing.table import Plan, Planner
from amr.sharing.terrain import TerrainStore
from solvers.subclassing import replaces

TAGS = ("refine_mask", "keep_mask", "nesting_mask", "allowed")  # which follow one another in the block table


class SharedEngine(Engine):
    team: MpiTeam
    pool: SharedPool

    def __init__(self, device: Device, problem: Problem, blocks: int, team: Any) -> None:
        if replaces(problem.system.scales, "calibrate"):
            raise InputError(
                "A class with its own `calibrate` cannot run on several ranks, since that reads the whole state."
            )
        self.team = team
        super().__init__(device, replace(problem, shared=True), blocks)
        self.routes, self.columns = Routes(team, self.pool), Columns(self.pool)
        self.post = Post(team, self.pool, lambda: self.pool.buffers | self.buffers, self.workers)
        self.planner, self.costs = Planner(self, self.pool, self.routes), Costs(team, self.post)
        self.terrain: TerrainStore | None = None
        if self.layout.has_auxiliary:
            self.terrain = TerrainStore(team, device, problem, self.buffers, self.planner.reach)
        self.saved: tuple[int, Forest] | None = None  # the root step under way, and the forest as that began
        self.shortage = ""  # of memory, for which that step has been undone
        self.books_regrids = self.layout.has_auxiliary or problem.system.bounds.has_floor
        self.overlaps = device.runs_beside_host or len(team.node) < team.size  # a node's cores copy its messages
        self.deadline, self.is_late = 0.0, False

    def usual_workers(self) -> int:
        return max(1, self.solver.workers // (1 if self.device.card else self.team.sharers))

    def make_pool(self, scratch: int) -> SharedPool:
        return SharedPool(self.team, self.device, self.layout, self.problem.real, scratch, self.problem.memory_limit)

    def hold_terrain(self) -> Buffer:
        return Buffer(self.device, self.problem.real, 0)

    def plant(self, level: Integers, index: Integers, children: Integers) -> Integers:
        slots = super().plant(level, index, children)
        self.supply_terrain([self.pool.forest.own(0)])
        return slots

    def supply_terrain(self, new: list[Integers]) -> None:
        if self.terrain:
            self.terrain.supply(self.pool.forest, new)

    def owners(self, slots: Integers) -> Integers:
        return self.pool.forest.owner[slots]

    def refresh_halos(self) -> None:
        levels, planner = range(self.problem.max_level + 1), self.planner
        self.post.fetch([line for level in levels for line in planner.around(level, planner.parts.state(level))])

    def compile(self) -> None:
        super().compile()
        self.columns.read(NONE, "children")
        self.post.mover.launch(0, np.zeros(1, int))

    def measure(self) -> None:
        """This ends the set-up, whose costs are not the loop's."""
        super().measure()
        self.refresh_halos()  # which gives the first ghosts their berths
        self.costs.reset()

    def sharing(self) -> dict[str, Any]:
        return self.costs.figures()

    def latest_waits(self) -> list[float]:
        return self.costs.latest_waits()

    def start_profile(self) -> PhaseProfile:
        self.profile = PhaseProfile(clocked=False, method="timed on the first rank, with its exchanges and waits")
        return self.profile

    def launch(self) -> tuple[Status, Span]:
        """Run phases until the schedule stops, or until some rank has been at it for long enough."""
        span, control = Span(time.perf_counter()), self.control
        self.deadline, self.is_late = span.start + LAUNCH_SECONDS, False
        for mirror in self.records():
            mirror.push()
        with self.costs.counted():
            if not control["pending"]:
                self.carry_on()
            while control["pending"] and not self.is_late:
                phase, began = self.schedule.phases[control["phase"]], time.perf_counter()
                try:
                    self.take(phase)
                except SharedMemoryError as reason:
                    self.undo_step(reason)
                if self.profile:
                    self.profile.add({phase: time.perf_counter() - began})
        for mirror in self.records():
            mirror.pull()
        self.check_workers()
        span.end = time.perf_counter()
        return Status(control["status"]), span

    def take(self, phase: type[Phase]) -> None:
        """Run the pending phase, and let the schedule choose the next."""
        if phase is Merge:
            self.regrow(self.control["level"])
            self.carry_on()
            return
        if phase is SaveTree:
            self.saved = self.control["step"], self.pool.forest.copy()
        elif phase is Rewind:
            self.rewind()
        plan = self.planner.plan(phase)
        if plan.quiet and not plan.returns:  # nothing follows it, so one launch will do
            self.post.fetch(plan.needs)
            self.start(plan.blocks, holds=False)
        else:
            self.perform(plan, overlaps=self.overlaps and phase.reads is Reads.HALO)
            if phase is Estimate:
                self.unite_tags()
            self.carry_on()

    def perform(self, plan: Plan, overlaps: bool = False) -> None:
        counts = [self.buffers[name] for name in plan.counts + ["regrid_volume"] * self.books_regrids]
        maxima = [self.buffers[name] for name in plan.maxima]
        tally = None if plan.quiet else Tally(self.team, self.monitor, counts, maxima)
        inner, edge = self.split(plan) if overlaps else (NONE, plan.blocks)
        self.post.fetch([*plan.needs, *plan.changes], lambda: self.start(inner, holds=True))
        self.start(edge, holds=True)
        self.post.send_changes(plan.changes)
        for route, _ in plan.changes:
            self.wake(route)
        self.post.send_back(plan.returns)
        if tally:
            self.is_late = tally.settle(time.perf_counter() > self.deadline)

    def split(self, plan: Plan) -> tuple[Integers, Integers | None]:
        """The blocks that can go ahead while messages are on their way, and the rest."""
        if plan.blocks is None or all(route.is_idle for route, _ in plan.needs):
            return NONE, plan.blocks
        waits = np.zeros(self.pool.slots, bool)
        for route, _ in plan.needs:
            waits[route.readers] = True
        return plan.blocks[~waits[plan.blocks]], plan.blocks[waits[plan.blocks]]

    def start(self, blocks: Integers | None, holds: bool) -> None:
        """Launch the pending phase on some blocks. If it `holds`, a GPU is not waited for."""
        if blocks is None:
            self.order(self.workers, pending=1, holds=holds)
        elif len(blocks):
            self.pool.buffers["assigned"].write(blocks)
            self.order(min(self.workers, len(blocks)), pending=1, holds=holds, first=0, count=len(blocks))
        elif not holds:
            self.carry_on()

    def carry_on(self) -> None:
        self.order(1, pending=0, holds=False)

    def order(self, workers: int, **orders: int) -> None:
        control = self.control
        control.update(status=Status.RUNNING, waking=1, first_ticket=0, tasks=1, **orders)
        control.push()
        self.queue.push()
        self.serve(workers)
        if not orders["holds"]:
            control.pull()
            self.pool.tree.pull()

    def wake(self, route: Route) -> None:
        """A block that another rank has changed or taken no longer counts as resting."""
        if self.layout.rests and len(slots := route.lent.slots):
            self.columns.write(slots, "rested", np.zeros((len(slots), 2), "i4"))

    def unite_tags(self) -> None:
        """A block's own tags are its owner's. Any rank may have asked it for children."""
        sweep, slots = self.pool.sweep, np.concatenate(self.pool.forest.levels[self.control["base"] : -1])
        tags = self.columns.read(slots, TAGS[0], len(TAGS))
        sweep.pull()
        kept = self.owns(slots)[:, None] | np.equal(TAGS, "nesting_mask")
        bits = np.append(tags * kept, sweep["changed"]).astype("i4")
        self.team.unite(bits)
        self.columns.write(slots, TAGS[0], bits[:-1].reshape(tags.shape))
        sweep.update(changed=bits[-1])
        sweep.push()

    def regrow(self, level: int) -> None:
        """After a level's sweep: merge what it has dropped, deal the finer level out, and move its blocks."""
        pool, forest = self.pool, self.pool.forest
        if level == self.problem.max_level:
            return
        pool.sweep.pull()
        if self.team.any(pool.sweep["full"]):
            self.declare_full()
            return
        former = forest.children[forest.levels[level]]
        children = self.columns.read(forest.levels[level], "children")[:, 0]
        forest.born[level + 1] = NONE
        if np.array_equal(children, former):
            return
        state, merged = self.planner.parts.state(level + 1), forest.levels[level][(former > 0) & (children == 0)]
        if len(merged) and self.books_regrids:
            wants = whole(forest, forest.family(forest.children[forest.mine(merged)]))
            self.perform(Plan(forest.mine(merged), [(self.routes.lay(wants, level + 1, wants.slots), state)]))
        self.routes.forget(level + 1)
        self.routes.evict()
        moved, holders = forest.regrow(level, children)
        mine = self.owns(moved)
        route = self.routes.lay(whole(forest, moved[mine], holders[mine]), level + 1, forest.own(level + 1))
        self.post.fetch([(route, state)])
        self.wake(route)
        self.routes.evict()
        pool.send_berths()
        self.supply_terrain([*[NONE] * (level + 1), forest.mine(np.append(forest.born[level + 1], moved))])
        self.costs.moved_blocks += len(moved)

    def declare_full(self) -> None:
        self.pool.sweep.update(full=1)
        self.pool.sweep.push()

    def rewind(self) -> None:
        """The saved cells still lie in the berths that their blocks then had."""
        assert self.saved
        self.pool.forest = self.saved[1].copy()
        self.pool.forest.resize(self.pool.slots)
        self.routes.forget()
        self.routes.evict()
        self.pool.send_berths()
        self.supply_terrain([NONE, *map(self.pool.forest.mine, self.pool.forest.levels[1:])])

    def undo_step(self, reason: MemoryError) -> None:
        if not self.saved or self.saved[0] != self.control["step"]:
            raise reason
        self.shortage = str(reason)
        self.declare_full()
        self.control.update(line=self.schedule.labels[REJECT])
        self.carry_on()

    def make_room(self) -> None:
        if self.shortage and self.control["status"] == Status.FULL:
            shortage, self.shortage = self.shortage, ""
            raise MemoryError(shortage)
        super().make_room()
