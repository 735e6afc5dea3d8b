"""The fluxes through a tile's faces: solving for them, closing walls, and keeping those that are needed later."""

from typing import Any

import taichi as ti

from amr.device import Segment, Traced
from amr.mesh.batch import BOUNDARIES, KEPT_FACES
from amr.mesh.boundary import HELD, ONE_WAY
from amr.mesh.indexing import flatten_face, unit
from amr.schemes.tile_buffer import TileBuffer
from solvers.equilibrium import Atmosphere
from solvers.types import Bool, Index, Int, Pair, State, Static

# A cell's flags. The lowest three are its axes whose faces take the careful flux.
CAREFUL, CAREFUL_FLOOR = 7, 8  # and this is for its lower face in z, on which the cell below has a say too
SIDES = KEPT_FACES << BOUNDARIES


class Faces(Traced):
    """The faces across the tile's axes are in shared memory. Those in z are in each lane's own."""

    def __init__(self, buffer: TileBuffer, inflows: Segment) -> None:
        self.buffer, self.inflows, self.batch, self.tiling = buffer, inflows, buffer.batch, buffer.tiling
        self.mesh, self.layout, self.worker = buffer.mesh, buffer.layout, buffer.worker
        fields, groups = self.layout.fields, self.worker.space.groups
        first, each = fields * groups * self.tiling.planes * self.tiling.buffer_cells, groups * self.tiling.faces
        starts = [first + axis * fields * each for axis in range(self.tiling.axes)]
        self.values = [self.worker.shared(start, fields, each) for start in starts]

    def lower(self, place: Index, axis: int, above: int = 0) -> Any:
        """A cell's lower face, or the next one up. It holds first the state below it, and then the flux through it."""
        stride = self.tiling.face_stride(axis)  # added first, since the lower ring's own faces would be negative
        at = self.tiling.lower_face(place, axis) + stride + self.worker.group * self.tiling.faces
        return self.values[axis].near(at, (above - 1) * stride)

    @ti.func
    def solve_plane(self, group: Static, tile: Static) -> None:
        """A CPU closes walls in a loop of its own, so that the Riemann solver's can be vectorised."""
        lanes, apart = ti.static(self.tiling.solvers, self.batch.needs_wall_flux and not group.parallel)
        if ti.static(apart):  # noqa: SIM102
            if tile.flags & SIDES != 0:
                group.on_cells([self.note_states], tile, lanes)
        group.on_cells([self.solve], tile, lanes)
        if ti.static(apart):  # noqa: SIM102
            if tile.flags & SIDES != 0:
                group.on_cells([self.close], tile, lanes)

    @ti.func
    def solve(self, tile: Static, lane: Int, place: Index) -> None:
        tiling, buffer = self.tiling, self.buffer
        for axis in ti.static(range(tiling.axes)):
            if tiling.owns_face(lane, place, axis, False):
                face, mine = self.lower(place, axis), tile.lower[axis][place]
                flags = buffer.flags(place).load() | buffer.flags(place, -tiling.buffer_stride(axis)).load()
                states = self.meeting(face.load(), mine.load(), axis)
                flux = self.flux(tile, place, states, flags[0] & (1 << axis) != 0, axis)
                if ti.static(self.worker.parallel):
                    flux = self.at_wall(tile, lane, place, states, flux, axis)
                face.store(flux)
                mine.store(flux)

    @ti.func
    def note_states(self, tile: Static, lane: Int, place: Index) -> None:
        for axis in ti.static(range(self.tiling.axes)):
            if self.tiling.owns_face(lane, place, axis, False):
                inside = self.meeting(self.lower(place, axis).load(), tile.lower[axis][place].load(), axis)
                tile.inside[axis][place].store(ti.select(tile.cell(place, 0)[axis] > 0, *inside))

    @ti.func
    def close(self, tile: Static, lane: Int, place: Index) -> None:
        for axis in ti.static(range(self.tiling.axes)):
            if self.tiling.owns_face(lane, place, axis, False) & self.on_side(
                tile, tile.flags >> BOUNDARIES, tile.cell(place, 0), axis
            ):
                inside, mine = tile.inside[axis][place].load(), tile.lower[axis][place]
                flux = self.at_wall(tile, lane, place, (inside, inside), mine.load(), axis)
                self.lower(place, axis).store(flux)
                mine.store(flux)

    @ti.func
    def solve_floor(self, tile: Static, lane: Int, place: Index) -> None:
        states = self.meeting(tile.beneath[place].load(), tile.lower[2][place].load(), 2)
        flags = self.buffer.flags(place).load()
        flux = self.flux(tile, place, states, flags[0] & CAREFUL_FLOOR != 0, 2)
        tile.lower[2][place].store(self.at_wall(tile, lane, place, states, flux, 2))

    @ti.func
    def flux(self, tile: Static, place: Index, states: Pair, careful: Bool, axis: Static) -> State:
        """The flux through a cell's lower face."""
        left, right = states
        flux = self.system_on(tile, place, axis).face_flux(left, right, careful, axis)
        if ti.static(self.mesh.system.terms.equilibrium):
            atmosphere = Atmosphere(self.mesh.system)
            above, below = [
                self.buffer.rest(tile, place, n * unit(axis, self.layout.dimensions)) for n in ti.static((0, -1))
            ]
            flux[1 + axis] -= atmosphere.pressure_of(atmosphere.on_face(above, below))
        return flux

    def meeting(self, left: State, right: State, axis: int) -> Pair:
        """The states on the two sides of a face, from those that its cells have predicted."""
        return left, right

    def behind(self, tile: Any, cell: Index, axis: int) -> Int:
        """Where `inflows` tells of the face before a cell that lies beyond a side."""
        return self.batch.address(tile.entry, cell)

    def system_on(self, tile: Any, place: Index, axis: int) -> Any:
        return self.mesh.at(tile.entry, tile.cell(place, 0), 0.5).on_face(axis, -1)

    @ti.func
    def at_wall(self, tile: Static, lane: Int, place: Index, states: Pair, flux: State, axis: Static) -> State:
        """`wall_flux` if the face is a wall, and else the flux as it is."""
        if ti.static(self.batch.needs_wall_flux):  # noqa: SIM102
            if tile.flags & (3 << BOUNDARIES + 2 * axis) != 0:
                cell = tile.cell(self.tiling.place(self.worker.afresh(lane)), 0)
                if self.on_side(tile, tile.flags >> BOUNDARIES, cell, axis):
                    upper, boundaries = ti.i32(cell[axis] > 0), self.system_on(tile, place, axis).boundaries
                    beyond = self.behind(tile, cell + (upper - 1) * unit(axis, cell.n), axis)
                    inflow = self.inflows[beyond]
                    inside, side = ti.select(upper, *states), 2 * upper - 1
                    if (inflow >= 0) | ((inflow == ONE_WAY) & boundaries.enters(flux, inside, side)):
                        flux = boundaries.wall_flux(flux, inside, ti.max(inflow, 0.0), side, axis)
                    elif ti.static(self.layout.holds_sides):  # noqa: SIM102
                        if inflow == HELD:
                            held = [self.inflows[beyond + n * self.mesh.tree.first_page] for n in ti.static((1, 2))]
                            flux = boundaries.held_flux(inside, *held, side, axis)
        return flux

    @ti.func
    def on_side(self, tile: Static, sides: Int, cell: Index, axis: Static) -> Bool:
        """Whether a cell's lower face lies on one of its block's sides, which are given as a bit each."""
        bit = ti.select(cell[axis] == 0, 1, ti.select(cell[axis] == self.batch.end(tile.entry, axis), 2, 0))
        return sides & (bit << 2 * axis) != 0

    @ti.func
    def keep_edges(self, group: Static, tile: Static) -> None:
        """The ring's lanes are idle by now."""
        if tile.flags & KEPT_FACES != 0:
            group.on_ring(self.keep_edge, tile, self.tiling.ring)

    @ti.func
    def keep_edge(self, tile: Static, lane: Int, place: Index) -> None:
        place = self.tiling.place(self.worker.afresh(lane))
        for axis in ti.static(range(self.tiling.axes)):
            if not 0 <= place[axis] < self.tiling.edge:
                above, flux = ti.max(place, 0), tile.lower[axis][place].load()
                if place[axis] < 0:  # a lane's lower face may hold the next plane's state by now
                    flux = self.lower(above, axis).load()
                cell = tile.cell(above, 0)
                if ti.static(not self.layout.domain.padded) or (cell[axis] == 0) | (cell[axis] == self.layout.block):
                    self.keep(tile, cell, flux, axis)

    @ti.func
    def keep_side(self, tile: Static, place: Index, flux: State, axis: Static) -> None:
        """The flux through a cell's upper face, if that is the domain's side and lies within the block."""
        above = tile.cell(place, 0) + unit(axis, self.layout.dimensions)
        if above[axis] == tile.entry.extent[axis] < self.layout.block:
            self.keep(tile, above, flux, axis)

    @ti.func
    def keep_floor(self, tile: Static, lane: Int, place: Index) -> None:
        if (tile.plane == 0) | (tile.plane == self.batch.end(tile.entry, 2)):
            self.keep(tile, tile.cell(place, 0), tile.lower[2][place].load(), 2)

    @ti.func
    def keep(self, tile: Static, cell: Index, flux: State, axis: Static, diffusive: Static = False) -> None:
        """Register the flux through a lower face, for refluxing or for the books. A redone block replaces its share.

        Its diffusive part comes second in a sweep, and else first.
        """
        if self.on_side(tile, tile.flags, cell, axis):
            first = tile.entry.registers + (2 * axis + ti.i32(cell[axis] > 0)) * self.layout.face_cells
            register = self.mesh.data[first + flatten_face(cell, self.layout.block, axis)]
            if ti.static(not diffusive):
                flux = self.passing(tile, cell, flux, axis)
            flux = self.mesh.volumes.through(tile.entry, cell, flux, axis)
            if ti.static(self.layout.diffuses and diffusive == tile.sweeps):  # noqa: SIM102
                if self.mesh.space.explicit != 0:
                    flux += register.load()
            register.store(flux)

    def passing(self, tile: Any, cell: Index, flux: State, axis: int) -> State:
        """The mean over a cell's whole lower face."""
        return flux
