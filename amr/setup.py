"""From a case to what the engine and the files take."""

import math
from collections.abc import Sequence

import numpy as np

from amr.case import Case, Expression, Raster, Series
from amr.case.boundary import Side
from amr.engine.problem import Part, Postfix, Problem
from amr.errors import InputError
from amr.mesh.layout import Shape
from amr.mesh.pool import bytes_per_slot
from amr.mesh.tables import RasterTable, SeriesTable
from amr.regions import regions_of
from amr.storage import Grid
from solvers import LIMITERS
from solvers.equations import Ranges

LEAST_STEPS = 100  # of a run whose flow can be sped up from outside, so that no step leaps over the cause


def grid_of(case: Case) -> Grid:
    mesh = case.mesh
    return Grid(mesh.lower, mesh.upper, mesh.cells, mesh.block, case.boundary.periodic, case.crs)


def memory_range(case: Case) -> tuple[int, int]:
    """The device memory for the root level alone, and for a mesh that is refined everywhere, in bytes."""
    mesh = case.mesh
    shape = Shape.of(case.physics(), mesh.block)
    per_slot = bytes_per_slot(shape, np.dtype(case.compute.precision), mesh.max_level > 0)
    roots = math.prod(mesh.cells) // shape.cells * per_slot
    return roots, sum(roots * shape.family**level for level in range(mesh.max_level + 1))


def postfix_of(source: Expression | Raster | Series) -> Postfix:
    if isinstance(source, Raster):
        return [RasterTable(source.origin, source.spacing, source.values)]
    if isinstance(source, Series):
        return [SeriesTable(source.times, source.values, held=source.outside is None)]
    return source.program


def widths_of(case: Case, name: str, side: Side) -> list[float]:
    """How much of a side each part covers, in whole root cells. In 1D a side has a width of 1."""
    grid, axis = grid_of(case), "xyz".index(name[0])
    spacing = grid.spacing(0)
    along = [
        low + (np.arange(cells) + 0.5) * step for low, cells, step in zip(grid.lower, grid.cells, spacing, strict=True)
    ]
    along[axis] = np.array([grid.upper[axis] if name.endswith("upper") else grid.lower[axis]])
    points = dict(zip(grid.axes, np.meshgrid(*along, indexing="ij"), strict=True))
    free, widths = np.ones(points["x"].shape, bool), []
    for part in side:
        covered = free & (part.where is None or part.where.evaluate(t=0.0, **points) != 0)
        if part.kind == "discharge" and not covered.any():
            raise InputError(
                f"{case.name}: boundary.{name} has a discharge whose `where` covers the centre of no root cell's "
                f"face, which are {spacing[-1 - axis]:g} apart. Widen it, or raise mesh.cells."
            )
        free &= ~covered
        widths.append(max(1, covered.sum()) * float(np.delete(spacing, axis).prod()))
    return widths


def sides_of(case: Case) -> list[list[Part]]:
    sides, primitive = [], case.physics().primitive_fields
    for name, side in case.boundary.by_name().items():
        discharges = any(part.kind == "discharge" for part in side)
        parts = []
        for part, width in zip(side, widths_of(case, name, side) if discharges else [0.0] * len(side), strict=True):
            names: Sequence[str] = {"discharge": ["discharge"], "prescribed": primitive}.get(part.kind, [])
            fields = [postfix_of(part.fields[name]) if name in part.fields else None for name in names]
            ends = [source.times[-1] for source in part.fields.values() if isinstance(source, Series)]
            parts.append(
                Part(part.kind, part.where.program if part.where else None, fields, min(ends, default=math.inf), width)
            )
        sides.append(parts)
    return sides


def boundary_ranges(case: Case) -> Ranges:
    """Bounds on the values that the boundaries give each field."""
    grid, ranges = grid_of(case), dict[str, tuple[float, float]]()
    box = dict(zip(grid.axes, zip(grid.lower, grid.upper, strict=True), strict=True), t=(0.0, case.time.end))
    for side in case.boundary.by_name().values():
        for name, source in (item for part in side for item in part.fields.items()):
            ends = source.values if isinstance(source, Series) else source.bounds(**box)
            every = np.append(ends, ranges.get(name, ()))
            ranges[name] = float(every.min()), float(every.max())
    return ranges


def problem_of(case: Case, terrain: Sequence[np.ndarray] = ()) -> Problem:
    grid, finest, equations, sides = grid_of(case), case.mesh.max_level, case.physics(), sides_of(case)
    # Equations with no field that must be positive can stand still, and then no speed warns of a boundary's change.
    fed = any(part.fields for parts in sides for part in parts) and not equations.positive_fields
    driven = fed or not equations.autonomous
    return Problem(
        equations=equations,
        coefficients={name: postfix_of(source) for name, source in case.equations.coefficients.items()},
        limiter=LIMITERS[case.scheme.limiter],
        real=np.dtype(case.compute.precision),
        lower=grid.lower,
        spacing=grid.spacing(0).tolist(),
        root_blocks=grid.root_blocks.tolist(),
        block=grid.block,
        max_level=finest,
        sides=sides,
        regions=regions_of(case, grid),
        tolerance=dict.fromkeys(case.refine.fields, case.refine.tolerance),
        every=case.refine.every,
        cfl=case.time.cfl,
        longest_step=case.time.end / LEAST_STEPS if driven and case.time.end else math.inf,
        gauges=grid.cell_at(np.reshape(list(case.output.gauges.values()), (-1, grid.dimensions)), finest),
        workers=case.compute.workers,
        memory_limit=case.compute.memory_limit,
        terrain=terrain,
    )
