"""The arithmetic of a study, on invented costs."""

from dataclasses import replace

import pytest

from amr.study.mechanisms import judge
from amr.study.plan import Options, Plan
from amr.study.results import Outcome, Results, Setting
from amr.study.text import recommendation, rival_text
from amr.study.trial import Timing
from amr.study.verdict import compare_with_uniform, finest_win, judge_rival, recommend, target_error


def uniform_runs():
    """First order in 2D: each level halves the error, for 8 times the work and 4 times the memory."""
    return [
        Outcome("uniform", level, 16, None, [64 << level] * 2, error, 8.0**level, None, 1, 8**level, 1, 1, 4**level)
        for level, error in enumerate([0.4, 0.2, 0.1, 0.05, 0.0])
    ]


def adaptive(error, seconds=1.0, tolerance=0.01):
    run = Outcome("adaptive", 3, 8, tolerance, [512, 512], error, seconds, leaf_cell_updates=2, memory_bytes=4)
    compare_with_uniform(run, uniform_runs())
    return run


@pytest.mark.parametrize("error", [0.4, 0.3, 0.1, 0.06])
def test_gains_at_equal_error_follow_the_power_law_of_the_uniform_runs(error):
    run = adaptive(error)
    assert run.speed_up == pytest.approx((0.4 / error) ** 3)
    assert run.update_saving == pytest.approx((0.4 / error) ** 3 / 2)
    assert run.memory_saving == pytest.approx((0.4 / error) ** 2 / 4)
    assert run.estimated is False


def test_no_run_is_credited_with_more_than_the_cost_of_the_reference():
    assert adaptive(0.0).speed_up == pytest.approx(8**4)
    halfway = adaptive(0.025)
    assert halfway.speed_up == pytest.approx(8**4 / 1.5**3) and halfway.estimated


def test_a_run_worse_than_the_root_level_has_no_speed_up():
    assert adaptive(0.5).speed_up is None


@pytest.mark.parametrize(
    ("own_seconds", "rival", "overrides"),
    [
        (100, (0.052, 50), {"refine.tolerance": "0.1"}),
        (100, (0.052, 99), {}),
        (100, (0.08, 10), {}),
        (600, (0.052, 590), {"mesh.cells": "[512,512]", "mesh.max_level": "0", "mesh.block": "16"}),
    ],
)
def test_the_fastest_run_that_is_as_accurate_as_the_case_is_recommended(make_case, own_seconds, rival, overrides):
    plan = Plan(make_case("quadrants", mesh__cells=[64, 64], mesh__max_level=3, mesh__block=8), Options())
    results = Results({}, "quadrants", runs=[*uniform_runs(), adaptive(0.05, own_seconds), adaptive(*rival, 0.1)])
    results.recommended = recommend(results, plan, target_error(results, Setting(3, 8, 0.01), Setting(3, 8, 0.01)))
    assert results.recommended["overrides"] == overrides
    assert ("does not pay" in " ".join(recommendation(results))) == ("mesh.cells" in overrides)


@pytest.mark.parametrize(
    ("without", "verdict"), [([2, 2.1], "pays"), ([0.5, 0.6], "costs"), ([1.05, 3], "no clear difference")]
)
def test_a_mechanism_is_reported_as_it_is(without, verdict):
    assert judge(Timing([1, 1.1]), Timing(without))["verdict"] == verdict


@pytest.mark.parametrize(("cells", "root"), [([4096, 4096], (512, 512)), ([100, 100], (50, 50)), ([16, 16], (16, 16))])
def test_a_uniform_case_gets_a_coarser_root_where_one_exists(make_case, cells, root):
    plan = Plan(make_case("quadrants", mesh__cells=cells, mesh__max_level=0, mesh__block=None), Options())
    assert plan.base.mesh.cells == root
    assert list(plan.case_for(plan.own).mesh.cells) == cells and plan.by_level_and_tolerance(9)


@pytest.mark.parametrize(
    ("error", "seconds", "words"),
    [
        (0.1, 0.5, "reaches the cell error of 0.1 sooner: in 0.5 s, against 1 s without it. That takes --set"),
        (0.1, 0.98, "does not reach the cell error of 0.1 sooner: in 0.98 s, against 1 s without it."),
        (0.2, 0.5, "does not reach the cell error of 0.1 sooner."),
    ],
)
def test_weno_is_advised_only_where_it_is_sooner(make_case, error, seconds, words):
    plan = Plan(make_case("quadrants", mesh__cells=[64, 64], mesh__block=8, mesh__max_level=3), Options())
    own = replace(adaptive(0.1), cell_error=0.1)
    weno = Outcome("weno", 1, 16, None, [128, 128], 9.0, seconds, cell_error=error)
    text = rival_text(
        judge_rival(Results({}, "", runs=[own, weno, replace(uniform_runs()[0], cell_error=0.4)]), plan, (0.1, ""), [])
    )
    assert text.startswith(f"WENO {words}")
    assert text.endswith("--set scheme.reconstruction=weno") == words.startswith("reaches")


def test_a_win_at_a_larger_error_is_judged_against_a_mesh_between_two_uniform_ones():
    runs = [replace(run, cell_error=run.error) for run in uniform_runs()]
    weno = [Outcome("weno", 0, 16, None, [], 1, time, cell_error=error) for time, error in ((2, 0.15), (600, 0.05))]
    assert finest_win(Results({}, "", runs=runs + weno), "weno") == pytest.approx(
        {"cell_error": 0.15, "seconds": 2, "own_seconds": (0.4 / 0.15) ** 3}
    )


@pytest.mark.parametrize(
    ("name", "asked", "measured"),
    [("town_flood", None, "depth"), ("town_flood", "surface", "surface"), ("island_tsunami", None, "surface")],
)
def test_a_flood_is_judged_by_its_depth_and_a_sea_by_its_surface(make_case, name, asked, measured):
    assert Plan(make_case(name), Options(field=asked)).field == measured
