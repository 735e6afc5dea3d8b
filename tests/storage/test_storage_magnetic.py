"""Stock yt and VTK find a magnetic field in our files, with the right pressure."""

import zlib

import h5py
import numpy as np
import pytest
from magnetised import IDEAL, ISOTHERMAL, PLASMA, exact, plasma_frame
from synthetic import make_grid, make_tree

from amr.storage import checkpoint_name, snapshot_name, write_frame


def loaded(tmp_path, frame):
    path = tmp_path / (snapshot_name if frame.kind == "snapshot" else checkpoint_name)("a", 0)
    write_frame(path, frame)
    return pytest.importorskip("yt").load(path)


def exact_in(cells, settings=IDEAL):
    return exact(*(cells["index", axis].d * (n < cells.ds.dimensionality) for n, axis in enumerate("xyz")), settings)


@pytest.mark.parametrize(("dimensions", "settings"), [(1, IDEAL), (2, ISOTHERMAL), (3, IDEAL)], ids=["1", "2", "3"])
def test_yt_has_the_magnetic_fields_with_our_pressure(tmp_path, dimensions, settings):
    cells = loaded(tmp_path, plasma_frame(dimensions, settings=settings, div_b=lambda x, y, z: 0.5)).all_data()
    w = exact_in(cells, settings)
    same = "velocity_x", "velocity_y", "velocity_z", "pressure", "temperature", "magnetic_pressure", "alfven_speed"
    for theirs, ours in ({name: name for name in same} | {"plasma_beta": "beta"}).items():
        np.testing.assert_allclose(cells["gas", theirs].d, w[ours], atol=1e-12, rtol=1e-13, err_msg=theirs)
    fields = {f"magnetic_field_{axis}": f"magnetic_{axis}" for axis in "xyz"}
    for theirs, ours in (fields | {"magnetic_field_strength": "magnetic_field"}).items():
        np.testing.assert_allclose(cells["gas", theirs].to_value("code_magnetic"), w[ours], atol=1e-12, rtol=1e-13)
        np.testing.assert_allclose(
            cells["gas", theirs].to_value("gauss"), np.sqrt(4 * np.pi) * w[ours], atol=1e-12, rtol=1e-13
        )
    assert (cells["flash", "divb"].d == 0.5).all()
    along_the_mesh = np.sqrt(sum(w[f"velocity_{axis}"] ** 2 for axis in "xyz"[:dimensions]))  # as the manual warns
    np.testing.assert_allclose(cells["gas", "velocity_magnitude"].d, along_the_mesh, atol=1e-12, rtol=1e-13)


def test_yt_has_a_checkpoints_field(tmp_path):
    cells = loaded(tmp_path, plasma_frame(2, "checkpoint")).all_data()
    np.testing.assert_allclose(cells["gas", "alfven_speed"].d, exact_in(cells)["alfven_speed"], atol=1e-12, rtol=1e-13)
    assert ("gas", "plasma_beta") not in cells.ds.derived_field_list


def test_a_tracer_keeps_a_name_of_flashs_field(tmp_path):
    write_frame(tmp_path / "a.hdf", plasma_frame(1, more='tracers = ["magy"]', magy=lambda x, y, z: 0.25))
    with h5py.File(tmp_path / "a.hdf") as file:
        assert (file["magy"][()] == 0.25).all()
        assert "magx" not in file


@pytest.mark.parametrize(("dimensions", "dtype"), [(1, float), (2, np.float32), (3, float)])
def test_vtk_has_the_field_as_a_vector(tmp_path, dimensions, dtype):
    reader = pytest.importorskip("vtkmodules.vtkIOHDF").vtkHDFReader()
    to_numpy = pytest.importorskip("vtkmodules.util.numpy_support").vtk_to_numpy
    frame = plasma_frame(dimensions, dtype=dtype)
    write_frame(tmp_path / "a.hdf", frame)
    reader.SetFileName(str(tmp_path / "a.hdf"))
    reader.Update()
    blocks, count = reader.GetOutputDataObject(0).NewIterator(), 0
    blocks.InitTraversal()
    while not blocks.IsDoneWithTraversal():
        block = blocks.GetCurrentDataObject()
        cell = np.indices(np.subtract(block.GetDimensions(), 1)[::-1]).reshape(3, -1)[::-1]
        position = (block.GetOrigin() + (cell.T + 0.5) * block.GetSpacing()) * (np.arange(3) < dimensions)
        expected = np.column_stack([PLASMA[f"magnetic_{axis}"](*position.T) for axis in "xyz"])
        found = to_numpy(block.GetCellData().GetArray("magnetic field"))
        np.testing.assert_allclose(found, expected, atol=200 * np.finfo(dtype).eps, rtol=0)
        count += 1
        blocks.GoToNextItem()
    assert count == len(frame.tree)


def test_the_vector_has_its_checksum_and_takes_no_space(tmp_path):
    write_frame(tmp_path / "a.hdf", plasma_frame(2, tree=make_tree(make_grid(2, block=72), 1)))  # over one part
    with h5py.File(tmp_path / "a.hdf") as file:
        for level in file["VTKHDF"].values():
            vector = level["CellData/magnetic field"]
            assert vector.is_virtual
            assert vector.attrs["crc32"] == zlib.crc32(vector[()].tobytes())
