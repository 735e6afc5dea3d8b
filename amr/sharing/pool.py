"""A rank's pool: rows of the block table for the whole tree, and berths for the cells that it holds."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from amr.device import MAX_ELEMENTS
from amr.mesh.pool import Integers, Pool
from amr.ranks import Team
from amr.sharing.forest import Forest

GROWTH, SPARE = 1.25, 16  # berths are made for so many times those that are needed, and a few more
TABLE_SHARE = 0.25  # of a rank's free memory, at most


class SharedPool(Pool):
    def __init__(self, team: Team, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.team, self.forest = team, Forest(self.layout, team.rank, team.size)
        self.taken = np.ones(1, bool)  # by berth. The first stands in for all blocks that have none

    @property
    def berths(self) -> int:
        return len(self.taken)

    def reserve(self, needed: int, wanted: int) -> None:
        """Rows of the table alone, and as many on every rank."""
        each = sum(np.dtype(dtype).itemsize * length for dtype, length in self.table_sizes(1).values())
        room = TABLE_SHARE * self.device.free_bytes() / len(self.team.node) / each
        most = min(self.slots + room, MAX_ELEMENTS / (each / 4))
        slots = min(self.team.allgather(self.whole_families(needed, wanted, int(most))))
        if slots < needed:
            raise MemoryError("the memory that each rank has for the whole tree")
        if slots > self.slots:
            lists = dict.fromkeys(("berths", "assigned"), ("i4", slots))
            self.grow(self.table_sizes(slots) | lists | self.cell_sizes(self.berths) | {"tenants": ("i4", self.berths)})
            self.forest.resize(slots)
            self.count_slots(slots)

    def house(self, slots: Integers) -> None:
        """Give a berth to each of some blocks that has none. Raises MemoryError, with the reason, if it cannot."""
        forest = self.forest
        slots = np.unique(slots[forest.berth[slots] == 0])
        if (needed := len(slots) + int(self.taken.sum())) > self.berths:
            most, reason = self.most_slots()
            if "memory_limit" not in reason and not self.device.has_own_memory:  # the node's ranks may all be growing
                most = self.berths + (most - self.berths) // len(self.team.node)
            if most < needed:
                raise MemoryError(reason)
            count = min(int(GROWTH * needed) + SPARE, most)
            self.grow(self.cell_sizes(count) | {"tenants": ("i4", count)})
            self.taken = np.concatenate([self.taken, np.zeros(count - self.berths, bool)])
        forest.berth[slots] = berths = np.flatnonzero(~self.taken)[: len(slots)]
        self.taken[berths] = True
        self.send_berths()

    def evict(self, kept: Iterable[Integers]) -> None:
        """Free the berths of all ghosts but those of some lists."""
        forest = self.forest
        stays = np.concatenate([*map(forest.mine, forest.levels), *kept])
        berths = forest.berth[stays]
        forest.berth[:], self.taken[1:] = 0, False
        forest.berth[stays], self.taken[berths] = berths, True

    def send_berths(self) -> None:
        berth = self.forest.berth
        self.buffers["berths"].write(berth)
        if self.layout.stiff:
            tenants = np.zeros(self.berths, "i4")
            tenants[berth] = np.arange(len(berth))
            self.buffers["tenants"].write(tenants)

    def plant(self, level: Integers, index: Integers, children: Integers) -> Integers:
        """The forest learns of the finer levels from the sweep that links them."""
        slots, shape = super().plant(level, index, children), self.tree["root_blocks"]
        roots = np.transpose(np.unravel_index(np.arange(self.roots), shape, order="F"))
        self.forest.plant(shape, self.root_links(roots), self.tree["max_level"])
        self.house(self.forest.own(0))
        return slots
