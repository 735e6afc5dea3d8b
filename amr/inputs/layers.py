"""A value that is put together from numbers, expressions, rasters and polygons. Later layers win."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from amr.expressions.expression import Expression, Opaque, as_array, spread
from amr.expressions.operations import AXES, Array
from amr.inputs.covers import Mask, RasterCover, corners_of, named, ranges_of, shape_covers
from amr.inputs.polygon_index import PolygonIndex
from amr.inputs.polygons import Polygons
from amr.inputs.raster import Raster


@dataclass(frozen=True, eq=False)
class Attribute:
    """A number for each feature of some polygons, from a column of their file."""

    options: tuple[tuple[str, Any], ...]  # as the case gives them
    values: Array

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Attribute) and self.options == other.options and np.array_equal(self.values, other.values)
        )

    def __hash__(self) -> int:
        return hash(self.options)

    def written(self) -> dict[str, Any]:
        return dict(self.options)


@dataclass(frozen=True)
class Layer:
    """A raster shows where it has data. Another value shows within its region, or everywhere if it has none."""

    value: Expression | Raster | Attribute
    region: Polygons | Expression | None = None
    adds: bool = False

    def written(self) -> Any:
        if isinstance(self.value, Raster) or (self.region is None and not self.adds):
            return self.value
        region = {"polygons" if isinstance(self.region, Polygons) else "where": self.region} if self.region else {}
        return region | {"add" if self.adds else "value": self.value}


class IndexedLayer:
    """A layer, ready for questions about points and boxes within a domain."""

    def __init__(self, layer: Layer, lower: Sequence[float], upper: Sequence[float]) -> None:
        self.value, self.adds, region = layer.value, layer.adds, layer.region
        self.cover = RasterCover(self.value) if isinstance(self.value, Raster) else None
        self.region = PolygonIndex(region, lower, upper) if isinstance(region, Polygons) else region
        self.box: tuple[Any, Any] = (self.cover.lower, self.cover.upper) if self.cover else (lower, upper)
        if isinstance(region, Polygons):
            self.box = region.points.min(axis=0), region.points.max(axis=0)

    def paint(self, points: list[Array], places: list[Array], result: Array) -> None:
        """A region is tested at `places`. Only the points in its bounding box are looked at."""
        places = places if self.region else points
        within = [(along >= low) & (along <= high) for along, low, high in zip(places, *self.box, strict=True)]
        if not all(along.any() for along in within):
            return
        if all(along.all() for along in within):
            self.apply(points, places, result)
            return
        chosen = np.broadcast_to(within[0] & within[-1], result.shape)
        part = result[chosen]
        points, places = ([np.broadcast_to(along, result.shape)[chosen] for along in all_] for all_ in (points, places))
        self.apply(points, places, part)
        result[chosen] = part

    def apply(self, points: list[Array], places: list[Array], result: Array) -> None:
        shows: Any = True
        if isinstance(self.value, Attribute):
            assert isinstance(self.region, PolygonIndex)
            features = self.region.locate(*places)
            values, shows = self.value.values[features], features >= 0
        else:
            values = self.value.evaluate(**named(points))
            if gaps := self.cover and self.cover.gaps:
                shows = gaps.evaluate(**named(points)) == 0
            elif self.region:
                shows = self.region.evaluate(**named(places)) != 0
        np.copyto(result, result + values if self.adds else values, where=shows)

    def covers(self, low: Array, high: Array) -> tuple[Mask, Mask]:
        if self.cover:
            return self.cover.covers(low, high)
        everywhere = np.ones(low.shape[1], bool)
        return shape_covers(self.region, low, high) if self.region else (everywhere, everywhere)

    @cached_property
    def extremes(self) -> tuple[float, float]:
        """Extrapolation over the last half cell goes beyond a raster's values."""
        assert not isinstance(self.value, Expression)
        least, most = float(self.value.values.min()), float(self.value.values.max())
        if isinstance(self.value, Attribute):
            return least, most
        return max(least - 2 * (most - least), self.value.floor), most + 2 * (most - least)

    def bounds(self, low: Array, high: Array) -> tuple[Any, Any]:
        return self.value.bounds(**ranges_of(low, high)) if isinstance(self.value, Expression) else self.extremes

    @property
    def spacing(self) -> float:
        if isinstance(self.value, Raster):
            return min(self.value.spacing)
        return 0.0 if isinstance(self.value, Expression) and self.value.variables else math.inf


@dataclass(frozen=True)
class Layers(Opaque):
    """It is NaN where no layer gives a value, which a valid case has nowhere. It is level beyond the domain."""

    layers: tuple[Layer, ...]
    lower: tuple[float, ...]
    upper: tuple[float, ...]
    floor: float = -math.inf  # which round-off and extrapolation do not go below
    backdrop: Raster | None = field(default=None, compare=False)  # shows outside the model, where no layer does
    cell: tuple[
        float, ...
    ] = ()  # if given, the size of cells that lie wholly in a region or out of it, by their centres

    @property
    def variables(self) -> frozenset[str]:
        return frozenset(AXES[: len(self.lower)])

    @property
    def rasters(self) -> list[Raster]:
        """Those that give values, rather than add to them."""
        return [layer.value for layer in self.layers if isinstance(layer.value, Raster) and not layer.adds]

    @cached_property
    def indexed(self) -> list[IndexedLayer]:
        below = [Layer(self.backdrop)] if self.backdrop else []
        return [IndexedLayer(layer, self.lower, self.upper) for layer in (*below, *self.layers)]

    def written(self) -> tuple[Layer, ...]:
        return self.layers

    def clipped(self, points: Sequence[Array] | Array) -> list[Array]:
        """Polygons that end on an upper side do not hold the points on it."""
        ends = zip(points, self.lower, np.nextafter(self.upper, -np.inf), strict=True)
        return [as_array(np.clip(along, low, high)) for along, low, high in ends]

    def evaluate(self, **arrays: ArrayLike) -> Array:
        points = self.clipped([as_array(arrays[axis]) for axis in AXES[: len(self.lower)]])
        result = np.full(np.broadcast_shapes(*(along.shape for along in points)), np.nan)
        cells = zip(points, self.lower, self.cell, strict=False)
        places = [low + (np.floor((along - low) / size) + 0.5) * size for along, low, size in cells] or points
        with np.errstate(all="ignore"):
            for layer in self.indexed:
                layer.paint(points, places, result)
        if self.floor > -math.inf:
            np.maximum(result, self.floor, out=result)
        return spread(result, list(map(as_array, arrays.values())))

    def showing(self, low: Array, high: Array) -> Iterator[tuple[IndexedLayer, Array, Array, Mask, Mask]]:
        """Each layer, with the boxes within the domain and whether it surely and possibly shows in each."""
        low, high = np.array(self.clipped(low)), np.array(self.clipped(high))
        return ((layer, low, high, *layer.covers(low, high)) for layer in self.indexed)

    def bounds(self, **ranges: tuple[ArrayLike, ArrayLike]) -> tuple[Array, Array]:
        """Never too narrow, and (-inf, inf) where no one layer surely gives a value."""
        *corners, shape = corners_of(ranges, len(self.lower))
        least, most = np.full(math.prod(shape), -np.inf), np.full(math.prod(shape), np.inf)
        for layer, low, high, surely, possibly in self.showing(corners[0], corners[1]):
            bottom, top = layer.bounds(low, high)
            if layer.adds:
                bottom, top = least + bottom, most + top
            least = np.where(surely, bottom, np.where(possibly, np.minimum(least, bottom), least))
            most = np.where(surely, top, np.where(possibly, np.maximum(most, top), most))
        return np.maximum(least, self.floor).reshape(shape), np.maximum(most, self.floor).reshape(shape)

    def detail(self, lower: ArrayLike, upper: ArrayLike) -> Array:
        """For boxes with corners (n, D), the finest spacing of what shows in each. It may err towards finer.

        That is a raster's own, 0 at an edge or where an expression varies, and infinity where the value is constant.
        """
        finest = np.full(len(as_array(lower)), np.inf)
        for layer, _, _, surely, possibly in self.showing(as_array(lower).T, as_array(upper).T):
            own = np.minimum(finest, layer.spacing) if layer.adds else layer.spacing
            finest = np.where(surely, own, np.where(possibly, 0.0, finest))
        return finest
