"""A magnetic field as constrained transport holds it: the mean of the normal component over each face of some blocks.

A field is a list of components, each indexed [block, x, y, z], with one entry more along its own axis. A component
along an axis that the mesh lacks holds the means over the cells.
"""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from amr.analysis.blocks import spread
from amr.storage import Grid
from amr.storage.tree import Integers, Reals

Faces: TypeAlias = list[Reals]

CELLS_AT_ONCE = 2**17  # whose temporaries stay in a cache
LOWER, UPPER = slice(None, -1), slice(1, None)  # of the faces along an axis, those of each cell
EVEN, ODD = slice(0, None, 2), slice(1, None, 2)


def along(axis: int, part: Any) -> tuple[Any, ...]:
    """The index that takes a part of each block along an axis."""
    return (slice(None),) * (1 + axis) + (part,)


def shape_of(grid: Grid, blocks: int, *across: int) -> tuple[int, ...]:
    """Of values that lie on the faces across these axes."""
    return blocks, *(grid.block + (axis in across) for axis in range(grid.dimensions))


def no_field(grid: Grid, blocks: int) -> Faces:
    return [np.zeros(shape_of(grid, blocks, axis)) for axis in range(3)]


def batches(grid: Grid, level: Integers) -> list[tuple[int, Integers]]:
    """The rows of some blocks, in small batches that each come with their one level."""
    size = max(1, CELLS_AT_ONCE // grid.block**grid.dimensions)
    levels = ((one, np.flatnonzero(level == one)) for one in np.unique(level).tolist())
    return [(one, rows[first : first + size]) for one, rows in levels for first in range(0, len(rows), size)]


def inside(grid: Grid, level: int, index: Integers) -> NDArray[np.bool_]:
    """Which of some blocks' cells lie in the domain."""
    mask = np.ones((), bool)
    if grid.is_padded:
        for line in spread([np.arange(grid.block) < count[:, None] for count in grid.cells_inside(level, index).T]):
            mask = mask & line
    return np.broadcast_to(mask, shape_of(grid, len(index)))


def divergence_terms(faces: Sequence[Reals], spacing: Reals) -> list[Reals]:
    """dB_x / dx and so on, in each cell."""
    return [np.diff(faces[axis], axis=1 + axis) / step for axis, step in enumerate(spacing)]


def divergence(faces: Sequence[Reals], spacing: Reals) -> Reals:
    first, *others = divergence_terms(faces, spacing)
    return sum(others, first)


def centres(faces: Sequence[Reals]) -> list[Reals]:
    """Each component in the cells."""
    dimensions = faces[0].ndim - 1
    means = [(one[along(axis, LOWER)] + one[along(axis, UPPER)]) / 2 for axis, one in enumerate(faces[:dimensions])]
    return means + list(faces[dimensions:])


def slopes(faces: Sequence[Reals]) -> list[Reals]:
    """The rise of each normal component from a cell's centre to its upper face."""
    return [np.diff(faces[axis], axis=1 + axis) / 2 for axis in range(faces[0].ndim - 1)]


def largest(arrays: Sequence[Reals]) -> float:
    return max(float(max(one.max(initial=0), -one.min(initial=0))) for one in arrays)
