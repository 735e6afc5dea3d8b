"""The rings of the polygons in GeoJSON, shapefiles and GeoPackages, through shapely and pyogrio."""

import json
import re
import warnings
from pathlib import Path
from typing import Any

import numpy as np

from amr.inputs.files import plain_text
from amr.inputs.numbers import number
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


def read_rings(
    path: Path, data: bytes, layer: str | None, attribute: str | None
) -> tuple[Any, Any, Any, Any, str | None, Any]:
    """All points; each ring's size, its feature and whether it is a hole; the projection; and the attribute."""
    subject = f"is {format_of(data)[0]}, which"
    shapely = import_extra("shapely", "geo", subject)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # GDAL's remarks on heights, measures and the order of rings
        if JSON.match(data):
            parts, crs, columns = _geojson(shapely, data)
        else:
            parts, crs, columns = _layer(shapely, path, layer, subject, attribute is not None)
    values = None if attribute is None else _numbers(columns, attribute)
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
    return shapely.get_coordinates(rings), sizes[kept], features[owners][kept], holes[kept], crs, values


def _numbers(columns: dict[str, Any], attribute: str) -> np.ndarray:
    """A column of text may hold numbers too. Letter case is ignored if no name matches exactly."""
    names = [attribute] if attribute in columns else [name for name in columns if name.lower() == attribute.lower()]
    if len(names) != 1:
        known = f"Its attributes are {listed(map(shown, list(columns)[:40]))}." if columns else "It has none."
        raise ValueError(f"has no attribute {shown(attribute)}. {known}")
    values = np.empty(len(columns[names[0]]))
    for feature, entry in enumerate(columns[names[0]]):
        if (value := number(str(entry).strip(), ".") if "," not in str(entry) else None) is None:
            raise ValueError(
                f"has {attribute} = {shown(str(entry))} for feature {feature}, counting from 0, "
                "which is not a number with a decimal point."
            )
        values[feature] = value
    return values


def _geojson(shapely: Any, data: bytes) -> tuple[np.ndarray, str | None, dict[str, Any]]:
    """Without GDAL, which would follow a link to a projection."""
    try:
        document = json.loads(plain_text(data))
        features = document["features"] if document["type"] == "FeatureCollection" else [document]
        shapes = [feature["geometry"] if feature["type"] == "Feature" else feature for feature in features]
        parts = np.array([shapely.geometry.shape(shape) if shape else None for shape in shapes], object)
        rows = [feature.get("properties") or {} for feature in features]
        names = dict.fromkeys(name for row in rows for name in row)
        crs = document.get("crs") or {}
        return (
            parts,
            str(crs.get("properties", {}).get("name", crs)) if crs else None,
            {name: [row.get(name) for row in rows] for name in names},
        )
    except KeyError as error:
        raise ValueError(f"is not valid GeoJSON: an object lacks {shown(error.args[0])}.") from None
    except Exception as error:  # shapely lets through whatever misshapen coordinates raise
        raise ValueError(f"is not valid GeoJSON: {_cause(error)}.") from None


def _layer(
    shapely: Any, path: Path, layer: str | None, subject: str, with_columns: bool
) -> tuple[np.ndarray, str | None, dict[str, Any]]:
    pyogrio, rasterio = (import_extra(module, "geo", subject) for module in ("pyogrio", "rasterio"))
    try:
        names = [name for name, geometry in pyogrio.list_layers(path) if geometry]
        if not names:
            raise ValueError("holds no polygons.")
        if layer not in names and (layer is not None or len(names) > 1):
            raise ValueError(f"has the layers {listed(map(shown, names))}. Name one, as in layer = {shown(names[0])}.")
        wanted = None if with_columns else ()
        about, _, shapes, columns = pyogrio.raw.read(path, layer=layer or names[0], columns=wanted, force_2d=True)
        parts = shapely.from_wkb(shapes)
    except (RuntimeError, shapely.errors.ShapelyError) as error:
        advice = " A shapefile needs its .shx beside it." * (".shx" in str(error))
        raise ValueError(f"cannot be read: {_cause(error)}.{advice}") from None
    with rasterio.Env():
        crs = rasterio.CRS.from_user_input(about["crs"]).to_wkt() if about["crs"] else None
    return parts, crs, dict(zip(about["fields"], columns, strict=True))


def _cause(error: Exception) -> str:
    return str(error).strip().partition("\n")[0].partition(". ")[0][:300].rstrip(".")
