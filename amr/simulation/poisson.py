"""Poisson's equation on a uniform grid, by fast transforms. Each is of whole lines, so no bit depends on the ranks."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from amr.ranks.homes import Array, Slabs
from amr.storage.tree import Reals


def solve_poisson(source: Slabs, spacing: Reals, periodic: Sequence[bool]) -> Slabs:
    """The potential whose second differences along the last axes add up to the source, less its mean.

    It has no gradient across a side that is not periodic. The first axis counts separate problems.
    """
    axes, cells = range(1, 1 + len(spacing)), source.shape
    rings, closed = ([axis for axis in axes if periodic[axis - 1] == kind] for kind in (True, False))
    steps: list[tuple[int, Callable[..., Array], Callable[..., Array]]] = [
        *((axis, cosine_transform, inverse_cosine_transform) for axis in closed),
        *((axis, np.fft.rfft, partial(np.fft.irfft, n=cells[axis])) for axis in rings[-1:]),
        *((axis, np.fft.fft, np.fft.ifft) for axis in rings[:-1]),
    ]
    modes = source
    for axis, forward, _ in steps:
        modes = along_lines(forward, modes, axis)
    numbers = [np.arange(count) for count in modes.shape]
    numbers[modes.axis] = numbers[modes.axis][modes.cut.own]
    angles = [np.pi * numbers[axis] / (cells[axis] * (2 - periodic[axis - 1])) for axis in axes]
    first, *others = (-((2 * np.sin(angle) / step) ** 2) for angle, step in zip(np.ix_(*angles), spacing, strict=True))
    eigenvalues = sum(others, first)
    eigenvalues[eigenvalues == 0] = np.inf  # which drops the mean
    np.divide(modes.own, eigenvalues, out=modes.own)
    for axis, _, back in reversed(steps):
        modes = along_lines(back, modes, axis)
    return modes


def along_lines(transform: Callable[..., Array], values: Slabs, axis: int) -> Slabs:
    values = values.whole_along(axis)
    return values.holding(transform(values.own, axis=axis))


def cosine_transform(values: Reals, axis: int) -> Reals:
    """The sums of values[j] cos(pi k (j + 1/2) / n)."""
    n = values.shape[axis]
    modes, turn = np.fft.rfft(values.swapaxes(axis, -1), 2 * n)[..., :n], 0.5 * np.pi * np.arange(n) / n
    return (modes.real * np.cos(turn) + modes.imag * np.sin(turn)).swapaxes(axis, -1)


def inverse_cosine_transform(modes: Reals, axis: int) -> Reals:
    n = modes.shape[axis]
    mirrored = np.fft.irfft(modes.swapaxes(axis, -1) * (2 * np.exp(0.5j * np.pi * np.arange(n) / n)), 2 * n)
    return mirrored[..., :n].swapaxes(axis, -1).copy()
