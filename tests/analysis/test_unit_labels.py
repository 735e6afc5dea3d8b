"""Units that follow from a case's, and where they show."""

import csv
from dataclasses import replace
from io import BytesIO

import numpy as np
import pytest
import tomli_w
from matplotlib.figure import Figure
from synthetic import gas_frame, island_frame

from amr.analysis import Snapshot, save_mesh_picture
from amr.analysis.export import export
from amr.analysis.plots.plot import drawn
from amr.analysis.plots.view import View

SI = {"length": "m", "time": "s", "mass": "kg", "temperature": "K"}
CLOUD = {"length": "pc", "time": "Myr", "density": "cm^-3"}


def labelled(frame, units, equations=""):
    return Snapshot(replace(frame, case=frame.case + equations + tomli_w.dumps({"output": {"units": units}})))


@pytest.mark.parametrize(
    ("units", "expected"),
    [
        (SI, {"density": "kg/m^3", "momentum_y": "kg/(m^2 s)", "pressure": "kg/(m s^2)", "energy": "kg/(m s^2)"}),
        (SI, {"speed": "m/s", "vorticity_z": "1/s", "schlieren": "kg/m^4", "temperature": "K"}),
        (SI, {"mach": "", "level": "", "dye": "", "dye_per_volume": "kg/m^3", "pressure / density": ""}),
        (SI | {"pressure": "N/m^2"}, {"pressure": "N/m^2", "energy": "kg/(m s^2)"}),
        (CLOUD, {"density": "cm^-3", "momentum_x": "(cm^-3) pc/Myr", "temperature": ""}),
        ({"length": "10 km", "time": "h"}, {"velocity_x": "(10 km)/h", "vorticity": "1/h", "density": ""}),
        ({"time": "s"}, {"velocity_x": "", "vorticity": "", "schlieren": ""}),
    ],
)
def test_a_gass_units_follow_from_the_bases(units, expected):
    labels = labelled(gas_frame(3), units, 'tracers = ["dye"]\n').unit_labels()
    assert {name: str(labels.field(name)) for name in expected} == expected


def test_totals_and_sections_count_the_meshs_dimensions():
    for dimensions, mass in enumerate(["kg/m^2", "kg/m", "kg"], 1):
        labels = labelled(gas_frame(dimensions), SI, 'tracers = ["dye"]\n').unit_labels()
        assert str(labels.total("density")) == str(labels.total("dye")) == mass
    water = labelled(island_frame(), SI).unit_labels()
    assert [str(water.field(name)) for name in ("momentum_x", "arrival_time", "schlieren")] == ["m^2/s", "s", ""]
    assert (str(water.total("depth")), str(water.section("weir"))) == ("m^3", "m^3/s")


def test_a_users_class_gets_only_the_units_that_it_is_given():
    labels = labelled(gas_frame(2, equations="cars.py:Traffic"), SI | {"pressure": "bar"}).unit_labels()
    assert [str(labels.field(name)) for name in ("density", "speed", "pressure")] == ["", "", "bar"]


def test_units_show_on_axes_colour_bars_and_titles():
    state = labelled(gas_frame(3), SI)
    ax = state.plot("density", Figure().subplots(), slice={"y": 1}, arrows=True, contour_field="temperature")
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("x [m]", "z [m]")
    assert ax.images[-1].colorbar.ax.get_ylabel() == "density [kg/m³]"
    assert all(part in ax.get_title("left") for part in ("y = 1 m,", "t = 0.25 s", "temperature [K]", " m/s"))
    for options, label in [
        ({}, "integral of density along z [kg/m²]"),
        ({"weight": "pressure"}, "pressure-weighted mean of density along z [kg/m³]"),
    ]:
        ax = state.plot("density", Figure().subplots(), project="z", **options)
        assert ax.images[-1].colorbar.ax.get_ylabel() == label
    ax = labelled(gas_frame(1), SI).plot("speed", Figure().subplots(), mesh=False)
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("x [m]", "speed [m/s]")


@pytest.mark.parametrize("dimensions", [1, 2])
def test_no_unit_is_read_as_mathematics(dimensions):
    state = labelled(gas_frame(dimensions), dict.fromkeys(SI, r"$\no_such^{$"))
    save_mesh_picture(state, BytesIO())
    drawn(state, View(arrows=dimensions > 1, contours=2 if dimensions > 1 else None)).figure.savefig(BytesIO())


def test_exports_carry_units_and_the_same_numbers(tmp_path):
    plain, state = Snapshot(gas_frame(2)), labelled(gas_frame(2), SI)
    for name, each in (("plain", plain), ("units", state)):
        for ending in ("csv", "npz"):
            export(each, each.region(0, None), ["density", "mach"], tmp_path / f"{name}.{ending}")
    (before, *rows), (after, *same) = ((tmp_path / f"{n}.csv").read_text().splitlines() for n in ("plain", "units"))
    assert (before, after, rows) == ("x,y,density,mach", "x [m],y [m],density [kg/m^3],mach", same)
    before, after = (dict(np.load(tmp_path / f"{name}.npz")) for name in ("plain", "units"))
    added = {name: str(after[name]) for name in after.keys() - before.keys()}
    assert added == {"time.units": "s", "x.units": "m", "y.units": "m", "density.units": "kg/m^3"}

    rasterio = pytest.importorskip("rasterio")
    export(state, state.region(0, None), ["mach", "speed"], tmp_path / "a.tif")
    with rasterio.open(tmp_path / "a.tif") as raster:
        assert raster.units == (None, "m/s")
    pytest.importorskip("xarray")
    dataset = state.to_xarray(["density", "mach"])
    assert [dataset[name].attrs.get("units") for name in ("x", "time", "density", "mach")] == ["m", "s", "kg/m^3", None]
    assert not plain.to_xarray().x.attrs


def test_an_expression_is_exported_as_text_under_a_name_of_its_own(tmp_path, monkeypatch):
    state, names = Snapshot(gas_frame(1)), ["-density", "max(density,\n1) / 2", "x"]
    state.source.formulas.update(dict.fromkeys(names, lambda q: -q["density"]))
    monkeypatch.setattr(state, "require", lambda *fields: None)
    for ending in ("csv", "npz"):
        export(state, state.region(0, None), names, tmp_path / f"a.{ending}")
    titles = ["x", "(-density)", "max(density, 1) / 2", "(x)"]
    assert next(csv.reader((tmp_path / "a.csv").read_text().splitlines())) == titles
    arrays = dict(np.load(tmp_path / "a.npz"))
    for title in titles[1:]:
        np.testing.assert_allclose(arrays[title], -10 - arrays["x"])
