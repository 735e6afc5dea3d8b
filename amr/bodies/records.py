"""What the solver needs of a cut cell beyond its geometry: where a small one hands on, and the drag of its wall."""

import numpy as np

from amr.bodies.body import cut_record
from amr.bodies.lattice import CLEAR, SOLID, Integers, Mask, Reals
from amr.bodies.levels import SHARED, Level

TOLERANCE = 1e-9  # shares that differ by less are equal, so that rounding breaks no symmetry


def shared_records(dimensions: int) -> np.ndarray:
    records = np.zeros(SHARED, cut_record(dimensions))
    records["master"] = -1
    for name in "volume", "aperture", "open":
        records[name][CLEAR] = 1
    return records


def level_records(level: Level, first: int) -> tuple[np.ndarray, Integers]:
    """The records of the cells that need their own, numbered from `first`, and the number for each row.

    The level must list the neighbours of every cell that is partly fluid.
    """
    grid = level.search.grid
    volume, aperture, across = level.volume[SHARED:], level.aperture[SHARED:], level.across
    beyond = np.where(across < 0, volume[:, None], level.volume[across])
    small = np.flatnonzero(volume < aperture.max(axis=1) - TOLERANCE)
    master = np.full(len(level.volume), -1)
    master[small + SHARED] = _masters(volume[small], aperture[small], beyond[small])

    capped = level.aperture.copy()
    alone = small[master[small + SHARED] < 0]
    capped[alone + SHARED] = np.minimum(aperture[alone], volume[alone, None])
    faces = np.arange(2 * grid.dimensions)
    columns = {
        "volume": volume,
        "master": master[SHARED:],
        "small": ((across >= 0) & (master[across] == faces ^ 1)) @ (1 << faces),
        "drag": _drag(volume, aperture, beyond, grid.spacing(level.number)),
        "aperture": aperture,
        "open": level.least_of_both_sides(capped),
    }
    clear = (volume == 1) & (columns["open"] == 1).all(axis=1) & (columns["small"] == 0) & (columns["drag"] == 0)
    own: Mask = ~clear & (volume > 0)
    records = np.empty(np.count_nonzero(own), cut_record(grid.dimensions))
    for name, column in columns.items():
        records[name] = column[own]
    numbers = np.select([own, clear], [first + np.cumsum(own) - 1, CLEAR], SOLID)
    return records, np.concatenate([[CLEAR, SOLID], numbers])


def _masters(volume: Reals, aperture: Reals, beyond: Reals) -> Integers:
    """The face of each small cell that leads most directly away from the wall to a cell that can take its excess."""
    fit = (aperture > 0) & (beyond > volume[:, None] + TOLERANCE)
    fit &= beyond >= aperture.max(axis=1, keepdims=True) / 2 - TOLERANCE
    away = aperture - aperture[:, np.arange(aperture.shape[1]) ^ 1]
    for merit in away, beyond:
        fit &= merit >= np.where(fit, merit, -np.inf).max(axis=1, keepdims=True) - TOLERANCE
    return np.where(fit.any(axis=1), fit.argmax(axis=1), -1)


def _drag(volume: Reals, aperture: Reals, beyond: Reals, spacing: Reals) -> Reals:
    """A wall takes the stress that the faces' conductances leave unbalanced, from half a cell away.

    Where a smaller neighbour of volume k narrows a face, the wall is 0.5 + k away and that neighbour bears 2k/3 of
    the stress. The weight (1 / (0.5 + k) - 2k/3) / (1 - k) leaves the rest, and is written here without its pole.
    """
    own = np.minimum(aperture, volume[:, None])
    conductance = np.minimum(own, beyond)
    wider = np.maximum(conductance[:, 0::2], conductance[:, 1::2])
    pull = 4 * np.maximum(volume[:, None] - wider, 0)
    for side in slice(0, None, 2), slice(1, None, 2):
        k, unbalanced = beyond[:, side], wider - conductance[:, side]
        narrowed = np.minimum(own[:, side], wider) - conductance[:, side]
        pull += 2 * (unbalanced - narrowed) + narrowed * (2 * k + 3) / (3 * k + 1.5)
    size = np.linalg.norm(pull, axis=1)
    return pull**2 @ (spacing[0] / spacing) ** 2 / np.where(size > 0, size, 1)
