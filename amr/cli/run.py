"""The commands that take a case: run, cases and check."""

import gc
import signal
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from datetime import timedelta
from enum import Enum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from amr.cli.clock import PROCESS_BEGAN
from amr.errors import InputError
from amr.ranks import Team
from amr.ranks.launcher import launched
from amr.support.cores import usable_cores
from amr.support.painter import Painter
from amr.support.wording import rate, size

if TYPE_CHECKING:
    from amr.case import Case
    from amr.runner import Result


class DeviceChoice(str, Enum):
    auto = "auto"
    cuda = "cuda"
    cpu = "cpu"


CaseArgument = Annotated[str, typer.Argument(metavar="CASE", help="A TOML file, or the name of a bundled case.")]
Settings = Annotated[
    list[str] | None,
    typer.Option(
        "--set", metavar="KEY=VALUE", help="Change a key of the case, as in mesh.max_level=3. May be repeated."
    ),
]
DeviceOption = Annotated[
    DeviceChoice | None,
    typer.Option(case_sensitive=False, help="Where to run. By default the case's compute.device, which is auto."),
]


def load(
    source: str, settings: list[str] | None, device: DeviceChoice | None = None, start: Path | None = None
) -> "Case":
    from amr.case import load_case, parse_override

    overrides = dict(map(parse_override, settings or []))
    return load_case(source, overrides | ({"compute.device": device.value} if device else {}), start_from=start)


def run(
    source: CaseArgument,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="DIR", help="The run's folder. By default output/NAME.")
    ] = None,
    device: DeviceOption = None,
    settings: Settings = None,
    start: Annotated[
        Path | None,
        typer.Option(
            "--from", metavar="PATH", help="Start from a snapshot, checkpoint or run, in place of the case's fields."
        ),
    ] = None,
    resume: Annotated[bool, typer.Option("--resume", help="Continue from the newest intact checkpoint.")] = False,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace the run in the folder.")] = False,
    trace: Annotated[bool, typer.Option("--trace", help="Write trace.json, a timeline for Perfetto.")] = False,
) -> None:
    """Run a case."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # what a second Ctrl-C falls back on
    with launched() as team, ExitStack() as stack:
        with no_collections():
            painter = stack.enter_context(closing(Painter())) if usable_cores() > 1 and team.size == 1 else None
            orders = source, settings, device, start
            alike = team.size == 1 or is_alike(team, (orders, Path.cwd()))
            case = team.once_per_node(lambda: load(*orders)) if alike else load(*orders)

            from amr.device.cuda import warm_up

            with ThreadPoolExecutor(1) as beside:
                if case.compute.device != "cpu":
                    beside.submit(warm_up)
                from amr.cli.progress import Display
                from amr.runner import run_on

        job = run_on(team, case, output, resume=resume, overwrite=overwrite, trace=trace, painter=painter)
        if job.team.leads:
            job.observer = stack.enter_context(closing(Display(case.compute.device == "auto", job.team.size)))
        result = job.execute(PROCESS_BEGAN)
    job.observer.say(ending(result))
    if result.signal:
        raise typer.Exit(128 + result.signal)


def is_alike(team: Team, item: Any) -> bool:
    return all(theirs == item for theirs in team.allgather(item))


@contextmanager
def no_collections() -> Iterator[None]:
    """Imports make many objects and little garbage, so spare the collector its passes over them."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.unfreeze()  # into the oldest generation
        gc.enable()


PARTS = {"inlet": "from inlets", "pumped": "pumped out", "infiltrated": "soaked in", "outlet": "over the outlet"}


def ending(result: "Result") -> str:
    summary = result.summary
    how = "Finished" if result.status == "finished" else f"Stopped by {summary['reason']}"
    seconds, pace = summary["loop_seconds"], summary["cells_per_second"]
    speed = f" ({duration(seconds)}, {rate(pace)})" * (pace > 0)
    steps = f"{result.steps} step{'s' * (result.steps != 1)}"
    more = " Add --resume to carry on." * (result.status == "stopped")
    warnings = [f"Warning: {warning}" for warning in summary.get("warnings", ())]
    lines = [f"{how} at t = {result.time:g} after {steps}{speed}.", *accounts(summary), *warnings]
    return "\n".join([*lines, f"The files are in {result.output}.{more}"])


def accounts(summary: dict[str, Any]) -> Iterator[str]:
    """What a run's books say. One that version 0.1.0 finished has none."""
    if balance := summary.get("balance"):
        retries, repairs = summary["retries"], summary["fallbacks"]
        effort = f"{retries} {'retry' if retries == 1 else 'retries'}, {repairs} cell repair{'s' * (repairs != 1)}"
        yield f"The balance is out by {max(balance.values()):.1g} at most; {effort}."
    if (sharing := summary.get("sharing")) and summary["loop_seconds"]:
        waiting, packing = (duration(sharing[f"{name}_seconds"]) for name in ("waiting", "packing"))
        yield f"The {summary['ranks']} ranks each spent {waiting} waiting and {packing} packing, in the mean."
    if volume := summary.get("volume"):
        amounts = {name: f"{amount:.6g}" for name, amount in volume.items()}
        terms = "{start} at the start, {inflow} in, {outflow} out, {source} from sources, {regrids} from regrids"
        speed = f" Top speed {summary['top_speed']:.3g}." if summary["top_speed"] is not None else ""
        yield f"Water: {terms.format(**amounts)}, {amounts['end']} now.{speed}"
        if parts := [f"{amounts[name]} {words}" for name, words in PARTS.items() if name in volume]:
            yield f"Among those: {', '.join(parts)}."


def duration(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds < 600 else str(timedelta(seconds=round(seconds)))


def cases(name: Annotated[str | None, typer.Argument(metavar="[NAME]", help="A case to print.")] = None) -> None:
    """List the bundled cases, or print one to start from."""
    from amr.case import bundled_cases, bundled_text

    if name is not None:
        print(bundled_text(name), end="")
        return
    described = bundled_cases()
    for known, description in described.items():
        print(f"{known:{max(map(len, described))}}  {description}")


def check(source: CaseArgument, settings: Settings = None) -> None:
    """Validate a case and estimate its memory, without compiling."""
    case = load(source, settings)

    from amr.simulation.initial import check_initial_state
    from amr.simulation.setup import memory_range

    mesh, (least, most), limit = case.mesh, memory_range(case), case.compute.memory_limit
    if limit is not None and least > limit:
        raise InputError(
            f"{source}: compute.memory_limit is {size(limit)}, but the root level alone needs {size(least)}. "
            "Raise it, or lower mesh.cells."
        )
    check_initial_state(case)
    print(f"{case.name} is valid: {case.equations.kind} in {mesh.dimensions}D, to t = {case.time.end:g}.")
    print(f"Root level: {' x '.join(map(str, mesh.cells))} cells, in blocks of {mesh.block}.")
    if mesh.max_level:
        finest = " x ".join(str(cells << mesh.max_level) for cells in mesh.cells)
        print(f"Finest level: {mesh.max_level}, as fine as {finest} cells.")
        print(f"Memory: {size(least)} for the root level, and {size(most)} if every block is refined all the way.")
    else:
        print(f"Memory: {size(least)}.")
    print(f"Snapshots: {len(case.snapshot_times())}.")
