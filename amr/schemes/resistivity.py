"""Ohmic diffusion of a magnetic field, for one cell: an electric field of resistivity times current on each edge.

The current follows from the four cells around an edge, and the energy flux through a face is the mean of E x B over its
edges. Along an axis that the mesh lacks, the cell is its own neighbour, so two edges of a face are one.
"""

from itertools import combinations, product
from typing import Any

import taichi as ti

from amr.device import evaluated
from amr.device.views import vector_of
from amr.mesh.batch import Batch
from amr.mesh.indexing import step_along, unit
from amr.schemes.cell_diffusion import CellDiffusion, Reader
from amr.schemes.circulation import Circulation
from solvers.diffusion import Diffusion, usable
from solvers.types import NOTHING, Index, Pair, Point, State, Static

Edge = tuple[int, int, int, int]  # two axes, the lower first, and the cell's side along each


class ResistiveDiffusion(CellDiffusion):
    """A loss is followed by that of the field's slopes. `second` says whether the ideal step has registered first."""

    def __init__(self, batch: Batch, state: Any, second: bool) -> None:
        super().__init__(batch, state.monitor, state.walls, state.dt_over_dx, False)
        self.diagonal, self.width, self.second = True, self.layout.fields + self.axes, second
        self.circulation = Circulation(batch, state.arrays.inflows, state.dt_over_dx)
        self.physics = Diffusion(self.mesh.system)

    def loss(self, read: Reader, at: Any, cell: Index, moment: int, keep: Any) -> Pair:
        system, self.edges = self.mesh.at(at.entry, cell, 0.5 * moment), dict[Edge, Any]()
        for a, b in combinations(range(3), 2):
            for sides in product(*((-1, 1) if axis < self.axes else (0,) for axis in (a, b))):
                if any(sides):
                    self.edges[a, b, sides[0], sides[1]] = self.on_edge(
                        read, at, cell, system, (a, b, sides[0], sides[1])
                    )
        loss, number = super().loss(read, at, cell, moment, keep)
        pairs = self.circulation.pairs
        rows = [vector_of([self.edges[a, b, 2 * (n % 2) - 1, n // 2 * 2 - 1][0] for n in range(4)]) for a, b in pairs]
        return self.circulate(at, cell, loss, rows, bool(keep)), number

    def on_edge(self, read: Reader, at: Any, cell: Index, system: Any, edge: Edge) -> Pair:
        """The flux of b along a, times the spacing along x; the field; and the resistivity. Its cells agree on them."""
        a, b, side_a, side_b = edge
        steps = [((a, min(side_a, 0) + n % 2), (b, min(side_b, 0) + n // 2)) for n in range(4)]
        cells = [read(step_along(self.axes, *moves)) for moves in steps]
        for axis, side in ((a, side_a), (b, side_b)):
            system = system.on_face(axis, side) if side else system
        lowest = cell + (side_a > 0) * unit(a, self.axes) + (side_b > 0) * unit(b, self.axes)
        walled = self.circulation.is_on_wall(at.entry, at.flags, evaluated(lowest), (a, b))
        return self.ohmic(Diffusion(system), cells, walled, a, b)

    @ti.func
    def ohmic(self, physics: Static, cells: Static, walled: Pair, a: Static, b: Static) -> Pair:
        first = ti.static(self.layout.magnetic)
        aspect = self.mesh.geometry.aspect.load()
        v = 0.25 * ((cells[0] + cells[3]) + (cells[1] + cells[2]))
        current = (0.5 * aspect[a]) * ((cells[1] - cells[0]) + (cells[3] - cells[2]))[first + b]
        if ti.static(b < self.axes):
            current -= (0.5 * aspect[b]) * ((cells[2] - cells[0]) + (cells[3] - cells[1]))[first + a]
        resistivity = physics.resistivity(v)
        return ti.select(walled, 0.0, -resistivity * current), v[first : first + 3], usable(resistivity)

    def with_field(self, flux: State, size: Any, v: State, axis: int, side: int) -> Pair:
        """A face's flux with that of the energy and of the components that no face holds, and its stiffness."""
        for other in (other for other in range(3) if other != axis):
            ends = (-1, 1) if other < self.axes else (0,)
            for end in ends:
                edge = (axis, other, side, end) if axis < other else (other, axis, end, side)
                share = (1 if axis < other else -1) / len(ends)
                flux, size = self.through_edge(flux, size, v, *self.edges[edge], share, other)
        return flux, size

    @ti.func
    def through_edge(
        self,
        flux: State,
        size: Pair,
        v: State,
        value: Pair,
        field: Point,
        resistivity: Pair,
        share: Static,
        other: Static,
    ) -> Pair:
        if ti.static(other >= self.axes):
            flux[self.layout.magnetic + other] = share * value
        if ti.static(not self.physics.isothermal):
            flux[self.physics.energy] += share * value * field[other]
        return flux, ti.max(size, resistivity * v[0])

    @ti.func
    def circulate(self, at: Static, cell: Index, loss: State, rows: Static, keeps: Static) -> State:
        fields, first = ti.static(self.layout.fields, self.layout.magnetic)
        whole = ti.Vector([NOTHING] * self.width)
        whole[:fields] = loss
        if ti.static(self.axes > 1):
            edges = at.per_spacing * ti.Matrix.rows(rows)
            whole[first : first + self.axes], whole[fields:] = self.circulation.losses(edges)
            if ti.static(keeps):
                self.circulation.keep(at.entry, at.flags, at.registers(), cell, edges, self.second)
        return whole


def cell_diffusion(batch: Batch, state: Any, cut: bool, second: bool = False) -> CellDiffusion:
    """`state` has the kernel's `monitor`, `arrays`, `walls` and `dt_over_dx`."""
    if "resistivity" in batch.mesh.system.terms.diffusion:
        return ResistiveDiffusion(batch, state, second)
    return CellDiffusion(batch, state.monitor, state.walls, state.dt_over_dx, cut)
