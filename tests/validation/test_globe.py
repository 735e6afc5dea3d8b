"""Water on the globe: rest, books, great circles, rotation, earthquakes, and the Chile tsunami of 2010."""

import numpy as np
import pytest
from running import table

import amr
from amr.inputs.okada import Fault, offsets

RADIUS, GRAVITY, ROTATION = 6371008.8, 9.81, 7.2921159e-5
OCEAN = """
[equations]
kind = "shallow_water"
coriolis = true

[mesh]
coordinates = "geographic"
lower = [150, 20]
upper = [-150, 70]
cells = [48, 40]
block = 8
max_level = 2

[initial]
bed = "-3000 + 3500 * sin(x / 4) * cos(y / 3)"
surface = 0

[boundary]
default = "wall"

[[refine.regions]]
where = "hypot(x - 165 - t / 400, y - 45) < 6"
min_level = 2

[time]
end = 6000

[output]
gauges = { east = [-170, 45] }
sections = { parallel = [[210, 40], [150, 40]], meridian = [[175, 20], [175, 70]] }
"""


def arc(x, y, x0, y0):
    x, y, x0, y0 = map(np.radians, (x, y, x0, y0))
    return np.arccos(np.sin(y) * np.sin(y0) + np.cos(y) * np.cos(y0) * np.cos(x - x0))


def test_a_sea_with_islands_stays_at_rest_across_the_date_line(run):
    outcome = run(OCEAN)
    cells = outcome.last.leaf_cells("depth", "surface", "speed")
    assert abs(cells["surface"][cells["depth"] > 0]).max() < 1e-10
    assert cells["speed"].max() < 1e-9
    assert outcome.last.tree.grid.upper[0] == 210
    outcome.assert_sound()


def test_the_volume_is_in_cubic_metres_and_is_kept(run):
    outcome = run(OCEAN, initial__bed="-3000 + 0 * x", initial__surface="5 * exp(-((x - 180)^2 + (y - 50)^2) / 4)")
    area = RADIUS**2 * np.radians(60) * np.diff(np.sin(np.radians([20, 70])))[0]
    hump = 5 * np.pi * 4 * np.radians(RADIUS) ** 2 * np.cos(np.radians(50))
    volume = outcome.history["total_depth"]
    assert volume[0] - 3000 * area == pytest.approx(hump, rel=1e-3)
    assert np.ptp(volume) < 1e-14 * volume[0]
    assert outcome.last.integral("depth") == pytest.approx(volume[-1], rel=1e-13)


def test_a_wave_spreads_in_true_circles(solve):
    """Rotation about the vertical does not favour a direction, and its change with latitude is small in this time."""
    distance = (
        "acos(min(1, sin(y * pi / 180) * sin(pi / 4) + cos(y * pi / 180) * cos(pi / 4) * cos((x - 180) * pi / 180)))"
    )
    _, last = solve(OCEAN, initial__bed=-4000, initial__surface=f"exp(-({distance} / 0.04)^2)", refine__tolerance=1e-3)
    bearing, reach = np.radians(np.arange(0, 360, 30))[:, None], np.linspace(0.1, 0.3, 600)
    y = np.arcsin(np.sin(np.pi / 4) * np.cos(reach) + np.cos(np.pi / 4) * np.sin(reach) * np.cos(bearing))
    x = np.arcsin(np.sin(bearing) * np.sin(reach) / np.cos(y))
    heights = last.sample("surface", np.column_stack([180 + np.degrees(x).ravel(), np.degrees(y).ravel()])).reshape(
        y.shape
    )
    crests = (heights.clip(0) ** 2 @ reach) / (heights.clip(0) ** 2).sum(axis=1)

    k = np.linspace(0, 400, 2000)[:, None]  # the same hump on a plane, by its Hankel transform
    bessel = np.cos(k[..., None] * reach[::6, None] * np.sin((np.arange(100) + 0.5) * np.pi / 100)).mean(axis=-1)
    frequency, f = np.sqrt(GRAVITY * 4000) * k / RADIUS, 2 * ROTATION * np.sin(np.pi / 4)
    moving = (f**2 + frequency**2 * np.cos(np.hypot(f, frequency) * 6000)) / (f**2 + frequency**2)
    exact = (0.04**2 / 2 * np.exp(-((0.04 * k / 2) ** 2)) * moving * bessel * k).sum(axis=0) * k[1, 0]
    assert crests == pytest.approx(exact.clip(0) ** 2 @ reach[::6] / (exact.clip(0) ** 2).sum(), rel=0.01)
    assert heights.max(axis=1) == pytest.approx(exact.max(), rel=0.08)


def test_a_zonal_flow_in_balance_is_kept_to_second_order(make_case):
    """Test 2 of Williamson et al. (1992), between two parallels."""
    drop, errors = (RADIUS * ROTATION * 40 + 40**2 / 2) / GRAVITY, []
    initial = {"bed": 0, "depth": f"3000 - {drop} * sin(y * pi / 180)^2", "velocity_x": "40 * cos(y * pi / 180)"}
    for rows in (40, 80):
        case = make_case(
            OCEAN,
            initial=initial,
            boundary__x="periodic",
            mesh__cells=[8, rows],
            refine__tolerance="inf",
            refine__regions=[{"where": "30 < y < 50", "min_level": 1}],
            time__end=40000,
        )
        simulation = amr.Simulation(case)
        first = simulation.snapshot()
        simulation.advance()
        errors.append(abs(simulation.snapshot().uniform("depth", 0) - first.uniform("depth", 0)).mean())
    assert errors[0] < 1e-3 * drop
    assert errors[0] / errors[1] > 3


def test_sections_and_inlets_take_true_lengths(make_case, tmp_path):
    flow = {"bed": -100, "surface": 0, "velocity_x": 0.2, "velocity_y": 0.1}
    inlets = {"default": "wall", "y_upper": {"discharge": 3e5}, "x_lower": {"discharge": 2e5}}
    amr.run(make_case(OCEAN, initial=flow, boundary=inlets, time__end=2000), tmp_path)
    flows = table(tmp_path / "sections.csv")
    assert flows["meridian"][0] == pytest.approx(20 * np.radians(50) * RADIUS, rel=1e-12)
    assert flows["parallel"][0] == pytest.approx(10 * np.radians(60) * RADIUS * np.cos(np.radians(40)), rel=1e-3)
    assert table(tmp_path / "history.csv")["inflow_depth"][-1] == pytest.approx(5e5 * 2000, rel=1e-12)


FAULT = {"x": -175, "y": 45, "depth": 2e4, "length": 4e5, "width": 1e5, "strike": 30, "dip": 15, "rake": 90, "slip": 10}


def test_an_earthquake_lifts_the_bed_and_the_sea_alike(make_case):
    fine = {"refine__regions": [{"where": "true", "min_level": 2}]}
    before, after = (
        amr.Simulation(make_case(OCEAN, **fine, **more)).snapshot() for more in ({}, {"equations__faults": [FAULT]})
    )
    lift = after.uniform("bed") - before.uniform("bed")
    assert 3 < lift.max() < 5
    assert abs(after.uniform("depth") - before.uniform("depth")).max() < 1e-9
    places = after.centres()
    assert lift == pytest.approx(
        Fault(**FAULT).uplift(*offsets(Fault(**FAULT), places["x"][:, None], places["y"], RADIUS)), abs=0.5
    )
    assert lift[np.searchsorted(places["x"], 185.3), np.searchsorted(places["y"], 45)] > 2


def test_a_raster_of_uplift_in_western_longitudes_moves_the_sea_as_its_formula_does(solve, tmp_path):
    x, y = np.meshgrid(np.linspace(-10, 10, 161), np.linspace(10, -10, 161))
    header = "ncols 161\nnrows 161\nxllcenter -185\nyllcenter 35\ncellsize 0.125"
    np.savetxt(tmp_path / "uplift.asc", 3 * np.exp(-(x**2) / 4 - (y - 1) ** 2 / 2), header=header, comments="")
    wanted, found = (
        solve(OCEAN, initial__bed="-3000 + 1000 * sin(x) * cos(y)", equations__uplift=uplift, time__end=1500)
        for uplift in ("3 * exp(-(x - 185)^2 / 4 - (y - 46)^2 / 2)", {"file": str(tmp_path / "uplift.asc")})
    )
    assert found[0].uniform("surface", 2).max() == pytest.approx(3, rel=0.03)
    for field in ("bed", "surface"):
        for state, expected in zip(found, wanted, strict=True):
            assert state.uniform(field, 0) == pytest.approx(expected.uniform(field, 0), abs=0.01)


def test_a_depth_in_layers_floods_dry_land_as_its_formula_does(solve):
    lake = {"polygons": [[-177, 42], [-172, 42], [-172, 47], [-177, 47]], "value": 100}
    wanted, found = (
        solve(OCEAN, initial={"bed": "x - 150", "depth": depth})[1]
        for depth in ("where(183 < x < 188 and 42 < y < 47, 100, 0)", [0, lake])
    )
    volume = 100 * RADIUS**2 * np.radians(5) * np.diff(np.sin(np.radians([42, 47])))[0]
    assert found.integral("depth") == pytest.approx(volume, rel=0.01)
    assert (found.uniform("depth") == wanted.uniform("depth")).all()


def test_an_earthquake_under_a_flat_bed_is_refined_though_no_depth_shows_it(make_case):
    flat = {"initial__bed": -4000, "equations__faults": [FAULT]}
    adapted, finest = (
        amr.Simulation(make_case(OCEAN, refine__regions=[{"where": where, "min_level": 2}], **flat)).snapshot()
        for where in ("false", "true")
    )
    assert adapted.range("surface") == pytest.approx(finest.range("surface"), rel=1e-9)
    assert adapted.range("level")[0] == 0


CHILE = """
[equations]
kind = "shallow_water"
manning = 0.025

[[equations.faults]]
x = -72.668
y = -35.826
depth = 35e3
length = 450e3
width = 100e3
strike = 16
dip = 14
rake = 104
slip = 15

[mesh]
coordinates = "geographic"
radius = 6367.5e3
lower = [-120, -60]
upper = [-60, 0]
cells = [96, 96]
max_level = 4

[initial]
bed = {{ file = "{folder}/etopo10min120W60W60S0S.asc.gz" }}
surface = 0

[time]
end = 12600

[output]
gauges = {{ dart = [-86.392, -17.975] }}
gauge_every = 10
"""


@pytest.mark.long
def test_the_chile_tsunami_reaches_its_buoy_as_in_geoclaw(make_case, reference_data, tmp_path):
    result = amr.run(make_case(CHILE.format(folder=(reference_data / "chile2010").as_posix())), tmp_path)
    buoy, last = table(tmp_path / "gauges.csv"), amr.open(tmp_path)
    theirs = np.loadtxt(reference_data / "chile2010" / "geoclaw_full_gauge32412.txt")
    crest, time = buoy["dart.surface"].max(), buoy["time"][buoy["dart.surface"].argmax()]
    print(f"\n{result.summary['loop_seconds']:.1f} s: a crest of {crest:.4f} m at {time:.0f} s")
    assert crest == pytest.approx(theirs[:, -1].max(), rel=0.1)
    assert time == pytest.approx(theirs[theirs[:, -1].argmax(), 1], abs=150)
    assert abs(buoy["dart.surface"][buoy["time"] < 9000]).max() < 0.002
    cells = last.leaf_cells("depth", "max_depth", "max_surface", "bed", "level")
    unreached = arc(cells["x"], cells["y"], -72.668, -35.826) * 6367.5e3 > 250 * last.time + 4e5
    assert abs(cells["max_surface"][unreached & (cells["depth"] > 0)]).max() < 0.002
    near = arc(cells["x"], cells["y"], -72.668, -35.826) < 0.03
    assert (cells["level"][near & (cells["depth"] > 0) & (cells["depth"] < 100)] == 4).all()
    assert result.summary["warnings"] == []
