"""The same problem on other meshes."""

from collections.abc import Mapping, Sequence
from typing import Any

from amr.case import Case
from amr.errors import InputError
from amr.simulation.grid import grid_of


def finest_cells(case: Case, level: int | None = None) -> list[int]:
    """The cells along each axis of a uniform mesh as fine as a level, by default the case's finest."""
    return [count << (case.mesh.max_level if level is None else level) for count in case.mesh.cells]


def is_padded(case: Case) -> bool:
    return grid_of(case).is_padded


def cells_text(cells: Sequence[int]) -> str:
    return f"{cells[0]}^{len(cells)}" if len(cells) > 1 and len(set(cells)) == 1 else "x".join(map(str, cells))


def if_valid(case: Case, overrides: Mapping[str, Any]) -> Case | None:
    try:
        return case.with_overrides(overrides)
    except InputError:
        return None


def uniform(case: Case, level: int) -> Case:
    """A uniform mesh with the spacing of a level.

    It has the default block size where there is one: small blocks that suit refinement would only slow it down.
    """
    mesh = {"mesh.cells": finest_cells(case, level), "mesh.max_level": 0, "refine.every": None}
    return if_valid(case, mesh | {"mesh.block": None}) or case.with_overrides(mesh | {"mesh.block": case.mesh.block})
