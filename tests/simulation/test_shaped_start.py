"""The cell values that a file or an array gives a mesh that is curved, padded or has a solid. Nothing is compiled."""

import hashlib
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from flows import case_text
from shaped import FINEST, GAMMA, MESHES, Shaped, faces, flow, grid_of, mean, points, shaped, tree_of, volumes
from synthetic import gas_frame

from amr.analysis import Snapshot
from amr.analysis.remap import Bounded, remap, sample_linear
from amr.analysis.remap_profiles import Gas, Water
from amr.case import parse_case
from amr.case.stored import StoredState
from amr.errors import InputError
from amr.simulation.cell_values import ExactArray, blocks_of, integral_of
from amr.simulation.stored import Transplant
from amr.simulation.stored_mesh import tree_to_hold
from amr.storage import FrameFile, write_frame

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def joined(grid, level, blocks):
    """All of a level's blocks as one array over the domain. Cells outside it must repeat the nearest inside."""
    counts, axes = grid.root_blocks << level, grid.dimensions
    tiles = blocks.reshape(*counts, *blocks.shape[1:])
    order = [n for axis in range(axes) for n in (axis, axes + axis)]
    whole = tiles.transpose(*order, *range(2 * axes, tiles.ndim)).reshape(
        *counts * grid.block, *tiles.shape[2 * axes :]
    )
    inside = whole[tuple(slice(count << level) for count in grid.cells)]
    margins = [(0, n) for n in np.subtract(whole.shape, inside.shape)]
    np.testing.assert_allclose(whole, np.pad(inside, margins, "edge"), rtol=1e-14)
    return inside


def carried(state, profile, grid, level=0):
    return joined(grid, level, remap(state.source, profile, grid, level, blocks_of(grid, level)))


def gas_on(state, grid, level=0):
    gas = Gas(state, GAMMA, [], {})
    conserved = carried(state, gas, grid, level)
    return conserved, dict(zip(gas.names, np.moveaxis(gas.primitive(conserved), -1, 0), strict=True))


def swirling(mesh, inner=0.0):
    grid = grid_of(*MESHES[mesh], inner=inner)
    return Shaped(tree_of(grid), flow(grid, swirl=grid.coordinates == "cylindrical"))


def arms(grid, level):
    r = faces(grid, level)[0]
    return (np.diff(r**3) / 3 / (np.diff(r**2) / 2)).reshape(-1, *[1] * (grid.dimensions - 1))


def totals(grid, level, fields, fluid=1):
    mass = fields["density"] * fluid * volumes(grid, level)
    speeds = {name: values for name, values in fields.items() if name.startswith("velocity")}
    energy = (
        fields["pressure"] / (GAMMA - 1) * fluid * volumes(grid, level) + mass * sum(u**2 for u in speeds.values()) / 2
    )
    momenta = [mass * u * (arms(grid, level) if name == "velocity_phi" else 1) for name, u in speeds.items()]
    return [each.sum() for each in (mass, energy, *momenta)]


@pytest.mark.parametrize("mesh", [name for name, (*_, solid) in MESHES.items() if not solid])
@pytest.mark.parametrize(("cells", "block", "level"), [((8, 4, 4), 4, 0), ((7, 9, 5), 6, 0), ((19, 5, 3), 4, 2)])
@pytest.mark.parametrize("inner", [0, 0.3])
def test_totals_are_kept_by_true_volumes(mesh, cells, block, level, inner):
    made = swirling(mesh, inner)
    old = made.frame.tree.grid
    new = replace(old, cells=cells[: old.dimensions], block=block)
    _, fields = gas_on(Snapshot(made.frame), new, level)
    np.testing.assert_allclose(totals(new, level, fields), totals(old, FINEST, made.fine), rtol=1e-13, atol=1e-14)
    assert min(fields["density"].min(), fields["pressure"].min()) > 0


@pytest.mark.parametrize("mesh", MESHES)
def test_the_same_cells_keep_their_values_and_solid_ones_get_a_fluids(mesh):
    grid = grid_of(*MESHES[mesh])
    made = Shaped(tree_of(grid, chance=1), flow(grid, swirl=grid.coordinates == "cylindrical"))
    for new in (grid, replace(grid, block=6, has_solid=False)):
        for name, values in gas_on(Snapshot(made.frame), new, FINEST)[1].items():
            np.testing.assert_allclose(values[made.fluid > 0], made.fine[name][made.fluid > 0], rtol=1e-13, atol=1e-15)
            if name == "density":
                np.testing.assert_allclose(values, values.clip(*Snapshot(made.frame).range(name)), rtol=1e-14)


@pytest.mark.parametrize("mesh", [name for name, (*_, solid) in MESHES.items() if solid])
@pytest.mark.parametrize("level", range(FINEST + 1))
def test_round_the_same_body_the_totals_of_the_fluid_are_kept(mesh, level):
    made = swirling(mesh)
    grid = made.frame.tree.grid
    _, fields = gas_on(Snapshot(made.frame), grid, level)
    fluid = mean(made.fluid, made.volumes, FINEST - level)
    expected = totals(grid, FINEST, made.fine, made.fluid)
    np.testing.assert_allclose(totals(grid, level, fields, fluid), expected, rtol=1e-13, atol=1e-14)


@pytest.mark.parametrize("mesh", MESHES)
def test_no_zero_leaks_into_a_uniform_gas(mesh):
    grid = grid_of(*MESHES[mesh])
    state = Snapshot(Shaped(tree_of(grid), dict.fromkeys(flow(grid), lambda x, y, z: 3)).frame)
    new = replace(grid, cells=(23, 17, 9)[: grid.dimensions], upper=(1.27, *grid.upper[1:]))
    np.testing.assert_allclose(list(gas_on(state, new, 1)[1].values()), 3, rtol=1e-13)
    at = np.stack(points(new, 0)[: grid.dimensions], axis=-1).reshape(-1, grid.dimensions)
    np.testing.assert_allclose(sample_linear(state.source, Bounded({"density": (0, 9)}), at), 3, rtol=1e-13)


def test_a_solid_cell_gets_the_fluid_on_its_own_side_of_a_thick_wall():
    grid = grid_of((52, 6), has_solid=True)
    sides = {"density": lambda x, y, z: 1 + (x > 0.65)}
    state = Snapshot(Shaped(tree_of(grid), sides, body=lambda x, y, z: (abs(x - 0.65) < 0.42) * 1.0).frame)
    values, (x, _, _) = carried(state, Bounded({"density": (1, 2)}), grid, 1)[..., 0], points(grid, 1)
    np.testing.assert_allclose(values[abs(x - 0.65) > 0.1], (1 + (x > 0.65))[abs(x - 0.65) > 0.1], rtol=1e-14)


def test_a_file_without_fluid_is_refused():
    made = shaped("solid plane", body=lambda x, y, z: 1 + 0 * x)
    with pytest.raises(InputError, match="wholly solid"):
        gas_on(Snapshot(made.frame), made.frame.tree.grid)


@pytest.mark.parametrize("cells", [(13, 10), (14, 9), (12, 8)])
def test_a_ramp_is_exact_up_to_the_true_sides_and_to_a_solid(cells):
    def ramp(x, y, z):
        return 5 + x + 2 * y

    grid = grid_of(cells, has_solid=True)
    made = Shaped(tree_of(grid, 0), {"density": ramp}, body=lambda x, y, z: (x < 0.4) * 1.0, finest=0)
    values = carried(Snapshot(made.frame), Bounded({"density": (0, 99)}), grid, 1)[..., 0]
    fluid = np.kron(made.fluid, np.ones((2, 2))) > 0
    np.testing.assert_allclose(values[fluid], ramp(*points(grid, 1))[fluid], rtol=1e-14)


@pytest.mark.parametrize("coordinates", ["cylindrical", "spherical"])
def test_a_smooth_curved_state_stays_second_order(coordinates):
    errors = []
    for cells in (41, 82):
        grid, field = grid_of((cells,), coordinates), {"density": lambda x, y, z: 2 + np.cos(2 * x)}
        state = Snapshot(Shaped(tree_of(grid, 0), field, finest=5).frame)
        exact = mean(field["density"](*points(grid, 5)), volumes(grid, 5), 3)
        errors.append(abs(carried(state, Bounded({"density": (0, 9)}), grid, 2)[..., 0] - exact).max())
    assert errors[1] < errors[0] / 3.5


@pytest.mark.parametrize("mesh", ["padded plane", "padded solid cylinder"])
def test_a_lake_stays_level(mesh):
    grid = grid_of(*MESHES[mesh])
    fields = {"depth": lambda x, y, z: 3 - np.sin(x + y), "bed": lambda x, y, z: np.sin(x + y) - 1}
    fields |= dict.fromkeys(("velocity_x", "velocity_y"), lambda x, y, z: 0)
    state, water = Snapshot(Shaped(tree_of(grid), fields, equations={"kind": "shallow_water"}).frame), Water("xy", 1e-6)
    means = carried(state, water, replace(grid, cells=(23, 17)), 1)
    np.testing.assert_allclose(water.over(means, np.full(means.shape[:2], 0.5))["surface"], 2, rtol=1e-13)


@pytest.mark.parametrize("mesh", ["padded plane", "padded sphere", "padded solid cylinder"])
def test_an_array_of_a_levels_shape_is_exact(mesh):
    grid = grid_of(*MESHES[mesh])
    values = 1 + np.random.default_rng(0).random([2 * count for count in grid.cells])
    array, weights = ExactArray(SimpleNamespace(values=values), grid), volumes(grid, 1)
    means = [array.means(level, blocks_of(grid, level)) for level in range(3)]
    np.testing.assert_array_equal(joined(grid, 1, means[1]), values)
    np.testing.assert_allclose(joined(grid, 0, means[0]), mean(values, weights, 1), rtol=1e-14)
    assert integral_of(grid, 2, blocks_of(grid, 2), means[2]) == pytest.approx((values * weights).sum(), rel=1e-13)


def case_from(path, frame, **tables):
    write_frame(path, frame)
    return parse_case(case_text((16, 12), {"file": str(path)}, 0, lower=(0, -0.5), upper=(1.3, 0.5), block=4, **tables))


def test_a_case_takes_the_fluid_of_a_padded_file_with_a_solid(tmp_path):
    grid = grid_of((13, 10), has_solid=True)
    made = Shaped(tree_of(grid, chance=1))
    case = case_from(tmp_path / "a.hdf", made.frame, levels=3)
    fields = Transplant(case, case.initial_file, grid, []).fields(FINEST, blocks_of(grid, FINEST))
    assert set(fields) == set(flow(grid))
    for name, values in fields.items():
        np.testing.assert_allclose(joined(grid, FINEST, values)[made.fluid > 0], made.fine[name][made.fluid > 0], 1e-13)
    assert tree_to_hold(case, grid, made.frame.tree) == made.frame.tree


def test_other_coordinates_and_a_lost_swirl_are_refused(tmp_path):
    with pytest.raises(InputError, match=r"which is cylindrical, but mesh\.coordinates is cartesian"):
        case_from(tmp_path / "a.hdf", shaped("cylinder").frame)
    grid = grid_of((12, 8))
    with pytest.raises(InputError, match=r"has swirl\. Set equations\.swirl = true"):
        case_from(tmp_path / "b.hdf", Shaped(tree_of(grid), flow(grid, swirl=True)).frame)


def test_a_file_of_version_1_keeps_the_hash_that_its_runs_resume_by(tmp_path):
    write_frame(tmp_path / "a.hdf", frame := gas_frame(1))
    file = FrameFile(tmp_path / "a.hdf")
    text = f"(Grid(lower=(-1.0,), upper=(2.3,), cells=(20,), block=4, periodic=(False,), crs=None), {file.checksums})"
    assert StoredState.of(file).sha256 == hashlib.sha256(text.encode() + frame.tree.index.tobytes()).hexdigest()
