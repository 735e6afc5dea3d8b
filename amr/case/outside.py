"""A bed whose no-data marks what lies outside the model, as in { file = "catchment.tif", outside = "wall" }."""

from contextlib import suppress
from typing import Any

from amr.case.layers import layered, refuse_lone_layer
from amr.case.maps import file_tables
from amr.case.scope import Scope
from amr.case.sources import RASTER_KEYS, FileSource
from amr.inputs import Layers, Raster
from amr.inputs.covers import Outside, outside_of


def bed_source(entry: dict[str, Any] | list[Any], scope: Scope) -> Raster | Layers:
    if scope.bed is None:
        if isinstance(entry, list):
            scope.bed = layered(entry, scope, is_bed=True)
        else:
            refuse_lone_layer(entry)
            scope.bed = FileSource(entry, scope, (*RASTER_KEYS, "outside")).raster()
    return scope.bed


def settle_outside(scope: Scope) -> Outside | None:
    """The mesh and other rasters need it, so such a bed is read before them."""
    initial = scope.document.get("initial")
    entry: Any = initial.get("bed") if isinstance(initial, dict) else None
    if any("outside" in table for table in file_tables(entry)):
        with suppress(ValueError):  # which [initial] reports
            bed = bed_source(entry, scope)
            scope.outside = outside_of(bed.rasters if isinstance(bed, Layers) else [bed], *scope.box)
    return scope.outside
