"""Where there is water to show: which depth says so for each field, and how deep it must be."""

import math
import re
from collections.abc import Collection, Mapping
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from amr.analysis.blocks import Blocks
from amr.analysis.derived import dry_depth, is_water
from amr.analysis.snapshot import Snapshot
from amr.errors import InputError
from amr.storage.tree import SOLID

INFILTRATED = "infiltrated"
_RECORD = re.compile(r"\b(max_\w+|arrival_time|peak_time|wet_duration)\b")


def has_terrain(snapshot: Snapshot) -> bool:
    return is_water(snapshot.equations) and {"bed", "depth"} <= set(snapshot.fields)


def is_on_water(snapshot: Snapshot, field: str) -> bool:
    """Whether a field means nothing on dry land."""
    return has_terrain(snapshot) and field not in ("bed", "level", *[SOLID] * snapshot.tree.grid.has_solid)


def depth_field(fields: Collection[str], field: str) -> str:
    """The depth that says where a field means something: the records reach wherever the water has been."""
    return "max_depth" if _RECORD.search(field) and "max_depth" in fields else "depth"


def check_min_depth(min_depth: float | None, of_water: bool = True) -> None:
    if min_depth is None:
        return
    if isinstance(min_depth, bool) or not isinstance(min_depth, Real) or not 0 <= float(min_depth) < math.inf:
        raise InputError(f"The minimum depth must be a number that is 0 or more, not {min_depth!r}.")
    if not of_water:
        raise InputError("A minimum depth applies only to the depths of shallow water, and there are none here.")


def stated_min_depth(case: Mapping[str, Any]) -> float | None:
    return case.get("output", {}).get("min_depth")


def wet_depth(case: Mapping[str, Any], min_depth: float | None = None) -> float:
    """Water must be deeper than this to show: the one given, or else the case's, and never less than `dry_depth`."""
    least = stated_min_depth(case) if min_depth is None else min_depth
    return max(least or 0.0, dry_depth(case.get("equations", {})))


def wet(snapshot: Snapshot, field: str, blocks: Blocks, min_depth: float | None = None) -> NDArray[np.bool_]:
    """The cells in which a field shows. Rain can soak in where no water ever stands."""
    if field == "start_surface":
        return blocks[field] > blocks["bed"]
    if field == INFILTRATED:
        return blocks[field] > 0
    return blocks[depth_field(snapshot.fields, field)] > wet_depth(snapshot.case, min_depth)
