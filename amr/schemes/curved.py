"""The update in curved coordinates, where a cell's face away from the axis or the pole is the larger one.

Each flux is weighed by its face, and the hoop stress makes up the difference. That is taken from the states on the two
faces, in the shares that are exact for a straight line between them, so whatever is at rest in a box is at rest here.
"""

import taichi as ti

from amr.mesh.indexing import unit
from amr.schemes.block_update import BlockUpdate
from solvers.equilibrium import Atmosphere
from solvers.stress import Stress
from solvers.types import Index, Int, State, Static


class CurvedUpdate(BlockUpdate):
    is_pushed = True

    def face_state(self, tile: Static, place: Index, axis: int, side: int) -> State:
        if side < 0:
            return tile.lower[axis][place].load()
        return (tile.top[place] if axis == 2 else self.faces.lower(place, axis, 1)).load()

    @ti.func
    def at_rest(self, tile: Static, place: Index, axis: Static, side: Static) -> State:
        """What an equilibrium takes off the flux through a face."""
        flux = ti.Vector([0.0] * self.layout.fields)
        if ti.static(self.system.terms.equilibrium):
            atmosphere, rest = Atmosphere(self.system), self.reconstruction.rest(tile, place)
            beside = self.reconstruction.rest(tile, place, ti.static((axis, side)))
            flux[1 + axis] = atmosphere.pressure_of(atmosphere.on_face(rest, beside))
        return flux

    @ti.func
    def hoop_loss(self, tile: Static, place: Index, system: Static) -> State:
        loss = ti.Vector([0.0] * self.layout.fields)
        axis = ti.static(self.layout.domain.curved_axis)
        for side in ti.static((-1, 1) if self.layout.domain.is_curved else ()):
            stress, w = Stress(system.on_face(axis, side)), self.face_state(tile, place, axis, side)
            flare = self.mesh.volumes.flare(tile.entry, tile.cell(place, 0), axis, side)
            loss -= side * (flare - 1) * (stress.hoop(w) - self.at_rest(tile, place, axis, side))
            if ti.static(side < 0 and axis == 0):  # noqa: SIM102
                if flare[0] == 0:  # the axis has no area, yet it stops what runs into it, as a wall does
                    outwards = ti.cast(unit(0, self.layout.dimensions), float)
                    loss += stress.recoil(w, -outwards, 0 * outwards)
        return self.dt_over_dx[axis] * loss

    @ti.func
    def note_push(self, tile: Static, lane: Int, place: Index) -> None:
        tile.push[place].store(self.hoop_loss(tile, place, self.mesh.at(tile.entry, tile.cell(place, 0), 0.5)))

    @ti.func
    def felt(self, tile: Static, place: Index, flux: State, axis: Static, side: Static, rise: Static) -> State:
        return flux * self.mesh.volumes.flare(tile.entry, tile.cell(place, rise), axis, side)
