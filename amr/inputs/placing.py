"""Bringing rasters and polygons into a case's coordinates."""

import math
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from amr.expressions.operations import Array
from amr.inputs import projection
from amr.inputs.buckets import runs
from amr.inputs.covers import RasterCover
from amr.inputs.gaps import rimmed
from amr.inputs.polygons import Polygons
from amr.inputs.raster import Raster, check_size, extent
from amr.inputs.transforms import WGS84, Box, agree, common, moved, moved_box, moved_spacing, near
from amr.inputs.windows import Sheet, cut
from amr.support.faults import shown
from amr.support.limits import MAX_SAMPLES

CONTROL_POINTS = 257  # along an axis, that are converted exactly. Over 1000 km those between are out by under a metre
JUMP = 100  # times the usual step between two of those
POINTS_AT_ONCE = 2**20
LONGEST_EDGE, MOST_PIECES = 1000.0, 64  # an edge bends in another projection, so one of more metres is cut


@dataclass(frozen=True)
class View:
    """The domain of a case, on its map."""

    box: Box
    cell: tuple[float, ...]  # the size of the finest cells
    crs: str | None
    on_globe: bool


def needs_converting(raster: Raster, crs: str | None) -> bool:
    return bool(
        raster.crs and crs and not agree(raster.crs, crs, (raster.lower, raster.upper), min(raster.spacing) / 2)
    )


def check_degrees(box: Box, margin: float = 0) -> None:
    if not within_globe(box, margin):
        raise ValueError(
            f"covers {extent(*box)}, which are not degrees of longitude and latitude. "
            'Say what it is in, as in crs = "EPSG:32756".'
        )


def within_globe(box: Box, margin: float = 0) -> bool:
    (west, south), (east, north) = box
    return west >= -360 - margin and east <= 720 + margin and max(-south, north) <= 90 + margin


def placed(sheet: Sheet, view: View) -> Raster:
    """What the domain needs of a map, with NaN for no-data. It may cover only a part of the domain, or none."""
    whole = sheet.raster
    converts = needs_converting(whole, view.crs)
    if projection.is_geographic(whole.crs or "") if converts else view.on_globe:
        check_degrees((whole.lower, whole.upper), min(max(whole.spacing), 10))
    covered = extent(whole.lower, whole.upper) + f" in {shown(projection.name_of(whole.crs or ''))}" * converts
    if converts:
        raster = warped(sheet, view)
    else:
        raster = cut(sheet, *view.box, view.on_globe, min(np.divide(view.cell, whole.spacing)))
    return replace(raster, labels=replace(raster.labels, covered=covered))


def shared_box(raster: Raster, view: View) -> Box | None:
    """A map in degrees may span the globe, where no projection holds, so a box is never moved from one unclipped."""
    assert raster.crs and view.crs
    whole = raster.lower, raster.upper
    own: Box | None = whole
    if not view.on_globe:
        own = common(moved_box(raster.crs, view.crs, view.box, True), whole, projection.is_geographic(raster.crs))
    elif projection.is_geographic(raster.crs):  # on another datum
        own = common(view.box, whole, True)
    return own and common(view.box, moved_box(raster.crs, view.crs, own), view.on_globe)


def warped(sheet: Sheet, view: View) -> Raster:
    """Sampled bilinearly, on a lattice in the case's coordinates that is as fine as its own."""
    source, target = sheet.raster.crs, view.crs
    assert source and target
    shared = shared_box(sheet.raster, view)
    if shared is None:
        nothing = cut(sheet, sheet.raster.lower, sheet.raster.lower, False, 1)
        size = tuple(np.subtract(view.box[1], view.box[0]))
        beside = tuple(np.subtract(view.box[0], size))
        return replace(nothing, values=np.full((1, 1), np.nan), origin=beside, spacing=size, crs=target)
    steps = np.array(moved_spacing(source, target, sheet.raster.spacing, shared))
    needed = moved_box(source, target, shared, True)
    part = cut(sheet, *needed, projection.is_geographic(source), min(view.cell / steps))
    sizes, steps = np.subtract(shared[1], shared[0]), steps * min(np.divide(part.spacing, sheet.raster.spacing))
    if (sizes / steps + 1).prod() > MAX_SAMPLES:
        steps = np.maximum(steps, view.cell)
    counts = tuple(max(2, math.ceil(count)) for count in sizes / steps)
    check_size(counts)
    spacing = sizes / counts
    first, last = tuple(shared[0] + spacing / 2), tuple(shared[1] - spacing / 2)
    control = control_points(source, target, (first, last), counts, (needed[0][0] + needed[1][0]) / 2)
    if (gaps := ~np.isfinite(part.values)).any():
        part = replace(part, values=rimmed(part.values), gaps=gaps)
    values, cover = np.empty(counts), RasterCover(part)
    xs, ys = (np.linspace(*ends) for ends in zip(first, last, counts, strict=True))
    for at in range(0, counts[0], stride := POINTS_AT_ONCE // counts[1] + 1):
        x, y = (along.evaluate(x=xs[at : at + stride, None], y=ys) for along in control)
        values[at : at + stride] = np.where(cover.shows([x, y]), part.evaluate(x=x, y=y), np.nan)
    # Extrapolation over the last half cell must not take rain or friction below 0.
    np.clip(values, 0 if part.values.min() >= 0 else -np.inf, None, out=values)
    vertical, labels = projection.parts(source)[1], part.labels
    unit = labels.value_unit or projection.unit_in(vertical)[0]
    labels = replace(labels, axis_unit="", value_unit=unit, downward=labels.downward or projection.points_down(source))
    origin, steps = tuple(map(float, first)), spacing.tolist()
    return replace(part, values=values, origin=origin, spacing=tuple(steps), crs=target, labels=labels, gaps=None)


@lru_cache(maxsize=2)
def control_points(source: str, target: str, box: Box, counts: tuple[int, ...], middle: float) -> list[Raster]:
    """The file's x and y over a box of the case's. `middle` is near those x, to settle the turn of longitudes."""
    xs, ys = (np.linspace(low, high, min(n, CONTROL_POINTS)) for low, high, n in zip(*box, counts, strict=True))
    x, y = moved(source, target, xs[:, None], ys, back=True)
    if projection.is_geographic(source):
        x = np.unwrap(np.unwrap(x, period=360, axis=0), period=360, axis=1)
        x += near(x.mean(), middle) - x.mean()
    if (
        max(
            steps.max() / np.median(steps)
            for steps in (np.hypot(np.diff(x, axis=a), np.diff(y, axis=a)) for a in (0, 1))
        )
        > JUMP
    ):
        raise ValueError("is needed across the edge of its own projection. Crop it, or reproject it first.")
    return [Raster(np.ascontiguousarray(along), box[0], (xs[1] - xs[0], ys[1] - ys[0])) for along in (x, y)]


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
    if projection.is_geographic(view.crs) or not within_globe(box := box_of(polygons)):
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
