"""What the mesh takes from the case's rasters: its projection, its axes, its extent and its spacing."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from amr.case.options import projection_name
from amr.case.scope import Scope
from amr.case.sources import LAYER_KEYS, FileSource
from amr.inputs.placing import check_degrees, needs_converting
from amr.inputs.projection import is_geographic, name_of
from amr.inputs.transforms import WGS84, inner_box, moved_box, moved_spacing, wkt_of
from amr.support.faults import MissingKey, Undecided, shown
from amr.support.limits import MAX_LATITUDE

ANY_KEYS = (*LAYER_KEYS, "outside", "along")


@dataclass(frozen=True)
class Outline:
    lower: tuple[float, ...]
    upper: tuple[float, ...]
    spacing: tuple[float, ...]


def file_tables(value: Any) -> Iterator[dict[str, Any]]:
    if isinstance(value, dict) and "file" in value:
        yield value
    elif isinstance(value, dict | list):
        for entry in value.values() if isinstance(value, dict) else value:
            yield from file_tables(entry)


def initial_entries(scope: Scope) -> list[Any]:
    """The bed comes first."""
    entries = given if isinstance(given := scope.document.get("initial"), dict) else {}
    return [entries[name] for name in sorted(entries, key=lambda name: name != "bed")]


def map_projection(value: Any, scope: Scope) -> str | None:
    """mesh.crs as it is given. It settles `scope.crs`, to which every map is converted."""
    if value is None:
        scope.crs = WGS84 if scope.is_geographic else first_projection(scope)
        return None
    wkt = wkt_of(name := projection_name(value, scope))
    if is_geographic(wkt) and not scope.is_geographic:
        raise ValueError(
            f'is {shown(name_of(wkt))}, which is in degrees. Add mesh.coordinates = "geographic", '
            "or name a projection in metres."
        )
    if scope.is_geographic and not is_geographic(wkt):
        raise ValueError(
            f"is {shown(name_of(wkt))}, a projection onto a plane, but mesh.coordinates is geographic. Remove one."
        )
    scope.crs = wkt
    return name


def first_projection(scope: Scope) -> str | None:
    for entries in file_tables([*initial_entries(scope), *map(scope.document.get, ("equations", "mesh"))]):
        with suppress(ValueError):  # which is reported in its own place
            source = FileSource(entries, scope, ANY_KEYS)
            is_named = source.file.may_have_projection or "crs" in source.options
            if is_named and scope.axis_count != 1 and (crs := source.sheet(2, in_time=True).raster.crs):
                return crs
    return None


def outline(scope: Scope) -> Outline:
    """That of the raster from which the mesh takes what it leaves out: the bed's, or else the first in [initial]."""
    for entry in initial_entries(scope):
        if isinstance(entry, list):
            entry = next((layer for layer in file_tables(entry) if not layer.get("add")), None)
        if isinstance(entry, dict) and "function" not in entry:
            dimensions = scope.axis_count
            try:
                source = FileSource(entry, scope, ANY_KEYS)
                if not source.file.is_array:
                    dimensions = dimensions or (1 if source.file.has_two_columns else 2)
                    return outline_of(source, dimensions)
            except ValueError as fault:
                scope.axis_count = dimensions or 2  # so that [initial] is read, and reports this fault
                raise fault if isinstance(fault, MissingKey) else Undecided from None
    raise MissingKey


def outline_of(source: FileSource, dimensions: int) -> Outline:
    raster, scope = source.sheet(dimensions).raster, source.scope
    lower, upper, spacing = raster.lower, raster.upper, raster.spacing
    if dimensions == 1:
        return Outline(lower, upper, spacing)
    if "mesh.crs" not in scope.accepted:
        raise Undecided
    try:
        if raster.crs and scope.crs and needs_converting(raster, scope.crs):
            box: Any = scope.accepted.get("mesh.lower"), scope.accepted.get("mesh.upper")
            if not all(box):  # a catchment is taken whole, and of any other raster a rectangle within it
                box = (moved_box if "outside" in source.options else inner_box)(raster.crs, scope.crs, (lower, upper))
            if not box:
                raise ValueError("leaves no rectangle within it once it is reprojected.")
            return Outline(box[0], box[1], moved_spacing(raster.crs, scope.crs, spacing, box))
        if scope.is_geographic:
            check_degrees((lower, upper), min(max(spacing), 10))
            lower = (
                raster.origin[0] if upper[0] - lower[0] > 360 + spacing[0] / 2 else lower[0],
                max(lower[1], -MAX_LATITUDE),
            )
            upper = min(upper[0], lower[0] + 360), min(upper[1], MAX_LATITUDE)
    except ValueError as fault:
        raise MissingKey(f"It cannot be taken from {source.path}, which {fault}") from None
    return Outline(lower, upper, spacing)


def settle_axes(scope: Scope) -> None:
    """Where the mesh has no list to count, a raster's axes are the case's."""
    if scope.axis_count is None:
        with suppress(MissingKey, Undecided):
            scope.axis_count = len(outline(scope).lower)
