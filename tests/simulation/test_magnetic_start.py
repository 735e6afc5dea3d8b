"""The magnetic field at t = 0: its faces from each source, the projection, and the refusal of a divergence."""

import numpy as np
import pytest
from flows import case_text
from random_trees import MESHES, box, random_tree
from running import no_picture  # noqa: F401

import amr
from amr.case import Expression, Function
from amr.case.cautions import CaseWarning
from amr.errors import InputError
from amr.inputs.binary import tiling
from amr.inputs.labels import Labels
from amr.ranks.homes import Slabs
from amr.simulation.cell_values import as_in_files
from amr.simulation.divergence import check_field
from amr.simulation.face_field import centres, shape_of
from amr.simulation.face_values import FaceValues
from amr.simulation.initial import InitialData, check_initial_state
from amr.simulation.poisson import solve_poisson
from amr.simulation.solenoidal import project
from amr.storage import Tree

pytestmark = pytest.mark.usefixtures("no_picture")

R = "hypot(x - 0.5, y - 0.5)"
LOOP = {
    "magnetic_x": f"where({R} < 0.3, (0.5 - y) / {R}, 0)",
    "magnetic_y": f"where({R} < 0.3, (x - 0.5) / {R}, 0)",
}


def sources_of(grid, entries):
    def source(key, entry):
        if isinstance(entry, np.ndarray):
            return tiling(entry, grid.lower, grid.upper, Labels())
        return Function(entry, key, tuple(grid.axes)) if callable(entry) else Expression.parse(str(entry))

    return {key: source(key, entry) for key, entry in entries.items()}


def faces_on(tree, **entries):
    values = FaceValues("case", tree.grid, sources_of(tree.grid, entries))
    levels = [values.field(level, tree.index[rows]) for level, rows in enumerate(tree.level_rows())]
    return [np.concatenate(parts) for parts in zip(*levels, strict=True)]


def no_walls(grid):
    return np.zeros((grid.dimensions, 2), bool)


def check(grid, **entries):
    check_field("case", grid, sources_of(grid, entries), no_walls(grid))


def leaf_cells(tree):
    """The index of each in the blocks, its level, and its numbers on that level as (cell, axis)."""
    grid = tree.grid
    row, *within = np.indices(shape_of(grid, len(tree))).reshape(1 + grid.dimensions, -1)
    cell, level = tree.index[row] * grid.block + np.transpose(within), tree.level[row]
    kept = tree.leaf[row] & (cell < np.array(grid.cells) << level[:, None]).all(axis=1)
    return tuple(one[kept] for one in (row, *within)), level[kept], cell[kept]


def both_faces(tree, faces, axis):
    where = leaf_cells(tree)[0]
    return faces[axis][where], faces[axis][tuple(one + (n == 1 + axis) for n, one in enumerate(where))]


def leaf_means(tree, faces):
    """Positions and fields, by axis."""
    where, level, cell = leaf_cells(tree)
    return ((cell + 0.5) * tree.grid.spacing(level)).T, np.array([one[where] for one in centres(faces)])


def defect(tree, faces):
    """The most that a cell leaks, or that the cells on either side of a face of the coarser one disagree."""
    grid, (_, level, cell) = tree.grid, leaf_cells(tree)
    leaks, worst = 0, 0
    for axis in range(grid.dimensions):
        lower, upper = both_faces(tree, faces, axis)
        leaks = leaks + (upper - lower) * grid.spacing(0).min() / grid.spacing(0)[axis]
        step, count = np.eye(grid.dimensions, dtype=int)[axis], np.array(grid.cells) << level[:, None]
        places, fluxes = [], []
        for side, flux in ((0, -lower), (1, upper)):
            beyond = cell + (2 * side - 1) * step
            kept = grid.periodic[axis] | ((beyond >= 0) & (beyond < count))[:, axis]
            finest = (beyond % count << (tree.finest - level)[:, None]) // grid.block
            coarser = np.minimum(level, tree.level[tree.find(tree.finest, finest)])
            face = (cell + side * step) % count >> (level - coarser)[:, None]
            places.append(np.column_stack([coarser, face])[kept])
            fluxes.append((flux * 0.5 ** ((level - coarser) * (grid.dimensions - 1)))[kept])
        face = np.unique(np.concatenate(places), axis=0, return_inverse=True)[1].ravel()
        worst = max(worst, abs(np.bincount(face, np.concatenate(fluxes))).max())
    return max(worst, abs(leaks).max())


def side_faces(tree, faces, axis):
    _, level, cell = leaf_cells(tree)
    lower, upper = both_faces(tree, faces, axis)
    return lower[cell[:, axis] == 0], upper[cell[:, axis] + 1 == tree.grid.cells[axis] << level]


@pytest.mark.parametrize("periodic", [(False, False), (True, False), (True, True)])
def test_poisson_undoes_second_differences(periodic):
    potential, spacing = np.random.default_rng(0).normal(size=(7, 10)), np.array([0.1, 0.3])
    source = 0
    for axis, step in enumerate(spacing):
        padded = np.pad(
            potential, [(n == axis,) * 2 for n in np.arange(2)] * np.array(1), ("edge", "wrap")[periodic[axis]]
        )
        source = source + np.diff(padded, 2, axis) / step**2
    found = solve_poisson(Slabs.whole(source[None]), spacing, periodic).own[0]
    np.testing.assert_allclose(found, potential - potential.mean(), atol=1e-13)


@pytest.mark.parametrize(("cells", "periodic"), MESHES)
def test_any_faces_on_any_tree_become_solenoidal_and_then_stay_as_they_are(cells, periodic):
    tree = random_tree(grid := box(cells, periodic, upper=(1.0, 0.7, 3.0)))
    faces = [np.random.default_rng(axis).normal(size=shape_of(grid, len(tree), axis)) for axis in range(3)]
    assert defect(tree, faces) > 1
    assert project(tree, faces, no_walls(grid))
    assert defect(tree, faces) < 2e-14
    before = [one[tree.leaf] for one in faces]
    assert not project(tree, faces, no_walls(grid))
    assert all(np.array_equal(old, new[tree.leaf]) for old, new in zip(before, faces, strict=True))


def test_an_open_side_takes_up_the_net_flux_and_walls_keep_theirs():
    tree = random_tree(box((9, 10)))
    faces = faces_on(tree, magnetic_x="x", magnetic_y="y * (1 - y)")
    assert project(tree, faces, np.array([[True, False], [True, True]]))
    assert defect(tree, faces) < 1e-14
    for side in (*side_faces(tree, faces, 0), *side_faces(tree, faces, 1)):
        np.testing.assert_allclose(side, 0, atol=1e-14)


@pytest.mark.parametrize("cells", [(9,), (7, 10), (5, 4, 7)])
def test_a_polynomial_potential_gives_its_curl_exactly(cells):
    tree = random_tree(grid := box(cells, upper=(1.0, 0.7, 3.0)))
    y, z = ("y" if len(cells) > 1 else "0"), ("z" if len(cells) > 2 else "0")
    faces = faces_on(
        tree,
        magnetic_x=0.5,
        vector_potential_x=f"{y}^2 + 2 * x * {z} + x^3",
        vector_potential_y=f"3 * x^2 + 5 * {y} * {z}",
        vector_potential_z=f"7 * x * {y} + x^2",
    )
    points, field = leaf_means(tree, faces)
    (x, y, z), (_, has_y, has_z) = (*points, 0, 0)[:3], np.arange(3) < len(cells)
    exact = 0.5 + 7 * x * has_y - 5 * y * has_z, 2 * x * has_z - 7 * y - 2 * x, 6 * x - 2 * y
    np.testing.assert_allclose(field, exact, atol=1e-12)
    assert defect(tree, faces) < 1e-13
    assert grid.dimensions == 3 or not project(tree, faces, no_walls(grid))


def wave(x, y):
    return np.sin(2 * np.pi * (x + 2 * y))


@pytest.mark.parametrize("periodic", ["xy", ""])
@pytest.mark.parametrize("kind", ["potential", "expressions", "functions", "arrays"])
def test_a_smooth_field_is_of_second_order_from_each_source(kind, periodic):
    errors = []
    for n in (24, 48):
        tree = random_tree(grid := box((n, n) if periodic else (n + 1, n - 2), periodic), levels=1)
        values = wave(*np.ix_(*((np.arange(count) + 0.5) / count for count in grid.cells)))
        entries = {
            "potential": {"vector_potential_z": "-cos(2 * pi * (x + 2 * y)) / (2 * pi)"},
            "expressions": {"magnetic_x": "2 * sin(2 * pi * (x + 2 * y))", "magnetic_y": "-sin(2 * pi * (x + 2 * y))"},
            "functions": {"magnetic_x": lambda x, y: 2 * wave(x, y), "magnetic_y": lambda x, y: -wave(x, y)},
            "arrays": {"magnetic_x": 2 * values, "magnetic_y": -values},
        }[kind]
        check(grid, **entries)
        project(tree, faces := faces_on(tree, **entries), no_walls(grid))
        assert defect(tree, faces) < 3e-14
        points, field = leaf_means(tree, faces)
        errors.append(abs(field - np.outer([2, -1, 0], wave(*points))).mean())
    assert errors[1] < min(errors[0] / 3.3, 0.01)


def test_a_loop_given_by_components_leaves_next_to_no_field_outside():
    tree = random_tree(grid := box((32, 32), "xy", block=8), levels=0)
    project(tree, faces := faces_on(tree, **LOOP), no_walls(grid))
    (x, y), field = leaf_means(tree, faces)
    assert abs(field[:, np.hypot(x - 0.5, y - 0.5) > 0.35]).max() < 2e-4


def oblique(normal, tangential, cos=0.8, sin=0.6):
    along, across = (f"where({cos} * x + {sin} * y < 0.7, {left}, {right})" for left, right in (normal, tangential))
    return {"magnetic_x": f"{cos} * {along} - {sin} * {across}", "magnetic_y": f"{sin} * {along} + {cos} * {across}"}


@pytest.mark.parametrize(
    ("cells", "periodic", "entries"),
    [
        ((64,), "x", {"magnetic_x": lambda x: 0.75, "magnetic_y": "x", "vector_potential_y": "x^2"}),
        ((32, 32), "xy", LOOP),
        ((4096, 4096), "xy", LOOP),
        ((16, 16, 8), "xyz", LOOP),
        ((50, 30), "", oblique((0.75, 0.75), (1, -1))),
        ((32, 32, 4), "z", oblique((0.75, 0.75), (1, -1), 0.5**0.5, 0.5**0.5)),
        (
            (64, 64),
            "",
            {
                "magnetic_x": "-0.5 * sin(9 * (x * sqrt(0.75) + y / 2))",
                "magnetic_y": "0.866 * sin(9 * (x * sqrt(0.75) + y / 2))",
            },
        ),
        ((64, 64), "xy", {"vector_potential_z": "x + 2 * y + cos(6.2832 * x) * sin(6.2832 * y)"}),
        ((16, 16, 16), "xyz", {"vector_potential_x": "-y * 2", "vector_potential_y": "x + sin(2 * pi * (x + y + z))"}),
        ((16, 16), "xy", {"magnetic_x": np.ones((16, 16)), "magnetic_y": "sin(2 * pi * x)"}),
    ],
)
def test_a_solenoidal_field_is_accepted(cells, periodic, entries):
    check(box(cells, periodic), **entries)


RAMP = np.linspace(1, 1.01, 32)[:, None] * np.ones(32)


@pytest.mark.parametrize(
    ("cells", "periodic", "entries", "words"),
    [
        (
            (64,),
            "",
            {"magnetic_x": "where(x < 0.5, 1, 2)"},
            r"magnetic_x has a divergence.* \(0.[45].*must be constant",
        ),
        ((32,), "", {"magnetic_x": RAMP[:, 0], "magnetic_y": "100 * x"}, "magnetic_x has a .*must be constant"),
        ((4096, 4096), "", {"magnetic_x": "1 + 0.01 * x"}, "divergence of 0.01 at .*initial.vector_potential_z"),
        ((32, 32), "", LOOP | {"magnetic_x": LOOP["magnetic_x"] + " + 1 + 0.01 * x"}, "divergence of 0.01 "),
        ((256, 256, 256), "", {"magnetic_z": lambda x, y, z: 1 + 0.01 * z}, "magnetic_z .*vector_potential_x, _y"),
        ((32, 32), "xy", {"magnetic_x": f"where({R} < 0.3, 1, 0)"}, "initial.magnetic_x has a divergence"),
        ((50, 30), "", oblique((0.75, 0.8), (1, -1)), "initial.magnetic_x and initial.magnetic_y has a divergence"),
        ((32, 32), "x", {"magnetic_x": "x", "magnetic_y": "-y"}, r"periodic sides: its x component is 0 at \(0, "),
        ((32, 32), "y", {"vector_potential_z": "x * y"}, "vector_potential_z does not match .* boundary.y"),
        (
            (32, 32),
            "",
            {"magnetic_x": RAMP, "vector_potential_z": "x^2"},
            "magnetic_x has a divergence. .*% of its var",
        ),
        ((32, 32), "x", {"magnetic_x": RAMP, "magnetic_y": -RAMP.T}, "does not match across the periodic sides"),
        ((32, 32), "", {"vector_potential_z": f"log({R})"}, r"potential_z is -inf at \(0.5, 0.5\). It must be finite"),
    ],
)
def test_a_real_divergence_is_refused_with_its_key_and_place(cells, periodic, entries, words):
    with pytest.raises(InputError, match=words):
        check(box(cells, periodic), **entries)


GAS = {"density": 1, "pressure": 1}
VORTEX = GAS | {
    "velocity_x": "-sin(2 * pi * y)",
    "velocity_y": "sin(2 * pi * x)",
    "magnetic_z": "0.1 * sin(2 * pi * x)",
}
TUBE = {"vector_potential_z": f"max(0.3 - {R}, 0)"}


def mhd(initial, cells=(32, 32), levels=2, end=0, **tables):
    return case_text(cells, initial, end, kind="mhd", levels=levels, block=8, boundary="periodic", **tables)


def held_faces(simulation):
    """The tree and the faces, as the device has them."""
    cells, grid = simulation._stepper.cells, simulation._stepper.grid
    blocks = cells.engine.pool.listing()
    tree, order = Tree.sort(grid, blocks.level, blocks.index)
    fields, faces = cells.read(blocks.slot[order], "checkpoint"), []
    for axis, name in enumerate(grid.axes):
        mean, slope = (
            as_in_files(fields[f"magnetic_{name}{end}"].reshape(shape_of(grid, len(tree)))) for end in ("", "_slope")
        )
        faces.append(np.concatenate([mean - slope, (mean + slope).take([-1], 1 + axis)], axis=1 + axis))
    return tree, faces


@pytest.fixture(scope="module")
def earlier(make_case, tmp_path_factory):
    return amr.run(make_case(mhd(VORTEX | TUBE, end=0.02)), tmp_path_factory.mktemp("earlier") / "run").output


def test_a_divergence_is_refused_without_compiling(make_case):
    with pytest.raises(InputError, match=r"initial\.magnetic_x has a divergence"):
        check_initial_state(make_case(mhd(GAS | {"magnetic_x": "1 + 0.01 * sin(2 * pi * x)"})))


def test_uniform_normal_components_need_no_faces_from_the_host(make_case):
    assert InitialData(make_case(mhd(VORTEX | {"magnetic_x": 1, "magnetic_y": 2}))).magnetic is None


@pytest.mark.parametrize("field", [TUBE, LOOP])
def test_a_loop_is_refined_and_solenoidal_and_leaves_the_gas_as_given(make_case, field):
    simulation = amr.Simulation(make_case(mhd(GAS | field)))
    state = simulation.snapshot()
    assert state.sample("level", [[0.8, 0.5], [0.01, 0.01]]).tolist() == [2, state.range("level")[0]]
    assert defect(*held_faces(simulation)) < 2e-14
    assert state.range("pressure") == pytest.approx((1, 1), rel=1e-14)
    assert state.integral("magnetic_x^2 + magnetic_y^2") == pytest.approx(np.pi * 0.3**2, rel=0.03)


def test_a_run_s_folder_gives_its_checkpoint_s_faces(make_case, earlier):
    old, new = amr.open(earlier), amr.Simulation(make_case(mhd({"file": str(earlier)}, refine={"tolerance": "inf"})))
    assert new.snapshot().tree == old.tree
    assert defect(*held_faces(new)) < 2e-14
    for name in ("pressure", "velocity_z", "magnetic_x", "magnetic_y", "magnetic_z"):
        np.testing.assert_allclose(new.snapshot().uniform(name), old.uniform(name), rtol=0, atol=1e-13)


@pytest.mark.parametrize(("file", "cells"), [("case_hdf5_plt_cnt_0001.hdf", (32, 32)), ("", (40, 24))])
def test_other_faces_are_rebuilt_with_a_warning(make_case, earlier, file, cells):
    with pytest.warns(CaseWarning, match=r"rebuilt from cell means in initial\.file"):
        new = amr.Simulation(make_case(mhd({"file": str(earlier / file)}, cells)))
    assert defect(*held_faces(new)) < 2e-14
    for name, error in (("momentum_z", 1e-14), ("magnetic_z", 1e-14), ("magnetic_x^2 + magnetic_y^2", 5e-3)):
        assert new.snapshot().integral(name) == pytest.approx(amr.open(earlier).integral(name), abs=error)


def test_starting_from_a_file_drops_the_case_s_potential(tmp_path, earlier):
    (tmp_path / "case.toml").write_text(mhd(GAS | TUBE))
    assert "vector_potential_z" not in amr.load_case(tmp_path / "case.toml", start_from=earlier).initial
