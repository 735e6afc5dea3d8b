"""The forms of mesh.solid: what they enclose, how they are written and resumed, and what is refused."""

import json
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from amr.bodies import build_body
from amr.case import parse_case
from amr.case.cautions import CaseWarning
from amr.errors import InputError
from amr.runner.changes import RecordedCase, changed_settings, fixed_settings
from amr.runner.resume import check_changes
from amr.storage import Grid

CASE = """
parameters.side = 2
mesh = { lower = [0, 0], upper = [8, 8], cells = [8, 8], max_level = 2 }
initial = { density = 1, pressure = 1 }
time.end = 5
"""
CUBE = {"mesh.lower": [0, 0, 0], "mesh.upper": [8, 8, 1], "mesh.cells": [8, 8, 8], "mesh.max_level": 1}
TRIANGLE = [[1, 1], [3, 1], [1, 3]]
MASK = np.arange(64).reshape(8, 8) % 7 < 2


def square(low, high):
    return [[low, low], [high, low], [high, high], [low, high], [low, low]]


RINGED = {"type": "MultiPolygon", "coordinates": [[square(1, 7), square(2, 6)], [square(3, 4)]]}  # 36 - 16 + 1


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    (tmp_path / "odd [1]").mkdir()
    monkeypatch.chdir(tmp_path / "odd [1]")
    Path("a1.csv").write_text("y;x\n1;1\n1;3,5\n3,5;1\n")
    Path("a2.csv").write_text("A foil\n5 5\n7 5\n7 6\n5 6\n5 5\n")
    Path("wide.csv").write_text("1,1,1\n1,3,1\n1,1,3\n")
    Path("gap.csv").write_text("x,y\n1,1\n3,\n1,3\n")
    features = [{"type": "Feature", "geometry": shape, "properties": {}} for shape in (None, RINGED)]
    Path("ring.geojson").write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    Path("line.geojson").write_text(json.dumps({"type": "LineString", "coordinates": TRIANGLE}))
    Path("bad.geojson").write_text('{"type": "Polygon", "coordinates": [[1, 2]]}')
    Path("map.asc").write_text("ncols 2\nnrows 2\nxllcorner 0\nyllcorner 0\ncellsize 4\n0.5 0.49\n0 0\n")
    np.save("mask.npy", MASK)


def load(solid, more=None):
    return parse_case(CASE, overrides={"mesh.solid": solid} | (more or {}))


def solid_shares(case):
    mesh = case.mesh
    grid = Grid(mesh.lower, mesh.upper, mesh.cells, mesh.block, (False,) * mesh.dimensions)
    records = build_body(mesh.solid, grid, mesh.max_level).records_at(0, list(np.ndindex(mesh.cells)))
    return 1 - records["volume"].reshape(mesh.cells)


def write_layer(name, shape=RINGED, **options):
    shapely, pyogrio = pytest.importorskip("shapely"), pytest.importorskip("pyogrio")
    shapes = np.array([shapely.geometry.shape(shape).wkb], object)
    pyogrio.raw.write(name, shapes, [], [], geometry_type=shape["type"], crs="EPSG:32633", **options)


def resume(case, changes):
    frame = SimpleNamespace(case=case.to_toml(hashes=True), time=1.0, tree=SimpleNamespace(finest=0))
    return lambda: check_changes(frame, Path("chk"), case.with_overrides(changes))


@pytest.mark.parametrize("more", [{}, CUBE])
@pytest.mark.parametrize(
    "solid, area",
    [
        ("x < side", 16),
        ({"polygons": [[1, 1], ["1 + side", 1], [1, 3]]}, 2),
        ({"polygons": [square(1, 3), square(2, 4)]}, 7),
        ({"polygons": "a?.csv"}, 5.125),
        ({"polygons": "wide.csv", "x_column": 2, "y_column": 3}, 2),
        ({"file": "map.asc"}, 16),
        ({"file": "mask.npy"}, MASK.sum()),
        (["y > 7", {"file": "map.asc"}, {"polygons": TRIANGLE}, {"polygons": "a2.csv"}], 24),
    ],
)
def test_areas_and_round_trips(solid, area, more, tmp_path, monkeypatch):
    case = load(solid, more)
    assert solid_shares(case).mean() * 64 == pytest.approx(area, abs=1e-5)
    assert resume(case, {"time.end": 9})() is None
    monkeypatch.chdir(tmp_path)
    again = parse_case(text := case.to_toml(hashes=True))
    assert again == case and again.to_toml(hashes=True) == text and not again.warnings


def test_slanted_polygons_agree_with_the_formula():
    wedge = load({"polygons": [[-1, 0.7], [9, 4.4], [9, -1], [-1, -1]]})
    np.testing.assert_allclose(solid_shares(wedge), solid_shares(load("y < 1.07 + 0.37 * x")), atol=1e-7)


def test_a_mask_on_the_cells_is_exact():
    np.testing.assert_array_equal(solid_shares(load(MASK)), MASK)
    np.testing.assert_array_equal(solid_shares(load([MASK, "x > 9"], CUBE))[..., 3], MASK)
    with pytest.raises(InputError, match="Pass it again"):
        parse_case(load(MASK).to_toml())


def test_the_most_listed_points_can_be_written_and_read():
    case = load(["x < 1", {"polygons": np.random.default_rng(0).random((1000, 4, 2)) * 8}])
    assert parse_case(case.to_toml()) == case


@pytest.mark.parametrize("name", ["ring.geojson", "ring.shp", "ring.gpkg"])
def test_gis_files_keep_holes_and_islands(name):
    pytest.importorskip("shapely")
    if not Path(name).exists():
        write_layer(name)
    case = load({"polygons": name})
    assert solid_shares(case).sum() == 21
    assert parse_case(case.to_toml()) == case


def test_faults_of_gis_files(monkeypatch):
    write_layer("two.gpkg", layer="ring")
    write_layer("two.gpkg", {"type": "Polygon", "coordinates": [square(1, 3)]}, layer="box")
    assert solid_shares(load({"polygons": "two.gpkg", "layer": "box"})).sum() == 4
    write_layer("lone.shp")
    Path("lone.shx").unlink()
    Path("cut.gpkg").write_bytes(Path("two.gpkg").read_bytes()[:5000])
    causes = {"two.gpkg": "Name one", "lone.shp": "its .shx", "cut.gpkg": "cannot be read", "lone.dbf": "is neither"}
    for name, words in (causes | {"line.geojson": "LineString as feature 0", "bad.geojson": "not valid"}).items():
        with pytest.raises(InputError, match=f"{name}: it .*{words}"):
            load({"polygons": name})
    monkeypatch.setitem(sys.modules, "shapely", None)
    with pytest.raises(InputError, match=r"is GeoJSON, which needs shapely.*\[geo\]"):
        load({"polygons": "ring.geojson"})


def test_warnings_of_misplaced_polygons():
    Path("far.csv").write_text("11 11\n13 11\n11 13\n")
    with pytest.warns(CaseWarning, match=r"mesh.solid\[1\] has no polygon in the domain: they cover x 11 to 13"):
        load(["x < 1", {"polygons": "far.csv"}])
    write_layer("ring.gpkg")
    Path("map.prj").write_text("EPSG:32632")
    with pytest.warns(CaseWarning, match="they cover x 668185"):
        load([{"file": "map.asc"}, {"polygons": "ring.gpkg"}])


@pytest.mark.parametrize(
    "solid, words",
    [
        ("x < t", "mesh.solid depends on t"),
        ("z < 1", "mesh.solid .*z"),
        (True, "must be a condition"),
        ("wing.csv", "looks like the name of a file"),
        ([], "from 1 to 256"),
        (TRIANGLE, "Give points as"),
        ({"polygon": TRIANGLE}, "must have the key"),
        ({"file": "ring.geojson"}, "Write { polygons"),
        ({"polygons": TRIANGLE[:2]}, "polygons has 2 points"),
        ({"polygons": [TRIANGLE, [[0, 0], [1, 1], [2, 2]]]}, r"polygons\[1\] has all its points on one line"),
        (["x < 1", {"polygons": [[0, 0], [1], [2, 2]]}], r"solid\[1\].polygons\[1\] must be a point"),
        ({"polygons": [[0, 0], [1e200, 0], [2, 2]]}, "has the coordinate 1e"),
        ({"polygons": [[0, 0]] * 4001}, "limit is 4,000"),
        ({"polygons": TRIANGLE, "scale": 2}, "unknown key mesh.solid.scale"),
        ({"polygons": "b*.csv"}, "matches no file"),
        ({"polygons": "a3.csv"}, "does not exist"),
        ({"polygons": "wide.csv"}, "3 columns"),
        ({"polygons": "gap.csv"}, "no y on line 3"),
        ({"polygons": "a1.csv", "layer": "a"}, "Remove layer"),
        (np.full((8, 8), np.nan), "must be finite"),
    ],
)
def test_refusals(solid, words):
    with pytest.raises(InputError, match=words):
        load(solid)


def test_one_dimension_is_refused():
    with pytest.raises(InputError, match="two or three dimensions"):
        load("x < 1", {"mesh.lower": 0, "mesh.upper": 8, "mesh.cells": 8})


@pytest.mark.parametrize(
    "solid, changes, words",
    [
        ("x < side", {"mesh.max_level": 3}, r"max_level was 2, and is now 3.*initial\.file"),
        ("x < side", {"parameters.side": 3}, "a parameter of mesh.solid"),
        ("x < side", {"mesh.solid": None}, "is now not given"),
        ({"polygons": TRIANGLE}, {"mesh.solid.polygons.0.0": 0}, r"mesh\.solid was"),
        ({"polygons": "a1.csv"}, {"mesh.solid.polygons": "a*.csv"}, "differs from"),
        (MASK, {"mesh.solid": ~MASK}, "gives other values"),
    ],
)
def test_changes_that_a_resume_refuses(solid, changes, words):
    with pytest.raises(InputError, match=words):
        resume(load(solid), changes)()


def test_polygon_files_may_move_but_not_change():
    attempt = resume(load(["x < 1", {"polygons": "a*.csv"}]), {"mesh.solid.1.polygons": "b*.csv"})
    for number in 1, 2:
        Path(f"a{number}.csv").rename(f"b{number}.csv")
    assert attempt() is None
    Path("b2.csv").write_text("5 5\n7 5\n7 6\n")
    with pytest.raises(InputError, match=r"the file of mesh.solid\[1\]"):
        attempt()


def test_coordinates_and_swirl_are_compared():
    def settings(coordinates, swirl):
        record = RecordedCase(parse_case(CASE).to_toml())
        record.document["mesh"]["coordinates"], record.document["equations"]["swirl"] = coordinates, swirl
        return fixed_settings(record)

    assert settings("cartesian", False) == fixed_settings(RecordedCase(parse_case(CASE).to_toml()))
    assert sorted(changed_settings(settings("cylindrical", True), settings("spherical", False))) == [
        "equations.swirl was true, and is now not given",
        "mesh.coordinates was cylindrical, and is now spherical",
    ]
