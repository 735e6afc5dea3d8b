"""The cells beyond the domain's sides."""

from dataclasses import replace

import taichi as ti

from amr.device import Record, Segment, Traced
from amr.mesh.batch import Batch
from amr.mesh.indexing import unit
from amr.mesh.interpreter import Interpreter
from amr.mesh.layout import DISCHARGE, IN_PARTS, NO_SLIP, OPEN, OUTFLOW, OUTLET, PERIODIC, PRESCRIBED, RATING, WALL
from amr.mesh.monitor import Monitor
from amr.mesh.rivers import RiverSides
from amr.mesh.side_tables import far_field, share_of_inlet
from amr.mesh.solenoidal import on_face
from solvers.equilibrium import Atmosphere
from solvers.magnetism import Magnetism
from solvers.types import NOTHING, Index, Int, Pair, Real, State, Static

# In place of an inflow: the face is no wall, or is one only to what would come in, or its discharge and depth are held.
FREE, ONE_WAY, HELD = -1.0, -2.0, -3.0


class BoundaryFill(Traced):
    def __init__(self, batch: Batch, monitor: Monitor, interpreter: Interpreter, inflows: Segment) -> None:
        self.batch, self.monitor, self.interpreter = batch, monitor, interpreter
        self.mesh, self.layout, self.real = batch.mesh, batch.layout, batch.worker.real
        self.inflows = inflows  # beside the scratch: for a cell behind a wall, what that wall lets in
        self.rivers = RiverSides(batch, inflows)
        self.uses_far_field = interpreter.compiled or self.mesh.system.boundaries.uses_far_field
        self.only_copies = not (self.uses_far_field or batch.needs_wall_flux)

    def part(self, start: Int) -> Record:
        return Record(self.mesh.programs.part(start), self.layout.part_record)

    @ti.func
    def fill(self, entry: Static, cell: Index) -> None:
        """A wall mirrors the cells inside. Any other boundary starts from the last of them."""
        mesh = self.mesh
        axes = ti.static(self.layout.dimensions)
        last = self.batch.within(entry, cell)
        side = ti.math.clamp(cell - last, -1, 1)

        kinds, parts = ti.Vector([PERIODIC] * axes), ti.Vector([0] * axes)
        for n in range(axes):
            along = ti.Vector(list(range(axes))) == n
            outward = ti.select(along, side, 0).sum()
            if outward != 0:
                kind, found = self.kind_at(entry, ti.select(along, cell, last), along, 2 * n + (outward + 1) // 2)
                if ti.static(self.layout.diffuses):  # only diffusion tells the two apart
                    kind = ti.select(kind == NO_SLIP, WALL, kind)
                kinds = ti.select(along, kind, kinds)
                gives = (kind == PRESCRIBED) | (kind == DISCHARGE) | (kind == OPEN)
                if ti.static(self.layout.holds_sides):
                    gives |= kind == RATING
                parts = ti.select(along & gives, found, parts)

        source = ti.select(kinds == WALL, 2 * last + side - cell, last)
        if ti.static(self.layout.domain.padded):  # the domain may be narrower than the halo
            source = self.batch.within(entry, source)
        whole = mesh.store[self.batch.address(entry, source)].load()  # an error estimate reads the records too
        q, inflow = whole[: self.layout.fields], FREE
        if ti.static(not self.only_copies):
            q, inflow = self.extend(entry, cell, source, last, kinds, q)
        if ti.static(self.interpreter.compiled):  # noqa: SIM102
            if parts.any():  # beyond a wall too, it is the mirror image of the boundary that is wanted
                if ti.static(mesh.system.terms.equilibrium):
                    q, whole = self.in_atmosphere(entry, ti.select(kinds == WALL, source, cell), q, whole)
                q, inflow = self.prescribe_all(entry, ti.select(kinds == WALL, source, cell), parts, q)
                if inflow == 0:  # an inlet that lets nothing in is a wall
                    q, kinds = whole[: self.layout.fields], ti.select(parts > 0, WALL, kinds)
        for axis in ti.static(range(axes)):
            if kinds[axis] == WALL:
                q = mesh.system.reflect(q, axis)
                if ti.static(self.layout.gravitates):
                    whole = mesh.system.records.mirrored(whole, axis)
        if ti.static(self.layout.domain.swirl):  # noqa: SIM102
            if (side[0] < 0) & (mesh.space.inner[0] == 0):
                q[self.layout.domain.swirl] *= -1
        whole[: self.layout.fields] = q
        if ti.static(self.layout.magnetic):
            whole = self.threaded(entry, whole, source, last, side, kinds)
        mesh.store[self.batch.address(entry, cell)].store(whole)
        if ti.static(self.batch.needs_wall_flux):
            self.inflows[self.batch.address(entry, cell)] = inflow

    @ti.func
    def threaded(self, entry: Static, whole: State, source: Index, last: Index, side: Index, kinds: Index) -> State:
        """A halo cell whose face on each side has the field of the cell inside. A wall mirrors the field about that.

        Beyond a side that gives the state nothing else comes from inside, or the field there would feed on itself.
        """
        physics = Magnetism(self.mesh.system)
        field, gives = physics.field(whole), ti.cast((kinds == PRESCRIBED) | (kinds == OPEN), ti.i32)
        for axis in ti.static(range(side.n)):
            is_along_given = gives.sum() > gives[axis]
            if side[axis] != 0:
                inner = self.batch.address(entry, ti.select(unit(axis, side.n), last, source))
                face = on_face(self.mesh.field_along(axis, inner).load(), side[axis])
                field[axis] = ti.select(kinds[axis] == WALL, 2 * face - field[axis], field[axis])
                field[axis] = ti.select((gives[axis] != 0) & (not is_along_given), face, field[axis])
                whole[self.layout.first_slope + axis] = side[axis] * (field[axis] - face)
            if is_along_given:
                whole[self.layout.first_slope + axis] = 0.0
        return physics.with_field(whole, field)

    @ti.func
    def extend(self, entry: Static, cell: Index, source: Index, last: Index, kinds: Index, copied: State) -> Pair:
        """Carry the state of `source` out to a cell. In a corner each side adds its own change, so neither is first."""
        mesh = self.mesh
        axes = ti.static(self.layout.dimensions)
        q, inflow, sides = copied, FREE, 0
        for axis in ti.static(range(axes)):
            if kinds[axis] != PERIODIC:
                inner = ti.select(unit(axis, axes), last, source)
                new, inflow = self.beyond(entry, inner, copied, cell[axis] - source[axis], kinds[axis], axis)
                q, sides = ti.select(sides == 0, new, q + (new - copied)), sides + 1
        if sides > 1:
            q = ti.select(mesh.system.admissible(mesh.system.primitive(q)), q, copied)
        return q, inflow

    @ti.func
    def beyond(self, entry: Static, inner: Index, q: State, offset: Int, kind: Int, axis: Static) -> Pair:
        """The state so many cells along an axis from `q`, past the side that `inner` lies on, and the face's inflow."""
        mesh, side = self.mesh, ti.select(offset > 0, 1, -1)
        system, step = mesh.at(entry, inner), mesh.geometry.length(entry, inner, axis)
        sides = system.boundaries
        last = mesh.data[self.batch.address(entry, inner)].load()
        second = mesh.data[self.batch.address(entry, self.next_inside(entry, inner, side, axis))].load()
        inflow, far = ti.select(kind == WALL, 0.0, FREE), ti.Vector([1.0] * (q.n + 1))
        if kind != WALL:
            q = sides.extend(q, second, abs(offset), side, step, axis)
            if ti.static(self.uses_far_field):
                far = far_field(mesh, entry, inner, side, axis)
                if kind == OPEN:
                    q = sides.far_state(q, far)
        if ti.static(sides.extends_alone):
            far[q.n] = ti.select(kind == WALL, 1.0, 0.0)
        q = sides.continued(q, last, second, offset, far[q.n] * step, axis)
        if ti.static(self.layout.domain.swirl and axis == 0):
            radius = mesh.volumes.radius(entry, inner) + 0.5 * side
            if (kind == WALL) & (radius > 0):
                q = sides.whirled(q, offset / radius)

        if (kind == OUTFLOW) | (kind == OUTLET):
            closed = False
            if ti.static(not sides.extends_alone):
                q, closed = sides.bounded(q, last, second, far, offset, step, axis)
            if kind == OUTLET:
                w = system.primitive(q)
                q, closed = (
                    ti.select(sides.enters(system.flux(w, axis), w, side), system.reflect(q, axis), q),
                    True,
                )
            inflow = ti.select(closed, ONE_WAY, FREE)
        return q, inflow

    @ti.func
    def next_inside(self, entry: Static, last: Index, side: Int, axis: Static) -> Index:
        """The second cell from a side, or the last one if that holds no fluid."""
        cell = last - side * unit(axis, last.n)
        if ti.static(self.layout.copies):
            cell = self.batch.within(entry, cell)
            cell = ti.select(self.mesh.volumes.holds_fluid(entry, cell), cell, last)
        return cell

    @ti.func
    def in_atmosphere(self, entry: Static, cell: Index, q: State, whole: State) -> Pair:
        """Given values are those at the halo cell's centre, so the equilibrium must be too."""
        system = self.mesh.at(entry, self.mesh.geometry.wrapped(entry, cell))
        atmosphere = Atmosphere(system.varied(site=replace(system.site, outside=True)))
        rest = atmosphere.given()
        q = atmosphere.scaled(q, rest / whole[q.n : q.n + rest.n])
        whole[q.n : q.n + rest.n] = rest
        return q, whole

    @ti.func
    def just_after(self) -> Real:
        """The time at which a step's boundaries are taken, so that `t > 5` and `t >= 5` both hold from t = 5."""
        now, dt = self.mesh.space.now, self.mesh.space.dt[0]
        return now + (4e-13 * now + 1e-18 * dt)

    @ti.func
    def kind_at(self, entry: Static, cell: Index, along: Index, face: Int) -> Pair:
        """The kind of boundary at a cell beyond one side, and where the record of its part starts."""
        mesh = self.mesh
        kind, found = mesh.tree.boundary[face], 0
        if ti.static(self.interpreter.compiled):  # noqa: SIM102
            if kind == IN_PARTS:
                kind, start, index = OUTFLOW, mesh.tree.parts[face], mesh.geometry.global_cell(entry, cell)
                index, now = mesh.geometry.inside(index, mesh.geometry.cells_across(entry.level), -1), self.just_after()
                on_side = ti.select(along, 2 * (face & 1), 1)
                while (start > 0) & (found == 0):
                    part = self.part(start)
                    # A discharge is shared over whole root cells, so that its width is the same on every level.
                    level = ti.select(part.width > 0, 0, entry.level)
                    point = mesh.geometry.point(level, 2 * (index >> (entry.level - level)) + on_side)
                    if self.interpreter.evaluate(ti.cast(part.where, ti.i32), point, now) != 0:
                        kind, found = ti.select(now < part.until, ti.cast(part.kind, ti.i32), OUTFLOW), start
                    start = ti.cast(part.following, ti.i32)
        return kind, found

    @ti.func
    def prescribe_all(self, entry: Static, cell: Index, parts: Index, q: State) -> Pair:
        """In a corner, the mean of what its sides give."""
        total, inflow, count = ti.Vector([NOTHING] * q.n), FREE, ti.cast(parts > 0, ti.i32).sum()
        for n in range(parts.n):
            along = ti.Vector(list(range(parts.n))) == n
            if ti.select(along, parts, 0).any():
                given, inflow = self.prescribe(entry, cell, along, ti.select(along, parts, 0).sum(), q)
                total += given
        return total / count, ti.select(count > 1, FREE, inflow)

    @ti.func
    def prescribe(self, entry: Static, cell: Index, across: Index, start: Int, q: State) -> Pair:
        """The state with the fields that a part gives, taken at the halo cell's centre, and the part's inflow.

        A discharge is taken in the middle of the step. Its shares follow from that of the root step, which all levels
        agree on, so that they add up exactly.
        """
        mesh, part = self.mesh, self.part(start)
        fields = ti.static(self.layout.fields)
        cell = mesh.geometry.wrapped(entry, cell)  # or the blocks at a periodic side would disagree on their flux
        system, point = mesh.at(entry, cell), mesh.geometry.centre_of(entry, cell)
        given, present, discharging = ti.Vector([0.0] * fields), ti.Vector([False] * fields), part.kind == DISCHARGE
        for field in range(fields):
            program, time = ti.cast(part.programs[field], ti.i32), self.just_after()
            if discharging:
                time = ti.select(field == 0, mesh.space.now + 0.5 * mesh.space.dt[entry.level], mesh.space.middle)
            if program > 0:
                this = ti.Vector(list(range(fields))) == field
                given = ti.select(this, ti.cast(self.interpreter.evaluate(program, point, time), self.real), given)
                present |= this

        inflow, w = FREE, system.primitive(q)
        if discharging:
            inflow = given[0] / ti.cast(part.width, self.real)
            if ti.static(self.layout.has_auxiliary and self.layout.dimensions == 2):  # noqa: SIM102
                if part.shares > 0:
                    place = ti.select(across, 0, mesh.geometry.global_cell(entry, cell)).sum()
                    share = share_of_inlet(mesh.programs, ti.i32(part.shares), given[1], entry.level, place)
                    inflow *= ti.cast(share, self.real)
            if not inflow >= 0:
                w[0] = inflow
            elif ti.static(self.layout.holds_sides):  # noqa: SIM102
                if present[2] & (inflow > 0):
                    w = self.rivers.shoot(entry, cell, across, w, inflow, given[2])
                    q, inflow = system.conserved(w), HELD
        elif ti.static(self.layout.holds_sides) and part.kind == RATING:
            if ti.static(self.layout.holds_sides):
                self.rivers.rate(entry, cell, across, ti.i32(part.shares), q)
                inflow = HELD
        elif ti.static(not system.boundaries.follows_rivers) or part.on_face == 0:
            w = system.boundaries.impose(w, given, present)
            q = system.conserved(w)
        if ti.static(system.boundaries.follows_rivers):  # noqa: SIM102
            if (part.on_face != 0) | (inflow > 0):
                w = self.rivers.follow(entry, cell, across, w, given, present, inflow > 0)
                q = system.conserved(w)
        good, speed = self.monitor.judge(system, w)
        if not good:
            self.monitor.give_up(entry, cell, w)
        elif speed > self.monitor.record.inflow:
            ti.atomic_max(self.monitor.record.inflow, speed)
        return q, inflow
