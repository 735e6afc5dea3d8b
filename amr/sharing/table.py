"""What each phase needs when the mesh is shared. No kind of equations has a line here."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from amr.engine.engine import Engine
from amr.engine.phase import Phase, Reads
from amr.engine.phases import gravity, measures, regrid, stiff, structures, super_step, totals, transaction, update
from amr.gravity.correction import STAGES
from amr.mesh.cell_formulas import INTEGRAND, RANGED, named
from amr.mesh.pool import Integers
from amr.sharing import relations
from amr.sharing.forest import NONE
from amr.sharing.parts import Part, Parts
from amr.sharing.pool import SharedPool
from amr.sharing.post import Cargo
from amr.sharing.relations import Relation
from amr.sharing.routes import Route, Routes

Lines = list[tuple[Route, Part]]


@dataclass(frozen=True)
class Plan:
    """A rank's part in a phase."""

    blocks: Integers | None = None  # that it works on. With None, all that the schedule has chosen
    needs: Cargo = ()  # before it
    returns: Cargo = ()  # ghosts that it fills, for their owners
    changes: Cargo = ()  # ghosts of which it changes some cells, while their owners may change others
    quiet: bool = False  # whether it raises no alarm, so that the ranks need not meet after it
    counts: list[str] = field(default_factory=list)  # buffers that it adds to, and those that it raises
    maxima: list[str] = field(default_factory=list)


class Planner:
    """Its methods that take `levels` are the table's lines."""

    def __init__(self, engine: Engine, pool: SharedPool, routes: Routes) -> None:
        self.engine, self.control, self.layout = engine, engine.control, engine.layout
        self.pool, self.routes, self.parts, problem = pool, routes, Parts(pool), engine.problem
        self.finest, self.pairs = problem.max_level, -(-problem.scheme.halo // 2)  # across a halo
        self.reach = 2 * self.pairs + (2 if self.layout.copies else bool(self.layout.magnetic))
        self.margin = 1 + problem.scheme.reconstruction.curved  # of the coarse cells that give one its slopes
        self.gauges = relations.at_points(problem.gauges, self.finest) if len(problem.gauges) else None
        self.sections = relations.along_sections(problem.sections, problem.cells, self.finest)
        self.culverts = problem.culverts and relations.at_points(problem.culverts.cells, self.finest)

    def plan(self, phase: type[Phase]) -> Plan:
        """For one that is not in the table, by what it says that it reads."""
        first, count, starts = self.control["first"], self.control["count"], self.pool.tree["start"].tolist()
        levels = [n for n in range(self.finest + 1) if first <= starts[n] < min(first + count, starts[n + 1])]
        return TABLE.get(phase, USUAL[phase.reads])(self, levels)

    def own(self, levels: Iterable[int]) -> Integers:
        return np.concatenate([NONE, *map(self.pool.forest.own, levels)])

    def carry(self, parts: list[Part], relation: Relation, level: int, *options: Any) -> Lines:
        housed = any(part.housed for part in parts)
        return [(self.routes.get(relation, level, *options, housed=housed), part) for part in parts]

    def around(self, level: int, *parts: Part) -> Lines:
        return self.carry([*parts], relations.neighbours, level, self.reach, True)

    def across_faces(self, level: int, *parts: Part) -> Lines:
        return self.carry([*parts], relations.neighbours, level, 1, False)

    def halo(self, level: int) -> Lines:
        """A level that is halfway through its parents' step reads both of their time levels."""
        pages = (False, True)[: (level > 0) * (1 + (level == self.control["stepping"]))]
        coarse = [self.parts.state(level - 1, old) for old in pages]
        beside = self.around(level, self.parts.state(level))
        return beside + self.carry(coarse, relations.coarser, level, self.pairs, self.margin)

    def marks(self, levels: list[int]) -> Lines:
        parts = [self.parts.by_cell("marks"), self.parts.troubled()] * (self.control["repair_pass"] > 0)
        return [line for level in levels for line in self.around(level, *parts)]

    def leaves(self, relation: Any) -> Lines:
        levels = [level for level, slots in enumerate(self.pool.forest.levels) if relation and len(slots)]
        return [line for level in levels for line in self.carry([self.parts.state(level)], relation, level)]

    def upward(self, level: int, made: list[Part], needs: Cargo = (), quiet: bool = True) -> Plan:
        """A parent is worked on where its children are, and what that has `made` goes to its owner."""
        forest = self.pool.forest
        blocks = np.concatenate([forest.own_leaves(level), forest.own_parents(level)])
        return Plan(blocks, needs, self.carry(made, relations.parents, level), quiet=quiet)

    def tree(self, levels: list[int]) -> Plan:
        return Plan(quiet=True)

    def cells(self, levels: list[int]) -> Plan:
        return Plan(self.own(levels))

    def copies(self, levels: list[int]) -> Plan:
        return Plan(self.own(levels), quiet=True)

    def links(self, levels: list[int]) -> Plan:
        return Plan(self.own(levels), [line for n in levels for line in self.around(n, self.parts.state(n))])

    def slopes(self, levels: list[int], kind: str) -> Lines:
        """What the case's formulas of a kind need for their derivatives."""
        forms = self.engine.config.model.forms
        if not any(str(item).startswith("slope ") for name in named(forms, kind) for item in forms[name]):
            return []
        return [line for level in levels for line in self.across_faces(level, self.parts.state(level))]

    def halos(self, levels: list[int]) -> Plan:
        return Plan(self.own(levels), [line for level in levels for line in self.halo(level)])

    def update(self, levels: list[int]) -> Plan:
        return Plan(self.own(levels), [*self.halos(levels).needs, *self.marks(levels)])

    def surplus(self, levels: list[int]) -> Plan:
        return Plan(self.own(levels), [line for level in levels for line in self.around(level, self.parts.surplus())])

    def estimate(self, levels: list[int]) -> Plan:
        if not self.control["fresh"]:
            return self.halos(levels)
        forest = self.pool.forest
        levels = [level for level in range(self.control["base"] + 1, self.finest) if len(forest.born[level])]
        born = np.concatenate([forest.born[level] for level in levels])
        return Plan(forest.mine(born), self.halos(levels).needs)

    def prolong(self, levels: list[int]) -> Plan:
        """New faces of a magnetic field follow those of older neighbours."""
        level, forest = self.control["level"], self.pool.forest
        needs = self.carry([self.parts.state(level - 1)], relations.above, level, self.margin, True)
        needs += self.around(level, self.parts.state(level)) if self.layout.magnetic else []
        return Plan(forest.mine(forest.born[level]), needs)

    def synchronise(self, levels: list[int]) -> Plan:
        level, parts, needs = levels[0], self.parts, []
        if not self.control["seeding"] and level < self.finest:
            needs += self.carry([parts.registers()], relations.finer_fluxes, level)
            needs += self.carry([parts.registers()] * self.layout.domain.solid, relations.coarser_fluxes, level)
        made = [parts.state(level), *parts.books(self.control["turn"][level] & 1)]
        return self.upward(level, made + [parts.by_cell("substeps")] * self.layout.stiff, needs, quiet=False)

    def synchronise_stage(self, levels: list[int]) -> Plan:
        level = levels[0]
        needs = self.carry([self.parts.registers()], relations.finer_fluxes, level)
        return self.upward(level, [self.parts.state(level)], needs)

    def redistribute(self, levels: list[int]) -> Plan:
        level = levels[0]
        changes = self.carry([self.parts.state(level + 1)], relations.finer_blocks, level)
        changes += self.carry([self.parts.state(level)], relations.their_parents, level)
        return Plan(self.pool.forest.own_leaves(level), changes=changes)

    def assess(self, levels: list[int]) -> Plan:
        return Plan(self.own(levels), counts=["measures"])

    def book_sides(self, levels: list[int]) -> Plan:
        rows = self.parts.books(0, 1)
        return self.upward(levels[0], rows, self.carry(rows, relations.parents, levels[0]))

    def integrate(self, levels: list[int]) -> Plan:
        return Plan()

    def ranges(self, levels: list[int]) -> Plan:
        return Plan(self.own(levels), self.slopes(levels, RANGED), maxima=["ranges"])

    def sum(self, levels: list[int]) -> Plan:
        averages = self.engine.problem.system.transfer.averages
        return self.copies(levels) if averages else self.upward(levels[0], self.parts.sums())

    def sum_integrands(self, levels: list[int]) -> Plan:
        return self.upward(levels[0], self.parts.integrals(), self.slopes(levels, INTEGRAND))

    def reduce(self, levels: list[int]) -> Plan:
        """Each rank has the roots of some groups in the first pass, and the sums of all in the second."""
        rows, stride = [*self.parts.sums(), *self.parts.integrals(), *self.parts.books(0)], self.control["stride"]
        relation = relations.root_groups if stride == 1 else relations.group_heads
        needs = self.carry(rows * (stride <= totals.GROUP), relation, 0, totals.GROUP)
        return Plan(None, needs + self.leaves(self.control["count"] == 1 and self.gauges), quiet=True)

    def probes(self, levels: list[int]) -> Plan:
        needs = self.leaves(self.gauges) + self.leaves(self.engine.problem.sections and self.sections)
        return Plan(None if self.engine.team.leads else NONE, needs, quiet=True)

    def pass_culverts(self, levels: list[int]) -> Plan:
        return Plan(None if self.engine.team.leads else NONE, changes=self.leaves(self.culverts))

    def solve(self) -> Any:
        return self.engine.buffers["multigrid"].read()[0]

    def potential(self, level: int, base: int) -> Lines:
        """A level that is coarser than the solve's `base` has stepped on, and is read as it was."""
        needs = self.across_faces(level, self.parts.potential(level))
        if level > 0:
            needs += self.carry([self.parts.potential(level - 1, level == base)], relations.coarser, level, 1, 1)
            needs += self.carry([self.parts.potential(0, base > 0)], relations.roots_from(level), level)
        return needs

    def enclose(self, levels: list[int]) -> Plan:
        bins = self.parts.bins(int(self.engine.buffers["gravity"]["bin"]))  # type: ignore[index]
        return Plan(None, self.carry([bins], relations.root_groups, 0, self.pool.roots), quiet=True)

    def find_defect(self, levels: list[int]) -> Plan:
        level, base = levels[0], int(self.solve()["base"])
        made = self.carry([self.parts.grid("defects", 0)] * (level > base), relations.parents, level - 1)
        return Plan(self.own(levels), self.potential(level, base), made)

    def correct(self, levels: list[int]) -> Plan:
        """The first stage's box over a block also holds the coarse cells that the sweeps read."""
        level, solve, made = levels[0], self.solve(), []
        depth, stage, from_parent = int(solve["depth"]), solve["stage"], level > solve["base"]
        if stage > 0:
            needs = self.across_faces(level, self.parts.grid("corrections", depth))
        elif from_parent:
            needs = self.carry([self.parts.grid("corrections", 0)], relations.above, level, 1, False)
        else:
            needs = self.across_faces(level, *[self.parts.grid("corrections", depth + 1)] * (depth < self.layout.depth))
        if from_parent and stage == STAGES - 1:
            made = self.carry([self.parts.potential(level - 1)], relations.parents, level - 1)
        return Plan(self.own(levels), needs, made, quiet=True)

    def accelerate(self, levels: list[int]) -> Plan:
        base = int(self.solve()["base"])
        return Plan(self.own(levels), [line for level in levels for line in self.potential(level, base)])


USUAL = {
    Reads.LIST: Planner.cells,
    Reads.LINKS: Planner.links,
    Reads.HALO: Planner.halos,
    Reads.PARENT: Planner.prolong,
}
TABLE: dict[type[Phase], Callable[[Planner, list[int]], Plan]] = {
    transaction.SaveTree: Planner.tree,
    transaction.Save: Planner.copies,
    transaction.Rewind: Planner.tree,
    transaction.Restore: Planner.copies,
    regrid.ClearTags: Planner.tree,
    regrid.Estimate: Planner.estimate,
    regrid.Subdivide: Planner.tree,
    update.Update: Planner.update,
    update.HandOnSurplus: Planner.surplus,
    update.ClearMarks: Planner.tree,
    update.Synchronise: Planner.synchronise,
    update.Redistribute: Planner.redistribute,
    structures.ReadDischarges: Planner.tree,
    structures.PassCulverts: Planner.pass_culverts,
    stiff.React: Planner.cells,
    stiff.Integrate: Planner.integrate,
    stiff.BookRates: Planner.copies,
    super_step.SynchroniseStage: Planner.synchronise_stage,
    super_step.Assess: Planner.assess,
    super_step.BookSides: Planner.book_sides,
    gravity.Weigh: Planner.copies,
    gravity.Enclose: Planner.enclose,
    gravity.FindDefect: Planner.find_defect,
    gravity.Correct: Planner.correct,
    gravity.Accelerate: Planner.accelerate,
    measures.FindRanges: Planner.ranges,
    measures.SumIntegrands: Planner.sum_integrands,
    measures.ReadProbes: Planner.probes,
    totals.Sum: Planner.sum,
    totals.Reduce: Planner.reduce,
}
