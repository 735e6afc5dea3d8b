"""Block outlines by level. The smaller the blocks are on the page, the less ink they get."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.lines import Line2D
from matplotlib.transforms import offset_copy

from amr.analysis.plots import figure
from amr.analysis.region import CellRegion
from amr.storage.tree import Integers, Reals, Tree

# Sizes on the page, in points.
_SMALLEST_BLOCK = 2.5  # below this, only the rim of a level is drawn
_SMALLEST_LINED = 12.0  # from this on, outlines get a pale lining that shows them on dark colours
_SMALLEST_CELL = 5.0  # from this on, cell edges are drawn too
_FINEST_RIM = 0.7  # a rim keeps no detail below this, which is two pixels
_BUNDLE = 500  # lines. matplotlib takes long over each path, so where there are many, a path holds this many


def draw_mesh(ax: Axes, tree: Tree, region: CellRegion, finest: int, signs: Sequence[int] = (1,)) -> None:
    """Once for each of the signs of x."""
    grid, axes, colours = tree.grid, list(region.axes), figure.level_colours(finest)
    points_per_length = 72 * figure.inches(ax) / ax.viewLim.size
    origin = np.array(grid.lower)[axes]

    def reach(level: int) -> Reals:
        """The domain's upper corner, in blocks."""
        return (np.array(grid.cells)[axes] << level) / grid.block

    def draw(segments: Reals, level: int, width: float, alpha: float, lined: bool = False) -> None:
        if grid.is_padded:
            segments = np.minimum(segments, reach(level))
        places = origin + segments * grid.block * grid.spacing(level)[axes]
        lines = _bundled(np.concatenate([places * (sign, 1) for sign in signs]))
        if lined:
            ax.add_collection(LineCollection(lines, colors="w", lw=width + 0.7, alpha=0.3, zorder=1), False)
        style = {"colors": colours[level], "linewidths": width, "alpha": alpha, "label": f"_level {level}"}
        ax.add_collection(LineCollection(lines, **style), autolim=False)

    def cell_points(level: int) -> float:
        return (grid.spacing(level)[axes] * points_per_length).min()

    rows_by_level = [rows for level in range(tree.finest + 1) if len(rows := region.blocks(tree, level))]
    show_cells = cell_points(len(rows_by_level) - 1) >= _SMALLEST_CELL
    for level, rows in enumerate(rows_by_level):
        leaves = tree.index[rows[tree.leaf[rows]]][:, axes]
        if region.through:  # of the blocks along a line of sight, only the finest
            leaves = _distinct(leaves, without=tree.index[rows[~tree.leaf[rows]]][:, axes])
        size = grid.block * cell_points(level)
        if show_cells:
            edges = cell_edges(leaves, grid.block)
            draw(edges[(edges[:, 0] < reach(level) - 0.5 / grid.block).all(axis=1)], level, 0.3, 0.55)
        if size >= _SMALLEST_BLOCK:
            width, alpha = np.clip([size / 30, size / 10], [0.25, 0.65], [0.8 if show_cells else 0.55, 0.85])
            draw(outlines(leaves), level, width, alpha, lined=size >= _SMALLEST_LINED)
        else:
            sides = grid.block * grid.spacing(level)[axes] * points_per_length
            merged = np.maximum(1, _FINEST_RIM // sides).astype(np.int64)
            draw(merged * outlines(_distinct(tree.index[rows][:, axes] // merged), rim_only=True), level, 0.25, 0.8)
    if finest:
        _draw_key(ax, colours, "finest blocks in sight, of level" if region.through else "blocks of level")


def outlines(index: Integers, rim_only: bool = False) -> Reals:
    """The sides of unit squares as (line, end, axis), each side once, and sides in a row joined into one line."""
    lines = []
    for flip in (1, -1):
        squares = index[:, ::flip]
        sides = np.concatenate([squares, squares + np.array([1, 0])])
        keys, counts = np.unique(sides[:, 0] << 32 | sides[:, 1], return_counts=True)
        keys = keys[counts == 1] if rim_only else keys
        first, last = keys[np.diff(keys, prepend=-2) != 1], keys[np.diff(keys, append=-2) != 1]
        ends = np.stack([first, last + 1], axis=1)
        lines.append(np.stack([ends >> 32, ends & 0xFFFFFFFF], axis=-1)[..., ::flip])
    return np.concatenate(lines).astype(float)


def cell_edges(index: Integers, block: int) -> Reals:
    """The lines between the cells of unit squares, as (line, end, axis)."""
    upright = np.array([[(at, 0), (at, 1)] for at in np.arange(1, block) / block])
    return (index[:, None, None] + np.concatenate([upright, upright[..., ::-1]])).reshape(-1, 2, 2)


def _distinct(index: Integers, without: Integers | None = None) -> Integers:
    keys = np.sort(index[:, 0] << 32 | index[:, 1])
    keys = keys[np.diff(keys, prepend=-1) > 0]
    if without is not None:
        keys = np.setdiff1d(keys, without[:, 0] << 32 | without[:, 1])
    return np.stack([keys >> 32, keys & 0xFFFFFFFF], axis=-1)


def _bundled(lines: Reals) -> list[Reals]:
    """Paths for lines given as (line, end, axis). Within a path, a NaN lifts the pen."""
    if len(lines) <= 4 * _BUNDLE:
        return list(lines)
    points = np.pad(lines, ((0, 0), (0, 1), (0, 0)), constant_values=np.nan).reshape(-1, 2)
    return np.split(points, range(3 * _BUNDLE, len(points), 3 * _BUNDLE))


def _draw_key(ax: Axes, colours: Reals, title: str) -> None:
    handles = [Line2D([], [], color=colour, lw=2, label=str(level)) for level, colour in enumerate(colours)]
    per_row = max(6, int(figure.inches(ax)[0] / 0.5))
    ax.legend(
        handles=handles,
        title=title,
        loc="upper center",
        bbox_to_anchor=(0.5, 0),
        bbox_transform=offset_copy(ax.transAxes, figure.figure_of(ax), y=-32, units="points"),
        ncols=min(len(handles), per_row),
        frameon=False,
        fontsize="small",
        title_fontsize="small",
        handlelength=1.2,
        handletextpad=0.5,
        columnspacing=1.2,
    )
