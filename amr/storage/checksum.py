"""CRC-32 of arrays, as zlib computes it."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray
from zlib_ng import zlib_ng


def raw_bytes(array: NDArray) -> memoryview:
    """The bytes of an array in C order, with no copy if it is contiguous."""
    return np.ascontiguousarray(array).reshape(-1).view(np.uint8).data


def crc32(array: NDArray, start: int = 0) -> int:
    return zlib_ng.crc32(raw_bytes(array), start)


def crc32_joined(parts: Iterable[tuple[int, int]]) -> int:
    """The checksum of a whole, from each part's checksum and number of bytes."""
    checksum = 0
    for part, size in parts:
        checksum = zlib_ng.crc32_combine(checksum, part, size)
    return checksum


def crc32_repeated(value: np.generic, count: int, start: int = 0) -> int:
    """The checksum of `count` equal values, by doubling."""
    run, size = crc32(np.array(value)), value.itemsize
    while count:
        if count & 1:
            start = zlib_ng.crc32_combine(start, run, size)
        run, size, count = zlib_ng.crc32_combine(run, run, size), 2 * size, count >> 1
    return start
