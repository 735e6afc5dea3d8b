"""What all pictures share: their size, their title, the colours of levels, and saving without a display."""

import os
import re
import textwrap
from collections.abc import Sequence
from io import BytesIO
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter
from numpy.typing import NDArray

from amr.analysis.derived import per_volume_names
from amr.analysis.files import saving
from amr.analysis.plots.view import View
from amr.analysis.snapshot import Snapshot
from amr.analysis.units import Unit
from amr.errors import InputError

DPI = 200
DEGREES = Unit((("°", 1),))
PICTURE_FORMATS = (".png", ".pdf", ".svg", ".jpg", ".jpeg", ".eps")
_LABELS = {
    "mach": "Mach number",
    "alfven_speed": "Alfvén speed",
    "div_b": "div B",
    "froude": "Froude number",
    "schlieren": "schlieren (size of the gradient)",
    "max_hazard": "max hazard (depth times speed)",
}
_RAISED = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")
_LONGEST_LABEL = 48  # characters to a line
_MARGIN = 1.5  # inches round the axes, cropped to the labels on saving


def new_axes(width: float, height: float) -> Axes:
    """Axes of this size in inches, on a figure that pyplot does not know of."""
    figure = Figure((width + 2 * _MARGIN, height + 2 * _MARGIN), dpi=DPI)
    figure.set_layout_engine("none")
    FigureCanvasAgg(figure)
    full_width, full_height = figure.get_size_inches()
    return figure.add_axes((_MARGIN / full_width, _MARGIN / full_height, width / full_width, height / full_height))


def save(ax: Axes, path: Path) -> None:
    if path.suffix.lower() not in PICTURE_FORMATS:
        raise InputError(f"{path}: a picture must end in .png, .pdf or .svg, and a film in .gif or .mp4.")
    with saving(path) as partial:
        write(ax, partial, path.suffix[1:].lower())


def write(ax: Axes, path: str | os.PathLike[str] | BytesIO, kind: str, **options: Any) -> None:
    """Cropped to what is drawn, in the format that `kind` names."""
    page = figure_of(ax)
    used = "tight" if page.get_layout_engine() else page.get_tightbbox().padded(0.1)  # "tight" draws twice
    page.savefig(path, format=kind, dpi=DPI, bbox_inches=used, **options)


def inches(ax: Axes) -> NDArray:
    return np.array(ax.bbox.size) / ax.figure.dpi


def figure_of(ax: Axes) -> Figure:
    return ax.figure.figure


def time_label(time: float) -> str:
    return f"t = {time:.6g}"


def set_title(ax: Axes, snapshot: Snapshot, view: View, notes: Sequence[str] = ()) -> None:
    """Each note gets a line of its own."""
    units = snapshot.unit_labels()
    labels = dict(zip(snapshot.tree.grid.axes, snapshot.tree.grid.axis_labels, strict=True))
    unit = DEGREES if units.is_geographic else units.length
    cuts = [amount(f"{labels.get(axis, axis)} = {at:.8g}", unit) for axis, at in (view.slice or {}).items()]
    if view.projection and view.projection.axis in (view.window or {}):
        ((low, high),) = view.region(snapshot).through.values()
        cuts.append(amount(f"{view.projection.axis} = {low:.8g} to {high:.8g}", units.length))
    parts = [snapshot.name, *cuts, amount(time_label(snapshot.time), units.time)]
    separator = ",  " if inches(ax)[0] > 2.5 else "\n"
    lines = [separator.join(filter(None, parts)), *notes]
    ax.set_title("\n".join(lines), loc="left", fontsize="medium", pad=9, parse_math=False)


def label(field: str | None) -> str:
    """An expression stays as it was written."""
    name = str(field)
    return _LABELS.get(name, name.replace("_", " ")) if re.fullmatch(r"\w+", name) else " ".join(name.split())


def unit_text(unit: Unit) -> str:
    """With whole powers raised, as in kg/m³."""
    return re.sub(r"\^(-?[0-9]+)(?![.\d])", lambda power: power[1].translate(_RAISED), str(unit))


def with_unit(text: str, unit: Unit, gap: str = " ") -> str:
    return f"{text}{gap}[{unit_text(unit)}]" if str(unit) else text


def amount(number: str, unit: Unit) -> str:
    return f"{number}{' ' * (unit != DEGREES)}{unit_text(unit)}".rstrip()


def axis_label(snapshot: Snapshot, axis: int) -> str:
    grid = snapshot.tree.grid
    if grid.is_geographic:
        return f"{grid.axis_labels[axis]} [°{'EN'[axis]}]"
    return with_unit(grid.axis_labels[axis], snapshot.unit_labels().length)


def quantity(snapshot: Snapshot, view: View, field: str) -> str:
    """What a scale shows: a field or its projection, and the unit."""
    text, units = field_label(snapshot, field), snapshot.unit_labels()
    unit = units.field(field)
    if projection := view.projection:
        text, unit = f"{projection.reduce} of {text} along {projection.axis}", projection.unit(units, field)
        if weight := projection.weight:
            text = f"{label(weight) if weight.isidentifier() else f'({label(weight)})'}-weighted {text}"
    if projection or not field.isidentifier():
        text = textwrap.fill(text, _LONGEST_LABEL, max_lines=3, placeholder=" ...")
    return with_unit(text, unit)


def field_label(snapshot: Snapshot, field: str | None) -> str:
    for tracer, per_volume in per_volume_names(snapshot.equations).items():
        if field in (tracer, per_volume):
            return f"{label(tracer)} (mass {'fraction' if field == tracer else 'per volume'})"
    return label(field)


def tidy_log_ticks(axis: Axis, low: float, high: float) -> None:
    """A log scale that spans few powers of ten reads better in plain numbers."""
    if high < 300 * low:
        axis.set_major_locator(LogLocator(subs=(1, 2, 5)) if high > 10 * low else MaxNLocator(6, steps=[1, 2, 5, 10]))
        axis.set_major_formatter("{x:.12g}")
        axis.set_minor_formatter(NullFormatter())


def level_colours(finest: int) -> NDArray:
    """From black through purple to orange, which all show on the fields' blues and greys."""
    return matplotlib.colormaps["inferno"](np.linspace(0.05, 0.7, finest + 1))
