"""A case's grid, and its equations with all that the rest of the case asks of them."""

from dataclasses import replace

from amr.case import Case
from amr.case.sections import corners_of_side
from amr.storage import Grid
from solvers import ShallowWater
from solvers.hydrology import HELD_SIDES, OUTLET
from solvers.system import System


def grid_of(case: Case) -> Grid:
    mesh = case.mesh
    root = mesh.lower, mesh.upper, mesh.cells, mesh.block
    return Grid(*root, case.boundary.periodic, case.crs, mesh.coordinates, mesh.solid is not None, mesh.radius or 0.0)


def side_sections(case: Case) -> dict[int, tuple[int, int]]:
    """By their numbers, water's sections that lie along a whole side: its face, and 1 or -1 if they run backwards."""
    found, mesh = {}, case.mesh
    for face, (name, side) in enumerate(case.boundary.by_name().items()):
        corners = corners_of_side(name, mesh.lower, mesh.upper)
        for number, points in enumerate(case.output.sections.values()):
            if points in (corners, corners[::-1]) and side[0].kind != "periodic":
                found[number] = face, 1 if points == corners else -1
    return found if found and isinstance(case.physics(), ShallowWater) else {}


def system_of(case: Case) -> System:
    system = System(case.physics())
    forcing = [HELD_SIDES] * any(part.is_held for part in case.boundary.parts) + [OUTLET] * bool(case.outlet)
    if not (forcing or side_sections(case)):
        return system
    terms = replace(system.terms, forcing=(*system.terms.forcing, *forcing), sides=bool(side_sections(case)))
    return system.varied(terms=terms)
