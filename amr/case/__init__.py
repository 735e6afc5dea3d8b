"""Case files: from TOML to a validated, immutable `Case`."""

from amr.case.bundled import bundled_cases, bundled_text
from amr.case.case import Case
from amr.case.data import Function, Raster, Series
from amr.case.expressions import Expression
from amr.case.limits import MAX_STACK
from amr.case.loading import load_case, parse_case
from amr.case.operations import OPERATIONS
from amr.case.overrides import parse_override

__all__ = [
    "MAX_STACK",
    "OPERATIONS",
    "Case",
    "Expression",
    "Function",
    "Raster",
    "Series",
    "bundled_cases",
    "bundled_text",
    "load_case",
    "parse_case",
    "parse_override",
]
