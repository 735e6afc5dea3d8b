"""A run's gauges, sections and history against time, with measurements over them."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from amr.analysis.curves import BLOCKS, Curve, RunTable
from amr.analysis.measured import Measurement
from amr.analysis.plots import figure
from amr.analysis.plots.thinning import telling_points
from amr.analysis.plots.view import View
from amr.errors import InputError

_KEY_TITLES = {"history": "level", "gauges": "gauge", "sections": "section"}
_MOST_PANELS = 100
_MARKER: dict[str, Any] = {"ls": "none", "marker": "o", "ms": 4, "mfc": "none", "mew": 0.9}


def save_series(
    run: RunTable, curves: Sequence[Curve], measured: Sequence[Measurement], view: View, absolute: bool, path: Path
) -> None:
    """A panel per quantity. Totals are shown as their change since the first row, unless `absolute`."""
    panels: dict[tuple[str, str], list[Curve]] = {}
    for curve in curves:
        panels.setdefault((curve.quantity, str(curve.unit)), []).append(curve)
    if len(panels) > _MOST_PANELS:
        raise InputError(f"{run.path} gives {len(panels)} panels, and {_MOST_PANELS} fit. Choose some with --field.")
    styles = _styles(run, curves)

    across = 1 if len(panels) <= 3 else 2
    down = math.ceil(len(panels) / across)
    page = Figure((3.0 + 3.5 * across, 1.6 + 1.8 * down), layout="constrained")
    grid = page.subplots(down, across, sharex=True, squeeze=False).ravel()
    for spare in grid[len(panels) :]:
        spare.remove()
    for number, (ax, panel) in enumerate(zip(grid, panels.values(), strict=False)):
        _draw_curves(ax, run, panel, measured, styles, view, absolute)
        _draw_axes(ax, panel[0], view, absolute)
        if number >= len(panels) - across:
            ax.set_xlabel(figure.with_unit("time", run.time_unit), parse_math=False)
            ax.tick_params(labelbottom=True)
    keyed = [number for number, panel in enumerate(panels.values()) if panel[0].member]
    place = across - 1 if across - 1 in keyed or not keyed else keyed[0]
    _draw_key(grid[place], _KEY_TITLES[run.kind] if keyed else "", styles, measured)
    page.align_ylabels()
    figure.save(grid[0], path)


def _styles(run: RunTable, curves: Sequence[Curve]) -> dict[str, dict[str, Any]]:
    """A gauge, a section or a level looks the same in every panel."""
    members = dict.fromkeys(curve.member for curve in curves if curve.member)
    if run.kind == "history":
        finest = max((int(curve.member) for curve in run.curves if curve.member), default=0)
        return {level: {"color": figure.level_colours(finest)[int(level)]} for level in members}
    return {name: {"color": f"C{n}", "ls": ("-", "--", ":", "-.")[n // 10 % 4]} for n, name in enumerate(members)}


def _draw_curves(
    ax: Axes,
    run: RunTable,
    panel: Sequence[Curve],
    measured: Sequence[Measurement],
    styles: dict[str, dict[str, Any]],
    view: View,
    absolute: bool,
) -> None:
    rising = bool((np.diff(run.time) >= 0).all())
    for curve in panel:
        start = curve.values[0] if curve.is_total and not absolute else 0.0
        values, style = curve.values - start, styles.get(curve.member, {"color": "C0"})
        kept = telling_points(run.time, np.where(view.has_place_for(values), values, np.nan)) if rising else slice(None)
        ax.plot(run.time[kept], values[kept], lw=1.2, marker="o" if len(values) == 1 else "", **style)
        for each in measured:
            if each.column == curve.column:
                ax.plot(each.time, each.values - start, color=style["color"], zorder=3, **_MARKER)
    ax.update_datalim(np.c_[run.time, run.time], updatey=False)  # the whole run, though a gauge is dry for part of it
    ax.margins(x=0.01 if measured else 0)


def _draw_axes(ax: Axes, curve: Curve, view: View, absolute: bool) -> None:
    name = ("change in\n" if curve.is_total and not absolute else "") + figure.label(curve.quantity)
    text = figure.with_unit(name, curve.unit)
    if len(text.split("\n")[-1]) > 24:  # about a panel's height
        text = figure.with_unit(name, curve.unit, "\n")
    ax.set_ylabel(text, parse_math=False)
    ax.grid(color="0.9", lw=0.6)
    ax.ticklabel_format(axis="y", scilimits=(-3, 6), useMathText=True)
    if absolute:  # or matplotlib labels a nearly constant total by its difference from an offset
        ax.ticklabel_format(axis="y", useOffset=False)
    if view.log:
        ax.set_yscale("log", nonpositive="mask")
    elif curve.quantity == BLOCKS and curve.member:
        ax.yaxis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5, 10]))
        ax.set_ylim(bottom=0)
    ax.set_ylim(*view.limits)


def _draw_key(ax: Axes, title: str, styles: dict[str, dict[str, Any]], measured: Sequence[Measurement]) -> None:
    entries = [(name, Line2D([], [], lw=1.2, **style)) for name, style in styles.items()]
    if measured:
        units = ", ".join(dict.fromkeys(unit for each in measured for unit in each.unchecked))
        entries.append((f"measured, in {units}" if units else "measured", Line2D([], [], color="0.2", **_MARKER)))
    if entries:
        names, handles = zip(*entries, strict=True)
        placing: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (1, 1), "ncols": math.ceil(len(names) / 8)}
        key = ax.legend(handles, ["name"] * len(names), title=title, frameon=False, **placing)
        for text, name in zip(key.get_texts(), names, strict=True):  # `legend` may skip a name that starts with _
            text.set(text=name, parse_math=False)
