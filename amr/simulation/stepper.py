"""A case on a device: setting it up, launching it and copying its state out. `Simulation` and `run` both drive it."""

import bisect
import math
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from amr.case import Case
from amr.case.document import tomllib
from amr.device import Buffer, Device, HostCopy, Span, Stager, solver_arithmetic, start
from amr.engine.cells import CellAccess
from amr.engine.control import SAME_TIME, Status
from amr.engine.engine import Engine
from amr.engine.multigrid import MOST_CYCLES, NO_POTENTIAL
from amr.engine.problem import Problem
from amr.engine.timestep import LONGEST_CRAWL
from amr.errors import InputError, RunError
from amr.mesh.monitor import INFINITY
from amr.physics.stiff import MOST_SUBSTEPS
from amr.ranks import ALONE, Team
from amr.simulation.body import cautions_of, share_body
from amr.simulation.books import Books
from amr.simulation.grid import grid_of
from amr.simulation.initial import glance_at_initial_state, set_initial_state
from amr.simulation.pyramid import raised_pyramid
from amr.simulation.setup import Setup
from amr.storage import Frame, Tree
from amr.storage.frame import Kind
from amr.support.faults import listed
from amr.support.wording import fault_in, place, size
from solvers.system import System

LAST_STEP = 2**31 - 1
# What a checkpoint keeps of the engine's clock, by its keys there. Version 0.1.0 had none of the last.
CARRIED = {name: name for name in ("speed", "free_dt", "updates", "fallbacks", "retries")} | {"made": "regrid_volume"}
CARRIED_IF_THERE = {name: name for name in ("usual_dt", "short_steps", "stiff_steps")}
CARRIED_FOR_DIFFUSION = {
    name: name for name in ("explicit_rate", "stiffest_rate", "super_dt", "most_motion", "most_heat")
}
CARRIED_FOR_GRAVITY = {name: name for name in ("jeans_excess", "jeans_time", "solves", "cycles")}
MAX_LEVELS = "terrain.max_levels"  # a bit for each that has shaped the terrain
TILED = "terrain.tiled"  # the checksum of the terrain's tiles, if it has any
RESTORED_AT_ONCE = 2**24  # cells
STIFF_ADVICE = "A `source` is explicit. Name it `stiff_source` instead, and it takes substeps of its own."
POTENTIAL_ADVICE = "Use cells that are nearer to cubes, float64, or a larger equations.self_gravity.tolerance."
RATES_ADVICE = (
    f"{MOST_SUBSTEPS} substeps were not enough. Look for a rate that is not finite, that takes a field such as the "
    "pressure to zero or to infinity, or that jumps back and forth at a threshold."
)


class StepError(RunError):
    """A root step could not be taken. The simulation still holds the state before it."""

    def __init__(self, cause: str, advice: str) -> None:
        super().__init__(f"{cause}\n{advice}")
        self.cause, self.advice = cause, advice


@dataclass(frozen=True)
class Launch:
    """One run of the solver kernel."""

    span: Span
    log: NDArray[np.float64]  # a row for each root step that it finished
    samples: NDArray[np.float64]  # and for each sample in those, with `output.gauge_every`


class Stepper:
    """Compiles the solver for a case, and sets up its initial state or the state of a checkpoint."""

    @solver_arithmetic()
    def __init__(self, case: Case, checkpoint: Frame | None = None, team: Team = ALONE) -> None:
        self.case, self.team = case, team
        self.device = start(case.compute.device)
        self.grid, self.snapshot_times, self.case_text = grid_of(case), case.snapshot_times(), case.to_toml(hashes=True)
        self.max_levels = max_levels_of(case, checkpoint)
        case = with_records_of(checkpoint, case) if checkpoint else case
        tiled = not checkpoint or TILED in checkpoint.resume
        share_body(case, self.grid, team)
        terrain = raised_pyramid(case, self.max_levels, self.device, tiled, team)
        if checkpoint and terrain.tiles and terrain.tiles.checksum() != checkpoint.resume[TILED]:
            raise InputError(
                "Cannot resume: the terrain is stored in detail around gauges and in regions, and those or "
                "mesh.max_level have changed. Undo that, or start a new run with the checkpoint as its initial.file."
            )
        if not checkpoint and team.leads:
            glance_at_initial_state(case)
        team.barrier()
        self.setup = Setup(case, terrain)
        self.units = self.setup.units
        precision = "float64" if self.units else case.compute.precision  # only that holds all of float32 in other units
        self.precisions = {"checkpoint": np.dtype(precision), "snapshot": np.dtype(case.output.precision or precision)}
        self.stager = Stager(self.device)
        self.loop_seconds, self.warnings = 0.0, list(case.warnings)
        try:
            blocks = len(checkpoint.tree) if checkpoint else math.prod(self.grid.root_blocks.tolist())
            self.engine = engine_for(team, self.device, self.setup.problem(), blocks)
            self.warnings += cautions_of(case, self.setup.body)
            self.engine.pool.copies_bytes = self.stager.taken_bytes
            self.system, self.cells = self.engine.problem.system, CellAccess(self.engine)
            began = time.perf_counter()
            with team.first_of_node():  # whose kernels the others then find in the cache
                self.engine.compile()
                self.cells.compile(self.precisions["checkpoint"], self.precisions["snapshot"])
            self.compile_seconds = time.perf_counter() - began
            if checkpoint:
                self.restore(checkpoint)
            else:
                self.warnings += set_initial_state(case, self.cells, self.units, terrain)
            self.engine.clock.update(speed=max(team.allgather(self.engine.clock["speed"])))
            if self.engine.layout.gravitates:
                self.engine.gravitate()
                if self.engine.monitor["unsolved"]:
                    raise self.failure()
            self.books = Books(case, self.cells, self.units, terrain, checkpoint.resume if checkpoint else None)
        except MemoryError as reason:
            raise RunError(f"The mesh to start from does not fit in {reason}.\n{memory_advice(reason)}") from None

    @property
    def time(self) -> float:
        return float(self.engine.clock["time"])

    @property
    def step(self) -> int:
        """Root steps since t = 0."""
        return int(self.engine.control["step"])

    @property
    def blocks_per_level(self) -> list[int]:
        """Parents included."""
        return self.engine.pool.blocks_per_level

    @property
    def counts(self) -> dict[str, Any]:
        """Root steps that were retried, cells that were repaired, and leaf cells advanced a step, since t = 0.

        Over terrain, also the volume that regrids have added, and with self-gravity the mean cycles of a solve.
        """
        clock = self.engine.clock
        names = {"retries": "retries", "fallbacks": "fallbacks", "leaf_cell_updates": "updates"}
        counts: dict[str, Any] = {name: int(clock[member]) for name, member in names.items()}
        if self.engine.layout.gravitates:
            counts["cycles_per_solve"] = clock["cycles"] / max(clock["solves"], 1)
        if self.system.has_terrain:
            counts["regrid_volume"] = clock["regrid_volume"] * self.books.logbook.volume
        return counts

    def has_reached(self, moment: float) -> bool:
        return self.time >= moment * (1 - SAME_TIME)

    def next_snapshot_time(self) -> float:
        later = bisect.bisect_right(self.snapshot_times, self.time * (1 + SAME_TIME))
        return self.snapshot_times[later] if later < len(self.snapshot_times) else math.inf

    def aim(self, target: float, pause: float, last_step: int) -> None:
        """End a step exactly at `target`, and stop there, after the step that passes `pause`, or at `last_step`."""
        self.finish_step()
        self.engine.clock.update(target=target, pause=min(target, pause))
        self.engine.control.update(stop_step=min(last_step, LAST_STEP))

    def halt(self) -> None:
        """Stop as soon as the root step under way has ended."""
        self.engine.control.update(stop_step=0)

    def finish_step(self) -> None:
        """An exception such as KeyboardInterrupt can leave a root step half done."""
        if self.engine.phase:
            self.halt()
            for _ in self.launches():
                pass

    def launches(self) -> Iterator[Launch]:
        """Launch the kernel until it reaches its aim, or has filled its log."""
        engine, status = self.engine, Status.PAUSED
        self.device.enter()
        while status != Status.REACHED:
            began, shortage = time.perf_counter(), None
            status, span = engine.launch()
            try:
                engine.make_room()
            except MemoryError as reason:
                shortage = reason
            log, samples = engine.take_log(), engine.samples.take() if engine.samples else np.empty((0, 0))
            self.loop_seconds += time.perf_counter() - began
            self.books.note(log)
            samples = self.books.logbook.completed(samples, log)
            yield Launch(span, log, samples)
            if shortage:
                pool = engine.pool
                most = max(self.team.allgather(pool.berths))
                cause = f"At t = {self.time:.6g} the mesh outgrew {most} blocks{' on a rank' * (self.team.size > 1)}"
                cause += f" ({size(pool.bytes_for(most))}), and more do not fit in {shortage}."
                raise StepError(cause, memory_advice(shortage))
            if status == Status.FAILED:
                raise self.failure()
            if status == Status.STALLED:
                dt, flow_dt = engine.clock["dt"], engine.clock["flow_dt"]
                cause = f"The source is too stiff: at t = {self.time:.6g}, dt has been about {dt:.3g} for "
                raise StepError(f"{cause}{LONGEST_CRAWL} steps, where the flow allows {flow_dt:.3g}.", STIFF_ADVICE)

    def failure(self) -> StepError:
        bad, retries = self.cells.bad_cell(), self.engine.control["retries"]
        when, effort = f"at t = {self.time:.6g}", f", after {retries} retries" * (retries > 0)
        if self.engine.monitor["unsolved"] == NO_POTENTIAL:
            defect, scale = self.engine.monitor["defect"].view("f4").tolist()
            found = f"after {MOST_CYCLES} cycles its defect is {defect / (scale or 1):.2g} of its source"
            return StepError(f"The potential did not converge {when}: {found}.", POTENTIAL_ADVICE)
        if bad and self.engine.monitor["unsolved"]:
            state = (f"{name} = {self.units.from_device(name, value):.6g}" for name, value in bad.values.items())
            where = f"near {place(bad.position)} on level {bad.level}, from {', '.join(state)}"
            return StepError(f"The rates could not be integrated {when}, {where}.", RATES_ADVICE)
        if bad and self.engine.monitor["diffusion"] >= INFINITY:
            cause = f"A coefficient of diffusion is negative or not finite {when}, near {place(bad.position)}{effort}."
            return StepError(cause, f"Keep equations.{listed(self.system.terms.diffusion)} at 0 or more.")
        if np.int32(self.engine.monitor["stiffest"]).view("f4") > 1:
            cause = (
                f"The source is too stiff, or is not finite, {when}{effort}: dt fell to {self.engine.clock['dt']:.3g}."
            )
            return StepError(cause, STIFF_ADVICE)
        if bad is None:
            cause = f"The time step collapsed to {self.engine.clock['dt']:.3g} {when}{effort}: signals are too fast."
            return StepError(cause, "Check the case for extreme values, such as a density near zero.")
        field, value = fault_in(bad.values, self.system.positive_fields)
        value = self.units.from_device(field, value)
        change = "turned negative" if value < 0 and field in self.system.positive_fields else f"became {value:g}"
        cause = f"{field.capitalize()} {change} {when}, near {place(bad.position)} on level {bad.level}{effort}."
        if np.any(np.less(bad.position, self.grid.lower) | np.greater(bad.position, self.grid.upper)):
            return StepError(cause, "That is just outside the domain: check the values under [boundary].")
        hint = ', or compute.precision = "float64"' * (self.case.compute.precision != "float64")
        return StepError(cause, f'Try a lower time.cfl, or scheme.limiter = "minmod"{hint}.')

    def prepare_captures(self) -> None:
        """Make the staging arrays and pin the host's memory now, rather than when the first file is due."""
        layout = self.engine.layout
        self.stager.prepare(
            self.precisions["checkpoint"], max(layout.kept, layout.shown), self.engine.pool.berths * layout.cells
        )

    def capture(self, kind: Kind, **resume: float) -> tuple[Frame, HostCopy]:
        """Start copying the state to the host. The frame's fields are whole once the copy has arrived."""
        self.device.enter()
        self.finish_step()
        engine, names = self.engine, self.cells.names(kind)
        blocks, cells = engine.pool.listing(), engine.layout.cells
        tree, order = Tree.sort(self.grid, blocks.level, blocks.index)
        rows = np.flatnonzero(engine.owns(blocks.slot[order]))
        if kind == "snapshot" and self.system.is_magnetic:  # for its divergence
            engine.refresh_halos()
        units = [(self.units.scale(name, kind == "checkpoint"), self.units.offset(name)) for name in names]
        if self.grid.has_solid:
            units[-1] = 1.0, 0.0
        copy = self.stager.send(
            lambda flat: self.cells.exchange(kind, blocks.slot[order[rows]], flat, units=units),
            self.precisions[kind],
            len(names),
            count=len(rows) * cells,
            room=engine.pool.berths * cells,
        )
        arrays = [flat.reshape(-1, *self.grid.block_shape) for flat in copy.arrays]
        if kind == "checkpoint":
            carried = CARRIED | CARRIED_IF_THERE | (CARRIED_FOR_DIFFUSION if engine.layout.diffuses else {})
            carried |= CARRIED_FOR_GRAVITY if engine.layout.gravitates else {}
            resume |= {key: engine.clock[name] for key, name in carried.items()} | self.books.carried()
            if self.system.has_terrain and self.max_levels != [self.case.mesh.max_level]:
                resume[MAX_LEVELS] = sum(1 << level for level in self.max_levels)
            resume |= {TILED: self.setup.terrain.tiles.checksum()} if self.setup.terrain.tiles else {}
            resume |= {f"equations.{name}": getattr(self.system.scales, name) for name in self.system.scales.measured}
        fields = dict(zip(names, arrays, strict=True))
        return Frame(
            kind, self.time, self.step, tree, fields, self.case_text, resume, rows if self.team.size > 1 else None
        ), copy

    def restore(self, checkpoint: Frame) -> None:
        engine, tree = self.engine, checkpoint.tree
        scales = self.system.scales
        scales.update(**{name: checkpoint.resume[f"equations.{name}"] for name in scales.measured})
        engine.send_parameters()
        slots = engine.plant(tree.level, tree.index, tree.children)
        engine.link()
        names, step = self.cells.names("checkpoint"), max(1, RESTORED_AT_ONCE // engine.layout.cells)
        own = np.flatnonzero(engine.owns(slots))
        for rows in (own[first : first + step] for first in range(0, len(own), step)):
            fields = [self.units.to_device(name, checkpoint.fields[name][rows], True) for name in names]
            with np.errstate(over="ignore"):
                flat = [Buffer.holding(self.device, np.asarray(field, engine.problem.real)) for field in fields]
            if bad := self.cells.load("restore", slots[rows], flat):
                where = f"near {place(bad.position)} is not admissible in {self.case.compute.precision}"
                raise InputError(f"The checkpoint's state {where}.")
        engine.clock.update(time=checkpoint.time, **{name: checkpoint.resume[key] for key, name in CARRIED.items()})
        engine.clock.update(
            **{
                name: checkpoint.resume.get(name, 0)
                for name in CARRIED_IF_THERE | CARRIED_FOR_DIFFUSION | CARRIED_FOR_GRAVITY
            }
        )
        engine.control.update(step=checkpoint.step)
        if engine.samples:
            engine.samples.start_at(checkpoint.time)


def engine_for(team: Team, device: Device, problem: Problem, blocks: int) -> Engine:
    if team.size == 1:
        return Engine(device, problem, blocks)
    from amr.sharing.engine import SharedEngine  # which needs mpi4py

    return SharedEngine(device, problem, blocks, team)


def with_records_of(checkpoint: Frame, case: Case) -> Case:
    """A run that version 0.1.0 began goes on without the records that it has never kept."""
    if all(name in checkpoint.fields for name in System(case.physics()).terms.records):
        return case
    return case.model_copy(update={"equations": replace(case.equations, terms=case.equations.terms | {"records": ()})})


def max_levels_of(case: Case, checkpoint: Frame | None) -> list[int]:
    """The run's first mesh.max_level, and each to which it has been raised."""
    if checkpoint is None:
        return [case.mesh.max_level]
    bits = int(checkpoint.resume.get(MAX_LEVELS, 1 << tomllib.loads(checkpoint.case)["mesh"]["max_level"]))
    levels = [level for level in range(bits.bit_length()) if bits >> level & 1]
    return levels + [case.mesh.max_level] * (case.mesh.max_level > levels[-1])


def memory_advice(reason: MemoryError) -> str:
    first = "Raise compute.memory_limit" if "memory_limit" in str(reason) else "Use a device with more memory"
    first = "Give the run more memory on the host" if "host" in str(reason) or "job" in str(reason) else first
    return f"{first}, raise refine.tolerance, or lower mesh.max_level or mesh.cells."
