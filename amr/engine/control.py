"""What the schedule keeps between phases. The host reads and sets the same records between launches."""

from enum import IntEnum, auto

import taichi as ti

from amr.device import Record, record
from amr.mesh.layout import MAX_LEVELS
from solvers.types import Int

SAME_TIME = 1e-13  # times this close, relative to their size, are one time spelt in two ways


class Status(IntEnum):
    RUNNING = 0
    PAUSED = auto()  # the launch spent its budget, perhaps within a root step
    REACHED = auto()  # the time, the step or the last row of the log
    FULL = auto()  # the pool ran out of slots, and the root step was undone
    FAILED = auto()  # retries did not help, and the root step was undone
    STALLED = auto()  # a stiff source has held dt down for too long
    BACKLOG = auto()  # the next root step has more samples than there is room for


CONTROL = record(
    "i4",
    "status",
    "waking",  # the launch's first task is empty, and only lets the schedule carry on
    "pending",  # the last launch chose the phase below but did not run it
    "seeding",  # the mesh is being set up: sweep once, merge nothing and take no step
    "line",  # where the schedule carries on. It is 0 between root steps
    "level",  # that the schedule has come to
    # The current phase.
    "phase",  # its place in `Schedule.phases`
    "first",  # its blocks, as a range of a list
    "count",
    "fresh",  # which list
    "first_ticket",
    "tasks",
    "repair_pass",  # 0 while the levels are stepped for the first time
    "face",  # across which spoilt cells are being redistributed
    "stride",  # in roots, between the sums that are being added up
    "stepping",  # the coarsest level that is about to step. Unless it is the root, this is its second substep
    "half",  # which half of the step the stiff sources are taking
    # The super-steps of diffusion.
    "stages",  # of each, or 0 if this root step has none
    "stage",
    "late",  # whether this is the one after the flow
    # The current regrid.
    "base",  # it changes only levels finer than this
    "sweeps",
    "filled",  # how many fresh blocks have their cells
    # The current root step.
    "step",
    "retries",
    "lands",  # it ends exactly on the clock's goal
    "jumped",  # it starts where a boundary or a coefficient jumps, so the mesh is looked at first
    "crawl",  # root steps in a row that a stiff source has made far shorter than the flow needs
    "saved_newest",
    # The host's orders.
    "holds",  # among ranks: end the launch with its phase, and choose no other
    "stop_step",
    "fixed_shares",  # workers take every n-th ticket, rather than the next one that is free
    "timed",  # a GPU clocks its phases
    "patience",  # a worker gives up after 2 to this power turns of waiting for one phase
    "rows",
    "row_limit",
    "gauges",
    turn=MAX_LEVELS,  # each level's steps so far in this root step
    saved_start=MAX_LEVELS + 2,
)

CLOCK = record(
    "f8",
    "time",
    "dt",
    "speed",  # the fastest signal in the last root step, as `Monitor.judge` measures it
    "free_dt",  # the last step's dt before a target shortened it
    "trial_dt",  # the same for this attempt
    "cfl",
    "longest",  # if finite, no step is longer, and the speeds at the end of a step must meet the CFL limit too
    "flow_dt",  # what the flow alone allows this root step
    "usual_dt",  # the longest step so far
    "longest_usual",  # or this, if that is less
    "regrid_volume",  # what regrids and floors have added to the first field, in root cells
    "target",  # a step ends exactly here
    "goal",  # the target, or an earlier time of the timetable
    "pause",  # stop after the first step that reaches this time
    "explicit_rate",  # 1 over the longest root step with which every level's update can diffuse
    "stiffest_rate",  # and over the longest explicit step of any cell
    "super_dt",  # the longest root step whose super-steps are expected to be accurate
    "most_motion",  # the greatest spread of the momentum that a super-step has seen
    "most_heat",  # and of the energy
    "super_error",  # of this attempt, over the tolerance
    "jeans_excess",  # the most by which a cell of the finest level has been too wide for its Jeans length, or 0
    "jeans_time",  # and when that began
    "work",  # in blocks, done in this launch
    "budget",
    # Counts, which a float64 holds exactly.
    "updates",  # leaf cells advanced one step
    "fallbacks",  # cells repaired or redistributed
    "retries",
    "short_steps",  # root steps far shorter than `usual_dt`
    "stiff_steps",  # and those that a source made far shorter than the flow needs
    "solves",  # for the potential
    "cycles",
    "trial_updates",
    "trial_fallbacks",
)


def halfway(control: Record) -> Int:
    """The level that is midway through its parents' step, or -1."""
    return ti.select(control.stepping > 0, control.stepping, -1)
