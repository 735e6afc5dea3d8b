"""Halos and new blocks of a gas with a magnetic field. The gas is prolonged as if it had none."""

from collections.abc import Sequence
from typing import Any

import taichi as ti

from amr.device import Segment, evaluated
from amr.device.views import vector_of
from amr.mesh.halo import HaloFill
from amr.mesh.indexing import flatten, unflatten
from amr.mesh.layout import COARSER
from amr.mesh.solenoidal import Children, mean, on_face, side_of
from solvers.magnetism import Magnetism
from solvers.types import Bool, Index, Int, Pair, Point, Real, State, Static


class MagneticHaloFill(HaloFill):
    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.children, self.physics = Children(self.mesh.geometry.aspect), Magnetism(self.mesh.system)

    @ti.func
    def prolong_pair(self, entry: Static, pair: Index, interior: Bool, halfway: Bool) -> None:
        """A new block's field has another energy than its parent's, and the gas's heat makes up for that."""
        mesh, physics, first = self.mesh, self.physics, self.batch.address(entry, 2 * pair)
        axes, family, gas = ti.static(self.layout.dimensions, self.layout.family, self.layout.first_slope)
        mean_energy = self.prolong_field(entry, pair, first, halfway)
        centre, around = self.stencil.around(entry, pair, halfway)
        system = mesh.at(entry, 2 * pair) if ti.static(mesh.system.terms.equilibrium) else mesh.system
        others = [self.gas_of(cell) for cell in ti.static(around)]
        plan = system.transfer.plan_children(self.gas_of(centre), others, ti.Vector([0.0] * family), not interior)
        lost = 0.0
        if ti.static(not physics.isothermal):  # noqa: SIM102
            if interior:
                heat = 0.0
                for child in range(family):
                    heat += physics.heat(system.transfer.prolong(plan, child, 0.0)) / family
                lost = ti.select(heat > 0, (mean_energy - physics.energy_of(centre)) / heat, 0.0)
        for child in range(family):
            corner = unflatten(child, 2, axes)
            here, q = mesh.store[first + flatten(corner, self.layout.block)], system.transfer.prolong(plan, child, 0.0)
            if ti.static(not physics.isothermal):
                q[physics.energy] -= lost * physics.heat(q)
            q = physics.with_field(q, here.only(physics.magnetic, 3).load())
            if interior:
                q = self.monitor.settled(entry, 2 * pair + corner, q)
            here.only(0, gas).store(q)

    @ti.func
    def gas_of(self, stored: State) -> State:
        return self.physics.without_field(stored[: self.layout.first_slope])

    def prolong_field(self, entry: Any, pair: Index, first: Int, halfway: Bool) -> Real:
        """Store the children's field and slopes, and return their mean magnetic energy."""
        mesh, stencil, children, axes = self.mesh, self.stencil, self.children, self.children.axes
        cell = stencil.over(entry, pair)
        cells = [stencil.coarse_cell(entry, cell + ti.Vector(step)) for step in stencil.steps]
        cells = [
            tuple(evaluated(ti.select(one[0] >= 0, *both)) for both in zip(one, cells[0], strict=True)) for one in cells
        ]
        outer, energies = [], []
        for axis in axes:
            pairs = self.coarse(entry, cells, lambda at, axis=axis: mesh.field_along(axis, at), halfway)
            sides = {}
            for side in (-1, 1):
                centre, *around = (evaluated(on_face(one, side)) for one in pairs)
                smooth = vector_of(children.offsets(centre, around, axis))
                sides[side] = Segment(
                    evaluated(self.kept(entry, cells[1 + 2 * axis + (side > 0)], cells[0], smooth, axis, side))
                )
            outer.append([sides[side_of(n, axis)][n] for n in children.family])
        for axis, inner in enumerate(children.inner_faces(outer)):
            for n, offset in enumerate(stencil.offsets):
                field = evaluated(0.5 * (outer[axis][n] + inner[n]))
                slope = (0.5 * side_of(n, axis)) * (outer[axis][n] - inner[n])
                mesh.field_along(axis, first + offset).store(ti.Vector([field, slope]))
                energies.append(field * field)
        for place in range(self.layout.magnetic + len(axes), self.layout.magnetic + 3):
            values = self.coarse(entry, cells, lambda at, place=place: mesh.data[at].only(place), halfway)
            centre, *around = (Segment(value)[0] for value in values)
            for field, offset in zip(children.offsets(centre, around), stencil.offsets, strict=True):
                mesh.data[first + offset].only(place).store(ti.Vector([field]))
                energies.append(field * field)
        return 1.5 * mean(energies)

    def coarse(self, entry: Any, cells: Sequence[Pair], view: Any, halfway: Bool) -> list[State]:
        """Some fields of those cells: the newest, or midway through a step."""
        mesh, newest = self.mesh, evaluated(self.mesh.newest(entry.level - 1))
        pages = newest, evaluated(ti.select(halfway, 1 - newest, newest))
        return [mean([view(mesh.page(slot, page) + at).load() for page in pages]) for slot, at in cells]

    @ti.func
    def kept(self, entry: Static, beside: Static, own: Static, faces: Point, axis: Static, side: Static) -> Point:
        """The children's faces on one side. Where the coarse cell there has older children, their faces are these."""
        mesh, finer = self.mesh, self.mesh.blocks[beside[0]].children
        if (finer > 0) & (beside[1] != own[1]):  # noqa: SIM102
            if mesh.blocks[finer].link[self.layout.centre] != COARSER:
                cell = unflatten(beside[1], self.layout.block, self.layout.dimensions)
                first = self.stencil.covering(finer, entry.level - 1, cell)
                for n in ti.static(range(faces.n)):
                    if ti.static(side_of(n, axis) == side):
                        facing = mesh.field_along(axis, first + self.stencil.offsets[n ^ 1 << axis])
                        faces[n] = on_face(facing.load(), -side)
        return faces
