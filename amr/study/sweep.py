"""The runs of a study: uniform ones up to the reference, adaptive ones, the other reconstruction, a profile."""

import gc
import math
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

import numpy as np

from amr.analysis import Snapshot, runs
from amr.analysis.compare import cell_error
from amr.device import Device
from amr.errors import InputError, RunError
from amr.simulation.grid import grid_of
from amr.simulation.setup import memory_range
from amr.storage import Frame, write_frame
from amr.study import verdict
from amr.study.edges import find_edges
from amr.study.folder import StudyFolder
from amr.study.meshes import cells_text, finest_cells, if_valid
from amr.study.plan import FINE_ENOUGH, Plan
from amr.study.results import Outcome, Setting
from amr.study.stall import judge_refinement
from amr.study.text import describe
from amr.study.trial import Timing, Trial, l1_difference
from amr.support.host import free_host_bytes
from amr.support.wording import size

STEADY_SECONDS = 1.0  # a run is repeated until its repeats have taken this long
HISTORY_ROWS = 200


class Sweep:
    """Each result is saved as soon as it is known, and whatever the folder already holds is not run again."""

    def __init__(self, plan: Plan, folder: StudyFolder, device: Device, say: Callable[[str], None]) -> None:
        self.plan, self.folder, self.results, self.device, self.say = plan, folder, folder.results, device, say

    def run(self) -> None:
        plan, results = self.plan, self.results
        if results.reference is None:
            self.choose_reference()
        level = self.reference_level
        for setting in plan.by_level_and_tolerance(level):
            self.judge(setting)
        central = plan.central(level)
        target = verdict.target_error(results, plan.own, central)
        alike = [run for run in results.finished("adaptive") if run.block == central.block]
        best = verdict.choose(alike, target, results.find(central))
        for block in plan.other_blocks():
            self.judge(replace(best.setting if best else central, block=block))
        self.try_rival(central)
        if results.detail is None and alike:
            self.look_closer(results.find(central) or best or alike[0])
        verdict.drop_idle_gains(results)
        results.recommended = found = verdict.recommend(results, plan, target)
        results.refinement = judge_refinement(results, plan, central)
        results.edges = find_edges(results, plan, Setting(found["level"], found["block"], found["tolerance"]))

    @property
    def reference_level(self) -> int:
        assert self.results.reference is not None
        return int(self.results.reference["level"])

    @cached_property
    def reference(self) -> Snapshot:
        return self.uniform_state(self.reference_level)

    def choose_reference(self) -> None:
        """Halve the spacing while that fits, then measure the coarser runs against the last."""
        level = -1
        while not (limit := self.obstacle(level + 1) or self.uniform(level + 1)):
            level += 1
        if level < 1:
            raise RunError(f"A study needs uniform runs on two levels, but {limit}. Lower mesh.cells.")
        reference, uniform = self.uniform_state(level), self.results.finished("uniform")
        for run in uniform:
            run.error, run.cell_error = 0.0, 0.0
            if run.level != level:
                self.find_errors(run, self.uniform_state(run.level), reference)
        if not any(run.error for run in uniform):
            raise InputError(
                f"{self.plan.field} ends the same on every uniform mesh, so it has no error to measure. "
                "Choose another --field, and add --overwrite."
            )
        self.results.reference = {"level": level, "cells": finest_cells(self.plan.base, level), "limit": limit}
        self.folder.save()
        for coarser in range(level):
            self.folder.state_path(coarser).unlink()

    def obstacle(self, level: int) -> str:
        """Why a uniform run on a level should not be tried, if there is a reason."""
        plan, asked = self.plan, self.plan.options.reference_level
        if asked is not None and level > asked:
            return "--reference-level asks for it"
        if asked is None and level > plan.finest + 1:
            return FINE_ENOUGH
        mesh = f"{cells_text(finest_cells(plan.base, level))} cells"
        if not if_valid(plan.base, {"mesh.cells": finest_cells(plan.base, level), "mesh.max_level": 0}):
            return f"{mesh} are more than a mesh may have"
        if self.results.find(plan.uniform(level)):
            return ""
        gc.collect()  # the pool of the run before
        case = plan.case_for(plan.uniform(level))
        needed = memory_range(case)[0]
        grid = grid_of(case)
        fields = len(case.physics().shown_fields) + 1 + 2 * grid.has_solid
        values = math.prod((grid.root_blocks * grid.block).tolist()) * fields
        copied = values * np.dtype(case.compute.precision).itemsize
        if needed > min(self.device.free_bytes(), case.compute.memory_limit or needed):
            return f"{mesh} would need {size(needed)}, which does not fit"
        if copied > free_host_bytes():
            return f"a copy of {mesh} would need {size(copied)} on the host, which does not fit"
        if asked is None and level > 1 and (coarser := self.results.find(plan.uniform(level - 1))):
            minutes = coarser.loop_seconds * 2 ** (case.mesh.dimensions + 1) / 60
            if minutes > plan.options.reference_minutes:
                return f"{mesh} would take about {minutes:.2g} minutes, which is over --reference-minutes"
        return ""

    def uniform(self, level: int) -> str:
        """Make sure of a uniform run, or say why it failed."""
        setting = self.plan.uniform(level)
        if self.results.find(setting):
            return ""
        outcome, state = self.measure(setting)
        if state:
            self.keep_state(level, state)
        self.record(outcome)
        return f"the run on {cells_text(outcome.finest_cells)} cells failed ({outcome.failure})" * (state is None)

    def keep_state(self, level: int, state: Frame) -> None:
        path = self.folder.state_path(level)
        try:
            path.parent.mkdir(exist_ok=True)
            write_frame(path, state)
        except OSError as error:
            raise RunError(
                f"Could not write {path}: {error.strerror}. Once that is put right, add --resume."
            ) from error

    def uniform_state(self, level: int) -> Snapshot:
        """From its file. The run is repeated if that has been deleted or damaged."""
        path = self.folder.state_path(level)
        try:
            state = runs.open(path)
            state.verify()
        except InputError:
            self.say(f"{path} is missing or damaged, so its run is repeated.")
            self.keep_state(level, Trial(self.plan.case_for(self.plan.uniform(level))).run().state(self.plan.field))
            state = runs.open(path)
        return state

    def try_rival(self, central: Setting) -> None:
        """On finer and finer meshes, until it has met the target. Only `cell_error` can show a scheme's gain."""
        plan, results, refusals = self.plan, self.results, []
        if not any(run.cell_error for run in results.finished("uniform")):
            return
        target = verdict.target_error(results, plan.own, central, "cell_error")
        for series in plan.rivals(self.reference_level):
            for setting in series:
                if refusal := plan.refusal(setting):
                    refusals.append(refusal)
                    continue
                self.judge(setting)
                run = results.find(setting)
                if run is None or verdict.choose([run], target, None, "cell_error"):
                    break
        results.reconstruction = verdict.judge_rival(results, plan, target, refusals)

    def judge(self, setting: Setting) -> None:
        """Make sure of a run, and of its error."""
        if not self.results.find(setting):
            outcome, state = self.measure(setting)
            if state:
                self.find_errors(outcome, Snapshot(state), self.reference)
                verdict.compare_with_uniform(outcome, self.results.finished("uniform"))
            self.record(outcome)

    def find_errors(self, run: Outcome, state: Snapshot, reference: Snapshot) -> None:
        run.error = l1_difference(state, reference, self.plan.field)
        run.cell_error = cell_error(state, reference, self.plan.field)

    def measure(self, setting: Setting) -> tuple[Outcome, Frame | None]:
        """A run that fails, as for want of memory, is a result too."""
        case = self.plan.case_for(setting)
        outcome = Outcome(setting.kind, setting.level, setting.block, setting.tolerance, finest_cells(case))
        try:
            trial = Trial(case).run()
            outcome.leaf_cell_updates, outcome.steps = trial.updates, trial.stepper.step
            outcome.peak_blocks, outcome.memory_bytes = trial.peak_blocks(), trial.peak_bytes()
            seconds, state = [trial.seconds], trial.state(self.plan.field)
            del trial
            while len(seconds) < self.plan.options.repeats and sum(seconds) < STEADY_SECONDS:
                seconds.append(Trial(case).run().seconds)
        except RunError as error:
            outcome.failure = str(error).splitlines()[0].rstrip(".")
            return outcome, None
        timing = Timing(seconds)
        outcome.loop_seconds, outcome.spread, outcome.repeats = timing.median, timing.spread, len(seconds)
        return outcome, state

    def record(self, outcome: Outcome) -> None:
        self.results.add(outcome)
        self.folder.save()
        error = "" if outcome.error is None else f", error {outcome.error:.3g}"
        self.say(f"{describe(outcome)}: {outcome.failure or f'{outcome.loop_seconds:.3g} s{error}'}")

    def look_closer(self, run: Outcome) -> None:
        """Profiling slows a run on the CPU, so this one is apart from those that are timed."""
        self.say(f"Profiling {describe(run)}")
        trial = Trial(self.plan.case_for(run.setting))
        profile = trial.stepper.engine.start_profile()
        rows = trial.run().blocks()
        kept = np.unique(np.linspace(0, len(rows) - 1, HISTORY_ROWS).round().astype(int))
        times, *levels = map(list, zip(*(rows[row] for row in kept), strict=True))
        self.results.detail = {key: getattr(run, key) for key in ("level", "block", "tolerance")} | {
            "seconds_by_phase": profile.seconds(),
            "phase_method": profile.method,
            "times": times,
            "blocks_per_level": levels,
        }
        self.folder.save()
