"""Bringing a raster into a case's coordinates."""

import math
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from amr.inputs import projection
from amr.inputs.covers import RasterCover
from amr.inputs.gaps import rimmed
from amr.inputs.raster import Raster, check_size, extent
from amr.inputs.transforms import Box, agree, common, moved, moved_box, moved_spacing, near
from amr.inputs.windows import Sheet, cut
from amr.support.faults import shown
from amr.support.limits import MAX_SAMPLES

CONTROL_POINTS = 257  # along an axis, that are converted exactly. Over 1000 km those between are out by under a metre
JUMP = 100  # times the usual step between two of those
POINTS_AT_ONCE = 2**20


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
    if (
        not converts
        and not view.on_globe
        and projection.is_geographic(whole.crs or "")
        and not within_globe(view.box, 10)
    ):
        raise ValueError(
            f'is in degrees, but the domain is {extent(*view.box)}. Say what that is in, as in mesh.crs = "EPSG:32756".'
        )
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
