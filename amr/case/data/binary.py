"""Rasters in binary files: GeoTIFF, and NumPy's arrays."""

import io
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np

from amr.case.data.raster import Raster, check_size

TIFF = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
NUMPY = b"\x93NUMPY"


def read_geotiff(data: bytes) -> Raster:
    try:
        import rasterio  # type: ignore[import-untyped]
    except ImportError:
        raise ValueError("is a GeoTIFF, which needs rasterio. Run pip install 'taichi-amr[geo]'.") from None
    try:
        with warnings.catch_warnings(), rasterio.MemoryFile(data) as memory:
            warnings.simplefilter("ignore", rasterio.errors.NotGeoreferencedWarning)
            with memory.open(driver="GTiff") as image:
                return read_band(image)
    except rasterio.errors.RasterioError:
        raise ValueError("is a TIFF file that is damaged or cut short. Fetch it again.") from None


def read_band(image: Any) -> Raster:
    """GDAL's transform always starts at a cell's corner, also where the file's own tags name its centre."""
    transform = image.transform
    if transform.is_identity and not image.crs:
        raise ValueError("holds no coordinates. Save it as a GeoTIFF, as with gdal_translate.")
    if transform.b or transform.d or transform.is_degenerate:
        raise ValueError("is rotated against its axes. Straighten it, as with gdalwarp.")
    if image.count != 1 or "complex" in image.dtypes[0]:
        raise ValueError(
            f"has {image.count} bands of {image.dtypes[0]}. Keep one real band, as with gdal_translate -b."
        )
    check_size((image.width, image.height))
    values = image.read(1, out_dtype="float64")
    values[image.read_masks(1) == 0] = np.nan
    values *= image.scales[0]
    values += image.offsets[0]
    steps = (transform.a, transform.e)
    ends = zip((transform.c, transform.f), steps, (image.width, image.height), strict=True)
    origin = tuple(corner + step * (0.5 if step > 0 else count - 0.5) for corner, step, count in ends)
    values = np.flip(values.T, tuple(axis for axis, step in enumerate(steps) if step < 0))
    crs = image.crs.to_wkt() if image.crs else None
    return Raster(np.ascontiguousarray(values), origin, tuple(map(abs, steps)), crs)


def read_array(data: bytes, lower: Sequence[float], upper: Sequence[float]) -> Raster:
    """An array whose cells tile a domain, indexed [x, y, z]."""
    file = io.BytesIO(data)
    try:
        old = np.lib.format.read_magic(file) == (1, 0)
        shape, _, dtype = (np.lib.format.read_array_header_1_0 if old else np.lib.format.read_array_header_2_0)(file)
    except Exception:  # the header is a Python literal, and NumPy lets its parser's errors through
        raise ValueError("is a NumPy file with a damaged header.") from None
    if dtype.kind not in "biuf" or len(shape) != len(lower) or min(shape) < 1:
        raise ValueError(f"holds {dtype} in the shape {shape}, and the mesh needs real numbers in {len(lower)}D.")
    check_size(shape)
    try:
        values = np.ascontiguousarray(np.load(io.BytesIO(data), allow_pickle=False), dtype=np.float64)
    except ValueError:
        raise ValueError("is a NumPy file that is cut short.") from None
    spacing = tuple((high - low) / count for low, high, count in zip(lower, upper, shape, strict=True))
    return Raster(values, tuple(low + step / 2 for low, step in zip(lower, spacing, strict=True)), spacing)
