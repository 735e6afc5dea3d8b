"""What a snapshot says about itself without reading any field."""

import math
from html import escape
from typing import TYPE_CHECKING

import numpy as np

from amr.analysis.region import extent
from amr.storage import Tree

if TYPE_CHECKING:
    from amr.analysis.snapshot import Snapshot

LEVEL_COLUMNS = ("Level", "Blocks", "Leaves", "Leaf cells", "Cell size", "Covers")


def headline(snapshot: "Snapshot") -> str:
    return f"{snapshot.kind} of {snapshot.name} at t = {snapshot.time:.10g}, step {snapshot.step}"


def leaf_cells_per_level(tree: Tree) -> list[int]:
    return (np.bincount(tree.level[tree.leaf]) * math.prod(tree.grid.block_shape)).tolist()


def uniform_cells(tree: Tree, level: int) -> int:
    return math.prod(int(count) << level for count in tree.grid.cells)


def facts(snapshot: "Snapshot") -> dict[str, str]:
    tree, grid = snapshot.tree, snapshot.tree.grid
    cells = sum(leaf_cells_per_level(tree))
    settings = ", ".join(f"{key} = {value}" for key, value in snapshot.equations.items() if key != "kind")
    finest = " x ".join(str(count << tree.finest) for count in grid.cells)
    return {
        "Equations": f"{snapshot.equations.get('kind', 'unknown')}" + (f" ({settings})" if settings else ""),
        "Domain": extent(grid),
        "Root level": f"{' x '.join(map(str, grid.cells))} cells, in blocks of {grid.block} a side",
        "Leaf cells": f"{cells:,}, {_percent(cells / uniform_cells(tree, tree.finest))} of a uniform {finest} mesh",
        "Fields": ", ".join(snapshot.fields),
        "Derived": ", ".join(snapshot.derived_fields),
    }


def level_table(tree: Tree) -> list[tuple[str, ...]]:
    """A row of LEVEL_COLUMNS per level. "Covers" is the share of the domain where that level is the finest."""
    return [
        (
            str(level),
            f"{rows.stop - rows.start:,}",
            f"{tree.leaf[rows].sum():,}",
            f"{cells:,}",
            " x ".join(f"{width:.4g}" for width in tree.grid.spacing(level)),
            _percent(cells / uniform_cells(tree, level)),
        )
        for level, (rows, cells) in enumerate(zip(tree.level_rows(), leaf_cells_per_level(tree), strict=True))
    ]


def html(snapshot: "Snapshot") -> str:
    def row(cells: tuple[str, ...], tag: str = "td", align: str = "right") -> str:
        return "<tr>" + "".join(f'<{tag} style="text-align: {align}">{escape(c)}</{tag}>' for c in cells) + "</tr>"

    about = "".join(row(fact, align="left") for fact in facts(snapshot).items())
    levels = row(LEVEL_COLUMNS, "th") + "".join(map(row, level_table(snapshot.tree)))
    return f"<p><b>{escape(headline(snapshot))}</b></p><table>{about}</table><table>{levels}</table>"


def _percent(share: float) -> str:
    return f"{100 * share:.3g}%"
