"""`amr info` and `amr diff`: what an output holds, and how far two of them are apart."""

import json
import math
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from amr.cli.options import AsJson, Fields, OutputPath
from amr.support.wording import readable_size, table

if TYPE_CHECKING:
    from amr.analysis import Snapshot


def info(
    path: OutputPath,
    as_json: AsJson = False,
    case: Annotated[bool, typer.Option("--case", help="Print only the case that the file was run from.")] = False,
) -> None:
    """Show an output's time, levels, ranges and integrals, and check that it is intact."""
    from amr.analysis import open, report
    from amr.storage import DamagedFileError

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
