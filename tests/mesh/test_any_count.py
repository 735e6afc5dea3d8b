"""Meshes whose cell counts no block divides."""

import numpy as np
import pytest
from flows import assert_conserved, case_text, tube, water

SOD = tube((1, 0, 1), (0.125, 0, 0.1))


@pytest.mark.parametrize("rows", [1, 2, 17, 19])
def test_a_strip_of_any_width_holds_the_tube(solve, rows):
    """Its cells are so tall that they hardly shorten dt."""
    _, line = solve(case_text([64], SOD, 0.5, boundary="wall"))
    _, strip = solve(case_text([64, rows], SOD, 0.5, upper=[1, 1e12], boundary="wall"))
    assert strip.uniform("density").shape == (64, rows)
    assert abs(strip.uniform("density").T - line.uniform("density")).max() < 1e-6


@pytest.mark.parametrize("cells", [[33, 18], [35, 47]])
def test_a_blast_stays_symmetric_and_whole_though_only_the_upper_sides_lie_within_blocks(solve, cells):
    blast = {"density": 1, "pressure": "1 + 30 * exp(-((x - 0.5)^2 + (y - 0.5)^2) / 0.01)"}
    density = solve(case_text(cells, blast, 0.4, boundary="wall"))[1].uniform("density")
    np.testing.assert_allclose(density, density[::-1, ::-1], rtol=1e-9)
    first, last = solve(case_text(cells, blast, 0.4, boundary="wall", levels=2))
    assert last.tree.finest == 2
    assert_conserved(first, last, ["density", "energy"])


@pytest.mark.long
def test_a_raster_runs_on_its_own_cells_and_is_fed_through_its_upper_sides(run):
    x, y = np.meshgrid(np.arange(393), np.arange(244), indexing="ij")
    bed = 0.002 * x + 0.3 * np.cos(y / 20)
    sides = {"default": "wall", "x_upper": {"discharge": 3}, "y_upper": [{"where": "x > 380", "discharge": 2}, "wall"]}
    text = water([393, 244], {"depth": 0}, 20, upper=[393, 244], boundary=sides, equations={"manning": 0.03})
    last, *_ = outcome = run(text, initial__bed=bed)
    outcome.assert_sound()
    assert last.tree.grid.block == 16
    np.testing.assert_allclose(last.uniform("bed"), bed, atol=1e-12)
    assert last.integral("depth") == pytest.approx(5 * 20, rel=1e-12)
