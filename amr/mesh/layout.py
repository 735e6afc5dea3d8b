"""How the mesh lies in device memory.

Each block has a slot. A slot is a row of the block table and, in each field's array, a page for each of two time
levels. On a mesh with levels it also has a page for the saved state and the flux registers. Roots take the first
slots, in order, and the children of one parent take consecutive slots: a family.
"""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from amr.device import Traced, record
from amr.mesh.fields import FieldGroup, Role, field_groups
from solvers.hydrology import HELD_SIDES
from solvers.self_gravity import TIDES, gauged_fields
from solvers.system import Domain, System

MAX_LEVELS = 21

FAR = 1 << 20  # an extent that no side bounds

# A link that is not a slot.
COARSER, OUTSIDE = -1, -2

# What lies beyond a side of the domain.
BOUNDARY_KINDS = (
    "periodic",
    "outflow",
    "wall",
    "prescribed",
    "discharge",
    "outlet",
    "open",
    "no_slip",
    "in parts",
    "rating",
)
PERIODIC, OUTFLOW, WALL, PRESCRIBED, DISCHARGE, OUTLET, OPEN, NO_SLIP, IN_PARTS, RATING = range(len(BOUNDARY_KINDS))

# What changes a field's total. Every kernel keeps the first two, and as many more as its equations need.
ACCOUNTS = ("inflow", "outflow", "source", "fix")
SIDE_ACCOUNTS = 2

# What the tasks of a regrid count together.
SWEEP = record(
    "i4",
    "tail",  # where the next entry of `listed` goes
    "born",  # the length of `fresh`
    "cursor",  # the next family that an allocation tries
    "full",
    "changed",  # an estimate found a reason to sweep again
)


@dataclass(frozen=True)
class BlockLayout(Traced):
    """The sizes that are compiled into a kernel."""

    dimensions: int
    block: int  # cells along each side of a block
    groups: tuple[FieldGroup, ...]
    shown: int  # fields in a snapshot
    gauged: int  # the first of those, without the records
    booked: int  # the first fields, whose books are kept
    cell_accounts: int  # the first accounts, which the update keeps
    rests: bool  # whether still blocks are left as they are: see `amr.schemes.rest`
    stiff: bool  # whether sources are split off from the step: see `amr.physics.stiff`
    diffuses: bool
    domain: Domain = field(default_factory=Domain)
    ledgers: tuple[str, ...] = ()  # the last of those, which say again what a part of the sources has done
    by_side: bool = False  # whether a last account for each side has the net flow through it, along its axis
    holds_sides: bool = False  # whether a side may set the discharge and the depth on its faces
    magnetic: int = 0  # the place of a magnetic field, if there is one
    gravitates: bool = False
    tides: bool = False  # whether the records hold the slope of that gravity too, for its work
    integrals: int = 0  # of the case's own
    shared: bool = False  # among ranks, so that only some slots have cells here: see `amr.sharing`

    @classmethod
    def of(cls, system: System, block: int) -> "BlockLayout":
        groups, shown, sources = field_groups(system), system.shown_fields, system.sources
        booked, accounts = len(system.fields), 4 if sources.has_own_post_step else 2 + bool(sources.active)
        if any(group.places for group in groups if group.role is Role.AUXILIARY):
            # Such a field pushes on the momentum, which is then not booked, and `post_step` counts as a source.
            booked, accounts = 1, 2 + sources.makes_first_field + len(sources.ledgers)
        gauged, files = len(gauged_fields(system)), len(shown) + sources.is_stiff + system.domain.solid
        files += system.is_magnetic  # its divergence
        features = system.predictor.can_rest, sources.is_stiff, bool(system.terms.diffusion), system.domain
        apart = sources.ledgers, system.terms.sides, HELD_SIDES in system.terms.forcing
        gas = system.field_place, system.terms.self_gravity, TIDES[0] in system.record_fields
        return cls(system.dimensions, block, groups, files, gauged, booked, accounts, *features, *apart, *gas)

    @property
    def accounts(self) -> int:
        return max(self.cell_accounts, SIDE_ACCOUNTS + self.stiff) + self.side_accounts

    @property
    def side_accounts(self) -> int:
        return 2 * self.dimensions * self.by_side

    @property
    def account_names(self) -> tuple[str, ...]:
        sides = [f"side {face}" for face in range(self.side_accounts)]
        return (*ACCOUNTS[: self.accounts - len(self.ledgers) - len(sides)], *self.ledgers, *sides)

    @property
    def splits(self) -> bool:
        """Whether anything but the update may change a uniform mesh's cells."""
        return self.stiff or self.diffuses or self.domain.solid

    @property
    def kept(self) -> int:
        """Fields in a checkpoint. There and in a snapshot, a cell's count of substeps and its solid share come last."""
        return self.stored + self.stiff + self.domain.solid

    @property
    def copies(self) -> bool:
        """Whether any block is read from a copy: see `amr.mesh.copies`."""
        return self.domain.solid or self.domain.padded

    def places(self, *roles: Role) -> list[int]:
        """Where the fields of some roles stand in a stored state."""
        return sorted(place for group in self.groups if group.role in roles for place in group.places)

    @cached_property
    def fields(self) -> int:
        """In the state that the equations see."""
        return len(self.places(Role.EVOLVED, Role.AUXILIARY))

    @cached_property
    def stored(self) -> int:
        return len(self.places(*Role))

    @property
    def magnetic_places(self) -> range:
        return range(self.magnetic, self.magnetic + 3 * bool(self.magnetic))

    @property
    def first_slope(self) -> int:
        """The place of a magnetic field's slopes, which end a stored state."""
        return self.stored - len(self.places(Role.SLOPE))

    @property
    def has_auxiliary(self) -> bool:
        return bool(self.places(Role.AUXILIARY))

    @property
    def cells(self) -> int:
        return int(self.block**self.dimensions)

    @property
    def face_cells(self) -> int:
        return self.cells // self.block

    @property
    def family(self) -> int:
        return 1 << self.dimensions

    @property
    def directions(self) -> int:
        """A block links to itself and to its neighbours across faces, edges and corners."""
        return int(3**self.dimensions)

    @property
    def centre(self) -> int:
        """The direction in which a block links to itself."""
        return self.directions // 2

    @property
    def surface(self) -> int:
        """The faces of cells that make up a block's own."""
        return 2 * self.dimensions * self.face_cells

    @property
    def entries(self) -> int:
        """In the books of one step."""
        return self.accounts * self.booked

    @property
    def pulls(self) -> int:
        """Gravity's components in a cell, and their slopes."""
        return self.dimensions * (1 + self.tides)

    @property
    def depth(self) -> int:
        """How often multigrid halves a block, until it is one cell."""
        return self.block.bit_length() - 1

    @property
    def pyramid(self) -> int:
        """A block's values on all those grids, and one more."""
        return sum(self.family**n for n in range(self.depth + 1)) + 1 if self.gravitates else 0

    @property
    def halo_scratch(self) -> int:
        """Halo strips below and above a block never share a cell, so a page for each set of axes holds them all."""
        return (self.family - 1) * self.cells

    @property
    def scratch_per_block(self) -> int:
        """The halos, then a uniform mesh's registers, a page for each account that is kept cell by cell, and a copy."""
        return self.halo_scratch + self.surface + (self.cell_accounts - SIDE_ACCOUNTS + self.copies) * self.cells

    def slot_size(self, refined: bool) -> int:
        """Values per field. Registers hold the flux through each face in each of two substeps."""
        pages = 3 + 2 * self.diffuses + self.domain.solid
        return pages * self.cells + 2 * self.surface if refined or self.splits else 2 * self.cells

    @property
    def shape_members(self) -> dict[str, int]:
        """Of a block: its outline in the solid, and its cells up to the domain's upper sides, or `FAR`."""
        return {"outline": int(self.domain.solid), "extent": self.dimensions * self.domain.padded}

    @cached_property
    def block_record(self) -> np.dtype:
        return record(
            "i4",
            "level",
            "parent",
            "children",  # the first child's slot; 0, which is a root's, in a leaf
            "dropped",  # the same, if the last sweep merged them
            "taken",  # in a family's first slot: whether the family is in use
            "refine_mask",  # a bit per direction: a large error lies within the buffer of that block
            "keep_mask",  # the same for a lower threshold, at which children are kept but not made
            "nesting_mask",  # a bit per direction: finer levels need that block to have children
            "allowed",  # whether the regions let any of this block's cells be refined
            "listed",  # not about this slot: these columns are lists of slots. This one has all blocks, by level,
            "fresh",  # and this one those that the last sweep made
            troubled=2,  # the last repair pass that must redo this block, of the even ones and of the odd ones
            rested=2 * self.rests,  # by page: the block's fastest signal if it was at rest in the step that wrote it
            index=self.dimensions,  # in blocks, on the block's own level
            link=self.directions,
            **self.shape_members,
        )

    @cached_property
    def tree_record(self) -> np.dtype:
        return record(
            "i4",
            "max_level",
            "roots",
            "families",  # how many the pool has room for
            "first_page",  # where slot 0 starts in a field's array, after the workers' scratch
            "slot_size",
            "buffer",  # cells around a large error that are refined with it
            "regions",
            "region_table",  # where it starts in the programs
            "auxiliary_level",  # the finest for which the auxiliary field is stored
            "entries",  # of the books, or 0 if nothing can change a total
            "newest",  # a bit per level: which of its two pages holds its newest state
            root_blocks=self.dimensions,
            root_cells=self.dimensions * self.domain.padded,
            boundary=2 * self.dimensions,  # each side's kind: lower x, upper x, lower y...
            parts=2 * self.dimensions,  # where the record of each side's first part starts in the programs
            far=2 * self.dimensions,  # and where its far field does
            start=MAX_LEVELS + 2,  # where each level starts in `listed`
        )

    @cached_property
    def space_record(self) -> np.dtype:
        """`now` is the time of the levels that the present phase works on, and `dt` has each level's step.

        `middle` is that of the root step, and `explicit` says whether the update diffuses. `inner` and `per_outer`
        are the least radius and the inverse of the greatest, in root cells. On the globe `spacing` is a length at the
        equator, `degrees` is that of the coordinates, and `radians` has the lowest latitude and a root cell's height.
        """
        axes, singles = self.dimensions, ("now", "middle", "explicit", "rate_tolerance", "diffusion_tolerance")
        radii = dict.fromkeys(("inner", "per_outer"), int(self.domain.curvature > 0))
        radii |= dict.fromkeys(("degrees", "radians"), 2 * self.domain.geographic)
        return record("f8", *singles, dt=MAX_LEVELS, lower=axes, spacing=axes, tolerance=self.fields, **radii)

    @cached_property
    def region_record(self) -> np.dtype:
        """Among the programs. `middle` and `extent` give a box that holds the region at all times.

        `where` is the start of a program, or for a region that tests fields -1 less the number of its form.
        """
        return record("f8", "where", "min_level", "max_level", middle=self.dimensions, extent=self.dimensions)

    @cached_property
    def part_record(self) -> np.dtype:
        """A stretch of a side, among the programs. `where`, `following` and the last two point to others there."""
        return record("f8", "where", "following", "kind", "until", "width", "on_face", "shares", programs=self.fields)

    @cached_property
    def monitor_record(self) -> np.dtype:
        """Reals are held as the bits of a float32, which rise with the value, so that integer atomics serve."""
        return record(
            "i4",
            "stuck",  # a worker waited far too long
            "fastest",  # the fastest signal in any cell since the root step began
            "inflow",  # the same, in prescribed boundaries alone
            "stiffest",  # dt over the longest step that a user's source allows
            "diffusion",  # a level's dt over the longest that explicit diffusion allows it
            "stiffest_diffusion",  # and the root's dt over that
            "unsolved",  # whether a cell's stiff sources could not be integrated (1), or the potential found (2)
            "marked",  # inadmissible cells that a repair may cure
            "unresolved",  # the most by which a cell of the finest level is too wide for its Jeans length
            "broken",  # those that it did not; the rest of the record describes the first
            "level",
            cell=self.dimensions,
            values=self.fields,
            # Not of that cell: the greatest defect in Poisson's equation, and what it is judged by.
            defect=2 * self.gravitates,
        )

    @cached_property
    def entry_record(self) -> np.dtype:
        """What a worker notes about each block of its task."""
        return record(
            "i4",
            "slot",
            "level",
            "children",
            "flags",
            "target",  # the page that an update writes
            "registers",  # where it keeps the fluxes through the block's faces
            "refine_mask",
            "keep_mask",
            "allowed",
            "pinned",  # a region wants this block refined
            leaves=int(self.stiff),  # a bit for each direction in which there is one
            speed=int(self.rests),  # the fastest signal, if it is at rest
            index=self.dimensions,
            low=self.dimensions,  # the box around its cells with large errors
            high=self.dimensions,
            link=self.directions,
            page=self.directions,  # where to read each neighbour: its newest page, or scratch
            finer=self.directions,  # each neighbour's `children`
            coarser=self.directions,  # the parent's links
            **self.shape_members,
        )
