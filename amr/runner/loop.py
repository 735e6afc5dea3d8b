"""The run loop. Python wakes only between launches: to log, to write what is due, and to decide whether to stop."""

import math
import time
from collections.abc import Callable

import numpy as np

from amr.analysis import Snapshot
from amr.runner.agenda import Agenda
from amr.runner.observer import Observer
from amr.runner.outputs import Outputs
from amr.runner.timeline import SOLVER

ATTEND_SECONDS = 0.05  # the least time between visits to the tables and the display, however short the launches
WRITER_TURN = 0.1  # seconds. A CPU's workers spin on every core, so the writer gets a turn at each visit

Callback = Callable[[Snapshot], object]


def is_false(answer: object) -> bool:
    """Also where it is NumPy's, as a comparison with one sample is."""
    truths = np.asarray(answer if isinstance(answer, bool | np.bool_ | np.ndarray) else True)
    return truths.dtype == bool and truths.size == 1 and not truths.item()


class Loop:
    def __init__(self, outputs: Outputs, agenda: Agenda, observer: Observer, callback: Callback | None = None) -> None:
        self.stepper, self.outputs, self.agenda, self.observer = outputs.stepper, outputs, agenda, observer
        self.began = self.attended = self.last_launched = time.perf_counter()
        self.callback, self.announced = callback, False
        self.callback_error: Exception | None = None

    @property
    def seconds(self) -> float:
        """Up to the end of the last launch, with every wait for a file."""
        return self.last_launched - self.began

    def run(self) -> str:
        """Step to the end or to a stop, and return the reason for a stop. Files may still be on their way."""
        stepper, outputs, agenda = self.stepper, self.outputs, self.agenda
        reason, target = "", stepper.next_snapshot_time()
        if outputs.snapshots == 0 or (target == math.inf and outputs.snapshot_time < stepper.time):
            self.snapshot()
        self.observer.progress(stepper)
        while target < math.inf and not (reason := agenda.reason_to_stop()):
            self.advance(target)
            if stepper.has_reached(target):
                self.snapshot()
                target = stepper.next_snapshot_time()
            if agenda.checkpoint_due():
                outputs.checkpoint()
                agenda.plan_checkpoint()
        self.announce_signal()
        outputs.checkpoint()
        return reason

    def snapshot(self) -> None:
        self.outputs.snapshot()
        if self.callback:
            self.outputs.tables.flush()
            snapshot = self.outputs.snapshot_in_memory()
            try:
                answer = self.callback(snapshot)
            except Exception as error:  # the caller gets it once the state has been saved
                self.agenda.called_off, self.callback_error = True, error
            else:
                self.agenda.called_off = is_false(answer)

    def advance(self, target: float) -> None:
        """Take whole root steps, until a file is due or there is a reason to stop."""
        stepper, agenda = self.stepper, self.agenda
        stepper.aim(target, agenda.pause, agenda.last_step)
        for launch in stepper.launches():
            self.last_launched = time.perf_counter()
            self.outputs.timeline.add(SOLVER, "launch", launch.span, step=stepper.step, time=stepper.time)
            if waits := stepper.engine.latest_waits():
                self.outputs.timeline.add_waits(launch.span, waits)
            self.outputs.tables.log(launch.log, launch.samples)
            if self.last_launched - self.attended >= ATTEND_SECONDS:
                self.attend()
            if agenda.reason_to_stop() or agenda.checkpoint_due():
                stepper.halt()

    def attend(self) -> None:
        self.announce_signal()
        self.outputs.tables.flush()
        self.outputs.writer.wait(0 if self.stepper.device.runs_beside_host else WRITER_TURN)
        self.observer.progress(self.stepper)
        self.attended = time.perf_counter()

    def announce_signal(self) -> None:
        if (caught := self.agenda.signals.caught) and not self.announced:
            self.observer.say(f"{caught.name}: stopping with a checkpoint. Another signal ends the run at once.")
            self.announced = True
