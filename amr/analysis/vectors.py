"""The size and the curl of a vector whose components are fields, such as velocity_x, velocity_y and velocity_z."""

from collections.abc import Callable, Iterable
from operator import itemgetter

import numpy as np

from amr.analysis.blocks import Blocks, Formula
from amr.storage.tree import Reals

Slope = Callable[[Blocks, Formula, int], Reals]  # of a field along an axis


def length(components: Iterable[Reals]) -> Reals:
    return np.sqrt(sum(component**2 for component in components))


def curl(vector: str, axis: int, q: Blocks, slope: Slope = Blocks.derivative) -> Reals:
    """Its component along an axis. Nothing varies along an axis that the mesh lacks."""

    def rate(component: int, along: int) -> Reals:
        if along >= q.source.tree.grid.dimensions:
            return np.zeros(q.shape)
        return slope(q, itemgetter(f"{vector}_{'xyz'[component]}"), along)

    a, b = (axis + 1) % 3, (axis + 2) % 3
    return rate(b, a) - rate(a, b)


def curl_size(vector: str, q: Blocks, slope: Slope = Blocks.derivative) -> Reals:
    return length(curl(vector, axis, q, slope) for axis in range(3))
