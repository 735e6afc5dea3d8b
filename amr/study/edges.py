"""Where the recommended settings lie at an end of what was tried, and the options that would try more."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from amr.study.meshes import if_valid
from amr.study.plan import FINE_ENOUGH, Plan
from amr.study.results import Results, Setting
from amr.study.text import flags

FURTHER = (3, 10)  # times or over the last tolerance

Extension = Callable[[bool], str | None]  # the options to go upwards or downwards, or None at a hard limit


def find_edges(results: Results, plan: Plan, best: Setting) -> list[dict[str, Any]]:
    """The `edges` of study.json. A run that failed counts as tried."""
    runs = [run for run in results.runs if run.kind == best.kind]
    if best.tolerance is None:
        tried = [run.level for run in runs]
        return list(ends("level", best.level, tried, lambda up: finer_reference(results, plan) if up else None))
    tolerance, tolerances = best.tolerance, [run.tolerance or 0 for run in runs if run.level == best.level]
    return [
        *ends("tolerance", tolerance, tolerances, lambda up: more_tolerances(tolerance, up)),
        *ends("block", best.block, [run.block for run in runs], lambda up: more_blocks(plan, best.block, up)),
        *ends("level", best.level, [run.level for run in runs], lambda up: more_levels(results, plan, best, up)),
    ]


def ends(setting: str, value: float, tried: list[Any], extension: Extension) -> Iterator[dict[str, Any]]:
    for edge, last, up in (("least", min(tried), False), ("greatest", max(tried), True)):
        if value == last and (options := extension(up)):
            name, way = {"block": "block size"}.get(setting, setting), "higher" if up else "lower"
            message = f"The {name} of {value:g} is the {edge} tried. To go {way}, add: {options}"
            yield {"setting": setting, "value": value, "edge": edge, "options": options, "message": message}


def more_tolerances(last: float, up: bool) -> str | None:
    if last == math.inf:
        return None
    return "--resume --tolerances " + ",".join(f"{last * factor if up else last / factor:.3g}" for factor in FURTHER)


def more_blocks(plan: Plan, last: int, up: bool) -> str | None:
    sizes = [size for size in plan.blocks_near(last) if (size > last) == up]
    return f"--resume --blocks {sizes[0]}" if sizes else None


def more_levels(results: Results, plan: Plan, best: Setting, up: bool) -> str | None:
    """The sweep runs down from the case's own level, as far up as the reference can judge. Level 0 is always tried."""
    assert results.reference is not None
    level = best.level + 1 if up else best.level
    setting = replace(plan.central(level), level=level)
    if level == 1 or plan.refusal(setting):
        return None
    options = "--overwrite" if level <= results.reference["level"] else finer_reference(results, plan)
    if options and (level > plan.finest or not up):
        options += " " + flags(plan.overrides_for(setting))
    return options


def finer_reference(results: Results, plan: Plan) -> str | None:
    """None if the mesh, the memory or a failure stopped the uniform runs."""
    assert results.reference is not None
    level, limit = results.reference["level"] + 1, results.reference["limit"]
    by_choice = limit == FINE_ENOUGH or "--reference-" in limit
    valid = if_valid(plan.base, {"mesh.max_level": level})
    return f"--overwrite --reference-level {level}" if by_choice and valid else None
