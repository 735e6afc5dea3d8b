"""Hydrographs, gauges that fall dry, and the options for maps, as a user calls them."""

import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from synthetic import island_frame

from amr.analysis.plots import figure
from amr.storage import snapshot_name, write_frame

CASE = """# The case of the run flood, with its defaults filled in.
name = "flood"

[equations]
kind = "shallow_water"
gravity = 9.81
dry_depth = 0.001
[mesh]
cells = [8, 8]
[output]
min_depth = 0.05
"""
SECTIONS = "time,bridge,x_lower,late,never\n0,0,0,nan,nan\n10,30,-8,nan,nan\n40,0,2,5,nan\n50,0,0,5,nan\n"
GAUGES = """time,a.depth,a.bed,a.surface,a.max_depth,a.max_surface,b.depth,b.bed,b.surface
0,0,9,9,0,9,0,4,4
10,0.01,8,8.01,0.01,8.01,0,4,4
20,1,2,3,1.5,3.5,0,4,4
30,0,7,7,1.5,3.5,0,4,4
"""


@pytest.fixture
def amr(cli):
    """Calls a command in a folder that holds `run`, and gives its output, or its error if it is to fail."""
    Path("run").mkdir()
    for name, text in {"case.toml": CASE, "sections.csv": SECTIONS, "gauges.csv": GAUGES}.items():
        Path("run", name).write_text(text)
    for n in range(2):
        write_frame(Path("run", snapshot_name("island", n)), island_frame(10.0 * n, levels=n))

    def call(command, status=0):
        printed = cli(status, *command.split())
        return printed.err if status else printed.out

    return call


@pytest.fixture
def drawn(monkeypatch):
    """The first axes of each picture."""
    monkeypatch.setattr(figure, "save", lambda ax, path: axes.append(ax))
    return (axes := [])


def test_a_hydrograph_has_a_peak_its_time_and_a_volume(amr, drawn):
    found = json.loads(amr("info run --sections --json"))
    assert found["bridge"] == {"peak": 30, "peak_time": 10, "volume": 600, "unit": "m^3/s", "volume_unit": "m^3"}
    others = [[found[name][key] for key in ("peak", "peak_time", "volume")] for name in ("x_lower", "late", "never")]
    assert others == [[-8, 10, -120], [5, 40, 50], [None] * 3]
    assert amr("info run/sections.csv").splitlines()[2].split() == ["bridge", "30", "m^3/s", "10", "600", "m^3"]
    amr("plot run --sections")
    assert (drawn[0].get_xlabel(), drawn[0].get_ylabel()) == ("time [s]", "discharge [m³/s]")


def test_other_units_are_not_taken_for_metres(amr):
    Path("run/case.toml").write_text(CASE.replace("9.81", "32.2"))
    assert json.loads(amr("info run --sections --json"))["bridge"]["unit"] == ""


def test_a_dry_gauge_has_no_level(amr, drawn):
    found = json.loads(amr("info run --gauges --json"))
    peaks = [(found[name]["maximum"], found[name]["peak_time"]) for name in ("a.surface", "a.max_surface", "b.surface")]
    assert peaks == [(3, 20), (3.5, 20), (None, None)]
    assert json.loads(amr("info run --gauges --json --min-depth 0"))["a.surface"]["maximum"] == 8.01
    amr("plot run --gauges -f surface")
    np.testing.assert_array_equal(drawn[0].lines[0].get_ydata(), [np.nan, np.nan, 3, np.nan])
    assert drawn[0].get_xlim() == (0, 30)
    Path("run/case.toml").unlink()
    assert json.loads(amr("info run/gauges.csv --json"))["b.surface"]["maximum"] is None


def test_the_options_reach_the_map(amr):
    xarray, _ = pytest.importorskip("xarray"), pytest.importorskip("netCDF4")
    assert "30 x 40 pixels of 200 x 100" in amr("export run --pixel 200,100 --all-times --min-depth 50 -o a.nc")
    with xarray.open_dataset("a.nc") as data:
        assert data.time.values.tolist() == [0, 10]
        assert data.depth.isnull().all() and data.bed.notnull().all()


def test_a_film_leaves_out_shallow_water(amr):
    blue = []
    for least in (0, 38):
        amr(f"plot run --no-mesh --min-depth {least} -o a.gif")
        with Image.open("a.gif") as film:
            pixels = np.asarray(film.convert("RGB"), int)
        blue.append((pixels[..., 2] > pixels[..., 0] + 10).mean())
    assert 0 < blue[1] < 0.8 * blue[0]


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("export run --pixel 2m -o a.tif", "--pixel 2 or --pixel terrain"),
        ("export run --pixel 20 --slice x=501000 -o a.tif", "do not apply"),
        ("plot run --min-depth nan", "0 or more"),
        ("plot run --sections --min-depth 1", "only to the depths"),
        ("info run --min-depth 1", "needs --gauges"),
        ("info run --gauges --sections", "not both"),
    ],
)
def test_options_that_do_not_fit_are_refused(amr, command, cause):
    assert cause in amr(command, 2)
