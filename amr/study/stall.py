"""Whether refinement lowered the error, and if it did not, why that may be."""

from collections.abc import Sequence
from typing import Any

from amr.study.edges import more_tolerances
from amr.study.plan import Plan
from amr.study.results import Outcome, Results, Setting
from amr.study.verdict import improves, root_run

MORE_WORK = 1.1  # with fewer times the cell updates than this, next to nothing was refined

CAUSES = {
    "unconverged": "Finer uniform meshes do no better, as in an unstable or badly resolved flow.",
    "unrefined": "Next to nothing was refined{further}: {fields} changed too little for the tolerance{capped}.",
    "misplaced": "Cells were added, but the error comes from others that stayed coarse, or from the edges of levels.",
}


def judge_refinement(results: Results, plan: Plan, central: Setting) -> dict[str, Any] | None:
    """The `refinement` of study.json. Unless every adaptive run stalled, the levels are judged at one tolerance."""
    root, runs = root_run(results), results.finished("adaptive")
    if not runs:
        return None
    best = min(runs, key=lambda run: (run.error, run.tolerance, -run.level))
    lowered = improves(best, root)
    alike = [run for run in runs if (run.block, run.tolerance) == (central.block, central.tolerance)]
    pair = last_gain([root, *sorted(alike, key=lambda run: run.level)]) if lowered else (root, best)
    return {
        "lowered_error": lowered,
        "root_error": root.error,
        "least_error": best.error,
        "stall": pair and explain(results, plan, *pair, lowered),
    }


def last_gain(series: Sequence[Outcome]) -> tuple[Outcome, Outcome] | None:
    """The first run that no finer one improves on, and the finest. None if they are the same."""
    for place, run in enumerate(series[:-1]):
        if not any(improves(finer, run) for finer in series[place + 1 :]):
            return run, series[-1]
    return None


def explain(results: Results, plan: Plan, base: Outcome, run: Outcome, lowered: bool) -> dict[str, Any]:
    """Why `run` is no better than the coarser `base`."""
    uniform = {other.level: other for other in results.finished("uniform")}
    cures = [other for other in results.finished("adaptive") if other.level > base.level and improves(other, base)]
    cure = min(cures, key=lambda other: (other.error, -(other.tolerance or 0)), default=None)
    if not cure and not improves(uniform[run.level], uniform[base.level]):
        cause = "unconverged"
    else:
        cause = "unrefined" if run.leaf_cell_updates < MORE_WORK * base.leaf_cell_updates else "misplaced"

    what = f"levels above {base.level}" if base.level else "refinement"
    what = f"At tolerance {run.tolerance:g}, {what}" if lowered else "At every tolerance tried, refinement"
    refine = plan.case.refine
    capped = any(region.max_level is not None and region.max_level < run.level for region in refine.regions)
    sentences = [
        f"{what} did not lower the error appreciably: it is {'at best ' * (not lowered)}{run.error:.3g} "
        f"with {levels(run.level)}, and {base.error:.3g} with {levels(base.level) if base.level else 'none'}.",
        CAUSES[cause].format(
            further=" further" * bool(base.level),
            fields=" and ".join(refine.fields),
            capped=", or a max_level in refine.regions forbade it" * capped,
        ),
        "Try an earlier time.end, or another --field." if cause == "unconverged" else keys_to_try(results, plan, cure),
    ]
    return {
        "level": base.level,
        "tolerance": run.tolerance,
        "cause": cause,
        "better_tolerance": cure.tolerance if cure else None,
        "message": " ".join(sentences),
    }


def keys_to_try(results: Results, plan: Plan, cure: Outcome | None) -> str:
    options = more_tolerances(min(run.tolerance or 0 for run in results.finished("adaptive")), up=False)
    tolerance = "a lower refine.tolerance" + f" (add {options})" * bool(options)
    if cure:
        tolerance = f"refine.tolerance = {cure.tolerance:g}, which gave {cure.error:.3g} with {levels(cure.level)}"
    swirls = "velocity_y" in plan.case.physics().primitive_fields
    fields = [name for name in (plan.field, *["vorticity"] * swirls) if name not in plan.case.refine.fields]
    example = ", such as " * bool(fields) + " or ".join(f'"{name}"' for name in fields)
    return f"Try {tolerance}; other refine.fields{example}; or refine.regions with a min_level where it matters."


def levels(count: int) -> str:
    return f"{count} level{'s' * (count > 1)}"
