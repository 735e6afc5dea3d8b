"""Where layers give no value, or one that is too low: finding such a place, and filling those outside the model."""

import math
from collections.abc import Callable
from dataclasses import replace
from itertools import product

import numpy as np

from amr.expressions.operations import Array
from amr.inputs.covers import Mask, Outside, named, ranges_of, shape_covers
from amr.inputs.gaps import nearest_filled
from amr.inputs.layers import Layers
from amr.inputs.raster import Raster, check_size

FIRST_BOXES = 32  # along an axis
MOST_BOXES = 2**19  # that are looked at in one round


def first_boxes(layers: Layers) -> tuple[Array, Array]:
    """They are cut at the rim of every raster, so that no slit between two is missed."""
    edges = []
    for axis, (low, high) in enumerate(zip(layers.lower, layers.upper, strict=True)):
        rims = [corner[axis] for layer in layers.indexed if layer.cover for corner in layer.box]
        edges.append(np.union1d(np.linspace(low, high, FIRST_BOXES + 1), np.clip(rims, low, high)))
    lower, upper = (np.meshgrid(*(along[part] for along in edges)) for part in (slice(-1), slice(1, None)))
    return np.reshape(lower, (len(edges), -1)), np.reshape(upper, (len(edges), -1))


def search(
    layers: Layers, outside: Outside | None, is_wrong: Callable[[Array, Array], Mask], allowed: float, size: float
) -> Array | None:
    """A point at which `is_wrong(points, values)`, or None.

    Boxes whose bounds are not finite or are below `allowed` are halved until they are smaller than `size`.
    """
    low, high = first_boxes(layers)
    while low.size:
        middle = (low + high) / 2
        if (wrong := is_wrong(middle, layers.evaluate(**named(middle)))).any():
            return middle[:, wrong.argmax()]
        least = layers.bounds(**ranges_of(low, high))[0]
        if outside:
            least = np.where(shape_covers(outside, low, high)[0], max(allowed, 0), least)
        doubtful = np.flatnonzero(~(np.isfinite(least) & (least >= allowed)) & ((high - low).max(axis=0) > size))
        doubtful = doubtful[:: len(doubtful) * 2 ** len(low) // MOST_BOXES + 1]
        low, middle, high = low[:, doubtful], middle[:, doubtful], high[:, doubtful]
        halves = np.array(list(product((False, True), repeat=len(low))))[..., None]
        low, high = (np.hstack(list(np.where(halves, *ends))) for ends in ((middle, low), (high, middle)))
    return None


def backdrop(layers: Layers, outside: Outside) -> Raster:
    """The nearest value that the layers give, before anything is added, on the lattice of their first raster."""
    model = (layers.rasters or outside.rasters)[0]
    spans = [range(math.floor(first), math.ceil(last)) for first, last in model.places(layers.lower, layers.upper)]
    check_size(list(map(len, spans)))
    axes = [at + step * np.array(span) for at, step, span in zip(model.origin, model.spacing, spans, strict=True)]
    plain = replace(layers, layers=tuple(layer for layer in layers.layers if not layer.adds))
    values = nearest_filled(plain.evaluate(**named(np.ix_(*axes))), model.spacing)
    return Raster(values, tuple(float(along[0]) for along in axes), model.spacing, floor=float(values.min()))
