"""The host's side of the block pool: its buffers, their growth, and reading and writing the tree."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from amr.device import MAX_ELEMENTS, Buffer, Device, Mirror, host_slots
from amr.mesh.layout import OUTSIDE, PERIODIC, SWEEP, BlockLayout

Integers = NDArray[np.integer]
Sizes = dict[str, tuple[Any, int]]  # each buffer's type and length
HEADROOM = 0.95  # the share of the device's free memory that the pool may take


@dataclass(frozen=True)
class Listing:
    """Some of the pool's blocks."""

    slot: Integers
    level: Integers
    index: Integers

    def __len__(self) -> int:
        return len(self.slot)

    def __getitem__(self, rows: Any) -> "Listing":
        return Listing(self.slot[rows], self.level[rows], self.index[rows])


def bytes_per_slot(layout: BlockLayout, real: np.dtype, refined: bool) -> int:
    """With its marks, its table rows, its sums and its share of the staging copy for files."""
    values = layout.stored * layout.slot_size(refined) + max(layout.kept, layout.shown) * layout.cells
    values += layout.stiff * (1 + layout.booked) * layout.cells
    values += 2 * layout.pyramid
    sums, marks = layout.fields + layout.integrals + 2 * layout.entries, (1 + 4 * layout.stiff) * layout.cells
    return values * real.itemsize + marks + 2 * layout.block_record.itemsize + 8 * sums


class Pool:
    def __init__(self, device: Device, layout: BlockLayout, real: np.dtype, scratch: int, limit: int | None) -> None:
        """`scratch` is the workers' values per field, and `limit` the most bytes to take."""
        self.device, self.layout, self.real, self.scratch, self.limit = device, layout, real, scratch, limit
        self.tree, self.space = Mirror(device, layout.tree_record), Mirror(device, layout.space_record)
        self.sweep, self.slots = Mirror(device, SWEEP), 0
        self.buffers: dict[str, Buffer] = {"tree": self.tree, "space": self.space, "sweep": self.sweep}
        self.describe: Callable[[Integers, Integers], dict[str, Any]] = lambda level, index: {}  # `shape_members`
        self.copies_bytes: Callable[[], int] = lambda: 0  # of the host's memory, that copies for files have taken

    @property
    def berths(self) -> int:
        """The blocks whose cells there is room for."""
        return self.slots

    def lay_out(self, root_blocks: Sequence[int], max_level: int) -> None:
        self.roots, self.refined = math.prod(root_blocks), max_level > 0 or self.layout.splits
        self.slot_size = self.layout.slot_size(self.refined)
        self.slot_bytes = bytes_per_slot(self.layout, self.real, self.refined)
        self.most_blocks = sum(self.roots * self.layout.family**level for level in range(max_level + 1))
        self.tree.update(root_blocks=root_blocks, max_level=max_level, slot_size=self.slot_size)
        self.tree.update(first_page=self.scratch)

    @property
    def blocks_per_level(self) -> list[int]:
        return np.diff(self.tree["start"][: self.tree["max_level"] + 2]).tolist()

    def bytes_for(self, slots: int) -> int:
        return slots * self.slot_bytes + self.scratch * (self.layout.stored + 1) * self.real.itemsize

    def most_slots(self) -> tuple[int, str]:
        """How far the pool can grow, and what stops it there."""
        held = sum(buffer.taken_bytes() for buffer in self.buffers.values())
        moving = self.berths * self.slot_size * self.real.itemsize  # a field is held twice while it is copied
        room = HEADROOM * min(self.device.free_bytes(), 2**60) + held - moving
        by_bytes = {"the device's free memory": room, "compute.memory_limit": self.limit or math.inf}
        bounds = {name: (size - self.bytes_for(0)) / self.slot_bytes for name, size in by_bytes.items()}
        widest = max(self.slot_size, self.layout.block_record.itemsize // 4)
        bounds["the limit of 2**31 values per field"] = (MAX_ELEMENTS - self.scratch) / widest
        own = self.copies_bytes() + (0 if self.device.has_own_memory else held - moving - self.bytes_for(0))
        copy = max(self.layout.kept, self.layout.shown) * self.layout.cells * self.real.itemsize
        slots, name = host_slots(self.device, own, self.slot_bytes, copy)
        bounds[name] = (
            max(slots, self.roots) if self.device.has_own_memory else slots
        )  # roots alone may run without files
        reason = min(bounds, key=lambda name: bounds[name])
        return int(bounds[reason]), reason

    def reserve(self, needed: int, wanted: int) -> None:
        """Grow to `wanted` slots, or as near as memory allows. Raises MemoryError, with the reason, below `needed`."""
        most, reason = self.most_slots()
        if not (self.slots or self.device.has_own_memory):
            wanted = min(wanted, most // 2)  # the compiler has yet to take its share of the same memory
        slots = self.whole_families(needed, wanted, most)
        if slots < needed:
            raise MemoryError(reason)
        if slots > self.slots:
            self.grow(self.table_sizes(slots) | self.cell_sizes(slots))
            self.count_slots(slots)

    def whole_families(self, needed: int, wanted: int, most: int) -> int:
        families = (min(max(needed, wanted) + self.layout.family - 1, most) - self.roots) // self.layout.family
        return self.roots + families * self.layout.family

    def count_slots(self, slots: int) -> None:
        self.slots = slots
        self.tree.update(roots=self.roots, families=(slots - self.roots) // self.layout.family)

    def table_sizes(self, slots: int) -> Sizes:
        """Of the buffers that say something of each block."""
        sizes: Sizes = {
            "blocks": (self.layout.block_record, slots),
            "saved_blocks": (self.layout.block_record, slots * self.refined),
            "sums": ("f8", slots * self.layout.fields),
            "books": ("f8", slots * 2 * self.tree["entries"]),
        }
        return sizes | ({"integrals": ("f8", slots * self.layout.integrals)} if self.layout.integrals else {})

    def cell_sizes(self, slots: int) -> Sizes:
        sizes: Sizes = {
            "inflows": (self.real, self.scratch * (1 + 2 * self.layout.holds_sides)),
            "marks": ("u1", slots * self.layout.cells),
        }
        sizes |= {f"field_{n}": (self.real, self.scratch + slots * self.slot_size) for n in range(self.layout.stored)}
        if self.layout.gravitates:
            sizes |= dict.fromkeys(("defects", "corrections"), (self.real, slots * self.layout.pyramid))
        if self.layout.stiff:  # as `amr.physics.stiff` has them
            names = "substeps", *(f"gain_{n}" for n in range(self.layout.booked))
            sizes |= dict.fromkeys(names, (self.real, slots * self.layout.cells))
            sizes["cell_queue"] = "i4", slots * self.layout.cells
        return sizes

    def grow(self, sizes: Sizes) -> None:
        for name, (dtype, length) in sizes.items():
            if name not in self.buffers:
                self.buffers[name] = Buffer(self.device, dtype, length)
            elif self.buffers[name].length < length:
                self.buffers[name] = self.buffers[name].grown(length)

    def plant(self, level: Integers, index: Integers, children: Integers) -> Integers:
        """Fill an empty pool with a tree whose rows are sorted by level, and return each row's slot.

        Only the roots are linked and listed. A sweep of the device does the rest.
        """
        root_blocks, family = self.tree["root_blocks"], self.layout.family
        slot = np.empty(len(level), np.int64)
        slot[: self.roots] = np.ravel_multi_index(tuple(index[: self.roots].T), root_blocks, order="F")
        parents = np.flatnonzero(children[:, 0] >= 0)
        slot[children[parents].ravel()] = self.roots + np.arange(len(parents) * family)

        table = np.zeros(len(level), self.layout.block_record)
        table["level"][slot], table["index"][slot] = level, index
        for member, values in self.describe(level, index).items():
            table[member][slot] = values
        table["children"][slot[parents]] = slot[children[parents, 0]]
        table["parent"][self.roots :] = np.repeat(slot[parents], family)
        table["taken"][self.roots :: family] = 1
        table["listed"][: self.roots] = np.arange(self.roots)
        table["link"][: self.roots] = self.root_links(table["index"][: self.roots])
        self.buffers["blocks"].write(table)
        self.tree.update(start=[0] + [self.roots] * (self.tree["max_level"] + 1))
        return slot

    def root_links(self, index: Integers) -> Integers:
        root_blocks, periodic = self.tree["root_blocks"], self.tree["boundary"][::2] == PERIODIC
        links = np.empty((len(index), self.layout.directions), np.int32)
        for direction, offset in enumerate(np.ndindex((3,) * self.layout.dimensions)):
            other = index + offset[::-1] - 1
            inside = (periodic | ((other >= 0) & (other < root_blocks))).all(axis=1)
            slots = np.ravel_multi_index(tuple(other.T), root_blocks, mode="wrap", order="F")
            links[:, direction] = np.where(inside, slots, OUTSIDE)
        return links

    def listing(self, fresh: bool = False) -> Listing:
        """All blocks, or those that the last sweep made."""
        table = self.buffers["blocks"].read(self.slots)
        slots = table["fresh"][: self.sweep["born"]] if fresh else table["listed"][: sum(self.blocks_per_level)]
        return Listing(slots, table["level"][slots], table["index"][slots])
