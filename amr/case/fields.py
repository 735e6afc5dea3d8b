"""Tables that give fields: [initial], and prescribed boundaries."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeAlias, TypeVar

from amr.case.arrays import GivenArray, array_raster
from amr.case.layers import layered, refuse_lone_layer
from amr.case.outside import bed_source
from amr.case.scope import Scope
from amr.case.sources import RASTER_KEYS, FileSource
from amr.case.stored import Stored, stored_field, stored_state
from amr.case.values import FILE_NAME, bounded, expression, table
from amr.expressions.expression import Expression
from amr.expressions.operations import AXES
from amr.inputs import Function, Layers, Raster
from amr.support.faults import Faults, MissingKey, UnknownKey, listed, read_each
from solvers import Euler
from solvers.isothermal import Isothermal
from solvers.mhd import POTENTIAL
from solvers.system import MAGNETIC, is_magnetic

Initial: TypeAlias = Expression | Raster | Layers | Function | Stored
Value = TypeVar("Value")

WATER_LEVELS = ("surface", "depth")


def bound_of(name: str, scope: Scope) -> dict[str, Any]:
    if scope.has_terrain and name in ("depth", "discharge"):
        return {"least": 0}
    return {"above": 0} if name in scope.physics.positive_fields else {}


def field_values(
    entries: dict[str, Any], names: tuple[str, ...], scope: Scope, read: Callable[[str, Any], Value]
) -> dict[str, Value]:
    """The fields of a table, in the order of `names`. An entry of None is a field that must be given."""

    def field(name: str, entry: Any) -> Value:
        if name not in names:
            raise unknown_field(name, names, scope)
        if entry is None:
            raise MissingKey
        if scope.has_terrain and name == "depth" and entries.get("surface") is not None:
            raise ValueError("is given together with surface. Give one: the surface is the bed plus the depth.")
        return read(name, entry)

    values = read_each(entries, field)
    return {name: values[name] for name in names if name in values}


def unknown_field(name: str, names: tuple[str, ...], scope: Scope) -> UnknownKey:
    stem, _, axis = name.rpartition("_")
    if isinstance(scope.physics, Euler) and name in ("swirl", "velocity_phi", "velocity_theta", "velocity_z"):  # noqa: SIM102
        if scope.accepted.get("mesh.coordinates") == "cylindrical":
            return UnknownKey(names, "Here x is r and y is z. The swirl is velocity_phi, with equations.swirl = true.")
    if axis in AXES and f"{stem}_x" in names:
        return UnknownKey(names, f"The mesh has no {axis} axis.")
    if name == "pressure" and isinstance(scope.physics, Isothermal):
        return UnknownKey(names, "The gas is isothermal, so its pressure is sound_speed^2 times its density.")
    if name == "temperature" and isinstance(scope.physics, Euler):
        return UnknownKey(names, "Give the pressure, density * gas_constant * temperature. A wall may hold one.")
    if name in scope.physics.conserved_fields:
        return UnknownKey(names, f"Give the primitive fields: {listed(names)}.")
    if name in ("bed", "discharge", *WATER_LEVELS) and not scope.has_terrain:
        return UnknownKey(names, 'It needs kind = "shallow_water" under [equations].')
    if name in (*MAGNETIC, *POTENTIAL):
        cause = (
            "It belongs under [initial]." if is_magnetic(scope.physics) else 'It needs kind = "mhd" under [equations].'
        )
        return UnknownKey(names, cause)
    if name == "file":
        return UnknownKey(names, f'Say which field the file gives, as in {names[0]} = {{ file = "..." }}.')
    return UnknownKey(names)


def initial_names(scope: Scope) -> tuple[str, ...]:
    return (*scope.physics.primitive_fields, *["bed"] * scope.has_terrain, *POTENTIAL * is_magnetic(scope.physics))


def needed_names(scope: Scope) -> list[str]:
    """Those that every case has, given or not."""
    return [name for name in initial_names(scope) if name in scope.physics.primitive_fields or name == "bed"]


def initial_fields(value: Any, scope: Scope) -> dict[str, Initial]:
    names, given = initial_names(scope), table(value)
    if "file" in given:
        return fields_with_file(given, names, scope)
    defaults = {name: 0 if name in scope.physics.resting_fields else None for name in needed_names(scope)}
    if scope.has_terrain:
        defaults = {name: default for name, default in defaults.items() if name not in WATER_LEVELS} | {"bed": 0}
    written = scope.document.get("equations")
    if isinstance(written, dict) and "equilibrium" in written and scope.term("equilibrium"):
        defaults |= {name: entry for name, entry in written["equilibrium"].items() if name in names}
    faults: dict[str, ValueError] = {}
    if scope.has_terrain and not given.keys() & WATER_LEVELS:
        faults["surface"] = MissingKey("Give it, or initial.depth, which is 0 for dry land.")
    try:
        fields = field_values(defaults | given, names, scope, lambda name, entry: initial_field(name, entry, scope))
    except Faults as others:
        faults |= others.faults
    if faults:
        raise Faults(faults)
    return fields


def fields_with_file(given: dict[str, Any], names: tuple[str, ...], scope: Scope) -> dict[str, Initial]:
    """Each field is the file's unless a key replaces it, and that key may use the file's own."""
    file = read_each({"file": given["file"]}, lambda _, path: stored_state(path, scope))["file"]
    left = [name for name in needed_names(scope) if name not in (*given, *WATER_LEVELS * scope.has_terrain)]
    left += [file.water_level] * (scope.has_terrain and not given.keys() & WATER_LEVELS)

    def field(name: str, entry: Any) -> Initial:
        if entry is file:
            return stored_field(file, name, Expression(name, (name,)), given=False)
        usable = [one for one in dict.fromkeys((*names, *file.fields)) if one not in scope.parameters]
        if isinstance(entry, str) and not FILE_NAME.fullmatch(entry):
            formula = expression(entry, scope, (*scope.axes, *usable))
            if used := formula.variables - set(AXES):
                if scope.has_terrain and name == "bed" and used != {"bed"}:
                    raise ValueError("may use the file's bed, but none of its other fields.")
                return stored_field(file, name, formula, given=True)
        return initial_field(name, entry, scope)

    resting = ("velocity_y", "velocity_z", *MAGNETIC) * is_magnetic(scope.physics)  # which a gas's file may lack
    entries = {name: 0 if name in resting and not file.has(name) else file for name in left}
    entries |= {name: entry for name, entry in given.items() if name != "file"}
    fields = field_values(entries, names, scope, field)
    if not any(isinstance(source, Stored) for source in fields.values()):
        raise Faults({"file": ValueError("has no effect, since other keys replace all its fields. Remove those.")})
    return fields


def initial_field(name: str, entry: Any, scope: Scope) -> Initial:
    if isinstance(entry, GivenArray):
        return array_raster(entry, scope, **bound_of(name, scope))
    if callable(entry):
        function = Function(entry, f"initial.{name}", scope.axes)
        return replace(function, sha256=function.fingerprint(scope["mesh.lower"], scope["mesh.upper"]))
    if isinstance(entry, dict) and "function" in entry:
        kind = "array" if str(entry["function"]).startswith("an array") else "function"
        raise ValueError(
            f"was a Python {kind}, which a case file cannot hold. "
            f'Pass it again, as in amr.load_case(path, {{"initial.{name}": {kind}}}).'
        )
    if name == "bed" and scope.has_terrain and isinstance(entry, dict | list):
        return bed_source(entry, scope)
    if isinstance(entry, list):
        return layered(entry, scope, **bound_of(name, scope))
    if isinstance(entry, dict):
        refuse_lone_layer(entry)
        return FileSource(entry, scope, RASTER_KEYS).raster(**bound_of(name, scope))
    return bounded(entry, scope, scope.axes, **bound_of(name, scope))
