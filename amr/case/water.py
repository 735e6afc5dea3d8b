"""The keys of [equations] that add terms to shallow water. A user's class keeps any such name that it has."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import solvers
from amr.case.coefficients import Coefficient, coefficient, vector
from amr.case.earthquakes import faults, uplift
from amr.case.keyed import Reader, keyed, several
from amr.case.scope import Scope
from amr.case.structures import culverts, inlets
from amr.case.values import choice, real
from solvers.flood_records import FLOOD_RECORDS
from solvers.forcing import AIR_PRESSURE, CORIOLIS, WIND, WIND_DRAG
from solvers.hydrology import INFILTRATED, INFILTRATION, INLETS, SUCTION
from solvers.subclassing import replaces
from solvers.system import CONTEXT, System
from solvers.water_records import RECORDS

DENSITIES = {"air_density": 1.2, "water_density": 1025.0}  # kg / m^3
GREEN_AMPT = ("conductivity", "suction", "deficit")
OWN_RECORDS = "has records, or transfers between levels, of its own"

amount = partial(coefficient, least=0, along="x")


def coriolis(value: Any, scope: Scope) -> bool | Coefficient:
    if value is not False and scope.dimensions == 1:
        raise ValueError("needs a mesh of two dimensions, since it turns the flow.")
    if value is True and not scope.is_geographic:
        raise ValueError('is true, which needs mesh.coordinates = "geographic". On a plane give f, as in 1e-4.')
    return value if isinstance(value, bool) else coefficient(value, scope)


def keeps_records(physics: solvers.Equations) -> bool:
    """Whether more may follow those that it has."""
    system, shown = System(physics), (*physics.primitive_fields[:-1], "bed", "surface", *RECORDS[:-1])
    own = replaces(system.records, "initial_state", "track", "show") or replaces(system.transfer, "restrict", "prolong")
    added = system.terms.records
    return not own and (tuple(physics.record_fields), tuple(physics.shown_fields)) == (RECORDS + added, shown + added)


def infiltration(value: Any, scope: Scope) -> Coefficient | dict[str, Coefficient]:
    if not (isinstance(value, dict) and "file" not in value):
        return coefficient(value, scope, least=0, along="t" if scope.dimensions == 2 else None)
    soil = keyed(value, scope, dict.fromkeys(GREEN_AMPT, amount), GREEN_AMPT)
    if (soil["deficit"].constant or 0) > 1:
        raise ValueError(
            f"has a deficit of {soil['deficit'].constant:g}. Give the share of the soil that can fill, as 0.3."
        )
    if not keeps_records(scope.physics):
        raise ValueError(f"needs a record of what has soaked in, but {type(scope.physics).__name__} {OWN_RECORDS}.")
    return soil


def records(value: Any, scope: Scope) -> tuple[str, ...]:
    names = several(value, scope, partial(choice, among=FLOOD_RECORDS), len(FLOOD_RECORDS))
    if names and not keeps_records(scope.physics):
        raise ValueError(f"cannot be added to, since {type(scope.physics).__name__} {OWN_RECORDS}.")
    return tuple(name for name in FLOOD_RECORDS if name in names)


def pushing(read: Reader) -> Reader:
    def reader(value: Any, scope: Scope) -> Any:
        if value is not False and replaces(System(scope.physics).sources, "apply_source", "source_increment"):
            raise ValueError(f"does not work with {type(scope.physics).__name__}, which applies its sources itself.")
        return read(value, scope)

    return reader


def with_wind(read: Reader, *others: str) -> Reader:
    def reader(value: Any, scope: Scope) -> Any:
        if not scope.document["equations"].keys() & {"wind", *others}:
            raise ValueError(f"has no effect without equations.{' or '.join(('wind', *others))}.")
        return read(value, scope)

    return reader


WATER_TERMS: dict[str, Reader] = {
    "coriolis": pushing(coriolis),
    "wind": pushing(vector),
    "wind_drag": with_wind(amount),
    "air_pressure": pushing(coefficient),
    "air_density": with_wind(partial(real, above=0)),
    "water_density": with_wind(partial(real, above=0), "air_pressure"),
    "infiltration": infiltration,
    "inlets": inlets,
    "culverts": culverts,
    "faults": faults,
    "uplift": uplift,
    "records": records,
}


def acts(term: Any) -> bool:
    """Whether it is given, and is not the constant 0."""
    return any(map(acts, term)) if isinstance(term, tuple) else bool(term) and getattr(term, "constant", None) != 0


def coefficients_in(terms: Mapping[str, Any]) -> Iterator[tuple[tuple[Any, ...], Any, bool]]:
    """Each value that may vary in space or time, with its place under [equations] and whether it may be negative."""
    for name in ("coriolis", "wind", "wind_drag", "air_pressure", "infiltration"):
        term, signed = terms.get(name), name not in ("wind_drag", "infiltration")
        parts = term if isinstance(term, dict) else dict(enumerate(term)) if isinstance(term, tuple) else None
        if parts:
            yield from (((name, key), part, signed) for key, part in parts.items())
        elif term and term is not True:
            yield (name,), term, signed
    for number, inlet in enumerate(terms.get("inlets", ())):
        yield ("inlets", number, "discharge"), inlet.discharge, True


def add_water_terms(water: solvers.Equations, terms: Mapping[str, Any]) -> None:
    """Tell the equations which they have. The flood's records come without being asked for."""
    keys = {CORIOLIS: "coriolis", WIND: "wind", WIND_DRAG: "wind_drag", INFILTRATION: "infiltration", INLETS: "inlets"}
    forcing = [name for name, key in keys.items() if acts(terms.get(key)) or (key == "wind_drag" and key in terms)]
    forcing += [AIR_PRESSURE] * ("air_pressure" in terms and bool(terms["air_pressure"].variables - {"t"}))
    kept = terms.get("records", FLOOD_RECORDS if keeps_records(water) else ())
    if isinstance(terms.get("infiltration"), dict):
        forcing, kept = [*forcing, SUCTION], (*kept, INFILTRATED)
    context = vars(water)[CONTEXT]
    vars(water)[CONTEXT] = replace(context, terms=replace(context.terms, forcing=tuple(forcing), records=kept))
    water.record_fields, water.shown_fields = (*water.record_fields, *kept), (*water.shown_fields, *kept)
    if {WIND, AIR_PRESSURE, INLETS} & set(forcing) or terms.get("culverts"):
        water.autonomous = False
