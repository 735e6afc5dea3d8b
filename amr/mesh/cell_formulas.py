"""A case's formulas in the fields of a cell: its integrands, its regions' tests, and the fields that steer its mesh."""

from collections.abc import Iterable, Sequence
from typing import Any

import taichi as ti

from amr.device import Segment, Traced, evaluated
from amr.device.views import vector_of
from amr.mesh import globe
from amr.mesh.batch import Batch
from amr.mesh.indexing import unit
from solvers.types import Index, Pair, Point, Real, Static

# The kinds of form. Each has a number after its kind, as in "integrand 0".
INTEGRAND, REGION, RANGED = "integrand", "region", "ranged"
LEVER = "lever arm"  # of a cell's swirl, as a form names it


def named(forms: Iterable[str], kind: str) -> list[str]:
    return [name for name in forms if name.rpartition(" ")[0] == kind]


class CellFormulas(Traced):
    """A form names "w 0", "q 0" or "shown 0", "slope 1 0" for that along y of w[0], "point 0", "time" and "level"."""

    def __init__(self, batch: Batch) -> None:
        self.batch, self.mesh, self.layout = batch, batch.mesh, batch.layout

    def values(self, names: Sequence[str], entry: Any, cell: Index, q: Any, time: Any, point: Any = None) -> Any:
        """A vector in float64, from a stored state. The point is the cell's centre unless it is given."""
        system, geometry = self.mesh.at(entry, cell), self.mesh.geometry
        needed = {item for name in names for item in self.mesh.forms[name] if isinstance(item, str)}
        vectors = {
            "q": q,
            "w": system.primitive(q),
            "point": geometry.centre_of(entry, cell) if point is None else point,
        }
        if any(item.startswith("shown ") for item in needed):
            vectors["shown"] = system.records.as_of(system.records.show(q), time)
        for axis in range(self.layout.dimensions):
            if any(item.startswith(f"slope {axis} ") for item in needed):
                vectors[f"slope {axis}"] = self.slopes(entry, cell, axis)
        if any(item.startswith("wall ") for item in needed):
            vectors["wall"] = self.wall(entry, cell)
        state = {"time": time, "level": entry.level}
        if LEVER in needed:
            state[LEVER] = self.lever(entry, cell)
        for kind, vector in vectors.items():
            held = evaluated(vector)
            state |= {f"{kind} {n}": Segment(held)[n] for n in range(held.n)}
        return vector_of([system.site.value(name, state) for name in names])

    @ti.func
    def lever(self, entry: Static, cell: Index) -> Real:
        radius = ti.f64(self.mesh.volumes.radius(entry, cell))
        return (radius + 1 / (12 * radius)) * self.mesh.geometry.spacings(entry.level)[0]

    @ti.func
    def wall(self, entry: Static, cell: Index) -> Point:
        """The area of a cell's walls across each axis, over its fluid's volume."""
        record = self.mesh.volumes.solid.record(entry, cell)
        areas = ti.Vector([record.aperture[2 * n] - record.aperture[2 * n + 1] for n in ti.static(range(cell.n))])
        return areas / (record.volume * self.mesh.geometry.lengths(entry, cell))

    @ti.func
    def slopes(self, entry: Static, cell: Index, axis: Static) -> Pair:
        """Of the primitive fields: central, or one-sided where the level ends. Beside dry land there are none.

        On the globe that of the eastward velocity has the shrinking of the parallels in it, as the vorticity needs.
        """
        batch, system, step = self.batch, self.mesh.system, unit(axis, self.layout.dimensions)
        down = ti.i32((cell[axis] > 0) | (entry.link[batch.toward(2 * axis)] >= 0))
        up = ti.i32((cell[axis] < self.layout.block - 1) | (entry.link[batch.toward(2 * axis + 1)] >= 0))
        if ti.static(self.layout.copies):
            up &= ti.i32(self.mesh.volumes.holds_fluid(entry, cell + step))
            down &= ti.i32(self.mesh.volumes.holds_fluid(entry, cell - step))
        below = system.primitive(self.mesh.store[batch.address(entry, cell - down * step)].load())
        above = system.primitive(self.mesh.store[batch.address(entry, cell + up * step)].load())
        length = self.mesh.geometry.spacings(entry.level)[axis]
        if ti.static(self.layout.domain.geographic):
            geometry, cells = self.mesh.geometry, (cell, cell - down * step, cell + up * step)
            cosines = [globe.cosine(geometry.latitude_of(entry, at)) for at in ti.static(cells)]
            length = geometry.space.spacing[axis] / (1 << entry.level) * (1.0 if ti.static(axis) else cosines[0])
            below[1], above[1] = below[1] * (cosines[1] / cosines[0]), above[1] * (cosines[2] / cosines[0])
        rise = ti.cast(above, ti.f64) - ti.cast(below, ti.f64)
        if ti.static(system.has_terrain):
            rise = ti.select(ti.min(below[0], above[0]) > system.dry_depth, rise, 0.0)
        return rise / (ti.max(down + up, 1) * length)
