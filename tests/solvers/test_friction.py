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
