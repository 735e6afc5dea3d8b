"""Rasters in NumPy's files."""

import io
from collections.abc import Sequence

import numpy as np

from amr.inputs.labels import Labels
from amr.inputs.nodata import Marks, clear_marks
from amr.inputs.raster import Raster, check_size

NUMPY = b"\x93NUMPY"


def read_array(data: bytes, lower: Sequence[float], upper: Sequence[float], nodata: Marks, extrudes: bool) -> Raster:
    """An array whose cells tile a domain, indexed [x, y, z]. If it `extrudes`, it may lack z."""
    file = io.BytesIO(data)
    try:
        old = np.lib.format.read_magic(file) == (1, 0)
        shape, _, dtype = (np.lib.format.read_array_header_1_0 if old else np.lib.format.read_array_header_2_0)(file)
    except Exception:  # the header is a Python literal, and NumPy lets its parser's errors through
        raise ValueError("is a NumPy file with a damaged header.") from None
    if extrudes and len(shape) == 2:
        lower, upper = lower[:2], upper[:2]
    if dtype.kind not in "biuf" or len(shape) != len(lower) or min(shape) < 1:
        raise ValueError(f"holds {dtype} in the shape {shape}, and the mesh needs real numbers in {len(lower)}D.")
    check_size(shape)
    try:
        values = np.ascontiguousarray(np.load(io.BytesIO(data), allow_pickle=False), dtype=np.float64)
    except ValueError:
        raise ValueError("is a NumPy file that is cut short.") from None
    return tiling(values, lower, upper, Labels(guessed=clear_marks(values, (), nodata)))


def tiling(values: np.ndarray, lower: Sequence[float], upper: Sequence[float], labels: Labels) -> Raster:
    spacing = tuple((high - low) / count for low, high, count in zip(lower, upper, values.shape, strict=True))
    origin = tuple(low + step / 2 for low, step in zip(lower, spacing, strict=True))
    return Raster(values, origin, spacing, labels=labels, tiles=True)
