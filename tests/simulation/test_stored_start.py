"""Starting from a file or from arrays, and giving water more levels at a resume."""

import pickle

import numpy as np
import pytest
from flows import assert_identical, case_text, own, water
from running import command, no_picture, snapshots, table  # noqa: F401

import amr
from amr.case import parse_case
from amr.case.cautions import CaseWarning

pytestmark = pytest.mark.usefixtures("no_picture")

BLAST = {"density": "1 + 0.3 * x", "pressure": "where(hypot(x - 0.4, y - 0.5) < 0.1, 10, 0.1)"}
TOTALS = ("density", "momentum_x", "momentum_y", "energy")
ISLAND = {"bed": "1.4 * exp(-((x - 0.5)^2 + (y - 0.5)^2) / 0.03) - 1 + 0.02 * sin(40 * x)", "surface": 0}


def gas(initial, cells=(32, 32), levels=0, end=0, block=8, **tables):
    return case_text(cells, initial, end, levels=levels, block=block, boundary="wall", **tables)


def lake(initial, cells=(32, 32), levels=0, end=0, **tables):
    return water(cells, initial, end, levels=levels, block=8, boundary="wall", **tables)


@pytest.fixture
def stored(make_case, tmp_path):
    def run(text, name="first"):
        return str(amr.run(make_case(text), tmp_path / name).output)

    return run


@pytest.fixture
def start(make_case):
    return lambda text, **changes: amr.Simulation(make_case(text, **changes)).snapshot()


def test_the_same_mesh_gets_the_same_state_with_all_its_detail(stored, start):
    old = amr.open(folder := stored(gas(BLAST, levels=3, end=0.04)))
    new = start(gas({"file": folder}, levels=3, refine={"tolerance": "inf"}))
    assert (new.time, new.tree) == (0, old.tree)
    for name in old.fields:
        np.testing.assert_allclose(new.uniform(name), old.uniform(name), rtol=1e-13, atol=1e-15)


@pytest.mark.parametrize(
    ("cells", "levels"), [((16, 16), 0), ((40, 24), 0), ((128, 128), 0), ((24, 56), 3), ((8, 8), 5)]
)
@pytest.mark.parametrize("kind", ["plt_cnt_0001", "chk_0000"])
def test_totals_are_kept_on_any_mesh(stored, start, cells, levels, kind):
    old = amr.open(path := stored(gas(BLAST, levels=2, end=0.04)) + f"/case_hdf5_{kind}.hdf")
    new = start(gas({"file": path}, cells, levels))
    for name in TOTALS:
        assert new.integral(name) == pytest.approx(old.integral(name), rel=1e-13, abs=1e-15)
    assert new.range("pressure")[0] > 0.09


def test_a_part_of_the_domain_is_cut_out_and_a_smooth_flow_stays_second_order(stored, start):
    errors = []
    for cells in (32, 64):
        folder = stored(gas({"density": "2 + sin(3 * x + 2 * y)", "pressure": 1}, (cells, cells)), str(cells))
        zoomed = start(gas({"file": folder}, (88, 88), lower=[0.21, 0.0], upper=[0.58, 0.3])).leaf_cells()
        errors.append(abs(zoomed["density"] - 2 - np.sin(3 * zoomed["x"] + 2 * zoomed["y"])).mean())
        np.testing.assert_allclose(zoomed["pressure"], 1, rtol=1e-13)
    assert errors[1] < errors[0] / 3.5


def test_other_keys_replace_fields_and_may_use_the_files(stored, start):
    old = amr.open(folder := stored(gas(BLAST, end=0.04)))
    keys = {"velocity_x": 0, "pressure": "2 * density * temperature + x"}
    new = start(gas({"file": folder} | keys, equations={"gamma": 5 / 3}))
    assert new.range("velocity_x") == (0, 0)
    for name, formula in (("density",) * 2, ("velocity_y",) * 2, ("pressure", keys["pressure"])):
        np.testing.assert_allclose(new.uniform(name), old.uniform(formula), rtol=1e-13, atol=1e-16)


def test_a_region_holds_the_first_mesh_back(stored, start):
    folder = stored(gas(BLAST, (128, 128)))
    new = start(gas({"file": folder}, levels=2, refine={"regions": [{"where": "x > 0.5", "max_level": 0}]}))
    assert new.sample("level", [[0.1, 0.1], [0.9, 0.1]]).tolist() == [2, 0]


def test_such_a_run_resumes_and_notices_another_file(stored, make_case, tmp_path):
    text = gas({"file": stored(gas(BLAST, end=0.02)), "pressure": "pressure + 1"}, levels=2, end=0.03)
    amr.run(make_case(text), tmp_path / "whole")
    amr.run(make_case(text, time__max_steps=2), tmp_path / "parts")
    again = amr.load_case(tmp_path / "parts" / "case.toml", {"time.max_steps": None})
    assert again == make_case(text, initial__file=again.initial_file.path)
    amr.run(pickle.loads(pickle.dumps(again)), tmp_path / "parts", resume=True)
    assert_identical(amr.open(tmp_path / "parts"), amr.open(tmp_path / "whole"))
    with pytest.raises(amr.InputError, match=r"the file of initial\.file, differs from"):
        amr.run(make_case(text, initial__file=snapshots(tmp_path / "first")[0]), tmp_path / "parts", resume=True)
    with pytest.raises(amr.InputError, match=r"initial\.file lies in .* which this run would write to"):
        amr.run(make_case(text), tmp_path / "first", overwrite=True)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"mesh.upper": [1, 1.5]}, r"initial.file names .* which covers x = 0 to 1, y = 0 to 1, but the domain is"),
        ({"mesh": {"lower": [0], "upper": [1], "cells": [8]}}, "which is 2D, but the mesh is 1D"),
        ({"equations.tracers": ["dye"]}, "initial.dye must be given, since .* has no dye: it holds density, "),
        ({"equations.kind": "shallow_water"}, "initial.bed must be given, since .* has no bed"),
        ({"initial.file": "nowhere"}, "initial.file names .*nowhere, which does not exist"),
        ({"initial.file": 3}, "must be the path of a snapshot"),
        ({"initial.file": __file__}, "is not an HDF5 file"),
        ({"initial.density": "densty * 2"}, "initial.density uses the unknown name"),
        ({f"initial.{name}": 1 for name in ("density", "velocity_x", "velocity_y", "pressure")}, "has no effect"),
    ],
)
def test_a_file_that_cannot_serve_is_refused(stored, changes, message):
    with pytest.raises(amr.InputError, match=message):
        parse_case(gas({"file": stored(gas(BLAST))}), overrides=changes)


def test_bad_values_and_damage_are_found(stored, start, tmp_path):
    text = gas({"file": stored(gas(BLAST))})
    with pytest.raises(amr.InputError, match=r"initial\.pressure is -0\.9 at \(0\.01562"):
        start(text, initial__pressure="pressure - 1")
    path = snapshots(tmp_path / "first")[0]
    path.write_bytes(path.read_bytes().replace(amr.open(path).uniform("density")[0, 0].tobytes(), bytes(8)))
    with pytest.raises(amr.InputError, match="is damaged"):
        start(text)


def test_keys_that_are_left_over_are_pointed_out_and_from_drops_them(stored, device, tmp_path):
    (path := tmp_path / "blast.toml").write_text(gas(BLAST, end=0.02))
    folder = stored(path)
    with pytest.warns(CaseWarning, match="own density and pressure will replace what initial.file holds"):
        amr.load_case(path, {"initial.file": folder})
    (path := tmp_path / "dyed.toml").write_text(gas(BLAST | {"dye": "x"}, equations={"tracers": ["dye"]}))
    assert amr.load_case(path, start_from=folder).initial["dye"].text == "x"
    with pytest.raises(amr.InputError, match="must be the path"):
        amr.load_case(path, start_from=amr.open(folder))
    done = command("run", "blast.toml", "--from", "first", "-o", "second", "--device", device, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    first = next(amr.snapshots(tmp_path / "second"))
    np.testing.assert_allclose(first.uniform("pressure"), amr.open(folder).uniform("pressure"), rtol=1e-13)


@pytest.mark.filterwarnings("ignore::amr.case.cautions.CaseWarning")
@pytest.mark.parametrize(("cells", "levels"), [((32, 32), 0), ((32, 32), 2), ((128, 128), 0), ((72, 56), 1)])
@pytest.mark.parametrize("bed", [{}, {"bed": ISLAND["bed"]}])
def test_a_lake_stays_at_rest(stored, make_case, cells, levels, bed):
    refine = {"regions": [{"where": "true", "min_level": 2}]}
    simulation = amr.Simulation(
        make_case(lake({"file": stored(lake(ISLAND))} | bed, cells, levels, 0.1, refine=refine))
    )
    simulation.advance()
    found = simulation.snapshot().leaf_cells("depth", "bed", "speed")
    np.testing.assert_allclose(found["depth"], np.maximum(-found["bed"], 0), atol=1e-12)
    assert found["speed"].max() < 1e-10


@pytest.mark.parametrize(("cells", "levels"), [((16, 16), 0), ((72, 56), 0), ((32, 32), 2)])
@pytest.mark.parametrize(
    "initial", [{"depth": "0.1 * (hypot(x - 0.4, y - 0.5) < 0.2)"}, {"bed": "x + 0.02 * sin(60 * y)", "depth": 1e-3}]
)
def test_a_flood_and_a_film_keep_their_volume(stored, start, cells, levels, initial):
    old = amr.open(folder := stored(lake(initial, levels=1, end=0.03)))
    new = start(lake({"file": folder} | {"bed": initial.get("bed", 0)}, cells, levels))
    assert new.integral("depth") == pytest.approx(old.integral("depth"), rel=1e-12)
    assert new.range("depth")[0] >= 0
    for name in ("velocity_x", "velocity_y") * (not levels):
        assert new.range(f"abs({name})")[1] <= (1 + 1e-12) * old.range(f"abs({name})")[1]


@pytest.mark.filterwarnings("ignore::amr.case.cautions.CaseWarning")
@pytest.mark.parametrize(
    "changes",
    [
        {"initial__surface": "surface", "mesh__max_level": 2},
        {"boundary__default": "outflow", "mesh__max_level": 2},
        {"boundary__default": "outflow", "mesh__lower": [0.47, 0.3], "mesh__upper": [0.8, 0.55]},
        {"boundary__default": {"kind": "open"}, "mesh__lower": [0.47, 0.3], "mesh__upper": [0.8, 0.55]},
        {"boundary__default": "outlet", "mesh__lower": [0.47, 0.3], "mesh__upper": [0.8, 0.55], "mesh__max_level": 1},
    ],
)
def test_a_lake_stays_at_rest_where_its_shore_meets_an_open_side_or_is_refined_later(stored, make_case, changes):
    refine = {"regions": [{"where": "t > 0.01", "min_level": 2}]}
    text = lake({"file": stored(lake(ISLAND)), "bed": ISLAND["bed"]}, end=0.1, refine=refine)
    simulation = amr.Simulation(make_case(text, **changes))
    simulation.advance()
    found = simulation.snapshot().leaf_cells("depth", "bed", "speed")
    np.testing.assert_allclose(found["depth"], np.maximum(-found["bed"], 0), atol=1e-12)
    assert found["speed"].max() < 1e-10


def test_what_happens_at_a_shore_is_told(stored, make_case):
    folder, everywhere = stored(lake(ISLAND)), {"regions": [{"where": "true", "min_level": 2}]}
    with pytest.warns(CaseWarning, match="whose shore lies in coarser cells"):
        coarse = amr.Simulation(make_case(lake({"file": folder}, (16, 16)))).snapshot()
    assert coarse.integral("depth") == pytest.approx(amr.open(folder).integral("depth"), rel=1e-13)
    with pytest.warns(CaseWarning) as told:
        fine = amr.Simulation(make_case(lake({"file": folder}, levels=2, refine=everywhere))).snapshot()
    assert f"the run starts with {fine.integral('depth'):.7g}" in str(told[0].message)


@pytest.mark.long
@pytest.mark.parametrize("changes", [{}, {"initial__velocity_x": "velocity_x"}, {"mesh__cells": [88]}])
def test_an_equilibrium_stays_at_rest_through_a_chain_of_starts(make_case, tmp_path, changes):
    air = {"gravity": [-1], "equilibrium": {"density": "exp(-x)", "pressure": "exp(-x)"}}
    refine = {"regions": [{"where": "abs(x - 0.5 - t) < 0.1", "min_level": 2}]}
    text = gas({}, [32], end=0.2, equations=air, refine=refine)
    amr.run(make_case(text), tmp_path / "0")
    for n, path in enumerate([snapshots(tmp_path / "0")[-1], tmp_path / "1"], 1):
        result = amr.run(make_case(text, initial__file=path, mesh__max_level=2, **changes), tmp_path / str(n))
        first, last = amr.snapshots(result.output)
        assert first.integral("density") == pytest.approx(amr.open(path).integral("density"), rel=1e-14)
        assert last.range("mach")[1] < 1e-12


def test_a_change_of_volume_on_another_bed_is_told(stored, start):
    folder = stored(lake({"depth": 1}))
    with pytest.warns(CaseWarning, match=r"has a volume of 1 here, and the run starts with 0\.75"):
        assert start(lake({"file": folder, "bed": "0.5 * (x > 0.5)"})).range("surface") == (1, 1)


@pytest.mark.parametrize("first", [0, 1])
def test_water_resumes_with_more_levels(make_case, tmp_path, first):
    refine = {"regions": [{"where": "x < 0.3", "min_level": 3}]}
    still = lake(ISLAND | {"surface": 0.5}, levels=first, end=0.06, refine=refine)
    for name, stops in (("whole", ()), ("parts", ({"time__max_steps": 8},))):
        amr.run(make_case(still, time__max_steps=4), tmp_path / name)
        for stop in (*stops, {}):
            result = amr.run(make_case(still, mesh__max_level=3, **stop), tmp_path / name, resume=True)
    last, history = amr.open(result.output), table(result.output / "history.csv")
    assert_identical(last, amr.open(tmp_path / "whole"))
    assert last.tree.finest == 3
    assert last.range("speed")[1] < 1e-12
    for total in ("total_depth", "total_bed"):
        np.testing.assert_allclose(history[total], history[total][0], rtol=1e-14)
    x, y = (np.array([[0.1], [0.2]]) * 256 // 1 + 0.5) / 256
    exact = 1.4 * np.exp(-((x - 0.5) ** 2 + (y - 0.5) ** 2) / 0.03) - 1 + 0.02 * np.sin(40 * x)
    assert last.sample("bed", np.c_[x, y]) == pytest.approx(exact, abs=2e-4)
    with pytest.raises(amr.InputError, match="the checkpoint has blocks on level 3"):
        amr.run(make_case(still, time__end=1), result.output, resume=True)


CUBES = """
import taichi as ti
from solvers import Equations

class Cubes(Equations):
    fields, primitive_fields = ("cube",), ("side",)

    @ti.func
    def primitive(self, q):
        return q ** (1 / 3)

    @ti.func
    def conserved(self, w):
        return w**3

    @ti.func
    def flux(self, w, axis: ti.template()):
        return w**3

    @ti.func
    def wave_speeds(self, w, axis: ti.template()):
        return 1.0, 1.0
"""


@pytest.mark.long
def test_a_class_with_its_own_conversions_starts_from_a_snapshot(stored, start, tmp_path):
    text = own(tmp_path, CUBES, "Cubes", [32], {"side": "2 + sin(6 * x)"}, 0.1, block=8, boundary="periodic")
    old = amr.open(folder := stored(text))
    np.testing.assert_allclose(start(text, initial={"file": folder}).uniform("side"), old.uniform("side"), rtol=1e-14)
    with pytest.warns(CaseWarning, match="primitive fields are averaged"):
        start(text, initial={"file": folder}, mesh__cells=[16])
    with pytest.raises(amr.InputError, match=r"has no side: it holds cube\. A snapshot of its run may have it"):
        start(text, initial={"file": folder + "/case_hdf5_chk_0000.hdf"})


@pytest.mark.parametrize("saved", [False, True])
def test_an_array_of_the_meshs_shape_is_taken_exactly(start, tmp_path, saved):
    arrays = dict(
        zip(("density", "velocity_x", "pressure"), 1 + np.random.default_rng(0).random((3, 32, 16)), strict=True)
    )
    for name, values in arrays.items():
        np.save(tmp_path / f"{name}.npy", values)
    given = {name: {"file": tmp_path / f"{name}.npy"} for name in arrays} if saved else arrays
    state = start(gas({}, (32, 16)), initial=given | {"velocity_y": "x"})
    np.testing.assert_array_equal(state.uniform("density"), arrays["density"])
    np.testing.assert_allclose(state.uniform("velocity_x"), arrays["velocity_x"], rtol=1e-15)
    np.testing.assert_allclose(state.uniform("pressure"), arrays["pressure"], rtol=1e-3)  # with the shear of x
    for cells in ((32, 16), (16, 8)):
        refined = start(gas({}, cells, levels=2), initial=given)
        assert refined.tree.finest == 2
        np.testing.assert_allclose(refined.uniform("density", int(cells[0] == 16)), arrays["density"], rtol=1e-14)


def test_an_array_is_copied_and_must_be_passed_again_to_resume(make_case, tmp_path):
    density, text = np.ones((32, 32)), gas({"pressure": 1}, end=0.01)
    amr.run(case := make_case(text, initial__density=density), tmp_path)
    density[3, 4] = 2
    assert case.with_overrides({"time.end": 1}).initial["density"].values.max() == 1
    with pytest.raises(amr.InputError, match=r"initial\.density was a Python array"):
        amr.load_case(tmp_path / "case.toml")
    with pytest.raises(amr.InputError, match=r"array or function for initial\.density gives other values"):
        amr.run(make_case(text, initial__density=density, time__end=0.02), tmp_path, resume=True)
    again = amr.load_case(tmp_path / "case.toml", {"initial.density": np.ones((32, 32), int), "time.end": 0.02})
    assert amr.run(again, tmp_path, resume=True).time == 0.02


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (np.ones(32), r"is an array of shape \(32,\), but the mesh is 2D"),
        (1 - np.eye(32, k=3), r"is 0 at index \[0, 3\]. Values must be finite, and above 0"),
        (np.ma.masked_equal(1 + np.eye(32), 2), r"is nan at index \[0, 0\]"),
        (np.ones((32, 32), complex), "must hold real numbers"),
    ],
)
def test_a_bad_array_is_refused(values, message):
    with pytest.raises(amr.InputError, match=f"initial.density {message}"):
        parse_case(gas({"pressure": 1}), overrides={"initial.density": values})


def test_a_transposed_array_is_pointed_out():
    with pytest.warns(CaseWarning, match="the mesh's reversed"):
        parse_case(gas({"pressure": 1}, (32, 16)), overrides={"initial.density": np.ones((16, 32))})


def test_noise_is_even_and_the_same_on_the_device_and_in_any_blocks(start):
    text = gas({"density": "2 + noise(1)", "velocity_x": "noise(2, 0.25)", "pressure": 9}, (64, 64))
    state, other = start(text), start(text, mesh__block=16)
    values = state.uniform("density") - 2
    np.testing.assert_array_equal(other.uniform("density"), state.uniform("density"))
    np.testing.assert_array_equal(state.uniform("2 + noise(1)"), state.uniform("density"))
    assert abs(np.sort(values.ravel()) - np.linspace(-1, 1, 4096)).max() < 0.05
    for others in (np.roll(values, 1, 0), np.roll(values, 1, 1), values.T, state.uniform("noise(2)")):
        assert abs(np.corrcoef(values.ravel(), others.ravel())[0, 1]) < 0.06
    assert len(np.unique(state.uniform("velocity_x").round(12))) == 16
