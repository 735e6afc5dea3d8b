"""Which runs a study makes of a case."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from amr.case import Case
from amr.case.refine import Refine
from amr.case.settings import WENO_BLOCK
from amr.errors import InputError
from amr.study.meshes import if_valid, is_padded, uniform
from amr.study.results import Setting

TOLERANCE_FACTORS = (30, 10, 3, 1, 0.3)  # times the case's own
MOST_LEVELS = 4  # of adaptive runs, counted down from the finest
OTHER_BLOCKS = 2
MOST_HALVINGS, FEWEST_ROOT_CELLS = 3, 32  # for the root level that is put under a uniform case
FINE_ENOUGH = "it is finer than every adaptive run"  # a reason for the reference's level

# A root step means something else on each mesh, so every run has to reach the end.
TO_THE_END = {"time.max_steps": None, "time.max_minutes": None, "output.precision": None}


@dataclass(frozen=True)
class Options:
    """What `amr study` can be told. Whatever is left out follows from the case."""

    field: str | None = None
    tolerances: Sequence[float] = ()
    blocks: Sequence[int] = ()
    reference_level: int | None = None
    reference_minutes: float = 3
    repeats: int = 3
    sweep: bool = True
    mechanisms: bool = False


class Plan:
    """Levels count from the root level of `base`. That is the case's own, unless the case is uniform."""

    def __init__(self, case: Case, options: Options) -> None:
        self.case, self.options = case, options
        self.field = measured_field(case, options.field)
        self.base = case.with_overrides(TO_THE_END)
        if case.mesh.max_level:
            self.own = Setting(case.mesh.max_level, case.mesh.block, case.refine.tolerance)
        else:
            self.base, halvings = coarsened(self.base)
            self.own = Setting(halvings, case.mesh.block)
        self.finest = max(1, self.own.level)
        self.rival = "weno" if case.scheme.reconstruction == "linear" else "linear"
        for tolerance in options.tolerances:
            self.base.with_overrides({"refine.tolerance": tolerance})
        for block in options.blocks:
            self.base.with_overrides({"mesh.block": block})
        if options.reference_level is not None:
            self.base.with_overrides({"mesh.max_level": options.reference_level})

    def uniform(self, level: int) -> Setting:
        if self.own.uniform and level == self.own.level:
            return self.own
        return Setting(level, uniform(self.base, level).mesh.block)

    def central(self, reference_level: int) -> Setting:
        """The adaptive run that is most like the case, and that the reference can judge."""
        return Setting(min(self.finest, reference_level), self.base.mesh.block, self.case.refine.tolerance)

    def by_level_and_tolerance(self, reference_level: int) -> list[Setting]:
        central = self.central(reference_level)
        own = self.case.refine.tolerance
        middle = own if own < math.inf else Refine.model_fields["tolerance"].default
        around = [float(f"{middle * factor:.3g}") if factor != 1 else middle for factor in TOLERANCE_FACTORS]
        tolerances = sorted({own, *(self.options.tolerances or around)}, reverse=True)
        levels = range(1, central.level + 1)[-MOST_LEVELS:]
        return [Setting(level, central.block, tolerance) for level in levels for tolerance in tolerances]

    def other_blocks(self) -> list[int]:
        """By default the valid sizes nearest to half and to twice the case's."""
        own = self.base.mesh.block
        if self.options.blocks:
            return sorted(set(self.options.blocks) - {own})
        return sorted(self.blocks_near(own)[:OTHER_BLOCKS])

    def blocks_near(self, own: int) -> list[int]:
        """Other valid sizes, those nearest to half and to twice it first. They add no padding to a case without any."""
        cells, padded = self.base.mesh.cells, is_padded(self.base)
        sizes = [size for size in range(4, min(4 * own, max(cells)) + 1, 2) if padded or math.gcd(*cells) % size == 0]
        valid = [size for size in sizes if size != own and if_valid(self.base, {"mesh.block": size})]
        return sorted(valid, key=lambda size: abs(abs(math.log2(size / own)) - 1))

    def rivals(self, reference_level: int) -> list[list[Setting]]:
        """Runs with the other reconstruction, from coarse to fine: uniform ones, and ones at the case's tolerance."""
        like = self.central(reference_level)
        block, levels = max(like.block, WENO_BLOCK), range(min(self.finest, reference_level) + 1)
        uniform = [replace(self.uniform(level), rival=self.rival) for level in levels if level < reference_level]
        return [uniform, [replace(like, level=level, block=block, rival=self.rival) for level in levels[1:]]]

    def refusal(self, setting: Setting) -> str:
        try:
            self.case_for(setting)
        except InputError as error:
            return str(error).splitlines()[0]
        return ""

    def case_for(self, setting: Setting) -> Case:
        if setting.rival:
            return self.case_for(replace(setting, rival=None)).with_overrides({"scheme.reconstruction": setting.rival})
        if setting.uniform:
            return uniform(self.base, setting.level).with_overrides({"mesh.block": setting.block})
        changes = {"mesh.max_level": setting.level, "mesh.block": setting.block, "refine.tolerance": setting.tolerance}
        return self.base.with_overrides(changes)

    def overrides_for(self, setting: Setting) -> dict[str, str]:
        """What `--set` must be given to turn the case into a run of the study."""
        old, new = self.case, self.case_for(setting)
        moved = new.mesh.cells != old.mesh.cells
        changes = {
            "mesh.cells": (moved, f"[{','.join(map(str, new.mesh.cells))}]"),
            "mesh.max_level": (new.mesh.max_level != old.mesh.max_level, new.mesh.max_level),
            "mesh.block": (moved or new.mesh.block != old.mesh.block, new.mesh.block),
            "refine.tolerance": (new.refine.tolerance != old.refine.tolerance, new.refine.tolerance),
            "refine.every": (old.refine.every > new.mesh.block, new.refine.every),
            "scheme.reconstruction": (bool(setting.rival), setting.rival),
        }
        return {key: str(value) for key, (needed, value) in changes.items() if needed}


def measured_field(case: Case, field: str | None) -> str:
    known = case.physics().shown_fields
    if field is not None and field not in known:
        raise InputError(f"{case.name} has no field {field!r}. Give --field one of {', '.join(known)}.")
    first = next(name for name in (*case.refine.fields, *known) if name in known)
    # The surface of dry land is its bed, so a flood's error in it would be that of the terrain.
    return field or ("depth" if first == "surface" and "depth" in case.initial and "depth" in known else first)


def coarsened(case: Case) -> tuple[Case, int]:
    """A uniform case on a coarser root level, and how many levels of refinement lead back to its spacing."""
    for halvings in range(MOST_HALVINGS, 0, -1):
        cells = [count >> halvings for count in case.mesh.cells]
        if max(cells) < FEWEST_ROOT_CELLS or math.gcd(*case.mesh.cells) % 2**halvings:
            continue
        for block in (case.mesh.block, None):
            root = if_valid(case, {"mesh.cells": cells, "mesh.block": block})
            if root and (is_padded(case) or not is_padded(root)):
                return root, halvings
    return case, 0
