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


def sod_density(x, t=0.2, gamma=1.4):
    """The exact solution of Sod's problem, from the shock and rarefaction relations (Toro 2009, ch. 4)."""
    c, mu = np.sqrt(gamma), (gamma - 1) / (gamma + 1)

    def behind_shock(p):
        return (p - 0.1) * np.sqrt((1 - mu) / (0.125 * (p + mu * 0.1)))

    def behind_fan(p):
        return 2 * c / (gamma - 1) * (1 - p ** ((gamma - 1) / (2 * gamma)))

    p = bisect(lambda p: behind_shock(p) - behind_fan(p), 0.1, 1.0)
    u, shocked, speed = behind_fan(p), 0.125 * (p + mu * 0.1) / (0.1 + mu * p), (x - 0.5) / t
    fan = np.clip((1 - mu) - mu * speed / c, p ** ((gamma - 1) / (2 * gamma)), 1) ** (2 / (gamma - 1))
    return np.select([speed < u, speed < u * shocked / (shocked - 0.125)], [fan, shocked], 0.125)


def assert_conserved(first, last, fields, tolerance=1e-12):
    """Relative to the integral of each field's size, since a total such as momentum's may be zero."""
    for field in fields:
        size = max(np.sum(abs(c[field]) * c["volume"]) for c in (first.leaf_cells(field), last.leaf_cells(field)))
        assert abs(last.integral(field) - first.integral(field)) <= tolerance * size, field


def gas_fields(dimensions):
    return ["density", *(f"momentum_{axis}" for axis in AXES[:dimensions]), "energy"]


def assert_identical(a, b):
    assert (a.time, a.step) == (b.time, b.step)
    assert a.tree == b.tree
    ours, theirs = a.leaf_cells(*a.fields), b.leaf_cells(*a.fields)
    for field in a.fields:
        np.testing.assert_array_equal(ours[field], theirs[field])
