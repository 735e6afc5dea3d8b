"""A cheaper rule for Python functions, which the host must evaluate: two samples to an axis, where they are smooth.

The two have the same variance as the usual four. So the rules agree to fourth order, and no seam shows where they meet.
"""

from collections.abc import Sequence
from functools import cache

import numpy as np
from numpy.typing import NDArray

from amr.case import Expression
from amr.storage.tree import Reals

PAIR = 0.5 + np.sqrt(5) / 8 * np.array([-1, 1])  # in cells
RIM = 1 / 8  # a block is also probed this near its sides, where the outermost of four samples lie
ROUGH = 0.25  # a third derivative above this share of a block's mean rise per cell: a jump, or under 20 cells to a wave
ROUNDING = 1e-12
JUMPS = {"where", "lt", "le", "gt", "ge", "eq", "ne", "and", "or", "not", "floor", "mod", "atan2", "min", "max"}


def is_continuous(source: object) -> bool:
    """Whether it is an expression that can hide no narrow spot between samples."""
    return isinstance(source, Expression) and not JUMPS & set(source.program)


def probes(block: int) -> Reals:
    """Along a block, in cells."""
    return np.concatenate([[RIM], (np.arange(block)[:, None] + PAIR).ravel(), [block - RIM]])


@cache
def third_derivative(block: int) -> Reals:
    """The matrix that takes it from the probes, by divided differences."""
    at, matrix = probes(block), np.eye(2 * block + 2)
    for order in (1, 2, 3):
        matrix = order * np.diff(matrix, axis=1) / (at[order:] - at[:-order])
    return matrix


def is_smooth(values: Reals, block: int) -> NDArray[np.bool_]:
    """Of each block, from values at its probes, as (block, z, y, x)."""
    within = tuple(range(1, values.ndim))
    low, high = values.min(within), values.max(within)
    bound = ROUGH * (high - low) / block + ROUNDING * np.maximum(high, -low)
    thirds = (np.tensordot(values, third_derivative(block), (axis, 0)) for axis in within)
    return np.all([np.maximum(third.max(within), -third.min(within)) <= bound for third in thirds], axis=0)


def by_pairs(values: Reals, shape: Sequence[int]) -> Reals:
    """Values at the probes, in the order of `Lattice.points`."""
    inner = values[(slice(None), *[slice(1, -1)] * len(shape))]
    pairs = inner.reshape(len(values), *(size for count in shape for size in (count, 2)))
    return pairs.transpose(*range(2, pairs.ndim, 2), 0, *range(1, pairs.ndim, 2))
