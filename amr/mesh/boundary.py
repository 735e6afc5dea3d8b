"""The cells beyond the domain's sides."""

import taichi as ti

from amr.device import Record, Run, Traced
from amr.mesh.batch import Batch
from amr.mesh.indexing import side_of, unit
from amr.mesh.interpreter import Interpreter
from amr.mesh.layout import DISCHARGE, IN_PARTS, OUTFLOW, OUTSIDE, PERIODIC, PRESCRIBED, WALL
from amr.mesh.monitor import Monitor
from solvers.types import Index, Int, Pair, State, Static

OPEN = -1.0  # in place of an inflow: the face is no wall


class Boundaries(Traced):
    def __init__(self, batch: Batch, monitor: Monitor, interpreter: Interpreter, inflows: Run) -> None:
        self.batch, self.monitor, self.interpreter = batch, monitor, interpreter
        self.mesh, self.shape, self.real = batch.mesh, batch.shape, batch.worker.real
        self.inflows = inflows  # beside the scratch: for a cell behind a wall, what that wall lets in

    def part(self, start: Int) -> Record:
        return Record(self.mesh.programs.part(start), self.shape.part_record)

    @ti.func
    def fill(self, entry: Static, cell: Index) -> None:
        """A wall mirrors the cells inside. Any other boundary starts from the last of them."""
        mesh, block = self.mesh, self.shape.block
        axes = ti.static(self.shape.dimensions)
        side, last = side_of(cell, self.shape.block) - 1, cell
        for axis in ti.static(range(axes)):
            if entry.link[self.shape.centre + side[axis] * 3**axis] != OUTSIDE:
                side[axis] = 0
        last = ti.select(side == 0, cell, ti.select(side < 0, 0, block - 1))

        kinds, part = ti.Vector([PERIODIC] * axes), 0
        for n in range(axes):
            along = ti.Vector(list(range(axes))) == n
            outward = ti.select(along, side, 0).sum()
            if outward != 0:
                kind, found = self.kind_at(entry, ti.select(along, cell, last), along, 2 * n + (outward + 1) // 2)
                kinds = ti.select(along, kind, kinds)
                part = ti.select((kind == PRESCRIBED) | (kind == DISCHARGE), found, part)

        source = ti.select(kinds == WALL, 2 * last + side - cell, last)
        whole = mesh.store[self.batch.address(entry, source)].load()  # an error estimate reads the records too
        q = whole[: self.shape.fields]
        for axis in ti.static(range(axes)):
            if ti.static(mesh.equations.overrides("extend")):  # noqa: SIM102
                if (side[axis] != 0) & (kinds[axis] != WALL):
                    second = mesh.data[self.batch.address(entry, source - side[axis] * unit(axis, axes))].load()
                    spacing = ti.cast(mesh.space.spacing[axis] / (1 << entry.level), self.real)
                    distance = abs(cell[axis] - last[axis])
                    q = mesh.at(entry, source).extend(q, second, distance, side[axis], spacing, axis)

        inflow = ti.select((kinds == WALL).any(), 0.0, OPEN)
        if ti.static(self.interpreter.compiled):  # noqa: SIM102
            if part > 0:  # beyond a wall too, it is the mirror image of the boundary that is wanted
                q, inflow = self.prescribe(entry, ti.select(kinds == WALL, source, cell), part, q)
        for axis in ti.static(range(axes)):
            if kinds[axis] == WALL:
                q = mesh.equations.reflect(q, axis)
        whole[: self.shape.fields] = q
        mesh.store[self.batch.address(entry, cell)].store(whole)
        if ti.static(self.batch.seals):
            self.inflows[self.batch.address(entry, cell)] = inflow

    @ti.func
    def kind_at(self, entry: Static, cell: Index, along: Index, face: Int) -> Pair:
        """The kind of boundary at a cell beyond one side, and where the record of its part starts."""
        mesh = self.mesh
        kind, found = mesh.tree.boundary[face], 0
        if ti.static(self.interpreter.compiled):  # noqa: SIM102
            if kind == IN_PARTS:
                kind, start, index = OUTFLOW, mesh.tree.parts[face], mesh.global_cell(entry, cell)
                index = mesh.inside(index, mesh.cells_across(entry.level), -1)
                on_side = ti.select(along, 2 * (face & 1), 1)
                while (start > 0) & (found == 0):
                    part = self.part(start)
                    # A discharge is shared over whole root cells, so that its width is the same on every level.
                    level = ti.select(part.width > 0, 0, entry.level)
                    point = mesh.point(level, 2 * (index >> (entry.level - level)) + on_side)
                    if self.interpreter.evaluate(ti.cast(part.where, ti.i32), point, mesh.space.now) != 0:
                        kind, found = ti.select(mesh.space.now < part.until, ti.cast(part.kind, ti.i32), OUTFLOW), start
                    start = ti.cast(part.following, ti.i32)
        return kind, found

    @ti.func
    def prescribe(self, entry: Static, cell: Index, start: Int, q: State) -> Pair:
        """The state with the fields that a part gives, taken at the halo cell's centre, and the part's inflow."""
        mesh, part = self.mesh, self.part(start)
        fields = ti.static(self.shape.fields)
        equations, point = mesh.at(entry, cell), mesh.centre_of(entry, cell)
        given, present, discharging = ti.Vector([0.0] * fields), ti.Vector([False] * fields), part.kind == DISCHARGE
        for field in range(fields):
            program = ti.cast(part.programs[field], ti.i32)
            if program > 0:
                time = mesh.space.now + ti.select(discharging, 0.5, 0.0) * mesh.space.dt[entry.level]
                this = ti.Vector(list(range(fields))) == field
                given = ti.select(this, ti.cast(self.interpreter.evaluate(program, point, time), self.real), given)
                present |= this

        inflow, w = OPEN, equations.primitive(q)
        if discharging:
            inflow = given[0] / ti.cast(part.width, self.real)
            if not inflow >= 0:
                w[0] = inflow
        else:
            w = equations.impose(w, given, present)
            q = equations.conserved(w)
        good, speed = self.monitor.judge(equations, w)
        if not good:
            self.monitor.give_up(entry, cell, w)
        elif speed > self.monitor.record.inflow:
            ti.atomic_max(self.monitor.record.inflow, speed)
        return q, inflow
