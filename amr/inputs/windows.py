"""Reading the part of a map that a domain needs: across the date line, and averaged down if it is too large."""

import hashlib
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import TypeAlias

import numpy as np

from amr.expressions.operations import Array
from amr.inputs.raster import SLACK, Raster
from amr.support.limits import MAX_SAMPLES, MAX_WINDOW_SAMPLES

Reader: TypeAlias = Callable[[slice, slice], tuple[Array, tuple[float, ...]]]

MARGIN = 2  # samples around the domain, for interpolation
SAMPLES_AT_ONCE = 2**24
SEAM = 0.1  # of a cell, by which the samples on the two sides of a seam in longitude may be out of step


@dataclass(frozen=True)
class Sheet:
    """A raster, which may still be in its file. Then its `values` have only a shape.

    `read` gives a window, indexed [x, y] with NaN for no-data, and the no-data marks that it had to guess.
    A file too large to hash has no `sha256`, and each window gets that of its own place and values.
    """

    raster: Raster
    read: Reader | None = None

    def part(self, xs: slice, ys: slice) -> tuple[Array, tuple[float, ...]]:
        return self.read(xs, ys) if self.read else (self.raster.values[xs, ys], self.raster.labels.guessed)


def unread(shape: Sequence[int]) -> Array:
    return np.broadcast_to(np.nan, tuple(shape))


def in_file_order(cells: slice, count: int, falls: bool) -> slice:
    return slice(count - cells.stop, count - cells.start) if falls else cells


def needed(raster: Raster, axis: int, low: float, high: float) -> range:
    """The samples around a stretch, whether the raster has them or not."""
    first, past = ((end - raster.lower[axis]) / raster.spacing[axis] for end in (low, high))
    return range(math.floor(first + SLACK) - MARGIN, math.ceil(past - SLACK) + MARGIN)


def present(samples: range, count: int) -> range:
    """Those that exist, or else the nearest one."""
    first = min(max(samples.start, 0), count - 1)
    return range(first, max(min(samples.stop, count), first + 1))


def turned(raster: Raster, low: float, high: float) -> tuple[Raster, int | None]:
    """Moved by whole turns to some longitudes and, if they run over its seam, with the samples of one turn."""
    west, east, step = raster.lower[0], raster.upper[0], raster.spacing[0]
    turns = round((low + high - west - east) / 720)
    moved = replace(raster, origin=(raster.origin[0] + 360 * turns, raster.origin[1]))
    shared = [min(high, east + 360 * turn) - max(low, west + 360 * turn) for turn in (turns - 1, turns + 1)]
    if max(shared) <= -MARGIN * step:
        return moved, None
    if abs(360 / step - round(360 / step)) <= SEAM:
        return moved, round(360 / step)
    if max(shared) <= SLACK * step or (moved.lower[0] <= low and high <= moved.upper[0]):
        return moved, None
    raise ValueError(
        f"is needed on both sides of its seam in longitude, but its spacing of {step:.12g} does not divide 360. "
        "Give the spacing more digits, or resample it."
    )


def cut(sheet: Sheet, lower: Sequence[float], upper: Sequence[float], on_globe: bool, fineness: float) -> Raster:
    """What a box needs of a sheet. `fineness` is how many of its samples span one of the finest cells."""
    raster, period = turned(sheet.raster, lower[0], upper[0]) if on_globe else (sheet.raster, None)
    if sheet.read is None and period is None:
        return raster
    width, height = raster.values.shape
    columns, rows = needed(raster, 0, lower[0], upper[0]), present(needed(raster, 1, lower[1], upper[1]), height)
    if period is None:
        columns = present(columns, width)
        runs = [(columns.start, slice(columns.start, columns.stop))]
    else:
        starts = range(columns.start // period * period, columns.stop, period)
        spans = [(at, max(columns.start - at, 0), min(columns.stop - at, width, period)) for at in starts]
        runs = [(at + first, slice(first, past)) for at, first, past in spans if first < past]
        columns = range(runs[0][0], runs[-1][0] + runs[-1][1].stop - runs[-1][1].start)
    corner = [
        low + cells.start * step for low, cells, step in zip(raster.lower, (columns, rows), raster.spacing, strict=True)
    ]
    hashed = None if raster.sha256 else hashlib.sha256(repr((corner, raster.spacing, len(columns))).encode())
    guessed: dict[float, None] = {}
    hashed_rows = 0

    def read(first: int, past: int) -> Array:
        nonlocal hashed_rows
        values = np.full((past - first, len(columns)), np.nan).T
        for at, xs in runs:
            part, marks = sheet.part(xs, slice(rows.start + first, rows.start + past))
            values[at - columns.start :][: len(part)] = part
            guessed.update(dict.fromkeys(marks))
        if hashed:  # each row once, so that the hash does not depend on the averaging
            hashed.update(values.T[hashed_rows - first :].data)
            hashed_rows = past
        return values

    shape = len(columns), len(rows)
    counts = reduced_shape(shape, fineness)
    values = np.ascontiguousarray(read(0, len(rows))) if counts == shape else averaged(read, shape, counts)
    spacing = tuple(step * (had / has) for step, had, has in zip(raster.spacing, shape, counts, strict=True))
    return replace(
        raster,
        values=values,
        origin=tuple(low + step / 2 for low, step in zip(corner, spacing, strict=True)),
        spacing=spacing,
        sha256=hashed.hexdigest() if hashed else raster.sha256,
        labels=replace(raster.labels, guessed=tuple(guessed)),
    )


def reduced_shape(shape: tuple[int, int], fineness: float) -> tuple[int, int]:
    """Past the limit, two samples to each of the finest cells, or else one."""
    size = f"has {shape[0]} x {shape[1]} samples in the domain"
    if math.prod(shape) > MAX_WINDOW_SAMPLES:
        raise ValueError(f"{size}, and the limit for reading is {MAX_WINDOW_SAMPLES}. Thin it, or shrink the domain.")
    for factor in (1, max(fineness / 2, 1), max(fineness, 1)):
        counts = math.ceil(shape[0] / factor), math.ceil(shape[1] / factor)
        if math.prod(counts) <= MAX_SAMPLES:
            return counts
    raise ValueError(
        f"{size}, and the limit is {MAX_SAMPLES}. It is averaged down only to the finest cells: "
        "make those coarser, shrink the domain, or thin it."
    )


def averaged(read: Callable[[int, int], Array], shape: tuple[int, int], counts: tuple[int, int]) -> Array:
    """Means over the data in larger cells. One that is over half no-data is no-data."""
    xs, ys = (np.linspace(0, had, has + 1) for had, has in zip(shape, counts, strict=True))
    area, result = xs[1] * ys[1], np.empty(counts)
    stride = max(1, int(SAMPLES_AT_ONCE / (shape[0] * ys[1])))
    for first in range(0, counts[1], stride):
        edges = ys[first : first + stride + 1]
        values = read(int(edges[0]), math.ceil(edges[-1])).T
        edges, gaps, share = edges - int(edges[0]), ~np.isfinite(values), np.array(1.0)
        if gaps.any():
            values[gaps] = 0
            share = 1 - sums(sums(gaps.astype(np.float32), edges).T, xs) / area
        result[:, first : first + stride] = sums(sums(values, edges).T, xs) / np.where(
            share < 0.5, np.nan, share * area
        )
    return result


def sums(values: Array, edges: Array) -> Array:
    """Along the first axis, between edges that are a sample or more apart and may cut through one."""
    whole = np.minimum(edges.astype(np.intp), len(values))
    before = (edges - whole)[:, None] * values[np.minimum(whole, len(values) - 1)]
    between = np.array([values[first:past].sum(axis=0) for first, past in pairwise(whole)])
    return between + np.diff(before, axis=0)
