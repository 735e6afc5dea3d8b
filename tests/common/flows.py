"""Case texts, exact solutions and measures that the solver's tests share."""

import numpy as np
import tomli_w

AXES = "xyz"


def case_text(
    cells, initial, end, *, kind="euler", lower=0.0, upper=1.0, levels=0, block=None, boundary=None, **tables
):
    """A case on a box. `lower` and `upper` may be one number for all axes."""
    ends = {name: np.broadcast_to(end, len(cells)).tolist() for name, end in (("lower", lower), ("upper", upper))}
    document = {
        "equations": {"kind": kind} | tables.pop("equations", {}),
        "mesh": ends | {"cells": list(cells), "max_level": levels} | ({"block": block} if block else {}),
        "initial": initial,
        "boundary": boundary if isinstance(boundary, dict) else {"default": boundary or "outflow"},
        "time": {"end": end} | tables.pop("time", {}),
    }
    return tomli_w.dumps(document | tables)


def water(cells, initial, end, **tables):
    return case_text(cells, initial, end, kind="shallow_water", **tables)


def own(folder, source, name, *arguments, **tables):
    """A case of a class in a user's file."""
    (folder / "mine.py").write_text(source)
    return case_text(*arguments, kind=f"{folder / 'mine.py'}:{name}", **tables)


def fixed(where, level=1):
    """A [refine] table that refines just where a condition holds."""
    return {"fields": [], "regions": [{"where": where, "min_level": level}]}


def tube(left, right, jump=0.5, axis="x"):
    names = "density", f"velocity_{axis}", "pressure"
    return {name: f"where({axis} < {jump}, {a}, {b})" for name, a, b in zip(names, left, right, strict=True)}


def l1_error(snapshot, field, exact):
    """The mean over the domain of the distance from `exact(x, ...)` at the leaves' centres."""
    cells = snapshot.leaf_cells(field)
    error = abs(cells[field] - exact(*(cells[axis] for axis in AXES if axis in cells)))
    return np.average(error, weights=cells["volume"])


def bisect(function, low, high):
    for _ in range(200):
        middle = (low + high) / 2
        low, high = (middle, high) if (function(middle) > 0) == (function(low) > 0) else (low, middle)
    return low


def riemann_density(left, right, speed, gamma):
    """At x / t = speed, exactly, from (density, velocity, pressure) on each side (Toro 2009, ch. 4)."""

    def velocity_lost(p, state):
        rho, _, p0 = state
        if p > p0:
            return (p - p0) * np.sqrt(2 / (rho * ((gamma + 1) * p + (gamma - 1) * p0)))
        return 2 * np.sqrt(gamma * p0 / rho) / (gamma - 1) * ((p / p0) ** ((gamma - 1) / (2 * gamma)) - 1)

    p = bisect(lambda p: velocity_lost(p, left) + velocity_lost(p, right) + right[1] - left[1], 1e-12, 1e6)
    contact, mu = left[1] - velocity_lost(p, left), (gamma - 1) / (gamma + 1)

    def side(state, outward):
        rho, u, p0 = state
        c, ahead = np.sqrt(gamma * p0 / rho), outward * (speed - u)
        if p > p0:
            shock = np.sqrt(((gamma + 1) * p + (gamma - 1) * p0) / (2 * rho))
            return np.where(ahead > shock, rho, rho * (p + mu * p0) / (p0 + mu * p))
        return rho * np.clip(1 - mu + mu * ahead / c, (p / p0) ** ((gamma - 1) / (2 * gamma)), 1) ** (2 / (gamma - 1))

    return np.where(speed < contact, side(left, -1), side(right, 1))


def sod_density(x, t=0.2):
    return riemann_density((1, 0, 1), (0.125, 0, 0.1), (x - 0.5) / t, 1.4)


def dam_break_depth(speed, high, low, gravity):
    """Stoker's fan, level reach and bore at x / t = speed, which is Ritter's fan alone on a dry bed."""
    fan = np.clip((2 * np.sqrt(high) - speed / np.sqrt(gravity)) / 3, 0, np.sqrt(high)) ** 2
    if low == 0:
        return fan

    def behind_bore(h):
        return (h - low) * np.sqrt(gravity * (h + low) / (2 * h * low))

    middle = bisect(lambda h: behind_bore(h) - 2 * np.sqrt(gravity) * (np.sqrt(high) - np.sqrt(h)), low, high)
    return np.where(speed < behind_bore(middle) * middle / (middle - low), np.maximum(fan, middle), low)


def assert_conserved(first, last, fields, tolerance=1e-12):
    """Relative to the integral of each field's size, since a total such as momentum's may be zero."""
    for field in fields:
        size = max(np.sum(abs(c[field]) * c["volume"]) for c in (first.leaf_cells(field), last.leaf_cells(field)))
        assert abs(last.integral(field) - first.integral(field)) <= tolerance * size, field


def assert_solenoidal(state, *earlier, tolerance=1e-12):
    """The divergence times a cell's width, against the strongest field."""
    cells = state.leaf_cells("div_b", "level")
    strongest = max(max(map(abs, one.range(f"magnetic_{axis}"))) for one in (state, *earlier) for axis in AXES)
    assert abs(cells["div_b"] * state.tree.grid.spacing(0).min() / 2.0 ** cells["level"]).max() <= tolerance * strongest


def gas_fields(dimensions):
    return ["density", *(f"momentum_{axis}" for axis in AXES[:dimensions]), "energy"]


def assert_identical(a, b):
    assert (a.time, a.step) == (b.time, b.step)
    assert a.tree == b.tree
    ours, theirs = a.leaf_cells(*a.fields), b.leaf_cells(*a.fields)
    for field in a.fields:
        np.testing.assert_array_equal(ours[field], theirs[field])
