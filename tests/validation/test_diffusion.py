"""Viscosity, conduction and the diffusion of tracers. Cases name all three, so that they share kernels."""

import numpy as np
import pytest
from exact_gas import BeckerShock, cell_means
from flows import assert_conserved, case_text, fixed, gas_fields, l1_error

import amr

long = pytest.mark.long
NONE = 1e-30
LEVELS = pytest.mark.parametrize("levels", [0, 1])


def gas(cells, initial, end, viscosity=NONE, conductivity=NONE, diffusivity=NONE, **tables):
    terms = {"viscosity": viscosity, "conductivity": conductivity, "diffusivity": diffusivity, "tracers": ["dye"]}
    tables |= {"equations": terms | tables.get("equations", {}), "block": 8}
    return case_text(cells, {"density": 1, "pressure": 1} | initial, end, **{"boundary": "periodic"} | tables)


def assert_second_order(errors, coarse):
    assert errors[1] < errors[0] / 3.4 < coarse / 3.4


@long
@pytest.mark.parametrize(("dimensions", "levels"), [(2, 0), (2, 1), (3, 1)])
def test_a_shear_wave_decays(solve, dimensions, levels):
    """It lies across the box's diagonal."""
    axes, errors = "xyz"[:dimensions], []
    wave = f"1e-4 * sin(2 * pi * ({' + '.join(axes)}))"
    decay = np.exp(-0.01 * dimensions * (2 * np.pi) ** 2 * 0.3)
    for count in (32, 64) if dimensions == 2 else (16, 32):
        initial = {"density": 2, "velocity_x": wave, f"velocity_{axes[-1]}": f"-{wave}"}
        tables = {"levels": levels, "refine": fixed(" and ".join(f"{axis} < 0.49" for axis in axes))}
        first, last = solve(gas([count] * dimensions, initial, 0.3, 0.02, **tables))
        idle = ["momentum_y"] * (dimensions == 3)  # which is 0 in the exact wave, and so has no size of its own
        assert_conserved(first, last, [field for field in gas_fields(dimensions) if field not in idle])
        assert all(abs(last.integral(field)) < 1e-12 * last.integral("density * speed") for field in idle)
        errors.append(l1_error(last, "velocity_x", lambda *x: 1e-4 * decay * np.sin(2 * np.pi * sum(x))) / 1e-4)
    assert_second_order(errors, 3e-3 if dimensions == 2 else 3e-2)


def gaussian(time, *x):
    spread = 0.05**2 + 2 * time
    return (0.05**2 / spread) ** (len(x) / 2) * np.exp(-sum((along - 0.5) ** 2 for along in x) / (2 * spread))


@pytest.mark.parametrize("dimensions", [1, pytest.param(2, marks=long)])
@pytest.mark.parametrize("diffusivity", [1e-2, 10])
def test_a_gaussian_spreads_across_a_levels_edge(solve, dimensions, diffusivity):
    axes, errors = "xyz"[:dimensions], []
    initial = {"density": 3, "dye": f"exp(-({' + '.join(f'({a} - 0.5)^2' for a in axes)}) / (2 * 0.05^2))"}
    for count in (64, 128):
        tables = {"levels": 1, "refine": fixed("0.26 < x < 0.49"), "diffusivity": diffusivity}
        first, last = solve(gas([count] * dimensions, initial, 2e-3 / diffusivity, **tables))
        assert_conserved(first, last, ["dye_per_volume"])
        cells = last.leaf_cells("dye")
        errors.append(abs(cells["dye"] - cell_means(lambda *x: gaussian(2e-3, *x), cells, axes)) @ cells["volume"])
    assert_second_order(errors, 5e-4)


def test_strong_diffusion_on_a_fine_level_takes_few_steps(solve):
    tables = {"levels": 5, "refine": fixed("0.45 < x < 0.5", 5), "diffusivity": 1}
    first, last = solve(gas([64], {"dye": "exp(-(x - 0.5)^2 / (2 * 0.05^2))"}, 3e-3, **tables))
    assert_conserved(first, last, ["dye_per_volume"])
    assert last.step < 3e-3 * 2 * 64**2 * 2**5 / 10
    assert l1_error(last, "dye", lambda x: gaussian(3e-3, x)) < 5e-4


def test_super_steps_are_taken_up_again_once_the_data_are_smooth(solve):
    _, last = solve(gas([512], {"dye": "0.25 < x < 0.75"}, 0.05, diffusivity=1, levels=1, refine=fixed("x < 0.03")))
    assert last.step < 1500  # explicit steps would be 65,000
    assert l1_error(last, "dye", lambda x: 0.5 - 2 / np.pi * np.exp(-0.2 * np.pi**2) * np.cos(2 * np.pi * x)) < 2e-4


@pytest.mark.parametrize(("viscosity", "conductivity"), [(2e-3, NONE), (NONE, 1e-2), (2e-3, 1e-2)])
def test_sound_is_damped_at_the_rate_of_the_linear_equations(solve, viscosity, conductivity):
    k, errors = 2 * np.pi, []
    heat = 0.4 * conductivity * k * k / 2  # the gas constant is 2
    matrix = [[0, -1j * k, 0], [0, -4 / 3 * viscosity * k * k, -1j * k], [heat, -1.4j * k, -heat]]
    rates, modes = np.linalg.eig(matrix)
    rate, mode = rates[rates.imag.argmin()], modes[:, rates.imag.argmin()]
    initial = {
        name: f"{rest} + 1e-6 * {abs(part)} * cos(2 * pi * x + {np.angle(part)})"
        for name, rest, part in zip(("density", "velocity_x", "pressure"), (1, 0, 1), mode, strict=True)
    }
    for count in (64, 128):
        tables = {"levels": 1, "refine": fixed("x < 0.24"), "equations": {"gas_constant": 2}}
        _, last = solve(gas([count], initial, 3, viscosity, conductivity, **tables))
        found = 2 * np.fft.fft(last.uniform("velocity_x", 0))[1] / count / np.sinc(1 / count)
        errors.append(abs(np.log(abs(found / (1e-6 * mode[1]))) / (3 * rate.real) - 1))
    assert_second_order(errors, 0.05)


@long
@LEVELS
@pytest.mark.parametrize("floor", ["held", "insulating"])
def test_couette_flow_heats_itself(run, levels, floor):
    """The steady temperature is a parabola, at any density."""
    errors = []
    lid = {"kind": "no_slip", "velocity_x": 1, "temperature": 1.1}
    sides = {"x": "periodic", "y_upper": lid, "y_lower": {"kind": "no_slip", "temperature": 1}}
    if floor == "insulating":
        sides["y_lower"] = "no_slip"

    def exact(x, y):
        return 1 + 0.1 * y + y * (1 - y) / 8 if floor == "held" else 1.1 + (1 - y * y) / 8

    for count in (16, 32):
        tables = {"boundary": sides, "levels": levels, "refine": fixed("y > 0.51 and x < 1"), "upper": [4, 1]}
        outcome = run(gas([16, count], {}, 20, 0.2, 0.8, **tables))
        outcome.assert_sound()
        assert l1_error(outcome.last, "velocity_x", lambda x, y: y) < 1e-4
        errors.append(l1_error(outcome.last, "temperature", exact))
    assert_second_order(errors, 3e-4)


@long
def test_a_heated_wall_that_slips_does_not_drag(solve):
    sides = {"x": "periodic", "y": {"kind": "wall", "temperature": 2}}
    _, last = solve(gas([16, 16], {"velocity_x": 0.3}, 6, 0.2, 0.8, boundary=sides))
    np.testing.assert_allclose([*last.range("velocity_x"), *last.range("temperature")], [0.3, 0.3, 2, 2], rtol=1e-4)


@long
@LEVELS
def test_beckers_shock_keeps_its_shape(solve, levels):
    shock, errors = BeckerShock(3, 0.01), []
    profile = {"initial__density": shock.density, "initial__pressure": shock.pressure}
    for count in (256, 512):
        tables = {"lower": -0.5, "upper": 0.5, "boundary": "outflow", "levels": levels, "refine": fixed("x > 0.01")}
        text = gas([count], {}, 0.5, 0.01, shock.conductivity, **tables)
        _, last = solve(text, initial__velocity_x=shock.velocity, **profile)
        errors.append(l1_error(last, "density", shock.density))
    assert_second_order(errors, 2e-3)


@long
def test_a_conductivity_that_follows_the_temperature_reaches_its_steady_state(run):
    """Between two walls, T^3.5 is then a straight line."""
    sides, errors = {f"x_{end}": {"kind": "wall", "temperature": t} for end, t in (("lower", 1), ("upper", 3))}, []
    for count in (32, 64):
        tables = {"boundary": sides, "levels": 1, "refine": fixed("x < 0.24")}
        outcome = run(gas([count], {}, 15, 0.1, "0.3 * temperature^2.5", **tables))
        outcome.assert_sound()
        assert outcome.last.step < 40_000  # explicit steps would be 100,000 and 400,000
        errors.append(l1_error(outcome.last, "temperature", lambda x: (1 + (3**3.5 - 1) * x) ** (1 / 3.5)))
    assert_second_order(errors, 3e-3)


@long
def test_a_coefficient_that_turns_negative_stops_the_run(solve):
    with pytest.raises(amr.errors.RunError, match=r"diffusion is negative or not finite at t = 0\.(1|099)"):
        solve(gas([32], {}, 1, "0.01 * (0.1 - t)"))
