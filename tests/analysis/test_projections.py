"""Projections along an axis, against sums over the leaves painted on a uniform grid."""

from dataclasses import replace

import numpy as np
import pytest
from matplotlib.figure import Figure
from synthetic import gas_frame, make_frame, make_grid, make_tree, noise_frame, painted, ramp

import amr
from amr.analysis import Snapshot, blocks, snapshot
from amr.storage import FrameFile, Grid, write_frame


@pytest.fixture(scope="module")
def frame():
    frame = noise_frame(make_grid(3))
    return replace(frame, fields={**frame.fields, "other": np.sin(40 * frame.fields["value"]) ** 2})


@pytest.mark.parametrize("axis", range(3))
def test_each_reduction_is_exact(frame, axis):
    value, other, state, name = painted(frame, 2), painted(frame, 2, "other"), Snapshot(frame), "xyz"[axis]
    length = frame.tree.grid.width[axis]
    np.testing.assert_allclose(state.projection("value", name), value.mean(axis) * length, rtol=1e-14)
    np.testing.assert_allclose(state.projection("value", name, "mean"), value.mean(axis), rtol=1e-14)
    np.testing.assert_array_equal(state.projection("value", name, "max"), value.max(axis))
    np.testing.assert_array_equal(state.projection("value", name, "min"), value.min(axis))
    weighted = state.projection("value", name, weight="other")
    np.testing.assert_allclose(weighted, np.average(value, axis, other), rtol=1e-14)


@pytest.mark.parametrize("block", [4, 6])
def test_a_coarser_level_keeps_the_integral_and_the_peaks(block):
    state = Snapshot(frame := noise_frame(make_grid(3, block)))
    columns = painted(frame, 2).reshape(5 * block, 4, 3 * block, 4, -1)
    np.testing.assert_allclose(state.projection("value", "z", level=0), 0.9 * columns.mean((1, 3, 4)), rtol=1e-14)
    np.testing.assert_array_equal(state.projection("value", "z", "max", level=0), columns.max((1, 3, 4)))


def test_a_window_along_the_axis_cuts_cells_exactly(frame):
    value, state, width = painted(frame, 2), Snapshot(frame), 0.9 / 32
    window = {"z": (2 + 3.25 * width, 2 + 20.5 * width), "x": (-1, -0.34)}
    shares = np.r_[0, 0, 0, 0.75, np.ones(16), 0.5, np.zeros(11)]
    np.testing.assert_allclose(state.projection("value", "z", window=window), value[:16] @ shares * width, rtol=1e-13)
    mean = state.projection("value", "z", "mean", window=window)
    np.testing.assert_allclose(mean, value[:16] @ shares / shares.sum(), rtol=1e-13)
    on_faces = {"z": (2 + 3 * width, 2 + 21 * width)}
    np.testing.assert_array_equal(state.projection("value", "z", "max", window=on_faces), value[..., 3:21].max(2))


@pytest.mark.parametrize("reduce", ["integral", "max"])
def test_a_nan_shows_in_its_line_of_sight_unless_the_window_leaves_it_out(reduce):
    field = {"value": lambda x, y, z: np.where((x < -0.9) & (y < 0.6) & (z < 2.1), np.nan, -1)}
    state = Snapshot(make_frame(make_tree(make_grid(3), 0), field))
    assert np.argwhere(np.isnan(state.projection("value", "z", reduce))).tolist() == [[0, 0]]
    assert (state.projection("value", "z", reduce, window={"z": (2.2, 3)}) < 0).all()


def test_a_map_shows_the_projection_with_its_scale_and_window(frame):
    options = {"project": "y", "window": {"y": (0.5, 1.2), "z": (2.45, 3)}, "log": True, "limits": (1, 1.1)}
    ax = Snapshot(frame).plot("value", Figure().subplots(), **options)
    image = ax.images[-1]
    np.testing.assert_allclose(image.get_array().T, 0.7 * painted(frame, 2)[:, :24, 16:].mean(1))
    assert (ax.get_xlabel(), ax.get_ylabel(), ax.get_ylim(), image.get_clim()) == ("x", "z", (2.45, 2.9), (1, 1.1))
    assert image.colorbar.ax.get_ylabel() == "integral of value along y"
    assert "y = 0.5 to 1.2" in ax.get_title("left")


def test_only_the_finest_blocks_in_sight_are_outlined():
    grid = Grid((0.0,) * 3, (2.0, 1.0, 2.0), (128, 64, 128), 64, (False,) * 3)
    tree = make_tree(grid, 1, lambda level, lower, upper: not lower.any())
    ax = Snapshot(make_frame(tree, {"value": ramp}, dtype="f4")).plot("level", Figure().subplots(), project="z")
    spans = {lines.get_label(): set(np.array(lines.get_segments())[..., 0].flat) for lines in ax.collections}
    assert (spans["_level 0"], spans["_level 1"]) == ({1, 2}, {0, 0.5, 1})
    assert ax.images[-1].get_clim() == (0, 1)  # and not the steps of levels


def test_a_projection_reads_each_leaf_once_and_in_batches(tmp_path, monkeypatch):
    write_frame(tmp_path / "a.hdf", frame := gas_frame(3))
    read, batches = FrameFile.read_blocks, []
    monkeypatch.setattr(snapshot, "_SMALL_FIELD_BYTES", 0)
    monkeypatch.setattr(blocks, "BATCH_CELLS", 5 * 4**3)
    monkeypatch.setattr(FrameFile, "read_blocks", lambda *call: batches.append(call[2]) or read(*call))
    amr.open(tmp_path / "a.hdf").plot("density", Figure().subplots(), project="x")
    assert np.concatenate(batches).tolist() == np.flatnonzero(frame.tree.leaf).tolist()
    assert max(map(len, batches)) == 5


@pytest.mark.parametrize(
    ("dimensions", "options", "message"),
    [
        (2, {"project": "y"}, "needs a 3D mesh"),
        (3, {"project": "w"}, "no axis 'w'"),
        (3, {"project": "z", "slice": {"y": 1}}, "a slice or a projection"),
        (3, {"project": "z", "line": [[0, 1, 2], [1, 1, 2]]}, "a line or a projection"),
        (3, {"project": "z", "arrows": True}, "need a slice"),
        (3, {"project": "z", "reduce": "meen"}, "Did you mean mean"),
        (3, {"project": "z", "reduce": "max", "weight": "density"}, "applies to a mean"),
        (3, {"project": "z", "weight": "velocity_x"}, "must not be negative"),
        (3, {"project": "z", "weight": "densty"}, "Did you mean density"),
        (3, {"reduce": "max"}, "reduce belongs to a projection"),
        (3, {"weight": "density"}, "weight belongs to a projection"),
    ],
)
def test_a_projection_that_cannot_be_made_is_explained(dimensions, options, message):
    with pytest.raises(amr.InputError, match=message):
        Snapshot(gas_frame(dimensions)).plot("density", Figure().subplots(), **options)
