"""A case on a device, advanced step by step. It writes no files."""

import bisect
import math
import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from amr import device
from amr.case import Case
from amr.engine.control import Status
from amr.engine.engine import Engine
from amr.errors import InputError, RunError
from amr.initial import set_initial_state
from amr.setup import grid_of, problem_of
from amr.storage import Frame, Tree
from amr.storage.frame import Kind
from amr.wording import fault_in, place, size

if TYPE_CHECKING:
    from amr.analysis import Snapshot

LAST_STEP = 2**31 - 1
CARRIED = ("speed", "free_dt", "updates", "fallbacks", "retries")  # what a checkpoint keeps of the engine's clock
SAME_TIME = 1e-13  # times this close, relative to their size, are one time spelt in two ways
RESTORED_AT_ONCE = 2**24  # cells


class StepError(RunError):
    """A root step could not be taken. The simulation still holds the state before it."""

    def __init__(self, cause: str, advice: str) -> None:
        super().__init__(f"{cause}\n{advice}")
        self.cause, self.advice = cause, advice


@dataclass(frozen=True)
class Launch:
    """One run of the solver kernel."""

    span: device.Span
    log: NDArray[np.float64]  # a row for each root step that it finished


class Simulation:
    """Compiles the solver for a case, and sets up its initial state or the state of a checkpoint."""

    def __init__(self, case: Case, checkpoint: Frame | None = None) -> None:
        self.case = case
        self._device = device.start(case.compute.device)
        self._grid, self._equations, self._snapshot_times = grid_of(case), case.physics(), case.snapshot_times()
        self._precisions = {"checkpoint": np.dtype(case.compute.precision)}
        self._precisions["snapshot"] = np.dtype(case.output.precision or case.compute.precision)
        self._courier = device.Courier(self._device)
        self.loop_seconds = 0.0
        try:
            blocks = len(checkpoint.tree) if checkpoint else math.prod(self._grid.root_blocks.tolist())
            self._engine = Engine(self._device, problem_of(case), blocks)
            began = time.perf_counter()
            self._engine.compile(sorted(set(self._precisions.values())))
            self.compile_seconds = time.perf_counter() - began
            if checkpoint:
                self._restore(checkpoint)
            else:
                set_initial_state(case, self._engine)
                self._engine.measure()
        except MemoryError as reason:
            raise RunError(f"The mesh to start from does not fit in {reason}.\n{memory_advice(reason)}") from None

    @property
    def time(self) -> float:
        return float(self._engine.clock["time"])

    @property
    def step(self) -> int:
        """Root steps since t = 0."""
        return int(self._engine.control["step"])

    @property
    def blocks_per_level(self) -> list[int]:
        """Parents included."""
        return self._engine.pool.blocks_per_level

    @property
    def counts(self) -> dict[str, int]:
        """Root steps that were retried, cells that were repaired, and leaf cells advanced a step, since t = 0."""
        clock = self._engine.clock
        names = {"retries": "retries", "fallbacks": "fallbacks", "leaf_cell_updates": "updates"}
        return {name: int(clock[member]) for name, member in names.items()}

    def advance(self, until: float | None = None, steps: int | None = None) -> None:
        """Step until a time, which is met exactly, or for so many root steps: whichever comes first.

        With neither, go as far as the case says. Steps also end on the case's snapshot times, as in `amr.run`.
        """
        if until is not None and not self.time * (1 - SAME_TIME) <= until < math.inf:
            raise InputError(f"Cannot advance to t = {until}: the simulation is at t = {self.time}.")
        if steps is not None and steps < 0:
            raise InputError(f"Cannot advance by {steps} steps.")
        last = LAST_STEP if steps is None else self.step + steps
        if until is None:
            until = self.case.time.end
            if steps is None and self.case.time.max_steps is not None:
                last = self.case.time.max_steps
        while self.time < until * (1 - SAME_TIME) and self.step < last:
            upcoming = self._next_snapshot_time()
            self._aim(upcoming if upcoming < until * (1 - SAME_TIME) else until, math.inf, last)
            for _ in self._launches():
                pass

    def snapshot(self) -> "Snapshot":
        """A copy of the present state."""
        from amr.analysis import Snapshot

        frame, parcel = self._capture("snapshot")
        try:
            parcel.wait()
            fields = {name: values.copy() for name, values in frame.fields.items()}
        finally:
            parcel.release()
        return Snapshot(Frame(frame.kind, frame.time, frame.step, frame.tree, fields, frame.case))

    def _next_snapshot_time(self) -> float:
        later = bisect.bisect_right(self._snapshot_times, self.time * (1 + SAME_TIME))
        return self._snapshot_times[later] if later < len(self._snapshot_times) else math.inf

    def _aim(self, target: float, pause: float, last_step: int) -> None:
        """End a step exactly at `target`, and stop there, after the step that passes `pause`, or at `last_step`."""
        self._finish_step()
        self._engine.clock.update(target=target, pause=min(target, pause))
        self._engine.control.update(stop_step=min(last_step, LAST_STEP))

    def _halt(self) -> None:
        """Stop as soon as the root step under way has ended."""
        self._engine.control.update(stop_step=0)

    def _finish_step(self) -> None:
        """An exception such as KeyboardInterrupt can leave a root step half done."""
        if self._engine.control["status"] == Status.PAUSED:
            self._halt()
            for _ in self._launches():
                pass

    def _launches(self) -> Iterator[Launch]:
        """Launch the kernel until it reaches its aim, or has filled its log."""
        engine, status = self._engine, Status.PAUSED
        self._device.enter()
        while status != Status.REACHED:
            began, shortage = time.perf_counter(), None
            status, span = engine.launch()
            try:
                engine.make_room()
            except MemoryError as reason:
                shortage = reason if status == Status.FULL else None
            log = engine.take_log()
            self.loop_seconds += time.perf_counter() - began
            yield Launch(span, log)
            if shortage:
                pool = engine.pool
                cause = f"At t = {self.time:.6g} the mesh outgrew {pool.slots} blocks"
                cause += f" ({size(pool.bytes_for(pool.slots))}), and more do not fit in {shortage}."
                raise StepError(cause, memory_advice(shortage))
            if status == Status.FAILED:
                raise self._failure()

    def _failure(self) -> StepError:
        bad, retries = self._engine.bad_cell(), self._engine.control["retries"]
        when, effort = f"at t = {self.time:.6g}", f", after {retries} retries" * (retries > 0)
        if bad is None:
            cause = f"The time step collapsed to {self._engine.clock['dt']:.3g} {when}{effort}: signals are too fast."
            return StepError(cause, "Check the case for extreme values, such as a density near zero.")
        field, value = fault_in(bad.values, self._equations.positive_fields)
        change = "turned negative" if value < 0 and field in self._equations.positive_fields else f"became {value:g}"
        cause = f"{field.capitalize()} {change} {when}, near {place(bad.position)} on level {bad.level}{effort}."
        if np.any(np.less(bad.position, self._grid.lower) | np.greater(bad.position, self._grid.upper)):
            return StepError(cause, "That is just outside the domain: check the values under [boundary].")
        hint = ', or compute.precision = "float64"' * (self.case.compute.precision != "float64")
        return StepError(cause, f'Try a lower time.cfl, or scheme.limiter = "minmod"{hint}.')

    def _capture(self, kind: Kind, **resume: float) -> tuple[Frame, device.Parcel]:
        """Start copying the state to the host. The frame's fields are whole once the parcel has arrived."""
        self._device.enter()
        self._finish_step()
        engine, primitive = self._engine, kind == "snapshot"
        blocks, cells = engine.pool.listing(), engine.shape.cells
        tree, order = Tree.sort(self._grid, blocks.level, blocks.index)
        parcel = self._courier.send(
            lambda flat: engine.pack(blocks.slot[order], flat, primitive),
            self._precisions[kind],
            engine.shape.fields,
            count=len(tree) * cells,
            room=engine.pool.slots * cells,
        )
        names = self._equations.primitive_fields if primitive else self._equations.conserved_fields
        fields = {
            name: flat.reshape(-1, *self._grid.block_shape) for name, flat in zip(names, parcel.arrays, strict=True)
        }
        carried = {} if primitive else {name: engine.clock[name] for name in CARRIED} | resume
        return Frame(kind, self.time, self.step, tree, fields, self.case.to_toml(), carried), parcel

    def _restore(self, checkpoint: Frame) -> None:
        engine, tree = self._engine, checkpoint.tree
        slots = engine.pool.plant(tree.level, tree.index, tree.children)
        engine.link()
        step = max(1, RESTORED_AT_ONCE // engine.shape.cells)
        for start in range(0, len(tree), step):
            rows = slice(start, start + step)
            fields = [checkpoint.fields[name][rows] for name in self._equations.conserved_fields]
            if bad := engine.load(slots[rows], fields, samples=1, primitive=False):
                where = f"near {place(bad.position)} is not admissible in {self.case.compute.precision}"
                raise InputError(f"The checkpoint's state {where}.")
        engine.clock.update(time=checkpoint.time, **{name: checkpoint.resume[name] for name in CARRIED})
        engine.control.update(step=checkpoint.step)


def memory_advice(reason: MemoryError) -> str:
    first = "Raise compute.memory_limit" if "memory_limit" in str(reason) else "Use a device with more memory"
    return f"{first}, raise refine.tolerance, or lower mesh.max_level or mesh.cells."
