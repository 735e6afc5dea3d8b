"""A map as a GeoTIFF, and the projection that a grid's maps have."""

from pathlib import Path
from typing import Any

import numpy as np

from amr.analysis.maps.bands import Rasteriser
from amr.analysis.maps.job import MapJob
from amr.analysis.maps.pixels import TILE
from amr.errors import InputError
from amr.storage.checksum import crc32
from amr.storage.tree import Grid, Reals
from amr.support.optional import import_extra

_WGS_84 = 4326
_CACHE_BYTES = 64 << 20
_LAYOUT = {
    "tiled": True,
    "blockxsize": TILE // 2,
    "blockysize": TILE // 2,
    "interleave": "band",
    "compress": "deflate",
    "bigtiff": "if_safer",
}


def projection_of(grid: Grid, feature: str) -> Any:
    """As rasterio's CRS, or None. A globe is on WGS 84 unless it has a geographic system of its own."""
    rasterio = import_extra("rasterio", "geo", feature)
    try:
        with rasterio.Env():
            crs = rasterio.CRS.from_user_input(grid.crs) if grid.crs else None
    except rasterio.errors.CRSError:
        raise InputError(
            "The run's projection, from the .prj beside its raster, is not valid WKT. Export it as .npz or .csv."
        ) from None
    return rasterio.CRS.from_epsg(_WGS_84) if grid.is_geographic and not (crs and crs.is_geographic) else crs


def write_geotiff(job: MapJob, path: Path) -> None:
    """A band per field, north up."""
    rasterio, pixels, (snapshot,) = import_extra("rasterio", "geo", "GeoTIFF"), job.pixels, job.states()
    (dx, dy), names = pixels.spacing, tuple(" ".join(field.split()) for field in job.fields)
    profile = {
        "width": pixels.shape[0],
        "height": pixels.shape[1],
        "count": len(names),
        "dtype": "float64",
        "crs": projection_of(snapshot.tree.grid, "GeoTIFF"),
        "transform": rasterio.Affine(dx, 0, pixels.edges(0)[0], 0, -dy, pixels.edges(1)[-1]),
        "nodata": np.nan,
    }
    rasteriser, written = Rasteriser(snapshot, job.fields, job.min_depth), []
    with rasterio.Env(GDAL_CACHEMAX=_CACHE_BYTES):
        with rasterio.open(path, "w", "GTiff", **profile, **_LAYOUT) as tif:
            tif.update_tags(time=snapshot.time, **job.tags)
            tif.descriptions, tif.units = names, [str(job.unit(field)) for field in job.fields]
            for columns, rows, tile in pixels.tiles(from_north=True):
                window = rasterio.windows.Window.from_slices(rows, columns)
                bands = np.stack([values.T[::-1] for values in rasteriser.values(tile)])
                tif.write(bands, window=window)
                written.append((window, _checksum(bands)))
        # GDAL raises nothing if the disk fills while it closes the file.
        with rasterio.open(path, driver="GTiff") as tif:
            if tif.descriptions != names or any(_checksum(tif.read(window=part)) != crc for part, crc in written):
                raise OSError("it does not read back whole, so the disk may be full")


def _checksum(bands: Reals) -> int:
    """All NaN count as one."""
    return crc32(np.ascontiguousarray(np.nan_to_num(bands, nan=np.inf)))
