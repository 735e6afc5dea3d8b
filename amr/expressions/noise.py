"""Noise as a function of a seed and a place, so that no order of evaluation can change it."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

NOISE = "noise"  # not a reserved word, since a parameter may have that name
SCRAMBLE = "scramble bits"  # the operation, which no expression can name
# The constants of SplitMix64 (Steele, Lea and Flood 2014).
INCREMENT = 0x9E3779B97F4A7C15
ROUNDS = ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1))


def scramble(a: ArrayLike, b: ArrayLike) -> NDArray[np.float64]:
    """A number from -1 to 1 that depends on every bit of two others."""
    state = np.zeros(np.broadcast_shapes(np.shape(a), np.shape(b)), np.uint64)
    for value in (a, b):
        state += np.asarray(np.add(value, 0.0), np.float64).view(np.uint64)
        state += np.uint64(INCREMENT)
        for shift, factor in ROUNDS:
            state ^= state >> np.uint64(shift)
            state *= np.uint64(factor)
    return (state >> np.uint64(11)) * 2.0**-52 - 1
