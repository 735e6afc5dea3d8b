"""The equilibrium of a run that starts from a file with the same one.

It is carried onto the new mesh just as the gas is, so that a gas which equalled it in every cell still does.
"""

from collections.abc import Mapping
from functools import partial
from itertools import product
from operator import itemgetter
from typing import Any

import numpy as np

from amr.analysis.blocks import Blocks, Formula
from amr.case import Case, Expression, Raster
from amr.case.stored import Stored, StoredState
from amr.storage import volumes
from amr.storage.tree import Reals

KEY = "equations.equilibrium.{}"
OFFSETS = (np.arange(4) + 0.5) / 4 - 0.5  # of the samples in a cell, as when that run began


def is_the_same(name: str, source: Expression | Raster, earlier: Mapping[str, Any]) -> bool:
    written = earlier.get("equations", {}).get("equilibrium", {}).get(name)
    if isinstance(source, Raster):
        same_file = earlier.get("inputs", {}).get(KEY.format(name), {}).get("sha256") == source.sha256
        return same_file and written.get("scale") == dict(source.options).get("scale")
    try:
        return Expression.parse(str(written), parameters=earlier.get("parameters")) == source
    except ValueError:
        return False


def sampled(source: Expression | Raster, blocks: Blocks) -> Reals:
    """Each sample counts by the area of the face through it."""
    grid, centres = blocks.source.tree.grid, blocks.centres()
    shifts = list(product(*(OFFSETS if axis in source.variables else [0] for axis in centres)))
    total, weights = np.zeros(blocks.shape), np.zeros(())
    for shift in shifts:
        steps = np.multiply(shift, blocks.spacing)
        points, weight = [at + step for at, step in zip(centres.values(), steps, strict=True)], np.ones(())
        for axis in volumes.weighted_axes(grid):
            weight = weight * volumes.weight(grid, axis, points[axis], points[axis])
        total += weight * source.evaluate(**dict(zip(centres, points, strict=True)))
        weights = weights + weight
    return total / weights


def stored_atmosphere(case: Case, file: StoredState) -> dict[str, Formula]:
    """Its fields in the file's cells, by key, or none. A checkpoint holds them, and for a snapshot they are sampled."""
    given, snapshot = case.equations.terms.get("equilibrium", {}), file.snapshot
    kept = all(isinstance(case.initial[name], Stored) for name in given)
    if not kept or not all(is_the_same(name, source, snapshot.case) for name, source in given.items()):
        return {}
    return {
        KEY.format(name): itemgetter(f"equilibrium_{name}")
        if f"equilibrium_{name}" in snapshot.fields
        else partial(sampled, source)
        for name, source in given.items()
    }
