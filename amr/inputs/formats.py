"""Telling a file's format by its content, and handing it to that format's reader."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypeAlias

from amr.inputs.binary import NUMPY, read_array
from amr.inputs.dated_table import DatedTable, has_dates
from amr.inputs.files import first_bytes, plain_text, read_bytes, unpack
from amr.inputs.framed import SURFER, read_grass, read_grass_header, read_surfer
from amr.inputs.geotiff import TIFF, large_geotiff, read_geotiff
from amr.inputs.grid import read_grid, read_header
from amr.inputs.netcdf import NETCDF, NetcdfFile
from amr.inputs.nodata import Marks
from amr.inputs.points import read_points, read_profile
from amr.inputs.projection import prj_beside, read_prj
from amr.inputs.raster import Raster, scaled
from amr.inputs.series import Series, read_series
from amr.inputs.table import TextTable
from amr.inputs.windows import Sheet
from amr.support.limits import MAX_DATA_BYTES, MAX_SAMPLES

Content: TypeAlias = Raster | Sheet | NetcdfFile | TextTable | DatedTable | bytes


class DataFile:
    """A file that is parsed once, whichever keys of a case name it."""

    def __init__(
        self,
        path: Path,
        decimal: str | None = None,
        nodata: Marks = None,
        places: Mapping[str, int] | None = None,
        date_format: str | None = None,
    ) -> None:
        """`places` holds the columns that the case gives for time, x or y, counted from 1.

        A file that is too large to be read whole has no `sha256`.
        """
        self.path, self.nodata, self.sha256 = path, nodata, ""
        self.rasters: dict[tuple[int, int | None], Raster] = {}
        self.content: Content
        head = first_bytes(path)
        if head.startswith(NETCDF):
            self.content = NetcdfFile(path, None, nodata)
            if self.content.size <= MAX_SAMPLES and path.stat().st_size <= MAX_DATA_BYTES:
                self.sha256 = read_bytes(path, MAX_DATA_BYTES)[1]
        elif head.startswith(TIFF) and (sheet := large_geotiff(path, nodata)):
            self.content = sheet
        else:
            data, self.sha256 = read_bytes(path, MAX_DATA_BYTES)
            self.content = self.parse(unpack(data), decimal, places or {}, date_format)
        if not isinstance(self.content, TextTable | DatedTable) and (places or date_format):
            option = f"{next(iter(places))}_column" if places else "date_format"
            raise ValueError(f"is a grid, not a table. Remove {option}.")

    def parse(self, data: bytes, decimal: str | None, places: Mapping[str, int], date_format: str | None) -> Content:
        if data.startswith(NUMPY):
            return data
        if data.startswith(TIFF):
            return read_geotiff(data, self.path, self.nodata)
        if data.startswith(NETCDF):
            return NetcdfFile(self.path, data, self.nodata)
        text = plain_text(data)
        if SURFER.match(text):
            return read_surfer(text, self.nodata)
        if grass := read_grass_header(text):
            return read_grass(text, *grass, self.nodata)
        if header := read_header(text):
            return read_grid(text, *header, self.nodata)
        if not date_format:
            try:
                return TextTable(text, decimal, places)
            except ValueError:  # dates among titles and notes do not make a table of numbers a dated one
                if not has_dates(text):
                    raise
        return DatedTable(text, decimal, date_format, places)

    @property
    def is_array(self) -> bool:
        """Whether it has no coordinates of its own."""
        return isinstance(self.content, bytes)

    @property
    def has_two_columns(self) -> bool:
        """Not counting an index."""
        if isinstance(self.content, DatedTable):
            return True
        return isinstance(self.content, TextTable) and len(self.content.layout.without_index(2)) == 2

    @property
    def may_have_projection(self) -> bool:
        """Told without putting a table's points on their lattice."""
        return bool(prj_beside(self.path)) or isinstance(self.content, Raster | Sheet | NetcdfFile)

    def sheet(self, dimensions: int, column: int | None = None, variable: str | None = None) -> Sheet:
        if variable is not None and not isinstance(self.content, NetcdfFile):
            raise ValueError("is not NetCDF. Remove variable.")
        if not isinstance(self.content, NetcdfFile | Sheet) or dimensions == 1 or column is not None:
            return Sheet(self.raster(dimensions, column))
        sheet = self.content.sheet(variable) if isinstance(self.content, NetcdfFile) else self.content
        raster = replace(sheet.raster, path=self.path, sha256=self.sha256)
        return replace(sheet, raster=raster if raster.crs else with_projection(raster))

    def raster(self, dimensions: int, column: int | None = None) -> Raster:
        """The values as the file has them, with NaN for no-data."""
        if (dimensions, column) not in self.rasters:
            if isinstance(self.content, TextTable):
                raster = (read_profile if dimensions == 1 else read_points)(self.content, column, self.nodata)
            elif isinstance(self.content, DatedTable):
                raise ValueError("is a series with dates, and this key takes a raster.")
            elif isinstance(self.content, bytes) or dimensions == 1:
                raise ValueError("is a map in x and y, but the mesh has no y axis. Give two columns: x and value.")
            elif column is not None:
                raise ValueError("is a grid, not a table. Remove column.")
            else:
                assert isinstance(self.content, Raster), "others are read in windows, through `sheet`"
                raster = self.content
            raster = replace(raster, path=self.path, sha256=self.sha256)
            self.rasters[dimensions, column] = raster if raster.crs else with_projection(raster)
        return self.rasters[dimensions, column]

    def array(self, lower: Sequence[float], upper: Sequence[float], extrudes: bool = False) -> Raster:
        assert isinstance(self.content, bytes)
        raster = read_array(self.content, lower, upper, self.nodata, extrudes)
        return replace(raster, path=self.path, sha256=self.sha256)

    def series(self, scale: float = 1, column: int | None = None) -> Series:
        if not isinstance(self.content, TextTable | DatedTable):
            raise ValueError("is a raster, and this key takes a series: a table of time and value.")
        if isinstance(self.content, DatedTable):
            series = self.content.series(column, self.nodata)
        else:
            series = read_series(self.content, column, self.nodata)
        return replace(series, values=scaled(series.values, scale), path=self.path, sha256=self.sha256)


def with_projection(raster: Raster) -> Raster:
    """With what the .prj beside its file says. The numbers need none, so one that cannot be read is only a doubt."""
    if not (path := prj_beside(raster.path)):
        return raster
    labels = raster.labels
    try:
        crs, unit = read_prj(path)
    except ValueError as fault:
        doubt = f"is left without a projection, since {path.name} {fault}"
        return replace(raster, labels=replace(labels, doubts=(*labels.doubts, doubt)))
    return replace(raster, crs=crs, labels=replace(labels, value_unit=labels.value_unit or unit))
