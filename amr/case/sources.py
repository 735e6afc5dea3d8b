"""Values that a case takes from files, as in { file = "terrain.asc", scale = -1 }."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from amr.case.clock import seconds_until
from amr.case.options import OPTIONS
from amr.case.options import file_path as file_path
from amr.case.scope import Scope
from amr.case.values import rule
from amr.inputs import DataFile, Raster, Series
from amr.inputs.gaps import completed, gap_fault, levelled, nearest_filled, rimmed
from amr.inputs.netcdf import NetcdfFile
from amr.inputs.placing import View, placed
from amr.inputs.raster import NEAREST, SLACK, scaled
from amr.inputs.transforms import wkt_of
from amr.inputs.windows import Sheet
from amr.support.faults import Faults, MissingKey, Undecided, UnknownKey, read_each

SERIES_KEYS = ("file", "scale", "column", "time_column", "decimal", "nodata", "date_format")
RASTER_KEYS = ("file", "scale", "fill", "column", "x_column", "y_column", "decimal", "nodata", "variable", "crs")
LAYER_KEYS = (*RASTER_KEYS, "add")
COOLING_KEYS = ("file", "scale", "column", "temperature_column", "log", "floor", "decimal", "nodata")
CAUSES = {"outside": "It is an option of initial.bed alone. Other rasters may then have no-data in the same cells."}


def view_of(scope: Scope) -> View:
    """While the cells are in doubt, nothing is averaged down."""
    lower, upper = (corner[:2] for corner in scope.box)
    if "mesh.crs" not in scope.accepted:
        raise Undecided
    cells = np.multiply(
        scope.accepted.get("mesh.cells", (np.inf,) * 2)[:2], 2 ** scope.accepted.get("mesh.max_level", 0)
    )
    return View((lower, upper), tuple(np.subtract(upper, lower) / cells), scope.crs, scope.is_geographic)


class FileSource:
    """A table that names a file, with its options read and the file parsed."""

    def __init__(self, entries: dict[str, Any], scope: Scope, keys: tuple[str, ...]) -> None:
        keys += ("time_column", "date_format") * ("along" in keys)  # a coefficient may be a series

        def option(key: str, entry: Any) -> Any:
            if key not in keys:
                raise UnknownKey(keys, CAUSES.get(key, ""))
            if entry is None:
                raise MissingKey
            return OPTIONS[key](entry, scope)

        self.scope, self.options = scope, read_each({"file": None} | entries, option)
        self.path, self.is_bed = self.options.pop("file"), "outside" in keys
        self.scale, self.column = self.options.get("scale", 1.0), self.options.get("column")
        places = {name.removesuffix("_column"): at for name, at in self.options.items() if name.endswith("_column")}
        places = {name.replace("temperature", "time"): at for name, at in places.items()}  # a curve is read as a series
        reading = (self.path, self.options.get("decimal"), self.options.get("nodata"))
        key = (*reading, *places.items(), self.options.get("date_format"))
        if key not in scope.files:
            try:
                with np.errstate(all="ignore"):
                    scope.files[key] = DataFile(*reading, places, self.options.get("date_format"))
            except ValueError as fault:
                scope.files[key] = fault
        with self.blamed():
            if isinstance(scope.files[key], ValueError):
                raise scope.files[key]
        self.file: DataFile = scope.files[key]

    @contextmanager
    def blamed(self) -> Iterator[None]:
        """Give a reader's fault its subject."""
        try:
            with np.errstate(all="ignore"):
                yield
        except (Undecided, Faults):
            raise
        except ValueError as fault:
            raise ValueError(f"cannot use {self.path}: it {fault}") from None

    @property
    def has_times(self) -> bool:
        """Whether it is a series of maps."""
        with self.blamed():
            content = self.file.content
            return isinstance(content, NetcdfFile) and content.frames(self.options.get("variable")) > 1

    def sheet(self, dimensions: int, in_time: bool = False) -> Sheet:
        """In the file's own coordinates."""
        steady = in_time or not self.has_times
        with self.blamed():
            if not steady:
                raise ValueError("has maps at several times, and this key takes one. Keep one, as with ncks -d.")
            sheet = self.file.sheet(dimensions, self.column, self.options.get("variable"))
        if "crs" not in self.options:
            return sheet
        doubts = tuple(doubt for doubt in sheet.raster.labels.doubts if "crs =" not in doubt and ".prj" not in doubt)
        labels = replace(sheet.raster.labels, doubts=doubts)
        return replace(sheet, raster=replace(sheet.raster, crs=wkt_of(self.options["crs"]), labels=labels))

    def placed(self, sheet: Sheet) -> Raster:
        return placed(sheet, view_of(self.scope))

    def raw(self, extrudes: bool = False) -> Raster:
        """In the case's coordinates, with NaN for no-data."""
        sheet = None if self.file.is_array else self.sheet(self.scope.dimensions)
        with self.blamed():
            if "outside" in self.options and (self.scope.dimensions != 2 or "fill" in self.options):
                raise ValueError("has outside, which needs a mesh of two dimensions, and no fill.")
            if sheet and self.scope.dimensions > 1:
                return self.placed(sheet)
            if idle := [key for key in ("crs", "variable") if key in self.options]:
                raise ValueError(f"is not a map with coordinates of its own. Remove {idle[0]}.")
            return sheet.raster if sheet else self.file.array(*self.scope.box, extrudes)

    def raster(self, least: float = -np.inf, above: float = -np.inf, extrudes: bool = False) -> Raster:
        """A raster that covers the domain, has no gaps, and keeps to a bound within the domain."""
        raw = self.raw(extrudes)
        with self.blamed():
            return self.covering(raw, least, above)

    def covering(self, raw: Raster, least: float = -np.inf, above: float = -np.inf) -> Raster:
        window, fill = raw.window(*self.scope.box), self.options.get("fill")
        gaps = ~np.isfinite(raw.values)
        if fill is None and gaps[window].any():
            if "outside" in self.options:
                raw = replace(raw, gaps=levelled(gaps, window))
            elif (inside := self.inside(raw, gaps)[window]).any():
                raise gap_fault(raw, window, inside, self.scale, self.is_bed)
            fill = NEAREST
        raster = completed(raw, window, self.scale, fill)
        lowest = check_bound(raster, window, least, above)
        return replace(raster, options=tuple(sorted(self.options.items())), floor=lowest if above > -np.inf else least)

    def inside(self, raster: Raster, cells: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """Those of some cells that lie wholly inside the model."""
        if self.scope.outside is None:
            return cells
        centres = np.transpose(np.argwhere(cells) * raster.spacing + raster.origin)
        inside = cells.copy()
        inside[cells] = ~self.scope.outside.touches(centres, np.multiply(raster.spacing, 0.5 - SLACK))
        return inside

    def patch(self, least: float = -np.inf, above: float = -np.inf) -> Raster:
        """A raster as a layer: it may have gaps, and need not cover the domain."""
        raster, fill = self.raw(), self.options.get("fill", np.nan)
        with self.blamed():
            window, values = raster.overlap(*self.scope.box), scaled(raster.values, self.scale)
            if (gaps := ~np.isfinite(values)).any() and fill == NEAREST:
                values = values if gaps.all() else nearest_filled(values, raster.spacing)
            elif gaps.any():
                values[gaps] = fill
            raster = replace(raster, values=values, options=tuple(sorted(self.options.items())))
            lowest = check_bound(raster, window, least, above)
        if (gaps := np.isnan(values)).any():
            gaps = levelled(gaps, window)
            raster = replace(raster, values=rimmed(values), gaps=gaps if gaps.any() else None)
        return replace(raster, floor=lowest if above > -np.inf and lowest > above else least)

    def series(self, least: float = -np.inf, above: float = -np.inf) -> Series:
        with self.blamed():
            if "fill" in self.options:
                raise ValueError("is a series, which has no gaps to fill. Remove fill.")
            series = self.file.series(self.scale, self.column)
            if idle := [key for key in ("crs", "variable") if key in self.options]:
                raise ValueError(f"is a series, not a map. Remove {idle[0]}.")
            if series.start:
                series = replace(series, times=series.times + seconds_until(series.start, self.scope))
            if (lowest := float(series.values.min())) < least or lowest <= above:
                time = series.times[series.values.argmin()]
                raise ValueError(f"gives {lowest:.12g} at t = {time:.12g}, and values must be {rule(least, above)}.")
        return replace(series, options=tuple(sorted(self.options.items())))


def check_bound(raster: Raster, window: tuple[slice, ...], least: float, above: float) -> float:
    """Returns the lowest value within a window."""
    inside = raster.values[window]
    if (lowest := float(np.fmin.reduce(inside, axis=None))) < least or lowest <= above:
        index = np.unravel_index(np.nanargmin(inside), inside.shape)
        place = raster.position([at + cells.start for at, cells in zip(index, window, strict=True)])
        raise ValueError(f"gives {lowest:.12g} at {place}, and values must be {rule(least, above)}.")
    return lowest
