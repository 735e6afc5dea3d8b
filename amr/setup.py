"""From a case to what the engine and the files take."""

import math

import numpy as np

from amr.case import Case
from amr.engine.problem import Problem, Region, Side
from amr.mesh.layout import Shape
from amr.mesh.pool import bytes_per_slot
from amr.storage import Grid
from solvers import LIMITERS


def grid_of(case: Case) -> Grid:
    mesh = case.mesh
    return Grid(mesh.lower, mesh.upper, mesh.cells, mesh.block, case.boundary.periodic)


def memory_range(case: Case) -> tuple[int, int]:
    """The device memory for the root level alone, and for a mesh that is refined everywhere, in bytes."""
    mesh = case.mesh
    shape = Shape(mesh.dimensions, mesh.block, len(case.physics().conserved_fields))
    roots = (
        math.prod(mesh.cells)
        // shape.cells
        * bytes_per_slot(shape, np.dtype(case.compute.precision), mesh.max_level > 0)
    )
    return roots, sum(roots * shape.family**level for level in range(mesh.max_level + 1))


def problem_of(case: Case) -> Problem:
    grid, finest = grid_of(case), case.mesh.max_level
    sides = [
        Side(side.kind, {name: expression.program for name, expression in side.fields.items()})
        for pair in case.boundary.sides
        for side, *_ in pair
    ]
    regions = [
        Region(
            region.where.program,
            min(finest, region.min_level or 0),
            finest if region.max_level is None else min(finest, region.max_level),
        )
        for region in case.refine.regions
    ]
    return Problem(
        equations=case.physics(),
        limiter=LIMITERS[case.scheme.limiter],
        real=np.dtype(case.compute.precision),
        lower=grid.lower,
        spacing=grid.spacing(0).tolist(),
        root_blocks=grid.root_blocks.tolist(),
        block=grid.block,
        max_level=finest,
        sides=sides,
        regions=regions if finest else [],
        tolerance=dict.fromkeys(case.refine.fields, case.refine.tolerance),
        every=case.refine.every,
        cfl=case.time.cfl,
        gauges=grid.cell_at(np.reshape(list(case.output.gauges.values()), (-1, grid.dimensions)), finest),
        workers=case.compute.workers,
        memory_limit=case.compute.memory_limit,
    )
