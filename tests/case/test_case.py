"""What a valid case means."""

import math
import pickle
import re
from pathlib import Path

import numpy as np
import pytest
from pydantic import ValidationError

from amr.case import bundled, bundled_cases, bundled_text, load_case, parse_case, parse_override
from amr.case.kinds import KEYS
from amr.errors import InputError

MINIMAL = """
[mesh]
lower = [0, 0]
upper = [2, 1]
cells = [64, 32]

[initial]
density = 1
pressure = 1

[time]
end = 0.3
"""

FULL = """\
# Détonation in a box
name = "détonation 2"

[parameters]
diameter = "2 * radius"
radius = 0.1

[equations]
kind = "euler"
gamma = "5/3"

[mesh]
lower = [-0.5, -0.5]
upper = [0.5, 0.5]
cells = [128, 128]
max_level = 2

[initial]
density = 1.0
velocity_y = "-1/3"
pressure = "where(x**2 + y**2 < radius**2, 10, 0.1)"

[boundary]
default = "wall"
y = "periodic"
x_lower = { density = "1 + y*t", velocity_x = 2 }

[scheme]
limiter = "van_leer"

[refine]
tolerance = inf
fields = ["density"]

[[refine.regions]]
where = "0.2 < x and x < 0.4"
min_level = 5

[time]
end = "diameter"
max_steps = 1000

[output]
snapshot_every = 0.02
precision = "float32"
gauges = { "près du mur" = [0.5, 0.0] }

[compute]
memory_limit = "1.5 GiB"
"""


def varied(**overrides):
    return parse_case(MINIMAL, overrides={key.replace("__", "."): value for key, value in overrides.items()})


def test_defaults_are_filled_in():
    case = parse_case(MINIMAL, "box")
    assert (case.name, case.equations.kind, case.equations.gamma) == ("box", "euler", 1.4)
    assert (case.mesh.dimensions, case.mesh.block, case.mesh.max_level) == (2, 16, 0)
    assert [(name, value.program) for name, value in case.initial.items()] == [
        ("density", (1,)),
        ("velocity_x", (0,)),
        ("velocity_y", (0,)),
        ("pressure", (1,)),
    ]
    assert [part.kind for pair in case.boundary.sides for (part,) in pair] == ["outflow"] * 4
    assert (case.scheme.riemann, case.scheme.limiter, case.scheme.reconstruction) == ("hllc", "mc", "linear")
    refine = {"tolerance": 0.01, "fields": ("density", "pressure"), "every": 4, "jeans": None, "regions": ()}
    assert dict(case.refine) == refine
    assert dict(case.time) == {"end": 0.3, "start": None, "cfl": 0.8, "max_steps": None, "max_minutes": None}
    assert (case.output.keep_checkpoints, case.output.precision, case.output.gauges) == (2, None, {})
    assert dict(case.compute) == {"precision": "float64", "device": "auto", "workers": None, "memory_limit": None}


def test_given_values_are_read():
    case = parse_case(FULL)
    assert case.parameters == {"diameter": 0.2, "radius": 0.1}
    assert (case.physics().gamma, case.physics().dimensions, case.time.end) == (5 / 3, 2, 0.2)
    assert case.initial["pressure"].evaluate(x=[0.05, 0.15], y=0).tolist() == [10, 0.1]
    assert (case.refine.tolerance, case.refine.regions[0].min_level) == (math.inf, 5)
    assert case.output.gauges == {"près du mur": (0.5, 0.0)}
    assert case.compute.memory_limit == 3 * 2**29


def test_the_most_specific_boundary_key_wins():
    boundary = parse_case(FULL).boundary
    assert [[part.kind for (part,) in pair] for pair in boundary.sides] == [["prescribed", "wall"], ["periodic"] * 2]
    assert boundary.periodic == (False, True)
    assert list(boundary.sides[0][0][0].fields) == ["density", "velocity_x"]
    assert boundary.sides[0][0][0].fields["density"].evaluate(y=2, t=3) == 7


def test_a_case_cannot_be_changed_in_place():
    with pytest.raises(ValidationError, match="frozen"):
        parse_case(MINIMAL).mesh.max_level = 3


@pytest.mark.parametrize("text", [MINIMAL, FULL], ids=["minimal", "full"])
def test_a_case_survives_being_written_and_read(text):
    case = parse_case(text, "first")
    assert parse_case(case.to_toml(), "second") == case == pickle.loads(pickle.dumps(case))
    assert "cfl = 0.8" in case.to_toml()
    assert case != case.with_overrides({"time.cfl": 0.5})


@pytest.mark.parametrize(
    ("cells", "block", "every"),
    [([64, 32], 16, 4), ([100, 100], 20, 4), ([24, 48], 12, 4), ([8, 8], 8, 4), ([6, 18], 6, 3), ([62, 62], 62, 4)],
)
def test_the_default_block_is_the_divisor_nearest_sixteen(cells, block, every):
    case = varied(mesh__cells=cells)
    assert (case.mesh.block, case.refine.every) == (block, every)


@pytest.mark.parametrize(
    ("end", "every", "times"),
    [
        (0.3, 0.1, [0, 0.1, 0.2, 0.3]),
        (0.45, 0.1, [0, 0.1, 0.2, 0.3, 0.4, 0.45]),
        (2.1, 0.7, [0, 0.7, 1.4, 2.1]),
        ("4/3", "1/3", [0, 1 / 3, 2 / 3, 1, 4 / 3]),
        (1, 0.333333, [0, 0.333333, 0.666666, 1]),
        (4e-9, 1e-9, [0, 1e-9, 2e-9, 3e-9, 4e-9]),
        (1, 1e9, [0, 1]),
        (1, None, [0, 1]),
        (0, 0.1, [0]),
    ],
)
def test_snapshots_fall_on_round_times_with_no_double_at_the_end(end, every, times):
    assert varied(time__end=end, output__snapshot_every=every).snapshot_times() == times


@pytest.mark.parametrize(("text", "size"), [("8 GB", 8 * 10**9), ("512MiB", 2**29), ("0.1 gb", 10**8), (2**30, 2**30)])
def test_memory_sizes_follow_their_units(text, size):
    assert varied(compute__memory_limit=text).compute.memory_limit == size


@pytest.mark.parametrize(
    "saved",
    [
        FULL.encode("utf-8-sig"),
        FULL.encode("utf-16"),
        FULL.encode("cp1252"),
        FULL.replace("\n", "\r\n").encode(),
        FULL.replace("\n", "\r").encode(),
        FULL.replace("é", "e\N{COMBINING ACUTE ACCENT}").encode(),
    ],
    ids=["byte-order mark", "utf-16", "windows-1252", "crlf", "cr", "decomposed accents"],
)
def test_a_file_reads_the_same_however_it_was_saved(saved, tmp_path):
    path = tmp_path / "mon modèle.toml"
    path.write_bytes(saved)
    assert load_case(path) == parse_case(FULL)


@pytest.mark.parametrize(
    ("clean", "typed"),
    [
        ("density = 1.0", "density = 1"),
        ("density = 1.0", 'density = "1"'),
        ("[128, 128]", '[128.0, "2^7"]'),
        ("max_steps = 1000", "max_steps = 1e3"),
        ("**", "^"),
        ("0.2 < x and x < 0.4", "0.2 < x < 0.4"),
        ('"euler"', '"Euler"'),
        ('"wall"', '" WALL "'),
        ('"van_leer"', '"Van Leer"'),
        ('["density"]', '"Density"'),
        ("inf", '"inf"'),
        ("[[refine.regions]]", "[refine.regions]"),
    ],
)
def test_other_spellings_give_the_same_case(clean, typed):
    assert clean in FULL
    assert parse_case(FULL.replace(clean, typed)) == parse_case(FULL)


def test_a_line_needs_no_brackets():
    assert varied(mesh={"lower": 0, "upper": 1, "cells": 128}).mesh.cells == (128,)


def test_a_case_is_named_after_its_file(tmp_path):
    (tmp_path / "mon modèle.toml").write_text(MINIMAL)
    assert load_case(str(tmp_path / "mon modèle.toml")).name == "mon modèle"


def test_an_override_also_changes_what_was_derived_from_its_key():
    case = parse_case(FULL)
    changed = case.with_overrides({"parameters.radius": 1, "mesh.cells": (6, 6), "boundary.default": "outflow"})
    assert (changed.time.end, changed.mesh.block, changed.refine.every) == (2, 6, 3)
    assert changed.boundary.sides[0][1][0].kind == "outflow"
    assert case.with_overrides({}) == parse_case(FULL)


def test_overrides_reach_into_lists_and_take_keys_out():
    overrides = {"refine.regions[0].min_level": np.int64(1), "mesh.cells.1": 64, "time.max_steps": None}
    case = parse_case(FULL, overrides=overrides | {"mesh.upper": np.ones(2)})
    assert (case.refine.regions[0].min_level, case.mesh.cells, case.time.max_steps) == (1, (128, 64), None)
    assert case.mesh.upper == (1, 1)


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("3", 3),
        (" [8, 16] ", [8, 16]),
        ("wall", "wall"),
        ('"8 GB"', "8 GB"),
        ("5/3", "5/3"),
        ("where(x <= 0, 1, 2)", "where(x <= 0, 1, 2)"),
        ("[density, pressure]", ["density", "pressure"]),
        ("[1, 2*max(pi, 1)]", [1, "2*max(pi, 1)"]),
        ("{ density = 2 }", {"density": 2}),
        ("2026-01-31", "2026-01-31"),
    ],
)
def test_an_override_is_a_toml_value_or_else_a_string(text, value):
    assert parse_override(f"a.b={text}") == ("a.b", value)


def test_bundled_cases_are_found_by_name_and_described_by_their_first_comment(tmp_path, monkeypatch):
    monkeypatch.setattr(bundled, "FOLDER", tmp_path)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "box.toml").write_text(f"# Gas at rest\n# More\n{MINIMAL}")
    (tmp_path / "box").mkdir()
    assert bundled_cases() == {"box": "Gas at rest"}
    assert load_case("box") == parse_case(bundled_text("box"), "box")
    for read in (load_case, bundled_text):
        with pytest.raises(InputError, match=r"Did you mean box"):
            read("boxx")


@pytest.mark.parametrize("name", bundled_cases())
def test_every_bundled_case_is_valid_and_described(name):
    case = load_case(name)
    assert parse_case(case.to_toml()) == case
    assert bundled_cases()[name]


def test_the_manual_has_a_valid_example_and_names_every_key():
    manual = (Path(__file__).parents[2] / "docs" / "case-files.md").read_text(encoding="utf-8")
    case = parse_case(re.search(r"```toml\n(.*?)```", manual, re.DOTALL)[1])
    for table in ("mesh", "scheme", "refine", "time", "output", "compute"):
        for key in dict(getattr(case, table)):
            assert f"`{table}.{key}`" in manual
    for keys in KEYS.values():
        assert all(f"`{key}`" in manual for key in keys)
