"""CRC-32 of arrays, as zlib computes it."""

import zlib
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

_POLYNOMIAL = 0xEDB88320


def raw_bytes(array: NDArray) -> memoryview:
    """The bytes of an array in C order, with no copy if it is contiguous."""
    return np.ascontiguousarray(array).reshape(-1).view(np.uint8).data


def crc32(array: NDArray, start: int = 0) -> int:
    return zlib.crc32(raw_bytes(array), start)


def crc32_repeated(byte: int, count: int, start: int = 0) -> int:
    """The checksum of `count` equal bytes."""
    piece = np.full(min(count, 1 << 20), byte, np.uint8)
    for done in range(0, count, 1 << 20):
        start = crc32(piece[: count - done], start)
    return start


def crc32_joined(first: int, second: int, second_size: int) -> int:
    """The checksum of two runs of bytes from those of each: first * x^(8 size) + second, modulo the polynomial."""
    return _multiply(first, _power_of_x(8 * second_size)) ^ second


@lru_cache(maxsize=1024)
def _power_of_x(exponent: int) -> int:
    if exponent < 32:
        return 1 << (31 - exponent)
    root = _power_of_x(exponent // 2)
    return _multiply(_multiply(root, root), _power_of_x(exponent % 2))


def _multiply(a: int, b: int) -> int:
    """The product of two polynomials over GF(2), with x^0 in the highest bit."""
    product = 0
    for bit in reversed(range(32)):
        product ^= b * (a >> bit & 1)
        b = b >> 1 ^ _POLYNOMIAL * (b & 1)
    return product
