import csv
import json
import math
import shlex
import shutil
import signal
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from typer.testing import CliRunner

import amr
from amr.case import parse_override
from amr.cli import app
from amr.errors import InputError, RunError
from amr.study import sweep
from amr.study.conduct import conduct
from amr.study.folder import StudyFolder
from amr.study.plan import Options
from amr.study.results import Results
from amr.study.text import study_text

TUBE = {"refine.tolerance": 0.01, "mesh.cells": [64], "mesh.max_level": 2}
QUICK = Options(tolerances=[0.1], blocks=[16], repeats=1)  # one block size, so one kernel


@pytest.fixture(scope="module")
def tube(make_case):
    return make_case("sod", **TUBE)


@pytest.fixture(scope="module")
def studied(tube, tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    return folder, conduct(tube, folder, replace(QUICK, blocks=[8]))


@pytest.fixture
def copied(studied, tmp_path):
    return shutil.copytree(studied[0], tmp_path / "copy")


@pytest.fixture
def trials(monkeypatch):
    """The cases that the sweep runs from now on."""
    made, trial = [], sweep.Trial
    monkeypatch.setattr(sweep, "Trial", lambda case: made.append(case) or trial(case))
    return made


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def final(case, field, level):
    simulation = amr.Simulation(case)
    simulation.advance()
    return simulation.snapshot().uniform(field, level)


def test_levels_tolerances_and_blocks_are_swept_beside_uniform_runs(studied):
    folder, _ = studied
    rows = list(csv.DictReader((folder / "study.csv").read_text().splitlines()))
    assert [row["finest_cells"] for row in rows if row["kind"] == "uniform"] == ["64", "128", "256", "512"]
    adaptive = [(row["level"], row["tolerance"], row["block"]) for row in rows if row["kind"] == "adaptive"]
    assert adaptive[:4] == [(level, tolerance, "16") for level in "12" for tolerance in ("0.1", "0.01")]
    assert [block for *_, block in adaptive[4:]] == ["8"]
    record = json.loads((folder / "study.json").read_text())
    assert record["status"] == "finished" and record["reference"]["cells"] == [512]
    assert [float(row["error"]) for row in rows] == [run["error"] for run in record["runs"]]
    assert Image.open(folder / "study.png").width > 2000


@pytest.mark.long
def test_weno_is_tried_until_it_meets_the_error(make_case, tmp_path):
    wave = {"density": "1 + 1e-3 * sin(2 * pi * x)", "velocity_x": 1, "pressure": 1}
    case = make_case("sod", **TUBE | {"initial": wave, "boundary.default": "periodic", "refine.tolerance": 1e-12})
    results = conduct(case, tmp_path, replace(QUICK, tolerances=[1e-12]))
    coarsest = results.finished("weno")[0]
    assert (coarsest.level, coarsest.tolerance) == (0, None)
    assert coarsest.cell_error < results.recommended["own"]["cell_error"]
    weno = final(case.with_overrides({"scheme.reconstruction": "weno", "mesh.max_level": 0}), "density", 0)
    reference = final(case.with_overrides({"mesh.cells": [512], "mesh.max_level": 0}), "density", 0)
    assert coarsest.cell_error == pytest.approx(abs(weno - reference.reshape(64, 8).mean(axis=1)).mean(), rel=1e-6)
    assert [run.level for run in results.finished("weno")] == [0, 1]
    assert results.reconstruction["seconds"] == min(run.loop_seconds for run in results.finished("weno"))


def test_errors_are_mean_differences_from_the_reference(studied, tube):
    reference = final(tube.with_overrides({"mesh.cells": [512], "mesh.max_level": 0}), "density", 0)
    own = studied[1].recommended["own"]
    assert own["error"] == pytest.approx(np.abs(final(tube, "density", 3) - reference).mean(), rel=1e-12)


def test_a_uniform_run_updates_every_cell_on_every_step(studied):
    for run in studied[1].finished("uniform"):
        assert run.leaf_cell_updates == run.steps * 64 * 2**run.level


def test_the_mesh_is_followed_from_start_to_end(studied):
    detail = studied[1].detail
    assert (detail["times"][0], detail["times"][-1]) == (0, 0.2)
    assert set(detail["blocks_per_level"][0]) == {64 // 16}
    assert len(detail["blocks_per_level"]) == 3 and "update" in detail["seconds_by_phase"]


def test_the_recommended_settings_give_the_recommended_error(studied, tube):
    last = study_text(studied[1]).splitlines()[-1]
    flags = shlex.split(last)[1::2] if last.startswith("--set") else []
    case = tube.with_overrides(dict(map(parse_override, flags)))
    reference = final(tube.with_overrides({"mesh.cells": [512], "mesh.max_level": 0}), "density", 0)
    level = int(math.log2(512 / case.mesh.cells[0]))
    assert np.abs(final(case, "density", level) - reference).mean() == pytest.approx(studied[1].recommended["error"])


@pytest.mark.parametrize("stop_after", [2, 6])
def test_a_stopped_study_resumes_without_repeating_a_run(studied, tube, tmp_path, trials, stop_after):
    def interrupt(_):
        if len(trials) == stop_after:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        conduct(tube, tmp_path, QUICK, say=interrupt)
    record = json.loads((tmp_path / "study.json").read_text())
    assert record["status"] == "unfinished" and len(record["runs"]) == stop_after
    results = conduct(tube, tmp_path, QUICK, resume=True)
    assert len(trials) == 4 + 4 + len(results.finished("weno")) + 1  # uniform, adaptive, WENO and profiled
    assert [run.error for run in results.runs] == [run.error for run in studied[1].runs if run.block == 16]


def test_a_deleted_reference_is_made_again(studied, tube, copied):
    shutil.rmtree(copied / "study_work")
    results = conduct(tube, copied, replace(QUICK, tolerances=[0.0100000001]), resume=True)
    assert results.finished("adaptive")[-1].error == pytest.approx(studied[1].recommended["own"]["error"])


def test_earlier_work_is_never_touched_unasked(tube, copied):
    before = contents(copied)
    with pytest.raises(InputError, match="already holds a study"):
        conduct(tube, copied, QUICK)
    with pytest.raises(InputError, match="another case"):
        conduct(tube.with_overrides({"time.end": 0.1}), copied, QUICK, resume=True)
    with pytest.raises(InputError, match="another --field"):
        conduct(tube, copied, replace(QUICK, field="pressure"), resume=True)
    with pytest.raises(InputError, match="has no field"):
        conduct(tube, copied, replace(QUICK, field="presure"), overwrite=True)
    with closing(StudyFolder(copied, Results({}, "sod"), True, False)), pytest.raises(InputError, match="Another"):
        conduct(tube, copied, QUICK, overwrite=True)
    assert contents(copied) == before


@pytest.mark.parametrize(("name", "text"), [("study.json", "[1]"), ("study.json", "{"), ("study.csv", "mine")])
def test_files_that_are_not_a_study_are_not_resumed(tube, tmp_path, name, text):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match="--overwrite"):
        conduct(tube, tmp_path, QUICK, resume=True)
    assert contents(tmp_path) == {tmp_path / name: text.encode()}


def test_overwriting_removes_only_the_study(tube, copied):
    (copied / "notes.txt").write_text("mine")
    results = conduct(tube, copied, replace(QUICK, field="pressure", reference_minutes=0), overwrite=True)
    assert (copied / "notes.txt").read_text() == "mine"
    assert results.reference["cells"] == [128] and "--reference-minutes" in results.reference["limit"]
    assert max(run.level for run in results.runs) == 1  # a reference cannot judge what is finer than itself


def test_a_uniform_case_is_compared_with_refinement_of_a_coarser_root(make_case, tmp_path):
    results = conduct(make_case("sod", mesh__cells=[128], mesh__max_level=0, time__max_steps=3), tmp_path, QUICK)
    assert [run.finest_cells for run in results.finished("uniform")] == [[32], [64], [128], [256]]
    assert {run.level for run in results.finished("adaptive")} == {1, 2}
    assert results.recommended["own"]["finest_cells"] == [128] and results.recommended["own"]["steps"] > 3


def test_the_reference_is_the_finest_run_that_fits(studied, tube, tmp_path):
    needs = [run.memory_bytes for run in studied[1].finished("uniform")]
    case = tube.with_overrides({"compute.memory_limit": f"{(needs[2] + needs[3]) // 2} B"})
    results = conduct(case, tmp_path, replace(QUICK, tolerances=[math.inf]))
    assert results.reference["cells"] == [256] and "512 cells" in results.reference["limit"]
    assert Results.from_json((tmp_path / "study.json").read_text()).runs == results.runs


def test_a_run_that_fails_is_recorded_and_the_study_goes_on(tube, tmp_path, monkeypatch):
    def trial(case, real=sweep.Trial):
        if case.refine.tolerance == 0.1:
            raise RunError("The mesh outgrew the pool.\nAdvice.")
        return real(case)

    monkeypatch.setattr(sweep, "Trial", trial)
    results = conduct(tube, tmp_path, replace(QUICK, reference_level=1))
    assert "Failed: 1 level, tolerance 0.1, blocks of 16. The mesh outgrew the pool." in study_text(results)
    assert results.recommended["failure"] is None


def test_a_study_says_that_refinement_did_nothing_and_its_advice_helps(tube, tmp_path):
    blind = tube.with_overrides({"refine.tolerance": 3})
    results = conduct(blind, tmp_path, replace(QUICK, tolerances=[math.inf]))
    record = json.loads((tmp_path / "study.json").read_text())
    stall = record["refinement"]["stall"]
    assert not record["refinement"]["lowered_error"] and (stall["level"], stall["cause"]) == (0, "unrefined")
    assert stall["message"] in study_text(results) and "(add --resume --tolerances 1,0.3)" in stall["message"]
    assert [run["speed_up"] for run in record["runs"] if run["kind"] == "adaptive"] == [None] * 4
    assert record["recommended"]["overrides"]["mesh.max_level"] == "0"  # the clock picks among uniform meshes

    found = conduct(blind, tmp_path, replace(QUICK, tolerances=[1, 0.3]), resume=True).refinement
    assert found["lowered_error"] and found["stall"]["better_tolerance"] == 0.3


def test_refinement_that_works_draws_no_warning(studied):
    assert studied[1].refinement["lowered_error"] and studied[1].refinement["stall"] is None


def test_a_field_with_no_error_is_refused(tube, tmp_path):
    with pytest.raises(InputError, match="no error to measure"):
        conduct(tube.with_overrides({"initial.density": 1, "initial.pressure": 1}), tmp_path, QUICK)


def test_the_command_times_mechanisms_that_leave_the_solution_alone(device, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(signal, "signal", lambda *_: signal.SIG_DFL)
    settings = ["--set", "mesh.cells=[64]", "--set", "mesh.max_level=1", "--device", device]
    result = CliRunner().invoke(app, ["study", "sod", "--mechanisms", "--no-sweep", "--repeats", "1", *settings])
    assert result.exit_code == 0, result.exception
    found = json.loads((tmp_path / "output/sod_study/study.json").read_text())["mechanisms"]
    assert list(found) == ["persistent_queue", "shared_queue", "overlapped_files"]
    assert all(contest["identical"] for contest in found.values())
    assert not list(tmp_path.rglob("*.hdf"))


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--tolerances", "0.1;0.2"], "Write it like"),
        (["--tolerances", "-1"], "refine.tolerance"),
        (["--blocks", "7"], "mesh.block"),
        (["--reference-level", "99"], "mesh.max_level"),
        (["--field", "depth"], "one of density"),
        (["--set", "time.end=0"], "no step to measure"),
        (["--no-sweep"], "nothing to do"),
        (["--resume", "--overwrite"], "Choose one"),
    ],
)
def test_bad_input_is_refused_before_a_folder_is_made(device, tmp_path, monkeypatch, flags, message):
    monkeypatch.setattr(signal, "signal", lambda *_: signal.SIG_DFL)
    result = CliRunner().invoke(app, ["study", "sod", "--device", device, "-o", str(tmp_path / "new"), *flags])
    assert isinstance(result.exception, InputError) and message in str(result.exception)
    assert not (tmp_path / "new").exists()
