"""A map, or one for each time, as NetCDF by the CF conventions."""

import re
from collections.abc import Iterable
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

import numpy as np

from amr.analysis.files import in_words
from amr.analysis.maps.bands import Rasteriser, band_kind
from amr.analysis.maps.geotiff import projection_of
from amr.analysis.maps.job import MapJob
from amr.analysis.maps.pixels import TILE
from amr.analysis.snapshot import Snapshot
from amr.analysis.units import NUMBER
from amr.analysis.water import has_terrain
from amr.errors import InputError
from amr.support.optional import import_extra
from amr.support.version import VERSION

_TIME, _CRS = "time", "crs"
_INTERVALS = {"": "seconds", "s": "seconds", "min": "minutes", "h": "hours", "d": "days"}
_WATER_NAMES = {
    "depth": "water depth",
    "bed": "bed elevation",
    "surface": "water surface elevation",
    "max_depth": "greatest water depth",
    "max_surface": "highest water surface elevation",
    "max_speed": "greatest speed",
    "max_hazard": "greatest product of depth and speed",
    "arrival_time": "time of arrival, from the start of the run",
    "peak_time": "time of the greatest depth, from the start of the run",
    "wet_duration": "time for which the ground has been wet",
    "infiltrated": "depth of water that has infiltrated",
}


def write_netcdf(job: MapJob, path: Path) -> None:
    """A variable per field, indexed [y, x] with y rising, or for all times [time, y, x]."""
    netcdf, pyproj = (import_extra(module, "geo", "NetCDF") for module in ("netCDF4", "pyproj"))
    projection = projection_of(job.latest.tree.grid, "NetCDF")
    crs = pyproj.CRS.from_user_input(projection) if projection else None
    try:
        with netcdf.Dataset(path, "w") as file:
            variables = _lay_out(file, job, crs)
            for number, snapshot in enumerate(job.states()):
                when = (number,) * job.all_times
                file[_TIME][when] = snapshot.time
                rasteriser = Rasteriser(snapshot, job.fields, job.min_depth)
                for columns, rows, tile in job.pixels.tiles(from_north=False):
                    for variable, values in zip(variables, rasteriser.values(tile), strict=True):
                        variable[(*when, rows, columns)] = values.T
    except RuntimeError as error:  # which is how the library reports a full disk
        raise OSError(str(error)) from error


def _lay_out(file: Any, job: MapJob, crs: Any) -> list[Any]:
    """All but the times and the fields' values. Returns the fields' variables."""
    latest, (width, height) = job.latest, job.pixels.shape
    title = {"title": latest.name} if latest.name else {}
    origin = {"source": f"taichi-amr {VERSION}", "history": f"Exported from the {latest.headline}"}
    file.setncatts({"Conventions": "CF-1.8", **title, **origin, **job.tags})
    times = [file.createDimension(_TIME, None).name] if job.all_times else []
    file.createVariable(_TIME, "f8", times).setncatts(_time_attributes(latest))
    x, y = axes = ("lon", "lat") if latest.tree.grid.is_geographic else ("x", "y")
    for axis, name in enumerate(axes):
        file.createDimension(name, job.pixels.shape[axis])
        coordinate = file.createVariable(name, "f8", (name,))
        coordinate.setncatts(_axis_attributes(latest, axis, crs))
        coordinate[:] = job.pixels.centres(axis)
    if crs:
        file.createVariable(_CRS, "i4").setncatts(crs.to_cf())

    variables, chunk = [], (*[1] * len(times), min(TILE, height), min(TILE, width))
    links = ({} if times else {"coordinates": _TIME}) | ({"grid_mapping": _CRS} if crs else {})
    for field in job.fields:
        name = _variable_name(field, file.variables)
        variable = file.createVariable(name, "f8", (*times, y, x), zlib=True, chunksizes=chunk, fill_value=np.nan)
        variable.set_var_chunk_cache(size=8 * TILE**2)
        variable.setncatts(_field_attributes(job, field) | links)
        variables.append(variable)
    return variables


def _time_attributes(snapshot: Snapshot) -> dict[str, str]:
    """CF's time needs a date. Without one, it is CF's time since the start of a forecast."""
    start, unit = snapshot.case.get("time", {}).get("start"), str(snapshot.unit_labels(infer=True).time)
    if start is None or unit not in (*_INTERVALS, *_INTERVALS.values()):
        named = {"standard_name": "forecast_period", "units": unit} if unit else {}
        return {"long_name": "time from the start of the run", **named}
    try:
        epoch = datetime.fromisoformat(re.sub(r"[Zz]$", "+00:00", str(start)))
    except ValueError:
        raise InputError(f"The case's time.start, {start!r}, is not a date such as 2011-03-11T05:46:24Z.") from None
    epoch = epoch.astimezone(timezone.utc).replace(tzinfo=None) if epoch.tzinfo else epoch
    units = f"{_INTERVALS.get(unit, unit)} since {epoch.isoformat(' ')}"
    return {
        "standard_name": "time",
        "long_name": "time",
        "units": units,
        "calendar": "proleptic_gregorian",
        "axis": "T",
    }


def _axis_attributes(snapshot: Snapshot, axis: int, crs: Any) -> dict[str, str]:
    """A projection knows its own unit of length."""
    name, unit = "xy"[axis], str(snapshot.unit_labels(infer=True).length)
    plain = {"axis": name.upper(), "standard_name": f"projection_{name}_coordinate", "long_name": name}
    described = [each for each in crs.cs_to_cf() if each.get("axis") == name.upper()] if crs else []
    return plain | ({"units": unit} if unit else {}) | (described[0] if described else {})


def _field_attributes(job: MapJob, field: str) -> dict[str, str]:
    unit, method = job.unit(field), band_kind(job.latest, field).method
    names = _WATER_NAMES if has_terrain(job.latest) else {}
    attributes = {
        "long_name": names.get(field, field.replace("_", " ") if field.isidentifier() else " ".join(field.split())),
        "units": "1" if unit == NUMBER else str(unit),
        "cell_methods": method and f"area: {method}",
    }
    return {key: text for key, text in attributes.items() if text}


def _variable_name(field: str, taken: Iterable[str]) -> str:
    """CF allows a letter, and then letters, digits and underscores."""
    name = re.sub(r"\W", "_", in_words(field), flags=re.ASCII)
    name = name if name[:1].isalpha() else f"field_{name}"
    while name in (*taken, _CRS):
        name += "_"
    return name
