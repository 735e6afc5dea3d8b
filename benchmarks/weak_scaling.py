"""Weak scaling: N ranks that share N boxes, against N independent runs of one box each at the same time.

    mpiexec -n N python benchmarks/weak_scaling.py [--device cpu|cuda] [CASE:CELLS[:LEVELS:BLOCK] ...]

The boxes are those of uniform3d or blast3d, with a blast on each corner, so that its shock lies on eight ranks.
On a CPU each rank has one core.
"""

import argparse
import math

from amr.case import Case, load_case
from amr.ranks import ALONE, Team
from amr.ranks.launcher import launched
from amr.study.trial import Trial

USUAL = ("uniform3d:64", "uniform3d:128", "blast3d:16:2:8", "blast3d:32:2:8")
CORNERS = "hypot(x - floor(x + 0.5), y - floor(y + 0.5), z - floor(z + 0.5))"


def lattice(count: int) -> list[int]:
    """Of so many boxes, as near to a cube as its factors allow."""
    shape = [1, 1, 1]
    while (rest := count // math.prod(shape)) > 1:
        shape[shape.index(min(shape))] *= next(factor for factor in range(2, rest + 1) if rest % factor == 0)
    return shape


def boxes(name: str, count: int, device: str) -> Case:
    kind, *numbers = name.split(":")
    cells, *mesh = map(int, numbers)
    shape, changes = lattice(count), dict(zip(("mesh.max_level", "mesh.block"), mesh, strict=False))
    changes |= {"mesh.lower": [0, 0, 0], "mesh.upper": shape, "mesh.cells": [cells * n for n in shape]}
    changes |= {"initial.pressure": f"where({CORNERS} < radius, 10, 0.1)", "compute.device": device}
    changes |= {"compute.workers": 1} if device == "cpu" else {}
    return load_case(kind, changes | ({"time.end": 1, "time.max_steps": 20} if kind == "uniform3d" else {}))


def measure(case: Case, everyone: Team, team: Team) -> dict[str, float]:
    """Means over the ranks."""
    trial = Trial(case, team)
    everyone.barrier()
    engine = trial.run().stepper.engine
    figures = {"seconds": trial.seconds, "rate": trial.updates / team.size / trial.seconds}
    figures |= {"pool": engine.pool.bytes_for(engine.pool.berths)}
    figures |= {key: engine.sharing().get(f"{key}_seconds", 0) / trial.seconds for key in ("waiting", "packing")}
    every = everyone.allgather(figures)
    return {key: sum(one[key] for one in every) / len(every) for key in figures}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cases", nargs="*", default=USUAL)
    parser.add_argument("--device", default="cpu")
    options = parser.parse_args()
    with launched() as team:
        for name in options.cases:
            one = boxes(name, 1, options.device)
            with team.first_of_node():
                Trial(one)
            apart = measure(one, team, ALONE)
            shared = measure(boxes(name, team.size, options.device), team, team)
            if team.leads:
                print(
                    f"{name} on {team.size} ranks: {shared['rate'] / apart['rate']:.0%} efficient. "
                    f"Apart {apart['rate'] / 1e6:.3g} M cells/s each in {apart['seconds']:.3g} s. "
                    f"Shared {shared['rate'] / 1e6:.3g}, with {shared['waiting']:.0%} waiting and "
                    f"{shared['packing']:.0%} packing, in a pool of {shared['pool'] / 1e6:.0f} MB each.",
                    flush=True,
                )


if __name__ == "__main__":
    main()
