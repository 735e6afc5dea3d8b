"""Writing a map. A new format is one function and a line in `_WRITERS`."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from amr.analysis import runs
from amr.analysis.files import saving
from amr.analysis.maps.geotiff import write_geotiff
from amr.analysis.maps.job import MapJob
from amr.analysis.maps.netcdf import write_netcdf
from amr.analysis.maps.pixels import Pixels, PixelSize, chosen_pixels
from amr.analysis.region import Window
from amr.analysis.snapshot import Snapshot
from amr.analysis.water import check_min_depth, has_terrain, stated_min_depth
from amr.errors import InputError
from amr.storage.tree import SOLID

NETCDF = ".nc"
_WRITERS = {".tif": write_geotiff, ".tiff": write_geotiff, NETCDF: write_netcdf}


def export_map(
    source: Snapshot | str | os.PathLike[str],
    path: str | os.PathLike[str],
    fields: Sequence[str] | None = None,
    *,
    pixel: PixelSize | None = None,
    level: int | None = None,
    window: Window | None = None,
    min_depth: float | None = None,
    all_times: bool = False,
) -> Pixels:
    """Write fields of a 2D snapshot, file or run (by default all stored ones) as a GeoTIFF or as CF NetCDF.

    `pixel` is a size, a width and a height, or "terrain". Without it the pixels are the cells of `level`, by default
    the finest. Maxima stay maxima, and depth keeps its volume. Land with no more water than `min_depth`, by default
    the case's, has no data. With `all_times`, NetCDF gets every snapshot in a run's folder.
    """
    path = Path(path)
    if path.suffix.lower() not in _WRITERS:
        raise InputError(f"{path}: a map of pixels must end in .tif or .nc. For .npz and .csv, choose a --level.")
    if all_times and path.suffix.lower() != NETCDF:
        raise InputError(f"{path}: only NetCDF holds all times. Name a .nc file.")
    if isinstance(source, Snapshot):
        if all_times:
            raise InputError("A snapshot has one time. For all of them, give the run's folder.")
        earlier, latest = [], source
    else:
        *earlier, last = runs.snapshot_paths(source) if all_times else [Path(source)]
        latest = runs.open(last)
    grid = latest.tree.grid
    if grid.dimensions != 2:
        raise InputError(
            f"A map of pixels needs a 2D mesh, and this one is {grid.dimensions}D. "
            "Export it by --level, as .npz or .csv."
        )
    check_min_depth(min_depth, has_terrain(latest))
    names = [fields] if isinstance(fields, str) else fields or latest.fields
    names = list(dict.fromkeys((*names, *[SOLID] * grid.has_solid)))
    latest.require(*names)
    pixels = chosen_pixels(latest, pixel, level, window)

    def states() -> Iterator[Snapshot]:
        for snapshot in map(runs.open, earlier):
            snapshot.require(*names)
            snapshot.verify()
            yield snapshot
        yield latest

    latest.verify()
    least = (stated_min_depth(latest.case) or 0.0) if min_depth is None else min_depth  # one for all times
    with saving(path) as partial:
        _WRITERS[path.suffix.lower()](MapJob(latest, states, pixels, names, least, all_times), partial)
    return pixels
