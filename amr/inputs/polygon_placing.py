"""Bringing polygons into a case's coordinates: its projection, and on the globe its longitudes."""

import math
from dataclasses import replace

import numpy as np

from amr.expressions.operations import Array
from amr.inputs import projection
from amr.inputs.buckets import runs
from amr.inputs.placing import View, check_degrees, within_globe
from amr.inputs.polygons import Polygons
from amr.inputs.transforms import WGS84, Box, agree, common, moved, moved_box

LONGEST_EDGE, MOST_PIECES = 1000.0, 64  # an edge bends in another projection, so one of more metres is cut


def box_of(polygons: Polygons) -> Box:
    return tuple(polygons.points.min(axis=0)), tuple(polygons.points.max(axis=0))


def placed_polygons(polygons: Polygons, view: View) -> Polygons:
    if polygons.is_geojson and not polygons.crs and view.crs and not view.on_globe and are_degrees(polygons, view):
        polygons = replace(polygons, crs=WGS84)
    tolerance = min(view.cell) / 100
    if polygons.crs and view.crs and not agree(polygons.crs, view.crs, box_of(polygons), tolerance):
        polygons = converted(polygons, view.crs)
    if view.on_globe:
        check_degrees(box_of(polygons))
        return on_meridians(unwrapped(polygons), view.box[0][0], view.box[1][0])
    return polygons


def are_degrees(polygons: Polygons, view: View) -> bool:
    """GeoJSON should be in degrees, but is often saved in a case's own metres without a word."""
    assert view.crs
    if "PROJ" not in view.crs or not within_globe(box := box_of(polygons)):
        return False
    return not common(view.box, box, False) or bool(common(moved_box(WGS84, view.crs, view.box, True), box, True))


def following(polygons: Polygons) -> Array:
    """The next point round its ring, for each."""
    ring, at = runs(polygons.sizes)
    return polygons.points[polygons.starts[ring] + (at + 1) % polygons.sizes[ring]]


def converted(polygons: Polygons, crs: str) -> Polygons:
    assert polygons.crs
    if in_degrees := projection.is_geographic(polygons.crs):
        check_degrees(box_of(polygons))
        polygons = unwrapped(polygons)
    steps = following(polygons) - polygons.points
    metres = np.hypot(*steps.T) * (math.radians(projection.EARTH_RADIUS) if in_degrees else 1)
    pieces = np.ceil(metres / LONGEST_EDGE).clip(1, MOST_PIECES).astype(np.intp)
    edge, at = runs(pieces)
    points = polygons.points[edge] + steps[edge] * (at / pieces[edge])[:, None]
    sizes = np.add.reduceat(pieces, polygons.starts)
    return replace(polygons, points=moved(polygons.crs or "", crs, *points.T).T.copy(), sizes=sizes, crs=crs)


def unwrapped(polygons: Polygons) -> Polygons:
    """Each edge takes the short way round the globe, unless it spans all of it or its ring would then not close."""
    ring, steps = runs(polygons.sizes)[0], following(polygons)[:, 0] - polygons.points[:, 0]
    turns = np.where(np.abs(steps) < 360, -np.round(steps / 360), 0)
    turns *= (np.add.reduceat(turns, polygons.starts) == 0)[ring]
    return replace(polygons, points=polygons.points + np.outer(np.cumsum(turns) - turns, (360, 0)))


def on_meridians(polygons: Polygons, west: float, east: float) -> Polygons:
    """Each ring in the domain's own longitudes, and twice if it reaches into both its ends."""
    low, high = (corner[:, 0] for corner in polygons.boxes())
    first, last = np.floor((west - high) / 360) + 1, np.ceil((east - low) / 360) - 1
    first = np.where(first <= last, first, np.round((west + east - low - high) / 720))
    rings, copy = runs(np.maximum(last - first + 1, 1).astype(np.intp))
    owner, at = runs(polygons.sizes[rings])
    points = polygons.points[polygons.starts[rings][owner] + at] + np.outer((first[rings] + copy)[owner], (360, 0))
    kept = {name: getattr(polygons, name)[rings] for name in ("sizes", "features", "holes")}
    return replace(polygons, points=points, **kept)
