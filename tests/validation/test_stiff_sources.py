"""Rates, cooling tables and `stiff_source`."""

import numpy as np
import pytest
from exact_gas import Detonation, runge_kutta
from flows import assert_identical, case_text, fixed, own, water

import amr
from amr.errors import RunError

long = pytest.mark.long
PROTON, BOLTZMANN = 1.67262192e-24, 1.380649e-16

ROBERTSON = {
    "a": "density * (-0.04 * a + 1e4 * b * c)",
    "b": "density * (0.04 * a - 1e4 * b * c - 3e7 * b^2)",
    "c": "density * 3e7 * b^2",
}
AT_40 = {"a": 0.7158270687, "b": 9.185534764e-6, "c": 0.2841637457}  # Hairer and Wanner (1996)


def box(initial, end, size=1e3, **equations):
    """Of gas at rest, so wide that a step or two would do."""
    return case_text([16], initial, end, upper=size, boundary="periodic", equations=equations)


def assert_kinetics(state, tolerance):
    for name, value in AT_40.items():
        np.testing.assert_allclose(state.range(name), value, rtol=tolerance)


@pytest.mark.parametrize("precision", ["float64", pytest.param("float32", marks=long)])
def test_robertsons_kinetics(run, precision):
    text = box({"density": 2, "pressure": 1, "a": 1}, 40, tracers=list(ROBERTSON), rates=ROBERTSON)
    outcome = run(text, compute__precision=precision)
    assert_kinetics(outcome.last, 1e-3 if precision == "float32" else 1e-4)
    assert outcome.last.step == 1
    assert 20 < outcome.last.range("substeps")[0] < 1000
    assert outcome.history["source_c"][-1] == pytest.approx(2e3 * AT_40["c"], rel=1e-3)
    assert outcome.summary["warnings"] == []


KINETICS = """
import taichi as ti
from solvers import Equations

class Kinetics(Equations):
    fields = ("a", "b", "c")
    resting_fields = ("b", "c")

    @ti.func
    def flux(self, w, axis: ti.template()):
        return w

    @ti.func
    def wave_speeds(self, w, axis: ti.template()):
        return 1.0, 1.0

    @ti.func
    def stiff_source(self, w):
        first, second, third = 0.04 * w[0], 1e4 * w[1] * w[2], 3e7 * w[1] * w[1]
        return ti.Vector([second - first, first - second - third, third])
"""


@long
def test_a_class_gives_its_rates_by_a_method(solve, tmp_path):
    assert_kinetics(solve(own(tmp_path, KINETICS, "Kinetics", [16], {"a": 1}, 40, upper=100))[1], 1e-4)


def power_law(exponent, cooled):
    """T' = -T^exponent from 1, by the time that has passed."""
    return np.maximum(1 - (1 - exponent) * cooled, 0) ** (1 / (1 - exponent))


@pytest.mark.parametrize("by", ["rates", "table"])
@pytest.mark.parametrize(("exponent", "times"), [(0.5, 1.5), (-0.7, 0.5), (2.1, 1e3), (2.1, 1e6), (0.51, 1e6)])
def test_power_law_cooling(solve, tmp_path, by, exponent, times):
    """One step lasts so many cooling times. Where the gas would reach 0, it ends on a floor."""
    floor, exponent = 1e-8, exponent + 1e-3
    rows = np.logspace(-8, 1, 10)
    np.savetxt(tmp_path / "law.txt", np.column_stack([rows, rows**exponent]))
    term = {"cooling": {"file": str(tmp_path / "law.txt"), "scale": times / 0.8}}
    if by == "rates":
        term = {"rates": {"energy": f"-{times / 0.8} * density^2 * temperature^{exponent} * (temperature > {floor})"}}
    _, last = solve(box({"density": 2, "pressure": 2}, 1, **term))
    assert last.step == 1
    np.testing.assert_allclose(last.range("temperature"), max(power_law(exponent, times), floor), rtol=1e-3)


@long
@pytest.mark.parametrize("precision", ["float64", "float32"])
@pytest.mark.parametrize("share", [0.3, 0.99, 1e4])
def test_schures_table_in_cgs(run, reference_data, precision, share):
    """For that share of the time in which the gas cools from 3e6 K to the floor, which is a quadrature."""
    file, number, mu = reference_data / "cooling" / "schure2009_table2.txt", 0.1, 0.62
    rows, density = np.loadtxt(file, encoding="utf-8"), 1.4 * PROTON * number
    constant, logs = BOLTZMANN / (mu * PROTON), np.linspace(np.log10(3e6), 4, 400_001)
    per_decade = 1.5 * density * constant * 10**logs * np.log(10) / number**2 / 10 ** np.interp(logs, *rows.T[::2])
    times = np.append(0, np.cumsum(-np.diff(logs) * (per_decade[1:] + per_decade[:-1]) / 2))
    cooling = {"file": str(file), "column": 3, "log": True, "scale": (1.4 * PROTON) ** -2, "floor": 1e4}
    initial = {"density": density, "pressure": density * constant * 3e6}
    text = box(initial, share * times[-1], 3e25, gamma="5/3", gas_constant=constant, cooling=cooling)
    outcome = run(text, compute__precision=precision)
    expected = 10 ** np.interp(share * times[-1], times, logs)
    np.testing.assert_allclose(outcome.last.range("temperature"), expected, 1e-7 if precision == "float64" else 1e-3)
    assert outcome.summary["warnings"] == []


def detonation(cells, levels, end, **tables):
    wave, burning = Detonation(), f"{Detonation.k} * density * fuel * exp(-{Detonation.activation} / temperature)"
    equations = {"gamma": 1.2, "tracers": ["fuel"], "rates": {"fuel": f"-{burning}", "energy": f"50 * {burning}"}}
    initial = {"density": 1, "pressure": 1}
    text = case_text([cells], initial, end, upper=128, levels=levels, equations=equations, **tables)
    return text, wave.initial(32)


@long
def test_a_znd_detonation_keeps_its_speed_and_its_peak_tends_to_the_shocks(make_case):
    peaks = []
    for levels in (3, 5):
        text, profile = detonation(256, levels, 12)
        simulation = amr.Simulation(make_case(text, **profile))
        simulation.advance()
        cells, books = simulation.snapshot().leaf_cells("pressure", "fuel"), simulation._stepper.books
        assert (cells["x"][cells["pressure"] > 20].max() - 32) / 12 == pytest.approx(6.80947, rel=1e-3)
        assert 0 <= cells["fuel"].min() <= cells["fuel"].max() <= 1 + 1e-12
        assert books.now["source_energy"] == pytest.approx(-50 * books.now["source_fuel"], rel=1e-9)
        assert max(books.balance().values()) < 1e-11
        peaks.append(cells["pressure"].max())
    assert abs(peaks[1] - 42.06) < min(0.4, abs(peaks[0] - 42.06) / 2)


@long
def test_the_queue_and_fixed_shares_give_the_same_bits(make_case):
    text, profile = detonation(64, 2, 1)
    simulations = [amr.Simulation(make_case(text, compute__workers=count, **profile)) for count in (1, 3)]
    simulations[1]._stepper.engine.fix_shares()
    for simulation in simulations:
        simulation.advance()
    assert simulations[0].snapshot().range("substeps")[1] > 4
    assert_identical(*(simulation.snapshot() for simulation in simulations))


@long
@pytest.mark.parametrize("levels", [0, 1])
def test_splitting_is_second_order(solve, levels):
    """A value that is carried along grows at a rate that depends on the place, the time and itself."""
    equations = {"velocity": [1], "rates": {"value": "4 * value * (1 - value) * (sin(2 * pi * x) + t)"}}

    def exact(x):
        start = 0.5 + 0.2 * np.sin(2 * np.pi * (x - 0.7))
        growth = 2 / np.pi * (np.cos(2 * np.pi * (x - 0.7)) - np.cos(2 * np.pi * x)) + 2 * 0.7**2
        return 1 / (1 + (1 / start - 1) * np.exp(-growth))

    errors = []
    for count in (128, 512):
        tables = {"boundary": "periodic", "equations": equations, "levels": levels, "refine": fixed("0.26 < x < 0.49")}
        _, last = solve(case_text([count], {"value": "0.5 + 0.2 * sin(2 * pi * x)"}, 0.7, kind="advection", **tables))
        cells = last.leaf_cells("value")
        errors.append(abs(cells["value"] - exact(cells["x"])) @ cells["volume"])
    assert errors[1] < errors[0] / 3.5**2 < 1e-5


@long
def test_water_soaks_away_and_no_further(run):
    rates = {"depth": "-1e3 * sqrt(depth) * (x > 5)", "momentum_x": "-1e3 * sqrt(depth) * velocity_x * (x > 5)"}
    tables = {"upper": 10, "levels": 2, "boundary": "wall", "equations": {"rates": rates}}
    outcome = run(water([32], {"depth": "where(x < 2.5, 1, 0)"}, 3, **tables))
    outcome.assert_sound()
    cells = outcome.last.leaf_cells("depth")
    assert cells["depth"].min() == cells["depth"][cells["x"] > 5.5].max() == 0
    assert outcome.history["source_depth"][-1] < -1
    assert outcome.last.step < 300


@long
def test_a_rate_may_be_switched_on_within_a_step(solve):
    text = box({"density": 1, "pressure": 1}, 1, 1, tracers=["ash"], rates={"ash": "500 * (0 < t - 0.5 * x < 0.01)"})
    np.testing.assert_allclose(solve(text)[1].range("ash"), 5, rtol=1e-3)


@long
def test_heating_and_a_table_meet_where_they_balance(solve, tmp_path):
    (tmp_path / "law.txt").write_text("0.01 1e-4\n100 1e4\n")
    terms = {"cooling": {"file": str(tmp_path / "law.txt"), "scale": 1e6}, "rates": {"energy": "5e5 * density"}}
    _, last = solve(box({"density": 2, "pressure": 50}, 1, **terms))
    np.testing.assert_allclose(last.range("temperature"), 0.5, rtol=1e-6)
    _, last = solve(box({"density": 2, "pressure": 50}, 1e-6, **terms))
    expected = runge_kutta(lambda heat: 0.4e6 * (0.5 - 2 * heat**2), 25, np.linspace(0, 1e-6, 2001))[-1]
    np.testing.assert_allclose(last.range("temperature"), expected, rtol=1e-4)


@long
def test_a_cell_that_cannot_be_integrated_stops_the_run_with_its_place_and_state(solve):
    """It has no floor, so the gas reaches a temperature of 0."""
    rates = {"energy": "-12.5 * density^2 * temperature^-0.7 * (temperature > 0)"}
    with pytest.raises(RunError, match=r"integrated at t = 0, near \(31.25\) on level 0, from density = 2, .*= 2\."):
        solve(box({"density": "where(x < 62.5, 2, 1e-3)", "pressure": "where(x < 62.5, 2, 1)"}, 1, rates=rates))
