"""Any number of ranks gives the files of one process."""

from pathlib import Path

import numpy as np
import pytest
from families import DYED, EVERY, HEAVY, RIVERS
from flows import case_text, water
from harbours import surveyed_harbour
from launching import run_shared
from random_cases import Dealer
from running import TUBE, assert_same_run, checkpoints, no_picture, snapshots, summary  # noqa: F401

import amr

pytestmark = [
    pytest.mark.filterwarnings("ignore::amr.case.cautions.CaseWarning"),
    pytest.mark.usefixtures("no_picture"),
]

# Ranks have kernels of their own, so only some families are tried by default.
MARKS = {DYED[0]: ()} | dict.fromkeys([DYED[2], RIVERS, HEAVY[0]], pytest.mark.long)
MOST_STEPS = 3000  # on a small mesh, ranks that share two cores take fifty times as long as one process


def assert_same_files(folder, alone):
    assert_same_run(folder, alone)
    pairs = [*zip(snapshots(folder), snapshots(alone), strict=True), (checkpoints(folder)[-1], checkpoints(alone)[-1])]
    for ours, _ in pairs:
        amr.open(ours).verify()
    for ours, theirs in [*pairs[-2:], *((folder / path.name, path) for path in alone.glob("*.csv"))]:
        assert ours.read_bytes() == theirs.read_bytes(), ours.name
    ours, theirs = summary(folder), summary(alone)
    assert ours["balance"] == theirs["balance"]
    assert [text.split(": ")[-1] for text in ours["warnings"]] == [text.split(": ")[-1] for text in theirs["warnings"]]


@pytest.fixture
def compare(tmp_path):
    """Run cases alone, and again on two ranks and then three. Returns the summaries of the second."""

    def summaries(*cases):
        jobs = []
        for number, case in enumerate(cases):
            while (steps := amr.run(case, tmp_path / f"alone{number}", overwrite=True).steps) > MOST_STEPS:
                case = case.with_overrides({"time.end": case.time.end / 4})
            folder, (first, second) = tmp_path / f"shared{number}", [(2, 3), (3, 2)][number % 2]
            jobs += [(first, case.with_overrides({"time.max_steps": steps // 3}), folder), (second, case, folder)]
        run_shared(tmp_path, *jobs)
        for number in range(len(cases)):
            assert_same_files(tmp_path / f"shared{number}", tmp_path / f"alone{number}")
        return [summary(tmp_path / f"shared{number}") for number in range(len(cases))]

    return summaries


@pytest.mark.parametrize(
    "family", [pytest.param(one, marks=MARKS.get(one, pytest.mark.exhaustive)) for one in EVERY], ids=str
)
def test_random_cases(compare, make_case, family, request):
    first, count = map(request.config.getoption, ("--first-seed", "--draws"))
    dealers = [Dealer(family, seed) for seed in range(first, first + count)]
    print(*(texts := [dealer.case().text(dealer.units()) for dealer in dealers]))
    compare(*map(make_case, texts))


def test_a_rank_that_owns_nothing(compare, make_case):
    for found in compare(*(make_case(TUBE, mesh__cells=[16], mesh__block=16, mesh__max_level=n) for n in (0, 1))):
        assert np.sum(found["sharing"]["blocks_by_rank"], axis=0).min() == 0


def test_more_roots_than_are_added_up_at_once(compare, make_case):
    compare(make_case(TUBE, mesh__cells=[16 * 700], mesh__block=16, mesh__max_level=1, time__end=1e-3))


def test_repairs_and_retries_where_ranks_meet(compare, make_case):
    """Cold streams part, or collide, at each sixth of the tube."""
    changes = {"initial__density": 1, "initial__pressure": 1e-4, "time__end": 0.02, "mesh__cells": [96]}
    speeds = (f"{speed} * sin(12 * pi * x)" for speed in (12, -12))
    found = compare(*(make_case(TUBE, initial__velocity_x=speed, time__cfl=0.99, **changes) for speed in speeds))
    assert min(one["fallbacks"] for one in found) > 0
    assert min(one["retries"] for one in found) > 0


@pytest.mark.long
def test_cells_that_refluxing_spoils_are_mixed_with_another_ranks(compare, make_case):
    """Cold streams part on a level's edge, where the first of two ranks ends."""
    changes = {"initial": {"density": 1, "pressure": 1e-4, "velocity_x": "12 * sin(12 * pi * x)"}, "time__end": 0.02}
    refine = {"fields": [], "regions": [{"where": "x > 0.5", "min_level": 1}]}
    compare(*[make_case(TUBE, mesh__cells=[96], mesh__block=8, refine=refine, **changes)] * 2)


def test_one_process_and_several_resume_each_other(make_case, tmp_path):
    amr.run(make_case(TUBE), tmp_path / "alone")
    amr.run(make_case(TUBE, time__max_steps=5), tmp_path / "mixed")
    run_shared(tmp_path, (3, make_case(TUBE, time__max_steps=20), tmp_path / "mixed"))
    amr.run(make_case(TUBE), tmp_path / "mixed", resume=True)
    assert_same_files(tmp_path / "mixed", tmp_path / "alone")


def test_a_start_from_a_file(compare, make_case, tmp_path):
    amr.run(make_case(TUBE), tmp_path / "first")
    compare(make_case(TUBE, initial={"file": Path(snapshots(tmp_path / "first")[1])}, mesh__cells=[48]))


@pytest.mark.exhaustive
def test_terrain_in_tiles_follows_the_mesh(compare, make_case, tmp_path):
    make, _ = surveyed_harbour(make_case, tmp_path)
    compare(make(refine__every=1, output__snapshot_every=0.15).with_overrides({"equations.rain": 0}))


@pytest.mark.exhaustive
def test_a_bore_runs_over_more_terrain_than_a_rank_has_room_for(compare, make_case, tmp_path):
    """Its mesh moves through the periodic sides, and the second run lays its water over the first one's bed."""
    initial = {
        "bed": "0.1 * sin(8 * pi * x) * cos(6 * pi * y)",
        "surface": "where(hypot(x - 0.2, y - 0.2) < 0.05, 3, 1)",
    }
    case = make_case(water([64, 64], initial, 0.06, levels=3, block=8, boundary="periodic"), refine__tolerance=0.03)
    amr.run(case, tmp_path / "first")
    stored = {"initial": {"file": Path(snapshots(tmp_path / "first")[-1])}, "mesh.cells": [48, 48], "time.end": 0.02}
    compare(case, case.with_overrides(stored))


@pytest.mark.exhaustive
def test_a_blast_in_a_corner_stays_balanced(compare, make_case):
    initial = {"density": 1, "pressure": "where(hypot(x, y) < 0.1, 100, 0.1)"}
    (found,) = compare(make_case(case_text([32, 32], initial, 0.03, levels=4, block=8, boundary="wall")))
    loads = np.array(found["sharing"]["blocks_by_rank"])
    assert found["sharing"]["moved_blocks"] > 100
    assert (np.ptp(loads, axis=1) <= np.maximum(0.16 * loads.mean(axis=1), 4)).all()
