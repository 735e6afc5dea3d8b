"""A run's books, and what it reads in them."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from flows import assert_conserved, case_text, water
from random_cases import CLASSES
from running import command, no_picture, run_arguments, table  # noqa: F401

import amr
from amr.runner.audit import Audit, Extremes

STREAM = {"density": 2, "velocity_x": 3, "pressure": 1}


def test_the_columns_hold_what_a_stream_carries_through_the_sides(run):
    outcome = run(case_text([32], STREAM, 0.5, levels=2))
    outcome.assert_sound()
    history, fields = outcome.history, {"density": 6, "momentum_x": 19, "energy": 3 * (1 / 0.4 + 9 + 1)}
    released = ["step", "time", "dt", "blocks_0", "blocks_1", "blocks_2", *(f"total_{field}" for field in fields)]
    assert list(history)[: len(released)] == released
    for field, flux in fields.items():
        for account, rate in {"inflow": flux, "outflow": flux, "source": 0, "fix": 0}.items():
            np.testing.assert_allclose(history[f"{account}_{field}"], rate * history["time"], rtol=1e-13)


def test_a_closed_box_stays_closed_while_cells_at_its_walls_are_repaired(run):
    initial = {"density": "where(hypot(x - 0.3, y - 0.1) < 0.1, 1, 0.001)", "pressure": 0.001}
    text = case_text([32, 32], initial | {"velocity_x": 3, "velocity_y": -1}, 0.2, boundary="wall")
    outcome = run(text)
    assert outcome.summary["fallbacks"] > 0
    assert_conserved(run(text, time__end=0).last, outcome.last, ["density", "energy"])
    assert max(outcome.history[f"{way}_density"][-1] for way in ("inflow", "outflow")) < 1e-16


def test_what_a_class_takes_away_after_a_step_is_a_fix(run):
    text = case_text([32], {"value": "1 + (x < 0.25)"}, 0.1, kind=f"{CLASSES}:Clipped", boundary="periodic")
    outcome = run(text)
    outcome.assert_sound()
    assert outcome.history["fix_value"][-1] == pytest.approx(outcome.last.integral("value") - 1.25, rel=1e-12)
    assert outcome.history["fix_value"][-1] < -0.2


@pytest.mark.usefixtures("no_picture")
def test_a_released_checkpoint_keeps_its_books_from_where_it_resumes(make_case, tmp_path):
    checkpoint = shutil.copy(Path(__file__).parents[1] / "released/files/shear_hdf5_chk_0000.hdf", tmp_path)
    result = amr.run(make_case(amr.open(checkpoint).case_text, time__end=0.5), tmp_path, resume=True)
    history = table(tmp_path / "history.csv")
    area = amr.open(tmp_path).leaf_cells("depth")["volume"].sum()
    assert history["source_depth"][-1] == pytest.approx(0.005 * 0.25 * area, rel=1e-12)
    assert result.summary["balance"]["depth"] < 1e-11


DAM = water([64], {"bed": 0, "depth": "where(x < 0.5, 1, 0)"}, 0.15)


def test_the_closing_message_gives_the_books(make_case, tmp_path):
    finished = command(*run_arguments(make_case(DAM), tmp_path / "run"))
    said, left = " ".join(finished.stdout.split()), table(tmp_path / "run" / "history.csv")["outflow_depth"][-1]
    assert left > 0.01
    for part in ("The balance is out by", "retries", "cell repairs", f" in, {left:.6g} out", "Top speed"):
        assert part in said


@pytest.fixture
def audited(make_case):
    """The warnings of a sound run, after its records were changed to those of an unsound one."""

    def warnings(change=lambda stepper: None, top_speed=6.0):
        simulation = amr.Simulation(make_case(DAM, time__end=0.5))
        simulation.advance()
        change(simulation._stepper)
        return Audit(simulation._stepper, Extremes(top_speed)).findings()["warnings"]

    return warnings


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda stepper: stepper.books.opening.update(depth=0.5001), "The books of depth do not close: 0.0002"),
        (lambda stepper: stepper.engine.clock.update(fallbacks=1000), "Repairs are widespread"),
        (lambda stepper: stepper.engine.clock.update(short_steps=100), "The time step collapsed"),
    ],
    ids=["balance", "repairs", "dt"],
)
def test_signs_of_a_wrong_answer_are_warned_of(audited, change, message):
    assert audited() == []
    (warning,) = audited(change)
    assert message in warning


def test_water_that_outruns_its_fall_is_warned_of(audited):
    """The dam's front runs at 2 sqrt(g h), which is 6.3."""
    (warning,) = audited(top_speed=9.0)
    assert "Water reached a speed of 9" in warning


def test_a_time_step_that_really_collapses_is_warned_of(run):
    side = {"density": 1, "velocity_x": "where(t < 0.5, 3, 3000)", "pressure": 1}
    with pytest.warns(UserWarning, match="The time step collapsed"):
        outcome = run(case_text([32], STREAM, 0.51, boundary={"x_lower": side}))
    assert any("collapsed" in warning for warning in outcome.summary["warnings"])


def test_a_worker_that_waits_in_vain_ends_the_run(make_case):
    """The queue is made to forget its first task, so no worker ever gets one."""
    simulation = amr.Simulation(make_case("sod", compute__workers=2))
    engine = simulation._stepper.engine
    engine.control.update(patience=12)
    engine.queue.update(published=[0])
    with pytest.raises(amr.RunError, match="waited in vain"):
        simulation.advance()
