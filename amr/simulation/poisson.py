"""Poisson's equation on a uniform grid, by fast transforms."""

from collections.abc import Sequence

import numpy as np

from amr.storage.tree import Reals


def solve_poisson(source: Reals, spacing: Reals, periodic: Sequence[bool]) -> Reals:
    """The potential whose second differences along the last axes add up to the source, less its mean.

    It has no gradient across a side that is not periodic.
    """
    axes = range(-len(spacing), 0)
    rings, closed = [axis for axis in axes if periodic[axis]], [axis for axis in axes if not periodic[axis]]
    modes: np.ndarray = source
    for axis in closed:
        modes = cosine_transform(modes, axis)
    modes = np.fft.rfftn(modes, axes=rings) if rings else modes
    angles = [np.pi * np.arange(modes.shape[axis]) / (source.shape[axis] * (2 - periodic[axis])) for axis in axes]
    first, *others = (-((2 * np.sin(angle) / step) ** 2) for angle, step in zip(np.ix_(*angles), spacing, strict=True))
    eigenvalues = sum(others, first)
    eigenvalues.flat[0] = np.inf  # which drops the mean
    modes /= eigenvalues
    modes = np.fft.irfftn(modes, [source.shape[axis] for axis in rings], rings) if rings else modes
    for axis in closed:
        modes = inverse_cosine_transform(modes, axis)
    return modes


def cosine_transform(values: Reals, axis: int) -> Reals:
    """The sums of values[j] cos(pi k (j + 1/2) / n)."""
    n = values.shape[axis]
    modes = np.fft.rfft(values.swapaxes(axis, -1), 2 * n)[..., :n]
    modes *= np.exp(-0.5j * np.pi * np.arange(n) / n)
    return modes.real.swapaxes(axis, -1).copy()


def inverse_cosine_transform(modes: Reals, axis: int) -> Reals:
    n = modes.shape[axis]
    mirrored = np.fft.irfft(modes.swapaxes(axis, -1) * (2 * np.exp(0.5j * np.pi * np.arange(n) / n)), 2 * n)
    return mirrored[..., :n].swapaxes(axis, -1).copy()
