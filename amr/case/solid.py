"""The key mesh.solid: a condition, a raster or polygons, or a list of those for their union."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from amr.case.arrays import GivenArray, array_raster
from amr.case.outside import settle_outside
from amr.case.polygons import POLYGON_ENDINGS, check_listed, polygon_source, refuse_as_raster
from amr.case.scope import Scope
from amr.case.sources import RASTER_KEYS, FileSource
from amr.case.values import FILE_NAME, expression
from amr.expressions.expression import Expression, as_array
from amr.expressions.operations import Array
from amr.inputs import Raster
from amr.inputs.covers import Outside
from amr.inputs.mask import RasterMask
from amr.inputs.polygon_index import PolygonIndex
from amr.inputs.polygons import Polygons, check_count
from amr.support.faults import read_each, shown
from amr.support.limits import MAX_SOLID_PARTS

Part: TypeAlias = Expression | Raster | Polygons


@dataclass(frozen=True)
class Solid:
    """The union of its parts within a domain, as a shape: not zero where it is solid."""

    parts: tuple[Part, ...]
    lower: tuple[float, ...]
    upper: tuple[float, ...]
    outside: Outside | None = None  # what the bed walls off, which is no part of the key

    @property
    def given(self) -> Part | tuple[Part, ...] | None:
        """As a case spells it: a single part needs no list."""
        return self.parts if len(self.parts) > 1 else next(iter(self.parts), None)

    @cached_property
    def outlines(self) -> PolygonIndex | None:
        polygons = [part for part in self.parts if isinstance(part, Polygons)]
        return PolygonIndex(Polygons.joined(polygons), self.lower, self.upper) if polygons else None

    @cached_property
    def shapes(self) -> list[Expression | RasterMask | PolygonIndex | Outside]:
        others = [RasterMask(p) if isinstance(p, Raster) else p for p in self.parts if not isinstance(p, Polygons)]
        return [*others, *(shape for shape in (self.outlines, self.outside) if shape)]

    def evaluate(self, **arrays: ArrayLike) -> Array:
        return reduce(np.maximum, (np.abs(shape.evaluate(**arrays)) for shape in self.shapes))

    def bounds(self, **ranges: tuple[ArrayLike, ArrayLike]) -> tuple[Array, Array]:
        least, most = as_array(0), as_array(0)
        for low, high in (shape.bounds(**ranges) for shape in self.shapes):
            least, most = np.maximum(least, np.maximum(low, -high)), np.maximum(most, np.maximum(-low, high))
        return least, most

    def crossing(self, axis: int, start: Sequence[Array], length: float) -> Array:
        """How far along each line the surface probably lies, or NaN."""
        return self.outlines.crossing(axis, start, length) if self.outlines else np.full(len(start[0]), np.nan)


def solid_shape(value: Any, scope: Scope) -> Solid | None:
    outside = settle_outside(scope)
    wall = outside if outside and outside.kind == "wall" else None
    if value is None:
        return Solid((), *scope.box, wall) if wall else None
    if scope.dimensions == 1:
        raise ValueError("needs a mesh of two or three dimensions. In 1D, end the domain at a wall.")
    if not isinstance(value, list):
        parts = [solid_part(value, scope)]
    elif any(isinstance(entry, list) for entry in value):
        raise ValueError("has a list within its list. Give points as { polygons = [[0, 0], [1, 0], [0, 1]] }.")
    elif not 1 <= len(value) <= MAX_SOLID_PARTS:
        raise ValueError(f"must list from 1 to {MAX_SOLID_PARTS} shapes, not {len(value)}.")
    else:
        parts = list(read_each(dict(enumerate(value)), lambda _, entry: solid_part(entry, scope)).values())
    polygons = [part for part in parts if isinstance(part, Polygons)]
    check_listed(sum(len(part.points) for part in polygons if not part.path.name))
    check_count(sum(len(part.points) for part in polygons))
    return Solid(tuple(parts), *scope.box, wall)


def solid_part(value: Any, scope: Scope) -> Part:
    if isinstance(value, GivenArray):
        return array_raster(value, scope, extrudes=True)
    if not isinstance(value, dict):
        return condition(value, scope)
    if "polygons" in value:
        return polygon_source(value, scope)
    if "function" in value:
        raise ValueError("stands for an array that was passed from Python. Pass it again as an override.")
    if "file" not in value:
        raise ValueError("must have the key file, for a raster, or polygons.")
    refuse_as_raster(value)
    return FileSource(value, scope, RASTER_KEYS).raster(extrudes=True)


def condition(value: Any, scope: Scope) -> Expression:
    if isinstance(value, bool) or not isinstance(value, int | float | str):
        raise ValueError(
            f"must be a condition in quotes, {{ file = ... }} or {{ polygons = ... }}, not {shown(value)}."
        )
    if str(value).lower().endswith(POLYGON_ENDINGS) or FILE_NAME.fullmatch(str(value)):
        raise ValueError(
            f"looks like the name of a file. Write {{ file = {shown(value)} }} for a raster, "
            f"or {{ polygons = {shown(value)} }}."
        )
    result = expression(value, scope, (*scope.axes, "t"))
    if "t" in result.variables:
        raise ValueError("depends on t, but a solid cannot move. Use only the coordinates.")
    return result
