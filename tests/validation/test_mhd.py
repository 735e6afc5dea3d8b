"""Magnetohydrodynamics against exact solutions and other codes' figures.

Nearly all cases have blocks of 8 and a region, so that those of one dimension share a kernel.
"""

import numpy as np
import pytest
from flows import AXES, assert_conserved, assert_solenoidal, case_text, fixed, l1_error, sod_density, tube

import amr
from amr.errors import InputError

pytestmark = pytest.mark.long

GAMMA, ROOT_2, ROOT_5 = 5 / 3, np.sqrt(2), np.sqrt(5)
CONSERVED = ["density", *(f"momentum_{axis}" for axis in AXES), "energy"]
FIELD = [f"magnetic_{axis}" for axis in AXES]
IDLE = {"regions": [{"where": "x > 1e9", "min_level": 0}]}
SHARED = {"mesh__block": 8, "refine__regions": IDLE["regions"]}


def mhd(cells, initial, end, *, equations=None, refine=None, **tables):
    equations = ({} if "sound_speed" in (equations or {}) else {"gamma": GAMMA}) | (equations or {})
    return case_text(cells, initial, end, kind="mhd", block=8, equations=equations, refine=refine or IDLE, **tables)


def norm(differences, volume=None):
    """Athena++'s: the root of the sum of each conserved field's squared mean absolute error."""
    return np.linalg.norm([np.average(abs(one), weights=volume) for one in differences])


# Each wave's period, and its right eigenvector in the conserved fields (Stone et al. 2008, section 8.2).
WAVES = {
    "fast": (0.5, np.array([6, -12, 4 * ROOT_2, 2, 27, 0, 8 * ROOT_2, 4]) / (6 * ROOT_5)),
    "alfven": (1, np.array([0, 0, -1, 2 * ROOT_2, 0, 0, -1, 2 * ROOT_2]) / 3),
    "slow": (2, np.array([12, -6, -8 * ROOT_2, -4, 9, 0, -4 * ROOT_2, -2]) / (6 * ROOT_5)),
}
# By dimensions: the box, and the wave's own axes as rows.
BOXES = {1: [1.0], 2: [ROOT_5, ROOT_5 / 2], 3: [3.0, 1.5, 1.5]}
FRAMES = {
    1: np.eye(3),
    2: np.array([[1, 2, 0], [-2, 1, 0], [0, 0, ROOT_5]]) / ROOT_5,
    3: np.array([[ROOT_5, 2 * ROOT_5, 2 * ROOT_5], [-6, 3, 0], [-2, -4, 5]]) / (3 * ROOT_5),
}


def linear_wave_error(solve, wave, cells, **tables):
    (period, vector), frame, field = WAVES[wave], FRAMES[len(cells)], np.array([1, ROOT_2, 0.5])
    vector = 1e-6 * vector
    phase = " + ".join(f"{2 * np.pi * frame[0, n]} * {axis}" for n, axis in enumerate(AXES[: len(cells)]))
    heat = (GAMMA - 1) * (vector[4] - field @ vector[5:])
    potential = (vector[6] * frame[2] - vector[7] * frame[1]) / (2 * np.pi)
    initial = {"density": f"1 + {vector[0]} * sin({phase})", "pressure": f"0.6 + {heat} * sin({phase})"}
    for n, axis in enumerate(AXES):
        initial[f"velocity_{axis}"] = f"{(vector[1:4] @ frame)[n]} * sin({phase})"
        initial[f"magnetic_{axis}"] = float((field @ frame)[n])
        initial[f"vector_potential_{axis}"] = f"{potential[n]} * cos({phase})"
    first, last = solve(mhd(cells, initial, period, upper=BOXES[len(cells)], boundary="periodic", **tables))
    assert_solenoidal(last)
    before, after = (state.leaf_cells(*CONSERVED, *FIELD) for state in (first, last))
    error = norm([after[name] - before[name] for name in CONSERVED + FIELD], before["volume"])
    return error


@pytest.mark.parametrize(
    ("wave", "cells", "athena"),
    [
        *zip(WAVES, [[64]] * 3, (1.38e-8, 8.97e-9, 1.21e-8), strict=True),
        *zip(WAVES, [[64, 32]] * 3, (5.1e-8, 5.0e-8, 6.7e-8), strict=True),
    ],
)
def test_linear_waves_have_under_half_of_athenas_error(solve, wave, cells, athena):
    assert linear_wave_error(solve, wave, cells) < athena / 2


@pytest.mark.parametrize("wave", WAVES)
def test_linear_waves_cross_a_levels_edge_at_second_order(solve, wave):
    box = {"levels": 1, "refine": fixed(f"{ROOT_5 / 4} < x < {ROOT_5 / 2} and y < {ROOT_5 / 4}")}
    coarse, fine = (linear_wave_error(solve, wave, [2 * count, count], **box) for count in (16, 32))
    assert fine < coarse / 3.6


@pytest.mark.parametrize(("wave", "allowed"), list(zip(WAVES, (4.5e-8, 4.0e-8, 5.0e-8), strict=True)))
def test_linear_waves_cross_a_refined_box_in_3d_within_athenas_bounds(solve, wave, allowed):
    box = {"levels": 1, "refine": fixed("0.75 < x < 1.5 and y < 0.75 and z < 0.75")}
    coarse, fine = (linear_wave_error(solve, wave, [2 * count, count, count], **box) for count in (16, 32))
    assert fine < min(allowed, coarse / 3.6)


def test_ryu_and_joness_tube_matches_its_exact_solution(solve, reference_data):
    x, density, *velocity, bx, by, bz, pressure = np.loadtxt(reference_data / "mhd" / "rj2a_exact.txt").T
    columns = [density, *velocity, pressure, bx, by, bz]
    names = ["density", *(f"velocity_{axis}" for axis in AXES), "pressure", *FIELD]
    initial = {name: f"where(x < 0.5, {one[0]}, {one[-1]})" for name, one in zip(names, columns, strict=True)}
    cells = solve(mhd([256], initial, 0.2))[1].leaf_cells(*CONSERVED, *FIELD)
    energy = pressure / (GAMMA - 1) + (density * np.square(velocity).sum(0) + bx**2 + by**2 + bz**2) / 2
    exact = [np.interp(cells["x"], x, one) for one in (density, *(density * velocity), energy, bx, by, bz)]
    error = norm([cells[name] - one for name, one in zip(CONSERVED + FIELD, exact, strict=True)])
    assert error < 1.4e-2


def test_brio_and_wus_fast_rarefactions_run_at_their_speeds(solve):
    _, last = solve("brio_wu", **SHARED)
    cells = last.leaf_cells("magnetic_y")
    moved = cells["x"][abs(abs(cells["magnetic_y"]) - 1) > 3e-3]
    for edge, side, (density, pressure) in ((moved.min(), -1, (1, 1)), (moved.max(), 1, (0.125, 0.1))):
        total = 2 * pressure + 0.75**2 + 1
        fast = np.sqrt((total + np.sqrt(total**2 - 8 * pressure * 0.75**2)) / (2 * density))
        assert edge == pytest.approx(0.5 + side * fast * last.time, abs=0.01)


def test_without_a_field_it_is_the_gas(solve):
    initial = tube((1, 0, 1), (0.125, 0, 0.1))
    (_, ours), (_, gas) = (
        solve(mhd([128], initial, 0.2, equations={"gamma": 1.4})),
        solve(case_text([128], initial, 0.2)),
    )
    assert abs(ours.uniform("density") - gas.uniform("density")).mean() < 1e-3 * l1_error(gas, "density", sod_density)
    assert ours.range("magnetic_y") == (0, 0)


def test_a_wall_ties_the_field_lines_that_enter_it(solve):
    """A standing Alfven wave, whose velocity vanishes on the walls, reverses in half a period."""
    initial = {"density": 4, "pressure": 1, "magnetic_x": 2, "velocity_z": "1e-4 * sin(pi * x)"}
    first, last = solve(mhd([64], initial, 1, boundary="wall"))
    assert l1_error(last, "velocity_z", lambda x: -1e-4 * np.sin(np.pi * x)) < 2e-7
    assert_conserved(first, last, ["density", "energy"])


WIND = {"density": 1, "pressure": 0.6, "velocity_x": 4, "velocity_y": 0, "magnetic_x": 0.2, "magnetic_y": 0.5}


@pytest.mark.parametrize("kind", [{}, {"kind": "open"}], ids=["given", "open"])
@pytest.mark.parametrize("speed", [0.5, 4])
def test_a_wind_through_a_side_sweeps_noise_away(solve, kind, speed):
    wind = WIND | {"velocity_x": speed}
    sides = {"x_lower": wind | kind, "y": "periodic"}
    _, last = solve(mhd([32, 32], wind | {"density": "1 + 1e-6 * noise(1)"}, 3, boundary=sides))
    assert last.range("magnetic_x") == pytest.approx((0.2, 0.2), abs=1e-6)


def test_the_corner_of_an_inflow_and_an_outflow_makes_no_field(solve):
    _, last = solve(mhd([32, 32], WIND, 1, boundary={"x_lower": WIND | {"magnetic_y": "0.5 * cos(2 * t)"}}))
    assert last.range("magnetic_x") == pytest.approx((0.2, 0.2), abs=1e-13)


def test_a_jet_along_the_field_keeps_that_in_its_nozzle(solve):
    jet = WIND | {"magnetic_y": 0, "where": "abs(y - 0.5) < 0.1"}
    still = {"density": 1, "pressure": 0.6, "magnetic_x": 0.5}
    _, last = solve(mhd([64, 64], still, 1, boundary={"x_lower": [jet, {"kind": "wall"}]}))
    assert last.sample("magnetic_x", [[0.005, y] for y in np.linspace(0.43, 0.57, 9)]) == pytest.approx(0.5, abs=0.02)


def test_a_loop_comes_in_through_a_side(solve):
    loop = "1e-3 * exp(-((x + 0.5 - 2 * t)^2 + (y - 0.5 - t / 4)^2) / 0.02)"
    stream = {"density": 1, "pressure": 1, "velocity_x": 2, "velocity_y": 0.25}
    side = stream | {"magnetic_y": f"100 * (x + 0.5 - 2 * t) * {loop}"}

    def exact(x, y):
        return -0.1 * (y - 0.625) * np.exp(-((x - 0.5) ** 2 + (y - 0.625) ** 2) / 0.02)

    states = (solve(mhd([n, n], stream, 0.5, boundary={"x_lower": side}))[1] for n in (32, 64))
    coarse, fine = (l1_error(state, "magnetic_x", exact) for state in states)
    assert fine < min(coarse / 3.3, 2e-5)


def test_open_sides_keep_the_field_of_a_potential(solve):
    sheet = {"density": 1, "pressure": "1 - tanh(5 * y)^2 / 2", "vector_potential_z": "log(cosh(5 * y)) / 5"}
    _, last = solve(mhd([16, 64], sheet, 2, lower=[0, -1], boundary={"default": {"kind": "open"}}))
    assert l1_error(last, "magnetic_x", lambda x, y: np.tanh(5 * y)) < 3e-3


def test_an_atmosphere_that_the_field_holds_up_stays_under_an_open_top(solve):
    gas = {"density": "exp(-x / 2)", "pressure": "exp(-x / 2)", "magnetic_y": "sqrt(2) * exp(-x / 4)"}
    first, last = solve(mhd([64], gas, 40, upper=8, boundary={"x_lower": "wall"}, equations={"gravity": [-1]}))
    assert last.range("speed")[1] < 1e-3
    assert last.integral("magnetic_pressure") == pytest.approx(first.integral("magnetic_pressure"), rel=1e-3)


def test_orszag_and_tangs_vortex_has_athenas_energies(solve):
    _, last = solve("orszag_tang", mesh__cells=[256, 256], mesh__max_level=0, **SHARED)
    energies = [last.integral("density * speed^2 / 2"), last.integral("magnetic_pressure")]
    assert energies == pytest.approx([0.04549, 0.06152], rel=0.01)


@pytest.mark.parametrize(("cells", "levels"), [([128, 64], 0), pytest.param([64, 32], 2, marks=pytest.mark.exhaustive)])
def test_a_field_loop_keeps_its_energy_and_stays_in_its_plane(solve, cells, levels):
    first, last = solve("field_loop", mesh__cells=cells, mesh__max_level=levels, **SHARED)
    kept = last.integral("magnetic_pressure") / first.integral("magnetic_pressure")
    assert (0.84, 0.91)[levels > 0] < kept < 1
    assert max(map(abs, last.range("magnetic_z"))) < (1e-12, 1e-4)[levels > 0] * 1e-3
    assert_solenoidal(last)
    assert_conserved(first, last, CONSERVED)


@pytest.mark.parametrize("riemann", ["hlld", pytest.param("hll", marks=pytest.mark.exhaustive)])
def test_a_rotor_is_braked_and_keeps_its_totals_its_flux_and_its_symmetry(run, riemann):
    changes = {"mesh__cells": [32, 32], "mesh__max_level": 2, "boundary__default": "periodic"}
    outcome = run("rotor", scheme__riemann=riemann, **changes, **SHARED)
    outcome.assert_sound()
    history, last = outcome.history, outcome.last
    assert np.ptp(history["blocks_2"]) > 0
    for name, size in {"density": 1, "momentum_x": 1, "energy": 4, "magnetic_x": 1, "magnetic_y": 1}.items():
        assert np.ptp(history[f"total_{name}"]) < 1e-13 * size
    assert_solenoidal(last)
    density = last.uniform("density")
    assert abs(density - density[::-1, ::-1]).max() < 1e-6
    assert last.sample("vorticity", [[0.004, 0.004]])[0] < 0.75 * 40


BLASTS = {
    0.02: (100, 1, [50**0.5, 50**0.5], 0.02, 3e-4),
    2.5e-4: (1000, 0.1, [100 / (4 * np.pi) ** 0.5, 0], 0.01, 5e-3),
}


@pytest.mark.parametrize("beta", BLASTS)
@pytest.mark.parametrize("dimensions", [2, pytest.param(3, marks=pytest.mark.exhaustive)])
def test_a_blast_at_low_beta_survives_on_levels_and_its_floors_are_booked(run, beta, dimensions):
    inside, outside, field, end, most = BLASTS[beta]
    radius = f"hypot({', '.join(AXES[:dimensions])})"
    initial = {"density": 1, "pressure": f"where({radius} < 0.1, {inside}, {outside})"} | dict(
        zip(FIELD, field, strict=False)
    )
    box = {"lower": -0.5, "upper": 0.5, "boundary": "periodic", "levels": 4 - dimensions}
    last, summary, history = run(mhd([32] * dimensions, initial, end, equations={"gamma": 1.4}, **box))
    total, fix = history["total_energy"], history["fix_energy"]
    assert last.range("pressure")[0] > 1e-10
    assert 0 <= fix[-1] < most * total[0]
    assert abs(last.integral("energy") - total[0] - fix[-1]) < 1e-12 * total[0]
    assert any("fix_energy" in warning for warning in summary["warnings"]) == (fix[-1] > 0)
    assert max(summary["balance"].values()) < 1e-12
    assert summary["retries"] < 5
    assert_solenoidal(last)


def test_a_retry_leaves_no_divergence(make_case):
    """A jump in pressure at rest speeds up within the first root step, which is then undone."""
    initial = {"density": "where(hypot(x - 0.5, y - 0.5) < 0.1, 100, 1)", "magnetic_x": 0.5, "magnetic_y": 0.3}
    initial["pressure"] = "where(hypot(x - 0.5, y - 0.5) < 0.1, 1000, 0.1)"
    simulation = amr.Simulation(make_case(mhd([16, 16], initial, 0.03, levels=3, boundary="wall")))
    simulation.advance()
    assert simulation._stepper.counts["retries"] > 0
    assert_solenoidal(simulation.snapshot())


def test_the_default_refinement_follows_alfven_waves_that_the_gas_does_not_show(solve):
    turn = "pi / 2 * tanh((x - 0.7) / 0.01)"
    initial = {"density": 1, "pressure": 1, "magnetic_x": 1}
    for axis, part in (("y", "cos"), ("z", "sin")):
        initial |= dict.fromkeys((f"magnetic_{axis}", f"velocity_{axis}"), f"{part}({turn})")
    (_, last), (_, uniform) = solve(mhd([32], initial, 0.4, levels=4)), solve(mhd([512], initial, 0.4))
    assert last.sample("level", [[0.3], [0.9]]).tolist() == [4, 0]
    exact = lambda x: np.sin(np.pi / 2 * np.tanh((x - 0.3) / 0.01))  # noqa: E731
    assert l1_error(last, "magnetic_z", exact) < 1.2 * l1_error(uniform, "magnetic_z", exact)


def test_the_default_refinement_finds_a_force_free_current_sheet(solve):
    initial = {"density": 1, "pressure": 1, "magnetic_x": "tanh((y - 0.4) / 0.01)"}
    initial["magnetic_z"] = "sqrt(1 - tanh((y - 0.4) / 0.01)^2)"
    _, last = solve(mhd([16, 64], initial, 0.05, levels=2))
    assert last.sample("level", [[0.5, 0.4], [0.5, 0.95]]).tolist() == [2, 0]


@pytest.mark.exhaustive
def test_an_isothermal_fast_wave_has_its_speed(solve):
    wave = "1e-5 * sin(2 * pi * x)"
    initial = {"density": f"1 + {wave}", "velocity_x": f"5 * {wave}", "magnetic_z": f"4 * (1 + {wave})"}
    _, last = solve(mhd([64], initial, 0.13, boundary="periodic", equations={"sound_speed": 3}))
    assert l1_error(last, "density", lambda x: 1 + 1e-5 * np.sin(2 * np.pi * (x - 5 * 0.13))) < 2e-8


def decay_error(make_case, cells, resistivity):
    """Of a force-free field, which keeps its shape. Its heat stays uniform to second order in the field."""
    dimensions, size = len(cells), 1e-3
    if dimensions == 2:
        shape = "sin(2 * pi * x) * sin(2 * pi * y)"
        field, squared = (
            {"vector_potential_z": f"{size} * {shape}", "magnetic_z": f"{size * 8**0.5 * np.pi} * {shape}"},
            2,
        )
    else:
        pairs = zip(AXES, ("zy", "xz", "yx"), strict=True)
        field, squared = (
            {f"magnetic_{a}": f"{size} * (sin(2 * pi * {b}) + cos(2 * pi * {c}))" for a, (b, c) in pairs},
            1,
        )
    end = 0.7 / (squared * 4 * np.pi**2 * resistivity)
    box = {"levels": 1, "refine": fixed(" and ".join(f"{axis} < 0.5" for axis in AXES[:dimensions]))}
    tables = {"boundary": "periodic", "equations": {"resistivity": resistivity}} | box
    simulation = amr.Simulation(make_case(mhd(cells, {"density": 1, "pressure": 0.01} | field, end, **tables)))
    first = simulation.snapshot()
    simulation.advance()
    last = simulation.snapshot()
    assert_solenoidal(last, first)
    assert_conserved(first, last, ["energy"])
    heat = (last.integral("pressure") - first.integral("pressure")) / (GAMMA - 1)
    assert heat == pytest.approx(first.integral("magnetic_pressure") * (1 - np.exp(-1.4)), rel=0.05)
    before, after = (state.leaf_cells(*FIELD) for state in (first, last))
    error = norm([after[name] - np.exp(-0.7) * before[name] for name in FIELD]) / norm([after[name] for name in FIELD])
    return error, simulation._stepper.engine.control["stages"] > 0


@pytest.mark.exhaustive
@pytest.mark.parametrize(("resistivity", "super_steps"), [(0.002, False), (1, True)])
@pytest.mark.parametrize("dimensions", [2, 3])
def test_resistivity_turns_a_field_into_heat_at_second_order(make_case, dimensions, resistivity, super_steps):
    if dimensions == 3 and not super_steps:
        resistivity *= 5  # fewer steps
    counts = (32, 64) if dimensions == 2 else (16, 32)
    (coarse, _), (fine, stiff) = (decay_error(make_case, [count] * dimensions, resistivity) for count in counts)
    assert fine < min(coarse / 3.3, 0.01)
    assert dimensions == 3 or stiff == super_steps


@pytest.mark.exhaustive
def test_hartmann_flow_has_its_profile(solve):
    """Between conducting walls, at a Hartmann number of 10. Gravity drives it."""
    equations = {"sound_speed": 1, "viscosity": 0.05, "resistivity": 0.05, "gravity": [0, 0.001]}
    tables = {"lower": [-1, 0], "upper": [1, 1], "boundary": {"x": "no_slip", "y": "periodic"}, "equations": equations}
    _, last = solve(mhd([128, 8], {"density": 1, "magnetic_x": 0.5}, 150, **tables))
    core = 0.001 * 0.05 / 0.5**2
    assert l1_error(last, "velocity_y", lambda x, y: core * (1 - np.cosh(10 * x) / np.cosh(10))) < 0.01 * core


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"mesh__solid": "x < 0.1"}, 'mesh.solid does not work with kind = "mhd"'),
        ({"mesh__coordinates": "cylindrical"}, "mesh.coordinates is cylindrical, which does not work"),
        ({"scheme__reconstruction": "weno"}, "scheme.reconstruction is weno, which does not work"),
        ({"equations__rates": {"magnetic_x": 1}}, "rates.magnetic_x cannot have a rate"),
        ({"equations__tracers": ["div_b"]}, "names the field div_b"),
        ({"equations__resistivity": -1}, "equations.resistivity must be"),
        ({"equations__viscosity": 1, "boundary__y": {"kind": "no_slip", "velocity_z": 1}}, "velocity_z moves a wall"),
        ({"boundary__y": {"vector_potential_z": 1}}, r"belongs under \[initial\]"),
        ({"equations__kind": "euler"}, 'needs kind = "mhd"'),
    ],
)
def test_what_does_not_work_with_a_field_is_refused_by_name(make_case, changes, words):
    with pytest.raises(InputError, match=words):
        make_case(mhd([16, 16], {"density": 1, "pressure": 1, "magnetic_x": 1}, 1), **changes)
