"""The keys of water's forcing, structures and records: reading them, writing them, and refusing mistakes."""

import pytest

from amr import InputError
from amr.case import parse_case
from amr.runner.changes import RecordedCase, changed_inputs, changed_settings, fixed_settings
from amr.simulation.initial import check_initial_state

PLAIN = """
[equations]
kind = "shallow_water"

[mesh]
lower = [0, 0]
upper = [64, 32]
cells = [32, 16]

[initial]
bed = 100
depth = 0

[time]
end = 10
"""
PIPE = {"from": [10, 10], "to": [30, 10], "diameter": 1}
GLOBE = {"mesh.coordinates": "geographic"}


@pytest.fixture
def everything(tmp_path):
    (tmp_path / "flow.csv").write_text("time,flow\n0,0\n20,5\n")
    (tmp_path / "rating.csv").write_text("stage,flow\n100,0\n102,5\n")
    (tmp_path / "pond.csv").write_text("1,1\n9,1\n5,9\n")
    return {
        "equations.coriolis": 1e-4,
        "equations.wind": ["t", [1, {"where": "x > 3", "value": 2}]],
        "equations.air_pressure": "x",
        "equations.infiltration": {"conductivity": 1e-6, "suction": "y / 100", "deficit": 0.3},
        "equations.inlets": [
            {"polygons": str(tmp_path / "pond.csv"), "discharge": {"file": str(tmp_path / "flow.csv")}},
            {"at": [3, 3], "discharge": -1},
        ],
        "equations.culverts": [PIPE | {"name": "High Street", "invert": 100, "flap": True}],
        "equations.records": ["wet_duration"],
        "boundary.x_lower": {"discharge": 3, "depth": 0.1},
        "boundary.x_upper": {"rating": {"file": str(tmp_path / "rating.csv")}},
        "boundary.y_upper": [{"where": "x < 9", "rating": [[100, 0], [101, 1]]}, "wall"],
    }


def test_every_key_is_written_as_it_was_read(everything):
    case = parse_case(PLAIN, overrides=everything)
    check_initial_state(case)
    assert parse_case(case.to_toml(hashes=True)) == case
    assert case.physics().shown_fields[-3:] == ("arrival_time", "wet_duration", "infiltrated")


@pytest.mark.parametrize("name", ["flow.csv", "rating.csv", "pond.csv"])
def test_a_resume_sees_that_a_file_has_changed(everything, tmp_path, name):
    before = RecordedCase(parse_case(PLAIN, overrides=everything).to_toml(hashes=True))
    (tmp_path / name).write_text((tmp_path / name).read_text().replace("5", "6"))
    after = RecordedCase(parse_case(PLAIN, overrides=everything).to_toml(hashes=True))
    assert not list(changed_settings(fixed_settings(before), fixed_settings(after)))
    assert name in "".join(changed_inputs(before, after))


def test_a_parameter_may_have_the_name_of_a_record():
    region = {"where": "t < peak_time and depth > 0", "min_level": 1}
    case = parse_case(PLAIN, overrides={"parameters.peak_time": 7, "refine.regions": [region]})
    assert case.refine.regions[0].where.evaluate(t=[6, 8], depth=1).tolist() == [1, 0]


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"equations.coriolis": True}, "needs mesh.coordinates"),
        ({"equations.wind_drag": 1e-3}, "no effect without equations.wind"),
        ({"equations.infiltration": "x - 5"}, r"equations\.infiltration is -.*0 or more"),
        ({"equations.infiltration": {"conductivity": 1, "suction": 1}}, r"infiltration\.deficit"),
        ({"equations.infiltration": {"conductivity": 1, "suction": 1, "deficit": 30}}, "deficit of 30"),
        ({"equations.inlets": [{"discharge": 1}]}, "needs one place"),
        ({"equations.inlets": [{"where": "x < t", "discharge": 1}]}, "does not move"),
        ({"equations.inlets": [{"where": "x < 9", "discharge": "sqrt(5 - t)"}]}, r"inlets\[0\]\.discharge is nan"),
        ({"equations.inlets": [{"at": [1, 1], "discharge": 1}] * 257}, "the limit is 256"),
        ({"equations.culverts": [PIPE | {"width": 1}]}, "one or the other"),
        ({"equations.culverts": [PIPE | {"to": [99, 0]}]}, r"culverts\[0\]\.to is outside"),
        ({"equations.culverts": [PIPE | {"name": "a"}], "output.sections": {"a": "x_upper"}}, "the name a"),
        ({"equations.records": ["hazard"]}, "max_hazard"),
        ({"boundary.x_upper": {"rating": [[1, 2], [2, 1]]}}, "Both must rise"),
        ({"boundary.x_lower": {"discharge": 1, "surface": 1}}, "supercritical depth"),
        ({"mesh.radius": 6e6}, "needs mesh.coordinates"),
        (GLOBE | {"mesh.upper": [64, 90]}, "poles are left out"),
        (GLOBE | {"boundary.y": "periodic"}, "y is the latitude"),
        (GLOBE | {"equations.kind": "euler", "initial": {"density": 1, "pressure": 1}}, "needs kind"),
    ],
)
def test_a_mistake_is_refused_with_its_place_and_cause(changes, cause):
    with pytest.raises(InputError, match=cause):
        parse_case(PLAIN, overrides=changes)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"equations.inlets": [{"where": "hypot(x - 900, y) < 3", "discharge": 1}]}, "covers none of the domain"),
        ({"equations.culverts": [PIPE | {"to": [10.5, 10]}]}, "both ends in one cell"),
        ({"equations.culverts": [PIPE | {"invert": 0}]}, "has its roof at 1,"),
        ({"equations.culverts": [PIPE], "mesh.solid": "x > 25"}, "to lies within mesh.solid"),
        ({"boundary.x_upper": {"rating": [[0, 0], [2, 9]]}}, "not depths"),
    ],
)
def test_a_structure_that_does_not_fit_the_terrain_is_refused_before_anything_is_compiled(changes, cause):
    with pytest.raises(InputError, match=cause):
        check_initial_state(parse_case(PLAIN, overrides=changes))
