"""Lists of layers, and no-data as what lies outside the model."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from inputs import LAKE, TANK, esri, lake, load, saved

from amr.errors import InputError

SQUARE = LAKE + "mesh = { lower = [100, 200], upper = [140, 240], cells = [8, 8] }\n"
GAP = -9999


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def box(west, south, east, north):
    return [[west, south], [east, south], [east, north], [west, north]]


def grid(name, rows, **layout):
    return saved(Path(name), esri(rows, **layout))


def features(name, *entries):
    shapes = [
        {"type": "Feature", "properties": row, "geometry": {"type": "Polygon", "coordinates": [[*ring, ring[0]]]}}
        for ring, row in entries
    ]
    return saved(Path(name), json.dumps({"type": "FeatureCollection", "features": shapes}))


def at(source, *points):
    x, y = np.transpose(points)
    return source.evaluate(x=x, y=y).tolist()


def bed_of(*layers):
    return load(SQUARE, {"initial.bed": list(layers)}).initial["bed"]


def test_later_layers_win_and_no_data_lets_the_one_below_show(recorded):
    layers = [
        "x - 100",
        {"file": grid("patch.asc", [[7, 7, 7], [7, GAP, 7]])},
        {"polygons": [box(100, 210, 110, 230), box(105, 210, 120, 230)], "add": 3},
        {"where": "y > 235", "value": "y"},
        {"file": grid("lift.asc", [[0.5]]), "add": True},
    ]
    case = load(SQUARE, {"initial.bed": layers})
    points = (125, 205), (119, 209), (135, 205), (107, 215), (107, 225), (107, 238), (102, 202), (121, 209)
    assert at(case.initial["bed"], *points) == [7, 19, 35, 10, 10, 238, 7.5, 7]
    assert [*case.outside_data()] == ["initial.bed[1]", "initial.bed[4]"] and case.warnings == ()
    resume = recorded(case)
    with pytest.raises(InputError, match=r"initial\.bed was"):
        resume(load(SQUARE, {"initial.bed": layers[:-1]}))
    grid("patch.asc", [[8]])
    with pytest.raises(InputError, match=r"the file of initial.bed\[1\], has changed"):
        resume(load(SQUARE, {"initial.bed": layers}))


def test_detail_and_bounds_hold_for_every_box():
    bed = bed_of(
        1, {"file": grid("patch.asc", [[2, 3, 4], [5, 6, 7]])}, {"polygons": box(102, 202, 108, 208), "value": 9}
    )
    lower = np.array([[131, 221], [112, 202], [103, 203], [101, 201], [128, 205]])
    assert bed.detail(lower, lower + 4).tolist() == [np.inf, 10, np.inf, 0, 0]
    x, y = np.random.default_rng(0).uniform((100, 200), (137, 237), (500, 2)).T
    low, high = bed.bounds(x=(x, x + 3), y=(y, y + 3))
    values = bed.evaluate(x=x + np.linspace(0, 3, 7)[:, None, None], y=y + np.linspace(0, 3, 7)[:, None])
    assert (low <= values).all() and (values <= high).all()


def test_the_mesh_follows_the_first_raster_and_tiles_may_cover_it_together():
    south, north = grid("south.asc", [[1, 1]]), grid("north.asc", [[2, 2]], south=210)
    mesh = load(LAKE, {"initial.bed": [0, {"file": south}, {"file": north}]}).mesh
    assert (mesh.lower, mesh.upper) == ((100, 200), (120, 210))
    tiles = {"initial.bed": [{"file": south}, {"file": north}], "mesh.upper": [120, 220]}
    assert at(load(LAKE, tiles).initial["bed"], (100, 200), (120, 220)) == [1, 2]
    grid("north.asc", [[2, 2]], south=210.5)
    with pytest.raises(InputError, match=r"initial.bed has no value at x = 100\.\d+, y = 210\.\d+, which none"):
        load(LAKE, tiles)


def test_one_gap_in_a_large_raster_is_found():
    rows = np.ones((300, 300), int)
    rows[123, 45] = GAP
    with pytest.raises(InputError, match=r"no value at x = 55\d\.?\d*, y = 196\d"):
        load(LAKE, {"initial.bed": [{"file": grid("bed.asc", rows.tolist())}]})


@pytest.mark.parametrize("name", ["houses.geojson", "houses.shp", "houses.gpkg"])
@pytest.mark.filterwarnings("ignore:'crs' was not provided")
def test_polygons_may_take_their_values_from_an_attribute(name, recorded):
    shapely, raw = pytest.importorskip("shapely"), pytest.importorskip("pyogrio.raw")
    rings, heights = [box(100, 200, 120, 220), box(110, 210, 130, 230), box(132, 232, 138, 238)], [4.0, 6.0, np.nan]
    if name.endswith("json"):
        features(name, *zip(rings, [{"Height": "4"}, {"Height": 6}, {"Height": None}], strict=True))
    else:
        shapes = shapely.to_wkb(shapely.polygons(rings))
        raw.write(name, shapes, [np.array(heights)], ["Height"], geometry_type="Polygon")
    case = load(SQUARE, {"initial.bed": [1, {"polygons": name, "add": {"attribute": "height", "fill": 2}}]})
    assert at(case.initial["bed"], (105, 205), (115, 215), (135, 235), (135, 205)) == [5, 7, 3, 1]
    recorded(case)
    with pytest.raises(InputError, match="has no height for feature 2"):
        bed_of(1, {"polygons": name, "add": {"attribute": "height"}})
    with pytest.raises(InputError, match='Its attributes are "Height"'):
        bed_of(1, {"polygons": name, "add": {"attribute": "n"}})


def test_layers_serve_a_line_and_each_axis_of_a_vector(recorded):
    line = load(TANK, {"equations.manning": [0.04, {"where": "x > 0.5", "value": 0.02}]})
    assert line.equations.manning.evaluate(x=[0.25, 0.75]).tolist() == [0.04, 0.02]
    text = 'equations.kind = "advection"\ntime.end = 1\nmesh = { lower = [0, 0], upper = [1, 1], cells = [8, 8] }'
    case = load(text, {"equations.velocity": [[1, {"where": "y > 0.5", "add": "-1 / (x + 1)"}], 2], "initial.value": 0})
    assert at(case.equations.coefficients["velocity_x"], (0, 0.25), (0, 0.75)) == [1, 0]
    recorded(case)


@pytest.mark.parametrize(
    ("layers", "message"),
    [
        ([], "from 1 to 256 layers"),
        ([0.1, 0.2], r"\[1\] covers the whole domain"),
        ([{"where": "x > 1", "add": 1}], "is the first"),
        ([0.1, {"where": "x > 1"}], "either value"),
        ([0.1, {"where": "x > 1", "vlaue": 1}], r"Did you mean equations.manning\[1\].value"),
        ([0.1, {"where": "t > 1", "value": 1}], "where depends on t"),
        ([0.1, {"where": "x > 1", "value": -1}], "must be 0 or more"),
        ([0.1, {"polygons": box(121, 221, 121.1, 221.1), "add": -0.3}], r"is -0.2 at x = 121.\d+, y = 221"),
        ([0.1, {"where": "x > 120", "value": "sqrt(130 - x)"}], "is nan at x = 130"),
        ([0.1, {"file": "roads.shp"}], "Write { polygons"),
        ({"polygons": box(0, 0, 1, 1), "value": 1}, "List it over one for the rest"),
    ],
)
def test_faulty_layers_are_refused_with_their_place(layers, message):
    with pytest.raises(InputError, match=rf"manning.*{message}"):
        load(SQUARE, {"equations.manning": layers})


def test_a_layer_that_misses_the_domain_gets_a_warning():
    (warning,) = load(SQUARE, {"initial.bed": [0, {"file": grid("far.asc", [[1]], south=900)}]}).warnings
    assert "initial.bed[1] has no data in the domain" in warning


CATCHMENT = [[GAP, GAP, 503, 504], [501, 502, 503, GAP]]


@pytest.mark.parametrize("as_layers", [False, True])
@pytest.mark.parametrize("kind", ["wall", "outlet"])
def test_no_data_may_lie_outside_the_model(kind, as_layers, recorded):
    pytest.importorskip("scipy")
    bed = {"file": grid("bed.asc", CATCHMENT), "outside": kind}
    rough = {"file": grid("n.asc", [[GAP, GAP, 3, 3], [3, 3, 3, GAP]])}
    changes = {"initial.bed": bed, "equations.manning": rough, "equations.rain": rough}
    if as_layers:
        changes |= {"initial.bed": [bed, {"where": "x < 0", "add": 1}], "equations.manning": [rough]}
    case = load(LAKE, changes)
    shape, other = (case.mesh.solid, case.outlet)[:: 1 if kind == "wall" else -1]
    assert other is None and case.warnings == ()
    assert at(shape, (105, 215), (119, 211), (121, 211), (131, 209), (100, 200), (140, 220)) == [1, 1, 0, 1, 0, 0]
    assert at(case.initial["bed"], (105, 215), (125, 205)) == [501, 503]
    assert at(case.equations.manning, (105, 215)) == [3]
    lower = np.array([[101, 211], [101, 201], [101, 206]])
    assert case.outside.detail(lower, lower + 8).tolist() == [np.inf, np.inf, 0]
    resume = recorded(case)
    if kind == "wall":
        with pytest.raises(InputError, match="would change the cells"):
            resume(case.with_overrides({"mesh.max_level": 1, "mesh.cells": case.mesh.cells}))
    with pytest.raises(InputError, match=r"manning .* has no data at x = 125, y = 215"):
        load(LAKE, changes | {"equations.manning": {"file": grid("m.asc", [[GAP, GAP, GAP, 3], [3, 3, 3, 3]])}})


def test_what_no_tile_covers_is_outside_and_takes_the_nearest_tile(recorded):
    pytest.importorskip("scipy")
    tiles = [{"file": grid("a.asc", [[1, 1, 1, 1]])}, {"file": grid("b.asc", [[5], [5]], south=220), "outside": "wall"}]
    case = load(SQUARE, {"initial.bed": tiles, "mesh.solid": "x > 135"})
    assert at(case.mesh.solid, (105, 205), (105, 235), (115, 235), (137, 205)) == [0, 0, 1, 1]
    assert at(case.initial["bed"], (115, 235), (135, 215)) == [5, 1]
    recorded(case)


def test_no_data_on_high_ground_is_not_to_be_filled_with_zero():
    pytest.importorskip("scipy")
    path = grid("bed.asc", CATCHMENT)
    with pytest.raises(InputError, match=r'fill = "nearest" or .* of 501 to 504, .*lower layer.* outside = "wall"'):
        lake(path)
    assert at(lake(path, fill="nearest").initial["bed"], (105, 215)) == [501]
    with pytest.raises(InputError, match=r"option of initial\.bed alone"):
        lake(path, {"equations.manning": {"file": path, "outside": "wall"}}, fill=500)
    assert "has data throughout" in lake(grid("full.asc", [[1, 2]]), outside="wall").warnings[0]


def test_real_catchments_load_as_they_come(reference_data):
    pytest.importorskip("scipy")
    case = lake(reference_data / "rasters" / "avaGar.asc.gz", outside="outlet")
    bed = case.initial["bed"]
    x, y = np.ix_(
        *(first + step * np.arange(n) for first, step, n in zip(bed.origin, bed.spacing, (520, 387), strict=True))
    )
    assert case.outlet.evaluate(x=x, y=y).sum() == 82888
    assert (bed.values.min(), bed.values.max()) == pytest.approx((1234.0123, 2672.21875))
    ground = {"file": reference_data / "rasters" / "merewether.asc.gz", "fill": "nearest"}
    houses = {"polygons": reference_data / "merewether" / "houses" / "*.csv", "add": 3}
    bare, built = (load(LAKE, {"initial.bed": bed}).initial["bed"] for bed in (ground, [ground, houses]))
    assert bare.values.min() == pytest.approx(16.4731)
    assert np.subtract(*(at(bed, (382433, 6354410), (382265, 6354280)) for bed in (built, bare))) == pytest.approx(
        [3, 0]
    )


def test_plain_layers_need_no_extra():
    changes = {
        "initial.bed": [0, {"file": str(grid("a.asc", [[1, GAP]]))}, {"polygons": box(0, 0, 120, 210), "add": 1}]
    }
    code = (
        f"import sys; from amr.case import parse_case; parse_case({SQUARE!r}, overrides={changes}); print(*sys.modules)"
    )
    modules = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"rasterio", "scipy", "netCDF4", "shapely"} & {*modules}
