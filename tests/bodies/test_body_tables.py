"""The tables of a body, against their definitions worked out cell by cell on whole levels."""

from itertools import pairwise, product

import numpy as np
import pytest

from amr.bodies import build_body
from amr.expressions.expression import Expression
from amr.storage import Grid

CASES = {
    "padded": ("hypot(x - 0.8, y - 0.7) < 0.45", Grid((0, 0), (1, 1), (18, 13), 8, (False, False)), 2),
    "periodic": ("hypot(x - 0.1, y - 0.4) < 0.27 or y > 0.875", Grid((0, 0), (1, 1), (16, 16), 4, (True, True)), 2),
    "plate": ("abs(y - 0.3 * x - 0.4) < 0.02", Grid((0, 0), (1, 1), (8, 8), 8, (False, False)), 3),
    "gap": ("abs(y - 0.2 * x - 0.4) > 0.01", Grid((0, 0), (1, 1), (8, 8), 8, (False, False)), 1),
    "rings": ("hypot(x, y - 0.5) < 0.3", Grid((0, 0), (1, 1), (8, 8), 8, (False, False), None, "cylindrical"), 2),
    "ball": ("x**2 + y**2 + (z - 0.4)**2 < 0.3", Grid((0, 0, 0), (1, 1, 1), (8, 6, 8), 4, (True, False, False)), 1),
}


@pytest.fixture(scope="module", params=CASES)
def built(request):
    """A body, and the records of each whole level, indexed [x, y, z]."""
    text, grid, finest = CASES[request.param]
    body = build_body(Expression.parse(text), grid, finest)
    shapes = [tuple(count << level for count in grid.cells) for level in range(finest + 1)]
    return body, [body.records_at(n, list(np.ndindex(shape))).reshape(shape) for n, shape in enumerate(shapes)]


def moved(grid, counts, place, step):
    place = [(p + s) % n if wraps else p + s for p, s, n, wraps in zip(place, step, counts, grid.periodic, strict=True)]
    return tuple(place) if all(0 <= p < n for p, n in zip(place, counts, strict=True)) else None


def test_levels_add_up(built):
    body, levels = built
    grid = body.grid
    for number, (coarse, fine) in enumerate(pairwise(levels)):
        radius = (np.indices(fine.shape)[0] + 0.5) ** grid.curvature
        corners = list(product((0, 1), repeat=grid.dimensions))
        parts = [tuple(slice(start, None, 2) for start in corner) for corner in corners]
        mean = np.average([fine["volume"][p] for p in parts], 0, [radius[p] for p in parts])
        np.testing.assert_allclose(coarse["volume"], mean, atol=1e-15, err_msg=f"level {number}")
        for face in range(2 * grid.dimensions):
            on = [p for p, corner in zip(parts, corners, strict=True) if corner[face // 2] == face % 2]
            mean = np.average([fine["aperture"][p][..., face] for p in on], 0, [radius[p] for p in on])
            np.testing.assert_allclose(coarse["aperture"][..., face], mean, atol=1e-15)


def test_neighbours_agree_on_faces_and_masters(built):
    body, levels = built
    steps = [sign * unit for unit in np.eye(body.grid.dimensions, dtype=int) for sign in (-1, 1)]
    for cells in levels:
        small = cells["volume"] < cells["aperture"].max(axis=-1) - 1e-9
        cap = np.where(small & (cells["master"] < 0), cells["volume"], 1)
        for place in np.ndindex(cells.shape):
            cell, fit = cells[place], {}
            for face, step in enumerate(steps):
                there, aperture = moved(body.grid, cells.shape, place, step), cell["aperture"][face]
                assert cell["open"][face] == min(aperture, cap[place], cap[there] if there else 1)
                assert int(cell["small"]) >> face & 1 == bool(there and cells[there]["master"] == face ^ 1)
                if there:
                    volume = cells[there]["volume"]
                    assert aperture == cells[there]["aperture"][face ^ 1]
                    assert volume > 0 or aperture == 0
                    if aperture > 0 and volume > cell["volume"] + 1e-9 and 2 * volume >= cell["aperture"].max():
                        fit[face] = round(aperture - cell["aperture"][face ^ 1], 9), round(volume, 9)
            assert cell["master"] == (max(fit, key=fit.get) if small[place] and fit else -1)


def test_outlines_hold_their_blocks(built):
    body, levels = built
    grid, size = body.grid, body.grid.block
    within = np.array([place[::-1] for place in np.ndindex((size,) * grid.dimensions)])
    for level, cells in enumerate(levels):
        counts = -(-np.array(cells.shape) // size)
        for block in np.ndindex(*(grid.root_blocks << level)):
            (number,) = body.outline_of([level], [block])
            start = np.multiply(block, size)
            inside = (start + within < cells.shape).all(axis=1)
            volume = np.where(inside, body.records_at(level, start + within)["volume"], -1)
            if volume.max() <= 0:
                assert number == 1 or (number == 0 and not inside.any())
                continue
            spans = [np.arange(s - 4, min(s + size, n) + 4) for s, n in zip(start, cells.shape, strict=True)]
            spans = [
                s % n if p else s.clip(0, n - 1) for s, n, p in zip(spans, cells.shape, grid.periodic, strict=True)
            ]
            assert (number == 0) == (cells[np.ix_(*spans)] == body.records[0]).all()
            if number == 0:
                continue
            assert body.outlines[number]["donor"] == volume.argmax()
            for page, step in zip(
                body.outlines[number]["page"], product((-1, 0, 1), repeat=grid.dimensions), strict=True
            ):
                there = moved(grid, counts, block, step[::-1])
                expected = body.records_at(level, np.multiply(there, size) + within) if there else body.records[0]
                assert (body.records[body.pages[page]] == expected).all()
