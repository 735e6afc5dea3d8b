"""Sampling the initial data: expressions and rasters on the device, and Python functions on the host."""

import warnings

import numpy as np
import pytest
from flows import case_text, water
from inputs import saved

import amr
from amr.case.cautions import CaseWarning
from amr.device import start
from amr.simulation import initial
from amr.simulation.pyramid import terrain_pyramid
from amr.support.progress import reporting_to

CELLS = 32
GAS = case_text([CELLS] * 2, {"density": 1, "pressure": 1}, 0, block=8)


def means(function, cells=CELLS):
    """Of four midpoints along each axis of a cell."""
    along = (np.arange(4 * cells) + 0.5) / (4 * cells)
    return function(*np.meshgrid(along, along, indexing="ij")).reshape(cells, 4, cells, 4).mean(axis=(1, 3))


@pytest.mark.parametrize(
    ("text", "function"),
    [
        ("2 + sin(7 * x) * cos(3 * y)", lambda x, y: 2 + np.sin(7 * x) * np.cos(3 * y)),
        ("exp(x * y) + sqrt(x + y)^3", lambda x, y: np.exp(x * y) + np.sqrt(x + y) ** 3),
        ("where(hypot(x, y) < 0.61, 2 + x, 1)", lambda x, y: np.where(np.hypot(x, y) < 0.61, 2 + x, 1)),
        ("3 + atan2(y - 0.3, x + 1) + tanh(x - y)", lambda x, y: 3 + np.arctan2(y - 0.3, x + 1) + np.tanh(x - y)),
        ("1 + y^2", lambda x, y: 1 + y**2),
    ],
)
def test_a_cell_holds_the_mean_of_an_expression(solve, text, function):
    first, _ = solve(GAS, initial__density=text)
    np.testing.assert_allclose(first.uniform("density"), means(function), rtol=1e-14)


@pytest.mark.parametrize(
    "text",
    [
        *(f"{name}({size} * x * y) / {size}" for name in ("asinh", "atanh", "sinh", "tanh") for size in (1e-12, 0.9)),
        *("-asinh(-1e200 * x * y)", "acosh(1 + 1e-9 * x * y)", "acosh(1e200 * x * y)", "-atanh(1e-9 * x * y - 1)"),
        *(f"hypot({size} * x, {size} * y) / {size}" for size in (1e-200, 1e200)),
    ],
)
def test_functions_keep_their_digits_for_small_and_large_arguments(make_case, text):
    """Each takes both axes, since the host works out a term that has only one."""
    case = make_case(GAS, initial__density=text)
    expected = means(lambda x, y: case.initial["density"].evaluate(x=x, y=y))
    np.testing.assert_allclose(amr.Simulation(case).snapshot().uniform("density"), expected, rtol=1e-14)


@pytest.mark.parametrize("size", [1e-200, 1e200])
def test_a_region_keeps_the_range_of_hypot(solve, size):
    wanted, found = (
        solve(GAS, mesh__max_level=1, refine__regions=[{"where": where, "min_level": 1}])[0].uniform("level")
        for where in ("hypot(x, y) < 0.5", f"hypot({size} * x, {size} * y) < 0.5 * {size}")
    )
    assert 0 < wanted.mean() < 1 and (found == wanted).all()


def test_a_remainder_has_the_sign_of_its_divisor(solve):
    """1.7 / 0.1 rounds up to 17."""
    first, _ = solve(GAS, initial__density="1 + sqrt(mod(1.7 + 1e-300 * x * y, 0.1))")
    np.testing.assert_allclose(first.uniform("density"), 1 + np.sqrt(np.mod(1.7, 0.1)), rtol=1e-14)


def test_a_raster_is_sampled_as_the_host_would(make_case, tmp_path):
    heights = np.random.default_rng(0).uniform(1, 2, (11, 11))
    rows = "\n".join(" ".join(map(repr, row)) for row in heights.tolist())
    path = saved(tmp_path / "map.asc", f"ncols 11\nnrows 11\nxllcenter 0\nyllcenter 0\ncellsize 0.1\n{rows}\n")
    raster = {"file": str(path)}
    case = make_case(GAS, initial__density=raster)
    expected = means(lambda x, y: case.initial["density"].evaluate(x=x, y=y))
    np.testing.assert_allclose(amr.Simulation(case).snapshot().uniform("density"), expected, rtol=1e-14)

    case = make_case(water([CELLS] * 2, {"bed": raster, "depth": 1}, 0, block=8, levels=2))
    on_host, on_device = (terrain_pyramid(case, device=device) for device in (None, start(case.compute.device)))
    for found, expected in zip(on_device, on_host, strict=True):
        np.testing.assert_allclose(found, expected, rtol=1e-14)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("where(hypot(x - 0.9, y - 0.8) < 0.006, -2, 1)", r"initial.density is -2 at .*0\.(89|90).*0\.(79|80)"),
        ("1 + sqrt(hypot(x - 0.9, y - 0.8) - 0.006)", r"initial.density is nan at .*0\.(89|90).*0\.(79|80)"),
    ],
)
def test_one_bad_sample_is_named_with_its_place(make_case, text, message):
    with pytest.raises(amr.InputError, match=message):
        amr.Simulation(make_case(GAS, initial__density=text))


@pytest.fixture
def as_on_a_large_mesh(monkeypatch):
    monkeypatch.setattr(initial, "FEW_SAMPLES", 0)


@pytest.mark.usefixtures("as_on_a_large_mesh")
def test_a_smooth_function_takes_fewer_samples_for_the_same_means(solve):
    counted = []

    def density(x, y):
        counted.append(x.size)
        return 2 + np.sin(2 * np.pi * x) * np.cos(2 * np.pi * y)

    first, _ = solve(GAS, initial__density=density, mesh__cells=[1024, 1024])
    assert sum(counted) < 0.5 * 16 * 1024**2
    np.testing.assert_allclose(first.uniform("density"), means(density, 1024), atol=1e-11)


@pytest.mark.usefixtures("as_on_a_large_mesh")
@pytest.mark.parametrize("edge", [0.25 + 0.2 / CELLS, 0.3, 0.5 - 0.2 / CELLS])
def test_a_jump_in_a_function_gets_all_its_samples(solve, edge):
    """Also where it lies between a block's side and the first of the cheaper rule's samples."""

    def density(x, y):
        return np.where(x < edge, 2.0, 1.0) + 0.3 * y

    first, _ = solve(GAS, initial__density=density)
    np.testing.assert_allclose(first.uniform("density"), means(density), rtol=1e-14)


@pytest.mark.parametrize("few_samples", [initial.FEW_SAMPLES, 0])
def test_a_cell_holds_the_mean_of_layers(solve, monkeypatch, few_samples):
    """Most blocks lie wholly within one layer, and so take a single sample to a cell."""
    monkeypatch.setattr(initial, "FEW_SAMPLES", few_samples)
    square = [[0.4, 0.4], [1, 0.4], [1, 1], [0.4, 1]]
    first, _ = solve(GAS, initial__density=[1, {"polygons": square, "value": 3}, {"where": "x < 0.1", "add": "y"}])
    expected = means(lambda x, y: np.where((x > 0.4) & (y > 0.4), 3, 1) + y * (x < 0.1))
    np.testing.assert_allclose(first.uniform("density"), expected, rtol=1e-14)


@pytest.mark.usefixtures("as_on_a_large_mesh")
def test_a_layer_narrower_than_a_cell_is_found_on_a_large_mesh(solve):
    low, high = 12.3 / CELLS, 12.7 / CELLS
    first, _ = solve(GAS, initial__density=[1, {"polygons": [[low, 0], [high, 0], [high, 1], [low, 1]], "value": 2}])
    assert first.range("density") == (1, 1.5)


def spot(radius):
    return lambda x, y: 1.0 + (np.hypot(x - 13 / CELLS, y - 11 / CELLS) < radius / CELLS)


def test_a_small_mesh_takes_every_sample_of_a_function(solve):
    first, _ = solve(GAS, initial__density=spot(0.25))
    assert first.uniform("density").max() == 1 + 1 / 16


def test_a_function_whose_spot_no_sample_meets_is_warned_of(make_case, run):
    with pytest.warns(CaseWarning, match=r"initial.density is 1 at every sample.*min_level"):
        outcome = run(GAS, initial__density=spot(0.15), mesh__max_level=2)
    assert "is 1 at every sample" in outcome.summary["warnings"][0]
    region = {"where": f"hypot(x - {13 / CELLS}, y - {11 / CELLS}) < {0.15 / CELLS}", "min_level": 2}
    case = make_case(GAS, initial__density=spot(0.15), mesh__max_level=2, refine__regions=[region])
    with warnings.catch_warnings():
        warnings.simplefilter("error", CaseWarning)
        assert amr.Simulation(case).snapshot().uniform("density").max() > 1.2


def test_a_set_up_says_how_far_it_is(make_case):
    heard = []
    with reporting_to(heard.append):
        amr.Simulation(make_case(GAS, initial__density="where(x + y < 0.9, 2, 1)", mesh__max_level=1))
    assert "Setting up level 0: 0 of 16 blocks" in heard
    assert any(line.startswith("Setting up level 1") for line in heard)
