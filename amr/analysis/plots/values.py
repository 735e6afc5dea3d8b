"""The numbers behind a map's colours and contours."""

from operator import itemgetter

import numpy as np

from amr.analysis.plots import terrain
from amr.analysis.plots.view import View
from amr.analysis.region import CellRegion, resample, resample_each
from amr.analysis.snapshot import Snapshot
from amr.storage.tree import Reals

MOST_CELLS = 6_000_000


def is_on_water(snapshot: Snapshot, field: str) -> bool:
    return terrain.has_terrain(snapshot) and field not in ("bed", "level")


def plane_values(snapshot: Snapshot, view: View, field: str, region: CellRegion) -> Reals:
    """Means over the region's cells, or the view's projection. NaN on dry land."""
    if view.projection:
        return view.projection.values(snapshot.source, field, region)
    if is_on_water(snapshot, field):
        return terrain.wet_means(snapshot, [field], region)[0]
    return resample(snapshot.source, itemgetter(field), region)


def finest_levels(snapshot: Snapshot, region: CellRegion) -> Reals:
    """The level of the finest leaf in each cell, or behind it."""
    return resample_each(snapshot.source, [lambda q: np.full(q.shape, float(q.level))], region, np.maximum)[0]
