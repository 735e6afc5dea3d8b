"""A map that is tabulated in time, such as a radar's rain."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from amr.expressions.expression import Opaque, as_array, spread
from amr.expressions.operations import Array
from amr.inputs.labels import Labels
from amr.inputs.raster import Raster


@dataclass(frozen=True)
class RasterSeries(Opaque):
    """A `Raster` at each of its times, and linear between them. Before and after them it is `outside`, or else held."""

    times: Array = field(compare=False)
    values: Array = field(compare=False)  # indexed [t, x, y], without gaps
    origin: tuple[float, ...]  # of the first sample
    spacing: tuple[float, ...]
    outside: float | None = None
    floor: float = -np.inf  # which extrapolation does not go below
    crs: str | None = field(default=None, compare=False)
    path: Path = field(default=Path(), compare=False)  # a file, a pattern, or the first of a list
    named: tuple[tuple[str, Any], ...] = field(default=(), compare=False)  # the key file or files, with whole paths
    sha256: str = ""
    options: tuple[tuple[str, Any], ...] = ()  # what the case gives beside those
    labels: Labels = field(default_factory=Labels, compare=False)

    variables = frozenset("xyt")

    def evaluate(self, **arrays: ArrayLike) -> Array:
        x, y, t = (as_array(arrays[name]) for name in "xyt")
        frame = np.interp(t, self.times, np.arange(len(self.times)))
        stack = Raster(self.values, (0, *self.origin), (1, *self.spacing), floor=self.floor)
        values = stack.evaluate(x=frame, y=x, z=y)
        if self.outside is not None:
            values = np.where((t < self.times[0]) | (t > self.times[-1]), self.outside, values)
        return spread(values, list(map(as_array, arrays.values())))
