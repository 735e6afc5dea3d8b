"""Checks of expressions that only the device evaluates, at some points of the domain and times of the run."""

from collections.abc import Iterator

import numpy as np

from amr.case.boundary import Side
from amr.case.domain import domain_faults
from amr.case.magnetic import magnetic_faults
from amr.case.mesh import MeshTable
from amr.case.messages import Fault
from amr.case.self_gravity import self_gravity_faults
from amr.case.survey import midpoints
from amr.case.tables import CaseTables, leaves
from amr.case.term_checks import probe_terms
from amr.case.water import coefficients_in
from amr.expressions.expression import Expression
from amr.expressions.operations import AXES
from amr.inputs import Layers
from amr.support.faults import Location

POINTS = 4096  # that one expression is tried at
POINTS_ALONG_SIDE = 2**16


def probe(location: Location, value: Expression, case: CaseTables, signed: bool) -> Iterator[Fault]:
    """A value that is not finite, or is negative where it must not be. Round-off below 0 is let through."""
    spans = {axis: (low, high) for axis, low, high in zip(AXES, case.mesh.lower, case.mesh.upper, strict=False)}
    spans["t"] = (0, case.time.end)
    names = [name for name in spans if name in value.variables]
    count = 2 * round(POINTS ** (1 / max(len(names), 1)) / 2)  # even, so that no point is the domain's centre
    points = dict(zip(names, np.ix_(*(midpoints(spans[name], count) for name in names)), strict=True))
    values = value.evaluate(**points)
    finite = np.isfinite(values)
    wrong = ~finite if signed or not finite.all() else values < -1e-12 * np.abs(values).max()
    if wrong.any():
        index = np.unravel_index(wrong.argmax(), wrong.shape)
        place = ", ".join(f"{name} = {points[name].flat[at]:.9g}" for name, at in zip(names, index, strict=True))
        rule = "0 or more, as max(0, ...) makes it" if finite.all() else "finite"
        yield location, ValueError(f"is {values[index]:.6g} at {place}. It must be {rule}.")


def unreached(name: str, side: Side, mesh: MeshTable) -> Iterator[int]:
    """The discharges of a side that apply nowhere on it or just beyond it, and so would let no water in."""
    axis = AXES.index(name[0])
    points = {
        AXES[other]: midpoints((mesh.lower[other], mesh.upper[other]), POINTS_ALONG_SIDE)
        for other in range(mesh.dimensions)
    }
    edge = (mesh.lower if name.endswith("lower") else mesh.upper)[axis]
    points[name[0]] = edge + np.array([[-0.5], [0], [0.5]]) * (mesh.upper[axis] - mesh.lower[axis]) / mesh.cells[axis]
    free = np.array(True)
    for number, part in enumerate(side):
        if part.where is None or "t" not in part.where.variables:
            applies = free & (part.where.evaluate(**points) != 0 if part.where else True)
            if part.kind == "discharge" and not applies.any():
                yield number
            free = free & ~applies


def probe_case(case: CaseTables) -> Iterator[Fault]:
    water = case.physics().terrain_field is not None
    for location, value in leaves(case.equations.entries, ("equations",), whole=(Layers,)):  # checked as they are read
        if isinstance(value, Expression) and value.variables and location[1] not in case.equations.terms:
            yield from probe(location, value, case, signed=not (water and location[1] in ("manning", "rain")))
    for location, source, signed in coefficients_in(case.equations.terms):
        if isinstance(source, Expression) and source.variables:
            yield from probe(("equations", *location), source, case, signed)
    yield from probe_terms(case)
    yield from magnetic_faults(case)
    yield from self_gravity_faults(case)
    yield from domain_faults(case.physics(), case.mesh.max_level)
    for name, side in case.boundary.by_name().items():
        key: Location = ("boundary", name)
        places = [(*key, number) if len(side) > 1 else key for number in range(len(side))]
        for place, part in zip(places, side, strict=True):
            if part.kind == "discharge" and isinstance(value := part.fields["discharge"], Expression):
                yield from probe((*place, "discharge"), value, case, signed=False)
        if any(part.kind == "discharge" for part in side):
            for number in unreached(name, side, case.mesh):
                yield places[number], ValueError("is a discharge that applies nowhere on its side. Check `where`.")
