"""Measuring the solver: the benchmarks of `amr bench`, and the sweeps of `amr study`."""
