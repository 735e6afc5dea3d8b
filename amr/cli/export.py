"""`amr export`: an output on a uniform grid."""

from pathlib import Path
from typing import Annotated

import typer

from amr.cli import options
from amr.cli.options import Fields, OutputPath, SliceText, WindowText, parse_slice, parse_window


def export(
    path: OutputPath,
    output: Annotated[Path, typer.Option("--output", "-o", help="The file to write: .npz, .csv or .tif.")],
    level: Annotated[int | None, typer.Option(help="The level whose cells to use. Default: the finest.")] = None,
    fields: Fields = None,
    window: WindowText = None,
    cut: SliceText = None,
    project: options.ProjectAxis = None,
    reduce: options.Reduction = None,
    weight: options.Weight = None,
) -> None:
    """Resample an output to a uniform grid, keeping its integrals."""
    from amr.analysis import export, open
    from amr.analysis.projection import Projection
    from amr.analysis.region import CellRegion

    projection, snapshot = Projection.asked(project, reduce, weight), open(path)
    level = snapshot.tree.finest if level is None else level
    along = projection.axis if projection else None
    region = CellRegion.covering(snapshot.tree.grid, level, parse_window(window), parse_slice(cut), along)
    export.export(snapshot, region, fields or snapshot.fields, output, projection)
    print(f"Wrote {output}: {' x '.join(map(str, region.shape))} cells of level {level}")
