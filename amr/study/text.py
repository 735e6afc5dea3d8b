"""Results as plain text for a terminal."""

import shlex
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from amr.study.meshes import cells_text
from amr.study.results import Outcome, Results
from amr.study.trial import Timing
from amr.study.verdict import ERROR_SLACK
from amr.support.wording import rate, size, table

RECONSTRUCTIONS = {"weno": "WENO", "linear": "linear reconstruction"}


def percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.1%}"


def bench_text(results: Mapping[str, Mapping[str, Any]]) -> str:
    def command(figures: Mapping[str, Any]) -> str:
        if sharing := figures.get("sharing"):
            return percent(sharing["waiting_seconds"] / figures["loop_seconds_each"][-1])
        return "failed" if figures["wall_seconds"] is None else f"{figures['wall_seconds']:.3g} s"

    def row(name: str, figures: Mapping[str, Any]) -> list[str]:
        levels = figures["max_level"]
        return [
            name,
            cells_text(figures["cells"]) + f" + {levels} level{'s' * (levels > 1)}" * (levels > 0),
            str(figures["block"]),
            str(figures["steps"]),
            f"{figures['loop_seconds']:.3g} s",
            percent(figures["spread"]),
            rate(figures["cells_per_second"]),
            percent(figures["bandwidth_share"]),
            command(figures),
            {True: "yes", False: "NO", None: "not checked", "": ""}[figures.get("accurate", "")],
        ]

    first = next(iter(results.values()))
    runs = len(first["loop_seconds_each"])
    header = ["Case", "Mesh", "Block", "Root steps", "Loop", "Spread", "Rate", "Of a copy", "Command", "Accurate"]
    lines = [
        f"{first['device_name']}, {first['precision']}. A copy moves {size(first['copy_bytes_per_second'])}/s, "
        f"read plus written. {f'Loops are medians of {runs} runs' if runs > 1 else 'One run each'}.",
        "The command is one warm `amr run`, with its files.",
    ]
    if "sharing" in first:
        header[header.index("Command")] = "Waiting"
        lines[1] = f"On {first['ranks']} ranks. Waiting is their mean share of the last loop."
    if first["overrides"]:
        lines.append("Changed by --set: " + ", ".join(f"{key}={value}" for key, value in first["overrides"].items()))
    lines += ["", *table(header, (row(*result) for result in results.items()))]
    for name, figures in results.items():
        if found := figures.get("accuracy"):
            lost = found["rays"] - found["rays_with_shock"]
            lines += [
                "",
                f"{name}: the shock is on the finest level along {found['rays_on_finest_level']} of {found['rays']} "
                f"rays{f', and was not found along {lost}' * (lost > 0)}.",
                f"  The L1 density difference from uniform {cells_text(found['reference_cells'])} cells "
                f"({found['reference_loop_seconds']:.3g} s) is {found['l1']:.3e}; "
                f"one level coarser, a uniform mesh has {found['l1_one_level_coarser']:.3e}.",
            ]
    return "\n".join(lines)


def describe(run: Outcome) -> str:
    rest = f"blocks of {run.block}" + (f", {RECONSTRUCTIONS[run.kind]}" if run.setting.rival else "")
    if run.tolerance is None:
        return f"uniform {cells_text(run.finest_cells)} cells, {rest}"
    return f"{run.level} level{'s' * (run.level > 1)}, tolerance {run.tolerance:g}, {rest}"


def factor(value: float | None, estimated: bool | None = False) -> str:
    return "-" if value is None else f"{'~' * bool(estimated)}{value:.2f}x"


def run_rows(runs: Iterable[Outcome]) -> Iterator[list[str]]:
    def order(run: Outcome) -> tuple[float, ...]:
        return bool(run.setting.rival), not run.setting.uniform, run.level, -(run.tolerance or 0), run.block

    for run in sorted(runs, key=order):
        tolerance = "-" if run.tolerance is None else f"{run.tolerance:g}"
        mesh = [run.kind, str(run.level), cells_text(run.finest_cells), tolerance, str(run.block)]
        cost = [f"{run.loop_seconds:.3g} s", f"{run.leaf_cell_updates:.2e}", size(run.memory_bytes)]
        gains = [factor(gain, run.estimated) for gain in (run.speed_up, run.memory_saving)]
        errors = ["-" if error is None else f"{error:.3e}" for error in (run.error, run.cell_error)]
        yield [*mesh, *errors, *cost, *gains]


def reference_text(results: Results) -> str:
    assert results.reference is not None
    return (
        f"Errors are L1 differences in {results.subject['field']} at the end from a uniform run on "
        f"{cells_text(results.reference['cells'])} cells"
    )


def flags(overrides: Mapping[str, str]) -> str:
    return " ".join(f"--set {shlex.quote(f'{key}={value}')}" for key, value in overrides.items())


def rival_text(found: Mapping[str, Any]) -> str:
    name = RECONSTRUCTIONS[found["name"]]
    name, goal = name[0].upper() + name[1:], f"the cell error of {found['target_error']:.3g} sooner"
    if found["refused"]:
        return f"{name} was not tried. {found['refused']}"
    rest = ""
    if win := found["finest_win"]:
        rest = " It does reach {cell_error:.3g} sooner: in {seconds:.3g} s, against {own_seconds:.3g} s.".format(**win)
    if found["seconds"] is None:
        return f"{name} does not reach {goal}.{rest}"
    times = f"in {found['seconds']:.3g} s, against {found['own_seconds']:.3g} s without it"
    if found["sooner"]:
        return f"{name} reaches {goal}: {times}. That takes {flags(found['overrides'])}"
    return f"{name} does not reach {goal}: {times}.{rest}"


def stall_text(results: Results) -> str:
    """Empty unless refinement failed to lower the error."""
    stall = results.refinement and results.refinement["stall"]
    return stall["message"] if stall else ""


def recommendation(results: Results) -> list[str]:
    """Sentences, the last of which holds the settings to use."""
    assert results.recommended is not None
    found = results.recommended
    best = Outcome(**{name: found[name] for name in Outcome.__dataclass_fields__ if name in found})
    lines = [
        f"Recommended: {describe(best)}. It takes {best.loop_seconds:.3g} s for an error of {best.error:.3g}, "
        f"the fastest within {ERROR_SLACK - 1:.0%} of the {found['target_error']:.3g} of {found['target_from']}."
    ]
    stall = results.refinement and results.refinement["stall"]
    stalled = stall and best.tolerance == stall["tolerance"] and best.level > stall["level"]
    if best.setting.uniform:
        lines.append("Refinement does not pay for this case at this error.")
    elif best.speed_up is not None and not stalled:
        lines.append(
            f"A uniform mesh of equal error takes {'an estimated ' * bool(best.estimated)}{best.speed_up:.2f} times "
            f"the time and {best.memory_saving:.2f} times the memory."
        )
    if not found["overrides"]:
        return [*lines, "These are the case's own settings."]
    if found["own"]:
        lines.append(f"The case's own settings take {found['own']['loop_seconds']:.3g} s.")
    return [*lines, flags(found["overrides"])]


def mechanisms_text(mechanisms: Iterable[Mapping[str, Any]]) -> list[str]:
    header = ["Mechanism", "Against", "With", "Without", "Spread", "Speed-up", "Same result", "Verdict"]
    rows, notes = [], []
    for found in mechanisms:
        spreads = [Timing(found[f"seconds_{side}_each"]).spread for side in ("with", "without")]
        rows.append(
            [
                *(found["mechanism"], found["alternative"]),
                *(f"{found['seconds_with']:.3g} s", f"{found['seconds_without']:.3g} s"),
                percent(max((spread for spread in spreads if spread is not None), default=None)),
                *(factor(found["speed_up"]), "yes" if found["identical"] else "NO", found["verdict"]),
            ]
        )
        notes += [f"{found['mechanism'].capitalize()}: {found['note']}"] * bool(found["note"])
    return table(header, rows) + notes


def study_text(results: Results) -> str:
    """It ends with the recommended settings."""
    parts = []
    if results.reference and results.recommended:
        header = ["Mesh", "Level", "As fine as", "Tolerance", "Block", "Error", "Cell error", "Loop", "Updates"]
        lines = table([*header, "Memory", "Speed-up", "Memory saving"], run_rows(results.finished()))
        lines += [f"Failed: {describe(run)}. {run.failure}." for run in results.runs if run.failure]
        lines += [
            f"{reference_text(results)}. That is the reference because {results.reference['limit']}.",
            "The cell error compares with the reference's means over a run's own cells.",
            "The last two columns compare with a uniform mesh of equal error.",
        ]
        if any(run.estimated for run in results.runs):
            lines.append("~ marks an estimate: of the uniform runs, only the reference itself is that accurate.")
        parts.append(lines)
    if results.detail:
        seconds = results.detail["seconds_by_phase"]
        total = sum(seconds.values()) or 1
        shares = ", ".join(f"{phase} {percent(part / total)}" for phase, part in seconds.items())
        parts.append([f"Time by phase ({results.detail['phase_method']}): {shares}."])
    if results.mechanisms:
        parts.append(mechanisms_text(results.mechanisms.values()))
    if results.reconstruction:
        parts.append([rival_text(results.reconstruction)])
    if stall := stall_text(results):
        parts.append([stall])
    if results.edges:
        parts.append(["A better setting may lie beyond those tried.", *(edge["message"] for edge in results.edges)])
    if results.recommended:
        parts.append(recommendation(results))
    return "\n\n".join(map("\n".join, parts))
