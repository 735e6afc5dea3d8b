"""The state at t = 0: cell means of the initial data, on a mesh that has been adapted to them."""

import math
import warnings
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import Any

import numpy as np

from amr.case import Case, Expression, Function, Raster
from amr.case.cautions import CaseWarning
from amr.case.stored import Stored
from amr.case.units import Units
from amr.engine.cells import CellAccess
from amr.engine.engine import Engine
from amr.engine.sampler import Formula, Lattice, Sampler, Values
from amr.errors import InputError
from amr.mesh.pool import Listing
from amr.ranks import Team
from amr.simulation import smooth
from amr.simulation.cell_values import Fields, as_in_files, by_level, centres_of, exact_arrays
from amr.simulation.earthquakes import Sum, uplift_of
from amr.simulation.formulas import program_of
from amr.simulation.grid import grid_of
from amr.simulation.heights import NO_TERRAIN, Heights
from amr.simulation.magnetic_start import MagneticStart, has_faces_to_set
from amr.simulation.pyramid import terrain_pyramid
from amr.simulation.setup import Setup, given_ranges
from amr.simulation.stored import Transplant
from amr.simulation.stored_mesh import tree_to_hold
from amr.storage.tree import Integers, Reals
from amr.support.progress import report
from amr.support.wording import fault_in, place
from solvers.system import System

MIDPOINTS = (np.arange(4) + 0.5) / 4  # of the samples along each axis of a cell
SPREADING = 0.1  # the share of an earthquake's first wave against which errors are judged
SAMPLES_AT_ONCE = 2**21  # on the host
FEW_SAMPLES = 2**24  # in a round, for which the cheaper rule would save under a second

Batch = tuple[Listing, Lattice, dict[str, Reals]]  # with the values of what the host evaluates there


def pieces(blocks: Listing, size: float) -> Iterator[Listing]:
    step = max(1, int(size))
    return (blocks[start : start + step] for start in range(0, len(blocks), step))


class InitialData:
    """Where blocks are sampled, and what is wrong with the values there."""

    def __init__(self, case: Case, terrain: Heights = NO_TERRAIN) -> None:
        self.case, self.grid, self.system = case, grid_of(case), System(case.physics())
        absent = {field: Expression.parse(repr(value), ()) for field, value in self.system.records.absent.items()}
        self.sources = {field: (absent | case.initial)[field] for field in self.system.primitive_fields}
        if (uplift := uplift_of(case)) and "surface" in case.initial:
            self.sources["surface"] = Sum([self.sources["surface"], uplift])  # type: ignore[assignment]
        self.magnetic = MagneticStart(case) if has_faces_to_set(case) else None
        apart = self.magnetic.sources.keys() if self.magnetic else set()  # the gas starts without its field
        self.sources |= dict.fromkeys(apart & self.sources.keys(), Expression.parse("0", ()))
        self.rest = {
            f"equations.equilibrium.{name}": one for name, one in case.equations.terms.get("equilibrium", {}).items()
        }
        self.sources |= self.rest  # sampled as the gas is, so that a gas which equals it does so in every cell
        self.arrays, file = exact_arrays(case, self.sources, self.grid), case.initial_file
        self.transplant = Transplant(case, file, self.grid, terrain, apart) if file else None
        whole = *self.arrays, *(self.transplant.atmosphere if self.transplant else ())
        self.sampled = {
            name: source
            for name, source in self.sources.items()
            if name not in whole and not isinstance(source, Stored)
        }
        self.functions = [
            name for name, one in self.sources.items() if not isinstance(one, Expression | Raster | Stored)
        ]
        varying = {axis for source in self.sampled.values() for axis in source.variables}
        self.usual = [MIDPOINTS if axis in varying else MIDPOINTS[:1] for axis in self.grid.axes]
        self.cells = self.grid.block**self.grid.dimensions
        self.samples = self.cells * math.prod(map(len, self.usual))  # of a block
        self.seen: dict[str, set[float]] = {name: set() for name in self.sources}  # extremes of the host's samples

    def rule(self, name: str) -> tuple[float, str]:
        """What a field's values must be above, and that in words."""
        if name in self.system.positive_fields or name in self.rest:
            return 0.0, "positive and finite"
        if name in self.case.initial and self.system.records.absent.get(name, 0) < 0:
            return -float(np.finfo(float).tiny), "finite, and not negative"
        return -math.inf, "finite"

    def positions(self, level: Any, index: Any, axis: int, within: Reals) -> Reals:
        """Of places that are given in cells from the start of each block, as (block, *places). None lies outside."""
        places, spacing = np.add.outer(within, index * self.grid.block), self.grid.spacing(level)[:, axis]
        if self.grid.is_padded:
            places = np.minimum(places, (self.grid.cells[axis] << level.astype(np.int64)) - (1 - MIDPOINTS[-1]))
        return self.grid.lower[axis] + (places * spacing).transpose(-1, *range(within.ndim))

    def lattice(self, blocks: Listing, offsets: Sequence[Reals]) -> Lattice:
        positions, corners, block = [], [], self.grid.block
        for axis, samples in enumerate(offsets):
            keys = blocks.index[:, axis].astype(np.int64) << 8 | blocks.level
            keys, rows = np.unique(keys, return_inverse=True)
            along = self.positions(keys & 255, keys >> 8, axis, np.add.outer(samples, np.arange(block)))
            positions.append(along.swapaxes(0, 1).reshape(len(samples), -1))
            corners.append(rows * block)
        return Lattice(positions, np.transpose(corners), [block] * len(offsets))

    def bounds(self, blocks: Listing) -> dict[str, tuple[Reals, Reals]]:
        """On each field's samples in each block."""
        ends, box = np.array([MIDPOINTS[0], self.grid.block - 1 + MIDPOINTS[-1]]), {}
        for axis, name in enumerate(self.grid.axes):
            box[name] = tuple(self.positions(blocks.level, blocks.index[:, axis], axis, ends).T)
        return {name: source.bounds(**box) for name, source in self.sampled.items()}

    def evaluate(self, name: str, points: Sequence[Reals]) -> Reals:
        return self.vetted(name, self.sources[name].evaluate(**dict(zip(self.grid.axes, points, strict=True))), points)

    def vetted(self, name: str, values: Reals, points: Sequence[Reals]) -> Reals:
        floor, rule = self.rule(name)
        low, high = values.min(), values.max()
        self.seen[name] |= {low, high}
        if not (low > floor and high < np.inf):
            worst = np.unravel_index(np.argmin((values > floor) & (values < np.inf)), values.shape)
            point = [np.broadcast_to(along, values.shape)[worst] for along in points]
            key = name if name in self.rest else f"initial.{name}"
            raise InputError(f"{self.case.name}: {key} is {values[worst]:g} at {place(point)}. It must be {rule}.")
        return values

    def check(self, blocks: Listing, most: int | None = None) -> None:
        """Evaluate each field on the host wherever its bounds leave a doubt, or in so many pieces of that."""
        for name, (low, high) in self.bounds(blocks).items():
            doubtful = blocks[~((low > self.rule(name)[0]) & (high < np.inf))]
            for some in islice(pieces(doubtful, SAMPLES_AT_ONCE / self.samples), most):
                self.evaluate(name, self.lattice(some, self.usual).points())

    def cell_values(self, level: int, index: Integers) -> Fields:
        """Of the fields that are not sampled."""
        fields = {name: array.means(level, index) for name, array in self.arrays.items()}
        fields |= self.transplant.fields(level, index) if self.transplant else {}
        points = list(centres_of(self.grid, level, index).values())
        for name in fields.keys() - self.arrays.keys() - {"depth" if self.keeps_water else ""}:
            self.vetted(name, fields[name], points)
        return fields

    @property
    def keeps_water(self) -> bool:
        return self.transplant is not None and self.transplant.keeps_water

    def batches(self, blocks: Listing, samples_at_once: float, total: int) -> Iterator[Batch]:
        """All ranks together have the `total` of blocks."""
        if not len(blocks):
            return
        if len(self.sampled) == len(self.sources):
            yield from self.sampled_batches(blocks, samples_at_once, total)
            return
        for some, lattice, given in self.sampled_batches(blocks, min(samples_at_once, SAMPLES_AT_ONCE), total):
            for name, values in by_level(some, self.cell_values).items():
                given[name] = np.broadcast_to(as_in_files(values), (math.prod(lattice.samples), *values.shape))
            yield some, lattice, given

    def sampled_batches(self, blocks: Listing, samples_at_once: float, total: int) -> Iterator[Batch]:
        """A block where the data are provably constant takes one sample to a cell."""
        constant = {name: np.equal(*ends) for name, ends in self.bounds(blocks).items()}
        plain = np.all([np.ones(len(blocks), bool), *constant.values()], axis=0)
        for some in pieces(blocks[plain], samples_at_once / self.cells):
            yield some, self.lattice(some, [MIDPOINTS[:1]] * self.grid.dimensions), {}
        if self.functions:
            samples_at_once = min(samples_at_once, SAMPLES_AT_ONCE)
            if self.grid.dimensions > 1 and total * self.samples > FEW_SAMPLES:
                continuous = [isinstance(one, Function) or smooth.is_continuous(one) for one in self.sampled.values()]
                hopeful = np.all(
                    [flat | sure for flat, sure in zip(constant.values(), continuous, strict=True)], axis=0
                )
                probed = len(smooth.probes(self.grid.block)) ** self.grid.dimensions
                for rows in pieces(np.flatnonzero(hopeful), samples_at_once / probed):  # type: ignore[arg-type]
                    plain[rows], values = self.probe(blocks[rows])
                    if len(some := blocks[rows][plain[rows]]):
                        yield some, self.lattice(some, [smooth.PAIR] * self.grid.dimensions), values
        for some in pieces(blocks[~plain], samples_at_once / self.samples):
            lattice = self.lattice(some, self.usual)
            yield some, lattice, {name: self.evaluate(name, lattice.points()) for name in self.functions}

    def probe(self, blocks: Listing) -> tuple[Any, dict[str, Reals]]:
        """Which blocks are smooth, and the functions' values in those."""
        block, axes, points = self.grid.block, self.grid.dimensions, []
        for axis in range(axes):
            along = self.positions(blocks.level, blocks.index[:, axis], axis, smooth.probes(block))
            points.append(np.expand_dims(along, [n for n in range(1, axes + 1) if n != axes - axis]))
        values = {name: self.evaluate(name, points) for name, source in self.sampled.items() if source.variables}
        found = np.all([smooth.is_smooth(field, block) for field in values.values()], axis=0)
        return found, {name: smooth.by_pairs(values[name][found], [block] * axes) for name in self.functions}

    def cautions(self, team: Team) -> Iterator[str]:
        """A narrow spot is found in an expression by its bounds, which a function does not have."""
        for name in self.functions:
            self.seen[name] = self.seen[name].union(*team.allgather(self.seen[name]))
            if len(self.seen[name]) == 1 and isinstance(self.sources[name], Function):
                yield (
                    f"{self.case.name}: the function initial.{name} is {min(self.seen[name]):g} at every sample. If it "
                    "has a narrow spot, give it as an expression, or cover it with a region that has a min_level."
                )

    def formulas(self, lattice: Lattice, given: dict[str, Reals], units: Units) -> Iterator[Formula]:
        for name, source in self.sources.items():
            program = [Values(None, given[name])] if name in given else program_of(source, lattice)  # type: ignore[arg-type]
            floor = self.rule(name)[0] if name in self.sampled else -math.inf
            yield Formula(program, floor, units.offset(name), units.scale(name, name in self.rest))


def roots_of(case: Case) -> Listing:
    """The root blocks, in the order of their slots."""
    index = np.indices(tuple(grid_of(case).root_blocks[::-1])).reshape(case.mesh.dimensions, -1).T[:, ::-1]
    return Listing(np.arange(len(index)), np.zeros(len(index), int), index)


def check_initial_state(case: Case) -> None:
    """Raise InputError if the initial data are not admissible on the root level. This compiles nothing."""
    terrain = terrain_pyramid(case, max_level=None if case.equations.terms.get("culverts") else 0)
    glance_at_initial_state(case)
    InitialData(case).check(roots_of(case))
    Setup(case, terrain).structures()


def glance_at_initial_state(case: Case) -> None:
    """The same for a few blocks, which finds most mistakes before the wait for the compiler."""
    if case.initial_file:
        case.initial_file.snapshot.verify()
    data = InitialData(case)
    data.check(roots_of(case), most=1)
    if data.magnetic:
        data.magnetic.check()


def plant_first_leaves(case: Case, engine: Engine) -> Listing:
    """The roots, or with `initial.file` those of a mesh that holds its detail."""
    if not (case.initial_file and case.mesh.max_level):
        roots = roots_of(case)
        engine.plant(roots.level, roots.index, np.full((len(roots), engine.layout.family), -1))
        return roots
    tree = tree_to_hold(case, grid_of(case), case.initial_file.snapshot.tree)
    engine.pool.reserve(len(tree), min(2 * len(tree), engine.pool.most_blocks))
    slots = engine.plant(tree.level, tree.index, tree.children)
    engine.link()
    return Listing(slots, tree.level, tree.index)[tree.leaf]


def telling_state(cells: CellAccess, blocks: Listing) -> Mapping[str, Reals]:
    """The fluid cells of some blocks, for the scales. Ranks pool those of theirs that have an extreme."""
    engine = cells.engine
    state = cells.read_fluid(blocks.slot[engine.owns(blocks.slot)])
    if engine.team.size == 1:
        return state
    measures = [one for one in cells.problem.system.scales.measures(state) if len(one)]
    extremes = np.array([find(one) for one in measures for find in (np.argmin, np.argmax)], int)
    every = engine.team.allgather({name: values[extremes] for name, values in state.items()})
    return {name: np.concatenate([one[name] for one in every]) for name in state}


def refine_once(engine: Engine) -> Listing:
    """The new blocks. A region may test the potential, which is solved for when nothing else asks for more."""
    blocks = engine.sweep()
    if engine.layout.gravitates and not len(blocks):
        engine.gravitate()
        blocks = engine.sweep()
    return blocks


def set_initial_state(case: Case, cells: CellAccess, units: Units, terrain: Heights) -> list[str]:
    """Sample the first leaves, then split and sample in rounds, since finer samples may show more. Returns warnings.

    A state that comes whole from a file has no more to show, and new blocks keep what prolongation gives them.
    """
    data, engine, equations = InitialData(case, terrain), cells.engine, cells.problem.system
    first = blocks = plant_first_leaves(case, engine)
    sampler, ranges, volume = Sampler(cells.device), given_ranges(case, units), 0.0
    is_whole = data.transplant is not None and data.transplant.is_whole
    while len(blocks):
        done, level, own = 0, blocks.level.max(), blocks[engine.owns(blocks.slot)]
        if data.transplant:
            data.transplant.fetch_beds(own)
        for some, lattice, given in data.batches(own, sampler.values_at_once / len(data.sources), len(blocks)):
            report(f"Setting up level {level}: {done} of {len(own)} blocks")
            done += len(some)
            samples, faulty = sampler.evaluate(lattice, list(data.formulas(lattice, given, units)), averaged=False)
            if faulty:
                data.check(some)
            if bad := cells.load("start", some.slot, samples, lattice.samples):
                fault, value = fault_in(bad.values, equations.positive_fields)
                raise InputError(
                    f"{case.name}: the initial {fault} becomes {value:g} at {place(bad.position)} when it is held "
                    f"as conserved values in {case.compute.precision}. Rescale the problem, or raise small values."
                )
        if data.magnetic:
            data.magnetic.magnetise(own, cells, units)
        if blocks is first:
            cells.check_conversions(own.slot)
            volume = sum(engine.team.allgather(data.transplant.volume)) if data.transplant else 0.0
        if equations.scales.measured:
            equations.scales.calibrate(
                telling_state(cells, first if blocks is first else engine.pool.listing()), ranges
            )
            if uplift_of(case):  # whose waves spread, and still matter when they are far lower than it
                equations.scales.update(wave_height=SPREADING * equations.scales.wave_height)
            engine.send_parameters()
        blocks = refine_once(engine) if case.mesh.max_level and not is_whole else blocks[:0]
    corrected = data.magnetic is not None and data.magnetic.settle(cells, units)
    while case.mesh.max_level and (is_whole or corrected) and len(refine_once(engine)):
        pass
    cautions = list(data.cautions(engine.team)) if case.mesh.max_level else []
    if data.magnetic:
        cautions += data.magnetic.cautions(engine.team)
    if data.transplant:
        cautions += [f"{case.name}: {caution}" for caution in data.transplant.cautions(volume, cells)]
    for caution in cautions:
        warnings.warn(caution, CaseWarning, stacklevel=1)
    return cautions
