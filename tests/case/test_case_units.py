"""The table output.units."""

from dataclasses import replace

import pytest
from synthetic import make_frame, make_grid, make_tree

from amr.analysis import Snapshot
from amr.case import load_case, parse_case
from amr.errors import InputError
from amr.runner.changes import RecordedCase, fixed_settings


def test_units_are_stored_only_if_given_and_do_not_bind_a_resume():
    plain, units = load_case("sod"), {"length": "µm", "time": "s", "pressure": "N/m^2"}
    assert "units" not in plain.to_toml()
    assert plain.with_overrides({"output.units": {}}).to_toml() == plain.to_toml()
    text = plain.with_overrides({"output.units": units}).to_toml()
    assert parse_case(text, "case.toml").output.units == units
    assert fixed_settings(RecordedCase(text)) == fixed_settings(RecordedCase(plain.to_toml()))


@pytest.mark.parametrize("name", ["sod", "cooling_cloud", "tracers3d", "island_tsunami", "rayleigh_taylor"])
def test_every_field_of_a_snapshot_or_a_checkpoint_may_have_a_unit(name):
    case = load_case(name)
    physics, tree = case.physics(), make_tree(make_grid(case.mesh.dimensions), 0)
    for kind, stored in (("snapshot", physics.shown_fields), ("checkpoint", physics.fields + physics.record_fields)):
        frame = make_frame(tree, dict.fromkeys(stored, lambda x, y, z: 1), kind)
        state = Snapshot(replace(frame, case=case.to_toml()))
        units = dict.fromkeys(state.fields + state.derived_fields, "u")
        assert case.with_overrides({"output.units": units}).output.units == units


def test_the_names_that_a_case_defines_may_have_units():
    output = {"fields": {"heat": "1"}, "integrals": {"cold_mass": "1"}, "sections": {"Main St.": [0.5]}}
    units = {"heat": "J", "cold_mass": "kg", "Main St.": "l/s"}
    assert load_case("sod", {"output": output | {"units": units}}).output.units == units


@pytest.mark.parametrize(
    ("units", "message"),
    [
        ("SI", "output.units must be a table"),
        ({"lenght": "m"}, "unknown key output.units.lenght. Did you mean output.units.length?"),
        ({"rho": "kg"}, "Did you mean output.units.density?"),
        ({"froude": "1"}, "unknown key output.units.froude"),
        ({"length": 1000}, "converts nothing"),
        ({"length": " "}, "1 to 32 characters"),
        ({"length": "m" * 33}, "1 to 32 characters"),
        ({"length": "m\n"}, "control character"),
        *(({"length": text}, "spreadsheet") for text in ("=1+1", " +m", "-", "@m", "m;=A1", 'm"', "m,s")),
    ],
)
def test_a_bad_unit_is_explained(units, message):
    with pytest.raises(InputError) as caught:
        load_case("sod", {"output.units": units})
    (line,) = str(caught.value).splitlines()
    assert message in line
