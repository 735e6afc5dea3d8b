"""What is true of every case, tried on cases drawn at random.

`--draws N` sets how many of each family a test takes, and `--first-seed` where they start. A failure prints its case.
"""

from functools import partial

import numpy as np
import pytest
from families import (
    ATMOSPHERES,
    CURVED,
    CUT,
    DYED,
    EVERY,
    GAS,
    HEAVY,
    MAGNETIC,
    OTHERS,
    SHAPED,
    STEERED,
    UNEVEN,
    WATER,
    families,
)
from flows import assert_identical, assert_solenoidal, dam_break_depth, riemann_density
from random_cases import AXES, Dealer, Drawn, Family, View
from running import no_picture, table  # noqa: F401

import amr

pytestmark = pytest.mark.filterwarnings("ignore::amr.case.cautions.CaseWarning")

ROUNDED = 1e-3  # where other rounding can move a shore or a regrid by a cell


def rounding(family):
    return 1e-11 if family.precision == "float64" else 1e-4


@pytest.fixture
def begin(make_case):
    """A simulation of a drawn case."""

    def simulation(drawn, view=View(), **changes):  # noqa: B008
        print(text := drawn.text(view))
        return amr.Simulation(make_case(text, **changes))

    return simulation


@pytest.fixture
def last_state(begin):
    def run(drawn, view=View(), **changes):  # noqa: B008
        simulation = begin(drawn, view, **changes)
        simulation.advance()
        return simulation.snapshot()

    return run


def scalars(drawn):
    """The conserved fields that a wall must hold in, by their names in the books and in a snapshot."""
    if drawn.family.is_gas:
        energy = {} if "isothermal" in drawn.family.terms else {"energy": "energy"}
        return {"density": "density"} | energy | ({} if drawn.family.plain else {"dye": "dye_per_volume"})
    return {name: name for name in ["depth" if drawn.family.is_water else "value"]}


@families(EVERY)
def test_the_books_close(begin, family, seed):
    dealer = Dealer(family, seed)
    drawn = dealer.case()
    simulation = begin(drawn, dealer.units())
    first, books = simulation.snapshot(), simulation._stepper.books
    simulation.advance()
    assert max(books.balance().values()) < rounding(family)
    for name, shown in scalars(drawn).items():
        terms = [first.integral(shown), *books.changes(name), -simulation.snapshot().integral(shown)]
        assert abs(sum(terms)) <= rounding(family) * max(map(abs, terms))
        assert min(books.now[f"inflow_{name}"], books.now[f"outflow_{name}"]) >= 0
    if family.is_magnetic:
        assert_solenoidal(first, tolerance=rounding(family) / 10)
        assert_solenoidal(simulation.snapshot(), first, tolerance=rounding(family) / 10)


@families(EVERY)
def test_nothing_crosses_a_wall_or_comes_in_by_an_outlet(begin, family, seed):
    dealer = Dealer(family, seed)
    drawn = dealer.case().but(sides=dealer.sides(["wall"] + ["outlet"] * (seed % 2 and not family.plain)))
    if family.kind == "Traffic":  # it can undershoot zero, and a negative value that leaves counts as inflow
        drawn.sides = dealer.sides(["wall"])
    simulation = begin(drawn)
    simulation.advance()
    books = simulation._stepper.books
    sheared = "diffusion" in family.terms and "outlet" in drawn.kinds  # the gas beyond an outlet then does work
    for name in scalars(drawn).keys() - {"energy"} if sheared else scalars(drawn):
        crossed = books.now[f"inflow_{name}"] + books.now[f"outflow_{name}"] * ("outlet" not in drawn.kinds)
        assert crossed <= 1e-3 * rounding(family) * max(books.opening[name], books.now[f"total_{name}"])
    assert max(books.balance().values()) < rounding(family)


@families([UNEVEN[2]])
def test_no_negative_dye_leaves_by_an_outlet_that_the_gas_draws_away_from(begin, family):
    """This draw has a steep front of dye there, whose parabolas dip below zero."""
    test_nothing_crosses_a_wall_or_comes_in_by_an_outlet(begin, family, seed=25)


@families(EVERY)
@pytest.mark.usefixtures("no_picture")
def test_a_resumed_run_has_the_books_and_the_state_of_the_unbroken_one(make_case, tmp_path, family, seed):
    dealer = Dealer(family, seed)
    print(text := dealer.case().text(View(**vars(dealer.units()) | {"datum": 777.7})))
    whole = amr.run(make_case(text), tmp_path / "whole")
    amr.run(make_case(text, time__max_steps=whole.steps // 2), tmp_path / "parts")
    workers = 1 if family == CURVED[0] else 3  # it has millions of tiny phases, at which workers that share a core wait
    parts = amr.run(make_case(text, compute__workers=workers), tmp_path / "parts", resume=True)
    assert_identical(amr.open(tmp_path / "whole"), amr.open(tmp_path / "parts"))
    for path in (tmp_path / "whole").glob("*.csv"):
        np.testing.assert_equal(table(tmp_path / "parts" / path.name), table(path))
    assert [parts.summary[key] for key in ("balance", "warnings")] == [
        whole.summary[key] for key in ("balance", "warnings")
    ]


@families([family for family in EVERY if family.is_measured])
@pytest.mark.usefixtures("no_picture")
def test_what_a_run_measures_is_what_its_last_snapshot_holds(make_case, tmp_path, family, seed):
    dealer = Dealer(family, seed)
    print(text := dealer.case().text(dealer.units()))
    case = make_case(text)
    last, first = amr.open(amr.run(case, tmp_path).output), family.first_field
    history, gauges, sections = (table(tmp_path / f"{name}.csv") for name in ("history", "gauges", "sections"))
    for name, formula in case.output.integrals.items():
        size = last.integral(f"abs({formula.text})")
        assert abs(history[name][-1] - last.integral(formula.text)) <= 100 * rounding(family) * size, name
    np.testing.assert_allclose(gauges["time"], np.linspace(0, last.time, 38), rtol=1e-14)
    np.testing.assert_array_equal(sections["time"], gauges["time"])
    place = case.output.gauges["gauge"]
    assert gauges[f"gauge.{first}"][-1] == pytest.approx(last.sample(first, [place])[0], rel=rounding(family), abs=0)
    if first != "value" and family.coordinates == "cartesian":
        grid = last.tree.grid
        fluid = 1 - last.uniform("solid") if grid.has_solid else 1
        flux = (fluid * last.uniform(f"{first} * velocity_x"))[grid.cell_at(place, last.tree.finest)[0]]
        assert abs(sections["section"][-1] / grid.width[1:].prod() - flux.mean()) <= rounding(family) * abs(flux).max()


@families(EVERY)
@pytest.mark.usefixtures("no_picture")
def test_a_run_from_a_file_starts_with_its_totals_on_any_mesh(make_case, tmp_path, family, seed):
    dealer = Dealer(family, seed)
    drawn, view, other = dealer.case(), dealer.units(), dealer.case()
    if family.is_water:  # with no shore, and a bed that is the file's
        drawn.initial = {"bed": drawn.initial["bed"], "surface": f"2 + {dealer.hump(0.3)}"}
        drawn = drawn.but(sides=dealer.sides(["wall"]), end=0.2 * drawn.end)
    if drawn.solid:  # which another mesh would see differently
        other = other.but(cells=drawn.cells, levels=drawn.levels)
    amr.run(make_case(drawn.text(view)), tmp_path)
    path = dealer.one_of(*sorted(tmp_path.glob("*_0001.hdf")), *sorted(tmp_path.glob("*chk*")))
    print(text := drawn.but(cells=other.cells, levels=other.levels, regions=other.regions).text(view))
    simulation = amr.Simulation(make_case(text, initial={"file": path}, time__max_steps=3))
    before, after = amr.open(path), simulation.snapshot()
    momenta = [f"momentum_{axis}" for axis in dealer.components] if family.is_gas else []
    if family.is_magnetic:  # whose faces are rebuilt, at the same pressure
        assert_solenoidal(after, tolerance=rounding(family) / 10)
    for name in {*scalars(drawn).values(), *momenta} - ({"energy"} if family.is_magnetic else set()):
        lost = 1e-3 if family.is_water and drawn.solid else rounding(family)  # it keeps its level over a new bed
        assert abs(after.integral(name) - before.integral(name)) <= lost * before.integral(f"abs({name})")
    for name in {"value", "dye"} & set(after.fields) if "weno" not in family.terms else ():  # it restores smooth peaks
        (low, high), (lower, higher) = before.range(name), after.range(name)
        assert low - 1e-6 * high <= lower <= higher <= high * (1 + 1e-6)
    simulation.advance()
    assert max(simulation._stepper.books.balance().values()) < rounding(family)


@families([*WATER, UNEVEN[-1]])
def test_land_that_began_dry_never_holds_more_than_it_was_given(begin, family, seed):
    dealer = Dealer(family, seed)
    drawn = dealer.case()
    dry = dealer.one_of({"depth": 0}, {"surface": -5})
    drawn = drawn.but(initial={"bed": drawn.initial["bed"]} | dry, end=3 * drawn.end)
    drawn.sides = dealer.sides(["wall", "outflow", "outflow", "outlet", "discharge"])
    simulation, given = begin(drawn), drawn.coefficients
    for time in np.linspace(0, drawn.end, 5)[1:]:
        simulation.advance(until=time)
        rain = given["rain"] * min(time, given["rain_ends"]) * np.prod(drawn.sizes)
        inlets = [part["discharge"].rstrip(")").split(" * ({t} > ") for part in drawn.parts if "discharge" in part]
        poured = sum(float(rate) * max(time - sum(map(float, start)), 0) for rate, *start in inlets)
        now = simulation._stepper.books.now
        assert now["inflow_depth"] == pytest.approx(poured, rel=rounding(family), abs=0)
        assert now["source_depth"] == pytest.approx(rain, rel=rounding(family), abs=0)
        assert simulation.snapshot().integral("depth") <= (rain + poured) * (1 + rounding(family))


@families([*WATER, UNEVEN[-1], CUT[1], CURVED[2]])
def test_water_never_outruns_its_fall(begin, family, seed):
    dealer = Dealer(family, seed)
    drawn = dealer.case()
    simulation = begin(drawn.but(end=4 * drawn.end))
    simulation.advance()
    assert simulation.snapshot().range("max_speed")[1] <= 1.25 * simulation._stepper.setup.water.fall_speed


@families([*WATER, UNEVEN[-1], CUT[1], CURVED[2]])
def test_still_water_stays_so(last_state, family, seed):
    dealer = Dealer(family, seed)
    drawn, level = dealer.case(), dealer.between(-0.1, 0.2)
    dealer.state = lambda: {"surface": level}
    drawn = drawn.but(initial={"bed": drawn.initial["bed"], "surface": level}, end=3 * drawn.end)
    drawn.sides, drawn.coefficients["rain"] = dealer.sides(["wall", "outflow", "outlet", "open", "prescribed"]), 0.0
    cells = last_state(drawn).leaf_cells("depth", "bed", "speed")
    assert abs(cells["depth"] - np.maximum(level - cells["bed"], 0)).max() < max(
        rounding(family) / 10, 1e-6 * (cells["depth"] < 2e-6).any()
    )
    assert (cells["speed"] * np.sqrt(cells["depth"])).max() < rounding(family)


@families([*GAS, CUT[0], MAGNETIC[3]])
def test_a_gas_at_rest_stays_so(last_state, family, seed):
    """Of any density without gravity, and of one density with it."""
    dealer = Dealer(family, seed)
    drawn = dealer.case()
    initial = {name: value for name, value in drawn.initial.items() if name in ("density", "dye")} | {"pressure": 9}
    initial |= {f"magnetic_{axis}": dealer.between(-3, 3) for axis in AXES * family.is_magnetic}
    drawn.sides = dealer.sides(["wall", "outflow"] + ["outlet", "open"] * (not family.plain))
    for part in drawn.parts:
        for name in set(part) - {"kind", "where"}:
            del part[name]
    vector = drawn.coefficients["vector"]
    for n, pair in enumerate(drawn.sides):
        vector[n] *= seed % 2 and not family.plain and pair[0][0].get("kind") != "periodic"
    if any(vector):
        weights = (f"{g * size!r} * {{{axis}}}" for g, size, axis in zip(vector, drawn.sizes, AXES, strict=False))
        initial |= {"density": 1, "pressure": " + ".join(["9", *weights])}
        drawn = drawn.but(levels=0, regions=[]) if drawn.solid else drawn  # levels there need an `equilibrium`
    assert last_state(drawn.but(initial=initial)).range("mach")[1] < rounding(family)


@families([*ATMOSPHERES, CURVED[0], MAGNETIC[0]])
def test_an_equilibrium_stays_so(last_state, family, seed):
    dealer = Dealer(family, seed)
    drawn = dealer.case().but(sides=dealer.sides(["wall", "outflow", "outlet"]))
    drawn.initial = {"dye": drawn.initial["dye"]} | {f"magnetic_{axis}": 0.3 for axis in AXES * family.is_magnetic}
    assert last_state(drawn).range("mach")[1] < rounding(family) / 10


@families([Family("euler", 2, "float32", crowded=True, terms=("equilibrium",), domain=("solid",))])
def test_an_equilibrium_stays_so_around_a_solid(last_state, family):
    """One draw, since nearly each has a kernel of its own."""
    test_an_equilibrium_stays_so(last_state, family, seed=1)


def across_a_regrid(begin, drawn, dealer):
    """The states before and after a step of no length, in which regions turn the mesh over."""
    levels = max(drawn.levels, 1)
    before, after = (dealer.one_of("true", dealer.patch()) for _ in range(2))
    turn = f"{drawn.end} * (1 - 1e-9)"
    coarse, fine = dealer.random.permutation([f"{{t}} < {turn}", f"{{t}} > {turn}"])
    regions = [
        {"where": f"{before} and {coarse}", "max_level": 0},
        {"where": f"{after} and {fine}", "min_level": levels},
    ]
    simulation = begin(drawn.but(levels=levels, regions=regions, refine=drawn.refine | {"every": 1}))
    simulation.advance(until=drawn.end * (1 - 5e-10))
    state = simulation.snapshot()
    simulation.advance()
    return state, simulation.snapshot()


@families(WATER)
def test_a_regrid_makes_no_new_extreme_of_the_sea(begin, family, seed):
    dealer = Dealer(family, seed)
    drawn, height = dealer.case(), dealer.decades(-4, -1.5)
    dealer.state = lambda: {"surface": f"{dealer.one_of(height, -height)} * min(1, {{t}})"}
    drawn = drawn.but(initial={"bed": drawn.initial["bed"], "surface": dealer.hump(height)})
    drawn.sides, drawn.coefficients["rain"] = dealer.sides(["wall", "outflow", "open", "prescribed"]), 0.0
    before, after = (state.leaf_cells("depth", "surface") for state in across_a_regrid(begin, drawn, dealer))
    # Hollows that only finer levels see hold the water of t = 0.
    known = np.append(before["surface"][before["depth"] > 1e-6], [0, height])
    slack = 1e-6 + rounding(family) / 100
    assert (
        abs(after["surface"] - np.clip(after["surface"], known.min(), known.max()))[after["depth"] > 2e-6] < slack
    ).all()


@families([*DYED, OTHERS[0], CUT[0], MAGNETIC[3]])
def test_a_regrid_makes_no_new_extreme_of_a_tracer(begin, family, seed):
    dealer = Dealer(family, seed)
    drawn = dealer.case().but(sides=dealer.sides(["wall", "outflow"]))
    (low, high), (lower, higher) = (
        s.range("dye" if family.is_gas else "value") for s in across_a_regrid(begin, drawn, dealer)
    )
    slack = max(1e-7, rounding(family) / 10) * max(high, 1)
    assert low - slack <= lower <= higher <= high + slack


@families(WATER[:2])
def test_the_height_that_counts_as_an_arrival_does_not_change_the_flow(last_state, family, seed):
    drawn = Dealer(family, seed).case()
    low, high = (last_state(drawn, equations__arrival_height=height) for height in (1e-7, 0.3))
    assert low.tree == high.tree
    for field in set(low.fields) - {"arrival_time", "wet_duration"}:
        np.testing.assert_array_equal(low.uniform(field), high.uniform(field))


def assert_same_flow(drawn, plain, viewed, view, tolerance=1e-7):
    """In the mean, since rounding can tip a limiter or a shore in one cell."""
    order = [axis for axis in view.order if axis < len(drawn.cells)]
    for field in (
        ("depth",) if drawn.family.is_water else ("density", "pressure") if drawn.family.is_gas else ("value",)
    ):
        expected = plain.uniform(field, drawn.levels).astype(float)
        found = np.transpose(viewed.uniform(field, drawn.levels), np.argsort(order))[-len(expected) :] / view.unit(
            field
        )
        found = found[::-1] if view.flipped else found
        assert abs(found - expected).mean() <= tolerance * abs(expected).mean(), field


@families(MAGNETIC[1:])
def test_a_regrid_makes_no_divergence(begin, family, seed):
    dealer = Dealer(family, seed)
    before, after = across_a_regrid(begin, dealer.case(), dealer)
    assert_solenoidal(after, before, tolerance=rounding(family) / 10)


DOUBLE = [family for family in EVERY if family.precision == "float64"]


@families(
    [family for family in DOUBLE if (family.is_water or family.is_gas) and family not in STEERED + SHAPED + HEAVY]
)
def test_a_wall_equals_its_mirror_image(last_state, family, seed):
    """Vorticity is judged against the range of the velocity, which a mirror image widens."""
    drawn = Dealer(family, seed).case()
    upper = drawn.sides[0][1]
    drawn.sides[0] = [[{"kind": "wall"}], [{"kind": "wall"}] if upper[0].get("kind") == "periodic" else upper]
    drawn.coefficients["vector"][0] = 0.0
    if family.is_magnetic:  # a wall is a mirror only to a field that lies along it
        del drawn.initial["magnetic_x"]
    view = View(mirrored=True)
    assert_same_flow(drawn, last_state(drawn), last_state(drawn, view), view)


@families([family for family in DOUBLE if family.dimensions > 1 and family.coordinates == "cartesian"])
def test_swapping_the_axes_swaps_the_answer(last_state, family, seed):
    dealer = Dealer(family, seed)
    drawn, view = dealer.case(), View(order=dealer.one_of((1, 0, 2), (1, 2, 0), (2, 1, 0)))
    # The speed that sets dt is kept in float32, per cell of x. Only aspects that are powers of two round it alike.
    drawn.sizes = [cells * drawn.sizes[0] / drawn.cells[0] * dealer.one_of(0.5, 1, 1) for cells in drawn.cells]
    # A small cut cell with two equal neighbours takes the one along the earlier axis as its master.
    assert_same_flow(drawn, last_state(drawn), last_state(drawn, view), view, 1e-4 if drawn.solid else 1e-7)


@families([*CUT, MAGNETIC[3]])
def test_a_side_within_a_block_equals_one_on_its_face(last_state, family, seed):
    """Blocks reach past the upper sides alone, so a flipped case has its other side there."""
    drawn, view = Dealer(family, seed).case().but(levels=0, regions=[]), View(flipped=True)
    assert_same_flow(drawn, last_state(drawn), last_state(drawn, view), view)


@families([CURVED[3]])
def test_a_value_that_piles_up_on_walls_keeps_its_sign(last_state, family, seed):
    low, high = last_state(Dealer(family, seed).case()).range("value")
    assert low >= -1e-9 * high


@families([CURVED[1]])
def test_angular_momentum_is_in_the_books(begin, family, seed):
    simulation = begin(Dealer(family, seed).case())
    simulation.advance()
    now, last = simulation._stepper.books.now, simulation.snapshot()
    assert abs(now["total_angular_momentum"] - last.integral("angular_momentum")) < 1e-12 * last.integral(
        "abs(angular_momentum)"
    )


@families(EVERY)
def test_other_units_scale_the_answer(last_state, family, seed):
    dealer = Dealer(family, seed)
    drawn, view = dealer.case(), dealer.units()
    exact = family.precision == "float64" or not family.is_water  # friction has a power of 4/3
    assert_same_flow(drawn, last_state(drawn), last_state(drawn, view), view, 1e-7 if exact else ROUNDED)


@families(WATER)
def test_another_datum_lifts_the_answer(last_state, family, seed):
    dealer = Dealer(family, seed)
    drawn, view = dealer.case(), View(datum=dealer.between(-400, 4000))
    assert_same_flow(drawn, last_state(drawn), last_state(drawn, view), view, ROUNDED)


def with_exact_solution(family, seed):
    """A jump or a hump in the middle of a line, the field to judge, and its exact values before any wave has left."""
    dealer = Dealer(family, seed)
    jump, given = dealer.between(0.45, 0.55), dealer.case().coefficients
    given |= {"vector": [0.0], "manning": 0.0, "rain": 0.0}
    if family.is_water:
        high, low, end = dealer.between(0.5, 1), dealer.one_of(0, dealer.between(0.01, 0.4)), 0.2
        initial, field = {"bed": 0, "depth": f"where({{x}} < {jump}, {high}, {low})"}, "depth"
        solution = partial(dam_break_depth, high=high, low=low, gravity=1)
    else:
        left, right = ((dealer.decades(-1, 0), dealer.between(-1, 1), dealer.decades(-1, 0)) for _ in range(2))
        if seed % 2:  # a jump in velocity alone
            right = left[0], right[1], left[2]
        names, field = ("density", "velocity_x", "pressure"), "density"
        initial = {name: f"where({{x}} < {jump}, {a}, {b})" for name, a, b in zip(names, left, right, strict=True)}
        end = 0.25 / max(abs(u) + np.sqrt(given["gamma"] * max(left[2], right[2]) / rho) for rho, u, _ in (left, right))
        solution = partial(riemann_density, left, right, gamma=given["gamma"])
    drawn = Drawn(family, [32], [1.0], 0, end, initial, [[[{"kind": "outflow"}]] * 2], [], {}, 0.8, given)
    return drawn, field, lambda x: solution(speed=(x - jump) / end)


@families([WATER[0], GAS[0]])
def test_more_levels_do_not_make_the_error_larger(last_state, family, seed):
    drawn, field, exact = with_exact_solution(family, seed)
    states = [last_state(drawn.but(levels=levels)) for levels in (0, 2, 4)]
    errors = [abs(state.uniform(field, 4) - exact((np.arange(512) + 0.5) / 512)).mean() for state in states]
    assert errors[2] <= 1.001 * errors[1] <= 1.001**2 * errors[0]
