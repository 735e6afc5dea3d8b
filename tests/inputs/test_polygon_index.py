"""Polygons and masks as shapes, against Matplotlib's paths and exact areas."""

from dataclasses import replace

import numpy as np
import pytest
from matplotlib.path import Path
from matplotlib.transforms import Bbox

from amr.inputs.mask import RasterMask
from amr.inputs.polygon_index import PolygonIndex
from amr.inputs.polygons import Polygons
from amr.inputs.raster import Raster


def stars(random, count, corners):
    """Overlapping concave rings, some clockwise, that reach past the unit square."""
    angles = np.sort(random.uniform(0, 2 * np.pi, (count, corners))) * random.choice([-1, 1], (count, 1))
    radii = random.uniform(0.2, 1, angles.shape) * 0.6 / count**0.5
    return random.random((count, 1, 2)) + np.stack([radii * np.cos(angles), radii * np.sin(angles)], axis=-1)


def index_of(rings):
    return PolygonIndex(Polygons.joined([Polygons.of_ring(np.array(ring, float)) for ring in rings]), (0, 0), (1, 1))


@pytest.mark.parametrize("count, corners", [(1, 3), (1, 2000), (30, 12), (2000, 5)])
def test_points_are_in_the_last_polygon_that_holds_them(count, corners):
    random = np.random.default_rng(count)
    rings, points = stars(random, count, corners), random.random((5000, 2))
    expected = np.full(len(points), -1)
    for number, ring in enumerate(rings):
        expected[Path(ring).contains_points(points)] = number
    np.testing.assert_array_equal(index_of(rings).locate(*points.T), expected)


@pytest.mark.parametrize("size", [0.2, 0.01, 1e-3])
def test_bounds_are_safe_and_tight_on_small_boxes(size):
    random = np.random.default_rng(1)
    rings, low = stars(random, 10, 9), random.random((4000, 2)) * (1 - size)
    least, most = index_of(rings).bounds(x=(low[:, 0], low[:, 0] + size), y=(low[:, 1], low[:, 1] + size))
    inside = np.any([Path(ring).contains_points(low) for ring in rings], axis=0)
    paths = [Path([*ring, ring[0]]) for ring in rings]
    crossed = np.array([any(path.intersects_bbox(Bbox([at, at + size]), filled=False) for path in paths) for at in low])
    decided = least == most
    assert not (decided & crossed).any()
    np.testing.assert_array_equal(least[decided], inside[decided])
    assert size > 1e-3 or (decided == ~crossed).all()


def test_a_shared_edge_leaves_no_crack():
    index = index_of([[(0.1, 0.1), (0.9, 0.7), (0.1, 0.9)], [(0.1, 0.1), (0.9, 0.1), (0.9, 0.7)]])
    along = np.linspace(0.01, 0.99, 1000)
    assert index.evaluate(x=0.1 + 0.8 * along, y=0.1 + 0.6 * along).all()


def test_a_hole_empties_only_its_own_feature():
    square = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)])
    rings = Polygons.joined([Polygons.of_ring(0.5 + half * square) for half in (0.2, 0.4, 0.3, 0.1)])
    rings = replace(rings, features=np.array([0, 1, 1, 1]), holes=np.array([False, False, True, False]))
    found = PolygonIndex(rings, (0, 0), (1, 1)).locate([0.5, 0.65, 0.75, 0.85, 0.95], 0.5)
    assert found.tolist() == [1, 0, -1, 1, -1]


def test_bounds_of_a_mask_are_its_extremes():
    random = np.random.default_rng(2)
    values = random.random((5, 4, 3)).round(1)
    mask = RasterMask(Raster(values, (0.5,) * 3, (1.0,) * 3))
    for low in random.random((200, 3)) * values.shape:
        high = low + random.random(3)
        held = values[tuple(slice(int(a), int(b) + 1) for a, b in zip(low, high, strict=True))] >= 0.5
        assert mask.bounds(**dict(zip("xyz", zip(low, high, strict=True), strict=True))) == (held.all(), held.any())
