"""The benchmarks, and the accuracy at which a blast's time counts."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from amr.analysis import Snapshot
from amr.case import Case, load_case
from amr.device import start
from amr.device.bandwidth import copy_bandwidth
from amr.errors import InputError, RunError
from amr.ranks import ALONE, Team
from amr.simulation.grid import grid_of
from amr.study.command import finds_gpu, warm_seconds
from amr.study.meshes import cells_text, finest_cells, uniform
from amr.study.shock import find_shock
from amr.study.trial import Timing, Trial, l1_difference, require_steps
from amr.support.version import VERSION

# Each benchmark is the bundled case of its name, with these changes on a CPU. The uniform ones keep their steps.
# One with "blast" in its name counts only if it is accurate.
ON_CPU: dict[str, dict[str, Any]] = {
    "uniform2d": {"mesh.cells": [512, 512], "time.end": 0.016},
    "uniform3d": {"mesh.cells": [64, 64, 64], "time.end": 0.04},
    "blast2d": {"mesh.cells": [64, 64], "mesh.max_level": 3},
    "blast3d": {"mesh.cells": [16, 16, 16], "mesh.max_level": 2, "mesh.block": 8},
    "smooth3d": {"mesh.cells": [64, 64, 64], "time.end": 0.04},
    "tracers3d": {"mesh.cells": [64, 64, 64], "time.end": 0.04},
    "uniform_water": {"mesh.cells": [512, 512], "time.end": 0.016},
    "viscous3d": {"mesh.cells": [64, 64, 64], "time.end": 0.04},
    "weno2d": {"mesh.cells": [512, 512], "time.end": 0.016},
    "weno3d": {"mesh.cells": [64, 64, 64], "time.end": 0.04},
    "stiff2d": {"mesh.cells": [64, 64], "mesh.max_level": 2},
    "mhd2d": {"mesh.cells": [512, 512], "time.end": 0.016},
    "mhd3d": {"mesh.cells": [64, 64, 64], "time.end": 0.04},
    "mhd_blast2d": {"mesh.cells": [64, 64], "mesh.max_level": 3},
    "mhd_blast3d": {"mesh.cells": [16, 16, 16], "mesh.max_level": 2, "mesh.block": 8},
    "gravity3d": {"mesh.cells": [64, 64, 64]},
}
STANDARD = ("uniform2d", "uniform3d", "blast2d", "blast3d")

Say = Callable[[str], None]


def bench(
    names: Sequence[str], overrides: Mapping[str, Any], repeats: int, check: bool, say: Say, team: Team = ALONE
) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each benchmark's name and figures, as it finishes. No names means the standard four."""
    for name in names:
        if name not in ON_CPU:
            raise InputError(f"There is no benchmark {name!r}. Choose from {', '.join(ON_CPU)}.")
    choice = {key: value for key, value in overrides.items() if key == "compute.device"}
    wanted = load_case("uniform2d", choice).compute.device
    alone = team.size == 1  # ranks cannot start commands of their own
    on_gpu = wanted != "cpu" and ((alone and finds_gpu()) or start(wanted).has_own_memory)  # which may refuse "cuda"
    changes = {name: {} if on_gpu else ON_CPU[name] for name in names or STANDARD}
    cases = {name: load_case(name, {**smaller, **overrides}) for name, smaller in changes.items()}
    for case in cases.values():
        require_steps(case)
    walls = {name: time_command(case, say) if alone else None for name, case in cases.items()}

    device = start(wanted)
    bandwidth = team.broadcast(team.leads and copy_bandwidth(device))
    shared = {"version": VERSION, "device": device.kind, "device_name": device.name, "ranks": team.size}
    shared_settings = {key: str(value) for key, value in overrides.items() if key not in choice}
    for name, case in cases.items():
        say(f"{name}: timing {repeats} run{'s' * (repeats > 1)}")
        checked = check and "blast" in name and case.mesh.max_level > 0
        if checked and ((grid := grid_of(case)).is_curved or grid.has_solid):
            say(f"{name}: the accuracy is not checked, since that needs a Cartesian mesh without a solid.")
            checked = False
        figures, state = measure(case, repeats, bandwidth, checked, team)
        figures["wall_seconds"] = walls[name]
        if "blast" in name:
            figures["accurate"] = None
        if state:
            figures |= check_blast(case, state, say, team)
        yield name, figures | shared | {"overrides": shared_settings}


def time_command(case: Case, say: Say) -> float | None:
    """None if it fails: a full disk should not cost the other figures."""
    say(f"{case.name}: timing the whole command")
    try:
        return warm_seconds(case)
    except (RunError, OSError) as error:
        say(f"{case.name}: the command is not timed. {error}")
        return None


def measure(
    case: Case, repeats: int, bandwidth: float, keep_state: bool, team: Team = ALONE
) -> tuple[dict[str, Any], Snapshot | None]:
    earlier = [Trial(case, team).run().seconds for _ in range(repeats - 1)]
    trial = Trial(case, team).run()
    timing = Timing([*earlier, trial.seconds])
    rate = trial.updates / timing.median
    bytes_per_update = 2 * len(case.physics().conserved_fields) * np.dtype(case.compute.precision).itemsize
    figures = {
        "cells_per_second": rate,
        "loop_seconds": timing.median,
        "loop_seconds_each": timing.repeats,
        "spread": timing.spread,
        "leaf_cell_updates": trial.updates,
        "steps": trial.stepper.step,
        "time": trial.stepper.time,
        "cells": list(case.mesh.cells),
        "max_level": case.mesh.max_level,
        "block": case.mesh.block,
        "precision": case.compute.precision,
        "memory_bytes": trial.peak_bytes(),
        "copy_bytes_per_second": bandwidth,
        "bandwidth_share": rate / team.size * bytes_per_update / bandwidth,
    }
    if sharing := trial.stepper.engine.sharing():
        figures["sharing"] = sharing
    return figures, Snapshot(trial.state("density")) if keep_state else None


def check_blast(case: Case, state: Snapshot, say: Say, team: Team = ALONE) -> dict[str, Any]:
    """Whether the shock is on the finest level all round, and the density beats a uniform mesh one level coarser."""
    finest = case.mesh.max_level
    until_then = case.with_overrides({"time.end": state.time, "time.max_steps": None})

    def solve(level: int) -> tuple[Snapshot, float]:
        say(f"{case.name}: a uniform run on {cells_text(finest_cells(case, level))} cells, for the accuracy check")
        trial = Trial(uniform(until_then, level), team).run()
        return Snapshot(trial.state("density")), trial.seconds

    shock = find_shock(state, finest)
    (reference, reference_seconds), (coarser, _) = solve(finest), solve(finest - 1)
    error, bound = (l1_difference(solution, reference, "density") for solution in (state, coarser))
    radii = shock.radius[np.isfinite(shock.radius)]
    return {
        "accurate": bool((shock.level == finest).all() and error < bound),
        "accuracy": {
            "rays": len(shock.level),
            "rays_with_shock": len(radii),
            "rays_on_finest_level": int((shock.level == finest).sum()),
            "shock_radius": [float(radii.min()), float(radii.max())] if len(radii) else None,
            "l1": error,
            "l1_one_level_coarser": bound,
            "reference_cells": finest_cells(case),
            "reference_loop_seconds": reference_seconds,
        },
    }
