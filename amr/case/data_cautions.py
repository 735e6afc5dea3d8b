"""Warnings about input files: their projections, their units, and which way is up."""

import re
from collections.abc import Iterator, Mapping

import numpy as np

from amr.case.tables import CaseTables
from amr.expressions.operations import AXES
from amr.inputs import Raster, RasterSeries, Series, projection
from amr.inputs.covers import RasterCover
from amr.inputs.nodata import named
from amr.inputs.polygons import Polygons
from amr.inputs.raster import extent
from amr.inputs.titles import words_of
from amr.storage.tree import GEOGRAPHIC
from amr.support.faults import shown

COARSEST_DEGREES = 0.25  # the spacing above which coordinates are not suspected
MOST_STRETCH = 0.01  # of lengths by Mercator's projection, that passes without a word
TALLEST = 12_000  # metres, up or down, that no ground on Earth reaches
SAY_PROJECTION = "If its projection is not the case's, give its crs and mesh.crs."
POINTS_ALONG_SIDE = 1024
LENGTHS = {
    r"km|kilomet(er|re)s?": "1000",
    r"cm|centimet(er|re)s?": "0.01",
    r"mm|millimet(er|re)s?": "0.001",
    r"(us.*|international.)?(ft|f(oo|ee)t)(.?us)?": "0.3048",
}
RATES = {
    r"mm.?(h|hr|hour)(\W*-1)?": '"1e-3 / 3600"',
    r"mm.?(d|day)(\W*-1)?": '"1e-3 / 86400"',
    r"(mm|kg.?m\W*-?2).?s(\W*-1)?": "0.001",
    r"hPa|mb|mbar|millibars?": "100",
    r"cfs|ft\^?3/s": "0.028317",
}
AMOUNTS = r"m|kg.?m\W*-?2"  # of rain, as weather models sum it
LONG_TIMES = r"ms|min(ute)?s?|h|hrs?|hours?|d|days?"


def data_cautions(case: CaseTables) -> Iterator[str]:
    files = {key: data for key, data in case.outside_data().items() if isinstance(data, Raster | RasterSeries | Series)}
    rasters = {key: data for key, data in files.items() if isinstance(data, Raster)}
    for key, data in files.items():
        yield from (f"{key} {doubt}" for doubt in data.labels.doubts)
        if data.labels.guessed and ("fill" in dict(data.options) or getattr(data, "gaps", None) is not None):
            marks, option = named(data.labels.guessed)
            yield f"{key} holds {marks}, which is taken for no-data. Add {option} if so, or nodata = [] if it is real."
    if case.mesh.coordinates != GEOGRAPHIC:
        yield from map_cautions(case, rasters)
    yield from layer_cautions(case, rasters)
    for key, polygons in case.outside_data().items():
        if isinstance(polygons, Polygons):
            yield from polygon_cautions(case, key, polygons)
    if not files or (physics := case.physics()).terrain_field is None:
        return
    in_si_units = isinstance(gravity := getattr(physics, "gravity", None), int | float) and 9.7 < gravity <= 10
    for key, data in files.items() if in_si_units else ():
        yield from unit_cautions(key, data)
    for key, bed in rasters.items():
        if is_bed(key) and not dict(bed.options).get("add"):
            yield from bed_cautions(case, key, bed, in_si_units)


def is_bed(key: str) -> bool:
    return key.partition("[")[0] == "initial.bed"


def layer_cautions(case: CaseTables, rasters: Mapping[str, Raster]) -> Iterator[str]:
    for key, raster in rasters.items():
        box = (np.array(corner[: raster.values.ndim])[:, None] for corner in (case.mesh.lower, case.mesh.upper))
        if key.endswith("]") and not RasterCover(raster).covers(*box)[1].any():
            covered = raster.labels.covered or extent(raster.lower, raster.upper)
            domain = extent(case.mesh.lower, case.mesh.upper)
            yield f"{key} has no data in the domain, which is {domain}. It covers {covered}. {SAY_PROJECTION}"
        elif "outside" in dict(raster.options) and not case.outside:
            yield f"{key} has outside, but the bed has data throughout the domain. Give its no-data mark as nodata."


def in_degrees(raster: Raster) -> bool:
    """Whether its projection says so or, without one, it lies on the globe and does not start from its own zero."""
    if raster.crs:
        return projection.is_geographic(raster.crs)
    if raster.values.ndim != 2 or max(raster.spacing) > COARSEST_DEGREES:
        return raster.values.ndim == 2 and raster.labels.axis_unit == "degrees" and on_globe(raster)
    (west, south), (east, north) = raster.lower, raster.upper
    local = (west <= 0 <= east and south <= 0 <= north) or min(abs(west), abs(south)) <= max(raster.spacing)
    return on_globe(raster) and (raster.labels.axis_unit == "degrees" or not local)


def on_globe(raster: Raster) -> bool:
    (west, south), (east, north), margin = raster.lower, raster.upper, max(1, *raster.spacing)
    return west > -180 - margin and east < 360 + margin and south > -90 - margin and north < 90 + margin


def map_cautions(case: CaseTables, rasters: Mapping[str, Raster]) -> Iterator[str]:
    """On a plane, coordinates are taken as lengths on the ground."""
    if key := next((key for key, raster in rasters.items() if in_degrees(raster)), None):
        yield (
            f"{key} has coordinates that look like degrees ({extent(rasters[key].lower, rasters[key].upper)}), "
            'and they are taken as lengths. Add mesh.coordinates = "geographic" to solve on the globe, or name a '
            "projection in metres as mesh.crs"
            + (', with crs = "EPSG:4326" beside the file.' if not rasters[key].crs else ".")
        )
    maps = [key for key, raster in rasters.items() if raster.crs and raster.values.ndim == 2]
    if not (crs := case.crs) or not (maps or case.mesh.crs) or case.mesh.dimensions == 1:
        return
    key = "The mesh" if case.mesh.crs else min(maps, key=lambda key: not is_bed(key))
    unit, metres = projection.unit_in(projection.parts(crs)[0])
    if metres != 1 and not projection.is_geographic(crs):
        unit = "feet" if 0.3 < metres < 0.31 else "kilometres (km)" if metres == 1000 else f"units of {shown(unit)}"
        yield f"{key}'s projection is in {unit}. Lengths are not converted, so give every other value in {unit} too."
    stretch = max(
        (projection.mercator_stretch(crs, y) for y in (case.mesh.lower[1], case.mesh.upper[1])), key=distortion
    )
    if projection.is_web_mercator(crs) or distortion(stretch) > MOST_STRETCH:
        yield (
            f"{key} is in {'Web ' * projection.is_web_mercator(crs)}Mercator, whose lengths are {stretch:.3g} times "
            "those on the ground there. Name a local system such as UTM as mesh.crs."
        )


def polygon_cautions(case: CaseTables, key: str, polygons: Polygons) -> Iterator[str]:
    (low, high), lower, upper = polygons.boxes(), case.mesh.lower[:2], case.mesh.upper[:2]
    if not np.all((low < upper) & (high > lower), axis=1).any():
        yield (
            f"{key} has no polygon in the domain: they cover {extent(low.min(axis=0), high.max(axis=0))}, and it is "
            f"{extent(lower, upper)}. {SAY_PROJECTION}"
        )


def distortion(stretch: float) -> float:
    return abs(stretch - 1)


def factor_for(unit: str, factors: Mapping[str, str]) -> str | None:
    return next((factor for spelling, factor in factors.items() if re.fullmatch(spelling, unit, re.I)), None)


def unit_cautions(key: str, data: Raster | RasterSeries | Series) -> Iterator[str]:
    """Units that a file names, in a case whose gravity is in metres and seconds."""
    axis, unit = data.labels.axis_unit, data.labels.value_unit
    if isinstance(data, Series) and re.fullmatch(LONG_TIMES, axis, re.I):
        yield f"{key} has its times in {shown(axis)}, and they are taken as seconds. Convert them in the file."
    if not isinstance(data, Series) and factor_for(axis, LENGTHS):
        yield f"{key} has its coordinates in {shown(axis)}, and they are taken as metres. Convert them in the file."
    if is_bed(key) and isinstance(data, Raster) and data.crs:
        unit = unit or projection.unit_in(projection.parts(data.crs)[1])[0]
    if key == "equations.rain" and "scale" not in dict(data.options) and re.fullmatch(AMOUNTS, unit, re.I):
        yield f"{key} has its values in {shown(unit)}, an amount, but rain is a rate in metres a second. Set scale."
    if abs(dict(data.options).get("scale", 1)) == 1 and (factor := factor_for(unit, LENGTHS | RATES)):
        advice = "Set scale" if key == "equations.rain" and factor_for(unit, LENGTHS) else f"Scale them by {factor}"
        yield f"{key} has its values in {shown(unit)}, but the case is in metres and seconds. {advice}."


def bed_cautions(case: CaseTables, key: str, bed: Raster, in_si_units: bool) -> Iterator[str]:
    options, heights = dict(bed.options), bed.values[bed.overlap(case.mesh.lower, case.mesh.upper)]
    if in_si_units and abs(extreme := max(heights.min(), heights.max(), key=abs)) > TALLEST:
        yield (
            f"{key} reaches {extreme:.10g} m, as no ground on Earth does. "
            "If that marks no-data, give it as nodata. If the unit is not the metre, set scale."
        )
    if "scale" in options:  # the sign has been thought of
        return
    called_depth = bed.labels.downward or {"depth", "depths"} & {*words_of(bed.path.name)}
    advice = "but it is taken as heights. If it holds depths, positive down, add scale = -1; if not, scale = 1."
    if (called_depth or projection.points_down(bed.crs or "")) and heights.mean() > 0:
        yield f"{key} is labelled as depth, {advice}"
    elif key == "initial.bed" and (side := stranded_side(case, bed)):
        yield f"initial.bed stands above the surface given on boundary.{side} at all times, {advice}"


def stranded_side(case: CaseTables, bed: Raster) -> str | None:
    """A side whose given surface never reaches the bed, though it would if the bed were turned over."""
    times = np.linspace(0, case.time.end, POINTS_ALONG_SIDE)
    ends = list(zip(AXES, case.mesh.lower, case.mesh.upper, strict=False))
    for name, side in case.boundary.by_name().items():
        points = {axis: np.linspace(low, high, POINTS_ALONG_SIDE) for axis, low, high in ends}
        points[name[0]] = points[name[0]][:1] if name.endswith("lower") else points[name[0]][-1:]
        heights = bed.evaluate(**points)
        for surface in (part.fields["surface"] for part in side if "surface" in part.fields):
            levels = surface.values if isinstance(surface, Series) else surface.evaluate(**points, t=times[:, None])
            if -heights.max() < levels.max() < heights.min():
                return name
    return None
