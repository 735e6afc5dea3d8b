"""Schemes: all that the engine knows of how a block is stepped."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from amr.device import Segment
from amr.mesh.batch import Batch
from amr.mesh.layout import BlockLayout
from amr.mesh.monitor import Monitor
from amr.schemes.block_update import BlockUpdate
from amr.schemes.tiling import Tiling


@dataclass(frozen=True)
class FiniteVolumeScheme(ABC):
    """Its members are compiled into the kernel."""

    halo: ClassVar[int]  # the cells that a step reads beyond a block, which is at least twice as wide

    @abstractmethod
    def workspace(self, tiling: Tiling) -> tuple[int, int]:
        """The reals that a tile needs in shared memory, and those that its lanes keep between stages."""

    @abstractmethod
    def registers(self, layout: BlockLayout, real: np.dtype) -> int:
        """The fewest with which a GPU's lane is quick."""

    @abstractmethod
    def update(self, tiling: Tiling, batch: Batch, monitor: Monitor, arrays: Any, dt_over_dx: Segment) -> Any:
        """Device code whose `run(blocks, repair)` steps a list of the batch's blocks."""


@dataclass(frozen=True)
class MusclHancock(FiniteVolumeScheme):
    limiter: Any
    halo: ClassVar[int] = 2  # the face states of the first cell beyond a block need the slope from the second

    def workspace(self, tiling: Tiling) -> tuple[int, int]:
        layout = tiling.layout
        states = 2 * tiling.axes + (8 if layout.dimensions == 3 else 3)  # as `Tile.start` makes them
        shared = layout.fields * (tiling.buffer_cells + tiling.axes * tiling.faces)
        return shared, tiling.buffer_cells * (states * layout.fields + 2 * layout.stored + 2 * layout.dimensions + 1)

    def registers(self, layout: BlockLayout, real: np.dtype) -> int:
        """Measured on an H200: up to a few more fields than a gas has, spilling costs less than losing a worker."""
        more = max(0, layout.fields - 6) * (10 if layout.dimensions == 3 else 4)
        return 32 + (32 + more) * real.itemsize // 4

    def update(self, tiling: Tiling, batch: Batch, monitor: Monitor, arrays: Any, dt_over_dx: Segment) -> BlockUpdate:
        return BlockUpdate(self.limiter, tiling, batch, monitor, arrays, dt_over_dx)
