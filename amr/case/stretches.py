"""The stretches of a side that its parts cover, as the faces of each level's cells meet them."""

import math
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from amr.case.boundary import Side
from amr.case.survey import midpoints
from amr.case.tables import CaseTables
from amr.case.timetable import timetable_of
from amr.expressions.operations import AXES, Array

MOST_FACES = 2**16  # at which a side is sampled, unless the root level has more
MOST_MOMENTS = 12
MISFIT = 0.1  # the share of a part's width by which the finest level may be out


def sampled_level(case: CaseTables, name: str, wanted: int) -> int:
    """The finest level, up to the wanted one, on which a side has few enough faces."""
    along = [cells for axis, cells in zip(AXES, case.mesh.cells, strict=False) if axis != name[0]]
    return min(wanted, max(0, int(math.log2(MOST_FACES / math.prod(along)) / len(along)))) if along else wanted


def faces_of(case: CaseTables, name: str, level: int) -> dict[str, Array]:
    """The centres of a level's faces on a side, as arrays that broadcast."""
    mesh, across = case.mesh, AXES.index(name[0])
    spans = zip(mesh.lower, mesh.upper, strict=True)
    along = [midpoints(span, 1 if n == across else mesh.cells[n] << level) for n, span in enumerate(spans)]
    along[across] = np.array([getattr(mesh, name[2:])[across]])
    return dict(zip(AXES, np.ix_(*along), strict=False))


def part_at(side: Side, points: dict[str, Array], time: float = 0.0) -> NDArray[np.int_]:
    """The number of the part that applies at each point, or the count of parts where none does."""
    number = np.full(np.broadcast_shapes(*(along.shape for along in points.values())), len(side))
    for n, part in reversed(list(enumerate(side))):
        number[part.where.evaluate(t=time, **points) != 0 if part.where else ...] = n
    return number


def moments_of(case: CaseTables, side: Side) -> Array:
    """A few times that between them show what a side does: first those between its jumps."""
    given = [source for part in side for source in (part.where, *part.fields.values()) if source]
    if not any("t" in source.variables for source in given):
        return np.zeros(1)
    timetable = timetable_of(case)
    edges = np.union1d(timetable.jumps[(timetable.jumps > 0) & (timetable.jumps < case.time.end)], [0, case.time.end])
    groups = (edges[1:] + edges[:-1]) / 2, timetable.spans(case.time.end, 4)[0]
    return np.concatenate([[0.0], *(times[:: -(-len(times) // MOST_MOMENTS) or 1] for times in groups)])


def misfits(case: CaseTables) -> Iterator[str]:
    """Parts that even the finest level gives the wrong width. A discharge is exact whatever its width."""
    finest = case.mesh.max_level
    for name, side in case.boundary.by_name().items():
        placed = any(part.where and part.where.variables - {"t", name[0]} for part in side)
        if not placed or (level := sampled_level(case, name, finest + 6)) < finest + 2:
            continue
        moments, faces = moments_of(case, side), [faces_of(case, name, n) for n in (level, finest)]
        for number, part in enumerate(side):
            if part.where and part.kind not in ("discharge", "rating"):
                true, met = (sum((part_at(side, at, time) == number).mean() for time in moments) for at in faces)
                if abs(met - true) > MISFIT * true:
                    yield (
                        f"boundary.{name} has a part, where {part.where.text}, of which the finest cells' faces make "
                        f"{met / true:.0%} of its true width. Raise mesh.max_level or mesh.cells."
                    )
