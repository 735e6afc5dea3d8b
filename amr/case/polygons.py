"""Polygons that a case lists or takes from files, as in { polygons = "buildings/*.csv" }."""

import glob
import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from amr.case.options import OPTIONS, file_path
from amr.case.scope import Scope
from amr.case.sources import view_of
from amr.case.values import has_control_characters, real
from amr.inputs.polygon_placing import placed_polygons
from amr.inputs.polygons import Polygons, check_count, read_polygons
from amr.support.faults import UnknownKey, read_each, shown
from amr.support.limits import MAX_LISTED_POINTS, MAX_POLYGON_FILES

POLYGON_KEYS = ("polygons", "layer", "x_column", "y_column", "decimal", "crs")
POLYGON_ENDINGS = (".geojson", ".json", ".shp", ".gpkg")


def refuse_as_raster(entries: dict[str, Any]) -> None:
    if str(entries["file"]).lower().endswith(POLYGON_ENDINGS):
        raise ValueError(f"takes a raster as its file. Write {{ polygons = {shown(entries['file'])} }}.")


def polygon_source(entries: dict[str, Any], scope: Scope, attribute: str | None = None) -> Polygons:
    from_files = isinstance(entries["polygons"], str)

    def option(key: str, entry: Any) -> Any:
        if key not in POLYGON_KEYS:
            raise UnknownKey(POLYGON_KEYS)
        if key == "polygons":
            return matching_files(entry, scope) if from_files else listed_polygons(entry, scope)
        if not from_files:
            raise ValueError("applies only to polygons in files. Remove it.")
        return str(entry) if key == "layer" else OPTIONS[key](entry, scope)

    options = read_each(entries, option)
    if not from_files:
        listed = options["polygons"]
        if not scope.is_geographic:
            return listed
        return replace(placed_polygons(listed, view_of(scope)), listed=listed)
    pattern, paths = options.pop("polygons")
    parts, count, view = [], 0, view_of(scope)
    for path in paths:
        try:
            with np.errstate(all="ignore"):
                parts.append(placed_polygons(read_polygons(path, options, attribute), view))
            check_count(count := count + len(parts[-1].points))
        except ValueError as fault:
            raise ValueError(f"cannot use {path}: it {fault}") from None
    return replace(Polygons.joined(parts), path=pattern, options=tuple(sorted(options.items())))


def matching_files(name: str, scope: Scope) -> tuple[Path, list[Path]]:
    """The absolute form of a path or a pattern, and its files in order."""
    try:
        path = file_path(name, scope)
        return path, [path]
    except ValueError:
        if glob.escape(name) == name or has_control_characters(name):
            raise
    relative = os.path.expanduser(name.strip().replace("\\", "/"))
    patterns = [Path(glob.escape(str(folder.resolve())), relative) for folder in scope.folders]
    for pattern in patterns:
        if paths := sorted(map(Path, filter(os.path.isfile, glob.iglob(str(pattern))))):
            if len(paths) > MAX_POLYGON_FILES:
                raise ValueError(f"matches {len(paths):,} files, and the limit is {MAX_POLYGON_FILES:,}.")
            return pattern, paths
    raise ValueError(f"names {patterns[0]}, which matches no file. Paths are relative to the case file.")


def listed_polygons(value: Any, scope: Scope) -> Polygons:
    """A list of points, or of such lists."""
    if not isinstance(value, list) or not value or not isinstance(value[0], list):
        raise ValueError(f"must be a path, or a list of points such as [[0, 0], [1, 0], [0, 1]], not {shown(value)}.")
    several = any(isinstance(entry, list) for entry in value[0])
    check_listed(sum(len(ring) for ring in value if isinstance(ring, list)) if several else len(value))

    def point(_: int, entry: Any) -> list[float]:
        if not isinstance(entry, list) or len(entry) != 2:
            raise ValueError(f"must be a point [x, y], not {shown(entry)}.")
        return [real(coordinate, scope) for coordinate in entry]

    def ring(_: int, entry: Any) -> Polygons:
        if not isinstance(entry, list):
            raise ValueError(f"must be a list of points, not {shown(entry)}.")
        return Polygons.of_ring(np.array(list(read_each(dict(enumerate(entry)), point).values())))

    return Polygons.joined(list(read_each(dict(enumerate(value)), ring).values())) if several else ring(0, value)


def check_listed(count: int) -> None:
    if count > MAX_LISTED_POINTS:
        raise ValueError(f"lists {count:,} points, and the limit is {MAX_LISTED_POINTS:,}. Put the polygons in files.")
