"""Magnetic field lines lie where the exact field puts them, and close where it does."""

import numpy as np
import pytest
from magnetised import plasma_frame
from matplotlib.contour import ContourSet
from matplotlib.figure import Figure
from running import command
from synthetic import gas, gas_frame, make_frame, make_tree

import amr
from amr.analysis import Snapshot
from amr.analysis.plots import film
from amr.analysis.plots.field_lines import flux_function
from amr.analysis.plots.view import View
from amr.storage import Grid, snapshot_name, write_frame


def loop(strength=1.0, size=1.0, levels=2, **changes):
    """Its lines are circles that run anticlockwise, and its flux function is strength * exp(-8 r^2)."""

    def rate(x, y):
        return 16 * strength * np.exp(-8 * (x * x + y * y) / size**2) / size

    tree = make_tree(Grid((-size, -size), (size, size), (64, 48), 8, (False, False)), levels)
    field = {"magnetic_x": lambda x, y, z: -y * rate(x, y), "magnetic_y": lambda x, y, z: x * rate(x, y)}
    return make_frame(tree, gas(2) | field | {"magnetic_z": lambda x, y, z: strength} | changes, equations="mhd")


def plotted(frame, **options):
    return Snapshot(frame).plot("magnetic_z", Figure().subplots(), mesh=False, field_lines=True, **options)


def lines_of(ax):
    (lines,) = (each for each in ax.collections if isinstance(each, ContourSet))
    return [line for level in lines.allsegs for line in level]


def test_the_flux_function_of_faces_without_a_divergence_is_exact():
    corners, dx, dy = np.random.default_rng(0).random((14, 9)), 0.3, 0.7
    faces_x, faces_y = np.diff(corners, axis=1) / dy, -np.diff(corners, axis=0) / dx
    found = flux_function((faces_x[1:] + faces_x[:-1]) / 2, (faces_y[:, 1:] + faces_y[:, :-1]) / 2, dx, dy)
    centres = (corners[1:, 1:] + corners[1:, :-1] + corners[:-1, 1:] + corners[:-1, :-1]) / 4
    np.testing.assert_allclose(found, centres - centres.mean(), atol=1e-14)


@pytest.mark.parametrize(("strength", "size"), [(1, 1), (-1e-9, 1e20)])
def test_a_loop_across_levels_has_closed_circles_with_equal_flux_between_them(strength, size):
    ax = plotted(loop(strength, size))
    lines = lines_of(ax)
    assert max(abs(line[0] - line[-1]).max() for line in lines) < 1e-15 * size
    radii = sorted((np.hypot(*line.T) / size for line in lines), key=np.mean, reverse=True)
    assert len(radii) == 16
    for number, radius in enumerate(radii):
        np.testing.assert_allclose(np.exp(-8 * radius**2), (number + 0.5) / 16, atol=0.008)
    assert len(ax.patches) > 12
    for head in ax.patches:
        start, end = np.array(head._posA_posB) @ [1, 1j]
        assert np.angle(end / start) * strength > 0


def test_a_uniform_field_has_straight_lines_that_fill_a_window():
    frame = loop(magnetic_x=lambda x, y, z: 2, magnetic_y=lambda x, y, z: 1)
    ax = plotted(frame, window={"x": (0.7, 1), "y": (0.03, 0.1)})
    offsets = [line @ [-1, 2] for line in lines_of(ax)]
    assert max(map(np.ptp, offsets)) < 1e-12
    np.testing.assert_allclose([each[0] for each in offsets], -0.94 + 0.44 * (np.arange(16) + 0.5) / 16, atol=1e-12)
    assert (ax.get_xlim(), ax.get_ylim()) == ((0.7, 1), (0.03, 0.1))


def test_a_slice_follows_the_components_in_its_plane():
    field = {"magnetic_x": lambda x, y, z: 4, "magnetic_z": lambda x, y, z: 1}
    ax = plotted(plasma_frame(3, **field), slice={"y": 1.1})
    lines = [path.vertices for path in ax.collections[0].get_paths()]
    assert len(lines) > 5
    assert max(np.ptp(line @ [1, -4]) for line in lines) < 1e-9
    assert ax.get_title("left").endswith("magnetic field in the plane")


@pytest.mark.parametrize(("value", "cause"), [(1e-17, "no field in the plane"), (np.nan, "the field is not finite")])
def test_the_title_says_why_there_are_none(value, cause):
    ax = plotted(loop(levels=0, magnetic_x=lambda x, y, z: value * y, magnetic_y=lambda x, y, z: 0))
    assert not ax.collections
    assert ax.get_title("left").endswith(f"no field lines: {cause}")


@pytest.mark.parametrize(
    ("frame", "options", "message"),
    [
        (gas_frame(2), {}, "Field lines need a magnetic field, and the snapshot has none"),
        (plasma_frame(1), {}, "Field lines need a map of a plane"),
        (plasma_frame(2), {"line": [[0, 1], [1, 1]]}, "Field lines need a map of a plane"),
        (plasma_frame(3), {"project": "z"}, "Field lines need a slice"),
    ],
)
def test_they_are_refused_where_they_have_no_meaning(frame, options, message):
    with pytest.raises(amr.InputError, match=message):
        Snapshot(frame).plot(None, Figure().subplots(), field_lines=True, **options)


def test_a_film_keeps_the_flux_between_lines_as_a_field_decays(tmp_path):
    paths = [tmp_path / snapshot_name("a", number) for number in range(2)]
    for path, strength in zip(paths, (1, 0.5), strict=True):
        write_frame(path, loop(strength, levels=0))
    view, _ = film._survey(paths, View(field_lines=True))
    assert len(lines_of(plotted(loop(0.5, levels=0), top_flux=view.top_flux))) == 8


def test_the_command_draws_them_with_the_other_overlays(tmp_path):
    write_frame(tmp_path / "a.hdf", loop(levels=0))
    command("plot", tmp_path / "a.hdf", "--field-lines", "--arrows", "--contours", 2, "-o", tmp_path / "a.svg")
    assert "#fff04d" in (tmp_path / "a.svg").read_text()
