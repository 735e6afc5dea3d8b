"""A rank's copy of the terrain under its own blocks.

The numbers of `amr.mesh.pyramid` stay with the ranks that built them. The device has only some pages of those.
"""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from amr.analysis.blocks import spread
from amr.device import Buffer, Device
from amr.engine.problem import Problem
from amr.mesh.pool import Integers
from amr.mesh.pyramid import PAGE, SHIFT, TILE, WIDE
from amr.ranks import Team
from amr.ranks.homes import CELLS_AT_ONCE, ask, rounds
from amr.sharing.forest import Forest
from amr.sharing.routes import SharedMemoryError

SPARE = 1.5  # a full store starts again with the pages that are still needed, and with room for so many times those


class PageMap:
    """Which pages the device reads for a block and its halo."""

    def __init__(self, problem: Problem, reach: int) -> None:
        self.block, self.top, self.reach = problem.block, problem.auxiliary_level, reach
        self.cells, self.periodic = np.array(problem.cells, np.int64), problem.periodic
        axes, tiles = len(self.cells), problem.auxiliary_tiles
        self.tile_size = 2**axes + WIDE**axes
        sizes = [math.prod(problem.cells) << axes * level for level in range(self.top + 1)]
        sizes += [int(self.tiles_across(self.top + 1).prod()) * bool(tiles)]  # the directory
        self.starts = np.cumsum([0, *sizes, *(len(index) * self.tile_size for index in tiles)])
        self.count = -(-int(self.starts[-1]) // PAGE)
        keys = [np.ravel_multi_index(tuple(one.T), self.tiles_across(self.top + 1 + n)) for n, one in enumerate(tiles)]
        self.tiles = [(np.sort(some), np.argsort(some)) for some in keys]

    def tiles_across(self, level: int) -> Integers:
        return -(-(self.cells << level) // TILE)

    def under(self, level: int, index: Integers, stored: int, margin: int) -> Iterator[Integers]:
        """By axis, as (block, n), the cells of a stored level that lie over some blocks' halos, and a margin."""
        counts, reach = self.cells << stored, self.reach
        lows, highs = (index * self.block + edge >> level - stored for edge in (-reach, self.block + reach - 1))
        for low, high, count, periodic in zip(lows.T, highs.T, counts, self.periodic, strict=True):
            first = np.minimum(low, count - 1)  # a block past the side reads the last cell
            cells = first[:, None] + np.arange(-margin, (high - low).max() + margin + 1)
            yield cells % count if periodic else cells.clip(0, count - 1)

    def addresses(self, level: int, index: Integers) -> Iterator[Integers]:
        """At least one in each page that some blocks of a level need."""
        whole = min(level, self.top)
        cells = spread(list(self.under(level, index, whole, margin=level > whole)))
        yield self.starts[whole] + np.ravel_multi_index(cells, self.cells << whole, order="F")
        for number, (keys, rows) in enumerate(self.tiles[: level - whole]):
            on = self.top + 1 + number
            tiles = spread([cells >> SHIFT for cells in self.under(level, index, on, margin=0)])
            wanted = np.unique(np.ravel_multi_index(tiles, self.tiles_across(on)))
            found = np.searchsorted(keys, wanted).clip(max=len(keys) - 1)
            firsts = self.starts[on + 1] + rows[found[keys[found] == wanted]] * self.tile_size
            yield firsts[:, None] + np.append(np.arange(0, self.tile_size, PAGE), self.tile_size - 1)

    def pages(self, forest: Forest, levels: Sequence[Integers]) -> Integers:
        """Those for some slots on each level, and all of the tiles' directory."""
        needed, step = np.zeros(self.count, bool), max(1, CELLS_AT_ONCE // forest.layout.cells)
        if self.tiles:
            needed[self.starts[self.top + 1] // PAGE : self.starts[self.top + 2] // PAGE + 1] = True
        for level, slots in enumerate(levels):
            for first in range(0, len(slots), step):
                for addresses in self.addresses(level, forest.index[slots[first : first + step]].astype(np.int64)):
                    needed[addresses // PAGE] = True
        return np.flatnonzero(needed)


class TerrainStore:
    """Its first page is NaN, and stands for all that it lacks."""

    def __init__(self, team: Team, device: Device, problem: Problem, buffers: dict[str, Buffer], reach: int) -> None:
        self.team, self.device, self.buffers, self.map = team, device, buffers, PageMap(problem, reach)
        self.own = problem.auxiliary_means
        lengths = np.array(team.allgather(problem.auxiliary_parts)).T  # (part, rank)
        self.stretches = np.cumsum([0, *lengths.ravel()])
        self.shifts = self.stretches[:-1] - (lengths.cumsum(axis=0) - lengths).ravel()  # from a place in `own`
        self.table = np.zeros(self.map.count, "i4")
        buffers["auxiliary_pages"] = Buffer(device, "i4", self.map.count)
        self.used = 1
        self.enlarge(0)

    def enlarge(self, pages: int) -> None:
        """It never shrinks, so the blocks of a step that is undone always fit."""
        self.buffers["auxiliary"] = Buffer(self.device, self.own.dtype, (1 + pages) * PAGE)
        self.buffers["auxiliary"].write(np.full(PAGE, np.nan))
        self.room = pages

    def supply(self, forest: Forest, new: Sequence[Integers]) -> None:
        """Fetch the pages for blocks that this rank has come to own, by level. All ranks call this together."""
        pages, shortage = self.map.pages(forest, new), ""
        pages = pages[self.table[pages] == 0]
        if self.used - 1 + len(pages) > self.room:
            pages = self.map.pages(forest, list(map(forest.mine, forest.levels)))
            self.table[:], self.used = 0, 1
            self.buffers["auxiliary_pages"].write(self.table)
            try:
                if (wanted := min(int(SPARE * len(pages)), self.map.count)) > self.room:
                    self.enlarge(wanted)
            except MemoryError as reason:
                if len(pages) > self.room:
                    pages, shortage = pages[:0], str(reason)
        for some in rounds(self.team, len(pages), CELLS_AT_ONCE // PAGE):
            self.fetch(pages[some])
        if self.team.any(bool(shortage)):
            raise SharedMemoryError(max(self.team.allgather(shortage)))

    def fetch(self, pages: Integers) -> None:
        addresses = np.add.outer(pages * PAGE, np.arange(PAGE)).ravel().clip(max=self.stretches[-1] - 1)
        stretch = np.searchsorted(self.stretches, addresses, "right") - 1
        values = ask(self.team, stretch % self.team.size, addresses - self.shifts[stretch], self.own.take)
        if len(pages):
            self.buffers["auxiliary"].write(values, self.used * PAGE)
            self.table[pages], self.used = self.used + np.arange(len(pages)), self.used + len(pages)
            self.buffers["auxiliary_pages"].write(self.table[pages[0] : pages[-1] + 1], int(pages[0]))
