"""The processes that share a run. Only `mpi` imports mpi4py, and only under a launcher."""

from amr.ranks.team import ALONE, Team

__all__ = ["ALONE", "Team"]
