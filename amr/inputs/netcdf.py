"""Maps, and maps in time, in NetCDF files that follow the CF or COARDS conventions, through netCDF4."""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import datetime, timezone
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from amr.expressions.operations import Array
from amr.inputs import projection
from amr.inputs.labels import Labels
from amr.inputs.nodata import Marks, clear_marks
from amr.inputs.points import ROUNDING
from amr.inputs.raster import Raster
from amr.inputs.table import DEPTHS
from amr.inputs.transforms import WGS84
from amr.inputs.windows import Sheet, in_file_order, unread
from amr.support.faults import listed, shown
from amr.support.limits import MAX_AXIS_SAMPLES, MAX_FRAMES
from amr.support.optional import import_extra

NETCDF = (b"CDF\x01", b"CDF\x02", b"CDF\x05", b"\x89HDF")
DEGREES = {"x": r"lon|long|longitude|degrees?_?e(ast)?", "y": r"lat|latitude|degrees?_?n(orth)?"}
PLANE = {"x": r"x|eastings?|projection_x_coordinate", "y": r"y|northings?|projection_y_coordinate"}
TIME = r"t|time|valid_time|\w+ since .*"
SECONDS = {r"s|secs?|seconds?": 1, r"min|mins|minutes?": 60, r"h|hrs?|hours?": 3600, r"d|days?": 86400}
DAMAGED = "is a NetCDF file that is damaged or cut short. Fetch it again."


def attribute(variable: Any, name: str) -> str:
    return str(getattr(variable, name, "")).strip()


def is_called(variable: Any, pattern: str) -> bool:
    words = (variable.name, *(attribute(variable, name) for name in ("units", "standard_name", "axis", "long_name")))
    return any(re.fullmatch(pattern, word, re.IGNORECASE) for word in words)


def coordinates_of(dataset: Any, variable: Any) -> dict[str, Any]:
    """The variables that give its x, y and t."""
    lines = [
        other for other in dataset.variables.values() if other.ndim == 1 and other.dimensions[0] in variable.dimensions
    ]
    lines.sort(key=lambda line: line.name == line.dimensions[0])  # so that a dimension's own variable wins
    patterns = {axis: f"{DEGREES[axis]}|{PLANE[axis]}" for axis in "xy"} | {"t": TIME}
    return {axis: line for line in lines for axis, pattern in patterns.items() if is_called(line, pattern)}


def lattice_of(line: Any, in_degrees: bool) -> tuple[float, float, bool]:
    """The lowest place, the spacing, and whether the file runs downwards."""
    if not 2 <= len(line) <= MAX_AXIS_SAMPLES:
        raise ValueError(f"has {len(line)} values of {line.name}, and a map needs from 2 to {MAX_AXIS_SAMPLES}.")
    stored = line[:]
    places = np.ma.filled(stored.astype(float), np.nan)
    places = np.unwrap(places, period=360) if in_degrees else places
    step = float(places[-1] - places[0]) / (len(places) - 1)
    miss = np.abs(places - np.linspace(places[0], places[-1], len(places)))
    rounding = np.spacing(np.abs(stored).max()) if stored.dtype.kind == "f" else 0
    if not (step and miss.max() <= max(ROUNDING * abs(step), rounding)):
        raise ValueError(
            f"has {line.name} = {places[miss.argmax()]:.12g}, which is off the even spacing of {step:.6g} from "
            f"{places[0]:.12g}. Resample it to an even lattice, as with cdo remapbil."
        )
    return float(min(places[0], places[-1])), abs(step), step < 0


class NetcdfFile:
    """It is open only while it is read. `data` is its content, if that was unpacked."""

    def __init__(self, path: Path, data: bytes | None, nodata: Marks) -> None:
        self.path, self.data, self.nodata = path, data, nodata
        self.library = import_extra("netCDF4", "geo", "is a NetCDF file, which")
        self.dataset: Any = None
        with self.opened() as dataset:
            variables = dataset.variables.values()
            if dataset.data_model.startswith("NETCDF3"):  # whose missing end would read as zeros
                size = len(data) if data else path.stat().st_size
                if size < sum(variable.size * variable.dtype.itemsize for variable in variables):
                    raise ValueError(DAMAGED)
            numeric = [one for one in variables if one.ndim > 1 and np.dtype(one.dtype).kind in "iuf"]
            self.names = [one.name for one in numeric if is_map(coordinates_of(dataset, one))]
            self.size = max((one.size for one in numeric), default=0)  # of its largest variable
        if not self.names:
            raise ValueError(
                "has no variable over two axes such as lon and lat, or x and y, that each have a list of coordinates. "
                "Curved grids and GMT's old format must be converted first, as with gdalwarp."
            )

    @contextmanager
    def opened(self) -> Iterator[Any]:
        if self.dataset is not None:
            yield self.dataset
            return
        try:
            with warnings.catch_warnings(), self.library.Dataset(self.path, memory=self.data) as self.dataset:
                warnings.simplefilter("ignore")  # of attributes that cannot be cast to the variable's type
                yield self.dataset
        except (OSError, RuntimeError):
            raise ValueError(DAMAGED) from None
        finally:
            self.dataset = None

    def chosen(self, name: str | None) -> str:
        if name not in self.names and (name is not None or len(self.names) > 1):
            names = listed(map(shown, self.names[:40]))
            raise ValueError(f"has the maps {names}. Name one, as in variable = {shown(self.names[0])}.")
        return name or self.names[0]

    def frames(self, name: str | None) -> int:
        with self.opened() as dataset:
            return len(coordinates_of(dataset, dataset[self.chosen(name)]).get("t", (0,)))

    def times(self, name: str | None) -> tuple[Array, datetime | None]:
        """In seconds, and the moment from which they count unless the file just gives durations."""
        with self.opened() as dataset:
            line = coordinates_of(dataset, dataset[self.chosen(name)])["t"]
            if len(line) > MAX_FRAMES:
                raise ValueError(f"has {len(line):,} times, and the limit is {MAX_FRAMES:,}. Keep those of the run.")
            numbers, unit = np.ma.filled(line[:].astype(float), np.nan), attribute(line, "units")
            calendar = attribute(line, "calendar").lower() or "standard"
        if not (np.diff(numbers) > 0).all():
            raise ValueError(f"has times that do not rise, after the one at index {np.argmin(np.diff(numbers) > 0)}.")
        if factor := next((factor for word, factor in SECONDS.items() if re.fullmatch(word, unit, re.I)), None):
            return numbers * factor, None
        if calendar not in ("standard", "gregorian", "proleptic_gregorian"):
            raise ValueError(f"has the calendar {shown(calendar)}, and only the Gregorian one is read.")
        try:
            moments = self.library.num2date(numbers, unit, calendar)
            first = datetime.fromisoformat(moments[0].isoformat()).replace(tzinfo=timezone.utc)
        except (ValueError, OverflowError):
            raise ValueError(f'has times in {shown(unit)}, not in a unit such as "hours since 2024-01-31".') from None
        return np.array([(moment - moments[0]).total_seconds() for moment in moments]), first

    def sheet(self, name: str | None) -> Sheet:
        """The map at its first time."""
        name = self.chosen(name)
        with self.opened() as dataset:
            variable, axes = dataset[name], coordinates_of(dataset, dataset[name])
            used = [line.dimensions[0] for line in axes.values()]
            for dimension, count in zip(variable.dimensions, variable.shape, strict=True):
                if count == 0 or (count > 1 and dimension not in used):
                    raise ValueError(f"has {count} values of {dimension} in {name}. Keep one, as with ncks -d.")
            in_degrees = is_called(axes["x"], DEGREES["x"]) and is_called(axes["y"], DEGREES["y"])
            origin, spacing, falls = zip(*(lattice_of(axes[axis], in_degrees) for axis in "xy"), strict=True)
            crs, unit = self.projection(dataset, variable), attribute(axes["x"], "units")
            if in_degrees and not projection.is_geographic(crs or ""):
                crs = WGS84
            elif crs and re.fullmatch(r"km|kilomet(er|re)s?", unit):
                factor, unit = 1000 / projection.unit_in(projection.parts(crs)[0])[1], ""
                origin, spacing = (tuple(value * factor for value in values) for values in (origin, spacing))
            doubt = 'has a grid_mapping that cannot be read. Say what it is in, as in crs = "EPSG:32756".'
            labels = Labels(
                axis_unit=unit,
                value_unit=attribute(variable, "units"),
                downward=attribute(variable, "positive").lower() == "down"
                or is_called(variable, f"(sea_floor_)?({DEPTHS}).*"),
                doubts=(doubt,) * bool(attribute(variable, "grid_mapping") and not crs),
            )
            raster = Raster(unread([len(axes[axis]) for axis in "xy"]), origin, spacing, crs, labels=labels)
            return Sheet(
                raster, partial(self.read, name, {axis: line.dimensions[0] for axis, line in axes.items()}, falls)
            )

    def projection(self, dataset: Any, variable: Any) -> str | None:
        if (mapping := dataset.variables.get(attribute(variable, "grid_mapping"))) is None:
            return None
        if "[" in (text := attribute(mapping, "crs_wkt") or attribute(mapping, "spatial_ref")):
            return text
        rasterio = import_extra("rasterio", "geo", "has a grid_mapping, which")
        with suppress(rasterio.errors.RasterioError), rasterio.open(f'netcdf:"{self.path}":{variable.name}') as image:
            return image.crs.to_wkt() if image.crs else None
        return None

    def read(
        self, name: str, dimensions: dict[str, str], falls: tuple[bool, ...], xs: slice, ys: slice, frame: int = 0
    ) -> tuple[Array, tuple[float, ...]]:
        with self.opened() as dataset:
            variable, index = dataset[name], dict[str | None, Any]({dimensions.get("t"): frame})
            for axis, cells, down in zip("xy", (xs, ys), falls, strict=True):
                index[dimensions[axis]] = in_file_order(cells, len(dataset.dimensions[dimensions[axis]]), down)
            unsigned = hasattr(variable, "_Unsigned")  # which the library heeds only as it unpacks
            variable.set_auto_scale(unsigned)
            values = np.ma.filled(
                variable[tuple(index.get(one, 0) for one in variable.dimensions)].astype(float), np.nan
            )
            guessed = clear_marks(values, (), self.nodata)
            if not unsigned:
                values *= getattr(variable, "scale_factor", 1)
                values += getattr(variable, "add_offset", 0)
            if variable.dimensions.index(dimensions["x"]) > variable.dimensions.index(dimensions["y"]):
                values = values.T
        return np.flip(values, tuple(np.flatnonzero(falls))), guessed


def is_map(axes: dict[str, Any]) -> bool:
    return "x" in axes and "y" in axes and axes["x"].dimensions != axes["y"].dimensions


def at_frame(sheet: Sheet, frame: int) -> Sheet:
    """A sheet of a NetCDF file at another of its times."""
    assert isinstance(sheet.read, partial)
    return replace(sheet, read=partial(sheet.read, frame=frame))
