"""Ranks build the terrain and project a magnetic field in parts, with the bits of one process.

As a script under mpiexec, this makes one of those comparisons.
"""

import os
import sys
import warnings
from itertools import product

import numpy as np
import pytest
from flows import water
from harbours import surveyed_harbour, write_grid
from launching import launch
from random_trees import MESHES, box, random_tree
from running import no_picture, snapshots  # noqa: F401

import amr
from amr.device import start
from amr.ranks import ALONE
from amr.simulation import pyramid
from amr.simulation.face_field import shape_of
from amr.simulation.solenoidal import project

HILLS = "sin(9 * x) * cos(7 * y) + where(hypot(x - 0.3, y - 0.6) < 0.1, 1, 0)"


def on_ranks(count, *arguments):
    done = launch(
        (count, sys.executable, __file__, *arguments), env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    )
    assert done.returncode == 0, done.stderr


def compare_projections(team):
    for cells, periodic in MESHES:
        tree, random = random_tree(grid := box(cells, periodic)), np.random.default_rng(len(cells))
        faces = [random.normal(size=shape_of(grid, len(tree), axis)) for axis in range(3)]
        owners, walls = random.integers(team.size - 1, size=len(tree)), random.random((len(cells), 2)) < 0.5
        own = [component[owners == team.rank] for component in faces]
        assert project(tree, faces, walls) and project(tree, own, walls, team=team, owners=owners)
        for ours, theirs in zip(own, faces, strict=True):
            np.testing.assert_array_equal(ours, theirs[owners == team.rank], f"{cells} {periodic}")


def compare_terrains(team, *paths):
    """Each is built again with so few cells to a whole level that most need tiles."""
    for most, path in product((pyramid.MOST_CELLS, 2**9), paths):
        case, pyramid.MOST_CELLS = amr.load_case(path), most
        levels = [1] * (path.endswith("raised.toml") and most > 2**9) + [case.mesh.max_level]
        alone, ours = (
            pyramid.raised_pyramid(case, levels, start(case.compute.device), True, one) for one in (ALONE, team)
        )
        parts = zip(*team.allgather(own := ours.numbers(np.asarray)), strict=True)
        for stretches, whole in zip(parts, alone.numbers(np.asarray), strict=True):
            np.testing.assert_array_equal(np.concatenate(stretches), whole, path)
        assert ours.range() == alone.range()
        assert sum(map(len, own)) <= 0.6 * sum(map(len, alone.numbers(np.asarray))), path


def test_the_projection_has_the_same_bits_whoever_owns_the_blocks():
    on_ranks(4, "compare_projections")


@pytest.mark.usefixtures("no_picture")
def test_each_rank_builds_a_part_of_the_same_terrain(make_case, tmp_path):
    def lake(cells, bed=HILLS, levels=2, **changes):
        return make_case(water(cells, {"bed": bed, "surface": 0}, 0, levels=levels, block=8), **changes)

    raster = write_grid(tmp_path / "map.asc", np.random.default_rng(0).normal(size=(50, 50)), (0, 0), 0.02)
    amr.run(lake([32], "sin(9 * x)"), tmp_path / "first")
    fault = dict(x=0.4, y=0.5, depth=0.1, length=0.2, width=0.1, strike=20, dip=15, rake=90, slip=1)  # noqa: C408
    cases = {
        "line": lake([20], "sin(9 * x)"),
        "deep": lake([20], "sin(9 * x)", levels=8),
        "stored": lake([44], initial={"file": str(snapshots(tmp_path / "first")[0])}),
        "thin": lake([37, 2], levels=4),
        "raster": lake([16, 21], raster),
        "layers": lake([16, 21], [raster, {"where": "x + y < 0.7", "value": 2}]),
        "island": lake([24, 19], mesh__solid="hypot(x - 0.5, y - 0.4) < 0.2"),
        "shaken": lake([24, 24], equations__faults=[fault]),
        "raised": lake([16, 24], levels=3),
        "harbour": surveyed_harbour(make_case, tmp_path)[0](),
    }
    for name, case in cases.items():
        (tmp_path / f"{name}.toml").write_text(case.to_toml(), encoding="utf-8")
    on_ranks(3, "compare_terrains", *(tmp_path / f"{name}.toml" for name in cases))


if __name__ == "__main__":
    from mpi4py import MPI

    from amr.ranks.mpi import joined

    warnings.simplefilter("ignore")
    with joined(MPI.COMM_WORLD) as everyone:
        globals()[sys.argv[1]](everyone, *sys.argv[2:])
