"""Everything that a run writes while it steps. The writer's threads do the writing."""

import math
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from amr import analysis
from amr.analysis import Snapshot
from amr.device import HostCopy, Span
from amr.runner.audit import Extremes
from amr.runner.changes import RecordedCase
from amr.runner.resume import Start
from amr.runner.tables import Tables
from amr.runner.timeline import COPIES, WRITES, Timeline
from amr.simulation.stepper import Stepper
from amr.storage import checkpoint_name, list_frames, snapshot_name, write_frame
from amr.storage.folder import RunFolder
from amr.storage.frame import Frame, Kind
from amr.storage.writer import Action, Writer


class Outputs:
    def __init__(self, folder: RunFolder, stepper: Stepper, writer: Writer, timeline: Timeline, overlap: bool) -> None:
        self.folder, self.stepper, self.writer, self.timeline = folder, stepper, writer, timeline
        self.overlap = overlap
        self.case, self.team, self.tables = stepper.case, stepper.team, self.make_tables()
        self.snapshots, self.checkpoints = 0, 0  # the next one's number
        self.snapshot_time = -math.inf  # of the latest
        self.saved: tuple[int, int] | None = None  # the step and the count of snapshots in the latest checkpoint
        self.last_checkpoint: Path | None = None  # that is safely on disk
        self.latest: tuple[Frame, HostCopy] | None = None  # the latest capture, whose memory the next one may reuse
        self.written = -math.inf  # when the latest file had been written
        self.extremes = Extremes()

    def make_tables(self) -> Tables:
        return Tables(self.folder, self.stepper, self.writer)

    def begin(self) -> None:
        self.folder.clear()
        self.tables.start(self.stepper.engine.take_log())
        self.folder.write_case(self.case.to_toml())

    def carry_on(self, start: Start) -> None:
        frame = start.frame
        self.snapshots, self.snapshot_time = int(frame.resume["snapshots"]), frame.resume["snapshot_time"]
        self.checkpoints, self.last_checkpoint = start.number + 1, start.path
        self.saved = frame.step, self.snapshots

    def rewind(self, start: Start, say: Callable[[str], None]) -> None:
        """Put the folder back as it was when a checkpoint was written."""
        frame, folder = start.frame, self.folder
        self.carry_on(start)
        folder.remove_partial_files()
        folder.write_case(self.case.to_toml())  # first: if the disk is still full, nothing has changed
        folder.remove_conclusion()
        for path in start.skipped:
            path.replace(path.with_name(path.name + ".damaged"))
        self.remove(snapshot_name, lambda number: number >= self.snapshots)
        self.prune(start.number)
        self.tables.rewind(frame.step, frame.time, RecordedCase(frame.case).document.get("output", {}), say)

    def remove(self, name_of: Callable[[str, int], str], unwanted: Callable[[int], bool]) -> None:
        for _, number, path in list_frames(self.folder.path):
            if path.name == name_of(self.case.name, number) and unwanted(number):
                path.unlink(missing_ok=True)

    def prune(self, newest: int) -> None:
        self.remove(checkpoint_name, lambda number: number <= newest - self.case.output.keep_checkpoints)

    def snapshot(self) -> None:
        self.send("snapshot", self.folder.path / snapshot_name(self.case.name, self.snapshots))
        self.snapshots, self.snapshot_time = self.snapshots + 1, self.stepper.time

    def checkpoint(self) -> None:
        """Older ones go only when this one is on disk, and it goes there only after everything that it counts on."""
        if self.saved == (self.stepper.step, self.snapshots):
            return
        number = self.checkpoints
        path = self.folder.path / checkpoint_name(self.case.name, number)
        self.tables.sync()
        self.send("checkpoint", path, snapshots=self.snapshots, snapshot_time=self.snapshot_time)
        self.checkpoints, self.saved = number + 1, (self.stepper.step, self.snapshots)

        def settle() -> None:
            self.last_checkpoint = path
            self.prune(number)

        self.writer.submit(path, settle)

    def send(self, kind: Kind, path: Path, **resume: float) -> None:
        self.writer.wait(0)
        self.latest = None
        frame, host_copy = self.latest = self.stepper.capture(kind, **resume)
        size = sum(values.nbytes for values in frame.fields.values())

        def write(await_turn: Action) -> None:
            copy = host_copy.wait()
            self.folder.hold()
            began = time.perf_counter()
            write_frame(path, frame, await_turn, self.team.writers)
            began, self.written = max(began, self.written), time.perf_counter()  # a track's events may not overlap
            if copy:
                self.timeline.add(COPIES, path.name, copy, bytes=size)
            self.timeline.add(WRITES, path.name, Span(began, self.written), bytes=size)
            self.extremes.note(frame, self.stepper)

        self.writer.submit_early(path, write, host_copy.release)
        if not self.overlap:
            self.writer.wait()

    def snapshot_in_memory(self) -> Snapshot:
        """A copy of the snapshot that has just been sent. Ranks read its file instead."""
        if self.team.size > 1:
            self.writer.wait()
            self.team.barrier()
            return analysis.open(self.folder.path / snapshot_name(self.case.name, self.snapshots - 1))
        assert self.latest is not None
        frame, host_copy = self.latest
        host_copy.wait()
        return Snapshot(replace(frame, fields={name: values.copy() for name, values in frame.fields.items()}))

    def checkpoint_in_memory(self) -> Frame | None:
        """The latest capture if it was a whole checkpoint, which may not be on disk yet. It lasts until the next."""
        if self.latest is None or self.latest[0].kind != "checkpoint" or self.team.size > 1:
            return None
        frame, host_copy = self.latest
        host_copy.wait()
        return frame
