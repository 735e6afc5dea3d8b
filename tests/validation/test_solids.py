"""Flows past solid bodies, against exact solutions and measurements."""

from math import factorial

import numpy as np
import pytest
from flows import assert_conserved, case_text, own, tube, water

import amr
from amr.errors import InputError

STREAM = {"density": 1.4, "velocity_x": 3, "velocity_y": 0, "pressure": 1}
WALLS = {"default": "wall"}
COME_AND_GO = {
    "regions": [{"where": "sin(40 * t + 5 * x) > 0", "min_level": 2}, {"where": "sin(23 * t) > 0.7", "max_level": 0}]
}

SOUND = """
import taichi as ti
from solvers import Equations

class Sound(Equations):
    fields = ("excess", "u", "v")

    @ti.func
    def flux(self, w, axis: ti.template()):
        flux = ti.Vector([w[1 + axis], 0.0, 0.0])
        flux[1 + axis] = w[0]
        return flux

    @ti.func
    def wave_speeds(self, w, axis: ti.template()):
        return -1.0, 1.0

    @ti.func
    def reflect(self, q, axis: ti.template()):
        q[1 + axis] = -q[1 + axis]
        return q
"""


def shock_along(snapshot, start, direction, pressure):
    """The distance to the last point with such a pressure on a ray along an axis, between the cells' centres."""
    step, length = snapshot.tree.grid.spacing(snapshot.tree.finest)[0], np.linalg.norm(direction)
    distance = np.arange(step / 2, length - step / 2, step)
    values = snapshot.sample("pressure", start + np.outer(distance / length, direction))
    last = np.flatnonzero(values > pressure)[-1]
    return np.interp(pressure, values[[last + 1, last]], distance[[last + 1, last]])


def shock_angle(snapshot, axis, pressure):
    """From the axis along which the gas streams, in degrees."""
    along, unit = np.linspace(0.7, 1.4, 50), np.eye(2)
    across = [shock_along(snapshot, at * unit[axis], unit[1 - axis], pressure) for at in along]
    return np.degrees(np.arctan(np.polyfit(along, across, 1)[0]))


def test_a_wedge_has_the_oblique_shock_and_a_smooth_surface(run):
    slope = np.tan(np.radians(15))
    sides = {"x_lower": STREAM, "y_lower": "wall"}
    text = case_text([96, 64], STREAM, 1.2, upper=[1.5, 1], levels=1, boundary=sides)
    last, _, history = outcome = run(text, mesh__solid=f"y < (x - 0.2) * {slope}")
    outcome.assert_sound()
    assert shock_angle(last, 0, 1.9) == pytest.approx(32.24, abs=0.2)
    cells = last.leaf_cells("pressure", "solid")
    assert cells["pressure"][(cells["solid"] > 0) & (cells["x"] > 0.6)] == pytest.approx(2.8216, rel=0.02)
    assert [history["force_x"][-1], history["force_y"][-1]] == pytest.approx(
        [2.8216 * 1.3 * slope, -2.8216 * 1.3], rel=0.01
    )
    assert last.integral("solid") == pytest.approx(1.3**2 * slope / 2, rel=1e-5)


def test_a_cylinder_has_billigs_stand_off_and_the_pitot_pressure(run):
    changes = {"mesh__lower": [-2, 0], "mesh__upper": [0, 4], "mesh__cells": [32, 64], "mesh__max_level": 1}
    last = run("bow_shock", boundary__y_lower="wall", time__end=8, **changes).last
    assert shock_along(last, [-1, 0], [-1, 0], 5.5) == pytest.approx(0.649, rel=0.1)
    assert last.sample("pressure", [[-1.001, 0]])[0] == pytest.approx(12.06, rel=0.02)


@pytest.mark.parametrize("degrees", [0, 1, 20, 45])
def test_a_stream_along_a_plane_wall_stays_uniform_at_the_full_dt(solve, degrees):
    """At one degree, the slivers that are too thin to count leave dents in the wall."""
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    stream = STREAM | {"velocity_x": 2 * cos, "velocity_y": 2 * sin}
    text = case_text([32, 32], stream, 0.3, boundary={"x_lower": stream, "y_lower": stream})
    _, last = solve(text, mesh__solid=f"y * {cos} - x * {sin} < 0.12495")
    assert last.range("pressure") == pytest.approx((1, 1), abs=2e-3 if degrees == 1 else 1e-4)
    assert last.step == np.floor(0.3 * 32 * (2 * cos + 2 * sin + 2) / 0.8 + 1e-9) + 1


@pytest.mark.parametrize("wall", [0.25, 0.2501, 0.2812])
def test_a_shock_along_a_sliver_of_cells_stays_plane(solve, wall):
    text = case_text([32, 32], tube((1, 0, 1), (0.125, 0, 0.1)), 0.2, boundary={"x_lower": "outlet", "y": "wall"})
    density = solve(text, mesh__solid=f"y < {wall}")[1].uniform("density")
    assert abs(density[:, 8:] - density[:, -1:]).max() < 1e-12


def test_a_solid_on_the_faces_of_cells_is_the_domains_wall(solve):
    blast = {"density": 1, "pressure": "where(hypot(x - 0.4, y - 0.35) < 0.1, 10, 0.1)"}
    sides = {"default": "wall", "x_lower": "outlet"}
    _, inner = solve(case_text([32, 32], blast, 0.3, boundary=sides), mesh__solid="y > 0.5")
    _, outer = solve(
        case_text([32, 32], blast, 0.3, lower=[0, -0.5], upper=[1, 0.5], boundary=sides), mesh__solid="y < 0"
    )
    np.testing.assert_allclose(inner.uniform("density")[:, :16], outer.uniform("density")[:, 16:], rtol=1e-9)


@pytest.mark.parametrize("solid", ["hypot(x - 0.6, y - 0.5) < 0.21", "abs(x - 0.7 + 0.3 * y) < 0.004 or y < 0.03 * x"])
@pytest.mark.filterwarnings("ignore::amr.case.cautions.CaseWarning")
def test_nothing_leaks_while_levels_come_and_go(solve, solid):
    blast = {"density": 1, "pressure": "where(hypot(x - 0.2, y - 0.4) < 0.1, 100, 0.1)"}
    first, last = solve(
        case_text([32, 32], blast, 0.25, levels=2, boundary=WALLS, refine=COME_AND_GO), mesh__solid=solid
    )
    assert_conserved(first, last, ["density", "energy"])
    if "abs" in solid:  # a plate, one finest cell thick, shields the right side
        cells = last.leaf_cells("pressure")
        assert cells["pressure"][cells["x"] > 0.75] == pytest.approx(0.1, rel=1e-12)


def test_the_step_has_its_bow_shock_and_mach_stem_where_woodward_and_colella_found_them(run):
    """At t = 4 their shock stands at x = 0.31 on the floor, and its stem over the step's face."""
    last, _, history = outcome = run("forward_step", mesh__max_level=0)
    outcome.assert_sound()
    assert 0.6 - shock_along(last, [0.6, 0], [-0.6, 0], 5) == pytest.approx(0.31, abs=0.025)
    assert 1 - shock_along(last, [1, 1], [-1, 0], 5) == pytest.approx(0.6, abs=0.03)
    face = last.uniform("pressure")[47, :16].mean() * 0.2
    assert history["force_x"][-1] == pytest.approx(face, rel=0.02)


def test_a_gauge_in_a_solid_is_refused(make_case):
    with pytest.raises(InputError, match=r"output.gauges.core is at .* within mesh.solid"):
        amr.Simulation(make_case("bow_shock", output__gauges={"core": [0, 0]}))


@pytest.mark.long
def test_a_cone_has_taylor_and_maccolls_shock_and_keeps_a_swirl(run, solve):
    slope, stream = np.tan(np.radians(20)), STREAM | {"velocity_x": 0, "velocity_y": 3}
    changes = {"mesh__coordinates": "cylindrical", "equations__swirl": True}
    text = case_text([64, 96], stream, 1.2, upper=[1, 1.5], levels=1, boundary={"y_lower": stream})
    last, _, history = outcome = run(text, mesh__solid=f"x < (y - 0.2) * {slope}", **changes)
    outcome.assert_sound()
    assert shock_angle(last, 1, 1.7) == pytest.approx(29.61, abs=0.5)
    cells = last.leaf_cells("pressure", "solid")
    assert cells["pressure"][(cells["solid"] > 0) & (cells["y"] > 0.8)] == pytest.approx(2.791, rel=0.02)
    assert history["force_y"][-1] == pytest.approx(2.791 * np.pi * (1.3 * slope) ** 2, rel=0.01)

    blast = {"density": 1, "velocity_phi": "2 * x * y", "pressure": "where(hypot(x, y - 0.2) < 0.1, 100, 0.5)"}
    text = case_text([32, 32], blast, 0.25, levels=2, boundary=WALLS, refine=COME_AND_GO)
    first, last = solve(text, mesh__solid="hypot(x - 0.15, y - 0.6) < 0.2", **changes)
    assert_conserved(first, last, ["density", "energy", "angular_momentum"])


@pytest.mark.long
def test_viscous_flow_sticks_to_a_solid_that_lies_within_cells(run):
    """Along a pipe under gravity, and between a turning rod and that pipe."""
    radius, inner, viscosity, gravity = 0.8712, 0.25, 0.2, 0.05

    def flow(lower, sides):
        equations = {"viscosity": viscosity, "gravity": [0, gravity], "sound_speed": 2, "swirl": True}
        sides |= {"y": "periodic", "solid": "no_slip"}
        text = case_text(
            [32, 16], {"density": 1}, 7, lower=[lower, 0], upper=[1, 8], boundary=sides, equations=equations
        )
        outcome = run(text, mesh__coordinates="cylindrical", mesh__solid=f"x > {radius}")
        outcome.assert_sound()
        cells = outcome.last.leaf_cells("velocity_y", "velocity_phi", "solid")
        return {name: values[cells["solid"] == 0] for name, values in cells.items()}, outcome.history

    cells, history = flow(0, {"x_upper": "no_slip"})
    exact = gravity / (4 * viscosity) * (radius**2 - cells["x"] ** 2)
    assert abs(cells["velocity_y"] - exact).max() < 0.01 * exact.max()
    assert history["force_y"][-1] == pytest.approx(gravity * np.pi * radius**2 * 8, rel=0.002)

    cells, _ = flow(inner, {"x_lower": {"kind": "no_slip", "velocity_phi": 0.1}})
    exact = 0.1 * (radius**2 / cells["x"] - cells["x"]) / (radius**2 / inner - inner)
    assert abs(cells["velocity_phi"] - exact).max() < 0.01 * exact.max()


@pytest.mark.long
def test_a_sphere_has_billigs_stand_off_and_the_pitot_pressure(run):
    """He gives 0.143 exp(3.24 / M^2) radii."""
    stream = STREAM | {"velocity_z": 0}
    sides = {"x_lower": stream, "y_lower": "wall", "z_lower": "wall"}
    text = case_text([40, 48, 48], stream, 2.5, lower=[-1.4, 0, 0], upper=[-0.4, 1.2, 1.2], block=8, boundary=sides)
    last = run(text, mesh__solid="hypot(x, y, z) < 1").last
    assert shock_along(last, [-1, 0, 0], [-0.4, 0, 0], 5.5) == pytest.approx(0.205, rel=0.1)
    assert last.sample("pressure", [[-1.01, 0, 0]])[0] == pytest.approx(12.06, rel=0.03)
    assert last.integral("solid") == pytest.approx(np.pi * 0.6**2 * (3 - 0.6) / 12, rel=1e-3)


@pytest.mark.long
@pytest.mark.parametrize("levels", [0, 2])
def test_a_lake_pushes_on_its_dam_and_a_wave_stays_behind_it(run, levels):
    """Most blocks are at rest, and the last ones reach past the sides."""
    initial = {"bed": -0.3, "surface": "where(x > 0.65 + 0.2 * y, -0.2, 0.02 * (hypot(x - 0.2, y - 0.2) < 0.05))"}
    text = water([99, 67], initial, 0.6, levels=levels, boundary="wall", equations={"gravity": 1})
    last, _, history = outcome = run(text, mesh__solid="0.6 < x - 0.2 * y < 0.7")
    outcome.assert_sound()
    push = (0.3**2 - 0.1**2) / 2
    assert [history["force_x"][0], history["force_y"][0]] == pytest.approx([push, -0.2 * push], rel=1e-4)
    assert history["total_depth"] == pytest.approx(last.integral("depth"), rel=1e-12)
    cells = last.leaf_cells("surface")
    assert cells["surface"][cells["x"] - 0.2 * cells["y"] > 0.65] == pytest.approx(-0.2, abs=1e-13)


@pytest.mark.long
def test_a_users_class_meets_a_smooth_wall(solve, tmp_path):
    """The gravest mode of sound in a round room, where J0'(k) = 0, after half a period."""
    k, bessel = 3.8317059702, " + ".join(f"(-(x^2 + y^2) * 3.6704926605)^{n} / {factorial(n) ** 2}" for n in range(14))
    text = own(tmp_path, SOUND, "Sound", [64, 64], {"excess": bessel, "u": 0, "v": 0}, np.pi / k, lower=-1.1, upper=1.1)
    first, last = solve(text, mesh__solid="hypot(x, y) > 1")
    before, after = (state.leaf_cells("excess")["excess"] for state in (first, last))
    assert abs(after + before).mean() < 2e-3
    assert_conserved(first, last, ["excess"])
