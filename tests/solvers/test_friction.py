"""Friction of water, whose cube root is the solver's own."""

import numpy as np
import pytest
from flows import water


@pytest.mark.parametrize("depth", [3e-6, 1e-3, 0.7, 1.0, 4100.0])
def test_friction_has_mannings_power_of_the_depth(solve, depth):
    """One backward Euler step of du/dt = -g n^2 u^2 / h^(4/3), which is so long that it halves the speed."""
    step = 1e-5
    roughness = (2 * depth ** (4 / 3) / (9.81 * step)) ** 0.5
    initial, equations = {"bed": 0, "depth": depth, "velocity_x": 1}, {"manning": roughness, "dry_depth": 1e-9}
    _, last = solve(water([8], initial, step, boundary="periodic", equations=equations))
    assert last.step == 1
    np.testing.assert_allclose(last.uniform("velocity_x"), 0.5, rtol=1e-14)


def test_so_it_has_in_float32(solve):
    """An open side asks for the friction of its own states, which are in float64."""
    initial, equations = {"bed": 0, "depth": 0.7, "velocity_x": 1}, {"manning": (2 * 0.7 ** (4 / 3) / 9.81e-5) ** 0.5}
    text = water([64], initial, 1e-5, boundary="outflow", equations=equations)
    _, last = solve(text, compute__precision="float32")
    np.testing.assert_allclose(last.uniform("velocity_x")[4:-4], 0.5, rtol=1e-6)
