"""GeoTIFF files, with the side-cars from which GDAL takes their place, scale, no-data and mask."""

import hashlib
import shutil
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from amr.expressions.operations import Array
from amr.inputs.labels import Labels
from amr.inputs.nodata import Marks, clear_marks
from amr.inputs.raster import Raster, check_size
from amr.inputs.windows import Sheet, in_file_order, unread
from amr.support.limits import MAX_DATA_BYTES, MAX_SAMPLES

TIFF = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
SKEW = 1e-3  # of a cell, by which a rotation may move the far corner and be ignored
SIDE_CARS = (".tfw", ".tifw", ".tiffw", ".wld", ".aux.xml", ".msk")


@contextmanager
def reading_tiff() -> Iterator[Any]:
    try:
        import rasterio  # type: ignore[import-untyped]
    except ImportError:
        raise ValueError("is a GeoTIFF, which needs rasterio. Run pip install 'taichi-amr[geo]'.") from None
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", rasterio.errors.NotGeoreferencedWarning)
            yield rasterio
    except rasterio.errors.RasterioError:
        raise ValueError("is a TIFF file that is damaged or cut short. Fetch it again.") from None


def read_geotiff(data: bytes, path: Path, nodata: Marks) -> Raster:
    """`data` is the content of `path`, unpacked."""
    with reading_tiff() as rasterio:
        with on_disk(data, path) as file, rasterio.open(file, driver="GTiff") as image:
            raster, has_side_cars = read_band(image, nodata), len(image.files) > 1
        if not has_side_cars:
            return raster
        with rasterio.MemoryFile(data) as memory, memory.open(driver="GTiff") as alone:
            return raster if reads_as(alone, raster, nodata) else replace(raster, side_cars=digest(raster))


def large_geotiff(path: Path, nodata: Marks) -> Sheet | None:
    """A file that is past the limits as a whole, to be read in windows."""

    def read(xs: slice, ys: slice) -> tuple[Array, tuple[float, ...]]:
        with reading_tiff() as rasterio, rasterio.open(path, driver="GTiff") as image:
            return read_window(image, nodata, xs, ys)

    with reading_tiff() as rasterio, rasterio.open(path, driver="GTiff") as image:
        is_large = image.width * image.height > MAX_SAMPLES or path.stat().st_size > MAX_DATA_BYTES
        return Sheet(header_of(image), read) if is_large else None


@contextmanager
def on_disk(data: bytes, path: Path) -> Iterator[Path]:
    """The file itself or, for terrain.tif.gz, a terrain.tif among copies of its side-cars."""
    with path.open("rb") as file:
        packed = file.read(4) not in TIFF
    if not packed:
        yield path
        return
    with TemporaryDirectory() as folder:
        unpacked = Path(folder, path.stem if path.suffix.lower() == ".gz" else path.name)
        unpacked.write_bytes(data)
        names = {f"{stem}{ending}".lower() for stem in (unpacked.stem, unpacked.name) for ending in SIDE_CARS}
        for beside in path.parent.iterdir():
            if beside.name.lower() in names and beside.is_file():
                shutil.copyfile(beside, Path(folder, beside.name))
        yield unpacked


def reads_as(alone: Any, raster: Raster, nodata: Marks) -> bool:
    """Whether side-cars changed nothing. QGIS writes one with statistics as soon as it shows a file."""
    try:
        return digest(read_band(alone, nodata)) == digest(raster)
    except ValueError:
        return False


def digest(raster: Raster) -> str:
    hashed = hashlib.sha256(repr((raster.origin, raster.spacing)).encode())
    hashed.update(np.nan_to_num(raster.values, nan=np.inf).data)
    return hashed.hexdigest()


def read_band(image: Any, nodata: Marks) -> Raster:
    raster = header_of(image)
    check_size(raster.values.shape)
    values, guessed = read_window(image, nodata, slice(0, image.width), slice(0, image.height))
    return replace(raster, values=np.ascontiguousarray(values), labels=replace(raster.labels, guessed=guessed))


def read_window(image: Any, nodata: Marks, xs: slice, ys: slice) -> tuple[Array, tuple[float, ...]]:
    falls = image.transform.a < 0, image.transform.e < 0
    columns, rows = in_file_order(xs, image.width, falls[0]), in_file_order(ys, image.height, falls[1])
    window = (rows.start, rows.stop), (columns.start, columns.stop)
    values = image.read(1, window=window, out_dtype="float64")
    values[image.read_masks(1, window=window) == 0] = np.nan
    guessed = clear_marks(values, [] if image.nodata is None else [image.nodata], nodata)
    values *= image.scales[0]
    values += image.offsets[0]
    return np.flip(values.T, tuple(np.flatnonzero(falls))), guessed


def header_of(image: Any) -> Raster:
    """GDAL's transform always starts at a cell's corner, also where the file's own tags name its centre."""
    transform = image.transform
    if transform.is_identity and not image.crs:
        raise ValueError("holds no coordinates. Put its .tfw beside it, or save it as a GeoTIFF with gdal_translate.")
    steps, shifts = (transform.a, transform.e), (transform.b * image.height, transform.d * image.width)
    if not all(abs(shift) < SKEW * abs(step) for shift, step in zip(shifts, steps, strict=True)):
        raise ValueError("is rotated against its axes. Straighten it, as with gdalwarp.")
    if image.count != 1 or "complex" in image.dtypes[0]:
        raise ValueError(
            f"has {image.count} bands of {image.dtypes[0]}. Keep one real band, as with gdal_translate -b."
        )
    ends = zip((transform.c, transform.f), steps, (image.width, image.height), strict=True)
    origin = tuple(corner + step * (0.5 if step > 0 else count - 0.5) for corner, step, count in ends)
    crs = image.crs.to_wkt() if image.crs else None
    return Raster(unread((image.width, image.height)), origin, tuple(map(abs, steps)), crs, labels=labels_of(image))


def labels_of(image: Any) -> Labels:
    tags = {key.lower().rpartition("#")[2]: value for key, value in (image.tags() | image.tags(1)).items()}
    unplaced = "has a projection but no coordinates, so its pixels are counted. Put its .tfw beside it."
    return Labels(
        value_unit=image.units[0] or tags.get("units", ""),
        downward=tags.get("positive", "").lower() == "down" or "depth" in (image.descriptions[0] or "").lower(),
        doubts=(unplaced,) * image.transform.is_identity,
    )
