"""Which cells of which blocks a rank's own must read. A relation is a function of the readers' level."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import numpy as np

from amr.mesh.layout import COARSER
from amr.mesh.pool import Integers
from amr.sharing.forest import NONE, Forest, corners


@dataclass(frozen=True)
class Wants:
    """Boxes in blocks of one level that other ranks hold."""

    slots: Integers
    low: Integers  # (n, D)
    high: Integers
    readers: Integers = field(default_factory=lambda: NONE)  # the blocks that must wait for them
    holders: Integers | None = None  # if those are not their owners


@dataclass(frozen=True)
class Relation:
    wants: Callable[..., Wants]
    source: int  # the level that is read, from that of the readers
    rests_on: tuple[int, ...]  # likewise the levels whose change outdates it


def relation(source: int, *rests_on: int) -> Callable[[Callable[..., Wants]], Relation]:
    return lambda wants: Relation(wants, source, (source, *rests_on))


def is_remote(forest: Forest, slots: Integers) -> Any:
    return (slots >= 0) & (forest.owner.take(slots, mode="clip") != forest.rank)


def whole(forest: Forest, slots: Integers, holders: Integers | None = None) -> Wants:
    if holders is None:
        slots = np.unique(slots[is_remote(forest, slots)])
    low = np.zeros((len(slots), forest.layout.dimensions), int)
    return Wants(slots, low, low + forest.layout.block, holders=holders)


def bounding(slots: Integers, low: Integers, high: Integers, readers: Integers = NONE) -> Wants:
    """One box for each block."""
    order = np.argsort(slots)
    slots, firsts = np.unique(slots[order], return_index=True)
    return Wants(slots, np.minimum.reduceat(low[order], firsts), np.maximum.reduceat(high[order], firsts), readers)


@cache
def containers(axes: int) -> Integers:
    """For the strip in each direction, a bit for each other whose strip of the same block holds it."""
    sides = corners(3, axes) - 1
    holds = ((sides[None] == sides[:, None]) | (sides[None] == 0)).all(axis=2) & ~np.eye(len(sides), dtype=bool)
    return holds @ (1 << np.arange(len(sides)))


@relation(0)
def neighbours(forest: Forest, level: int, reach: int, corners_too: bool) -> Wants:
    """Their strips, so many cells deep."""
    own, block = forest.own(level), forest.layout.block
    links = forest.links(level, own)
    remote = is_remote(forest, links) & (corners_too | (abs(forest.sides).sum(axis=1) == 1))
    rows, directions = np.nonzero(remote)
    slots, ghosts = np.unique(links[rows, directions], return_inverse=True)
    masks = np.zeros(len(slots), int)
    np.bitwise_or.at(masks, ghosts, 1 << directions)
    wanted = masks[:, None] >> np.arange(len(forest.sides)) & 1
    ghosts, directions = np.nonzero(wanted & (masks[:, None] & containers(forest.layout.dimensions) == 0))
    sides, reach = forest.sides[directions], min(reach, block)
    low, high = np.where(sides < 0, block - reach, 0), np.where(sides > 0, reach, block)
    return Wants(slots[ghosts], low, high, own[remote.any(axis=1)])


def over(forest: Forest, level: int, readers: Integers, low: Any, high: Any) -> Wants:
    """A box of the coarser level for each reader, given from the first cell over it."""
    block = forest.layout.block
    links = forest.links(level - 1, forest.parent[readers])
    rows, directions = np.nonzero(is_remote(forest, links))
    first, shift = forest.corners[forest.corner(readers)] * (block // 2), forest.sides[directions] * block
    low, high = np.maximum((first + low)[rows] - shift, 0), np.minimum((first + high)[rows] - shift, block)
    met = (low < high).all(axis=1)
    return bounding(links[rows[met], directions[met]], low[met], high[met], readers[rows[met]])


@relation(-1, 0)
def coarser(forest: Forest, level: int, depth: int, margin: int) -> Wants:
    """The cells over the halos that lie on a coarser level: so many deep, with a margin around them."""
    own, half, sides = forest.own(level), forest.layout.block // 2, forest.sides
    missing = forest.links(level, own) == COARSER
    readers, missing = own[missing.any(axis=1)], missing[missing.any(axis=1), :, None]
    low = np.where(missing, np.choose(sides + 1, (-depth, 0, half)), half).min(axis=1)
    high = np.where(missing, np.choose(sides + 1, (0, half, half + depth)), 0).max(axis=1)
    return over(forest, level, readers, low - margin, high + margin)


@relation(-1, 0)
def above(forest: Forest, level: int, margin: int, born: bool) -> Wants:
    """The cells over all own blocks or over the new ones, with a margin."""
    readers = forest.mine(forest.born[level]) if born else forest.own(level)
    return over(forest, level, readers, -margin, forest.layout.block // 2 + margin)


@relation(0, 1)
def parents(forest: Forest, level: int) -> Wants:
    """Those of own families. Their cells are made where the children are, and sent the other way."""
    return whole(forest, forest.own_parents(level))


def registers(slots: Integers, faces: Integers, forest: Forest) -> Wants:
    """As boxes of (cell, face, substep)."""
    remote, count = is_remote(forest, slots), 2 * forest.layout.dimensions
    slots, faces = np.divmod(np.unique(slots[remote].astype(int) * count + faces[remote]), count)
    low = np.column_stack([0 * faces, faces, 0 * faces])
    return Wants(slots, low, low + np.array([forest.layout.face_cells, 1, 2]))


@cache
def facing(axes: int, edges: bool) -> Integers:
    """Rows of a direction, a child of the neighbour there, and a face of that child which looks back."""
    return np.array(
        [
            (direction, child, 2 * axis + (side[axis] < 0))
            for direction, side in enumerate(corners(3, axes) - 1)
            for child, corner in enumerate(corners(2, axes))
            for axis in np.flatnonzero(side)
            if abs(side).sum() <= 1 + edges and (corner == (side < 0))[side != 0].all()
        ]
    )


def finer_beside(forest: Forest, level: int, edges: bool) -> tuple[Integers, Integers]:
    """The finer blocks that touch own leaves, and the faces with which they do."""
    directions, children, faces = facing(forest.layout.dimensions, edges).T
    links = forest.links(level, forest.own_leaves(level))[:, directions]
    rows, columns = np.nonzero((links >= 0) & (forest.children.take(links, mode="clip") > 0))
    return forest.children[links[rows, columns]] + children[columns], faces[columns]


@relation(1, 0)
def finer_fluxes(forest: Forest, level: int) -> Wants:
    return registers(*finer_beside(forest, level, bool(forest.layout.magnetic)), forest)


@relation(0, 1)
def coarser_fluxes(forest: Forest, level: int) -> Wants:
    """Of the leaves that touch the parents of own families."""
    directions, _, faces = facing(forest.layout.dimensions, False).T
    links = forest.links(level, forest.own_parents(level))[:, directions]
    return registers(
        np.where(forest.children.take(links, mode="clip") == 0, links, -1), np.broadcast_to(faces, links.shape), forest
    )


@relation(1, 0)
def finer_blocks(forest: Forest, level: int) -> Wants:
    return whole(forest, finer_beside(forest, level, False)[0])


@relation(0, 1)
def their_parents(forest: Forest, level: int) -> Wants:
    return whole(forest, forest.parent[finer_beside(forest, level, False)[0]])


def roots_under_sides(forest: Forest, level: int) -> Wants:
    """The root cells under own blocks on the domain's sides."""
    own, block = forest.own(level), forest.layout.block
    index = forest.index[own].astype(int)
    on_side = ((index == 0) | (index == (forest.root_blocks << level) - 1)).any(axis=1)
    slots = forest.find(0, index[on_side] >> level)
    remote = is_remote(forest, slots)
    first = index[on_side][remote] * block
    return bounding(slots[remote], (first >> level) % block, (first + block - 1 >> level) % block + 1)


@cache
def roots_from(level: int) -> Relation:
    return Relation(roots_under_sides, -level, (0,))


@relation(0)
def root_groups(forest: Forest, level: int, size: int) -> Wants:
    """The roots of this rank's share of the groups of so many slots. A lone group is every rank's."""
    groups = np.arange(forest.roots) // size
    return whole(forest, np.flatnonzero((groups[-1] == 0) | (groups * forest.ranks // (groups[-1] + 1) == forest.rank)))


@relation(0)
def group_heads(forest: Forest, level: int, size: int) -> Wants:
    """The first root of each of those groups."""
    heads = np.arange(0, forest.roots, size)
    holders = np.arange(len(heads)) * forest.ranks // len(heads)
    return whole(forest, heads[holders != forest.rank], holders[holders != forest.rank])


def leaves_over(forest: Forest, level: int, cells: Integers) -> tuple[Integers, Integers]:
    """Those of a level's leaves over some of its cells that other ranks own, and the cells in them."""
    index, cells = np.divmod(cells, forest.layout.block)
    slots = forest.find(level, index)
    wanted = is_remote(forest, slots) & (forest.children.take(slots, mode="clip") == 0) & (forest.rank == 0)
    return slots[wanted], cells[wanted]


def at_points(finest: Integers, max_level: int) -> Relation:
    """The first rank reads the leaves over some cells of the finest level."""

    def wants(forest: Forest, level: int) -> Wants:
        slots, cells = leaves_over(forest, level, finest >> max_level - level)
        return bounding(slots, cells, cells + 1)

    return Relation(wants, 0, (0, 1))


def along_sections(sections: Sequence[Any], cells: Sequence[int], max_level: int) -> Relation:
    """It also reads those that pieces of sections cross: the leaves at the corners of small boxes along each."""

    def wants(forest: Forest, level: int) -> Wants:
        scale, axes, found = 2.0 ** (level - max_level), len(cells), [np.empty((0, len(cells)))]
        for piece in (piece for pieces in sections for piece in pieces if forest.rank == 0):
            swept = np.where(np.arange(axes) == piece["axis"], piece["top"] - piece["start"], 0)
            counts = [int(abs(step).max() * scale / (forest.layout.block - 3)) + 1 for step in (piece["step"], swept)]
            steps = scale * np.array([piece["step"], swept]) / np.array(counts)[:, None]
            starts = scale * piece["start"] + np.indices(counts).reshape(2, -1).T @ steps
            low, size = starts + np.minimum(steps, 0).sum(axis=0) - 0.5, abs(steps).sum(axis=0) + 1
            found.append((low[:, None] + forest.corners * size).reshape(-1, axes))
        inside = np.clip(np.concatenate(found), 0, (np.array(cells) << level) - 1).astype(int)
        return whole(forest, leaves_over(forest, level, inside)[0])

    return Relation(wants, 0, (0, 1))
