"""A case as the engine takes it: plain numbers, and expressions in postfix order."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from amr.mesh.estimate import REGION
from amr.mesh.interpreter import assemble
from solvers import Equations

Postfix = Sequence[float | str]


@dataclass(frozen=True)
class Side:
    kind: str
    fields: Mapping[str, Postfix]


@dataclass(frozen=True)
class Region:
    where: Postfix
    min_level: int
    max_level: int


@dataclass(frozen=True)
class Problem:
    equations: Equations
    limiter: Any
    real: np.dtype
    lower: Sequence[float]
    spacing: Sequence[float]  # of the root level
    root_blocks: Sequence[int]
    block: int
    max_level: int
    sides: Sequence[Side]  # lower x, upper x, lower y...
    regions: Sequence[Region]
    tolerance: Mapping[str, float]  # by primitive field
    every: int
    cfl: float
    gauges: np.ndarray  # cells of the finest level, (gauge, axis)
    workers: int | None
    memory_limit: int | None

    def programs(self) -> tuple[list[float], list[int]]:
        """All programs in one array, after the table of regions, and where each side's fields have theirs."""
        array = [0.0] * (1 + REGION * len(self.regions))
        for n, region in enumerate(self.regions):
            array[1 + REGION * n : 1 + REGION * (n + 1)] = len(array), region.min_level, region.max_level
            array += assemble(region.where)
        starts = []
        for side in self.sides:
            for field in self.equations.primitive_fields:
                starts.append(len(array) if field in side.fields else 0)
                array += assemble(side.fields[field]) if field in side.fields else []
        return array, starts

    def tolerances(self) -> list[float]:
        return [self.tolerance.get(field, math.inf) for field in self.equations.primitive_fields]

    def constants(self) -> np.ndarray:
        aspect = [self.spacing[0] / spacing for spacing in self.spacing]
        return np.array(aspect + [getattr(self.equations, name) for name in self.equations.parameters], self.real)
