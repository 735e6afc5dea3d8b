"""What the author of a faulty case is told."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from amr.case import load_case, parse_case, parse_override
from amr.errors import InputError

CASE = """\
[parameters]
radius = 0.1

[mesh]
lower = [0, 0]
upper = [2, 1]
cells = [64, 32]

[initial]
density = 1
pressure = "where(x < radius, 10, 1)"

[time]
end = 0.3
"""


def errors(text=CASE, overrides=None):
    with pytest.raises(InputError) as caught:
        parse_case(text, "blast.toml", overrides)
    return str(caught.value).splitlines()


def test_all_errors_are_reported_at_once_each_on_its_line():
    text = CASE.replace("cells", "max_levle = 2\ncells").replace("density = 1", "density = -1")
    text += 'gamma = 1.3\ncfl = 2\n[scheme]\nlimiter = "minmd"\n[output.gauges]\nfar = [3, 0]'
    assert errors(text) == [
        "blast.toml: unknown key mesh.max_levle. Did you mean mesh.max_level?",
        "blast.toml: initial.density must be above 0, not -1.",
        'blast.toml: scheme.limiter must be "mc", "minmod", "van_leer" or "superbee", not "minmd". '
        "Did you mean minmod?",
        "blast.toml: time.cfl must be at most 1, not 2.",
        "blast.toml: unknown key time.gamma. It belongs under [equations].",
        "blast.toml: output.gauges.far is outside the domain: x = 3.0 is not between 0.0 and 2.0.",
    ]


@pytest.mark.parametrize(
    ("clean", "typed", "message"),
    [
        ("[mesh]", "[Mesh]", "unknown key Mesh. Did you mean mesh?"),
        ("density", "rho", "unknown key initial.rho. Did you mean initial.density?"),
        ("end", "t_final", "Did you mean time.end?"),
        ("[time]\n", "", "unknown key initial.end. It belongs under [time]."),
        ("end = 0.3", "", "time.end is missing"),
        ("density = 1", "", "initial.density is missing"),
        ("end = 0.3", 'end = 0.3\nname = "a"', "It belongs at the top of the file"),
        ("radius = 0.1", "radius = 0.1\ngamma = 1.3", "does not set equations.gamma, which stays 1.4"),
        ("radius = 0.1", "radius = 0.1\ncfl = 0.3", "It belongs under [time]"),
        ("radius = 0.1", 'radius = "1/0"', "parameters.radius must be finite"),
        ("radius = 0.1", 'radius = "a"\na = "radius"', "in terms of itself: radius uses a uses radius"),
        ("radius = 0.1", "radius = 0.1\nlambda = 1", "reserved"),
        ("radius = 0.1", 'radius = 0.1\n"a b" = 1', 'parameters."a b" is not a valid name'),
        ("end = 0.3", "end = 0,3", "line 14 is not valid TOML"),
        ("end = 0.3", "end = 0,3", "Write decimals with a point"),
        ("end = 0.3", "end = .3", "a digit on both sides"),
        ("end = 0.3", "end = 1/3", "in quotes"),
        ("end = 0.3", "end = \u201c1/3\u201d", "straight quotes"),
        ("end = 0.3", "end: 0.3", "key = value"),
        ("end = 0.3", "end = 0.3\nend = 1", "only once"),
        ("[0, 0]", "(0, 0)", "square brackets"),
    ],
)
def test_one_slip_gives_one_line_that_names_its_cause(clean, typed, message):
    (line,) = errors(CASE.replace(clean, typed))
    assert line.startswith("blast.toml: ")
    assert message in line


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("equations.kind", "eular", "Did you mean euler?"),
        ("equations.gamma", 1, "must be above 1"),
        ("mesh", 3, "must be a table"),
        ("mesh.lower", [0, 0, 0], "mesh.lower must be a list with an entry for x and y"),
        ("mesh.upper", [2, 0], "y runs from 0.0 to 0.0"),
        ("mesh.cells", 64, "an entry for x and y"),
        ("mesh.cells", "64,32", "square brackets"),
        ("mesh.cells", [64, 32.5], "mesh.cells[1] must be a whole number"),
        ("mesh.block", 7, "must be even"),
        ("mesh.block", 2, "must be 4 or more"),
        ("mesh.max_level", True, "must be a number"),
        ("initial.density", float("nan"), "must be finite"),
        ("initial.pressure", "radius - 0.1", "must be above 0, not 0"),
        ("initial.pressure", "1 + t", "may depend only on x and y"),
        ("initial.velocity_z", 0, "The mesh has no z axis"),
        ("initial.energy", 1, "Give the primitive fields"),
        ("boundary.x", "reflecting", "Did you mean wall?"),
        ("boundary.x", "inflow", "as in { density = 1 }"),
        ("boundary.x_lower", "periodic", "periodic on one side only"),
        ("boundary.x_low", "wall", "Did you mean boundary.x_lower?"),
        ("boundary.z", "wall", "The mesh has no z axis"),
        ("boundary.x.pressure", 0, "boundary.x.pressure must be above 0"),
        ("boundary.x.presure", 1, "Did you mean boundary.x.pressure?"),
        ("scheme.riemann", "roe", '"hllc" or "hll"'),
        ("refine.tolerance", 0, "must be above 0"),
        ("refine.fields", ["densty"], "Did you mean density?"),
        ("refine.every", 17, "at most mesh.block, which is 16"),
        ("refine.max_level", 2, "under [mesh] or under [[refine.regions]]"),
        ("refine.regions", [{"where": "x < t"}], "refine.regions[0] needs min_level"),
        ("refine.regions", [{"where": True, "min_level": 2, "max_level": 1}], "above its max_level"),
        ("refine.regions", [{"were": "x", "min_level": 2}], "Did you mean refine.regions[0].where?"),
        ("time.end", -1, "must be 0 or more"),
        ("time.end", "x", "must be a constant"),
        ("time.max_step", 1, "Did you mean time.max_steps?"),
        ("max_steps", 1, "It belongs under [time]"),
        ("output.keep_checkpoints", 0, "must be 1 or more"),
        ("compute.device", "gpu", "Did you mean cuda?"),
        ("compute.memory_limit", 8, "a size with a unit"),
        ("compute.memory_limit", "1,5 GB", "a size with a unit"),
        ("compute.zzz", 1, "The keys here are precision, device, workers and memory_limit."),
        ("parameters.raduis", 1, "Did you mean radius?"),
        ("mesh.cells.2", 1, "a list of 2, counted from 0"),
        ("mesh..cells", 1, "not a dotted key"),
    ],
)
def test_a_bad_value_gives_one_line_that_names_its_cause(key, value, message):
    (line,) = errors(overrides={key: value})
    assert message in line


def test_a_fault_in_an_override_is_not_blamed_on_the_file():
    assert errors(overrides={"time.cfl": 0}) == ["blast.toml, as overridden: time.cfl must be above 0, not 0."]


@pytest.mark.parametrize("name", ["../up", "/root", "a\\b", "C:x", "..", " ", "a\nb", "a\0", "é" * 101])
def test_a_name_cannot_lead_outside_the_output_folder(name):
    (line,) = errors(overrides={"name": name})
    assert ": name " in line


@pytest.mark.parametrize("name", ["=1+1", "+a", "-a", "@a", "\ta", "a,b", "a;b", 'a"b', "a\nb", ""])
def test_a_gauge_name_stays_plain_text_in_a_spreadsheet(name):
    (line,) = errors(overrides={"output.gauges": {name: [0, 0]}})
    assert "plain text" in line


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"mesh.cells": [1000000, 1000000]}, "the limit is 2147483648"),
        ({"mesh.max_level": 99}, "at most 20"),
        ({"mesh.cells": [1024, 16], "mesh.max_level": 20}, "at most 19"),
        ({"mesh.cells": [8192, 8192], "mesh.block": 8192}, "the limit is 16777216"),
        ({"mesh.lower": [1e15, 0], "mesh.upper": [1e15 + 1, 1]}, "too small for float64"),
        ({"time.end": "9**9**9"}, "must be finite"),
        ({"time.end": 10**5000}, "too large"),
        ({"time.end": 10000, "output.snapshot_every": 1}, "more than 10000 snapshots"),
        ({"output.snapshot_every": 1e-300}, "more than 10000 snapshots"),
        ({"output.gauges": {f"g{n}": [0, 0] for n in range(1001)}}, "the limit is 1000"),
        ({"refine.regions": [{"where": "x", "min_level": 1}] * 257}, "the limit is 256"),
        ({"compute.workers": 4097}, "at most 4096"),
    ],
)
def test_a_case_past_a_limit_is_refused(overrides, message):
    assert message in errors(overrides=overrides)[0]


def test_a_case_at_the_limits_is_accepted():
    overrides = {"mesh.cells": [1008, 16], "mesh.max_level": 20, "time.end": 9999, "output.snapshot_every": 1}
    assert len(parse_case(CASE, overrides=overrides).snapshot_times()) == 10000


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"#" * 300_000, "larger than 256 KiB"),
        (b"\x89HDF\r\n\x1a\n\0\0", "not a text file"),
        (b"a = " + b"[" * 50_000, "nested more than 16 deep"),
        (b"a" + b".a" * 100_000 + b" = 1", "nested more than 16 deep"),
        (b"a = " + b"9" * 5000, "too large"),
        (b"", "mesh.lower is missing"),
        (b"".join(b"key%d = 1\n" % n for n in range(1000)) + CASE.encode(), "more errors than these 50"),
    ],
    ids=["large", "binary", "deep list", "deep key", "long number", "empty", "many errors"],
)
def test_a_file_that_is_no_case_is_refused(content, message, tmp_path):
    (tmp_path / "odd.toml").write_bytes(content)
    with pytest.raises(InputError, match=f"odd.toml: .*{message}"):
        load_case(tmp_path / "odd.toml")


def test_a_wrong_path_names_the_file_that_was_meant(tmp_path):
    (tmp_path / "nozzle.toml").write_text(CASE)
    for source in (tmp_path / "nozle.toml", tmp_path / "nozzle", tmp_path):
        with pytest.raises(InputError, match=r"Did you mean .*nozzle\.toml\?"):
            load_case(source)


@pytest.mark.parametrize("text", ["mesh.max_level", "=3", "time.end=", "mesh.cells=[8, 8", "boundary.x={density: 1}"])
def test_a_malformed_override_is_refused(text):
    with pytest.raises(InputError, match="Cannot read the override"):
        parse_override(text)


KEYS = """
name parameters parameters.radius parameters.end equations equations.kind mesh mesh.lower mesh.upper mesh.cells
mesh.cells.0 mesh.block mesh.max_level initial initial.density boundary boundary.default boundary.x boundary.y_upper
scheme.riemann refine refine.tolerance refine.fields refine.every refine.regions refine.regions.where time time.end
equations.gravity equations.tracers equations.tracers.0 initial.density.file boundary.x.where boundary.x.kind
output.snapshot_every output.precision output.gauges output.gauges.a compute.workers compute.memory_limit"""
WORDS = st.sampled_from(["x", "density", "wall", "periodic", "radius", "where", "1 GB"]) | st.text(max_size=3)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-1, 64) | st.integers() | st.floats() | st.dates() | WORDS,
    lambda value: st.lists(value, max_size=3) | st.dictionaries(WORDS, value, max_size=2),
    max_leaves=4,
)


@settings(derandomize=True, database=None, deadline=None, max_examples=400)
@given(st.dictionaries(st.sampled_from(KEYS.split()), VALUES, min_size=1, max_size=2))
def test_any_values_are_refused_by_name_or_survive_being_written(overrides):
    try:
        case = parse_case(CASE, "blast.toml", overrides)
    except InputError as error:
        assert all(line.startswith("blast.toml") and line.endswith((".", "?")) for line in str(error).split("\n"))
    else:
        assert parse_case(case.to_toml()) == case
