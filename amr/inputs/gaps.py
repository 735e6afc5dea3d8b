"""Values for a raster's no-data, taken from the data around it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from amr.expressions.operations import Array
from amr.inputs.nodata import named
from amr.inputs.raster import NEAREST, Raster, scaled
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


def levelled(values: Any, window: tuple[slice, ...]) -> Any:
    """A copy in which each sample outside a window is the nearest within it."""
    near = [np.clip(np.arange(n), cells.start, cells.stop - 1) for n, cells in zip(values.shape, window, strict=True)]
    return values[np.ix_(*near)]


def completed(raster: Raster, window: tuple[slice, ...], scale: float, fill: float | str | None) -> Raster:
    """Scaled, with `fill` in the gaps within a window, and in those outside it the nearest value within."""
    gaps = ~np.isfinite(raster.values)
    values = raster.values if scale == 1 and not gaps.any() else scaled(raster.values, scale)
    if gaps.any():
        if fill == NEAREST and gaps[window].any():
            values[window] = nearest_filled(values[window], raster.spacing)
        elif fill != NEAREST:
            values[window][gaps[window]] = fill
        np.copyto(values, levelled(values, window), where=gaps)
    values = np.ascontiguousarray(values)
    values.flags.writeable = False
    return replace(raster, values=values)


def gap_fault(
    raster: Raster, window: tuple[slice, ...], gaps: NDArray[np.bool_], scale: float, is_bed: bool
) -> ValueError:
    """For the gaps within a window. A number is suggested as a fill only if the data reach it."""
    first, count = np.unravel_index(gaps.argmax(), gaps.shape), int(np.count_nonzero(gaps))
    data = raster.values[window][np.isfinite(raster.values[window])] * scale
    ways = [f'fill = "{NEAREST}"'] if data.size else []
    if data.size:
        low, high = data.min(), data.max()
        ways.append("fill = 0.0" if low <= 0 <= high else f"a fill that suits its values, of {low:.6g} to {high:.6g}")
    advice = f"Add {' or '.join(ways) or 'a value for them, as fill'}, list it over a lower layer"
    advice += ", or move mesh.lower and mesh.upper."
    advice += ' If they lie outside the model, add outside = "wall" or outside = "outlet".' * is_bed
    if raster.labels.guessed:
        marks, option = named(raster.labels.guessed)
        advice = (
            f"It holds {marks}, probably as a no-data mark that it does not declare. Add {option} if so, "
            f"or nodata = [] if the values are real. {advice}"
        )
    return ValueError(
        f"has no data at {raster.position([at + cells.start for at, cells in zip(first, window, strict=True)])}"
        + f" and at {count - 1} more sample{'s' * (count > 2)}" * (count > 1)
        + f" inside the domain. {advice}"
    )
