"""Arrays of cell values, carried to finer and coarser cells that nest in theirs."""

from amr.storage.tree import Reals


def refined(values: Reals, count: int = 2, first_axis: int = 0) -> Reals:
    """Each value so many times along each axis. The axes before the first count separate arrays, such as tiles."""
    for axis in range(first_axis, values.ndim):
        values = values.repeat(count, axis)
    return values


def pooled(values: Reals, count: int = 2, first_axis: int = 0) -> Reals:
    """Sums over the cells that `refined` makes of one."""
    parts = (part for cells in values.shape[first_axis:] for part in (cells // count, count))
    split = values.reshape(*values.shape[:first_axis], *parts)
    return split.sum(axis=tuple(range(first_axis + 1, split.ndim, 2)))


def coarsened(values: Reals) -> Reals:
    """Means over pairs, one axis at a time. `pooled` rounds otherwise, and a resume must find the same terrain."""
    for axis in range(values.ndim):
        lower, upper = (values[(slice(None),) * axis + (slice(first, None, 2),)] for first in (0, 1))
        values = 0.5 * (lower + upper)
    return values
