"""The [boundary] table: what lies beyond each side of the domain."""

from typing import Any, Literal

from amr.case.expressions import Expression
from amr.case.faults import Faults, UnknownKey, loosely, shown
from amr.case.fields import field_values
from amr.case.operations import AXES
from amr.case.scope import EMPTY, Frozen, Scope
from amr.case.values import choice, table

NAMED_KINDS = ("outflow", "wall", "periodic")
ENDS = ("lower", "upper")


class Side(Frozen):
    """One side of the domain. A prescribed side takes the fields that it leaves out from the interior."""

    kind: Literal["outflow", "wall", "periodic", "prescribed"] = "outflow"
    fields: dict[str, Expression] = EMPTY

    def written(self) -> str | dict[str, Expression]:
        return self.fields or self.kind


class Boundary(Frozen):
    sides: tuple[tuple[Side, Side], ...]  # lower and upper, for each axis

    @property
    def periodic(self) -> tuple[bool, ...]:
        return tuple(lower.kind == "periodic" for lower, _ in self.sides)

    def written(self) -> dict[str, Any]:
        """The table for a case file, with the most general keys that say the same."""
        first = self.sides[0][0]
        if all(pair == (first, first) for pair in self.sides):
            return {"default": first.written()}
        entries: dict[str, Any] = {}
        for axis, (lower, upper) in zip(AXES, self.sides, strict=False):
            sides = {axis: lower} if lower == upper else {f"{axis}_lower": lower, f"{axis}_upper": upper}
            entries |= {key: side.written() for key, side in sides.items()}
        return entries


def boundary_keys(axes: tuple[str, ...]) -> tuple[str, ...]:
    return ("default", *axes, *(f"{axis}_{end}" for axis in axes for end in ENDS))


def side(key: str, value: Any, scope: Scope) -> Side:
    valid = boundary_keys(scope.axes)
    if key not in valid:
        raise UnknownKey(valid, f"The mesh has no {key[0]} axis." if key in boundary_keys(AXES) else "")
    if value and isinstance(value, dict):
        return Side(kind="prescribed", fields=field_values(value, scope, (*scope.axes, "t")))
    if value == {} or loosely(str(value)) in ("prescribed", "inflow", "dirichlet", "fixed"):
        raise ValueError(f"must name the fields to prescribe, as in {{ {scope.physics.primitive_fields[0]} = 1 }}.")
    if isinstance(value, list):
        raise ValueError(f"must be one kind, not {shown(value)}. Give each side its own key, such as x_lower.")
    return Side.model_validate({"kind": choice(value, scope, NAMED_KINDS)})


def boundary_sides(value: Any, scope: Scope) -> Boundary:
    given, faults = {"default": Side()}, {}
    for key, entry in table(value).items():
        try:
            given[key] = side(key, entry, scope)
        except ValueError as fault:
            faults[key] = fault

    sides = []
    for axis in scope.axes:
        keys = [next((key for key in (f"{axis}_{end}", axis) if key in value), "default") for end in ENDS]
        if not faults.keys() & keys:
            lower, upper = (given[key] for key in keys)
            sides.append((lower, upper))
            if (lower.kind == "periodic") != (upper.kind == "periodic"):
                faults[max(keys, key=lambda key: key.endswith(ENDS))] = ValueError(
                    f"leaves {axis} periodic on one side only: {axis}_lower is {lower.kind} and {axis}_upper is "
                    f"{upper.kind}. Make both periodic, or neither."
                )
    if faults:
        raise Faults(faults)
    return Boundary(sides=tuple(sides))
