"""Starting ranks. As a script under mpiexec, this runs the jobs in a file one after the other."""

import json
import subprocess
import sys
import warnings
from contextlib import contextmanager
from pathlib import Path

from running import PATIENCE

MPIEXEC = Path(sys.executable).with_name("mpiexec")
AMR = [sys.executable, "-m", "amr"]


def line(*groups):
    """Each group is a number of ranks and their command."""
    words = [word for count, *command in groups for word in (":", "-n", count, *command)]
    return [MPIEXEC if MPIEXEC.exists() else "mpiexec", *map(str, words[1:])]


def launch(*groups, **options):
    return subprocess.run(line(*groups), capture_output=True, text=True, timeout=2 * PATIENCE, **options)


@contextmanager
def launched(*groups):
    with subprocess.Popen(line(*groups), stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.terminate()


def run_shared(folder, *jobs):
    """A job is a number of ranks, a case, and a folder to start or resume in. Each overlaps as a GPU's would."""
    orders = []
    for number, (ranks, case, output) in enumerate(jobs):
        (source := folder / f"job_{number}.toml").write_text(case.to_toml(), encoding="utf-8")
        orders.append((ranks, str(source), case.compute.device, str(output)))
    done = launch((max(job[0] for job in jobs), sys.executable, __file__, json.dumps(orders)))
    assert done.returncode == 0, done.stderr


def serve(orders):
    from mpi4py import MPI

    import amr.analysis
    from amr.ranks.launcher import sharing
    from amr.sharing.engine import SharedEngine

    warnings.simplefilter("ignore")
    amr.analysis.save_mesh_picture = lambda _, path: path.write_bytes(b"picture")
    SharedEngine.overlaps = property(lambda _: True, lambda *_: None)
    with sharing(world := MPI.COMM_WORLD) as everyone:
        for ranks, source, device, output in orders:
            some = world.Split(world.rank < ranks)
            if world.rank < ranks:
                amr.run(amr.load_case(source, {"compute.device": device}), output, resume=True, comm=some)
            everyone.barrier()


if __name__ == "__main__":
    serve(json.loads(sys.argv[1]))
