"""Looking for a place at which layers give no value, or one that is too low."""

from collections.abc import Callable
from itertools import product

import numpy as np

from amr.expressions.operations import Array
from amr.inputs.covers import Mask, named, ranges_of
from amr.inputs.layers import Layers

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


def search(layers: Layers, is_wrong: Callable[[Array, Array], Mask], allowed: float, size: float) -> Array | None:
    """A point at which `is_wrong(points, values)`, or None.

    Boxes whose bounds are not finite or are below `allowed` are halved until they are smaller than `size`.
    """
    low, high = first_boxes(layers)
    while low.size:
        middle = (low + high) / 2
        if (wrong := is_wrong(middle, layers.evaluate(**named(middle)))).any():
            return middle[:, wrong.argmax()]
        least = layers.bounds(**ranges_of(low, high))[0]
        doubtful = np.flatnonzero(~(np.isfinite(least) & (least >= allowed)) & ((high - low).max(axis=0) > size))
        doubtful = doubtful[:: len(doubtful) * 2 ** len(low) // MOST_BOXES + 1]
        low, middle, high = low[:, doubtful], middle[:, doubtful], high[:, doubtful]
        halves = np.array(list(product((False, True), repeat=len(low))))[..., None]
        low, high = (np.hstack(list(np.where(halves, *ends))) for ends in ((middle, low), (high, middle)))
    return None
