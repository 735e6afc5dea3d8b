"""Everything that a run writes while it steps. The writer's threads do the writing."""

import math
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from amr.analysis import Snapshot
from amr.device import HostCopy, Span
from amr.runner.audit import Extremes
from amr.runner.resume import Start
from amr.runner.timeline import COPIES, WRITES, Timeline
from amr.simulation.logbook import Rows
from amr.simulation.stepper import Stepper
from amr.storage import checkpoint_name, list_frames, snapshot_name, write_frame
from amr.storage.folder import GAUGES, HISTORY, RunFolder
from amr.storage.frame import Frame, Kind
from amr.storage.tables import CsvTable
from amr.storage.writer import Action, Writer


class Outputs:
    def __init__(self, folder: RunFolder, stepper: Stepper, writer: Writer, timeline: Timeline, overlap: bool) -> None:
        self.folder, self.stepper, self.writer, self.timeline = folder, stepper, writer, timeline
        self.overlap = overlap
        self.rows: list[NDArray[np.float64]] = []  # of the engine's log, not yet handed to the writer
        self.case, self.logbook = stepper.case, stepper.books.logbook
        self.tables = [CsvTable(folder, HISTORY, self.logbook.history_columns)]
        if self.case.output.gauges:
            self.tables.append(CsvTable(folder, GAUGES, self.logbook.gauge_columns))
        self.snapshots, self.checkpoints = 0, 0  # the next one's number
        self.snapshot_time = -math.inf  # of the latest
        self.saved: tuple[int, int] | None = None  # the step and the count of snapshots in the latest checkpoint
        self.last_checkpoint: Path | None = None  # that is safely on disk
        self.latest: tuple[Frame, HostCopy] | None = None  # the latest capture, whose memory the next one may reuse
        self.written = -math.inf  # when the latest file had been written
        self.extremes = Extremes()

    def begin(self) -> None:
        self.folder.clear()
        for table in self.tables:
            table.start()
        self.folder.write_case(self.case.to_toml())
        self.log(self.stepper.engine.take_log())

    def rewind(self, start: Start, say: Callable[[str], None]) -> None:
        """Put the folder back as it was when a checkpoint was written."""
        frame, folder = start.frame, self.folder
        self.snapshots, self.snapshot_time = int(frame.resume["snapshots"]), frame.resume["snapshot_time"]
        self.checkpoints, self.last_checkpoint = start.number + 1, start.path
        self.saved = frame.step, self.snapshots
        folder.remove_partial_files()
        folder.write_case(self.case.to_toml())  # first: if the disk is still full, nothing has changed
        folder.remove_conclusion()
        for path in start.skipped:
            path.replace(path.with_name(path.name + ".damaged"))
        self.remove(snapshot_name, lambda number: number >= self.snapshots)
        self.prune(start.number)
        if not self.tables[0].rewind(frame.step):
            say(f"{self.tables[0].path} has lost rows up to step {frame.step}, and will have a gap.")
        if self.case.output.gauges or folder.opening(GAUGES):
            gauges = self.tables[1] if self.case.output.gauges else CsvTable(folder, GAUGES, [])
            if not gauges.rewind(frame.time) and Snapshot(frame).case.get("output", {}).get("gauges"):
                say(f"{gauges.path} has lost rows up to t = {frame.time:g}, and will have a gap.")

    def remove(self, name_of: Callable[[str, int], str], unwanted: Callable[[int], bool]) -> None:
        for _, number, path in list_frames(self.folder.path):
            if path.name == name_of(self.case.name, number) and unwanted(number):
                path.unlink(missing_ok=True)

    def prune(self, newest: int) -> None:
        self.remove(checkpoint_name, lambda number: number <= newest - self.case.output.keep_checkpoints)

    def log(self, rows: NDArray[np.float64]) -> None:
        if len(rows):
            self.rows.append(rows)

    def flush(self) -> None:
        """Add the rows logged so far to history.csv and gauges.csv."""
        if not self.rows:
            return
        rows, self.rows = np.concatenate(self.rows), []

        def write(table: CsvTable, lines: Callable[[NDArray[np.float64]], Rows]) -> None:
            table.append(lines(rows))

        for table, lines in zip(self.tables, (self.logbook.history, self.logbook.gauges), strict=False):
            self.writer.submit(table.path, partial(write, table, lines))

    def snapshot(self) -> None:
        self.send("snapshot", self.folder.path / snapshot_name(self.case.name, self.snapshots))
        self.snapshots, self.snapshot_time = self.snapshots + 1, self.stepper.time

    def checkpoint(self) -> None:
        """Older ones go only when this one is on disk, and it goes there only after everything that it counts on."""
        if self.saved == (self.stepper.step, self.snapshots):
            return
        number = self.checkpoints
        path = self.folder.path / checkpoint_name(self.case.name, number)
        self.flush()
        for table in self.tables:
            self.writer.submit(table.path, table.sync)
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
            write_frame(path, frame, await_turn)
            began, self.written = max(began, self.written), time.perf_counter()  # a track's events may not overlap
            if copy:
                self.timeline.add(COPIES, path.name, copy, bytes=size)
            self.timeline.add(WRITES, path.name, Span(began, self.written), bytes=size)
            self.extremes.note(frame, self.stepper)

        self.writer.submit_early(path, write, host_copy.release)
        if not self.overlap:
            self.writer.wait()

    def checkpoint_in_memory(self) -> Frame | None:
        """The latest capture if it was a checkpoint, which may not be on disk yet. It lasts until the next capture."""
        if self.latest is None or self.latest[0].kind != "checkpoint":
            return None
        frame, host_copy = self.latest
        host_copy.wait()
        return frame
