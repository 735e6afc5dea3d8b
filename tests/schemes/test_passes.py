"""Many tracers are stepped a few at a time. A subclass steps all of them at once, and so is the reference."""

import numpy as np
import pytest
from flows import case_text, own

import amr

AT_ONCE = "from solvers import Euler\n\n\nclass AtOnce(Euler):\n    pass\n"


@pytest.mark.parametrize("cells", [[32, 32], pytest.param([16, 16, 16], marks=pytest.mark.long)], ids=["2D", "3D"])
def test_passes_give_what_one_would(make_case, tmp_path, cells):
    """Five tracers take two passes that overlap. Each has bounds of its own, which an oblique flow presses on."""
    dyes = {f"dye{n}": f"where(hypot(x - 0.{n + 3}, y - 0.5) < 0.2, {n + 1}, {-n})" for n in range(5)}
    gas = {"density": 1, "velocity_x": 1, "velocity_y": -0.7, "pressure": "where(hypot(x - 0.5, y - 0.4) < 0.2, 9, 1)"}
    equations = {"tracers": list(dyes), "gravity": [0.0, -1.0, 0.0][: len(cells)]}
    sides = {"default": "wall", "x_upper": "outflow"}
    arguments, tables = (cells, gas | dyes, 0.05), {"levels": 1, "block": 8, "boundary": sides, "equations": equations}
    texts = case_text(*arguments, **tables), own(tmp_path, AT_ONCE, "AtOnce", *arguments, **tables)
    ours, reference = simulations = [amr.Simulation(make_case(text)) for text in texts]
    assert [simulation._stepper.engine.config.passes.count for simulation in simulations] == [2, 1]
    for simulation in simulations:
        simulation.advance()
    found, expected = ours.snapshot(), reference.snapshot()
    assert found.tree == expected.tree
    for field in found.fields:
        np.testing.assert_allclose(found.uniform(field), expected.uniform(field), atol=1e-10)
    for n, dye in enumerate(dyes):
        assert -n - 1e-12 <= found.range(dye)[0] < found.range(dye)[1] <= n + 1 + 1e-12
    assert max(ours._stepper.books.balance().values()) < 1e-13
