"""A case's refinement regions, and further ones over features that the root level's samples could miss."""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from amr.case import Case, Expression
from amr.case.boundary import Side
from amr.case.stretches import faces_of, moments_of, part_at, sampled_level
from amr.case.timetable import formulas_of, timetable_of
from amr.engine.problem import Region
from amr.simulation.far_field import stretches
from amr.storage import Grid

SLABS = 1024
AT_THE_START = ("t", 0.0, "le")  # in postfix order
ALWAYS = (1.0,)
ACROSS = 8  # cells that a narrow inlet, opening or source should have
MOST_BOXES = 16  # on one side


def box_where(grid: Grid, expression: Expression, possible: Callable[[Any, Any], Any]) -> tuple[Any, Any]:
    """The middle and extent of a box around the thin slabs of the domain whose bounds pass a test."""
    box = dict(zip(grid.axes, zip(grid.lower, grid.upper, strict=True), strict=True))
    others = dict.fromkeys(expression.variables - set(box), (-math.inf, math.inf)) | {"t": (0.0, 1e30)}
    for axis in 3 * grid.axes:
        edges = np.linspace(*box[axis], SLABS + 1)
        found = np.flatnonzero(possible(*expression.bounds(**(others | box | {axis: (edges[:-1], edges[1:])}))))
        if len(found):
            box[axis] = edges[found[0]], edges[found[-1] + 1]
    low, high = np.transpose(list(box.values()))
    return (low + high) / 2, high - low


def specks(case: Case, grid: Grid) -> Iterator[Region]:
    """A region over each expression that is constant but for a narrow spot.

    An initial field needs one cell across the spot, and only at t = 0, since the estimate then sees it. A coefficient,
    such as rain on a small patch, is sampled for good.
    """
    initial = [(source, AT_THE_START, 1, 0.5) for source in case.initial.values()]
    lasting = [
        (source, ALWAYS, ACROSS, ACROSS) for source in (*case.equations.coefficients.values(), *formulas_of(case))
    ]
    for source, when, across, widest in initial + lasting:
        if isinstance(source, Expression) and source.variables - {"t"}:
            middle, extent = box_where(grid, source, np.not_equal)
            narrow = extent < widest * grid.spacing(0)
            beside = middle + np.vstack([np.diag(extent)[narrow], -np.diag(extent)[narrow]])
            points = np.vstack([middle, beside[((grid.lower < beside) & (beside < grid.upper)).all(axis=1)]])
            times = timetable_of(case).spans(case.time.end or 1)[0] if "t" in source.variables else np.zeros(1)
            inside, *outside = source.evaluate(t=times, **dict(zip(grid.axes, points.T[..., None], strict=True)))
            if outside and all((inside != other).any() for other in outside):  # a spot, and not a jump
                level = math.ceil(math.log2((across * grid.spacing(0) / extent)[narrow].max()))
                yield Region(when, min(level, case.mesh.max_level), case.mesh.max_level, middle, extent)


def run_lengths(pattern: np.ndarray, axis: int) -> np.ndarray:
    """For each entry, how many equal ones lie in a row with it along an axis. A run at an end counts as mirrored."""
    rows = np.moveaxis(pattern, axis, -1)
    starts = np.ones(rows.shape, bool)
    starts[..., 1:] = rows[..., 1:] != rows[..., :-1]
    run = np.cumsum(starts).reshape(rows.shape) - 1
    lengths = np.bincount(run.ravel()).astype(float)
    lengths[run[..., 0]] *= 2
    lengths[run[..., -1]] *= 2
    lengths[run[..., 0][run[..., 0] == run[..., -1]]] = math.inf
    return np.moveaxis(lengths[run], -1, axis)


def patterns(case: Case, side: Side, faces: dict[str, Any]) -> Iterator[np.ndarray]:
    """At a few times: which part each face has, and whether each given field is in the upper half of its range."""
    for time in moments_of(case, side):
        yield (parts := part_at(side, faces, time))
        for number, part in enumerate(side):
            for source in part.fields.values():
                if source.variables - {"t"} and (parts == number).any():
                    values = source.evaluate(t=time, **faces)
                    low, high = values[parts == number].min(), values[parts == number].max()
                    if high - low > case.refine.tolerance * max(abs(low), abs(high)):
                        yield (parts == number) & (values > (low + high) / 2)


def narrows(case: Case, grid: Grid, name: str, side: Side) -> Iterator[Region]:
    """Regions over the narrow stretches of a side: nozzles, gaps and piers, which a coarse level would not meet."""
    if not any(source.variables - {"t"} for part in side for source in (part.where, *part.fields.values()) if source):
        return
    level, across = sampled_level(case, name, case.mesh.max_level + 2), grid.axes.index(name[0])
    faces, along = faces_of(case, name, level), [axis for axis in range(grid.dimensions) if axis != across]
    widths = [run_lengths(pattern, axis) for pattern in patterns(case, side, faces) for axis in along]
    if not widths:
        return
    with np.errstate(divide="ignore"):
        needed = np.ceil(np.log2(ACROSS * 2**level / np.min(widths, axis=0))).clip(0, case.mesh.max_level)
    runs = [list(stretches(needed.any(tuple(set(range(needed.ndim)) - {axis})))) for axis in range(needed.ndim)]
    if math.prod(map(len, runs)) > MOST_BOXES:
        runs = [[slice(some[0].start, some[-1].stop)] for some in runs]
    for box in itertools.product(*runs):
        if needed[box].any():
            low, high = np.transpose(
                [points.ravel()[cells][[0, -1]] for points, cells in zip(faces.values(), box, strict=True)]
            )
            middle, extent = (low + high) / 2, high - low + grid.spacing(0) / 2**level
            extent[across] = grid.spacing(case.mesh.max_level)[across] / 2
            middle[across] += extent[across] / (2 if name.endswith("lower") else -2)
            yield Region(ALWAYS, int(needed[box].max()), case.mesh.max_level, middle, extent)


def regions_of(case: Case, grid: Grid, inlets: Iterable[Region], culverts: Iterable[Region]) -> list[Region]:
    """In order: where they overlap, the later one wins."""
    finest = case.mesh.max_level
    if not finest:
        return []
    regions: list[Region] = []
    if case.refine.fields and case.refine.tolerance < math.inf:
        regions += [*specks(case, grid), *inlets]
        regions += [region for side in case.boundary.by_name().items() for region in narrows(case, grid, *side)]
        regions.sort(key=lambda region: region.min_level)
    forms = itertools.count()
    for region in case.refine.regions:
        where = next(forms) if region.tests_fields else region.where.program
        most = finest if region.max_level is None else min(finest, region.max_level)
        box = box_where(grid, region.where, lambda low, high: (low != 0) | (high != 0))
        regions.append(Region(where, min(finest, region.min_level or 0), most, *box))
    return regions + sorted(culverts, key=lambda region: region.min_level)
