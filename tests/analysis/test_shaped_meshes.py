"""Values, comparisons and exports on meshes that are curved, padded or have a solid."""

from dataclasses import replace

import numpy as np
import pytest
from shaped import FINEST, GAMMA, MESHES, Shaped, faces, flow, grid_of, mean, points, shaped, summed, tree_of

from amr.analysis import Snapshot, report
from amr.analysis.compare import cell_error, diff
from amr.analysis.curves import RunTable
from amr.analysis.export import export
from amr.analysis.points import profile
from amr.analysis.projection import Projection
from amr.analysis.region import CellRegion
from amr.errors import InputError
from amr.storage.folder import CASE_HEADING

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
every_mesh = pytest.mark.parametrize("mesh", MESHES)


def close(found, expected):
    np.testing.assert_allclose(found, expected, rtol=1e-12, atol=1e-13)


@every_mesh
def test_integrals_ranges_and_cells_cover_just_the_fluid(mesh):
    made = shaped(mesh)
    state, density, fluid = Snapshot(made.frame), made.fine["density"], made.fluid * made.volumes
    close(state.integral("density"), (density * fluid).sum())
    close(state.integral("1 + 0 * density"), fluid.sum())
    close(state.range("density"), (density[fluid > 0].min(), density.max()))
    close(state.range("1 / density")[1], 1 / density[fluid > 0].min())
    cells = state.leaf_cells()
    close(cells["volume"] @ cells["density"], (density * fluid).sum())
    assert cells["volume"].min() > 0
    assert cells["x"].max() < 1.3
    found = report.describe(state)
    covered = sum(count << density.ndim * (FINEST - n) for n, count in enumerate(found["leaf_cells_per_level"]))
    assert covered == density.size
    if state.tree.grid.has_solid:
        close(found["solid_share"], 1 - fluid.sum() / made.volumes.sum())
        assert found["ranges"]["solid"] == (0, 1)


@every_mesh
@pytest.mark.parametrize("level", range(FINEST + 1))
def test_means_are_weighted_by_the_volume_of_the_fluid(mesh, level):
    made = shaped(mesh)
    state, fine = Snapshot(made.frame), made.fine
    heat = fine["pressure"] / np.where(made.fluid > 0, fine["density"], 1)
    close(state.uniform("temperature", level), mean(heat, made.fluid * made.volumes, FINEST - level))
    if "solid" in fine:
        close(state.uniform("solid", level), mean(fine["solid"], made.volumes, FINEST - level))


@every_mesh
def test_samples_are_0_in_a_solid_and_profiles_leave_gaps(mesh):
    made = shaped(mesh)
    state, grid = Snapshot(made.frame), made.frame.tree.grid
    at = np.stack(points(grid, FINEST)[: grid.dimensions], axis=-1)
    close(state.sample("density", at), made.fine["density"])
    assert all((state.sample(name, at)[made.fluid == 0] == 0).all() for name in ("mach", "entropy", "schlieren"))
    row = (slice(None), *(count // 2 for count in at.shape[1:-1]))
    ends = np.array([at[row][0], at[row][0]])
    ends[:, 0] = 1.3, 0
    line = profile(state.source, "density", ends)
    found = line.values[np.searchsorted(line.edges, 1 - at[row][:, 0] / 1.3) - 1]
    close(found, np.where(made.fluid > 0, made.fine["density"], np.nan)[row])


@pytest.mark.parametrize("cells", [(13, 10), (16, 12), (17, 9)])
@pytest.mark.parametrize("has_solid", [False, True])
def test_derivatives_are_one_sided_at_the_true_sides_and_at_a_solid(cells, has_solid):
    grid = grid_of(cells, has_solid=has_solid)
    fields = flow(grid) | {"velocity_x": lambda x, y, z: 9 - 2 * y, "velocity_y": lambda x, y, z: 7 + 3 * x}

    def block(x, y, z):
        return ((abs(x - 0.6) < 0.2) & (abs(y) < 0.2)) * 1.0

    for levels in (0, 1):
        state = Snapshot(Shaped(tree_of(grid, levels, chance=1), fields, body=block, finest=levels).frame)
        spin = state.uniform("vorticity")
        close(spin, np.where(state.uniform("density") > 0, 5, 0))


def test_without_a_solid_in_the_grid_a_field_of_that_name_means_nothing():
    grid = grid_of((13, 10))
    state = Snapshot(Shaped(tree_of(grid), {"density": lambda x, y, z: 2, "solid": lambda x, y, z: 1}).frame)
    close([state.integral("density"), state.integral("solid")], [2.6, 1.3])


@pytest.mark.parametrize("kind", ["snapshot", "checkpoint"])
def test_swirl_counts_in_the_motion_and_gives_the_angular_momentum(kind):
    values = {"density": 2, "velocity_x": 1, "velocity_y": 2, "pressure": 5, "velocity_phi": 2}
    others = {"density": 2, "momentum_x": 2, "momentum_y": 4, "energy": 5 / (GAMMA - 1) + 9, "momentum_phi": 4}
    fields = {name: lambda x, y, z, n=n: n for name, n in (values if kind == "snapshot" else others).items()}
    state = Snapshot(Shaped(tree_of(grid_of((13, 10), "cylindrical", inner=0.2)), fields, kind=kind).frame)
    for name, value in (values | others | {"speed": 3, "mach": 3 / np.sqrt(GAMMA * 2.5)}).items():
        close(state.range(name), value)
    close(state.integral("angular_momentum"), 4 * 2 * np.pi * (1.3**3 - 0.2**3) / 3)


@pytest.mark.parametrize("level", [0, FINEST])
def test_projections_count_the_fluid_only(level):
    made = shaped("padded solid box", body=lambda x, y, z: ((np.hypot(x - 0.5, y) < 0.4) | (z > 1.55)) * 1.0)
    state, fine, fluid, halvings = Snapshot(made.frame), made.fine, made.fluid, FINEST - level

    def columns(values):
        return summed(values.mean(axis=2), halvings, np.mean)

    mass, share = columns(fine["density"] * fluid), columns(fluid)
    assert (share == 0).any()
    close(state.projection("density", "z", level=level), 0.7 * mass)
    close(state.projection("solid", "z", level=level), 0.7 * (1 - share))
    close(state.projection("density", "z", "mean", level=level), mass / np.where(share > 0, share, 1))
    weighted = columns(fine["pressure"] * fine["density"] * fluid) / np.where(share > 0, mass, 1)
    close(state.projection("pressure", "z", weight="density", level=level), weighted)
    least = summed(np.where(fluid > 0, fine["density"], np.inf).min(axis=2), halvings, np.min)
    close(state.projection("density", "z", "min", level=level), np.where(share > 0, least, 0))


@every_mesh
def test_norms_are_means_over_what_is_fluid_in_both(mesh):
    a = shaped(mesh)
    grid = replace(a.frame.tree.grid, block=6)
    b = Shaped(tree_of(grid, seed=1), {"density": lambda x, y, z: 2 + x}, body=lambda x, y, z: (x + y < 0.2) * 1.0)
    weights, error = np.minimum(a.fluid, b.fluid) * a.volumes, abs(a.fine["density"] - b.fine["density"])
    expected = (
        np.average(error, weights=weights),
        np.average(error**2, weights=weights) ** 0.5,
        error[weights > 0].max(),
    )
    close(list(diff(Snapshot(a.frame), Snapshot(b.frame))["density"].values()), expected)


@every_mesh
def test_the_cell_error_is_against_means_over_the_fluid(mesh):
    grid = grid_of(*MESHES[mesh])
    coarse = Snapshot(Shaped(tree_of(grid), {"density": lambda x, y, z: flow(grid)["density"](x, y, z) + 0.25}).frame)
    finer = replace(grid, cells=tuple(count << FINEST for count in grid.cells), block=6)
    close(cell_error(coarse, Snapshot(Shaped(tree_of(finer, 0), finest=0).frame), "density"), 0.25)


def test_unrelated_padded_grids_are_compared_over_the_domain():
    a, b = (
        Snapshot(Shaped(tree_of(grid_of((cells,), "spherical"), 0), {"density": field}, finest=0).frame)
        for cells, field in ((10, lambda x, y, z: (x > 0.65) * 1.0), (7, lambda x, y, z: 0))
    )
    close(diff(a, b)["density"]["l1"], 7 / 8)


def test_other_coordinates_are_not_compared():
    a, b = Snapshot(shaped("sphere").frame), Snapshot(shaped("disc").frame)
    for compare in (diff, lambda a, b: cell_error(a, b, "density")):
        with pytest.raises(InputError, match=r"coordinates differ: .* spherical, and .* cylindrical"):
            compare(a, b)


def test_exports_add_the_solid(tmp_path):
    made = shaped("padded solid cylinder")
    state = Snapshot(made.frame)
    for ending in ("npz", "csv"):
        export(state, state.region(None, None), ["density"], tmp_path / f"a.{ending}")
    with np.load(tmp_path / "a.npz") as arrays:
        close([arrays["density"], arrays["solid"]], [made.fine["density"], made.fine["solid"]])
    assert (tmp_path / "a.csv").read_text().startswith("x,y,density,solid\n")
    rasterio = pytest.importorskip("rasterio")
    export(state, state.region(None, None), ["density"], tmp_path / "a.tif")
    with rasterio.open(tmp_path / "a.tif") as tif:
        close(tif.read(1)[::-1].T, np.where(made.fluid > 0, made.fine["density"], np.nan))
        close(tif.read(2)[::-1].T, made.fine["solid"])


def test_an_exported_projection_has_the_solids_share_of_each_column(tmp_path):
    made = shaped("padded solid box")
    region = CellRegion.covering(made.frame.tree.grid, FINEST, along="y")
    export(Snapshot(made.frame), region, ["density"], tmp_path / "a.npz", Projection.along("y", "max", None))
    with np.load(tmp_path / "a.npz") as arrays:
        close(arrays["solid"], made.fine["solid"].mean(axis=1))
        close(arrays["max_y(density)"], made.fine["density"].max(axis=1))


def test_a_window_may_call_the_axes_r_and_z():
    made = shaped("cylinder")
    r, z = faces(made.frame.tree.grid, FINEST)
    close(
        Snapshot(made.frame).uniform("density", window={"r": r[[3, 9]], "z": z[[1, 5]]}), made.fine["density"][3:9, 1:5]
    )


@pytest.mark.parametrize(("mesh", "unit"), [("disc", "kg/m"), ("cylinder", "kg"), ("sphere", "kg")])
def test_totals_have_the_units_of_true_volumes(tmp_path, mesh, unit):
    cells, coordinates, _ = MESHES[mesh]
    tables = {"output": {"units": {"length": "m", "mass": "kg", "time": "s"}}}
    tables["mesh"] = {"cells": cells, "coordinates": coordinates}
    frame = Shaped(tree_of(grid_of(cells, coordinates)), **tables).frame
    assert str(Snapshot(frame).unit_labels().total("density")) == unit
    (tmp_path / "case.toml").write_text(CASE_HEADING.format(name="shaped") + "\n" + frame.case)
    (tmp_path / "history.csv").write_text("step,time,dt,total_density\n1,0.1,0.1,2\n2,0.2,0.1,2\n")
    curves = RunTable.read(tmp_path / "history.csv").chosen(["density"], [])
    assert [str(curve.unit) for curve in curves] == [unit]
