"""The host's copy of the tree, with each block's owner and its berth on this rank.

Slots differ from rank to rank. What the ranks agree on is a block's *place*: its number along its level's curve.
"""

import copy

import numpy as np

from amr.mesh.layout import COARSER, BlockLayout
from amr.mesh.pool import Integers
from amr.sharing.balance import along_curve, even_owners, steady_owners

NONE = np.empty(0, "i4")
COLUMNS = ("children", "parent", "place", "owner", "berth")


def corners(width: int, axes: int) -> Integers:
    """The cells of a cube, with the first axis varying fastest."""
    return np.indices((width,) * axes).reshape(axes, -1).T[:, ::-1]


class Forest:
    """Its columns are by slot. Children are one family, and always have one owner."""

    def __init__(self, layout: BlockLayout, rank: int, ranks: int) -> None:
        self.layout, self.rank, self.ranks = layout, rank, ranks
        self.children, self.parent, self.place, self.owner, self.berth = NONE, NONE, NONE, NONE, NONE
        self.index = np.empty((0, layout.dimensions), "i4")
        self.levels: list[Integers] = []  # the slots along each one's curve
        self.born: list[Integers] = []  # those of them that its last sweep made
        self.corners, self.sides = corners(2, layout.dimensions), corners(3, layout.dimensions) - 1
        beside = self.corners[:, None] + self.sides
        self.over = ((beside >> 1) + 1) @ 3 ** np.arange(layout.dimensions)  # by child and direction
        self.under = (beside & 1) @ 2 ** np.arange(layout.dimensions)

    def resize(self, slots: int) -> None:
        for name in (*COLUMNS, "index"):
            old = getattr(self, name)
            setattr(self, name, np.concatenate([old, np.zeros((slots - len(old), *old.shape[1:]), old.dtype)]))

    def copy(self) -> "Forest":
        other = copy.copy(self)
        other.resize(len(self.owner))
        other.levels, other.born = list(self.levels), list(self.born)
        return other

    def plant(self, root_blocks: Integers, root_links: Integers, max_level: int) -> None:
        self.root_blocks, self.root_links, self.roots = root_blocks, root_links, len(root_links)
        self.index[: self.roots] = np.transpose(np.unravel_index(np.arange(self.roots), root_blocks, order="F"))
        self.levels, self.born = [NONE] * (max_level + 1), [NONE] * (max_level + 1)
        self.line_up(0, along_curve(self.index[: self.roots]))
        self.owner[self.levels[0]] = even_owners(self.roots, self.ranks)

    def line_up(self, level: int, slots: Integers) -> None:
        self.levels[level], self.place[slots] = slots, np.arange(len(slots))

    def family(self, firsts: Integers) -> Integers:
        return (firsts[:, None] + np.arange(self.layout.family)).ravel()

    def mine(self, slots: Integers) -> Integers:
        return slots[self.owner[slots] == self.rank]

    def own(self, level: int) -> Integers:
        return self.mine(self.levels[level])

    def own_leaves(self, level: int) -> Integers:
        own = self.own(level)
        return own[self.children[own] == 0]

    def own_parents(self, level: int) -> Integers:
        """The blocks of a level whose children this rank owns."""
        finer = self.levels[level + 1] if level + 1 < len(self.levels) else NONE
        return self.parent[self.mine(finer[:: self.layout.family])]

    def corner(self, slots: Integers) -> Integers:
        """Which child each is."""
        return (slots - self.roots) % self.layout.family

    def links(self, level: int, slots: Integers) -> Integers:
        """As the device will have them, but for a padded domain's sides."""
        if level == 0:
            return self.root_links[slots]
        parents, rows = np.unique(self.parent[slots], return_inverse=True)
        corner = self.corner(slots)
        others = self.links(level - 1, parents)[rows[:, None], self.over[corner]]
        children = self.children.take(others, mode="clip")
        return np.where(others < 0, others, np.where(children > 0, children + self.under[corner], COARSER))

    def find(self, level: int, index: Integers) -> Integers:
        """The slots of some blocks of a level, or -1 for those that there are not."""
        slots = np.ravel_multi_index(tuple(index.T >> level), self.root_blocks, order="F")
        for shift in reversed(range(level)):
            children, corner = self.children[slots], (index >> shift & 1) @ 2 ** np.arange(self.layout.dimensions)
            slots = np.where((slots >= 0) & (children > 0), children + corner, -1)
        return slots

    def regrow(self, level: int, children: Integers) -> tuple[Integers, Integers]:
        """Take in a sweep that has left a level with these children, and deal those out.

        Returns the blocks that have a new owner, and their former owners.
        """
        parents, size = self.levels[level], self.layout.family
        former = self.children[parents]
        self.berth[self.family(former[(former > 0) & (children == 0)])] = 0
        self.children[parents], split = children, parents[(former == 0) & (children > 0)]
        self.born[level + 1] = born = self.family(self.children[split])
        self.children[born], self.owner[born], self.parent[born] = 0, -1, split.repeat(size)
        self.index[born] = (2 * self.index[split, None] + self.corners).reshape(-1, self.layout.dimensions)
        self.line_up(level + 1, slots := self.family(children[children > 0]))
        before = self.owner[slots]
        self.owner[slots] = after = steady_owners(before[::size], self.ranks).repeat(size)
        moved = (before >= 0) & (before != after)
        return slots[moved], before[moved]

    def loads(self) -> Integers:
        """The blocks that each rank owns, as (level, rank)."""
        return np.array([np.bincount(self.owner[slots], minlength=self.ranks) for slots in self.levels])
