"""A run from taking its folder to letting go of it: how it starts, and how it ends."""

import json
import os
import time
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from amr import analysis
from amr.case import Case
from amr.device import start
from amr.errors import InputError, RunError
from amr.ranks import ALONE, Team
from amr.runner.agenda import Agenda
from amr.runner.loop import Callback, Loop
from amr.runner.observer import Observer
from amr.runner.outputs import Outputs
from amr.runner.resume import Start, find_start
from amr.runner.signals import Signals
from amr.runner.summary import Account, Summary, earlier_summary
from amr.runner.timeline import Timeline
from amr.simulation.stepper import SAME_TIME, StepError, Stepper, memory_advice
from amr.storage.folder import GAUGES, PICTURE, SECTIONS, SUMMARY, TRACE, RunFolder
from amr.storage.writer import Writer, write_error
from amr.support.painter import Painter
from amr.support.progress import reporting_to


@dataclass(frozen=True)
class Result:
    """How a run ended."""

    status: str  # "finished" or "stopped"
    time: float
    steps: int
    output: Path
    summary: Summary  # as in summary.json
    signal: int | None = None  # that arrived during the run
    findings: tuple[str, ...] = ()  # those of the summary's warnings that the case did not have before it ran


class Run:
    """Of one process, or of the first of some ranks."""

    outputs_class = Outputs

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
        painter: Painter | None = None,
        callback: Callback | None = None,
        team: Team = ALONE,
    ) -> None:
        """Without `overlap`, the solver waits for each file, which shows what the overlap saves."""
        if resume and overwrite:
            raise InputError("Choose one of --resume and --overwrite.")
        if callback is not None and not callable(callback):
            raise InputError(f"The callback must be a function that takes a snapshot, not {type(callback).__name__}.")
        self.case, self.resume, self.overwrite, self.overlap = case, resume, overwrite, overlap
        self.path = Path("output", case.name) if output is None else Path(output)
        if case.initial_file and case.initial_file.path.parent == self.path.resolve():
            raise InputError(
                f"initial.file lies in {self.path}, which this run would write to. Choose another --output."
            )
        self.observer, self.timeline, self.signals = observer or Observer(), Timeline(trace), Signals()
        self.painter, self.callback, self.began = painter, callback, time.perf_counter()
        self.team = team

    def execute(self, since: float | None = None) -> Result:
        """The summary's times count from `since` on the clock of `time.perf_counter`, by default the run's making."""
        with self.signals, closing(self.take_folder()) as folder, closing(Writer(self.team)) as writer:
            checkpoint = self.choose_start(folder) if self.resume else None
            earlier = self.team.broadcast(earlier_summary(folder, checkpoint.frame) if checkpoint else {})
            if checkpoint and self.team.broadcast(self.is_complete(checkpoint, earlier)):
                return self.result(earlier)
            self.set_up(folder, writer, checkpoint)
            del checkpoint  # it can be most of the host's memory
            self.account = Account(self.stepper, earlier, self.timeline.enabled, since or self.began)
            self.loop = Loop(self.outputs, Agenda(self.stepper, self.signals, self.began), self.observer, self.callback)
            try:
                reason = self.loop.run()
                self.write_last_picture()
                self.write_trace()
                summary = self.team.broadcast(self.write_summary("stopped" if reason else "finished", reason))
            except Exception as error:
                raise self.fail(error) from error
            except BaseException as error:  # or the writer would wait for other ranks without end
                self.team.revoke(error)
                raise
        if self.loop.callback_error:
            raise self.loop.callback_error
        return self.result(summary)

    def take_folder(self) -> RunFolder:
        output = self.case.output
        flows = bool(output.sections or self.case.equations.terms.get("culverts"))
        extras = [GAUGES] * bool(output.gauges) + [SECTIONS] * flows + [TRACE] * self.timeline.enabled
        folder = RunFolder(self.path, self.case.name, self.resume or self.overwrite, extras)
        if not folder.guarded:
            self.observer.say(f"The file system of {self.path} has no locks. Keep other runs out of that folder.")
        return folder

    def result(self, summary: Summary) -> Result:
        findings = tuple(warning for warning in summary.get("warnings", ()) if warning not in self.case.warnings)
        ending = summary["status"], summary["time"], summary["steps"]
        return Result(*ending, self.path, summary, self.signals.caught, findings)

    def choose_start(self, folder: RunFolder) -> Start | None:
        say, checkpoint = self.observer.say, find_start(folder, self.case, self.observer.say, self.team.size == 1)
        self.team.broadcast(checkpoint and (checkpoint.path.absolute(), checkpoint.number))
        if checkpoint is None:
            if (self.path / PICTURE).exists():  # which is drawn from a checkpoint
                raise InputError(
                    f"Cannot resume: the checkpoints of the run in {self.path} have been removed. "
                    "Put one back, or use --overwrite to start again."
                )
            say(f"There is no checkpoint in {self.path}: starting from t = 0.")
        elif self.is_at_end(checkpoint):
            say(f"The run has already finished, at t = {checkpoint.frame.time:g}. Raise time.end to carry it on.")
        else:
            say(
                f"Resuming from {checkpoint.path}, at t = {checkpoint.frame.time:g} after step {checkpoint.frame.step}."
            )
        return checkpoint

    def is_at_end(self, checkpoint: Start) -> bool:
        return checkpoint.frame.time >= self.case.time.end * (1 - SAME_TIME)

    def is_complete(self, checkpoint: Start, summary: Summary) -> bool:
        """Whether there is nothing left to compute or to write."""
        concluded = summary.get("status") == "finished" and (self.path / PICTURE).exists()
        return concluded and self.is_at_end(checkpoint) and not checkpoint.skipped

    def set_up(self, folder: RunFolder, writer: Writer, checkpoint: Start | None) -> None:
        """The folder is changed only once nothing more can be refused."""
        device = start(self.case.compute.device)
        if len(set(self.team.allgather(device.kind))) > 1:
            raise InputError("Some ranks have a GPU and others have none. Give each one, or use --device cpu.")
        self.observer.compiling(device)
        with reporting_to(self.observer.preparing):
            self.stepper = Stepper(self.case, checkpoint.frame if checkpoint else None, self.team)
        self.outputs = self.outputs_class(folder, self.stepper, writer, self.timeline, self.overlap)
        try:
            self.stepper.prepare_captures()
            if checkpoint:
                self.outputs.rewind(checkpoint, self.observer.say)
            else:
                self.outputs.begin()
        except (OSError, MemoryError) as error:
            raise RunError("\n".join(self.explain(error))) from error

    def fail(self, error: Exception) -> RunError:
        """Save what can be saved, and say where it is. No later fault may hide the first."""
        (cause, advice), outputs = self.explain(error), self.outputs
        lines = [cause]
        if not isinstance(error, StepError):  # which all ranks have at once
            self.team.revoke(RunError(cause))
        try:
            if isinstance(error, StepError):
                outputs.checkpoint()
            outputs.writer.wait()
        except Exception as later:
            self.team.revoke(later)
            if self.explain(later)[0] != cause:
                lines.append(self.explain(later)[0])
        summarise = partial(self.write_summary, "failed", cause)  # first in case the disk fills, and last for its time
        for write in (summarise, self.write_trace, self.write_picture, summarise, self.team.barrier):
            with suppress(Exception):
                write()
        path = outputs.last_checkpoint
        state = f"The last good state is in {path}." if path else "No checkpoint has been written."
        return RunError("\n".join([*lines, f"{state} {advice}"]))

    def explain(self, error: Exception) -> tuple[str, str]:
        """The cause, and the way out."""
        if isinstance(error, StepError):
            return error.cause, error.advice
        if isinstance(error, MemoryError):
            return "There is no memory left for the copy of the state that a file needs.", memory_advice(error)
        if isinstance(error, OSError):
            error = write_error(error.filename or self.path, error)
        if isinstance(error, RunError):
            return str(error), "Once that is put right, --resume carries on."
        return f"{type(error).__name__}: {error}", "Add --resume --debug to see where this happens."

    def write_summary(self, status: str, reason: str) -> Summary:
        summary = self.account.summary(status, reason, self.loop.seconds, self.outputs.extremes)
        self.outputs.folder.write_text(SUMMARY, json.dumps(summary, indent=2) + "\n")
        return summary

    def write_trace(self) -> None:
        if self.timeline.enabled:
            self.outputs.folder.write_text(TRACE, self.timeline.to_json())

    def write_last_picture(self) -> None:
        """Draw the last checkpoint while it is being written. The picture appears only once all files are on disk."""
        outputs, frame = self.outputs, self.outputs.checkpoint_in_memory()
        if frame is None:  # a resume that took no step, or a mesh that ranks share
            outputs.writer.wait()
            self.write_picture()
            return

        def draw(path: Path) -> None:
            if png := self.painter and self.painter.draw(frame):
                path.write_bytes(png)
            else:
                analysis.save_mesh_picture(analysis.Snapshot(frame), path)
            outputs.writer.wait()

        outputs.folder.replace(PICTURE, draw)

    def write_picture(self) -> None:
        if last := self.outputs.last_checkpoint:
            self.outputs.folder.replace(PICTURE, lambda path: analysis.save_mesh_picture(analysis.open(last), path))
