"""The electric field on a tile's edges, from the four faces and the four cells around each.

It is the mean of the faces' values, each carried to the edge by the slope in the cell upwind of it (Gardiner and Stone
2005). A plain mean of the faces is unstable at low beta.
"""

from typing import Any

import taichi as ti

from amr.device import Segment, Traced
from amr.mesh.layout import BlockLayout
from amr.schemes.circulation import Circulation
from amr.schemes.faces import Faces
from amr.schemes.tile import STASHED
from amr.schemes.tile_buffer import TileBuffer
from solvers.arithmetic import reciprocal
from solvers.magnetism import Magnetism
from solvers.types import Bool, Index, Int, Pair, Real, Slopes, State, Static

SHARPNESS = 512  # a face is wholly upwinded once the flow through it has a Courant number of 1 over twice this
# The values in shared memory. A sweep has those for x and y with z too: of this plane, then of the one below.
CENTRE, EDGE, CENTRES_IN_Z, EDGES_IN_Z, FLOOR = 0, 1, 2, 6, 10


class MagneticFaces(Faces):
    """A face has no flux of the field across it. That place holds how far upwind lies below it, from -1/2 to 1/2."""

    def __init__(self, buffer: TileBuffer, inflows: Segment, dt_over_dx: Segment) -> None:
        super().__init__(buffer, inflows)
        self.dt_over_dx = dt_over_dx

    @ti.func
    def meeting(self, left: State, right: State, axis: Static) -> Pair:
        across = ti.static(self.layout.magnetic + axis)
        left[across] = 0.5 * (left[across] + right[across])
        right[across] = left[across]
        return left, right

    @ti.func
    def flux(self, tile: Static, place: Index, states: Pair, careful: Bool, axis: Static) -> State:
        flux = Faces.flux(self, tile, place, states, careful, axis)
        lean = (2 * SHARPNESS * self.dt_over_dx[axis]) * flux[0] * reciprocal(states[0][0] + states[1][0])
        flux[self.layout.magnetic + axis] = ti.select(abs(lean) < 0.5, lean, ti.select(lean > 0, 0.5, -0.5))
        return flux

    def behind(self, tile: Any, cell: Index, axis: int) -> Int:
        return self.batch.behind_side(tile.entry, cell, axis)

    @ti.func
    def passing(self, tile: Static, cell: Index, flux: State, axis: Static) -> State:
        """The edges follow later."""
        for component in ti.static(range(self.layout.dimensions)):
            flux[self.layout.magnetic + component] = 0.0
        return flux


@ti.func
def upwinded(first: Static, second: Static, cells: Static) -> Real:
    """`first` has the lower and the upper face across the first axis, each as its lean and its value, and so on.

    `cells` has the value in each, with the first axis varying fastest.
    """
    total = 2 * ((first[0][1] + first[1][1]) + (second[0][1] + second[1][1]))
    total -= (cells[0] + cells[3]) + (cells[1] + cells[2])
    along_first, along_second = second[0][1] - second[1][1], first[0][1] - first[1][1]
    one = first[0][0] * (along_first - (cells[0] - cells[1])) + first[1][0] * (along_first - (cells[2] - cells[3]))
    two = second[0][0] * (along_second - (cells[0] - cells[2])) + second[1][0] * (along_second - (cells[1] - cells[3]))
    return 0.25 * (total + (one + two))


class Edges(Traced):
    """Each lane works out its cell's lowest edges. A sweep hands over those of the plane below."""

    def __init__(self, faces: MagneticFaces, circulation: Circulation) -> None:
        self.faces, self.circulation, self.tiling, self.layout = faces, circulation, faces.tiling, faces.layout
        self.worker, self.sweeps, self.physics = faces.worker, faces.buffer.sweeps, Magnetism(faces.mesh.system)
        tiling, groups = self.tiling, self.worker.space.groups
        first = tiling.tile_room + STASHED * self.sweeps * tiling.stash
        first += self.layout.diffuses * (1 + 2 * self.sweeps) * tiling.buffer_cells
        self.count = self.values(self.layout)
        self.shared = self.worker.shared(self.layout.fields * groups * first, self.count, groups * tiling.faces)

    @staticmethod
    def values(layout: BlockLayout) -> int:
        """For each cell. The slopes of its field come last."""
        return (0, 2, FLOOR + 3)[layout.dimensions - 1] + layout.dimensions

    def slopes(self, place: Index) -> Any:
        return self.own(place, self.count - self.layout.dimensions, self.layout.dimensions)

    def at(self, view: Any, place: Index, x: int, y: int) -> Any:
        """At an offset from a place."""
        index = self.tiling.in_stash(place) + self.worker.group * self.tiling.faces
        return view.near(index, x + y * self.tiling.face_stride(1))

    def own(self, place: Index, first: int, count: int = 1) -> Any:
        return self.at(self.shared, place, 0, 0).only(first, count)

    def value(self, place: Index, which: int, x: int = 0, y: int = 0) -> Real:
        return Segment(self.at(self.shared, place, x, y).only(which).load())[0]

    @ti.func
    def face(self, place: Index, axis: Static, component: Static, x: Static = 0, y: Static = 0) -> Pair:
        """A lower face's lean, and its flux of a component with the sign of an edge."""
        first = ti.static(self.layout.magnetic)
        if ti.static(axis == 2):
            return ti.Vector([self.value(place, FLOOR + 2, x, y), -self.value(place, FLOOR + component, x, y)])
        else:
            flux = self.at(self.faces.values[axis], place, x, y).only(first, 3).load()
            return ti.Vector([flux[axis], flux[component] if ti.static(axis < component) else -flux[component]])

    @ti.func
    def note_centre(self, place: Index, half: State) -> None:
        self.own(place, CENTRE).store(ti.Vector([self.physics.induction(half, 0, 1)]))
        if ti.static(self.sweeps):
            self.push(place, CENTRES_IN_Z, ti.Vector([self.physics.induction(half, n, 2) for n in ti.static(range(2))]))

    @ti.func
    def push(self, place: Index, first: Static, values: Pair) -> None:
        self.own(place, first + 2, 2).store(self.own(place, first, 2).load())
        self.own(place, first, 2).store(values)

    @ti.func
    def note_floor(self, tile: Static, lane: Int, place: Index) -> None:
        self.own(place, FLOOR, 3).store(self.physics.field(tile.lower[2][place].load()))

    @ti.func
    def solve(self, tile: Static, lane: Int, place: Index) -> None:
        if (place >= 0).all():
            first = [self.face(place, 0, 1, 0, y) for y in ti.static((-1, 0))]
            second = [self.face(place, 1, 0, x, 0) for x in ti.static((-1, 0))]
            cells = [self.value(place, CENTRE, n % 2 - 1, n // 2 - 1) for n in ti.static(range(4))]
            edge = ti.Vector([upwinded(first, second, cells)])
            if ti.static(self.sweeps):
                self.own(place, EDGE).store(tile.edge_below[place].load())
                tile.edge_below[place].store(edge)
                self.push(place, EDGES_IN_Z, ti.Vector([self.on_floor(tile, place, n) for n in ti.static(range(2))]))
            else:
                self.own(place, EDGE).store(edge)

    @ti.func
    def on_floor(self, tile: Static, place: Index, axis: Static) -> Real:
        """The edge between a cell's floor and its lower face across an axis."""
        x, y = ti.static(-(axis == 0), -(axis == 1))
        faces = tile.face_below[axis][place].load(), self.face(place, axis, 2)
        tile.face_below[axis][place].store(faces[1])
        floors = self.face(place, 2, axis, x, y), self.face(place, 2, axis)
        cells = [
            self.value(place, CENTRES_IN_Z + axis + 2 * (n < 2), x * (1 - n % 2), y * (1 - n % 2))
            for n in ti.static(range(4))
        ]
        return upwinded(faces, floors, cells)

    @ti.func
    def close_walls(self, tile: Static, lane: Int, place: Index) -> None:
        if (place >= 0).all():
            for row, pair in ti.static(enumerate(self.circulation.pairs)):
                cell = tile.cell(place, ti.static(-(row == 0)))
                if self.circulation.is_on_wall(tile.entry, tile.flags, cell, pair):
                    self.own(place, ti.static(EDGES_IN_Z + pair[0] if row else EDGE)).store(ti.Vector([0.0]))

    @ti.func
    def of_cell(self, place: Index) -> Slopes:
        """As `Circulation` takes them."""
        edges = ti.Matrix([[0.0] * 4] * len(self.circulation.pairs))
        for n in ti.static(range(4)):
            edges[0, n] = self.value(place, EDGE, n % 2, n // 2)
            if ti.static(self.sweeps):
                edges[1, n] = self.value(place, EDGES_IN_Z + 2 * (n < 2), n % 2, 0)
                edges[2, n] = self.value(place, EDGES_IN_Z + 1 + 2 * (n < 2), 0, n % 2)
        return edges
