"""Cut cells against exact volumes, symmetry and Couette flow, and what is warned of or refused."""

import math
from itertools import product

import numpy as np
import pytest

from amr.bodies import build_body
from amr.errors import InputError
from amr.expressions.expression import Expression
from amr.storage import Grid

NACA = "0.6 * (0.2969 * sqrt(x) - 0.126 * x - 0.3516 * x**2 + 0.2843 * x**3 - 0.1036 * x**4)"


def build(text, cells=(16, 16), finest=0, lower=0.0, upper=1.0, periodic=False):
    count = len(cells)
    grid = Grid((lower,) * count, (upper,) * count, cells, 8, (periodic,) * count)
    return build_body(Expression.parse(text), grid, finest)


def whole(body, level=0):
    shape = tuple(count << level for count in body.grid.cells)
    return body.records_at(level, list(np.ndindex(shape))).reshape(shape)


def below_plane(normal, height):
    """The share of the unit cube where normal . x < height, by inclusion and exclusion."""
    corners = product((0, 1), repeat=len(normal))
    total = sum((-1) ** sum(c) * np.maximum(height - np.dot(normal, c), 0) ** len(normal) for c in corners)
    return total / math.factorial(len(normal)) / math.prod(normal)


@pytest.mark.parametrize("normal", [(0.3, 0.8), (1, 1), (0.31, 0.57, 0.83), (1, 1, 1)])
def test_plane_walls_are_exact(normal):
    text = " + ".join(f"{n} * {axis}" for n, axis in zip(normal, "xyz", strict=False)) + " > 6"
    cells = whole(build(text, (8,) * len(normal), upper=8.0))
    height = 6 - np.tensordot(normal, np.indices(cells.shape), 1)
    volume, lower_x = below_plane(normal, height), below_plane(normal[1:], height)
    np.testing.assert_allclose(cells["volume"], np.where(volume < 1e-4, 0, volume), atol=1e-6)
    np.testing.assert_allclose(cells["aperture"][..., 0], np.where(volume < 1e-4, 0, lower_x), atol=1e-6)


@pytest.mark.parametrize("less, lower", [("<", 0.0), ("<=", 0.0), ("<=", 5e6)])
def test_walls_on_grid_lines_cut_nothing(less, lower):
    text = f"abs(x - {lower + 0.5}) {less} 0.2 and y {less} {lower + 0.3}"
    body = build(text, (10, 10), 2, lower, lower + 1)
    expected = np.ones((40, 40))
    expected[12:28, :12] = 0
    np.testing.assert_array_equal(whole(body, 2)["volume"], expected)
    assert set(body.records["aperture"].flat) == {0, 1}
    assert not body.warnings and not body.outlines["pinned"].any()


@pytest.mark.parametrize("cells, finest, exact", [((16, 16), 4, np.pi * 0.09), ((8, 8, 8), 3, np.pi * 0.036)])
def test_volumes_of_circle_and_sphere(cells, finest, exact):
    body = build(" + ".join(f"({a} - 0.48)**2" for a in "xyz"[: len(cells)]) + " < 0.09", cells, finest)
    assert 1 - whole(body)["volume"].mean() == pytest.approx(exact, rel=(2 * 0.3 * (cells[0] << finest)) ** -2)
    assert not body.warnings


@pytest.mark.parametrize("text", ["hypot(x - 0.1, y) < 0.61", "abs(y) < 0.5 * x", "abs(x) + abs(y) < 0.5625"])
def test_mirror_symmetry(text):
    body = build(text, finest=2, lower=-1.0)
    for level in range(3):
        cells = whole(body, level)
        image = cells[:, ::-1]
        for name in "volume", "drag":
            np.testing.assert_allclose(cells[name], image[name], atol=1e-13)
        np.testing.assert_allclose(cells["open"], image["open"][..., [0, 1, 3, 2]], atol=1e-13)
        np.testing.assert_array_equal(cells["master"], np.array([0, 1, 3, 2, -1])[image["master"].astype(int)])


@pytest.mark.parametrize("wall", [2, 2.001, 2.1, 2.5, 2.77, 2.999])
@pytest.mark.parametrize("width", [1, 4])
def test_couette_flow_has_the_exact_stress(wall, width):
    grid = Grid((0, 0), (8 * width, 8), (8, 8), 8, (True, False))
    cells = whole(build_body(Expression.parse(f"y < {wall}"), grid, 0))[3, 2:]
    volume, drag = cells["volume"], cells["drag"] / width**2
    conductance = np.minimum.reduce([cells["aperture"][:-1, 3], volume[:-1], volume[1:]])
    jumps = np.diff(np.eye(6), axis=0)
    matrix = jumps.T @ np.diag(conductance) @ jumps + np.diag(drag)
    speed = np.linalg.solve(matrix, np.eye(6)[-1])  # under a unit stress at the top
    np.testing.assert_allclose(speed[1:], np.arange(3, 8) + 0.5 - wall, rtol=1e-6)


def test_a_thin_plate_is_sealed_and_pins_the_blocks_above():
    body = build("abs(y - 0.3 * x - 0.4) < 0.003", finest=2)
    reached = np.zeros((64, 64), bool)
    reached[:, 0] = True
    aperture = whole(body, 2)["aperture"] > 0
    for _, face in product(range(128), range(4)):
        reached |= np.roll(
            reached & aperture[..., face] & (np.indices((64, 64))[face // 2] != 63 * (face % 2)),
            2 * (face % 2) - 1,
            face // 2,
        )
    assert reached[:, 20].all() and not reached[:, -1].any()
    assert body.outlines["pinned"][body.roots[[0, 3]]].all()
    assert ["made wholly solid" in warning for warning in body.warnings] == [True]


@pytest.mark.parametrize("test, is_gap", [("<", False), (">", True)])
def test_a_slanting_sliver_is_named_for_what_it_is(test, is_gap):
    warnings = build(f"abs(y - 0.83 * x - 0.1) {test} 0.003", finest=2).warnings
    assert {"a gap" in warning for warning in warnings} == {is_gap}


def test_only_blocks_with_parted_cells_are_pinned():
    body = build("abs(y - 19.5 / 64) < 0.5 / 64 and x < 0.25", finest=2)  # one finest cell, at the top of a root cell
    assert not body.outlines["pinned"].any()
    body = build("abs(y - 18.5 / 64) < 0.5 / 64 and x < 0.25", finest=2)
    assert body.outlines["pinned"][body.roots].tolist() == [1, 0, 0, 0]
    assert body.outlines["pinned"].sum() == 1


@pytest.mark.parametrize(
    "text, words",
    [
        ("abs(y - 0.503) < 1e-5", "a part near"),
        ("abs(y - 0.37 * x - 0.3) < 4e-4", "a part near"),
        ("y < 0.2 or hypot(x - 0.503, y - 0.703) < 1e-4", "a part near (0.50"),
        ("x < 0.7 and abs(y - 0.503) > 1e-5", "a gap near"),
        ("x < 0.7 and abs(y - 0.508) > 0.004", "gap narrower"),
        ("x < 0.7 and abs(y - 0.5) > 0.004", "gap narrower"),
        ("x > 2", "nowhere solid"),
    ],
)
def test_warnings(text, words):
    (warning,) = (warning for warning in build(text, finest=2).warnings if words in warning)
    assert "mesh.max_level" in warning


@pytest.mark.parametrize(
    "text, cells",
    [
        (f"x > 0 and x < 1 and abs(y) < {NACA}", (64, 64)),
        (f"x < 1 and abs(y - 0.013) < {NACA}", (32, 32)),
        ("(0.8 * x + 0.6 * y)**2 + 25 * (0.8 * y - 0.6 * x)**2 < 1", (64, 64)),
        ("hypot(x, y) < 1 + 0.2 * cos(5 * atan2(y, x))", (64, 64)),
        ("hypot(x, y) > 1.0001", (64, 64)),
        ("abs(y - 0.1 * x - 0.004) < 0.09 * x and x < 1", (64, 64)),
        ("abs(y - 0.03) < 0.15 * (x + 1) and x < 1.5", (16, 16, 8)),
        ("hypot(y - 0.03, z - 0.02) < 0.2 * (x + 1) and x < 1.5", (16, 16, 16)),
    ],
)
def test_ordinary_shapes_give_no_warning(text, cells):
    assert build(text, cells, 2, -2.0, 2.0).warnings == ()


def test_periodic_sides_take_the_lesser_aperture():
    cells = whole(build("x < 0.25", periodic=True))
    assert (cells["aperture"][-1] == [1, 0, 1, 1]).all()


@pytest.mark.parametrize(
    "text, cells, words",
    [
        ("x > -1", (16, 16), "leaves no fluid"),
        ("sqrt(x - 0.5)", (16, 16), "not a number at"),
        ("x < 0.5", (16,), "two or three dimensions"),
        ("sin(1e5 * x) > 0", (4096, 4096), "more than 2,097,152 cells"),
    ],
)
def test_refusals(text, cells, words):
    with pytest.raises(InputError, match=words):
        build(text, cells)
