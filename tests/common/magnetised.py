"""Made-up frames of a magnetised gas, as the solver lays them out."""

from dataclasses import replace

from synthetic import make_frame, make_grid, make_tree, ramp

IDEAL, ISOTHERMAL = "gamma = 1.25\ngas_constant = 2.0", "sound_speed = 3.0\ngas_constant = 2.0"

# Linear, so that differences are exact. Unused coordinates are 0.
PLASMA = {
    "density": ramp,
    "velocity_x": lambda x, y, z: 1 - 2 * y + z,
    "velocity_y": lambda x, y, z: 3 * x - z,
    "velocity_z": lambda x, y, z: 2 + 0.5 * x + 4 * y,
    "pressure": lambda x, y, z: 2 + x * x,
    "magnetic_x": lambda x, y, z: 1 + 2 * y + 3 * z,
    "magnetic_y": lambda x, y, z: 7 * x - 4 * z,
    "magnetic_z": lambda x, y, z: 0.5 - x + 6 * y,
}
CURRENT = {1: (0, 1, 7), 2: (6, 1, 5), 3: (10, 4, 5)}
VORTICITY = {1: (0, -0.5, 3), 2: (4, -0.5, 5), 3: (5, 0.5, 5)}


def exact(x, y, z, settings=IDEAL):
    """The plasma's stored and derived fields, but for those that need a gradient."""
    w = {name: field(x, y, z) for name, field in PLASMA.items()}
    density, gamma = w["density"], 1.25 if settings == IDEAL else 1
    pressure = w["pressure"] if settings == IDEAL else 9 * density
    speed, field = (sum(w[f"{vector}_{axis}"] ** 2 for axis in "xyz") ** 0.5 for vector in ("velocity", "magnetic"))
    w |= {f"momentum_{axis}": density * w[f"velocity_{axis}"] for axis in "xyz"}
    if settings == IDEAL:
        w |= {"energy": 4 * pressure + density * speed**2 / 2 + field**2 / 2, "entropy": pressure / density**1.25}
    return w | {
        "pressure": pressure,
        "temperature": pressure / (2 * density),
        "speed": speed,
        "mach": speed / (gamma * pressure / density) ** 0.5,
        "magnetic_field": field,
        "magnetic_pressure": field**2 / 2,
        "beta": 2 * pressure / field**2,
        "alfven_speed": field / density**0.5,
    }


def plasma_frame(dimensions, kind="snapshot", settings=IDEAL, tree=None, more="", dtype=float, **changes):
    """`more` follows the settings in the case. `changes` replace or add fields."""
    motion, heat = ("velocity", "pressure") if kind == "snapshot" else ("momentum", "energy")
    names = ["density", *(f"{motion}_{axis}" for axis in "xyz"), *[heat] * (settings == IDEAL), *list(PLASMA)[-3:]]
    fields = {name: lambda x, y, z, name=name: exact(x, y, z, settings)[name] for name in names}
    faces = ["div_b"] if kind == "snapshot" else [f"magnetic_{axis}_slope" for axis in "xyz"[:dimensions]]
    fields |= dict.fromkeys(faces, lambda x, y, z: 0) | changes
    frame = make_frame(tree or make_tree(make_grid(dimensions)), fields, kind, "mhd", dtype=dtype)
    return replace(frame, case=f"{frame.case}{settings}\n{more}\n")
