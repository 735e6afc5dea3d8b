"""The magnetic field at t = 0. Blocks get it as they are made, and lose its divergence once the mesh is whole."""

from collections.abc import Iterator

import numpy as np

from amr.case import Case
from amr.case.units import Units
from amr.device import Buffer
from amr.engine.cells import CellAccess
from amr.errors import InputError
from amr.mesh.pool import Listing
from amr.ranks import Team
from amr.ranks.homes import tell
from amr.simulation.cell_values import as_in_files
from amr.simulation.divergence import check_field, examine, subject
from amr.simulation.face_field import Faces, batches, centres, no_field, slopes
from amr.simulation.face_values import FaceValues
from amr.simulation.grid import grid_of
from amr.simulation.solenoidal import ROUND_OFF, project
from amr.simulation.stored_faces import is_as_stored
from amr.storage import Tree
from amr.support.progress import report
from amr.support.wording import place
from solvers.mhd import POTENTIAL
from solvers.system import MAGNETIC, is_magnetic

WALLS = ("wall", "no_slip")


def has_faces_to_set(case: Case) -> bool:
    """A field whose normal components are uniform is sampled like the gas."""
    if not is_magnetic(case.physics()):
        return False
    normal = (case.initial[key] for key in MAGNETIC[: case.mesh.dimensions])
    return any(source.variables for source in normal) or any(key in case.initial for key in POTENTIAL)


class MagneticStart:
    def __init__(self, case: Case) -> None:
        self.case, self.grid = case, grid_of(case)
        self.sources = {key: case.initial[key] for key in (*MAGNETIC, *POTENTIAL) if key in case.initial}
        self.values = FaceValues(case.name, self.grid, self.sources)
        sides = case.boundary.by_name().values()
        self.walls = np.reshape([any(part.kind in WALLS for part in side) for side in sides], (-1, 2))
        self.held: list[tuple[Listing, Faces]] = []

    def check(self) -> None:
        """Raise InputError if the field has a divergence. This compiles nothing."""
        check_field(self.case.name, self.grid, self.sources, self.walls)

    def magnetise(self, blocks: Listing, cells: CellAccess, units: Units) -> None:
        """Give the field to blocks that have their gas."""
        done = 0
        for level, rows in batches(self.grid, blocks.level.astype(np.int64)):
            report(f"Setting up the field on level {level}: {done} of {len(blocks)} blocks")
            done += len(rows)
            index = blocks.index[rows].astype(np.int64)
            faces = self.values.components(level, index)
            examine(self.values, faces, level, index)
            self.held.append((blocks[rows], self.values.add_curl(faces, level, index)))
            self.load(*self.held[-1], cells, units)

    def settle(self, cells: CellAccess, units: Units) -> bool:
        """Take out any divergence above round-off. Returns whether that changed the leaves, and outdated parents."""
        engine, team = cells.engine, cells.engine.team
        blocks = engine.pool.listing()
        tree, order = Tree.sort(self.grid, blocks.level, blocks.index)
        owners = engine.owners(blocks.slot[order]).astype(np.int64)
        own = np.flatnonzero(owners == team.rank)
        blocks, faces = blocks[order[own]], no_field(self.grid, len(own))
        for _ in range(max(team.allgather(len(self.held)))):  # blocks may have moved since they were made
            some, parts = self.held.pop() if self.held else (blocks[:0], no_field(self.grid, 0))
            rows = tree.find(int(some.level.max(initial=0)), some.index.astype(np.int64))
            rows, *parts = tell(team, owners[rows], rows, *parts)
            for component, part in zip(faces, parts, strict=True):
                component[np.searchsorted(own, rows)] = part
        report("Removing the field's divergence")
        tolerance = max(ROUND_OFF, float(np.finfo(cells.problem.real).eps) / 16)
        if not project(tree, faces, self.walls, tolerance, team, owners):
            return False
        leaves = np.flatnonzero(tree.leaf[own])
        for rows in (leaves[some] for _, some in batches(self.grid, tree.level[own[leaves]])):
            self.load(blocks[rows], [component[rows] for component in faces], cells, units)
        return True

    def load(self, blocks: Listing, faces: Faces, cells: CellAccess, units: Units) -> None:
        real = cells.problem.real
        with np.errstate(over="ignore"):
            fields = [units.to_device(MAGNETIC[0], one) for one in (*centres(faces), *slopes(faces))]
            flat = [Buffer.holding(cells.device, as_in_files(one).astype(real, order="C")) for one in fields]
        if bad := cells.load("magnetise", blocks.slot, flat):
            raise InputError(
                f"{self.case.name}: the initial field at {place(bad.position)} is too strong for the gas there to be "
                f"held beside it in {self.case.compute.precision}. Weaken the field, or raise the pressure."
            )

    def cautions(self, team: Team) -> Iterator[str]:
        if not (keys := sorted(set().union(*team.allgather(self.values.rebuilt)))):
            return
        if all(is_as_stored(self.sources[key]) for key in keys):
            source, way = "initial.file", "Only a checkpoint with the same cells has the faces themselves."
        else:
            source, way = subject(keys), "A vector potential needs neither."
        yield (
            f"{self.case.name}: the field on the faces was rebuilt from cell means in {source}, and its divergence "
            f"was then removed. Both change it a little, most at jumps. {way}"
        )
