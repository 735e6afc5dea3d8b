"""Stock yt finds its ("gas", ...) fields in the files of a gas, and in no others."""

import tracemalloc
import zlib
from dataclasses import replace

import h5py
import numpy as np
import pytest
from synthetic import gas, gas_frame, island_frame, make_frame, make_grid, make_tree, ramp, ramp_integral

import amr
from amr.errors import InputError
from amr.storage import FrameFile, Grid, checkpoint_name, read_frame, snapshot_name, write_frame

yt = pytest.importorskip("yt")

AIR = '[equations]\nkind = "euler"\ngamma = 1.3\ngas_constant = 287.0\n'
FLASH_NAMES = {"dens", "velx", "vely", "velz", "pres", "temp"}
CLASSES = """
import taichi as ti
from solvers import Equations, Euler

class Dusty(Euler):
    gamma, tracers = 1.25, ("dust",)

class Stiffened(Euler):
    @ti.func
    def sound_speed(self, w):
        return ti.sqrt(self.gamma * (w[2] + 1) / w[0])

class Lookalike(Equations):
    fields, parameters, gamma = ("density", "velocity_x", "pressure", "crossflow"), ("gamma",), 2.0
    resting_fields = ("velocity_x", "crossflow")

    @ti.func
    def flux(self, w, axis: ti.template()):
        return w

    @ti.func
    def wave_speeds(self, w, axis: ti.template()):
        return 1.0, 1.0
"""


@pytest.fixture
def load(tmp_path):
    opened = []

    def load(frame, case=None):
        name = snapshot_name if frame.kind == "snapshot" else checkpoint_name
        path = tmp_path / name("a", len(opened))
        write_frame(path, replace(frame, case=case or frame.case))
        opened.append(yt.load(path))
        return opened[-1]

    yield load
    for data in opened:
        data.close()


def exact(cells, dimensions):
    """The made-up gas at the cells' centres, with no motion along unused axes."""
    position = [cells["index", axis].d * (number < dimensions) for number, axis in enumerate("xyz")]
    still = {f"velocity_{axis}": 0 * position[0] for axis in "xyz"}
    return still | {name: field(*position) for name, field in gas(dimensions).items()}


def found(data):
    usual = {"density", "mass", "velocity_x", "pressure", "temperature", "sound_speed", "specific_thermal_energy"}
    return {name for kind, name in data.derived_field_list if kind == "gas"} & usual


@pytest.mark.parametrize(("dimensions", "dtype"), [(1, float), (2, float), (3, float), (2, np.float32)])
def test_the_usual_fields_have_the_cases_values(load, dimensions, dtype):
    frame = gas_frame(dimensions, dtype=dtype)
    data = load(frame, AIR)
    leaves, tolerance = data.all_data(), 100 * float(np.finfo(dtype).eps)
    for cells in (leaves, data.sphere("c", 0.4), data.covering_grid(0, data.domain_left_edge, data.domain_dimensions)):
        w = exact(cells, dimensions)
        speed = np.sqrt(sum(w[f"velocity_{axis}"] ** 2 for axis in "xyz"))
        sound = np.sqrt(1.3 * w["pressure"] / w["density"])
        derived = {
            "temperature": w["pressure"] / (287 * w["density"]),
            "velocity_magnitude": speed,
            "sound_speed": sound,
            "mach_number": speed / sound,
            "kinetic_energy_density": w["density"] * speed**2 / 2,
        }
        for name, values in (w | derived).items():
            assert values.size > 3
            np.testing.assert_allclose(cells["gas", name].d, values, atol=tolerance * abs(values).max(), rtol=0)
    assert float(leaves["gas", "mass"].sum()) == pytest.approx(ramp_integral(frame.tree.grid), rel=tolerance)
    assert all(np.array_equal(leaves["flash", name].d, leaves["gas", name].d) for name in frame.fields)


@pytest.mark.filterwarnings("ignore:Something went wrong")  # yt says so at the edges of levels in 1D and 2D
@pytest.mark.parametrize(("dimensions", "vorticity"), [(2, (0, 0, 5)), (3, (5, 0.5, 5))])
def test_vorticity_and_gradients_are_those_of_the_flow(load, dimensions, vorticity):
    data = load(make_frame(make_tree(make_grid(dimensions, block=8, periodic=True)), gas(dimensions)))
    inside = data.sphere("c", 0.25)  # the flow jumps at the sides
    assert len(set(inside["index", "grid_level"].d)) > 1
    for axis, value in zip("xyz", vorticity, strict=True):
        np.testing.assert_allclose(inside["gas", f"vorticity_{axis}"].d, value, atol=1e-10)
    np.testing.assert_allclose(inside["gas", "density_gradient_y"].d, 2 + 0.5 * inside["index", "x"].d, rtol=1e-10)


@pytest.mark.parametrize("dimensions", [2, 3])
def test_the_plots_of_yts_manual(load, tmp_path, dimensions):
    frame = gas_frame(dimensions)
    data, grid = load(frame, AIR), frame.tree.grid
    cells, density, temperature, mass = data.all_data(), ("gas", "density"), ("gas", "temperature"), ("gas", "mass")
    w = exact(cells, dimensions)
    heat, weight = w["pressure"] / (287 * w["density"]), w["density"] * cells["index", "cell_volume"].d

    cut = yt.SlicePlot(data, "z", temperature).annotate_velocity().annotate_grids()
    at = exact(cut.data_source, dimensions)
    np.testing.assert_allclose(cut.data_source[temperature].d, at["pressure"] / (287 * at["density"]))
    column = yt.ProjectionPlot(data, "z", density, buff_size=(80, 48))  # a pixel to a finest cell
    assert column.frb[density].d.mean() * grid.width[:2].prod() == pytest.approx(ramp_integral(grid))
    phases = yt.PhasePlot(cells, density, temperature, mass, weight_field=None)
    edges = phases.profile.x_bins.d, phases.profile.y_bins.d
    assert phases.profile[mass].d.sum() == pytest.approx(ramp_integral(grid), rel=1e-2)  # yt can drop the extremes
    assert edges[1][[0, -1]] == pytest.approx([heat.min(), heat.max()])
    for plot in (cut, column, phases, yt.ProfilePlot(data.sphere("c", 0.4), ("index", "radius"), temperature)):
        assert plot.save(str(tmp_path / "plot.png"))

    profile = yt.create_profile(cells, density, temperature, 3, {density: (9, 27)}, {density: False}, weight_field=mass)
    sums = [np.histogram(w["density"], 3, (9, 27), weights=values)[0] for values in (weight * heat, weight)]
    np.testing.assert_allclose(profile[temperature].d * sums[1], sums[0])


def test_a_run_is_a_time_series(tmp_path):
    for number in range(3):
        fields = gas(2) | {"pressure": lambda x, y, z, n=number: (n + 1) * ramp(x, y, z)}
        write_frame(tmp_path / snapshot_name("a", number), make_frame(make_tree(make_grid(2)), fields, time=number / 4))
    series = yt.load(tmp_path / "a_hdf5_plt_cnt_????.hdf")
    hottest = [(float(data.current_time), float(data.all_data().max(("gas", "temperature")))) for data in series]
    np.testing.assert_allclose(hottest, [(0, 1), (0.25, 2), (0.5, 3)])


def test_an_isothermal_gas_has_a_pressure_and_its_own_speed_of_sound(load, make_case):
    case = make_case("sod", equations={"kind": "euler", "sound_speed": 3, "gas_constant": 2}, initial={"density": 1})
    frame = make_frame(make_tree(make_grid(1)), {"density": ramp, "velocity_x": lambda x, y, z: -6})
    cells = load(frame, case.to_toml(hashes=True)).all_data()
    np.testing.assert_allclose(cells["gas", "pressure"].d, 9 * exact(cells, 1)["density"], rtol=1e-14)
    for name, value in {"temperature": 4.5, "sound_speed": 3, "mach_number": 2}.items():
        np.testing.assert_allclose(cells["gas", name].d, value, rtol=1e-14)


def test_a_checkpoint_gives_only_its_density_and_mass(load):
    frame = make_frame(make_tree(make_grid(1)), dict.fromkeys(("density", "momentum_x", "energy"), ramp), "checkpoint")
    data = load(frame)
    assert found(data) == {"density", "mass"}
    assert float(data.all_data()["gas", "mass"].sum()) == pytest.approx(ramp_integral(frame.tree.grid))


@pytest.mark.parametrize(
    ("name", "fields"),
    [
        ("Dusty", {"density", "mass", "velocity_x", "pressure", "temperature", "sound_speed"}),
        ("Stiffened", {"density", "mass", "velocity_x", "pressure"}),
        ("Lookalike", set()),
    ],
)
def test_a_users_class_gives_what_is_known_of_it(load, make_case, tmp_path, name, fields):
    (tmp_path / "mine.py").write_text(CLASSES)
    case = make_case("sod", equations={"kind": f"{tmp_path / 'mine.py'}:{name}"}, refine__fields=["density"])
    values = {field: gas(1).get(field, ramp) for field in case.physics().shown_fields}
    data = load(make_frame(make_tree(make_grid(1)), values), case.to_toml(hashes=True))
    assert found(data) == fields
    assert getattr(data, "gamma", None) == (1.25 if name == "Dusty" else None)


def test_water_and_advection_are_no_gas(load):
    assert not found(load(island_frame(levels=0)))
    assert not found(load(make_frame(make_tree(make_grid(1)), {"value": ramp}, equations="advection")))


@pytest.mark.parametrize("name", ["temp", "dens", "pres", "velx", "velz", "eint"])
def test_a_tracer_keeps_a_name_that_flash_uses(load, name):
    frame = make_frame(make_tree(make_grid(1)), gas(1) | {name: lambda x, y, z: 0.25})
    data = load(frame)
    assert (data.all_data()["flash", name].d == 0.25).all()
    assert (read_frame(data.filename).fields[name] == 0.25).all()
    added = {name for _, name in data.field_list} - set(frame.fields)
    assert added == (FLASH_NAMES - {"temp"} if name == "temp" else set())


def test_only_the_temperature_takes_space_and_it_is_checked_but_no_field(tmp_path):
    frame, path = gas_frame(2), tmp_path / "a.hdf"
    write_frame(path, frame)
    assert FLASH_NAMES & set(FrameFile(path).tables) == {"temp"}
    assert amr.open(path).fields == tuple(frame.fields)
    with h5py.File(path) as file:
        assert all(file[name].attrs["crc32"] == zlib.crc32(file[name][()].tobytes()) for name in FLASH_NAMES)
        assert set(file["VTKHDF/Level0/CellData"]) == {*frame.fields, "vtkGhostType"}
        place = file["temp"].id.get_offset()
    damaged = bytearray(path.read_bytes())
    damaged[place] ^= 1
    path.write_bytes(damaged)
    with pytest.raises(InputError, match="'temp' does not match its checksum"):
        amr.open(path).verify()


def test_the_temperature_is_never_whole_in_memory(tmp_path):
    tree = make_tree(Grid((0.0,) * 2, (1.0,) * 2, (2304,) * 2, 256, (False,) * 2), 0)  # over one piece
    frame = make_frame(tree, {"density": ramp, "pressure": gas(2)["pressure"]})
    tracemalloc.start()
    write_frame(tmp_path / "a.hdf", frame)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < frame.fields["density"].nbytes / 8
    expected = frame.fields["pressure"] / frame.fields["density"]
    with h5py.File(tmp_path / "a.hdf") as file:
        assert np.array_equal(file["temp"], expected) and file["temp"].attrs["crc32"] == zlib.crc32(expected)
