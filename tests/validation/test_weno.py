"""WENO. The norm of a wave's error is Athena++'s: the root of the sum of the conserved fields' squared mean errors."""

import numpy as np
import pytest
from exact_gas import cell_means
from flows import assert_conserved, case_text, dam_break_depth, fixed, gas_fields, l1_error, own, tube, water

long = pytest.mark.long
WENO = {"scheme__reconstruction": "weno"}


def sound_error(solve, cells, sizes, **tables):
    """After one period of a wave of length 1, which fits once along each axis."""
    axes = "xyz"[: len(cells)]
    wave = f"1e-6 * sin(2 * pi * ({' + '.join(f'{axis} / {size}' for axis, size in zip(axes, sizes, strict=True))}))"
    initial = {f"velocity_{axis}": f"{wave} / {size}" for axis, size in zip(axes, sizes, strict=True)}
    initial |= {"density": f"1 + {wave}", "pressure": f"0.6 + {wave}"}
    tables |= {"upper": sizes, "boundary": "periodic", "equations": {"gamma": "5/3"}}
    first, last = solve(case_text(cells, initial, 1, **tables), **WENO)
    assert_conserved(first, last, ["density", "energy"])
    errors = [abs(last.uniform(name, 0) - first.uniform(name, 0)).mean() for name in gas_fields(len(cells))]
    return np.linalg.norm(errors)


def test_a_sound_wave(solve):
    assert sound_error(solve, [64], [1]) < 1e-10


def test_rounding_does_not_choose_the_parabola_on_a_plateau_of_three_cells(solve):
    def density(tilt):
        initial = {"density": f"1 + (30 < 64 * x < 33) + {tilt} * (64 * x > 33)", "velocity_x": 1, "pressure": 1}
        text = case_text([64], initial, 1e-3, boundary="periodic", equations={"gamma": "5/3"})
        return solve(text, **WENO)[1].uniform("density")

    assert abs(density(2e-15) - density(0)).max() < 1e-12


@long
def test_a_sound_wave_keeps_its_accuracy_across_a_levels_edge(solve):
    assert sound_error(solve, [64], [1], levels=1, refine=fixed("0.26 < x < 0.49")) < 1e-10


@long
@pytest.mark.parametrize("levels", [0, 1])
def test_an_oblique_sound_wave(solve, levels):
    tables = {"levels": levels, "refine": fixed("0.6 < x < 1.1 and y < 0.5"), "block": 8}
    assert sound_error(solve, [64, 32], [5**0.5, 5**0.5 / 2], **tables) < 4e-10


@long
def test_an_oblique_sound_wave_in_three_dimensions_is_third_order(solve):
    tables = {"levels": 1, "refine": fixed("x < 1.4 and y < 0.7 and z < 0.7"), "block": 8}
    coarse, fine = (sound_error(solve, [2 * n, n, n], [3, 1.5, 1.5], **tables) for n in (16, 32))
    assert fine < coarse / 6 < 2e-9


@long
def test_shu_and_oshers_problem(solve):
    """Against the default scheme on 12,800 cells."""
    initial = tube((3.857143, 2.629369, 10.33333), ("1 + 0.2 * sin(5 * pi * x)", 0, 1), -0.8)
    exact = solve(case_text([12800], initial, 0.47, lower=-1))[1].uniform("density")
    for cells, athena in ((200, 4.3e-2), (400, 2.0e-2)):
        density = solve(case_text([cells], initial, 0.47, lower=-1), **WENO)[1].uniform("density")
        assert abs(density - exact.reshape(cells, -1).mean(axis=1)).mean() < athena


@pytest.mark.parametrize(
    ("left", "right", "end"), [((1, -20, 0.4), (1, 20, 0.4), 0.02), ((1, 0, 1e5), (1e-3, 0, 1e-6), 3e-4)]
)
@long
def test_hard_tubes_are_repaired(solve, left, right, end):
    first, last = solve(case_text([64], tube(left, right), end, levels=2, boundary="wall"), **WENO)
    assert_conserved(first, last, ["density", "energy"])
    assert min(last.range("density")[0], last.range("pressure")[0]) > 0


@long
def test_advection_is_more_accurate_and_keeps_its_range(solve):
    tables = {"kind": "advection", "boundary": "periodic", "equations": {"velocity": [1]}}
    tables |= {"levels": 1, "refine": fixed("0.26 < x < 0.49")}
    errors = []
    for changes in ({}, WENO):
        cells = solve(case_text([64], {"value": "sin(2 * pi * x)"}, 1, **tables), **changes)[1].leaf_cells("value")
        errors.append(abs(cells["value"] - cell_means(lambda x: np.sin(2 * np.pi * x), cells)).mean())
    assert errors[1] < errors[0] / 5
    low, high = solve(case_text([64], {"value": "0.1 < x < 0.3"}, 1, **tables), **WENO)[1].range("value")
    assert -1e-4 < low < high < 1 + 1e-4


@long
def test_water_gains_in_the_deep_and_keeps_its_shores(solve):
    tables = {"equations": {"gravity": 1}, "levels": 1, "refine": fixed("0.26 < x < 0.49")}
    wave, errors = "1e-6 * sin(2 * pi * x)", []
    for changes in ({}, WENO):
        text = water([64], {"surface": wave, "bed": -1, "velocity_x": wave}, 1, boundary="periodic", **tables)
        first, last = solve(text, **changes)
        errors.append(abs(last.uniform("surface", 0) - first.uniform("surface", 0)).mean())
    assert errors[1] < errors[0] / 20
    _, last = solve(water([64], {"surface": 0, "bed": "0.2 * sin(9 * x) - 0.1"}, 2, **tables), **WENO)
    assert last.range("speed")[1] < 1e-12
    first, last = solve(
        water([64], {"depth": "1 + (x < 0.4)", "velocity_x": 1}, 1, boundary="periodic", **tables), **WENO
    )
    assert_conserved(first, last, ["depth", "momentum_x"])
    for precision in ("float64", "float32"):
        _, last = solve(water([256], {"depth": "x < 0.5"}, 0.2, **tables), **WENO, compute__precision=precision)
        assert l1_error(last, "depth", lambda x: dam_break_depth((x - 0.5) / 0.2, 1, 0, 1)) < 2e-3


BURGERS = """
import taichi as ti
from solvers import Equations

class Burgers(Equations):
    fields = ("u",)

    @ti.func
    def flux(self, w, axis: ti.template()):
        return 0.5 * w * w

    @ti.func
    def wave_speeds(self, w, axis: ti.template()):
        return w[0], w[0]
"""


@long
def test_a_users_class_gains_too(solve, tmp_path):
    def exact(x):
        u = np.ones_like(x)
        for _ in range(100):
            u = 1 + 0.05 * np.sin(2 * np.pi * (x - u))
        return u

    text = own(tmp_path, BURGERS, "Burgers", [64], {"u": "1 + 0.05 * sin(2 * pi * x)"}, 1, boundary="periodic")
    errors = []
    for changes in ({}, WENO):
        cells = solve(text, **changes)[1].leaf_cells("u")
        errors.append(abs(cells["u"] - cell_means(exact, cells)).mean())
    assert errors[1] < errors[0] / 5
