"""What summary.json holds. Timings live only there, so that checkpoints can repeat to the bit."""

import json
import time
from contextlib import suppress
from typing import Any

from amr.runner.audit import Audit, Extremes
from amr.simulation.stepper import Stepper
from amr.storage import Frame
from amr.storage.folder import SUMMARY, RunFolder
from amr.support.version import VERSION

Summary = dict[str, Any]

# What adds up over resumes. Summaries of earlier versions lack the last two.
ADDED_UP = ("compile_seconds", "loop_seconds", "loop_seconds_with_files", "timed_cell_updates")
ADDED_IF_THERE = ("setup_seconds", "wall_seconds")


def earlier_summary(folder: RunFolder, checkpoint: Frame) -> Summary:
    """The folder's summary if it ended at the checkpoint, and else an empty one."""
    with suppress(OSError, ValueError, LookupError, TypeError):
        summary: Summary = json.loads((folder.path / SUMMARY).read_bytes())
        whole = all(summary[key] >= 0 for key in (*ADDED_UP, "cells_per_second")) and "status" in summary
        whole &= all(summary[key] >= 0 for key in ADDED_IF_THERE if key in summary)
        if whole and (summary["steps"], summary["time"]) == (checkpoint.step, checkpoint.time):
            return summary
    return {}


def with_command_times(summary: Summary) -> Summary:
    """Where an earlier version did not time its commands, the parts that it did time stand for them."""
    setup = summary["compile_seconds"]
    known = {"setup_seconds": setup, "wall_seconds": setup + summary["loop_seconds_with_files"]}
    return summary | {key: summary.get(key, seconds) for key, seconds in known.items()}


class Account:
    """Measures a run from the start of its loop, on top of the summary of its earlier parts."""

    def __init__(self, stepper: Stepper, earlier: Summary, profiled: bool, began: float) -> None:
        """The command `began` at that time on the clock of `time.perf_counter`."""
        self.stepper, self.earlier, self.began = stepper, earlier and with_command_times(earlier), began
        self.profile = stepper.engine.start_profile() if profiled else None
        self.first_step, self.first_updates = stepper.step, stepper.counts["leaf_cell_updates"]
        self.setup_seconds = time.perf_counter() - began

    def summary(self, status: str, reason: str, seconds_with_files: float, extremes: Extremes) -> Summary:
        stepper, pool, counts = self.stepper, self.stepper.engine.pool, self.stepper.counts
        ending = {"status": status, "reason": reason or None}
        if self.earlier and stepper.step == self.first_step:
            return self.earlier | ending  # whose figures stay with the device that they were measured on
        summary: Summary = ending | {
            "version": VERSION,
            "device": stepper.device.kind,
            "device_name": stepper.device.name,
            "ranks": stepper.team.size,
            "workers": stepper.engine.workers,
            "time": stepper.time,
            "steps": stepper.step,
            **counts,
            "blocks_per_level": stepper.blocks_per_level,
            "pool_blocks": pool.berths,
            "pool_bytes": pool.bytes_for(pool.berths),
            "wall_seconds": time.perf_counter() - self.began,
            "setup_seconds": self.setup_seconds,
            "compile_seconds": stepper.compile_seconds,
            "loop_seconds": stepper.loop_seconds,
            "loop_seconds_with_files": seconds_with_files,
            "timed_cell_updates": counts["leaf_cell_updates"] - self.first_updates,
        }
        for key in ADDED_UP + ADDED_IF_THERE:
            summary[key] += self.earlier.get(key, 0)
        updates = summary["timed_cell_updates"]
        summary["cells_per_second"] = updates / summary["loop_seconds"] if updates else 0.0
        summary |= Audit(stepper, extremes).findings()
        if sharing := stepper.engine.sharing():
            summary["sharing"] = sharing
        if self.profile:
            summary |= {"seconds_by_phase": self.profile.seconds(), "phase_method": self.profile.method}
        return summary
