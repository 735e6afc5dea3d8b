"""Values for a raster's no-data, taken from the data around it."""

from collections.abc import Sequence

import numpy as np

from amr.expressions.operations import Array
from amr.support.optional import import_extra


def nearest_filled(values: Array, spacing: Sequence[float]) -> Array:
    """A copy with the nearest value in each gap."""
    if (gaps := ~np.isfinite(values)).all():
        raise ValueError("has no data at all in the domain.")
    ndimage = import_extra("scipy.ndimage", "geo", "has gaps to fill with the nearest value, which")
    return values[tuple(ndimage.distance_transform_edt(gaps, spacing, return_distances=False, return_indices=True))]


def rimmed(values: Array) -> Array:
    """A copy that can be interpolated anywhere in the cells that hold data: each gap beside one takes its value."""
    values = np.where(np.isfinite(values), values, np.nan)
    for axis in range(values.ndim):
        along = np.moveaxis(values, axis, 0)
        gaps = np.isnan(along)
        np.copyto(along[1:], along[:-1], where=gaps[1:] & ~gaps[:-1])
        np.copyto(along[:-1], along[1:], where=gaps[:-1] & ~gaps[1:])
    return np.nan_to_num(values, copy=False, nan=np.nan_to_num(np.fmax.reduce(values, axis=None)))
