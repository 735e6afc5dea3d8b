"""GeoTIFF and NetCDF maps on any pixels, against the same fields on one fine array."""

import hashlib
import resource
import sys
import tracemalloc
from dataclasses import replace
from datetime import datetime, timedelta, timezone
from functools import partial

import numpy as np
import pytest
from matplotlib.figure import Figure
from shaped import DRY, RADIUS, globe, summed, tree_of, water
from synthetic import gas_frame, make_frame, make_tree

from amr import AmrError, InputError, Snapshot
from amr.analysis import export_map
from amr.analysis.export import export
from amr.storage import Grid, snapshot_name, write_frame

rasterio, xarray = pytest.importorskip("rasterio"), pytest.importorskip("xarray")
pytest.importorskip("netCDF4")

EAST, NORTH = 500000.0, 4100000.0
PLAIN = Grid((EAST, NORTH), (EAST + 56, NORTH + 48), (14, 12), 4, (False, False), "EPSG:32633")  # finest cells of 1 m
RECORDS = ("max_depth", "max_surface", "max_speed", "max_hazard", "wet_duration", "arrival_time", "peak_time")


def flood(grid=PLAIN, **tables):
    """Random leaves, of which some are dry and fewer have never been wet. Returns them, and the fine arrays."""
    random = np.random.default_rng(1)
    names = ("depth", "velocity_x", "velocity_y", "bed", "surface", *RECORDS, "infiltrated")
    body = {"body": lambda x, y, z: 1.0 * (np.hypot(x - EAST - 30, y - NORTH - 20) < 11)}
    made = water(tree_of(grid), dict.fromkeys(names, lambda x, y, z: 1.0), **body, **tables)
    q = made.frame.fields
    for name in names:
        q[name] *= 0.01 + random.random(q[name].shape)
    q["max_depth"] *= q["max_depth"] > 0.4
    q["depth"][...] = q["max_depth"] * q["depth"] / 1.01 * (q["depth"] > 0.5)
    q["bed"] += 5 * (q["max_depth"] == 0)
    q["surface"][...], q["max_surface"][...] = q["bed"] + q["depth"], q["bed"] + q["max_depth"]
    for name in ("arrival_time", "peak_time"):
        q[name][q["max_depth"] == 0] = np.nan
    state = Snapshot(made.frame)
    centres = np.stack(np.meshgrid(*state.centres().values(), indexing="ij"), axis=-1)
    return state, {name: state.sample(name, centres) for name in state.fields}, made.volumes


def bands(path):
    """Indexed [x, y]."""
    with rasterio.open(path) as tif:
        return dict(zip(tif.descriptions, tif.read()[:, ::-1].swapaxes(1, 2), strict=True))


def expected(fine, areas, halvings, least):
    def extreme(values, where, reduce=np.fmax.reduce):
        return summed(np.where(where, values, np.nan), halvings, reduce)

    def mean(values, where):
        with np.errstate(invalid="ignore"):
            return summed(values * areas * fluid * where, halvings) / summed(areas * fluid * where, halvings)

    def amount(values, where):
        return np.where(summed(where, halvings), summed(values * areas * fluid, halvings), np.nan) / summed(
            areas, halvings
        )

    fluid, wet, flooded = 1 - fine.get("solid", 0), fine["depth"] > least, fine["max_depth"] > least
    deepest = fine["max_depth"] == np.kron(summed(fine["max_depth"], halvings, np.max), np.ones([1 << halvings] * 2))
    return {
        **{name: extreme(fine[name], flooded) for name in RECORDS[:5]},
        "arrival_time": extreme(fine["arrival_time"], flooded, np.fmin.reduce),
        "peak_time": extreme(fine["peak_time"], flooded & deepest),
        **{name: mean(fine[name], wet) for name in ("surface", "velocity_x", "velocity_y")},
        "bed": mean(fine["bed"], True),
        "depth": amount(fine["depth"], wet),
        "infiltrated": amount(fine["infiltrated"], fine["infiltrated"] > 0),
    }


@pytest.mark.parametrize("grid", [PLAIN, replace(PLAIN, has_solid=True), globe()], ids=["plain", "solid", "globe"])
@pytest.mark.parametrize(("halvings", "least"), [(0, None), (2, None), (3, 0.7)])
def test_each_field_is_coarsened_by_its_own_rule(tmp_path, monkeypatch, grid, halvings, least):
    monkeypatch.setattr("amr.analysis.maps.pixels.TILE", 20)
    state, fine, areas = flood(grid)
    export_map(state, tmp_path / "a.tif", pixel=grid.spacing(2) * 2**halvings, min_depth=least)
    found = bands(tmp_path / "a.tif")
    for name, values in expected(fine, areas, halvings, least or DRY).items():
        np.testing.assert_allclose(found[name], values, rtol=1e-10, err_msg=name)


@pytest.mark.parametrize("pixel", [0.37, 2.93, (11.3, 5.1)])
def test_pixels_that_cut_cells_keep_the_volume_and_the_greatest_depth(tmp_path, pixel):
    state, fine, _ = flood()
    export_map(state, tmp_path / "a.tif", ["depth", "max_depth"], pixel=pixel)
    found = bands(tmp_path / "a.tif")
    assert np.nansum(found["depth"]) * np.resize(pixel, 2).prod() == pytest.approx(fine["depth"].sum(), rel=1e-8)
    assert np.nanmax(found["max_depth"]) == fine["max_depth"].max()


def test_a_map_lies_on_the_terrains_pixels_with_its_projection_and_units(tmp_path):
    terrain = {"origin": [EAST - 99.5, NORTH + 200.25], "spacing": [2, 0.5]}
    state, fine, _ = flood(inputs={"initial.bed": terrain})
    export_map(state, tmp_path / "a.tif", ["bed", "max_hazard", "peak_time"], pixel="terrain")
    with rasterio.open(tmp_path / "a.tif") as tif:
        assert (tif.crs.to_epsg(), tif.res, tif.units) == (32633, (2, 0.5), ("m", "m^2/s", "s"))
        assert tuple(tif.bounds) == (EAST - 0.5, NORTH, EAST + 57.5, NORTH + 48)
        assert tif.read(1)[tif.index(EAST + 4.5, NORTH + 7.2)] == pytest.approx(fine["bed"][3:6, 7] @ [0.25, 0.5, 0.25])


def test_an_older_file_takes_the_pixels_from_its_bed_while_that_is_unchanged(tmp_path):
    bed = tmp_path / "bed.asc"
    bed.write_text(f"ncols 3\nnrows 2\nxllcorner {EAST - 10}\nyllcorner {NORTH - 5}\ncellsize 30\n1 2 3\n4 5 6\n")
    inputs = {"initial.bed": {"sha256": hashlib.sha256(bed.read_bytes()).hexdigest()}}
    state = flood(initial={"bed": {"file": str(bed)}}, inputs=inputs)[0]
    export_map(state, tmp_path / "a.tif", pixel="terrain")
    with rasterio.open(tmp_path / "a.tif") as ours, rasterio.open(bed) as theirs:
        assert (ours.transform, ours.shape) == (theirs.transform, theirs.shape)
    bed.write_text(bed.read_text().replace("30", "31"))
    with pytest.raises(InputError, match="has changed since the run"):
        export_map(state, tmp_path / "b.tif", pixel="terrain")
    bed.unlink()
    with pytest.raises(InputError, match="no longer there"):
        export_map(state, tmp_path / "b.tif", pixel="terrain")


@pytest.mark.parametrize("grid", [PLAIN, globe(), globe(-120, -60)], ids=["utm", "pacific", "america"])
def test_netcdf_shows_xarray_and_gdal_what_the_geotiff_holds(tmp_path, monkeypatch, grid):
    monkeypatch.setattr("amr.analysis.maps.pixels.TILE", 20)
    state, fields = flood(grid)[0], ["max_depth", "froude", "depth / 2"]
    for name in ("a.tif", "a.nc"):
        export_map(state, tmp_path / name, fields, level=1)
    with rasterio.open(tmp_path / "a.tif") as tif, rasterio.open(f"netcdf:{tmp_path / 'a.nc'}:max_depth") as gdal:
        assert gdal.crs.to_epsg() == tif.crs.to_epsg() == (4326 if grid.is_geographic else 32633)
        assert tuple(gdal.bounds) == pytest.approx((*grid.lower, *grid.upper))
        np.testing.assert_array_equal(gdal.read_masks(1), tif.read_masks(1))
        np.testing.assert_array_equal(gdal.read(1), tif.read(1))
    with xarray.open_dataset(tmp_path / "a.nc") as data:
        np.testing.assert_array_equal(data.depth_over_2.values.T, bands(tmp_path / "a.tif")["depth / 2"])
        east, mapping = data[data.max_depth.dims[1]], data[data.max_depth.grid_mapping].grid_mapping_name
        assert (east.standard_name, east.units, mapping) == (
            ("longitude", "degrees_east", "latitude_longitude")
            if grid.is_geographic
            else ("projection_x_coordinate", "metre", "transverse_mercator")
        )
        assert (data.max_depth.units, data.max_depth.cell_methods, data.froude.units) == ("m", "area: maximum", "1")
        assert (data.Conventions, data.max_depth.time, data.time.units) == ("CF-1.8", 0.25, "s")


@pytest.mark.parametrize(
    "start", ["2011-03-11T05:46:00Z", datetime(2011, 3, 11, 14, 46, tzinfo=timezone(timedelta(hours=9)))]
)
def test_a_run_gives_all_its_snapshots_at_their_dates(tmp_path, start):
    for n in range(3):
        fields = {"depth": lambda x, y, z, n=n: n, "bed": lambda x, y, z: 0}
        frame = water(tree_of(globe(), n), fields, time={"start": start}).frame
        write_frame(tmp_path / snapshot_name("a", n), replace(frame, time=60.0 * n))
    export_map(tmp_path, tmp_path / "a.nc", "depth", pixel=2, all_times=True)
    with xarray.open_dataset(tmp_path / "a.nc") as data:
        np.testing.assert_array_equal(data.time, np.datetime64("2011-03-11T05:46") + np.arange(3))
        assert data.depth.isel(time=0).isnull().all()
        zones = np.diff(np.sin(np.radians(np.arange(20, 69, 2))))
        volume = float((data.depth.isel(time=2) * zones[:, None]).sum()) * np.radians(2) * RADIUS**2
        assert volume == pytest.approx(2 * np.radians(20) * zones.sum() * RADIUS**2)


def test_twelve_levels_need_no_array_at_the_finest(tmp_path):
    grid, harbour = Grid((0.0, 0.0), (2.0**16,) * 2, (16, 16), 8, (False, False)), np.array([30001.5, 20001.5])
    tree = make_tree(grid, 12, lambda level, lower, upper: ((lower <= harbour) & (harbour < upper)).all())
    peak = {"max_depth": lambda x, y, z: 1 + 8.0 * (np.hypot(x - harbour[0], y - harbour[1]) < 0.1)}
    state = Snapshot(
        make_frame(tree, {"depth": lambda x, y, z: 1, "bed": lambda x, y, z: 0} | peak, equations="shallow_water")
    )
    tracemalloc.start()
    export_map(state, tmp_path / "a.tif", "max_depth", pixel=64)
    used = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert used < 100e6
    assert np.argwhere(bands(tmp_path / "a.tif")["max_depth"] == 9).tolist() == [(harbour // 64).tolist()]
    export_map(state, tmp_path / "a.tif", "max_depth", pixel=1, window={"x": (30000, 30003), "y": (20000, 20003)})
    assert bands(tmp_path / "a.tif")["max_depth"].tolist() == [[1, 1, 1], [1, 9, 1], [1, 1, 1]]
    with pytest.raises(InputError, match="65536 x 65536, and the limit"):
        export_map(state, tmp_path / "a.nc")


@pytest.mark.parametrize(
    ("name", "options", "cause"),
    [
        ("a.tif", {"pixel": 0}, "above 0"),
        ("a.tif", {"pixel": float("nan")}, "above 0"),
        ("a.tif", {"pixel": "bed"}, "above 0"),
        ("a.tif", {"pixel": 1e-320}, "the limit"),
        ("a.tif", {"pixel": 30}, "in degrees"),
        ("a.tif", {"pixel": 1, "level": 0}, "not both"),
        ("a.tif", {"pixel": "terrain"}, "from no raster"),
        ("a.tif", {"min_depth": -1}, "0 or more"),
        ("a.tif", {"all_times": True}, "only NetCDF"),
        ("a.nc", {"all_times": True}, "run's folder"),
        ("a.nc", {"fields": ["dept"]}, "Did you mean depth"),
        ("a.nc", {}, "time.start, 'noon', is not a date"),
        ("a.csv", {"pixel": 1}, ".tif or .nc"),
    ],
)
def test_a_bad_request_is_refused_and_spoils_no_file(tmp_path, name, options, cause):
    (tmp_path / name).write_text("earlier")
    with pytest.raises(InputError, match=cause):
        export_map(flood(globe(), time={"start": "noon"})[0], tmp_path / name, **options)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]


@pytest.mark.parametrize(("name", "by_level"), [("a.tif", False), ("a.nc", False), ("a.tif", True)])
def test_a_disk_that_fills_at_the_last_moment_spoils_no_file(tmp_path, name, by_level):
    state, path = flood()[0], tmp_path / name
    by_pixel, region = partial(export_map, state, path), state.region(None, None)
    write = partial(export, state, region, state.fields, path) if by_level else by_pixel
    write()
    whole, limits = path.read_bytes(), resource.getrlimit(resource.RLIMIT_FSIZE)
    for missing in (10, 3000, len(whole) // 2):
        resource.setrlimit(resource.RLIMIT_FSIZE, (len(whole) - missing, limits[1]))
        try:
            with pytest.raises(AmrError, match="could not be written"):
                write()
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        assert [each.read_bytes() for each in tmp_path.iterdir()] == [whole]


def test_what_is_no_map_of_water_is_refused(tmp_path, monkeypatch):
    with pytest.raises(InputError, match="needs a 2D mesh"):
        export_map(Snapshot(gas_frame(3)), tmp_path / "a.nc")
    with pytest.raises(InputError, match="only to the depths of shallow water"):
        export_map(Snapshot(gas_frame(2)), tmp_path / "a.nc", min_depth=1)
    monkeypatch.setitem(sys.modules, "netCDF4", None)
    with pytest.raises(InputError, match=r"taichi-amr\[geo\]"):
        export_map(Snapshot(gas_frame(2)), tmp_path / "a.nc")


@pytest.mark.parametrize(("stated", "given", "least"), [(None, 0.5, 0.5), (0.6, None, 0.6), (0.6, 0, DRY)])
def test_the_minimum_depth_is_the_one_given_or_else_the_cases(tmp_path, stated, given, least):
    state, fine, _ = flood(output={"min_depth": stated} if stated else {})
    for field, depth in [("surface", "depth"), ("max_hazard", "max_depth"), ("2 * wet_duration", "max_depth")]:
        export_map(state, tmp_path / "pixels.tif", field, min_depth=given)
        export(state, state.region(None, None), [field], tmp_path / "level.tif", min_depth=given)
        drawn = state.plot(field, Figure().subplots(), min_depth=given, mesh=False).images[-1].get_array().T
        for values in (
            bands(tmp_path / "pixels.tif")[field],
            bands(tmp_path / "level.tif")[field],
            drawn.filled(np.nan),
        ):
            np.testing.assert_array_equal(np.isfinite(values), fine[depth] > least)


def test_an_export_by_level_masks_nothing_unasked(tmp_path):
    state, fine, _ = flood()
    export(state, state.region(0, None), ["max_depth"], tmp_path / "a.tif")
    np.testing.assert_allclose(bands(tmp_path / "a.tif")["max_depth"], summed(fine["max_depth"], 2, np.mean))


def test_land_that_was_never_wet_does_not_hide_the_times_of_the_peaks():
    state, fine, _ = flood()
    assert state.range("peak_time") == (np.nanmin(fine["peak_time"]), np.nanmax(fine["peak_time"]))
