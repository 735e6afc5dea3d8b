"""Readers on a grid of longitude and latitude, against the sphere's exact areas, lengths and derivatives."""

import json

import h5py
import numpy as np
import pytest
from matplotlib.figure import Figure
from shaped import RADIUS, globe, mean, points, shaped, tree_of, volumes, water

from amr import InputError, Snapshot
from amr.analysis import report
from amr.analysis.compare import diff
from amr.analysis.export import export
from amr.analysis.remap import Bounded, remap
from amr.storage import read_frame, snapshot_name, write_frame
from amr.storage.volumes import centroid, domain_volume

SEA = {
    "depth": lambda x, y, z: 100 + y + 10 * np.sin(x),
    "velocity_x": lambda x, y, z: 1.0,
    "velocity_y": lambda x, y, z: 1.0,
    "bed": lambda x, y, z: -100 - y - 10 * np.sin(x),
}


def sea(grid=None, levels=2, **fields):
    made = water(tree_of(grid or globe(), levels), SEA | fields)
    return made, Snapshot(made.frame)


def axes():
    return Figure().subplots()


def test_a_zone_has_the_area_and_the_centroid_that_calculus_gives():
    assert domain_volume(globe(0, 360, south=-30, north=30)) == pytest.approx(2 * np.pi * RADIUS**2, rel=1e-14)
    for south, north in [(20, 68), (-80, -79), (44, 49.7), (44, 49.8)]:
        a, b = np.radians([south, north])
        middle = (b * np.sin(b) + np.cos(b) - a * np.sin(a) - np.cos(a)) / (np.sin(b) - np.sin(a))
        assert centroid(globe(), 1, south, north) == pytest.approx((middle - a) / (b - a), rel=1e-9)


def test_integrals_means_and_differences_go_by_square_metres():
    made, state = sea()
    depth, areas = made.fine["depth"], made.volumes
    assert state.integral("depth") == pytest.approx((depth * areas).sum(), rel=1e-12)
    assert state.leaf_cells()["volume"].sum() == pytest.approx(areas.sum(), rel=1e-12)
    np.testing.assert_allclose(state.uniform("depth", 0), mean(depth, areas, 2), rtol=1e-12)
    flat = sea(globe(-190, -170, (8, 8)), depth=lambda x, y, z: 100.0)[1]
    assert diff(state, flat, ["depth"])["depth"]["l1"] == pytest.approx(np.average(depth - 100, weights=areas))


@pytest.mark.parametrize("turn", [0, -360])
def test_a_remap_keeps_the_volume_in_either_convention(turn):
    (made, state), target = sea(), globe(170 + turn, 190 + turn, (20, 28))
    index = np.array(list(np.ndindex(5, 7)))
    means = remap(state.source, Bounded({"depth": state.range("depth")}), target, 0, index)[..., 0]
    areas = volumes(target, 0)
    total = sum(
        (block * areas[4 * i : 4 * i + 4, 4 * j : 4 * j + 4]).sum() for block, (i, j) in zip(means, index, strict=True)
    )
    assert total == pytest.approx((made.fine["depth"] * made.volumes).sum(), rel=1e-12)


def test_gradients_are_per_metre_and_a_rigid_rotation_has_twice_its_rate():
    rate, grid = 1e-6, globe(cells=(16, 48))
    rotation = {"velocity_x": lambda x, y, z: rate * RADIUS * np.cos(np.radians(y))}
    state = sea(grid, 0, **rotation, velocity_y=lambda x, y, z: x, surface=lambda x, y, z: x + 2 * y)[1]
    latitude, degree = np.radians(points(grid, 0)[1]), np.radians(RADIUS)
    eastwards = 1 / (degree * np.cos(latitude))
    exact = 2 * rate * np.sin(latitude) + eastwards
    np.testing.assert_allclose(state.uniform("vorticity")[:, 1:-1], exact[:, 1:-1], rtol=1e-4)
    np.testing.assert_allclose(state.uniform("schlieren"), np.hypot(eastwards, 2 / degree), rtol=1e-3)


@pytest.mark.parametrize(("west", "own", "other"), [(170, 185, -175), (-120, -105, 255), (240, 255, -105)])
def test_a_longitude_may_be_given_in_the_other_convention(west, own, other):
    state = sea(globe(west, west + 20))[1]
    assert state.sample("depth", [[other, 40]]) == state.sample("depth", [[own, 40]])
    windows = [
        state.uniform("depth", 1, {"x": span}) for span in [(own - 10, own), (own - 10, other), (other - 10, other)]
    ]
    assert windows[0].shape[0] == 14 and all((each == windows[0]).all() for each in windows)
    lines = [state.plot("depth", axes(), slice={"x": x}).lines[0].get_ydata() for x in (own, other)]
    np.testing.assert_array_equal(*lines)
    with pytest.raises(InputError, match=r"\(20, 40\) lies outside"):
        state.sample("depth", [[20, 40]])


def test_a_line_is_measured_in_metres():
    state, degree = sea()[1], np.radians(RADIUS)
    latitudes = np.radians(np.linspace(20, 68, 20001))
    slant = np.hypot(20 * np.cos((latitudes[1:] + latitudes[:-1]) / 2), 48).mean()
    for line, degrees in [([[175, 60], [-175, 60]], 5), ([[180, 30], [180, 50]], 20), ([[170, 20], [190, 68]], slant)]:
        ax = state.plot("depth", axes(), line=line, mesh=False)
        assert ax.get_xlim() == pytest.approx((0, degrees * degree), rel=1e-8)
        assert ax.get_xlabel().endswith("[m]")
    with pytest.raises(InputError, match="crosses the edge"):
        sea(globe(-180, 180))[1].plot("depth", axes(), line=[[170, 30], [190, 30]])


def test_a_map_keeps_shapes_and_its_arrows_point_along_the_paths():
    ax = sea()[1].plot("depth", axes(), window={"y": (56, 64)}, arrows=True)
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("longitude [°E]", "latitude [°N]")
    assert ax.get_aspect() == pytest.approx(2)
    assert ax.images[-1].colorbar.ax.get_ylabel() == "depth [m]"
    arrows = next(each for each in ax.collections if hasattr(each, "U"))
    np.testing.assert_allclose(arrows.V / arrows.U, np.cos(np.radians(arrows.Y)))
    np.testing.assert_allclose(np.hypot(arrows.U, arrows.V), np.sqrt(2))


def test_reports_and_exports_say_that_it_is_a_globe(tmp_path):
    rasterio, state = pytest.importorskip("rasterio"), sea()[1]
    assert "x is longitude, y is latitude, in degrees" in state.facts()["Coordinates"]
    assert report.describe(state)["radius"] == RADIUS
    assert str(state.unit_labels().total("depth")) == "m^3"
    for ending in ("csv", "tif"):
        export(state, state.region(0, None), ["depth"], tmp_path / f"a.{ending}")
    assert (tmp_path / "a.csv").read_text().startswith("x [degrees_east],y [degrees_north],depth [m]")
    with rasterio.open(tmp_path / "a.tif") as tif:
        assert (tif.crs.to_epsg(), tuple(tif.bounds)) == (4326, (170, 20, 190, 68))


def test_only_a_globe_writes_its_radius(tmp_path):
    for frame in (sea()[0].frame, shaped("cylinder").frame):
        write_frame(path := tmp_path / snapshot_name("a", 0), frame)
        assert read_frame(path).tree.grid == frame.tree.grid
        with h5py.File(path) as file:
            assert ("radius" in json.loads(file["amr header"][0])["grid"]) == frame.tree.grid.is_geographic


def test_yt_and_vtk_find_a_plane_of_degrees(tmp_path):
    yt, reader = pytest.importorskip("yt"), pytest.importorskip("vtkmodules.vtkIOHDF").vtkHDFReader()
    made = sea(globe(cells=(16, 12)))[0]
    write_frame(path := tmp_path / snapshot_name("a", 0), made.frame)
    data = yt.load(path)
    cells = data.all_data()
    x, y, dx, dy = (cells["index", name].d for name in ("x", "y", "dx", "dy"))
    areas = RADIUS**2 * np.radians(dx) * (np.sin(np.radians(y + dy / 2)) - np.sin(np.radians(y - dy / 2)))
    assert data.geometry == "cartesian" and 170 < x.min() < x.max() < 190
    assert cells["flash", "depth"].d @ areas == pytest.approx((made.fine["depth"] * made.volumes).sum(), rel=1e-12)
    reader.SetFileName(str(path))
    reader.Update()
    bounds = [0.0] * 6
    reader.GetOutputDataObject(0).GetBounds(bounds)
    assert reader.GetOutputDataObject(0).CheckValidity() and bounds[:4] == [170, 190, 20, 68]
