"""Terrain and coefficients that are too fine to store whole: an ocean that is refined to a harbour's survey."""

import numpy as np
import pytest
from harbours import CELL, LEVEL, surveyed_harbour
from running import no_picture  # noqa: F401

import amr
from amr.simulation.pyramid import terrain_pyramid

pytestmark = pytest.mark.usefixtures("no_picture")


@pytest.fixture
def harbour(make_case, tmp_path):
    return surveyed_harbour(make_case, tmp_path)


def test_memory_goes_only_where_the_detail_is(harbour):
    terrain = terrain_pyramid(harbour[0]())
    assert len(terrain) + len(terrain.tiles.levels) == LEVEL + 1
    assert sum(tiles.means.size for tiles in terrain.tiles.levels) < 10**5


@pytest.mark.long
def test_the_finest_cells_have_the_survey_and_the_sea_stays_at_rest(harbour):
    make, survey = harbour
    dry = {"equations.rain": [0, {"where": "x < 0", "value": 1}], "refine.every": 1}
    simulation = amr.Simulation(make().with_overrides(dry))
    first = simulation.snapshot()
    simulation.advance()
    last = simulation.snapshot()
    cells = last.leaf_cells("bed", "depth", "surface", "speed", "level")
    finest = cells["level"] == LEVEL
    i, j = ((cells[axis][finest] - corner) / CELL for axis, corner in (("x", 185), ("y", 60)))
    assert finest.sum() > 1500
    assert cells["bed"][finest] == pytest.approx(survey[i.astype(int), j.astype(int)], abs=1e-8)
    assert last.integral("bed") == pytest.approx(first.integral("bed"), rel=1e-13)
    assert abs(cells["surface"][cells["depth"] > 0]).max() < 1e-9
    assert cells["speed"].max() < 1e-9


@pytest.mark.long
def test_a_layer_of_rain_falls_on_its_own_area_and_the_run_resumes(harbour, tmp_path):
    case = harbour[0](refine__regions=[{"where": "hypot(x - 185.02, y - 60.02) < 0.012", "min_level": 11}])
    whole = amr.run(case, tmp_path / "whole").summary
    area = 0.01**2 * np.radians(case.mesh.radius) ** 2 * np.cos(np.radians(60.02))
    assert whole["volume"]["source"] == pytest.approx(1e-3 * whole["time"] * area, rel=0.02)
    amr.run(case.with_overrides({"time.max_steps": whole["steps"] // 2}), tmp_path / "parts")
    assert amr.run(case, tmp_path / "parts", resume=True).summary["volume"] == whole["volume"]
    with pytest.raises(amr.InputError, match="stored in detail around gauges"):
        moved = case.with_overrides({"output.gauges.quay": [190, 50], "time.max_steps": 9})
        amr.run(moved, tmp_path / "parts", resume=True)
    with pytest.raises(amr.InputError, match="too large to add levels to"):
        amr.run(case.with_overrides({"mesh.max_level": 12, "time.end": 1}), tmp_path / "parts", resume=True)
