"""What the host tells the device of a case's self-gravity, and what the solver keeps between its phases."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from amr.device import record
from amr.mesh.layout import BlockLayout

# What a side is to the potential.
WRAPPED, MIRROR, FREE = range(3)
MOST_BINS = {1: 4096, 2: 128, 3: 16}  # along each axis, unless the root blocks are more
MOST_INTERVALS = {1: 3, 2: 128, 3: 32}  # between the nodes along a side
SUMS = 256  # partial ones over the bins

MULTIGRID = record(
    "i4",
    "base",  # the coarsest level of this solve
    "top",
    "level",  # of the present grid
    "depth",  # and how often its blocks are halved
    "cycles",
    "stage",  # of the work on that grid
    "stages",
    "alone",  # whether one worker takes them all, in one phase
    "iterations",  # on the bottom grid
    "converged",
)


def gravity_record(dimensions: int) -> np.dtype:
    return record(
        "f8",
        "strength",  # 4 pi G
        "tolerance",
        "jeans",  # cells to a Jeans length, or 0
        "isolated",
        "root_reach",  # the root of the condition number of the bottom grid under the root level
        "bin",  # root cells along each side of one
        "pitch",  # nodes along a side, at most
        "mean_density",  # both 0 for an isolated gas
        "mean_potential",
        "reach",  # as `root_reach`, of the present solve
        "haste",  # the share of a correction that goes into the rate, per root step
        sides=2 * dimensions,
        intervals=dimensions,
        balanced=dimensions,  # 1 along an axis where the sources of momentum should add up to nothing
        recoil=dimensions,  # the mean velocity that they have given the gas all the same
    )


def moments_of(dimensions: int) -> int:
    """Of a bin: its mass, its centre of mass, and its second moments about that."""
    return 1 + dimensions + dimensions * (dimensions + 1) // 2


@dataclass(frozen=True)
class SelfGravity:
    constant: float  # in the device's units
    isolated: bool
    tolerance: float
    jeans: float
    sides: Sequence[int]  # lower x, upper x, lower y...
    balanced: Sequence[bool]

    def members(self, layout: BlockLayout, cells: Sequence[int], spacing: Sequence[float]) -> dict[str, Any]:
        """Of the device's record."""
        axes, mirrored = len(cells), np.reshape(self.sides, (-1, 2)) == MIRROR
        whole = np.multiply(cells, 1 + mirrored.any(axis=1))
        size = 1 << math.ceil(math.log2(max(whole.prod() ** (1 / axes) / MOST_BINS[axes], 1) - 1e-9))
        intervals = np.clip(np.floor_divide(cells, 2), 3, MOST_INTERVALS[axes] * np.divide(cells, whole)).astype(int)
        members = {"strength": 4 * math.pi * self.constant, "tolerance": self.tolerance, "jeans": self.jeans}
        members |= {"isolated": self.isolated, "bin": min(size, layout.block) if self.isolated else layout.block}
        members |= {"root_reach": self.reach(np.divide(cells, layout.block), np.divide(spacing[0], spacing) ** 2)}
        return members | {
            "pitch": intervals.max() + 1,
            "sides": self.sides,
            "intervals": intervals,
            "balanced": self.balanced,
        }

    def reach(self, blocks: np.ndarray, weights: np.ndarray) -> float:
        """From the longest wave that the sides allow."""
        free = (np.reshape(self.sides, (-1, 2)) == FREE).sum(axis=1)
        waves = free / 2 if self.isolated else np.where(np.equal(self.sides[::2], WRAPPED), 2, 1)
        slowest = weights * np.sin(np.minimum(np.pi * waves / (2 * blocks), np.pi / 2)) ** 2
        return math.sqrt(weights.sum() / (slowest.sum() if self.isolated else slowest.min()))


def table_sizes(members: dict[str, Any], cells: Sequence[int]) -> dict[str, int]:
    """Of the buffers of bins and nodes, in float64."""
    axes = len(cells)
    bins = math.prod(count // members["bin"] for count in cells) * moments_of(axes)
    return {"bins": bins + 2 * SUMS, "nodes": 2 * axes * int(members["pitch"]) ** (axes - 1)}


def workspace(layout: BlockLayout) -> int:
    """The shared reals for a block with its halo."""
    return int((layout.block + 2) ** layout.dimensions) * layout.gravitates
