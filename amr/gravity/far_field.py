"""The potential on the free sides of an isolated domain, summed over all of its gas and its mirror images.

The root cells are gathered into bins, each with its mass, its centre and its second moments. Their potentials are added
up at a lattice of nodes on each side, between which cubics interpolate. Unlike one series of multipoles, that holds for
gas anywhere, up to the sides. A periodic domain needs only its means, which the bins give too.
"""

import math
from itertools import combinations_with_replacement
from typing import Any

import taichi as ti

from amr.device import Record, Traced
from amr.gravity.settings import FREE, MIRROR, SUMS, moments_of
from amr.mesh.indexing import divide, flatten, unflatten
from amr.mesh.view import Mesh
from solvers.types import Int, Pair, Point, Real, State

MEANS = 6  # steps of the arithmetic-geometric mean


class FarField(Traced):
    """Places are in float64, from the domain's corner."""

    def __init__(self, mesh: Mesh, arrays: Any, settings: Record) -> None:
        self.mesh, self.layout, self.worker, self.settings = mesh, mesh.layout, mesh.worker, settings
        self.axes, self.curvature = self.layout.dimensions, self.layout.domain.curvature
        self.sums, self.bins, self.nodes = arrays.bins, arrays.bins.part(2 * SUMS), arrays.nodes
        self.moments, self.pairs = moments_of(self.axes), list(combinations_with_replacement(range(self.axes), 2))
        self.room = self.worker.space.reals // self.moments

    def bin(self, number: Int) -> Any:
        return self.bins.part(number * self.moments, self.moments)

    @ti.func
    def bins_in_block(self) -> Int:
        return divide(self.layout.block, ti.i32(self.settings.bin))[0] ** self.axes

    def bin_count(self) -> Int:
        return self.mesh.tree.roots * self.bins_in_block()

    @ti.func
    def node_count(self) -> Int:
        return 2 * self.axes * ti.i32(self.settings.pitch) ** (self.axes - 1)

    def size(self) -> Point:
        """Of the domain. A rod's potential is zero as far from it as the longest side."""
        return self.mesh.space.spacing.load() * self.mesh.geometry.cells_across(0)

    @ti.func
    def corner(self, number: Int) -> Pair:
        """A bin's root block, and its first cell there."""
        size = ti.i32(self.settings.bin)
        across = divide(self.layout.block, size)[0]
        slot, rest = divide(number, across**self.axes)
        return slot, size * unflatten(rest, across, self.axes)

    @ti.func
    def weigh(self, first: Int, count: Int) -> None:
        """Some bins. Each lane sums a strand of one."""
        worker, size = self.worker, ti.i32(self.settings.bin)
        strands = ti.min(size ** (self.axes - 1), 64)
        abreast = divide(self.room, strands)[0]
        for group in range(divide(count + abreast - 1, abreast)[0]):
            start, some = first + group * abreast, ti.min(abreast, count - group * abreast)
            for turn in range(worker.turns(some * strands)):
                number, strand = divide(worker.item(turn), strands)
                sums = self.strand_sums(start + number, strand, strands)
                worker.reals.part(worker.item(turn) * self.moments, self.moments).store(ti.cast(sums, float))
            worker.barrier()
            for turn in range(worker.turns(some)):
                sums = ti.Vector([ti.f64(0.0)] * self.moments)
                for strand in range(strands):
                    sums += worker.reals.part(
                        (worker.item(turn) * strands + strand) * self.moments, self.moments
                    ).load()
                self.bin(start + worker.item(turn)).store(self.central(start + worker.item(turn), sums))
            worker.barrier()

    @ti.func
    def strand_sums(self, number: Int, strand: Int, strands: Int) -> State:
        """Moments about the bin's corner, in root cells. In a periodic domain the second sum is the potential's."""
        mesh, size = self.mesh, ti.i32(self.settings.bin)
        slot, corner = self.corner(number)
        sums, page = ti.Vector([ti.f64(0.0)] * self.moments), mesh.page(slot, mesh.newest(0))
        for n in range(divide(size**self.axes, strands)[0]):
            cell = unflatten(strand + n * strands, size, self.axes)
            address = page + flatten(corner + cell, self.layout.block)
            mass = ti.f64(mesh.data[address].load()[0] * mesh.volumes.whole(mesh.blocks[slot], corner + cell, 1)[0])
            sums[0] += mass
            if self.settings.isolated != 0:
                place = ti.cast(cell, ti.f64) + 0.5
                sums[1 : 1 + self.axes] += mass * place
                for column, pair in ti.static(enumerate(self.pairs)):
                    sums[1 + self.axes + column] += mass * (place[pair[0]] * place[pair[1]] + (pair[0] == pair[1]) / 12)
            else:
                sums[1] += mesh.records[address].load()[0]
        return sums

    @ti.func
    def central(self, number: Int, sums: State) -> State:
        """The mass in root cells; its centre; and its second moments about that, over the mass."""
        if self.settings.isolated != 0:
            slot, corner = self.corner(number)
            spacing, centre = self.mesh.space.spacing.load(), sums[1 : 1 + self.axes] / sums[0]
            for column, pair in ti.static(enumerate(self.pairs)):
                spread = sums[1 + self.axes + column] / sums[0] - centre[pair[0]] * centre[pair[1]]
                sums[1 + self.axes + column] = spread * spacing[pair[0]] * spacing[pair[1]]
            sums[1 : 1 + self.axes] = (
                self.mesh.geometry.global_cell(self.mesh.blocks[slot], corner) + centre
            ) * spacing
        return sums

    @ti.func
    def average(self) -> None:
        """By one worker, in a fixed order."""
        worker, count = self.worker, self.bin_count()
        for turn in range(worker.turns(SUMS)):
            total = ti.Vector([ti.f64(0.0)] * 2)
            for n in range(divide(count - worker.item(turn) + SUMS - 1, SUMS)[0]):
                total += self.bin(worker.item(turn) + n * SUMS).load()[:2]
            self.sums.part(2 * worker.item(turn), 2).store(total)
        worker.barrier()
        if worker.lane == 0:
            total = ti.Vector([ti.f64(0.0)] * 2)
            for n in range(ti.min(count, SUMS)):
                total += self.sums.part(2 * n, 2).load()
            self.settings.mean_density, self.settings.mean_potential = total / self.mesh.geometry.root_cells()

    @ti.func
    def enclose(self, first: Int, count: Int) -> None:
        """Find the potential at some nodes."""
        size, pitch = self.size(), ti.i32(self.settings.pitch)
        mirrors, planes = 0, ti.Vector([ti.f64(0.0)] * self.axes)
        for axis in ti.static(range(min(self.curvature, 1), self.axes)):
            mirrored = [self.settings.sides[2 * axis + end] == MIRROR for end in ti.static(range(2))]
            mirrors |= ti.select(mirrored[0] | mirrored[1], 1 << axis, 0)
            planes[axis] = size[axis] * mirrored[1]
        for turn in range(self.worker.turns(count)):
            node = first + self.worker.item(turn)
            face, rest = divide(node, pitch ** (self.axes - 1))
            point, wanted, total = size * (face & 1), self.settings.sides[face] == FREE, ti.f64(0.0)
            for axis in ti.static(range(self.axes)):
                if axis != face >> 1:
                    rest, step = divide(rest, pitch)
                    point[axis] = size[axis] * step / self.settings.intervals[axis]
                    wanted &= step <= self.settings.intervals[axis]
            for image in range(ti.select(wanted, self.layout.family, 0)):
                if image & mirrors == image:
                    total += self.sum_at(ti.select(unflatten(image, 2, self.axes), 2 * planes - point, point))
            self.nodes[node] = total

    @ti.func
    def sum_at(self, point: Point) -> Real:
        space, total = self.mesh.space, ti.f64(0.0)
        for number in range(self.bin_count()):
            moments = self.bin(number).load()
            total += moments[0] * self.green(point, moments[1 : 1 + self.axes], moments[1 + self.axes :])
        for axis in ti.static(range(self.axes)):
            total *= space.spacing[axis]
        if ti.static(self.curvature):  # weights are relative to the outer radius
            total *= (space.spacing[0] / space.per_outer[0]) ** self.curvature
        return self.settings.strength * total

    @ti.func
    def green(self, point: Point, centre: Point, spread: State) -> Real:
        """The potential of a unit of a bin's density times its volume, over 4 pi G. Angles are not in that volume."""
        apart, inner = point - centre, self.mesh.space.lower[0]
        square, trace, along = apart.norm_sqr(), ti.f64(0.0), ti.f64(0.0)
        for column, pair in ti.static(enumerate(self.pairs)):
            along += (1 + (pair[0] != pair[1])) * spread[column] * apart[pair[0]] * apart[pair[1]]
            if ti.static(pair[0] == pair[1]):
                trace += spread[column]
        if ti.static(self.curvature == 2):
            return -1 / (inner + point[0])
        elif ti.static(self.curvature == 1 and self.axes == 1):
            return ti.log((inner + point[0]) / self.size().max())
        elif ti.static(self.curvature == 1):  # of a ring (Gauss 1818)
            near, far = ti.sqrt(square), ti.sqrt(apart[1] ** 2 + (2 * inner + point[0] + centre[0]) ** 2)
            for _ in ti.static(range(MEANS)):
                near, far = ti.sqrt(near * far), 0.5 * (near + far)
            return -0.5 / far
        elif ti.static(self.axes == 1):
            return 0.5 * abs(apart[0])
        elif ti.static(self.axes == 2):
            return (ti.log(square / self.size().max() ** 2) + (trace - 2 * along / square) / square) / ti.f64(
                4 * math.pi
            )
        else:
            near = ti.rsqrt(square)
            return near * (1 + near**2 * (1.5 * along * near**2 - 0.5 * trace)) * ti.f64(-1 / (4 * math.pi))

    @ti.func
    def at(self, face: Int, place: Point) -> Real:
        """On a side, at a place along it in root cells."""
        pitch, intervals = ti.i32(self.settings.pitch), self.settings.intervals.load()
        place *= intervals / self.mesh.geometry.cells_across(0)
        start, total = ti.math.clamp(ti.cast(place, ti.i32) - 1, 0, ti.cast(intervals, ti.i32) - 3), ti.f64(0.0)
        for n in range(4 ** (self.axes - 1)):
            rest, node, stride, weight = n, face * pitch ** (self.axes - 1), 1, ti.f64(1.0)
            for axis in ti.static(range(self.axes)):
                if axis != face >> 1:
                    weight *= cubic_weight(rest & 3, place[axis] - start[axis])
                    rest, node, stride = rest >> 2, node + stride * (start[axis] + (rest & 3)), stride * pitch
            total += weight * self.nodes[node]
        return total


@ti.func
def cubic_weight(node: Int, x: Real) -> Real:
    """Lagrange's, of one of the nodes at 0, 1, 2 and 3."""
    weight = ti.f64(1.0) / ti.select((node == 0) | (node == 3), 6, 2) * ti.select(node & 1, 1, -1)
    for other in ti.static(range(4)):
        weight *= ti.select(node == other, 1.0, x - other)
    return weight
