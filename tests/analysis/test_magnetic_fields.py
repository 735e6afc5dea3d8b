"""The files of a magnetised gas give the exact derived fields, units and exports."""

import json
from dataclasses import replace

import numpy as np
import pytest
from magnetised import CURRENT, IDEAL, ISOTHERMAL, PLASMA, VORTICITY, exact, plasma_frame
from running import command
from synthetic import gas, make_frame, make_grid, make_tree

from amr.analysis import Snapshot
from amr.storage import write_frame

KINDS = ["snapshot", "checkpoint"]


def assert_exact(state, settings=IDEAL, names=None):
    cells = state.leaf_cells()
    expected = exact(*(cells.get(axis, 0) for axis in "xyz"), settings)
    for name in names or expected:
        np.testing.assert_allclose(state.leaf_cells(name)[name], expected[name], rtol=1e-12, atol=1e-13, err_msg=name)


@pytest.mark.parametrize("settings", [IDEAL, ISOTHERMAL], ids=["ideal", "isothermal"])
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("dimensions", [1, 2, 3])
def test_derived_fields_count_three_components_and_the_fields_energy(dimensions, kind, settings):
    state = Snapshot(plasma_frame(dimensions, kind, settings))
    assert_exact(state, settings)
    current, vorticity = CURRENT[dimensions], VORTICITY[dimensions]
    curls = {"current": np.linalg.norm(current), "vorticity": 5 if dimensions == 2 else np.linalg.norm(vorticity)}
    for n, axis in enumerate("xyz"):
        curls |= {f"current_{axis}": current[n], f"vorticity_{axis}": vorticity[n]}
    for name, value in (curls | {"div_b": 0}).items():
        assert state.range(name) == pytest.approx((value, value), abs=1e-11), name
    assert ("energy" in state.fields + state.derived_fields) == (settings == IDEAL)


def test_a_checkpoints_divergence_is_that_of_its_faces():
    """The faces are those of B = (3 x, -y), on cells of every level."""
    frame = plasma_frame(2, "checkpoint")
    widths = frame.tree.grid.spacing(0) / 2.0 ** frame.tree.level[:, None, None, None, None]
    frame.fields["magnetic_x_slope"][...] = 3 * widths[..., 0] / 2
    frame.fields["magnetic_y_slope"][...] = -widths[..., 1] / 2
    assert Snapshot(frame).range("div_b") == pytest.approx((2, 2), rel=1e-14)


def test_beta_is_infinite_where_there_is_no_field():
    none = dict.fromkeys(("magnetic_y", "magnetic_z"), lambda x, y, z: 0)
    state = Snapshot(plasma_frame(1, pressure=lambda x, y, z: 3, magnetic_x=lambda x, y, z: 2 * (x > 0.32), **none))
    assert state.range("beta") == (1.5, np.inf)
    assert state.integral("1 / beta") == pytest.approx((2.3 - 0.32) / 1.5)
    assert state.range("alfven_speed")[0] == 0


@pytest.mark.parametrize("kind", KINDS)
def test_a_tracer_keeps_its_name_and_changes_no_other_field(kind):
    names = ["beta", "magnetic_pressure", "current_x"]
    stored = (lambda x, y, z: 0.25) if kind == "snapshot" else (lambda x, y, z: 0.25 * PLASMA["density"](x, y, z))
    state = Snapshot(plasma_frame(2, kind, more=f"tracers = {names}", **dict.fromkeys(names, stored)))
    assert [state.range(name) for name in names] == [(0.25, 0.25)] * 3
    assert_exact(state, names=["pressure", "energy", "alfven_speed"])
    assert state.range("current") == pytest.approx([62**0.5] * 2)


def test_a_parameter_hides_a_magnetic_field_in_expressions_and_an_own_field_replaces_it():
    more = '[parameters]\nbeta = 0.5\n[output.fields]\nmagnetic_pressure = "4 * beta"'
    state = Snapshot(plasma_frame(2, more=more))
    assert (state.range("6 * beta"), state.range("magnetic_pressure")) == ((3, 3), (2, 2))
    assert_exact(state, names=["beta", "energy"])


def test_a_gas_with_tracers_of_those_names_is_not_magnetised():
    names = ["magnetic_x", "magnetic_y", "magnetic_z", "div_b"]
    frame = make_frame(make_tree(make_grid(3), 0), gas(3) | dict.fromkeys(names, lambda x, y, z: 0.5))
    state = Snapshot(replace(frame, case=f"{frame.case}tracers = {names}\n"))
    assert not state.is_magnetised
    assert "beta" not in state.derived_fields


@pytest.mark.parametrize("kind", KINDS)
def test_a_subclass_is_magnetised_and_has_a_pressure_if_that_is_known(kind):
    frame = plasma_frame(2, kind)
    case = frame.case.replace('"mhd"', '"mine.py:Mine"')
    assert_exact(Snapshot(replace(frame, case=f'{case}[inputs."equations.kind"]\ngas = "ideal"\n')))
    own_state = Snapshot(replace(frame, case=case))
    assert_exact(own_state, names=["alfven_speed", *["speed", "beta"] * (kind == "snapshot")])
    assert not {"mach", "pressure", "energy"} & set(own_state.derived_fields)


def test_units_follow_from_the_pressure_or_from_that_of_the_field():
    def labels(units):
        found = Snapshot(plasma_frame(2, settings=ISOTHERMAL, more=f"[output]\nunits = {{ {units} }}")).unit_labels()
        names = "magnetic_z", "current_z", "div_b", "magnetic_pressure", "alfven_speed", "beta"
        return [*(str(found.field(name)) for name in names), str(found.total("magnetic_x"))]

    bases, per_length = 'length = "m", time = "s", mass = "kg"', "kg^0.5/(m^1.5 s)"
    assert labels(bases) == ["kg^0.5/(m^0.5 s)", per_length, per_length, "kg/(m s^2)", "m/s", "", "kg^0.5 m^1.5/s"]
    assert labels('length = "m", magnetic_field = "Bo"') == ["Bo", "Bo/m", "Bo/m", "", "", "", "Bo m^2"]


def test_the_commands_find_a_checkpoint_equal_to_its_snapshot(tmp_path):
    snapshot, checkpoint = (tmp_path / f"{kind}.hdf" for kind in KINDS)
    for path in (snapshot, checkpoint):
        write_frame(path, plasma_frame(2, path.stem))
    norms = json.loads(command("diff", snapshot, checkpoint, "--json").stdout)
    assert set(norms) == {*PLASMA, "div_b", "momentum_x", "momentum_y", "momentum_z", "energy"}
    assert max(norm["max"] for norm in norms.values()) < 1e-12
    assert json.loads(command("info", checkpoint, "--json").stdout)["intact"]
    command("export", checkpoint, "--level", 0, "--field", "current_z", "-o", tmp_path / "a.npz")
    np.testing.assert_allclose(np.load(tmp_path / "a.npz")["current_z"], 5)
