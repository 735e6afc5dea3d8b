"""Case files: from TOML to a validated, immutable `Case`."""

from amr.case.bundled import bundled_cases, bundled_text
from amr.case.case import Case
from amr.case.loading import load_case, parse_case
from amr.case.overrides import parse_override
from amr.expressions.expression import Expression
from amr.expressions.operations import OPERATIONS
from amr.inputs import Function, Layers, Raster, RasterSeries, Series
from amr.support.limits import MAX_STACK

__all__ = [
    "MAX_STACK",
    "OPERATIONS",
    "Case",
    "Expression",
    "Function",
    "Layers",
    "Raster",
    "RasterSeries",
    "Series",
    "bundled_cases",
    "bundled_text",
    "load_case",
    "parse_case",
    "parse_override",
]
