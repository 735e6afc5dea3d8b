"""A list as a value: layers, as in [0.04, { polygons = "roads.geojson", value = 0.02 }]."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from amr.case.polygons import POLYGON_KEYS, check_listed, polygon_source, refuse_as_raster
from amr.case.scope import Scope
from amr.case.sources import LAYER_KEYS, FileSource
from amr.case.values import bounded, real, rule
from amr.expressions.expression import Expression
from amr.expressions.operations import AXES, Array
from amr.inputs import Raster
from amr.inputs.covers import Outside, named, outside_of
from amr.inputs.layer_search import backdrop, search
from amr.inputs.layers import Attribute, Layer, Layers
from amr.inputs.polygons import Polygons, check_count
from amr.support.faults import Faults, MissingKey, UnknownKey, read_each, shown
from amr.support.limits import MAX_LAYERS

AMOUNTS = ("value", "add")
ATTRIBUTE_KEYS = ("attribute", "scale", "fill")
ROUND_OFF = 1e-12


def refuse_lone_layer(entries: dict[str, Any]) -> None:
    if keys := [key for key in ("polygons", "where") if key in entries]:
        raise ValueError(
            f"has {keys[0]}, which gives a value only in part of the domain. "
            f"List it over one for the rest, as in [0, {{ {keys[0]} = ..., value = 1 }}]."
        )


def layered(
    entries: list[Any], scope: Scope, least: float = -math.inf, above: float = -math.inf, is_bed: bool = False
) -> Layers:
    if scope.dimensions == 3:
        raise ValueError("is a list of layers, which need a mesh of one or two dimensions. Give an expression.")
    if not 1 <= len(entries) <= MAX_LAYERS:
        raise ValueError(f"must list from 1 to {MAX_LAYERS} layers, not {len(entries)}.")

    def read(number: int, entry: Any) -> Layer:
        layer = layer_of(entry, scope, least, above, is_bed)
        if number and is_everywhere(layer):
            raise ValueError("covers the whole domain, and so hides the layers before it. Later layers win.")
        if layer.adds and not number:
            raise ValueError("adds to the layers before it, but is the first. Start the list with a value.")
        return layer

    parts = tuple(read_each(dict(enumerate(entries)), read).values())
    polygons = [layer.region for layer in parts if isinstance(layer.region, Polygons)]
    check_listed(sum(len(part.points) for part in polygons if not part.path.name))
    check_count(sum(len(part.points) for part in polygons))
    layers = Layers(parts, scope["mesh.lower"], scope["mesh.upper"])
    outside = own_outside(layers) if is_bed else scope.outside
    check_values(layers, scope, outside, least, above)
    if outside and not is_everywhere(parts[0]):
        return replace(layers, floor=least, backdrop=backdrop(layers, outside))
    return replace(layers, floor=least)


def is_everywhere(layer: Layer) -> bool:
    return isinstance(layer.value, Expression) and layer.region is None and not layer.adds


def own_outside(bed: Layers) -> Outside | None:
    kinds = {dict(raster.options).get("outside") for raster in bed.rasters} - {None}
    if len(kinds) > 1:
        raise ValueError('has both outside = "wall" and outside = "outlet". Give one, for all that no raster covers.')
    if kinds and is_everywhere(bed.layers[0]):
        raise ValueError("has outside, but its first layer gives a value everywhere. Remove one of the two.")
    return outside_of(bed.rasters, bed.lower, bed.upper)


def layer_of(entry: Any, scope: Scope, least: float, above: float, is_bed: bool) -> Layer:
    if isinstance(entry, list):
        raise ValueError("is a list within a list of layers. Give points as { polygons = [[0, 0], ...], value = 1 }.")
    if not isinstance(entry, dict):
        return Layer(steady(entry, scope, least, above))
    if "file" in entry:
        refuse_as_raster(entry)
        source = FileSource(entry, scope, (*LAYER_KEYS, *["outside"] * is_bed))
        adds = source.options.get("add", False)
        if adds and "outside" in source.options:
            raise ValueError("has both add and outside. Give outside to a raster that holds the bed itself.")
        return Layer(source.patch() if adds else source.patch(least, above), adds=adds)
    keys = (*POLYGON_KEYS, *AMOUNTS) if "polygons" in entry else ("file", "polygons", "where", *AMOUNTS)
    if unknown := [key for key in entry if key not in keys]:
        raise Faults({key: UnknownKey(keys) for key in unknown})
    if len(amounts := [key for key in AMOUNTS if key in entry]) != 1:
        raise ValueError("must have either value, which replaces what lies below, or add, which adds to it.")
    key, given = amounts[0], entry[amounts[0]]
    if key == "add":
        least = above = -math.inf
    region: Polygons | Expression | None = None
    if "polygons" in entry:
        if scope.dimensions == 1:
            raise ValueError('has polygons, but the mesh has no y axis. Give a stretch, as in where = "1 < x < 2".')
        column = given.get("attribute") if isinstance(given, dict) else None
        source_keys = {name: value for name, value in entry.items() if name != key}
        region = polygon_source(source_keys, scope, column if isinstance(column, str) else None)
    elif "where" in entry:
        region = read_each({"where": entry["where"]}, lambda _, text: steady(text, scope))["where"]

    def amount(_: str, value: Any) -> Expression | Attribute:
        if isinstance(region, Polygons) and isinstance(value, dict):
            return attribute(value, region, scope, least, above)
        try:
            return steady(value, scope, least, above)
        except ValueError as fault:
            if isinstance(region, Polygons) and region.path.name and str(value).isidentifier() and str(fault):
                raise ValueError(f"{fault} For a column of the file, write {{ attribute = {shown(value)} }}.") from None
            raise

    return Layer(read_each({key: given}, amount)[key], region, key == "add")


def steady(value: Any, scope: Scope, least: float = -math.inf, above: float = -math.inf) -> Expression:
    result = bounded(value, scope, (*scope.axes, "t"), least, above)
    if "t" in result.variables:
        raise ValueError("depends on t, but layers do not change in time. Use only the coordinates.")
    return result


def attribute(entries: dict[str, Any], polygons: Polygons, scope: Scope, least: float, above: float) -> Attribute:
    def option(key: str, entry: Any) -> Any:
        if key not in ATTRIBUTE_KEYS:
            raise UnknownKey(ATTRIBUTE_KEYS)
        if entry is None:
            raise MissingKey
        if key == "attribute" and not isinstance(entry, str):
            raise ValueError(f"must be the name of a column in quotes, not {shown(entry)}.")
        return entry if key == "attribute" else real(entry, scope)

    options = read_each({"attribute": None} | entries, option)
    if polygons.values is None:
        raise ValueError("names an attribute, but points that the case lists have none. Give a number.")
    values, used = polygons.values * options.get("scale", 1.0), np.unique(polygons.features)
    values[np.isnan(values)] = options.get("fill", np.nan)
    if (wrong := ~(np.isfinite(values) & (values >= least) & (values > above))[used]).any():
        feature = used[wrong.argmax()]
        x, y = polygons.points[polygons.starts[np.searchsorted(polygons.features, feature)]]
        place = f"feature {feature} of {polygons.path}, counting from 0, at x = {x:.12g}, y = {y:.12g}"
        if not np.isfinite(values[feature]):
            raise ValueError(f"has no {options['attribute']} for {place}. Give it one, or add fill beside attribute.")
        raise ValueError(f"is {values[feature]:.12g} for {place}, and values must be {rule(least, above)}.")
    return Attribute(tuple(options.items()), np.where(np.isin(np.arange(len(values)), used), values, values[used[0]]))


def check_values(layers: Layers, scope: Scope, outside: Outside | None, least: float, above: float) -> None:
    """Down to half the spacing of the finest raster or the finest cells, and to within small polygons."""
    cells = np.subtract(layers.upper, layers.lower) / scope["mesh.cells"] / 2 ** scope["mesh.max_level"]
    spacings = [min(layer.value.spacing) for layer in layers.layers if isinstance(layer.value, Raster)]

    def is_wrong(points: Array, values: Array) -> Any:
        wrong = ~(np.isfinite(values) & (values >= least - ROUND_OFF) & (values > above))
        if outside:  # whose edge another lattice follows only to within a cell
            return wrong & ~(np.isnan(values) & outside.touches(points, max(spacings, default=0)))
        return wrong

    rings = [
        np.subtract(*layer.region.boxes()[::-1]).min() / 4
        for layer in layers.layers
        if isinstance(layer.region, Polygons)
    ]
    size = max(min([*cells, *spacings, *rings]) / 2, cells.min() / 1024)
    point = search(layers, outside, is_wrong, max(least, np.nextafter(above, np.inf)), size)
    if point is None:
        return
    place = ", ".join(f"{axis} = {along:.12g}" for axis, along in zip(AXES, point, strict=False))
    if np.isfinite(value := float(layers.evaluate(**named(point)))):
        raise ValueError(f"is {value:.12g} at {place}, and values must be {rule(least, above)}.")
    corner = point[:, None]
    if any(layer.covers(corner, corner)[1][0] and not layer.adds for layer in layers.indexed):
        raise ValueError(f"is {value} at {place}. It must be finite.")
    raise ValueError(
        f"has no value at {place}, which none of its layers covers. Start the list with a number or a wider raster, "
        "or move mesh.lower and mesh.upper. On a raster of the bed, outside leaves such places out of the model."
    )
