"""The [refine] table: where and how often the mesh adapts."""

import keyword
import math
from contextlib import suppress
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, model_validator

from amr.case.parameters import names_in
from amr.case.quantities import quantities, slopes_in
from amr.case.scope import DERIVED, Scope, TomlTable, read
from amr.case.values import as_list, choice, expression, integer, real
from amr.expressions.expression import Expression
from amr.expressions.operations import VARIABLES
from amr.expressions.parser import CALLS, CONSTANTS
from amr.support.faults import read_each
from amr.support.limits import MAX_FIELD_REGIONS, MAX_REGIONS

MOST_JEANS = 1024  # cells to a Jeans length


def condition(value: Any, scope: Scope) -> Expression:
    """A parameter hides a field of its name."""
    value, variables = str(value).lower() if isinstance(value, bool) else value, (*scope.axes, "t")
    if names_in(value) <= {*VARIABLES, *scope.parameters, *CALLS, *CONSTANTS, *keyword.kwlist}:
        return expression(value, scope, variables)
    known = quantities(scope)
    where = expression(value, scope, (*variables, *(name for name in known.names if name not in scope.parameters)))
    known.expanded(where.program)
    return where


def error_tolerance(value: Any, scope: Scope) -> float:
    return math.inf if str(value).strip().lower() in ("inf", "infinity") else real(value, scope, above=0)


def steering_field(value: Any, scope: Scope) -> str:
    physics = scope.physics
    with suppress(ValueError):
        return choice(value, scope, physics.primitive_fields)
    known = quantities(scope)
    idle = "level", *known.counter, *physics.record_fields, physics.terrain_field
    name = (
        value if str(value) in known.own else choice(value, scope, [name for name in known.names if name not in idle])
    )
    program = known.expanded((name,))
    if name in known.own and (slopes_in(program) or "level" in program):
        raise ValueError(
            f"names {name}, which uses a gradient or the level, and so has no error to estimate. "
            "Name vorticity or schlieren itself, or test it in a region."
        )
    return name


def steering_fields(value: Any, scope: Scope) -> tuple[str, ...]:
    if value is DERIVED:
        return scope.physics.refine_fields
    names = read_each(dict(enumerate(as_list(value))), lambda _, name: steering_field(name, scope))
    return tuple(dict.fromkeys(names.values()))


def regrid_interval(value: Any, scope: Scope) -> int:
    if value is DERIVED:
        return min(4, scope["mesh.block"] // 2)
    steps = integer(value, scope, least=1)
    if steps > scope["mesh.block"]:
        raise ValueError(f"must be at most mesh.block, which is {scope['mesh.block']}, not {steps}.")
    return steps


def region_list(value: Any) -> list[Any]:
    regions = as_list(value)
    if len(regions) > MAX_REGIONS:
        raise ValueError(f"has {len(regions)} entries, and the limit is {MAX_REGIONS}. Join some with or.")
    return regions


class RegionTable(TomlTable):
    """Bounds on the level where a condition holds. They may exceed the mesh's finest level."""

    where: Annotated[Expression, read(condition)]
    min_level: Annotated[int, read(integer)] | None = None
    max_level: Annotated[int, read(integer)] | None = None

    @property
    def tests_fields(self) -> bool:
        return not self.where.variables <= set(VARIABLES)

    @model_validator(mode="after")
    def _check_levels(self) -> "RegionTable":
        if self.min_level is None and self.max_level is None:
            raise ValueError("needs min_level, max_level or both.")
        if self.min_level is not None and self.max_level is not None and self.min_level > self.max_level:
            raise ValueError(f"has min_level {self.min_level} above its max_level {self.max_level}.")
        return self


def few_on_fields(regions: tuple[RegionTable, ...]) -> tuple[RegionTable, ...]:
    if (count := sum(region.tests_fields for region in regions)) > MAX_FIELD_REGIONS:
        raise ValueError(f"has {count} entries that test fields, and the limit is {MAX_FIELD_REGIONS}.")
    return regions


class Refine(TomlTable):
    tolerance: Annotated[float, read(error_tolerance)] = 0.01
    fields: Annotated[tuple[str, ...], read(steering_fields)] = DERIVED
    every: Annotated[int, read(regrid_interval)] = DERIVED
    jeans: Annotated[float, read(real, least=1, most=MOST_JEANS)] | None = None
    regions: Annotated[tuple[RegionTable, ...], BeforeValidator(region_list), AfterValidator(few_on_fields)] = ()
