"""Telling a file's format by its content, and handing it to that format's reader."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from amr.case.data.binary import NUMPY, TIFF, read_array, read_geotiff
from amr.case.data.files import plain_text, read_bytes, unpack
from amr.case.data.grid import read_grid, read_header
from amr.case.data.points import read_points, read_profile
from amr.case.data.raster import Raster, scaled
from amr.case.data.series import Series, series_columns
from amr.case.data.table import Table
from amr.case.limits import MAX_DATA_BYTES


class DataFile:
    """A file that is parsed once, whichever keys of a case name it."""

    def __init__(self, path: Path, decimal: str | None = None) -> None:
        self.path = path
        data, self.sha256 = read_bytes(path, MAX_DATA_BYTES)
        self.content = parse(unpack(data), decimal)
        self.rasters: dict[tuple[int, int | None], Raster] = {}

    @property
    def is_array(self) -> bool:
        """Whether it has no coordinates of its own."""
        return isinstance(self.content, bytes)

    @property
    def has_two_columns(self) -> bool:
        return isinstance(self.content, Table) and len(self.content.filled) == 2

    def raster(self, dimensions: int, column: int | None = None) -> Raster:
        """The values as the file has them, with NaN for no-data."""
        if (dimensions, column) not in self.rasters:
            if isinstance(self.content, Table):
                raster = (read_profile if dimensions == 1 else read_points)(self.content, column)
            elif isinstance(self.content, bytes) or dimensions == 1:
                raise ValueError("is a map in x and y, but the mesh has no y axis. Give two columns: x and value.")
            elif column is not None:
                raise ValueError("is a grid, not a table. Remove column.")
            else:
                raster = self.content
            crs = raster.crs or projection_beside(self.path)
            self.rasters[dimensions, column] = replace(raster, crs=crs, path=self.path, sha256=self.sha256)
        return self.rasters[dimensions, column]

    def array(self, lower: Sequence[float], upper: Sequence[float]) -> Raster:
        assert isinstance(self.content, bytes)
        return replace(read_array(self.content, lower, upper), path=self.path, sha256=self.sha256)

    def series(self, scale: float = 1, column: int | None = None) -> Series:
        if not isinstance(self.content, Table):
            raise ValueError("is a raster, and this key takes a series: a table of time and value.")
        times, values = series_columns(self.content, column)
        return Series(times, scaled(values, scale), self.path, self.sha256)


def parse(data: bytes, decimal: str | None) -> Raster | Table | bytes:
    if data.startswith(NUMPY):
        return data
    if data.startswith(TIFF):
        return read_geotiff(data)
    text = plain_text(data)
    if header := read_header(text):
        return read_grid(text, *header)
    return Table(text, decimal)


def projection_beside(path: Path) -> str | None:
    """The WKT in terrain.prj, for terrain.asc or terrain.asc.gz."""
    unpacked = path.with_suffix("") if path.suffix.lower() == ".gz" else path
    for beside in (unpacked.with_suffix(".prj"), unpacked.with_suffix(".PRJ")):
        with suppress(ValueError):
            if beside.is_file() and "[" in (text := plain_text(read_bytes(beside, 2**20)[0]).decode()):
                return text.strip()
    return None
