"""Users' own equations, advection and tracers."""

import re
from pathlib import Path

import numpy as np
import pytest
from flows import assert_conserved, case_text, fixed, l1_error, own, tube

import amr

# The manual's examples are the ones under test.
BURGERS, ACOUSTICS = re.findall(
    r"```python\n(.*?)```", (Path(__file__).parents[2] / "docs/equations.md").read_text(), re.S
)[:2]


def test_burgers_shock_moves_at_the_mean_of_its_two_sides(make_case, tmp_path):
    assert len(BURGERS.splitlines()) < 20
    amr.run(
        make_case(own(tmp_path, BURGERS, "Burgers", [64], {"u": "where(x < 0.2, 2, 0.5)"}, 0.4, levels=3)),
        tmp_path / "run",
    )
    (tmp_path / "mine.py").write_text("raise SystemExit('opening a file must not run this')")
    last = amr.open(tmp_path / "run")
    np.testing.assert_allclose(last.sample("u", [[0.694], [0.706]]), [2, 0.5], rtol=0.01)
    assert last.sample("level", [[0.7], [0.1]]).tolist() == [3, 0]


def test_an_edited_file_is_compiled_anew(solve, tmp_path):
    arguments = "Burgers", [64], {"u": "where(x < 0.2, 1, 0)"}, 0.4
    for factor in ("0.5", "0.3"):
        _, last = solve(own(tmp_path, BURGERS.replace("0.5", factor), *arguments))
        assert last.integral("u") == pytest.approx(13 / 64 + float(factor) * 0.4, abs=0.004)


def test_a_users_system_has_parameters_sources_and_walls(solve, tmp_path):
    """A standing wave between walls, damped by exp(-t)."""
    tables = {"boundary": "wall", "equations": {"speed": 2, "damping": 1}, "levels": 1, "refine": fixed("x < 0.5")}
    coarse, fine = (
        l1_error(
            solve(own(tmp_path, ACOUSTICS, "Acoustics", [n], {"p": "cos(pi * x)"}, 1, **tables))[1],
            "p",
            lambda x: np.cos(np.pi * x) / np.e,
        )
        for n in (64, 128)
    )
    assert fine < coarse / 3.2 < 1e-4


def test_a_parameter_has_the_cases_value_throughout_init(make_case, tmp_path):
    early = """
    parameters, speed = ("speed",), 1.0

    def __init__(self, *given, **named):
        self.twice = 2 * self.speed
        super().__init__(*given, **named)
"""
    (tmp_path / "early.py").write_text(f"from solvers import Euler\nclass Early(Euler):{early}")
    equations = {"kind": f"{tmp_path / 'early.py'}:Early", "speed": 4}
    assert make_case(case_text([16], {"density": 1, "pressure": 1}, 0, equations=equations)).physics().twice == 8


DISAGREEING = """("u",)

    @ti.func
    def primitive(self, q):
        return 2 * q

    @ti.func
    def conserved(self, w):
        return w / 3
"""


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("0.5 * w * w", "0.5 * v * v", r'mine\.py, line 11.*\n?.*"v" is not defined'),
        ("0.5 * w * w", "ti.Vector([w[0], w[0]])", r"mine\.py, line \d+.*flux.*1 "),
        ("return w[0], w[0]", "return w[0]", r"mine\.py, line \d+.*wave_speeds.*two"),
        ("0.5 * w * w", "self.dampng * w", r"mine\.py, line 11, in flux.*dampng"),
        ("0.5 * w * w", "w * w[1]", r"mine\.py, line 11, in flux.*[Ii]ndex 1"),
        ('("u",)\n', '("u",)\n    parameters = ("source",)\n    source = 2.0\n', r"mine\.py, line \d+.*source hides"),
        ('("u",)\n', DISAGREEING, r"mine\.py, line \d+, in primitive.*do not undo each other"),
        ("    @ti.func\n    def flux", "    def flux", r"mine\.py.*flux.*@ti\.func"),
    ],
)
def test_a_mistake_in_the_class_gets_a_short_error_that_points_into_the_file(make_case, tmp_path, old, new, message):
    assert old in BURGERS
    with pytest.raises(amr.InputError, match=message) as error:
        amr.Simulation(make_case(own(tmp_path, BURGERS.replace(old, new), "Burgers", [16], {"u": 1}, 1)))
    assert len(str(error.value).splitlines()) <= 4


def test_an_initial_field_may_be_a_numpy_function(solve):
    first, _ = solve("sod", initial__density=lambda x: 2 + np.sin(2 * np.pi * x), time__end=0)
    assert l1_error(first, "density", lambda x: 2 + np.sin(2 * np.pi * x)) < 1e-4


def test_the_vortex_brings_its_disc_back_more_sharply_with_each_level(solve):
    errors = []
    for levels in range(3):
        first, last = solve("vortex", parameters__period=1, mesh__max_level=levels)
        assert_conserved(first, last, ["value"])
        assert -1e-3 < last.range("value")[0] < last.range("value")[1] < 1 + 1e-3
        errors.append(abs(last.uniform("value") - first.uniform("value")).mean())
    assert errors[2] < errors[1] / 1.4 < errors[0] / 1.4**2


def test_advection_squeezes_as_the_conservation_form_says(solve):
    """With u = -x cos t, q = q0(x s) s, where s = exp(sin t)."""
    stretch = np.exp(np.sin(1))
    texts = (
        case_text(
            [n], {"value": "exp(-20 * x^2)"}, 1, kind="advection", lower=-1, equations={"velocity": ["-x * cos(t)"]}
        )
        for n in (256, 512)
    )
    coarse, fine = (
        l1_error(solve(text)[1], "value", lambda x: stretch * np.exp(-20 * (x * stretch) ** 2)) for text in texts
    )
    assert fine < coarse / 3.2 < 2e-4


def test_a_velocity_that_starts_and_ends_at_rest_is_not_stepped_over(solve):
    text = case_text(
        [128], {"value": "abs(x - 0.25) < 0.125"}, 1, kind="advection", equations={"velocity": ["sin(pi * t)^2"]}
    )
    leaves = solve(text)[1].leaf_cells("value")
    assert np.average(leaves["x"], weights=leaves["value"]) == pytest.approx(0.75, abs=2e-3)


DYED = {
    "oblique flow": {"density": 1, "velocity_x": 5, "velocity_y": 4, "pressure": 1},
    "blast": {"density": "1 + 3 * (x > y)", "pressure": "where(hypot(x - 0.4, y - 0.5) < 0.1, 100, 0.1)"},
}


@pytest.mark.parametrize("flow", DYED)
@pytest.mark.parametrize(
    "refine", [{"fields": ["pressure", "dye"]}, fixed("x > 0.5 and y > 0.5", 2)], ids=["errors", "edge"]
)
def test_tracers_keep_their_bounds_and_their_mass(make_case, flow, refine):
    initial = DYED[flow] | {"dye": "hypot(x - 0.4, y - 0.4) < 0.2", "salt": "where(x + y < 0.7, 0.3, 0.7)"}
    tables = {"levels": 2, "block": 8, "boundary": "periodic", "equations": {"tracers": ["dye", "salt"]}}
    simulation = amr.Simulation(make_case(case_text([32, 32], initial, 0.05, refine=refine, **tables)))
    first = simulation.snapshot()
    for time in np.linspace(0.01, 0.05, 5):
        simulation.advance(until=time)
        for tracer, (low, high) in {"dye": (0, 1), "salt": (0.3, 0.7)}.items():
            before, now = (state.leaf_cells("density", tracer) for state in (first, simulation.snapshot()))
            assert low - 1e-12 <= now[tracer].min() < now[tracer].max() <= high + 1e-12
            masses = [(cells["density"] * cells[tracer]) @ cells["volume"] for cells in (before, now)]
            assert masses[1] == pytest.approx(masses[0], rel=1e-12)


def test_a_tracer_rides_on_the_contact_and_leaves_the_gas_alone(solve):
    _, plain = solve("sod")
    _, dyed = solve("sod", equations__tracers=["left"], initial__left="x < 0.5")
    np.testing.assert_allclose(dyed.uniform("density"), plain.uniform("density"), rtol=1e-11)
    contact = 0.5 + 0.2 * 0.927453
    np.testing.assert_allclose(dyed.sample("left", [[contact - 0.006], [contact + 0.006]]), [1, 0], atol=0.02)


def test_a_side_may_be_a_wall_in_one_part_and_open_in_another(solve):
    initial = tube((1, 2, 1), (1, 2, 1))
    boundary = {"y": "wall", "x_upper": [{"where": "y < 0.5", "kind": "wall"}, "outflow"]}
    _, last = solve(case_text([32, 32], initial, 0.05, levels=1, block=8, boundary=boundary))
    assert last.sample("velocity_x", [[0.999, 0.1], [0.999, 0.9]]) == pytest.approx([0, 2], abs=0.1)
