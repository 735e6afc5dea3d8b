"""Warnings about what the finest cells cannot resolve of a shape."""

from collections.abc import Iterator

import numpy as np

from amr.bodies.lattice import MIXED, Integers, Mask, Reals, Shape, classify, find, is_solid, offsets, union
from amr.bodies.levels import SHARED, Level
from amr.bodies.sampling import Samples
from amr.support.wording import place

FEW_SEALED, FEW_NARROW = 4, 2
TIP = 12  # cells: what is thin within about this distance of something thick is its tip
BESIDE = 4  # cells: what the samples miss within about this distance of a cut cell is its corner
PROBES, PROBE_DEPTH = 2**11, 20  # boxes that are halved at once in search of what was missed, and how often


def cautions(shape: Shape, level: Level, samples: Samples) -> Iterator[str]:
    """`samples` are those of the undecided cells of the finest level."""
    grid = level.search.grid
    cells = level.lattice.places(level.search.undecided(level.number))
    volume = samples.volume

    def middle(chosen: Integers) -> str:
        return place(grid.lower + (chosen[len(chosen) // 2] + 0.5) * grid.spacing(level.number))

    # The samples of a slanting sliver touch only at corners, so both kinds seem parted. The scarcer is the sliver.
    plate = samples.fluid_parted & (~samples.solid_parted | (volume >= 0.5))
    sealed = cells[plate & (volume > 0.1)]
    if len(sealed) > FEW_SEALED:
        sealed = sealed[~_near(level, sealed, cells[volume < 0.1], TIP)]
    if len(sealed) > FEW_SEALED:
        yield (
            f"mesh.solid is thinner than a finest cell near {middle(sealed)}, so {len(sealed):,} cells that it passes "
            "through are made wholly solid. Raise mesh.max_level, or thicken it."
        )

    cut = cells[(volume > 0) & (volume < 1)]
    for solid, feature, remedy in (True, "a part", "thicken"), (False, "a gap", "widen"):
        share = 1 - volume if solid else volume
        without, thick = cells[share == 0], cells[share >= 0.5]
        beside = _near(level, without, np.concatenate([cut, thick]), BESIDE) & _near(level, without, thick, TIP)
        if (point := _probe(shape, level, without[~beside], solid)) is not None:
            yield (
                f"mesh.solid has {feature} near {place(point)} that is too thin for the samples, which miss all or "
                f"some of it. Raise mesh.max_level, or {remedy} it."
            )

    narrow = np.concatenate([cells[samples.solid_parted & ~plate & (volume > 0) & (volume < 0.9)], *_straddling(level)])
    if len(narrow) > FEW_NARROW:
        yield (
            f"mesh.solid leaves a gap narrower than a finest cell near {middle(narrow)}, where the flow is not "
            "resolved. Raise mesh.max_level, or widen or close the gap."
        )


def _near(level: Level, cells: Integers, others: Integers, size: int) -> Mask:
    """Whether any of the others lies in a cell's group of this size, or in one that touches it."""
    groups = level.lattice.grouped(size)
    reached = groups.around(union(groups.keys(others // size)), offsets(3, cells.shape[1]) - 1)
    return find(reached, groups.keys(cells // size)) >= 0


def _probe(shape: Shape, level: Level, cells: Integers, solid: bool) -> Reals | None:
    """A point of these cells that is solid, or fluid. Loose bounds alone prove nothing, so one must be found."""
    grid = level.search.grid
    width = grid.spacing(level.number)
    low = grid.lower + cells * width
    choose = np.random.default_rng(0).choice
    for _ in range(PROBE_DEPTH):
        if not len(low):
            break
        if len(low) > PROBES:
            low = choose(low, PROBES, replace=False)
        width = width / 2
        low = (low[:, None] + offsets(2, grid.dimensions) * width).reshape(-1, grid.dimensions)
        centres = low + width / 2
        if (found := is_solid(shape, list(centres.T)) == solid).any():
            return centres[found][0]
        low = low[classify(shape, low, low + width) == MIXED]
    return None


def _straddling(level: Level) -> Iterator[Integers]:
    """Cells that share with the next one a gap along their face, less than a cell wide in all."""
    volume, aperture = level.volume[SHARED:], level.aperture[SHARED:]
    for lower in range(0, aperture.shape[1], 2):
        upper = lower + 1
        beyond = level.across[:, upper]
        walled = (beyond >= 0) & (aperture[:, lower] == 0) & (level.aperture[beyond, upper] == 0)
        yield level.cells[walled & (aperture[:, upper] == 1) & (volume + level.volume[beyond] < 0.99)]
