"""A case as the engine takes it: plain numbers, and expressions in postfix order."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from amr.bodies import Body
from amr.gravity.settings import SelfGravity
from amr.mesh.cell_formulas import INTEGRAND, named
from amr.mesh.fields import Auxiliary
from amr.mesh.footprints import FootprintTable
from amr.mesh.layout import FAR, BlockLayout
from amr.mesh.pyramid import PyramidTable
from amr.mesh.side_tables import FarTable, InletTable, RatingTable
from amr.mesh.tables import MapsTable, RasterTable, SeriesTable
from amr.physics.culverts import CulvertTable
from amr.schemes.scheme import FiniteVolumeScheme
from solvers.system import System

Postfix = Sequence[float | str | SeriesTable | RasterTable | MapsTable | PyramidTable | FootprintTable]


@dataclass(frozen=True)
class BoundaryPart:
    """A stretch of one of the domain's sides."""

    kind: str
    where: Postfix | None = None
    fields: Sequence[Postfix | None] = ()  # by primitive field. A discharge, again for shares, and its depth
    until: float = math.inf  # it is open from this time on
    width: float = 0.0  # above 0 for a discharge and the parts before it, which are whole root cells wide
    shares: InletTable | RatingTable | None = None
    on_face: bool = False  # whether it gives water a level that does not vary across the side


@dataclass(frozen=True)
class Region:
    where: Postfix | int  # or the number of its form, if it tests fields
    min_level: int
    max_level: int
    middle: Sequence[float]  # of a box that holds it at all times
    extent: Sequence[float]


@dataclass(frozen=True)
class Problem:
    system: System
    coefficients: Mapping[str, Postfix]  # and all other formulas that are compiled in
    scheme: FiniteVolumeScheme
    real: np.dtype
    lower: Sequence[float]
    spacing: Sequence[float]  # of the root level
    cells: Sequence[int]
    block: int
    max_level: int
    sides: Sequence[Sequence[BoundaryPart]]  # lower x, upper x, lower y...
    regions: Sequence[Region]
    tolerance: Mapping[str, float]  # by primitive field
    every: int
    cfl: float
    rate_tolerance: float
    diffusion_tolerance: float
    longest_step: float  # finite where something other than the state can speed the flow up
    first_step: float  # at most
    longest_usual_step: float  # a dt far below the longest so far, or below this, has collapsed
    timetable: np.ndarray  # rows of `amr.engine.timestep.TIMETABLE`
    far_fields: Sequence[FarTable | None]  # by side
    gauges: np.ndarray  # cells of the finest level, (gauge, axis)
    sections: Sequence[np.ndarray]  # each as rows of `amr.mesh.sections.piece_record`
    sample_every: float  # between the samples of both, or infinity if they are read after each root step
    last_sample: int
    workers: int | None
    memory_limit: int | None
    auxiliary: type[Auxiliary]
    auxiliary_means: np.ndarray  # as `amr.mesh.pyramid` has them. A rank has a stretch of each part
    auxiliary_parts: Sequence[int]  # the lengths of those
    auxiliary_tiles: Sequence[np.ndarray]  # the places of all tiles, by level
    auxiliary_level: int  # the last that it has whole
    body: Body | None
    unit_length: float = 1.0  # of a coordinate, which on the globe is a degree
    culverts: CulvertTable | None = None  # each also has a section without pieces, after the others
    gravity: SelfGravity | None = None
    shared: bool = False  # among ranks

    @property
    def root_blocks(self) -> list[int]:
        return [-(-count // self.block) for count in self.cells]

    @property
    def periodic(self) -> list[bool]:
        return [parts[0].kind == "periodic" for parts in self.sides[::2]]

    def shape_of(self, level: np.ndarray, index: np.ndarray) -> dict[str, np.ndarray]:
        """`BlockLayout.shape_members` of some blocks."""
        members = {"outline": self.body.outline_of(level, index)[:, None]} if self.body else {}
        if self.system.domain.padded:
            extent = (np.array(self.cells, np.int64) << level[:, None]) - index * self.block
            members["extent"] = np.where(self.periodic, FAR, np.minimum(extent, FAR))
        return members

    @property
    def layout(self) -> BlockLayout:
        integrals = len(named(self.coefficients, INTEGRAND))
        return replace(BlockLayout.of(self.system, self.block), integrals=integrals, shared=self.shared)

    def tolerances(self) -> list[float]:
        return [self.tolerance.get(name, math.inf) for name in self.system.primitive_fields]
