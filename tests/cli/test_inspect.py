"""The commands info, plot, export and diff, as a user calls them."""

import json
import os
import re
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import h5py
import numpy as np
import pytest
from PIL import Image, ImageSequence
from synthetic import gas, gas_frame, island_frame, make_frame, make_grid, make_tree, painted, ramp, ramp_integral

from amr.analysis.plots import figure
from amr.storage import Grid, snapshot_name, write_frame

LAST = "run/gas_hdf5_plt_cnt_0002.hdf"
HISTORY = "step,time,dt,blocks_0,blocks_1,total_density,fix_density\n1,0.1,0.1,15,4,2.0,0\n2,0.3,0.2,15,8,2.5,1\n3,0.4"
GAUGES = "time,near.density,near.pressure,p.1.density,p.1.pressure\n0,1,2,3,4\n0.1,5,6,7,8\n"


@pytest.fixture
def amr(cli):
    """Calls a command in a folder that holds `run`: three snapshots, whose density grows and mesh deepens."""
    Path("run").mkdir()
    for n in range(3):
        fields = gas(2) | {"density": lambda x, y, z, n=n: ramp(x, y, z) + 5 * (n - 2)}
        write_frame(Path("run", snapshot_name("gas", n)), make_frame(make_tree(make_grid(2), n), fields, time=n / 8))
    Path("run/history.csv").write_text(HISTORY)
    Path("run/gauges.csv").write_text(GAUGES)
    return lambda command, status=0: cli(status, *command.split())


def flip_a_bit(path, dataset):
    with h5py.File(path) as file:
        offset = file[dataset].id.get_offset()
    data = bytearray(Path(path).read_bytes())
    data[offset + 3] ^= 1
    Path(path).write_bytes(data)


def test_info_reports_the_latest_state_and_lists_the_folder(amr):
    found = json.loads(amr("info run --json").out)
    assert (found["time"], found["step"], found["intact"]) == (0.25, 7, True)
    assert (found["blocks_per_level"], found["leaf_cells"]) == ([15, 16, 16], (11 + 12 + 16) * 16)
    assert found["integrals"]["density"] == pytest.approx(ramp_integral(make_grid(2)))
    assert found["ranges"]["density"][0] == pytest.approx(ramp(-1 + 3.3 / 40, 0.5 + 1.4 / 24, 0))
    assert [file["time"] for file in found["files"]] == [0, 0.125, 0.25]
    text = amr("info run").out
    assert all(part in text for part in ("gas_hdf5_plt_cnt_0000.hdf", "t = 0.25", "gamma = 1.4", "16.2% of a uniform"))
    assert amr("info run --case").out == gas_frame(2).case


def test_json_stays_valid_when_a_field_holds_nan(amr):
    write_frame("nan.hdf", make_frame(make_tree(make_grid(1)), {"value": lambda x, y, z: np.where(x > 2, np.nan, 1)}))
    assert json.loads(amr("info nan.hdf --json").out)["ranges"] == {"value": [None, None]}
    assert json.loads(amr("diff nan.hdf nan.hdf --json").out)["value"]["max"] is None


@pytest.mark.parametrize("dataset", ["density", "gid", "amr header", "bounding box", "VTKHDF/Level1/AMRBox"])
def test_damage_gives_status_1_from_info_and_no_result_from_the_others(amr, dataset):
    flip_a_bit(LAST, dataset)
    assert json.loads(amr("info run --json", 1).out)["intact"] is False
    assert dataset in amr(f"info {LAST}", 1).err
    for command in ("export run -o a.npz", "diff run run"):
        assert "is damaged" in amr(command, 2).err


def make_foreign(path):
    with h5py.File(path, "w") as file:
        file["density"], file.attrs["format_version"] = [1.0], "3.1"


def make_newer(path):
    with h5py.File(path, "r+") as file:
        file.attrs["format_version"] = 3


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (os.remove, "does not exist"),
        (lambda path: os.truncate(path, 9000), "is cut short"),
        (lambda path: Path(path).write_text("[mesh]\n"), "is not an HDF5 file"),
        (make_foreign, "another program's HDF5 file"),
        (make_newer, "format version 3, newer"),
        (lambda path: os.remove(path) or os.mkdir(path), "holds no snapshot or checkpoint"),
    ],
)
def test_an_unusable_file_gets_one_line_and_status_2(amr, spoil, message):
    spoil(LAST)
    for command in ("info {}", "plot {}", "export {} -o a.npz", "diff {0} {0}"):
        (line,) = amr(command.format(LAST), 2).err.splitlines()
        assert line.startswith(LAST)
        assert message in line


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("plot run --slice 0.1", "--slice z=0.1"),
        ("plot run --zoom x=1", "x=0.2:0.4"),
        ("plot run --line 0,1:2", "0,0:0.5,0.5"),
        ("plot run --limits low", "0.1:5"),
        ("plot run --field rho", "It holds density"),
        ("plot run --field velocity_x --log", "no positive value"),
        ("plot run --gauges --field depth", "It holds density, pressure"),
        ("plot . --gauges", "no gauges.csv"),
        ("plot run -o a.doc", ".png, .pdf or .svg"),
        (f"plot {LAST} -o a.gif", "not a folder with snapshots"),
        ("export run -o a.xls", ".npz, .csv or .tif"),
        ("export run -o a.tif --slice y=1", "holds a plane"),
        ("export run -o a.npz --level -1", "from 0"),
        ("export run -o a.npz --level 20", "20971520 x 12582912 cells here, which need 10.6 PB"),
        (f"export run -o {LAST}/a.npz", "cannot be written"),
    ],
)
def test_a_bad_request_is_explained_and_writes_nothing(amr, command, message):
    assert message in amr(command, 2).err
    assert os.listdir() == ["run"]


def test_a_missing_extra_is_named(amr, monkeypatch):
    monkeypatch.setitem(sys.modules, "imageio_ffmpeg", None)
    assert "pip install 'taichi-amr[video]'" in amr("plot run -o a.mp4", 2).err


@pytest.mark.parametrize(
    ("options", "name", "start"),
    [
        ("", "gas_hdf5_plt_cnt_0002_density.png", b"\x89PNG"),
        ("-f mach --zoom x=-0.5:,y=1:1.5 --log -o new/a.pdf", "new/a.pdf", b"%PDF"),
        ("--line -1,0.5:2,1.5 --limits 10: -o a.svg", "a.svg", b"<?xml"),
        ("--history", "run_history.png", b"\x89PNG"),
    ],
)
def test_plot_writes_each_format(amr, options, name, start):
    assert name in amr(f"plot run {options}").out
    assert Path(name).read_bytes().startswith(start)


def test_gauges_and_history_are_plotted_against_time(amr, monkeypatch):
    saved = []
    monkeypatch.setattr(figure, "save", lambda ax, path: saved.append(ax))
    amr("plot run --gauges --field pressure")
    amr("plot run/history.csv --field density")
    amr("plot run --history --field fix_density")
    gauges, history, books = saved
    assert books.lines[0].get_xydata().tolist() == [[0.1, 0], [0.3, 1]]
    assert [line.get_xydata().tolist() for line in gauges.lines] == [[[0, 2], [0.1, 6]], [[0, 4], [0.1, 8]]]
    assert [text.get_text() for text in gauges.get_legend().get_texts()] == ["near", "p.1"]
    assert history.lines[0].get_xydata().tolist() == [[0.1, 0], [0.3, 0.5]]


def test_all_frames_of_a_film_share_one_colour_scale(amr):
    assert "Drawing" in amr("plot run -o a.gif").err
    with Image.open("a.gif") as film:
        first, middle, last = (np.array(frame.convert("RGB"), int) for frame in ImageSequence.Iterator(film))
    height, width, _ = first.shape
    bar, field = np.s_[:, -width // 10 :], np.s_[height // 4 : height // 2, width // 4 : width // 2]
    assert first[0, 0].tolist() == [255, 255, 255]
    np.testing.assert_array_equal(first[bar], last[bar])
    assert first[field].mean() - 20 > middle[field].mean() > last[field].mean() + 20


def test_an_mp4_has_a_frame_per_snapshot(amr):
    ffmpeg = pytest.importorskip("imageio_ffmpeg")
    amr("plot run -o a.mp4 --slice y=1 --fps 2")
    assert ffmpeg.count_frames_and_secs("a.mp4")[0] == 3


@pytest.mark.parametrize("dimensions", [1, 2, 3])
def test_exports_hold_centres_and_fields_indexed_x_y_z(amr, dimensions):
    write_frame("a.hdf", gas_frame(dimensions))
    amr("export a.hdf --level 0 -o a.npz")
    amr("export a.hdf --level 0 -o a.csv")
    arrays, table, axes = dict(np.load("a.npz")), np.genfromtxt("a.csv", delimiter=",", names=True), "xyz"[:dimensions]
    position = np.meshgrid(*(arrays[axis] for axis in axes), indexing="ij")
    np.testing.assert_allclose(arrays["x"], -1 + 3.3 * (np.arange(20) + 0.5) / 20, atol=1e-15)
    np.testing.assert_allclose(arrays["density"], ramp(*position, *[0] * (3 - dimensions)), rtol=1e-14)
    assert table.dtype.names == (*axes, *gas(dimensions))
    for name, values in [*zip(axes, position, strict=True), ("density", arrays["density"])]:
        np.testing.assert_array_equal(table[name], values.ravel())


def test_a_geotiff_lies_on_the_terrain(amr):
    rasterio = pytest.importorskip("rasterio")
    write_frame("island.hdf", frame := island_frame())
    amr("export island.hdf -f bed -f speed --window x=503000:505000,y=4101000: -o a.tif")
    with rasterio.open("a.tif") as raster:
        assert (raster.crs.to_epsg(), raster.descriptions) == (32633, ("bed", "speed"))
        assert (raster.bounds, raster.res) == ((503000, 4101000, 505000, 4104000), (31.25, 31.25))
        found = raster.read(1)[raster.index(504010, 4102510)]
    assert found == painted(frame, 2, "bed")[int(4010 / 31.25), int(2510 / 31.25)]


def test_diff_gives_means_over_the_volume(amr):
    coarse = Grid((0.0,), (4.0,), (8,), 4, (False,))
    write_frame("a.hdf", make_frame(make_tree(coarse), {"value": lambda x, y, z: 2.0 * (x < 1)}))
    write_frame("b.hdf", make_frame(make_tree(replace(coarse, cells=(12,))), {"value": lambda x, y, z: 0}, time=1))
    printed = amr("diff a.hdf b.hdf --json")
    assert json.loads(printed.out) == {"value": pytest.approx({"l1": 0.5, "l2": 1, "max": 2})}
    assert "times differ" in printed.err
    assert amr("diff a.hdf b.hdf").out.split()[-4:] == ["value", "5.000000e-01", "1.000000e+00", "2.000000e+00"]


def test_no_command_imports_the_solver_and_help_imports_nothing_heavy(amr):
    script = """
import sys
from amr.cli import app
app(["--help"], standalone_mode=False)
assert not {"numpy", "h5py", "matplotlib"} & set(sys.modules)
for command in ("info run", "plot run", "export run -o a.npz", "diff run run"):
    app(command.split(), standalone_mode=False)
assert not {"taichi", "solvers", "amr.case", "matplotlib.pyplot"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True, capture_output=True)


@pytest.mark.parametrize("page", ["inspecting.md", "file-format.md"])
def test_the_docs_python_examples_run(amr, page):
    from matplotlib import pyplot

    for module in ("vtkmodules", "xarray", "yt"):
        pytest.importorskip(module)
    folder, grid = Path("output/blast2d"), Grid((-0.5, -0.5), (0.5, 0.5), (32, 32), 8, (True, True))
    folder.mkdir(parents=True)
    write_frame(folder / snapshot_name("blast2d", 0), make_frame(make_tree(grid), gas(2)))
    examples = re.findall(r"```python\n(.*?)```", (Path(__file__).parents[2] / "docs" / page).read_text(), re.DOTALL)
    assert examples
    for example in examples:
        exec(example, names := {})
        assert names.get("mass", 10) == pytest.approx(10)
    pyplot.close("all")
