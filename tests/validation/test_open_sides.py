"""Sides that let water through must neither feed nor dam it."""

import numpy as np
import pytest
from flows import case_text, water

import amr

pytestmark = pytest.mark.long

G = 9.81


def valley(bed, end, half_width, length, boundary, **tables):
    box = {"lower": [0, -half_width], "upper": [length, half_width], "block": 8}
    tables = {"boundary": {"y": "wall"} | boundary, "equations": {"manning": 0.03}} | box | tables
    return water([64, 16], tables.pop("initial", {"depth": 0}) | {"bed": bed}, end, **tables)


@pytest.mark.parametrize("rest", ["outflow", "outlet"])
def test_the_open_side_beside_an_inlet_adds_nothing_to_it(run, rest):
    inlet = {"x_lower": [{"where": "-5 < y < 5", "discharge": 2}, rest]}
    outcome = run(valley("-0.005 * x + (y / 40)^2", 300, 40, 320, inlet))
    outcome.assert_sound()
    assert outcome.history["inflow_depth"][-1] == pytest.approx(600, rel=1e-12)
    assert 550 < outcome.last.integral("depth") <= 600


def test_a_discharge_over_a_whole_side_enters_where_the_section_carries_it(run):
    outcome = run(valley("-0.002 * x + where(abs(y) < 20, 0, 4)", 3000, 80, 640, {"x_lower": {"discharge": 100}}))
    outcome.assert_sound()
    assert outcome.last.uniform("max_depth")[:, np.r_[:6, 10:16]].max() == 0
    normal_depth = (100 / 40 * 0.03 / np.sqrt(0.002)) ** 0.6
    np.testing.assert_allclose(outcome.last.uniform("depth")[:, 6:10], normal_depth, rtol=0.01)


def test_a_discharge_over_a_flat_bed_is_spread_evenly(solve):
    depth = solve(valley("-0.002 * x", 60, 80, 640, {"x_lower": {"discharge": 100}}))[1].uniform("depth")
    assert depth[0, 0] > 0.3
    assert np.ptp(depth, axis=1).max() < 1e-12


@pytest.mark.parametrize("levels", [0, 2])
def test_an_inlet_between_the_centres_of_two_root_cells_gives_its_discharge(solve, levels):
    inlet = {"x_lower": [{"where": "1 < y < 3", "discharge": 0.5}, "wall"]}
    last = solve(valley("-0.002 * x", 40, 80, 640, inlet, levels=levels))[1]
    assert last.integral("depth") == pytest.approx(20, rel=1e-12)


def test_a_river_that_starts_at_normal_depth_between_open_sides_stays_so(solve):
    speed = 1.5 ** (2 / 3) * np.sqrt(0.002) / 0.03
    last = solve(valley("-0.002 * x", 2000, 80, 640, {}, initial={"depth": 1.5, "velocity_x": speed}))[1]
    np.testing.assert_allclose(last.range("depth"), 1.5, rtol=1e-3)
    np.testing.assert_allclose(last.range("velocity_x"), speed, rtol=1e-3)


@pytest.mark.parametrize("side", ["outflow", "outlet"])
def test_rain_leaves_a_slope_as_the_kinematic_wave_does(run, side):
    """The depth rises with the rain until it carries all that falls upstream (Woolhiser and Liggett 1967)."""
    rain, conveyance = 3e-6, np.sqrt(0.05) / 0.015
    tables = {"equations": {"manning": 0.015, "rain": rain}, "boundary": {"x_lower": "wall", "x_upper": side}}
    outcome = run(water([16], {"bed": "0.05 * (800 - x)", "depth": 0}, 5400, upper=800, **tables))
    outcome.assert_sound()
    assert outcome.last.uniform("depth")[-1] == pytest.approx((rain * 800 / conveyance) ** 0.6, rel=0.1)
    times, left = outcome.history["time"], outcome.history["outflow_depth"]
    exact = np.minimum(conveyance * (rain * (times[1:] + times[:-1]) / 2) ** (5 / 3), rain * 800)
    assert abs(np.diff(left) / np.diff(times) - exact).max() < 0.15 * rain * 800
    assert left[-1] == pytest.approx(exact @ np.diff(times), rel=0.03)


def sea(surface, end, bed="-100 + 40 * sin(x / 2300 + 1) * cos(y / 1700)", velocity=0, **tables):
    initial = {"bed": bed, "surface": surface, "velocity_x": velocity}
    return water([32, 32], initial, end, lower=-16000, upper=16000, block=8, **tables)


@pytest.mark.parametrize(("levels", "end"), [(0, 64800), (1, 8000)])
def test_a_hump_leaves_an_uneven_sea_at_its_level(run, levels, end):
    outcome = run(sea("0.5 * exp(-(x^2 + y^2) / 3000^2)", end, levels=levels))
    outcome.assert_sound()
    assert abs(np.array(outcome.last.range("surface"))).max() < 1e-3


def test_a_plane_wave_runs_along_an_open_side_unchanged(solve):
    hump = "0.5 * exp(-((x + 8000) / 3000)^2)"
    open_, walled = (
        solve(sea(hump, 500, -100, f"{hump} * sqrt({G} / 100)", boundary={"y": side}))[1].uniform("surface")
        for side in ("outflow", "wall")
    )
    assert walled.max() > 0.4
    np.testing.assert_allclose(open_, walled, rtol=0, atol=1e-10)


def channel(surface, end, **boundary):
    return water([256], {"bed": -1, "surface": surface}, end, upper=30, boundary={"default": "wall"} | boundary)


def test_an_open_side_follows_a_slow_tide(solve):
    last = solve(channel(0, 1000, x_lower={"kind": "open", "surface": "0.1 * min(1, t / 700)"}))[1]
    np.testing.assert_allclose(last.range("surface"), 0.1, rtol=1e-3)


def test_an_open_side_lets_out_the_wave_that_a_set_surface_reflects(solve):
    hump = "0.01 * exp(-(x - 15)^2)"
    left = [
        abs(solve(channel(hump, 22, x_lower=side))[1].uniform("surface")).max()
        for side in ({"kind": "open", "surface": 0}, {"surface": 0})
    ]
    assert left[0] < 1e-5 < 3e-3 < left[1]


def test_an_open_side_lets_sound_out_of_a_gas(solve):
    pulse = "1 + 1e-3 * exp(-((x - 0.5) / 0.05)^2)"
    far = {"kind": "open", "density": 1, "velocity_x": 0, "pressure": 1}
    initial = {"density": f"({pulse})^(1 / 1.4)", "pressure": pulse}
    last = solve(case_text([128], initial, 0.8, boundary={"x": far}))[1]
    np.testing.assert_allclose(last.range("pressure"), 1, rtol=0, atol=2e-6)


def test_nothing_follows_a_gas_that_draws_away_from_an_outlet(run):
    initial = {"density": 1, "velocity_x": 0.5, "pressure": 1}
    outlet, wall = (run(case_text([64], initial, 0.3, boundary={"x_lower": side})) for side in ("outlet", "wall"))
    assert outlet.history["inflow_density"][-1] == 0
    np.testing.assert_allclose(outlet.last.uniform("density"), wall.last.uniform("density"), rtol=0.02)


def test_an_outlet_is_refused_for_equations_that_cannot_close_it(make_case, tmp_path):
    (tmp_path / "mine.py").write_text(
        "import taichi as ti\nfrom solvers import Equations\n"
        "class Pair(Equations):\n    fields = ('a', 'b')\n"
        "    @ti.func\n    def flux(self, w, axis: ti.template()):\n        return w\n"
        "    @ti.func\n    def wave_speeds(self, w, axis: ti.template()):\n        return 1.0, 1.0\n"
    )
    with pytest.raises(amr.InputError, match="outlet"):
        make_case(case_text([16], {"a": 1, "b": 1}, 1, kind=f"{tmp_path / 'mine.py'}:Pair", boundary="outlet"))


@pytest.mark.parametrize("given", [{"discharge": 0.01}, {"surface": "0.05 + 0.05 * x"}])
def test_nothing_leaks_where_a_fed_side_meets_a_periodic_one(run, given):
    """What the side gives differs between its two ends, which are neighbours."""
    boundary = {"x": "periodic", "y_lower": "wall", "y_upper": given}
    initial = {"bed": "0.18 * (x - y) + 0.0118 * sin(4.3 * x + 5.37) * sin(5.4 * y)", "surface": 0}
    outcome = run(water([32, 24], initial, 1, block=4, boundary=boundary))
    assert outcome.history["inflow_depth"][-1] > 0
    assert outcome.summary["balance"]["depth"] < 1e-13
