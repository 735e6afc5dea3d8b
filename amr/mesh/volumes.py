"""How much fluid a cell holds, and how large its faces are, against those of a whole cell in a box.

Curved coordinates give one factor for each: the power of the radius to which it is proportional, with the outer radius
as the unit. Angular momentum has one more power of it, so a *weight* is a vector with an entry for each field.
On the globe the factor is the cosine of the latitude, which only a face across x lacks.
A solid leaves a share of each cell, and a cell beyond the domain's sides holds nothing.
"""

from typing import Any

import taichi as ti

from amr.device import Segment, Traced, evaluated
from amr.device.views import vector_of
from amr.mesh.geometry import Geometry
from amr.mesh.indexing import flatten, unflatten, unit
from amr.mesh.solid import Solid
from solvers.arithmetic import reciprocal
from solvers.shares import Shares
from solvers.types import Bool, Index, Int, Pair, Real, State, Static


class Held(Traced):
    """A vector that stands in for a member of a record."""

    def __init__(self, vector: Any) -> None:
        self.vector = evaluated(vector)

    def load(self) -> Any:
        return self.vector

    def __getitem__(self, n: Any) -> Any:
        return Segment(self.vector)[n]


class Child(Traced):
    """One of a block's children, whether or not it exists."""

    def __init__(self, volumes: "Volumes", block: Any, corner: Index) -> None:
        layout = volumes.layout
        self.level, self.index = evaluated(block.level + 1), Held(2 * block.index.load() + corner)
        if layout.domain.padded:
            self.extent = Held(volumes.geometry.child_extent(block, corner))
        if volumes.solid:
            self.outline = [evaluated(volumes.solid.outline(block).children[flatten(corner, 2)])]


class Volumes(Traced):
    def __init__(self, geometry: Geometry, arrays: Any) -> None:
        self.geometry, self.layout, self.domain = geometry, geometry.layout, geometry.layout.domain
        self.solid: Any = Solid(geometry, arrays) if self.domain.solid else None
        self.has_voids = self.domain.solid or self.domain.padded
        self.are_uneven = bool(self.domain.solid or self.domain.is_curved)  # whether a cell's children can differ
        self.are_plain = not (self.has_voids or self.are_uneven)

    def holds_fluid(self, block: Any, cell: Index) -> Bool:
        """Of a cell in a block. What any other holds has no meaning, and may not even be a number."""
        return self.fluid(block, cell) > 0 if self.has_voids else True

    @ti.func
    def fluid(self, block: Static, cell: Index) -> Real:
        share = 1.0
        if ti.static(self.domain.solid):
            share = self.solid.record(block, cell).volume
        if ti.static(self.domain.padded):
            share = ti.select(self.is_inside(block, cell), share, 0.0)
        return share

    @ti.func
    def is_inside(self, block: Static, cell: Index) -> Bool:
        return (cell < block.extent.load()).all()

    @ti.func
    def radius(self, block: Static, cell: Index) -> Real:
        """Of a cell's centre, in cells. A halo that would reach the axis takes that of its mirror image, reversed."""
        inner, index = self.geometry.space.inner[0] * (1 << block.level), self.geometry.global_cell(block, cell)[0]
        middle = ti.f64(2 * index + 1) / 2
        return ti.cast(ti.select((index < 0) & (inner + middle < 0.5), middle - inner, inner + middle), float)

    @ti.func
    def moments(self, radius: Real, spread: Real, count: Static) -> State:
        """The mean of each field's power of the radius, where that has a variance."""
        square = radius * radius + spread
        moments = ti.Vector([radius if ti.static(self.domain.curvature == 1) else square] * count)
        if ti.static(0 < self.domain.swirl < count):
            moments[self.domain.swirl] = square
        return moments

    @ti.func
    def width(self, level: Int) -> Real:
        return ti.cast(self.geometry.space.per_outer[0] / (1 << level), float)

    @ti.func
    def whole(self, block: Static, cell: Index, count: Static) -> State:
        """A cell's weight without any solid, for the first fields."""
        weight = ti.Vector([1.0] * count)
        if ti.static(self.domain.curvature):
            width = self.width(block.level)
            weight = self.moments(width * self.radius(block, cell), width * width / 12, count)
        elif ti.static(self.domain.geographic):
            weight *= self.geometry.parallel(block, cell)
        return weight

    @ti.func
    def weight(self, block: Static, cell: Index, count: Static) -> State:
        return self.fluid(block, cell) * self.whole(block, cell, count)

    def weighed(self, block: Any, cell: Index, values: State) -> State:
        """Amounts, from a cell's values per volume."""
        return values if self.are_plain else self.amounts(block, cell, values)

    @ti.func
    def amounts(self, block: Static, cell: Index, values: State) -> State:
        return ti.select(self.holds_fluid(block, cell), values * self.weight(block, cell, values.n), 0.0)

    @ti.func
    def area(self, block: Static, cell: Index, axis: Static) -> State:
        """The weight of a cell's lower face, without any solid."""
        weight = self.whole(block, cell, self.layout.fields)
        if ti.static(self.domain.curvature and axis == 0):
            weight = self.moments(self.width(block.level) * (self.radius(block, cell) - 0.5), 0.0, weight.n)
        elif ti.static(self.domain.geographic):
            weight = ti.Vector([self.geometry.parallel(block, cell, -1) if ti.static(axis) else 1.0] * weight.n)
        return weight

    @ti.func
    def through(self, block: Static, cell: Index, flux: State, axis: Static) -> State:
        """Amounts, from the mean flux through the lower face of a cell, on one of a block's faces."""
        if ti.static(self.domain.is_curved):
            flux *= self.area(block, cell, axis)
        if ti.static(self.domain.padded):
            flux = ti.select(self.is_inside(block, cell - unit(axis, cell.n)), flux, 0.0)
        return flux

    @ti.func
    def flare(self, block: Static, cell: Index, axis: Static, side: Static) -> State:
        """The weight of a cell's lower (-1) or upper (1) face over its own, without any solid."""
        flare = ti.Vector([1.0] * self.layout.fields)
        if ti.static(self.domain.curvature and axis == 0):
            radius = self.radius(block, cell)
            flare = self.moments(radius + 0.5 * side, 0.0, flare.n) / self.moments(radius, 1 / 12, flare.n)
        elif ti.static(self.domain.geographic):
            face = self.geometry.parallel(block, cell, side) if ti.static(axis) else 1.0
            flare *= face * reciprocal(self.geometry.parallel(block, cell))
        return flare

    def local_steps(self, block: Any, cell: Index, dt_over_dx: Any) -> Any:
        """dt over a cell's own length along each axis."""
        if not self.domain.geographic:
            return dt_over_dx
        return Held(vector_of([dt_over_dx[0] * reciprocal(self.geometry.parallel(block, cell)), dt_over_dx[1]]))

    def across(self, block: Any, cell: Index, flux: State, axis: int) -> State:
        """Amounts, from the flux through a line within a cell."""
        return (
            self.fluid(block, cell) * flux if self.domain.geographic and axis == 0 else self.weighed(block, cell, flux)
        )

    def shares(self, block: Any, first: Index) -> Shares:
        """Of the pair of cells along each axis that starts at one in or near a block."""
        volumes, levers = self.portions(block, first)
        return Shares(volumes, levers, self.domain.swirl)

    @ti.func
    def portions(self, block: Static, first: Index) -> Pair:
        family, swirl = ti.static(self.layout.family, self.domain.swirl)
        volumes, levers, whole = ti.Vector([0.0] * family), ti.Vector([0.0] * family), ti.Vector([0.0] * (swirl + 1))
        for child in ti.static(range(family)):
            cell = first + unflatten(child, 2, first.n)
            weight, fluid = self.whole(block, cell, ti.static(swirl + 1)), self.fluid(block, cell)
            volumes[child], levers[child] = fluid * weight[0], fluid * weight[swirl]
            whole += weight
        return volumes / volumes.sum(), levers * (whole[0] / (volumes.sum() * whole[swirl]))

    def below(self, block: Any, cell: Index) -> tuple[Child, Index]:
        """The child that covers one of a block's cells, and the first of its cells there."""
        corner = evaluated(ti.cast(2 * cell >= self.layout.block, ti.i32))
        return Child(self, block, corner), evaluated(2 * cell - corner * self.layout.block)
