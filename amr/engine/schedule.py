"""The order of a root step, from top to bottom. Capitalised names are phases; the rest takes one lane a moment.

This is Berger and Colella's (1989) recursion, unrolled: regrid if due, step the level, step the next finer level twice,
then restrict and reflux. A finer level's first step needs only the old state of the level above, so all levels that
stand at one time step in one phase. A root step is a transaction, which a retry or a full pool undoes.
"""

from typing import Any

from amr.engine.control import Status
from amr.engine.phases.gravity import Accelerate, Correct, Enclose, FindDefect, Weigh
from amr.engine.phases.measures import FindRanges, ReadProbes, SumIntegrands
from amr.engine.phases.regrid import ClearTags, Estimate, Merge, Prolong, Subdivide
from amr.engine.phases.stiff import BookRates, Integrate, React
from amr.engine.phases.structures import PassCulverts, ReadDischarges
from amr.engine.phases.super_step import Assess, BookSides, Diffuse, SynchroniseStage
from amr.engine.phases.totals import Reduce, Sum
from amr.engine.phases.transaction import Restore, Rewind, Save, SaveTree
from amr.engine.phases.update import ClearMarks, Floor, HandOnSurplus, Redistribute, Synchronise, Update
from amr.engine.root_step import RootStep as step
from amr.engine.sequencer import Jump, Label, only_with, repeat_while, when

BEGIN, ATTEMPT, SUBSTEP, REPAIR, SUPER_STEP, STAGE, ACCEPT, REJECT = (Label() for _ in range(8))
RESTRICT, SWEEP, GRAVITATE, MEASURE = (Label(is_entry=True) for _ in range(4))  # where the host enters, at set-up


# fmt: off
def stiff_sources(half: Any, *more: Any) -> Any:
    return only_with("stiff sources",
        half, React, Integrate, when(step.is_unsolved, Jump(REJECT)), *more)


def probes(reading: Any) -> Any:
    return only_with("probes", reading, ReadProbes)


def subdivide() -> Any:
    return [Subdivide, only_with("ranks", Merge)]


def solve(begin: Any) -> Any:
    """For the potential of the level that is about to step and of all finer ones."""
    return [begin, repeat_while(step.wants_cycle,
        step.begin_cycle,
        repeat_while(step.has_coarser_level, step.go_down, FindDefect),
        step.judge_defect,
        when(step.wants_cycle,
            repeat_while(step.has_finer_grid,
                step.go_up,
                repeat_while(step.has_multigrid_stages_left, Correct, step.next_multigrid_stage)),
            step.count_cycle))]


def self_gravity(*statements: Any) -> Any:
    return only_with("self-gravity", *statements, when(step.is_unsolved, Jump(REJECT)))


def second_half() -> Any:
    """Once a level's step is whole. Sources that speed the flow up past its limit have had too long a step."""
    sources = stiff_sources(step.second_half, when(step.passes_cfl_limit, Jump(REJECT)), BookRates)
    return [sources, probes(step.read_after)]


SCHEDULE = [
    BEGIN,
    when(step.has_reached_aim, Status.REACHED),
    when(step.has_stalled, step.forgive_stall, Status.STALLED),
    only_with("diffusion", when(step.is_first, step.begin_measuring, Diffuse, step.end_measuring)),
    step.propose_dt,

    ATTEMPT,
    step.begin_attempt,
    when(step.dt_has_vanished, Status.FAILED),
    only_with("probes", when(step.lacks_room_for_samples, Status.BACKLOG)),
    only_with("ranges", FindRanges),
    only_with("inlets", ReadDischarges),
    only_with("ranks", SaveTree),
    Save,

    only_with("diffusion", when(step.takes_super_steps,
        probes(step.read_before_all),
        SUPER_STEP,  # half a root step, before the flow and again after it
        step.choose_stages,
        STAGE,
        step.begin_stage,
        Diffuse,
        when(step.has_too_few_stages, when(step.can_add_stages, Jump(SUPER_STEP)), Jump(REJECT)),
        step.end_stage,
        repeat_while(step.is_finer_than_root, step.go_coarser, SynchroniseStage),
        when(step.has_stages_left, Jump(STAGE)),
        Assess,
        step.judge_super_step,
        when(step.super_step_failed, Jump(REJECT)),
        only_with("sides", step.below_finest, repeat_while(step.is_finer_than_root, step.go_coarser, BookSides)),
        when(step.is_late, Jump(ACCEPT)))),

    SUBSTEP,  # of a level and all finer ones
    step.begin_substep,
    self_gravity(when(step.is_halfway, solve(step.after_step))),
    when(step.regrid_is_due,
        ClearTags,
        Estimate,
        repeat_while(step.wants_sweep,
            SWEEP,  # from coarse to fine
            step.begin_sweep,
            subdivide(),
            repeat_while(step.sweep_goes_on, step.sweep_finer, Prolong, step.note_prolonged, subdivide()),
            when(step.pool_is_full, Jump(REJECT)),
            when(step.is_seeding, Status.REACHED),
            step.end_sweep,
            Estimate),  # the new blocks, which may ask for more
        self_gravity(solve(step.at_same_time))),
    only_with("self-gravity", Accelerate),
    probes(step.read_before),
    stiff_sources(step.first_half),
    when(step.passes_cfl_limit, Jump(REJECT)),

    REPAIR,
    Update,
    only_with("solid", HandOnSurplus),
    when(step.has_marked_cells, step.next_repair_pass, when(step.is_sound, Jump(REPAIR))),
    when(step.was_repaired, only_with("floors", Floor), ClearMarks),
    when(step.update_failed, Jump(REJECT)),
    step.end_substep,
    only_with("culverts", PassCulverts),
    second_half(),

    repeat_while(step.is_finer_than_root,
        when(step.has_second_substep, step.next_turn, Jump(SUBSTEP)),
        step.go_coarser,
        Synchronise,
        when(step.has_marked_cells,
            step.begin_redistribution,
            repeat_while(step.has_faces_left, Redistribute, step.next_face),
            when(step.is_broken, Jump(REJECT))),
        second_half()),
    only_with("diffusion", when(step.takes_super_steps, step.turn_late, Jump(SUPER_STEP)),
        ACCEPT,
        probes(step.read_after_all)),
    self_gravity(Weigh, Enclose, solve(step.after_step)),
    only_with("probes", step.keep_samples),
    step.accept,

    MEASURE,
    only_with("integrals", step.below_finest, repeat_while(step.is_finer_than_root, step.go_coarser, SumIntegrands)),
    probes(step.read_now),
    step.begin_sums,
    repeat_while(step.is_finer_than_root, step.go_coarser, Sum),
    Reduce,
    repeat_while(step.has_sums_left, step.widen_stride, Reduce),
    step.count_row,
    only_with("self-gravity", step.find_recoil),
    Jump(BEGIN),

    REJECT,
    step.put_levels_back,
    Rewind,
    Restore,
    when(step.pool_is_full, step.forget_full_pool, Status.FULL),
    only_with("solves", when(step.is_unsolved, Status.FAILED)),
    when(step.has_no_retries_left, Status.FAILED),
    step.shorten_dt,
    Jump(ATTEMPT),

    RESTRICT,
    repeat_while(step.is_finer_than_root, step.go_coarser, Synchronise),
    Jump(ATTEMPT),

    only_with("self-gravity",
        GRAVITATE,
        step.begin_gravity,
        Weigh,
        Enclose,
        when(step.is_resumed, Status.REACHED),
        solve(step.at_start),
        Accelerate,
        step.limit_first_step,
        Status.REACHED),
]
# fmt: on
