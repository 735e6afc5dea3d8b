"""The run loop. Python wakes only between launches: to log, to write what is due, and to decide whether to stop."""

import json
import math
import os
import time
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import amr
from amr.case import Case
from amr.device import Device, start
from amr.errors import InputError, RunError
from amr.initial import check_initial_state
from amr.runner.outputs import Outputs
from amr.runner.resume import Start, find_start
from amr.runner.signals import Signals
from amr.runner.timeline import SOLVER, Timeline
from amr.stepper import LAST_STEP, SAME_TIME, StepError, Stepper
from amr.storage.folder import PICTURE, SUMMARY, TRACE, RunFolder
from amr.storage.writer import Writer

ATTEND_SECONDS = 0.05  # the least time between visits to the tables and the display, however short the launches
WRITER_TURN = 0.1  # seconds. A CPU kernel holds the interpreter's lock, so the writer gets a turn after each launch


@dataclass(frozen=True)
class Result:
    """How a run ended."""

    status: str  # "finished" or "stopped"
    time: float
    steps: int
    output: Path
    summary: dict[str, Any]  # as in summary.json
    signal: int | None = None  # the one that stopped it


class Observer:
    """Is told how a run is getting on. This one ignores it."""

    def say(self, message: str) -> None:
        pass

    def compiling(self, device: Device) -> None:
        pass

    def progress(self, stepper: Stepper) -> None:
        pass


class Run:
    def __init__(
        self,
        case: Case,
        output: str | os.PathLike[str] | None = None,
        *,
        resume: bool = False,
        overwrite: bool = False,
        trace: bool = False,
        overlap: bool = True,
        observer: Observer | None = None,
    ) -> None:
        """Without `overlap`, the solver waits for each file, which shows what the overlap saves."""
        if resume and overwrite:
            raise InputError("Choose one of --resume and --overwrite.")
        self.case, self.resume, self.overwrite, self.overlap = case, resume, overwrite, overlap
        self.path = Path("output", case.name) if output is None else Path(output)
        self.observer, self.timeline, self.signals = observer or Observer(), Timeline(trace), Signals()
        self.began = time.perf_counter()
        self.last_step = LAST_STEP if case.time.max_steps is None else min(case.time.max_steps, LAST_STEP)

    def execute(self) -> Result:
        with (
            self.signals,
            closing(RunFolder(self.path, self.case.name, self.resume or self.overwrite)) as folder,
            closing(Writer()) as writer,
        ):
            checkpoint = find_start(folder, self.case, self.observer.say) if self.resume else None
            self.set_up(folder, writer, checkpoint)
            del checkpoint  # it can be most of the host's memory
            try:
                reason = self.step_through()
                self.outputs.checkpoint()
                writer.wait()
            except (RunError, MemoryError) as error:
                raise self.fail(error) from error
            return self.conclude(reason)

    def set_up(self, folder: RunFolder, writer: Writer, checkpoint: Start | None) -> None:
        """The folder is changed only once nothing more can be refused."""
        device = start(self.case.compute.device)
        if checkpoint is None:
            check_initial_state(self.case)
        else:
            frame = checkpoint.frame
            if frame.time >= self.case.time.end * (1 - SAME_TIME):
                self.observer.say(
                    f"The run has already finished, at t = {frame.time:g}. Raise time.end to carry it on."
                )
            else:
                self.observer.say(f"Resuming from {checkpoint.path}, at t = {frame.time:g} after step {frame.step}.")
        self.observer.compiling(device)
        self.stepper = Stepper(self.case, checkpoint.frame if checkpoint else None)
        self.stepper.prepare_captures()
        self.outputs = Outputs(folder, self.stepper, writer, self.timeline, self.overlap)
        try:
            self.outputs.rewind(checkpoint) if checkpoint else self.outputs.begin()
        except OSError as error:
            raise RunError(f"Could not write to {self.path}: {error.strerror}.") from error
        self.profile = self.stepper.engine.start_profile() if self.timeline.enabled else None
        self.updates_before = self.stepper.counts["leaf_cell_updates"]
        self.looping_since = self.checkpointed = self.attended = time.perf_counter()
        self.looping_until: float | None = None

    def step_through(self) -> str:
        """Step to the end or to a stop, and return the reason for a stop."""
        stepper, outputs = self.stepper, self.outputs
        target = stepper.next_snapshot_time()
        if outputs.snapshots == 0 or (target == math.inf and outputs.snapshot_time < stepper.time):
            outputs.snapshot()
        self.observer.progress(stepper)
        reason, pause = "", self.next_checkpoint_time()
        while target < math.inf and not (reason := self.reason_to_stop()):
            stepper.aim(target, pause, self.last_step)
            for launch in stepper.launches():
                self.timeline.add(SOLVER, "launch", launch.span, step=stepper.step, time=stepper.time)
                outputs.log(launch.log)
                if time.perf_counter() - self.attended >= ATTEND_SECONDS:
                    self.attend()
                if self.reason_to_stop() or self.checkpoint_overdue():
                    stepper.halt()
            self.looping_until = time.perf_counter()
            self.attend()
            if stepper.has_reached(target):
                outputs.snapshot()
                target = stepper.next_snapshot_time()
            if stepper.time >= pause or self.checkpoint_overdue():
                outputs.checkpoint()
                pause, self.checkpointed = self.next_checkpoint_time(), time.perf_counter()
        return reason

    def attend(self) -> None:
        self.outputs.flush()
        self.outputs.writer.wait(0 if self.stepper.device.card else WRITER_TURN)
        self.observer.progress(self.stepper)
        self.attended = time.perf_counter()

    def next_checkpoint_time(self) -> float:
        every = self.case.output.checkpoint_every
        if every is None:
            return math.inf
        due = (math.floor(min(self.stepper.time * (1 + 2 * SAME_TIME) / every, 2**62)) + 1) * every * (1 - SAME_TIME)
        return max(due, math.nextafter(self.stepper.time, math.inf))

    def checkpoint_overdue(self) -> bool:
        minutes = self.case.output.checkpoint_minutes
        overdue = minutes is not None and time.perf_counter() - self.checkpointed >= 60 * minutes
        return overdue and (self.outputs.saved or (0,))[0] < self.stepper.step

    def reason_to_stop(self) -> str:
        minutes = self.case.time.max_minutes
        if self.signals.caught:
            return self.signals.caught.name
        if self.stepper.step >= self.last_step:
            return "time.max_steps"
        return "time.max_minutes" if minutes is not None and time.perf_counter() - self.began >= 60 * minutes else ""

    def conclude(self, reason: str) -> Result:
        from amr.analysis import save_mesh_picture

        folder, status = self.outputs.folder, "stopped" if reason else "finished"
        try:
            summary = self.write_summary(status, reason)
            state = amr.open(self.outputs.last_checkpoint)
            folder.replace(PICTURE, lambda path: save_mesh_picture(state, path))
        except OSError as error:
            raise RunError(f"Could not write to {self.path}: {error.strerror}. {self.last_good_state()}") from error
        return Result(status, self.stepper.time, self.stepper.step, self.path, summary, self.signals.caught)

    def fail(self, error: RunError | MemoryError) -> RunError:
        """Save what can be saved, and say where it is."""
        cause, advice = str(error), "Once that is put right, --resume carries on."
        if isinstance(error, MemoryError):
            cause = f"A copy of the state for a file does not fit in {error or 'memory'}."
        with suppress(RunError, MemoryError):
            if isinstance(error, StepError):
                cause, advice = error.cause, error.advice
                self.outputs.checkpoint()
            self.outputs.writer.wait()
        with suppress(OSError):
            self.write_summary("failed", cause)
        return RunError(f"{cause}\n{self.last_good_state()} {advice}")

    def last_good_state(self) -> str:
        path = self.outputs.last_checkpoint
        return f"The last good state is in {path}." if path else "No checkpoint has been written."

    def write_summary(self, status: str, reason: str) -> dict[str, Any]:
        stepper, pool, counts = self.stepper, self.stepper.engine.pool, self.stepper.counts
        updates = counts["leaf_cell_updates"] - self.updates_before
        summary = {
            "status": status,
            "reason": reason or None,
            "version": amr.__version__,
            "device": stepper.device.kind,
            "device_name": stepper.device.name,
            "workers": stepper.engine.workers,
            "time": stepper.time,
            "steps": stepper.step,
            **counts,
            "blocks_per_level": stepper.blocks_per_level,
            "pool_blocks": pool.slots,
            "pool_bytes": pool.bytes_for(pool.slots),
            "compile_seconds": stepper.compile_seconds,
            "loop_seconds": stepper.loop_seconds,
            "loop_seconds_with_files": (self.looping_until or self.looping_since) - self.looping_since,
            "cells_per_second": updates / stepper.loop_seconds if updates else 0.0,
        }
        if self.profile:
            summary |= {"seconds_by_phase": self.profile.seconds(), "phase_method": self.profile.method}
        self.outputs.folder.write_text(SUMMARY, json.dumps(summary, indent=2) + "\n")
        if self.timeline.enabled:
            self.outputs.folder.write_text(TRACE, self.timeline.to_json())
        return summary
