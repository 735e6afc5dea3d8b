"""Index arithmetic for device code. The first axis varies fastest everywhere."""

import taichi as ti

from solvers.types import Index, Int, Pair, Static


@ti.func
def divide(n: Int, by: Static) -> Pair:
    """Quotient and remainder of numbers that are not negative. Signed division costs far more."""
    quotient = ti.cast(ti.cast(n, ti.u32) // ti.cast(by, ti.u32), ti.i32)
    return quotient, n - quotient * by


@ti.func
def flatten(index: Index, width: Static) -> Int:
    n = index[index.n - 1]
    for axis in ti.static(range(index.n - 2, -1, -1)):
        n = n * width + index[axis]
    return n


@ti.func
def unflatten(n: Int, width: Static, axes: Static) -> Index:
    index = ti.Vector([0] * axes)
    for axis in ti.static(range(axes - 1)):
        n, index[axis] = divide(n, width)
    index[axes - 1] = n
    return index


@ti.func
def flatten_face(cell: Index, width: Static, axis: Static) -> Int:
    """Number a cell within a face across `axis`."""
    n = 0
    for other in ti.static(range(cell.n - 1, -1, -1)):
        if ti.static(other != axis):
            n = n * width + cell[other]
    return n


@ti.func
def unit(axis: Static, axes: Static) -> Index:
    return ti.Vector([ti.cast(axis == other, ti.i32) for other in ti.static(range(axes))])


@ti.func
def side_of(cell: Index, width: Static) -> Index:
    """Per axis, 0 for a cell below a block of that width, 1 within it and 2 above it."""
    return ti.cast(cell >= 0, ti.i32) + ti.cast(cell >= width, ti.i32)


@ti.func
def locate(cell: Index, width: Static) -> Pair:
    """For a cell in or near a block of that width, the direction of the block that holds it, and its number there."""
    side = side_of(cell, width)
    return flatten(side, 3), flatten(cell + (1 - side) * width, width)


@ti.func
def directions_met(low: Index, high: Index, block: Static) -> Int:
    """A bit for each direction whose block meets a box of cells, given from the central block's corner.

    In 2D, a box that reaches over the upper side in x has 0b110 along x and 0b010 along y, and gives 0b000110000.
    """
    bits = 1
    for axis in ti.static(range(low.n)):
        spread = 0
        for side in ti.static(range(3)):
            meets = (low[axis] < side * block) & (high[axis] >= (side - 1) * block)
            spread |= ti.select(meets, bits << (side * 3**axis), 0)
        bits = spread
    return bits


def step_along(axes: int, *moves: tuple[int, int]) -> tuple[int, ...]:
    """An offset that is known while compiling, from pairs of an axis and a distance."""
    return tuple(sum(distance for along, distance in moves if along == axis) for axis in range(axes))
