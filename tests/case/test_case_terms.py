"""Rates, cooling tables, diffusion, walls and equilibria, as a case gives them. Nothing here compiles."""

import numpy as np
import pytest

from amr.case import parse_case
from amr.case.cautions import CaseWarning
from amr.errors import InputError

BOX = "mesh = { lower = [0, 0], upper = [2, 1], cells = [16, 8] }\ntime.end = 10\n"
GAS = BOX + "initial = { density = 1, pressure = 1e5 }\n"
CURVE = "1e4 1e-23\n1e5 1e-21\n1e6 1e-22\n"
RESTING = {"density": "exp(-y)", "pressure": "exp(-y)"}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "curve.txt").write_text(CURVE)


def load(text=GAS, **changes):
    """A key with no table is one of [equations]."""
    keys = (key.replace("__", ".") if "__" in key else f"equations.{key}" for key in changes)
    return parse_case(text, overrides=dict(zip(keys, changes.values(), strict=True)))


def wall(**entries):
    return {"viscosity": 1, "conductivity": 1, "boundary__y": {"kind": "no_slip"} | entries}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"rates": {"pressure": 1}}, "Rates are those of the conserved fields, per volume: density, momentum_x"),
        ({"rates": {"energy": "-densty"}}, 'rates.energy uses the unknown name "densty". Did you mean density?'),
        ({"rates": {"energy": "log(-density)"}}, "rates.energy is nan at x = 0.00390625, y = 0.00195312, density = 1"),
        ({"rates": {"energy": "-T"}}, "Did you mean temperature?"),
        ({"boundary__y": {"kind": "wall", "temperature": 1}}, "has no effect without equations.conductivity"),
        ({"cooling": "curve.txt"}, "cooling must name a table"),
        ({"cooling": {"file": "curve.txt", "log": True}}, "holds 1e+06, which is no logarithm"),
        ({"cooling": {"file": "curve.txt", "floor": 1e7}}, "floor must be below the table's last temperature"),
        ({"cooling": {"file": "curve.txt", "scale": -1}}, "scale must be above 0"),
        ({"viscosity": -1}, "viscosity must be 0 or more"),
        ({"conductivity": "1 / (temperature - 1e5)"}, "conductivity is inf at"),
        ({"diffusivity": 1}, "diffusivity is that of tracers, and the gas has none"),
        ({"sound_speed": 1}, "initial.pressure. The gas is isothermal"),
        ({"sound_speed": 1, "gamma": 1.4}, "sound_speed is given together with gamma"),
        ({"sound_speed": 1, "conductivity": 1}, "conductivity needs a gas with an energy"),
        ({"boundary__y": "no_slip"}, "needs equations.viscosity"),
        (wall(velocity_y=1), "gives velocity_y to a wall across y, which can only slide"),
        (wall(kind="wall", velocity_x=1), "velocity_x has no effect on a wall that slips"),
        (wall(temperature="x - 1"), "temperature reaches -0.9375. It must be positive"),
        (wall(temperature=1) | {"conductivity": 0}, "temperature has no effect without equations.conductivity"),
        ({"equilibrium": RESTING}, "its pressure changes by -0.117503, and its weight is 0"),
        ({"equilibrium": RESTING, "gravity": [0, "-1 - t"]}, "needs a gravity that does not change"),
        ({"equilibrium": RESTING, "gravity": [0, -1], "boundary__y": {"kind": "open"}}, "is open, which does not work"),
        ({"equilibrium": RESTING, "gravity": [0, -1], "boundary__y": "periodic"}, "another pressure at each end of y"),
        ({"scheme__reconstruction": "weno", "mesh__block": 4}, "needs blocks of 8 cells or more"),
        ({"conductivity": 1, "parameters__gas_constant": 287}, "does not set equations.gas_constant"),
    ],
)
def test_a_bad_term_is_refused_with_its_place_and_cause(changes, message):
    with pytest.raises(InputError) as caught:
        load(**changes)
    assert message in str(caught.value)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("4 -23\n5 -21\n", "gives -23 at a temperature of 4, and both must be above 0. If they are logarithms"),
        ("1e4 1\n1e6 2\n1e5 3\n", "temperature 100000 on line 3, after 1000000. Temperatures must rise"),
        ("1e4 1\n1e5 nan\n1e6 3\n", "no value on line 2"),
        ("1e4 1\n1e5 0\n1e6 3\n", "Give a small loss instead of 0"),
        ("1e4 1\n", "one row, and a curve needs two or more"),
        pytest.param("".join(f"{n + 1} 1\n" for n in range(10_001)), "the limit is 10000", id="long"),
    ],
)
def test_a_bad_table_is_refused(tmp_path, table, message):
    (tmp_path / "curve.txt").write_text(table)
    with pytest.raises(InputError, match=r"equations.cooling cannot use .*curve.txt") as caught:
        load(cooling={"file": "curve.txt"})
    assert message in str(caught.value)


@pytest.mark.parametrize(
    ("table", "options"),
    [
        ("# log T, log L\n6 -22\n5 -21\n4 -23\n", {"log": True}),
        ("T (K);n_e;Lambda\r\n1,0E+04;1;1,0E-23\r\n1,0E+05;1;1,0E-21\r\n1,0E+06;1;1,0E-22\r\n", {"column": 3}),
        ("10 0\n1.0D+04 1.0D-23\n1.0D+05 1.0D-21\n1.0D+06 1.0D-22\n", {}),
    ],
)
def test_a_table_reads_the_same_however_it_is_saved(tmp_path, table, options):
    (tmp_path / "curve.txt").write_text(table)
    curve = load(cooling={"file": "curve.txt"} | options).equations.cooling
    np.testing.assert_allclose(np.exp([curve.temperatures, curve.losses]).T, np.loadtxt(CURVE.splitlines()))


@pytest.mark.parametrize(("constant", "words"), [(1e3, "the gas starts below it, at 100"), (1e-3, "reaches 1e\\+08")])
def test_a_gas_outside_its_table_gets_a_warning(constant, words):
    with pytest.warns(CaseWarning, match=words):
        load(cooling={"file": "curve.txt"}, gas_constant=constant)


def test_a_case_with_every_term_is_written_as_it_was_read():
    terms = {"rates": {"energy": "density * t"}, "cooling": {"file": "curve.txt", "floor": 2e4}, "gas_constant": 1e-5}
    terms |= {"gravity": [0, -1], "equilibrium": RESTING, "boundary__x": {"kind": "wall", "temperature": 1e5}}
    case = load(BOX, **terms, **wall(velocity_x="sin(t)", temperature=2e5))
    again = parse_case(case.to_toml())
    assert (again.equations.terms, again.boundary, again.initial) == (case.equations.terms, case.boundary, case.initial)
    assert case.initial["pressure"].evaluate(x=np.zeros(1), y=np.ones(1)) == pytest.approx(np.exp(-1))
