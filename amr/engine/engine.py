"""The host's handle on the solver: it sets the records, launches the kernel and grows the pool."""

import math
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from amr.device import Buffer, Device, Kernel, Mirror, Span, Worker, Workspace, obstacle
from amr.engine.config import KernelConfig
from amr.engine.control import CLOCK, CONTROL, Status
from amr.engine.kernel import PersistentKernel
from amr.engine.ledger import running_record
from amr.engine.log import INTEGRAL_STRANDS, row_length
from amr.engine.phase import Phase
from amr.engine.problem import Problem
from amr.engine.profile import PhaseProfile
from amr.engine.programs import Programs
from amr.engine.queue import QUEUE
from amr.engine.samples import SampleRing
from amr.engine.schedule import GRAVITATE, MEASURE, RESTRICT, SCHEDULE, SWEEP
from amr.engine.sequencer import Label, Schedule
from amr.engine.trial import blaming, try_methods
from amr.errors import RunError
from amr.gravity.settings import MULTIGRID, gravity_record, table_sizes
from amr.mesh.cell_formulas import RANGED, named
from amr.mesh.layout import PERIODIC
from amr.mesh.monitor import DIGITS
from amr.mesh.pool import Integers, Listing, Pool
from amr.mesh.walls import wall_values
from amr.physics.stiff import CELL_QUEUE
from amr.physics.super_step import MEASURES, STAGE
from amr.ranks import ALONE
from amr.support.progress import report
from solvers import EQUATIONS
from solvers.hydrology import INLETS

LAUNCH_SECONDS = 0.2  # short enough for Ctrl-C, the progress bar and a display's watchdog
LOG_VALUES = 2**18
SCRATCH_VALUES = 2**26  # per field; very large blocks get fewer workers rather than more scratch
FIRST_POOL_CELLS = 2**20  # or that many for each 64 workers
CROWDED = 0.8  # the pool doubles when it is this full, so that few root steps are lost to a full one


class Engine:
    team = ALONE

    def __init__(self, device: Device, problem: Problem, blocks: int) -> None:
        """Make room for at least `blocks`. Raises MemoryError, with the reason, if there is none."""
        self.device, self.problem = device, problem
        self.layout = layout = problem.layout
        programs = Programs(problem)
        has_sides = programs.interpreted or set(programs.kinds) != {PERIODIC}
        features = {"stiff sources": layout.stiff, "diffusion": layout.diffuses, "sides": has_sides}
        probes, ranged = bool(problem.sections or problem.last_sample), named(problem.coefficients, RANGED)
        features |= {
            "probes": probes,
            "integrals": layout.integrals > 0,
            "ranges": bool(ranged),
            "solid": layout.domain.solid,
            "self-gravity": layout.gravitates,
            "solves": layout.stiff or layout.gravitates,
            "floors": bool(layout.magnetic) and problem.system.bounds.has_floor,
            "ranks": layout.shared,
            "inlets": INLETS in problem.coefficients,
            "culverts": problem.culverts is not None,
        }
        self.schedule = schedule = Schedule(SCHEDULE, [name for name, present in features.items() if present])
        self.config = config = KernelConfig(
            programs.model,
            problem.scheme,
            schedule,
            programs.interpreted,
            has_sides,
            device,
            probes,
            features["culverts"],
        )
        self.own_kernels: dict[Any, Kernel] = {}  # those that have no fingerprint, and so serve no other run
        self.solver = self.kernel(
            "solve", lambda *given: PersistentKernel(config, *given).serve(), config.space, config.fingerprint
        )

        scratch = (
            (config.has_books or problem.max_level > 0 or layout.copies) * self.config.batch * layout.scratch_per_block
        )
        most = max(1, SCRATCH_VALUES // scratch) if scratch else math.inf
        self.workers = int(min(problem.workers or self.usual_workers(), most))
        self.pool = pool = self.make_pool(self.workers * scratch)
        pool.lay_out(problem.root_blocks, problem.max_level)
        pool.tree.update(entries=config.has_books * layout.entries, far=programs.far)
        pool.reserve(
            blocks, min(pool.most_blocks, max(2 * blocks, FIRST_POOL_CELLS * -(-self.workers // 64) // layout.cells))
        )
        pool.tree.update(boundary=programs.kinds, parts=programs.parts, auxiliary_level=problem.auxiliary_level)
        pool.tree.update(buffer=problem.every, regions=len(problem.regions), region_table=programs.region_table)
        pool.space.update(lower=problem.lower, spacing=problem.spacing, tolerance=problem.tolerances())
        pool.space.update(rate_tolerance=problem.rate_tolerance, diffusion_tolerance=problem.diffusion_tolerance)
        self.shape_domain()
        pool.space.push()

        self.row_length = row_length(layout, problem.max_level, len(problem.gauges), len(problem.sections))
        row_limit = max(1, LOG_VALUES // self.row_length)
        self.control, self.clock, self.queue = Mirror(device, CONTROL), Mirror(device, CLOCK), Mirror(device, QUEUE)
        self.monitor = Mirror(device, layout.monitor_record)
        self.running = Mirror(device, running_record(layout))
        self.control.update(row_limit=row_limit, gauges=len(problem.gauges), patience=device.patience)
        self.clock.update(longest_usual=problem.longest_usual_step)
        timetable = problem.timetable.copy()
        timetable[0, 0] = len(timetable)
        self.clock.update(cfl=problem.cfl, longest=problem.longest_step, free_dt=problem.first_step)
        self.queue.update(published=[1])
        self.buffers = {
            "control": self.control,
            "clock": self.clock,
            "queue": self.queue,
            "monitor": self.monitor,
            "constants": Buffer(device, problem.real, self.config.constants),
            "programs": Buffer.holding(device, programs.array),
            "auxiliary": self.hold_terrain(),
            "regrid_volume": Buffer(device, "i8", DIGITS),
            "running": self.running,
            "timetable": Buffer.holding(device, timetable),
            "gauges": Buffer.holding(device, problem.gauges.astype("i4")),
            "nanoseconds": Buffer(device, "i8", 1 + len(schedule.phases)),
            "log": Buffer(device, "f8", row_limit * self.row_length),
        }
        if body := problem.body:
            tables = {"cut_records": body.records.view("f8").astype(problem.real), "cut_pages": body.pages}
            tables["outlines"] = body.outlines.view("i4")
            self.buffers |= {name: Buffer.holding(device, table.ravel()) for name, table in tables.items()}
        self.annotate: Callable[[Any], Any] = lambda rows: rows  # sees each row of the log, in order, and may add to it
        self.samples = SampleRing(device, problem) if probes else None
        if culverts := problem.culverts:
            self.buffers |= {name: Buffer.holding(device, array) for name, array in culverts.arrays().items()}
        if ranged:
            self.buffers["ranges"] = Buffer(device, "i4", 2 * len(ranged))
        if layout.integrals:
            parts = self.workers * config.batch * INTEGRAL_STRANDS * layout.integrals
            self.buffers["integral_parts"] = Buffer(device, "f8", parts)
        if gravity := problem.gravity:
            members = gravity.members(layout, problem.cells, problem.spacing)
            settings = Mirror(device, gravity_record(layout.dimensions))
            settings.update(**members)
            settings.push()
            self.buffers |= {"gravity": settings, "multigrid": Buffer(device, MULTIGRID, 1)}
            self.buffers |= {
                name: Buffer(device, "f8", size) for name, size in table_sizes(members, problem.cells).items()
            }
        if layout.stiff:
            self.buffers["cell_counts"] = Buffer(device, CELL_QUEUE, 1)
        if layout.diffuses:
            walls = programs.interpreted * self.workers * config.batch * wall_values(layout)
            self.buffers |= {"stage": Buffer(device, STAGE, 1), "walls": Buffer(device, problem.real, walls)}
            self.buffers["measures"] = Buffer(device, "i8", len(MEASURES) * layout.fields)
        self.send_parameters()
        self.budget: float | None = None  # blocks per launch. 0 gives a launch per phase, and None follows the clock
        self.profile: PhaseProfile | None = None
        self.calibrated = self.workers * 2**18 / layout.cells

    def usual_workers(self) -> int:
        return self.solver.workers

    def make_pool(self, scratch: int) -> Pool:
        return Pool(self.device, self.layout, self.problem.real, scratch, self.problem.memory_limit)

    def hold_terrain(self) -> Buffer:
        return Buffer.around(self.device, self.problem.auxiliary_means)

    def plant(self, level: Integers, index: Integers, children: Integers) -> Integers:
        """Start with a tree, whose blocks' slots are returned."""
        return self.pool.plant(level, index, children)

    def owners(self, slots: Integers) -> Integers:
        """The ranks that step some blocks."""
        return np.zeros(len(slots), int)

    def owns(self, slots: Integers) -> NDArray[np.bool_]:
        return self.owners(slots) == self.team.rank

    def sharing(self) -> dict[str, Any]:
        """What sharing the mesh among ranks has cost."""
        return {}

    def latest_waits(self) -> list[float]:
        """The seconds for which each rank waited for others in the last launch, if there are any."""
        return []

    def refresh_halos(self) -> None:
        """Between root steps, let each block's neighbours be read."""

    def shape_domain(self) -> None:
        problem, pool = self.problem, self.pool
        pool.describe = problem.shape_of
        if self.layout.domain.padded:
            pool.tree.update(root_cells=problem.cells)
        if self.layout.domain.curvature:
            inner = problem.lower[0] / problem.spacing[0]
            pool.space.update(inner=[inner], per_outer=[1 / (inner + problem.cells[0])])
        if self.layout.domain.geographic:
            pool.space.update(degrees=problem.spacing, radians=np.radians([problem.lower[1], problem.spacing[1]]))
            pool.space.update(spacing=np.multiply(problem.spacing, problem.unit_length))

    def kernel(self, name: Any, body: Callable[[Worker, Any], None], space: Workspace, fingerprint: Any) -> Kernel:
        """The name and the fingerprint together tell the body from any other."""
        kernels, key = self.device.kernels if fingerprint else self.own_kernels, (name, fingerprint, space)
        if key not in kernels:
            kernels[key] = Kernel(self.device, body, self.problem.real, space, fingerprint and key)
        return kernels[key]

    def serve(self, workers: int) -> None:
        self.solver.launch(workers, self.buffers | self.pool.buffers | (self.samples.buffers if self.samples else {}))

    def send_parameters(self) -> None:
        """Tell the device the present values of the equations' parameters."""
        problem = self.problem
        aspect = [problem.spacing[0] / spacing for spacing in problem.spacing]
        values = [getattr(holder, name) for holder, name in problem.system.variables()]
        self.buffers["constants"].write(np.array(aspect + values))

    def compile(self) -> None:
        model = self.config.model
        if not self.config.fingerprint:
            reason = obstacle(model.system.compiled_in())
            report(f"Compiling this class, as every run must ({reason}): see docs/equations.md#compiled-once")
        with self.device.timed(), blaming(model.system.equations):
            if type(model.system.equations) not in EQUATIONS.values():
                name = "trial", *self.buffers
                trial = self.kernel(name, lambda *given: try_methods(model, *given), Workspace(), model.fingerprint)
                trial.launch(0, self.buffers | self.pool.buffers)
            self.serve(0)

    def start_profile(self) -> PhaseProfile:
        """Find the time by phase from now on. That slows a CPU run, which then takes a launch per phase."""
        self.profile = PhaseProfile(clocked=self.device.runs_beside_host)
        if self.profile.clocked:
            self.control.update(timed=1)
        else:
            self.budget = 0
        return self.profile

    def fix_shares(self) -> None:
        """For comparison with the queue: give each worker the same fixed share of every phase's tasks,
        and each lane a fixed share of the cells that have stiff sources.

        Every worker must then be running at once, so there may be fewer of them.
        """
        self.workers = min(self.workers, self.solver.sure_workers())
        self.control.update(fixed_shares=1)

    @property
    def phase(self) -> type[Phase] | None:
        """The one that the next launch starts with, or None between root steps."""
        return self.schedule.phases[self.control["phase"]] if self.control["line"] else None

    def records(self) -> list[Mirror]:
        """Those that both the host and the kernel change."""
        records = [self.control, self.clock, self.monitor, self.running, self.pool.tree, self.pool.sweep]
        return records + ([self.samples.record] if self.samples else [])

    def launch(self) -> tuple[Status, Span]:
        """Let the schedule run on until it has a reason to stop, or has spent the budget."""
        self.control.update(status=Status.RUNNING, waking=1, first_ticket=0, tasks=1)
        budget = self.calibrated if self.budget is None else self.budget
        if self.profile and not self.profile.clocked and not self.control["pending"]:
            budget = -1  # only choose the phase, so that the next launch knows which one it times
        self.clock.update(work=0, budget=budget)
        pending = self.phase if self.control["pending"] else None
        records = self.records()
        for mirror in (*records, self.queue):
            mirror.push()
        try:
            with self.device.timed() as span:
                self.serve(self.workers)
        finally:  # KeyboardInterrupt comes when the kernel has run, and the copies must not fall behind it
            for mirror in records:
                mirror.pull()

        if self.profile and self.profile.clocked:
            spent = self.buffers["nanoseconds"].read()
            self.profile.add(dict(zip(self.schedule.phases, (spent[1:] / 1e9).tolist(), strict=True)))
            self.buffers["nanoseconds"].write(0 * spent)
        elif self.profile and pending:
            self.profile.add({pending: span.seconds - self.empty_launch()})
        status = Status(self.control["status"])
        self.check_workers()
        if status == Status.PAUSED or span.seconds > LAUNCH_SECONDS:
            self.calibrated = self.clock["work"] * min(4, LAUNCH_SECONDS / max(span.seconds, 1e-6))
        return status, span

    def check_workers(self) -> None:
        if self.monitor["stuck"]:
            name = self.schedule.phases[self.control["phase"]].__name__.upper()
            raise RunError(f"A worker waited in vain during the phase {name}.")

    def empty_launch(self) -> float:
        """The seconds that it takes to launch the kernel with nothing to do."""
        with self.device.timed() as span:
            self.serve(0)
        return span.seconds

    def make_room(self) -> None:
        """Raises MemoryError, with the reason, if the pool is full and cannot grow."""
        pool = self.pool
        wanted = min(2 * pool.slots, pool.most_blocks)
        if self.control["status"] == Status.FULL:
            pool.reserve(pool.slots + 1, wanted)
        elif CROWDED * pool.slots < sum(pool.blocks_per_level) and pool.slots < wanted:
            with suppress(MemoryError):  # there is still room, so the run goes on
                pool.reserve(0, wanted)

    def run_from(self, label: Label, **control: int) -> None:
        """Run the schedule from a label, up to the next root step."""
        status = Status.FULL
        while status != Status.REACHED:
            if status == Status.FULL:
                self.control.update(line=self.schedule.labels[label], seeding=1, stop_step=0, **control)
            status, _ = self.launch()
            self.make_room()
        self.control.update(seeding=0)

    def sweep(self) -> Listing:
        """Restrict, then split once wherever the state asks for it. Returns the new blocks."""
        self.run_from(RESTRICT, level=self.problem.max_level)
        return self.pool.listing(fresh=True)

    def link(self) -> None:
        """Link and list a tree that has just been planted."""
        self.run_from(SWEEP, base=0, sweeps=0)

    def gravitate(self) -> None:
        """Solve for the potential at t = 0. On a resume, find what the checkpoint does not hold of the last solve."""
        self.run_from(GRAVITATE)

    def measure(self) -> None:
        """Log the present state."""
        self.run_from(MEASURE)

    def last_row(self) -> NDArray[np.float64]:
        """Of the log, which must have one that has not been taken."""
        return self.annotate(
            self.buffers["log"].read(self.control["rows"] * self.row_length)[None, -self.row_length :]
        )[0]

    def take_log(self) -> NDArray[np.float64]:
        """The rows logged since the last call."""
        rows = self.buffers["log"].read(self.control["rows"] * self.row_length).reshape(-1, self.row_length)
        self.control.update(rows=0)
        return self.annotate(rows)
