"""What lay against each side at t = 0. It bounds the flow through an open one: see `solvers.boundaries`."""

from collections.abc import Iterator

import numpy as np

import solvers
from amr.case import Case
from amr.case.coefficients import Coefficient
from amr.case.fields import Initial
from amr.case.stored import Stored
from amr.case.stretches import sampled_level
from amr.case.survey import midpoints
from amr.case.units import Units
from amr.expressions.operations import AXES
from amr.mesh.side_tables import FarTable
from amr.simulation.heights import Heights
from amr.storage.tree import Reals
from solvers.mhd import POTENTIAL
from solvers.system import MAGNETIC, System, is_magnetic
from solvers.water_records import NO_WATER

MOSTLY, NEARLY = 0.75, 0.05  # a sea is level if that share of it is, to within this share of its highest wave


class SideCells:
    """The means of initial fields in the last two cells against a side, indexed [x, y, z]."""

    def __init__(self, case: Case, name: str, level: int, along_level: int) -> None:
        """The cells are those of `level` across the side, and of `along_level` along it."""
        mesh, self.case, self.level = case.mesh, case, level
        self.axis, self.upper = AXES.index(name[0]), name.endswith("upper")
        self.samples = 4 if mesh.dimensions < 3 else 1
        spans, self.counts = list(zip(mesh.lower, mesh.upper, strict=True)), [n << along_level for n in mesh.cells]
        low, high = spans[self.axis]
        self.step = (high - low) / (mesh.cells[self.axis] << level)
        spans[self.axis] = (high - 2 * self.step, high) if self.upper else (low, low + 2 * self.step)
        self.counts[self.axis] = 2
        along = [midpoints(span, count * self.samples) for span, count in zip(spans, self.counts, strict=True)]
        self.points = dict(zip(AXES, np.ix_(*along), strict=False))
        self.reach = {axis: 0.499 * (at[1] - at[0]) for axis, at in zip(AXES, along, strict=False) if len(at) > 1}

    def last_two(self, cells: Reals) -> Reals:
        """The last cells and then the second, each flat with x varying fastest."""
        return np.stack([cells.take(n, self.axis).ravel("F") for n in ((-1, -2) if self.upper else (0, 1))])

    def mean(self, source: Initial | Coefficient) -> Reals:
        return self.averaged(source.evaluate(t=0.0, **self.points))

    def curl(self, component: int) -> Reals | float:
        """Of the case's vector potential."""
        first, second = (component + 1) % 3, (component + 2) % 3
        return self.derivative(POTENTIAL[second], AXES[first]) - self.derivative(POTENTIAL[first], AXES[second])

    def derivative(self, name: str, axis: str) -> Reals | float:
        if name not in self.case.initial or axis not in self.reach:
            return 0.0
        below, above = (
            self.case.initial[name].evaluate(t=0.0, **self.points | {axis: self.points[axis] + shift})
            for shift in (-self.reach[axis], self.reach[axis])
        )
        return self.averaged((above - below) / (2 * self.reach[axis]))

    def water(self, bed: Reals) -> Reals:
        """The depth or the surface, whichever the case gives. A file's is laid over this bed."""
        source = self.case.initial["depth" if "depth" in self.case.initial else "surface"]
        return source.averaged(self.points, self.averaged, bed) if isinstance(source, Stored) else self.mean(source)

    def averaged(self, values: Reals) -> Reals:
        boxes = np.reshape(values, [size for count in self.counts for size in (count, self.samples)])
        return self.last_two(boxes.mean(axis=tuple(range(1, boxes.ndim, 2))))

    def bed(self, terrain: Heights) -> Reals:
        if self.level >= len(terrain):
            return self.mean(self.case.initial["bed"])
        lines = [np.arange(count << self.level) for count in self.case.mesh.cells]
        lines[self.axis] = lines[self.axis][-2:] if self.upper else lines[self.axis][:2]
        return self.last_two(terrain.take(self.level, np.ix_(*lines)))


def far_tables(case: Case, terrain: Heights, units: Units) -> list[FarTable | None]:
    """For each side, or None where nothing asks."""
    equations, tables = case.physics(), []
    for name, side in case.boundary.by_name().items():
        kinds = {part.kind for part in side} | ({"outflow"} if side[-1].where else set())
        weighed = isinstance(equations, solvers.Euler) and f"gravity_{name[0]}" in case.equations.coefficients
        table = None
        if "open" in kinds or (kinds - {"wall", "no_slip", "periodic"} and System(equations).boundaries.uses_far_field):
            finest = sampled_level(case, name, case.mesh.max_level)
            if equations.has_terrain and case.initial["bed"].constant is None:
                finest = min(finest, len(terrain) - 1)
            levels = []
            for level in range((case.mesh.max_level if weighed else finest) + 1):
                cells = SideCells(case, name, level, min(level, finest))
                columns = water_columns(cells, terrain) if equations.has_terrain else plain_columns(cells, weighed)
                names = (*equations.primitive_fields, "")
                levels.append(np.column_stack([units.to_device(*pair) for pair in zip(names, columns, strict=True)]))
            table = FarTable(levels, finest)
        tables.append(table)
    return tables


def plain_columns(cells: SideCells, weighed: bool) -> list[Reals]:
    """A gas goes on hydrostatically where it began so. One that began uniform is in free fall, and is copied."""
    case = cells.case
    fields = {name: cells.mean(case.initial[name]) for name in case.physics().primitive_fields}
    magnetic = MAGNETIC * is_magnetic(case.physics())
    fields |= {name: fields[name] + cells.curl(component) for component, name in enumerate(magnetic)}
    supported = np.zeros(len(next(iter(fields.values()))[0]))
    if weighed:
        weight = (cells.mean(case.equations.coefficients[f"gravity_{AXES[cells.axis]}"]) * fields["density"]).mean(0)
        pressure = fields["pressure"] if "pressure" in fields else case.equations.sound_speed**2 * fields["density"]
        pressure = pressure + sum(fields[name] ** 2 / 2 for name in magnetic)
        weight *= cells.step if cells.upper else -cells.step
        supported[np.sign(weight) * np.subtract(*pressure) > 0.5 * abs(weight)] = 1
    return [*(pair[0] for pair in fields.values()), supported]


def stretches(wet: np.ndarray) -> Iterator[slice]:
    edges = np.flatnonzero(np.diff(wet, prepend=False, append=False))
    return map(slice, edges[::2], edges[1::2])


def water_columns(cells: SideCells, terrain: Heights) -> list[Reals]:
    """Each wet stretch is a river, if its surface follows the bed towards the side, or else a sea."""
    case, bed, dry = cells.case, cells.bed(terrain), cells.case.equations.dry_depth
    if "depth" in case.initial:
        depth = cells.water(bed)
        surface = np.where(depth > dry, bed + depth, NO_WATER)
    else:
        surface = cells.water(bed)
        depth = np.maximum(surface - bed, 0)
    velocity = [cells.mean(case.initial[name])[0] for name in case.physics().primitive_fields[1:-1]]
    river = np.zeros(len(bed[0]))
    sloping = abs(np.subtract(*(bed + depth))) > 2 * abs(np.subtract(*depth)) + 1e-12 * abs(bed + depth).max()
    for stretch in stretches(depth[0] > dry):
        if (sloping & (depth[1] > dry))[stretch].mean() > 0.5:
            river[stretch] = 1
        elif is_passing_wave(surface[0, stretch]):
            for values in (surface[0], velocity[cells.axis]):
                values[stretch] = np.median(values[stretch])
    return [depth[0], *velocity, surface[0], river]


def is_passing_wave(surface: Reals) -> bool:
    """Whether a surface is level but for a hump, or a trough within it. The far field is then that level."""
    height = surface - np.median(surface)
    level = abs(height) <= NEARLY * abs(height).max()
    return bool(level.mean() >= MOSTLY and (level | (height > 0))[[0, -1]].all())
