"""Error norms between two meshes of one domain.

Each solution is constant in each of its leaf cells, and their difference is integrated exactly over the pieces
in which the cells of the two meshes overlap. Root grids and block sizes need not agree. Volumes are the true ones,
and the share of a piece that is fluid in both is taken as the lesser of its two cells' shares.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from amr.analysis.blocks import BATCH_CELLS, Blocks, spread
from amr.analysis.globe import offset
from amr.analysis.region import extent
from amr.analysis.snapshot import Snapshot
from amr.errors import InputError
from amr.storage import volumes
from amr.storage.tree import Integers, Reals, Tree


def diff(a: Snapshot, b: Snapshot, fields: Sequence[str] | None = None) -> dict[str, dict[str, float]]:
    """{field: {"l1", "l2", "max"}} of a - b, the first two as means over the volume that is fluid in both.

    By default, of every field that one of them stores and the other stores or can derive. A patchy field is
    compared over the volume in which both have a value.
    """
    _require_one_domain(a, b)
    names = list(dict.fromkeys(fields or _shared_fields(a, b)))
    a.require(*names)
    b.require(*names)
    parts: dict[str, list[tuple[float, float, float, float]]] = {name: [] for name in names}
    for rows_a, rows_b in _batches(a.tree, b.tree):
        volume, cells_a, cells_b = _pieces(a.tree, rows_a, b.tree, rows_b)
        (blocks_a, places_a), (blocks_b, places_b) = _locate(a, rows_a, cells_a), _locate(b, rows_b, cells_b)
        for name in names:
            error = abs(blocks_a[name].take(places_a) - blocks_b[name].take(places_b))
            compared, counted = 0.0, volume
            if a.source.is_of_fluid(name) or b.source.is_of_fluid(name):
                fluid = np.minimum(blocks_a.fluid.take(places_a), blocks_b.fluid.take(places_b))
                counted, error = volume * fluid, np.where(fluid == 0, 0.0, error)
                compared = counted.sum()
            if name in a.source.patchy + b.source.patchy:
                compared, error = counted[np.isfinite(error)].sum(), np.nan_to_num(error)
            weighted = error * counted
            parts[name].append((weighted.sum(), (weighted * error).sum(), error.max(), compared))
    return {name: _norms(*np.transpose(part)) for name, part in parts.items()}


def cell_error(a: Snapshot, b: Snapshot, field: str) -> float:
    """The L1 norm of each leaf cell of `a` less the mean of `b` over it, which does not count `a`'s coarseness."""
    _require_one_domain(a, b)
    grid, of_fluid = a.tree.grid, a.source.is_of_fluid(field) or b.source.is_of_fluid(field)
    sums = np.zeros((3 if of_fluid else 1, len(a.tree), grid.block**grid.dimensions))
    for rows_a, rows_b in _batches(a.tree, b.tree):
        volume, cells_a, cells_b = _pieces(a.tree, rows_a, b.tree, rows_b)
        (blocks_a, places_a), (blocks_b, places_b) = _locate(a, rows_a, cells_a), _locate(b, rows_b, cells_b)
        excess = np.nan_to_num(blocks_a[field].take(places_a) - blocks_b[field].take(places_b), posinf=0, neginf=0)
        rows, terms = np.unique(rows_a), [excess]
        if of_fluid:
            fluid = blocks_b.fluid.take(places_b)
            terms = [excess * fluid, fluid, np.minimum(fluid, blocks_a.fluid.take(places_a))]
        for total, term in zip(sums, terms, strict=True):
            found = np.bincount(places_a.ravel(), (term * volume).ravel(), len(rows) * total.shape[1])
            total[rows] += found.reshape(len(rows), -1)
    if not of_fluid:
        return float(abs(sums).sum())
    excess, fluid, shared = sums[:, sums[2] != 0]
    return float((abs(excess) / fluid) @ shared / (shared.sum() or 1.0))


def _norms(first: Reals, second: Reals, largest: Reals, compared: Reals) -> dict[str, float]:
    share = compared.sum() or 1.0
    return {"l1": float(first.sum() / share), "l2": float(np.sqrt(second.sum() / share)), "max": float(largest.max())}


def _require_one_domain(a: Snapshot, b: Snapshot) -> None:
    one, other = a.tree.grid, b.tree.grid
    if one.coordinates != other.coordinates:
        raise InputError(
            f"The coordinates differ: {a.path or 'one'} is {one.coordinates}, "
            f"and {b.path or 'the other'} is {other.coordinates}."
        )
    corners = np.array([other.lower, other.upper]) + offset(one, other)
    if one.dimensions != other.dimensions or not np.allclose(
        [one.lower, one.upper], corners, rtol=1e-14, atol=1e-9 * one.width.min()
    ):
        raise InputError(f"The domains differ: {a.path or 'one'} has {extent(one)}; {b.path or 'one'} {extent(other)}.")


def _shared_fields(a: Snapshot, b: Snapshot) -> list[str]:
    known = {*a.fields, *a.derived_fields} & {*b.fields, *b.derived_fields}
    if shared := [name for name in a.fields + b.fields if name in known]:
        return shared
    raise InputError(f"No field is shared: one holds {', '.join(a.fields)}, and the other {', '.join(b.fields)}.")


def _batches(a: Tree, b: Tree) -> Iterator[tuple[Integers, Integers]]:
    """Pairs of leaves that overlap, in batches with one level on either side."""
    rows_a, rows_b = _overlapping_leaves(a, b)
    levels = a.level[rows_a] * (b.finest + 1) + b.level[rows_b]
    order = np.lexsort((rows_b, rows_a, levels))
    size = max(1, BATCH_CELLS // max(a.grid.block, b.grid.block) ** a.grid.dimensions)
    for alike in np.split(order, np.flatnonzero(np.diff(levels[order])) + 1):
        for first in range(0, len(alike), size):
            yield rows_a[alike[first : first + size]], rows_b[alike[first : first + size]]


def _overlapping_leaves(a: Tree, b: Tree) -> tuple[Integers, Integers]:
    """Start from the pairs of roots that overlap, and descend each tree in turn."""
    along = []
    for cells_a, cells_b in zip(a.grid.cells, b.grid.cells, strict=True):
        whole, size_a, size_b = cells_a * cells_b, a.grid.block * cells_b, b.grid.block * cells_a
        starts = np.union1d(np.arange(0, whole, size_a), np.arange(0, whole, size_b))
        along.append((starts // size_a, starts // size_b))
    rows = [tree.roots[np.ix_(*index)].ravel() for tree, index in zip((a, b), zip(*along, strict=True), strict=True)]
    while not (a.leaf[rows[0]] & b.leaf[rows[1]]).all():
        for side, tree in enumerate((a, b)):
            leaf, children = tree.leaf[rows[side]], tree.children[rows[side]]
            rows[side] = np.concatenate([rows[side][leaf], children[~leaf].ravel()])
            rows[1 - side] = np.concatenate([rows[1 - side][leaf], rows[1 - side][~leaf].repeat(children.shape[1])])
            (lower_a, upper_a), (lower_b, upper_b) = _faces(a, rows[0], 1), _faces(b, rows[1], 1)
            overlap = ((lower_a < upper_b) & (lower_b < upper_a)).all(axis=1)
            rows = [some[overlap] for some in rows]
    return rows[0], rows[1]


def _faces(tree: Tree, rows: Integers, cells: int) -> Reals:
    """(face, block, axis) of blocks cut into `cells` a side, as fractions of the domain. None lies beyond it.

    Each is one division of whole numbers, so a face that two meshes share gets the same float in both.
    """
    block = tree.grid.block
    faces = tree.index[rows] * block + np.arange(0, block + 1, block // cells)[:, None, None]
    return np.minimum(faces / (np.array(tree.grid.cells, np.int64) << tree.level[rows, None]), 1)


def _pieces(a: Tree, rows_a: Integers, b: Tree, rows_b: Integers) -> tuple[Reals, list[Integers], list[Integers]]:
    """Each pair's pieces as shares of the domain, and along each axis the cell of either block that holds them."""
    faces_a, faces_b = _faces(a, rows_a, a.grid.block), _faces(b, rows_b, b.grid.block)
    widths, cells_a, cells_b = [], [], []
    for axis, (along_a, along_b) in enumerate(zip(faces_a.T, faces_b.T, strict=True)):
        lower, upper = np.maximum(along_a[:, :1], along_b[:, :1]), np.minimum(along_a[:, -1:], along_b[:, -1:])
        faces = np.sort(np.hstack([along_a, along_b]).clip(lower, upper))
        width = np.diff(faces)
        # Empty pieces go last. Those that a pair needs as padding repeat its first piece, and weigh nothing.
        kept = np.argsort(width == 0, kind="stable")[:, : (width > 0).sum(axis=1).max()]
        width = np.take_along_axis(width, kept, 1)
        start = np.where(width > 0, np.take_along_axis(faces, kept, 1), lower)
        if axis in volumes.weighted_axes(a.grid):
            low, high = a.grid.lower[axis], a.grid.upper[axis]
            ends = low + start * (high - low), low + (start + width) * (high - low)
            width = width * volumes.weight(a.grid, axis, *ends) / volumes.weight(a.grid, axis, low, high)
        widths.append(width)
        cells_a.append((along_a[:, None, :] <= start[..., None]).sum(axis=2) - 1)
        cells_b.append((along_b[:, None, :] <= start[..., None]).sum(axis=2) - 1)
    volume, *others = spread(widths)
    for width in others:
        volume = volume * width
    return volume, cells_a, cells_b


def _locate(snapshot: Snapshot, rows: Integers, cells: list[Integers]) -> tuple[Blocks, Integers]:
    """The blocks to read, and where each piece lies in their flattened values."""
    distinct, place = np.unique(rows, return_inverse=True)
    place = place.reshape(-1, *[1] * len(cells))
    for cell in spread(cells):
        place = place * snapshot.tree.grid.block + cell
    return Blocks(snapshot.source, distinct, int(snapshot.tree.level[rows[0]])), place
