"""How a pixel gets its value from the cells that it covers. A new rule is a class and a line in `band_kind`."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from amr.analysis.maps.overlaps import Overlaps, overlaps
from amr.analysis.maps.pixels import Pixels
from amr.analysis.snapshot import Snapshot
from amr.analysis.water import INFILTRATED, is_on_water, wet
from amr.storage.tree import Reals


class Band:
    """One field on one tile. A pixel has no data unless it covers a cell in which the field shows."""

    method = ""  # in the words of CF's cell_methods

    def __init__(self, snapshot: Snapshot, field: str, min_depth: float | None, size: int) -> None:
        self.snapshot, self.field, self.min_depth = snapshot, field, min_depth
        self.has_data = np.zeros(size, bool)
        self.start(size)

    def add(self, parts: Overlaps) -> None:
        blocks, field = parts.blocks, self.field
        shows = blocks.covered_by(field)
        if is_on_water(self.snapshot, field):
            shows = shows & wet(self.snapshot, field, blocks, self.min_depth)
        if field in blocks.source.patchy:
            shows = shows & np.isfinite(blocks[field])
        shown = parts.of(shows)
        self.has_data[parts.pixel[shown & parts.substantial]] = True
        with np.errstate(invalid="ignore"):  # a NaN shows in its pixel
            self.gather(parts, parts.of(blocks[field]), shown)

    def values(self) -> Reals:
        with np.errstate(invalid="ignore", divide="ignore"):
            return np.where(self.has_data, self.result(), np.nan)

    def start(self, size: int) -> None:
        raise NotImplementedError

    def gather(self, parts: Overlaps, values: Reals, shown: NDArray[np.bool_]) -> None:
        raise NotImplementedError

    def result(self) -> Reals:
        raise NotImplementedError


class Mean(Band):
    """Over the true area of the part in which the field shows."""

    method = "mean"

    def start(self, size: int) -> None:
        self.total, self.area = np.zeros(size), np.zeros(size)

    def gather(self, parts: Overlaps, values: Reals, shown: NDArray[np.bool_]) -> None:
        of_fluid = parts.blocks.source.is_of_fluid(self.field)
        area = (parts.share * parts.of(parts.blocks.fluid) if of_fluid else parts.share)[shown]
        self.total += np.bincount(parts.pixel[shown], area * values[shown], len(self.total))
        self.area += np.bincount(parts.pixel[shown], area, len(self.area))

    def result(self) -> Reals:
        return self.total / self.area


class Amount(Band):
    """Per unit of the pixel's whole area, so that the volume is kept. Solids and what lies outside hold none."""

    method = "mean"

    def start(self, size: int) -> None:
        self.total = np.zeros(size)

    def gather(self, parts: Overlaps, values: Reals, shown: NDArray[np.bool_]) -> None:
        self.total += np.bincount(parts.pixel, parts.share * parts.of(parts.blocks.fluid) * values, len(self.total))

    def result(self) -> Reals:
        return self.total


class Greatest(Band):
    method, sign = "maximum", 1

    def start(self, size: int) -> None:
        self.greatest = np.full(size, -math.inf)

    def gather(self, parts: Overlaps, values: Reals, shown: NDArray[np.bool_]) -> None:
        counted = shown & parts.substantial
        np.maximum.at(self.greatest, parts.pixel[counted], self.sign * values[counted])

    def result(self) -> Reals:
        return self.sign * self.greatest


class Least(Greatest):
    method, sign = "minimum", -1


class AtDeepest(Band):
    """That of the cell with the greatest `max_depth`. Of several such, the least."""

    def start(self, size: int) -> None:
        self.depth, self.found = np.full(size, -math.inf), np.full(size, math.inf)

    def gather(self, parts: Overlaps, values: Reals, shown: NDArray[np.bool_]) -> None:
        counted = shown & parts.substantial
        pixel, depth, before = parts.pixel[counted], parts.of(parts.blocks["max_depth"])[counted], self.depth.copy()
        np.maximum.at(self.depth, pixel, depth)
        self.found[self.depth > before] = math.inf
        deepest = depth == self.depth[pixel]
        np.minimum.at(self.found, pixel[deepest], values[counted][deepest])

    def result(self) -> Reals:
        return self.found


def band_kind(snapshot: Snapshot, field: str) -> type[Band]:
    if not is_on_water(snapshot, field):
        return Mean
    if field in ("depth", "momentum_x", "momentum_y", INFILTRATED):
        return Amount
    if field == "wet_duration" or (field.startswith("max_") and field.isidentifier()):
        return Greatest
    if field == "peak_time" and "max_depth" in snapshot.fields:
        return AtDeepest
    return Least if field == "arrival_time" else Mean


class Rasteriser:
    """A snapshot's fields on tile after tile, so that memory depends on neither the map's size nor the mesh's depth."""

    def __init__(self, snapshot: Snapshot, fields: Sequence[str], min_depth: float | None) -> None:
        self.snapshot, self.fields, self.min_depth = snapshot, fields, min_depth
        self.bounds = snapshot.tree.bounds()

    def values(self, tile: Pixels) -> list[Reals]:
        """By field, indexed [x, y], with NaN for no data."""
        snapshot, size = self.snapshot, math.prod(tile.shape)
        bands = [band_kind(snapshot, field)(snapshot, field, self.min_depth, size) for field in self.fields]
        for parts in overlaps(snapshot.source, self.bounds, tile):
            for band in bands:
                band.add(parts)
        return [band.values().reshape(tile.shape) for band in bands]
