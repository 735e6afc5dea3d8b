"""Values under [equations] that vary in space or time."""

import math
from dataclasses import replace
from typing import Any, TypeAlias

from amr.case.frames import listed_series, netcdf_series
from amr.case.layers import layered, refuse_lone_layer
from amr.case.scope import Scope
from amr.case.sources import RASTER_KEYS, FileSource
from amr.case.values import bounded, per_axis
from amr.expressions.expression import Expression
from amr.inputs import Layers, Raster, RasterSeries, Series

Coefficient: TypeAlias = Expression | Raster | Series | Layers | RasterSeries


def coefficient(value: Any, scope: Scope, least: float = -math.inf, along: str | None = None) -> Coefficient:
    """`along` is what the first of a table's two columns means unless the case says: "x" or "t"."""
    if isinstance(value, list):
        return layered(value, scope, least)
    if not isinstance(value, dict):
        return bounded(value, scope, (*scope.axes, "t"), least)
    refuse_lone_layer(value)
    if "files" in value:
        return listed_series(value, scope, least)
    source = FileSource(value, scope, (*RASTER_KEYS, "along"))
    if source.has_times:
        return netcdf_series(source, least)
    if "along" in source.options:
        along = source.options["along"]
    elif not source.file.has_two_columns:
        along = "x"
    elif along is None and scope.dimensions == 1:
        raise ValueError('names a table whose first column may be x or time. Add along = "x" or along = "t".')
    return source.raster(least) if along == "x" else source.series(least)


def rain(value: Any, scope: Scope) -> Coefficient:
    rate = coefficient(value, scope, least=0, along="t")
    return replace(rate, outside=0.0) if isinstance(rate, Series | RasterSeries) else rate


def vector(value: Any, scope: Scope) -> tuple[Coefficient, ...]:
    """A list has an entry for each axis, which may itself be a list of layers."""
    return per_axis([value] if isinstance(value, dict) else value, scope, coefficient)
