"""What `amr run` shows while it works: a bar on a terminal, and plain lines anywhere else."""

import time
from collections import deque
from datetime import timedelta

from rich.console import Console
from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn

from amr.device import Device
from amr.runner.loop import Observer
from amr.stepper import Stepper
from amr.wording import rate

LINE_SECONDS = 5  # between plain lines at first. A long run prints fewer: one for each 2% that it ages
RECENT_LAUNCHES = 50


class Display(Observer):
    def __init__(self, chosen_by_us: bool) -> None:
        self.chosen_by_us = chosen_by_us
        self.console = Console(markup=False, highlight=False, soft_wrap=True)
        columns = SpinnerColumn(), BarColumn(12), TextColumn("{task.description}", markup=False)
        self.bar = Progress(*columns, console=self.console, transient=True, disable=not self.console.is_interactive)
        self.task = self.bar.add_task("", total=None)
        self.began, self.next_line = time.perf_counter(), 0.0
        self.recent: deque[tuple[float, float]] = deque(maxlen=RECENT_LAUNCHES)  # the clock, and simulated time
        self.updates_before = 0

    def say(self, message: str) -> None:
        self.console.print(message)

    def compiling(self, device: Device) -> None:
        why = " (chosen by --device auto: no GPU was found)" if not device.card else " (chosen by --device auto)"
        self.say(f"Device: {device.kind}, {device.name}{why * self.chosen_by_us}")
        message = "Compiling the solver and setting up the mesh"
        if self.bar.disable:
            self.say(message)
        else:
            self.bar.update(self.task, description=message)
            self.bar.start()

    def progress(self, stepper: Stepper) -> None:
        now, end = time.perf_counter(), stepper.case.time.end
        if not self.recent:
            self.updates_before = stepper.counts["leaf_cell_updates"]
        if not self.recent or stepper.time > self.recent[-1][1]:
            self.recent.append((now, stepper.time))
        parts = [f"t = {stepper.time:.4g} of {end:g}", "blocks " + "/".join(map(str, stepper.blocks_per_level))]
        if len(self.recent) > 1:
            (then, earlier), (latest, later) = self.recent[0], self.recent[-1]
            left = min((end - later) * (latest - then) / (later - earlier), 1e9)
            updates = stepper.counts["leaf_cell_updates"] - self.updates_before
            parts += [rate(updates / stepper.loop_seconds), f"{timedelta(seconds=round(max(left, 0)))} left"]
        if not self.bar.disable:
            self.bar.update(self.task, description="  ".join(parts), completed=stepper.time, total=end)
        elif now >= self.next_line:
            self.say(f"step {stepper.step}  " + "  ".join(parts))
            self.next_line = now + max(LINE_SECONDS, (now - self.began) / 50) * (len(self.recent) > 1)

    def close(self) -> None:
        if not self.bar.disable:
            self.bar.stop()
