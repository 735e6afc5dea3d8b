"""A model of weak scaling on many GPUs, from what one can measure.

    mpiexec -n 2 python benchmarks/many_gpus.py [--device cuda]

Two ranks share two boxes, which gives the exchanges and their bytes. One then has the card to itself. It times a box
as a single process and as a lone rank, and exchanges of two sizes with itself. Each GPU of the model has one box.
"""

import argparse
import math
import time
from typing import Any
from unittest.mock import patch

import numpy as np
from mpi4py import MPI
from weak_scaling import boxes

from amr.case import Case
from amr.ranks import Team
from amr.ranks.mpi import joined
from amr.sharing.engine import SharedEngine
from amr.sharing.routes import Boxes, Route
from amr.study.trial import Trial

CASES = ("uniform3d:256", "uniform3d:512", "blast3d:64:3:16")
FACES = 3  # times as many of a box's are remote among eight or more as between two
LINK, LATENCY = 25e9, 2e-6  # assumed: the bytes a second that a GPU can send, and the seconds of a message
WHOLE_TREE = ("subdivide", "totals")  # the purposes whose phases grow with the whole mesh


def exchange_cost(engine: SharedEngine, count: int) -> tuple[float, float, float]:
    """The bytes of so many blocks' faces, the seconds to pack and unpack them, and those for MPI to copy them."""
    slots, block = np.resize(engine.pool.forest.own(0), count), engine.layout.block
    size = np.where(np.arange(count)[:, None] % 3 == np.arange(3), 2, block)
    faces = Boxes(np.zeros(count, int), slots, 0 * size, size)
    cargo, post, timings = [(Route(faces, faces, slots, slots, False), engine.planner.parts.state(0))], engine.post, []
    for _ in range(9):
        before, began = (post.sent_bytes, post.seconds), time.perf_counter()
        post.fetch(cargo)
        packing = post.seconds - before[1]
        timings.append((post.sent_bytes - before[0], packing, time.perf_counter() - began - packing))
    return tuple(np.median(timings, axis=0))


def as_lone_rank(case: Case, lone: Team) -> tuple[Any, float, float]:
    """The engine after the run, the loop's seconds, and those that it spent on the whole tree."""
    with patch("amr.simulation.stepper.engine_for", lambda team, *given: SharedEngine(*given, team)):
        trial = Trial(case, lone)
    profile = trial.stepper.engine.start_profile()
    seconds = trial.run().seconds
    return trial.stepper.engine, seconds, sum(profile.seconds()[purpose] for purpose in WHOLE_TREE)


def model(name: str, device: str, traffic: dict[str, Any]) -> None:
    case = boxes(name, 1, device)
    single = Trial(case).run().seconds
    with joined(MPI.COMM_SELF) as lone:
        larger = as_lone_rank(boxes(name, 3, device), lone)[2]
        engine, alone, smaller = as_lone_rank(case, lone)
        tree = max(larger - smaller, 0) / 2
        (few, fixed, _), (many, packing, copying) = exchange_cost(engine, 3), exchange_cost(engine, 1536)
    per_byte, sent, exchanges = (packing - fixed) / (many - few), FACES * traffic["sent_bytes"], traffic["exchanges"]
    print(
        f"{name}: {single:.3g} s as one process, {alone:.3g} s as a lone rank, and {tree:.3g} s for a box of the tree."
    )
    print(f"  An exchange takes {fixed * 1e6:.0f} us, and packs and unpacks {1e-9 / per_byte:.3g} GB/s.")
    print(f"  MPI copies {many / copying / 1e9:.3g} GB/s. {exchanges:.0f} exchanges would send {sent / 1e9:.3g} GB.")
    for gpus in (8, 512):
        waits = sent / LINK + exchanges * LATENCY * (26 + math.log2(gpus))
        least = alone + exchanges * fixed + sent * per_byte
        most = least + waits + (gpus - 1) * tree
        print(f"  On {gpus} GPUs: from {single / most:.0%} to {single / least:.0%} efficient.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cases", nargs="*", default=CASES)
    parser.add_argument("--device", default="cuda")
    options = parser.parse_args()
    with joined(MPI.COMM_WORLD) as team:
        for name in options.cases:
            traffic = Trial(boxes(name, 2, options.device), team).run().stepper.engine.sharing()
            if team.leads:
                model(name, options.device, traffic)
            team.barrier()


if __name__ == "__main__":
    main()
