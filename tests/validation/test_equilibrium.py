"""A given atmosphere, and the isothermal gas."""

import numpy as np
import pytest
from flows import assert_conserved, bisect, case_text, l1_error

long = pytest.mark.long
WANDERING = {"fields": [], "regions": [{"where": "abs(x - 0.2 - 0.3 * t) < 0.1", "min_level": 2}]}


def atmosphere(cells, initial, end, isothermal=False, **tables):
    """A polytrope, or an isothermal gas, under a gravity that leans across the axes."""
    height = f"({' + '.join('xyz'[: len(cells)])})"
    equations = {"equilibrium": {"density": f"(1 - {height} / 4)^2", "pressure": f"4 / 3 * (1 - {height} / 4)^3"}}
    if isothermal:
        equations = {"equilibrium": {"density": f"exp(-4 * {height})"}, "sound_speed": 0.5}
    equations["gravity"] = [-1] * len(cells)
    return case_text(cells, initial, end, **{"boundary": "wall", "block": 8, "equations": equations} | tables)


@pytest.mark.parametrize("side", ["wall", "outflow"])
@pytest.mark.parametrize(
    ("dimensions", "isothermal", "reconstruction"),
    [(1, False, "linear"), pytest.param(2, True, "linear", marks=long), pytest.param(2, False, "weno", marks=long)],
)
def test_an_equilibrium_stays_at_rest_while_the_mesh_changes(run, dimensions, isothermal, reconstruction, side):
    text = atmosphere([16] * dimensions, {}, 2, isothermal, levels=2, refine=WANDERING, boundary=side)
    outcome = run(text, scheme__reconstruction=reconstruction)
    assert outcome.summary["warnings"] == []
    assert len(set(outcome.history["blocks_2"])) > 1
    assert outcome.last.range("mach")[1] < 1e-12


@pytest.mark.parametrize("side", ["wall", "outflow"])
@pytest.mark.parametrize("share", [1e-4, 30])
def test_a_multiple_of_an_equilibrium_rests_too(solve, share, side):
    initial = {"density": f"{share} * (1 - x / 4)^2", "pressure": f"{share} * 4 / 3 * (1 - x / 4)^3"}
    _, last = solve(atmosphere([32], initial, 1, boundary=side))
    assert last.range("mach")[1] < 1e-9


@pytest.mark.filterwarnings("ignore::amr.case.cautions.CaseWarning")
@pytest.mark.parametrize(("density", "pressure", "warned"), [(1e-4, 1e-4, True), (1e-4, 1, False), (0.1, 0.1, False)])
@pytest.mark.parametrize("cells", [32, pytest.param(29, marks=long)])
def test_a_gas_far_below_its_equilibrium_is_warned_of(run, cells, density, pressure, warned):
    initial = {"density": f"{density} * (1 - x / 4)^2", "pressure": f"{pressure} * 4 / 3 * (1 - x / 4)^3"}
    warnings = run(atmosphere([cells], initial, 0.01, levels=2, refine=WANDERING)).summary["warnings"]
    assert any("of equations.equilibrium" in warning for warning in warnings) == warned


@long
@pytest.mark.parametrize("levels", [0, 2])
def test_a_faint_wave_on_an_equilibrium_converges(solve, levels):
    """A standing wave between two walls, whose velocity is exp(x / 2) sin(pi x) cos(omega t) (Lamb 1909)."""
    errors, omega = [], np.sqrt(1.4 * (np.pi**2 + 1 / 4))
    equations = {"gravity": [-1], "equilibrium": {"density": "exp(-x)", "pressure": "exp(-x)"}}
    for count in (64, 512):
        tables = {"levels": levels, "refine": WANDERING, "boundary": "wall", "equations": equations, "block": 8}
        _, last = solve(case_text([count], {"velocity_x": "1e-6 * exp(x / 2) * sin(pi * x)"}, 2, **tables))
        wave = 1e-6 * np.cos(2 * omega)
        errors.append(l1_error(last, "velocity_x", lambda x, a=wave: a * np.exp(x / 2) * np.sin(np.pi * x)) / 1e-6)
    assert errors[1] < errors[0] / 3.3**3 < 1e-5


@long
def test_gravity_does_not_force_steps_on_a_short_run(solve):
    initial = {"density": "exp(-x)", "pressure": "exp(-x)"}
    _, last = solve(case_text([64], initial, 0.05, boundary="wall", equations={"gravity": [-1]}))
    assert last.step == np.ceil(0.05 / (0.8 / 64 / np.sqrt(1.4)))


@pytest.mark.parametrize("ratio", [4, 1e4])
@long
def test_an_isothermal_shock_tube(solve, ratio):
    """A fan runs to the left and a shock to the right, with a sound speed of 2."""
    middle = bisect(lambda density: np.log(ratio / density) - (density - 1) / np.sqrt(density), 1, ratio)

    def exact(x):
        speed = (x - 0.3) / 0.04 / 2
        return np.where(speed > np.sqrt(middle), 1, np.clip(ratio * np.exp(-1 - speed), middle, ratio))

    errors = []
    for levels in (1, 3):
        tables = {"equations": {"sound_speed": 2}, "levels": levels}
        first, last = solve(case_text([160], {"density": f"where(x < 0.3, {ratio}, 1)"}, 0.04, **tables))
        assert_conserved(first, last, ["density"])
        np.testing.assert_allclose(last.uniform("pressure"), 4 * last.uniform("density"))
        errors.append(l1_error(last, "density", exact) / ratio)
    assert errors[1] < errors[0] / 2.5 < 1e-3


@pytest.mark.parametrize(
    ("equations", "compression"),
    [
        ({"sound_speed": 1}, (10 + np.hypot(10, 1)) ** 2),
        pytest.param({"gamma": 1.01}, 134.4, marks=long),
        pytest.param({"rates": {"energy": "1e5 * density * (1 - temperature)"}}, 402, marks=long),
    ],
    ids=["isothermal", "soft", "cooling"],
)
@long
def test_streams_that_meet_at_mach_20_make_a_slab_and_not_a_spike(solve, equations, compression):
    initial = {"density": 1, "velocity_x": "where(x < 0, 20, -20)"}
    initial |= {} if "sound_speed" in equations else {"pressure": 1}
    density = solve(case_text([128], initial, 2, lower=-1, levels=1, equations=equations))[1].uniform("density")
    assert np.median(density[density > 20]) == pytest.approx(compression, rel=0.03)
