"""Shallow water's inlets, culverts and rating curves."""

from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import Any, TypeAlias

from amr.case.keyed import Reader, keyed, several
from amr.case.options import truth_value
from amr.case.polygons import POLYGON_KEYS, polygon_source
from amr.case.scope import Scope
from amr.case.sections import Point, check_column_name, point_inside
from amr.case.sources import SERIES_KEYS, FileSource
from amr.case.values import as_list, bounded, expression, integer, real, table
from amr.expressions.expression import Expression
from amr.inputs import Series
from amr.inputs.polygons import Polygons
from amr.support.faults import Faults, MissingKey, shown
from amr.support.limits import MAX_CULVERTS, MAX_INLETS, MAX_RATING_ROWS

Rating: TypeAlias = Series | tuple[tuple[float, ...], ...]  # of the discharge against the level

CULVERT_DEFAULTS = {"barrels": 1, "manning": 0.013, "entrance_loss": 0.5, "exit_loss": 1.0, "flap": False}

positive, size = partial(real, above=0), partial(real, least=0)


@dataclass(frozen=True)
class Inlet:
    """It spreads its discharge evenly over its place. A negative one is a pump."""

    place: Expression | Polygons | Point
    discharge: Expression | Series

    def written(self) -> dict[str, Any]:
        key = "at" if isinstance(self.place, tuple) else "where"
        return {key: self.place, "discharge": self.discharge}


@dataclass(frozen=True)
class Culvert:
    keys: dict[str, Any]  # those that are given

    def __getitem__(self, key: str) -> Any:
        """None for one that follows from the mesh or the terrain."""
        return self.keys.get(key, CULVERT_DEFAULTS.get(key))

    def written(self) -> dict[str, Any]:
        return self.keys


def area(value: Any, scope: Scope) -> Expression | Polygons:
    if isinstance(value, dict) and "polygons" in value:
        if scope.dimensions == 1:
            raise ValueError("needs a mesh of two dimensions. In 1D, give a condition on x.")
        return polygon_source(value, scope)
    if "t" in (where := expression(value, scope, (*scope.axes, "t"))).variables:
        raise ValueError("uses t, but an inlet does not move. Vary its discharge.")
    return where


def discharge(value: Any, scope: Scope) -> Expression | Series:
    if isinstance(value, dict):
        return replace(FileSource(value, scope, SERIES_KEYS).series(), outside=0.0)
    return bounded(value, scope, ("t",))


def inlet(value: Any, scope: Scope) -> Inlet:
    """`polygons`, with its options, may stand beside the discharge as it does in a layer."""
    entries = dict(table(value))
    if len(places := [key for key in ("where", "polygons", "at") if key in entries]) != 1:
        given = f"has both {places[0]} and {places[1]}. It needs" if places else "needs"
        raise ValueError(f'{given} one place: where = "a condition", polygons = "a file", or at = [x, y].')
    if "polygons" in entries:
        place = area({key: entries.pop(key) for key in POLYGON_KEYS if key in entries}, scope)
        return Inlet(place, **keyed(entries, scope, {"discharge": discharge}, ["discharge"]))
    given_keys = keyed(entries, scope, {"where": area, "at": point_inside, "discharge": discharge}, ["discharge"])
    return Inlet(given_keys[places[0]], given_keys["discharge"])


def inlets(value: Any, scope: Scope) -> tuple[Inlet, ...]:
    return several(value, scope, inlet, MAX_INLETS)


def column_name(value: Any, scope: Scope) -> str:
    if not isinstance(value, str):
        raise ValueError(f"must be text in quotes, not {shown(value)}.")
    check_column_name(value, alone=True)
    return value


def invert_levels(value: Any, scope: Scope) -> tuple[float, ...]:
    if len(levels := as_list(value)) not in (1, 2):
        raise ValueError(f"must be a level, or a list of those at the two ends, not {shown(value)}.")
    return real(levels[0], scope), real(levels[-1], scope)


CULVERT_KEYS: dict[str, Reader] = {
    "name": column_name,
    "from": point_inside,
    "to": point_inside,
    **dict.fromkeys(("diameter", "width", "height", "length", "radius", "exit_loss"), positive),
    **dict.fromkeys(("manning", "entrance_loss"), size),
    "barrels": partial(integer, least=1),
    "invert": invert_levels,
    "flap": truth_value,
}


def culvert(value: Any, scope: Scope) -> Culvert:
    keys = keyed(value, scope, CULVERT_KEYS, ("from", "to"))
    box = {"width", "height"}
    if "diameter" in keys and keys.keys() & box:
        raise ValueError("has a diameter, as a pipe does, and a width or height, as a box does. Give one or the other.")
    if "diameter" not in keys and not box <= keys.keys():
        missing = min(box - keys.keys()) if keys.keys() & box else "diameter"
        raise Faults({missing: MissingKey("A pipe needs its diameter, and a box its width and height.")})
    return Culvert(keys)


def culvert_names(culverts: tuple[Culvert, ...]) -> list[str]:
    """Of their columns in sections.csv."""
    return [each["name"] or f"culvert_{number}" for number, each in enumerate(culverts)]


def culverts(value: Any, scope: Scope) -> tuple[Culvert, ...]:
    if scope.dimensions == 1:
        raise ValueError("needs a mesh of two dimensions.")
    found, output = several(value, scope, culvert, MAX_CULVERTS), scope.document.get("output")
    sections = output.get("sections") if isinstance(output, dict) else None
    names = ["time", *(sections if isinstance(sections, dict) else ()), *culvert_names(found)]
    if taken := [name for number, name in enumerate(names) if name in names[:number]]:
        raise ValueError(f"has the name {taken[0]}, which another column of sections.csv has too. Rename one.")
    return found


def rating_curve(value: Any, scope: Scope) -> Rating:
    if isinstance(value, dict):
        curve = FileSource(value, scope, SERIES_KEYS).series(least=0)
        rows = tuple(zip(curve.times.tolist(), curve.values.tolist(), strict=True))
    elif isinstance(value, list) and len(value) > 1 and all(isinstance(row, list) and len(row) == 2 for row in value):
        rows = several(
            value, scope, lambda row, _: (real(row[0], scope), real(row[1], scope, least=0)), MAX_RATING_ROWS
        )
    else:
        raise ValueError(
            "must be two or more rows of level and discharge, as in [[10, 0], [11, 25]], or a file of them."
        )
    if len(rows) > MAX_RATING_ROWS:
        raise ValueError(f"has {len(rows)} rows, and the limit is {MAX_RATING_ROWS}.")
    for (level, flow), (higher, more) in pairwise(rows):
        if higher <= level or more < flow:
            raise ValueError(f"goes from {flow:g} at the level {level:g} to {more:g} at {higher:g}. Both must rise.")
    return curve if isinstance(value, dict) else rows
