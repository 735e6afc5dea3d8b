"""Tables that give primitive fields as expressions: [initial], and prescribed boundaries."""

from collections.abc import Collection
from typing import Any

from amr.case.expressions import Expression
from amr.case.faults import MissingKey, UnknownKey, listed, read_each
from amr.case.operations import AXES
from amr.case.scope import Scope
from amr.case.values import expression, table


def field_values(entries: dict[str, Any], scope: Scope, variables: Collection[str]) -> dict[str, Expression]:
    """The fields of a table, in the order of the equations. An entry of None is a field that must be given."""
    physics = scope.physics
    names = physics.primitive_fields

    def field(name: str, entry: Any) -> Expression:
        if name not in names:
            raise unknown_field(name, scope)
        if entry is None:
            raise MissingKey
        value = expression(entry, scope, variables)
        if name in physics.positive_fields and value.constant is not None and value.constant <= 0:
            raise ValueError(f"must be above 0, not {value.constant:.12g}.")
        return value

    values = read_each(entries, field)
    return {name: values[name] for name in names if name in values}


def unknown_field(name: str, scope: Scope) -> UnknownKey:
    names = scope.physics.primitive_fields
    stem, _, axis = name.rpartition("_")
    if axis in AXES and f"{stem}_x" in names:
        return UnknownKey(names, f"The mesh has no {axis} axis.")
    if name in scope.physics.conserved_fields:
        return UnknownKey(names, f"Give the primitive fields: {listed(names)}.")
    return UnknownKey(names)


def initial_fields(value: Any, scope: Scope) -> dict[str, Expression]:
    physics = scope.physics
    defaults = {name: 0 if name in physics.resting_fields else None for name in physics.primitive_fields}
    return field_values(defaults | table(value), scope, scope.axes)
