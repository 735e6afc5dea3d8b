"""The keys of each kind of equations, sides in parts, Python functions and a user's own class."""

import inspect
import os
import pickle

import numpy as np
import pytest

from amr.case import Raster, Series, load_case, parse_case
from amr.errors import InputError

BOX = "mesh = { lower = [0, 0], upper = [2, 1], cells = [16, 8] }\ntime.end = 10\n"
GAS = BOX + "initial = { density = 1, pressure = 1 }\n"
WATER = BOX + 'equations.kind = "Shallow water"\ninitial.surface = 1\n'
DYE = BOX + 'equations = { kind = "advection", velocity = ["-y * t", 0] }\ninitial.value = "x"\n'

BURGERS = """\
import taichi as ti
from solvers import Equations


class Burgers(Equations):
    fields = ("u",)
    parameters = ("rate",)
    coefficient_names = ("drag", "lift")
    rate = 0.5

    @ti.func
    def flux(self, w, axis):
        return self.rate * w * w

    @ti.func
    def wave_speeds(self, w, axis):
        return w[0], w[0]
"""


@pytest.fixture
def own(tmp_path):
    def load(code=BURGERS, overrides=None):
        (tmp_path / "Mine.py").write_text(code)
        os.utime(tmp_path / "Mine.py", (0, 0))
        (tmp_path / "a.toml").write_text(BOX + 'equations.kind = "Mine.py:Burgers"\ninitial.u = 1')
        return load_case(tmp_path / "a.toml", overrides)

    return load


def test_gravity_and_tracers_reach_the_gas():
    case = parse_case(GAS, overrides={"equations": {"gravity": [0, "-1 - t"], "tracers": ["dye", "Salt"]}})
    assert (case.physics().coefficients, case.physics().tracers) == (("gravity_y",), ("dye", "Salt"))
    assert case.equations.coefficients["gravity_y"].evaluate(t=1) == -2
    assert case.initial["Salt"].constant == 0
    assert parse_case(case.to_toml()) == case


def test_shallow_water_has_a_bed_and_one_level():
    case = parse_case(WATER, overrides={"equations.manning": 0.03, "equations.gravity": 1})
    assert {name: value.constant for name, value in case.initial.items()} == {
        "bed": 0,
        "velocity_x": 0,
        "velocity_y": 0,
        "surface": 1,
    }
    assert (case.physics().gravity, case.equations.dry_depth, case.physics().coefficients) == (1, 1e-5, ("manning",))
    assert parse_case(WATER.replace("surface = 1", "depth = 0")).initial["depth"].constant == 0


def test_a_side_is_its_parts_in_order():
    parts = [{"where": "0.5 < x < 1", "discharge": "2 * t"}, {"where": "x < t", "kind": "Wall"}, {"depth": 1}]
    case = parse_case(WATER, overrides={"boundary.y_upper": parts})
    inflow, wall, rest = case.boundary.sides[1][1]
    assert [inflow.kind, wall.kind, rest.kind] == ["discharge", "wall", "prescribed"]
    assert (inflow.fields["discharge"].evaluate(t=3), wall.where.variables, rest.where) == (6, {"x", "t"}, None)
    assert parse_case(case.to_toml()) == case


def test_a_table_is_a_series_or_a_profile_by_its_key(tmp_path):
    (tmp_path / "a.txt").write_text("0 1\n2 3\n")
    file, line = {"file": tmp_path / "a.txt"}, {"mesh": {"lower": 0, "upper": 2, "cells": 8}}
    water = parse_case(WATER, overrides=line | {"equations.manning": file, "equations.rain": file})
    assert [type(value) for value in water.equations.coefficients.values()] == [Raster, Series]
    with pytest.raises(InputError, match='Add along = "x" or along = "t"'):
        parse_case(DYE, overrides=line | {"equations.velocity": file})
    dye = parse_case(DYE, overrides=line | {"equations.velocity": file | {"along": "t"}})
    assert dye.equations.coefficients["velocity_x"].evaluate(t=1) == 2
    assert parse_case(dye.to_toml()) == dye


@pytest.mark.parametrize(
    ("text", "key", "value", "message"),
    [
        (GAS, "equations.gravity", -1, "an entry for x and y"),
        (GAS, "equations.gravity", [0, "log(y - 1)"], "equations.gravity[1] is nan at y ="),
        (GAS, "equations.manning", 1, 'a key of kind = "shallow_water"'),
        (GAS, "equations.tracers", ["a", "A"], "another field"),
        (GAS, "equations.tracers", ["energy"], "another field"),
        (GAS, "equations.tracers", ["a/b"], "A name is a letter"),
        (GAS, "equations.tracers", ["gid"], "a part of the output files"),
        (GAS, "equations.tracers", ["mach"], "a derived field"),
        (GAS, "equations.tracers", ["z"], "a coordinate"),
        (GAS, "initial.bed", 0, 'needs kind = "shallow_water"'),
        (GAS, "boundary.x.discharge", 1, 'needs kind = "shallow_water"'),
        (DYE, "equations.velocity", None, "equations.velocity is missing"),
        (WATER, "mesh", {"lower": [0] * 3, "upper": [1] * 3, "cells": [8] * 3}, "one or two dimensions"),
        (WATER, "equations.manning", -0.1, "must be 0 or more"),
        (WATER, "equations.rain", "1 - t", "equations.rain is -"),
        (WATER, "equations.maning", 0.1, "Did you mean equations.manning?"),
        (WATER + "parameters.manning = 0.03", "name", "a", "does not set equations.manning"),
        (WATER, "initial.depth", 1, "together with surface"),
        (WATER, "initial.surface", None, "or initial.depth"),
        (WATER, "initial.bed", "dem.asc", 'Write { file = "dem.asc" }'),
        (WATER, "initial.bed", {"path": "dem.asc"}, "Did you mean initial.bed.file?"),
        (WATER, "boundary.x", {"depth": 1, "surface": 1}, "together with surface"),
        (WATER, "boundary.x", {"discharge": 1, "surface": 1}, "together with discharge"),
        (WATER, "boundary.x", {"discharge": -1}, "must be 0 or more"),
        (WATER, "boundary.x_lower", {"discharge": "5 - t"}, "boundary.x_lower.discharge is -"),
        (WATER, "boundary.x", {"discharge": "y"}, "may depend only on t"),
        (WATER, "boundary.x", {"discharge": 1, "where": "y < t"}, "boundary.x.where uses t"),
        (WATER, "boundary.x_lower", {"discharge": 1, "where": "y > 40"}, "applies nowhere"),
        (WATER, "boundary.x", {"where": "y < 1"}, "not what"),
        (WATER, "boundary.x", {"kind": "wall", "depth": 1}, "a kind or fields"),
        (WATER, "boundary.x", ["wall", "outflow"], "never apply"),
        (WATER, "boundary.x", [{"where": "y < 1", "kind": "periodic"}, "wall"], "only a whole side"),
        (WATER, "boundary.x", [], "from 1 to 32"),
    ],
)
def test_a_bad_value_gives_one_line_that_names_its_cause(text, key, value, message):
    with pytest.raises(InputError) as caught:
        parse_case(text, overrides={key: value})
    (line,) = str(caught.value).splitlines()
    assert message in line


def test_a_function_gets_whole_arrays_and_must_be_passed_again():
    def density(x, y):
        x += y
        return x + 1

    case = parse_case(GAS, overrides={"initial.density": density, "initial.pressure": lambda x, y: 2})
    assert case.initial["density"].evaluate(x=[[0], [1]], y=[0, 2]).tolist() == [[1, 3], [2, 4]]
    assert case.initial["pressure"].evaluate(x=[0, 1], y=0).tolist() == [2, 2]
    with pytest.raises(InputError, match=r"initial\.density was a Python function"):
        parse_case(case.to_toml())
    again = {f"initial.{name}": case.initial[name].function for name in ("density", "pressure")}
    assert parse_case(case.to_toml(), overrides=again) == case


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x: x, "TypeError"),
        (lambda x, y: x.T, "returned shape"),
        (lambda x, y: None, "real numbers"),
        (lambda x, y: 1 if x > 0 else 2, r"test_case_equations.py, line \d+: ValueError"),
    ],
)
def test_a_faulty_function_is_named_by_its_key(function, message):
    with pytest.raises(InputError, match=rf"initial\.density .*{message}"):
        parse_case(GAS, overrides={"initial.density": function})


def test_a_function_that_fails_later_is_still_an_input_error():
    density = parse_case(GAS, overrides={"initial.density": lambda x, y: np.ones((5, 7))}).initial["density"]
    with pytest.raises(InputError, match=r"initial\.density must give a value for each point"):
        density.evaluate(x=[0, 1], y=0)


def test_a_class_takes_its_parameters_and_coefficients_from_the_case(own):
    case = own(overrides={"equations.rate": "1/4", "equations.lift": "x"})
    assert (case.physics().rate, case.physics().coefficients, own().physics().rate) == (0.25, ("lift",), 0.5)
    assert parse_case(case.to_toml()) == case == pickle.loads(pickle.dumps(case))


def test_a_class_that_extends_a_built_in_kind_keeps_its_keys(own):
    code = "import solvers\nclass Burgers(solvers.Euler):\n    pass\n"
    case = own(code, {"equations.gamma": 2, "equations.gravity": [0, -1], "initial": {"density": 1, "pressure": 1}})
    assert (case.physics().heat_capacity, case.physics().coefficients) == (1, ("gravity_y",))
    assert parse_case(case.to_toml()) == case


def test_an_edit_of_the_same_size_and_date_gives_a_new_class_with_its_own_source(own, tmp_path):
    first = own()
    assert type(own().physics()) is type(first.physics())
    second = own(BURGERS.replace("* w * w", "* w + w"))
    assert type(second.physics()) is not type(first.physics())
    (tmp_path / "Mine.py").unlink()
    assert "* w + w" in inspect.getsource(second.physics().flux)
    assert "* w * w" in inspect.getsource(first.physics().flux)
    assert not list(tmp_path.glob("__pycache__"))


@pytest.mark.parametrize(
    ("clean", "typed", "message"),
    [
        ("rate = 0.5", "rate = = 0.5", "Mine.py, line 9: SyntaxError"),
        ("rate = 0.5", "rate = 1 / 0", "Mine.py, line 9: ZeroDivisionError"),
        ("import taichi as ti", "raise SystemExit(3)", "Mine.py, line 1: SystemExit"),
        ("class Burgers", "class Burger", 'no class "Burgers". Did you mean Burger?'),
        ("(Equations)", "", "Mine.py, line 5: Burgers is not a set of equations"),
        ("def flux", "def flax", "Mine.py, line 5: TypeError: Burgers has no method `flux`"),
        ("rate = 0.5", "def __init__(self, *a, **k): [][0]", "Mine.py, line 9: IndexError"),
        ("rate = 0.5", "def __init__(self, *a, **k): pass", "must call super().__init__"),
        ('("u",)', '("u", "x")', "Mine.py, line 5: Burgers names the field x"),
        ('("drag", "lift")', '("drag", "rate")', "distinct names"),
    ],
)
def test_a_mistake_in_a_class_points_into_its_file(own, clean, typed, message):
    with pytest.raises(InputError) as caught:
        own(BURGERS.replace(clean, typed))
    (line,) = str(caught.value).splitlines()
    assert message in line


def test_a_system_without_a_mirror_has_no_walls(own):
    with pytest.raises(InputError, match="needs a `reflect` method"):
        own(BURGERS.replace('("u",)', '("u", "v")'), {"initial.v": 0, "boundary.x": "wall"})
