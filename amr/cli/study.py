"""The commands that measure: bench and study."""

import json
import signal
import warnings
from pathlib import Path
from typing import Annotated

import typer

from amr.cli.options import AsJson, parse_numbers
from amr.cli.run import CaseArgument, DeviceOption, Settings, load
from amr.errors import InputError
from amr.ranks.launcher import APART, copies, launched, speaks


def bench(
    names: Annotated[
        list[str] | None,
        typer.Argument(metavar="[CASE]...", help="By default uniform2d, uniform3d, blast2d and blast3d."),
    ] = None,
    repeats: Annotated[int, typer.Option(min=1, help="Timed runs of each case's loop. The median is reported.")] = 3,
    check: Annotated[bool, typer.Option(help="Check each blast's accuracy against two uniform runs.")] = True,
    device: DeviceOption = None,
    settings: Settings = None,
    as_json: AsJson = False,
    everything: Annotated[bool, typer.Option("--all", help="Run every benchmark.")] = False,
) -> None:
    """Time the standard benchmarks, which are smaller on a CPU."""
    from amr.case import parse_override
    from amr.study import bench
    from amr.study.text import bench_text

    if everything and names:
        raise InputError("Name some benchmarks or give --all, but not both.")
    names = list(bench.ON_CPU) if everything else names
    overrides = dict(map(parse_override, settings or [])) | ({"compute.device": device.value} if device else {})
    results = {}
    with launched() as team:
        say = _say if team.leads else lambda message: None
        try:
            for name, figures in bench.bench(names or [], overrides, repeats, check, say, team):
                results[name] = figures
        finally:  # a case that fails or is interrupted does not lose those before it
            if results and team.leads:
                print(json.dumps(results, indent=2) if as_json else bench_text(results))


def study(
    source: CaseArgument,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="DIR", help="By default output/NAME_study.")
    ] = None,
    device: DeviceOption = None,
    settings: Settings = None,
    resume: Annotated[bool, typer.Option("--resume", help="Make only the runs that the folder lacks.")] = False,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace the study in the folder.")] = False,
    field: Annotated[
        str | None,
        typer.Option(
            "--field", "-f", help="Whose error to measure. Default: refine.fields' first, or a flood's depth."
        ),
    ] = None,
    tolerances: Annotated[
        str | None, typer.Option(metavar="0.1,0.01", help="To try beside the case's. Default: 0.3 to 30 times it.")
    ] = None,
    blocks: Annotated[
        str | None, typer.Option(metavar="8,32", help="Sizes to try beside the case's. Default: half and twice it.")
    ] = None,
    reference_level: Annotated[
        int | None, typer.Option(min=1, help="The reference's level. Default: up to one finer than the case.")
    ] = None,
    reference_minutes: Annotated[
        float, typer.Option(min=0, help="The longest that the reference may take, unless its level is given.")
    ] = 3,
    repeats: Annotated[int, typer.Option(min=1, help="Timings of each short run, and of each mechanism.")] = 3,
    mechanisms: Annotated[
        bool, typer.Option("--mechanisms", help="Also time the case without each of the solver's mechanisms.")
    ] = False,
    sweep: Annotated[bool, typer.Option(help="Sweep the meshes. Leave that out for the mechanisms alone.")] = True,
) -> None:
    """Measure what refinement buys a case: error against cost, where the time goes, and the settings to use."""
    if copies() > 1:
        refusal = InputError(f"A study cannot be shared among ranks. Start it without a launcher. {APART}")
        refusal.is_echo = not speaks()
        raise refusal
    case = load(source, settings, device)
    output = output or Path("output", f"{case.name}_study")
    lists = parse_numbers("--tolerances", tolerances, float, "0.1,0.01"), parse_numbers("--blocks", blocks, int, "8,32")

    from amr.case.cautions import CaseWarning
    from amr.study.conduct import conduct
    from amr.study.plan import Options
    from amr.study.text import study_text

    def stop(number: int, _frame: object) -> None:
        signal.signal(number, signal.SIG_DFL)
        _say(f"Stopped by {signal.Signals(number).name}. Add --resume to carry on from the last finished run.")
        raise SystemExit(128 + number)

    warnings.simplefilter("ignore", CaseWarning)  # each variant of the case would repeat what loading it has said
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, stop)
    options = Options(field, *lists, reference_level, reference_minutes, repeats, sweep, mechanisms)
    results = conduct(case, output, options, resume=resume, overwrite=overwrite, say=_say)
    print(f"The files are in {output}.\n\n{study_text(results)}")


def _say(message: str) -> None:
    typer.echo(message, err=True)
