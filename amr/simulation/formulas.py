"""Expressions, rasters and layers as formulas for the device.

A term that depends on one axis alone is worked out on the host, once for each line of samples. That leaves the device
little but arithmetic, and gives such terms NumPy's bits.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from amr.case import Expression, Raster
from amr.engine.sampler import Lattice, Values
from amr.expressions.expression import as_array
from amr.expressions.operations import AXES, apply, interpret
from amr.inputs import Layers

Line = tuple[Any, int, Any]  # as from `Raster.between`


def program_of(source: Expression | Raster | Layers, lattice: Lattice, cropped: bool = False) -> list[Any]:
    """If it is `cropped`, the device gets only that part of a raster which lies around the lattice."""
    if isinstance(source, Layers):  # which only the host can evaluate
        return [Values(None, source.evaluate(**dict(zip(AXES, lattice.points(), strict=False))))]
    if isinstance(source, Raster):
        lines = [source.between(axis, along) for axis, along in enumerate(lattice.positions[: source.values.ndim])]
        values, lines = window(source.values, lines) if cropped else (source.values, lines)
        return blended(values, lines, []) + [source.floor, "max"] * (source.floor > -math.inf)
    variables = {AXES[axis]: [Values(axis, along)] for axis, along in enumerate(lattice.positions)}
    return interpret(source.program, variables, lambda number: [number], joined)


def window(values: np.ndarray, lines: Sequence[Line]) -> tuple[np.ndarray, list[Line]]:
    """The part of a raster that some lines read, and the same lines in that part."""
    cells = [below // math.prod(values.shape[axis + 1 :]) for axis, (below, _, _) in enumerate(lines)]
    values = np.ascontiguousarray(values[tuple(slice(along.min(), along.max() + 2) for along in cells)])
    strides = [math.prod(values.shape[axis + 1 :]) for axis in range(values.ndim)]
    return values, [
        ((along - along.min()) * stride, stride * bool(step), share)
        for along, stride, (_, step, share) in zip(cells, strides, lines, strict=True)
    ]


def joined(operation: str, *operands: list[Any]) -> list[Any]:
    """The program for an operation on the results of others."""
    items = [item for operand in operands for item in operand]
    axes = {item.axis for item in items if isinstance(item, Values)}
    if len(items) == len(operands) and len(axes) == 1:
        return [Values(axes.pop(), apply(operation, *(as_array(getattr(item, "values", item)) for item in items)))]
    return [*items, operation]


def blended(values: np.ndarray, lines: Sequence[Line], corner: list[Values]) -> list[Any]:
    """As `Raster.evaluate` does it. `corner` has the terms of an index for the axes so far."""
    axis = len(corner)
    if axis == len(lines):
        return [*corner, *["add"] * (axis - 1), values]
    below, stride, share = lines[axis]
    low, high = (blended(values, lines, [*corner, Values(axis, as_array(below + step))]) for step in (0, stride))
    return [*low, *high, Values(axis, share), "blend"]
