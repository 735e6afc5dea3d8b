"""The datasets that this package reads back, and how a frame's description is put into them.

Their names hold a space, so no field can clash with them. See docs/file-format.md.
"""

import json
from collections.abc import Mapping
from dataclasses import asdict
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from amr.storage.frame import Frame
from amr.storage.tree import Grid, Tree

FORMAT_VERSION = 2  # the newest
HEADER = "amr header"
CASE = "amr case"
INDEX = "block index"
LEVEL = "refine level"
CHILDREN = "gid"
DESCRIPTION = (HEADER, CASE, INDEX, LEVEL, CHILDREN)
_SINCE_VERSION_2 = ("coordinates", "has_solid", "radius")


def version_for(grid: Grid) -> int:
    """The oldest whose readers understand a file on this grid."""
    return 2 if grid.is_curved or grid.has_voids else 1


def grid_members(grid: Grid) -> dict[str, Any]:
    """Those that its version knows. Only a globe has a radius."""
    left_out = _SINCE_VERSION_2 if version_for(grid) == 1 else () if grid.is_geographic else ("radius",)
    return {key: value for key, value in asdict(grid).items() if key not in left_out}


def encode(frame: Frame) -> dict[str, NDArray]:
    """All of a frame but its fields' values. Levels and rows count from 1, as in FLASH."""
    tree = frame.tree
    header = {
        "kind": frame.kind,
        "time": float(frame.time),
        "step": int(frame.step),
        "grid": grid_members(tree.grid),
        "fields": list(frame.fields),
        "resume": {key: int(n) if isinstance(n, Integral) else float(n) for key, n in sorted(frame.resume.items())},
    }
    return {
        HEADER: _text(json.dumps(header, default=lambda number: number.tolist())),
        CASE: _text(frame.case),
        INDEX: tree.index.astype("<i4"),
        LEVEL: (tree.level + 1).astype("<i4"),
        CHILDREN: np.where(tree.children < 0, -1, tree.children + 1).astype("<i4"),
    }


def decode(datasets: Mapping[str, NDArray]) -> tuple[Frame, tuple[str, ...]]:
    """A frame with no fields yet, and their names."""
    header = json.loads(datasets[HEADER].item())
    lower, upper, cells, periodic = (tuple(header["grid"][key]) for key in ("lower", "upper", "cells", "periodic"))
    newer = {key: header["grid"][key] for key in _SINCE_VERSION_2 if key in header["grid"]}
    grid = Grid(lower, upper, cells, header["grid"]["block"], periodic, header["grid"]["crs"], **newer)
    level, index, children = (datasets[name].astype(np.int64) for name in (LEVEL, INDEX, CHILDREN))
    children -= children > 0  # in place, since in 3D it is most of a tree
    tree = Tree(grid, level - 1, index, children)
    case = datasets[CASE].item().decode()
    frame = Frame(header["kind"], header["time"], header["step"], tree, {}, case, header["resume"])
    return frame, tuple(header["fields"])


def _text(text: str) -> NDArray:
    """Fixed-length, since HDF5 keeps other strings on a heap that has no checksum."""
    return np.array([text.encode()])
