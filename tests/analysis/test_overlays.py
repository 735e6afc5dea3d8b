"""Arrows, streamlines and contours lie where the exact fields put them."""

import numpy as np
import pytest
from matplotlib.contour import ContourSet
from matplotlib.figure import Figure
from matplotlib.quiver import Quiver
from synthetic import gas, gas_frame, island_frame, make_frame, make_grid, make_tree, noise_frame

import amr
from amr.analysis import Snapshot
from amr.analysis.plots import figure, film
from amr.analysis.plots.view import View
from amr.storage import Grid, write_frame

SQUARE = Grid((-1.0, -1.0), (1.0, 1.0), (64, 64), 8, (False, False))


def plotted(frame, field=None, **options):
    return Snapshot(frame).plot(field, Figure().subplots(), mesh=False, **options)


def drawn(ax, kind):
    return next((each for each in ax.collections if isinstance(each, kind)), None)


def contour_points(ax):
    lines = drawn(ax, ContourSet)
    return {level: path.vertices for level, path in zip(lines.levels, lines.get_paths(), strict=True)}


def streamlines(ax):
    return [path.vertices for path in ax.collections[0].get_paths()]


def test_arrows_hold_the_components_in_the_plane():
    ax = plotted(frame := gas_frame(3), slice={"y": 1.1}, window={"x": (0, 1)}, arrows=True)
    arrows = drawn(ax, Quiver)
    points = np.column_stack([arrows.X, np.full(arrows.N, 1.1), arrows.Y])
    for component, name in ((arrows.U, "velocity_x"), (arrows.V, "velocity_z")):
        np.testing.assert_array_equal(component, Snapshot(frame).sample(name, points))
        np.testing.assert_allclose(component, gas(3)[name](*points.T), atol=0.3)  # half a root cell
    assert 0 < arrows.X.min() < arrows.X.max() < 1
    assert ax.get_xlim() == (0, 1)
    assert ax.get_title("left").endswith(f"velocity in the plane: {ax.artists[0].U:g}")


@pytest.mark.parametrize(("origin", "size"), [(0, 1), (4e6, 10), (0, 1e20), (0, 1e-9)])
def test_streamlines_of_a_rotation_are_circles_that_turn_its_way(origin, size):
    grid = Grid((origin - size,) * 2, (origin + size,) * 2, (64, 64), 8, (False, False))
    spin = {"velocity_x": lambda x, y, z: origin - y, "velocity_y": lambda x, y, z: x - origin}
    lines = streamlines(plotted(make_frame(make_tree(grid, 1), spin), streamlines=True))
    assert len(lines) > 10
    for line in lines:
        points = (line - origin) @ [1, 1j] / size
        assert np.ptp(abs(points)) < 0.03
        assert abs(points[0]) < 0.05 or np.angle(points[1:] / points[:-1]).min() > -1e-15  # beyond the middle cells


def test_no_arrow_or_streamline_lies_on_dry_land():
    state = Snapshot(frame := island_frame())
    arrows = drawn(plotted(frame, arrows=True), Quiver)
    assert state.sample("depth", arrows.XY).min() > 0.001
    np.testing.assert_array_equal([arrows.U, arrows.V], np.broadcast_to([[0.3], [0.4]], (2, arrows.N)))

    dyke = {"depth": lambda x, y, z: 1.0 * (abs(x - 0.01) > 0.01), "bed": lambda x, y, z: 0}
    dyke |= {"velocity_x": lambda x, y, z: 1, "velocity_y": lambda x, y, z: 0}
    lines = streamlines(plotted(make_frame(make_tree(SQUARE, 0), dyke, equations="shallow_water"), streamlines=True))
    assert len(lines) > 10
    for line in lines:
        assert not ((line[:-1, 0] < 1 / 32) & (line[1:, 0] > 0)).any()


def test_a_fluid_at_rest_gets_no_lines():
    still = gas(2) | dict.fromkeys(["velocity_x", "velocity_y", "density"], lambda x, y, z: 0)
    ax = plotted(make_frame(make_tree(SQUARE, 0), still), arrows=True, streamlines=True, contours=3)
    assert not ax.collections
    assert all(note in ax.get_title("left") for note in ("no contour", "no arrows"))


@pytest.mark.parametrize(("lower", "upper"), [((-0.8, 0.6), (2.1, 1.8)), ((0.1, 0.8), (0.9, 1.4))])
def test_contours_of_a_plane_are_straight_across_levels(lower, upper):
    window = dict(zip("xy", zip(lower, upper, strict=True), strict=True))
    frame = make_frame(make_tree(make_grid(2)), {"one": lambda x, y, z: 1, "slope": lambda x, y, z: x + 2 * y})
    lines = contour_points(plotted(frame, contours=[3.1, 2.3, 99], contour_field="slope", window=window))
    assert list(lines) == [2.3, 3.1]
    for level, points in lines.items():
        inner = points[((points > lower) & (points < upper)).all(axis=1)]
        np.testing.assert_allclose(inner @ [1, 2], level, atol=1e-13)
        assert np.ptp(inner[:, 0]) > 0.5


def test_a_count_of_contours_follows_the_scale():
    frame = make_frame(make_tree(SQUARE, 1), {"rise": lambda x, y, z: 10 ** (2 * x), "y2": lambda x, y, z: y})
    assert list(contour_points(plotted(frame, contours=4, limits=(0, 50)))) == [10, 20, 30, 40]
    lines = contour_points(plotted(frame, contours=3, limits=(0.01, 100), log=True))
    assert list(lines) == [0.1, 1, 10]
    np.testing.assert_allclose(lines[10][:, 0], 0.5, atol=1e-3)
    other = plotted(frame, contours=3, contour_field="y2", limits=(0.01, 100), log=True)
    assert list(contour_points(other)) == [-0.49, 0, 0.49]


def test_contours_of_a_projection_and_of_water_use_the_maps_values():
    frame = make_frame(make_tree(make_grid(3), 0), {"value": lambda x, y, z: x * z})
    lines = contour_points(plotted(frame, project="z", contours=[2.205]))
    np.testing.assert_allclose(lines[2.205][:, 0], 1)
    assert drawn(plotted(island_frame(), "surface", contours=[10]), ContourSet) is None
    assert len(contour_points(plotted(island_frame(), "surface", contours=[10], contour_field="bed"))[10])


def test_contours_are_drawn_on_a_mesh_finer_than_the_picture():
    grid = Grid((0.0, 0.0), (4.0, 1.0), (4096, 1024), 64, (False, False))
    lines = contour_points(plotted(make_frame(make_tree(grid, 0), {"value": lambda x, y, z: x}), contours=[1.5]))
    np.testing.assert_allclose(lines[1.5][:, 0], 1.5)


def test_the_frames_of_a_film_share_their_arrows_scale_and_their_contours(tmp_path, monkeypatch):
    paths, frames, draw = [tmp_path / "0.hdf", tmp_path / "1.hdf"], [], film.drawn
    for factor, path in enumerate(paths, 1):
        fields = gas(2) | {"velocity_x": lambda x, y, z, f=factor: f, "velocity_y": lambda x, y, z: 0}
        fields["pressure"] = lambda x, y, z, f=factor: f * (x + 1)
        write_frame(path, make_frame(make_tree(SQUARE, 0), fields))
    monkeypatch.setattr(film, "drawn", lambda *call: frames.append(draw(*call)) or frames[-1])
    view = View(arrows=True, contours=4, contour_field="pressure")
    film.save_film(paths, view, tmp_path / "a.gif", 10, lambda paths, _: paths)
    slow, fast = frames[-2:]
    assert drawn(slow, Quiver).scale == drawn(fast, Quiver).scale == 2 * round(4 * figure.inches(fast)[0])
    assert list(contour_points(fast)) == [0.81, 1.6, 2.39, 3.18]
    assert list(contour_points(slow)) == [0.81, 1.6]


@pytest.mark.parametrize(
    ("frame", "options", "message"),
    [
        (gas_frame(1), {"arrows": True}, "Arrows need a map"),
        (gas_frame(2), {"streamlines": True, "slice": {"y": 1}}, "Streamlines need a map"),
        (gas_frame(2), {"contours": 3, "line": [[0, 1], [1, 1]]}, "Contours need a map"),
        (noise_frame(make_grid(2)), {"arrows": True}, "need a velocity"),
        (gas_frame(2), {"contours": 0}, "1 to 100"),
        (gas_frame(2), {"contours": []}, "1 to 100"),
        (gas_frame(2), {"contours": 0.5}, "a count or as a list"),
        (gas_frame(2), {"contours": "pressure"}, "a count or as a list"),
        (gas_frame(2), {"contours": [1, np.nan]}, "finite"),
        (gas_frame(2), {"contour_field": "presure"}, "Did you mean pressure"),
    ],
)
def test_an_overlay_that_cannot_be_drawn_is_explained(frame, options, message):
    with pytest.raises(amr.InputError, match=message):
        plotted(frame, **options)
