"""The update of a block that a solid cuts. Each face passes its open share of the flux, and the wall pushes back.

A *small* cell has a face that is larger than its volume, and would need a shorter step. So it feels the departure of
each flux from its own as a whole cell would, which is stable and keeps any uniform flow along a plane wall. The rest is
its *surplus*, which `amr.schemes.surplus` hands to a larger neighbour, its *master* (after Chern and Colella 1987).
In a repair, a small cell beside a mark narrows its faces to its volume instead, and has no surplus.
"""

from typing import Any

import taichi as ti

from amr.device import Segment, evaluated
from amr.mesh.indexing import flatten, unflatten, unit
from amr.mesh.solid import CLEAR
from amr.schemes.curved import CurvedUpdate
from amr.schemes.faces import Faces
from amr.schemes.reconstruction import Linear, Weno
from amr.schemes.repair import Marks
from amr.schemes.tile_buffer import TileBuffer
from solvers.equilibrium import Atmosphere
from solvers.stress import Stress
from solvers.types import Bool, Index, Int, Pair, Point, State, Static


class CutLinear(Linear):
    """Across a closed face a whole cell sees its mirror image, as at the domain's wall, and a cut cell sees itself."""

    def rest(self, tile: Any, place: Index, *moves: tuple[int, int]) -> State:
        rest = super().rest(tile, place, *moves)
        if len(moves) != 1 or abs(moves[0][1]) != 1:
            return rest
        return evaluated(ti.select(self.is_closed(tile, place, *moves[0]), super().rest(tile, place), rest))

    @ti.func
    def is_closed(self, tile: Static, place: Index, axis: Static, side: Int) -> Bool:
        return self.buffer.mesh.volumes.solid.aperture(tile.entry, tile.cell(place, 0), axis, side) == 0

    @ti.func
    def beside(self, tile: Static, place: Index, axis: Static) -> Pair:
        mesh, cell = self.buffer.mesh, tile.cell(place, 0)
        before, after = Linear.beside(self, tile, place, axis)
        if mesh.volumes.solid.number(tile.entry, mesh.geometry.mirrored(tile.entry, cell)) != CLEAR:
            for upper in range(2):
                if self.is_closed(tile, place, axis, 2 * upper - 1):
                    image = self.image(tile, place, axis, 2 * upper - 1)
                    before, after = ti.select(upper, before, image), ti.select(upper, image, after)
        return before, after

    @ti.func
    def image(self, tile: Static, place: Index, axis: Static, side: Int) -> State:
        mesh, cell = self.buffer.mesh, tile.cell(place, 0)
        system, w = mesh.at(tile.entry, cell), self.near(tile, place)
        if ti.static(axis in self.gravity_axes and not self.atmosphere):
            q, step = system.conserved(w), tile.dt / self.dt_over_dx[axis]
            w = system.primitive(system.boundaries.continued(q, q, q, side, step, axis))
        return ti.select(mesh.volumes.solid.volume(tile.entry, cell) == 1, w * (1 - 2 * Stress(system).odd(axis)), w)


class CutWeno(CutLinear, Weno):
    @ti.func
    def may_curve(self, tile: Static, place: Index) -> Bool:
        solid, clear = self.buffer.mesh.volumes.solid, True
        for n in range(2 * self.layout.directions):
            cell = tile.cell(place, 0) + (1 + (n & 1)) * (unflatten(n >> 1, 3, self.axes) - 1)
            clear &= solid.number(tile.entry, solid.geometry.mirrored(tile.entry, cell)) == CLEAR
        return clear


class CutFaces(Faces):
    def __init__(self, buffer: TileBuffer, inflows: Segment, marks: Marks) -> None:
        super().__init__(buffer, inflows)
        self.marks, self.solid = marks, buffer.mesh.volumes.solid

    @ti.func
    def opening(self, tile: Static, cell: Index, face: Int) -> Pair:
        """The share of the face of one of the block's cells that is fluid, and the share that is open in this pass."""
        record = self.solid.record(tile.entry, cell)
        step = ti.select(ti.Vector(list(range(cell.n))) == face >> 1, 2 * (face & 1) - 1, 0)
        opening = record.open[face]
        for n in range(ti.select((tile.repair > 0) & (opening > 0), 2, 0)):
            one = self.batch.within(tile.entry, cell + n * step)
            small = self.solid.record(tile.entry, one)
            if small.master >= 0:
                marked, beside = self.marks.near(tile.entry, one, tile.repair)
                opening = ti.select(marked | beside, ti.min(opening, small.volume), opening)
        return record.aperture[face], opening

    @ti.func
    def passing(self, tile: Static, cell: Index, flux: State, axis: Static) -> State:
        """The part that has been narrowed bears the pressure, so that the levels agree on a fluid at rest."""
        inner = cell - ti.i32(cell[axis] > 0) * unit(axis, cell.n)
        aperture, opening = self.opening(tile, inner, 2 * axis + ti.i32(cell[axis] > 0))
        flux = ti.select(opening > 0, opening * flux, 0.0)
        if aperture > opening:
            system, q = self.mesh.at(tile.entry, inner), self.mesh.store[self.batch.address(tile.entry, inner)].load()
            pressure = Stress(system).pressure(system.primitive(q), axis)
            if ti.static(system.terms.equilibrium):
                pressure[1 + axis] -= Atmosphere(system).pressure_of(q[flux.n :])
            flux += (aperture - opening) * pressure
        return flux


class CutUpdate(CurvedUpdate):
    is_cut = True

    def make_faces(self, inflows: Segment) -> Faces:
        return CutFaces(self.buffer, inflows, self.marks)

    def make_reconstruction(self, kind: type[Linear], *arguments: Any) -> Linear:
        return (CutWeno if kind.curved else CutLinear)(*arguments)

    def surplus(self, tile: Any, cell: Index) -> Any:
        return self.mesh.data[self.mesh.surplus_page(tile.entry.slot) + flatten(cell, self.layout.block)]

    @ti.func
    def note_push(self, tile: Static, lane: Int, place: Index) -> None:
        """Also how the cell feels its faces: each one's open share, then its volume, and 1 if it is small."""
        volumes, cell = self.mesh.volumes, tile.cell(place, 0)
        faces = ti.static(2 * self.layout.dimensions)
        system, cut = self.mesh.at(tile.entry, cell, 0.5), ti.Vector([1.0] * (faces + 1) + [0.0])
        push = self.hoop_loss(tile, place, system)
        if 0 <= tile.plane < self.layout.block:  # noqa: SIM102
            if volumes.holds_fluid(tile.entry, cell) & (volumes.solid.number(tile.entry, cell) != CLEAR):
                record = volumes.solid.record(tile.entry, cell)
                for face in range(faces):
                    cut = ti.select(ti.Vector(list(range(cut.n))) == face, self.faces.opening(tile, cell, face)[1], cut)
                cut[faces] = record.volume
                cut[faces + 1] = ti.select((record.master >= 0) & (cut[:faces].max() > record.volume), 1.0, 0.0)
                loss, surplus = self.wall_loss(tile, place, system, cut)
                push += loss
                if record.master >= 0:
                    self.surplus(tile, cell).store(surplus)
        if ti.static(self.sweeps):
            tile.cut_below[place].store(tile.cut[place].load())
        tile.push[place].store(push)
        tile.cut[place].store(cut)

    @ti.func
    def wall_loss(self, tile: Static, place: Index, system: Static, cut: Point) -> Pair:
        """All that a cut cell loses but by its faces' fluxes, for each unit of its fluid, and the surplus of that."""
        axes = ti.static(self.layout.dimensions)
        volume, h = cut[2 * axes], self.reconstruction.steps(tile, place).load()
        wall, facing = ti.Vector([0.0] * axes), ti.Vector([0.0] * axes)
        excess, exact, even, middle, lean = [ti.Vector([0.0] * self.layout.fields) for _ in ti.static(range(5))]
        for axis in ti.static(range(axes)):
            wall[axis] = h[axis] * (cut[2 * axis] - cut[2 * axis + 1])
            facing[axis] = 2 * h[axis] * ti.max(volume - ti.max(cut[2 * axis], cut[2 * axis + 1]), 0.0)
            for side in ti.static((-1, 1)):
                w, there = self.face_state(tile, place, axis, side), system.on_face(axis, side)
                opening, rest = cut[2 * axis + (side + 1) // 2], self.at_rest(tile, place, axis, side)
                pressure, own = Stress(there).pressure(w, axis) - rest, there.flux(w, axis) - rest
                flare = self.mesh.volumes.flare(tile.entry, tile.cell(place, 0), axis, side)
                weight = side * self.dt_over_dx[axis] * flare
                exact += weight * (volume - opening) * pressure
                excess += weight * (volume - opening) * (pressure - own)
                even += weight * ti.max(1 - opening / volume, 0.0) * own
                if ti.static(self.layout.domain.is_curved and axis == self.layout.domain.curved_axis):
                    widest = ti.max(volume, cut[2 * axis], cut[2 * axis + 1])  # it spreads no more than those make up
                    even -= (weight - side * h[axis]) * (1 - volume / widest) * (own - pressure)
                middle += w / (2 * axes)
                lean += 0.5 * side * wall[axis] * w
        if wall.any():  # from the centre of a whole cell, the wall is half a cell away
            middle += ti.max(2 * volume - 1, 0.0) / abs(wall).sum() * lean
        recoil = Stress(system).recoil(middle, wall, facing)
        loss, surplus = (exact + recoil) / volume, ti.Vector([0.0] * self.layout.fields)
        if cut[2 * axes + 1] > 0:
            loss = even + (excess + recoil) / cut[: 2 * axes].max()
            surplus = exact + recoil - volume * loss
        return loss, surplus

    @ti.func
    def felt(self, tile: Static, place: Index, flux: State, axis: Static, side: Static, rise: Static) -> State:
        faces = ti.static(2 * self.layout.dimensions)
        cut = tile.cut_below[place].load() if ti.static(rise < 0) else tile.cut[place].load()
        flux, opening, volume = (
            CurvedUpdate.felt(self, tile, place, flux, axis, side, rise),
            cut[2 * axis + (side + 1) // 2],
            cut[faces],
        )
        if (cut[faces + 1] > 0) & (opening > volume):
            left = self.system.sources.one_sided_flux(flux, -side, axis) * (opening - volume)
            surplus, opening = self.surplus(tile, tile.cell(place, rise)), volume
            surplus.store(surplus.load() + side * self.dt_over_dx[axis] * left)
        return ti.select(opening > 0, opening / volume * flux, 0.0)
