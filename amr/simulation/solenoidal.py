"""The projection that takes the divergence out of a field on the faces of a tree's leaves.

Faces are made single-valued and restricted to the roots, where one Poisson problem removes the divergence (Brackbill
and Barnes 1980). Each level then takes its parents' corrections, and evens out what is left among each cell's children.
"""

import math
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from amr.analysis.blocks import spread
from amr.ranks import ALONE, Team
from amr.ranks.homes import Cut, Slabs, ask, rounds, tell
from amr.simulation.face_field import (
    CELLS_AT_ONCE,
    EVEN,
    LOWER,
    ODD,
    UPPER,
    Faces,
    along,
    divergence,
    inside,
    largest,
)
from amr.simulation.poisson import solve_poisson
from amr.storage import Tree
from amr.storage.tree import Integers, Reals

ROUND_OFF = 1e-14  # of the largest field
PASSES = 3  # the rounding of one pass's potential is removed by the next


def project(
    tree: Tree,
    faces: Faces,
    walls: NDArray[np.bool_],
    tolerance: float = ROUND_OFF,
    team: Team = ALONE,
    owners: Integers | None = None,
) -> bool:
    """Correct the leaves' faces in place, and return whether they needed it. The parents' rows are overwritten.

    `walls` is by axis and end. The faces on the sides stay, but for a net flux, which walls are the last to take up.
    Each rank has the faces of the rows that it owns, and no bit depends on which those are.
    """
    projection = Projection(tree, faces[: tree.grid.dimensions], team, 0 * tree.level if owners is None else owners)
    for done in range(PASSES):
        if projection.defect() <= tolerance * max(team.allgather(largest(projection.faces))):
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
    """Blocks go by their rows in the tree. `place` leads from one of this rank's to its faces."""

    def __init__(self, tree: Tree, faces: Faces, team: Team, owners: Integers) -> None:
        self.tree, self.grid, self.faces, self.team, self.owners = tree, tree.grid, faces, team, owners
        own, self.place = np.flatnonzero(owners == team.rank), np.cumsum(owners == team.rank) - 1
        self.levels = [own[tree.level[own] == level] for level in range(tree.finest + 1)]
        self.at_once = CELLS_AT_ONCE // self.grid.block**self.grid.dimensions

    def batches(self, rows: Integers) -> Iterator[Integers]:
        """As many on every rank."""
        return (rows[some] for some in rounds(self.team, len(rows), self.at_once))

    def borrow(self, rows: Integers, normal: Reals, part: tuple[Any, ...]) -> Reals:
        """A part of a component in any rank's blocks."""
        return ask(self.team, self.owners[rows], rows, lambda own: normal[(self.place[own], *part)])

    def divergence(self, level: int, rows: Integers) -> Reals:
        """It is zero past the domain."""
        values = divergence([normal[self.place[rows]] for normal in self.faces], self.grid.spacing(level))
        return np.where(inside(self.grid, level, self.tree.index[rows]), values, 0) if self.grid.is_padded else values

    def defect(self) -> float:
        """The largest difference between two versions of a face, or divergence times the least spacing."""
        defects = [0.0]
        for level in range(self.tree.finest, -1, -1):
            self.restrict(level)
            for normal, below, above, shared in self.seams(level):
                defects.append(largest([(normal[self.place[below], -1] - self.borrow(above, normal, (0,))) * shared]))
            for rows in self.batches(self.levels[level]):
                defects.append(largest([self.divergence(level, rows)]) * self.grid.spacing(level).min())
        return max(self.team.allgather(max(defects)))

    def seams(self, level: int) -> Iterator[tuple[Reals, Integers, Integers, NDArray[np.bool_]]]:
        """A component with its axis second, the blocks that meet across that, and where they do so in the domain."""
        for rows in self.batches(self.levels[level]):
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
            joined = (1 - share) * normal[self.place[below], -1] + share * self.borrow(above, normal, (0,))
            normal[self.place[below], -1] = joined
            own, joined = tell(self.team, self.owners[above], above, joined)
            normal[self.place[own], 0] = joined

    def over(self, child: int, axis: int) -> tuple[slice, ...]:
        """A parent's faces across an axis that lie over one of its children."""
        half = self.grid.block // 2
        firsts = [(child >> n & 1) * half for n in range(self.grid.dimensions)]
        return tuple(slice(first, first + half + (n == axis)) for n, first in enumerate(firsts))

    def coarsened(self, axis: int, rows: Integers) -> Reals:
        return coarsened(self.faces[axis][self.place[rows]], axis)

    def restrict(self, level: int) -> None:
        """Onto a level. Of two children that share a face the lower wins, since the upper may lie past the domain."""
        own = self.levels[level]
        for parents in self.batches(own[~self.tree.leaf[own]]):
            for child in reversed(range(2**self.grid.dimensions)):
                children = self.tree.children[parents, child]
                for axis, normal in enumerate(self.faces):
                    means = ask(self.team, self.owners[children], children, partial(self.coarsened, axis))
                    normal[(self.place[parents], *self.over(child, axis))] = means

    def root_cells(self, rows: Integers, margin: int = 0) -> list[Integers]:
        """By axis, as (block, n)."""
        return list(self.tree.index[rows].T[..., None] * self.grid.block + np.arange(-margin, self.grid.block + margin))

    def root_divergence(self) -> tuple[Slabs, float]:
        """In one array, after an axis of one, and its mean."""
        grid, cut, sums = self.grid, Cut.even(self.team, self.grid.cells[0], self.grid.block), list[float]()
        padded = Cut(self.team, -(-cut.ends // grid.block) * grid.block)
        shape = padded.own.stop - padded.own.start, *grid.root_blocks[1:] * grid.block
        source = Slabs(np.empty(shape), padded, 0)
        for rows in self.batches(self.levels[0]):
            source.put(spread(self.root_cells(rows)), values := self.divergence(0, rows))
            sums += map(np.sum, values)
        within = source.own[(None, slice(cut.own.stop - cut.own.start), *map(slice, grid.cells[1:]))]
        return Slabs(within, cut, 1), math.fsum(np.concatenate(self.team.allgather(sums))) / math.prod(grid.cells)

    def correct_roots(self, walls: NDArray[np.bool_]) -> None:
        grid, spacing, (source, mean) = self.grid, self.grid.spacing(0), self.root_divergence()
        leaks, potential = self.leaks(mean, walls), solve_poisson(source, spacing, grid.periodic)
        for rows in self.batches(self.levels[0]):
            limits = zip(lines := self.root_cells(rows, margin=1), grid.cells, grid.periodic, strict=True)
            cells = spread([line % n if periodic else line.clip(0, n - 1) for line, n, periodic in limits])
            around = potential.take([np.zeros(1, int), *cells])
            for axis, (normal, (lower, upper)) in enumerate(zip(self.faces, leaks, strict=True)):
                across = around[(..., *(slice(None) if n == axis else slice(1, -1) for n in range(grid.dimensions)))]
                leak = lower + (upper - lower) * spread(lines)[axis][along(axis, UPPER)] / grid.cells[axis]
                rise = across[along(axis, UPPER)] - across[along(axis, LOWER)]
                normal[self.place[rows]] -= rise / spacing[axis] + leak

    def leaks(self, mean: float, walls: NDArray[np.bool_]) -> Reals:
        """By axis and end, an even outward field on the open sides that accounts for the mean divergence."""
        ends = np.outer(np.logical_not(self.grid.periodic), [True, True])
        ends = ends & ~walls if (ends & ~walls).any() else ends
        return ends * [-1, 1] * (mean / (ends.sum(axis=1) / self.grid.width).sum() if ends.any() else 0.0)

    def families(self, level: int) -> Iterator[tuple[Integers, int, Integers]]:
        """This rank's children of a level's blocks, which child they all are, and their parents."""
        parents = np.flatnonzero((self.tree.level == level) & ~self.tree.leaf)
        for child, children in enumerate(self.tree.children.T):
            for some in self.batches(parents[self.owners[children[parents]] == self.team.rank]):
                yield children[some], child, some

    def correct_children(self, level: int) -> None:
        """Their outer faces shift with the parent's. The inner ones take a gradient among each 2^D cells."""
        axes, spacing = self.grid.dimensions, self.grid.spacing(level + 1)
        sources = Slabs.whole(np.eye(2**axes).reshape(-1, *[2] * axes))
        green = solve_poisson(sources, spacing, [False] * axes).own.reshape(2**axes, -1)
        cells: list[Any] = [(..., *(ODD if bit else EVEN for bit in corner)) for corner in np.ndindex(*[2] * axes)]
        for children, child, parents in self.families(level):
            faces = [normal[self.place[children]] for normal in self.faces]
            for axis, normal in enumerate(faces):
                shift = self.borrow(parents, self.faces[axis], self.over(child, axis)) - coarsened(normal, axis)
                for other in set(range(axes)) - {axis}:
                    shift = shift.repeat(2, 1 + other)
                normal[along(axis, EVEN)] += shift
            source = divergence(faces, spacing)
            potential, parts = np.empty_like(source), [source[cell].copy() for cell in cells]
            for cell, weights in zip(cells, green.T, strict=True):  # a product of matrices would round by their size
                potential[cell] = sum(map(np.multiply, parts, weights))
            for axis, normal in enumerate(faces):
                normal[along(axis, ODD)] -= (potential[along(axis, ODD)] - potential[along(axis, EVEN)]) / spacing[axis]
                self.faces[axis][self.place[children]] = normal
