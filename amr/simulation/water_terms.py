"""A case's wind, rotation, infiltration and inlets, as the formulas that `solvers.forcing` and `hydrology` ask for."""

from collections.abc import Callable
from typing import Any

from amr.case import Case
from amr.case.water import DENSITIES
from amr.engine.problem import Postfix
from amr.mesh.footprints import FootprintTable
from amr.mesh.site import SINE
from amr.simulation.footprints import footprint_of
from amr.simulation.grid import grid_of
from solvers.forcing import AIR_DENSITY, AIR_PRESSURE, CORIOLIS, WIND, WIND_DRAG, WINDS
from solvers.hydrology import INFILTRATION, INLETS, OUTLET, SUCTION
from solvers.system import System

ROTATION = 7.2921159e-5  # of the Earth, in radians per second


def densities(case: Case) -> tuple[float, float]:
    """Of the air and of the water."""
    air, water = (case.equations.terms.get(name, usual) for name, usual in DENSITIES.items())
    return air, water


def water_formulas(case: Case, system: System, postfix_of: Callable[[Any], Postfix]) -> dict[str, Postfix]:
    terms, forcing, (air, water) = case.equations.terms, system.terms.forcing, densities(case)
    forms: dict[str, Postfix] = {}
    if CORIOLIS in forcing:
        forms[CORIOLIS] = [2 * ROTATION, SINE, "mul"] if terms["coriolis"] is True else postfix_of(terms["coriolis"])
    if WIND in forcing:
        forms |= zip(WINDS, map(postfix_of, terms["wind"]), strict=False)
        forms[AIR_DENSITY] = [air / water]
    if WIND_DRAG in forcing:
        forms[WIND_DRAG] = postfix_of(terms["wind_drag"])
    if AIR_PRESSURE in forcing:
        forms[AIR_PRESSURE] = [*postfix_of(terms["air_pressure"]), 1 / water, "mul"]
    if SUCTION in forcing:
        conductivity, suction, deficit = map(postfix_of, terms["infiltration"].values())
        forms |= {INFILTRATION: conductivity, SUCTION: [*suction, *deficit, "mul", 0.0, "max"]}
    elif INFILTRATION in forcing:
        forms[INFILTRATION] = postfix_of(terms["infiltration"])
    if INLETS in forcing:
        grid, inlets = grid_of(case), terms["inlets"]
        footprints = [footprint_of(case, grid, number) for number in range(len(inlets))]
        forms[INLETS] = [FootprintTable(grid.cells, footprints, [postfix_of(each.discharge) for each in inlets])]
    if OUTLET in forcing:
        forms[OUTLET] = postfix_of(case.outlet)
    return forms
