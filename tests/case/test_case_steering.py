"""A case's own fields, integrals, sections and regions, as they are read and refused."""

import re
from dataclasses import replace

import numpy as np
import pytest
from flows import case_text, water
from running import command, table
from synthetic import gas_frame, make_frame, make_grid, make_tree

import amr
from amr.case import Expression, parse_case
from amr.case.cautions import CaseWarning
from amr.storage import write_frame

GAS = case_text([16, 16], {"density": 1, "pressure": 1}, 1, levels=1, parameters={"r": 2})
STIFF = {"equations.rates": {"energy": "-density"}}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"output.integrals.m": "densty"}, 'output.integrals.m uses the unknown name "densty". Did you mean density?'),
        ({"output.integrals.total_energy": 1}, "has the name of one of history.csv's own columns"),
        ({"output.integrals": {"=1+1": 1}}, "needs a name that a spreadsheet reads as plain text"),
        ({"output.integrals": {"1e5": 1}}, "a letter first"),
        ({"output.integrals": {f"i{n}": 1 for n in range(33)}}, "has 33 entries, and the limit is 32"),
        ({"output.integrals.m": "substeps"} | STIFF, "uses substeps, which only the files hold"),
        ({"output.integrals.m": "__import__('os')"}, "cannot be read as an expression"),
        ({"output.sections": {"@s": [[0, 0], [1, 1]]}}, "needs a name that a spreadsheet"),
        ({"output.sections.time": [[0, 0], [1, 1]]}, "the first column of sections.csv"),
        ({"output.sections.s": [[0, 0], [1, 1.5]]}, "output.sections.s[1] is outside the domain: y = 1.5"),
        ({"output.sections.s": [0, 1]}, "must be two or more points"),
        ({"output.sections.s": [[0, 1], [0, 1]]}, "has no length"),
        ({"output.gauge_every": 0.1}, "has nothing to sample"),
        ({"output.gauge_every": 1e-9, "output.gauges.g": [0, 0]}, "gives more than 1000000 rows"),
        ({"output.fields.density": 1}, "names the field density, but that is another field"),
        ({"output.fields.mach": 1}, "that is a derived field"),
        ({"output.fields.r": 1}, "has the name of a parameter"),
        (
            {"output.fields": {"a": "b", "b": 1}},
            "output.fields.a uses b, but a field may use only those that are defined",
        ),
        ({"output.fields.temperature": "2 * temperature"}, "uses temperature, but a field may use only"),
        ({"refine.fields": ["vorticty"]}, "Did you mean vorticity?"),
        ({"refine.fields": ["level"]}, 'not "level"'),
        ({"refine.fields": "e", "output.fields.e": "vorticity^2"}, "names e, which uses a gradient"),
        ({"refine.regions": {"where": "depth > 1", "min_level": 1}}, 'where uses the unknown name "depth"'),
        ({"refine.regions": [{"where": "mach > 1", "min_level": 1}] * 17}, "17 entries that test fields"),
        ({"initial.density": "2 + noise"}, "uses noise without a seed"),
        ({"initial.density": "2 + noise(1, x)"}, "a size that is not a constant above 0"),
        ({"time.end": "noise(1)"}, "uses noise, which varies from place to place"),
    ],
)
def test_a_mistake_is_refused_with_its_cause(changes, message):
    with pytest.raises(amr.InputError, match=re.escape(message)) as caught:
        parse_case(GAS, overrides=changes)
    assert "\n" not in str(caught.value)


def test_fields_that_double_in_length_are_refused_before_they_grow_large():
    fields = {"f0": "density"} | {f"f{n + 1}": f"f{n} + f{n}" for n in range(60)}
    with pytest.raises(amr.InputError, match="has over 1000 terms"):
        parse_case(GAS, overrides={"output.fields": fields, "output.integrals.m": "f60"})


def test_names_that_a_case_had_for_itself_stay_its_own():
    changes = {"parameters": {"noise": 0.1, "level": 0.5}, "initial.density": "1 + noise * noise(1)"}
    case = parse_case(GAS, overrides=changes | {"refine.regions": [{"where": "y < level", "min_level": 1}]})
    assert case.refine.regions[0].where == Expression.parse("y < 0.5")
    assert parse_case(case.to_toml()) == case
    with pytest.warns(CaseWarning, match=r"uses the parameter level\. To test the field"):
        case.with_overrides({"refine.regions.0.where": "level > 0"})


@pytest.mark.parametrize(
    "text",
    [
        *(
            case_text([8] * axes, {"density": 1, "pressure": 1}, 0, equations={"tracers": ["dye"]})
            for axes in (1, 2, 3)
        ),
        case_text([8, 8], {"density": 1}, 0, equations={"sound_speed": 2, "gas_constant": 3}),
        water([8, 8], {"depth": 1}, 0),
        case_text([8], {"value": 1}, 0, kind="advection", equations={"velocity": [1]}),
    ],
)
def test_a_case_and_a_reader_know_the_same_fields_by_the_same_formulas(text):
    case, random = parse_case(text), np.random.default_rng(0)
    known, tree = case.quantities(), make_tree(make_grid(case.mesh.dimensions), 0)
    fields = {
        name: lambda x, y, z: 1 + random.random(np.broadcast(x, y, z).shape) for name in case.physics().shown_fields
    }
    state = amr.Snapshot(replace(make_frame(tree, fields), case=case.to_toml()))
    assert set(known.in_snapshots) == {*state.fields, *state.derived_fields}
    for name in known.derived.keys() - {"schlieren", "vorticity", *(f"vorticity_{axis}" for axis in "xyz")}:
        found = Expression("", known.expanded((name,))).evaluate(**state.leaf_cells())
        np.testing.assert_allclose(found, state.leaf_cells(name)[name], rtol=1e-14)


def test_a_reader_knows_the_fields_of_the_case_and_takes_expressions():
    fields = {"entropy": "log(pressure / density^r)", "twice": "2 * entropy + x + t"}
    state = amr.Snapshot(replace(gas_frame(2), case=parse_case(GAS, overrides={"output.fields": fields}).to_toml()))
    cells = state.leaf_cells("density", "pressure", "twice", "twice / r")
    np.testing.assert_allclose(
        cells["twice"], 2 * np.log(cells["pressure"] / cells["density"] ** 2) + cells["x"] + 0.25
    )
    np.testing.assert_array_equal(cells["twice / r"], cells["twice"] / 2)
    assert "twice" in state.derived_fields
    with pytest.raises(amr.InputError, match=r'The field uses the unknown name "presure"\. Did you mean pressure'):
        state.integral("2 * presure")


def test_an_expression_is_exported_under_a_title_that_stays_text(tmp_path):
    write_frame(tmp_path / "gas.hdf", gas_frame(1))
    done = command("export", "gas.hdf", "-f", "density", "-f", "-max(density, 0)", "-o", "gas.csv", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    columns = table(tmp_path / "gas.csv")
    np.testing.assert_array_equal(columns["(-max(density, 0))"], -columns["density"])


def test_a_stored_expression_is_never_run(tmp_path):
    text = f"[output.fields]\nbad = \"open('{tmp_path}/made', 'w')\"\n"
    state = amr.Snapshot(replace(gas_frame(2), case=text))
    with pytest.raises(amr.InputError, match="has no field 'bad'"):
        state.range("bad")
    assert not list(tmp_path.iterdir())
