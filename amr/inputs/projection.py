"""Map projections: the .prj beside a raster, and what a projection's WKT says of lengths and heights."""

import math
import re
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from amr.inputs.files import plain_text, read_bytes

NUMBER = r"[-+]?\d+\.?\d*(?:[eE][-+]?\d+)?"
MAX_PRJ_BYTES = 2**20
EARTH_RADIUS = 6378137.0
ONE_CELL = "ncols 1\nnrows 1\nxllcorner 0\nyllcorner 0\ncellsize 1\n0\n"


def prj_beside(path: Path) -> Path | None:
    """terrain.prj, for terrain.asc or terrain.asc.gz."""
    unpacked = path.with_suffix("") if path.suffix.lower() == ".gz" else path
    names = (f"{stem}.{ending}" for stem in (unpacked.stem, unpacked.name) for ending in ("prj", "PRJ"))
    return next((beside for name in names if (beside := path.with_name(name)) != path and beside.is_file()), None)


def read_prj(path: Path) -> tuple[str | None, str]:
    """The WKT, and the unit of heights where the file gives it apart from that."""
    text = plain_text(read_bytes(path, MAX_PRJ_BYTES)[0]).decode().strip()
    if "[" in text or not text:
        return text or None, ""
    try:
        import rasterio  # type: ignore[import-untyped]
    except ImportError:
        raise ValueError("is not WKT, and so needs rasterio. Run pip install 'taichi-amr[geo]'.") from None
    keys = dict(re.findall(r"(?m)^ *(\w+)[ \t]+(\S+)", text.lower()))
    crs = None
    with suppress(rasterio.errors.RasterioError, ValueError), rasterio.Env():
        if re.fullmatch(r"(?i)epsg:\d+|\+proj=.*", text):
            crs = rasterio.CRS.from_string(text)
        elif "projection" in keys:
            with TemporaryDirectory() as folder:  # GDAL reads ArcInfo's keywords only from beside a grid
                Path(folder, "a.asc").write_text(ONE_CELL)
                Path(folder, "a.prj").write_text(as_gdal_reads(keys, text), encoding="utf-8")
                with rasterio.open(Path(folder, "a.asc"), driver="AAIGrid") as grid:
                    crs = grid.crs
        if crs and (code := crs.to_epsg()):
            crs = rasterio.CRS.from_epsg(code)
    if not crs or not (crs.is_projected or crs.is_geographic):
        raise ValueError("names no projection that is known. Save it as WKT, as with gdalsrsinfo -o wkt1.")
    return crs.to_wkt(), keys.get("zunits", "")


def as_gdal_reads(keys: dict[str, str], text: str) -> str:
    """GDAL knows a southern UTM zone by a Yshift of 10^7 alone, not by its minus sign, and drops other shifts."""
    shifts = (float(keys.get("xshift", 0)), float(keys.get("yshift", 0)))
    utm = keys["projection"] == "utm"
    if shifts[0] not in (0, 5e5 * utm) or shifts[1] not in (0, 1e7 * utm):
        raise ValueError
    if utm and keys.get("zone", "").startswith("-"):
        return re.sub(r"(?im)^ *zone\s+-", "Yshift 10000000\nZone ", re.sub(r"(?im)^ *yshift.*\n?", "", text))
    return text


def parts(wkt: str) -> tuple[str, str]:
    """The text of the horizontal system, and that of the vertical one."""
    horizontal, *vertical = re.split(r"VERT_?CR?S\s*\[", wkt.partition("TARGETCRS")[0], maxsplit=1)
    return horizontal, "".join(vertical)


def name_of(wkt: str) -> str:
    return "".join(re.findall(r'"([^"]*)"', wkt)[:1])


def is_geographic(wkt: str) -> bool:
    return bool(re.search(r"GEOGCS|GEOGCRS|GEODCRS", wkt)) and not re.search(r"PROJCR?S", parts(wkt)[0])


def unit_in(part: str) -> tuple[str, float]:
    """The name and the metres of the unit of the axes, which comes last."""
    name, metres = [("metre", "1"), *re.findall(rf'(?<!ANGLE)UNIT\s*\[\s*"([^"]*)"\s*,\s*({NUMBER})', part)][-1]
    return name, float(metres)


def points_down(wkt: str) -> bool:
    return bool(re.search(r'(?i),\s*down\b|"Direction"\s*,\s*-1', parts(wkt)[1]))


def parameters(wkt: str) -> dict[str, float]:
    found = re.findall(rf'PARAMETER\s*\[\s*"([^"]*)"\s*,\s*({NUMBER})', parts(wkt)[0])
    return {name.lower().replace(" ", "_"): float(value) for name, value in found}


def is_web_mercator(wkt: str) -> bool:
    return bool(re.search(r"(?i)(pseudo|web|google.maps.global).mercator|auxiliary.sphere|popular.visualisation", wkt))


def mercator_stretch(wkt: str, y: float) -> float:
    """Lengths on the map over those on the ground: k0 / cos(latitude) for Mercator's, and taken as 1 for others."""
    if not is_web_mercator(wkt) and not re.search(r'(PROJECTION|METHOD)\s*\[\s*"Mercator', wkt):
        return 1.0
    scale, metres = 1.0, unit_in(parts(wkt)[0])[1]
    for name, value in parameters(wkt).items():
        if "scale_factor" in name:
            scale *= value
        elif "standard_parallel" in name:
            scale *= math.cos(math.radians(value))
        elif name == "false_northing":
            y -= value
    return scale * math.cosh(min(abs(y * metres / (scale * EARTH_RADIUS)), 20)) if scale > 0 else 1.0


def defining_numbers(wkt: str) -> set[str]:
    """The parameters, the ellipsoid's radius and the unit, less the 0 and 1 that some spellings leave out."""
    radius = re.findall(rf'(?:SPHEROID|ELLIPSOID)\s*\[\s*"[^"]*"\s*,\s*({NUMBER})', wkt)[:1]
    numbers = (*parameters(wkt).values(), *map(float, radius), unit_in(parts(wkt)[0])[1])
    return {f"{number:.7g}" for number in numbers} - {"0", "1"}
