"""The rings of the polygons in GeoJSON, shapefiles and GeoPackages, through shapely and pyogrio."""

import json
import re
import warnings
from pathlib import Path
from typing import Any

import numpy as np

from amr.inputs.files import plain_text
from amr.support.faults import listed, shown
from amr.support.optional import import_extra

SHAPEFILE, GEOPACKAGE = b"\0\0\x27\x0a", b"SQLite format 3\0"
JSON = re.compile(rb"(\xef\xbb\xbf)?\s*\{")


def format_of(data: bytes) -> tuple[str, tuple[str, ...]]:
    """What a file is, and the options that apply to it."""
    if data.startswith(SHAPEFILE):
        return "a shapefile", ()
    if data.startswith(GEOPACKAGE):
        return "a GeoPackage", ("layer",)
    if b"\0" in data[:4096] and not data.startswith((b"\xff\xfe", b"\xfe\xff", b"PK")):
        raise ValueError("is neither a table of x and y, GeoJSON, a shapefile's .shp nor a GeoPackage.")
    return ("GeoJSON", ()) if JSON.match(data) else ("a table", ("decimal", "x_column", "y_column"))


def read_rings(path: Path, data: bytes, layer: str | None) -> tuple[Any, Any, Any, Any, str | None]:
    """All points; each ring's size, its feature and whether it is a hole; and the projection as WKT."""
    subject = f"is {format_of(data)[0]}, which"
    shapely = import_extra("shapely", "geo", subject)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # GDAL's remarks on heights, measures and the order of rings
        parts, crs = (_geojson(shapely, data), None) if JSON.match(data) else _layer(shapely, path, layer, subject)
    features = np.arange(len(parts))
    while (shapely.get_type_id(parts) > shapely.GeometryType.POLYGON).any():
        parts, within = shapely.get_parts(parts, return_index=True)
        features = features[within]
    present = shapely.get_num_coordinates(parts) > 0
    parts, features = parts[present], features[present]
    if (other := shapely.get_type_id(parts) != shapely.GeometryType.POLYGON).any():
        raise ValueError(
            f"has a {parts[other][0].geom_type} as feature {features[other][0]}, counting from 0, "
            "and only polygons enclose anything. Remove it, or buffer it to a polygon."
        )
    if not len(parts):
        raise ValueError("holds no polygons.")
    rings, owners = shapely.get_rings(parts, return_index=True)
    sizes = shapely.get_num_coordinates(rings).astype(np.intp)
    holes, kept = np.diff(owners, prepend=-1) == 0, sizes > 0
    return shapely.get_coordinates(rings), sizes[kept], features[owners][kept], holes[kept], crs


def _geojson(shapely: Any, data: bytes) -> np.ndarray:
    """Without GDAL, which would follow a link to a projection."""
    try:
        document = json.loads(plain_text(data))
        features = document["features"] if document["type"] == "FeatureCollection" else [document]
        shapes = [feature["geometry"] if feature["type"] == "Feature" else feature for feature in features]
        return np.array([shapely.geometry.shape(shape) if shape else None for shape in shapes], object)
    except KeyError as error:
        raise ValueError(f"is not valid GeoJSON: an object lacks {shown(error.args[0])}.") from None
    except Exception as error:  # shapely lets through whatever misshapen coordinates raise
        raise ValueError(f"is not valid GeoJSON: {_cause(error)}.") from None


def _layer(shapely: Any, path: Path, layer: str | None, subject: str) -> tuple[np.ndarray, str | None]:
    pyogrio, rasterio = (import_extra(module, "geo", subject) for module in ("pyogrio", "rasterio"))
    try:
        names = [name for name, geometry in pyogrio.list_layers(path) if geometry]
        if not names:
            raise ValueError("holds no polygons.")
        if layer not in names and (layer is not None or len(names) > 1):
            raise ValueError(f"has the layers {listed(map(shown, names))}. Name one, as in layer = {shown(names[0])}.")
        about, _, shapes, _ = pyogrio.raw.read(path, layer=layer or names[0], columns=[], force_2d=True)
        parts = shapely.from_wkb(shapes)
    except (RuntimeError, shapely.errors.ShapelyError) as error:
        advice = " A shapefile needs its .shx beside it." * (".shx" in str(error))
        raise ValueError(f"cannot be read: {_cause(error)}.{advice}") from None
    with rasterio.Env():
        return parts, rasterio.CRS.from_user_input(about["crs"]).to_wkt() if about["crs"] else None


def _cause(error: Exception) -> str:
    return str(error).strip().partition("\n")[0].partition(". ")[0][:300].rstrip(".")
