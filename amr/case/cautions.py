"""Warnings: what is valid, but probably not meant."""

import warnings
from collections.abc import Iterator
from typing import Any

from amr.case.data_cautions import data_cautions
from amr.case.parameters import names_in
from amr.case.precision import precision_cautions
from amr.case.record import HASHES, inputs_of
from amr.case.stored import Stored
from amr.case.stretches import misfits
from amr.case.tables import CaseTables
from amr.case.term_checks import term_cautions
from amr.inputs import Raster, RasterSeries, Series
from amr.support.faults import listed

FLASH_NAMES = ("dens", "velx", "vely", "velz", "pres", "temp", "eint", "ener")


class CaseWarning(UserWarning):
    """It concerns a case file and not a line of Python, so it prints as its message alone."""


def format_warning(message: Any, category: type[Warning], *place: Any, **more: Any) -> str:
    return f"Warning: {message}\n" if category is CaseWarning else usual_format(message, category, *place, **more)


usual_format, warnings.formatwarning = warnings.formatwarning, format_warning


def is_cut_short(series: Series, end: float) -> bool:
    return bool(series.times[-1] < end * (1 - 1e-9) and series.values[-1] != 0)


def initial_cautions(case: CaseTables) -> Iterator[str]:
    physics, mesh = case.physics(), case.mesh
    shapes = [tuple(count << level for count in mesh.cells) for level in range(mesh.max_level + 1)]
    masks = {key: source for key, source in case.outside_data().items() if key.startswith("mesh.")}
    for key, source in ({f"initial.{name}": source for name, source in case.initial.items()} | masks).items():
        shape = source.values.shape if isinstance(source, Raster) and source.tiles else ()
        if shape not in shapes and shape[::-1] in shapes:
            yield f"{key} has the shape {shape}, which is the mesh's reversed. Arrays are indexed [x, y, z]."
    main = [name for name in case.initial if name not in (*physics.resting_fields, physics.terrain_field)]
    if case.initial_file and main and not any(isinstance(case.initial[name], Stored) for name in main):
        yield f"The case's own {listed(main)} will replace what initial.file holds. `amr run --from` drops such keys."
    if taken := [name for name in physics.shown_fields if name in FLASH_NAMES]:
        yield f"yt will take the field {taken[0]} for FLASH's field of that name. Rename it if you use yt's gas fields."


def cautions(case: CaseTables, recorded: Any) -> Iterator[str]:
    """`recorded` is the [inputs] table of a case that was taken from an output file."""
    yield from data_cautions(case)
    yield from precision_cautions(case)
    yield from misfits(case)
    yield from term_cautions(case)
    yield from initial_cautions(case)
    for number, region in enumerate(case.refine.regions):
        if region.where.constant is not None and (hidden := names_in(region.where.text) & case.parameters.keys()):
            for name in sorted(hidden & set(case.quantities().names)):
                yield f"refine.regions[{number}].where uses the parameter {name}. To test the field, rename that."
    for key, series in case.outside_data().items():
        if key.endswith(".rating"):  # whose first column is no time
            continue
        if isinstance(series, Series | RasterSeries) and (series.times[0] > case.time.end > 0 or series.times[-1] <= 0):
            yield (
                f"{key} runs from t = {series.times[0]:.12g} to {series.times[-1]:.12g}, "
                f"which misses the run from 0 to {case.time.end:.12g}. "
                + ("Check time.start." if case.time.start else "Count its times from the start of the run.")
            )
        elif isinstance(series, Series) and key.endswith(".discharge") and is_cut_short(series, case.time.end):
            after = "is an open side" if key.startswith("boundary") else "is shut"
            yield (
                f"{key} ends at t = {series.times[-1]:.12g}, still at {series.values[-1]:g}, and the run at "
                f"{case.time.end:.12g}. From then on the inlet {after}. Add a row for the end of the run."
            )
    for key, now in inputs_of(case).items():
        before = recorded.get(key) if isinstance(recorded, dict) else None
        if isinstance(before, dict) and any(before.get(name) != now.get(name) for name in HASHES):
            yield f"{key} is no longer what it was when this case was written."
