"""The device's formulas for a magnetised gas have the exact values, and steer and measure a run."""

import numpy as np
import pytest
from flows import case_text
from magnetised import CURRENT, IDEAL, ISOTHERMAL, PLASMA, VORTICITY, exact, plasma_frame

from amr.analysis import Snapshot
from amr.case import Expression, parse_case
from amr.case.quantities import slope

STILL = {"density": 1, "pressure": 1, "magnetic_z": 1}
POINTWISE = ("magnetic_field", "magnetic_pressure", "alfven_speed", "speed", "mach", "temperature")


@pytest.mark.parametrize("settings", [IDEAL, ISOTHERMAL], ids=["ideal", "isothermal"])
@pytest.mark.parametrize("dimensions", [1, 2, 3])
def test_each_formula_is_exact_and_known_to_the_files_too(dimensions, settings):
    equations = {"gas_constant": 2} | ({"gamma": 1.25} if settings == IDEAL else {"sound_speed": 3})
    initial = STILL if settings == IDEAL else {"density": 1}
    known = parse_case(case_text([16] * dimensions, initial, 1, kind="mhd", equations=equations)).quantities()
    point = np.array([0.3, 0.7, 0.2])
    expected = exact(*point, settings)
    state = {name: expected[name] for name in known.physics.primitive_fields}
    for axis, step in zip("xyz"[:dimensions], np.eye(3), strict=False):
        state |= {slope(name, axis): field(*point + step) - field(*point) for name, field in PLASMA.items()}
    current, vorticity = CURRENT[dimensions], VORTICITY[dimensions]
    expected |= {"current": np.linalg.norm(current), "vorticity": 5 if dimensions == 2 else np.linalg.norm(vorticity)}
    for n, axis in enumerate("xyz"):
        expected |= {f"current_{axis}": current[n], f"vorticity_{axis}": vorticity[n]}
    assert {*POINTWISE, "beta", "current", "vorticity_x"} < set(known.derived)
    for name in set(known.derived) - {"schlieren"}:
        found = Expression("", known.expanded((name,))).evaluate(**state)
        assert found == pytest.approx(expected[name], rel=1e-13), name
    snapshot = Snapshot(plasma_frame(dimensions, settings=settings))
    assert set(known.in_snapshots) == {*snapshot.fields, *snapshot.derived_fields}


def test_a_users_names_stay_the_users():
    output = {"fields": {"current": "4 * beta"}, "integrals": {"a": "6 * beta", "b": "current", "c": "alfven_speed"}}
    tables = {"equations": {"tracers": ["alfven_speed"]}, "parameters": {"beta": 0.5}, "output": output}
    case = parse_case(case_text([16, 16], STILL | {"alfven_speed": 0}, 1, kind="mhd", **tables))
    programs = [case.quantities().expanded(formula.program) for formula in case.output.integrals.values()]
    assert programs == [(3.0,), (2.0,), ("alfven_speed",)]


def test_a_run_refines_on_its_current_and_its_integrals_are_those_of_its_files(run):
    """A Harris sheet: B_x = tanh(y / 0.05), which is held apart by the gas's pressure."""
    sheet = {"density": 1, "pressure": "1 - tanh(y / 0.05)^2 / 2", "magnetic_x": "tanh(y / 0.05)"}
    sheet |= {"velocity_z": "0.1 * sin(pi * x)", "magnetic_z": "0.1 * cos(pi * x)"}
    names = [*POINTWISE, "beta", "energy", "current", "current_y^2", "current_z", "vorticity_y^2"]
    integrals = {f"integral {n}": name for n, name in enumerate(names)}
    sides = {"x": "periodic", "y": "outflow"}
    tables = {"refine": {"fields": ["current"], "tolerance": 0.1}, "output": {"integrals": integrals}}
    state, _, history = run(
        case_text([64, 64], sheet, 0.02, kind="mhd", lower=-1.0, levels=2, block=8, boundary=sides, **tables)
    )
    assert state.sample("level", [[0.3, 0.01], [0.3, 0.9], [-0.5, -0.9]]).tolist() == [2, 0, 0]
    assert state.integral("current_z") == pytest.approx(-4, rel=3e-3)
    for column, name in integrals.items():
        assert history[column][-1] == pytest.approx(state.integral(name), rel=1e-12), name
