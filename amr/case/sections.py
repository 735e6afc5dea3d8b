"""Gauges and sections: the points and lines at which a run is measured."""

import re
from typing import Any

from amr.case.scope import Scope
from amr.case.values import as_list, choice, has_control_characters, own_longitude, point, table
from amr.expressions.operations import AXES
from amr.support.faults import read_each
from amr.support.limits import MAX_GAUGES, MAX_SECTION_POINTS, MAX_SECTIONS

Point = tuple[float, ...]
ENDS = ("lower", "upper")


def check_column_name(name: str, alone: bool) -> None:
    """A name that stands alone in its column must not look like a number either."""
    pattern, first = (r'[^\W\d][^,;"=]{0,63}(?<!\s)', "letter") if alone else (r'\w[^,;"=]{0,63}', "letter or digit")
    if not re.fullmatch(pattern, name) or has_control_characters(name):
        raise ValueError(
            "needs a name that a spreadsheet reads as plain text: at most 64 characters, "
            f"a {first} first, and no comma, semicolon, double quote or equals sign."
        )


def named_entries(value: Any, most: int) -> dict[str, Any]:
    if len(table(value)) > most:
        raise ValueError(f"has {len(value)} entries, and the limit is {most}.")
    return value


def point_inside(value: Any, scope: Scope) -> Point:
    x, *others = point(value, scope)
    place = (own_longitude(x, scope), *others)
    for axis, at, low, high in zip(scope.axes, place, scope["mesh.lower"], scope["mesh.upper"], strict=True):
        if not low <= at <= high:
            raise ValueError(f"is outside the domain: {axis} = {at} is not between {low} and {high}.")
    return place


def gauge_points(value: Any, scope: Scope) -> dict[str, Point]:
    def gauge(name: str, entry: Any) -> Point:
        check_column_name(name, alone=False)
        return point_inside(entry, scope)

    return read_each(named_entries(value, MAX_GAUGES), gauge)


def corners_of_side(side: str, lower: Point, upper: Point) -> tuple[Point, ...]:
    """The section that lies along a whole side, and counts the flow along the axis."""
    axis = AXES.index(side[0])
    place = (upper if side.endswith("upper") else lower)[axis]
    corners = [tuple(place if n == axis else at for n, at in enumerate(corner)) for corner in (lower, upper)]
    return tuple(corners[:1] if len(lower) == 1 else corners[:: -1 if (len(lower), axis) == (2, 1) else 1])


def side_points(side: str, scope: Scope) -> tuple[Point, ...]:
    return corners_of_side(side, scope["mesh.lower"], scope["mesh.upper"])


def section_points(value: Any, scope: Scope) -> tuple[Point, ...]:
    """A point in 1D, a line through some in 2D, and in 3D two corners of a rectangle."""
    if isinstance(value, str):
        return side_points(choice(value, scope, [f"{axis}_{end}" for axis in scope.axes for end in ENDS]), scope)
    entries, axes = as_list(value), scope.dimensions
    shapes = "one point, as in [0.5]", "two or more points, as in [[0, 0], [0, 1]]", "two opposite corners"
    if len(entries) > MAX_SECTION_POINTS:
        raise ValueError(f"has {len(entries)} points, and the limit is {MAX_SECTION_POINTS}.")
    nested = axes == 1 or all(isinstance(entry, list) for entry in entries)
    if not nested or not (len(entries) == 1, len(entries) >= 2, len(entries) == 2)[axes - 1]:
        raise ValueError(f"must be {shapes[axes - 1]}, since the mesh is {axes}D.")
    points = tuple(read_each(dict(enumerate(entries)), lambda _, entry: point_inside(entry, scope)).values())
    if axes == 2 and len(set(points)) == 1:
        raise ValueError("has no length: its points are all the same.")
    if axes == 3 and sum(a == b for a, b in zip(*points, strict=True)) != 1:
        raise ValueError("must be a rectangle across an axis, so its corners must agree in exactly one coordinate.")
    return points


def section_lines(value: Any, scope: Scope) -> dict[str, tuple[Point, ...]]:
    def section(name: str, entry: Any) -> tuple[Point, ...]:
        check_column_name(name, alone=True)
        if name == "time":
            raise ValueError("has the name of the first column of sections.csv. Rename it.")
        return section_points(entry, scope)

    return read_each(named_entries(value, MAX_SECTIONS), section)
