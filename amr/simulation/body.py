"""A case's solid body on its mesh, and what it gets in the way of."""

import math
import warnings
import weakref
from typing import Any

import numpy as np

from amr.bodies import Body, build_body
from amr.case import Case
from amr.case.cautions import CaseWarning
from amr.errors import InputError
from amr.ranks import Team
from amr.storage import Grid
from amr.storage.tree import Integers, Reals
from amr.storage.volumes import cell_volumes
from amr.support.progress import report
from amr.support.wording import place

LATEST: list[Any] = []  # a case and its body, which the terrain and the engine both ask for
CELLS_AT_ONCE = 2**22


def body_of(case: Case, grid: Grid) -> Body | None:
    if case.mesh.solid is None:
        return None
    if not LATEST or LATEST[0]() is not case:
        report("Cutting the solid out of the mesh")
        try:
            body = build_body(case.mesh.solid, grid, case.mesh.max_level)
        except InputError as fault:
            raise InputError(f"{case.name}: {fault}") from None
        check_gauges(case, grid, body)
        check_inlets(case, grid, body)
        LATEST[:] = weakref.ref(case), body
        for caution in cautions_of(case, body):
            warnings.warn(caution, CaseWarning, stacklevel=1)
    return LATEST[1]


def share_body(case: Case, grid: Grid, team: Team) -> None:
    """One rank of each node cuts it out for the others."""
    if case.mesh.solid is not None:
        LATEST[:] = weakref.ref(case), team.once_per_node(lambda: body_of(case, grid))


def cautions_of(case: Case, body: Body | None) -> list[str]:
    return [f"{case.name}: {warning}" for warning in body.warnings] if body else []


def check_gauges(case: Case, grid: Grid, body: Body) -> None:
    level = case.mesh.max_level
    for name, point in case.output.gauges.items():
        if body.records_at(level, grid.cell_at([point], level))["volume"][0] == 0:
            raise InputError(f"{case.name}: output.gauges.{name} is at {place(point)}, within mesh.solid. Move it out.")


def check_inlets(case: Case, grid: Grid, body: Body) -> None:
    """A discharge is shared over the root cells of its stretch, so none of them may be closed."""
    for face, (name, side) in enumerate(case.boundary.by_name().items()):
        if any(part.kind in ("discharge", "rating") for part in side):
            axis, upper = divmod(face, 2)
            cells = np.zeros((grid.cells[1 - axis], 2), np.int64)
            cells[:, axis], cells[:, 1 - axis] = upper * (grid.cells[axis] - 1), np.arange(len(cells))
            points = grid.lower + (cells + np.where(np.arange(2) == axis, upper, 0.5)) * grid.spacing(0)
            cut, along = body.records_at(0, cells)["aperture"][:, face] < 1, dict(zip("xy", points.T, strict=True))
            for part in side:
                applies = cut & (part.where.evaluate(t=0.0, **along) != 0 if part.where else True)
                if part.kind in ("discharge", "rating") and applies.any():
                    raise InputError(
                        f"{case.name}: the {part.kind} of boundary.{name} meets mesh.solid at "
                        f"{place(points[applies][0])}. Keep it to root cells that are clear of the solid, with `where`."
                    )
                cut &= ~applies


def fluid_in(case: Case, grid: Grid, level: int, cells: list[Integers]) -> Reals:
    """The volume of the fluid in cells whose numbers are given by axis, in shapes that broadcast."""
    volumes = cell_volumes(grid, level, cells)
    if body := body_of(case, grid):
        places = np.stack(np.broadcast_arrays(*cells), axis=-1)
        volumes = volumes * body.records_at(level, places)["volume"].reshape(places.shape[:-1])
    return volumes


def fluid_weights(case: Case, grid: Grid, level: int, rows: slice) -> Reals | None:
    """The fluid in each cell of some rows of a level, indexed [y, x], or None if all hold the same."""
    body, lines = body_of(case, grid), [np.arange(count << level) for count in grid.cells]
    if not (body or grid.is_curved):
        return None
    lines[-1] = lines[-1][rows]
    weights = np.ones(list(map(len, lines))[::-1])
    if body and weights.size:
        first = lines[1][0] // grid.block
        counts = np.array([line[-1] // grid.block + 1 for line in lines]) - [0, first]
        index = np.indices(tuple(counts[::-1])).reshape(2, -1).T[:, ::-1] + [0, first]
        outlines = body.outlines[body.outline_of(np.full(len(index), level), index)]
        blocks = body.records["volume"][body.pages[outlines["page"][:, 4]]].reshape(*counts[::-1], *[grid.block] * 2)
        weights = blocks.swapaxes(1, 2).reshape(grid.block * counts[::-1])[
            lines[1] - first * grid.block, : len(lines[0])
        ]
    return weights * cell_volumes(grid, level, list(np.ix_(*lines[::-1]))[::-1])


def fluid_volume(case: Case, grid: Grid) -> float | None:
    """Of the whole domain, or None if all cells hold the same."""
    step = max(1, CELLS_AT_ONCE // math.prod(grid.cells[:-1]))
    bands = (fluid_weights(case, grid, 0, slice(first, first + step)) for first in range(0, grid.cells[-1], step))
    sums = [float(weights.sum()) for weights in bands if weights is not None]
    return sum(sums) if sums else None
