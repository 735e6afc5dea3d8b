"""A formula in x, y, z, t and perhaps fields, which NumPy can evaluate and bound, and the device can interpret."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from amr.expressions.intervals import between, bound
from amr.expressions.operations import AXES, OPERATIONS, VARIABLES, Array, Program, apply, interpret
from amr.expressions.parser import RootCells, parse


@dataclass(frozen=True)
class Expression:
    """Two expressions are equal if their programs are, however they were spelled."""

    text: str = field(compare=False)
    program: Program

    @classmethod
    def parse(
        cls,
        text: str,
        variables: Collection[str] = VARIABLES,
        parameters: Mapping[str, float | None] | None = None,
        cells: RootCells | None = None,
    ) -> "Expression":
        """Raises `ValueError` if `text` holds anything but the allowed operations and the names given."""
        return cls(text, parse(text, variables, parameters or {}, cells))

    @property
    def variables(self) -> frozenset[str]:
        return frozenset(item for item in self.program if isinstance(item, str) and item not in OPERATIONS)

    @property
    def constant(self) -> float | None:
        """The value, if it depends on no variable."""
        return None if self.variables else float(self.program[0])

    def evaluate(self, **arrays: ArrayLike) -> Array:
        """The values, in the shape to which all arrays broadcast. The result may be a read-only view."""
        variables = {name: as_array(array) for name, array in arrays.items()}
        return spread(interpret(self.program, variables, as_array, apply), list(variables.values()))

    def bounds(self, **ranges: tuple[ArrayLike, ArrayLike]) -> tuple[Array, Array]:
        """Bounds on `evaluate` over closed boxes, given as (low, high) for each variable.

        They may be too wide but never too narrow, and are (-inf, inf) where a value may be NaN or infinite.
        """
        variables = {name: between(low, high) for name, (low, high) in ranges.items()}
        low, high = interpret(self.program, variables, lambda value: between(value, value), bound)
        inputs = [interval.low for interval in variables.values()]
        return spread(low, inputs), spread(high, inputs)


def root_cells(lower: Sequence[float], upper: Sequence[float], counts: Sequence[int]) -> RootCells:
    return {
        axis: (float(low), (high - low) / n) for axis, low, high, n in zip(AXES, lower, upper, counts, strict=False)
    }


def as_array(values: ArrayLike) -> Array:
    return np.asarray(values, dtype=np.float64)


def spread(result: Array, inputs: list[Array]) -> Array:
    shape = np.broadcast_shapes(*(array.shape for array in inputs))
    return result if result.shape == shape else np.broadcast_to(result, shape)


class Opaque:
    """What stands in for an expression but has no formula, so that nothing is known until it is evaluated."""

    constant = None

    def bounds(self, **ranges: tuple[ArrayLike, ArrayLike]) -> tuple[Array, Array]:
        ends = [as_array(end) for pair in ranges.values() for end in pair]
        return spread(as_array(-np.inf), ends), spread(as_array(np.inf), ends)
