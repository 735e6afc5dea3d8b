"""The bundled cases that no other test runs, on reduced meshes, against what theory says of them."""

import numpy as np
import pytest
from running import no_picture  # noqa: F401

import amr


def crossing(snapshot, field, value, *across):
    """The last x at which a field passes a value, along the line with those other coordinates."""
    x = snapshot.centres()["x"]
    above = snapshot.sample(field, np.stack(np.broadcast_arrays(x, *across), axis=1)) > value
    last = np.flatnonzero(above[:-1] != above[1:])[-1]
    return (x[last] + x[last + 1]) / 2


def test_double_mach_keeps_its_incident_shock_in_place(solve):
    _, last = solve("double_mach", mesh__max_level=1, time__end=0.1)
    for y in (0.5, 0.7, 0.99):
        exact = 1 / 6 + (y + 20 * last.time) / np.sqrt(3)
        assert crossing(last, "density", (8 + 1.4) / 2, y) == pytest.approx(exact, abs=1.5 / 128)
    assert last.sample("pressure", [[0.5, 0.8], [2.5, 0.5]]) == pytest.approx([116.5, 1], rel=0.01)


def linear_shear_mode(time, points=128, k=4 * np.pi, gamma=5 / 3, pressure=2.5):
    """The amplitude of velocity_y in the Euler equations linearised about the layers, solved spectrally in y."""
    y = (np.arange(points) + 0.5) / points
    inside = 0.25 - abs(y - 0.5)
    step = np.sign(inside) * (1 - np.exp(-abs(inside) / 0.025))
    rho, u, du = 1.5 + step / 2, -step / 2, np.sign(y - 0.5) * np.exp(-abs(inside) / 0.025) / 0.05
    one = np.eye(points)
    d = np.fft.ifft(2j * np.pi * np.fft.fftfreq(points, 1 / points)[:, None] * np.fft.fft(one, axis=0), axis=0).real
    carried = -1j * k * np.diag(u)
    rates = np.block(  # of velocity_x, velocity_y and pressure
        [
            [carried, -np.diag(du), -1j * k * np.diag(1 / rho)],
            [0 * one, carried, -d / rho[:, None]],
            [-1j * k * gamma * pressure * one, -gamma * pressure * d, carried],
        ]
    )
    growth, modes = np.linalg.eig(rates)
    state = modes @ (np.exp(growth * time) * np.linalg.solve(modes, np.repeat([0, 0.01, 0], points)))
    return abs(state[points : 2 * points])


@pytest.mark.long
def test_kelvin_helmholtz_grows_as_linear_theory_says(solve):
    _, last = solve("kelvin_helmholtz", mesh__max_level=1, time__end=0.8)
    measured = 2 * abs(np.fft.rfft(last.uniform("velocity_y", 1), axis=0)[2]) / 128
    expected = linear_shear_mode(last.time)
    assert expected.max() > 0.03  # from 0.01
    assert abs(measured - expected).max() < 0.05 * expected.max()


@pytest.mark.long
def test_rayleigh_taylor_grows_at_the_classical_rate(make_case):
    simulation, heights = amr.Simulation(make_case("rayleigh_taylor", mesh__max_level=1)), []
    for time in (1.5, 3):
        simulation.advance(until=time)
        heights.append(abs(np.fft.rfft(simulation.snapshot().uniform("density", 1).sum(axis=1))[1]))
    # A flat interface that is set moving rises as sinh(rate t).
    rate = np.arccosh(heights[1] / heights[0] / 2) / 1.5
    atwood, gravity, k = 1 / 3, 0.1, 4 * np.pi
    assert rate == pytest.approx(np.sqrt(atwood * gravity * k), rel=0.1)


@pytest.mark.long
def test_shock_bubble_keeps_its_light_gas_while_the_shock_passes_at_mach_3(solve):
    _, last = solve("shock_bubble", mesh__max_level=1, time__end=0.1)
    assert crossing(last, "density", 2.4, 0.49) == pytest.approx(0.2 + 3 * np.sqrt(1.4) * last.time, abs=1.5 / 128)
    assert last.integral("bubble_per_volume") == pytest.approx(0.1 * np.pi * 0.2**2, rel=0.002)
    assert last.range("bubble") == pytest.approx((0, 1), abs=0.01)


def test_quadrants_stay_symmetric_and_their_shocks_obey_the_jump_condition(solve):
    _, last = solve("quadrants", mesh__max_level=1, time__end=0.4)
    np.testing.assert_allclose(last.uniform("density"), last.uniform("density").T, atol=1e-9)
    np.testing.assert_allclose(last.uniform("velocity_x"), last.uniform("velocity_y").T, atol=1e-9)
    for y, behind, ahead in [(0.99, 1.5, 0.5323), (0.01, 0.5323, 0.138)]:
        speed = -ahead * 1.206 / (behind - ahead)
        assert crossing(last, "density", (behind + ahead) / 2, y) == pytest.approx(0.8 + speed * 0.4, abs=1.5 / 128)


def test_shu_osher_gains_what_flows_in_and_its_shock_keeps_mach_3(solve):
    first, last = solve("shu_osher")
    assert last.integral("density") - first.integral("density") == pytest.approx(3.857143 * 2.629369 * 1.8, rel=1e-6)
    assert crossing(last, "pressure", 5) == pytest.approx(-4 + 3 * np.sqrt(1.4) * 1.8, abs=0.03)
    x = np.linspace(2.6, 4.9, 50)
    np.testing.assert_allclose(last.sample("density", x), 1 + 0.2 * np.sin(5 * x), atol=0.02)


@pytest.mark.usefixtures("no_picture")
def test_river_flood_stores_all_that_flows_in(make_case, tmp_path):
    result = amr.run(make_case("river_flood", mesh__max_level=1, time__end=180), tmp_path)
    last = amr.open(tmp_path)
    assert last.integral("depth") == pytest.approx(150 * (120 / 2 + 60), rel=1e-9)
    assert result.summary["regrid_volume"] == pytest.approx(0, abs=1e-6)
    assert last.range("depth")[0] == 0


def test_island_tsunami_crosses_the_sea_as_a_simple_wave_and_spares_the_lee(solve):
    _, last = solve("island_tsunami", mesh__max_level=2, time__end=150)
    x = last.centres()["x"]
    surface = last.sample("surface", np.stack(np.broadcast_arrays(x, 2800), axis=1))
    crest_speed = 3 * np.sqrt(9.81 * 42) - 2 * np.sqrt(9.81 * 40)
    assert x[surface.argmax()] == pytest.approx(-4000 + crest_speed * (150 - 50), abs=100)
    assert surface.max() == pytest.approx(2, rel=0.03)
    assert abs(last.sample("surface", [[800, 0], [3000, 1000]])).max() < 1e-12


@pytest.mark.long
def test_the_viscous_rolls_converge_on_each_other(solve):
    """Their viscosity is raised, so that coarse meshes resolve them."""
    changes = {"parameters__reynolds": 1e3, "time__end": 1.5, "mesh__max_level": 0}
    dyes = [solve("viscous_kh", mesh__cells=[n, 2 * n], **changes)[1].uniform("dye") for n in (32, 64, 128)]
    dyes = [dye.reshape(32, len(dye) // 32, 64, -1).mean(axis=(1, 3)) for dye in dyes]
    assert abs(dyes[2] - dyes[1]).mean() < abs(dyes[1] - dyes[0]).mean() / 3 < 3e-3
    np.testing.assert_allclose(dyes[2], np.roll(dyes[2][:, ::-1], 16, axis=0), atol=1e-9)


@pytest.mark.long
def test_the_detonation_grows_cells_and_stands_still(solve):
    _, last = solve("detonation", mesh__max_level=1, mesh__cells=[128, 32], mesh__upper=[16, 16], time__end=20)
    fronts = [crossing(last, "pressure", 5, y) for y in np.arange(16)]
    assert abs(np.mean(fronts)) < 0.02 * 6.80947 * last.time
    assert last.range("velocity_y")[1] > 0.5


@pytest.mark.long
def test_the_cloud_and_its_wind_start_in_thermal_balance(solve):
    first, last = solve("cooling_cloud", parameters__wind=0, mesh__max_level=0, time__end=1)
    for state in (first, last):
        assert state.sample("temperature", [[0, 0], [10, 0]]) == pytest.approx([52.3, 6354], rel=0.02)


@pytest.mark.long
@pytest.mark.parametrize(
    ("name", "end", "account", "volume"),
    [
        ("town_flood", 200, "inlet", 12 * 170),
        ("catchment", 1800, "infiltrated", None),
        ("ocean_tsunami", 1800, "source", 0),
        ("storm_surge", 7200, "source", 0),
    ],
)
def test_the_floods_run_soundly(run, name, end, account, volume):
    outcome = run(name, mesh__max_level=1, time__end=end)
    outcome.assert_sound()
    books = outcome.summary["volume"]
    if volume is None:
        volume = 60e-3 / 3600 * 900 * 1200 * 800 - books["source"]
    assert books[account] == pytest.approx(volume, rel=1e-4)
    assert outcome.summary["top_speed"] > 0.1
