"""From errors and costs to what refinement buys, and to the settings to use."""

import math
from collections.abc import Sequence
from dataclasses import asdict
from itertools import pairwise
from typing import Any

import numpy as np

from amr.study.plan import Plan
from amr.study.results import Outcome, Results, Setting

ERROR_SLACK = 1.1  # errors within this factor count as equal
TIME_NOISE = 1.05  # the case's own settings stand unless others are faster by more than this factor


def compare_with_uniform(run: Outcome, uniform: Sequence[Outcome]) -> None:
    """Fill in how many times more a uniform mesh of equal error would cost. `uniform` ends with the reference.

    Between two uniform runs, error and cost are powers of the spacing. The reference's error is 0 by definition,
    so on the way to it the error is taken as linear in the spacing. A run worse than the root level gets nothing.
    """
    assert run.error is not None
    for coarse, fine in pairwise(sorted(uniform, key=lambda other: other.level)):
        assert coarse.error is not None and fine.error is not None
        if coarse.error > 0 and fine.error <= run.error <= coarse.error and fine.error < coarse.error:
            run.estimated = fine.error == 0
            if run.estimated:
                along = 1 - math.log2(1 + run.error / coarse.error)
            else:
                along = math.log(coarse.error / run.error) / math.log(coarse.error / fine.error)
            run.speed_up, run.update_saving, run.memory_saving = (
                getattr(coarse, cost) ** (1 - along) * getattr(fine, cost) ** along / getattr(run, cost)
                for cost in ("loop_seconds", "leaf_cell_updates", "memory_bytes")
            )
            return


def root_run(results: Results) -> Outcome:
    return min(results.finished("uniform"), key=lambda run: run.level)


def improves(run: Outcome, other: Outcome) -> bool:
    """Whether a run's error is appreciably below another's."""
    assert run.error is not None and other.error is not None
    return ERROR_SLACK * run.error < other.error


def drop_idle_gains(results: Results) -> None:
    """An adaptive run that is no better than the root level has saved nothing, whatever the timings say."""
    for run in results.finished():
        if not run.setting.uniform and not improves(run, root_run(results)):
            run.speed_up = run.update_saving = run.memory_saving = run.estimated = None


def target_error(results: Results, own: Setting, central: Setting, norm: str = "error") -> tuple[float, str]:
    """The error that a recommended run has to match, and where it comes from."""
    if error := getattr(results.find(own), norm, None):
        return error, "the case's own settings"
    if not own.uniform and (error := getattr(results.find(central), norm, None)):
        return error, f"the case's settings with {central.level} level{'s' * (central.level > 1)}"
    errors = [error for run in results.finished("uniform") if (error := getattr(run, norm))]
    return min(errors) / 2, "a uniform mesh with half the error of the last before the reference"


def choose(
    runs: Sequence[Outcome], target: tuple[float, str], own: Outcome | None, norm: str = "error"
) -> Outcome | None:
    """The fastest run that is as accurate as the target, with the benefit of the doubt for `own`."""
    accurate = [run for run in runs if (error := getattr(run, norm)) is not None and error <= ERROR_SLACK * target[0]]
    return min(accurate, key=lambda run: run.loop_seconds / (TIME_NOISE if run is own else 1), default=None)


def finest_win(results: Results, name: str) -> dict[str, float] | None:
    """The least cell error that a rival run reaches before all others, and a mesh between two uniform ones."""
    uniform = sorted((run for run in results.finished("uniform") if run.cell_error), key=lambda run: -run.level)
    errors, seconds = np.log([[run.cell_error or 1 for run in uniform], [run.loop_seconds for run in uniform]])
    for run in sorted(results.finished(name), key=lambda run: run.cell_error or 0):
        if run.cell_error and (np.diff(errors) > 0).all() and errors[0] <= math.log(run.cell_error):
            other = choose(results.own(), (run.cell_error, ""), None, "cell_error")
            between = math.exp(np.interp(math.log(run.cell_error), errors, seconds))
            if TIME_NOISE * run.loop_seconds < (own := min(between, other.loop_seconds if other else math.inf)):
                return {"cell_error": run.cell_error, "seconds": run.loop_seconds, "own_seconds": own}
    return None


def judge_rival(results: Results, plan: Plan, target: tuple[float, str], refusals: Sequence[str]) -> dict[str, Any]:
    """The fastest run of each reconstruction that meets a target for the error in cell means."""
    best, rival = (choose(runs, target, None, "cell_error") for runs in (results.own(), results.finished(plan.rival)))
    assert best is not None, "the reference meets any target"
    return {
        "name": plan.rival,
        "target_error": target[0],
        "sooner": bool(rival and TIME_NOISE * rival.loop_seconds < best.loop_seconds),
        "seconds": rival.loop_seconds if rival else None,
        "own_seconds": best.loop_seconds,
        "overrides": plan.overrides_for(rival.setting) if rival else None,
        "finest_win": finest_win(results, plan.rival),
        "refused": None if any(run.kind == plan.rival for run in results.runs) else refusals[0],
    }


def recommend(results: Results, plan: Plan, target: tuple[float, str]) -> dict[str, Any]:
    own = results.find(plan.own)
    best = choose(results.own(), target, own)
    assert best is not None, "the reference meets any target"
    if not improves(best, root := root_run(results)):  # then only noise in the timings could prefer it
        best = choose([root], target, None) or best
    return asdict(best) | {
        "overrides": plan.overrides_for(best.setting),
        "target_error": target[0],
        "target_from": target[1],
        "own": asdict(own) if own else None,
    }
