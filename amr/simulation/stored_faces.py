"""The magnetic field in `initial.file`: its means in the new cells, and a checkpoint's own faces where they fit."""

import numpy as np
from numpy.typing import NDArray

from amr.analysis.remap import Bounded, faces_in, level_to_hold, overlapping_leaves, remap
from amr.case.stored import Stored
from amr.simulation.cell_values import centres_of
from amr.storage import Grid
from amr.storage.tree import Integers, Reals
from solvers.system import MAGNETIC, SLOPES


def stored_means(source: Stored, grid: Grid, level: int, index: Integers) -> Reals:
    snapshot = source.file.snapshot
    profile = Bounded({name: snapshot.range(name) for name in source.fields})
    means = np.moveaxis(remap(snapshot.source, profile, grid, level, index), -1, 0)
    return source.within(centres_of(grid, level, index) | dict(zip(profile.names, means, strict=True)))


def is_as_stored(source: object) -> bool:
    """Whether a field is the file's own, unchanged."""
    return isinstance(source, Stored) and source.formula.program == (source.name,)


def stored_slopes(source: Stored, grid: Grid, level: int, index: Integers) -> tuple[NDArray[np.bool_], Reals]:
    """Which blocks have just the cells of a checkpoint's leaves, and a component's slopes in those."""
    known = np.zeros(len(index), bool)
    if not (is_as_stored(source) and source.file.has(name := SLOPES[MAGNETIC.index(source.name)])):
        return known, np.empty(0)
    snapshot, tree = source.file.snapshot, source.file.snapshot.tree
    own = level - int(level_to_hold(grid, tree, 0))  # the file's level with cells of this size
    if own >= 0:
        counts = np.array(grid.cells) << level
        lower, upper = faces_in(tree, own, grid, level, np.stack([0 * counts, counts]))
        if not (lower % 1).any() and (upper - lower == counts).all():
            numbers, rows = overlapping_leaves(tree, grid, level, np.minimum(index, (counts - 1) // grid.block))
            known = ~np.isin(np.arange(len(index)), numbers[tree.level[rows] != own])
    if not known.any():
        return known, np.empty(0)
    return known, remap(snapshot.source, Bounded({name: (-np.inf, np.inf)}), grid, level, index[known])[..., 0]
