"""The [boundary] table: what lies beyond each side of the domain."""

from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

from amr.case.fields import bound_of, bounded, field_values
from amr.case.keyed import keyed
from amr.case.refine import condition
from amr.case.scope import Scope
from amr.case.sections import ENDS
from amr.case.sources import SERIES_KEYS, FileSource
from amr.case.structures import Rating, rating_curve
from amr.case.terms import has_temperature
from amr.case.values import choice, table
from amr.expressions.expression import Expression
from amr.expressions.operations import AXES
from amr.storage.tree import CURVATURES
from amr.support.faults import Faults, UnknownKey, read_each
from amr.support.limits import MAX_PARTS
from amr.support.spelling import loosely
from solvers import ShallowWater
from solvers.euler import SWIRL
from solvers.system import System, after_velocity

NAMED_KINDS = ("outflow", "outlet", "wall", "no_slip", "periodic")
WALLS = ("wall", "no_slip")


@dataclass(frozen=True)
class SidePart:
    """A side where a condition holds. A prescribed part takes the fields that it leaves out from the interior.

    An open one takes them from the state at t = 0. A rating has no fields, but its curve.
    """

    kind: Literal["outflow", "outlet", "wall", "no_slip", "periodic", "prescribed", "open", "discharge", "rating"] = (
        "outflow"
    )
    fields: dict[str, Any] = field(default_factory=dict)
    where: Expression | None = None
    rating: Rating = ()

    @property
    def is_held(self) -> bool:
        """Whether it sets both the discharge and the depth on its faces."""
        return self.kind == "rating" or (self.kind == "discharge" and "depth" in self.fields)

    @property
    def given(self) -> dict[str, Any]:
        return {"rating": self.rating} if self.rating else self.fields

    def written(self) -> str | dict[str, Any]:
        entries: dict[str, Any] = {"kind": self.kind} if self.kind in ("open", *WALLS) else {}
        entries |= self.given
        if self.where is None:
            return entries if self.fields or self.kind in ("open", "rating") else self.kind
        return {"where": self.where, **(entries or {"kind": self.kind})}


Side: TypeAlias = tuple[SidePart, ...]  # the first part that applies wins; where none does, it is outflow


@dataclass(frozen=True)
class Boundary:
    sides: tuple[tuple[Side, Side], ...]  # lower and upper, for each axis
    has_solid: bool = False
    no_slip: bool = False  # on the solid

    @property
    def periodic(self) -> tuple[bool, ...]:
        return tuple(lower[0].kind == "periodic" for lower, _ in self.sides)

    @property
    def parts(self) -> list[SidePart]:
        return [part for pair in self.sides for side in pair for part in side]

    def by_name(self) -> dict[str, Side]:
        pairs = zip(AXES, self.sides, strict=False)
        return {f"{axis}_{end}": side for axis, pair in pairs for end, side in zip(ENDS, pair, strict=True)}

    def written(self) -> dict[str, Any]:
        """The table for a case file, with the most general keys that say the same."""
        first = self.sides[0][0]
        sides = {"default": first}
        if any(pair != (first, first) for pair in self.sides):
            sides = {}
            for axis, (lower, upper) in zip(AXES, self.sides, strict=False):
                sides |= {axis: lower} if lower == upper else {f"{axis}_lower": lower, f"{axis}_upper": upper}
        parts = {key: tuple(part.written() for part in side) for key, side in sides.items()}
        entries = {key: side if len(side) > 1 else side[0] for key, side in parts.items()}
        return entries | ({"solid": WALLS[self.no_slip]} if self.has_solid else {})


def boundary_keys(axes: tuple[str, ...]) -> tuple[str, ...]:
    return ("default", *axes, *(f"{axis}_{end}" for axis in axes for end in ENDS))


def named_kind(value: Any, scope: Scope) -> Any:
    if value == {} or loosely(str(value)) in ("prescribed", "inflow", "dirichlet", "fixed", "discharge"):
        example = "discharge" if scope.has_terrain else scope.physics.primitive_fields[0]
        raise ValueError(f"must name the fields to prescribe, as in {{ {example} = 1 }}.")
    kind = choice(value, scope, NAMED_KINDS)
    if kind == "wall" and not scope.physics.has_walls:
        raise ValueError(
            f"is a wall, but {type(scope.physics).__name__} does not say how its fields mirror. "
            "The class needs a `reflect` method."
        )
    if kind == "no_slip" and not feels_walls(scope):
        raise ValueError('is no_slip, which needs equations.viscosity. Without it a wall slips: write "wall".')
    physics = scope.physics
    has_mass = len(physics.fields) == 1 or scope.has_terrain or physics.primitive_fields[0] in physics.positive_fields
    if kind == "outlet" and not (has_mass and physics.has_walls):
        raise ValueError(
            f"is an outlet, but {type(physics).__name__} does not say what coming in means. The class needs a "
            "`reflect` method, and a first field that is among its positive_fields, as a density is."
        )
    return kind


def has_term(scope: Scope, name: str) -> bool:
    return getattr(scope.term(name), "constant", 0) != 0


def feels_walls(scope: Scope) -> bool:
    return has_term(scope, "viscosity") or has_term(scope, "conductivity")


def wall_part(kind: Any, value: dict[str, Any], scope: Scope) -> SidePart:
    """It is at rest and insulating unless it says otherwise."""
    swirl = SWIRL[: System(scope.physics).domain.swirl > 0]
    axes = AXES[: after_velocity(scope.physics) - 1]
    names = (*(f"velocity_{axis}" for axis in axes), *swirl, "temperature", "where", "kind")

    def entry(name: str, entry: Any) -> Any:
        if name not in names:
            raise UnknownKey(names)
        if name in ("where", "kind"):
            return (condition if name == "where" else named_kind)(entry, scope)
        if kind == "wall" and name != "temperature":
            raise ValueError('has no effect on a wall that slips. Write kind = "no_slip".')
        if not has_term(scope, needed := "conductivity" if name == "temperature" else "viscosity"):
            raise ValueError(f"has no effect without equations.{needed}.")
        bound = {"above": 0} if name == "temperature" else {}
        if isinstance(entry, dict):
            return FileSource(entry, scope, SERIES_KEYS).series(**bound)
        return bounded(entry, scope, (*scope.axes, "t"), **bound)

    fields = read_each(value, entry)
    return SidePart(kind, {name: fields[name] for name in names[:-2] if name in fields}, fields.get("where"))


def rating_part(value: dict[str, Any], scope: Scope) -> SidePart:
    given = keyed(value, scope, {"where": condition, "rating": rating_curve}, ())
    if "where" in given and "t" in given["where"].variables:
        raise Faults({"where": ValueError("uses t, but the stretch that a rating curve holds is fixed.")})
    return SidePart("rating", **given)


def part(value: Any, scope: Scope) -> SidePart:
    if not value or not isinstance(value, dict):
        return SidePart(named_kind(value, scope))
    if "rating" in value and isinstance(scope.physics, ShallowWater):
        return rating_part(value, scope)
    wall = next((kind for kind in WALLS if loosely(kind) == loosely(str(value.get("kind")))), None)
    heated = "temperature" in value and has_temperature(scope.physics)
    if wall == "no_slip" or (wall and (heated or (value.keys() - {"kind", "where"} and feels_walls(scope)))):
        return wall_part(wall, value, scope)
    names = (*scope.physics.primitive_fields, *["discharge"] * scope.has_terrain, "where", "kind")
    given = [name for name in value if name not in ("where", "kind")]
    is_open = loosely(str(value.get("kind"))) == "open"
    kind: Any = "discharge" if "discharge" in given else "open" if is_open else "prescribed"

    def entry(name: str, entry: Any) -> Any:
        if name == "where":
            where = condition(entry, scope)
            if kind == "discharge" and "t" in where.variables:
                raise ValueError("uses t, but the stretch that a discharge enters by is fixed. Vary the discharge.")
            return where
        if name == "kind":
            if given and loosely(str(entry)) != kind:
                raise ValueError(f"is given together with {given[0]}. Give a kind or fields, not both.")
            return kind if given or is_open else named_kind(entry, scope)
        shoots = name == "depth" and isinstance(scope.physics, ShallowWater)
        if kind == "discharge" and name != "discharge" and "discharge" in names and not shoots:
            raise ValueError("is given together with discharge, which stands alone, or with a supercritical depth.")
        if isinstance(entry, dict):
            return FileSource(entry, scope, SERIES_KEYS).series(**bound_of(name, scope))
        return bounded(entry, scope, ("t",) if name == "discharge" else (*scope.axes, "t"), **bound_of(name, scope))

    fields = field_values(value, names, scope, entry)
    if is_open and System(scope.physics).terms.equilibrium:
        raise ValueError('is open, which does not work with equations.equilibrium. Give fields alone, or "outflow".')
    if list(fields) == ["where"]:
        raise ValueError('says where, but not what. Add fields, or a kind as in kind = "wall".')
    where, kind = fields.pop("where", None), fields.pop("kind", kind)
    return SidePart(kind, fields, where)


def side(key: str, value: Any, scope: Scope) -> Side:
    valid = boundary_keys(scope.axes)
    if key not in valid:
        raise UnknownKey(
            (*valid, *["solid"] * (scope.accepted.get("mesh.solid") is not None)),
            f"The mesh has no {key[0]} axis." if key in boundary_keys(AXES) else "",
        )
    if not isinstance(value, list):
        parts: Side = (part(value, scope),)
    elif not 1 <= len(value) <= MAX_PARTS:
        raise ValueError(f"has {len(value)} parts, and must have from 1 to {MAX_PARTS}.")
    else:
        parts = tuple(read_each(dict(enumerate(value)), lambda _, entry: part(entry, scope)).values())
    if any(each.kind == "periodic" for each in parts) and parts != (SidePart("periodic"),):
        raise ValueError("is periodic in part, but only a whole side can be periodic.")
    if any(each.where is None for each in parts[:-1]):
        raise ValueError(
            "has a part without `where` before its last, so the later ones never apply. "
            "Put that part last, or give each side its own key, such as x_lower."
        )
    return parts


def solid_wall(value: Any, scope: Scope) -> Side:
    if scope["mesh.solid"] is None:
        raise ValueError("has no effect without mesh.solid.")
    if isinstance(value, dict | list):
        raise ValueError('must be "wall" or "no_slip". A solid stands still, and lets no heat through.')
    if (kind := choice(value, scope, WALLS)) == "no_slip" and not has_term(scope, "viscosity"):
        raise ValueError('is no_slip, which needs equations.viscosity. Without it a wall slips: write "wall".')
    return (SidePart(kind),)  # type: ignore[arg-type]


def axis_side(value: Any, scope: Scope) -> Side:
    if not isinstance(value, str) or loosely(value) not in ("axis", "wall"):
        raise ValueError("lies at r = 0, and so is the axis, which nothing crosses. Leave it out.")
    return (SidePart("wall"),)


def periodic_fault(axis: int, scope: Scope) -> ValueError | None:
    if axis == 0 and CURVATURES[scope.accepted.get("mesh.coordinates", "cartesian")]:
        return ValueError("makes x periodic, but x is the radius. Give x another boundary.")
    if scope.is_geographic and axis == 1:
        return ValueError("makes y periodic, but y is the latitude. Give y another boundary.")
    if "mesh.block" in scope.accepted and (count := scope["mesh.cells"][axis]) % (block := scope["mesh.block"]):
        return ValueError(
            f"makes {AXES[axis]} periodic, which needs whole blocks, but mesh.block = {block} does not divide its "
            f"{count} cells. Give it {count + -count % block}, or another block."
        )
    return None


def boundary_sides(value: Any, scope: Scope) -> Boundary:
    on_axis = CURVATURES[scope.accepted.get("mesh.coordinates", "cartesian")] and scope["mesh.lower"][0] == 0
    value = {"x_lower": "axis"} | table(value) if on_axis else table(value)
    readers = {"solid": solid_wall} | ({"x_lower": axis_side} if on_axis else {})
    given: dict[str, Side] = {"default": (SidePart(),)}
    faults = {}
    for key, entry in value.items():
        try:
            given[key] = readers[key](entry, scope) if key in readers else side(key, entry, scope)
        except ValueError as fault:
            faults[key] = fault

    sides = []
    for axis in scope.axes:
        keys = [next((key for key in (f"{axis}_{end}", axis) if key in value), "default") for end in ENDS]
        if not faults.keys() & keys:
            sides.append((given[keys[0]], given[keys[1]]))
            for key in keys:
                through = (each.fields.get(f"velocity_{axis}") for each in given[key] if each.kind == "no_slip")
                if any(speed is not None and speed.constant != 0 for speed in through):
                    faults[key] = ValueError(f"gives velocity_{axis} to a wall across {axis}, which can only slide.")
            lower, upper = (given[key][0].kind for key in keys)
            if "periodic" in (lower, upper) and (objection := periodic_fault(AXES.index(axis), scope)):
                faults[keys[upper == "periodic"]] = objection
            elif (lower == "periodic") != (upper == "periodic"):
                faults[max(keys, key=lambda key: key.endswith(ENDS))] = ValueError(
                    f"leaves {axis} periodic on one side only: {axis}_lower is {lower} and {axis}_upper is "
                    f"{upper}. Make both periodic, or neither."
                )
    if faults:
        raise Faults(faults)
    has_solid = scope.accepted.get("mesh.solid") is not None
    sticks = (
        has_solid and given.get("solid", given["default"]) == (SidePart("no_slip"),) and has_term(scope, "viscosity")
    )
    return Boundary(tuple(sides), has_solid, sticks)
