"""NetCDF, projections, longitudes, windows of huge files, and maps in time."""

import gzip
import json
import sys
from pathlib import Path

import numpy as np
import pytest
from inputs import LAKE, esri, geotiff, lake, load, saved

from amr.errors import InputError

rasterio, netCDF4 = pytest.importorskip("rasterio"), pytest.importorskip("netCDF4")

GLOBE = {"mesh.coordinates": "geographic"}
RADIUS = 6371000
SPHERE, MERCATOR = f"+proj=longlat +R={RADIUS}", f"+proj=merc +R={RADIUS}"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def netcdf(axes, formula, name="map.nc", kind="NETCDF4", dtype="f8", units=None, **attributes):
    with netCDF4.Dataset(name, "w", format=kind) as file:
        for axis, places in axes.items():
            file.createDimension(axis, len(places))
            file.createVariable(axis, "f8", (axis,))[:] = places
            if axis in (units or {}):
                file[axis].units = units[axis]
        variable = file.createVariable("z", dtype, tuple(axes), fill_value=-32000)
        variable.setncatts(attributes)
        variable[:] = formula(**dict(zip(axes, np.meshgrid(*axes.values(), indexing="ij"), strict=True)))
    return Path(name)


def domain(lower, upper, cells=(8, 8)):
    return {"mesh.lower": lower, "mesh.upper": upper, "mesh.cells": cells}


def points_of(case, count=41):
    return np.meshgrid(*(np.linspace(*ends, count) for ends in zip(case.mesh.lower, case.mesh.upper, strict=True)))


def error_of(case, formula, source=None):
    x, y = points_of(case)
    return np.abs((source or case.initial["bed"]).evaluate(x=x, y=y) - formula(x, y)).max()


def slope(lon, lat):
    return 2 * lon - 3 * lat


LON, LAT = np.arange(10, 14.1, 0.5), np.arange(40, 43.1, 0.25)


@pytest.mark.parametrize("kind", ["NETCDF4", "NETCDF3_CLASSIC"])
@pytest.mark.parametrize(
    "axes", [{"lat": LAT, "lon": LON}, {"lat": LAT[::-1], "lon": LON}, {"lon": LON[::-1], "lat": LAT}]
)
def test_netcdf_reads_in_any_order_and_packed(axes, kind, recorded):
    case = lake(netcdf(axes, slope, kind=kind, dtype="i2", scale_factor=0.25, add_offset=-100.0), GLOBE)
    assert (case.mesh.lower, case.mesh.upper, case.warnings) == ((9.75, 39.875), (14.25, 43.125), ())
    assert error_of(case, slope) < 1e-12 and rasterio.CRS.from_wkt(case.crs).to_epsg() == 4326
    recorded(case)
    Path("map.gz").write_bytes(gzip.compress(Path("map.nc").read_bytes()))
    assert error_of(lake("map.gz", GLOBE), slope) < 1e-12


def test_netcdf_says_what_is_wrong_with_it(monkeypatch):
    axes = {"lat": LAT, "lon": LON}
    with pytest.raises(InputError, match="no data at x = 11, y = 40 "):
        lake(netcdf(axes, lambda lon, lat: np.ma.masked_where(lon == 11, lat)), GLOBE)
    with pytest.raises(InputError, match=r"lat = 41\.4, which is off the even spacing"):
        lake(netcdf({"lat": [40, 41.4, 42], "lon": LON}, slope), GLOBE)
    with pytest.raises(InputError, match="2 values of level"):
        lake(netcdf({"level": [1, 2]} | axes, lambda level, **place: slope(**place)), GLOBE)
    path = netcdf(axes, slope, kind="NETCDF3_CLASSIC")
    path.write_bytes(path.read_bytes()[:-500])
    with pytest.raises(InputError, match="cut short"):
        lake(path, GLOBE)
    assert "scale = -1" in lake(netcdf(axes, lambda lon, lat: lat, positive="down"), GLOBE).warnings[0]
    with netCDF4.Dataset(netcdf(axes, slope), "a") as file:
        file.createVariable("source", "i1", ("lat", "lon"))
    with pytest.raises(InputError, match='has the maps "z" and "source"'):
        lake(path, GLOBE)
    assert error_of(lake(path, GLOBE, variable="z"), slope) < 1e-12
    assert 'coordinates = "geographic"' in lake(path, variable="z").warnings[0]
    monkeypatch.setitem(sys.modules, "netCDF4", None)
    with pytest.raises(InputError, match=r"taichi-amr\[geo\]"):
        lake(path, GLOBE)


def test_netcdf_has_its_projection_from_its_grid_mapping():
    axes, units = {"y": np.arange(5000.0, 5004), "x": np.arange(400.0, 405)}, {"x": "km", "y": "km"}
    with netCDF4.Dataset(netcdf(axes, lambda x, y: x, units=units, grid_mapping="crs"), "a") as file:
        file.createVariable("crs", "i1").crs_wkt = rasterio.CRS.from_epsg(32633).to_wkt()
    case = lake("map.nc")
    assert (case.mesh.lower, rasterio.CRS.from_wkt(case.crs).to_epsg()) == ((399500, 4999500), 32633)


def wave(lon, lat):
    return 100 * np.sin(np.radians(lon)) + lat


@pytest.mark.parametrize("lon", [np.arange(-180, 181), np.arange(-179.5, 180), np.arange(0.5, 360)])
@pytest.mark.parametrize("ends", [(170, 190), (170, -170), (-10, 10), (350, 370), (0, 360), (-180, 180), (-100, -80)])
def test_a_global_raster_serves_any_longitudes(lon, ends):
    path = netcdf({"lat": np.arange(-90, 91, 10), "lon": lon}, wave)
    case = lake(path, GLOBE | domain((ends[0], -20), (ends[1], 20)))
    assert error_of(case, wave) <= 100 * np.radians(1) ** 2 / 8 * 1.01  # that of linear interpolation


def test_the_whole_globe_is_taken_once_and_without_its_poles():
    mesh = lake(netcdf({"lat": np.arange(-90, 91, 10), "lon": np.arange(-180, 181, 10)}, wave), GLOBE).mesh
    assert (mesh.lower, mesh.upper) == ((-180, -89), (180, 89))


def test_tiles_and_polygons_meet_across_the_date_line(recorded):
    tiles = [{"file": geotiff(Path(f"{x}.tif"), np.full((2, 2), x), place=(5, 0, x, 0, -5, 10))} for x in (170, -180)]
    across, beyond = [[179, 1], [-179, 1], [-179, 2], [179, 2]], [[-175, 1], [-174, 1], [-174, 2], [-175, 2]]
    layers = [*tiles, {"polygons": [across, beyond], "add": 1}]
    case = load(LAKE, GLOBE | domain((170, 0), (190, 10)) | {"initial.bed": layers})
    x = [175, 179.5, 180.5, 183, 185.5]
    assert case.initial["bed"].evaluate(x=x, y=1.5).tolist() == [170, 171, -179, -180, -179]
    recorded(case)
    case = load(LAKE, GLOBE | domain((-180, 0), (180, 10)) | {"initial.bed": [0, layers[-1]]})
    assert case.initial["bed"].evaluate(x=[-179.5, 0, 179.5], y=1.5).tolist() == [1, 0, 1]
    recorded(case)


def degrees_of(x, y):
    """Mercator's formulas on a sphere."""
    return np.degrees(x / RADIUS), np.degrees(np.arctan(np.sinh(y / RADIUS)))


def metres_of(lon, lat):
    return RADIUS * np.radians(lon), RADIUS * np.arcsinh(np.tan(np.radians(lat)))


def test_a_raster_in_degrees_is_projected_and_the_domain_lies_within_it(recorded):
    path = netcdf({"lat": np.linspace(40, 41, 101), "lon": np.linspace(10, 11, 101)}, slope)
    case = lake(path, {"mesh.crs": MERCATOR}, crs=SPHERE)
    assert np.array(degrees_of(*case.mesh.lower)) == pytest.approx([9.995, 39.995], abs=1e-4)
    assert error_of(case, lambda x, y: slope(*degrees_of(x, y))) < 1e-5
    with pytest.raises(InputError, match=r"mesh\.crs was"):
        recorded(case)(lake(path, {"mesh.crs": MERCATOR + " +y_0=1"}, crs=SPHERE))
    turned = lake(path, {"mesh.crs": 32633})
    lon, lat = rasterio.warp.transform("EPSG:32633", "EPSG:4326", *(along.ravel() for along in points_of(turned)))
    assert 9.995 < min(lon) < 10 and 41 < max(lat) < 41.005 and turned.warnings == ()
    assert error_of(turned, lambda x, y: slope(np.reshape(lon, x.shape), np.reshape(lat, x.shape))) < 1e-5


def test_a_projected_patch_and_polygons_lie_on_the_globe_across_the_date_line():
    (west, north), pacific = metres_of(-1, 11), MERCATOR + " +lon_0=180"
    columns = np.arange(200) + 0.5
    patch = geotiff(Path("patch.tif"), np.tile(columns, (100, 1)), place=(1000, 0, west, 0, -1000, north), crs=pacific)
    np.savetxt("ring.csv", np.transpose(metres_of(np.array([179.5, 180.5, 180.5, 179.5]), np.array([5, 5, 6, 6]))))
    layers = [-1, {"file": patch}, {"polygons": "ring.csv", "crs": MERCATOR, "value": 7}]
    case = load(LAKE, GLOBE | domain((-190, 0), (-170, 20)) | {"initial.bed": layers, "mesh.crs": SPHERE})
    x = np.array([-180.5, -179.5])
    bed = case.initial["bed"]
    assert bed.evaluate(x=x, y=10.5) == pytest.approx(RADIUS * np.radians(x + 181) / 1000)
    assert bed.evaluate(x=[-181.1, -180.4, -179.6, -179.4], y=[10.5, 5.5, 5.5, 5.5]).tolist() == [-1, 7, 7, -1]


def test_a_second_raster_is_brought_to_the_beds_projection():
    shifted = "+proj=tmerc +lon_0=15 +k=0.9996 +x_0=501000 +datum=WGS84"  # UTM 33 north, moved 1 km
    bed = geotiff(Path("bed.tif"), np.zeros((4, 4)), place=(10, 0, 5e5, 0, -10, 40), crs="EPSG:32633")
    rough = geotiff(Path("n.tif"), np.tile(np.arange(8) + 0.5, (8, 1)), place=(10, 0, 500980, 0, -10, 60), crs=shifted)
    case = lake(bed, {"equations.manning.file": rough})
    assert error_of(case, lambda x, y: (x - 499980) / 10, case.equations.manning) < 1e-6 and case.warnings == ()


@pytest.mark.parametrize(
    ("ring", "crs"),
    [
        ([[15, 0], [15.0002, 0], [15.0002, 0.001], [15, 0.001]], None),
        ([[5e5, 0], [500022, 0], [500022, 110], [5e5, 110]], None),
        ([[5e5, 1e7], [500022, 1e7], [500022, 10000110], [5e5, 10000110]], "urn:ogc:def:crs:EPSG::32733"),
    ],
)
def test_geojson_may_be_in_degrees_in_the_cases_metres_or_in_what_it_names(ring, crs):
    bed = geotiff(Path("bed.tif"), np.zeros((4, 4)), place=(10, 0, 5e5, 0, -10, 40), crs="EPSG:32633")
    named = {"crs": {"type": "name", "properties": {"name": crs}}} if crs else {}
    saved(Path("a.geojson"), json.dumps({"type": "Polygon", "coordinates": [[*ring, ring[0]]]} | named))
    case = lake(bed, {"mesh.solid": {"polygons": "a.geojson"}})
    assert case.mesh.solid.evaluate(x=[500021, 500023], y=20).tolist() == [1, 0]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"mesh.crs": "EPSG:4326"}, "mesh.crs is .* in degrees"),
        ({"mesh.crs": 32633} | GLOBE, "but mesh.coordinates is geographic"),
        ({"mesh.crs": "UTM 33"}, "no known map projection"),
        (GLOBE, "not degrees of longitude and latitude. Say what it is in"),
    ],
)
def test_a_projection_must_suit_the_coordinates(changes, message):
    with pytest.raises(InputError, match=message):
        lake(saved(Path("bed.asc"), esri()), changes)


@pytest.mark.parametrize("name", ["huge.tif", "huge.nc"])
def test_only_a_window_of_a_huge_file_is_read_and_hashed(name, recorded):
    def write(column, height):
        values = np.full((512, 512), height, "int16")
        if name == "huge.tif":
            with rasterio.open(name, "r+") as image:
                image.write(values, 1, window=((21344, 21856), (column, column + 512)))
        else:
            with netCDF4.Dataset(name, "a") as file:
                file["z"][21344:21856, column : column + 512] = values

    if name == "huge.tif":
        place = {"transform": rasterio.Affine(1 / 240, 0, -180, 0, -1 / 240, 90), "crs": "EPSG:4326"}
        rasterio.open(name, "w", "GTiff", 86400, 43200, 1, dtype="int16", tiled=True, sparse_ok=True, **place).close()
    else:
        with netCDF4.Dataset(name, "w") as file:
            for axis, half in ("lat", 90), ("lon", 180):
                file.createDimension(axis, 480 * half)
                file.createVariable(axis, "f4", (axis,))[:] = (np.arange(480 * half) + 0.5) / 240 - half
            file.createVariable("z", "i2", ("lat", "lon"), chunksizes=(256, 256))
    write(0, -5)
    write(86400 - 512, -7)
    changes = GLOBE | domain((179, -1), (181, 1))
    case = lake(name, changes)
    assert case.initial["bed"].evaluate(x=[179.5, 180.5], y=0).tolist() == [-7, -5]
    resume = recorded(case)
    write(40000, -1)
    resume(lake(name, changes))
    write(0, -6)
    with pytest.raises(InputError, match="has changed"):
        resume(lake(name, changes))
    with pytest.raises(InputError, match="samples in the domain, and the limit"):
        lake(name, GLOBE | domain((0, -80), (360, 80), (21600, 9600)) | {"mesh.max_level": 2})


def test_a_window_past_the_limit_is_averaged_down(monkeypatch):
    rough = np.random.default_rng(1).normal(size=(301, 403))
    path = netcdf({"y": np.arange(301.0), "x": np.arange(403.0)}, lambda x, y: x + 2 * y + rough)
    for name, value in ("windows.MAX_SAMPLES", 5000), ("windows.SAMPLES_AT_ONCE", 20000), ("formats.MAX_DATA_BYTES", 9):
        monkeypatch.setattr(f"amr.inputs.{name}", value)
    coarse, fine = (lake(path, {"mesh.cells": [16, 12], "mesh.max_level": level}) for level in (0, 2))
    for case in coarse, fine:
        assert case.initial["bed"].values.mean() == pytest.approx(201 + 300 + rough.mean(), rel=1e-12)
        assert error_of(case, lambda x, y: x + 2 * y) < 1
    assert coarse.initial["bed"].values.size < fine.initial["bed"].values.size <= 5000
    assert coarse.initial["bed"].sha256 == fine.initial["bed"].sha256


def storm(time, lon, lat):
    return (1 + time) * (lon + lat)


def test_rain_from_netcdf_varies_in_space_and_time(recorded):
    path = netcdf(
        {"time": [0, 1, 3], "lat": LAT, "lon": LON}, storm, units={"time": "hours since 2024-01-31 06:00 +01:00"}
    )
    changes = GLOBE | domain((11, 41), (12, 42)) | {"equations.rain": {"file": path, "scale": 2}, "time.end": 9000}
    case = load(LAKE, changes)
    rain = case.equations.rain
    assert (rain.times.tolist(), case.time.start.isoformat()) == ([0, 3600, 10800], "2024-01-31T05:00:00+00:00")
    assert rain.values.shape == (3, 7, 9) and [*case.outside_data()] == ["equations.rain"]
    assert rain.evaluate(x=11.3, y=41.1, t=[-1, 7200, 10801]) == pytest.approx([0, 2 * storm(2, 11.3, 41.1), 0])
    later = load(LAKE, changes | {"time.start": "2024-01-31T06:00Z"})
    assert later.equations.rain.times.tolist() == [-3600, 0, 7200]
    with pytest.raises(InputError, match=r"time\.start was"):
        recorded(case)(later)
    with pytest.raises(InputError, match="has maps at several times"):
        lake(path, GLOBE)
    x, y = metres_of(11.5, 41.5)
    plane = domain((x - 9e3, y - 9e3), (x + 9e3, y + 9e3)) | {"mesh.crs": MERCATOR}
    held = load(LAKE, plane | {"equations.manning": {"file": path, "crs": SPHERE}}).equations.manning
    assert held.evaluate(x=x, y=y, t=1e9) == pytest.approx(storm(3, 11.5, 41.5), rel=1e-6)


def test_rain_from_a_folder_of_rasters_follows_the_numbers_in_their_names(recorded):
    for number in (8, 9, 10):
        saved(Path(f"rain_{number}.asc"), esri([[number] * 3] * 2))

    def rained(**rain):
        return load(LAKE, domain((100, 200), (130, 220)) | {"equations.rain": {"files": "rain_*.asc"} | rain})

    case = rained(every=300)
    assert case.equations.rain.evaluate(x=110, y=210, t=[0, 450, 600, 601]).tolist() == [8, 9.5, 10, 0]
    resume = recorded(case)
    dated = rained(files=["rain_10.asc", "rain_8.asc"], times=["2024-01-31 23:00", "2024-02-01 00:30"])
    assert dated.equations.rain.evaluate(x=110, y=210, t=2700) == 9
    recorded(dated)
    with pytest.raises(InputError, match="has 2 times for 3 files"):
        rained(times=[0, 1])
    saved(Path("rain_9.asc"), esri([[1] * 3] * 2))
    with pytest.raises(InputError, match="has changed"):
        resume(rained(every=300))
    saved(Path("rain_9.asc"), esri([[1] * 3] * 3, south=195))
    with pytest.raises(InputError, match=r"different lattices, .*rain_8\.asc and .*rain_9\.asc"):
        rained(every=300)


def test_a_map_in_degrees_asks_for_the_cases_projection_and_an_amount_of_rain_for_a_scale():
    path = netcdf({"time": [0, 60], "lat": LAT, "lon": LON}, storm, units={"time": "s"})
    with pytest.raises(InputError, match=r"is in degrees, but the domain is x 400000.*mesh\.crs"):
        load(LAKE, domain((4e5, 4e6), (5e5, 5e6)) | {"equations.rain.file": path})
    with netCDF4.Dataset(path, "a") as file:
        file["z"].units = "kg m-2"
    case = load(LAKE, GLOBE | domain((11, 41), (12, 42)) | {"equations.rain.file": path})
    assert "an amount, but rain is a rate" in case.warnings[0] and case.time.start is None


def test_a_sites_own_axes_are_not_converted():
    bed = geotiff(Path("bed.tif"), crs="EPSG:32633")
    rough = geotiff(Path("n.tif"), crs='LOCAL_CS["Site",UNIT["metre",1]]')
    assert lake(bed, {"equations.manning.file": rough}).equations.manning.evaluate(x=105, y=215) == 1
