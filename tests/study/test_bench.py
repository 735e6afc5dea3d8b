import json
import subprocess
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from running import contents, summary
from typer.testing import CliRunner

from amr.analysis import Snapshot
from amr.cli import app
from amr.device import bandwidth, start
from amr.errors import InputError, RunError
from amr.storage import Frame, Grid, Tree
from amr.study import command
from amr.study.bench import ON_CPU, bench, check_blast
from amr.study.shock import find_shock
from amr.study.text import bench_text
from amr.study.trial import Trial

SMALL_BLAST = {"mesh.cells": [32, 32], "mesh.max_level": 2, "time.end": 0.05}


@pytest.fixture(autouse=True)
def short_copies(monkeypatch):
    monkeypatch.setattr(bandwidth, "COPY_BYTES", {"cuda": 2**24, "cpu": 2**22})


@pytest.fixture(autouse=True)
def no_commands(monkeypatch, device):
    monkeypatch.setattr("amr.study.bench.warm_seconds", lambda _: 12.5)
    monkeypatch.setattr("amr.study.bench.finds_gpu", lambda: device == "cuda")


def figures(device, name, overrides, repeats=1, check=True):
    return dict(bench([name], overrides | {"compute.device": device}, repeats, check, print))[name]


def blast_profile(dimensions, radius, refined):
    """A dense shell that ends at a radius, round a denser core. `refined` says which root blocks are split."""
    grid = Grid((-0.5,) * dimensions, (0.5,) * dimensions, (32,) * dimensions, 4, (True,) * dimensions)
    roots = np.indices((8,) * dimensions).reshape(dimensions, -1).T
    parents = roots[refined((roots + 0.5) / 8 - 0.5)]
    children = (2 * parents[:, None] + np.indices((2,) * dimensions).reshape(dimensions, -1).T).reshape(-1, dimensions)
    tree, _ = Tree.sort(grid, [0] * len(roots) + [1] * len(children), np.concatenate([roots, children]))
    cells = np.indices((4,) * dimensions)[::-1].reshape(dimensions, -1).T + 0.5
    r = np.linalg.norm(tree.bounds()[0][:, None] + cells * grid.spacing(tree.level)[:, None], axis=-1)
    density = np.select([r < 0.08, r < 0.15, r < radius], [20.0, 0.2, 3.0], 1.0).reshape(-1, *grid.block_shape)
    return Snapshot(Frame("snapshot", 0.1, 1, tree, {"density": density}, ""))


@pytest.mark.parametrize("dimensions", [2, 3])
@pytest.mark.parametrize("radius", [0.25, 0.4])
def test_the_outer_shock_is_found_wherever_it_is(dimensions, radius):
    shock = find_shock(blast_profile(dimensions, radius, lambda centres: centres[:, 0] < 1), 1)
    assert shock.radius == pytest.approx(radius, abs=1.5 / 64)
    assert (shock.level == 1).all()


@pytest.mark.parametrize(("dimensions", "hole"), [(2, (0.3125, 0.0625)), (3, (-0.1875, 0.1875, -0.1875))])
def test_one_coarse_block_on_the_shock_is_noticed(dimensions, hole):
    shock = find_shock(blast_profile(dimensions, 0.32, lambda centres: (centres != hole).any(axis=1)), 1)
    assert 0 < (shock.level == 0).mean() < 0.1


def test_a_shock_that_has_left_the_box_is_not_found():
    shock = find_shock(blast_profile(2, 0.6, lambda centres: centres[:, 0] < 1), 1)
    assert np.isnan(shock.radius).all() and (shock.level == -1).all()


def test_json_counts_every_cell_of_every_step(device):
    settings = ["--set", "mesh.cells=[64,64]", "--set", "time.max_steps=20", "--set", "time.end=1"]
    result = CliRunner().invoke(app, ["bench", "uniform2d", "--json", "--repeats", "3", "--device", device, *settings])
    found = json.loads(result.stdout[result.stdout.index("{") :])
    assert list(found) == ["uniform2d"]
    found = found["uniform2d"]
    assert found["leaf_cell_updates"] == 64 * 64 * 20
    assert found["loop_seconds"] == sorted(found["loop_seconds_each"])[1]
    assert found["cells_per_second"] * found["loop_seconds"] == pytest.approx(64 * 64 * 20)
    four_doubles_in_and_out = 64 * found["cells_per_second"]
    assert found["bandwidth_share"] == pytest.approx(four_doubles_in_and_out / found["copy_bytes_per_second"])
    assert found["device"] == device and "accurate" not in found
    assert found["wall_seconds"] == 12.5
    assert "12.5 s" in bench_text({"uniform2d": found})


def test_the_command_is_a_whole_run_after_one_of_no_steps_and_leaves_nothing(make_case, tmp_path, monkeypatch):
    run, folders = subprocess.run, []

    def run_and_look(line, **options):
        done, output = run(line, **options), Path(line[line.index("--output") + 1])
        folders.append((summary(output), contents(output)))
        return done

    monkeypatch.setattr(subprocess, "run", run_and_look)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    seconds = command.warm_seconds(make_case("uniform2d", mesh__cells=[64, 64], time__end=1, time__max_steps=5))
    (first, _), (timed, files) = folders
    assert (first["steps"], timed["leaf_cell_updates"]) == (0, 5 * 64 * 64)
    assert {"mesh.png", "uniform2d_hdf5_chk_0000.hdf"} <= set(files)
    assert seconds > timed["loop_seconds"]
    assert not list(tmp_path.iterdir())


def test_a_command_that_fails_gives_its_message(make_case):
    with pytest.raises(RunError, match=r"status 2\. .*pressure"):
        command.warm_seconds(make_case("sod", initial__pressure="x - 0.5"))


def test_a_command_that_fails_costs_no_other_figure(device, monkeypatch, capsys):
    def fail(_):
        raise RunError("The disk is full.")

    monkeypatch.setattr("amr.study.bench.warm_seconds", fail)
    found = figures(device, "uniform2d", {"mesh.cells": [64, 64]})
    assert found["wall_seconds"] is None and found["cells_per_second"] > 0
    assert "The disk is full." in capsys.readouterr().out
    assert "failed" in bench_text({"uniform2d": found})


def test_a_fresh_process_finds_no_gpu_that_is_hidden(device, monkeypatch):
    assert command.finds_gpu() or device == "cpu"
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert not command.finds_gpu()


@pytest.mark.parametrize("options", [[], ["--all"]])
def test_the_standard_four_or_all_are_run_with_their_commands_before_the_device_starts(device, monkeypatch, options):
    events = []
    monkeypatch.setattr("amr.study.bench.warm_seconds", lambda case: events.append(case.name))
    monkeypatch.setattr("amr.study.bench.start", lambda choice: events.append("start") or start(choice))
    monkeypatch.setattr("amr.study.bench.measure", lambda *_, **__: ({}, None))
    result = CliRunner().invoke(app, ["bench", "--json", "--device", device, *options])
    names = list(json.loads(result.stdout[result.stdout.index("{") :]))
    assert names == (list(ON_CPU) if options else ["uniform2d", "uniform3d", "blast2d", "blast3d"])
    assert events == [*names, "start"]


def test_all_and_a_name_are_refused_together():
    assert "not both" in str(CliRunner().invoke(app, ["bench", "blast2d", "--all"]).exception)


def test_a_well_refined_blast_is_accurate(device):
    found = figures(device, "blast2d", SMALL_BLAST)
    assert found["accurate"] is True
    assert found["accuracy"]["reference_cells"] == [128, 128]
    nearest, furthest = found["accuracy"]["shock_radius"]
    assert 0.1 < nearest < furthest < 0.1 + 0.05 * np.sqrt(5 / 3 * 10)  # slower than sound in the hot gas
    assert furthest - nearest < 3 / 128


def test_a_blast_with_part_of_its_shock_left_coarse_does_not_count(device):
    region = {"where": "x > 0 and y > 0 and t > 0.04", "max_level": 1}
    found = figures(device, "blast2d", SMALL_BLAST | {"refine.regions": [region]})
    assert found["accuracy"]["l1"] < found["accuracy"]["l1_one_level_coarser"]
    assert found["accurate"] is False
    assert "NO" in bench_text({"blast2d": found})


def test_a_blast_with_a_sharp_shock_and_a_wrong_density_does_not_count(make_case):
    case = make_case("blast2d", **SMALL_BLAST)
    frame = Trial(case).run().state("density")
    found = check_blast(case, Snapshot(replace(frame, fields={"density": 1.1 * frame.fields["density"]})), print)
    assert found["accuracy"]["rays_on_finest_level"] == found["accuracy"]["rays"]
    assert found["accuracy"]["l1"] == pytest.approx(0.1, rel=0.02)  # a tenth of the mass
    assert found["accurate"] is False


def test_an_unchecked_blast_claims_no_accuracy(device):
    found = figures(device, "blast2d", SMALL_BLAST | {"time.max_steps": 1}, check=False)
    assert found["accurate"] is None
    assert "not checked" in bench_text({"blast2d": found})


@pytest.mark.parametrize(
    ("name", "overrides", "message"),
    [
        ("sod", {}, "no benchmark 'sod'. Choose from uniform2d"),
        ("blast3d", {"mesh.max_levle": 1}, "mesh.max_level"),
        ("uniform2d", {"time.end": 0}, "no step to measure"),
    ],
)
def test_bad_input_is_refused(device, name, overrides, message):
    with pytest.raises(InputError, match=message):
        figures(device, name, overrides)


def test_bandwidth_counts_bytes_read_and_written(device, monkeypatch):
    def two_seconds(_, copy):
        copy()
        return 2.0

    monkeypatch.setattr(bandwidth, "seconds_for", two_seconds)
    assert bandwidth.copy_bandwidth(start(device)) == bandwidth.COPY_BYTES[device]
