"""study.png: a study on one page."""

import math
import textwrap
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator, NullFormatter

from amr.analysis.files import saving
from amr.analysis.plots.figure import DPI, label
from amr.study.meshes import cells_text
from amr.study.results import Outcome, Results, Setting
from amr.study.text import RECONSTRUCTIONS, describe, recommendation, reference_text, rival_text, stall_text

WIDTH, HEAD, PANELS, CAPTION_LINE = 11, 1.1, 6.2, 0.17  # inches
CAPTION_COLUMNS, WARNING_COLUMNS, TICK_COLUMNS = 165, 155, 30
STYLE: dict[Any, Any] = {"font.size": 9, "axes.spines.top": False, "axes.spines.right": False, "legend.frameon": False}
LEVEL_COLOURS = ("#D55E00", "#0072B2", "#009E73", "#CC79A7", "#E69F00", "#56B4E9")  # Okabe and Ito's, finest first
BLOCK_MARKERS = "^vDPX<>"
ERROR_DEPTH = 30  # the error axis ends this far below the best uniform run, however close to the reference a run is
RING: dict[str, Any] = {"marker": "o", "ms": 12, "mfc": "none", "mec": "black", "mew": 1.1, "ls": "none"}
RIVAL: dict[str, Any] = {"marker": "*", "ms": 8, "color": "#7B3294", "ls": "none"}

Measure = Callable[[Outcome], float | None]


def save_page(results: Results, path: Path) -> None:
    with matplotlib.rc_context(STYLE), saving(path) as partial:
        Page(results).draw().savefig(partial, format="png", dpi=DPI)


class Page:
    def __init__(self, results: Results) -> None:
        assert results.recommended is not None
        self.results = results
        *self.uniform, self.reference = sorted(results.finished("uniform"), key=lambda run: run.level)
        self.adaptive = sorted(results.finished("adaptive"), key=lambda run: (run.level, -(run.tolerance or 0)))
        self.rivals = [run for run in results.finished() if run.setting.rival]
        self.best = results.find(setting_in(results.recommended))
        self.block = results.detail["block"] if results.detail else 0
        self.other_blocks = sorted({run.block for run in self.adaptive} - {self.block})
        self.levels = sorted({run.level for run in self.adaptive})
        self.floor = min(run.error for run in self.uniform if run.error) / ERROR_DEPTH

    def draw(self) -> Figure:
        caption = self.caption()
        foot = CAPTION_LINE * (len(caption.splitlines()) + 1)
        warning = textwrap.fill(stall_text(self.results), WARNING_COLUMNS, break_on_hyphens=False)
        gap = CAPTION_LINE * len(warning.splitlines()) + 0.1 * bool(warning)
        height = HEAD + gap + PANELS + foot
        figure = Figure((WIDTH, height), dpi=DPI)
        FigureCanvasAgg(figure)
        layout = {"left": 0.07, "right": 0.97, "top": 1 - (HEAD + gap) / height, "bottom": (foot + 0.65) / height}
        panels = figure.subplots(2, 3, gridspec_kw=layout | {"wspace": 0.36, "hspace": 0.38}).ravel()
        self.error_against(panels[0], lambda run: run.loop_seconds, "time in the main loop (s)")
        self.error_against(panels[1], lambda run: run.leaf_cell_updates, "cell updates")
        self.gain(panels[3], lambda run: run.speed_up, "uniform time / adaptive time")
        self.gain(panels[4], lambda run: run.memory_saving, "uniform memory / adaptive memory")
        if detail := self.results.detail:
            self.blocks(panels[2], detail)
            self.phases(panels[5], detail)
        titles = ["Error against time", "Error against work", "Blocks per level"]
        titles += ["Speed-up at equal error", "Memory at equal error", "Time by phase"]
        for letter, ax, title in zip("abcdef", panels, titles, strict=True):
            ax.set_title(f"({letter}) {title}", loc="left", fontsize=10)
        heading = f"What refinement buys: {self.results.name} on {self.results.subject['device_name']}"
        figure.text(0.02, 1 - 0.2 / height, heading, size=13, weight="bold", va="top", parse_math=False)
        figure.text(0.02, 1 - 0.5 / height, warning, color="#A33000", va="top", linespacing=1.4, parse_math=False)
        keys = self.keys()
        figure.legend(
            handles=keys,
            loc="upper left",
            bbox_to_anchor=(0.013, 1 - (0.45 + gap) / height),
            ncols=len(keys),
            columnspacing=1.2,
        )
        figure.text(0.02, foot / height, caption, size=8.5, va="top", linespacing=1.4, parse_math=False)
        return figure

    def colour(self, level: int) -> str:
        finest = max(self.levels, default=level)
        return LEVEL_COLOURS[(finest - level) % len(LEVEL_COLOURS)] if level else "0.45"

    def marker(self, block: int) -> str:
        return "o" if block == self.block else BLOCK_MARKERS[self.other_blocks.index(block) % len(BLOCK_MARKERS)]

    def error(self, run: Outcome) -> float:
        return max(run.error or 0, self.floor)

    def keys(self) -> list[Line2D]:
        keys = [Line2D([], [], color="black", marker="s", ms=4, label="uniform")]
        for level in self.levels:
            name = f"{level} level{'s' * (level > 1)}"
            keys.append(Line2D([], [], color=self.colour(level), marker="o", ms=4, label=name))
        for block in self.other_blocks:
            keys.append(Line2D([], [], color="0.4", marker=self.marker(block), ls="none", label=f"blocks of {block}"))
        keys += [Line2D([], [], label=RECONSTRUCTIONS[run.kind], **RIVAL) for run in self.rivals[:1]]
        return [*keys, Line2D([], [], label="recommended", **RING)]

    def scatter(self, ax: Axes, x: Measure, y: Measure, hollow: bool = False) -> None:
        """A line through the tolerances of each level, and a point for each other block size."""
        runs = [run for run in self.adaptive if y(run) is not None]

        def plot(some: Sequence[Outcome], **style: Any) -> None:
            ax.plot(np.array(list(map(x, some))), np.array(list(map(y, some))), **style)

        for level in self.levels:
            plot([run for run in runs if (run.level, run.block) == (level, self.block)], color=self.colour(level), lw=1)
        for run in runs:
            colour = self.colour(run.level)
            face = "white" if hollow and run.estimated else colour
            plot([run], marker=self.marker(run.block), ms=4 if run.block == self.block else 6, color=colour, mfc=face)
        if self.best and y(self.best) is not None:
            plot([self.best], **RING)
        ax.set_yscale("log")
        ax.grid(color="0.92", lw=0.6)
        ax.margins(0.1)

    def error_against(self, ax: Axes, cost: Callable[[Outcome], float], name: str) -> None:
        ax.plot(list(map(cost, self.uniform)), list(map(self.error, self.uniform)), "ks-", ms=4, lw=1)
        for run in self.uniform:
            place = cost(run), self.error(run)
            ax.annotate(mesh_label(run), place, (7, 4), textcoords="offset points", size=8)
        ax.axvline(cost(self.reference), color="black", ls=":", lw=1)
        place = (cost(self.reference), 0.99)
        side: dict[str, Any] = {"rotation": 90, "ha": "right", "va": "top", "size": 8, "textcoords": "offset points"}
        ax.annotate(f"reference, {mesh_label(self.reference)}", place, (-2, 0), ("data", "axes fraction"), **side)
        ax.plot(list(map(cost, self.rivals)), list(map(self.error, self.rivals)), **RIVAL)
        self.scatter(ax, cost, self.error)
        ax.set(xlabel=name, xscale="log", ylabel=f"L1 error in {label(self.results.subject['field'])}")
        plain_log_ticks(ax.xaxis)
        plain_log_ticks(ax.yaxis)

    def gain(self, ax: Axes, ratio: Measure, name: str) -> None:
        if not any(map(ratio, self.adaptive)):
            ax.text(0.5, 0.5, "No adaptive run is clearly better\nthan the root level alone", ha="center", va="center")
            ax.set(xticks=[], yticks=[])
            return
        tolerances = sorted({run.tolerance or 0 for run in self.adaptive}, reverse=True)
        ax.axhline(1, color="black", lw=1)
        self.scatter(ax, lambda run: tolerances.index(run.tolerance or 0), ratio, hollow=True)
        low, high = ax.get_ylim()
        ax.set(xlabel="tolerance", xlim=(-0.4, len(tolerances) - 0.6))
        ax.set(ylabel=name, ylim=(min(low, 0.85), max(high, 1.2)))
        names = [f"{tolerance:g}" for tolerance in tolerances]
        crowded = len(names) * max(map(len, names)) > TICK_COLUMNS
        ax.set_xticks(range(len(names)), names, rotation=35 * crowded)
        plain_log_ticks(ax.yaxis)

    def blocks(self, ax: Axes, detail: dict[str, Any]) -> None:
        for level, counts in enumerate(detail["blocks_per_level"]):
            ax.plot(detail["times"], counts, color=self.colour(level), lw=1.3, label=f"level {level}")
        levels = len(detail["blocks_per_level"])
        rows, most = math.ceil(levels / 4), max(map(max, detail["blocks_per_level"]))
        ax.set(xlabel="simulated time", ylabel="blocks, parents included", xlim=(0, detail["times"][-1]))
        ax.set_ylim(0, most * (1.08 + 0.11 * rows))
        ax.locator_params(axis="x", nbins=5)
        ax.locator_params(axis="y", integer=True)
        ax.legend(
            loc="upper left",
            ncols=min(4, levels),
            fontsize=8,
            handlelength=0.8,
            handletextpad=0.4,
            columnspacing=0.7,
            borderaxespad=0.2,
        )

    def phases(self, ax: Axes, detail: dict[str, Any]) -> None:
        seconds = dict(sorted(detail["seconds_by_phase"].items(), key=lambda item: item[1]))
        shares = [100 * part / (sum(seconds.values()) or 1) for part in seconds.values()]
        names = [textwrap.fill(phase, 10) for phase in seconds]
        ax.bar_label(ax.barh(names, shares, color="0.45", height=0.6), fmt="{:.1f}", padding=3, size=8)
        ax.set(xlabel="share of the solver's time (%)", xlim=(0, 1.18 * max(*shares, 1)))
        ax.tick_params(axis="y", length=0, labelsize=8)

    def caption(self) -> str:
        results = self.results
        method = [f"{reference_text(results)}."]
        if results.detail and (closer := results.find(setting_in(results.detail))):
            method.append(f"Coloured lines join runs that differ in tolerance, all in blocks of {self.block}.")
            if any(run.estimated for run in self.adaptive):
                method.append("Open symbols are estimates: of the uniform runs, only the reference is that accurate.")
            if any((run.error or 0) < self.floor for run in (*self.adaptive, *self.rivals)):
                method.append(f"Errors below {self.floor:.2g} are drawn at that value.")
            method.append(f"Panels c and f show {describe(closer)}; phases are {results.detail['phase_method']}.")
        gains = [
            f"{found['mechanism']} {found['speed_up']:.2f} ({found['verdict']})"
            for found in results.mechanisms.values()
        ]
        if gains:
            method.append(f"Speed-up by mechanism: {', '.join(gains)}.")
        if results.reconstruction:
            method.append(rival_text(results.reconstruction).partition(" That takes")[0])
        edges = [edge["message"] for edge in results.edges]
        paragraphs = " ".join(method), " ".join(recommendation(results)[:-1]), *edges
        text = "\n".join(textwrap.fill(paragraph, CAPTION_COLUMNS) for paragraph in paragraphs)
        return superscripts(text)


def plain_log_ticks(axis: Axis) -> None:
    """Round numbers, as few as label the axis well. Wide ranges and extreme values keep their powers of ten."""
    low, high = axis.get_view_interval()
    axis.set_minor_formatter(NullFormatter())
    for steps in ((1,), (1, 3), (1, 2, 5), (1, 1.5, 2, 3, 5, 7), (1, 1.2, 1.5, 2, 2.5, 3, 3.5, *range(4, 10))):
        powers = range(math.floor(math.log10(low)), math.ceil(math.log10(high)))
        ticks = [step * 10.0**power for power in powers for step in steps if low <= step * 10.0**power <= high]
        if len(ticks) >= (4 if axis is axis.axes.yaxis else 3):
            break
    else:
        ticks = [tick for tick in MaxNLocator(5, steps=[1, 2, 5, 10]).tick_values(low, high) if low <= tick <= high]
    if low > 1e-4 and high < 1e4 and len(ticks) <= 8:
        axis.set_ticks(ticks, [f"{tick:.3g}" if tick < 1000 else f"{tick:.0f}" for tick in ticks])
    elif len(steps) > 1:
        axis.set_ticks(ticks, list(map(scientific, ticks)))


def scientific(value: float) -> str:
    digits, power = f"{value:.2e}".split("e")
    return f"${float(digits):g}{{\\times}}10^{{{int(power)}}}$"


def setting_in(table: dict[str, Any]) -> Setting:
    return Setting(table["level"], table["block"], table["tolerance"])


def mesh_label(run: Outcome) -> str:
    return superscripts(cells_text(run.finest_cells).replace("x", "\N{MULTIPLICATION SIGN}"))


def superscripts(text: str) -> str:
    return text.replace("^2", "²").replace("^3", "³")
