"""The projection that takes the divergence out of a field on the faces of a tree's leaves.

Faces are made single-valued and restricted to the roots, where one Poisson problem removes the divergence (Brackbill
and Barnes 1980). Each level then takes its parents' corrections, and evens out what is left among each cell's children.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from amr.analysis.blocks import spread
from amr.simulation.face_field import EVEN, ODD, Faces, along, batches, divergence, inside, largest
from amr.simulation.poisson import solve_poisson
from amr.storage import Tree
from amr.storage.tree import Integers, Reals

ROUND_OFF = 1e-14  # of the largest field
PASSES = 3  # the rounding of one pass's potential is removed by the next


def project(tree: Tree, faces: Faces, walls: NDArray[np.bool_], tolerance: float = ROUND_OFF) -> bool:
    """Correct the leaves' faces in place, and return whether they needed it. The parents' rows are overwritten.

    `walls` is by axis and end. The faces on the sides stay, but for a net flux, which walls are the last to take up.
    """
    projection = Projection(tree, faces[: tree.grid.dimensions])
    for done in range(PASSES):
        if projection.defect() <= tolerance * largest(projection.faces):
            return done > 0
        for level in range(tree.finest, -1, -1):
            projection.restrict(level)
            projection.join(level)
        projection.correct_roots(walls)
        for level in range(tree.finest):
            projection.correct_children(level)
    return True


def coarsened(normal: Reals, axis: int) -> Reals:
    """The faces across an axis of cells that are twice the size."""
    normal = normal[along(axis, EVEN)]
    for other in set(range(normal.ndim - 1)) - {axis}:
        normal = (normal[along(other, EVEN)] + normal[along(other, ODD)]) / 2
    return normal


class Projection:
    def __init__(self, tree: Tree, faces: Faces) -> None:
        self.tree, self.grid, self.faces = tree, tree.grid, faces
        self.batches = batches(tree.grid, tree.level)

    def rows(self, level: int) -> list[Integers]:
        return [rows for own, rows in self.batches if own == level]

    def divergence(self, level: int, rows: Integers) -> Reals:
        return divergence([normal[rows] for normal in self.faces], self.grid.spacing(level))

    def defect(self) -> float:
        """The largest difference between two versions of a face, or divergence times the least spacing."""
        defects = []
        for level in range(self.tree.finest, -1, -1):
            self.restrict(level)
            for normal, below, above, shared in self.seams(level):
                defects.append(largest([(normal[below, -1] - normal[above, 0]) * shared]))
            for rows in self.rows(level):
                within = self.divergence(level, rows) * inside(self.grid, level, self.tree.index[rows])
                defects.append(largest([within]) * self.grid.spacing(level).min())
        return max(defects)

    def seams(self, level: int) -> Iterator[tuple[Reals, Integers, Integers, NDArray[np.bool_]]]:
        """A component with its axis second, the blocks that meet across that, and where they do so in the domain."""
        for rows in self.rows(level):
            for axis, normal in enumerate(self.faces):
                index, count = self.tree.index[rows], self.grid.root_blocks[axis] << level
                index[:, axis] = (index[:, axis] + 1) % count
                above = self.tree.find(level, index)
                meet = (self.tree.level[above] == level) & (self.grid.periodic[axis] | (index[:, axis] > 0))
                shared = inside(self.grid, level, index[meet])[along(axis, 0)]
                yield np.moveaxis(normal, 1 + axis, 1), rows[meet], above[meet], shared

    def join(self, level: int) -> None:
        """Two leaves take the mean of their versions of a face. Otherwise the finer one holds."""
        leaf = self.tree.leaf
        for normal, below, above, shared in self.seams(level):
            share = ((1.0 + leaf[below] - leaf[above]) / 2).reshape(-1, *[1] * (shared.ndim - 1)) * shared
            normal[below, -1] = normal[above, 0] = (1 - share) * normal[below, -1] + share * normal[above, 0]

    def families(self, level: int) -> Iterator[tuple[Integers, list[tuple[Any, ...]]]]:
        """Children, and by axis their faces' place among their parents'. The lowest come last."""
        half, axes = self.grid.block // 2, range(self.grid.dimensions)
        for rows in self.rows(level):
            parents = rows[~self.tree.leaf[rows]]
            for child in reversed(range(2**self.grid.dimensions if len(parents) else 0)):
                first = [(child >> axis & 1) * half for axis in axes]
                places = [(parents, *(slice(first[n], first[n] + half + (n == axis)) for n in axes)) for axis in axes]
                yield self.tree.children[parents, child], places

    def restrict(self, level: int) -> None:
        """Onto a level. Of two children that share a face the lower wins, since the upper may lie past the domain."""
        for children, places in self.families(level):
            for axis, normal in enumerate(self.faces):
                normal[places[axis]] = coarsened(normal[children], axis)

    def correct_roots(self, walls: NDArray[np.bool_]) -> None:
        grid, spacing = self.grid, self.grid.spacing(0)

        def places(rows: Integers, across: int = -1) -> list[Integers]:
            firsts = self.tree.index[rows].T[..., None] * grid.block
            return spread([first + np.arange(grid.block + (axis == across)) for axis, first in enumerate(firsts)])

        source = np.empty(grid.root_blocks * grid.block)
        for rows in self.rows(0):
            source[tuple(places(rows))] = self.divergence(0, rows)
        source = source[tuple(map(slice, grid.cells))]
        leaks, potential = self.leaks(float(source.mean()), walls), solve_poisson(source, spacing, grid.periodic)

        def potential_in(cells: list[Integers]) -> Reals:
            limits = zip(cells, grid.cells, grid.periodic, strict=True)
            return potential[tuple(cell % n if periodic else cell.clip(0, n - 1) for cell, n, periodic in limits)]

        for rows in self.rows(0):
            for axis, (normal, (lower, upper)) in enumerate(zip(self.faces, leaks, strict=True)):
                above = places(rows, axis)
                below = [cells - (n == axis) for n, cells in enumerate(above)]
                leak = lower + (upper - lower) * above[axis] / grid.cells[axis]
                normal[rows] -= (potential_in(above) - potential_in(below)) / spacing[axis] + leak

    def leaks(self, mean: float, walls: NDArray[np.bool_]) -> Reals:
        """By axis and end, an even outward field on the open sides that accounts for the mean divergence."""
        ends = np.outer(np.logical_not(self.grid.periodic), [True, True])
        ends = ends & ~walls if (ends & ~walls).any() else ends
        return ends * [-1, 1] * (mean / (ends.sum(axis=1) / self.grid.width).sum() if ends.any() else 0.0)

    def correct_children(self, level: int) -> None:
        """Their outer faces shift with the parent's. The inner ones take a gradient among each 2^D cells."""
        axes, spacing = self.grid.dimensions, self.grid.spacing(level + 1)
        green = solve_poisson(np.eye(2**axes).reshape(-1, *[2] * axes), spacing, [False] * axes).reshape(2**axes, -1)
        pairs, last = range(2, 2 * axes + 1, 2), range(-axes, 0)
        for children, places in self.families(level):
            faces = [normal[children] for normal in self.faces]
            for axis, normal in enumerate(faces):
                shift = self.faces[axis][places[axis]] - coarsened(normal, axis)
                for other in set(range(axes)) - {axis}:
                    shift = shift.repeat(2, 1 + other)
                normal[along(axis, EVEN)] += shift
            source = divergence(faces, spacing)
            groups = np.moveaxis(source.reshape(-1, *[self.grid.block // 2, 2] * axes), pairs, last)
            groups = (groups.reshape(-1, 2**axes) @ green).reshape(groups.shape)
            potential = np.moveaxis(groups, last, pairs).reshape(source.shape)
            for axis, normal in enumerate(faces):
                normal[along(axis, ODD)] -= (potential[along(axis, ODD)] - potential[along(axis, EVEN)]) / spacing[axis]
                self.faces[axis][children] = normal
