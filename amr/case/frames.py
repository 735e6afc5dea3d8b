"""Coefficients that vary in space and time: a NetCDF file with times, or { files = "radar/*.tif", every = 300 }."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import date, datetime
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from amr.case.clock import moment, seconds_until
from amr.case.options import OPTIONS, file_path
from amr.case.polygons import matching_files
from amr.case.scope import Scope
from amr.case.sources import RASTER_KEYS, FileSource
from amr.case.values import real
from amr.expressions.operations import Array
from amr.inputs import Raster, RasterSeries
from amr.inputs.netcdf import NetcdfFile, at_frame
from amr.inputs.polygons import combined
from amr.inputs.raster import SLACK
from amr.inputs.windows import needed, present
from amr.support.faults import Undecided, UnknownKey, read_each, shown
from amr.support.limits import MAX_FRAMES, MAX_SAMPLES

FILES_KEYS = ("files", "every", "times", *RASTER_KEYS[1:])


def netcdf_series(source: FileSource, least: float) -> RasterSeries:
    file, scope = source.file.content, source.scope
    assert isinstance(file, NetcdfFile)
    check_plane(scope)

    def frames(count: int) -> Iterator[Raster]:
        for frame in range(count):
            try:
                yield source.covering(source.placed(at_frame(sheet, frame)), least)
            except Undecided:
                raise
            except ValueError as fault:
                raise ValueError(f"{fault} That is at time index {frame}, counting from 0.") from None

    sheet = source.sheet(2, in_time=True)
    with source.blamed(), file.opened():
        times, first = file.times(source.options.get("variable"))
        times = times + (seconds_until(first, scope) if first else 0)
        series = stacked(frames(len(times)), times, scope)
    return replace(series, sha256=source.file.sha256 or series.sha256, named=(("file", str(source.path)),))


def listed_series(entries: dict[str, Any], scope: Scope, least: float) -> RasterSeries:
    check_plane(scope)

    def option(key: str, entry: Any) -> Any:
        if key not in FILES_KEYS:
            raise UnknownKey(FILES_KEYS)
        readers: dict[str, Any] = {"files": listed_files, "every": partial(real, above=0), "times": listed_times}
        return (readers | OPTIONS)[key](entry, scope)

    options = read_each(entries, option)
    pattern, paths = options.pop("files")
    if ("every" in options) == ("times" in options):
        raise ValueError("must have either every, the seconds from one file to the next, or times, one for each file.")
    if not 2 <= len(paths) <= MAX_FRAMES:
        raise ValueError(f"must name from 2 to {MAX_FRAMES:,} files, not {len(paths):,}.")
    times = seconds_of(options["times"], scope) if "times" in options else options["every"] * np.arange(len(paths))
    if len(times) != len(paths):
        raise ValueError(f"has {len(times)} times for {len(paths)} files.")
    shared = {key: entry for key, entry in entries.items() if key in RASTER_KEYS}
    # Each file gets a store of its own, so that only its window is kept.
    sources = (FileSource(shared | {"file": str(path)}, replace(scope, files={}), RASTER_KEYS) for path in paths)
    if scope.crs is None:
        scope.crs = FileSource(shared | {"file": str(paths[0])}, scope, RASTER_KEYS).sheet(2).raster.crs
    series = stacked((source.raster(least) for source in sources), times, scope)
    named = str(pattern) if pattern else tuple(map(str, paths))
    return replace(series, path=pattern or paths[0], named=(("files", named),), options=tuple(sorted(options.items())))


def check_plane(scope: Scope) -> None:
    if scope.dimensions != 2:
        raise ValueError(f"is a series of maps, which needs a mesh of two dimensions, not {scope.dimensions}.")


def listed_files(value: Any, scope: Scope) -> tuple[Path | None, list[Path]]:
    """A pattern's files are in the order of the numbers in their names, so that 10 follows 9."""
    if isinstance(value, list):
        return None, list(read_each(dict(enumerate(value)), lambda _, name: file_path(name, scope)).values())
    if not isinstance(value, str):
        raise ValueError(f'must be a pattern such as "radar/*.tif", or a list of paths, not {shown(value)}.')
    pattern, paths = matching_files(value, scope)
    return pattern, sorted(paths, key=lambda path: re.sub(r"\d+", lambda digits: digits[0].zfill(32), str(path)))


def listed_times(value: Any, scope: Scope) -> tuple[float | datetime, ...]:
    if not isinstance(value, list) or not value:
        raise ValueError(f"must be a list of seconds, or of dates and times, not {shown(value)}.")
    dated = isinstance(value[0], date) or bool(re.match(r"\d{4}-\d\d-\d\d", str(value[0])))
    times: list[Any] = list(
        read_each(dict(enumerate(value)), lambda _, at: moment(at) if dated else real(at, scope)).values()
    )
    if dated and len({at.tzinfo is None for at in times}) > 1:
        raise ValueError("has times both with and without a zone. Give one throughout.")
    if late := [at for at in range(1, len(times)) if times[at] <= times[at - 1]]:
        raise ValueError(f"must rise, but has {times[late[0]]} after {times[late[0] - 1]}.")
    return tuple(times)


def seconds_of(times: tuple[Any, ...], scope: Scope) -> Array:
    if isinstance(times[0], datetime):
        return seconds_until(times[0], scope) + np.array([(at - times[0]).total_seconds() for at in times])
    return np.array(times)


def stacked(frames: Iterable[Raster], times: Array, scope: Scope) -> RasterSeries:
    """Only the samples around the domain are kept."""
    hashes, guessed = [], set[float]()
    for number, frame in enumerate(frames):
        cells = [
            present(needed(frame, axis, *ends), frame.values.shape[axis])
            for axis, ends in enumerate(zip(*scope.box, strict=True))
        ]
        origin = tuple(
            at + span.start * step for at, span, step in zip(frame.origin, cells, frame.spacing, strict=True)
        )
        part = frame.values[tuple(slice(span.start, span.stop) for span in cells)]
        if not number:
            if part.size * len(times) > MAX_SAMPLES:
                raise ValueError(
                    f"has {len(times)} maps of {part.shape[0]} x {part.shape[1]} samples in the domain, and the limit "
                    f"is {MAX_SAMPLES} in all. Keep the times of the run, or thin the maps."
                )
            first, values = replace(frame, values=part, origin=origin), np.empty((len(times), *part.shape))
        shifts = (
            np.abs(np.subtract(origin, first.origin)) + np.abs(np.subtract(frame.spacing, first.spacing)) * part.shape
        )
        if part.shape != first.values.shape or (shifts > SLACK * np.array(first.spacing)).any():
            raise ValueError(f"has maps on different lattices, {first.path} and {frame.path}. Resample them to one.")
        values[number] = part
        hashes.append(frame.sha256 + frame.side_cars)
        guessed.update(frame.labels.guessed)
    values.flags.writeable = False
    return RasterSeries(
        times.astype(float),
        values,
        first.origin,
        first.spacing,
        floor=first.floor,
        crs=first.crs,
        path=first.path,
        sha256=combined([*hashes, repr(np.diff(times).round(3).tolist())]),
        options=first.options,
        labels=replace(first.labels, guessed=tuple(sorted(guessed))),
    )
