"""Arguments that commands share, and how their text is read."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer

from amr.errors import InputError

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON for other programs.")]
OutputPath = Annotated[Path, typer.Argument(help="A snapshot, a checkpoint, or a run's folder for its latest state.")]
Fields = Annotated[
    list[str] | None,
    typer.Option("--field", "-f", help="A stored or derived field; repeat it for more. Default: all stored ones."),
]
SliceText = Annotated[
    str | None, typer.Option("--slice", metavar="z=0.1", help="Cut the mesh at a position; y=0,z=0 cuts twice.")
]
WindowText = Annotated[
    str | None, typer.Option("--window", "--zoom", metavar="x=0:1,y=0:1", help="Only this part of the domain.")
]
ProjectAxis = Annotated[
    str | None, typer.Option("--project", metavar="z", help="Integrate a 3D mesh along an axis; see --reduce.")
]
Reduction = Annotated[
    str | None, typer.Option("--reduce", metavar="max", help="With --project: integral (default), mean, max or min.")
]
Weight = Annotated[
    str | None, typer.Option("--weight", metavar="FIELD", help="With --project: the mean, weighted by this field.")
]
MinDepth = Annotated[
    float | None,
    typer.Option("--min-depth", metavar="0.05", help="Shallower water counts as dry. Default: output.min_depth."),
]


def run_table(path: Path, kinds: Sequence[str]) -> Path | None:
    """The CSV file that a path is, or the one of this kind in its run's folder."""
    if len(kinds) > 1:
        raise InputError(f"Give --{kinds[0]} or --{kinds[1]}, not both.")
    if path.suffix.lower() == ".csv" and not path.is_dir():
        if "sections" in kinds and path.stem in ("gauges", "history"):
            raise InputError(f"{path} holds no sections. Give the run's folder, or leave out --sections.")
        return path
    if not kinds:
        return None
    (kind,) = kinds
    table = (path.parent if path.is_file() else path) / f"{kind}.csv"
    if kind != "history" and table.parent.is_dir() and not table.exists():
        places = "points" if kind == "gauges" else kind
        raise InputError(f"{table.parent} has no {table.name}. Name some {places} under output.{kind} in the case.")
    return table


def parse_pixel(text: str | None) -> float | list[float] | str | None:
    if text is None or text == "terrain":
        return text
    sizes = parse_numbers("--pixel", text, float, "2 or --pixel terrain")
    return sizes[0] if len(sizes) == 1 else sizes


def parse_slice(text: str | None) -> dict[str, float]:
    with _expecting("--slice", text, "z=0.1"):
        return {axis: float(value) for axis, value in _by_axis(text)}


def parse_window(text: str | None) -> dict[str, tuple[float, float]]:
    """An end that is left out is the domain's."""
    with _expecting("--window", text, "x=0.2:0.4,y=0:0.1"):
        spans = {axis: value.split(":") for axis, value in _by_axis(text)}
        return {axis: (float(low or "-inf"), float(high or "inf")) for axis, (low, high) in spans.items()}


def parse_limits(text: str | None) -> tuple[float | None, float | None]:
    """An end that is left out is the data's."""
    with _expecting("--limits", text, "0.1:5"):
        low, high = (text or ":").split(":")
        return float(low) if low else None, float(high) if high else None


def parse_line(text: str | None) -> list[list[float]] | None:
    if text is None:
        return None
    with _expecting("--line", text, "0,0:0.5,0.5"):
        start, end = (point.split(",") for point in text.split(":"))
        pairs = [(float(a), float(b)) for a, b in zip(start, end, strict=True)]
        return [[a for a, _ in pairs], [b for _, b in pairs]]


def parse_numbers(option: str, text: str | None, kind: Callable[[str], Any], example: str) -> list[Any]:
    with _expecting(option, text, example):
        return [] if text is None else [kind(part) for part in text.split(",")]


def _by_axis(text: str | None) -> list[tuple[str, str]]:
    pairs = [part.split("=") for part in text.split(",")] if text else []
    return [(axis.strip().lower(), value.strip()) for axis, value in pairs]


@contextmanager
def _expecting(option: str, text: str | None, example: str) -> Iterator[None]:
    try:
        yield
    except ValueError:
        raise InputError(f"{option} {text} cannot be read. Write it like {option} {example}") from None
