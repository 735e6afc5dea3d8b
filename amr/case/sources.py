"""Values that a case takes from files, as in { file = "terrain.asc", scale = -1 }."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from amr.case.scope import Scope
from amr.case.values import as_list, choice, has_control_characters, integer, real, rule
from amr.inputs import DataFile, Raster, Series
from amr.inputs.files import find_file
from amr.inputs.gaps import rimmed
from amr.inputs.raster import scaled
from amr.support.faults import Faults, MissingKey, Undecided, UnknownKey, read_each, shown

SERIES_KEYS = ("file", "scale", "column", "time_column", "decimal", "nodata")
RASTER_KEYS = ("file", "scale", "fill", "column", "x_column", "y_column", "decimal", "nodata")
COOLING_KEYS = ("file", "scale", "column", "temperature_column", "log", "floor", "decimal", "nodata")
MAX_MARKS = 16


def file_path(value: Any, scope: Scope) -> Path:
    if not isinstance(value, str) or not value.strip() or has_control_characters(value):
        raise ValueError(f"must be a path in quotes, with / between folders, not {shown(value)}.")
    return find_file(value.strip(), scope.folders)


def decimal_mark(value: Any, scope: Scope) -> str:
    if value not in (".", ","):
        raise ValueError(f'must be "." or ",", not {shown(value)}.')
    return value


def truth_value(value: Any, scope: Scope) -> bool:
    if not isinstance(value, bool):
        raise ValueError(f"must be true or false, without quotes, not {shown(value)}.")
    return value


def nodata_marks(value: Any, scope: Scope) -> tuple[float, ...]:
    if len(marks := as_list(value)) > MAX_MARKS:
        raise ValueError(f"has {len(marks)} marks, and the limit is {MAX_MARKS}.")
    return tuple(real(mark, scope) for mark in marks)


OPTIONS: dict[str, Callable[[Any, Scope], Any]] = {
    "file": file_path,
    "scale": real,
    "fill": real,
    "nodata": nodata_marks,
    **dict.fromkeys(("column", "time_column", "temperature_column", "x_column", "y_column"), partial(integer, least=1)),
    "log": truth_value,
    "add": truth_value,
    "floor": partial(real, above=0),
    "decimal": decimal_mark,
    "along": lambda value, scope: choice(value, scope, ("x", "t")),
}


class FileSource:
    """A table that names a file, with its options read and the file parsed."""

    def __init__(self, entries: dict[str, Any], scope: Scope, keys: tuple[str, ...]) -> None:
        keys += ("time_column",) * ("along" in keys)  # a coefficient may be a series

        def option(key: str, entry: Any) -> Any:
            if key not in keys:
                raise UnknownKey(keys)
            if entry is None:
                raise MissingKey
            return OPTIONS[key](entry, scope)

        self.scope, self.options = scope, read_each({"file": None} | entries, option)
        self.path = self.options.pop("file")
        self.scale, self.column = self.options.get("scale", 1.0), self.options.get("column")
        places = {name.removesuffix("_column"): at for name, at in self.options.items() if name.endswith("_column")}
        places = {name.replace("temperature", "time"): at for name, at in places.items()}  # a curve is read as a series
        reading = (self.path, self.options.get("decimal"), self.options.get("nodata"))
        key = (*reading, *places.items())
        if key not in scope.files:
            try:
                with np.errstate(all="ignore"):
                    scope.files[key] = DataFile(*reading, places)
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

    def raster(self, least: float = -np.inf, above: float = -np.inf, extrudes: bool = False) -> Raster:
        """A raster that covers the domain, has no gaps, and keeps to a bound within the domain."""
        scope = self.scope
        with self.blamed():
            raw = None if self.file.is_array else self.file.raster(scope.dimensions, self.column)
            lower, upper = scope["mesh.lower"], scope["mesh.upper"]
            raw = raw or self.file.array(lower, upper, extrudes)
            window = raw.window(lower, upper)
            raster = raw.completed(window, self.scale, self.options.get("fill"))
            inside = raster.values[window]
            if (lowest := float(inside.min())) < least or lowest <= above:
                index = np.unravel_index(inside.argmin(), inside.shape)
                place = raster.position([at + cells.start for at, cells in zip(index, window, strict=True)])
                raise ValueError(f"gives {lowest:.12g} at {place}, and values must be {rule(least, above)}.")
        floor = lowest if above > -np.inf else least
        return replace(raster, options=tuple(sorted(self.options.items())), floor=floor)

    def patch(self, least: float = -np.inf, above: float = -np.inf) -> Raster:
        """A raster as a layer: it may have gaps, and need not cover the domain."""
        scope = self.scope
        with self.blamed():
            raw = None if self.file.is_array else self.file.raster(scope.dimensions, self.column)
            raw = raw or self.file.array(scope["mesh.lower"], scope["mesh.upper"])
            values = scaled(raw.values, self.scale)
            values[~np.isfinite(values)] = self.options.get("fill", np.nan)
            if (wrong := (values < least) | (values <= above)).any():
                index = np.unravel_index(wrong.argmax(), wrong.shape)
                raise ValueError(
                    f"gives {values[index]:.12g} at {raw.position(index)}, and values must be {rule(least, above)}."
                )
        gaps = np.isnan(values)
        raster = replace(raw, values=rimmed(values), gaps=gaps) if gaps.any() else replace(raw, values=values)
        return replace(raster, options=tuple(sorted(self.options.items())), floor=least)

    def series(self, least: float = -np.inf, above: float = -np.inf) -> Series:
        with self.blamed():
            if "fill" in self.options:
                raise ValueError("is a series, which has no gaps to fill. Remove fill.")
            series = self.file.series(self.scale, self.column)
            if (lowest := float(series.values.min())) < least or lowest <= above:
                time = series.times[series.values.argmin()]
                raise ValueError(f"gives {lowest:.12g} at t = {time:.12g}, and values must be {rule(least, above)}.")
        return replace(series, options=tuple(sorted(self.options.items())))


def outline(scope: Scope) -> Raster:
    """The raster from which the mesh takes what it leaves out: the bed's, or else the first in [initial]."""
    initial = scope.document.get("initial")
    entries = initial if isinstance(initial, dict) else {}
    for name in sorted(entries, key=lambda name: name != "bed"):
        layers = entries[name] if isinstance(entries[name], list) else []
        files = [layer for layer in layers if isinstance(layer, dict) and "file" in layer and not layer.get("add")]
        if isinstance(entry := files[0] if files else entries[name], dict) and "function" not in entry:
            dimensions = scope.axis_count
            try:
                source = FileSource(entry, scope, (*RASTER_KEYS, "add"))
                if not source.file.is_array:
                    dimensions = dimensions or (1 if source.file.has_two_columns else 2)
                    with source.blamed():
                        return source.file.raster(dimensions, source.column)
            except ValueError:
                scope.axis_count = dimensions or 2  # so that [initial] is read, and reports this fault
                raise Undecided from None
    raise MissingKey


def settle_axes(scope: Scope) -> None:
    """Where the mesh has no list to count, a raster's axes are the case's."""
    if scope.axis_count is None:
        with suppress(MissingKey, Undecided):
            scope.axis_count = outline(scope).values.ndim
