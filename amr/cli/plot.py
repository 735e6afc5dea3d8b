"""`amr plot`: pictures and films of an output."""

import sys
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

from amr.cli import options
from amr.errors import InputError

_OVERLAYS, _AGAINST_TIME = "Over a map", "Against time"  # headings in the help


def _option(panel: str, name: str, text: str, metavar: str | None = None) -> Any:
    return typer.Option(name, help=text, metavar=metavar, rich_help_panel=panel)


def plot(
    path: options.OutputPath,
    fields: Annotated[
        list[str] | None,
        typer.Option(
            "--field", "-f", help="A field, or an expression in fields. Against time, a column; repeat it for more."
        ),
    ] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="A .png, .pdf or .svg; of a folder also a .gif or .mp4.")
    ] = None,
    cut: options.SliceText = None,
    window: options.WindowText = None,
    line: Annotated[str | None, typer.Option(metavar="0,0:1,1", help="A profile from one point to another.")] = None,
    project: options.ProjectAxis = None,
    reduce: options.Reduction = None,
    weight: options.Weight = None,
    log: Annotated[bool, typer.Option("--log", help="Use a log scale.")] = False,
    limits: Annotated[str | None, typer.Option(metavar="LOW:HIGH", help="The ends of the scale.")] = None,
    cmap: Annotated[str | None, typer.Option(help="A matplotlib colour map.")] = None,
    mesh: Annotated[bool, typer.Option(help="Draw the blocks of each level.")] = True,
    mirror: Annotated[bool, typer.Option("--mirror", help="Show both sides of a curved mesh's axis.")] = False,
    min_depth: options.MinDepth = None,
    arrows: Annotated[bool, _option(_OVERLAYS, "--arrows", "Arrows of the velocity.")] = False,
    streamlines: Annotated[bool, _option(_OVERLAYS, "--streamlines", "Streamlines of the velocity.")] = False,
    field_lines: Annotated[bool, _option(_OVERLAYS, "--field-lines", "Lines of the magnetic field.")] = False,
    contours: Annotated[int | None, _option(_OVERLAYS, "--contours", "This many contours.", "N")] = None,
    contour_values: Annotated[str | None, _option(_OVERLAYS, "--contour-values", "Contours at these.", "1,2")] = None,
    contour_field: Annotated[str | None, _option(_OVERLAYS, "--contour-field", "Of another field.", "FIELD")] = None,
    gauges: Annotated[bool, _option(_AGAINST_TIME, "--gauges", "Plot the run's gauges.")] = False,
    sections: Annotated[bool, _option(_AGAINST_TIME, "--sections", "Plot the flow through its sections.")] = False,
    history: Annotated[bool, _option(_AGAINST_TIME, "--history", "Plot dt, blocks, totals and integrals.")] = False,
    gauge: Annotated[list[str] | None, _option(_AGAINST_TIME, "--gauge", "Only this gauge; repeat it.", "NAME")] = None,
    absolute: Annotated[bool, _option(_AGAINST_TIME, "--absolute", "Show totals, not their change.")] = False,
    measured: Annotated[
        list[Path] | None, _option(_AGAINST_TIME, "--measured", "A table to lay over the curves; repeat it.", "FILE")
    ] = None,
    decimal: Annotated[str | None, _option(_AGAINST_TIME, "--decimal", "Their decimal mark, if in doubt.", ",")] = None,
    fps: Annotated[float, typer.Option(min=0.1, max=50, help="A film's frames per second.")] = 10,
) -> None:
    """Draw a field with the refined mesh over it, a profile, a projection, a run's tables against time, or a film."""
    from amr.analysis import runs
    from amr.analysis.files import in_words
    from amr.analysis.plots import film, plot
    from amr.analysis.plots.view import View

    names, is_film = fields or [], output is not None and output.suffix.lower() in film.FILM_FORMATS
    place: dict[str, Any] = {"slice": options.parse_slice(cut), "window": options.parse_window(window)}
    place["line"] = options.parse_line(line)
    scale: dict[str, Any] = {"log": log, "limits": options.parse_limits(limits), "cmap": cmap, "mesh": mesh}
    over: dict[str, Any] = {"project": project, "reduce": reduce, "weight": weight, "mirror": mirror}
    over |= {"arrows": arrows, "streamlines": streamlines, "contours": contours, "contour_field": contour_field}
    over["field_lines"] = field_lines
    if not measured:
        _refuse({"decimal": decimal}, "needs --measured.")
    kinds = {"gauges": gauges or bool(gauge and not (sections or history)), "sections": sections, "history": history}
    if table := options.run_table(path, [kind for kind, asked in kinds.items() if asked]):
        if any(place.values()):
            raise InputError("--slice, --window and --line do not apply to a plot against time.")
        _refuse(over | {"contour_values": contour_values}, "does not apply to a plot against time.")
        if is_film:
            raise InputError(f"{output}: a plot against time makes no film. Name a .png, .pdf or .svg.")
        from amr.analysis.curves import RunTable
        from amr.analysis.measured import read_measurements
        from amr.analysis.plots.series import save_series

        view, run = View(**scale), RunTable.read(table, sections or table.name == "sections.csv", min_depth)
        curves = run.chosen(names, gauge or [])
        marks = [each for file in measured or [] for each in read_measurements(file, run, curves, decimal)]
        output = output or Path(f"{table.absolute().parent.name}_{table.stem}.png")
        save_series(run, curves, marks, view, absolute, output)
    else:
        _refuse({"absolute": absolute, "measured": measured or None}, "needs --gauges, --sections or --history.")
        if len(names) > 1:
            print("Only the last --field is drawn. For a second over a map, give --contour-field.", file=sys.stderr)
        if contour_values is not None:
            _refuse({"contours": contours}, "is a count, and --contour-values names them. Give the one or the other.")
            over["contours"] = options.parse_numbers("--contour-values", contour_values, float, "0.5,1,2")
        view = View(names[-1] if names else None, **place, **scale, **over, min_depth=min_depth)
        if output and is_film:
            film.save_film(runs.snapshot_paths(path), view, output, fps, _track)
        else:
            snapshot = runs.open(path)
            projected = f"_{view.projection.reduce}_{view.projection.axis}" if view.projection else ""
            field = in_words(str(view.of(snapshot).field))
            output = output or Path(f"{Path(snapshot.path or path).stem}_{field}{projected}.png")
            plot.save_plot(snapshot, view, output)
    print(f"Wrote {output}")


def _refuse(given: Mapping[str, Any], cause: str) -> None:
    for name, value in given.items():
        if value is not None and value is not False:
            raise InputError(f"--{name.replace('_', '-')} {cause}")


def _track(paths: Sequence[Path], description: str) -> Iterable[Path]:
    from rich.console import Console
    from rich.progress import track

    return track(paths, description, console=Console(stderr=True))
