"""Files that are curved, padded or have a solid: their version, and what yt and VTK find in them."""

import json
from dataclasses import replace

import h5py
import numpy as np
import pytest
from shaped import MESHES, Shaped, flow, grid_of, shaped, tree_of
from synthetic import gas_frame

import amr
from amr.storage import read_frame, snapshot_name, write_frame


def written(folder, frame):
    write_frame(path := folder / snapshot_name("a", 0), frame)
    return path


@pytest.mark.parametrize("mesh", MESHES)
def test_they_are_version_2_and_come_back_whole(tmp_path, mesh):
    frame = shaped(mesh).frame
    again = read_frame(path := written(tmp_path, frame))
    assert again.tree == frame.tree
    for name, values in frame.fields.items():
        np.testing.assert_array_equal(again.fields[name], values)
    with h5py.File(path) as file:
        assert file.attrs["format_version"] == 2
        assert ((file["temp"][()] > 0) == (file["density"][()] > 0)).all()
        assert np.isfinite(file["temp"]).all()


def test_any_other_keeps_the_header_of_version_1(tmp_path):
    with h5py.File(written(tmp_path, gas_frame(2))) as file:
        assert file.attrs["format_version"] == 1
        assert list(json.loads(file["amr header"][0])["grid"]) == [
            "lower",
            "upper",
            "cells",
            "block",
            "periodic",
            "crs",
        ]


def test_a_solid_cannot_be_left_out(tmp_path):
    frame = shaped("solid plane").frame
    with pytest.raises(ValueError, match="no field solid"):
        written(tmp_path, replace(frame, fields={"density": frame.fields["density"]}))


@pytest.mark.parametrize("mesh", MESHES)
def test_yt_finds_the_volume_and_the_mass(tmp_path, mesh):
    yt, made = pytest.importorskip("yt"), shaped(mesh)
    data = yt.load(written(tmp_path, made.frame))
    cells, grid = data.all_data(), made.frame.tree.grid
    assert data.geometry == grid.coordinates
    fluid = 1 - cells["flash", "solid"].d if grid.has_solid else 1
    mass = (made.fine["density"] * made.fluid * made.volumes).sum()
    assert (cells["gas", "mass"].d * fluid).sum() == pytest.approx(mass, rel=1e-12)
    volume = (cells["index", "cell_volume"].d * fluid).sum()
    assert volume == pytest.approx((made.fluid * made.volumes).sum(), rel=1e-12)
    counts = data.domain_dimensions * np.where(np.arange(3) < grid.dimensions, 4, 1)
    covering = data.covering_grid(2, data.domain_left_edge, counts)
    np.testing.assert_array_equal(covering["gas", "density"].d.squeeze(), made.fine["density"])


def test_yt_finds_the_swirl(tmp_path):
    yt, grid = pytest.importorskip("yt"), grid_of((12, 8), "cylindrical")
    path = written(tmp_path, Shaped(tree_of(grid), flow(grid, swirl=True)).frame)
    cells = yt.load(path).all_data()
    pairs = {"velocity_r": "velocity_x", "velocity_z": "velocity_y", "velocity_theta": "velocity_phi"}
    for theirs, ours in pairs.items():
        assert cells["gas", theirs].d.max() == pytest.approx(amr.open(path).range(ours)[1], rel=1e-13)


@pytest.mark.parametrize("mesh", MESHES)
def test_vtk_shows_just_the_leaves_that_hold_fluid(tmp_path, mesh):
    reader = pytest.importorskip("vtkmodules.vtkIOHDF").vtkHDFReader()
    to_numpy = pytest.importorskip("vtkmodules.util.numpy_support").vtk_to_numpy
    made = shaped(mesh)
    grid = made.frame.tree.grid
    reader.SetFileName(str(written(tmp_path, made.frame)))
    reader.Update()
    assert reader.GetOutputDataObject(0).CheckValidity()
    blocks, total = reader.GetOutputDataObject(0).NewIterator(), 0.0
    blocks.InitTraversal()
    while not blocks.IsDoneWithTraversal():
        block = blocks.GetCurrentDataObject()
        density, hidden = (to_numpy(block.GetCellData().GetArray(name)) for name in ("density", "vtkGhostType"))
        assert (density[hidden == 0] > 0).all()
        total += density[hidden == 0].sum() * np.prod(block.GetSpacing()[: grid.dimensions])
        blocks.GoToNextItem()
    assert total == pytest.approx(made.fine["density"].mean() * grid.width.prod(), rel=1e-12)
