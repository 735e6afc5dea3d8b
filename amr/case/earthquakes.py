"""The keys `faults` and `uplift` of shallow water, which move the bed and the sea at t = 0."""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from amr.case.coefficients import coefficient
from amr.case.keyed import Reader, keyed, several
from amr.case.layers import layered
from amr.case.scope import Scope
from amr.case.sources import file_path
from amr.case.values import own_longitude, real
from amr.expressions.expression import Expression
from amr.inputs import Layers
from amr.inputs.dtopo import read_dtopo
from amr.inputs.layers import Layer
from amr.inputs.okada import Fault
from amr.support.faults import Faults, read_each
from amr.support.limits import MAX_RUPTURES

MOST_STRAIN = 0.005  # slip over length or width. Earthquakes have about 1e-4
REACH = 20  # times a fault's size: beyond that it moves nothing to speak of

FAULT_KEYS: dict[str, Reader] = {
    "x": real,
    "y": real,
    "depth": partial(real, least=0),
    "length": partial(real, above=0),
    "width": partial(real, above=0),
    "strike": partial(real, least=-360, most=360),
    "dip": partial(real, above=0, most=90),
    "rake": partial(real, least=-360, most=360),
    "slip": real,
}


@dataclass(frozen=True)
class Displacement:
    given: Any
    source: Any = field(compare=False)
    duration: float = 0.0  # of the motion in a file

    def written(self) -> Any:
        return self.given


def needs_first_state(scope: Scope) -> None:
    if isinstance(initial := scope.document.get("initial"), dict) and "file" in initial:
        raise ValueError("does not work with initial.file, whose bed and sea have moved already. Remove one of them.")


def fault(value: Any, scope: Scope) -> Fault:
    found = Fault(**keyed(value, scope, FAULT_KEYS, FAULT_KEYS))
    found, unit = replace(found, x=own_longitude(found.x, scope)), 1.0
    if scope.is_geographic:
        unit = np.radians(scope["mesh.radius"])
        if abs(found.y) >= 90:
            raise Faults({"y": ValueError(f"is the latitude, and must be between -90 and 90, not {found.y:g}.")})
        if abs(found.slip) > MOST_STRAIN * min(found.length, found.width):
            size = f"{found.length:g} long and {found.width:g} wide"
            raise ValueError(f"is {size}, and slips by {found.slip:g}. Give all lengths in metres, as in 450e3.")
    place = np.array([found.x, found.y])
    distance = unit * np.linalg.norm(place - place.clip(scope["mesh.lower"], scope["mesh.upper"]))
    if distance > min(REACH * (max(found.length, found.width) + found.depth), 20 * unit if unit != 1 else np.inf):
        raise ValueError(
            f"lies at x = {found.x:.12g}, y = {found.y:.12g}, far outside the domain, where it moves nothing."
        )
    return found


def faults(value: Any, scope: Scope) -> tuple[Fault, ...]:
    if scope.dimensions == 1:
        raise ValueError("needs a mesh of two dimensions. In 1D, give equations.uplift.")
    needs_first_state(scope)
    return several(value, scope, fault, MAX_RUPTURES)


def uplift(value: Any, scope: Scope) -> Displacement:
    """A raster need not cover the domain."""
    needs_first_state(scope)
    if not (isinstance(value, dict) and "file" in value):
        source = coefficient(value, scope)
        if "t" in source.variables:
            raise ValueError("uses t, but the bed moves once, at t = 0.")
        return Displacement(source, source)
    if value.keys() <= {"file", "scale"} and scope.dimensions == 2:
        options: dict[str, Any] = read_each(
            value, lambda key, entry: (file_path if key == "file" else real)(entry, scope)
        )
        try:
            found = read_dtopo(path := options.pop("file"))
        except (ValueError, OSError) as cause:
            raise ValueError(f"cannot use {path}: it {cause}") from None
        if found:
            return moving_bed(replace(found[0], options=tuple(options.items())), found[1], scope)
    try:
        source = layered([0, value], scope)
    except Faults as listed:
        raise listed.faults[1] from None
    return Displacement(source.layers[1].value, source)


def moving_bed(raster: Any, duration: float, scope: Scope) -> Displacement:
    lower, upper, middle = scope["mesh.lower"], scope["mesh.upper"], (raster.lower[0] + raster.upper[0]) / 2
    origin = (raster.origin[0] + own_longitude(middle, scope) - middle, raster.origin[1])
    raster = replace(raster, values=raster.values * dict(raster.options).get("scale", 1), origin=origin)
    if (np.less_equal(raster.upper, lower) | np.greater_equal(raster.lower, upper)).any():
        raise ValueError(
            f"cannot use {raster.path}: it starts at x = {origin[0]:g}, y = {origin[1]:g}, and misses the domain."
        )
    return Displacement(raster, Layers((Layer(Expression.parse("0")), Layer(raster)), lower, upper), duration)
