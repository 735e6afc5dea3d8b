"""Moving points and boxes from one projection to another, through rasterio. Only the horizontal is converted."""

import math
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import lru_cache
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from amr.expressions.operations import Array
from amr.inputs.projection import defining_numbers, is_geographic, name_of
from amr.support.faults import shown
from amr.support.optional import import_extra

Box: TypeAlias = tuple[tuple[float, ...], tuple[float, ...]]  # the lower and the upper corner

WGS84 = (
    'GEOGCS["WGS 84",DATUM["WGS_1984",SPHEROID["WGS 84",6378137,298.257223563,AUTHORITY["EPSG","7030"]],'
    'AUTHORITY["EPSG","6326"]],PRIMEM["Greenwich",0,AUTHORITY["EPSG","8901"]],'
    'UNIT["degree",0.0174532925199433,AUTHORITY["EPSG","9122"]],AXIS["Latitude",NORTH],AXIS["Longitude",EAST],'
    'AUTHORITY["EPSG","4326"]]'
)
SPELLINGS = re.compile(r"(?is)(epsg|esri|ogc):\w+(\+\d+)?|\+proj=.*|[a-z_]+\s*\[.*\]")  # GDAL would also follow a link
POINTS_ALONG_SIDE = 101


@lru_cache(maxsize=64)
def wkt_of(text: str) -> str:
    """From an EPSG code, a PROJ string or WKT."""
    rasterio = import_extra("rasterio", "geo", "names a projection, which")
    with suppress(rasterio.errors.RasterioError, ValueError), rasterio.Env():
        crs = rasterio.CRS.from_user_input(text) if SPELLINGS.fullmatch(text) else None
        if crs and (crs.is_projected or crs.is_geographic):
            return crs.to_wkt()
    raise ValueError(
        f'names {shown(text)}, which is no known map projection. Give a code such as "EPSG:32756", '
        "a PROJ string or WKT."
    )


@contextmanager
def converting(source: str, target: str) -> Iterator[Any]:
    pair = f"is in the projection {shown(name_of(source))} and the case in {shown(name_of(target))}"
    warp = import_extra("rasterio.warp", "geo", f"{pair}, and converting it")
    try:
        with import_extra("rasterio", "geo", pair).Env():
            yield warp
    except Exception:  # GDAL's errors have no public class
        raise ValueError(
            f"cannot be converted between {shown(name_of(source))} and {shown(name_of(target))} there. "
            "Check its crs and mesh.crs, and that mesh.lower and mesh.upper are in the case's coordinates."
        ) from None


def moved(source: str, target: str, x: ArrayLike, y: ArrayLike, back: bool = False) -> Array:
    """Points from a file's projection to the case's, or back. Longitudes are within half a turn of the first."""
    xs, ys = np.broadcast_arrays(np.asarray(x, float), np.asarray(y, float))
    start, end = (target, source) if back else (source, target)
    with converting(source, target) as warp:
        points = np.array(
            warp.transform(start, end, near(xs, 0).ravel() if is_geographic(start) else xs.ravel(), ys.ravel())
        )
        if not np.isfinite(points).all():
            raise ValueError
    if is_geographic(end):
        points[0] = near(points[0], points[0, 0])
    return points.reshape(2, *xs.shape)


def near(longitudes: Any, middle: Any) -> Any:
    """The same meridians, within half a turn of another."""
    return longitudes + 360 * np.round((middle - longitudes) / 360)


def rim(box: Box) -> Array:
    """Points along the south, east, north and west side, in order round the box: (2, 4, n)."""
    (west, south), (east, north) = box
    corners = np.array([[west, east, east, west, west], [south, south, north, north, south]])
    return np.linspace(corners[:, :-1], corners[:, 1:], POINTS_ALONG_SIDE, axis=-1)


@lru_cache(maxsize=64)
def moved_box(source: str, target: str, box: Box, back: bool = False) -> Box:
    """The least box that holds another once that is moved."""
    x, y = rim(box).reshape(2, -1)
    x, y = moved(source, target, x, y, back)
    if is_geographic(source if back else target):
        x = np.unwrap(x, period=360)
        if abs(x[-1] - x[0]) > 180:
            raise ValueError("would be converted to or from degrees around a pole. Crop it, or reproject it first.")
    return (float(x.min()), float(y.min())), (float(x.max()), float(y.max()))


def inner_box(source: str, target: str, box: Box) -> Box | None:
    """A box that lies within another once that is moved, unless it is turned too far to leave one."""
    x, y = moved(source, target, *rim(box))
    spans = []
    for along in (x, y):
        order = np.argsort(along.mean(axis=1))
        low, high = along[order[0]].max(), along[order[-1]].min()
        spans.append(
            (float(low + (high - low) * 1e-5), float(high - (high - low) * 1e-5))
        )  # sides bulge between points
    lower, upper = zip(*spans, strict=True)
    if not np.less(lower, upper).all():
        return None
    x, y = rim((lower, upper))
    x, y = moved(source, target, x, y, back=True)
    x = near(x, (box[0][0] + box[1][0]) / 2) if is_geographic(source) else x
    inside = all(low <= along.min() and along.max() <= high for along, low, high in zip((x, y), *box, strict=True))
    return (lower, upper) if inside else None


@lru_cache(maxsize=64)
def agree(source: str, target: str, box: Box, tolerance: float) -> bool:
    """Whether the middle of a box lies at one place in both projections. One projection has many spellings."""
    if source == target or not all(re.search("GEO[GD]CR?S", wkt) for wkt in (source, target)):  # a site's own axes
        return True
    if is_geographic(source) != is_geographic(target):
        return False
    x, y = np.linspace(box[0], box[1], 5)[1:-1].T
    try:
        there = moved(source, target, x, y)
    except ValueError:  # no rasterio, or no way between the two
        return defining_numbers(source) == defining_numbers(target)
    return bool(
        np.hypot((near(there[0], x) if is_geographic(source) else there[0]) - x, there[1] - y).max() <= tolerance
    )


def common(first: Box, second: Box, on_globe: bool) -> Box | None:
    """The part of the first box that the second shares, or on the globe the least box that holds all such parts."""
    shifts = range(-1080, 1081, 360) if on_globe else (0,)
    spans = [(max(first[0][0], second[0][0] + shift), min(first[1][0], second[1][0] + shift)) for shift in shifts]
    spans = [(west, east) for west, east in spans if west < east]
    south, north = max(first[0][1], second[0][1]), min(first[1][1], second[1][1])
    return ((spans[0][0], south), (spans[-1][1], north)) if spans and south < north else None


@lru_cache(maxsize=64)
def moved_spacing(source: str, target: str, spacing: Sequence[float], box: Box) -> tuple[float, float]:
    """The steps in the case's coordinates that cross one sample, in the middle of a box. On a plane they are equal."""
    (x, y), nudge = np.mean(box, axis=0), min(np.subtract(box[1], box[0])) / 1000
    points = moved(source, target, [x, x + nudge, x], [y, y, y + nudge], back=True)
    dx, dy = (nudge / math.hypot(*((points[:, axis] - points[:, 0]) / spacing)) for axis in (1, 2))
    return (dx, dy) if is_geographic(target) else (min(dx, dy),) * 2
