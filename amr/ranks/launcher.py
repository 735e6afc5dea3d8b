"""Finding out that `mpiexec` or `srun` has started this process, and joining the others. This imports nothing large."""

import os
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from typing import Any

from amr.errors import InputError
from amr.ranks.gpus import choose_gpu
from amr.ranks.team import ALONE, Team

# As Open MPI, MPICH and its kin, Slurm and Cray's PALS name them. A batch script itself has none of these.
COUNTS = ("OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS", "PALS_LOCAL_SIZE")
RANKS = ("OMPI_COMM_WORLD_RANK", "PMI_RANK", "PALS_RANKID", "SLURM_PROCID")
PLACES = ("OMPI_COMM_WORLD_LOCAL_RANK", "MPI_LOCALRANKID", "PALS_LOCAL_RANKID", "SLURM_LOCALID")  # on the node
APART = "For copies that each run a case of their own, set AMR_MPI=0."


def first_number(names: tuple[str, ...]) -> int | None:
    return next((int(os.environ[name]) for name in names if os.environ.get(name, "").isdecimal()), None)


def copies() -> int:
    """How many a launcher has started."""
    return 1 if os.environ.get("AMR_MPI") == "0" else first_number(COUNTS) or 1


def speaks() -> bool:
    """Whether this copy prints the warnings and refusals that all of them have."""
    return copies() == 1 or not first_number(RANKS)


def sharing(communicator: Any) -> AbstractContextManager[Team]:
    """The ranks of an mpi4py communicator, or with None this process alone."""
    if communicator is not None and not hasattr(communicator, "Split_type"):
        raise InputError(f"comm must be an mpi4py communicator, such as MPI.COMM_WORLD, not {communicator!r}.")
    if communicator is None or communicator.size == 1:
        return nullcontext(ALONE)
    from amr.ranks.mpi import joined

    return joined(communicator)


@contextmanager
def launched() -> Iterator[Team]:
    """The copies that a launcher has started, or this process alone."""
    if (count := copies()) == 1:
        yield ALONE
        return
    if (place := first_number(PLACES)) is not None:  # before an MPI that knows CUDA starts it
        choose_gpu(place)
    started = f"A launcher has started {count} copies of amr"
    try:
        from amr.ranks import mpi
    except (ImportError, RuntimeError) as error:  # the second if mpi4py finds no MPI
        cause = str(error).partition("\n")[0].rstrip(".")
        raise InputError(
            f"{started}, but they cannot share a run without mpi4py and an MPI ({cause}). "
            f"Install the extra with: pip install 'taichi-amr[mpi]', and see docs/clusters.md. {APART}"
        ) from error
    if mpi.MPI.COMM_WORLD.size == 1:
        library = " ".join(mpi.MPI.Get_library_version().partition("\n")[0].strip("\0").split())
        raise InputError(
            f"{started}, but each is alone in its MPI ({library}). Use that MPI's own mpiexec, or see "
            f"docs/clusters.md for srun. {APART}"
        )
    with mpi.joined(mpi.MPI.COMM_WORLD) as team:
        yield team


@contextmanager
def told_of_misuse() -> Iterator[None]:
    """A copy whose options are refused joins the others all the same, or they would wait for it without end."""
    try:
        yield
    except SystemExit as ending:
        if ending.code and "amr.ranks.mpi" not in sys.modules:
            with suppress(InputError), launched() as team:
                raise InputError(f"Rank {team.rank} was given options that amr does not take.") from None
        raise
