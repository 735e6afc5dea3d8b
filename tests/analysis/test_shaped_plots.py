"""Pictures of meshes that are curved, padded or have a solid."""

import sys
from dataclasses import replace

import numpy as np
import pytest
from matplotlib.quiver import Quiver
from shaped import FINEST, Shaped, ball, flow, grid_of, shaped, tree_of

from amr.analysis import Snapshot
from amr.analysis.plots import figure
from amr.analysis.plots.plot import drawn, prepare
from amr.analysis.plots.solid import GREY
from amr.analysis.plots.view import View
from amr.cli import main
from amr.errors import InputError
from amr.storage import snapshot_name, write_frame

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def colour_at(ax, point):
    canvas = figure.figure_of(ax).canvas
    canvas.draw()
    x, y = ax.transData.transform(point).astype(int)
    return np.asarray(canvas.buffer_rgba())[-y, x, :3] / 255


@pytest.mark.parametrize("field", ["density", "schlieren"])
def test_a_solid_is_grey_and_stays_out_of_the_scale(field):
    state = Snapshot(shaped("padded solid cylinder").frame)
    ax = drawn(state, View(field))
    assert (ax.get_xlabel(), ax.get_ylabel(), ax.get_xlim(), ax.get_ylim()) == ("r", "z", (0, 1.3), (-0.5, 0.5))
    np.testing.assert_allclose(ax.images[0].get_clim(), state.range(field))
    np.testing.assert_allclose(colour_at(ax, (0.55, 0)), GREY, atol=0.005)


def test_a_body_too_thin_for_an_edge_still_shows():
    grid = grid_of((13, 10), has_solid=True)
    plate = Shaped(tree_of(grid, 0), {"density": lambda x, y, z: 1}, body=lambda x, y, z: (abs(x - 0.64) < 0.01) * 1.0)
    ax = drawn(Snapshot(plate.frame), View(mesh=False))
    np.testing.assert_allclose(colour_at(ax, (0.65, 0)), (colour_at(ax, (0.2, 0)) + GREY) / 2, atol=0.01)


def test_outlines_end_at_the_true_sides():
    ax = drawn(Snapshot(shaped("padded plane").frame), View())
    ends = np.concatenate([path.vertices for lines in ax.collections for path in lines.get_paths()])
    np.testing.assert_allclose([ends.min(axis=0), ends.max(axis=0)], [[0, -0.5], [1.3, 0.5]], atol=1e-14)


def test_a_picture_coarser_than_the_root_level_has_no_padding_in_it():
    grid = grid_of((3002, 2052), block=64)
    picture = prepare(Snapshot(Shaped(tree_of(grid, 0), {"density": lambda x, y, z: 2}, finest=0).frame), View())
    assert picture.pixels.level < 0
    assert (picture.values == 2).all()


def test_overlays_keep_out_of_a_solid():
    grid = grid_of((26, 21), "cylindrical", has_solid=True)
    state = Snapshot(Shaped(tree_of(grid, chance=1), flow(grid) | {"density": lambda x, y, z: 5 + y}).frame)
    ax = drawn(state, View(arrows=True, streamlines=True, contours=[1, 3, 5], mesh=False, mirror=True))
    marks = [each for each in ax.collections if each.get_zorder() > 2.3]
    assert len(marks) == 3
    for each in marks:
        paths = [each.get_offsets()] if isinstance(each, Quiver) else [path.vertices for path in each.get_paths()]
        r, z = np.concatenate(paths).T
        assert np.nanmin(np.hypot(abs(r) - 0.55, z)) > 0.36
        assert np.nanmin(r) < -1
    assert [list(each.levels) for each in marks if hasattr(each, "levels")] == [[5]]


@pytest.mark.parametrize(
    ("field", "sign"), [("density", 1), ("velocity_x", -1), ("velocity_y", 1), ("velocity_phi", -1)]
)
def test_a_mirror_turns_the_components_that_cross_the_axis(field, sign):
    grid = grid_of((13, 10), "cylindrical", inner=0.2)
    made = Shaped(tree_of(grid), flow(grid, swirl=True))
    ax = drawn(Snapshot(made.frame), View(field, mirror=True, arrows=True))
    right, left = ax.images
    np.testing.assert_allclose([right.get_extent()[:2], left.get_extent()[:2]], [[0.2, 1.3], [-0.2, -1.3]])
    np.testing.assert_allclose(left.get_array().T, sign * made.fine[field])
    (arrows,) = (each for each in ax.collections if isinstance(each, Quiver))
    assert (np.sign(arrows.U) == np.sign(arrows.X)).all()
    assert abs(arrows.X).min() >= 0.2

    r, values = drawn(Snapshot(made.frame), View(field, slice={"z": 0.5}, mirror=True)).lines[0].get_data()
    np.testing.assert_allclose(r, -r[::-1], atol=1e-14)
    np.testing.assert_allclose(values, sign * values[::-1])
    assert (np.isnan(values) == (abs(r) < 0.2)).all()
    assert values[-1] == made.fine[field][-1, -1]


@pytest.mark.parametrize(
    ("mesh", "options", "message"),
    [
        ("padded plane", {}, "this is Cartesian"),
        ("cylinder", {"slice": {"x": 0.5}}, "a profile along r"),
        ("cylinder", {"line": [[0, 0], [1, 0.2]]}, "a profile along r"),
    ],
)
def test_what_has_no_other_side_is_not_mirrored(mesh, options, message):
    with pytest.raises(InputError, match=message):
        drawn(Snapshot(shaped(mesh).frame), View(mirror=True, **options))


def test_water_beside_a_solid_is_drawn_from_the_water_alone():
    fields = {"depth": lambda x, y, z: 3 - x, "velocity_x": ball, "velocity_y": ball, "bed": lambda x, y, z: x - 1}
    made = Shaped(tree_of(grid_of((13, 10), has_solid=True)), fields, equations={"kind": "shallow_water"})
    picture = prepare(Snapshot(made.frame), View("surface"))
    assert picture.pixels.level == FINEST
    np.testing.assert_allclose(picture.values, np.where(made.fluid > 0, 2, np.nan))
    np.testing.assert_allclose(colour_at(drawn(Snapshot(made.frame), View("surface")), (0.55, 0)), GREY, atol=0.005)


def test_the_commands_know_coordinates_and_solids(tmp_path, monkeypatch, capsys):
    made = shaped("padded solid cylinder")
    for number in range(2):
        write_frame(tmp_path / snapshot_name("a", number), replace(made.frame, time=number))
    monkeypatch.chdir(tmp_path)
    for command in ("info .", "plot . --mirror -o a.gif"):
        monkeypatch.setattr(sys, "argv", ["amr", *command.split()])
        with pytest.raises(SystemExit, match="0"):
            main()
    printed, share = capsys.readouterr().out, np.average(made.fine["solid"], weights=made.volumes)
    assert "Coordinates cylindrical, x is r, y is z\n" in printed
    assert f"Solid       {100 * share:.4g}% of" in printed
    assert "Wrote a.gif" in printed
