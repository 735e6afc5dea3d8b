"""Refining on derived fields, and in regions that test fields."""

import numpy as np
import pytest
from flows import case_text, l1_error

import amr

SWIRL = "exp(0.5 - (x^2 + y^2) / 0.02)"
ONE = {"where": "density > 1e9", "min_level": 2}  # so that all share a kernel
FIELDS = ["density", "pressure", "vorticity", "temperature", "speed", "schlieren"]


def plane(initial, end, levels=2, fields=FIELDS, region=ONE, **refine):
    refine |= {"fields": fields, "regions": [region]}
    return case_text([64, 64], initial, end, lower=-1.0, levels=levels, block=8, boundary="periodic", refine=refine)


def vortex(speed=0.01):
    """Steady, at a Mach number of about `speed`."""
    swirl = {"velocity_x": f"-{speed} * y / 0.1 * {SWIRL}", "velocity_y": f"{speed} * x / 0.1 * {SWIRL}"}
    return swirl | {"density": 1.4, "pressure": f"1 - 0.7 * {speed}^2 * {SWIRL}^2"}


def test_a_slow_vortex_is_refined_on_its_vorticity_and_gains_by_it(solve):
    def error(state):
        return l1_error(state, "velocity_y", lambda x, y: 0.1 * x * np.exp(0.5 - (x**2 + y**2) / 0.02))

    ignored = solve(plane(vortex(), 2, fields=FIELDS[:2]))[1]
    first, last = solve(plane(vortex(), 2, fields=["vorticity"]))
    assert ignored.tree.finest == 0
    for state in (first, last):
        assert state.sample("level", [[0, 0], [0.1, 0.1], [0.9, 0.9], [-0.9, 0]]).tolist() == [2, 2, 0, 0]
    assert error(last) < 0.15 * error(ignored)


def test_the_mesh_follows_the_shape_of_a_vortex_and_not_its_strength_or_drift(solve):
    drifting = vortex() | {"velocity_x": f"0.5 + {vortex()['velocity_x']}"}
    trees = [solve(plane(flow, 0, fields=["vorticity"]))[0].tree for flow in (vortex(), vortex(1e-6), drifting)]
    assert trees[0] == trees[1] == trees[2]


def test_rounding_errors_refine_nothing(solve):
    still = {"density": "1 + 1e-14 * noise(1)", "pressure": "1 + 1e-14 * noise(2)", "velocity_x": "1e-14 * noise(3)"}
    assert [state.tree.finest for state in solve(plane(still, 0.1))] == [0, 0]


@pytest.mark.long
def test_vorticity_that_appears_later_is_found(solve):
    push = case_text(
        [64, 64],
        {"density": 1, "pressure": 1},
        0.3,
        levels=1,
        boundary="periodic",
        equations={"gravity": ["1e-3 * exp(-((y - 0.5) / 0.05)^2)", 0]},
        refine={"fields": "vorticity"},
    )
    first, last = solve(push)
    assert first.tree.finest == 0
    assert last.sample("level", [[0.3, 0.46], [0.3, 0.05]]).tolist() == [1, 0]


def test_a_derived_field_refines_as_the_primitive_one_that_it_equals(solve):
    """At one density the temperature is the pressure."""
    blast = {"density": 1, "pressure": "1 + 5 * exp(-(x^2 + y^2) / 0.003)"}
    by_pressure, by_temperature = (solve(plane(blast, 0, fields=[name]))[0] for name in ("pressure", "temperature"))
    assert by_pressure.tree.finest == 2
    assert (by_temperature.uniform("level") >= by_pressure.uniform("level")).all()
    assert len(by_temperature.tree) < 1.2 * len(by_pressure.tree)


def test_a_region_on_a_field_moves_with_it(make_case):
    blob = {"density": "1 + 3 * exp(-((x + 0.4)^2 + y^2) / 0.02)", "velocity_x": 4, "pressure": 1}
    simulation = amr.Simulation(make_case(plane(blob, 0.2, region=ONE | {"where": "density > 2"}, tolerance="inf")))
    while simulation.time < 0.2:
        cells = simulation.snapshot().leaf_cells("density")
        assert (cells["level"][cells["density"] > 2] == 2).all()
        assert not cells["level"][abs(cells["y"]) > 0.75].any()
        simulation.advance(steps=3)
    assert simulation.snapshot().sample("level", [[-0.4, 0], [0.4, 0]]).tolist() == [0, 2]


def test_a_region_on_a_field_may_hold_the_mesh_back(solve):
    blobs = {
        "density": "1 + (hypot(x - 0.5, y) < 0.1) + 9 * (x < -0.1) * (1 + (hypot(x + 0.55, y) < 0.1))",
        "pressure": 1,
    }
    first, _ = solve(plane(blobs, 0, region={"where": "density > 5", "max_level": 0}))
    assert first.sample("level", [[0.5, 0.1], [-0.55, 0.1]]).tolist() == [2, 0]


@pytest.mark.long
def test_fields_are_tested_in_the_units_of_the_case_in_float32(solve):
    def cloud(unit, precision):
        initial = {"density": f"{unit} * (1 + 3 * exp(-(x^2 + y^2) / 0.02))", "pressure": unit}
        text = plane(initial, 0, region=ONE | {"where": f"density > 2 * {unit}"}, tolerance=0.1)
        return solve(text, compute__precision=precision)[0].tree

    assert cloud(2.0**-80, "float32") == cloud(1, "float64")
