"""`amr run`, `amr cases` and `amr check`: what they print, and their exit statuses."""

import os
import re
import time

import psutil
import pytest
from running import PATIENCE, TUBE, checkpoints, command, contents, run_arguments, started, summary

PNG = b"\x89PNG"


def test_a_run_prints_plain_lines_and_writes_its_files(device, tmp_path):
    done = command("run", "sod", "--device", device, "--set", "compute.workers=1", cwd=tmp_path)
    assert (done.returncode, done.stderr) == (0, "")
    assert re.search(rf"(?s)^Device: {device}.*step 0  t = 0 of 0.2.*Finished at t = 0.2", done.stdout)
    assert "\x1b" not in done.stdout
    files = contents(tmp_path / "output/sod")
    frames = {"sod_hdf5_chk_0000.hdf", "sod_hdf5_plt_cnt_0000.hdf", "sod_hdf5_plt_cnt_0001.hdf"}
    assert set(files) == {"case.toml", "history.csv", "mesh.png", "summary.json", *frames}
    assert files["mesh.png"].startswith(PNG)


def test_one_command_starts_carries_on_and_finds_the_run_finished(cli, make_case, tmp_path):
    arguments = run_arguments(make_case(TUBE), tmp_path / "run", "--resume")
    first = cli(0, *arguments, "--set", "time.max_steps=3").out
    assert "starting from t = 0" in first
    assert "Stopped by time.max_steps" in first
    assert "Resuming from" in cli(0, *arguments).out
    assert "already finished" in cli(0, *arguments).out


def test_the_commands_times_count_from_the_start_of_its_process(cli, make_case, tmp_path, monkeypatch):
    monkeypatch.setattr("amr.cli.run.PROCESS_BEGAN", time.perf_counter() - 1e6)
    cli(0, *run_arguments(make_case(TUBE, time__max_steps=3), tmp_path / "run"))
    found = summary(tmp_path / "run")
    assert 1e6 < found["setup_seconds"] < found["wall_seconds"] - found["loop_seconds_with_files"]


def test_with_a_second_core_another_process_draws_the_picture_and_ends(cli, make_case, tmp_path, monkeypatch):
    monkeypatch.setattr("amr.cli.run.usable_cores", lambda: 2)
    monkeypatch.setattr("amr.analysis.save_mesh_picture", lambda *_: pytest.fail("drawn by the run"))
    children = psutil.Process().children()
    cli(0, *run_arguments(make_case(TUBE), tmp_path / "run"))
    assert contents(tmp_path / "run")["mesh.png"].startswith(PNG)
    cli(2, "run", "sdo")
    assert psutil.Process().children() == children


def test_a_failed_run_has_status_1_a_summary_and_a_picture(cli, make_case, tmp_path):
    folder, case = tmp_path / "run", make_case(TUBE, boundary__x_lower={"pressure": "where(t < 0.15, 1, -1)"})
    message = cli(1, *run_arguments(case, folder)).err
    assert re.search(r"Pressure turned negative at t = \S+, near \(", message)
    assert str(checkpoints(folder)[-1]) in message
    assert summary(folder)["status"] == "failed"
    assert summary(folder)["retries"] > 0
    assert contents(folder)["mesh.png"].startswith(PNG)


@pytest.mark.parametrize("name", ["run", "check"])
@pytest.mark.parametrize(
    ("setting", "named"),
    [
        ("mesh.max_levle=1", "mesh.max_level"),
        ("initial.pressure=x - 0.5", r"pressure.* \(?0\.\d+"),
        ("initial.density=sqrt(x - 0.5)", r"density.* \(?0\.\d+"),
        ("initial.velocity_x=exp(2000 * x)", r"velocity_x.* \(?0\.\d+"),
    ],
)
def test_bad_input_has_status_2_before_compiling(cli, device, tmp_path, name, setting, named):
    printed = cli(2, name, "sod", "--set", setting, "--set", f"compute.device={device}")
    assert re.search(named, printed.err)
    assert "Compiling" not in printed.out
    assert not contents(tmp_path)


def test_an_output_that_is_a_file_has_status_2(cli, device, tmp_path):
    (tmp_path / "notes").write_text("mine")
    assert "notes as the output folder: it is a file" in cli(2, "run", "sod", "-o", "notes", "--device", device).err
    assert contents(tmp_path) == {"notes": b"mine"}


def test_cuda_without_a_gpu_has_status_2(tmp_path):
    done = command("run", "sod", "--device", "cuda", cwd=tmp_path, env=os.environ | {"CUDA_VISIBLE_DEVICES": ""})
    assert done.returncode == 2
    assert "no usable GPU" in done.stderr
    assert not contents(tmp_path)


def test_a_closed_pipe_does_not_cost_the_run(make_case, tmp_path):
    with started(*run_arguments(make_case(TUBE), tmp_path / "run")) as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait(PATIENCE)) == ("", 0)
    assert summary(tmp_path / "run")["status"] == "finished"


def test_a_listed_case_can_be_printed_and_checked(cli, tmp_path):
    assert re.search(r"(?m)^sod +\w+", cli(0, "cases").out)
    (tmp_path / "mine.toml").write_text(cli(0, "cases", "sod").out, encoding="utf-8")
    assert re.search(r"(?s)mine is valid.*Memory: \d", cli(0, "check", "mine.toml").out)
    assert "sod" in cli(2, "cases", "sdo").err


def test_check_refuses_a_root_level_beyond_the_memory_limit(cli):
    assert "root level alone needs" in cli(2, "check", "blast2d", "--set", "compute.memory_limit=1 MB").err
