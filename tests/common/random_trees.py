"""Small grids of every kind, and trees on them."""

import numpy as np

from amr.simulation.cell_values import blocks_of
from amr.simulation.stored_mesh import children_of
from amr.storage import Grid, Tree

MESHES = [  # cells, and which axes are periodic
    ((12,), "x"),
    ((9,), ""),
    ((8, 12), "xy"),
    ((9, 8), "y"),
    ((7, 10), ""),
    ((8, 4, 8), "xyz"),
    ((4, 6, 5), "x"),
    ((5, 4, 7), ""),
]


def box(cells, periodic="", block=4, upper=(1.0, 1.0, 1.0)):
    axes = len(cells)
    return Grid((0.0,) * axes, upper[:axes], cells, block, tuple(axis in periodic for axis in "xyz"[:axes]))


def random_tree(grid, levels=2):
    random, index = np.random.default_rng(1), [blocks_of(grid, 0)]
    for _ in range(levels):
        index.append(children_of(random.permutation(index[-1])[: -(-len(index[-1]) * 2 // 5)]))
    return Tree.sort(grid, np.repeat(range(levels + 1), list(map(len, index))), np.concatenate(index))[0]
