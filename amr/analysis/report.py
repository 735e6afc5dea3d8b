"""What `amr info` reports, as plain data."""

from pathlib import Path
from typing import Any

import numpy as np

from amr.analysis import summary
from amr.analysis.snapshot import Snapshot
from amr.errors import InputError
from amr.storage import DamagedFileError, FrameFile, list_frames
from amr.storage.tree import SOLID
from amr.storage.volumes import domain_volume


def describe(snapshot: Snapshot) -> dict[str, Any]:
    """A damaged file gets no ranges or integrals, since they might be wrong."""
    tree, grid, cells = snapshot.tree, snapshot.tree.grid, summary.leaf_cells_per_level(snapshot.tree)
    report = {
        "path": str(snapshot.path),
        "kind": snapshot.kind,
        "name": snapshot.name,
        "equations": snapshot.equations,
        "time": snapshot.time,
        "step": snapshot.step,
        "coordinates": grid.coordinates,
        "radius": grid.radius if grid.is_geographic else None,
        "lower": grid.lower,
        "upper": grid.upper,
        "cells": grid.cells,
        "block": grid.block,
        "blocks_per_level": np.bincount(tree.level).tolist(),
        "leaf_cells_per_level": cells,
        "leaf_cells": sum(cells),
        "share_of_uniform": sum(cells) / summary.uniform_cells(tree, tree.finest),
    }
    try:
        snapshot.verify()
    except DamagedFileError as error:
        return describe_damage(error) | report
    return report | {
        "ranges": {field: snapshot.range(field) for field in snapshot.fields},
        "integrals": {field: snapshot.integral(field) for field in snapshot.fields},
        "solid_share": snapshot.integral(SOLID) / domain_volume(grid) if grid.has_solid else None,
        "intact": True,
    }


def describe_damage(error: DamagedFileError) -> dict[str, Any]:
    unknown = dict.fromkeys(("time", "step", "blocks_per_level", "leaf_cells"))
    return unknown | {"ranges": {}, "integrals": {}, "intact": False, "damage": str(error)}


def describe_files(folder: Path) -> list[dict[str, Any]]:
    """The snapshots and checkpoints of a folder. Time and step are None where the header cannot be read."""
    files = []
    for kind, _, path in list_frames(folder):
        try:
            entry = {"name": path.name, "kind": kind, "bytes": path.stat().st_size, "time": None, "step": None}
        except FileNotFoundError:
            continue  # a run has just dropped an old checkpoint
        try:
            frame = FrameFile(path).frame
            files.append(entry | {"time": frame.time, "step": frame.step})
        except InputError:
            files.append(entry)
    return files
