"""Initial fields that come as the values of cells, from a file's state or an array, and so are never sampled."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from amr.analysis.blocks import Source, spread
from amr.analysis.remap import Bounded, Profile, level_to_hold, remap
from amr.analysis.remap_profiles import Gas
from amr.case import Case, Raster
from amr.case.stored import Stored, StoredState
from amr.mesh.pool import Listing
from amr.storage import Grid, Tree
from amr.storage.tree import Integers, Reals
from solvers.euler import is_ideal_gas
from solvers.isothermal import Isothermal
from solvers.subclassing import replaces

Fields = dict[str, Reals]  # indexed [block, x, y, z]
LOST = 1e-6  # the share of the water that may be gained or lost without a word


def cells_of(grid: Grid, index: Integers) -> list[Integers]:
    """By axis, the numbers of some blocks' cells, in shapes that broadcast."""
    return spread([along[:, None] * grid.block + np.arange(grid.block) for along in index.T])


def centres_of(grid: Grid, level: int, index: Integers) -> dict[str, Reals]:
    spans = zip(grid.axes, grid.lower, grid.spacing(level), cells_of(grid, index), strict=True)
    return {axis: low + (cells + 0.5) * step for axis, low, step, cells in spans}


def blocks_of(grid: Grid, level: int) -> Integers:
    return np.indices(tuple(grid.root_blocks << level)).reshape(grid.dimensions, -1).T


def as_in_files(values: Reals) -> Reals:
    """With x varying fastest."""
    return values.transpose(0, *range(values.ndim - 1, 0, -1))


def by_level(blocks: Listing, fields_on: Callable[[int, Integers], Fields]) -> Fields:
    fields: Fields = {}
    for level in np.unique(blocks.level).tolist():
        rows = np.flatnonzero(blocks.level == level)
        for name, values in fields_on(level, blocks.index[rows].astype(np.int64)).items():
            fields.setdefault(name, np.empty((len(blocks), *values.shape[1:])))[rows] = values
    return fields


class ExactArray:
    """An array with the shape of one of the mesh's levels."""

    def __init__(self, raster: Raster, grid: Grid) -> None:
        own = Grid(grid.lower, grid.upper, raster.values.shape, grid.block, grid.periodic)
        index = blocks_of(own, 0)
        tree, shape = Tree.sort(own, np.zeros(len(index), int), index)[0], (-1, *own.block_shape)

        def read(name: str, rows: Integers) -> Reals:
            return as_in_files(raster.values[tuple(cells_of(own, tree.index[rows]))]).reshape(shape)

        self.grid, self.source = grid, Source(tree, read, {})
        self.profile = Bounded({"array": (float(raster.values.min()), float(raster.values.max()))})

    def means(self, level: int, index: Integers) -> Reals:
        return remap(self.source, self.profile, self.grid, level, index)[..., 0]


def exact_arrays(case: Case, sources: Mapping[str, Any], grid: Grid) -> dict[str, ExactArray]:
    """Where a bed is interpolated onto finer levels, so is a depth that comes with it."""
    shapes = [tuple(count << level for count in grid.cells) for level in range(case.mesh.max_level + 1)]
    bed = case.initial.get("bed") if case.physics().has_terrain else None
    return {
        name: ExactArray(source, grid)
        for name, source in sources.items()
        if isinstance(source, Raster) and source.tiles
        if source.values.shape in shapes[-1 if name == "depth" and isinstance(bed, Raster) else 0 :]
    }


class Transplant:
    """The state in `initial.file`, on a case's mesh."""

    def __init__(self, case: Case, file: StoredState, grid: Grid, terrain: Sequence[Reals]) -> None:
        self.case, self.file, self.grid, self.terrain = case, file, grid, terrain
        self.snapshot, self.physics = file.snapshot, (physics := case.physics())
        self.sources = {
            name: source
            for name, source in case.initial.items()
            if isinstance(source, Stored) and name != physics.terrain_field
        }
        names = sorted({name for source in self.sources.values() for name in source.fields})
        self.water, self.gas = file.water if physics.has_terrain else None, self.gas_profile(names)
        known = self.gas.names if self.gas else ["depth", "bed", "surface", *self.water.velocity] if self.water else []
        self.others = {name: self.snapshot.range(name) for name in names if name not in known}
        self.volumes = np.zeros(2)  # of the water: that which the file has in the leaves, and what they got

    def gas_profile(self, names: Sequence[str]) -> Gas | None:
        gas: Any = self.physics
        if not (is_ideal_gas(gas) or isinstance(gas, Isothermal)):
            return None
        gamma = gas.gamma if self.file.has("pressure") and not isinstance(gas, Isothermal) else None
        profile = Gas(self.snapshot, gamma, [name for name in gas.tracers if name in names])
        return profile if all(map(self.file.has, profile.names)) else None

    @property
    def is_whole(self) -> bool:
        """Whether no key replaces a field that evolves."""
        given = {name for name, source in self.case.initial.items() if not isinstance(source, Stored) or source.given}
        return given <= {self.physics.terrain_field}

    def means(self, profile: Profile, level: int, index: Integers) -> Reals:
        return remap(self.snapshot.source, profile, self.grid, level, index)

    def bed(self, level: int, index: Integers) -> Reals | None:
        """Levels past the pyramid keep the file's, unless the bed is flat."""
        if level < len(self.terrain):
            return self.terrain[level][tuple(cells_of(self.grid, index))]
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
            held |= zip(self.gas.names, np.moveaxis(primitive, -1, 0), strict=True)
        if self.water:
            means = self.means(self.water, level, index)
            held |= self.water.over(means, self.bed(level, index))
            self.volumes += np.array([means[..., 0].sum(), held["depth"].sum()]) * self.grid.spacing(level).prod()
        given = centres_of(self.grid, level, index) | held
        fields: Fields = {name: source.formula.evaluate(**given) for name, source in self.sources.items()}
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

    def cautions(self) -> Iterator[str]:
        """Once the first leaves have their fields."""
        had, has = self.volumes
        if self.keeps_water and abs(has - had) > LOST * had:
            yield (
                f"initial.file has a volume of {had:.7g} here, and the run starts with {has:.7g}: deep and standing "
                "water keeps its level where the bed or the shore differs."
            )
        converts = replaces(self.physics, "primitive", "conserved") and not (self.gas or self.water)
        old = self.snapshot.tree
        same = old.grid.cells == self.grid.cells and (old.grid.lower, old.grid.upper) == (
            self.grid.lower,
            self.grid.upper,
        )
        if (
            converts
            and self.sources
            and not (same and old.finest <= self.case.mesh.max_level and old.grid.block == self.grid.block)
        ):
            yield "initial.file has another mesh, and a class's own primitive fields are averaged, not its totals."


def stored_terrain(source: Stored, grid: Grid, level: int) -> Reals:
    """The means of a file's bed, indexed [x, y], on a level or on the first that holds all its detail."""
    snapshot = source.file.snapshot
    level = int(np.clip(level_to_hold(grid, snapshot.tree, snapshot.tree.finest), 0, level))
    heights, index = np.empty([count << level for count in grid.cells]), blocks_of(grid, level)
    profile = Bounded(dict.fromkeys(source.fields, (-np.inf, np.inf)))
    for some in np.array_split(index, min(len(index), -(-heights.size // 2**21))):
        means = np.moveaxis(remap(snapshot.source, profile, grid, level, some), -1, 0)
        given = centres_of(grid, level, some) | dict(zip(profile.names, means, strict=True))
        heights[tuple(cells_of(grid, some))] = source.formula.evaluate(**given)
    return heights
