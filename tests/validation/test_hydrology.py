"""Inlets, pumps, infiltration, culverts, rating curves, the wind and the flood's records, against exact solutions."""

import numpy as np
import pytest
from running import no_picture, table  # noqa: F401

import amr

pytestmark = pytest.mark.usefixtures("no_picture")
GRAVITY = 9.81

# One kernel has all that these tests need. What a test does not use keeps its form, and does nothing.
CHANNEL = """
[parameters]
n = 0.033
falling = 0
soaking = 0
drive = 0
low = 0

[equations]
kind = "shallow_water"
manning = "n * (t < 1e9)"
rain = "falling * (t < 3600)"
infiltration = { conductivity = "soaking * (t < 1e9)", suction = 0.11, deficit = 0.3 }
inlets = [{ at = [500], discharge = 0 }]
wind = ["drive * min(t / 4000, 1)"]
air_pressure = "101325 - low * x / 1000 * min(t / 4000, 1)"

[mesh]
lower = [0]
upper = [1000]
cells = [128]

[initial]
bed = 0
depth = 0

[boundary]
x_lower = { discharge = 0, depth = 1 }
x_upper = "wall"

[time]
end = 3600

[output]
gauge_every = 50
sections = { top = "x_lower", bottom = "x_upper" }
"""


@pytest.fixture
def flood(make_case, tmp_path_factory):
    """The last state, the history and the sections."""

    def outcome(source, **changes):
        result = amr.run(make_case(source, **changes), folder := tmp_path_factory.mktemp("flood"))
        assert max(result.summary["balance"].values()) < 1e-11
        assert result.summary["warnings"] == []
        return amr.open(folder), table(folder / "history.csv"), table(folder / "sections.csv")

    return outcome


def test_rain_on_a_plane_gives_the_kinematic_waves_hydrograph(flood):
    rain, slope, end = 1e-4 / 3.6, 0.01, 9000
    plane = {"initial__bed": f"{-slope} * x", "boundary__x_upper": "outflow", "parameters__n": 0.02}
    _, history, flows = flood(CHANNEL, **plane, parameters__falling=rain, time__end=end)
    alpha, times = np.sqrt(slope) / 0.02, flows["time"]
    depth = np.linspace(1e-6, (rain * 1000 / alpha) ** 0.6, 4000)  # each keeps its speed once the rain has stopped
    arrives = 3600 + (1000 - alpha * depth ** (5 / 3) / rain) / (5 / 3 * alpha * depth ** (2 / 3))
    rising = np.minimum(alpha * (rain * times) ** (5 / 3), rain * 1000)
    exact = np.where(times < 3600, rising, np.interp(times, arrives[::-1], alpha * depth[::-1] ** (5 / 3)))
    print(f"\nThe greatest error is {abs(flows['bottom'] - exact).max() / exact.max():.1%} of the peak")
    assert abs(flows["bottom"] - exact).max() < 0.05 * exact.max()
    assert np.trapezoid(flows["bottom"], times) == pytest.approx(history["outflow_depth"][-1], rel=2e-3)
    assert not flows["top"].any()


def macdonald(x):
    """The depth of MacDonald's (1996) long subcritical channel, and the slope of the bed that gives it."""
    hump = (4 / GRAVITY) ** (1 / 3) * 0.5 * np.exp(-16 * (x / 1000 - 0.5) ** 2)
    depth, rise = (4 / GRAVITY) ** (1 / 3) + hump, hump * -32 * (x / 1000 - 0.5) / 1000
    return depth, (4 / (GRAVITY * depth**3) - 1) * rise - 0.033**2 * 4 / depth ** (10 / 3)


@pytest.mark.parametrize("level", ["depth", "surface"])
def test_macdonalds_channel_converges_at_second_order(solve, tmp_path, level):
    x = np.linspace(0, 1000, 20001)
    bed = np.cumsum(np.append(0, macdonald((x[1:] + x[:-1]) / 2)[1] * np.diff(x)))
    np.savetxt(tmp_path / "bed.txt", np.column_stack([x, bed - bed[-1]]))
    river = {"bed": {"file": str(tmp_path / "bed.txt")}, "depth": 0.75, "velocity_x": 2.6}
    sides, errors = {"x_lower": {"discharge": 2}, "x_upper": {level: float(macdonald(1000)[0])}}, []
    for cells in (64, 128, 256):
        plain = {"kind": "shallow_water", "manning": 0.033}
        _, last = solve(CHANNEL, equations=plain, output={}, initial=river, boundary=sides, mesh__cells=[cells])
        exact = macdonald((np.arange(8 * cells) + 0.5) * 125 / cells)[0].reshape(-1, 8).mean(axis=1)
        errors.append(abs(last.uniform("depth") - exact).mean())
    assert errors[-1] < 1e-5
    assert (np.log2(np.divide(errors[:-1], errors[1:])) > 1.9).all()


def test_ponded_water_soaks_in_as_green_and_ampt_say(flood):
    last, history, _ = flood(CHANNEL, initial__depth=0.1, parameters__soaking=1e-5, time__end=9000)
    soaked, times = history["infiltrated_volume"] / 1000, history["time"]
    ponded = soaked < 0.1 - 1e-9
    assert (soaked - 0.033 * np.log1p(soaked / 0.033))[ponded][20:] == pytest.approx(
        1e-5 * times[ponded][20:], rel=5e-3
    )
    assert last.range("depth") == (0, 0)
    assert last.range("infiltrated") == pytest.approx((0.1, 0.1), rel=1e-12)
    assert history["source_depth"][-1] == pytest.approx(-100, rel=1e-12)
    assert last.range("wet_duration")[0] == pytest.approx((0.099 - 0.033 * np.log(4)) / 1e-5, rel=0.01)


def test_rain_that_the_ground_can_take_never_flows(flood):
    slope = {"initial__bed": "-0.1 * x", "boundary__x_upper": "outflow"}
    last, history, flows = flood(CHANNEL, **slope, parameters__soaking=2e-5, parameters__falling=1e-5)
    assert history["infiltrated_volume"][-1] == pytest.approx(36, rel=1e-12)
    assert not flows["bottom"].any()
    assert last.range("max_depth")[1] == 0


def test_a_pump_takes_no_more_than_is_there(flood):
    pump = [{"where": "x > 0", "discharge": -0.1}, {"where": "400 < x < 401", "discharge": "0.02 * (t > 2000)"}]
    _, history, _ = flood(CHANNEL, initial__depth=0.1, equations__inlets=pump)
    assert np.interp(500, history["time"], history["total_depth"]) == pytest.approx(50, rel=1e-12)
    assert np.interp(1500, history["time"], history["pumped_volume"]) == pytest.approx(100, rel=1e-12)
    assert history["inlet_volume"][-1] == pytest.approx(32, rel=1e-12)


def test_the_wind_and_the_air_tilt_a_lake(flood):
    lake = {"initial__depth": 2, "time__end": 12000, "parameters__n": 0.3}
    stress = 1.2 / 1025 * (0.75 + 0.067 * 20) * 1e-3 * 20**2
    for push, slope in (
        ({"parameters__drive": 20}, stress / (GRAVITY * 2)),
        ({"parameters__low": 500}, 0.5 / (1025 * GRAVITY)),
    ):
        last = flood(CHANNEL, **lake, **push)[0]
        assert np.polyfit(last.centres()["x"], last.uniform("surface"), 1)[0] == pytest.approx(slope, rel=0.02)


@pytest.mark.parametrize("discharge", [1, 3, 6])
def test_a_rating_curve_holds_the_level(flood, discharge):
    sides = {"x_lower": {"discharge": discharge}, "x_upper": {"rating": [[1, 0], [2, 2], [3, 5]]}}
    last, _, flows = flood(CHANNEL, initial__depth=1, initial__bed="1 - x / 1000", boundary=sides, time__end=20000)
    assert flows["bottom"][-1] == pytest.approx(discharge, rel=1e-4)
    level = np.polyval(np.polyfit(last.centres()["x"][-4:], last.uniform("surface")[-4:], 1), 1000)
    assert level == pytest.approx({1: 1.5, 3: 7 / 3, 6: 10 / 3}[discharge], abs=0.005)


def test_a_supercritical_inlet_keeps_its_depth_until_it_is_drowned(flood):
    jet = {"boundary__x_lower": {"discharge": 2, "depth": 0.25}, "parameters__n": 0}
    last, history, _ = flood(CHANNEL, **jet, boundary__x_upper="outflow", time__end=400)
    assert last.uniform("depth") == pytest.approx(0.25, rel=1e-9)
    assert history["inflow_depth"][-1] == pytest.approx(800, rel=1e-12)
    last, history, _ = flood(CHANNEL, **jet, initial__depth=5, time__end=100)
    assert history["inflow_depth"][-1] == pytest.approx(200, rel=1e-12)
    assert last.uniform("depth")[2:40] == pytest.approx(5 + 2 / np.sqrt(GRAVITY * 5), rel=0.005)


def test_the_records_of_a_dam_break_are_ritters(flood):
    dam = {"initial__depth": "x < 500", "parameters__n": 0, "mesh__cells": [1024], "equations__arrival_height": 0.05}
    last = flood(CHANNEL, **dam, time__end=50, equations__inlets=[{"at": [5], "discharge": 0}])[0]
    x, celerity = last.centres()["x"] - 500, np.sqrt(GRAVITY)
    fan = (abs(x) > 5) & (abs(x) < 45 * celerity)  # the first steps overshoot at the dam itself
    past = fan & (x > 20)
    discharge = (2 * celerity - x / 50) ** 2 / (9 * GRAVITY) * 2 / 3 * (celerity + x / 50)
    assert last.uniform("max_hazard")[fan] == pytest.approx(discharge[fan], abs=0.03)
    assert (last.uniform("peak_time")[past] == 50).all()
    assert (last.uniform("peak_time")[x < 0] == 0).all()
    assert last.uniform("wet_duration")[past] == pytest.approx(50 - x[past] / (celerity * (2 - 3 * 0.05**0.5)), abs=0.7)
    assert (last.uniform("wet_duration")[x < 0] == 50).all()
    assert np.isnan(last.uniform("peak_time")[x > 350]).all()
    assert not last.uniform("wet_duration")[x > 350].any()


PONDS = """
[equations]
kind = "shallow_water"
manning = [0.03, { where = "x > 60", value = 0.02 }]
inlets = [{ where = "hypot(x - 10, y - 16) < 3", discharge = 2 }]
culverts = [{ name = "pipe", from = [40, 16], to = [56, 16], diameter = 1.2 }]

[mesh]
lower = [0, 0]
upper = [96, 32]
cells = [24, 8]
block = 8
max_level = 1

[initial]
bed = "where(44 < x < 52, 5, where(x < 48, 0, -2))"
surface = "where(x < 48, 1, -9)"

[boundary]
default = "wall"
x_upper = "outflow"

[time]
end = 5000

[output]
gauge_every = 100
sections = { out = "x_upper" }
gauges = { head = [20, 4], bank = [45, 30] }
"""


def test_a_culvert_under_inlet_control_backs_the_water_up_to_boyds_level(flood):
    last, _, flows = flood(PONDS)
    assert flows["pipe"][-1] == pytest.approx(2, rel=0.01)
    assert flows["out"][-1] == pytest.approx(2, rel=0.01)
    head = 1.2 * (2 / (0.421 * np.sqrt(GRAVITY) * 1.2**2.5)) ** (1 / 1.63)
    assert last.sample("surface", [[20, 4]])[0] == pytest.approx(head, rel=0.02)


@pytest.mark.parametrize(("flap", "high"), [(False, "x < 48"), (False, "x > 48"), (True, "x > 48")])
def test_a_drowned_culvert_levels_two_ponds_as_an_orifice_does(flood, flap, high):
    box = {"from": [40, 16], "to": [56, 16], "width": 0.5, "height": 0.4, "barrels": 2, "flap": flap}
    ponds = {"bed": "5 * (44 < x < 52)", "surface": f"3 + ({high})"}
    closed = {"equations__inlets": [{"at": [9, 9], "discharge": 0}], "boundary__x_upper": "wall", "time__end": 1500}
    _, history, flows = flood(PONDS, equations__culverts=[box], initial=ponds, **closed)
    losses = 1.5 + 2 * GRAVITY * 0.013**2 * 16 / (0.2 / 1.8) ** (4 / 3)
    rate = 0.4 * np.sqrt(2 * GRAVITY / losses) * (not flap)
    exact = rate * np.maximum(1 - rate * flows["time"] / (44 * 32), 0) * (1 if high == "x < 48" else -1)
    assert flows["culvert_0"][1:] == pytest.approx(exact[1:], abs=0.03 * rate)
    assert np.ptp(history["total_depth"]) < 1e-13 * history["total_depth"][0]


def test_an_inlet_gives_its_whole_discharge_on_any_mesh(flood):
    inlets = [
        {"where": "hypot(x - 13.3, y - 7.7) < 0.01", "discharge": "0.01 * t"},
        {"polygons": [[60, 1], [90, 9], [70, 30]], "discharge": 3},
        {"at": [96, 32], "discharge": 0.5},
    ]
    moving = [{"where": "true", "max_level": 0}, {"where": "abs(x - t) < 15", "min_level": 2}]
    _, history, _ = flood(PONDS, equations__inlets=inlets, refine__regions=moving, mesh__max_level=2, time__end=100)
    assert history["inlet_volume"] == pytest.approx(0.005 * history["time"] ** 2 + 3.5 * history["time"], rel=1e-12)


def test_a_dry_gauge_has_the_finest_bed(make_case, tmp_path):
    bank = {"initial__bed": "abs(y - 29) + 20 * (x > 70)", "initial__surface": -9, "output__gauges": {"dry": [90, 29]}}
    amr.run(make_case(PONDS, **bank, time__end=1, output__gauge_every=0.5), tmp_path)
    assert amr.open(tmp_path).sample("bed", [[90, 29]])[0] > 21
    assert table(tmp_path / "gauges.csv")["dry.surface"] == pytest.approx(20.5)


@pytest.mark.long
def test_radar_rain_on_a_catchment_leaves_over_its_edge(flood, tmp_path):
    """The rain grows along x and in time, and the catchment is the middle half of the domain."""
    header = "ncols 48\nnrows 16\nxllcorner 0\nyllcorner 0\ncellsize 2\nNODATA_value -9999"
    x, y = np.meshgrid(np.arange(1, 96, 2), np.arange(1, 32, 2))
    maps = {"bed": np.where(abs(x - 48) < 24, 0.05 * x + 0.01 * abs(y - 16), -9999), "rain0": 0 * x, "rain1": 2e-6 * x}
    for name, values in maps.items():
        np.savetxt(tmp_path / f"{name}.asc", values, header=header, comments="")
    radar = {"kind": "shallow_water", "manning": 0.03, "rain": {"files": str(tmp_path / "rain*.asc"), "every": 300}}
    bed = {"bed": {"file": str(tmp_path / "bed.asc"), "outside": "outlet"}, "depth": 0}
    last, history, flows = flood(PONDS, equations=radar, initial=bed, time__end=1500)
    fallen = 2e-6 * 48 * 150 * 48 * 32
    assert history["source_depth"][-1] == pytest.approx(fallen, rel=1e-10)
    assert history["outlet_volume"][-1] == history["outflow_depth"][-1] == pytest.approx(fallen, rel=0.01)
    assert not flows["out"].any()
    assert not last.sample("max_depth", [[10, 16], [90, 16]]).any()


MEREWETHER = """
[equations]
kind = "shallow_water"
manning = [0.04, {{ polygons = "{folder}/merewether/RoadPolygon.csv", value = 0.02 }}]
inlets = [{{ where = "hypot(x - 382265, y - 6354280) < 10", discharge = 19.7 }}]

[mesh]
cells = [160, 208]

[initial]
bed = [
    {{ file = "{folder}/rasters/merewether.asc.gz", fill = "nearest" }},
    {{ polygons = "{folder}/merewether/houses/*.csv", add = 3 }},
]
depth = 0

[boundary]
x_lower = "wall"
y_lower = "wall"

[time]
end = 1000

[output]
sections = {{ east = "x_upper", north = "y_upper" }}
"""


@pytest.mark.long
def test_the_merewether_flood_has_tuflows_levels(flood, reference_data):
    last, _, flows = flood(MEREWETHER.format(folder=reference_data.as_posix()))
    marks = np.loadtxt(reference_data / "merewether" / "ObservationPoints.csv", delimiter=",", skiprows=1)
    errors = last.sample("surface", marks[:, :2]) - marks[:, 4]
    print(f"\n{errors}: an RMS of {np.sqrt(np.mean(errors**2)):.4f} m")
    assert errors == pytest.approx(marks[:, 5] - marks[:, 4], abs=0.1)
    assert flows["east"][-1] + flows["north"][-1] == pytest.approx(19.7, rel=0.01)
