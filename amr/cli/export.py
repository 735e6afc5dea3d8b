"""`amr export`: an output on a uniform grid."""

from pathlib import Path
from typing import Annotated

import typer

from amr.cli import options
from amr.cli.options import Fields, OutputPath, SliceText, WindowText, parse_slice, parse_window
from amr.errors import InputError


def export(
    path: OutputPath,
    output: Annotated[Path, typer.Option("--output", "-o", help="The file to write: .npz, .csv, .tif or .nc.")],
    level: Annotated[int | None, typer.Option(help="The level whose cells to use. Default: the finest.")] = None,
    pixel: Annotated[
        str | None,
        typer.Option(metavar="2|terrain", help="A map with pixels of this size, or the terrain's. It keeps maxima."),
    ] = None,
    min_depth: options.MinDepth = None,
    all_times: Annotated[bool, typer.Option("--all-times", help="Put all of a run's snapshots in a .nc.")] = False,
    fields: Fields = None,
    window: WindowText = None,
    cut: SliceText = None,
    project: options.ProjectAxis = None,
    reduce: options.Reduction = None,
    weight: options.Weight = None,
) -> None:
    """Resample an output to a uniform grid, keeping its integrals, or write it as a map for a GIS."""
    from amr.analysis import export, export_map, open
    from amr.analysis.maps.export import NETCDF
    from amr.analysis.projection import Projection
    from amr.analysis.region import CellRegion

    if pixel is not None or all_times or output.suffix.lower() == NETCDF:
        if cut or project or reduce or weight:
            raise InputError("--slice and --project do not apply to --pixel or NetCDF, which map a 2D mesh.")
        size, part = options.parse_pixel(pixel), parse_window(window)
        pixels = export_map(
            path, output, fields, pixel=size, level=level, window=part, min_depth=min_depth, all_times=all_times
        )
        print("Wrote {}: {} x {} pixels of {:.8g} x {:.8g}".format(output, *pixels.shape, *pixels.spacing))
        return
    projection, snapshot = Projection.asked(project, reduce, weight), open(path)
    level = snapshot.tree.finest if level is None else level
    along = projection.axis if projection else None
    region = CellRegion.covering(snapshot.tree.grid, level, parse_window(window), parse_slice(cut), along)
    export.export(snapshot, region, fields or snapshot.fields, output, projection, min_depth)
    print(f"Wrote {output}: {' x '.join(map(str, region.shape))} cells of level {level}")
