"""Giving cells that hold no fluid the values of fluid nearby."""

from collections.abc import Sequence
from itertools import count

import numpy as np
from numpy.typing import NDArray

from amr.analysis.blocks import Blocks, Formula, Source
from amr.errors import InputError
from amr.storage.tree import Integers, Reals


def nearest(known: NDArray[np.bool_], axes: Sequence[int], steps: int | None = None) -> Integers:
    """For each cell the flat place of a known one, found by steps to a neighbour along these axes, or else -1."""
    places = np.where(known, np.arange(known.size).reshape(known.shape), -1)
    for _ in count() if steps is None else range(steps):
        grown = False
        for axis in axes:
            along = np.moveaxis(places, axis, 0)
            before = along.copy()
            for here, beside in ((along[1:], before[:-1]), (along[:-1], before[1:])):
                taken = (here < 0) & (beside >= 0)
                here[taken], grown = beside[taken], grown or bool(taken.any())
        if not grown:
            break
    return places


def filled(blocks: Blocks, values_of: Formula) -> Reals:
    """Values of leaves as [block, x, y, z, field]. A solid cell gets those of a near fluid cell in its block.

    A wholly solid block gets the mean of a leaf nearby.
    """
    source, values = blocks.source, np.where(blocks.has_fluid[..., None], values_of(blocks), 0.0)
    if not source.tree.grid.has_solid:
        return values
    axes = tuple(range(1, len(blocks.shape)))
    solid = ~blocks.has_fluid.any(axis=axes)
    cut = ~solid & ~blocks.has_fluid.all(axis=axes)
    values[cut] = values[cut].reshape(-1, values.shape[-1])[nearest(blocks.has_fluid[cut], axes)]
    if solid.any():
        donors, place = np.unique(_donors(source)[blocks.rows[solid]], return_inverse=True)
        means = [np.mean(values_of(q), axis=axes, where=q.has_fluid[..., None]) for q in source.batches(donors)]
        values[solid] = np.expand_dims(np.concatenate(means)[place], axes)
    return values


def _donors(source: Source) -> Integers:
    """For each block a leaf with fluid: one under its nearest ancestor that has any, or under a root nearby."""
    tree, donors = source.tree, np.full(len(source.tree), -1)
    if not len(source.fluid_leaves):
        raise InputError("The file's domain is wholly solid, so it has no state to start from.")
    donors[source.fluid_leaves] = source.fluid_leaves
    parents = [rows.start + np.flatnonzero(~tree.leaf[rows]) for rows in tree.level_rows()]
    for rows in reversed(parents):
        donors[rows] = donors[tree.children[rows]].max(axis=1)
    roots = donors[tree.roots]
    donors[tree.roots] = roots.take(nearest(roots >= 0, range(roots.ndim)))
    for rows in parents:
        own = donors[tree.children[rows]]
        donors[tree.children[rows]] = np.where(own < 0, donors[rows, None], own)
    return donors
