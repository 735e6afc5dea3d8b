"""Compiled kernels are kept on disk, and never served to code that would compile to anything else."""

import os
import subprocess
import sys
import types

import numpy as np
import pytest
import taichi as ti

import amr
import solvers
from amr.device import Buffer, Kernel, Workspace, fingerprint, start
from amr.support.progress import reporting_to
from solvers.system import System

CLASS = """
import collections, dataclasses, math, os, typing
import numpy as np
import taichi as ti
import helper, solvers
from helper import doubled

RATE = {rate}
PAIR = collections.namedtuple("Pair", "low high")(1.0, {high})

class Law(typing.NamedTuple):
    power: float = 1.0

    def halved(self):
        return self.power * {half}

@dataclasses.dataclass(frozen=True)
class Gas:
    weight: float

LAW, GAS = Law(), Gas({gas})

class Drift(solvers.Equations):
    fields, parameters = ("u",), ("knob",)
    knob, weights = 1.0, np.array([1.0, {weight}])

    def __init__(self, *given, **named):
        super().__init__(*given, **named)
        self.table = np.full(5000, 1.0)
        self.table[2500] = float(os.environ.get("DRIFT", 1))

    @ti.func
    def speed(self):
        return {speed}

    @ti.func
    def flux(self, w, axis: ti.template()):
        return self.speed() * w

    @ti.func
    def wave_speeds(self, w, axis: ti.template()):
        return self.speed(), self.speed()
"""
SPEED = "RATE * doubled(helper.FACTOR) * self.weights[1] * self.table[2500] * self.knob * math.cos(0) * np.sqrt(1.0)"
SPEED += " * PAIR.high * 2 * LAW.halved() * GAS.weight"
HELPER = """
import taichi as ti
FACTOR = {factor}
@ti.func
def doubled(value):
    return {times} * value
"""
CASE = """
equations = { kind = "drift.py:Drift" }
mesh = { lower = [0], upper = [1], cells = [64] }
initial = { u = "x" }
time = { end = 0.01 }
"""
PROGRAM = """
import sys, amr
from amr.device import Kernel
traced, trace = [], Kernel.trace
Kernel.trace = lambda kernel: traced.append(kernel) or trace(kernel)
simulation = amr.Simulation(amr.load_case("case.toml", {"compute.device": sys.argv[1], "equations.knob": sys.argv[2]}))
simulation.advance()
print(len(traced), (32.5 / 64 - simulation.snapshot().uniform("u")[32]) / 0.01)
"""
USUAL = {"rate": 1.0, "weight": 1.0, "speed": SPEED, "factor": 0.5, "times": 2, "high": 1.0, "half": 0.5, "gas": 1.0}


@pytest.fixture
def described(tmp_path, monkeypatch):
    """The fingerprint of the class above with some changes, as a new process would load it."""

    def describe(knob=1.0, **changes):
        for name, text in (("helper", HELPER), ("drift", CLASS)):
            path, module = tmp_path / f"{name}{len(os.listdir(tmp_path))}.py", types.ModuleType(name)
            path.write_text(text.format(**USUAL | changes))
            monkeypatch.setitem(sys.modules, name, module)
            exec(compile(path.read_text(), path, "exec"), vars(module))
        return fingerprint(System(module.Drift(1, knob=knob)).compiled_in())

    return describe


def test_a_fingerprint_follows_all_that_a_class_names_but_its_parameters(described, monkeypatch):
    usual = described()
    assert usual
    assert usual == described() == described(knob=3.0)
    found = [usual, *(described(**{name: 4.0}) for name in USUAL)]
    monkeypatch.setenv("DRIFT", "2")
    found.append(described())
    monkeypatch.setattr(solvers.hll, "TINY", 0.5)
    found.append(described())
    monkeypatch.setattr(solvers.Equations, "magnitude", solvers.Equations.primitive)
    found.append(described())
    assert all(found)
    assert len(set(found)) == len(found)


@pytest.mark.parametrize(
    "speed",
    [
        "float(os.environ['DRIFT'])",
        "ti.static(float(os.getenv('DRIFT')))",
        "ti.static(np.loadtxt('speed.txt'))",
        "ti.static(float(open('speed.txt').read()))",
        "ti.static(np.random.rand())",
        "ti.static(getattr(helper, 'FACTOR'))",
        "ti.static(__import__('helper').FACTOR)",
        "ti.random()",
        "print(1)",
    ],
)
def test_code_that_reaches_outside_while_it_compiles_has_no_fingerprint(described, speed):
    assert described(speed=speed) is None


def test_a_run_says_why_its_class_is_compiled_every_time(make_case, tmp_path):
    source = CLASS.format(**USUAL | {"speed": "ti.static(float(os.getenv('DRIFT', 1)))"})
    (tmp_path / "drift.py").write_text(
        source.replace("import helper, solvers\nfrom helper import doubled", "import solvers")
    )
    heard = []
    with reporting_to(heard.append):
        amr.Simulation(make_case(CASE.replace("drift.py", str(tmp_path / "drift.py"))))
    assert len([line for line in heard if "as every run must (os." in line]) == 1


def test_a_users_class_is_compiled_once_and_again_when_a_module_that_it_uses_changes(device, tmp_path):
    (tmp_path / "case.toml").write_text(CASE)
    (tmp_path / "drift.py").write_text(CLASS.format(**USUAL))
    variables = os.environ | {"TI_OFFLINE_CACHE_FILE_PATH": str(tmp_path / "cache"), "PYTHONDONTWRITEBYTECODE": "1"}

    def run(factor, knob=1):
        (tmp_path / "helper.py").write_text(HELPER.format(factor=factor, times=2))
        line = [sys.executable, "-c", PROGRAM, device, str(knob)]
        traced, speed = subprocess.check_output(line, cwd=tmp_path, env=variables).split()
        assert float(speed) == pytest.approx(2 * factor * knob)
        return int(traced) > 0

    assert [run(0.5), run(0.5, knob=3), run(0.25)] == [True, False, True]


def test_a_damaged_kernel_is_replaced_and_the_working_directory_is_left_alone(device, tmp_path, monkeypatch):
    monkeypatch.setattr("amr.device.cache.cache_folder", lambda: tmp_path / "kept")
    monkeypatch.chdir(tmp_path)
    chosen, traced, process, chdir = start(device), [], os.getpid(), os.chdir
    monkeypatch.setattr(os, "chdir", lambda path: chdir(path) if os.getpid() != process else pytest.fail("moved"))

    @ti.func
    def halve(data: ti.template()):
        data[1] = data[0] / 2

    def run():
        data = Buffer.holding(chosen, np.array([3.0, 0]))
        body = lambda _, arrays: traced.append(halve(arrays.data))  # noqa: E731
        Kernel(chosen, body, data.dtype, Workspace(lanes=1), "halve").launch(1, {"data": data})
        assert data.read()[1] == 1.5
        return len(traced)

    assert [run(), run()] == [1, 1]
    (file,) = tmp_path.glob("kept/*/*")
    file.write_bytes(file.read_bytes()[:-1] + b"?")
    assert [run(), run()] == [2, 2]
    assert os.listdir(tmp_path) == ["kept"]
    monkeypatch.setattr(os, "chdir", chdir)
