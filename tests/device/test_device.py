"""What the engine relies on from Taichi and the device."""

import dataclasses
import subprocess
import sys

import numpy as np
import pytest
import taichi as ti
from flows import case_text, fixed

import amr
from amr.case import OPERATIONS, Expression
from amr.device import Buffer, Kernel, Traced, Workspace, start
from amr.engine.partition import Partition
from amr.mesh.interpreter import BINARY, UNARY
from solvers import Euler, ShallowWater
from solvers.limiters import LIMITERS, QUICKER


@pytest.fixture
def cuda(device):
    if device != "cuda":
        pytest.skip("needs --device cuda")


class Handshake(Traced):
    """Worker 0 reads a value, lets worker 1 change it, and reads it again."""

    def __init__(self, worker, arrays):
        self.worker, self.flags, self.data = worker, arrays.flags, arrays.data

    @ti.func
    def wait(self, flag: ti.template()):
        spins = 0
        while (self.worker.peek(self.flags[flag]) == 0) & (spins < 2**30):
            spins += 1
        self.worker.fence()

    @ti.func
    def signal(self, flag: ti.template()):
        self.worker.fence()
        ti.atomic_add(self.flags[flag], 1)

    @ti.func
    def run(self):
        if self.worker.lane == 0:
            if self.worker.number == 0:
                self.data[1] = self.data[0]
                self.signal(0)
                self.wait(1)
                self.data[2] = self.data[0]
            else:
                self.wait(0)
                self.data[0] = 7
                self.signal(1)


def test_a_value_that_another_worker_changed_is_read_again(device):
    chosen = start(device)
    buffers = {"flags": Buffer(chosen, "i4", 2), "data": Buffer.holding(chosen, np.array([3, 0, 0], "i4"))}
    Kernel(chosen, lambda *given: Handshake(*given).run(), np.dtype("f8"), Workspace()).launch(2, buffers)
    assert buffers["data"].read().tolist() == [7, 3, 7]


def run_for_each(device, function, inputs, real="f8"):
    """`function(n, arrays)` as device code, for each row of the first input. Returns the arrays afterwards."""
    chosen, rows = start(device), len(next(iter(inputs.values())))
    buffers = {name: Buffer.holding(chosen, values) for name, values in inputs.items()}

    @ti.func
    def body(worker: ti.template(), arrays: ti.template()):
        for turn in range(worker.turns(rows)):
            function(worker.item(turn), arrays)

    def enter(worker, arrays):
        body(worker, type("Arrays", (Traced,), vars(arrays))())

    Kernel(chosen, enter, np.dtype(real), Workspace()).launch(1, buffers)
    return {name: buffer.read() for name, buffer in buffers.items()}


@pytest.mark.parametrize(("limiter", "unit"), [(LIMITERS["mc"], "any"), *QUICKER])
def test_every_form_of_the_mc_limiter_gives_van_leers_slope(device, limiter, unit):
    real, form = "f4" if "32" in unit else "f8", QUICKER.get((limiter, unit), limiter)
    rises = np.concatenate([[0.0, -0.0, 1, -1, 3, -3], np.random.default_rng(1).normal(size=30) ** 3]).astype(real)
    left, right = (values.ravel() for values in np.meshgrid(rises, rises))

    @ti.func
    def limit(n, arrays: ti.template()):
        arrays.slope[n] = form(arrays.left[n], arrays.right[n])

    slope = run_for_each(device, limit, {"left": left, "right": right, "slope": np.ones_like(left)}, real)["slope"]
    size = np.minimum(np.minimum(abs(left), abs(right)), abs(left + right) / 4)
    np.testing.assert_array_equal(slope, np.where(left * right > 0, np.sign(left) * size, 0))


@pytest.mark.parametrize("base", [Euler, ShallowWater])
def test_a_subclass_that_admits_fewer_states_is_asked_about_the_faces_too(device, base):
    class Slow(base):
        @ti.func
        def admissible(self, w):
            return abs(w[1]) < 1

    equations = Slow(1)

    @ti.func
    def ask(n, arrays: ti.template()):
        good = equations.admissible_faces(ti.Vector([1.0, 0.9, 1.0]), ti.Vector([0.0, arrays.slope[n], 0.0]))
        arrays.good[n] = ti.i32(good)

    found = run_for_each(device, ask, {"slope": np.array([0.05, 0.2, -0.2]), "good": np.full(3, -1, "i4")})
    assert found["good"].tolist() == [1, 0, 0]


@pytest.mark.parametrize(("workers", "abreast", "most"), [(7, 7, 16), (7, 7, 1), (5, 5, 3), (3, 1, 32)])
def test_every_block_of_a_phase_falls_to_one_task_that_has_room_for_it(device, workers, abreast, most):
    counts, partition = np.arange(1, 600, dtype="i4"), Partition(workers, abreast, most)

    @ti.func
    def deal(n, arrays: ti.template()):
        tasks = partition.tasks(arrays.counts[n])
        for task in range(tasks):
            share = partition.share(n * 600, arrays.counts[n], task, tasks)
            ti.atomic_max(arrays.largest[n], share.count)
            for item in range(share.count):
                ti.atomic_add(arrays.dealt[share.first + item * share.stride], 1)

    zeros = np.zeros(600 * 601, "i4")
    found = run_for_each(device, deal, {"counts": counts, "largest": 0 * counts, "dealt": zeros})
    assert found["largest"].max() == most
    np.testing.assert_array_equal(found["dealt"].reshape(-1, 600)[: len(counts)], np.arange(600) < counts[:, None])


def test_the_device_knows_every_operation_of_a_case_file():
    assert set(OPERATIONS) == {"where", *UNARY, *BINARY} - {"square"}


EXPRESSIONS = [
    "sin(x) + cos(3 * x) * tan(x) - exp(-x) + log(x) / sqrt(x)",
    "asin(x) + acos(x / 2) * atan(5 * x) + atan2(x - 0.5, x - 0.7)",
    "sinh(x) + cosh(x) * tanh(x) + asinh(x - 0.5) + acosh(1 + x) + atanh(x / 2)",
    "x^2 + x^1.5 + (x - 0.5) % 0.3 + floor(7 * x - 3) + abs(x - 0.4) + hypot(x, 2) + min(x, 0.3) * max(x, 0.6)",
    "where(x < 0.2 or x >= 0.8, 1, where(not x > 0.5 and x <= 0.4, 2, 3)) + (floor(4 * x) == 1) - (floor(4 * x) != 2)",
    "2 + 0.01 * noise(7, 0.03) + x",
]


@pytest.mark.parametrize("text", EXPRESSIONS)
def test_compiled_and_interpreted_expressions_agree_with_numpy(solve, text):
    x = (np.arange(16) + 0.5) / 16
    values = Expression.parse(text, ("x",)).evaluate(x=x)
    # In a moment, gravity gives each cell a velocity of g dt.
    equations = {"gravity": [text]}
    _, fallen = solve(case_text([16], {"density": 1, "pressure": 1}, 1e-12, equations=equations))
    np.testing.assert_allclose(fallen.uniform("velocity_x") / 1e-12, values, rtol=1e-3, atol=1e-3)

    middle = np.sort(values)[7:9].mean()
    refine = fixed(f"abs(x - {x[5]}) < 1e-3 and abs({text} - ({values[5]})) < 1e-12 or x > 0.75 and {text} > {middle}")
    first, _ = solve(case_text([16], {"density": 1, "pressure": 1}, 0, levels=1, block=4, refine=refine))
    assert first.sample("level", x[[1, 5, 9, 13], None]).tolist() == [0, 1, 0, (values[12:] > middle).any()]


@pytest.mark.usefixtures("cuda")
@pytest.mark.parametrize(
    ("name", "changes"),
    [
        ("blast2d", {"mesh.cells": [64, 64], "mesh.max_level": 2, "time.end": 0.02}),
        ("blast3d", {"mesh.cells": [32, 32, 32], "mesh.max_level": 1, "time.end": 0.01}),
        ("dam_break", {"initial.depth": "where(x < 0, 1, 0.2)"}),
    ],
)
def test_the_cpu_and_cuda_agree(make_case, tmp_path, name, changes):
    case = make_case(name, **changes)
    (tmp_path / "case.toml").write_text(case.to_toml())
    amr.run(case, tmp_path / "cuda")
    command = [
        sys.executable,
        "-m",
        "amr",
        "run",
        tmp_path / "case.toml",
        "--device",
        "cpu",
        "--output",
        tmp_path / "cpu",
    ]
    subprocess.run(command, check=True, capture_output=True)
    ours, theirs = amr.open(tmp_path / "cuda"), amr.open(tmp_path / "cpu")
    assert ours.tree == theirs.tree
    for field in ours.fields[: 1 + case.mesh.dimensions]:
        np.testing.assert_allclose(ours.uniform(field), theirs.uniform(field), rtol=1e-10, atol=1e-10)


@pytest.mark.usefixtures("cuda")
def test_the_instructions_of_cards_before_ampere_give_the_same_bits(solve, monkeypatch):
    changes = {"mesh__cells": [64, 64], "mesh__max_level": 2, "time__end": 0.02}
    _, expected = solve("blast2d", **changes)
    chosen = start("cuda")
    monkeypatch.setattr(chosen, "card", dataclasses.replace(chosen.card, generation=7))
    monkeypatch.setattr(chosen, "kernels", {})
    _, found = solve("blast2d", **changes)
    assert found.tree == expected.tree
    np.testing.assert_array_equal(found.uniform("pressure"), expected.uniform("pressure"))


@pytest.mark.usefixtures("cuda")
@pytest.mark.parametrize("kilobytes", [64, 99])
@pytest.mark.parametrize(("cells", "tracers"), [([64, 64], 32), ([32, 32, 32], 4)])
def test_cards_with_less_shared_memory_give_the_same_answer(make_case, monkeypatch, kilobytes, cells, tracers):
    spot = "where(hypot(x - 0.5, y - 0.4) < 0.2, 2, 1)"
    dyes = {f"dye{n}": f"where(x < {0.3 + 0.01 * n}, 1, 0.1 * y)" for n in range(tracers)}
    tables = {"equations": {"tracers": list(dyes)}, "block": 16, "levels": 1}
    case = make_case(case_text(cells, {"density": spot, "pressure": spot} | dyes, 0.05, **tables))
    chosen, states, sizes = start("cuda"), [], []
    smaller = dataclasses.replace(chosen.card, worker_bytes=1024 * kilobytes, shared_bytes=1024 * (kilobytes + 1))
    for card in (chosen.card, smaller):
        monkeypatch.setattr(chosen, "card", card)
        simulation = amr.Simulation(case)
        simulation.advance()
        states.append(simulation.snapshot())
        sizes.append(simulation._stepper.engine.config.space.shared_bytes(np.dtype("f8")))
    assert sizes[1] <= min(sizes[0], 1024 * kilobytes)
    for field in states[0].fields:
        np.testing.assert_allclose(states[1].uniform(field), states[0].uniform(field), atol=1e-11)


@pytest.mark.usefixtures("cuda")
def test_a_state_of_more_than_two_to_the_31_values_is_stepped_rightly(make_case):
    """24576^2 cells of four fields. A band lies in the last rows, so a small mesh is the reference."""
    if start("cuda").free_bytes() < 70e9:
        pytest.skip("needs 70 GB on the GPU")
    readings = []
    for cells in (48, 24576):
        ramp = f"where(y > {cells - 24} and y < {cells - 8}, 2, 1)"
        gauges = {f"g{n}": [cells - 1.5, cells - n - 0.5] for n in range(0, 32, 2)}
        tables = {"upper": cells, "block": 16, "boundary": "periodic", "output": {"gauges": gauges}}
        stepper = amr.Simulation(
            make_case(case_text([cells] * 2, {"density": ramp, "pressure": ramp}, 9, **tables))
        )._stepper
        stepper.aim(9, 9, 4)
        readings.append(np.vstack([launch.log for launch in stepper.launches()])[-1, -4 * len(gauges) :])
    assert stepper.blocks_per_level[0] * 256 * 4 > 2**31
    assert len(set(readings[0])) > 10
    np.testing.assert_array_equal(*readings)
