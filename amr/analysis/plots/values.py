"""The numbers behind a map's colours and contours."""

from operator import itemgetter

import numpy as np

from amr.analysis.plots import terrain
from amr.analysis.plots.view import View
from amr.analysis.region import CellRegion, field_means, resample, resample_each
from amr.analysis.snapshot import Snapshot
from amr.analysis.water import is_on_water
from amr.storage.tree import Reals

MOST_CELLS = 6_000_000


def plane_values(snapshot: Snapshot, view: View, field: str, region: CellRegion) -> Reals:
    """Means over the region's cells, or the view's projection. NaN on dry land and where all is solid."""
    if view.projection:
        return view.projection.values(snapshot.source, field, region, np.nan)
    if is_on_water(snapshot, field):
        return terrain.wet_means(snapshot, [field], region, view.min_depth)[0]
    if snapshot.source.is_of_fluid(field):
        return field_means(snapshot.source, field, region, np.nan)
    return resample(snapshot.source, itemgetter(field), region)


def finest_levels(snapshot: Snapshot, region: CellRegion) -> Reals:
    """The level of the finest leaf in each cell, or behind it."""
    return resample_each(snapshot.source, [lambda q: np.full(q.shape, float(q.level))], region, np.maximum)[0]
