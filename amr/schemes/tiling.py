"""How a block is cut up to fit a worker, and which cell each lane owns.

A tile is a square of cells in the first two axes (a segment in 1D). A 3D tile is swept plane by plane. The first
lanes own the tile's cells, and the rest the ring of cells around it, without corners. Each lane predicts its cell
and solves the Riemann problems on that cell's lower faces. With diffusion, four more lanes predict the corners.
"""

from dataclasses import dataclass

import taichi as ti

from amr.device import Traced, padded
from amr.mesh.indexing import divide, flatten, unflatten
from amr.mesh.layout import BlockLayout
from solvers.types import Bool, Index, Int, Static

WIDEST = {1: 128, 2: 16}  # by the number of a tile's axes


@dataclass(frozen=True)
class Tiling(Traced):
    layout: BlockLayout
    halo: int
    across: int  # tiles along each of a block's sides. The last overlaps its neighbour if they do not divide evenly
    reach: int = 1  # the cells on each side that a reconstruction reads

    @classmethod
    def coarsest(cls, layout: BlockLayout, halo: int, reach: int) -> "Tiling":
        return cls(layout, halo, -(-layout.block // WIDEST[min(layout.dimensions, 2)]), reach)

    @property
    def reads_diagonals(self) -> bool:
        return self.reach > 1 or self.layout.diffuses

    @property
    def lead(self) -> int:
        """The planes that a sweep holds on each side of its own. In the furthest, a lane reads its own place alone."""
        return 1 + (self.reads_diagonals and self.layout.dimensions == 3)

    @property
    def axes(self) -> int:
        return min(self.layout.dimensions, 2)

    @property
    def planes(self) -> int:
        """Those that a sweep needs at once, or else the tile and the next."""
        return 2 * self.lead + 1 if self.layout.dimensions == 3 else 2

    @property
    def tiles(self) -> int:
        return int(self.across**self.axes)

    @property
    def edge(self) -> int:
        return -(-self.layout.block // self.across)

    @property
    def inner(self) -> int:
        return int(self.edge**self.axes)

    @property
    def side(self) -> int:
        return self.inner // self.edge

    @property
    def ring(self) -> int:
        return 2 * self.axes * self.side

    @property
    def rim(self) -> int:
        """The cells around a tile that are predicted: the ring, and perhaps its corners."""
        return self.ring + 4 * (self.layout.diffuses and self.axes == 2)

    @property
    def lanes(self) -> int:
        return max(self.inner + self.rim, self.outer_halo)

    @property
    def corner_cells(self) -> list[tuple[int, int]]:
        """Those in each corner of the halo that are read but not predicted, by their distances from the tile."""
        cells = [(2, 1), (1, 2)] * self.reads_diagonals
        cells += [(2, 2), *[(3, 1), (1, 3)] * (self.reach > 1)] if self.layout.diffuses else [(1, 1)]
        return cells * (self.axes - 1)

    @property
    def outer_halo(self) -> int:
        """Cells that are read but have no lane of their own: the further rings, and those in the corners."""
        return (self.halo - 1) * self.ring + 4 * len(self.corner_cells)

    @property
    def buffer_cells(self) -> int:
        """Room for a tile with its halo."""
        return padded(self.buffer_stride(self.axes - 1) * (self.edge + 2 * self.halo))

    @property
    def faces(self) -> int:
        """Room for the faces across one axis."""
        return padded(self.inner + self.side)

    @property
    def tile_room(self) -> int:
        """For each field: the planes, and the faces."""
        return self.planes * self.buffer_cells + self.axes * self.faces

    def buffer_stride(self, axis: int) -> int:
        """Odd, so that the cells of a column lie in different banks of shared memory."""
        return int((self.edge + 2 * self.halo | 1) ** axis)

    def face_stride(self, axis: int) -> int:
        return int(self.edge**axis)

    @ti.func
    def corner(self, tile: Int) -> Index:
        return ti.min(unflatten(tile, self.across, self.axes) * self.edge, self.layout.block - self.edge)

    @ti.func
    def ring_place(self, n: Int, depth: Static) -> Index:
        """Upper sides come first, so that the lanes which solve the last faces share a warp."""
        side, along = divide(n, self.side)
        out = ti.select(side < self.axes, self.edge - 1 + depth, -depth)
        if ti.static(self.axes == 1):
            return ti.Vector([out])
        else:
            return ti.select(side & 1, ti.Vector([along, out]), ti.Vector([out, along]))

    @ti.func
    def place(self, lane: Int) -> Index:
        """A lane's cell, from the tile's corner."""
        place = unflatten(lane, self.edge, self.axes)
        if lane >= self.inner:
            place = self.rim_place(lane - self.inner)
        return place

    @ti.func
    def rim_place(self, n: Int) -> Index:
        place = self.ring_place(n, 1)
        if ti.static(self.rim > self.ring):  # noqa: SIM102
            if n >= self.ring:
                place = self.in_corner(n - self.ring, (1, 1))
        return place

    @ti.func
    def in_corner(self, corner: Int, distances: Static) -> Index:
        out = ti.Vector(list(distances))
        return unflatten(corner, 2, self.axes) * (self.edge - 1 + 2 * out) - out

    @ti.func
    def outer_place(self, n: Int) -> Index:
        place = self.ring_place(n, 2)
        for inner in ti.static(range(1, self.halo - 1)):
            if n >= inner * self.ring:
                place = self.ring_place(n - inner * self.ring, inner + 2)
        for number, distances in ti.static(enumerate(self.corner_cells)):
            first = ti.static((self.halo - 1) * self.ring + 4 * number)
            if n >= first:
                place = self.in_corner(n - first, distances)
        return place

    @ti.func
    def in_buffer(self, place: Index) -> Int:
        return flatten(place + self.halo, self.buffer_stride(1))

    @ti.func
    def lower_face(self, place: Index, axis: Static) -> Int:
        return flatten(place, self.edge + (axis == 0))

    @ti.func
    def owns_face(self, lane: Int, place: Index, axis: Static, upper: Static) -> Bool:
        """Whether a lane's cell has one of the tile's faces on that side."""
        first = ti.static(self.inner + self.side * (axis + self.axes * upper))
        return (lane < self.inner) | (first <= lane < first + self.side)

    def has_floor(self, lane: Int) -> Bool:
        """Whether a sweep solves the face below a lane's cell."""
        return lane < self.inner

    @property
    def solvers(self) -> int:
        """The first lanes around the tile, among which are all that solve a face."""
        return self.ring // 2

    @property
    def stash(self) -> int:
        """Room for the cells that have a floor."""
        return padded(self.inner)

    def in_stash(self, place: Index) -> Int:
        return flatten(place, self.edge)


@dataclass(frozen=True)
class EdgeTiling(Tiling):
    """For a scheme that needs all four faces around each of the tile's edges, and so all faces within its rim."""

    @property
    def rim(self) -> int:
        return self.ring + 4 * (self.axes == 2)

    @property
    def corner_cells(self) -> list[tuple[int, int]]:
        return [(2, 1), (1, 2), *[(2, 2)] * self.layout.diffuses] * (self.axes - 1)

    @property
    def faces(self) -> int:
        return padded(self.face_stride(self.axes))

    def face_stride(self, axis: int) -> int:
        return int((self.edge + 2) ** axis)

    @ti.func
    def lower_face(self, place: Index, axis: Static) -> Int:
        return self.in_stash(place)

    @ti.func
    def owns_face(self, lane: Int, place: Index, axis: Static, upper: Static) -> Bool:
        return (place[axis] < self.edge) if ti.static(upper) else (place[axis] >= 0)

    def has_floor(self, lane: Int) -> Bool:
        return True

    @property
    def solvers(self) -> int:
        return self.rim

    @property
    def stash(self) -> int:
        return self.faces

    def in_stash(self, place: Index) -> Int:
        return flatten(place + 1, self.edge + 2)
