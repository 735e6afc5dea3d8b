"""The terrain's pyramid on the host. Each rank has a band of its rows, and all ranks must ask for values together."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from amr.ranks import ALONE
from amr.ranks.homes import Cut, Slabs
from amr.simulation.tiles import Tiles
from amr.storage.tree import Integers, Reals


@dataclass(frozen=True)
class Heights(Sequence[Reals]):
    """The levels that are stored whole, each indexed [x, y], from the root level down. Finer ones may be in tiles."""

    levels: list[Reals]
    cut: Cut  # of the root level's rows
    tiles: Tiles | None = None

    def __getitem__(self, level: Any) -> Any:
        return self.levels[level]

    def __len__(self) -> int:
        return len(self.levels)

    def take(self, level: int, cells: Sequence[Integers]) -> Reals:
        """Of a whole level, in cells whose numbers are given by axis, in shapes that broadcast."""
        return Slabs(self.levels[level], self.cut.refined(level)).take(cells)

    def at(self, level: int, cell: Integers) -> float:
        """The mean of a cell at a gauge or a culvert. Beyond the pyramid it is that of the last level."""
        if self.tiles and level >= len(self):
            return self.tiles.at(level, cell)
        stored = min(level, len(self) - 1)
        return float(self.take(stored, list(cell[:, None] >> level - stored))[0])

    def range(self) -> tuple[float, float]:
        """Of the last whole level."""
        ends = np.array(self.cut.team.allgather([self[-1].min(initial=np.inf), self[-1].max(initial=-np.inf)]))
        return float(ends[:, 0].min()), float(ends[:, 1].max())

    def numbers(self, convert: Callable[[Reals], Reals]) -> list[Reals]:
        """This rank's stretch of each part of a `amr.mesh.pyramid`."""
        return [convert(level).ravel("F") for level in self] + list(self.tiles.numbers(convert) if self.tiles else ())


NO_TERRAIN = Heights([], Cut.even(ALONE, 0))
