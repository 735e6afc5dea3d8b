"""Flows in cylindrical and spherical coordinates, against exact solutions."""

import numpy as np
import pytest
from flows import assert_conserved, case_text, own

SPHERE = {"mesh__coordinates": "spherical", "mesh__block": 16, "boundary__x_upper": "outlet"}
CYLINDER = {"mesh__coordinates": "cylindrical", "equations__tracers": ["jet"], "boundary__x_upper": "outlet"}
BOMB = {"density": 1, "pressure": "where(hypot(x, y) < 0.008, 0.4 / (4/3 * pi * 0.008^3), 1e-5)"}
SOUND = """
import taichi as ti
from solvers import Equations

class Sound(Equations):
    fields = ("excess", "flow")

    @ti.func
    def flux(self, w, axis: ti.template()):
        return ti.Vector([w[1], w[0]])

    @ti.func
    def wave_speeds(self, w, axis: ti.template()):
        return -1.0, 1.0

    @ti.func
    def reflect(self, q, axis: ti.template()):
        return ti.Vector([q[0], -q[1]])

    @ti.func
    def hoop_stress(self, w):
        return ti.Vector([0.0, w[0]])
"""


@pytest.fixture(scope="module")
def blasts(solve):
    """Sedov's in a sphere, and in the upper half of a cylinder."""
    ball = BOMB | {"pressure": BOMB["pressure"].replace("hypot(x, y)", "x")}
    _, sphere = solve(case_text([101], ball, 0.01, upper=0.202, levels=3), **SPHERE)
    _, cylinder = solve(case_text([32, 32], BOMB, 0.01, upper=0.2, levels=3, boundary="wall"), **CYLINDER)
    return sphere, cylinder


def front(snapshot, direction):
    radius = np.linspace(0, 0.199, 2000)
    return radius[np.flatnonzero(snapshot.sample("density", np.outer(radius, direction)) > 2.5)[-1]]


@pytest.mark.long
def test_sedovs_blast_is_round_and_stands_at_the_similarity_radius(blasts):
    sphere, cylinder = blasts
    assert front(sphere, [1]) == pytest.approx(0.1637, rel=0.003)
    assert sphere.integral("energy") == pytest.approx(1, rel=1e-5)
    radii = [front(cylinder, [np.sin(angle), np.cos(angle)]) for angle in np.linspace(0, np.pi / 2, 19)]
    assert radii == pytest.approx([0.1637 * (2 * cylinder.integral("energy")) ** 0.2] * 19, rel=0.01)


@pytest.mark.long
def test_sedovs_blast_has_the_tables_profile(blasts, reference_data):
    _, radius, density, _, pressure, *_ = np.loadtxt(next(reference_data.rglob("spherical_sedov.dat")), unpack=True)
    inside = (radius > 0.08) & (radius < 0.155)
    for snapshot, direction in zip(blasts, ([1], [0, 1]), strict=True):
        points = np.outer(radius[inside], direction)
        assert abs(snapshot.sample("pressure", points) / pressure[inside] - 1).mean() < 0.03
        assert abs(snapshot.sample("density", points) - density[inside]).mean() < 0.03


@pytest.mark.parametrize("curvature", [1, 2])
def test_nohs_implosion_reaches_its_density(solve, curvature):
    cold = {"density": 1, "velocity_x": -1, "pressure": 1e-6}
    mesh = {"cells": [101], "upper": 1.0} if curvature == 2 else {"cells": [96, 16], "upper": [1, 100]}
    changes = (SPHERE if curvature == 2 else CYLINDER) | {"equations__gamma": "5/3"}
    changes["boundary__x_upper"] = cold | {"density": f"(1 + t / x)^{curvature}"}
    _, last = solve(case_text(initial=cold, end=0.6, levels=2, **mesh), **changes)
    cells = last.leaf_cells("density", "pressure")
    x, shocked = cells["x"], 4 ** (curvature + 1)
    assert cells["density"][(x > 0.08) & (x < 0.19)] == pytest.approx(shocked, rel=0.02)
    assert cells["density"][x < 0.08] == pytest.approx(shocked, rel=0.3)  # where the start leaves its error in entropy
    assert cells["pressure"][x < 0.19] == pytest.approx(shocked / 3, rel=0.02)
    assert cells["density"][x > 0.22] == pytest.approx((1 + 0.6 / x[x > 0.22]) ** curvature, rel=0.005)


def standing_wave_error(solve, cells):
    """The gravest mode of a sphere, where tan(k) = k, after one period."""
    k, size = 4.493409457909064, 1e-6
    mode = f"{size} * sin({k} * x) / ({k} * x)"
    initial = {"density": f"1.4 + {mode}", "pressure": f"1 + {mode}"}
    first, last = solve(
        case_text([cells], initial, 2 * np.pi / k),
        **SPHERE | {"boundary__x_upper": {"where": "t >= 0", "kind": "wall"}},
    )
    return abs(last.uniform("pressure") - first.uniform("pressure")).mean() / size


def test_sound_in_a_sphere_converges_at_second_order(solve):
    coarse, fine = (standing_wave_error(solve, cells) for cells in (50, 100))
    assert fine < coarse / 3 < 1e-3


@pytest.mark.parametrize("cfl", [0.8, 1.0])
def test_noise_at_the_axis_dies_away(solve, cfl):
    noisy = {"density": 1, "pressure": "1 + 1e-6 * noise(1)"}
    for text, changes in (case_text([37], noisy, 5), SPHERE), (case_text([32, 16], noisy, 5, upper=[1, 1e3]), CYLINDER):
        assert solve(text, time__cfl=cfl, **changes)[1].range("speed")[1] < 1e-6


def test_a_gas_at_rest_stays_so_while_the_mesh_changes(solve):
    initial = {"density": "1 + 5 * (hypot(x, y - 0.5) < 0.3)", "pressure": 2}
    refine = {"regions": [{"where": "sin(30 * t + 4 * x) > 0", "max_level": 0}]}
    first, last = solve(case_text([32, 32], initial, 0.3, levels=2, refine=refine), **CYLINDER)
    assert last.range("mach")[1] < 1e-13
    assert_conserved(first, last, ["density", "energy"])
    assert first.integral("pressure") == pytest.approx(2 * np.pi, rel=1e-13)


def test_the_jet_brings_in_what_its_nozzle_gives(run):
    beam = 6 * np.sqrt(5 / 3 / 0.1)
    last, _, history = outcome = run("jet", mesh__max_level=0, time__end=1)
    outcome.assert_sound()
    assert history["inflow_jet"][-1] == pytest.approx(np.pi * 0.1 * beam, rel=0.01)
    assert last.integral("jet_per_volume") == pytest.approx(history["inflow_jet"][-1], rel=1e-9)


@pytest.mark.long
def test_a_gas_that_turns_as_a_whole_feels_no_viscosity_and_a_vortex_spreads(solve):
    """The second is Lamb and Oseen's, whose core's square grows by 4 nu t."""
    equations, sides = {"viscosity": 0.01}, {"x_upper": "wall"}
    turning = {"density": 1, "velocity_phi": "x", "pressure": "1 + x^2 / 2"}
    first, last = solve(
        case_text(
            [64],
            turning,
            3,
            levels=1,
            boundary=sides,
            equations=equations,
            refine={"regions": [{"where": "0.3 < x < 0.5", "min_level": 1}]},
        ),
        mesh__coordinates="cylindrical",
    )
    cells = last.leaf_cells("velocity_phi", "velocity_x")
    assert abs(cells["velocity_phi"] - cells["x"]).max() < 2e-3
    assert abs(cells["velocity_x"]).max() < 1e-3
    assert_conserved(first, last, ["density", "energy", "angular_momentum"])

    vortex = {"density": 1, "velocity_phi": "1e-3 * (1 - exp(-x^2 / 0.01)) / x", "pressure": 1}
    text = case_text(
        [128], vortex, 0.5, boundary={"x_upper": {"kind": "no_slip", "velocity_phi": 1e-3}}, equations=equations
    )
    cells = solve(text, mesh__coordinates="cylindrical")[1].leaf_cells("velocity_phi")
    exact = 1e-3 * (1 - np.exp(-(cells["x"] ** 2) / 0.03)) / cells["x"]
    assert abs(cells["velocity_phi"] - exact).max() < 0.02 * exact.max()


@pytest.mark.long
def test_a_users_class_has_spherical_waves(solve, tmp_path):
    """d'Alembert's solution for r times the excess, after it has passed through the centre."""
    pulse = {"excess": "exp(-((x - 0.4) / 0.08)^2)", "flow": 0}
    text = own(tmp_path, SOUND, "Sound", [256], pulse, 0.7, upper=1.6, levels=2)
    cells = solve(text, mesh__coordinates="spherical")[1].leaf_cells("excess")
    x = cells["x"]
    exact = sum(at * np.exp(-(((abs(at) - 0.4) / 0.08) ** 2)) for at in (x - 0.7, x + 0.7)) / (2 * x)
    assert abs(cells["excess"] - exact).max() < 0.03 * abs(exact).max()
