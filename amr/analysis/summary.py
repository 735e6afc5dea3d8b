"""What a snapshot says about itself without reading any field."""

import math
from html import escape
from typing import Any

from amr.analysis.region import extent
from amr.storage import Tree

LEVEL_COLUMNS = ("Level", "Blocks", "Leaves", "Leaf cells", "Cell size", "Covers")


def leaf_cells_per_level(tree: Tree) -> list[int]:
    """Those in the domain, solid or not."""
    cells = tree.grid.cells_inside(tree.level, tree.index).prod(axis=1) * tree.leaf
    return [int(cells[rows].sum()) for rows in tree.level_rows()]


def uniform_cells(tree: Tree, level: int) -> int:
    return math.prod(int(count) << level for count in tree.grid.cells)


def facts(tree: Tree, equations: dict[str, Any]) -> dict[str, str]:
    grid, cells = tree.grid, sum(leaf_cells_per_level(tree))
    settings = ", ".join(f"{key} = {value}" for key, value in equations.items() if key != "kind")
    finest = " x ".join(str(count << tree.finest) for count in grid.cells)
    meanings = [f"{axis} is {label}" for axis, label in zip(grid.axes, grid.axis_labels, strict=True) if axis != label]
    if grid.is_geographic:
        meanings += [f"in degrees, on a globe of radius {grid.radius:.10g}"]
    return {
        "Equations": f"{equations.get('kind', 'unknown')}" + (f" ({settings})" if settings else ""),
        "Coordinates": ", ".join([grid.coordinates, *meanings]),
        "Domain": extent(grid),
        "Root level": f"{' x '.join(map(str, grid.cells))} cells, in blocks of {grid.block} a side",
        "Leaf cells": f"{cells:,}, {_percent(cells / uniform_cells(tree, tree.finest))} of a uniform {finest} mesh",
    }


def level_table(tree: Tree) -> list[tuple[str, ...]]:
    """A row of LEVEL_COLUMNS per level. "Covers" is the share of the domain where that level is the finest."""
    return [
        (
            str(level),
            f"{rows.stop - rows.start:,}",
            f"{tree.leaf[rows].sum():,}",
            f"{cells:,}",
            " x ".join(f"{width:.4g}" for width in tree.grid.spacing(level)) + " deg" * tree.grid.is_geographic,
            _percent(cells / uniform_cells(tree, level)),
        )
        for level, (rows, cells) in enumerate(zip(tree.level_rows(), leaf_cells_per_level(tree), strict=True))
    ]


def html(headline: str, facts: dict[str, str], tree: Tree) -> str:
    def row(cells: tuple[str, ...], tag: str = "td", align: str = "right") -> str:
        return "<tr>" + "".join(f'<{tag} style="text-align: {align}">{escape(c)}</{tag}>' for c in cells) + "</tr>"

    about = "".join(row(fact, align="left") for fact in facts.items())
    levels = row(LEVEL_COLUMNS, "th") + "".join(map(row, level_table(tree)))
    return f"<p><b>{escape(headline)}</b></p><table>{about}</table><table>{levels}</table>"


def _percent(share: float) -> str:
    return f"{100 * share:.3g}%"
