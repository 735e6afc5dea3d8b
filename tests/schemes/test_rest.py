"""Blocks of water at rest are left as they are. A subclass is always stepped, and so is the reference."""

import numpy as np
import pytest
from flows import assert_identical, own, water
from running import no_picture, table  # noqa: F401

import amr

STEPPED = "from solvers import ShallowWater\n\n\nclass Stepped(ShallowWater):\n    pass\n"
# A wave starts in one corner of a bay, crosses still water and runs up a dry beach.
BAY = {
    "bed": "0.5 * x - 0.35 + 0.02 * sin(25 * y)",
    "surface": "where(hypot(x - 0.1, y - 0.1) < 0.08, 0.1, 0)",
}
MESH = {"block": 8, "boundary": {"default": "wall", "x_upper": "outflow"}}


def resting(simulation):
    """The blocks that rested in the last step of their level or the one before."""
    pool = simulation._stepper.engine.pool
    return np.count_nonzero(pool.buffers["blocks"].read()[pool.listing().slot]["rested"].all(axis=1))


@pytest.mark.parametrize("levels", [0, 2])
def test_resting_changes_no_answer(make_case, tmp_path, levels):
    arguments, tables = ([64, 64], BAY, 0.9), MESH | {"levels": levels}
    texts = water(*arguments, **tables), own(tmp_path, STEPPED, "Stepped", *arguments, **tables)
    ours, reference = (amr.Simulation(make_case(text)) for text in texts)
    for time in (0.05, 0.3, 0.9):
        for simulation in (ours, reference):
            simulation.advance(until=time)
        found, expected = ours.snapshot(), reference.snapshot()
        assert (found.step, found.tree) == (expected.step, expected.tree)
        for field in ("depth", "max_depth", "arrival_time"):
            np.testing.assert_allclose(found.uniform(field), expected.uniform(field), atol=1e-9)
        assert resting(ours) > 0  # the top of the beach stays dry


def test_the_least_ripple_wakes_a_block(solve):
    initial = {"bed": -1, "surface": "where(x < 0.1, 1e-11, 0)"}
    _, last = solve(water([64, 64], initial, 0.5 / 9.81**0.5, **MESH))
    assert last.sample("surface", [[0.5, 0.5]]) == pytest.approx(0.5e-11, rel=0.05)


def test_a_side_that_lets_water_in_wakes_dry_land(solve):
    sides = {"default": "wall", "x_lower": {"discharge": "0.01 * (t > 0.5)"}}
    _, last = solve(water([64, 64], {"bed": 0, "depth": 0}, 1.0, block=8, boundary=sides))
    assert last.integral("depth") == pytest.approx(0.005, rel=1e-10)


@pytest.mark.usefixtures("no_picture")
@pytest.mark.parametrize("levels", [0, 2])
def test_a_resumed_run_rests_where_the_unbroken_one_does(make_case, tmp_path, levels):
    text = water([64, 64], BAY, 0.3, levels=levels, **MESH)
    whole = amr.run(make_case(text), tmp_path / "whole")
    amr.run(make_case(text, time__max_steps=whole.steps // 3), tmp_path / "parts")
    amr.run(make_case(text), tmp_path / "parts", resume=True)
    last, history = amr.open(tmp_path / "whole"), table(tmp_path / "whole" / "history.csv")
    assert_identical(last, amr.open(tmp_path / "parts"))
    np.testing.assert_equal(table(tmp_path / "parts" / "history.csv"), history)
    assert history["total_depth"][-1] == pytest.approx(last.integral("depth"), rel=1e-14)
