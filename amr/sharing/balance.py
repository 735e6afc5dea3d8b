"""Dealing a level out to the ranks, in stretches of a Z-shaped curve (Morton 1966)."""

import numpy as np

from amr.mesh.pool import Integers

SLACK = 0.08  # by which a rank's share of a level may differ from the mean before blocks are moved


def along_curve(index: Integers) -> Integers:
    """The order of some blocks of one level."""
    bits = range(int(index.max()).bit_length() + 1)
    return np.lexsort([along >> bit & 1 for bit in bits for along in index.T])


def even_owners(count: int, ranks: int) -> Integers:
    return np.arange(count) * ranks // max(count, 1)


def steady_owners(former: Integers, ranks: int) -> Integers:
    """For the families on a curve, of which the new ones have -1. They join a neighbour if that keeps the balance."""
    known = former[former >= 0]
    if len(known):
        owners = np.maximum(np.maximum.accumulate(former), known[0])
        mean = len(owners) / ranks
        if abs(np.bincount(owners, minlength=ranks) - mean).max() < max(SLACK * mean, 1):
            return owners
    return even_owners(len(former), ranks)
