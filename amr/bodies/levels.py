"""The volumes and apertures of each level: those of the finest made to agree, and the others summed from them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from amr.bodies.lattice import Integers, Lattice, Mask, Reals, face_steps, find, offsets, union
from amr.bodies.sampling import Samples
from amr.bodies.search import Search

SHARED = 2  # rows that come before the listed cells': one for all clear cells, and one for all solid ones


@dataclass(frozen=True, eq=False)
class Level:
    """Lists some cells of a level. The search decided all others, and they are clear or solid."""

    search: Search
    number: int
    keys: Integers
    volume: Reals
    aperture: Reals

    @classmethod
    def listing(cls, search: Search, number: int, keys: Integers, volume: Reals, aperture: Reals) -> "Level":
        shared = np.repeat([[1.0], [0.0]], aperture.shape[1], axis=1)
        return cls(search, number, keys, np.concatenate([shared[:, 0], volume]), np.concatenate([shared, aperture]))

    @cached_property
    def lattice(self) -> Lattice:
        return Lattice.of(self.search.grid, self.number)

    @cached_property
    def cells(self) -> Integers:
        return self.lattice.places(self.keys)

    @cached_property
    def across(self) -> Integers:
        """The row across each face of each listed cell, or -1 beyond the domain."""
        moves = (self.lattice.moved(self.cells, step) for step in face_steps(self.search.grid.dimensions))
        return np.stack([np.where(inside, self.rows(cells), -1) for cells, inside in moves], axis=1)

    def rows(self, cells: Integers) -> Integers:
        rows = find(self.keys, self.lattice.keys(cells)) + SHARED
        unlisted = rows < SHARED
        rows[unlisted] = self.search.state(self.number, cells[unlisted])
        return rows

    def widened(self, chosen: Mask) -> "Level":
        """The same level, listing the face neighbours of the chosen cells too."""
        keys = union(self.keys, self.lattice.around(self.keys[chosen], face_steps(self.search.grid.dimensions)))
        rows = self.rows(self.lattice.places(keys))
        return Level.listing(self.search, self.number, keys, self.volume[rows], self.aperture[rows])

    def least_of_both_sides(self, faces: Reals) -> Reals:
        """From a value for each face of each row, the lesser of the two at each face of each listed cell."""
        opposite = faces[self.across, np.arange(faces.shape[1]) ^ 1]
        return np.where(self.across < 0, faces[SHARED:], np.minimum(faces[SHARED:], opposite))


def finest_level(search: Search, number: int, samples: Samples) -> Level:
    volume = np.where(samples.fluid_parted, 0.0, samples.volume)
    aperture = samples.aperture * (volume > 0)[:, None]
    level = Level.listing(search, number, search.undecided(number), volume, aperture)
    level = level.widened(aperture.min(axis=1) < 1)
    level.aperture[SHARED:] = level.least_of_both_sides(level.aperture)
    return level


def coarsen(fine: Level) -> tuple[Level, Integers]:
    """The level above, and its cells whose children's fluid is not joined within them."""
    search, grid, number = fine.search, fine.search.grid, fine.number - 1
    lattice, corners = Lattice.of(grid, number), offsets(2, grid.dimensions)
    keys = union(lattice.keys(fine.cells >> 1), search.undecided(number))
    cells = lattice.places(keys)
    rows = np.stack([fine.rows(2 * cells + corner) for corner in corners])
    axis = int(grid.is_geographic)  # along which cells differ in volume, if any do
    middle = grid.lower[axis] + (2 * cells[:, axis] + corners[:, axis, None] + 0.5) * grid.spacing(fine.number)[axis]
    weight = np.cos(np.radians(middle)) if grid.is_geographic else middle**grid.curvature

    aperture = np.empty((len(keys), 2 * grid.dimensions))
    for face in range(2 * grid.dimensions):
        on_face = corners[:, face // 2] == face % 2
        finer = fine.aperture[rows[on_face], face]
        aperture[:, face] = finer.mean(axis=0) if face < 2 or grid.is_geographic else _mean(finer, weight[on_face])
    level = Level.listing(search, number, keys, _mean(fine.volume[rows], weight), aperture)
    return level, cells[_parted(fine, rows, corners)]


def _mean(values: Reals, weight: Reals) -> Reals:
    return (values * weight).sum(axis=0) / weight.sum(axis=0)


def _parted(fine: Level, rows: Integers, corners: Integers) -> Mask:
    wet = fine.volume[rows] > 0
    reached = wet & (np.cumsum(wet, axis=0) == 1)
    links = [
        (child, child | 1 << axis, fine.aperture[rows[child], 2 * axis + 1] > 0)
        for child, axis in np.argwhere(corners == 0)
    ]
    for _ in range(len(corners) - 1):
        for lower, upper, is_open in links:
            joined = is_open & (reached[lower] | reached[upper])
            reached[lower] |= joined
            reached[upper] |= joined
    return (reached != wet).any(axis=0)
