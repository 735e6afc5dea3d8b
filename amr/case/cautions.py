"""Warnings: what is valid, but probably not meant."""

import re
import warnings
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from amr.case.data import Raster, Series
from amr.case.data.raster import extent
from amr.case.record import data_of, inputs_of

if TYPE_CHECKING:
    from amr.case.case import Case

COARSEST_DEGREES = 0.25  # the spacing above which coordinates are not suspected


class CaseWarning(UserWarning):
    """It concerns a case file and not a line of Python, so it prints as its message alone."""


def format_warning(message: Any, category: type[Warning], *place: Any, **more: Any) -> str:
    return f"Warning: {message}\n" if category is CaseWarning else usual_format(message, category, *place, **more)


usual_format, warnings.formatwarning = warnings.formatwarning, format_warning


def in_degrees(raster: Raster) -> bool:
    """Whether its projection says so or, without one, it lies on the globe and does not start from its own zero."""
    if raster.crs:
        return bool(re.match(r"\s*(COMP\w+\[[^\[]*)?(GEOGCS|GEOGCRS|GEODCRS)", raster.crs))
    if raster.values.ndim != 2 or max(raster.spacing) > COARSEST_DEGREES:
        return False
    (west, south), (east, north) = raster.lower, raster.upper
    on_globe = west > -181 and east < 361 and south > -91 and north < 91
    local = (west <= 0 <= east and south <= 0 <= north) or min(abs(west), abs(south)) <= max(raster.spacing)
    return on_globe and not local


def cautions(case: "Case", recorded: Any) -> Iterator[str]:
    """`recorded` is the [inputs] table of a case that was taken from an output file."""
    data = data_of(case)
    rasters = {key: raster for key, raster in data.items() if isinstance(raster, Raster)}
    if key := next((key for key, raster in rasters.items() if in_degrees(raster)), None):
        yield (
            f"{key} has coordinates that look like degrees ({extent(rasters[key].lower, rasters[key].upper)}), "
            "and they are taken as lengths. Project it to metres first, as with gdalwarp."
        )
    if case.crs and "UNIT" in case.crs and re.search(r'UNIT\["[^"]*f(oo|ee)t', case.crs, re.IGNORECASE):
        yield "the raster's projection is in feet. Lengths are not converted, so give every other value in feet too."
    for key, series in data.items():
        if isinstance(series, Series) and (series.times[0] > case.time.end > 0 or series.times[-1] <= 0):
            yield (
                f"{key} runs from t = {series.times[0]:.12g} to {series.times[-1]:.12g}, "
                f"which misses the run from 0 to {case.time.end:.12g}. Count its times from the start of the run."
            )
    for key, now in inputs_of(case).items():
        before = recorded.get(key) if isinstance(recorded, dict) else None
        if isinstance(before, dict) and before.get("sha256") != now["sha256"]:
            yield f"{key} is no longer what it was when this case was written."
