"""GeoClaw's files of a moving sea bed, of types 1 to 3. The last of their times is the one that is kept."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from amr.expressions.operations import Array
from amr.inputs.files import plain_text, read_bytes, unpack
from amr.inputs.raster import Raster
from amr.support.limits import MAX_DATA_BYTES

NUMBER = rb"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eEdD][-+]?\d+)?"
NAMES = (rb"mx", rb"my", rb"mt", *[rb"\w+"] * 6)  # then xlower, ylower, t0, dx, dy and dt
HEADER = re.compile(b"".join(rb"\s*(%s)[ \t]+%s[^\n]*\n" % (NUMBER, name) for name in NAMES), re.IGNORECASE)
FOUR_COLUMNS = re.compile(rb"\s*(?:%s[ \t]+){3}%s[ \t]*\n" % (NUMBER, NUMBER))
HEAD = 4096  # bytes that tell the format


def read_dtopo(path: Path) -> tuple[Raster, float] | None:
    """The final uplift and the time that it takes, or None if the file is of another kind."""
    with path.open("rb") as file:
        if b"\0" in (start := file.read(HEAD)) and not start.startswith((b"\x1f\x8b", b"\xff\xfe", b"\xfe\xff")):
            return None
    data, sha256 = read_bytes(path, MAX_DATA_BYTES)
    if b"\0\0" in (data := unpack(data))[:HEAD]:
        return None
    text = plain_text(data)
    if header := HEADER.match(text):
        raster, duration = from_maps(numbers(b" ".join(header.groups())), numbers(text[header.end() :]))
    elif FOUR_COLUMNS.match(text):
        raster, duration = from_rows(numbers(text))
    else:
        return None
    return replace(raster, values=np.ascontiguousarray(raster.values), path=path, sha256=sha256), duration


def numbers(text: bytes) -> Array:
    try:
        values = np.array(text.lower().replace(b"d", b"e").split(), float)
    except ValueError as fault:
        raise ValueError(f"is a dtopo file with a word among its numbers: {str(fault).rpartition(': b')[2]}.") from None
    if not np.isfinite(values).all():
        raise ValueError("is a dtopo file with values that are not finite.")
    return values


def from_maps(header: Array, values: Array) -> tuple[Raster, float]:
    """Each map's rows run from north to south."""
    (mx, my, mt), (x, y, start, dx, dy, dt) = map(int, header[:3]), header[3:].tolist()
    if len(values) != mx * my * mt or min(mx, my) < 2 or mt < 1 or min(dx, dy) <= 0:
        raise ValueError(
            f"is a dtopo file of {mt} maps of {mx} x {my}, {dx:g} by {dy:g} apart, with {len(values)} values."
        )
    return Raster(values.reshape(mt, my, mx)[-1, ::-1].T, (x, y), (dx, dy)), start + (mt - 1) * dt


def from_rows(values: Array) -> tuple[Raster, float]:
    """Of t, x, y and the uplift."""
    if len(values) % 4:
        raise ValueError("is a dtopo file of t, x, y and uplift, but not every line has four values.")
    rows = values.reshape(-1, 4)
    last = rows[rows[:, 0] == rows[:, 0].max()]
    (x, i), (y, j) = (np.unique(along, return_inverse=True) for along in last.T[1:3])
    steps = [np.diff(along) for along in (x, y)]
    if len(x) * len(y) != len(last) or not all(len(step) and np.ptp(step) < 0.05 * step.mean() for step in steps):
        raise ValueError(
            "has four columns, as a dtopo file of t, x, y and uplift does, but its last time is on no even lattice. "
            "If it is a table of points, say which column holds the uplift."
        )
    uplift = np.zeros((len(x), len(y)))
    uplift[i, j] = last[:, 3]
    return Raster(uplift, (float(x[0]), float(y[0])), (float(steps[0].mean()), float(steps[1].mean()))), float(
        last[0, 0]
    )
