"""`amr info` and `amr diff`: what an output holds, and how far two of them are apart."""

import json
import math
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from amr.cli.options import AsJson, Fields, MinDepth, OutputPath, run_table
from amr.errors import InputError
from amr.support.wording import readable_size, table

if TYPE_CHECKING:
    from amr.analysis import Snapshot


def info(
    path: OutputPath,
    as_json: AsJson = False,
    case: Annotated[bool, typer.Option("--case", help="Print only the case that the file was run from.")] = False,
    sections: Annotated[bool, typer.Option("--sections", help="Each section's peak, its time and its volume.")] = False,
    gauges: Annotated[bool, typer.Option("--gauges", help="The extremes at each gauge, and their times.")] = False,
    min_depth: MinDepth = None,
) -> None:
    """Show an output's time, levels, ranges and integrals, and check that it is intact. Or sum up a run's tables."""
    from amr.analysis import open, report
    from amr.storage import DamagedFileError

    kinds = [kind for kind, asked in {"gauges": gauges, "sections": sections}.items() if asked]
    if csv := run_table(path, kinds):
        if case:
            raise InputError("--case does not apply to a run's tables. Give it alone, with the run's folder.")
        _sum_up(csv, sections or csv.name == "sections.csv", min_depth, as_json)
        return
    if min_depth is not None:
        raise InputError("--min-depth needs --gauges. Ranges and integrals cover all the water.")
    if case:
        print(open(path).case_text, end="")
        return
    try:
        snapshot = open(path)
        found = report.describe(snapshot)
    except DamagedFileError as error:
        snapshot, found = None, report.describe_damage(error)
    if path.is_dir():
        found["files"] = report.describe_files(path)

    if as_json:
        _print_json(found)
    else:
        if "files" in found:
            _print_files(found["files"])
        if snapshot:
            _print_state(snapshot, found)
    if not found["intact"]:
        typer.echo(found["damage"], err=True)
        raise typer.Exit(1)


def diff(
    a: Annotated[Path, typer.Argument(help="A snapshot, a checkpoint or a run's folder.")],
    b: Annotated[Path, typer.Argument(help="Another, on any mesh of the same domain.")],
    fields: Fields = None,
    as_json: AsJson = False,
) -> None:
    """Measure the L1, L2 and maximum norms of the difference between two outputs."""
    from amr.analysis import compare, open

    first, second = open(a), open(b)
    first.verify()
    second.verify()
    norms = compare.diff(first, second, fields)
    if not math.isclose(first.time, second.time):
        typer.echo(f"Note: the times differ, t = {first.time:.10g} and t = {second.time:.10g}.", err=True)
    if as_json:
        _print_json(norms)
    else:
        rows = [(field, *(f"{value:.6e}" for value in norm.values())) for field, norm in norms.items()]
        _print_table(("Field", "L1", "L2", "Maximum"), rows)


def _sum_up(path: Path, sections: bool, min_depth: float | None, as_json: bool) -> None:
    from amr.analysis import hydrographs
    from amr.analysis.curves import RunTable

    run = RunTable.read(path, sections, min_depth)
    found = hydrographs.summarise(run)
    if as_json:
        _print_json(found)
        return
    print(f"{path}: t = {run.time[0]:.10g} to {run.time[-1]:.10g} {run.time_unit}".rstrip())
    _print_table(*hydrographs.tabulated(run, found))


def _print_files(files: list[dict[str, Any]]) -> None:
    def state(file: dict[str, Any]) -> tuple[str, str]:
        return ("unreadable", "") if file["time"] is None else (f"{file['time']:.10g}", str(file["step"]))

    rows = [(file["name"], file["kind"], *state(file), readable_size(file["bytes"])) for file in files]
    _print_table(("File", "Kind", "Time", "Step", "Size"), rows)
    print()


def _print_state(snapshot: "Snapshot", found: dict[str, Any]) -> None:
    from amr.analysis import summary

    print(f"{snapshot.path}: {snapshot.headline}")
    checksums = "all match" if found["intact"] else "DAMAGED"
    share = found.get("solid_share")
    solid = {} if share is None else {"Solid": f"{100 * share:.4g}% of the domain's volume"}
    for name, fact in (snapshot.facts() | solid | {"Checksums": checksums}).items():
        print(f"{name:<12}{fact}")
    print()
    _print_table(summary.LEVEL_COLUMNS, summary.level_table(snapshot.tree))
    if found["intact"]:
        print()
        rows = [
            (field, "none", "none", "0")
            if field in snapshot.source.patchy and math.isnan(low)
            else (field, f"{low:.8g}", f"{high:.8g}", f"{found['integrals'][field]:.15g}")
            for field, (low, high) in found["ranges"].items()
        ]
        _print_table(("Field", "Minimum", "Maximum", "Integral"), rows)


def _print_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    print(*table(header, rows), sep="\n")


def _print_json(data: Any) -> None:
    """JSON has no NaN or infinity: they become null."""
    print(json.dumps(json.loads(json.dumps(data, default=str), parse_constant=lambda _: None), indent=2))
