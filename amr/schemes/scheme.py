"""Schemes: all that the engine knows of how a block is stepped."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from amr.mesh.batch import Batch
from amr.mesh.layout import BlockLayout
from amr.schemes.block_update import BlockUpdate
from amr.schemes.curved import CurvedUpdate
from amr.schemes.cut_cells import CutUpdate
from amr.schemes.edges import Edges
from amr.schemes.reconstruction import Linear, Weno
from amr.schemes.tile import STASHED
from amr.schemes.tiling import EdgeTiling, Tiling
from amr.schemes.transport import MagneticUpdate


@dataclass(frozen=True)
class FiniteVolumeScheme(ABC):
    """Its members are compiled into the kernel."""

    halo: ClassVar[int]  # the cells that a step reads beyond a block, which is at least twice as wide
    reconstruction: ClassVar[type[Linear]] = Linear
    tiling: ClassVar[type[Tiling]] = Tiling

    def coarsest_tiling(self, layout: BlockLayout) -> Tiling:
        return self.tiling.coarsest(layout, self.halo, self.reconstruction.reach)

    @abstractmethod
    def workspace(self, tiling: Tiling) -> tuple[int, int, int]:
        """A tile's reals and integers in shared memory, and the reals that its lanes keep between stages."""

    @abstractmethod
    def registers(self, layout: BlockLayout, real: np.dtype) -> int:
        """The fewest with which a GPU's lane is quick."""

    @abstractmethod
    def update(self, tiling: Tiling, batch: Batch, state: Any) -> Any:
        """Device code whose `run(blocks, repair)` steps a list of the batch's blocks."""

    def cut_update(self, tiling: Tiling, batch: Batch, state: Any) -> Any:
        """The same for blocks that a solid cuts."""
        raise NotImplementedError


@dataclass(frozen=True)
class MusclHancock(FiniteVolumeScheme):
    limiter: Any
    halo: ClassVar[int] = 2  # the face states of the first cell beyond a block need the slope from the second

    def workspace(self, tiling: Tiling) -> tuple[int, int, int]:
        layout, sweeps = tiling.layout, tiling.layout.dimensions == 3
        shared = layout.fields * (tiling.tile_room + STASHED * sweeps * tiling.stash)
        shared += layout.diffuses * layout.fields * (1 + 2 * sweeps) * tiling.buffer_cells
        states = 2 * tiling.axes + (7 if sweeps else 3) + 2 * layout.diffuses  # as `Tile.start` makes them
        states += bool(layout.domain.is_curved or layout.domain.solid)
        kept = states * layout.fields + 2 * layout.stored + 2 * layout.pulls + 1
        kept += layout.domain.solid * (4 * layout.dimensions + 4)
        return shared, (1 + sweeps) * tiling.buffer_cells, (1 + layout.domain.solid) * kept * tiling.buffer_cells

    def registers(self, layout: BlockLayout, real: np.dtype) -> int:
        """On an H200, 32 values a lane serve five fields in 3D and six in 2D. More would spill too much."""
        values = max(32, 32 * layout.fields // (5 if layout.dimensions == 3 else 6))
        if layout.dimensions == 3 and (layout.diffuses or self.reconstruction.curved):
            values *= 2
        return 32 + values * real.itemsize // 4

    def update(self, tiling: Tiling, batch: Batch, state: Any) -> BlockUpdate:
        kind = CurvedUpdate if batch.layout.domain.is_curved else BlockUpdate
        return kind(self.reconstruction, self.limiter, tiling, batch, state)

    def cut_update(self, tiling: Tiling, batch: Batch, state: Any) -> BlockUpdate:
        return CutUpdate(self.reconstruction, self.limiter, tiling, batch, state)


@dataclass(frozen=True)
class WenoHancock(MusclHancock):
    """The limiter serves where a parabola will not."""

    halo: ClassVar[int] = 3
    reconstruction: ClassVar[type[Linear]] = Weno


@dataclass(frozen=True)
class ConstrainedTransport(MusclHancock):
    """With a magnetic field on the faces, which changes by the electric field on the edges."""

    tiling: ClassVar[type[Tiling]] = EdgeTiling

    def workspace(self, tiling: Tiling) -> tuple[int, int, int]:
        shared, flags, kept = super().workspace(tiling)
        layout = tiling.layout
        more = 3 * layout.fields + 3 * layout.dimensions + 5  # as `MagneticUpdate.start` makes them
        return shared + Edges.values(layout) * tiling.faces, flags, kept + more * tiling.buffer_cells

    def registers(self, layout: BlockLayout, real: np.dtype) -> int:
        """On an H200 two workers with half as many are 40% slower, in 2D too."""
        return 32 + 8 * layout.fields * real.itemsize // 4

    def update(self, tiling: Tiling, batch: Batch, state: Any) -> BlockUpdate:
        return MagneticUpdate(self.reconstruction, self.limiter, tiling, batch, state)
