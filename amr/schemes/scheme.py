"""Schemes: all that the engine knows of how a block is stepped."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from amr.device import Segment, padded
from amr.mesh.batch import Batch
from amr.mesh.layout import BlockLayout
from amr.mesh.monitor import Monitor
from amr.schemes.block_update import BlockUpdate
from amr.schemes.tile import STASHED
from amr.schemes.tiling import Tiling


@dataclass(frozen=True)
class FiniteVolumeScheme(ABC):
    """Its members are compiled into the kernel."""

    halo: ClassVar[int]  # the cells that a step reads beyond a block, which is at least twice as wide

    @abstractmethod
    def workspace(self, tiling: Tiling) -> tuple[int, int, int]:
        """A tile's reals and integers in shared memory, and the reals that its lanes keep between stages."""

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

    def workspace(self, tiling: Tiling) -> tuple[int, int, int]:
        layout, sweeps = tiling.layout, tiling.layout.dimensions == 3
        shared = layout.fields * (tiling.tile_room + STASHED * sweeps * padded(tiling.inner))
        states = 2 * tiling.axes + (7 if sweeps else 3)  # as `Tile.start` makes them
        kept = states * layout.fields + 2 * layout.stored + 2 * layout.dimensions + 1
        return shared, (1 + sweeps) * tiling.buffer_cells, kept * tiling.buffer_cells

    def registers(self, layout: BlockLayout, real: np.dtype) -> int:
        """On an H200, 32 values a lane serve five fields in 3D and six in 2D. More would spill too much."""
        values = max(32, 32 * layout.fields // (5 if layout.dimensions == 3 else 6))
        return 32 + values * real.itemsize // 4

    def update(self, tiling: Tiling, batch: Batch, monitor: Monitor, arrays: Any, dt_over_dx: Segment) -> BlockUpdate:
        return BlockUpdate(self.limiter, tiling, batch, monitor, arrays, dt_over_dx)
