"""Made-up frames that are curved, padded or have a solid, and the same on one fine array as a reference."""

import itertools

import numpy as np
import tomli_w

from amr.storage import Frame, Grid, Tree

GAMMA = 1.4
RADIUS, DRY = 6371008.8, 1e-3
MESHES = {  # cells, coordinates, and whether there is a solid
    "padded line": ((13,), "cartesian", False),
    "padded plane": ((13, 10), "cartesian", False),
    "padded box": ((5, 6, 7), "cartesian", False),
    "sphere": ((12,), "spherical", False),
    "padded sphere": ((11,), "spherical", False),
    "disc": ((12,), "cylindrical", False),
    "cylinder": ((12, 8), "cylindrical", False),
    "solid plane": ((16, 12), "cartesian", True),
    "padded solid box": ((7, 6, 5), "cartesian", True),
    "padded solid cylinder": ((13, 10), "cylindrical", True),
}
FINEST = 2


def grid_of(cells, coordinates="cartesian", has_solid=False, block=4, inner=0.0):
    axes = len(cells)
    lower, upper = (inner, -0.5, 1.0)[:axes], (1.3, 0.5, 1.7)[:axes]
    return Grid(lower, upper, tuple(cells), block, (False,) * axes, None, coordinates, has_solid)


def tree_of(grid, levels=FINEST, seed=0, chance=0.5):
    """Refined at random, and always in the last corner, so that a padded one has blocks wholly outside."""
    random, cells = np.random.default_rng(seed), np.array(grid.cells)
    blocks = [(0, np.array(index)) for index in np.ndindex(*-(-cells // grid.block))]
    for level, index in blocks:
        last = ((cells << level) - 1) // grid.block
        if level < levels and (index <= last).all() and ((index == last).all() or random.random() < chance):
            blocks += [(level + 1, 2 * index + step) for step in itertools.product((0, 1), repeat=len(cells))]
    return Tree.sort(grid, *zip(*blocks, strict=True))[0]


def faces(grid, level):
    return [np.linspace(*span, (n << level) + 1) for *span, n in zip(grid.lower, grid.upper, grid.cells, strict=True)]


def points(grid, level):
    """x, y and z of the centres, each [x, y, z]. Unused axes are 0."""
    centres = np.meshgrid(*((each[1:] + each[:-1]) / 2 for each in faces(grid, level)), indexing="ij")
    return [*centres, *[0 * centres[0]] * (3 - len(centres))]


def volumes(grid, level):
    r, *others = faces(grid, level)
    if grid.coordinates == "geographic":  # Archimedes: a zone's area goes by its height along the axis
        return grid.radius**2 * np.outer(np.diff(np.radians(r)), np.diff(np.sin(np.radians(others[0]))))
    enclosed = {"cartesian": r, "cylindrical": np.pi * r**2, "spherical": 4 / 3 * np.pi * r**3}[grid.coordinates]
    return np.prod(np.meshgrid(*map(np.diff, (enclosed, *others)), indexing="ij"), axis=0)


def summed(values, halvings, reduce=np.sum):
    shape = [size for count in values.shape for size in (count >> halvings, 1 << halvings)]
    return reduce(values.reshape(shape), axis=tuple(range(1, len(shape), 2)))


def mean(values, weights, halvings):
    total = summed(weights, halvings)
    return summed(values * weights, halvings) / np.where(total > 0, total, 1)


def ball(x, y, z):
    return (np.hypot(np.hypot(x - 0.55, y), np.where(z, z - 1.3, 0)) < 0.37) * 1.0


def flow(grid, swirl=False):
    """A gas with a jump in it."""
    velocity = [lambda x, y, z: x * (1 - y), lambda x, y, z: 1 + 0.5 * x * x, lambda x, y, z: y - z]
    return {
        "density": lambda x, y, z: 2 + np.sin(3 * x + 2 * y + z) + (x + y > 1),
        **{f"velocity_{axis}": field for axis, field in zip(grid.axes, velocity, strict=False)},
        "pressure": lambda x, y, z: 3 + x * x - y,
        **({"velocity_phi": lambda x, y, z: x * (1 + y)} if swirl else {}),
    }


class Shaped:
    """Fields on the finest cells, averaged onto a tree.

    `fine` and `fluid` are the leaves' values painted back onto those cells, whose volumes are `volumes`.
    """

    def __init__(self, tree, fields=None, body=ball, kind="snapshot", finest=FINEST, **tables):
        grid = tree.grid
        fields = fields or flow(grid)
        at, self.volumes = points(grid, finest), volumes(grid, finest)
        solid = body(*at) if grid.has_solid else 0 * at[0]
        given = {name: (field(*at) + 0 * solid, self.volumes * (1 - solid)) for name, field in fields.items()}
        given |= {"solid": (solid, self.volumes)} if grid.has_solid else {}
        stored = {name: np.zeros((len(tree), *[grid.block] * grid.dimensions)) for name in given}
        self.fine = {name: np.full(solid.shape, np.nan) for name in given}
        for name, (values, weights) in given.items():
            means = [mean(values, weights, finest - level) for level in range(finest + 1)]
            for row, (level, index) in enumerate(zip(tree.level, tree.index, strict=True)):
                part = means[level][tuple(slice(n * grid.block, (n + 1) * grid.block) for n in index)]
                stored[name][(row, *map(slice, part.shape))] = part
                size = grid.block << finest - level
                if tree.leaf[row] and part.size:
                    spans = tuple(slice(n * size, (n + 1) * size) for n in index)
                    self.fine[name][spans] = np.kron(part, np.ones([1 << finest - level] * grid.dimensions))
        self.fluid = 1 - self.fine.get("solid", solid)
        swirl = {"swirl": True} if {"velocity_phi", "momentum_phi"} & set(fields) else {}
        case = tomli_w.dumps({"name": "shaped", "equations": {"kind": "euler", "gamma": GAMMA} | swirl} | tables)
        self.frame = Frame(kind, 0.25, 7, tree, {name: in_a_file(grid, each) for name, each in stored.items()}, case)


def in_a_file(grid, values):
    return values.transpose(0, *range(values.ndim - 1, 0, -1)).reshape(-1, *grid.block_shape).copy()


def globe(west=170.0, east=190.0, cells=(14, 12), south=20.0, north=68.0, has_solid=False):
    return Grid((west, south), (east, north), cells, 4, (False, False), None, "geographic", has_solid, RADIUS)


def water(tree, fields, **options):
    """The same, as shallow water."""
    equations = {"kind": "shallow_water", "gravity": 9.81, "dry_depth": DRY}
    return Shaped(tree, fields, **{"equations": equations} | options)


def shaped(mesh, **options):
    return Shaped(tree_of(grid_of(*MESHES[mesh])), **options)
