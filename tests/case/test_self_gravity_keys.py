"""What a case with self-gravity may not have."""

import pytest
from flows import case_text

from amr.errors import InputError

OWN = {"self_gravity": {"constant": 1, "boundary": "isolated"}}
GAS = {"density": 1, "pressure": 1}


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"equations__self_gravity": True}, "must be a table"),
        ({"equations__self_gravity__constant": 0}, "constant must be"),
        ({"equations__self_gravity__tolerance": 0.5}, "tolerance must be"),
        ({"equations__self_gravity__boundary": "periodic"}, "x has neither"),
        ({"equations__tracers": ["potential"]}, "needs the name potential"),
        ({"equations__equilibrium": GAS}, "does not work with equations.equilibrium"),
        ({"boundary__y": "wall"}, r'symmetry = \["y_lower"\]'),
        ({"equations__self_gravity__symmetry": ["x_lower"]}, "that side must be a wall"),
        ({"mesh__solid": "x < 0.1"}, "mesh.solid does not work"),
        ({"mesh__cells": [30, 33, 32]}, r"nearest that works is \[32, 32, 32\]"),
        ({"mesh__cells": [24, 24, 24], "mesh__block": 12}, "mesh.block must be 4 or 8"),
        ({"mesh__upper": [8, 1, 1]}, r"nearest that works is \[64, 32, 32\]"),
        ({"refine__jeans": 0}, "refine.jeans must be"),
    ],
)
def test_what_does_not_work_is_refused_by_name(make_case, changes, words):
    with pytest.raises(InputError, match=words):
        make_case(case_text([32] * 3, GAS, 1, equations=OWN), **changes)


def test_the_jeans_length_needs_self_gravity(make_case):
    with pytest.raises(InputError, match=r"refine\.jeans needs equations\.self_gravity"):
        make_case(case_text([32], GAS, 1, refine={"jeans": 8}))


@pytest.mark.parametrize(("cells", "block"), [(20, 4), (40, 8), (96, 16)])
def test_the_default_block_is_one_that_multigrid_can_halve(make_case, cells, block):
    assert make_case(case_text([cells] * 3, GAS, 1, equations=OWN)).mesh.block == block
