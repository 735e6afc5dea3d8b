"""What is compiled into the solver kernel, and how its work is cut to fit a worker."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product

from amr.device import Device, Occupancy, Workspace, fingerprint, record
from amr.engine.ledger import lanes_of
from amr.engine.log import strands_of
from amr.engine.sequencer import Schedule
from amr.errors import InputError
from amr.gravity.settings import moments_of, workspace
from amr.mesh.batch import batch_record
from amr.mesh.cell_formulas import RANGED, named
from amr.mesh.layout import SIDE_ACCOUNTS, BlockLayout
from amr.mesh.view import Model
from amr.schemes.passes import MOST_TRACERS, Passes
from amr.schemes.scheme import FiniteVolumeScheme
from amr.schemes.tiling import Tiling

# Small blocks are handled several at a time, so that each task pays for its ticket.
MOST_BLOCKS = 32
MOST_SCRATCH = 7 * 16**3  # values of each field for a task's halos, unless one block needs more
AT_HAND = 1472  # bytes of addresses and records, besides those that grow with the fields
PROBES_AT_HAND = 80


@dataclass(frozen=True)
class KernelConfig:
    """All else about a case is data."""

    model: Model
    scheme: FiniteVolumeScheme
    schedule: Schedule
    interprets: bool  # whether the kernel can run expressions
    has_sides: bool  # whether it can have any boundary but a periodic one
    device: Device
    probes: bool = False  # whether it reads sections, or gauges between root steps
    has_culverts: bool = False

    @cached_property
    def fingerprint(self) -> str | None:
        settings = self.model.fingerprint, self.scheme, self.schedule.key(), self.interprets, self.has_sides
        return self.model.fingerprint and fingerprint(settings)

    @property
    def layout(self) -> BlockLayout:
        return self.model.layout

    @cached_property
    def passes(self) -> Passes:
        """With as many tracers in each as leave room for the largest tile."""
        options = [Passes(self.model.system, self.layout, most) for most in range(MOST_TRACERS, 0, -1)]
        for passes in options:
            if self.occupancy.residents(self.workspace(passes, self.scheme.coarsest_tiling(passes.layout), 1, 1)):
                return passes
        return options[0]

    @property
    def occupancy(self) -> Occupancy:
        return Occupancy(self.device.card, self.model.real, self.fingerprint is not None)

    @property
    def needs_wall_flux(self) -> bool:
        """A mirrored halo is enough for a plain gas in a box, on a side of one kind."""
        curved = self.layout.domain.is_curved
        return self.has_sides and (self.interprets or curved or self.model.system.boundaries.needs_wall_flux)

    @property
    def has_books(self) -> bool:
        """Whether anything can change a total."""
        return self.has_sides or self.layout.accounts > SIDE_ACCOUNTS

    @property
    def constants(self) -> int:
        """The cells' aspect, the equations' parameters, and dt / dx."""
        return 2 * self.layout.dimensions + len(self.model.system.variables())

    @property
    def tiling(self) -> Tiling:
        return self.cut[0]

    @property
    def batch(self) -> int:
        """The most blocks in a task."""
        return self.cut[2]

    @property
    def space(self) -> Workspace:
        return self.workspace(self.passes, *self.cut)

    def workspace(self, passes: Passes, tiling: Tiling, groups: int, batch: int) -> Workspace:
        names = ["ticket", "stale", "leads", "fastest", "stiffest"]
        names += ["diffusion", "stiffest_diffusion"] * self.layout.diffuses
        notes = record("i4", *names, batch=(batch_record(self.layout, batch), 1))
        sums = max(strands_of(self.layout) * self.layout.fields, lanes_of(self.layout) * self.layout.booked)
        shared, flags, private = self.scheme.workspace(tiling)
        reals, registers = max(groups * shared, batch * sums), self.scheme.registers(tiling.layout, self.model.real)
        reals = max(reals, workspace(self.layout), 64 * moments_of(self.layout.dimensions) * self.layout.gravitates)
        values = self.layout.stored + (1 + self.layout.stiff) * self.layout.fields + self.constants
        values += 2 * bool(self.layout.integrals) + bool(named(self.model.forms, RANGED))
        values += 3 * self.layout.domain.solid + 2 * bool(self.layout.domain.curvature) + 2 * self.layout.domain.padded
        values += 4 * self.layout.domain.geographic + 3 * self.has_culverts + 6 * self.layout.gravitates
        values += 4 * self.layout.shared
        at_hand = AT_HAND + 8 * values + passes.at_hand + PROBES_AT_HAND * self.probes
        return Workspace(tiling.lanes, reals, groups * flags, notes, private, groups, at_hand, registers)

    @cached_property
    def cut(self) -> tuple[Tiling, int, int]:
        """The largest tile that fits, with as many lane groups and blocks as do not cost a multiprocessor a worker.

        In one group, small blocks have too few lanes to hide waits.
        """
        occupancy, most = self.occupancy, max(1, min(MOST_BLOCKS, MOST_SCRATCH // self.layout.halo_scratch))
        batches = most, -(-most // 2), -(-most // 4)
        tiling = self.scheme.coarsest_tiling(self.passes.layout)
        while tiling.edge >= 2:
            shares = {}  # of the workers that the registers allow
            for groups, batch in product((8, 4, 3, 2, 1), batches):
                space = self.workspace(self.passes, tiling, groups, batch)
                if groups == 1 or (groups <= batch and space.threads <= occupancy.threads):
                    shares[tiling, groups, batch] = occupancy.residents(space) / occupancy.wanted(space)
            if any(shares.values()):
                return max(shares, key=shares.__getitem__)
            tiling = replace(tiling, across=tiling.across + 1)
        raise InputError(f"The equations have {self.layout.fields} fields, too many for the GPU's shared memory.")
