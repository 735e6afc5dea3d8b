"""Writing fields on a uniform grid. A new format is one function and a line in `_WRITERS`."""

import csv
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from amr.analysis.files import saving
from amr.analysis.maps.geotiff import projection_of
from amr.analysis.projection import Projection
from amr.analysis.region import CellRegion, field_means, fluid_share, resample_each
from amr.analysis.snapshot import Snapshot
from amr.analysis.units import NUMBER, Unit, titled
from amr.analysis.water import check_min_depth, has_terrain, is_on_water, stated_min_depth, wet
from amr.errors import InputError
from amr.storage.tree import SOLID, Reals
from amr.support.optional import import_extra

_CSV_ROWS_AT_ONCE = 1 << 16


@dataclass(frozen=True)
class Export:
    snapshot: Snapshot
    region: CellRegion
    fields: Sequence[str]
    projection: Projection | None
    min_depth: float | None = None  # if there is one, cells that hold no deeper water are NaN

    def is_share(self, field: str) -> bool:
        """The solid's share of each cell, or of the column behind it, says what the other values are worth."""
        return field == SOLID and self.region.grid.has_solid

    def values(self, field: str, void: float = 0.0) -> Reals:
        """`void` stands where there is no fluid."""
        source = self.snapshot.source
        if self.projection and self.is_share(field):
            return (1 - fluid_share(source, self.region)).clip(0, 1)
        values = (self.projection.values if self.projection else field_means)(source, field, self.region, void)
        if self.min_depth is not None and is_on_water(self.snapshot, field):
            shows = [lambda q: wet(self.snapshot, field, q, self.min_depth).astype(float)]
            values[resample_each(source, shows, self.region, np.maximum)[0] < 1] = np.nan
        return values

    def name(self, field: str) -> str:
        """On one line. An expression is put in brackets if it could pass for a coordinate or a spreadsheet formula."""
        name = " ".join(
            (self.projection.name(field) if self.projection and not self.is_share(field) else field).split()
        )
        return f"({name})" if re.match(r"[-+=@]|(x|y|z|time)$", name) else name

    def unit(self, field: str) -> Unit:
        if self.is_share(field):
            return NUMBER
        units = self.snapshot.unit_labels()
        return self.projection.unit(units, field) if self.projection else units.field(field)


def export(
    snapshot: Snapshot,
    region: CellRegion,
    fields: Sequence[str],
    path: Path,
    projection: Projection | None = None,
    min_depth: float | None = None,
) -> None:
    """Write the fields' means over the region's cells, or their projections, in the format that the path names.

    Dry land is left out only with a `min_depth`, which a GeoTIFF also takes from the case.
    """
    if path.suffix.lower() not in _WRITERS:
        raise InputError(f"{path}: an export must end in .npz, .csv or .tif, or for NetCDF in .nc.")
    check_min_depth(min_depth, has_terrain(snapshot))
    if min_depth is None and _WRITERS[path.suffix.lower()] is _write_geotiff:
        min_depth = stated_min_depth(snapshot.case)
    weights = projection.weights if projection else ()
    if region.grid.has_solid and SOLID not in fields:
        fields = [*fields, SOLID]
    snapshot.require(*fields, *weights)
    region.require_memory(len(fields) + len(weights) + (min_depth is not None))
    snapshot.verify()
    with saving(path) as partial:
        _WRITERS[path.suffix.lower()](Export(snapshot, region, fields, projection, min_depth), partial)


def _write_npz(job: Export, path: Path) -> None:
    """The unit of an entry, where it is known, is the entry NAME.units."""
    centres, labels = job.region.centres(), job.snapshot.unit_labels()
    units = {"time": labels.time} | {axis: labels.axis(axis) for axis in centres}
    units |= {job.name(field): job.unit(field) for field in job.fields}
    arrays: dict[str, Any] = {"time": job.snapshot.time, **centres}
    arrays |= {job.name(field): job.values(field) for field in job.fields}
    arrays |= {f"{name}.units": str(unit) for name, unit in units.items() if str(unit)}
    with path.open("wb") as file:
        np.savez(file, **arrays)


def _write_csv(job: Export, path: Path) -> None:
    """A row per cell, with the last axis changing fastest."""
    centres, fields = job.region.centres(), [job.values(field) for field in job.fields]
    columns = [*np.meshgrid(*centres.values(), indexing="ij", copy=False), *fields]
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file, lineterminator="\n")
        titles = [titled(axis, job.snapshot.unit_labels().axis(axis)) for axis in centres]
        writer.writerow(titles + [titled(_as_text(job.name(field)), job.unit(field)) for field in job.fields])
        for first in range(0, job.region.size, _CSV_ROWS_AT_ONCE):
            rows = slice(first, first + _CSV_ROWS_AT_ONCE)
            writer.writerows(zip(*(column.flat[rows].tolist() for column in columns), strict=True))


def _as_text(name: str) -> str:
    """A spreadsheet would take an expression that starts with a sign for a formula of its own."""
    return f"({name})" if name.lstrip()[0] in "+-" else name


def _write_geotiff(job: Export, path: Path) -> None:
    """A band per field, north up, in the mesh's own coordinates."""
    region = job.region
    if len(region.axes) != 2:
        raise InputError(
            "A GeoTIFF holds a plane. Export this mesh as .npz or .csv, or a 3D one with --slice or --project."
        )
    rasterio = import_extra("rasterio", "geo", "GeoTIFF")
    (x, y), (dx, dy) = region.edges(), region.grid.spacing(region.level)[list(region.axes)]
    profile = {
        "width": region.shape[0],
        "height": region.shape[1],
        "count": len(job.fields),
        "dtype": "float64",
        "crs": projection_of(region.grid, "GeoTIFF") if region.axes == (0, 1) else None,
        "transform": rasterio.Affine(dx, 0, x[0], 0, -dy, y[-1]),
        "nodata": np.nan,
    }
    with rasterio.MemoryFile() as memory:  # GDAL raises nothing if a disk fills while it closes a file
        with memory.open("GTiff", compress="deflate", interleave="band", bigtiff="if_safer", **profile) as tif:
            tif.update_tags(time=job.snapshot.time)
            for band, field in enumerate(job.fields, 1):
                tif.write(job.values(field, np.nan).T[::-1], band)
                tif.set_band_description(band, job.name(field))
                if unit := str(job.unit(field)):
                    tif.set_band_unit(band, unit)
        path.write_bytes(memory.getbuffer())


_WRITERS: Mapping[str, Callable[[Export, Path], None]] = {
    ".npz": _write_npz,
    ".csv": _write_csv,
    ".tif": _write_geotiff,
    ".tiff": _write_geotiff,
}
