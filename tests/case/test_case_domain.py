"""Coordinates, cell counts and the walls of solids, as a case gives them."""

import pytest
from flows import case_text, own

from amr.case import parse_case
from amr.errors import InputError

GAS = {"density": 1, "pressure": 1}
BARE = """
import taichi as ti
from solvers import Equations

class Pair(Equations):
    fields = ("a", "b")

    @ti.func
    def flux(self, w, axis: ti.template()):
        return w

    @ti.func
    def wave_speeds(self, w, axis: ti.template()):
        return 1.0, 1.0

class Mirrored(Pair):
    @ti.func
    def reflect(self, q, axis: ti.template()):
        return ti.Vector([q[0], -q[1]])
"""


def gas(cells=(32, 32), **changes):
    return parse_case(
        case_text(cells, GAS, 1), overrides={key.replace("__", "."): value for key, value in changes.items()}
    )


@pytest.mark.parametrize(
    ("cells", "changes", "block"),
    [
        ([393, 244], {}, 16),
        ([100, 36], {}, 4),
        ([100, 36], {"scheme__reconstruction": "weno"}, 16),
        ([100, 37], {"boundary__x": "periodic"}, 20),
        ([100, 36], {"mesh__block": 32}, 32),
        ([1], {}, 16),
    ],
)
def test_blocks_need_divide_only_periodic_axes(cells, changes, block):
    case = gas(cells, **changes)
    assert (list(case.mesh.cells), case.mesh.block) == (cells, block)
    assert parse_case(case.to_toml()) == case


def test_the_axis_needs_no_key_and_a_swirl_no_switch():
    case = gas(mesh__coordinates="Cylindrical", initial__velocity_phi="x", equations__tracers=["dye"])
    assert [part.kind for part in case.boundary.parts] == ["wall", "outflow", "outflow", "outflow"]
    assert case.physics().primitive_fields[-2:] == ("velocity_phi", "dye")
    assert parse_case(case.to_toml()) == case
    assert "velocity_phi" not in gas(mesh__coordinates="cylindrical").physics().primitive_fields


def test_a_solid_sticks_if_the_default_side_does():
    viscous = {"mesh__solid": "x < y", "equations__viscosity": 1}
    assert not gas(**viscous).boundary.no_slip
    assert gas(boundary__default="no_slip", **viscous).boundary.no_slip
    case = gas(boundary__default="no_slip", boundary__solid="wall", **viscous)
    assert not parse_case(case.to_toml()).boundary.no_slip


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (
            {"mesh__coordinates": "polar"},
            'mesh.coordinates must be "cartesian", "cylindrical", "spherical" or "geographic"',
        ),
        ({"mesh__coordinates": "spherical"}, "has only x for the radius. The mesh is 2D"),
        ({"mesh__coordinates": "cylindrical", "mesh__lower": [-1, 0]}, "x is a radius, but mesh.lower starts it at -1"),
        ({"mesh__coordinates": "cylindrical", "boundary__x_lower": "outflow"}, "boundary.x_lower lies at r = 0"),
        ({"mesh__coordinates": "cylindrical", "boundary__default": "periodic"}, "x is the radius"),
        ({"mesh__coordinates": "cylindrical", "initial__velocity_z": 1}, "The swirl is velocity_phi"),
        ({"equations__swirl": True}, 'equations.swirl needs mesh.coordinates = "cylindrical"'),
        ({"mesh__cells": [37, 32], "boundary__x": "periodic"}, r"periodic axes, \[37\]. Make those \[36\] or \[38\]"),
        ({"mesh__block": 12, "boundary__y": "periodic"}, r"12 does not divide \[32\]. .* \[24\] or \[36\]"),
        ({"boundary__solid": "wall"}, "boundary.solid has no effect without mesh.solid"),
        ({"mesh__solid": "x < y", "boundary__solid": "no_slip"}, "needs equations.viscosity"),
        ({"mesh__solid": "x < y", "boundary__solid": {"kind": "no_slip", "velocity_x": 1}}, "A solid stands still"),
        ({"mesh__solid": "x < y", "equations__tracers": ["solid"]}, "needs the name solid for its own field"),
        ({"mesh__solid": "x < y", "output__integrals": {"force_x": 1}}, "one of history.csv's own columns"),
    ],
)
def test_what_cannot_work_is_refused_by_name(changes, message):
    with pytest.raises(InputError, match=message):
        gas(**changes)


def test_water_is_curved_only_about_an_upright_axis():
    with pytest.raises(InputError, match="does not work with water, but for cylindrical in 1D"):
        parse_case(
            case_text([32, 32], {"depth": 1}, 1, kind="shallow_water"), overrides={"mesh.coordinates": "cylindrical"}
        )


@pytest.mark.parametrize(
    ("name", "changes", "message"),
    [
        ("Pair", {"mesh.solid": "x < y"}, "mesh.solid has walls, but Pair does not say how its fields mirror"),
        ("Mirrored", {"mesh.coordinates": "cylindrical"}, "Mirrored has no method `hoop_stress`"),
    ],
)
def test_a_class_must_say_what_it_does_to_walls_and_wedges(tmp_path, name, changes, message):
    with pytest.raises(InputError, match=message):
        parse_case(own(tmp_path, BARE, name, [32, 32], {"a": 0, "b": 0}, 1), overrides=changes)
