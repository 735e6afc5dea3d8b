"""Self-gravity against exact potentials, Jeans's waves, a free fall, a polytrope and Evrard's collapse.

Nearly all cases have blocks of 8 and a region, so that those of one kind of mesh share a kernel.
"""

import numpy as np
import pytest
from flows import AXES, assert_identical, assert_solenoidal, case_text, fixed
from running import table

import amr
from amr.errors import RunError

pytestmark = pytest.mark.long

GAMMA = 5 / 3
IDLE = {"regions": [{"where": "x > 1e9", "min_level": 0}]}
OCTANT = {f"{axis}_lower": "wall" for axis in AXES}
CENTRE = 0.2, -0.1, 0.15


def gravitating(cells, initial, end, *, potential="isolated", constant=1, equations=None, refine=None, **tables):
    equations = {"gamma": GAMMA, "self_gravity": {"constant": constant, "boundary": potential}} | (equations or {})
    return case_text(cells, initial, end, block=8, equations=equations, refine=refine or IDLE, **tables)


def squared_distance(centre, squash=1):
    return " + ".join(f"(({a} - {at}) / {squash if a == 'z' else 1})^2" for a, at in zip(AXES, centre, strict=False))


def offsets(cells, centre=CENTRE):
    return [cells[axis] - at for axis, at in zip(AXES, centre, strict=True) if axis in cells]


def smooth_ball(radius, dimensions, side=2):
    """The potential of the density (1 - 4 r^2)^2 within r = 1/2, as a slab, a rod or a ball."""
    terms = [(1, 0), (-8, 2), (16, 4)]
    mass = sum(factor * 0.5 ** (power + dimensions) / (power + dimensions) for factor, power in terms)
    r = np.minimum(radius, 0.5)
    inside = sum(f * (r ** (p + 2) - 0.5 ** (p + 2)) / ((p + 2) * (p + dimensions)) for f, p in terms)
    far = np.maximum(radius, 0.5)
    outside = mass * {1: far, 2: np.log(far / side), 3: -1 / far}[dimensions]
    return 4 * np.pi * (inside + outside)


def spheroid(x, y, z, a=0.5, c=0.3):
    """The potential of a uniform oblate one of unit density (Chandrasekhar 1969, chapter 3)."""
    round_square, focus = x**2 + y**2, np.sqrt(a**2 - c**2)
    half = (round_square + z**2 - a**2 - c**2) / 2
    shell = np.maximum(half + np.sqrt(half**2 + round_square * c**2 + z**2 * a**2 - a**2 * c**2), 0)
    angle, minor = np.arctan(focus / np.sqrt(c**2 + shell)), np.sqrt(c**2 + shell)
    across, along = angle - focus * minor / (a**2 + shell), 2 * (focus / minor - angle)
    return -np.pi * a**2 * c / focus * (2 * angle - (round_square * across + z**2 * along) / focus**2)


def cycles_from_no_guess(engine):
    for place in (0, 1):  # the potential and its rate
        field = engine.pool.buffers[f"field_{engine.layout.fields + place}"]
        field.write(np.zeros(field.length))
    engine.gravitate()
    return int(engine.buffers["multigrid"].read()["cycles"][0])


def potential_errors(make_case, counts, density, exact, dimensions=3, lower=-1, **tables):
    """The mean error on each mesh, relative to the potential's range, and the cycles that it took."""
    errors, cycles, changes = [], [], tables.pop("changes", {})
    for count in counts:
        text = gravitating(
            [count] * dimensions, {"density": f"1e-14 + {density}", "pressure": 1}, 1, lower=lower, **tables
        )
        simulation = amr.Simulation(make_case(text, **changes))
        cells = simulation.snapshot().leaf_cells("potential")
        errors.append(
            np.average(abs(cells["potential"] - exact(cells)), weights=cells["volume"]) / np.ptp(cells["potential"])
        )
        cycles.append(cycles_from_no_guess(simulation._stepper.engine))
    assert max(cycles) <= cycles[0] + 3
    return errors


ACROSS = {"levels": 1, "refine": fixed("x > 0 and y > 0 and x < 0.5")}


@pytest.mark.parametrize("tables", [{}, ACROSS], ids=["uniform", "across levels"])
def test_a_spheres_potential_converges_at_second_order(make_case, tables):
    density = f"max(0, 1 - 4 * ({squared_distance(CENTRE)}))^2"
    exact = lambda cells: smooth_ball(np.linalg.norm(offsets(cells), axis=0), 3)  # noqa: E731
    coarse, fine = potential_errors(make_case, (32, 64), density, exact, **tables)
    assert fine < min(coarse / 3.7, 1e-4)


def test_a_maclaurin_spheroids_potential_converges_at_second_order_across_levels(make_case):
    density = f"({squared_distance(CENTRE, 0.6)} < 0.25)"
    errors = potential_errors(make_case, (16, 32, 64), density, lambda cells: spheroid(*offsets(cells)), **ACROSS)
    assert errors[-1] < min(errors[0] / 4**1.8, 3e-4)  # the cells' masses on its surface are sampled


def box_potential(cells):
    """Of the unit density that fills the box from -1 to 1 (Waldvogel 1976)."""
    total = 0
    for signs in np.ndindex(2, 2, 2):
        x, y, z = (2 * sign - 1 - cells[axis] for sign, axis in zip(signs, AXES, strict=True))
        r = np.sqrt(x**2 + y**2 + z**2)
        for a, b, c in ((x, y, z), (y, z, x), (z, x, y)):
            total += (-1) ** sum(signs) * (a * b * np.arctanh(c / r) - a**2 / 2 * np.arctan(b * c / (a * r)))
    return total


def test_gas_that_reaches_the_sides_has_its_potential_too(make_case):
    coarse, fine = potential_errors(make_case, (16, 32), "1", box_potential)
    assert fine < min(coarse / 3.5, 2e-3)


def test_walls_are_planes_of_symmetry(make_case):
    density = f"max(0, 1 - 4 * ({squared_distance((0, 0, 0))}))^2"
    exact = lambda cells: smooth_ball(np.linalg.norm(offsets(cells, (0, 0, 0)), axis=0), 3)  # noqa: E731
    coarse, fine = potential_errors(make_case, (16, 32), density, exact, lower=0, boundary=OCTANT, **ACROSS)
    assert fine < min(coarse / 3.7, 1e-4)


@pytest.mark.exhaustive
@pytest.mark.parametrize(
    ("coordinates", "dimensions", "shape"),
    [("cartesian", 1, 1), ("cartesian", 2, 2), ("cylindrical", 1, 2), ("cylindrical", 2, 3), ("spherical", 1, 3)],
)
def test_slabs_rods_and_balls_on_other_meshes_have_their_potentials(make_case, coordinates, dimensions, shape):
    flat = coordinates == "cartesian"
    centre, lower = (0.2 * flat, -0.1, 0), [-1 * flat, -1][:dimensions]
    density = f"max(0, 1 - 4 * ({squared_distance(centre[:dimensions])}))^2"
    exact = lambda cells: smooth_ball(np.linalg.norm(offsets(cells, centre), axis=0), shape, 1 + (dimensions > 1))  # noqa: E731
    tables = {"levels": 1, "refine": fixed("0 < x < 0.25"), "changes": {"mesh__coordinates": coordinates}}
    coarse, _, fine = potential_errors(make_case, (32, 64, 128), density, exact, dimensions, lower, **tables)
    assert fine < min(coarse / 3.5**2, 1e-4)


@pytest.mark.parametrize("jeans_lengths", [0.5, 2])
@pytest.mark.parametrize("levels", [0, pytest.param(1, marks=pytest.mark.exhaustive)])
def test_a_jeans_wave_has_its_frequency_or_its_rate_of_growth(make_case, jeans_lengths, levels):
    """Along a diagonal, with a speed of sound of 1. From rest, it goes as the cosine or the hyperbolic cosine."""
    wave, size = "1e-6 * sin(2 * pi * (x + 2 * y + 2 * z) / 3)", 2 * np.pi
    rate = size * abs(1 - jeans_lengths**2) ** 0.5
    tables = {"upper": [3, 1.5, 1.5], "boundary": "periodic", "potential": "periodic", "levels": levels}
    tables |= {"constant": np.pi * jeans_lengths**2, "refine": fixed("x < 1.5 and y < 0.75")}
    initial = {"density": f"1 + {wave}", "pressure": f"0.6 + {wave}"}
    simulation = amr.Simulation(make_case(gravitating([64, 32, 32], initial, 1.5 / rate, **tables)))
    first = simulation.snapshot().leaf_cells("density")
    simulation.advance()
    last = simulation.snapshot().leaf_cells("density", "potential")
    shape = (first["density"] - 1) * first["volume"]
    factor = shape @ (last["density"] - 1) / (shape @ (first["density"] - 1))
    measured = (np.arccos if jeans_lengths < 1 else np.arccosh)(factor) / 1.5
    assert measured == pytest.approx(1, abs=0.01)
    assert abs(np.average(last["potential"], weights=last["volume"])) < 1e-3 * np.ptp(last["potential"])


FREE_FALL = np.sqrt(3 * np.pi / 32)


def fall_time(density):
    angle = np.arccos(density ** (-1 / 6))
    return FREE_FALL * (2 * angle + np.sin(2 * angle)) / np.pi


def radius(dimensions):
    return f"sqrt({squared_distance((0, 0, 0)[:dimensions])})"


def ball(dimensions, count, initial, end, **tables):
    """In spherical coordinates, or as an octant. Its outer walls are no planes of symmetry."""
    planes = [f"{axis}_lower" for axis in AXES[:dimensions]]
    own = {"self_gravity": {"constant": 1, "boundary": "isolated", "symmetry": planes}}
    sides = dict.fromkeys(planes[: 3 * (dimensions > 1)], "wall") | {f"{a}_upper": "wall" for a in AXES[:dimensions]}
    text = gravitating([count] * dimensions, initial, end, equations=own, boundary=sides, **tables)
    return text.replace("[mesh]", '[mesh]\ncoordinates = "spherical"') if dimensions == 1 else text


def cold_sphere(dimensions, count, **tables):
    initial = {"density": f"where({radius(dimensions)} < 1, 1, 1e-4)", "pressure": 1e-8}
    refine = {"fields": [], "regions": [{"where": f"density > {0.9 * 8**n}", "min_level": n + 1} for n in range(3)]}
    return ball(dimensions, count, initial, fall_time(1000), **{"upper": 1.25, "levels": 3, "refine": refine} | tables)


@pytest.mark.parametrize(
    ("dimensions", "count", "error"), [(1, 128, 0.03), pytest.param(3, 64, 0.05, marks=pytest.mark.exhaustive)]
)
def test_a_cold_sphere_falls_freely_to_a_thousand_times_its_density(make_case, dimensions, count, error):
    """The mean within half its radius. At the end, 3% of the density is 0.02% of the time."""
    simulation = amr.Simulation(make_case(cold_sphere(dimensions, count)))
    for density in (10, 100, 1000):
        simulation.advance(until=fall_time(density))
        state, core = simulation.snapshot(), f"({radius(dimensions)} < {0.5 * density ** (-1 / 3)})"
        assert state.integral(f"density * {core}") / state.integral(core) == pytest.approx(density, rel=error)
    assert simulation._stepper.counts["retries"] < simulation.step / 4


DYNAMICAL = np.sqrt(np.pi / 4)  # sqrt(R^3 / (G M)) of the polytrope of index 1 with a radius and a central density of 1


@pytest.mark.exhaustive
@pytest.mark.parametrize("speed", [0, 0.25])
def test_a_polytrope_holds_for_ten_dynamical_times_across_levels(run, speed):
    """A quarter of it. The moving one crosses from the coarser level to the finer."""
    r = f"max(sqrt({squared_distance((-5 * speed * DYNAMICAL, 0, 0))}), 1e-9)"
    density = f"max(where({r} < 1, sin(pi * {r}) / (pi * {r}), 0), 1e-6)"
    initial = {"density": density, "pressure": f"2 / pi * {density}^2 + 1e-7", "velocity_x": speed}
    tables = {"lower": [-3, 0, 0], "upper": [3, 1.5, 1.5], "levels": 1, "equations": {"gamma": 2}}
    tables["refine"] = fixed("0 < x < 2.5 and y < 1 and z < 1")
    tables["boundary"] = {"default": "outlet", "x": "periodic", "y_lower": "wall", "z_lower": "wall"}
    history = run(gravitating([128, 32, 32], initial, 10 * DYNAMICAL, **tables)).history
    assert history["potential_energy"] == pytest.approx(-0.75 * (4 / np.pi) ** 2 / 4, rel=0.03)
    assert np.ptp(history["total_momentum_x"]) / history["total_density"][0] < 1e-3 * 0.25


def test_a_slab_on_the_edge_of_a_level_does_not_pull_itself_along(run):
    """Spitzer's, whose scale height is 1. Left to itself, it would reach a speed of 0.01."""
    density = "1 / cosh(x)^2 + 1e-9"
    tables = {"lower": -8, "upper": 8, "levels": 1, "refine": fixed("x > 0"), "boundary": "periodic"}
    text = gravitating([128], {"density": density, "pressure": density}, 20, constant=1 / (2 * np.pi), **tables)
    history = run(text).history
    assert abs(history["total_momentum_x"] / history["total_density"]).max() < 1e-4


def test_a_periodic_potential_keeps_a_mean_of_zero_through_many_regrids(run):
    tables = {"boundary": "periodic", "potential": "periodic", "levels": 3, "refine": fixed("abs(x - 0.5) < 0.1", 3)}
    initial = {"density": "1 + 0.01 * cos(2 * pi * x)", "pressure": "0.6 + 0.01 * cos(2 * pi * x)"}
    last = run(gravitating([64], initial, 4, **tables)).last
    assert last.range("density") == pytest.approx((1, 1), abs=0.011)
    assert abs(last.integral("potential")) < 1e-6


def test_a_region_that_tests_the_potential_refines_the_first_mesh(make_case):
    """A uniform ball's potential is -2 pi (1 - r^2 / 3) within it."""
    refine = {"fields": [], "regions": [{"where": "potential < -5.76", "min_level": 2}]}
    text = ball(1, 64, {"density": "where(x < 1, 1, 1e-9)", "pressure": 1}, 1, upper=4, levels=2, refine=refine)
    first = amr.Simulation(make_case(text)).snapshot()
    assert first.sample("level", [[0.01], [0.49], [3]]).tolist() == [2, 2, 0]
    assert first.sample("potential", [[0.01]]) == pytest.approx(-2 * np.pi, rel=1e-3)


def test_a_gauge_reads_the_potential(make_case, tmp_path):
    result = amr.run(make_case(cold_sphere(1, 32, output={"gauges": {"mid": [0.5]}}), time__max_steps=3), tmp_path)
    read = table(tmp_path / "gauges.csv")["mid.potential"]
    assert read[-1] == amr.open(result.output).sample("potential", [[0.5]])[0]


@pytest.mark.parametrize(("dimensions", "count"), [(1, 128), pytest.param(3, 32, marks=pytest.mark.exhaustive)])
def test_evrards_collapse_keeps_its_energy(run, dimensions, count):
    r = radius(dimensions)
    density = f"where({r} < 1, 1 / (2 * pi * {r}), 1e-5)"
    initial = {"density": density, "pressure": f"0.05 * 2 / 3 * {density}"}
    refine = {"fields": [], "regions": [{"where": f"{r} < {1.2 / 2.2**n}", "min_level": n + 1} for n in range(4)]}
    history = run(ball(dimensions, count, initial, 3, upper=6, levels=4, refine=refine)).history
    total = 2 ** (3 * (dimensions == 3)) * (history["total_energy"] + history["potential_energy"])
    assert total[0] == pytest.approx(0.05 - 2 / 3, rel=0.01)
    assert total == pytest.approx(total[0], rel=0.01)


def test_the_mesh_resolves_the_jeans_length_and_says_when_it_cannot(make_case, run):
    initial = {"density": "where(x < 1, 1, 1e-2)", "pressure": "where(x < 1, 1e-2, 1e-4)"}
    text = ball(1, 32, initial, fall_time(100), upper=2, levels=8, refine=IDLE | {"fields": [], "jeans": 16})
    last, summary, _ = run(text)
    cells = last.leaf_cells("density", "pressure", "level")
    jeans_length = np.sqrt(np.pi * GAMMA * cells["pressure"]) / cells["density"]
    assert 15 < (jeans_length * 16 * 2.0 ** cells["level"]).min() < 40
    assert not any("Jeans" in warning for warning in summary["warnings"])
    assert any("Jeans" in warning for warning in run(text, mesh__max_level=1).summary["warnings"])


def test_a_solve_that_does_not_converge_stops_the_run(make_case, monkeypatch):
    monkeypatch.setattr("amr.gravity.settings.SelfGravity.reach", lambda *_: 1.0)  # too few steps on the bottom grid
    with pytest.raises(RunError, match="The potential did not converge"):
        amr.Simulation(make_case(cold_sphere(1, 4096, levels=0, refine=IDLE)))


def test_a_retry_reads_every_level_at_the_root_steps_start(make_case):
    """The undone step has solved for a finer level alone, whose edge lay in the coarser level's old page."""
    stepper = amr.Simulation(make_case(cold_sphere(1, 32), time__cfl=0.99))._stepper
    engine, bases = stepper.engine, []
    engine.budget = 0
    stepper.aim(0.5, 0.5, 15)
    for _ in stepper.launches():
        base, phase = engine.buffers["multigrid"].read()["base"][0], engine.phase and engine.phase.__name__
        assert phase != "Accelerate" or base == engine.control["stepping"]
        bases += [base] * (phase == "Rewind")
    assert max(bases) > 0


def test_the_workers_change_no_bit(solve):
    text = cold_sphere(3, 16, levels=1, refine=fixed("x < 0.5"))
    assert_identical(*(solve(text, time__max_steps=4, compute__workers=count)[1] for count in (1, 3)))


@pytest.mark.exhaustive
def test_a_field_across_a_jeans_wave_stiffens_it(solve):
    """Its frequency squared is k^2 (c^2 + v_A^2) - 4 pi G rho."""
    wave = "1 + 1e-6 * sin(2 * pi * x)"
    own = {"kind": "mhd", "sound_speed": 1, "self_gravity": {"constant": 2 * np.pi, "boundary": "periodic"}}
    initial = {"density": wave, "magnetic_z": f"2 * ({wave})"}
    first, last = solve(case_text([64], initial, 0.25 / 3**0.5, boundary="periodic", equations=own))
    assert np.ptp(last.range("density")) < 0.01 * np.ptp(first.range("density"))
    assert_solenoidal(last)
