"""The manual's table of the features that work together is what the reader of cases does."""

from itertools import combinations
from pathlib import Path

import pytest

from amr.case import parse_case
from amr.errors import InputError

pytestmark = pytest.mark.filterwarnings("ignore::amr.case.cautions.CaseWarning")

BOX = """
[mesh]
lower = [1, 1]
upper = [2, 2]
cells = [16, 16]
max_level = 1

[boundary]
default = "outflow"

[time]
end = 1
"""
KINDS = {
    "Gas": {"initial.density": 1, "initial.pressure": 1},
    "MHD": {"equations.kind": "mhd", "initial.density": 1, "initial.pressure": 1},
    "Water": {"equations.kind": "shallow_water", "initial.depth": 1},
    "Advection": {"equations.kind": "advection", "equations.velocity": [0, 1], "initial.value": 1},
}
FEATURES = {
    "Solid": {"mesh.solid": "x + y < 2.5"},
    "Curved": {"mesh.coordinates": "cylindrical"},
    "Globe": {"mesh.coordinates": "geographic"},
    "WENO": {"scheme.reconstruction": "weno"},
    "Rates": {"equations.rates": None},
    "Diffusion": {"equations.viscosity": 0.1},
    "Equilibrium": {"equations.gravity": [0, 0], "equations.equilibrium": {"density": 1, "pressure": 1}},
    "Self-gravity": {"equations.self_gravity": {"constant": 1, "boundary": "isolated"}},
}
FIRST_FIELDS = {"Water": "depth", "Advection": "value"}


def is_accepted(kind, *features):
    changes = KINDS[kind] | {key: value for name in features for key, value in FEATURES[name].items()}
    if "Rates" in features:
        changes["equations.rates"] = {FIRST_FIELDS.get(kind, "density"): "0.1"}
    try:
        parse_case(BOX, overrides=changes)
    except InputError:
        return False
    return True


def manual():
    """Whether each row works with each column, where the table says."""
    lines = (Path(__file__).parents[2] / "docs" / "features.md").read_text().split("\n\n|")[1].split("\n\n")[0]
    (_, *columns), _, *rows = ([cell.strip() for cell in line.strip("|").split("|")] for line in lines.splitlines())
    names = [row[0].lstrip("[").partition("]")[0] for row in rows]
    return {
        (name, column): cell == "yes"
        for name, row in zip(names, rows, strict=True)
        for column, cell in zip(columns, row[1:], strict=True)
        if cell
    }


def test_the_table_is_true():
    found = {(kind, name): is_accepted(kind, name) for kind in KINDS for name in FEATURES}
    for pair in set(combinations(FEATURES, 2)) - {("Curved", "Globe")}:
        found[pair] = any(is_accepted(kind, *pair) for kind in KINDS)
    assert {pair: works for pair, works in manual().items() if pair[0] != "Ranks"} == found
