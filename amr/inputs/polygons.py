"""Polygons with holes, from lists of points, from tables and from GIS files."""

import hashlib
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from amr.expressions.operations import Array
from amr.inputs.files import plain_text, read_bytes, unpack
from amr.inputs.gis import SHAPEFILE, format_of, read_rings
from amr.inputs.table import TextTable
from amr.inputs.transforms import WGS84, wkt_of
from amr.support.faults import shown
from amr.support.limits import MAX_DATA_BYTES, MAX_POLYGON_COORDINATE, MAX_POLYGON_POINTS

SIDE_CARS = (".shx", ".dbf", ".prj")  # of a shapefile


@dataclass(frozen=True, eq=False)
class Polygons:
    """Features, each of one or more rings. A point is in a feature if more of its shells than holes surround it."""

    points: Array  # (n, 2), ring after ring. A ring closes by itself
    sizes: NDArray[np.intp]  # the points of each ring
    features: NDArray[np.intp]  # of each ring, in the order of the files and of their records
    holes: NDArray[np.bool_]  # whether each ring is one
    crs: str | None = None
    path: Path = Path()  # a file or a pattern, unless the case lists the points
    sha256: str = ""
    options: tuple[tuple[str, Any], ...] = ()  # what the case gives beside the file's name
    values: Array | None = None  # of each feature, if an attribute was asked for; NaN where it has none
    listed: "Polygons | None" = None  # as the case lists them, if their longitudes have been moved since
    is_geojson: bool = False

    def __post_init__(self) -> None:
        check_count(len(self.points))
        if not (usable := np.abs(self.points) <= MAX_POLYGON_COORDINATE).all():
            raise ValueError(
                f"has the coordinate {self.points[~usable][0]:g}, and the limit is {MAX_POLYGON_COORDINATE:g}."
            )

    def __eq__(self, other: object) -> bool:
        names = ("points", "sizes", "features", "holes")
        return isinstance(other, Polygons) and all(np.array_equal(getattr(self, n), getattr(other, n)) for n in names)

    def __hash__(self) -> int:
        return hash(len(self.points))

    @classmethod
    def of_ring(cls, points: Array) -> "Polygons":
        polygon = cls(points, np.array([len(points)]), np.zeros(1, np.intp), np.zeros(1, bool))
        if len(points) < 3:
            raise ValueError(f"has {len(points)} point{'s' * (len(points) != 1)}, and a polygon needs three or more.")
        if np.linalg.matrix_rank(points - points[0]) < 2:
            raise ValueError("has all its points on one line, so it encloses nothing. Give it a thickness.")
        return polygon

    @classmethod
    def joined(cls, parts: Sequence["Polygons"]) -> "Polygons":
        firsts = np.cumsum([0, *(part.features[-1] + 1 for part in parts)])
        values = [part.values[: part.features[-1] + 1] for part in parts if part.values is not None]
        return cls(
            np.concatenate([part.points for part in parts]),
            np.concatenate([part.sizes for part in parts]),
            np.concatenate([part.features + first for part, first in zip(parts, firsts, strict=False)]),
            np.concatenate([part.holes for part in parts]),
            values=np.concatenate(values) if len(values) == len(parts) else None,
            crs=next((part.crs for part in parts if part.crs), None),
            sha256=parts[0].sha256 if len(parts) == 1 else combined([part.sha256 for part in parts]),
        )

    @property
    def starts(self) -> NDArray[np.intp]:
        return np.cumsum(self.sizes) - self.sizes

    def rings(self) -> list[Array]:
        return np.split(self.points, self.starts[1:])

    def boxes(self) -> tuple[Array, Array]:
        """The lower and upper corner of each ring."""
        return np.minimum.reduceat(self.points, self.starts), np.maximum.reduceat(self.points, self.starts)


def check_count(points: int) -> None:
    if points > MAX_POLYGON_POINTS:
        raise ValueError(f"brings the points to {points:,}, and the limit is {MAX_POLYGON_POINTS:,}. Crop or simplify.")


def combined(hashes: Sequence[str]) -> str:
    return hashlib.sha256("".join(hashes).encode()).hexdigest()


def read_polygons(path: Path, options: Mapping[str, Any], attribute: str | None = None) -> Polygons:
    """One file, told by its content. A table takes `decimal`, `x_column` and `y_column`, and a GeoPackage `layer`."""
    data, sha256 = read_bytes(path, MAX_DATA_BYTES)
    data = unpack(data)
    kind, keys = format_of(data)
    if idle := [key for key in options if key not in (*keys, "crs")]:
        raise ValueError(f"is {kind}. Remove {idle[0]}.")
    if "decimal" in keys:
        if attribute is not None:
            raise ValueError("is a table of points, which has no attributes. Give a number.")
        places = {axis: options[f"{axis}_column"] for axis in "xy" if f"{axis}_column" in options}
        polygons = Polygons.of_ring(table_points(TextTable(plain_text(data), options.get("decimal"), places)))
    else:
        points, sizes, features, holes, crs, values = read_rings(path, data, options.get("layer"), attribute)
        if kind == "GeoJSON" and crs:
            crs = None if "crs" in options else named_projection(crs)
        polygons = Polygons(points, sizes, features, holes, crs, values=values, is_geojson=kind == "GeoJSON")
    if data.startswith(SHAPEFILE):
        beside = ([path.with_suffix(ending), path.with_suffix(ending.upper())] for ending in SIDE_CARS)
        found = [file for names in beside for file in [name for name in names if name.is_file()][:1]]
        sha256 = combined([sha256, *(read_bytes(file, MAX_DATA_BYTES)[1] for file in found)])
    if "crs" in options:
        polygons = replace(polygons, crs=wkt_of(options["crs"]))
    return replace(polygons, path=path, sha256=sha256)


def named_projection(name: str) -> str:
    """From the member crs of GeoJSON, as in urn:ogc:def:crs:EPSG::32756."""
    if re.search(r"(?i)CRS:?84$", name):
        return WGS84
    if code := re.search(r"(?i)(?:EPSG[:/](?:[\d.]*[:/])?|'code': )(\d+)", name):
        return wkt_of(f"EPSG:{code[1]}")
    raise ValueError(f'has the crs {shown(name)}, which is no EPSG code. Say what it is in, as in crs = "EPSG:32756".')


def table_points(table: TextTable) -> Array:
    columns = table.layout.without_index(2)
    if len(columns) < 2 or (len(columns) > 2 and not table.places):
        advice = " A file holds one polygon. Say which columns to take, as in x_column = 1, y_column = 2."
        raise ValueError(
            f"has {len(columns)} column{'s' * (len(columns) != 1)} from line {table.dialect.line} on, not two: x, y."
            + advice * (len(columns) > 2)
        )
    order, doubt = replace(table.layout, filled=table.filled if table.places else columns).find(
        "xy", None, table.places
    )
    if doubt:
        raise ValueError(doubt)
    for axis, at in zip("xy", order, strict=True):
        if at in table.hashed:
            raise table.hashed[at]
        if (gaps := np.isnan(table.rows[:, at])).any():
            raise ValueError(f"has no {axis} on line {table.line(int(gaps.argmax()))}.")
    return table.rows[:, order]
