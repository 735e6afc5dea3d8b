"""When a checkpoint is due, and when a run must stop. Neither changes the length of a step."""

import math
import signal
import time

from amr.runner.signals import NAMES, Signals
from amr.simulation.stepper import LAST_STEP, SAME_TIME, Stepper


class Agenda:
    def __init__(self, stepper: Stepper, signals: Signals, began: float) -> None:
        """time.max_minutes counts from `began`, on the clock of `time.perf_counter`."""
        self.stepper, self.signals, self.first_step = stepper, signals, stepper.step
        limits = stepper.case.time
        self.last_step = LAST_STEP if limits.max_steps is None else min(limits.max_steps, LAST_STEP)
        self.deadline = began + 60 * (limits.max_minutes or math.inf)
        self.called_off = False
        self.plan_checkpoint()

    def plan_checkpoint(self) -> None:
        """The next one follows the step that passes `pause`, or the first to end after `overdue` on the clock."""
        output, now = self.stepper.case.output, self.stepper.time
        self.planned_at = self.stepper.step
        self.overdue = time.perf_counter() + 60 * output.checkpoint_minutes
        self.pause = math.inf
        if every := output.checkpoint_every:
            passed = math.floor(min(now * (1 + 2 * SAME_TIME) / every, 2**62))
            self.pause = max((passed + 1) * every * (1 - SAME_TIME), math.nextafter(now, math.inf))

    def checkpoint_due(self) -> bool:
        due = self.stepper.time >= self.pause or time.perf_counter() >= self.overdue
        return self.stepper.team.any(due) and self.stepper.step > self.planned_at

    def reason_to_stop(self) -> str:
        """One rank's is that of all."""
        reason = next(filter(None, self.stepper.team.allgather(self.own_reason())), "")
        if reason in NAMES:
            self.signals.caught = signal.Signals[reason]
        return reason

    def own_reason(self) -> str:
        """Empty if there is none. Even if compiling used up the minutes a step is taken, so that resumes get on."""
        if self.signals.caught:
            return self.signals.caught.name
        if self.called_off:
            return "callback"
        if self.stepper.step >= self.last_step:
            return "time.max_steps"
        if time.perf_counter() >= self.deadline and self.stepper.step > self.first_step:
            return "time.max_minutes"
        return ""
