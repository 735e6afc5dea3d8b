"""Okada's formulas, and GeoClaw's files of a moving bed."""

import numpy as np
import pytest

from amr import InputError
from amr.case import parse_case
from amr.case.cautions import CaseWarning
from amr.inputs.okada import Fault, Uplift
from amr.simulation.earthquakes import uplift_of

SEA = """
[equations]
kind = "shallow_water"

[mesh]
coordinates = "geographic"
radius = 6367.5e3
lower = [270, -45]
upper = [300, -25]
cells = [32, 32]

[initial]
bed = -4000
surface = 0

[time]
end = 1
"""
MAULE = Fault(-72.668, -35.826, 35e3, 450e3, 100e3, 16, 14, 104, 15)


@pytest.mark.parametrize(("rake", "expected"), [(0, -2.747e-3), (90, -3.564e-2)])
def test_okadas_own_checklist_is_met(rake, expected):
    """Case 2 of his table 2, whose origin is over the fault's lower corner and whose x runs along the strike."""
    dip = np.radians(70)
    fault = Fault(0, 0, 4 - 2 * np.sin(dip), 3, 2, 90, 70, rake, 1)
    assert fault.uplift(np.array(2 - 1.5), np.array(3 - 2 * np.cos(dip))) == pytest.approx(expected, rel=2e-4)


@pytest.mark.parametrize("rake", [0, 90])
def test_a_vertical_fault_is_the_limit_of_steep_ones(rake):
    east, north = np.random.default_rng(0).uniform(-5, 5, (2, 50))
    vertical, steep = (Fault(0, 0, 1, 3, 2, 20, dip, rake, 1).uplift(east, north) for dip in (90, 89.99))
    assert vertical == pytest.approx(steep, abs=1e-4)


def test_the_maule_earthquake_has_its_published_range_in_either_convention():
    uplift = uplift_of(parse_case(SEA, overrides={"equations.faults": [MAULE.written()]}))
    values = uplift.evaluate(x=np.linspace(283, 293, 800)[:, None], y=np.linspace(-40, -30, 800))
    assert (values.min(), values.max()) == pytest.approx((-2.44, 5.23), abs=0.03)


def test_many_faults_that_break_the_surface_add_up_to_the_one_that_they_tile():
    whole, cos, sin = Fault(0, 0, 0, 60, 30, 0, 30, 70, 1), np.sqrt(0.75), 0.5
    parts = [Fault(down * cos, y, down * sin, 10, 10, 0, 30, 70, 1) for down in (0, 10, 20) for y in range(-25, 30, 10)]
    x, y = np.random.default_rng(1).uniform(-100, 100, (2, 4000))
    found, clear = Uplift(parts, (-100, -100), (100, 100), None).evaluate(x=x, y=y), abs(x) > 1
    assert found[clear] == pytest.approx(whole.uplift(x, y)[clear], abs=0.005)


def dtopo(kind):
    x, y = np.meshgrid(-75 + 0.5 * np.arange(5), -34 - np.arange(3))
    maps = [share * (x + 75 + 10 * (y + 36)) for share in (0, 0.5, 1)]
    if kind == 1:
        rows = (zip(x.flat, y.flat, values.flat, strict=True) for values in maps)
        return "".join(f"{t} {a} {b} {c}\n" for t, some in zip((0, 30, 60), rows, strict=True) for a, b, c in some)
    names = ("mx", "my", "mt", "xlower", "ylower", "t0", "dx", "dy", "dt")
    header = "".join(
        f"{value}   {name}\r\n" for value, name in zip((5, 3, 3, "-7.5D+01", -36, 0, 0.5, 1, 30), names, strict=True)
    )
    return header + "".join(
        ("\n" if kind == 2 else " ").join(map(str, row)) + "\r\n" for values in maps for row in values
    )


@pytest.mark.parametrize("kind", [1, 2, 3])
def test_a_dtopo_file_gives_its_last_map_and_says_so(tmp_path, kind):
    (path := tmp_path / "quake").write_text(dtopo(kind))
    with pytest.warns(CaseWarning, match="takes until t = 60"):
        case = parse_case(SEA, overrides={"equations.uplift": {"file": str(path)}})
        assert parse_case(case.to_toml(hashes=True)) == case
    assert uplift_of(case).evaluate(x=[286.2, 280], y=[-34.5, -34.5]) == pytest.approx([16.2, 0])


def test_a_raster_of_uplift_need_not_cover_the_domain(tmp_path):
    (path := tmp_path / "up.asc").write_text("ncols 2\nnrows 2\nxllcorner -80\nyllcorner -40\ncellsize 1\n3 3\n3 3\n")
    case = parse_case(SEA, overrides={"equations.uplift": {"file": str(path), "scale": 0.5}})
    assert uplift_of(case).evaluate(x=[281, 290], y=[-39, -39]).tolist() == [1.5, 0]
    assert parse_case(case.to_toml()) == case


def test_a_dtopo_file_that_is_cut_short_is_refused(tmp_path):
    (path := tmp_path / "quake.tt3").write_text(dtopo(3)[:-30])
    with pytest.raises(InputError, match=r"equations\.uplift .*3 maps of 5 x 3"):
        parse_case(SEA, overrides={"equations.uplift": {"file": str(path)}})


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"length": 450, "width": 100, "depth": 35}, "all lengths in metres"),
        ({"x": -35.826, "y": -72.668}, "far outside the domain"),
        ({"y": 287}, r"faults\[0\]\.y is the latitude"),
        ({"dip": 104}, r"faults\[0\]\.dip must be at most 90"),
        ({"slipp": 1}, r"Did you mean .*slip"),
    ],
)
def test_a_mistaken_fault_is_refused(change, cause):
    with pytest.raises(InputError, match=cause):
        parse_case(SEA, overrides={"equations.faults": [MAULE.written() | change]})
