"""Integrals, sections, gauges between root steps, and a callback."""

from pathlib import Path
from tempfile import mkdtemp
from types import SimpleNamespace

import numpy as np
import pytest
from flows import assert_identical, case_text, fixed, water
from running import TUBE, Listener, assert_same_run, checkpoints, no_picture, snapshots, summary, table  # noqa: F401

import amr
from amr.engine.engine import Engine
from amr.runner import Run

pytestmark = pytest.mark.usefixtures("no_picture")

WAVE = {"density": "1 + 0.2 * sin(2 * pi * x)", "velocity_x": 1, "velocity_y": 0.5, "pressure": 1}
INTEGRALS = {
    "mass": "density",
    "cold mass": "density * (temperature < 1)",
    "enstrophy": "vorticity^2",
    "mixed": "heat * x + mach * t + level + entropy + momentum_y + energy",
}


def plane(initial=WAVE, end=0.1, **output):
    """All share a kernel."""
    output = {
        "fields": {"heat": "pressure / 0.4"},
        "integrals": INTEGRALS,
        "sections": {"s": [[0, 0], [1, 1]]},
    } | output
    refine = fixed("0.3 < x < 0.6 and 0.3 < y < 0.6", 3)
    return case_text([32, 32], initial, end, levels=3, block=8, boundary="periodic", refine=refine, output=output)


@pytest.fixture
def measure(make_case, tmp_path):
    def outcome(text, **changes):
        folder = amr.run(make_case(text, **changes), Path(mkdtemp(dir=tmp_path))).output
        return SimpleNamespace(folder=folder, **{path.stem: table(path) for path in folder.glob("*.csv")})

    return outcome


def test_integrals_are_those_of_the_snapshots_whatever_the_workers(measure):
    text = plane(WAVE | {"velocity_y": "0.3 * sin(2 * pi * x)"}, snapshot_every=0.05)
    found = measure(text)
    assert list(found.history)[-4:] == list(INTEGRALS)
    np.testing.assert_allclose(found.history["mass"], found.history["total_density"], rtol=1e-14)
    assert found.history["enstrophy"][0] == pytest.approx((0.3 * 2 * np.pi) ** 2 / 2, rel=0.02)
    assert found.history["cold mass"][0] == pytest.approx(0.5 + 0.2 / np.pi, rel=1e-3)
    for snapshot in amr.snapshots(found.folder):
        (row,) = np.flatnonzero(found.history["time"] == snapshot.time)
        for name, formula in INTEGRALS.items():
            assert found.history[name][row] == pytest.approx(snapshot.integral(formula), rel=1e-13)
    other = measure(text, compute__workers=3)
    np.testing.assert_equal([other.history, other.sections], [found.history, found.sections])


def test_a_uniform_stream_crosses_any_line_at_its_exact_rate(measure):
    random = np.random.default_rng(0)
    lines = [*random.random((20, 2, 2)), *(random.integers(0, 9, (count, 2)) / 8 for count in [2] * 40 + [6] * 10)]
    lines = {f"line {n}": line.tolist() for n, line in enumerate(lines) if np.ptp(line, axis=0).any()}
    found = measure(plane(WAVE | {"density": 2}, 0.02, sections=lines))
    np.testing.assert_array_equal(found.sections["time"], found.history["time"])
    for name, line in lines.items():
        dx, dy = np.subtract(line[-1], line[0])
        np.testing.assert_allclose(found.sections[name], 2 * (dy - 0.5 * dx), atol=1e-13)


def test_a_periodic_side_is_one_section_from_either_end(measure):
    found = measure(plane(sections={"low": [[0, 0], [0, 1]], "high": [[1, 0], [1, 1]]})).sections
    np.testing.assert_array_equal(found["low"], found["high"])
    assert found["low"][0] == pytest.approx(1, abs=1e-6)


def test_a_slanted_line_weighs_each_leaf_by_its_length_there(measure):
    ends = np.array([[0.93, 0.07], [0.11, 0.81]])
    found = measure(plane(sections={"s": ends.tolist()}))
    points, (dx, dy) = ends[0] + (np.arange(10**6)[:, None] + 0.5) / 10**6 * (ends[1] - ends[0]), ends[1] - ends[0]
    flux = amr.open(found.folder).sample(f"momentum_x * {dy} - momentum_y * {dx}", points)
    assert found.sections["s"][-1] == pytest.approx(flux.mean(), rel=1e-6)


def test_samples_between_root_steps_follow_the_finest_steps_and_change_nothing(measure):
    """The pulse passes the gauge within two root steps, so a line between those would miss its peak."""
    pulse = {"density": "1 + exp(-((x - 0.4) / 0.02)^2)", "velocity_x": 3, "pressure": 0.01}
    x = (117 + 0.5) / 256
    probes = {"gauges": {"g": [x, 0.45]}, "sections": {"s": [[0.5, 0.4], [0.5, 0.5]]}}
    plain, found = (measure(plane(pulse, 0.04, **probes, **more)) for more in ({}, {"gauge_every": 0.0002}))
    assert_identical(amr.open(plain.folder), amr.open(found.folder))
    np.testing.assert_equal(found.history, plain.history)
    times = found.gauges["time"]
    assert times.tolist() == [n / 5000 for n in range(201)]
    assert len(plain.gauges["time"]) < 8

    def exact(x, t):
        return 1 + np.exp(-(((x - 3 * t - 0.4) / 0.02) ** 2))

    assert abs(found.gauges["g.density"] - exact(x, times)).max() < 0.04
    assert abs(np.interp(times, plain.gauges["time"], plain.gauges["g.density"]) - exact(x, times)).max() > 0.2
    assert abs(found.sections["s"] / 0.3 - exact(0.5, times)).max() < 0.06
    assert found.gauges["g.density"][-1] == plain.gauges["g.density"][-1]


def test_a_section_over_several_levels_is_sampled_on_all_of_them(measure):
    found = measure(plane(sections={"s": [[0.5, 0], [0.5, 1]]}, gauge_every=0.0013)).sections
    np.testing.assert_allclose(found["s"], 1 + 0.2 * np.sin(2 * np.pi * (0.5 - found["time"])), atol=2e-3)
    assert len(found["time"]) == 77


def test_a_root_step_may_hold_more_samples_than_the_device_had_room_for(measure, monkeypatch):
    text = plane(end=0.03, gauges={"g": [0.4, 0.4], "h": [0.9, 0.1]}, gauge_every=1e-4)
    roomy = measure(text)
    monkeypatch.setattr("amr.engine.samples.RING_VALUES", 50)
    cramped = measure(text)
    for name in ("history", "gauges", "sections"):
        np.testing.assert_equal(getattr(cramped, name), getattr(roomy, name))


@pytest.mark.parametrize("every", [None, 0.001])
def test_a_launch_may_end_after_any_phase(measure, monkeypatch, every):
    text = plane(end=0.02, gauges={"g": [0.4, 0.4]})
    whole, launch = measure(text, output__gauge_every=every), Engine.launch
    monkeypatch.setattr(Engine, "launch", lambda engine: setattr(engine, "budget", 0) or launch(engine))
    broken = measure(text, output__gauge_every=every)
    for name in ("history", "gauges", "sections"):
        np.testing.assert_equal(getattr(broken, name), getattr(whole, name))


def test_gauges_need_no_section_beside_them(measure):
    found = measure(plane(sections={}, gauges={"g": [0.95, 0.95]}, gauge_every=0.001))
    exact = 1 + 0.2 * np.sin(2 * np.pi * (60.5 / 64 - found.gauges["time"]))
    np.testing.assert_allclose(found.gauges["g.density"], exact, atol=1e-3)
    assert not hasattr(found, "sections")


def test_a_resume_may_change_what_is_measured(make_case, tmp_path):
    text, listener = plane(gauge_every=0.004), Listener()
    amr.run(make_case(text, time__max_steps=5), tmp_path)
    stop, changes = (
        summary(tmp_path)["time"],
        {"output__sections": {"r": [[0, 0], [0, 1]]}, "output__gauge_every": 0.01},
    )
    Run(make_case(text, **changes), tmp_path, resume=True, observer=listener).execute()
    found = table(tmp_path / "sections.csv")
    early = found["time"] <= stop
    assert "gap" not in listener.heard
    assert np.isnan(found["r"][early]).all() and np.isnan(found["s"][~early]).all()
    np.testing.assert_allclose(np.diff(found["time"][~early]), 0.01)
    amr.run(make_case(TUBE), tmp_path, overwrite=True)
    assert not (tmp_path / "sections.csv").exists()


def test_a_file_of_the_users_named_sections_is_kept(make_case, tmp_path):
    (tmp_path / "sections.csv").write_text("chainage,height\n0,1\n")
    with pytest.raises(amr.InputError, match=r"sections\.csv belongs to no run"):
        amr.run(make_case(plane()), tmp_path)


@pytest.mark.long
def test_what_crosses_a_section_is_what_the_water_behind_it_loses(measure):
    output = {"sections": {"dam": [6]}, "integrals": {"behind": "depth * (x < 6)"}, "gauge_every": 0.001}
    found = measure(
        water([64], {"depth": "where(x < 5, 1, 0)"}, 1, upper=16.0, levels=4, boundary="wall", output=output)
    )
    crossed = np.trapezoid(found.sections["dam"], found.sections["time"])
    assert crossed == pytest.approx(found.history["behind"][0] - found.history["behind"][-1], rel=2e-3)
    front = np.sqrt(9.81)  # Ritter's fan, a metre from the dam after a second
    assert found.sections["dam"][-1] == pytest.approx((2 * front - 1) ** 2 / (9 * 9.81) * 2 * (front + 1) / 3, rel=2e-3)


@pytest.mark.long
def test_a_rectangle_in_3d_counts_the_flow_along_its_axis(measure):
    stream = {"density": 2, "velocity_x": 1, "velocity_y": -0.5, "velocity_z": 0.25, "pressure": 1}
    corners = [[0.5, 0.1, 0.9], [0.5, 0.8, 0.2]], [[0, 0.33, 0], [1, 0.33, 1]], [[0.3, 0.2, 1], [0.31, 0.7, 1]]
    output = {"sections": dict(zip("xyz", corners, strict=True)), "gauge_every": 0.002}
    refine = fixed("hypot(x - 0.4, y - 0.4, z - 0.4) < 0.1", 2)
    found = measure(case_text([16] * 3, stream, 0.02, levels=2, block=4, refine=refine, output=output)).sections
    for axis, flow in zip("xyz", (2 * 0.49, -1, 0.5 * 0.005), strict=True):
        np.testing.assert_allclose(found[axis], flow, rtol=1e-12)


def test_a_callback_sees_each_snapshot_and_may_keep_it(make_case, tmp_path):
    seen = []
    assert amr.run(make_case(TUBE), tmp_path, callback=seen.append).status == "finished"
    assert [snapshot.time for snapshot in seen] == [0, 0.1, 0.2, 0.3]
    for kept, written in zip(seen, amr.snapshots(tmp_path), strict=True):
        assert_identical(kept, written)


@pytest.mark.parametrize("last", [0, 0.1])
def test_a_callback_stops_a_run_that_can_then_resume(make_case, tmp_path, last):
    amr.run(make_case(TUBE), tmp_path / "whole")
    result = amr.run(make_case(TUBE), tmp_path / "parts", callback=lambda snapshot: np.less([snapshot.time], last))
    assert (result.status, result.summary["reason"], result.time) == ("stopped", "callback", last)
    times = []
    amr.run(make_case(TUBE), tmp_path / "parts", resume=True, callback=lambda snapshot: times.append(snapshot.time))
    assert times == [time for time in (0.1, 0.2, 0.3) if time > last]
    assert_same_run(tmp_path / "parts", tmp_path / "whole")


def test_a_callbacks_own_error_comes_through_once_the_state_is_saved(make_case, tmp_path):
    with pytest.raises(ZeroDivisionError):
        amr.run(make_case(TUBE), tmp_path, callback=lambda snapshot: 1 / (snapshot.time - 0.2))
    assert amr.open(checkpoints(tmp_path)[-1]).time == amr.open(snapshots(tmp_path)[-1]).time == 0.2
    with pytest.raises(amr.InputError, match="must be a function"):
        amr.run(make_case(TUBE), tmp_path / "other", callback="plot")
