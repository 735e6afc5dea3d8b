"""Which changes of a case a checkpoint accepts."""

import shutil
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from amr.case import parse_case
from amr.case.cautions import CaseWarning
from amr.errors import InputError
from amr.runner.resume import check_changes

RIVER = """
parameters = { level = 2, late = 5 }
equations = { kind = "shallow_water", manning = 0.03 }
mesh = { lower = 0, upper = 8, cells = 8, max_level = 1 }
initial = { bed = { file = "bed.txt" }, surface = "level * (x < 4)" }
boundary.x_lower.discharge.file = "flow.txt"
time.end = "late"
"""
OWN = (
    'equations.kind = "own.py:Own"\nequations.velocity = 1\nmesh = { lower = 0, upper = 8, cells = 8 }\ntime.end = 5\n'
)


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("bed.txt").write_text("0 1\n8 0\n")
    Path("flow.txt").write_text("0 1\n9 2\n")
    Path("own.py").write_text("import solvers\nclass Own(solvers.Advection): pass\n")


def checkpoint(text, overrides=None):
    """A function that tries to resume a checkpoint of this case with some changes."""
    written = parse_case(text, overrides=overrides).to_toml(hashes=True)
    frame = SimpleNamespace(case=written, time=1.0, tree=SimpleNamespace(finest=0))
    return lambda changes: check_changes(frame, Path("chk"), parse_case(text, overrides=(overrides or {}) | changes))


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"parameters.late": 9},
        {"initial.surface": "2*(x<4)"},
        {"equations.gravity": 9.81},
        {"boundary.x_lower": "wall"},
        {"mesh.max_level": 2},
    ],
)
def test_what_the_state_does_not_rest_on_may_change(changes):
    checkpoint(RIVER)(changes)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"parameters.level": 3}, "a parameter of initial.surface has changed"),
        ({"equations.manning": 0.04}, "equations.manning was 0.03, and is now 0.04"),
        ({"initial.bed.scale": 2}, "initial.bed was"),
        ({"mesh.upper": 7}, r"mesh.upper was \[8.0\], and is now \[7.0\]"),
        ({"boundary": {"x": "periodic"}}, "periodic"),
        ({"time.end": 0.5}, "time.end is 0.5"),
    ],
)
def test_other_changes_are_refused_by_name(changes, message):
    with pytest.raises(InputError, match=message):
        checkpoint(RIVER)(changes)


@pytest.mark.parametrize(("name", "key"), [("bed.txt", "initial.bed"), ("flow.txt", "boundary.x_lower.discharge")])
def test_a_file_may_move_but_not_change(name, key):
    resume = checkpoint(RIVER)
    shutil.move(name, "moved.txt")
    resume({f"{key}.file": "moved.txt"})
    Path(name).write_text("0 1\n8 0.5\n")
    with pytest.raises(InputError, match=f"{name}, the file of {key}, has changed"):
        resume({})


def test_the_code_that_a_checkpoint_names_is_compared_but_never_run():
    resume = checkpoint(OWN, {"initial.value": 1})
    shutil.move("own.py", "moved.py")
    Path("own.py").write_text("open('ran', 'w').close()")
    resume({"equations.kind": "moved.py:Own", "mesh.max_level": 3})
    assert not Path("ran").exists()
    Path("own.py").write_text(Path("moved.py").read_text() + "# edited\n")
    with pytest.raises(InputError, match=r"own.py, the file of equations.kind, has changed"):
        resume({})


def test_a_function_is_known_by_its_values_unless_they_are_random():
    resume = checkpoint(OWN, {"initial.value": lambda x: np.sin(x)})
    resume({"initial.value": np.sin})
    with pytest.raises(InputError, match=r"function for initial.value"):
        resume({"initial.value": np.cos})
    checkpoint(OWN, {"initial.value": lambda x: np.random.default_rng().random(x.shape)})({})


def test_a_case_taken_from_a_checkpoint_warns_of_a_changed_file():
    text = parse_case(RIVER).to_toml(hashes=True)
    Path("bed.txt").write_text("0 2\n8 0\n")
    with pytest.warns(CaseWarning, match="initial.bed is no longer"):
        parse_case(text)
