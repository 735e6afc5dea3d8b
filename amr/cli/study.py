"""The commands that measure: bench and study."""

import json
from typing import Annotated

import typer

from amr.cli.inspect import AsJson
from amr.cli.run import DeviceOption, Settings


def bench(
    names: Annotated[
        list[str] | None,
        typer.Argument(metavar="[CASE]...", help="Any of uniform2d, uniform3d, blast2d and blast3d. Default: all."),
    ] = None,
    repeats: Annotated[int, typer.Option(min=1, help="Timed runs of each case. The median is reported.")] = 3,
    check: Annotated[bool, typer.Option(help="Check each blast's accuracy against two uniform runs.")] = True,
    device: DeviceOption = None,
    settings: Settings = None,
    as_json: AsJson = False,
) -> None:
    """Time the standard benchmarks, which are smaller on a CPU."""
    from amr.case import parse_override
    from amr.study import bench
    from amr.study.text import bench_text

    overrides = dict(map(parse_override, settings or [])) | ({"compute.device": device.value} if device else {})
    results = {}
    try:
        for name, figures in bench.bench(names or [], overrides, repeats, check, _say):
            results[name] = figures
    finally:  # a case that fails or is interrupted does not lose those before it
        if results:
            print(json.dumps(results, indent=2) if as_json else bench_text(results))


def _say(message: str) -> None:
    typer.echo(message, err=True)
