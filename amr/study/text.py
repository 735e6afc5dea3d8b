"""Results as plain text for a terminal."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from amr.study.meshes import cells_text
from amr.wording import rate, size


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> list[str]:
    """Plain columns, the first flush left and the others flush right."""
    lines = [header, *rows]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return ["   ".join([first.ljust(widths[0]), *map(str.rjust, rest, widths[1:])]).rstrip() for first, *rest in lines]


def percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.1%}"


def bench_text(results: Mapping[str, Mapping[str, Any]]) -> str:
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
            {True: "yes", False: "NO", None: "not checked", "": ""}[figures.get("accurate", "")],
        ]

    first = next(iter(results.values()))
    runs = len(first["loop_seconds_each"])
    header = ["Case", "Mesh", "Block", "Root steps", "Loop", "Spread", "Rate", "Of a copy", "Accurate"]
    lines = [
        f"{first['device_name']}, {first['precision']}. A copy moves {size(first['copy_bytes_per_second'])}/s, "
        f"read plus written. {f'Medians of {runs} runs' if runs > 1 else 'One run each'}."
    ]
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
