"""What `amr run` shows while it works: a bar on a terminal, and plain lines anywhere else."""

import os
import sys
import time
from collections import deque
from contextlib import suppress
from datetime import timedelta
from typing import IO, Any, cast

from rich.console import Console
from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn

from amr.device import Device
from amr.runner.observer import Observer
from amr.simulation.stepper import Stepper
from amr.support.wording import rate

LINE_SECONDS = 5  # between plain lines at first. A long run prints fewer: one for each 2% that it ages
RECENT_VISITS = 50  # over which the time left is judged


class Screen:
    """Standard output that never fails: a closed pipe, a lost terminal or a full log must not cost the run."""

    def __getattr__(self, name: str) -> Any:
        return getattr(sys.stdout, name)

    def write(self, text: str) -> None:
        try:
            print(text, end="", flush=True)
        except OSError:
            with suppress(OSError), open(os.devnull, "w") as nowhere:  # or Python fails on flushing it at exit
                os.dup2(nowhere.fileno(), sys.stdout.fileno())

    def flush(self) -> None:
        pass


class Display(Observer):
    def __init__(self, chosen_by_us: bool, ranks: int = 1) -> None:
        self.chosen_by_us, self.ranks = chosen_by_us, ranks
        self.console = Console(file=cast(IO[str], Screen()), markup=False, highlight=False, emoji=False, soft_wrap=True)
        self.bar = Progress(
            SpinnerColumn("dots" if self.console.encoding.startswith("utf") else "line"),
            BarColumn(12),
            TextColumn("{task.description}", markup=False),
            console=self.console,
            transient=True,
            redirect_stdout=False,
            disable=not self.console.is_interactive,
        )
        self.task = self.bar.add_task("", total=None)
        self.began, self.next_line = time.perf_counter(), 0.0
        self.recent: deque[tuple[float, float]] = deque(maxlen=RECENT_VISITS)  # the clock, and simulated time
        self.updates_before = 0
        self.activity, self.next_word = "", self.began + LINE_SECONDS

    def say(self, message: str) -> None:
        self.console.print(message)

    def compiling(self, device: Device) -> None:
        reason = device.why_no_card
        why = f" (chosen by --device auto{f': {reason[0].lower()}{reason[1:]}' if reason else ''})"
        ranks = f", on the first of {self.ranks} ranks" * (self.ranks > 1)
        self.say(f"Device: {device.kind}, {device.name}{ranks}{why * self.chosen_by_us}")
        if not self.bar.disable:
            self.bar.update(self.task, description="Setting up")
            self.bar.start()
            self.console.show_cursor()  # a killed run could not bring it back

    def preparing(self, activity: str) -> None:
        """A compiler holds the interpreter's lock, so word of one is shown at once."""
        now, is_first = time.perf_counter(), activity.startswith("Compiling") and activity != self.activity
        if not self.bar.disable:
            self.bar.update(self.task, description=activity, refresh=is_first)
        elif is_first or now >= self.next_word:
            self.say(activity)
            self.next_word = now + LINE_SECONDS
        self.activity = activity if is_first else self.activity

    def progress(self, stepper: Stepper) -> None:
        now = time.perf_counter()
        if not self.recent:
            self.updates_before = stepper.counts["leaf_cell_updates"]
        moved = not self.recent or stepper.time > self.recent[-1][1]
        if moved:
            self.recent.append((now, stepper.time))
        end = stepper.case.time.end
        status = f"t = {stepper.time:.4g} of {end:g}{self.pace(stepper)}"
        blocks = "blocks " + "/".join(map(str, stepper.blocks_per_level))
        if not self.bar.disable:
            self.bar.update(self.task, description=f"{status}\n{blocks}", completed=stepper.time, total=end)
        elif moved and now >= self.next_line:
            self.say(f"step {stepper.step}  {status}  {blocks}")
            self.next_line = now + max(LINE_SECONDS, (now - self.began) / 50) * (len(self.recent) > 1)

    def pace(self, stepper: Stepper) -> str:
        if len(self.recent) < 2:
            return ""
        (then, earlier), (latest, later) = self.recent[0], self.recent[-1]
        left = min((stepper.case.time.end - later) * (latest - then) / (later - earlier), 1e9)
        updates = stepper.counts["leaf_cell_updates"] - self.updates_before
        return f"  {rate(updates / stepper.loop_seconds)}  {timedelta(seconds=round(max(left, 0)))} left"

    def close(self) -> None:
        if not self.bar.disable:
            self.bar.stop()
