"""Refinement that does not lower the error, and advice at the edge of a sweep, on invented runs."""

import math
import shlex

import pytest

from amr.case import parse_override
from amr.study.edges import find_edges
from amr.study.page import Page
from amr.study.plan import FINE_ENOUGH, Options, Plan
from amr.study.results import Outcome, Results, Setting
from amr.study.stall import judge_refinement
from amr.study.text import study_text
from amr.study.verdict import compare_with_uniform, drop_idle_gains, recommend, target_error

CONVERGING = (0.4, 0.2, 0.1, 0.05, 0.0)


@pytest.fixture
def make_plan(make_case):
    def make(**changes):
        mesh = {"mesh__cells": [64, 64], "mesh__max_level": 3, "mesh__block": 8, "refine__tolerance": 0.01}
        return Plan(make_case("quadrants", **mesh | changes), Options())

    return make


def run(level, tolerance, error=0.1, work=1, block=8):
    kind = "uniform" if tolerance is None else "adaptive"
    return Outcome(kind, level, block, tolerance, [64 << level] * 2, error, work, None, 1, 100 * work, 1, 1, 100)


def study(plan, adaptive, errors=CONVERGING):
    """`adaptive` gives the error and the work on levels 1, 2 and 3 for each tolerance."""
    uniform = [run(level, None, error, 8**level, 16) for level, error in enumerate(errors)]
    runs = [run(n + 1, tolerance, *found) for tolerance, row in adaptive.items() for n, found in enumerate(row)]
    for one in runs:
        compare_with_uniform(one, uniform)
    results = Results({"field": "density", "device_name": "a CPU"}, "quadrants", runs=uniform + runs)
    results.reference = {"level": 4, "cells": [1024, 1024], "limit": FINE_ENOUGH}
    drop_idle_gains(results)
    results.recommended = best = recommend(results, plan, target_error(results, plan.own, plan.own))
    results.refinement = judge_refinement(results, plan, plan.own)
    results.edges = find_edges(results, plan, Setting(best["level"], best["block"], best["tolerance"]))
    return results


def on_page(results):
    return " ".join(" ".join(text.get_text() for text in Page(results).draw().texts).split())


@pytest.mark.parametrize(
    ("work", "errors", "cause", "words"),
    [
        (0.5, CONVERGING, "unrefined", 'refine.fields, such as "vorticity"; or refine.regions'),
        (3, CONVERGING, "misplaced", "refine.tolerance (add --resume --tolerances 0.00333,0.001)"),
        (3, (0.4, 0.39, 0.385, 0.38, 0), "unconverged", "earlier time.end"),
    ],
)
def test_runs_no_better_than_the_root_level_are_called_so_and_have_no_speed_up(make_plan, work, errors, cause, words):
    results = study(make_plan(), {0.1: [(0.4, work)] * 3, 0.01: [(0.38, work)] * 3}, errors)
    stall = results.refinement["stall"]
    assert (results.refinement["lowered_error"], stall["level"], stall["cause"]) == (False, 0, cause)
    assert "it is at best 0.38 with 3 levels, and 0.4 with none" in stall["message"] and words in stall["message"]
    assert stall["message"] in study_text(results) and stall["message"] in on_page(results)
    assert not any(one.speed_up or one.memory_saving for one in results.runs)
    assert (results.recommended["kind"], results.recommended["level"], results.edges) == ("uniform", 0, [])


def test_levels_that_add_nothing_are_named_with_the_tolerance_that_helped(make_plan):
    results = study(make_plan(), {0.01: [(0.2, 2), (0.19, 2), (0.195, 2)], 0.001: [(0.2, 3), (0.1, 9), (0.06, 30)]})
    stall = results.refinement["stall"]
    assert results.refinement["lowered_error"] and (stall["level"], stall["better_tolerance"]) == (1, 0.001)
    assert stall["message"].startswith(
        "At tolerance 0.01, levels above 1 did not lower the error appreciably: it is 0.195 with 3 levels, and 0.2 with"
    )
    assert "refine.tolerance = 0.001, which gave 0.06 with 3 levels" in stall["message"]
    assert results.recommended["level"] == 3 and "times the time" not in study_text(results)


def test_refinement_that_works_keeps_its_speed_up_and_shows_its_edges(make_plan):
    results = study(make_plan(), {0.01: [(0.2, 2), (0.1, 4), (0.05, 16)], 0.1: [(0.3, 2), (0.1, 3), (0.05, 8)]})
    assert results.refinement["stall"] is None and "takes 64.00 times the time" in study_text(results)
    line = "The tolerance of 0.1 is the greatest tried. To go higher, add: --resume --tolerances 0.3,1"
    assert line in study_text(results).splitlines() and line in on_page(results)
    assert study_text(results).endswith("--set refine.tolerance=0.1")


def edges(plan, best, *others, reference=4, limit=FINE_ENOUGH):
    runs = [run(level, tolerance, block=block) for level, block, tolerance in (best, *others)]
    results = Results({}, "", runs=runs, reference={"level": reference, "limit": limit})
    return {(edge["setting"], edge["edge"]): edge["options"] for edge in find_edges(results, plan, Setting(*best))}


def test_only_an_end_that_can_be_passed_is_an_edge(make_plan):
    plan, levels = make_plan(), [(1, 8, 0.01), (3, 8, 0.01)]
    assert not edges(plan, (2, 8, 0.01), (2, 8, 0.1), (2, 8, 0.001), (2, 4, 0.01), (2, 16, 0.01), *levels)
    assert not edges(plan, (1, 4, math.inf), *levels)
    assert not edges(plan, (1, 64, math.inf), *levels)
    assert edges(plan, (3, 16, 0.003), *levels) == {
        ("tolerance", "least"): "--resume --tolerances 0.001,0.0003",
        ("block", "greatest"): "--resume --blocks 32",
        ("level", "greatest"): "--overwrite --set mesh.max_level=4",
    }


@pytest.mark.parametrize(
    ("level", "limit", "options"),
    [
        (2, "it is over --reference-minutes", "--overwrite --reference-level 3"),
        (3, "--reference-level asks for it", "--overwrite --reference-level 4 --set mesh.max_level=4"),
        (3, "1024^2 cells would need 1 TB, which does not fit", None),
    ],
)
def test_a_level_beyond_the_reference_needs_a_finer_one(make_plan, level, limit, options):
    found = edges(make_plan(), (level, 8, 0.01), (1, 8, 0.01), reference=level, limit=limit)
    assert found.get(("level", "greatest")) == options


def test_a_recommended_reference_is_an_edge(make_plan):
    found = edges(make_plan(), (4, 16, None), (0, 16, None))
    assert found == {("level", "greatest"): "--overwrite --reference-level 5"}


@pytest.mark.parametrize(
    ("changes", "level", "edge", "beyond"),
    [
        ({"mesh__max_level": 6}, 3, "least", 2),
        ({"mesh__max_level": 0, "mesh__cells": [256, 256]}, 3, "greatest", 4),
    ],
)
def test_the_options_for_a_level_do_extend_the_sweep(make_plan, changes, level, edge, beyond):
    plan = make_plan(**changes)
    tried = [(setting.level, 8, 0.01) for setting in plan.by_level_and_tolerance(7)]
    options = shlex.split(edges(plan, (level, 8, 0.01), *tried, reference=7)["level", edge])
    wider = Plan(plan.case.with_overrides(dict(map(parse_override, options[2::2]))), Options())
    assert wider.base.mesh.cells == plan.base.mesh.cells
    assert beyond in {setting.level for setting in wider.by_level_and_tolerance(7)} - {level for level, *_ in tried}
