"""Where a raster lies and in what units: side-cars, projections, and the warnings about them."""

import gzip
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from inputs import TANK, assert_is_the_map, esri, geotiff, lake, load, rows_of, saved, tank
from synthetic import island_frame

from amr.errors import InputError
from amr.inputs.transforms import agree, moved_box
from amr.runner.resume import check_changes
from amr.storage import write_frame

rasterio = pytest.importorskip("rasterio")

WORLD = "10\n0\n0\n-10\n105\n215\n"
ARCINFO = "Projection UTM\nZone {}\nDatum {}\nZunits {}\nUnits METERS\nXshift 0.0\nYshift {}\nParameters\n"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def aux(band):
    saved(Path("bed.tif.aux.xml"), f'<PAMDataset><PAMRasterBand band="1">{band}</PAMRasterBand></PAMDataset>')


def wkt(code, version="WKT1_ESRI"):
    return rasterio.CRS.from_user_input(f"EPSG:{code}").to_wkt(version=version)


def grid(name, prj, **layout):
    saved(Path(f"{name}.prj"), prj)
    return saved(Path(f"{name}.asc"), esri(**layout))


@pytest.mark.parametrize("packed", [False, True])
def test_side_cars_give_a_tiff_its_place_scale_and_no_data(packed):
    path = geotiff(Path("bed.tif"), [[0, 2, 4], [6, 77, 10]], "int16", place=None)
    saved(Path("bed.tfw"), WORLD)
    saved(Path("bed.prj"), wkt(32756))
    aux("<NoDataValue>77</NoDataValue><Offset>1</Offset><Scale>0.5</Scale>")
    if packed:
        (path := Path("bed.tif.gz")).write_bytes(gzip.compress(Path("bed.tif").read_bytes()))
        Path("bed.tif").unlink()
    case = lake(path, fill=5)
    assert_is_the_map(case)
    assert rasterio.CRS.from_wkt(case.crs).to_epsg() == 32756


@pytest.mark.parametrize("name", ["bed.tif", "a b#1?!.tif"])
def test_a_mask_beside_a_tiff_marks_no_data(name):
    path = geotiff(Path(name), [[1, 2, 3], [4, 0, 6]])
    with rasterio.Env(GDAL_TIFF_INTERNAL_MASK=False), rasterio.open(path, "r+") as image:
        image.write_mask(image.read(1) > 0)
    assert Path(f"{name}.msk").exists()
    assert_is_the_map(lake(path, fill=5))


def test_a_mark_is_found_before_a_tiffs_own_scale():
    path = geotiff(Path("bed.tif"), [[1, 2, 3], [4, -32768, 6]], "int16")
    aux("<Scale>0.01</Scale>")
    with pytest.raises(InputError, match="holds -32768"):
        lake(path)


def test_a_resume_sees_side_cars_only_if_they_change_the_numbers():
    def checkpoint():
        frame = SimpleNamespace(case=lake(path).to_toml(hashes=True), time=0.5, tree=SimpleNamespace(finest=0))
        return lambda: check_changes(frame, Path("chk"), lake(path))

    path = geotiff(Path("bed.tif"))
    plain, text = checkpoint(), lake(path).to_toml(hashes=True)
    aux('<Metadata><MDI key="STATISTICS_MAXIMUM">6</MDI></Metadata>')
    plain()
    assert lake(path).to_toml(hashes=True) == text
    aux("<Scale>2</Scale>")
    scaled = checkpoint()
    scaled()
    aux("<Scale>3</Scale>")
    for resume in (plain, scaled):
        with pytest.raises(InputError, match="with its side-cars"):
            resume()
    Path("bed.tif.aux.xml").unlink()
    with pytest.raises(InputError, match="with its side-cars"):
        scaled()


def test_a_rotation_counts_only_if_it_moves_the_cells():
    assert_is_the_map(lake(geotiff(Path("bed.tif"), place=(10, 1e-15, 100, -1e-9, -10, 220))))
    with pytest.raises(InputError, match="is rotated"):
        lake(geotiff(Path("bed.tif"), np.zeros((2, 2000)), place=(10, 0, 100, 1e-3, -10, 220)))


@pytest.mark.parametrize(
    ("prj", "code"),
    [
        (ARCINFO.format(56, "WGS84", "NO", "10000000.0"), 32756),
        (ARCINFO.format(-56, "WGS84", "NO", 0), 32756),
        (ARCINFO.format(11, "NAD83", "METERS", 0).replace("\n", "\r\n"), 26911),
        ("EPSG:27700\n", 27700),
    ],
)
def test_a_prj_need_not_be_wkt(prj, code):
    case = lake(grid("bed", prj))
    assert (rasterio.CRS.from_wkt(case.crs).to_epsg(), case.warnings) == (code, ())


def test_merewether_lies_in_its_utm_zone(reference_data):
    Path("bed.prj").write_bytes((reference_data / "merewether" / "topography1.prj").read_bytes())
    assert rasterio.CRS.from_wkt(lake(saved(Path("bed.asc"), esri())).crs).to_epsg() == 32756


@pytest.mark.parametrize("prj", ["who knows", "EPSG:1", ARCINFO.format(11, "NAD83", "NO", -4e6)])
def test_a_prj_that_cannot_be_read_gets_a_warning(prj, capfd):
    case = lake(grid("bed", prj))
    assert case.crs is None and "bed.prj names no projection that is known" in case.warnings[0]
    assert capfd.readouterr().err == ""


def test_without_rasterio_an_old_prj_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "rasterio", None)
    case = lake(grid("bed", ARCINFO.format(56, "WGS84", "NO", 0)))
    assert rows_of(case)[0] == [1, 2, 3] and "taichi-amr[geo]" in case.warnings[0]


@pytest.mark.parametrize("with_rasterio", [True, False])
@pytest.mark.parametrize("code", [32756, 27700, 2154, 2056])
def test_two_projections_are_told_apart_and_two_spellings_of_one_are_not(monkeypatch, with_rasterio, code):
    bed, same, other = grid("bed", wkt(code)), grid("same", wkt(code, "WKT1_GDAL")), grid("other", wkt(32755))
    if not with_rasterio:
        monkeypatch.setitem(sys.modules, "rasterio.warp", None)
    agree.cache_clear()
    moved_box.cache_clear()
    case = lake(bed, {"equations.manning.file": same})
    assert case.warnings == () and case.equations.manning.values.T[::-1].tolist() == rows_of(case)
    with pytest.raises(InputError, match=r"manning .*Zone_55S.*" + ("the domain is" if with_rasterio else r"\[geo\]")):
        lake(bed, {"equations.manning.file": other})


@pytest.mark.parametrize("version", ["WKT1_ESRI", "WKT1_GDAL", "WKT2_2019"])
@pytest.mark.parametrize(
    ("code", "south", "message"),
    [
        (3857, 8399738, "Web Mercator, whose lengths are 2 times"),  # at 60 degrees north
        (3395, 8399738, "is in Mercator"),
        (2264, 200, "projection is in feet"),
        (22300, 200, "projection is in kilometres"),
        ("26911+6360", 200, "Scale them by 0.3048"),
        ("32756+5715", 200, "labelled as depth"),
        (4326, 20, "look like degrees"),
        (3395, 200, None),
        (32756, 6354000, None),
        ("26911+5703", 200, None),
    ],
)
def test_a_projection_that_is_not_in_metres_on_the_ground_is_named(version, code, south, message):
    if code == 22300 and version != "WKT2_2019":
        prj = wkt(32632, version).replace('"Meter",1.0', '"Kilometer",1000.0').replace('"metre",1,', '"km",1000,')
    else:
        prj = wkt(code, version)
    warnings = lake(grid("bed", prj, south=south)).warnings
    assert [message in warning for warning in warnings] == [True] * bool(message)


@pytest.mark.parametrize(
    ("titles", "options", "message"),
    [
        ("x (km),y (km),z (m)", {}, 'coordinates in "km"'),
        ("E_ft,N_ft,Z", {}, 'coordinates in "ft"'),
        ("x,y,z\nm,m,feet", {}, "Scale them by 0.3048"),
        ("x,y,z [ft]", {"scale": 0.3048}, None),
        ("x,y,Depth (m)", {}, "add scale = -1"),
        ("x,y,depth", {"scale": -1}, None),
        ("x,y,depth", {"scale": 1}, None),
        ("x (m),y (m),h", {}, None),
        ("x,y,z", {"scale": 1e4}, "reaches 40000 m"),
    ],
)
def test_units_and_depths_in_titles_are_named(titles, options, message):
    warnings = lake(saved(Path("bed.csv"), f"{titles}\n0,0,1\n9,0,2\n0,9,3\n9,9,4\n"), **options).warnings
    assert [message in warning for warning in warnings] == [True] * bool(message)


def test_a_tiffs_own_unit_and_direction_are_named():
    with rasterio.open(geotiff(Path("bed.tif")), "r+") as image:
        image.units = ["ft"]
        image.update_tags(1, positive="down")
    feet, depths = lake("bed.tif").warnings
    assert "0.3048" in feet and "scale = -1" in depths
    assert lake("bed.tif", scale=-0.3048).warnings == ()


def test_a_series_in_other_units_is_named():
    path = saved(Path("wave.csv"), "time (h),level (cm)\n0,1\n1,2\n")
    hours, centimetres = tank(path).warnings
    assert "taken as seconds" in hours and "0.01" in centimetres
    path = saved(path, "time (s),rain (mm/h)\n0,1\n1,2\n")
    assert "1e-3 / 3600" in load(TANK, {"equations.rain.file": path}).warnings[0]
    assert load(TANK, {"equations.rain": {"file": path, "scale": "1e-3 / 3600"}}).warnings == ()


def test_unlabelled_depths_are_known_by_a_sea_that_never_reaches_them(reference_data):
    bed = reference_data / "monai" / "Benchmark_2_Bathymetry.txt.gz"
    wave = {"boundary.x_lower.surface.file": reference_data / "monai" / "Benchmark_2_input.txt"}
    assert "scale = -1" in lake(bed, wave).warnings[0]
    assert lake(bed, wave, scale=-1).warnings == ()
    bed = saved(Path("bed.asc"), esri())
    assert "scale = -1" in lake(bed, {"boundary.y_lower.surface": "0.1 * sin(t)"}).warnings[0]
    assert lake(bed, {"boundary.y_lower.surface": "9 * t"}).warnings == ()


def test_an_export_names_a_projection_that_is_not_valid():
    write_frame("island.hdf", island_frame(crs='PROJCS["Local",UNIT["Meter",1]]'))
    command = [sys.executable, "-m", "amr", "export", "island.hdf", "-o", "a.tif"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert "is not valid WKT" in done.stderr and "Traceback" not in done.stderr and not Path("a.tif").exists()
