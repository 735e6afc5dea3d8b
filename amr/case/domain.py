"""What curved coordinates, a solid and blocks that reach past the sides ask of the equations."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import solvers
from amr.case.scope import Scope
from amr.case.values import as_list
from amr.storage.tree import CURVATURES, GEOGRAPHIC
from amr.support.faults import Location, shown
from solvers.euler import SWIRL, add_swirl
from solvers.subclassing import built_in, offers, replaces
from solvers.system import CONTEXT, Domain, System


def domain_of(scope: Scope) -> Domain:
    """As far as the mesh is sound."""
    mesh = {key: scope.accepted.get(f"mesh.{key}") for key in ("coordinates", "solid", "cells", "block")}
    padded = bool(mesh["block"]) and any(count % mesh["block"] for count in mesh["cells"] or ())
    curvature, geographic = CURVATURES[mesh["coordinates"] or "cartesian"], mesh["coordinates"] == GEOGRAPHIC
    return Domain(curvature, solid=mesh["solid"] is not None, padded=padded, geographic=geographic)


def place_in(equations: solvers.Equations, domain: Domain, swirls: bool) -> None:
    if swirls:
        domain = replace(domain, swirl=add_swirl(equations))  # type: ignore[arg-type]
    vars(equations)[CONTEXT] = replace(vars(equations)[CONTEXT], domain=domain)


def names_swirl(scope: Scope) -> bool:
    """Whether a cylindrical case gives the velocity about the axis anywhere."""
    sides = scope.document.get("boundary")
    parts = [part for side in (sides.values() if isinstance(sides, dict) else ()) for part in as_list(side)]
    given = any(isinstance(table, dict) and SWIRL[0] in table for table in (scope.document.get("initial"), *parts))
    return given and scope.accepted.get("mesh.coordinates") == "cylindrical"


def swirl(value: Any, scope: Scope) -> bool:
    if not isinstance(value, bool):
        raise ValueError(f"must be true or false, not {shown(value)}.")
    if value and scope["mesh.coordinates"] != "cylindrical":
        raise ValueError('needs mesh.coordinates = "cylindrical".')
    return value


def domain_faults(physics: solvers.Equations, max_level: int) -> Iterator[tuple[Location, ValueError]]:
    system, name = System(physics), type(physics).__name__
    domain, mirror = system.domain, "does not say how its fields mirror. The class needs a `reflect` method."
    faults: dict[str, list[str]] = {"coordinates": [], "solid": []}
    if domain.geographic and not isinstance(physics, solvers.ShallowWater):
        faults["coordinates"].append('is geographic, which needs kind = "shallow_water", or a class that extends it.')
    if domain.curvature:
        if system.has_terrain and (domain.curvature, physics.dimensions) != (1, 1):
            faults["coordinates"].append("does not work with water, but for cylindrical in 1D.")
        elif not physics.has_walls:
            faults["coordinates"].append(f"is curved, but {name} {mirror}")
        elif built_in(physics) is solvers.Equations and len(physics.fields) > 1 and not offers(physics, "hoop_stress"):
            faults["coordinates"].append(f"is curved, but {name} has no method `hoop_stress`: see docs/coordinates.md.")
    if domain.solid:
        if not physics.has_walls:
            faults["solid"].append(f"has walls, but {name} {mirror}")
        if replaces(system.boundaries, "wall_flux"):
            faults["solid"].append(f"does not work with {name}, whose own `wall_flux` knows only the domain's sides.")
        if "solid" in (*physics.fields, *physics.shown_fields, *physics.record_fields):
            faults["solid"].append("needs the name solid for its own field. Rename the other.")
    own = [hook for hook in ("restrict", "plan_children", "prolong") if replaces(system.transfer, hook)]
    if own and max_level and (domain.is_curved or domain.solid):
        cause = f"does not work with levels in {name}, whose own `{own[0]}` takes all cells to be alike."
        faults["solid" if domain.solid else "coordinates"].append(cause)
    yield from ((("mesh", key), ValueError(causes[0])) for key, causes in faults.items() if causes)
