"""The tutorial and the page on Python, run as they are written."""

import math
import re
import shlex
from pathlib import Path

import numpy as np
import pytest
import rasterio
from running import command, summary, table

import amr

DOCS = Path(__file__).parents[2] / "docs"


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text(encoding="utf-8"), re.S)


@pytest.mark.long
def test_the_tutorial_goes_from_a_blank_file_to_its_figures(tmp_path, device):
    for name, language in (("slab.toml", "toml"), ("expected.csv", "csv")):
        (tmp_path / name).write_text(blocks("tutorial.md", language)[0], encoding="utf-8")
    for line in "".join(blocks("tutorial.md", "sh")).replace("\\\n", "").splitlines():
        _, *words = shlex.split(line)
        done = command(*words, *["--device", device] * (words[0] == "run"), cwd=tmp_path)
        assert done.returncode == 0, done.stderr
        assert "Warning" not in done.stdout + done.stderr
    assert {path.stem for path in tmp_path.glob("*.png")} == {"coarse", "growth", "flow", "edge", "mixed", "slab"}

    coarse, cooled = (table(tmp_path / name / "history.csv") for name in ("coarse", "cooled"))
    for total in ("total_density", "total_momentum_x", "total_energy"):
        assert cooled[total][0] == pytest.approx(coarse[total][-1], rel=1e-13)
    assert cooled["cold_mass"][-1] > cooled["cold_mass"][0]
    assert max(summary(tmp_path / "cooled")["balance"].values()) < 1e-12
    assert len(table(tmp_path / "cooled" / "sections.csv")["slab"]) == 201
    cells = amr.open(tmp_path / "cooled").leaf_cells("mixed")
    assert np.unique(cells["level"][cells["mixed"] > 0]).tolist() == [2]


@pytest.mark.long
def test_the_flood_tutorial_goes_from_a_terrain_file_to_a_hazard_map(tmp_path, device):
    for name, language in (("valley.toml", "toml"), ("storm.csv", "csv")):
        (tmp_path / name).write_text(blocks("flood-tutorial.md", language)[0], encoding="utf-8")
    for line in "".join(blocks("flood-tutorial.md", "sh")).splitlines():
        _, *words = shlex.split(line)
        done = command(*words, *["--device", device] * (words[0] == "run"), cwd=tmp_path)
        assert done.returncode == 0, done.stderr
        assert "Warning" not in done.stdout + done.stderr
    volume, flows = summary(tmp_path / "output/valley")["volume"], table(tmp_path / "output/valley/sections.csv")
    assert volume["source"] + volume["infiltrated"] == pytest.approx(0.13 / 3 * 1200 * 800, rel=1e-12)
    assert np.trapezoid(flows["outfall"], flows["time"]) == pytest.approx(volume["outflow"], rel=0.02)
    with rasterio.open(tmp_path / "hazard.tif") as hazard, rasterio.open(tmp_path / "terrain.tif") as terrain:
        assert (hazard.shape, hazard.bounds) == (terrain.shape, terrain.bounds)
        assert np.nanmax(hazard.read(1)) == amr.open(tmp_path / "output/valley").range("max_depth")[1]
        assert np.isnan(hazard.read(1)).mean() > 0.7


@pytest.mark.long
def test_the_examples_in_python_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    for code in blocks("python.md", "python"):
        if "class Drag" in code:
            Path("drag.py").write_text(code, encoding="utf-8")
        else:
            exec(code, names)
    assert names["top_speed"][1.4] == pytest.approx(0.92745, rel=0.02)  # of Sod's contact
    assert (names["result"].status, names["result"].time) == ("stopped", 0.12)  # his shock's speed is 1.752
    assert names["speed"] == pytest.approx(math.exp(-1), rel=1e-3)
