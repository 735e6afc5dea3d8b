"""The state in `initial.file`, as the values of a case's cells."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from amr.analysis.remap import Bounded, Profile, level_to_hold, remap
from amr.analysis.remap_profiles import Gas
from amr.case import Case
from amr.case.stored import Stored, StoredState
from amr.engine.cells import CellAccess
from amr.mesh.pool import Listing
from amr.simulation.cell_values import Fields, as_in_files, blocks_of, cells_of, centres_of, integral_of
from amr.simulation.heights import Heights
from amr.simulation.stored_atmosphere import stored_atmosphere
from amr.storage import Grid, Tree
from amr.storage.tree import Integers, Reals
from solvers.euler import is_ideal_gas
from solvers.isothermal import Isothermal
from solvers.subclassing import replaces

LOST = 1e-6  # the share of the water that may be gained or lost without a word


class Transplant:
    def __init__(
        self, case: Case, file: StoredState, grid: Grid, terrain: Heights, apart: Collection[str] = ()
    ) -> None:
        """Keys that are `apart` are left to the caller."""
        self.case, self.file, self.grid, self.terrain = case, file, grid, terrain
        self.snapshot, self.physics = file.snapshot, (physics := case.physics())
        self.sources = {
            name: source
            for name, source in case.initial.items()
            if isinstance(source, Stored) and name not in (physics.terrain_field, *apart)
        }
        names = sorted({name for source in self.sources.values() for name in source.fields})
        self.water, self.gas = file.water() if physics.has_terrain else None, self.gas_profile(names)
        self.atmosphere = list(self.gas.rest) if self.gas else []
        known = self.gas.names if self.gas else ["depth", "bed", "surface", *self.water.velocity] if self.water else []
        self.others = {name: self.snapshot.range(name) for name in names if name not in known}
        self.beds: dict[tuple[int, ...], Reals] = {}  # by a block's level and index
        self.volume = 0.0  # that the file's water has in the blocks that were asked for

    def gas_profile(self, names: Sequence[str]) -> Gas | None:
        gas: Any = self.physics
        if not (is_ideal_gas(gas) or isinstance(gas, Isothermal)):
            return None
        gamma = gas.gamma if self.file.has("pressure") and not isinstance(gas, Isothermal) else None
        tracers = [name for name in gas.tracers if name in names]
        profile = Gas(self.snapshot, gamma, tracers, stored_atmosphere(self.case, self.file))
        return profile if all(map(self.file.has, profile.names)) else None

    @property
    def is_whole(self) -> bool:
        """Whether no key replaces a field that evolves."""
        given = {name for name, source in self.case.initial.items() if not isinstance(source, Stored) or source.given}
        return given <= {self.physics.terrain_field}

    def means(self, profile: Profile, level: int, index: Integers) -> Reals:
        return remap(self.snapshot.source, profile, self.grid, level, index)

    def fetch_beds(self, blocks: Listing) -> None:
        """For the blocks whose fields will be asked for next. All ranks call this together."""
        self.beds = {}
        for level in range(len(self.terrain)):
            index = blocks.index[blocks.level == level].astype(np.int64)
            beds = self.terrain.take(level, cells_of(self.grid, level, index))
            self.beds |= {(level, *place): bed for place, bed in zip(index.tolist(), beds, strict=True)}

    def bed(self, level: int, index: Integers) -> Reals | None:
        """Levels past the pyramid keep the file's, unless the bed is flat."""
        if level < len(self.terrain):
            return np.array([self.beds[(level, *place)] for place in index.tolist()])
        if isinstance(source := self.case.initial["bed"], Stored):
            return None
        return source.evaluate(**centres_of(self.grid, level, index))

    def fields(self, level: int, index: Integers) -> Fields:
        """Over terrain, a negative depth leaves it to the surface, which on a bank says which hollows hold water."""
        held: Fields = {}
        if self.others:
            held |= zip(self.others, np.moveaxis(self.means(Bounded(self.others), level, index), -1, 0), strict=True)
        if self.gas:
            primitive = self.gas.primitive(self.means(self.gas, level, index))
            held |= zip((*self.gas.names, *self.gas.rest), np.moveaxis(primitive, -1, 0), strict=True)
        if self.water:
            means = self.means(self.water, level, index)
            held |= self.water.over(means, self.bed(level, index))
            self.volume += integral_of(self.grid, level, index, means[..., 0])
        given = centres_of(self.grid, level, index) | held
        fields: Fields = {name: source.within(given) for name, source in self.sources.items()}
        fields |= {key: held[key] for key in self.atmosphere}
        if self.keeps_water:
            bank = (held["depth"] == 0) & np.isfinite(held["level"])
            fields |= {
                "depth": np.where(bank, -1.0, held["depth"]),
                "surface": np.where(bank, held["level"], held["surface"]),
            }
        return fields

    @property
    def keeps_water(self) -> bool:
        return bool(self.water) and any(
            name in self.sources and not self.sources[name].given for name in ("depth", "surface")
        )

    def cautions(self, had: float, cells: CellAccess) -> Iterator[str]:
        """Once the mesh is whole. The file `had` this volume of water in the domain."""
        old, grid = self.snapshot.tree, self.grid
        comparable = self.keeps_water and not (old.grid.has_solid or grid.has_solid)
        if comparable and abs((has := self.volume_in(cells)) - had) > LOST * had:
            yield (
                f"initial.file has a volume of {had:.7g} here, and the run starts with {has:.7g}: deep and standing "
                "water keeps its level where the bed or the shore differs."
            )
        if self.keeps_water and self.water and cells.engine.team.any(self.water.coarsened_shore):
            yield (
                "initial.file has standing water whose shore lies in coarser cells here. They keep its volume and not "
                "its level, which stirs it. Raise mesh.max_level to hold the file's cells."
            )
        alike = replace(old.grid, periodic=grid.periodic, crs=grid.crs, has_solid=grid.has_solid) == grid
        same = alike and old.finest <= self.case.mesh.max_level
        if replaces(self.physics, "primitive", "conserved") and not (self.gas or self.water or same):
            yield "initial.file has another mesh, and a class's own primitive fields are averaged, not its totals."

    def volume_in(self, cells: CellAccess) -> float:
        blocks = cells.engine.pool.listing()
        tree, order = Tree.sort(self.grid, blocks.level, blocks.index)
        leaves = blocks[order[tree.leaf]]
        leaves = leaves[cells.engine.owns(leaves.slot)]
        depths = cells.read(leaves.slot)["depth"].reshape(len(leaves), *[self.grid.block] * self.grid.dimensions)
        levels = {level: leaves.level == level for level in np.unique(leaves.level).tolist()}
        own = sum(
            integral_of(self.grid, level, leaves.index[rows].astype(np.int64), as_in_files(depths[rows]))
            for level, rows in levels.items()
        )
        return sum(cells.engine.team.allgather(own))


def stored_level(source: Stored, grid: Grid, level: int) -> int:
    """The first that holds all the detail of a file's bed, up to a given one."""
    tree = source.file.snapshot.tree
    return int(np.clip(level_to_hold(grid, tree, tree.finest), 0, level))


def stored_terrain(source: Stored, grid: Grid, level: int, rows: slice) -> Reals:
    """The means of a file's bed in some whole rows of a level, indexed [x, y]."""
    index, first = blocks_of(grid, level), rows.start // grid.block * grid.block
    index = index[(first <= index[:, -1] * grid.block) & (index[:, -1] * grid.block < rows.stop)]
    heights = np.empty([*(count << level for count in grid.cells[:-1]), rows.stop - first + grid.block])
    profile = Bounded(dict.fromkeys(source.fields, (-np.inf, np.inf)))
    step = max(1, 2**21 // grid.block**grid.dimensions)
    for some in (index[start : start + step] for start in range(0, len(index), step)):
        means = np.moveaxis(remap(source.file.snapshot.source, profile, grid, level, some), -1, 0)
        given = centres_of(grid, level, some) | dict(zip(profile.names, means, strict=True))
        *others, last = cells_of(grid, level, some)
        heights[(*others, last - first)] = source.formula.evaluate(**given)
    return heights[..., rows.start - first : rows.stop - first]
