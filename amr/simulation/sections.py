"""A case's sections, cut into pieces that a worker's lanes share."""

from collections.abc import Iterator, Sequence
from itertools import pairwise, product

import numpy as np

from amr.mesh.sections import piece_record
from amr.storage import Grid
from amr.storage.tree import Reals

PIECES = 256  # of a section, about

Piece = tuple[float, float, Reals, Reals, Reals]  # as `piece_record`


def section_pieces(points: Sequence[Sequence[float]], grid: Grid, level: int) -> np.ndarray:
    """For a mesh with this finest level."""
    corners, spacing = grid.position(points, level), grid.spacing(level)
    whole = (at_point, along_line, over_rectangle)[grid.dimensions - 1](corners, spacing)
    cells = np.array(grid.cells) << level
    return np.array(
        [side for piece in whole for side in off_faces(piece, cells, grid.periodic)], piece_record(grid.dimensions)
    )


def at_point(corners: Reals, spacing: Reals) -> Iterator[Piece]:
    yield -1, 0, corners[0], np.zeros(1), np.ones(1)


def along_line(corners: Reals, spacing: Reals) -> Iterator[Piece]:
    lengths = np.hypot(*np.diff(corners, axis=0).T)
    for (start, end), length in zip(pairwise(corners), lengths, strict=True):
        count = int(np.ceil(length * min(PIECES / lengths.sum(), 0.25)))
        for number in range(count):
            step = (end - start) / count
            yield -1, 0, start + number * step, step, (step * spacing)[::-1] * [1, -1]


def over_rectangle(corners: Reals, spacing: Reals) -> Iterator[Piece]:
    low, high, unit = corners.min(axis=0), corners.max(axis=0), np.eye(3)
    across, along, swept = np.argsort(high - low)
    cuts = [np.linspace(low[axis], high[axis], int(PIECES**0.5) + 1) for axis in (along, swept)]
    for (first, last), (bottom, top) in product(*map(pairwise, cuts)):
        start = low * unit[across] + first * unit[along] + bottom * unit[swept]
        area = (last - first) * spacing[along] * spacing[swept]
        yield swept, top, start, (last - first) * unit[along], area * unit[across]


def off_faces(piece: Piece, cells: np.ndarray, periodic: Sequence[bool]) -> Iterator[Piece]:
    """A piece that lies on the faces of cells takes the mean of the two sides, or of those in the domain."""
    axis, top, start, step, normal = piece
    on_face = (step == 0) & (normal != 0) & (start % 1 == 0)
    if not on_face.any():
        yield piece
        return
    for side in (-0.5, 0.5):
        beside = np.where(periodic, (start + side) % cells, np.clip(start + side, 0.5, cells - 0.5))
        yield axis, top, np.where(on_face, beside, start), step, normal / 2
