"""The keys of [equations] that add terms to a class: rates, cooling, diffusion, an equilibrium and self-gravity.

They are read once the class's fields are known, since their expressions name those.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import solvers
from amr.case.fields import bounded
from amr.case.scope import Scope
from amr.case.self_gravity import self_gravity
from amr.case.sources import COOLING_KEYS, RASTER_KEYS, FileSource
from amr.case.values import expression, real, table
from amr.expressions.expression import Expression
from amr.inputs import Raster
from amr.inputs.cooling import CoolingCurve, read_curve
from amr.support.faults import Faults, MissingKey, UnknownKey, listed, read_each
from solvers.equilibrium import PARTS, RECORDS
from solvers.euler import is_ideal_gas
from solvers.gravity import GRAVITY
from solvers.isothermal import Isothermal
from solvers.mhd_parts import ATMOSPHERE_PARTS
from solvers.self_gravity import POTENTIAL, SelfGravityRecords, record_names
from solvers.subclassing import built_in
from solvers.system import CONTEXT, MAGNETIC, System, Terms, is_magnetic

DIFFUSION = ("viscosity", "conductivity", "diffusivity", "resistivity")
SOFT_GAMMA = 1.08


def has_temperature(physics: solvers.Equations) -> bool:
    """A field of that name is the user's own."""
    return isinstance(physics, solvers.Euler) and "temperature" not in physics.primitive_fields


def state_names(physics: solvers.Equations) -> tuple[str, ...]:
    """That a rate may use. Where a primitive and a conserved field share a name, it means the primitive one."""
    derived = ("pressure", *["temperature"] * has_temperature(physics)) if isinstance(physics, solvers.Euler) else ()
    return tuple(dict.fromkeys((*physics.primitive_fields, *physics.conserved_fields, *derived)))


def needs_energy(scope: Scope) -> None:
    if isinstance(scope.physics, Isothermal):
        raise ValueError("needs a gas with an energy, and sound_speed makes this one isothermal. Give gamma instead.")
    needs_ideal_gas(scope)


def needs_ideal_gas(scope: Scope) -> None:
    if not is_ideal_gas(scope.physics):
        raise ValueError(f"needs an ideal gas, and {type(scope.physics).__name__} has its own equation of state.")


def rates(value: Any, scope: Scope) -> dict[str, Expression]:
    physics = scope.physics
    names = tuple(name for name in physics.conserved_fields if name != physics.terrain_field)

    def rate(name: str, entry: Any) -> Expression:
        if name in MAGNETIC and is_magnetic(physics):
            raise ValueError("cannot have a rate, which would give the field a divergence. Try equations.resistivity.")
        if name not in names:
            known = name in (*state_names(physics), "energy")
            raise UnknownKey(names, f"Rates are those of the conserved fields, per volume: {listed(names)}." * known)
        return expression(entry, scope, (*scope.axes, "t", *state_names(physics)))

    given = read_each(table(value), rate)
    return {name: given[name] for name in names if name in given}


def cooling(value: Any, scope: Scope) -> CoolingCurve:
    needs_energy(scope)
    if not isinstance(value, dict):
        raise ValueError('must name a table, as in { file = "curve.txt" }. A formula goes under [equations.rates].')
    source = FileSource(value, scope, COOLING_KEYS)
    if source.scale <= 0:
        raise Faults({"scale": ValueError(f"must be above 0, not {source.scale:g}. Heating goes under rates.")})
    with source.blamed():
        curve = read_curve(source.file, source.column, source.options.get("log", False))
    if math.log(source.options.get("floor", 1e-300)) >= curve.temperatures[-1]:
        top = math.exp(curve.temperatures[-1])
        raise Faults({"floor": ValueError(f"must be below the table's last temperature, which is {top:.6g}.")})
    return replace(curve, options=tuple(sorted(source.options.items())))


def transport(value: Any, scope: Scope) -> Expression:
    fields = "density", "pressure", *["temperature"] * has_temperature(scope.physics)
    if isinstance(value, dict):
        raise ValueError(f"must be a number or an expression, which may use {listed(fields)}, not a table.")
    return bounded(value, scope, (*scope.axes, "t", *fields), least=0)


def conductivity(value: Any, scope: Scope) -> Expression:
    if (given := transport(value, scope)).constant != 0:
        needs_energy(scope)
    return given


def diffusivity(value: Any, scope: Scope) -> Expression:
    if (given := transport(value, scope)).constant != 0 and not scope.physics.tracers:
        raise ValueError("is that of tracers, and the gas has none. Name them in equations.tracers.")
    return given


def equilibrium(value: Any, scope: Scope) -> dict[str, Expression | Raster]:
    needs_ideal_gas(scope)
    physics = scope.physics
    plain, parts = System(built_in(physics)(physics.dimensions)).parts, System(physics).parts
    if own := [name for name in (*PARTS, "predictor") if parts[name] is not plain[name]]:
        raise ValueError(f"does not work with a class that has its own {listed(own)}.")
    if taken := set(RECORDS) & set(physics.primitive_fields):
        raise ValueError(f"needs the name {min(taken)} for itself. Rename that tracer.")
    names = physics.positive_fields[: 1 if isinstance(physics, Isothermal) else 2]

    def field(name: str, entry: Any) -> Expression | Raster:
        if name not in names:
            raise UnknownKey(names, "An isothermal gas has its density alone." * (name == "pressure"))
        if entry is None:
            raise MissingKey
        if isinstance(entry, dict):
            return FileSource(entry, scope, RASTER_KEYS).raster(above=0)
        return bounded(entry, scope, scope.axes, above=0)

    return read_each(dict.fromkeys(names) | table(value), field)


def own_gravity(value: Any, scope: Scope) -> dict[str, Any]:
    needs_ideal_gas(scope)
    return self_gravity(value, scope)


Readers = dict[str, Callable[[Any, Scope], Any]]
TERMS: Readers = {"rates": rates}
GAS_TERMS: Readers = {
    "gas_constant": lambda value, scope: real(value, scope, above=0),
    "viscosity": transport,
    "conductivity": conductivity,
    "diffusivity": diffusivity,
    "cooling": cooling,
    "equilibrium": equilibrium,
    "self_gravity": own_gravity,
}


def is_soft(equations: solvers.Equations) -> bool:
    return isinstance(equations, solvers.Euler) and equations.gamma < SOFT_GAMMA


def add_terms(equations: solvers.Equations, terms: Mapping[str, Any]) -> None:
    """Tell the equations which of them they have. Those that are the constant 0 cost nothing."""
    context, changing = vars(equations)[CONTEXT], active_rates(terms)
    alone = "cooling" in terms and not changing and not System(equations).sources.has_own_rates
    changed = tuple(name for name in equations.fields if name in changing or (name == "energy" and "cooling" in terms))
    diffusion = tuple(name for name in DIFFUSION if name in terms and terms[name].constant != 0)
    features = "equilibrium" in terms, "self_gravity" in terms, is_soft(equations)
    context = replace(context, terms=Terms(changed, alone, diffusion, *features))
    if "self_gravity" in terms:  # it acts as gravity's coefficients do, whose formulas add it
        coefficients = tuple(dict.fromkeys((*context.coefficients, *GRAVITY[: equations.dimensions])))
        context = replace(context, parts=context.parts | {"records": SelfGravityRecords}, coefficients=coefficients)
        own = record_names(equations.dimensions, "energy" in equations.fields)
        equations.record_fields = (*own, *equations.record_fields)
        equations.shown_fields, equations.autonomous = (*equations.shown_fields, POTENTIAL), False
    if "equilibrium" in terms:
        context = replace(context, parts=context.parts | (ATMOSPHERE_PARTS if is_magnetic(equations) else PARTS))
        equations.record_fields = (
            *RECORDS[: len(terms["equilibrium"])],
            *equations.record_fields * is_magnetic(equations),
        )
    vars(equations)[CONTEXT] = context


def active_rates(terms: Mapping[str, Any]) -> dict[str, Expression]:
    return {name: rate for name, rate in terms.get("rates", {}).items() if rate.constant != 0}
